/* A function's result as the arrays out0, out1, ..., with its tuples flattened depth first. */
#pragma once

#include "common.h"

/* Prints each array's name, dtype, shape and first values. */
bool print_results(const rxj_value *result);

bool write_results(const rxj_value *result, const char *path);
