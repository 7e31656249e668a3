/* How a tiled stage's work is cut up for the caches, and how its panels get into them in time. */
#pragma once

#include "schedule/cpu/register_tile.h"

typedef struct rxj_blocking {
    int64_t row_tiles, column_tiles; /* in one block */
    int64_t steps; /* of the outermost reduce axis in one chunk; 0 if the reduction stays whole */
    bool widens;   /* a chunk of the panel's factor is worked out once for the block's rows */
} rxj_blocking;

rxj_blocking rxj_choose_blocking(const rxj_flat_stage *f);

/* The spatial axes that are neither rows nor columns. */
rxj_vars rxj_untiled_axes(rxj_context *c, const rxj_stage *stage);

/* The term's load of the packed panel, and the factor that holds it; NULL if it has none. */
rxj_expr *rxj_panel_load(const rxj_flat_stage *f);
rxj_expr *rxj_panel_factor(const rxj_stage *stage);

/* What a tile should prefetch at each step over `axes`, so that the tiles of all values of `sharer`
 * together fetch the piece of `panel` from `start` on. */
rxj_exprs rxj_share_of_panel(const rxj_placed_tile *t, rxj_buffer *panel, rxj_expr *start,
                             rxj_vars axes, rxj_var *sharer, rxj_stmts *out);
