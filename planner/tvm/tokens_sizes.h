/* The sizes of TVM's storages, down to how their expressions are written. */
#pragma once

#include "ir/relax.h"

/* What a function's attributes say of the symbols in its signature. */
typedef struct rxj_symbol_ranges {
    rxj_context *c;
    rxj_func *func;
    rxj_map in_signature;
    rxj_map
        stand_ins; /* for each symbol, an expression with the range that TVM knows, and no more */
} rxj_symbol_ranges;

rxj_symbol_ranges rxj_ranges_of(rxj_context *c, rxj_func *func);

/* Each dim at its largest: a constant, or else in terms of the symbols that have no bound. */
rxj_exprs rxj_worst_dims(rxj_symbol_ranges *ranges, rxj_exprs dims);
