/* Drawing classes by their weights. */
#pragma once

#include "ops/define/define.h"

/* `rows` and `shares` have one shape, and name a row of `weights` and a share of it for each draw.
 */
typedef struct rxj_draws {
    rxj_buffer *weights, *rows, *shares;
} rxj_draws;

/* For each draw, the first class at which the running sum of the weights passes its share. If
 * rounding leaves none, that is the last class with any weight, or else 0. */
rxj_buffer *rxj_pick_classes(rxj_definition *d, rxj_draws draws, DLDataType dtype);
