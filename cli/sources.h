/* The source lines of each kernel, for a profile. */
#pragma once

#include "common.h"

#include <jansson.h>

/* From the name of each kernel in an explanation to its `source`. NULL if the explanation is empty.
 * The caller owns it. */
json_t *sources_by_kernel(const rxj_text *explanation);

/* Prints the first few lines, as "  (model.py:12, 13 and 4 more)". `source` may be NULL. */
void print_source(const json_t *source);
