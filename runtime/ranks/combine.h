/* The arithmetic of an all-reduce on the CPU. */
#pragma once

#include "runtime/dtype.h"

#include <relaxjit/ranks.h>

typedef struct rxj_combination {
    rxj_reduction reduction;
    int32_t ranks; /* what a mean divides by */
    const void *const *parts;
    int32_t part_count;
    DLDataType from, to; /* the same, or a 16-bit float and float32 */
    int64_t count;
} rxj_combination;

static inline bool rxj_is_narrow_float(DLDataType dtype) {
    return dtype.bits == 16 && (dtype.code == kDLFloat || dtype.code == kDLBfloat);
}

/* In the order of the parts, so every rank gets the same bits. 16-bit floats are combined in
 * float32, integers wrap around, and a NaN wins a minimum or a maximum. `out` may be a part. */
void rxj_reduce_parts(const rxj_combination *what, void *out);
