/* Interval arithmetic whose ends are expressions in a kernel's symbols. */
#pragma once

#include "schedule/bounds/facts.h"

/* A condition that mentions no axis, and under which the claim holds. For an index that is linear
 * in independent loops, it fails only if the claim does or a loop is empty. It is constant false if
 * none was found, and divides by nothing that can be 0. */
rxj_expr *rxj_sufficient_condition(rxj_claim claim);

/* `e`, but dividing by 1 where it would divide by 0. */
rxj_expr *rxj_without_zero_divisors(rxj_context *c, rxj_expr *e);

/* Whether `e` has a variable with an extent. */
bool rxj_mentions_axis(rxj_expr *e);
