/* Checks of indices. Those that come from data are always checked, and the rest on request. */
#pragma once

#include "ir/tir.h"

/* On a kernel: each of its indices that is not proved to be in range is to be checked. */
#define RXJ_CHECKED_ATTR "relaxjit.check_bounds"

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

/* Checks each index in a scheduled kernel that is not proved to be in range. */
rxj_stmts rxj_check_all_indices(rxj_context *c, rxj_stmts scheduled);
