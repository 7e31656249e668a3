/* Prim funcs to better prim funcs. Scheduling recognises structure, never names or sizes. */
#pragma once

#include "planner/pass.h"
#include "schedule/machine.h"

rxj_pass_function rxj_split_joins;

/* Both leave kernels that the emitter takes as they are: no blocks, and loops that start at 0.
 * For a GPU, each outermost thread loop is one launch, and the host runs what is around them. */
rxj_pass_function rxj_fuse_kernels, rxj_schedule_kernels;

/* For calls of such kernels, once their scratch is lifted. */
rxj_pass_function rxj_merge_launches;
