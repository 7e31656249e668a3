/* How a GPU computes a stage. Making a plan builds no loops, and building them decides nothing. */
#pragma once

#include "schedule/gpu/library.h"
#include "schedule/gpu/masks.h"
#include "schedule/gpu/matvec.h"
#include "schedule/gpu/teams.h"

typedef enum rxj_gpu_scheme {
    RXJ_GPU_THREADS,   /* a thread for each vector of elements, with any reduction in its order */
    RXJ_GPU_TRANSPOSE, /* a block for each square, which passes through shared memory */
    RXJ_GPU_TEAMS,     /* a team of threads reduces each row */
    RXJ_GPU_SCAN,      /* a team scans each part of a row */
    RXJ_GPU_GEMM,      /* a block for each tile of a matrix product */
    RXJ_GPU_MATVEC,    /* a block for each few columns of a product with few rows */
    RXJ_GPU_ATTENTION, /* a block for each tile of queries, which runs over the keys */
    RXJ_GPU_LIBRARY,   /* cuBLASLt, if it takes the product when `when` offers it */
    RXJ_GPU_FOLDED,    /* no launch, since its readers work it out themselves */
} rxj_gpu_scheme;

/* The squares of a map that reads along one axis and writes along another. */
enum { RXJ_SQUARE_SIDE = RXJ_WARP_THREADS };

typedef struct rxj_transpose {
    rxj_var *read, *written;
    rxj_exprs loads; /* those that go through shared memory */
} rxj_transpose;

/* A reduction, or the map after some, as the members of a team run through it. */
typedef struct rxj_sweep {
    rxj_flat_stage f;
    rxj_lane_split lanes; /* of its columns */
} rxj_sweep;

typedef const struct rxj_gpu_plan rxj_gpu_plan;

/* One launch. */
struct rxj_gpu_plan {
    rxj_gpu_scheme scheme;
    const char *purpose; /* for people, if the stage has several launches */
    rxj_flat_stage f;    /* with its axes joined */
    rxj_vars grid;       /* the axes that tell blocks apart */
    int64_t threads;     /* of a block; 0 if it launches nothing itself */

    rxj_lane_split lanes; /* the elements, or the columns, that a thread takes at once */
    rxj_transpose transpose;
    const rxj_gemm *gemm;   /* for attention, the weights times the values */
    const rxj_gemm *scores; /* and its queries times its keys */
    const rxj_mask_plan *mask;
    rxj_gpu_plan *bounding; /* the earlier launch that the mask needs, or NULL */

    const rxj_matvec *matvec;
    const rxj_library_matmul *library;

    rxj_teams teams;
    RXJ_VEC(rxj_sweep) statistics;
    rxj_exprs partials; /* the totals of a part: a scan reads them, and any other writes them */
    const rxj_flat_stage *in_order; /* what to reduce again if the total is a NaN, or NULL */
    rxj_var *part;                  /* of a row */
    rxj_expr *part_length;          /* for a scan */

    rxj_gpu_plan *then; /* the next launch, or NULL */

    /* A variant serves only the sizes for which `when` holds, and `otherwise` all the rest. The
     * host picks one for each call. */
    rxj_expr *when;
    rxj_gpu_plan *otherwise;
};

/* `folds` may be NULL. */
rxj_gpu_plan *rxj_plan_for_gpu(rxj_scheduler *s, const rxj_stage *stage, const rxj_folds *folds);

/* ---- Its parts ---- */

/* A reduction, or a map with statistics. */
struct rxj_gpu_plan *rxj_plan_teams(rxj_scheduler *s, rxj_flat_stage f);

/* NULL if a thread for each row is as good, or if only that keeps the result. */
struct rxj_gpu_plan *rxj_plan_scan(rxj_scheduler *s, rxj_flat_stage f);

/* Has `plan` write the totals of each `part`, and gives it the launch that combines those. Only the
 * last of them varies along `columns`. */
struct rxj_gpu_plan *rxj_combine_parts(rxj_scheduler *s, struct rxj_gpu_plan *plan,
                                       rxj_vars columns);

/* The most that a head of keys may take. One of values is cut into tiles. */
int64_t rxj_max_gpu_key_bytes(const rxj_machine *machine);
struct rxj_gpu_plan *rxj_plan_gpu_attention(rxj_scheduler *s, rxj_flat_stage f);
