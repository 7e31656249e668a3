/* The loops of a reduction whose lanes run along a reduce axis:
 *
 *   for each spatial axis:                            shared between cores
 *       sums[ways] = identity                         several, to hide the latency of each
 *       for each step of ways * lanes: sums += term
 *       for each vector that is left: sums[0] += term, masked
 *       out = value(all lanes of all sums, combined)
 */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/cpu/tile.h"
#include "schedule/lower/loops.h"
#include "schedule/stage/flat.h"

enum { MAX_WAYS = 4 };

typedef struct dot {
    const rxj_flat_stage *f;
    rxj_var *axis, *lane;
    rxj_buffer *sums;
    rxj_expr *nans; /* sticks at NaN in each lane that meets one; NULL unless the order matters */
} dot;

static void update(const dot *d, int64_t way, rxj_expr *start, bool is_edge, rxj_stmts *out) {
    rxj_context *c = d->f->c;
    const rxj_stage *stage = &d->f->stage;
    rxj_expr *index = rxj_add(c, start, rxj_use(c, d->lane));
    rxj_lanes lanes = {d->lane, is_edge ? rxj_binary(c, RXJ_LT, index, d->axis->extent) : NULL};
    rxj_expr *term =
        rxj_vectorize(c, rxj_simplify(c, rxj_replace(c, stage->term, d->axis, index)), lanes);
    term = rxj_cast(c, d->sums->dtype, term);
    if (d->f->copy) {
        rxj_var *kept = rxj_new_var(c, "term", term->dtype);
        rxj_expr *copy = rxj_simplify(c, rxj_replace(c, d->f->copy, d->axis, index));
        RXJ_PUSH(c, *out, rxj_let(c, kept, term));
        term = rxj_use(c, kept);
        RXJ_PUSH(c, *out, rxj_store(c, rxj_vectorize(c, copy, lanes), term));
    }
    rxj_expr *mask = is_edge ? rxj_vectorize(c, lanes.mask, (rxj_lanes){d->lane}) : NULL;
    if (mask && mask->dtype.lanes > 1)
        term = rxj_choose(c, RXJ_SELECT, mask, term, rxj_start_of(c, stage, stage->term->dtype));
    RXJ_PUSH(c, *out, rxj_accumulate(d->f, rxj_element(c, d->sums, way), term));
    if (d->nans)
        RXJ_PUSH(
            c, *out,
            rxj_store(c, d->nans,
                      rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_EQ, term, term), d->nans, term)));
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

static rxj_expr *combine_lanes(rxj_context *c, rxj_expr_kind combiner, rxj_expr *vector) {
    const char *name = combiner == RXJ_ADD                          ? "T.lanes_add"
                       : combiner == RXJ_MUL                        ? "T.lanes_mul"
                       : combiner == RXJ_MIN || combiner == RXJ_AND ? "T.lanes_min"
                                                                    : "T.lanes_max";
    return rxj_apply(c, rxj_find_intrinsic(name), RXJ_EXPRS(vector));
}

rxj_stmts rxj_dot_loops(const rxj_flat_stage *f, rxj_var *axis, int64_t lanes) {
    rxj_context *c = f->c;
    const rxj_stage *stage = &f->stage;
    int64_t ways = rxj_max(rxj_min(rxj_estimate(axis->extent) / lanes, MAX_WAYS), 1);
    DLDataType dtype = rxj_with_lanes(stage->term->dtype, lanes);
    rxj_stmts body = {0};
    dot d = {f, axis, rxj_new_axis(c, "lane", rxj_int(c, lanes)),
             rxj_local_array(c, "sums", dtype, ways, &body)};
    for (int64_t way = 0; way < ways; way++)
        RXJ_PUSH(
            c, body,
            rxj_store(c, rxj_element(c, d.sums, way), rxj_start_of(c, stage, stage->term->dtype)));
    if (rxj_order_matters(stage)) {
        d.nans = rxj_element(c, rxj_local_array(c, "nans", dtype, 1, &body), 0);
        RXJ_PUSH(c, body, rxj_store(c, d.nans, rxj_int(c, 0)));
    }
    rxj_vars outer = {0};
    RXJ_EACH (other, stage->reduce_axes)
        if (other != axis)
            RXJ_PUSH(c, outer, other);
    rxj_push_all(c, &body, rxj_serial_nest(c, outer, sweep(&d, ways)));

    rxj_expr *all = rxj_element(c, d.sums, 0);
    for (int64_t way = 1; way < ways; way++)
        all = rxj_binary(c, stage->combiner, all, rxj_element(c, d.sums, way));
    rxj_stmts finish =
        rxj_one_stmt(c, rxj_let(c, stage->total, combine_lanes(c, stage->combiner, all)));
    RXJ_PUSH(c, finish, rxj_store(c, f->target, stage->value));
    /* A minimum or a maximum that met a NaN is done again, in the written order. */
    if (d.nans) {
        rxj_expr *met_nan = rxj_apply(c, rxj_find_intrinsic("T.isnan"),
                                      RXJ_EXPRS(combine_lanes(c, RXJ_ADD, d.nans)));
        finish = rxj_branch(c, met_nan, rxj_scalar_body(f), finish);
    }
    rxj_push_all(c, &body, finish);

    rxj_expr *steps =
        rxj_ceil_div(c, rxj_product(c, rxj_extents(c, stage->reduce_axes)), d.lane->extent);
    rxj_expr *cycles = rxj_add(c, rxj_mul(c, steps, rxj_int(c, rxj_cycles(stage->term))),
                               rxj_int(c, rxj_cycles(stage->value) + lanes));
    return rxj_outer_loops(f, stage->axes, body, cycles);
}
