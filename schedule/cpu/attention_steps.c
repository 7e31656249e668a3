#include "schedule/cpu/attention_steps.h"

#include "schedule/lower/serial.h"
#include "schedule/stage/formula.h"

rxj_expr *rxj_step_array(const planner *p, struct rxj_cpu_plan *owner, const char *name,
                         rxj_vars axes) {
    rxj_context *c = p->c;
    rxj_exprs extents = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, extents, rxj_int(c, rxj_bounds(axis->extent, NULL).high));
    RXJ_PUSH(c, owner->locals, rxj_new_local(c, name, p->dtype, rxj_product(c, extents)->integer));
    return rxj_load(c, RXJ_LAST(owner->locals),
                    RXJ_EXPRS(rxj_linearize(c, rxj_uses(c, axes), extents)));
}

rxj_expr *rxj_step_scratch(const planner *p, const char *name, rxj_vars axes) {
    rxj_context *c = p->c;
    return rxj_load(c, rxj_new_scratch(p->s, name, p->dtype, rxj_count_of(c, axes)),
                    RXJ_EXPRS(rxj_linearize(c, rxj_uses(c, axes), rxj_extents(c, axes))));
}

rxj_flat_stage rxj_map_step(const planner *p, rxj_vars axes, rxj_expr *target, rxj_expr *value) {
    rxj_stage stage = {p->whole.stage.name,     p->whole.stage.loc, target->buffer,
                       rxj_varying(p->c, axes), target->args,       rxj_simplify(p->c, value)};
    return (rxj_flat_stage){p->c, p->s->machine, stage, rxj_simplify(p->c, target)};
}

rxj_flat_stage rxj_reduction_step(const planner *p, rxj_vars axes, rxj_expr *target,
                                  const char *reducer, rxj_vars over, rxj_expr *term) {
    rxj_context *c = p->c;
    rxj_flat_stage f = rxj_map_step(p, axes, target, term);
    rxj_expr *start =
        rxj_is(reducer, "sum") ? rxj_number(c, p->dtype, 0) : p->whole.stage.starts.at[0];
    rxj_set_reduction(c, &f.stage, rxj_find_reducer(reducer), over, f.stage.value,
                      RXJ_EXPRS(start));
    return f;
}

struct rxj_cpu_plan *rxj_tile_step(const planner *p, rxj_flat_stage f, rxj_var *lane_axis,
                                   rxj_vars row_axes) {
    rxj_tile tile = {lane_axis, rxj_fit_lanes(p->lanes, lane_axis),
                     .row_axes = rxj_varying(p->c, row_axes)};
    rxj_size_tile(p->s->machine, p->dtype, &tile);
    return rxj_plan_tiles(f, tile);
}

struct rxj_cpu_plan *rxj_plan_row_step(const planner *p, const running *r, rxj_flat_stage f) {
    return r->lane_axis ? rxj_tile_step(p, f, r->lane_axis, (rxj_vars){0}) : rxj_plan_nest(f);
}

void rxj_start_rows(const planner *p, struct rxj_cpu_plan *plan, const running *r) {
    rxj_expr *const *starts = p->whole.stage.starts.at;
    rxj_add_step(plan, NULL, rxj_plan_nest(rxj_map_step(p, r->rows, r->top, starts[0])));
    rxj_add_step(plan, NULL, rxj_plan_nest(rxj_map_step(p, r->rows, r->weight, starts[1])));
    rxj_add_step(plan, NULL,
                 rxj_plan_nest(rxj_map_step(p, both(p, r->rows, p->a.columns), r->sum, starts[2])));
}

rxj_flat_stage rxj_add_key_block(const planner *p, struct rxj_cpu_plan *plan, const running *r,
                                 rxj_var *key, rxj_expr *score, rxj_expr *value) {
    rxj_context *c = p->c;
    rxj_expr *top = rxj_step_array(p, plan, "new_top", r->rows),
             *scale = rxj_step_array(p, plan, "scale", r->rows);
    rxj_flat_stage f = rxj_reduction_step(p, r->rows, top, "maximum", one(p, key), score);
    f.stage.value =
        rxj_combine(c, f.stage.reducer, RXJ_EXPRS(r->top), RXJ_EXPRS(f.stage.value)).at[0];
    rxj_add_step(plan, NULL, rxj_plan_row_step(p, r, f));
    rxj_expr *shrinks = call(p, "T.decay", rxj_sub(c, r->top, top));
    rxj_add_step(plan, NULL, rxj_plan_row_step(p, r, rxj_map_step(p, r->rows, scale, shrinks)));
    rxj_add_step(plan, NULL, rxj_plan_row_step(p, r, rxj_map_step(p, r->rows, r->top, top)));

    rxj_expr *exponential = call(p, "T.decay", rxj_sub(c, score, top));
    rxj_add_step(plan, "exponentials",
                 rxj_plan_row_step(
                     p, r, rxj_map_step(p, both(p, r->rows, one(p, key)), score, exponential)));
    f = rxj_reduction_step(p, r->rows, r->weight, "sum", one(p, key), score);
    f.stage.value =
        rxj_add(c, rxj_add(c, rxj_mul(c, r->weight, scale), f.stage.value), rxj_sub(c, top, top));
    rxj_add_step(plan, NULL, rxj_plan_row_step(p, r, f));

    f = rxj_reduction_step(p, both(p, r->rows, p->a.columns), r->sum, "sum", one(p, key),
                           rxj_mul(c, value, score));
    f.stage.value = rxj_add(c, rxj_mul(c, r->sum, scale), f.stage.value);
    return f;
}

rxj_flat_stage rxj_finish_rows(const planner *p, rxj_vars axes, const running *r) {
    rxj_expr *members[] = {r->top, r->weight, r->sum}, *value = p->whole.stage.value;
    for (size_t i = 0; i < RXJ_COUNT(members); i++)
        value = rxj_replace(p->c, value, p->whole.stage.totals.at[i], members[i]);
    return rxj_map_step(p, axes, p->whole.target, value);
}
