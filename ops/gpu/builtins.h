/* What the runtime's packed functions do, defined for a GPU. No module can name these rows. */
#pragma once

#include "ops/row.h"

/* Fills `values` and `indices`, as tvm.contrib.sort.topk does. Either may be None. */
extern rxj_operator_row rxj_sort_into_row;

/* One of runtime/packed/samplers.h. */
typedef struct rxj_sampler {
    const char *symbol;
    const char *builtins;   /* that use it, without "vm.builtin.", and with a space between them */
    const char *parameters; /* a letter each: a Vector or a Matrix, a vector of Integers, a Real */
    struct rxj_operator_row row;
} rxj_sampler;

/* Up to one without a symbol. */
extern const rxj_sampler rxj_samplers[];
