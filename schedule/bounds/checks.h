/* Checks of indices. Those that come from data are always checked, and the rest on request. */
#pragma once

#include "ir/tir.h"

/* `element`, with its index in dimension `d` checked in the lanes that make the access. */
rxj_expr *rxj_check_index(rxj_context *c, rxj_expr *element, size_t d);

/* Made of constants and sizes, and so the same in every iteration. */
bool rxj_is_made_of_sizes(rxj_expr *e);

/* Whether the first operand of a scalar says which of the others matter. */
bool rxj_is_choice(rxj_expr *e);

/* Such a choice as a T.if_then_else, which evaluates only those. Anything else stays as it is. */
rxj_expr *rxj_lazily(rxj_context *c, rxj_expr *e);

/* Checks each index in a scheduled kernel that is not proved to be in range. */
rxj_stmts rxj_check_all_indices(rxj_context *c, rxj_stmts scheduled);
