/* Questions about the expressions in a stage. */
#pragma once

#include "ir/expr.h"

/* Whether `e` loads from the data of `buffer`, other than the element `except`, which may be NULL.
 */
bool rxj_reads(rxj_context *c, rxj_expr *e, rxj_buffer *buffer, rxj_expr *except);

/* Whether `e` reads `input`, if at all, just at the position that `target` has in its buffer. */
bool rxj_reads_in_step(rxj_context *c, rxj_expr *e, rxj_buffer *input, rxj_expr *target);

/* The loads in `e`, without those that equal an earlier one. */
rxj_exprs rxj_distinct_loads(rxj_context *c, rxj_expr *e);

/* Whether none of its indices comes from data. */
bool rxj_has_plain_indices(rxj_expr *load);

/* Whether it has a guard, or an integer division by what could be 0. */
bool rxj_may_fail(rxj_expr *e);

/* A load under a condition on the axes, or else a constant. */
bool rxj_is_padding(rxj_expr *value);

/* Whether putting `values` for its axes provably leaves `e` as it is. */
bool rxj_is_invariant(rxj_context *c, rxj_expr *e, const rxj_map *values);

/* `e` with `to` wherever something equal to `from` stands. */
rxj_expr *rxj_replace_subexpr(rxj_context *c, rxj_expr *e, rxj_expr *from, rxj_expr *to);

/* A rough count of the cycles that one evaluation takes, if its loads are contiguous. */
int64_t rxj_cycles(rxj_expr *e);

/* Whether storing it costs less than working it out again. */
bool rxj_is_costly(rxj_expr *e);
