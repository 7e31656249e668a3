#include "ops/classes.h"

#include "ops/define/threads.h"
#include "ops/order.h"

static rxj_exprs class_at(rxj_definition *d, rxj_draws draws, rxj_exprs at, rxj_expr *k) {
    return rxj_copy_exprs(d->c,
                          RXJ_EXPRS(rxj_cast(d->c, RXJ_INT64, rxj_load(d->c, draws.rows, at)), k));
}

static rxj_buffer *by_walking(rxj_definition *d, rxj_draws draws, DLDataType dtype) {
    rxj_context *c = d->c;
    rxj_buffer *out = rxj_output(d, dtype, draws.shares->shape);
    rxj_exprs at = rxj_for_all(d, out->shape);
    rxj_expr *sum = rxj_variable(d, "sum", rxj_number(c, RXJ_FLOAT64, 0));
    rxj_expr *k = rxj_variable(d, "k", rxj_int(c, 0)),
             *picked = rxj_variable(d, "picked", rxj_int(c, 0));
    rxj_while(d, RXJ_FORMULA(d, "k < n and sum <= share", k, draws.weights->shape.at[1], sum,
                             rxj_fetch(d, draws.shares, at)));
    rxj_expr *weight = rxj_fetch(d, draws.weights, class_at(d, draws, at, k));
    RXJ_UPDATE(d, "sum + weight", sum, weight);
    rxj_assign(d, picked, RXJ_FORMULA(d, "select(weight > 0, k, picked)", weight, k, picked));
    RXJ_UPDATE(d, "k + 1", k);
    rxj_end(d);
    rxj_assign(d, rxj_load(c, out, at), picked);
    rxj_end(d);
    return out;
}

/* One reduction finds where the walk would stop, and another the last weight before that. */
static rxj_buffer *by_scanning(rxj_definition *d, rxj_draws draws, DLDataType dtype) {
    rxj_context *c = d->c;
    rxj_exprs all = rxj_axes_over(d, draws.weights->shape);
    rxj_buffer *before =
        rxj_running_sums(d, all, rxj_cast(c, RXJ_FLOAT64, rxj_fetch(d, draws.weights, all)), true);
    rxj_exprs at = rxj_axes_over(d, draws.shares->shape);
    rxj_expr *k = all.at[1], *n = draws.weights->shape.at[1];
    rxj_exprs place = class_at(d, draws, at, k);
    rxj_buffer *stops =
        rxj_reduce(d, RXJ_BY_MINIMUM, at, RXJ_EXPRS(k),
                   RXJ_FORMULA(d, "select(sum <= share, n, k)", rxj_load(c, before, place),
                               rxj_fetch(d, draws.shares, at), n, k));
    rxj_expr *candidate = RXJ_FORMULA(d, "select(k < stop and weight > 0, k, 0)", k,
                                      rxj_load(c, stops, at), rxj_fetch(d, draws.weights, place));
    return rxj_converted(d, rxj_reduce(d, RXJ_BY_MAXIMUM, at, RXJ_EXPRS(k), candidate), dtype);
}

rxj_buffer *rxj_pick_classes(rxj_definition *d, rxj_draws draws, DLDataType dtype) {
    rxj_ensure_at_least(d, "the number of classes", RXJ_EXPRS(draws.weights->shape.at[1]), 1);
    return (rxj_is_on_gpu(d) ? by_scanning : by_walking)(d, draws, dtype);
}
