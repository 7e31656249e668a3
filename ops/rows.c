#include "ops/rows.h"

rxj_rows rxj_rows_along(rxj_definition *d, rxj_buffer *x, rxj_axis_set axes) {
    rxj_exprs at = rxj_axes_over(d, x->shape);
    return (rxj_rows){at, rxj_list_pick(d, at, ~axes), rxj_list_pick(d, at, axes),
                      rxj_product(d->c, rxj_list_pick(d, x->shape, axes))};
}

rxj_expr *rxj_row_total(rxj_definition *d, const rxj_rows *rows, rxj_combiner combiner,
                        rxj_expr *term) {
    return rxj_load(d->c, rxj_reduce(d, combiner, rows->outer, rows->over, term), rows->outer);
}

rxj_expr *rxj_row_mean(rxj_definition *d, const rxj_rows *rows, rxj_expr *term) {
    rxj_expr *mean =
        RXJ_FORMULA(d, "sum / n", rxj_row_total(d, rows, RXJ_BY_SUM, term), rows->length);
    return rxj_load(d->c, rxj_compute(d, rows->outer, mean), rows->outer);
}

rxj_expr *rxj_row_squares(rxj_definition *d, const rxj_rows *rows, rxj_expr *term, rxj_expr *mean) {
    return rxj_row_total(d, rows, RXJ_BY_SUM,
                         RXJ_FORMULA(d, "(x - mean) * (x - mean)", term, mean));
}

/* A NaN that the maximum loses still reaches the sum. */
rxj_buffer *rxj_softmax(rxj_definition *d, rxj_buffer *x, size_t axis, DLDataType dtype) {
    rxj_rows rows = rxj_rows_along(d, x, rxj_only_axis(axis));
    rxj_expr *value = rxj_fetch(d, x, rows.at), *top = rxj_row_total(d, &rows, RXJ_BY_MAX, value);
    rxj_buffer *powers = rxj_compute(d, rows.at, RXJ_FORMULA(d, "exp(x - top)", value, top));
    rxj_expr *power = rxj_fetch(d, powers, rows.at);
    return rxj_compute_as(
        d, dtype, rows.at,
        RXJ_FORMULA(d, "power / sum", power, rxj_row_total(d, &rows, RXJ_BY_SUM, power)));
}
