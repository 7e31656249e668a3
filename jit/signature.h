#pragma once

#include "ir/relax.h"

/* What a caller sees of an entry point and its bind step, which may be NULL. All of it is in `c`,
 * but for attached weights, which are the module's. */
rxj_function rxj_describe_function(rxj_context *c, rxj_func *entry, rxj_func *bind);
