/* Structural equality: the names of variables, buffers and blocks do not count. */
#pragma once

#include "ir/relax.h"

typedef struct rxj_difference {
    const char *what; /* NULL if there is none */
    rxj_loc in_a, in_b;
} rxj_difference;

rxj_difference rxj_first_difference(rxj_context *c, const rxj_program *a, const rxj_program *b);

/* Neither do the kernels' own names count. Equal kernels have equal hashes. */
bool rxj_kernels_equal(rxj_context *c, rxj_kernel *a, rxj_kernel *b);
uint64_t rxj_hash_kernel(rxj_kernel *kernel);
