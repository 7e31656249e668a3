/* Attention as one stage, whose scores are an inner stage and so are never stored:
 *
 *   score = f(the sum of query * key over the depth)
 *   top, weight, sum = softmax_sum of (score, 1, value) over the keys
 *   out = g(sum / weight)
 */
#pragma once

#include "schedule/stage/graph.h"

static inline bool rxj_is_attention(const rxj_stage *stage) {
    return stage->term && stage->inner.count;
}

/* In bytes: of a head of keys, and of that and one of values together. */
typedef struct rxj_head_limits {
    int64_t key, both;
} rxj_head_limits;

/* Makes such a stage of each product, softmax and product whose scores nothing else reads, and
 * whose two head sizes are constants within the limits. */
void rxj_fuse_attention(rxj_graph *graph, rxj_head_limits limits);

typedef struct rxj_attention {
    rxj_expr *query, *key, *value;
    rxj_expr *score; /* in terms of `product` */
    rxj_var *product;
    rxj_var *keys;
    rxj_vars depth;
    rxj_vars columns; /* the axes that the values have, and the scores lack */
    rxj_vars rows;    /* those along which keys and values stay the same */
    rxj_vars batch;   /* the others */
} rxj_attention;

rxj_attention rxj_analyse_attention(rxj_context *c, const rxj_stage *stage);

/* Whether a score could hide its key whatever the product is, and so is worth looking at first. It
 * then also lies between the scores of any smaller and any larger product. */
bool rxj_may_hide_keys(const rxj_attention *a);
