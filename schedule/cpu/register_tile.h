/* The code of one register tile: `rows` by `vectors` sums, and the epilogue that writes them.
 *
 * All row axes count as one, and rows past the last repeat it, so rows have no edge case. */
#pragma once

#include "schedule/stage/flat.h"

typedef struct rxj_placed_tile {
    const rxj_flat_stage *f;
    rxj_tile tile; /* the stage's, or one with fewer vectors */
    rxj_expr *first_row, *first_column;
    bool is_edge; /* columns past the last are masked */

    /* Registers cannot be indexed, so the sums end in memory: in an array of vectors, from the
     * element `totals` on. Its rows are as far apart as the stage's tile is wide. */
    rxj_expr *totals;
    rxj_expr *resumes;  /* a condition under which the sums start from the totals, or NULL */
    rxj_exprs upcoming; /* elements that each step of the reduction prefetches */
} rxj_placed_tile;

rxj_expr *rxj_row_count(rxj_context *c, const rxj_tile *tile);

/* `e` for the lanes of one vector of the tile, in one row of the stage. */
rxj_expr *rxj_in_vector(const rxj_placed_tile *t, rxj_expr *e, rxj_expr *row, int64_t vector,
                        rxj_expr *totals);

/* Runs the reduction, and leaves the sums in the totals. */
rxj_stmts rxj_sum_tile(const rxj_placed_tile *t);

/* Stores the stage's value for each of the tile's elements. A map needs no totals. */
rxj_stmts rxj_write_tile(const rxj_placed_tile *t);

typedef rxj_stmts rxj_tile_emitter(const rxj_placed_tile *t, const void *data);

/* Has `emit` make the code for the stage's `column_tile`: whole, or narrower at the edge. */
rxj_stmts rxj_across_columns(rxj_placed_tile t, rxj_expr *column_tile, rxj_tile_emitter *emit,
                             const void *data);
