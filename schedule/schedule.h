/* Prim funcs to better prim funcs. Scheduling recognises structure, never names or sizes. */
#pragma once

#include "planner/pass.h"

/* What tile sizes are derived from. */
typedef struct rxj_machine {
    bool is_gpu;
    int64_t vector_bytes, vector_registers;
    int64_t l1_bytes, l2_bytes; /* of one core's data caches */
    int64_t capability;         /* of a GPU: 90 for sm_90 */
    bool allows_tf32, forbids_winograd;
} rxj_machine;

/* On a T.parallel loop: the fewest iterations that are worth handing to another thread. */
#define RXJ_GRAIN_ATTR "relaxjit.grain"

/* On a kernel: each of its indices that is not proved to be in range is to be checked. */
#define RXJ_CHECKED_ATTR "relaxjit.check_bounds"

rxj_pass_function rxj_check_bounds;

/* Both leave kernels that the emitter takes as they are: no blocks, and loops that start at 0.
 * For a GPU, each outermost thread loop is one launch, and the host runs what is around them. */
rxj_pass_function rxj_fuse_kernels, rxj_schedule_kernels;
