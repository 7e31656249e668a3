/* How a nest of independent iterations is shared between cores. */
#pragma once

#include "ir/tir.h"

typedef struct rxj_sharing {
    rxj_vars axes;   /* outermost first */
    size_t shared;   /* how many of them make up the tasks; 0 if one core does it all */
    rxj_expr *grain; /* the fewest tasks that are worth handing to another core */
} rxj_sharing;

/* `cycles` is the cost of one iteration, or NULL inside a nest that is shared already. */
rxj_sharing rxj_plan_sharing(rxj_context *c, rxj_vars axes, rxj_expr *cycles);

rxj_stmts rxj_shared_loops(rxj_context *c, rxj_sharing sharing, rxj_stmts body);
