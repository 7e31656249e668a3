/* Questions about a term that reads a packed panel. */
#pragma once

#include "schedule/cpu/tile.h"

/* The term; or if it scales a dot product, that. */
rxj_expr *rxj_tile_product(const rxj_stage *stage, const rxj_tile *tile);

/* The term's load of the panel, and the factor that holds it; NULL if it has none. */
rxj_expr *rxj_panel_load(const rxj_stage *stage, const rxj_tile *tile);
rxj_expr *rxj_panel_factor(const rxj_stage *stage, const rxj_tile *tile);

typedef struct rxj_scaled_term {
    rxj_expr *scale, *term; /* their product is the stage's term */
    size_t depth;           /* how many reduce axes lie outside the steps that share the scale */
} rxj_scaled_term;

/* Reads the term as x * (q * scale), where many steps share the scale. Zeroed if it is not so. */
rxj_scaled_term rxj_find_scale(rxj_context *c, const rxj_stage *stage);
