/* A few rows times a matrix whose columns each lie together, as in `x @ W.T`. Its time is that of
 * reading the matrix, so the same launch may also work out what comes before and beside it:
 *
 *   for each row: statistics = sums over the depth                     of a norm that is folded in
 *   for each row and column:
 *       totals = the sums over the depth of input * weight             one for each matrix
 *       target = value(totals)
 */
#pragma once

#include "schedule/gpu/unpack.h"
#include "schedule/stage/flat.h"
#include "schedule/stage/graph.h"

enum {
    RXJ_MATVEC_THREADS = 256,
    RXJ_QUAD = 4, /* the inputs in a thread's read of shared memory */
};

typedef struct rxj_row_statistic {
    rxj_var *total, *result;
    rxj_expr *term, *value;
} rxj_row_statistic;

typedef struct rxj_matvec_sum {
    rxj_var *total;
    rxj_expr *weight; /* of the column and the depth */
    rxj_unpacking unpacked;
} rxj_matvec_sum;

/* Buffers are flat. */
typedef struct rxj_matvec {
    rxj_var *row, *column, *depth;
    rxj_var *vector; /* of `lanes` neighbours along the depth */
    int64_t lanes;
    RXJ_VEC(rxj_row_statistic) statistics;
    rxj_expr *input; /* of the row, the depth and the statistics' results */
    RXJ_VEC(rxj_matvec_sum) sums;
    rxj_expr *target, *value;

    int64_t rows;     /* of a block */
    int64_t members;  /* the threads of a team, which take the vectors in turn */
    int64_t columns;  /* of a team */
    int64_t steps;    /* the vectors of a column that a member fetches at once */
    int64_t staged;   /* the depth that is in shared memory at a time: all of it, or a chunk */
    int64_t resident; /* the blocks that a multiprocessor should have registers for */
} rxj_matvec;

/* ---- Reading and sizing (matvec_plan.c) ---- */

/* NULL unless the contraction is such a product, and may have few rows. */
rxj_matvec *rxj_read_matvec(rxj_scheduler *s, const rxj_stage *stage);

/* The condition under which it has. */
rxj_expr *rxj_has_few_rows(rxj_context *c, const rxj_matvec *m);

/* These have `m` work out what it would read from the stage's buffer, or else return false. The
 * first stage is a map with statistics, and the second a product of the same input. */
bool rxj_fold_norm(rxj_scheduler *s, rxj_matvec *m, const rxj_stage *norm);
bool rxj_fold_partner(rxj_scheduler *s, rxj_matvec *m, const rxj_stage *partner);

/* A copy with its sizes, for up to `most_rows`. */
const rxj_matvec *rxj_size_matvec(rxj_scheduler *s, const rxj_matvec *m, int64_t most_rows);

static inline int64_t rxj_matvec_block_columns(const rxj_matvec *m) {
    return RXJ_MATVEC_THREADS / m->members * m->columns;
}

/* The depth that is fetched at once. */
static inline int64_t rxj_matvec_chunk(const rxj_matvec *m) {
    return m->steps * m->members * m->lanes;
}

/* ---- Choosing what to fold (folds.c) ---- */

/* A node's layout on a GPU. It holds only while the rows are few, so the graph stays as it is. */
typedef struct rxj_folds {
    const rxj_stage *norm, *partner; /* that this product works out itself, or NULL */
    rxj_expr *is_folded;             /* when its own readers do so with this stage, or NULL */
} rxj_folds;

/* It must be the last rewrite. */
void rxj_choose_folds(rxj_graph *graph);
