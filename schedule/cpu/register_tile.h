/* The code of one register tile: `rows` by `vectors` sums, and the epilogue that writes them.
 *
 * All row axes count as one, and the last tile sums some rows again, so rows have no edge case.
 */
#pragma once

#include "schedule/cpu/plan.h"
#include "schedule/lower/serial.h"

typedef struct rxj_placed_tile {
    rxj_cpu_plan *plan;
    const rxj_flat_stage *f; /* the plan's, or one with a part of its reduction */
    rxj_tile tile;           /* the plan's, or one with fewer vectors */
    rxj_expr *first_row, *first_column;
    rxj_expr *spacing; /* the columns from one of its panels to the next; NULL if they adjoin */
    bool is_edge;      /* columns past the last are masked */

    /* Registers cannot be indexed, so the sums end in memory: in an array of vectors, from the
     * element `totals` on. Its rows are as far apart as the plan's tile is wide. */
    rxj_expr *totals;
    rxj_expr *resumes;  /* a condition under which the sums start from the totals, or NULL */
    rxj_exprs upcoming; /* elements to prefetch, each at the steps of the axes that it mentions */
} rxj_placed_tile;

static inline rxj_placed_tile rxj_place_tile(rxj_cpu_plan *plan, rxj_expr *first_row) {
    return (rxj_placed_tile){plan, &plan->f, plan->tile, first_row};
}

/* One vector of the tile, as a tile of its own. */
rxj_placed_tile rxj_narrow_tile(rxj_placed_tile t, rxj_expr *vector);

/* `e` for the lanes of one vector of the tile, in one row of the stage. */
rxj_expr *rxj_in_vector(const rxj_placed_tile *t, rxj_expr *e, rxj_expr *row, int64_t vector,
                        rxj_expr *totals);

/* The same for the whole stage, which is left to be vectorised with `*lanes`. */
rxj_flat_stage rxj_stage_in_vector(const rxj_placed_tile *t, rxj_expr *row, int64_t vector,
                                   rxj_lanes *lanes);

/* Whether some lane of `vectors` is an infinity or a NaN; or, rarely, their sum is. */
rxj_expr *rxj_any_not_finite(rxj_context *c, rxj_exprs vectors);

rxj_stmt *rxj_will_load(rxj_context *c, rxj_expr *element);

/* What a tile should prefetch as it steps over `axes`, so that the tiles of all values of `sharer`
 * below `sharers` together fetch the piece of `panel` from `start` on. */
rxj_exprs rxj_panel_prefetches(const rxj_placed_tile *t, rxj_buffer *panel, rxj_expr *start,
                               rxj_vars axes, rxj_var *sharer, rxj_expr *sharers, rxj_stmts *out);

rxj_expr *rxj_tile_total(const rxj_placed_tile *t, rxj_expr *row, int64_t vector);

/* The last tile moves up, over rows of the one before, if that keeps it inside. Its rows are then
 * at constant distances, as those of any other are. */
rxj_expr *rxj_first_summed_row(const rxj_placed_tile *t);

/* Runs the reduction, and leaves the sums in the totals. */
rxj_stmts rxj_sum_tile(const rxj_placed_tile *t);

/* Stores the stage's value for each of the tile's elements. A map needs no totals. */
rxj_stmts rxj_write_tile(const rxj_placed_tile *t);

typedef rxj_stmts rxj_tile_emitter(const rxj_placed_tile *t, const void *data);

/* The first column of one of a whole tile's panels. */
rxj_expr *rxj_panel_column(rxj_context *c, const rxj_tile *tile, rxj_expr *column_tile,
                           int64_t panel);

/* Has `emit` make the code for the stage's `column_tile`: whole, or narrower at the edge. */
rxj_stmts rxj_emit_column_tile(rxj_placed_tile t, rxj_expr *column_tile, rxj_tile_emitter *emit,
                               const void *data);
