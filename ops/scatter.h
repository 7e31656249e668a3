/* Updates of a tensor at places that data chooses. */
#pragma once

#include "ops/define/define.h"

/* For each of the axes `at`, `target` becomes `value`, or what the combiner makes of both. */
typedef struct rxj_updates {
    rxj_exprs at;
    rxj_expr *target, *value;
    bool combines;
    rxj_combiner combiner;
    bool are_distinct; /* the module says that no two are for one place */
} rxj_updates;

/* Adds loops that make them. Those for one place take effect in the order of their axes. On a GPU,
 * hundreds of floats for one place are combined in parts. */
void rxj_scatter(rxj_definition *d, rxj_updates u);
