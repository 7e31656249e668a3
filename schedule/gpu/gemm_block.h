/* One block of a matrix product, and the pieces that its launch is built from. */
#pragma once

#include "ir/arith.h"
#include "schedule/gpu/gemm.h"
#include "schedule/gpu/indices.h"
#include "schedule/lower/serial.h"

typedef struct rxj_gemm_block {
    rxj_context *c;
    const rxj_gemm *gemm;
    rxj_var *thread;
    rxj_expr *origin[RXJ_SIDES];  /* the block's first row and column */
    rxj_buffer *tiles[RXJ_SIDES]; /* a ring of slots in shared memory, one for each step */
} rxj_gemm_block;

/* ---- Tiles in shared memory (gemm_tiles.c) ---- */

/* Declares the block's rings. */
rxj_gemm_block rxj_start_gemm_block(rxj_context *c, const rxj_gemm *gemm, rxj_var *thread,
                                    rxj_stmts *out);

/* Copies one factor's tile for a step into a slot. Other work may stand between the two halves. One
 * by cp.async has no `finish`, and must be committed and awaited. */
typedef struct rxj_gemm_fetch {
    rxj_stmts declarations, start, finish;
} rxj_gemm_fetch;

/* `first` is the depth at which the step starts. */
rxj_gemm_fetch rxj_fetch_tile(const rxj_gemm_block *b, size_t side, rxj_expr *slot,
                              rxj_expr *first);

/* Closes a group of such copies; and waits until only `pending` groups are left. */
rxj_stmt *rxj_commit_copies(rxj_context *c);
rxj_stmt *rxj_await_copies(rxj_context *c, int64_t pending);

/* `width` elements from `index` and `depth` in the tile on, in the direction in which it lies. */
rxj_expr *rxj_tile_elements(const rxj_gemm_block *b, size_t side, rxj_expr *slot, rxj_expr *index,
                            rxj_expr *depth, int64_t width);

/* ---- Multiplying tiles (gemm_fma.c, gemm_mma.c) ---- */

/* After `start`, a `step` for each slot in turn, and `finish`, a thread has `sum` for each value of
 * `held`. That is the total for the row and the column `at` in the tile. */
typedef struct rxj_gemm_core {
    rxj_stmts start, step, finish;
    rxj_var *held[RXJ_SIDES];
    rxj_expr *sum, *at[RXJ_SIDES];
    rxj_expr *accumulator; /* before `finish`: a sum in the same row, and another for each column */
    int64_t row_threads;   /* the neighbours in a warp that have the same rows */
} rxj_gemm_core;

rxj_gemm_core rxj_fma_core(const rxj_gemm_block *b, rxj_expr *slot);
rxj_gemm_core rxj_mma_core(const rxj_gemm_block *b, rxj_expr *slot);

static inline rxj_gemm_core rxj_gemm_core_of(const rxj_gemm_block *b, rxj_expr *slot) {
    return (b->gemm->mma ? rxj_mma_core : rxj_fma_core)(b, slot);
}

/* ---- Storing them (gemm_launch.c) ---- */

/* Applies the epilogue to the thread's sums, and stores them. */
rxj_stmts rxj_write_gemm_tile(const rxj_gemm_block *b, const rxj_gemm_core *core);
