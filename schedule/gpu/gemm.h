/* A contraction as one tiled matrix product: its axes fused into rows, columns and depth, and all
 * the sizes of its tiles. */
#pragma once

#include "schedule/gpu/costs.h"
#include "schedule/lower/matrices.h"
#include "schedule/stage/flat.h"

enum { RXJ_ROWS, RXJ_COLUMNS, RXJ_SIDES };

/* How a factor gets into shared memory: in runs of `width`, in the direction in which it lies. */
typedef struct rxj_gemm_copy {
    int64_t width;
    rxj_var *run;
    rxj_expr *value;  /* of a run, in terms of `run` */
    rxj_expr *exists; /* where this fails, the run is padding of zeros */
    bool is_async;    /* by cp.async, and not through registers */
} rxj_gemm_copy;

typedef struct rxj_gemm_side {
    rxj_vars axes;    /* those that only this factor has */
    rxj_var *index;   /* which stands for them all */
    rxj_expr *factor; /* of `index`, the depth and the batch */
    bool lies_along_depth;

    int64_t tile;   /* what a block takes of `index` */
    int64_t share;  /* what a warp takes of that on tensor cores, and else a thread */
    rxj_var *tiles; /* tells blocks apart; NULL if one block runs over all of `index` */
    rxj_gemm_copy copy;
} rxj_gemm_side;

/* For each batch, row and column: total = the sum over `depth` of the two factors' product, and
 * target = value. Buffers are flat. Neighbouring columns are neighbours in the target, if any are.
 */
typedef struct rxj_gemm {
    rxj_vars batch;
    rxj_gemm_side sides[RXJ_SIDES];
    rxj_var *depth, *total;
    rxj_expr *target, *value;

    rxj_mma *mma;            /* NULL for plain multiply-adds */
    DLDataType operand, sum; /* in shared memory, and in the accumulators */
    int64_t step;            /* the depth of a tile */
    rxj_var *split;          /* over the blocks that share one tile's sum */
    int64_t slots;           /* how many steps' tiles shared memory holds */
    int64_t store_width;
} rxj_gemm;

/* Gives the product, and in `f` the stage that has its axes. NULL unless each factor is reused
 * often enough for tiles to pay. */
rxj_gemm *rxj_read_gemm(rxj_scheduler *s, const rxj_stage *stage, rxj_flat_stage *f);

/* These then choose its instruction, tiles and split; and how it is copied and stored. */
void rxj_size_gemm(rxj_scheduler *s, rxj_gemm *gemm);
void rxj_choose_gemm_vectors(rxj_scheduler *s, rxj_gemm *gemm);

/* Whether any load in the term has a window. */
bool rxj_slides_window(rxj_context *c, const rxj_stage *stage);

/* ---- The steps of those, for a plan that has products inside it ---- */

/* `sketch` has the batch, the total, and each side's axes and factor. This fuses those axes and
 * `depth`, and `fused` gets what each has become. */
rxj_gemm *rxj_new_gemm(rxj_context *c, rxj_gemm sketch, rxj_vars depth, rxj_map *fused);
rxj_expr *rxj_over_fused(rxj_context *c, rxj_expr *e, const rxj_map *fused);

void rxj_choose_gemm_dtypes(rxj_scheduler *s, rxj_gemm *gemm);
rxj_gemm_copy rxj_plan_gemm_copy(rxj_scheduler *s, const rxj_gemm *gemm, size_t side);
int64_t rxj_gemm_store_width(rxj_context *c, const rxj_gemm *gemm);

/* ---- What follows from the sizes ---- */

enum {
    RXJ_STEP_BYTES = 64, /* of a tile along the depth */
    RXJ_MMA_SQUARE = 16, /* the side of the squares that a warp multiplies */
    RXJ_MMA_RUN = 4,     /* the adjacent columns of one that a lane ends with */
};

/* `factor` without the cast that widens it for the sum, if it has one. */
static inline rxj_expr *rxj_unwidened(rxj_expr *factor) {
    return factor->kind == RXJ_CAST ? factor->args.at[0] : factor;
}

/* The operands in 16 bytes. */
static inline int64_t rxj_chunk_of(const rxj_gemm *gemm) {
    return RXJ_VECTOR_BYTES / (gemm->operand.bits / 8);
}

/* How many warps, or threads, divide a tile's side. */
static inline int64_t rxj_shares_along(const rxj_gemm *gemm, size_t side) {
    return gemm->sides[side].tile / gemm->sides[side].share;
}

static inline int64_t rxj_gemm_threads(const rxj_gemm *gemm) {
    return rxj_shares_along(gemm, RXJ_ROWS) * rxj_shares_along(gemm, RXJ_COLUMNS) *
           (gemm->mma ? RXJ_WARP_THREADS : 1);
}

/* How many of the rows or columns that a thread has without tensor cores are neighbours. */
static inline int64_t rxj_fma_run(const rxj_gemm *gemm, size_t side) {
    return gemm->sides[side].lies_along_depth ? 1 : rxj_chunk_of(gemm);
}

/* How many of the columns that a thread ends with are neighbours. */
static inline int64_t rxj_column_run(const rxj_gemm *gemm) {
    return gemm->mma ? RXJ_MMA_RUN : rxj_fma_run(gemm, RXJ_COLUMNS);
}

static inline int64_t rxj_slot_bytes(const rxj_gemm *gemm) {
    return (gemm->sides[RXJ_ROWS].tile + gemm->sides[RXJ_COLUMNS].tile) * gemm->step *
           (gemm->operand.bits / 8);
}

static inline int64_t rxj_tile_bytes(const rxj_gemm *gemm) {
    return gemm->slots * rxj_slot_bytes(gemm);
}
