/* Boxes, by the coordinates of two corners. */
#pragma once

#include "ops/define/define.h"

typedef enum rxj_box_form {
    RXJ_LOW_THEN_HIGH,
    RXJ_ANY_CORNERS,
    RXJ_CENTRE_THEN_SIZE,
} rxj_box_form;

typedef struct rxj_corners {
    rxj_expr *low[2], *high[2];
} rxj_corners;

/* Inside a loop: the box in the row `outer` of `boxes`, from column `first` on. */
rxj_corners rxj_corners_at(rxj_definition *d, rxj_buffer *boxes, rxj_exprs outer, int64_t first,
                           rxj_box_form form);

/* Inside a loop: the area of the intersection over that of the union, or 0 if they are apart. */
rxj_expr *rxj_overlap(rxj_definition *d, const rxj_corners *a, const rxj_corners *b);
