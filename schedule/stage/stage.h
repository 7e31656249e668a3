/* A stage defines each element of one buffer, and says nothing of how that is computed:
 *
 *   totals = `starts`, combined by `reducer` with `term` over `reduce_axes`    only in a reduction
 *   out[axes] = value
 *
 * A map has no term. A contraction is a reduction that sums products. A scan is a reduction over
 * one axis that stores its value after each step, so that axis is among its indices.
 *
 * A stage may have inner stages, each with a local buffer of one element and some of the outer
 * one's axes. Those of a map are its statistics: reductions over its rows, as in a softmax. That of
 * a reduction is part of its term, as the scores are in attention. */
#pragma once

#include "ir/walk.h"
#include "schedule/stage/axes.h"
#include "schedule/stage/reducer.h"

typedef RXJ_VEC(struct rxj_stage) rxj_stages;

typedef struct rxj_stage {
    const char *name;
    rxj_loc loc;
    rxj_buffer *out;
    rxj_vars axes; /* one for each dimension, unless `at` is given */
    rxj_exprs at;  /* the indices in `out`, where they are other than `axes` */
    rxj_expr *value;

    rxj_vars reduce_axes;
    rxj_reducer *reducer;
    rxj_expr *term;   /* a tuple if the reducer has several members */
    rxj_exprs starts; /* constants, with which any number of partial results may start */
    rxj_vars totals;
    bool is_scan;
    /* Where a guard on its first factor fails, the term may be left out. In attention, so may a key
     * whose mask is -inf. */
    bool skips_zeros;

    rxj_stages inner;
} rxj_stage;

/* Whether it reduces to one number for each element, and is no scan. */
static inline bool rxj_is_plain_reduction(const rxj_stage *stage) {
    return stage->term && stage->totals.count == 1 && !stage->is_scan;
}

static inline bool rxj_is_sum(const rxj_stage *stage) {
    return rxj_is_plain_reduction(stage) && stage->reducer->root == RXJ_ADD;
}

static inline bool rxj_is_contraction(const rxj_stage *stage) {
    return rxj_is_sum(stage) && stage->term->kind == RXJ_MUL;
}

static inline bool rxj_has_statistics(const rxj_stage *stage) {
    return !stage->term && stage->inner.count;
}

/* Whether a NaN makes the result depend on the order of the reduction. */
bool rxj_order_matters(const rxj_stage *stage);

/* A map over `out` whose value is still to be set. */
rxj_stage rxj_new_stage(rxj_context *c, const char *name, rxj_buffer *out);

/* Makes it a reduction with new totals, of which its value is the first. Without `starts`, it
 * starts from the reducer's identity. */
void rxj_set_reduction(rxj_context *c, rxj_stage *stage, rxj_reducer *reducer, rxj_vars over,
                       rxj_expr *term, rxj_exprs starts);

/* Has it sum another term, whose total the value converts to the dtype of the old one. */
void rxj_change_sum(rxj_context *c, rxj_stage *stage, rxj_expr *term);

/* `stage` as an inner stage with these axes, and the load that stands for it. */
rxj_expr *rxj_make_inner(rxj_context *c, rxj_stage *stage, rxj_vars axes);

/* Rewrites the value and the term, those of inner stages too. */
void rxj_rewrite_stage(rxj_context *c, rxj_stage *stage, rxj_expr_rewriter *rewrite, void *data);

/* The same with a substitution, which is then simplified. */
void rxj_substitute_in_stage(rxj_context *c, rxj_stage *stage, const rxj_map *values);

/* And with `to` wherever something equal to `from` stands. */
void rxj_replace_in_stage(rxj_context *c, rxj_stage *stage, rxj_expr *from, rxj_expr *to);

/* What it reads from memory: in its inner stages, then in its term, then in its value. */
rxj_exprs rxj_stage_loads(rxj_context *c, const rxj_stage *stage);

/* The symbols that its terms, values and reduce axes mention. */
rxj_vars rxj_stage_symbols(rxj_context *c, const rxj_stage *stage);

/* `e`, which is in terms of the producer's indices, at those of `load`. */
rxj_expr *rxj_instantiate(rxj_context *c, const rxj_stage *producer, rxj_expr *e, rxj_expr *load);

/* Its indices in `out`. Setting them also orders the axes as they come there. */
rxj_exprs rxj_stage_indices(rxj_context *c, const rxj_stage *stage);
void rxj_set_indices(rxj_context *c, rxj_stage *stage, rxj_exprs at);

/* The element that the stage writes. */
rxj_expr *rxj_stage_target(rxj_context *c, const rxj_stage *stage);

/* Whether `load` meets elements again as its own axes move, as a convolution's window does. */
bool rxj_has_window(rxj_context *c, const rxj_stage *stage, rxj_expr *load);
bool rxj_slides_along(rxj_context *c, const rxj_stage *stage, rxj_expr *load, size_t dim);
