/* The exact method: given enough effort, it finds a packing or proves that there is none. */
#pragma once

#include "planner/packing/effort.h"
#include "planner/packing/problem.h"

typedef enum rxj_outcome { RXJ_FITS, RXJ_CANNOT_FIT, RXJ_UNDECIDED } rxj_outcome;

/* Sets the offsets only if the slabs fit below `capacity`, which is at least their peak above their
 * base. A problem too large to search ends the effort. */
rxj_outcome rxj_search(rxj_context *c, rxj_part whole, int64_t capacity, rxj_effort *effort);
