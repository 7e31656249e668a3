/* Formulas with sums and maxima in them, and proofs that two are equal. */
#pragma once

#include "ir/expr.h"

/* An int64 symbol that is not negative. */
rxj_expr *rxj_new_size(rxj_context *c, const char *name);

/* The sum (RXJ_ADD) or the maximum (RXJ_MAX) of `term` over `axis`. Its operands are the term, an
 * axis of its own and the extent. */
rxj_expr *rxj_reduction(rxj_context *c, rxj_expr_kind kind, rxj_var *axis, rxj_expr *term);
bool rxj_is_reduction(rxj_expr *e);

/* `e`, without the comparisons of integers whose outcome is proved. */
rxj_expr *rxj_decide(rxj_context *c, rxj_expr *e);

/* Whether they are equal however their comparisons turn out, but for the order in which sums,
 * products and maxima of floats are taken. A proof may fail, but is never wrong. */
bool rxj_prove_same(rxj_context *c, rxj_expr *a, rxj_expr *b);
