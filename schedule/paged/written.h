/* Mends to the kernels that a module gives its paged cache. */
#pragma once

#include "ir/tir.h"

/* TVM's kernels for the CPU read a block's one-element array at a loop's index, which its compiler
 * takes for 0. NULL if the kernel does not. */
struct rxj_kernel *rxj_index_scalars_at_zero(rxj_context *c, rxj_kernel *kernel);

/* In TVM's merge for a GPU, all threads of a head read its logarithm and then write it, with no
 * barrier between. This has one thread write it, after a barrier. NULL if the kernel has no
 * threads, or no such store. */
struct rxj_kernel *rxj_wait_before_merging(rxj_context *c, rxj_kernel *merge);

/* Makes stages of a nest that picks its store by ranges of one axis, as the split of fused heads
 * does. Sines and cosines that do not depend on that axis become tables. NULL if there is none. */
struct rxj_kernel *rxj_split_by_ranges(rxj_context *c, rxj_kernel *kernel);
