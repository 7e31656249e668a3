/* Positions in an order, or where a condition holds. Each is a tensor of int64. */
#pragma once

#include "ops/define/define.h"

/* Whether `a` is less than `b`, where a NaN is greater than any number. */
rxj_expr *rxj_sorts_before(rxj_definition *d, rxj_expr *a, rxj_expr *b);

/* Lines of items to sort. */
typedef struct rxj_lines rxj_lines;
struct rxj_lines {
    rxj_exprs shape; /* of the axes that tell lines apart */
    rxj_expr *length;
    /* Whether item `i` of the line `outer` goes strictly before item `j`. It may add statements. */
    rxj_expr *(*precedes)(rxj_definition *d, const rxj_lines *lines, rxj_exprs outer, rxj_expr *i,
                          rxj_expr *j);
    rxj_buffer *keys;
    size_t axis;
    bool is_descending;
};

/* The lines of `keys` along `axis`, by their values. */
rxj_lines rxj_lines_along(rxj_definition *d, rxj_buffer *keys, size_t axis, bool is_descending);

/* For each line, along a last axis, the positions of its first `count` items. It is stable. */
rxj_buffer *rxj_sorted_positions(rxj_definition *d, const rxj_lines *lines, rxj_expr *count);

/* The flat positions of the elements that are not 0. The host reads how many there are. */
rxj_buffer *rxj_true_positions(rxj_definition *d, rxj_buffer *mask);

/* For each flat position, how many elements before it are not 0. */
rxj_buffer *rxj_true_before(rxj_definition *d, rxj_buffer *mask);

/* The elements of `x` at `positions`, a vector, along `axis`. */
rxj_buffer *rxj_taken(rxj_definition *d, rxj_buffer *x, size_t axis, rxj_buffer *positions);

/* The indices in `shape` of a flat position that is data. */
rxj_exprs rxj_split_position(rxj_definition *d, rxj_expr *position, rxj_exprs shape);
