/* The plan, for people and for programs. */
#include "planner/plan.h"

#include <inttypes.h>
#include <jansson.h>

static const char *const placement_names[] = {
    [RXJ_IN_ARENA] = "tensor", [RXJ_SCRATCH_IN_ARENA] = "scratch",
    [RXJ_DYNAMIC] = "dynamic", [RXJ_RESULT] = "result",
    [RXJ_WEIGHT] = "weight",
};

static void describe_buffer(rxj_context *c, const rxj_planned *buffer, rxj_string *out) {
    rxj_appendf(c, out, "  %-8s %12s %12s %6zu..%-6zu %s", placement_names[buffer->placement],
                rxj_is_in_arena(buffer) ? rxj_format(c, "%" PRId64, buffer->offset) : "-",
                buffer->bytes >= 0 ? rxj_format(c, "%" PRId64, buffer->bytes) : "?", buffer->first,
                buffer->last, buffer->var->name);
    if (buffer->placement == RXJ_DYNAMIC)
        rxj_appendf(c, out, ": %s", buffer->why_dynamic);
    rxj_append(c, out, "\n");
}

rxj_string rxj_plan_text(rxj_context *c, const rxj_plan *plan) {
    rxj_string out = {0};
    rxj_appendf(c, &out, "arena        %12" PRId64 " bytes\nlower bound  %12" PRId64 " bytes\n",
                plan->arena_bytes, plan->lower_bound_bytes);
    RXJ_EACH (func, plan->funcs) {
        int64_t weight_bytes = 0;
        RXJ_EACH (buffer, func.buffers)
            if (buffer.placement == RXJ_WEIGHT && buffer.bytes > 0)
                weight_bytes = rxj_min(weight_bytes + buffer.bytes, INT64_MAX / 2);
        rxj_appendf(c, &out,
                    "\n%s, with %" PRId64 " bytes of bound weights\n  %-8s %12s %12s %10s     %s\n",
                    func.func->name, weight_bytes, "kind", "offset", "bytes", "steps", "name");
        RXJ_EACH (buffer, func.buffers)
            if (buffer.placement != RXJ_WEIGHT)
                describe_buffer(c, &buffer, &out);
    }
    return out;
}

static void release_json(void *json) {
    json_decref(json);
}

static json_t *integer_or_null(int64_t value) {
    return value < 0 ? json_null() : json_integer(value);
}

/* Takes over `item`. */
static json_t *append(rxj_context *c, json_t *parent, const char *key, json_t *item) {
    if (json_array_append_new(json_object_get(parent, key), item) != 0)
        rxj_fail(c, 0, "cannot write the plan as JSON: a name is not UTF-8, or memory ran out");
    return item;
}

rxj_string rxj_plan_json(rxj_context *c, const rxj_plan *plan) {
    void **held = rxj_defer(c, release_json);
    json_t *root = *held =
        json_pack("{s:I, s:I, s:[]}", "arena_bytes", (json_int_t)plan->arena_bytes,
                  "lower_bound_bytes", (json_int_t)plan->lower_bound_bytes, "functions");
    RXJ_EACH (func, plan->funcs) {
        json_t *entry = append(c, root, "functions",
                               json_pack("{s:s, s:[]}", "name", func.func->name, "buffers"));
        RXJ_EACH (buffer, func.buffers)
            append(c, entry, "buffers",
                   json_pack("{s:s, s:s, s:o, s:o, s:I, s:I}", "name", buffer.var->name, "kind",
                             placement_names[buffer.placement], "bytes",
                             integer_or_null(buffer.bytes), "offset",
                             integer_or_null(rxj_is_in_arena(&buffer) ? buffer.offset : -1),
                             "first", (json_int_t)buffer.first, "last", (json_int_t)buffer.last));
    }
    size_t size = json_dumpb(root, NULL, 0, JSON_INDENT(1));
    rxj_string out = {rxj_alloc(c, size + 2, 1), size, size + 2};
    if (!size || json_dumpb(root, out.at, size, JSON_INDENT(1)) != size)
        rxj_throw(c, rxj_out_of_memory());
    rxj_append(c, &out, "\n");
    return out;
}
