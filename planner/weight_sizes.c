#include "planner/weight_sizes.h"

enum { LARGE_SIZE = 1 << 15 };

static void add_dimensions(rxj_var_set *found, rxj_type *type, const rxj_var_set *of_inputs) {
    RXJ_EACH (dim, type->dims)
        if (type->kind == RXJ_TENSOR_TYPE && dim->kind == RXJ_VAR &&
            !rxj_get(&of_inputs->members, dim->var))
            rxj_include(found, dim->var);
    for (size_t i = 0; type->kind == RXJ_TUPLE_TYPE && i < type->fields.count; i++)
        add_dimensions(found, type->fields.at[i], of_inputs);
}

rxj_var_set rxj_weight_symbols(rxj_context *c, rxj_func *func) {
    rxj_var_set of_inputs = {.c = c}, found = {.c = c};
    for (size_t i = 0; i < func->params.count; i++) {
        rxj_var *param = func->params.at[i];
        if (i < rxj_input_count(func)) {
            rxj_include(&of_inputs, param);
            rxj_walk_type(param->type, rxj_collect_var, &of_inputs);
            continue;
        }
        rxj_var_set own = {.c = c};
        add_dimensions(&own, param->type, &of_inputs);
        if (rxj_bytes_at_bind_time(c, param->type, &own.members) < 0)
            continue;
        RXJ_EACH (symbol, own.vars)
            rxj_include(&found, symbol);
    }
    return found;
}

static rxj_expr *at_large_sizes(rxj_context *c, rxj_expr *e, void *symbols) {
    if (e->kind == RXJ_VAR && rxj_get(symbols, e->var))
        return rxj_number(c, e->dtype, LARGE_SIZE);
    return rxj_rewrite_args(c, e, at_large_sizes, symbols);
}

int64_t rxj_bytes_at_bind_time(rxj_context *c, rxj_type *type, const rxj_map *symbols) {
    rxj_expr *bytes = rxj_type_bytes(c, type);
    if (bytes) {
        bytes = at_large_sizes(c, bytes, (void *)symbols);
        return bytes->kind == RXJ_INT && bytes->integer <= RXJ_MAX_BYTES ? bytes->integer : -1;
    }
    int64_t total = type->kind == RXJ_TUPLE_TYPE || type->kind == RXJ_SCALAR_TYPE ? 0 : -1;
    RXJ_EACH (field, type->fields) {
        int64_t part = rxj_bytes_at_bind_time(c, field, symbols);
        total = total < 0 || part < 0 ? -1 : rxj_min(total + part, RXJ_MAX_BYTES);
    }
    return total;
}
