/* Names for what is known only at run time. */
#pragma once

#include "ir/expr.h"

/* An int64 symbol whose name no other has. */
rxj_expr *rxj_fresh_symbol(rxj_context *c, bool is_size);
