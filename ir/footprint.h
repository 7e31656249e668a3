/* What the operands of the intrinsics for tensor cores and for copies in the background cover. */
#pragma once

#include "ir/tir.h"

/* The m * n and the k of every wmma shape. */
enum { RXJ_WMMA_RESULTS = 256, RXJ_WMMA_DEPTH = 16 };

/* What an operand covers from its address on, along its buffer's last two dimensions. */
typedef struct rxj_footprint {
    int64_t rows, columns;
} rxj_footprint;

rxj_footprint rxj_footprint_of(rxj_expr *call, size_t position);

/* Of the matrix 'a' or 'b' of a wmma with `m` rows, or else of its accumulator: its shape, and how
 * many elements each thread holds. */
rxj_footprint rxj_wmma_tile(char role, int64_t m);
int64_t rxj_wmma_share(char role, int64_t m, DLDataType dtype);

/* How `matrix` lies in memory, if `layout` is "row" or "col". */
static inline rxj_footprint rxj_laid_out(rxj_footprint matrix, const char *layout) {
    return rxj_is(layout, "row") ? matrix : (rxj_footprint){matrix.columns, matrix.rows};
}

/* In elements. `buffer` has at least two dimensions. */
static inline rxj_expr *rxj_row_stride(rxj_buffer *buffer) {
    rxj_exprs strides = buffer->strides;
    return strides.count ? strides.at[strides.count - 2] : RXJ_LAST(buffer->shape);
}

static inline rxj_expr *rxj_operand(rxj_expr *call, size_t position) {
    return rxj_pointee(call->args.at[position]);
}
