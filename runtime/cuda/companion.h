/* Loading the libraries that go with the CUDA runtime. */
#pragma once

#include "runtime/cuda/cudart.h"

/* A function, and where in a struct its address goes. A row without a name ends a list. */
typedef struct rxj_wanted_function {
    const char *name;
    size_t member;
} rxj_wanted_function;

/* Fills in `out` from the first library of this `name` that has all the functions, for good. It
 * looks beside the CUDA runtime first, and only there if RELAXJIT_CUDART has named that. */
bool rxj_load_beside_cudart(const rxj_cudart *cuda, const char *name,
                            const rxj_wanted_function *functions, void *out);
