/* A tensor as rows, each of which is reduced to one number. */
#pragma once

#include "ops/define/define.h"

typedef struct rxj_rows {
    rxj_exprs at;    /* all of the tensor's axes */
    rxj_exprs outer; /* those that tell rows apart */
    rxj_exprs over;  /* those along a row */
    rxj_expr *length;
} rxj_rows;

rxj_rows rxj_rows_along(rxj_definition *d, rxj_buffer *x, rxj_axis_set axes);

/* What `term`, which is in terms of `at`, comes to in the row of `at`. */
rxj_expr *rxj_row_total(rxj_definition *d, const rxj_rows *rows, rxj_combiner combiner,
                        rxj_expr *term);
rxj_expr *rxj_row_mean(rxj_definition *d, const rxj_rows *rows, rxj_expr *term);

/* The sum of the squares of `term` less `mean`. Taking that first keeps a large one harmless. */
rxj_expr *rxj_row_squares(rxj_definition *d, const rxj_rows *rows, rxj_expr *term, rxj_expr *mean);

/* The softmax of `x` along an axis, as a `dtype`. */
rxj_buffer *rxj_softmax(rxj_definition *d, rxj_buffer *x, size_t axis, DLDataType dtype);
