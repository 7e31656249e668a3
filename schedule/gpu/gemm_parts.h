/* What the parts of the matrix product's schedule share. */
#pragma once

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/gpu/gemm.h"

enum { RXJ_ROWS, RXJ_COLUMNS, RXJ_SIDES };

/* The most that a thread moves at once, and the least that global memory does. */
enum { RXJ_CHUNK_BYTES = 16, RXJ_GEMM_SECTOR_BYTES = 32 };

/* ---- The product (gemm_read.c) ---- */

typedef struct rxj_gemm_side {
    rxj_var *index;   /* stands for all the axes that only this factor has */
    rxj_expr *factor; /* of `index`, the depth and the batch */
    bool lies_along_depth;
} rxj_gemm_side;

/* For each batch, row and column: total = the sum over `depth` of the two factors' product, and
 * target = value. Buffers are flat. Neighbouring columns are neighbours in the target, if any are.
 */
typedef struct rxj_gemm {
    rxj_vars batch;
    rxj_gemm_side sides[RXJ_SIDES];
    rxj_var *depth, *total;
    rxj_expr *target, *value;
} rxj_gemm;

bool rxj_read_gemm(rxj_scheduler *s, const rxj_stage *stage, rxj_gemm *out);

/* `factor` without the cast that widens it for the sum, if it has one. */
static inline rxj_expr *rxj_unwidened(rxj_expr *factor) {
    return factor->kind == RXJ_CAST ? factor->args.at[0] : factor;
}

/* ---- Its sizes (gemm_plan.c) ---- */

typedef struct rxj_gemm_plan {
    bool has_tensor_cores;
    DLDataType operand, sum;        /* in shared memory, and in the accumulators */
    int64_t tile[RXJ_SIDES], depth; /* of one step of one block */
    int64_t splits;                 /* blocks that share one tile's sum */
} rxj_gemm_plan;

rxj_gemm_plan rxj_plan_gemm(rxj_context *c, const rxj_machine *machine, const rxj_gemm *gemm);

static inline int64_t rxj_chunk_of(const rxj_gemm_plan *plan) {
    return RXJ_CHUNK_BYTES / (plan->operand.bits / 8);
}

/* ---- One block ---- */

typedef struct rxj_gemm_block {
    rxj_context *c;
    const rxj_machine *machine;
    rxj_gemm gemm;
    rxj_gemm_plan plan;
    rxj_var *thread;
    rxj_expr *origin[RXJ_SIDES];  /* the block's first row and column */
    rxj_buffer *tiles[RXJ_SIDES]; /* a ring of slots in shared memory, one for each step */
} rxj_gemm_block;

/* ---- Tiles in shared memory (gemm_tiles.c) ---- */

/* Copies one factor's tile for a step into a slot. Other work may stand between the two halves. */
typedef struct rxj_gemm_fetch {
    rxj_stmts declarations, start, finish;
} rxj_gemm_fetch;

/* `first` is the depth at which the step starts. */
rxj_gemm_fetch rxj_fetch_tile(const rxj_gemm_block *b, size_t side, rxj_expr *slot,
                              rxj_expr *first);

/* Whether that fetch is left to cp.async: it has no `finish`, and must be committed and awaited. */
bool rxj_fetches_in_background(const rxj_gemm_block *b, size_t side, rxj_expr *first);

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
    int64_t run; /* how many of the columns that it holds are neighbours */
} rxj_gemm_core;

int64_t rxj_fma_threads(const rxj_gemm_plan *plan);
rxj_gemm_core rxj_fma_core(const rxj_gemm_block *b, rxj_expr *slot);

int64_t rxj_mma_threads(const rxj_gemm_plan *plan);
rxj_gemm_core rxj_mma_core(const rxj_gemm_block *b, rxj_expr *slot);

/* ---- Writing them (gemm_terms.c) ---- */

rxj_var *rxj_gemm_axis(rxj_context *c, const char *name, int64_t extent);

/* high * base + low, and its two parts again. */
rxj_expr *rxj_fuse_index(rxj_context *c, rxj_expr *high, int64_t base, rxj_expr *low);
rxj_expr *rxj_outer_index(rxj_context *c, rxj_expr *e, int64_t base);
rxj_expr *rxj_inner_index(rxj_context *c, rxj_expr *e, int64_t base);

rxj_expr *rxj_is_below(rxj_context *c, rxj_expr *index, rxj_expr *extent);
bool rxj_is_multiple(rxj_context *c, rxj_expr *e, int64_t of);

/* `width` elements of a flat buffer. */
rxj_expr *rxj_vector_at(rxj_context *c, rxj_buffer *buffer, rxj_expr *first, int64_t width);

/* `e` for the `width` values of `var` from `first` on, as one vector. NULL unless each of its loads
 * is then an aligned run or a single element, which for a width of 1 they always are. */
rxj_expr *rxj_vectorize_aligned(rxj_context *c, rxj_expr *e, rxj_var *var, rxj_expr *first,
                                int64_t width);

/* `e` with its costly divisions of indices moved to `lets`, and in 32 bits where they fit. Ahead of
 * the guards of the accesses that need them, equal ones are worked out once. */
rxj_expr *rxj_hoist_divisions(rxj_context *c, rxj_expr *e, rxj_stmts *lets);

/* Unrolled loops over `outer` and, unless it is NULL, `inner`. */
rxj_stmts rxj_unrolled_over(rxj_context *c, rxj_var *outer, rxj_var *inner, rxj_stmts body);

/* A local array of zeros. */
rxj_buffer *rxj_new_sums(rxj_context *c, DLDataType dtype, int64_t count, rxj_stmts *out);
