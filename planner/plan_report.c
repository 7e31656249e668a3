/* The plan, for people and for programs. */
#include "planner/plan.h"

#include <inttypes.h>
#include <jansson.h>

enum { SHOWN_AT_PEAK = 12 };

static const char *const placement_names[] = {
    [RXJ_IN_ARENA] = "tensor", [RXJ_SCRATCH_IN_ARENA] = "scratch",
    [RXJ_DYNAMIC] = "dynamic", [RXJ_RESULT] = "result",
    [RXJ_WEIGHT] = "weight",
};

/* ---- Text ---- */

static void write_figure(rxj_context *c, rxj_string *out, const char *name, int64_t bytes,
                         const char *note) {
    rxj_appendf(c, out, "%-12s %12" PRId64 " bytes%s\n", name, bytes, note);
}

static const char *against_arena(rxj_context *c, const rxj_plan *plan, int64_t bytes) {
    if (!plan->arena_bytes)
        return "";
    int64_t percent = (int64_t)((double)bytes / (double)plan->arena_bytes * 100);
    return rxj_format(c, "  %4" PRId64 "%% of the arena", percent);
}

static void write_figures(rxj_context *c, rxj_string *out, const rxj_plan *plan) {
    static const char *const remarks[] = {
        [RXJ_ARENA_PLANNER] = "",
        [RXJ_TOKEN_PLANNER] = "  in TVM's separate storages, shown end to end",
        [RXJ_NO_PLANNER] = "  without reuse",
    };
    write_figure(c, out, "arena", plan->arena_bytes, remarks[plan->planner]);
    write_figure(c, out, "lower bound", plan->lower_bound_bytes,
                 against_arena(c, plan, plan->lower_bound_bytes));
    write_figure(c, out, "TVM's plan", plan->tvm_bytes, against_arena(c, plan, plan->tvm_bytes));
    write_figure(c, out, "no reuse", plan->no_reuse_bytes,
                 against_arena(c, plan, plan->no_reuse_bytes));
    write_figure(c, out, "weights", plan->weight_bytes, "");
}

static void write_name(rxj_context *c, rxj_string *out, const rxj_planned *buffer) {
    rxj_append(c, out, buffer->var->name);
    RXJ_EACH (overlay, buffer->overlays)
        rxj_appendf(c, out, " or %s", overlay->name);
}

static void write_peak(rxj_context *c, rxj_string *out, const rxj_plan *plan) {
    if (!plan->peak_func)
        return;
    rxj_appendf(c, out, "\nalive at the peak, step %zu of %s\n", plan->peak_step,
                plan->peak_func->name);
    for (size_t i = 0; i < plan->peak.count && i < SHOWN_AT_PEAK; i++) {
        rxj_live_buffer live = plan->peak.at[i];
        rxj_appendf(c, out, "  %23" PRId64 " bytes  ", live.buffer->bytes);
        write_name(c, out, live.buffer);
        if (live.func != plan->peak_func)
            rxj_appendf(c, out, " in %s", live.func->name);
        if (live.buffer->kernel)
            rxj_appendf(c, out, ", from %s", live.buffer->kernel);
        rxj_append(c, out, "\n");
    }
    if (plan->peak.count > SHOWN_AT_PEAK)
        rxj_appendf(c, out, "  and %zu more\n", plan->peak.count - SHOWN_AT_PEAK);
}

static void write_buffer(rxj_context *c, rxj_string *out, const rxj_planned *buffer) {
    const char *place = rxj_is_in_arena(buffer) ? rxj_format(c, "%" PRId64, buffer->offset)
                        : buffer->dynamic_arena
                            ? rxj_format(c, "dyn arena %zu", buffer->dynamic_arena->number)
                            : "-";
    rxj_appendf(c, out, "  %-8s %12s %12s %6zu..%-6zu ", placement_names[buffer->placement], place,
                buffer->bytes >= 0 ? rxj_format(c, "%" PRId64, buffer->bytes) : "?", buffer->first,
                buffer->last);
    write_name(c, out, buffer);
    if (buffer->placement == RXJ_DYNAMIC)
        rxj_appendf(c, out, ": %s", buffer->why_dynamic);
    rxj_append(c, out, "\n");
}

rxj_string rxj_plan_text(rxj_context *c, const rxj_plan *plan) {
    rxj_string out = {0};
    write_figures(c, &out, plan);
    write_peak(c, &out, plan);
    RXJ_EACH (func, plan->funcs) {
        rxj_appendf(c, &out, "\n%s\n  %-8s %12s %12s %10s     %s\n", func.func->name, "kind",
                    "offset", "bytes", "steps", "name");
        RXJ_EACH (buffer, func.buffers)
            if (buffer.placement != RXJ_WEIGHT)
                write_buffer(c, &out, &buffer);
    }
    return out;
}

/* ---- JSON ---- */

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

static void append_buffer(rxj_context *c, json_t *func, const rxj_planned *buffer) {
    json_t *entry = append(
        c, func, "buffers",
        json_pack(
            "{s:s, s:s, s:o, s:o, s:I, s:I, s:s?, s:s?, s:o, s:[]}", "name", buffer->var->name,
            "kind", placement_names[buffer->placement], "bytes", integer_or_null(buffer->bytes),
            "offset", integer_or_null(rxj_is_in_arena(buffer) ? buffer->offset : -1), "first",
            (json_int_t)buffer->first, "last", (json_int_t)buffer->last, "kernel", buffer->kernel,
            "why", buffer->placement == RXJ_DYNAMIC ? buffer->why_dynamic : NULL, "annex",
            integer_or_null(buffer->dynamic_arena ? (int64_t)buffer->dynamic_arena->number : -1),
            "or"));
    RXJ_EACH (overlay, buffer->overlays)
        append(c, entry, "or", json_string(overlay->name));
}

static json_t *pack_figures(const rxj_plan *plan) {
    json_t *peak = plan->peak_func
                       ? json_pack("{s:s, s:I, s:[]}", "function", plan->peak_func->name, "step",
                                   (json_int_t)plan->peak_step, "buffers")
                       : json_null();
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:o, s:[]}", "arena_bytes",
                     (json_int_t)plan->arena_bytes, "lower_bound_bytes",
                     (json_int_t)plan->lower_bound_bytes, "tvm_bytes", (json_int_t)plan->tvm_bytes,
                     "no_reuse_bytes", (json_int_t)plan->no_reuse_bytes, "weight_bytes",
                     (json_int_t)plan->weight_bytes, "peak", peak, "functions");
}

rxj_string rxj_plan_json(rxj_context *c, const rxj_plan *plan) {
    void **held = rxj_defer(c, release_json);
    json_t *root = *held = pack_figures(plan);
    RXJ_EACH (live, plan->peak)
        append(c, json_object_get(root, "peak"), "buffers",
               json_pack("{s:s, s:s, s:I}", "name", live.buffer->var->name, "function",
                         live.func->name, "bytes", (json_int_t)live.buffer->bytes));
    RXJ_EACH (func, plan->funcs) {
        json_t *entry = append(c, root, "functions",
                               json_pack("{s:s, s:[]}", "name", func.func->name, "buffers"));
        RXJ_EACH (buffer, func.buffers)
            append_buffer(c, entry, &buffer);
    }
    size_t size = json_dumpb(root, NULL, 0, JSON_INDENT(1));
    rxj_string out = {rxj_alloc(c, size + 2, 1), size, size + 2};
    if (!size || json_dumpb(root, out.at, size, JSON_INDENT(1)) != size)
        rxj_throw(c, rxj_out_of_memory());
    rxj_append(c, &out, "\n");
    return out;
}
