/* The loops of a reduction whose lanes run along a reduce axis:
 *
 *   for each spatial axis:                            shared between cores
 *       sums[ways] = identity                         several, to hide the latency of each
 *       for each step of ways * lanes: sums += term
 *       for each vector that is left: sums[0] += term, masked
 *       out = value(all lanes of all sums, combined)
 */
#include "ir/arith.h"
#include "schedule/cpu/loops.h"
#include "schedule/lower/serial.h"

typedef struct dot {
    const rxj_flat_stage *f;
    rxj_var *axis, *lane;
    rxj_expr *copy;
    RXJ_VEC(rxj_exprs) sums; /* a partial result for each way */
    rxj_expr *nans; /* sticks at NaN in each lane that meets one; NULL unless the order matters */
} dot;

static void update(const dot *d, int64_t way, rxj_expr *start, bool is_edge, rxj_stmts *out) {
    rxj_context *c = d->f->c;
    const rxj_stage *stage = &d->f->stage;
    rxj_expr *index = rxj_add(c, start, rxj_use(c, d->lane));
    rxj_lanes lanes = {d->lane, is_edge ? rxj_binary(c, RXJ_LT, index, d->axis->extent) : NULL};
    rxj_exprs sums = d->sums.at[way];
    rxj_exprs terms = rxj_members_of(
        c, rxj_vectorize(c, rxj_simplify(c, rxj_replace(c, stage->term, d->axis, index)), lanes));
    if (d->copy) {
        rxj_var *kept = rxj_new_var(c, "term", sums.at[0]->dtype);
        rxj_expr *copy = rxj_simplify(c, rxj_replace(c, d->copy, d->axis, index));
        RXJ_PUSH(c, *out, rxj_let(c, kept, rxj_cast(c, kept->dtype, terms.at[0])));
        terms.at[0] = rxj_use(c, kept);
        RXJ_PUSH(c, *out, rxj_store(c, rxj_vectorize(c, copy, lanes), terms.at[0]));
    }
    rxj_expr *mask = is_edge ? rxj_vectorize(c, lanes.mask, (rxj_lanes){d->lane}) : NULL;
    for (size_t i = 0; i < terms.count; i++) {
        terms.at[i] = rxj_cast(c, sums.at[i]->dtype, terms.at[i]);
        if (mask && mask->dtype.lanes > 1)
            terms.at[i] = rxj_choose(c, RXJ_SELECT, mask, terms.at[i], stage->starts.at[i]);
    }
    rxj_accumulate(d->f, sums, terms, out);
    rxj_expr *last = RXJ_LAST(terms);
    if (d->nans)
        RXJ_PUSH(
            c, *out,
            rxj_store(c, d->nans,
                      rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_EQ, last, last), d->nans, last)));
}

static rxj_stmts sweep(const dot *d, int64_t ways) {
    rxj_context *c = d->f->c;
    rxj_expr *lanes = d->lane->extent, *width = rxj_mul(c, lanes, rxj_int(c, ways));
    rxj_expr *extent =
        rxj_simplify_index(c, rxj_binary(c, RXJ_MAX, d->axis->extent, rxj_int(c, 0)));
    rxj_var *step =
        rxj_new_axis(c, "step", rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_DIV, extent, width)));
    rxj_expr *done = rxj_mul(c, step->extent, width);
    rxj_var *edge = rxj_new_axis(
        c, "edge", rxj_simplify_index(c, rxj_ceil_div(c, rxj_sub(c, extent, done), lanes)));
    rxj_stmts whole = {0}, partial = {0}, out = {0};
    if (!rxj_is_int(step->extent, 0)) {
        for (int64_t way = 0; way < ways; way++)
            update(
                d, way,
                rxj_add(c, rxj_mul(c, rxj_use(c, step), width), rxj_mul(c, lanes, rxj_int(c, way))),
                false, &whole);
        RXJ_PUSH(c, out, rxj_loop_over(c, step, whole));
    }
    if (!rxj_is_int(edge->extent, 0)) {
        update(d, 0, rxj_add(c, done, rxj_mul(c, rxj_use(c, edge), lanes)), true, &partial);
        RXJ_PUSH(c, out, rxj_loop_over(c, edge, partial));
    }
    return out;
}

/* A reducer without an instruction for it takes the lanes one by one. */
static rxj_exprs combine_lanes(const dot *d, rxj_exprs vectors, rxj_stmts *out) {
    rxj_context *c = d->f->c;
    const char *intrinsic = d->f->stage.reducer->over_lanes;
    if (intrinsic) {
        rxj_var *total = rxj_new_var(c, "total", d->f->stage.term->dtype);
        RXJ_PUSH(c, *out, rxj_let(c, total, rxj_apply(c, rxj_find_intrinsic(intrinsic), vectors)));
        return rxj_uses(c, rxj_one_axis(c, total));
    }
    int64_t lanes = d->lane->extent->integer;
    rxj_exprs in_lane = {0};
    RXJ_EACH (vector, vectors) {
        rxj_buffer *spilled =
            rxj_local_array(c, "lanes", rxj_with_lanes(vector->dtype, 1), lanes, out);
        rxj_expr *all = rxj_ramp(c, rxj_int(c, 0), rxj_int(c, 1), lanes);
        RXJ_PUSH(c, *out, rxj_store(c, rxj_load(c, spilled, RXJ_EXPRS(all)), vector));
        RXJ_PUSH(c, in_lane, rxj_load(c, spilled, RXJ_EXPRS(rxj_use(c, d->lane))));
    }
    rxj_flat_stage over_lanes = *d->f;
    over_lanes.stage.term = rxj_from_members(c, in_lane);
    over_lanes.stage.reduce_axes = rxj_one_axis(c, d->lane);
    return rxj_reduce_serially(&over_lanes, RXJ_NO_LANES, out);
}

rxj_stmts rxj_dot_loops(rxj_cpu_plan *plan) {
    const rxj_flat_stage *f = &plan->f;
    const rxj_tile *tile = &plan->tile;
    rxj_context *c = f->c;
    rxj_stmts body = {0}, finish = {0};
    dot d = {f, tile->lane_axis, rxj_new_axis(c, "lane", rxj_int(c, tile->lanes)), plan->copy};
    RXJ_PUSH(c, d.sums, rxj_start_partial(f, tile->lanes, &body));
    for (int64_t way = 1; way < tile->vectors; way++)
        RXJ_PUSH(c, d.sums, rxj_start_partial(f, tile->lanes, &body));
    if (rxj_order_matters(&f->stage)) {
        d.nans =
            rxj_element(c, rxj_local_array(c, "nans", RXJ_LAST(d.sums.at[0])->dtype, 1, &body), 0);
        RXJ_PUSH(c, body, rxj_store(c, d.nans, rxj_int(c, 0)));
    }
    rxj_vars outer = rxj_axes_without(c, f->stage.reduce_axes, rxj_one_axis(c, d.axis));
    rxj_push_all(c, &body, rxj_serial_nest(c, outer, sweep(&d, tile->vectors)));

    for (int64_t way = 1; way < tile->vectors; way++)
        rxj_accumulate(f, d.sums.at[0], d.sums.at[way], &finish);
    rxj_exprs totals = combine_lanes(&d, d.sums.at[0], &finish);
    rxj_push_all(c, &finish, rxj_store_result(f, RXJ_NO_LANES, totals));
    /* A minimum or a maximum that met a NaN is done again, in the written order. */
    if (d.nans) {
        rxj_expr *is_nan = rxj_apply(c, rxj_find_intrinsic("T.isnan"), RXJ_EXPRS(d.nans));
        rxj_expr *met_nan = rxj_apply(c, rxj_find_intrinsic("T.lanes_max"), RXJ_EXPRS(is_nan));
        finish = rxj_branch(c, met_nan, rxj_serial_body(f, RXJ_NO_LANES), finish);
    }
    rxj_push_all(c, &body, finish);
    return body;
}
