/* The intrinsics for tensor cores and for copies in the background. docs/gpu-kernels.md says what
 * each does. They take their operands by address, and the first is the one that they write. */
#pragma once

#include "ir/tir.h"

/* An `mma.sync`, with which a warp adds a product of 16 by `depth` by 8 to its sums. */
typedef const struct rxj_mma {
    const char *intrinsic;
    int depth;
    DLDataType operand, sum;
    const char *rounding;  /* the intrinsic that must round each operand first, or NULL */
    int capability;        /* the first that has it */
    double fmas_per_cycle; /* of one multiprocessor */
} rxj_mma;

/* NULL past the last. */
rxj_mma *rxj_mma_at(size_t index);

/* `name(address_of(element) for each of elements, options...)`, as a statement. */
rxj_stmt *rxj_matrix_call(rxj_context *c, rxj_loc loc, const char *name, rxj_exprs elements,
                          rxj_exprs options);
