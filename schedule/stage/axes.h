/* Lists of axes, and the one estimate of their sizes. */
#pragma once

#include "ir/expr.h"

rxj_exprs rxj_extents(rxj_context *c, rxj_vars axes);

/* How many iterations a nest over `axes` has. */
rxj_expr *rxj_count_of(rxj_context *c, rxj_vars axes);

bool rxj_has_axis(rxj_vars axes, rxj_var *axis);
rxj_vars rxj_one_axis(rxj_context *c, rxj_var *axis);
rxj_vars rxj_concat_axes(rxj_context *c, rxj_vars first, rxj_vars second);
rxj_vars rxj_axes_without(rxj_context *c, rxj_vars axes, rxj_vars removed);
rxj_vars rxj_with_axis_replaced(rxj_context *c, rxj_vars axes, rxj_var *whole, rxj_vars parts);

/* The axes that take more than one value. */
rxj_vars rxj_varying(rxj_context *c, rxj_vars axes);

/* Those of them that `e` mentions, or those that it does not. */
rxj_vars rxj_axes_in(rxj_context *c, rxj_vars axes, rxj_expr *e, bool mentioned);

/* The axes, with those that step furthest through `load` first. */
rxj_vars rxj_order_by_stride(rxj_context *c, rxj_vars axes, rxj_expr *load);

/* The elements by which a step along `axis` moves `load`; INT64_MAX if that is not a constant. */
int64_t rxj_step_through(rxj_context *c, rxj_expr *load, rxj_var *axis);

/* ---- Estimates. They only ever decide costs, so a wrong one gives no wrong result. ---- */

/* A size with each symbol at its bound, or at a typical length if it has none. From 1 to 2^31. */
int64_t rxj_estimate(rxj_expr *size);
double rxj_estimate_count(rxj_vars axes);
double rxj_estimate_elements(rxj_buffer *buffer);

/* The two ends around the estimate: with each symbol at 1, and with those without a bound huge.
 * The first tells whether there is always work for every core. */
int64_t rxj_smallest(rxj_expr *size);
int64_t rxj_largest(rxj_expr *size);

static inline int64_t rxj_divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}
