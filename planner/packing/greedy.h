/* Placement that never takes a choice back. */
#pragma once

#include "planner/packing/problem.h"

/* Tries several methods on each part, until one ends at `goal` or below, and keeps the best. */
void rxj_place_greedily(rxj_context *c, rxj_parts parts, int64_t goal);

/* Fills the lowest gap from left to right, again and again. It takes n log n for any lifetimes. */
void rxj_fill_valleys(rxj_context *c, rxj_problem *problem, int64_t base);
