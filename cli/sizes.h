/* The sizes of symbolic dimensions in arguments that are made up. */
#pragma once

#include "options.h"
#include "signature.h"

/* Refuses a --dim that names no dimension of the function. */
bool check_chosen_sizes(const signature *opened, const options *asked);

/* The size of one axis of a tensor or shape: from a value that has the same dimension, else from
 * --dim, else computed from its symbols, which are found likewise or else are small. */
bool choose_size(const signature *opened, const options *asked, const rxj_parameter *parameter,
                 int axis, int64_t *out);
