#pragma once

#include "ir/expr.h"

typedef struct rxj_lanes {
    rxj_var *lane;   /* an axis, whose extent is the number of lanes; or NULL, for scalars */
    rxj_expr *mask;  /* a scalar condition on `lane` that holds at least for lane 0; or NULL */
    rxj_vars totals; /* each stands for its vector in `partial` */
    rxj_exprs partial;
} rxj_lanes;

#define RXJ_NO_LANES ((rxj_lanes){0})

/* `e` for all values of the lane at once. Only a load's last index may mention the lane.
 * Lanes that are masked, or whose T.if_then_else goes the other way, touch no memory and
 * raise no fault. A value that is the same in all lanes stays a scalar. */
rxj_expr *rxj_vectorize(rxj_context *c, rxj_expr *e, rxj_lanes lanes);
