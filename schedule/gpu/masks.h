/* Which keys a tile of queries need not multiply, since a mask hides them from all of it. */
#pragma once

#include "schedule/gpu/gemm.h"
#include "schedule/stage/attention.h"

/* A score so low counts for nothing beside one that is at least half of it. */
enum { RXJ_LOW_SCORE = -4096 };

typedef struct rxj_mask_plan {
    /* The first and the last key that a row of the scores may see, by the mask's formula. Where
     * that tells nothing, a block scans the mask from both ends. */
    rxj_expr *first, *last;
    bool is_scanned;

    /* A hidden value still counts if it is not finite, and a key if it is large. So an earlier
     * launch finds the largest of both for each batch. NULL if the module gives leave. */
    const rxj_flat_stage *largest;
    rxj_expr *bound;
    rxj_expr *is_bounded; /* the sizes for which that launch pays; for others nothing is skipped */
} rxj_mask_plan;

/* NULL if no key is skipped. `fused` is as for the product `scores`. */
const rxj_mask_plan *rxj_plan_mask(rxj_scheduler *s, const rxj_stage *stage, const rxj_attention *a,
                                   const rxj_map *fused, bool has_few_rows);
