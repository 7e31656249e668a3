/* Random modules whose accesses are in range for some sizes, and not for others. */
#pragma once

#include "ir/context.h"

enum { STRAY_SYMBOLS = 4 };

/* Its `main` takes the shape (n, m, p, q), and then tensors. It returns a tuple of tensors. */
const char *random_straying_module(rxj_context *c, uint64_t seed);
