/* Runs a module as it is written, one statement after another, with nothing of the compiler but its
 * reader. The module's `main` is a list of calls of kernels, and returns a tuple of tensors. */
#pragma once

#include "jit/module.h"
#include "tests/support/numbers.h"

typedef struct array {
    DLDataType dtype;
    int rank;
    int64_t *shape, *strides;
    size_t count;
    number *elements;
    bool is_summed;
    const struct array *whole; /* that it is a view or a region of, or NULL */
    int64_t *origin;           /* of a region */
} array;

typedef struct outcome {
    RXJ_VEC(rxj_value) args; /* a shape that holds the symbols, and then made-up tensors */
    RXJ_VEC(const array *) results;
    RXJ_VEC(const char *) faults; /* of the first kernel that has any: words of their messages */
    bool is_undecided;            /* rounding could change an index, or which statements run */
} outcome;

/* `sizes` are the values of the symbols. The seed chooses the tensors. */
outcome interpret(rxj_context *c, const rxj_module *module, const int64_t *sizes, uint64_t seed);
