/* One block of attention, as the files that build its launch share it. */
#pragma once

#include "schedule/gpu/gemm_block.h"
#include "schedule/gpu/launch.h"

typedef struct rxj_attender {
    rxj_context *c;
    rxj_gpu_plan *plan;
    rxj_gemm_block scores, sums;
    rxj_gemm_core scorer, summer;
    rxj_var *score_slot, *sum_slot;
    rxj_var *row;           /* among those that the thread holds */
    rxj_expr *top, *weight; /* of that row. Until the end, the weight is only the thread's share. */
} rxj_attender;

/* ---- attention_launch.c ---- */

/* The score of the thread's row and column, if their product is `product`. Those past the last are
 * -inf. */
rxj_expr *rxj_held_score(const rxj_attender *a, rxj_expr *first_key, rxj_expr *product,
                         rxj_stmts *lets);

/* Gives each of `count` neighbours the combination of their `total`. */
void rxj_combine_neighbours(rxj_context *c, const char *reducer, rxj_expr *total, int64_t count,
                            rxj_stmts *out);

/* ---- attention_steps.c ---- */

/* Tiles of keys. They are the same in all of a block's threads. */
typedef struct rxj_key_steps {
    rxj_expr *begin, *count;
} rxj_key_steps;

rxj_expr *rxj_count_key_steps(const rxj_attender *a);

/* Those of the block's part in which its queries may see a key. */
rxj_key_steps rxj_find_seen_steps(const rxj_attender *a, rxj_stmts *out);

/* After those of a scanned mask: whether some row has no score beside which the rest are nothing.
 */
rxj_expr *rxj_needs_hidden_steps(const rxj_attender *a, rxj_stmts *out);
