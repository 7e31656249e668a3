/* Positions in an order, or where a condition holds. Each is a tensor of int64. */
#pragma once

#include "ops/lines.h"

/* For each line, along a last axis, the positions of its first `count` items. It is stable. */
rxj_buffer *rxj_sorted_positions(rxj_definition *d, const rxj_lines *lines, rxj_expr *count);

/* The flat positions of the elements that are not 0. The host reads how many there are. */
rxj_buffer *rxj_true_positions(rxj_definition *d, rxj_buffer *mask);

/* For each flat position, how many elements before it are not 0. */
rxj_buffer *rxj_true_before(rxj_definition *d, rxj_buffer *mask);

/* The running sums of the terms along the last of the axes `at`: up to each, or before it. */
rxj_buffer *rxj_running_sums(rxj_definition *d, rxj_exprs at, rxj_expr *term, bool is_exclusive);

/* The elements of `x` at `positions`, a vector, along `axis`. */
rxj_buffer *rxj_taken(rxj_definition *d, rxj_buffer *x, size_t axis, rxj_buffer *positions);

/* The indices in `shape` of a flat position that is data. */
rxj_exprs rxj_split_position(rxj_definition *d, rxj_expr *position, rxj_exprs shape);
