/* Integer arithmetic on indices and shapes: bounds, proofs and simplification.
 *
 * What is known of a variable is on the variable: its `extent` and `is_size`. As in TVM, signed
 * arithmetic of 32 bits or more is taken not to overflow. A proof may fail, but is never wrong. */
#pragma once

#include "ir/compare.h"

/* Inclusive. INT64_MIN and INT64_MAX stand for no bound. */
typedef struct rxj_interval {
    int64_t low, high;
} rxj_interval;

/* `limits`, which may be NULL, maps symbols to their upper bounds, as constants. */
rxj_interval rxj_bounds(rxj_expr *e, const rxj_map *limits);

/* An integer expression in its canonical form, as int64. */
rxj_expr *rxj_simplify_index(rxj_context *c, rxj_expr *e);

/* Simplifies the indices and the comparisons in any expression, and drops dead arms. */
rxj_expr *rxj_simplify(rxj_context *c, rxj_expr *e);

bool rxj_prove_equal(rxj_context *c, rxj_expr *a, rxj_expr *b);
bool rxj_prove_unequal(rxj_context *c, rxj_expr *a, rxj_expr *b);
bool rxj_prove_at_most(rxj_context *c, rxj_expr *a, rxj_expr *b);

/* Whether 0 <= index < extent. */
bool rxj_prove_within(rxj_context *c, rxj_expr *index, rxj_expr *extent);

/* The s for which e = s * var + rest, where neither mentions `var`; NULL if there is none. */
rxj_expr *rxj_stride_of(rxj_context *c, rxj_expr *e, rxj_var *var);

/* How many elements into its buffer's data a scalar load is. */
rxj_expr *rxj_flat_index(rxj_context *c, rxj_expr *load);

/* The row-major position of `indices` in `shape`, and the inverse. */
rxj_expr *rxj_linearize(rxj_context *c, rxj_exprs indices, rxj_exprs shape);
rxj_exprs rxj_delinearize(rxj_context *c, rxj_expr *flat, rxj_exprs shape);
