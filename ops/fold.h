/* Working out an operator on small tensors while compiling, as arithmetic on shapes needs. */
#pragma once

#include "ops/operator.h"

/* Neither an operand nor a result of folding has more elements. */
enum { RXJ_MAX_FOLDED = 128 };

/* A tensor of constant dims, and its elements in order. A float is a constant. An integer or a bool
 * may be in terms of symbols. */
typedef struct rxj_folded {
    rxj_type *type;
    rxj_exprs elements;
} rxj_folded;

/* Runs the operator's own definition, so folding changes no result. `known` maps variables to their
 * rxj_folded. NULL if an operand is not known, or if the call leaves anything to run time. */
const rxj_folded *rxj_fold_operator(rxj_context *c, rxj_expr *call, const rxj_map *known);

/* A scalar expression as a constant, if that can be worked out. Else it stays as it is. */
rxj_expr *rxj_fold_number(rxj_context *c, rxj_expr *e);

/* `value` if it is a small constant or among `known`, and else NULL. */
const rxj_folded *rxj_known_tensor(rxj_context *c, rxj_expr *value, const rxj_map *known);
