/* Winograd's F(2x2, 3x3). A 4x4 patch of the input and the weights are each transformed into 16
 * points. The sums over the channels of their products then give 2x2 outputs, for 16
 * multiplications in the place of 36. */
#pragma once

#include "schedule/cpu/panel.h"
#include "schedule/stage/flat.h"

enum { RXJ_WINOGRAD_OUTPUTS = 2, RXJ_WINOGRAD_TAPS = 3, RXJ_WINOGRAD_POINTS = 4 }; /* each way */

/* With this, a stage's term is a patch's element times the transformed weight, both at `points`.
 * Its tile has `patches` among its row axes, in the place of `outputs`. */
typedef struct rxj_winograd {
    rxj_var *outputs[2], *taps[2], *patches[2], *points[2], *channel;
    int64_t chunk;                   /* the channels that are transformed at once */
    int64_t row_tiles, column_tiles; /* in one block */
    rxj_expr *input;                 /* the patch's element */
} rxj_winograd;

/* NULL unless the stage is such a convolution, and would gain. Else its tile is changed to suit. */
const rxj_winograd *rxj_plan_winograd(const rxj_panel *p);

/* Transforms the panel, which has been packed, and makes the stage follow the plan. */
void rxj_use_winograd(const rxj_panel *p, const rxj_winograd *w);

rxj_stmts rxj_winograd_loops(const rxj_flat_stage *f);
