/* Reading between the elements of an axis. */
#pragma once

#include "ops/define/define.h"

typedef struct rxj_filter {
    int64_t radius;  /* 0 for the nearest element, 1 for a line through two, 2 for a cubic */
    rxj_expr *alpha; /* of a cubic */
} rxj_filter;

/* The argument "method", which is one of `choices`. */
rxj_filter rxj_filter_arg(rxj_definition *d, const char *choices);

/* The weight of an element at a `distance` of either sign. */
rxj_expr *rxj_filter_weight(rxj_definition *d, rxj_filter filter, rxj_expr *distance);

/* The floor of a real, as an index. It is negative for a NaN, and stays far from overflow. */
rxj_expr *rxj_floor_index(rxj_definition *d, rxj_expr *x);
