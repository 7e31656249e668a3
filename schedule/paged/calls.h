/* How the runtime calls a module's kernels for attention, in symbols: what each argument is, and
 * what is known of the tables among them. runtime/packed/paged/ must keep to this. */
#pragma once

#include "runtime/packed/paged/arguments.h"
#include "schedule/paged/kernels.h"
#include "schedule/paged/summary.h"

typedef enum rxj_role {
    RXJ_NO_ROLE,

    /* [token][head][feature] */
    RXJ_QUERIES,
    RXJ_ATTENDED,
    RXJ_OTHER_ATTENDED,
    RXJ_NEW_KEYS,
    RXJ_NEW_VALUES,

    /* [token][head] */
    RXJ_LOG_SUMS,
    RXJ_OTHER_LOG_SUMS,

    RXJ_PAGES,
    RXJ_PAGE_NUMBERS,
    RXJ_TREE_ORDER,
    RXJ_POSITIONS,

    /* By sequence. */
    RXJ_TOKEN_STARTS,
    RXJ_KEY_STARTS,
    RXJ_PAGE_STARTS,
    RXJ_NODE_STARTS,
    RXJ_LAST_PAGES,
    RXJ_WINDOWS,
    RXJ_FIRST_POSITIONS,

    /* Scalars. */
    RXJ_IS_CAUSAL,
    RXJ_ROTATES,
    RXJ_ROPE_SCALE,
    RXJ_ROPE_THETA,
    RXJ_SCORE_SCALE,
    RXJ_ROLES,
} rxj_role;

typedef struct rxj_paged_call {
    rxj_context *c;
    rxj_heads heads;
    rxj_expr *page_size;
    bool is_causal;
    rxj_rotation *rotation; /* has the symbols for RoPE; NULL if the call does not rotate */

    rxj_buffer *tensors[RXJ_ROLES];
    rxj_expr *scale, *sequences, *tokens, *pages;

    /* One sequence: the first whose entries the kernel reads. */
    rxj_expr *sequence;
    rxj_expr *first_token, *token_count, *key_count;
    rxj_expr *first_page, *full_pages, *first_node, *node_count;
    rxj_expr *sinks, *gap_end; /* a window keeps the places before the one and from the other on */
} rxj_paged_call;

/* Runs the kernel that is the argument `which` on symbols. The first five members of `call` are
 * given, and the rest is filled in. */
rxj_summary rxj_summarise_call(rxj_paged_call *call, rxj_paged_argument which, rxj_kernel *kernel);
