/* Reads a contraction's factors as small integers, which may have a zero point and a scale. It
 * looks into the stages that make them. */
#pragma once

#include "ir/arith.h"
#include "schedule/stage/graph.h"

/* The node whose value may stand for `load` where the load's reader is, or NULL. Weights that are
 * joined or padded stay in their tensor, which needs no guard. */
const rxj_graph_node *rxj_definer_of(const rxj_graph *graph, rxj_expr *load);

/* `e` with the formulas of maps in the place of their elements, down to 8-bit tensors. */
rxj_expr *rxj_expand_maps(const rxj_graph *graph, rxj_expr *e);

/* Whether it can be evaluated for any values of its axes, whatever guarded it. */
bool rxj_needs_no_guard(rxj_context *c, rxj_expr *e);

rxj_interval rxj_integer_range(const rxj_graph *graph, rxj_expr *integer);

/* An int32 whose sum with `integer` is provably in `codes`; NULL if there is none. It is a constant
 * if one will do. */
rxj_expr *rxj_zero_point_for(const rxj_graph *graph, rxj_expr *integer, rxj_interval codes);

/* A float that is (integer - zero) * scale. `zero` is a float, or NULL. */
typedef struct rxj_scaled {
    rxj_expr *integer, *zero, *scale;
} rxj_scaled;

/* Zeroed if `e` is not so. Conversions between floats count for nothing. */
rxj_scaled rxj_read_scaled(const rxj_graph *graph, rxj_expr *e);
