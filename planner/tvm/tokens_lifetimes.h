/* Which tensors TVM plans, and when it lets go of them.
 *
 * This is not planner/liveness.h, since the plan has to follow what TVM sees: it plans within one
 * binding block, and counts only the calls of prim funcs and packed functions as uses. An alias
 * that TVM overlooks changes nothing but how long the tensor is held. */
#pragma once

#include "ir/relax.h"

/* Moments number the allocations and each mention of a tensor as an argument, from 1. */
typedef struct rxj_lifetime {
    rxj_binding *binding;
    size_t block;
    size_t first_step, last_step;
    size_t born;
    size_t last_counted; /* the moment at which TVM releases it; 0 for never */
    size_t last_needed;  /* the moment at which that is safe; SIZE_MAX for never */
    bool is_unplanned;
} rxj_lifetime;

/* The tensor of each moment, after NULL for moment 0. */
typedef RXJ_VEC(rxj_lifetime *) rxj_moments;

rxj_moments rxj_trace_tensors(rxj_context *c, const rxj_program *program, rxj_func *func);
