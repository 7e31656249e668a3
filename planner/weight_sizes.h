/* Sizes that are known once the weights are, such as a vocabulary's that is left a symbol. */
#pragma once

#include "ir/walk.h"

/* The symbols in no input's type that are dimensions of a weight whose size they alone decide. */
rxj_var_set rxj_weight_symbols(rxj_context *c, rxj_func *func);

/* The bytes of a value, with each of `symbols` taken to be large. -1 if other symbols have a say.
 */
int64_t rxj_bytes_at_bind_time(rxj_context *c, rxj_type *type, const rxj_map *symbols);
