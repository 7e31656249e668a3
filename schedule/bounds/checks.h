/* Checks that stand in an index, and what scheduling must know of them. */
#pragma once

#include "ir/tir.h"

/* On a kernel: each of its indices that is not proved to be in range is to be checked. */
#define RXJ_CHECKED_ATTR "relaxjit.check_bounds"

/* A T.checked_index whose fault names `buffer`. The second checks just the lanes in which
 * `element` is accessed. */
rxj_expr *rxj_checked_index(rxj_context *c, rxj_loc loc, rxj_expr *index, rxj_expr *extent,
                            const char *buffer);
rxj_expr *rxj_checked_in_lanes(rxj_context *c, rxj_expr *element, rxj_expr *index, rxj_expr *extent,
                               const char *buffer);

/* `element`, with its index in dimension `d` checked in the lanes that make the access. */
rxj_expr *rxj_check_index(rxj_context *c, rxj_expr *element, size_t d);

/* Makes each index that comes from data a T.checked_index. The variables in `from_data` count as
 * data. */
rxj_expr *rxj_check_indices(rxj_context *c, rxj_expr *e);
rxj_expr *rxj_check_data_indices(rxj_context *c, rxj_expr *e, const rxj_map *from_data);
bool rxj_comes_from_data(rxj_expr *e, const rxj_map *from_data);

/* An rxj_expr_rewriter that does so for each index which its axes do not keep in range. */
rxj_expr *rxj_check_unproved_indices(rxj_context *c, rxj_expr *e, void *unused);

/* Makes each T.Select that has such a check in an arm a T.if_then_else. */
rxj_expr *rxj_guard_checks(rxj_context *c, rxj_expr *e);

/* Made of constants and sizes, and so the same in every iteration. */
bool rxj_is_made_of_sizes(rxj_expr *e);

/* Whether the first operand of a scalar says which of the others matter. */
bool rxj_is_choice(rxj_expr *e);

/* Such a choice as a T.if_then_else, which evaluates only those. Anything else stays as it is. */
rxj_expr *rxj_lazily(rxj_context *c, rxj_expr *e);

/* Whether `value`, which is to take the place of `e`, is sure to make each of its checks. */
bool rxj_keeps_checks(rxj_expr *value, rxj_expr *e);

/* `e`, to be worked out outside the loops over those `axes` that it does not mention. It gets a
 * guard if a load in it may be out of range while one of them is empty. */
rxj_expr *rxj_hoist_loads(rxj_context *c, rxj_expr *e, rxj_vars axes);

/* `condition`, and that the loop over `axis` is not empty, unless its extent varies. */
rxj_expr *rxj_and_loop_runs(rxj_context *c, rxj_expr *condition, rxj_var *axis);

/* Whether all that `stmts` can do is to fault, as a check of sizes does. The host runs those. */
bool rxj_only_checks(rxj_stmts stmts);
