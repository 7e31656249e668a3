#include "jit/manifest.h"

#include "ir/script/script.h"
#include "jit/collectives.h"
#include "jit/fingerprint.h"
#include "planner/field_names.h"
#include "planner/liveness.h"

typedef struct writer {
    rxj_context *c;
    rxj_library_contents made;
    rxj_analysis *analysis;
    const rxj_unit *unit;
    const rxj_program *source;
    int64_t digest; /* of that, once it is known */
    rxj_func *entry;
    bool is_written; /* of the parameter that is being described */
} writer;

static void number(writer *w, int64_t value) {
    rxj_append_bytes(w->c, &w->made.manifest, (const char *)&value, sizeof value);
}

static void count(writer *w, size_t value) {
    number(w, (int64_t)value);
}

static void text(writer *w, const char *value) {
    rxj_append_bytes(w->c, &w->made.manifest, value, strlen(value) + 1);
}

static void names(writer *w, rxj_names all) {
    count(w, all.count);
    RXJ_EACH (name, all)
        text(w, name);
}

static void function(writer *w, const char *symbol) {
    RXJ_PUSH(w->c, w->made.functions, symbol);
}

static void dtype(writer *w, DLDataType type) {
    number(w, type.code);
    number(w, type.bits);
    number(w, type.lanes);
}

static void attached(writer *w, const DLTensor *tensor) {
    count(w, tensor != NULL);
    if (!tensor)
        return;
    count(w, w->made.constants.count);
    RXJ_PUSH(w->c, w->made.constants, tensor);
    dtype(w, tensor->dtype);
    number(w, tensor->ndim);
    for (int d = 0; d < tensor->ndim; d++)
        number(w, tensor->shape[d]);
}

static void dimensions(writer *w, rxj_exprs dims) {
    count(w, dims.count);
    RXJ_EACH (dim, dims) {
        int64_t size = dim->kind == RXJ_INT ? dim->integer : -1;
        number(w, size);
        number(w, dim->kind == RXJ_VAR ? rxj_upper_bound(w->entry, dim->var) : size);
        text(w, rxj_expr_text(w->c, dim));
    }
}

/* In the form of dimensions, so that a runtime that knows nothing of them reads past them. */
static void aliases(writer *w, const char *tuple, size_t fields) {
    rxj_expr *known = rxj_attr(w->entry->attrs, RXJ_FIELD_NAMES_ATTR);
    count(w, fields);
    for (size_t i = 0; i < fields; i++) {
        rxj_expr *alias = known && known->kind == RXJ_DICT
                              ? rxj_attr(known, rxj_format(w->c, "%s.%zu", tuple, i))
                              : NULL;
        number(w, -1);
        number(w, -1);
        text(w, alias && alias->kind == RXJ_STRING ? alias->text : "");
    }
}

static void parameter(writer *w, const char *name, rxj_type *type, const DLTensor *given) {
    static const int32_t kinds[] = {[RXJ_ANY_TYPE] = RXJ_NONE,    [RXJ_TENSOR_TYPE] = RXJ_TENSOR,
                                    [RXJ_SHAPE_TYPE] = RXJ_SHAPE, [RXJ_SCALAR_TYPE] = RXJ_INTEGER,
                                    [RXJ_TUPLE_TYPE] = RXJ_TUPLE, [RXJ_FUNCTION_TYPE] = RXJ_NONE};
    int32_t kind = kinds[type->kind];
    bool has_dims = type->has_dims && (kind == RXJ_TENSOR || kind == RXJ_SHAPE);
    text(w, name);
    number(w, kind == RXJ_INTEGER && rxj_is_float(type->dtype) ? RXJ_REAL : kind);
    dtype(w, type->dtype);
    number(w, kind == RXJ_TUPLE ? (int64_t)type->fields.count : type->rank);
    number(w, w->is_written);
    number(w, has_dims || kind == RXJ_TUPLE);
    if (has_dims)
        dimensions(w, type->dims);
    if (kind == RXJ_TUPLE) {
        aliases(w, name, type->fields.count);
        count(w, type->fields.count);
    }
    for (size_t i = 0; kind == RXJ_TUPLE && i < type->fields.count; i++)
        parameter(w, rxj_format(w->c, "%s.%zu", name, i), type->fields.at[i], NULL);
    attached(w, given);
}

const char *rxj_entry_name(rxj_func *entry) {
    return rxj_attr(entry->attrs, "global_symbol")->text;
}

/* By name, since a bind step hands a weight that is written on to its entry point. */
static rxj_table written_names(const writer *w) {
    rxj_table found = {0};
    const rxj_liveness *liveness = rxj_liveness_of(w->analysis, w->entry);
    RXJ_EACH (root, liveness->roots)
        if (!root->binding && root->is_written)
            rxj_enter(w->c, &found, root->var->name, root);
    return found;
}

static int64_t module_digest(writer *w) {
    w->digest = w->digest ? w->digest : rxj_module_digest(w->c, w->source);
    return w->digest;
}

/* The weights are the bind step's parameters, if there is one. */
static void entry_point(writer *w, rxj_func *entry, rxj_func *bind) {
    rxj_func *weighted = bind ? bind : entry;
    size_t inputs = rxj_input_count(entry), first_weight = rxj_input_count(weighted);
    size_t weights = weighted->params.count - first_weight;
    rxj_expr *given = rxj_attr(weighted->attrs, "params");
    w->entry = entry;
    function(w, rxj_symbol_of(w->c, entry));
    if (bind)
        function(w, rxj_symbol_of(w->c, bind));
    text(w, rxj_entry_name(entry));
    count(w, inputs);
    number(w, bind != NULL);
    count(w, inputs + weights);
    rxj_table written = written_names(w);
    rxj_string facts = {0};
    rxj_append(w->c, &facts, w->unit->device ? "cuda" : "cpu");
    for (size_t i = 0; i < inputs + weights; i++) {
        rxj_var *param =
            i < inputs ? entry->params.at[i] : weighted->params.at[first_weight + i - inputs];
        w->is_written = rxj_find(&written, param->name);
        parameter(w, param->name, param->type,
                  given && i >= inputs ? given->args.at[i - inputs]->constant : NULL);
        if (i >= inputs)
            rxj_appendf(w->c, &facts, "\n%s %s %d", param->name, rxj_type_text(w->c, param->type),
                        w->is_written);
    }
    text(w, rxj_fingerprint(w->c, w->unit->program, bind, facts));
    number(w, rxj_has_collectives(w->c, w->unit, entry) ? module_digest(w) : 0);
}

/* Profiling waits for each kernel, so a graph would have nothing to gather. */
static void cuda_code(writer *w, const rxj_generated *made, const rxj_config *config) {
    text(w, made->arch);
    number(w, config->profile ? RXJ_GRAPH_NOTHING : config->graphs);
    number(w, config->dependent_launch);
    names(w, made->unit.device_kernels);
    function(w, "relaxjit.open");
    function(w, "relaxjit.wait");
}

rxj_library_contents rxj_describe_library(const rxj_program *source, const rxj_generated *made,
                                          const rxj_config *config, rxj_names imports) {
    const rxj_unit *unit = &made->unit;
    writer w = {unit->c, .analysis = rxj_analyse(unit->c, unit->program), .unit = unit,
                .source = source};
    RXJ_EACH (constant, unit->constants)
        RXJ_PUSH(w.c, w.made.constants, constant);
    names(&w, made->cpu.needs);
    names(&w, imports);
    names(&w, unit->packed);
    names(&w, unit->fault_messages);
    names(&w, unit->timed_kernels);
    number(&w, unit->arena_bytes);
    count(&w, unit->device != NULL);
    if (unit->device)
        cuda_code(&w, made, config);
    size_t entries = 0;
    RXJ_EACH (func, unit->program->funcs)
        entries += !func->is_private;
    count(&w, entries);
    RXJ_EACH (func, unit->program->funcs)
        if (!func->is_private)
            entry_point(&w, func, rxj_bind_step_of(w.c, unit->program, func));
    return w.made;
}
