/* The intrinsics for tensor cores and for copies in the background. docs/gpu-kernels.md says what
 * each does. They take their operands by address, and the first is the one that they write. */
#pragma once

#include "ir/footprint.h"

/* `name(address_of(element) for each of elements, options...)`, as a statement. */
rxj_stmt *rxj_matrix_call(rxj_context *c, rxj_loc loc, const char *name, rxj_exprs elements,
                          rxj_exprs options);
