#include "schedule/stage/stage.h"

#include "ir/arith.h"
#include "ir/walk.h"

#include <math.h>

enum { TYPICAL_SIZE = 96 };

int64_t rxj_estimate(rxj_expr *size) {
    return size->kind == RXJ_INT ? rxj_max(rxj_min(size->integer, INT32_MAX), 1) : TYPICAL_SIZE;
}

double rxj_estimate_count(rxj_vars axes) {
    double count = 1;
    RXJ_EACH (axis, axes)
        count *= (double)rxj_estimate(axis->extent);
    return count;
}

rxj_exprs rxj_extents(rxj_context *c, rxj_vars axes) {
    rxj_exprs extents = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, extents, axis->extent);
    return extents;
}

rxj_vars rxj_varying(rxj_context *c, rxj_vars axes) {
    rxj_vars varying = {0};
    RXJ_EACH (axis, axes)
        if (!rxj_is_int(axis->extent, 1))
            RXJ_PUSH(c, varying, axis);
    return varying;
}

rxj_vars rxj_axes_in(rxj_context *c, rxj_vars axes, rxj_expr *e, bool mentioned) {
    rxj_vars found = {0}, varying = rxj_varying(c, axes);
    RXJ_EACH (axis, varying)
        if (rxj_mentions(e, axis) == mentioned)
            RXJ_PUSH(c, found, axis);
    return found;
}

bool rxj_has_window(rxj_context *c, const rxj_stage *stage, rxj_expr *load) {
    for (size_t d = 0; d < load->buffer->shape.count; d++) {
        double outer = rxj_estimate_count(rxj_axes_in(c, stage->axes, load->args.at[d], true));
        double inner =
            rxj_estimate_count(rxj_axes_in(c, stage->reduce_axes, load->args.at[d], true));
        if (outer > 1 && inner > 1 &&
            outer * inner > (double)rxj_estimate(load->buffer->shape.at[d]))
            return true;
    }
    return false;
}

bool rxj_has_plain_indices(rxj_expr *load) {
    return !rxj_contains(&(rxj_expr){.args = load->args}, RXJ_LOAD);
}

double rxj_estimate_elements(rxj_buffer *buffer) {
    double count = 1;
    RXJ_EACH (dim, buffer->shape)
        count *= (double)rxj_estimate(dim);
    return count;
}

rxj_exprs rxj_distinct_loads(rxj_context *c, rxj_expr *e) {
    rxj_exprs loads = rxj_loads_in(c, e), distinct = {0};
    RXJ_EACH (load, loads) {
        size_t i = 0;
        while (i < distinct.count && rxj_compare(distinct.at[i], load) != 0)
            i++;
        if (i == distinct.count)
            RXJ_PUSH(c, distinct, load);
    }
    return distinct;
}

bool rxj_may_fail(rxj_expr *e) {
    bool divides = rxj_kind_is(e->kind, RXJ_DIVISION) && !rxj_is_float(e->dtype) &&
                   e->args.at[1]->kind != RXJ_INT;
    bool found = divides || e->kind == RXJ_IF_THEN_ELSE;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = rxj_may_fail(e->args.at[i]);
    return found;
}

bool rxj_is_padding(rxj_expr *value) {
    rxj_expr *const *args = value->args.at;
    return value->kind == RXJ_IF_THEN_ELSE && !rxj_contains(args[0], RXJ_LOAD) &&
           args[1]->kind == RXJ_LOAD && !rxj_contains(args[2], RXJ_LOAD);
}

bool rxj_is_invariant(rxj_context *c, rxj_expr *e, const rxj_map *values) {
    if (e->kind == RXJ_VAR && !rxj_get(values, e->var))
        return true;
    if (rxj_dtype_equal(e->dtype, RXJ_INT64) && !rxj_contains(e, RXJ_LOAD))
        return rxj_prove_equal(c, e, rxj_substitute(c, e, values));
    RXJ_EACH (arg, e->args)
        if (!rxj_is_invariant(c, arg, values))
            return false;
    return true;
}

static rxj_expr *exchange_equals(rxj_context *c, rxj_expr *e, void *pair) {
    rxj_expr *const *from_and_to = (rxj_expr *const *)pair;
    return rxj_compare(e, from_and_to[0]) == 0 ? from_and_to[1]
                                               : rxj_rewrite_args(c, e, exchange_equals, pair);
}

rxj_expr *rxj_exchange_equals(rxj_context *c, rxj_expr *e, rxj_expr *from, rxj_expr *to) {
    return exchange_equals(c, e, (void *)(rxj_expr *[]){from, to});
}

rxj_stage rxj_new_stage(rxj_context *c, const char *name, rxj_buffer *out) {
    rxj_stage stage = {name, out->loc, out};
    RXJ_EACH (dim, out->shape)
        RXJ_PUSH(c, stage.axes, rxj_new_axis(c, rxj_format(c, "i%zu", stage.axes.count), dim));
    return stage;
}

/* A tuple of all that the stage computes. */
static rxj_expr *definition_of(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs parts = {0};
    RXJ_EACH (statistic, stage->statistics)
        RXJ_PUSH(c, parts, definition_of(c, &statistic));
    if (stage->term) {
        RXJ_PUSH(c, parts, rxj_tuple(c, rxj_extents(c, stage->reduce_axes)));
        RXJ_PUSH(c, parts, stage->term);
    }
    RXJ_PUSH(c, parts, stage->value);
    return rxj_tuple(c, parts);
}

static bool is_statistic(const rxj_stage *stage, rxj_buffer *buffer) {
    RXJ_EACH (statistic, stage->statistics)
        if (statistic.out == buffer)
            return true;
    return false;
}

rxj_exprs rxj_stage_loads(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs all = rxj_loads_in(c, definition_of(c, stage)), loads = {0};
    RXJ_EACH (load, all)
        if (!is_statistic(stage, load->buffer))
            RXJ_PUSH(c, loads, load);
    return loads;
}

static bool is_total(const rxj_stage *stage, rxj_var *var) {
    RXJ_EACH (statistic, stage->statistics)
        if (statistic.total == var)
            return true;
    return stage->total == var;
}

rxj_vars rxj_stage_symbols(rxj_context *c, const rxj_stage *stage) {
    rxj_var_set used = {.c = c};
    rxj_vars symbols = {0};
    rxj_walk(definition_of(c, stage), rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (!var->extent && !is_total(stage, var))
            RXJ_PUSH(c, symbols, var);
    return symbols;
}

rxj_expr *rxj_instantiate(rxj_context *c, const rxj_stage *producer, rxj_expr *e, rxj_expr *load) {
    rxj_map values = {0};
    for (size_t d = 0; d < producer->axes.count; d++)
        rxj_put(c, &values, producer->axes.at[d], load->args.at[d]);
    return rxj_simplify(c, rxj_substitute(c, e, &values));
}

rxj_exprs rxj_stage_indices(rxj_context *c, const rxj_stage *stage) {
    return stage->at.count ? stage->at : rxj_uses(c, stage->axes);
}

void rxj_set_indices(rxj_context *c, rxj_stage *stage, rxj_exprs at) {
    rxj_var_set in_order = {.c = c};
    rxj_walk(rxj_tuple(c, at), rxj_collect_var, &in_order);
    stage->at = at;
    stage->axes = in_order.vars;
}

rxj_expr *rxj_stage_target(rxj_context *c, const rxj_stage *stage) {
    return rxj_simplify(c, rxj_load(c, stage->out, rxj_stage_indices(c, stage)));
}

rxj_expr *rxj_identity(rxj_context *c, rxj_expr_kind combiner, DLDataType dtype) {
    if (combiner != RXJ_MIN && combiner != RXJ_MAX)
        return rxj_number(c, dtype, combiner == RXJ_MUL || combiner == RXJ_AND);
    if (rxj_is_float(dtype))
        return rxj_float(c, dtype, combiner == RXJ_MIN ? (double)INFINITY : -(double)INFINITY);
    return rxj_extreme_int(c, dtype, combiner == RXJ_MIN);
}

rxj_expr *rxj_start_of(rxj_context *c, const rxj_stage *stage, DLDataType dtype) {
    return stage->start ? rxj_cast(c, dtype, stage->start)
                        : rxj_identity(c, stage->combiner, dtype);
}
