/* What is chosen for a contraction while the graph can still change: its tile, in whose order its
 * panel is packed, and whether it uses Winograd's method. */
#pragma once

#include "schedule/cpu/tile.h"
#include "schedule/stage/graph.h"

enum { RXJ_WINOGRAD_OUTPUTS = 2, RXJ_WINOGRAD_TAPS = 3, RXJ_WINOGRAD_POINTS = 4 }; /* each way */

/* Winograd's F(2x2, 3x3). A 4x4 patch of the input and the weights are each transformed into 16
 * points. The sums over the channels of their products then give 2x2 outputs, for 16
 * multiplications in the place of 36. The tile has `patches` among its row axes, in the place of
 * `outputs`. */
typedef struct rxj_winograd {
    rxj_var *outputs[2], *taps[2], *patches[2], *points[2], *channel;
    int64_t chunk;                   /* the channels that are transformed at once */
    int64_t row_tiles, column_tiles; /* in one block */
    rxj_expr *input, *weight;        /* a patch's element and a transformed weight, at `points` */
} rxj_winograd;

/* A graph node's `layout`. */
typedef struct rxj_cpu_layout {
    rxj_tile tile;
    const rxj_winograd *winograd; /* or NULL */
} rxj_cpu_layout;
