/* A function's parameters, with their tuples opened, and a value for each. */
#pragma once

#include "common.h"

/* The function's own parameters come first, so `values` starts with its inputs and its weights.
 * The fields of tuples follow. A value is RXJ_NONE until it is found. */
typedef struct signature {
    const rxj_function *function;
    const rxj_parameter **parameters;
    rxj_value *values;
    size_t count;
} signature;

/* Only the values of tuples are filled in. */
signature open_signature(const rxj_function *function);
void release_signature(signature *opened);

/* Gives parameter `index` the value that an array stands for, and borrows the array's memory. */
bool supply(signature *opened, size_t index, const DLTensor *array);

/* Says on standard error what array the parameter takes. */
void note_expected(const rxj_parameter *parameter);
