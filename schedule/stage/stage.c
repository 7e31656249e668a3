#include "schedule/stage/stage.h"

#include "ir/arith.h"
#include "schedule/stage/formula.h"

bool rxj_order_matters(const rxj_stage *stage) {
    return stage->term && (stage->reducer->traits & RXJ_NANS_ORDER) &&
           rxj_is_float(RXJ_LAST(stage->totals)->dtype);
}

rxj_stage rxj_new_stage(rxj_context *c, const char *name, rxj_buffer *out) {
    rxj_stage stage = {name, out->loc, out};
    RXJ_EACH (dim, out->shape)
        RXJ_PUSH(c, stage.axes, rxj_new_axis(c, rxj_format(c, "i%zu", stage.axes.count), dim));
    return stage;
}

void rxj_set_reduction(rxj_context *c, rxj_stage *stage, rxj_reducer *reducer, rxj_vars over,
                       rxj_expr *term, rxj_exprs starts) {
    stage->reduce_axes = over;
    stage->reducer = reducer;
    stage->term = term;
    stage->starts = rxj_copy_exprs(
        c, starts.count ? starts : RXJ_EXPRS(rxj_reducer_identity(c, reducer, term->dtype)));
    stage->totals = rxj_one_axis(c, rxj_new_var(c, "total", stage->starts.at[0]->dtype));
    for (size_t i = 1; i < stage->starts.count; i++)
        RXJ_PUSH(c, stage->totals, rxj_new_var(c, "total", stage->starts.at[i]->dtype));
    stage->value = rxj_use(c, stage->totals.at[0]);
}

void rxj_change_sum(rxj_context *c, rxj_stage *stage, rxj_expr *term) {
    rxj_var *old = stage->totals.at[0];
    rxj_var *total = rxj_new_var(c, old->name, term->dtype);
    stage->term = term;
    stage->starts = rxj_copy_exprs(c, RXJ_EXPRS(rxj_number(c, term->dtype, 0)));
    stage->totals = rxj_one_axis(c, total);
    stage->value = rxj_replace(c, stage->value, old, rxj_cast(c, old->dtype, rxj_use(c, total)));
}

rxj_expr *rxj_make_inner(rxj_context *c, rxj_stage *stage, rxj_vars axes) {
    struct rxj_buffer *local =
        rxj_new_buffer(c, stage->out->name, stage->value->dtype, RXJ_EXPRS(rxj_int(c, 1)));
    local->scope = "local";
    stage->out = local;
    stage->axes = axes;
    stage->at = rxj_copy_exprs(c, RXJ_EXPRS(rxj_int(c, 0)));
    return rxj_stage_target(c, stage);
}

void rxj_rewrite_stage(rxj_context *c, rxj_stage *stage, rxj_expr_rewriter *rewrite, void *data) {
    rxj_stages inner = {0};
    RXJ_EACH (part, stage->inner) {
        rxj_rewrite_stage(c, &part, rewrite, data);
        RXJ_PUSH(c, inner, part);
    }
    stage->inner = inner;
    stage->term = stage->term ? rewrite(c, stage->term, data) : NULL;
    stage->value = rewrite(c, stage->value, data);
}

static rxj_expr *substitute(rxj_context *c, rxj_expr *e, void *values) {
    return rxj_simplify(c, rxj_substitute(c, e, values));
}

void rxj_substitute_in_stage(rxj_context *c, rxj_stage *stage, const rxj_map *values) {
    rxj_rewrite_stage(c, stage, substitute, (void *)values);
}

static rxj_expr *exchange(rxj_context *c, rxj_expr *e, void *pair) {
    rxj_expr *const *from_and_to = (rxj_expr *const *)pair;
    return rxj_replace_subexpr(c, e, from_and_to[0], from_and_to[1]);
}

void rxj_replace_in_stage(rxj_context *c, rxj_stage *stage, rxj_expr *from, rxj_expr *to) {
    rxj_rewrite_stage(c, stage, exchange, (void *)(rxj_expr *[]){from, to});
}

/* A tuple of all that the stage computes. */
static rxj_expr *definition_of(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs parts = {0};
    RXJ_EACH (inner, stage->inner)
        RXJ_PUSH(c, parts, definition_of(c, &inner));
    if (stage->term) {
        RXJ_PUSH(c, parts, rxj_tuple(c, rxj_extents(c, stage->reduce_axes)));
        RXJ_PUSH(c, parts, stage->term);
    }
    RXJ_PUSH(c, parts, stage->value);
    return rxj_tuple(c, parts);
}

static bool is_inner(const rxj_stage *stage, rxj_buffer *buffer) {
    RXJ_EACH (inner, stage->inner)
        if (inner.out == buffer)
            return true;
    return false;
}

rxj_exprs rxj_stage_loads(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs all = rxj_loads_in(c, definition_of(c, stage)), loads = {0};
    RXJ_EACH (load, all)
        if (!is_inner(stage, load->buffer))
            RXJ_PUSH(c, loads, load);
    return loads;
}

static bool is_total(const rxj_stage *stage, rxj_var *var) {
    RXJ_EACH (inner, stage->inner)
        if (is_total(&inner, var))
            return true;
    return rxj_has_axis(stage->totals, var);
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
    for (size_t d = 0; d < load->buffer->shape.count; d++)
        rxj_put(c, &values, producer->at.count ? producer->at.at[d]->var : producer->axes.at[d],
                load->args.at[d]);
    return substitute(c, e, &values);
}

rxj_exprs rxj_stage_indices(rxj_context *c, const rxj_stage *stage) {
    return stage->at.count ? stage->at : rxj_uses(c, stage->axes);
}

void rxj_set_indices(rxj_context *c, rxj_stage *stage, rxj_exprs at) {
    rxj_var_set in_order = {.c = c};
    rxj_walk(rxj_tuple(c, at), rxj_collect_var, &in_order);
    stage->at = at;
    stage->axes = (rxj_vars){0};
    RXJ_EACH (var, in_order.vars)
        if (var->extent && !rxj_has_axis(stage->reduce_axes, var))
            RXJ_PUSH(c, stage->axes, var);
}

rxj_expr *rxj_stage_target(rxj_context *c, const rxj_stage *stage) {
    return rxj_simplify(c, rxj_load(c, stage->out, rxj_stage_indices(c, stage)));
}

bool rxj_slides_along(rxj_context *c, const rxj_stage *stage, rxj_expr *load, size_t dim) {
    rxj_expr *index = load->args.at[dim];
    double outer = rxj_estimate_count(rxj_axes_in(c, stage->axes, index, true));
    double inner = rxj_estimate_count(rxj_axes_in(c, stage->reduce_axes, index, true));
    return outer > 1 && inner > 1 &&
           outer * inner > (double)rxj_estimate(load->buffer->shape.at[dim]);
}

bool rxj_has_window(rxj_context *c, const rxj_stage *stage, rxj_expr *load) {
    for (size_t d = 0; d < load->buffer->shape.count; d++)
        if (rxj_slides_along(c, stage, load, d))
            return true;
    return false;
}
