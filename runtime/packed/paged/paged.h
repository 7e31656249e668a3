/* TVM's paged key-value cache. The bookkeeping is here; all arithmetic is in compiled kernels.
 *
 * Each layer has a tensor of pages, [page][key or value][head][place][feature]. A forward pass
 * first appends its keys and values, and then attends over all that each sequence holds. */
#pragma once

#include "runtime/packed/paged/arguments.h"
#include "runtime/packed/paged/page_table.h"
#include "runtime/packed/state.h"

/* A GPU's kernels look up the order of a whole tile of queries, past a tree's last node too. */
enum { RXJ_TREE_PADDING = 64 };

/* Where each table of a forward pass starts among the cache's indices. */
typedef struct rxj_pass_tables {
    int64_t tokens, pages, nodes, keys; /* in all sequences; `pages` has room to grow */

    int64_t positions, slots;                       /* by token */
    int64_t token_starts, page_starts, node_starts; /* by sequence, and one past the last */
    int64_t first_positions;                        /* by sequence */
    int64_t page_numbers, tree_order;

    /* Which keys count: by whether the layer is local, and whether the new tokens are left out. */
    struct rxj_key_span {
        int64_t lengths; /* [3][sequence]: the last page's tokens, the gap's end and its start */
        int64_t skipped; /* by sequence */
    } spans[2][2];

    /* For our own attention. A token sees a key if seen_from <= its order < seen_until. */
    int64_t key_rows, seen_from, seen_until; /* by key */
    int64_t order;                           /* by token */
} rxj_pass_tables;

typedef struct rxj_paged_cache {
    rxj_state state;
    const rxj_value *args; /* by rxj_paged_argument */
    int64_t first_layer, layer_count;
    int64_t heads, kv_heads, key_size, value_size;
    int64_t chunk; /* the most tokens in a pass */
    DLDataType dtype;
    rxj_rope_mode rope;
    bool has_windows, has_local_layers;
    const rxj_value *own; /* by rxj_own_field; NULL if only the module's kernels attend */

    rxj_page_table table;
    rxj_value *pages;                          /* by layer */
    rxj_value queries, keys, values, log_sums; /* of a pass, with room for a chunk */
    rxj_value cached_part, cached_log_sums;    /* its attention over the earlier keys alone */
    rxj_value cosines[2], sines[2]; /* for our inline RoPE, by whether the layer is local */

    rxj_pass_tables pass;
    rxj_integers staged; /* the indices, on the host */
    rxj_value indices;
} rxj_paged_cache;

rxj_packed_function rxj_paged_create;

/* sequences.c */
rxj_state_method rxj_paged_clear, rxj_paged_add, rxj_paged_remove, rxj_paged_fork, rxj_paged_pop,
    rxj_paged_set_window, rxj_paged_commit, rxj_paged_is_empty, rxj_paged_available_pages,
    rxj_paged_total_length, rxj_paged_read;

/* pass.c */
rxj_state_method rxj_paged_begin, rxj_paged_end, rxj_paged_positions;

/* attention.c */
rxj_state_method rxj_paged_attend, rxj_paged_attend_to_new, rxj_paged_attend_to_cached,
    rxj_paged_append_latent, rxj_paged_merge;

rxj_status rxj_require_pass(const rxj_paged_cache *cache);

/* The RoPE of a layer: its scale or its theta. */
rxj_value rxj_rope_argument(const rxj_paged_cache *cache, bool is_local, rxj_paged_argument which);

/* How many of its first keys a local layer leaves out. */
int64_t rxj_keys_skipped(const rxj_paged_cache *cache, const rxj_sequence *s);

/* `layer` counts from the cache's first. */
static inline rxj_layer_kind rxj_kind_of_layer(const rxj_paged_cache *cache, int64_t layer) {
    return (rxj_layer_kind)cache->args[RXJ_PAGED_LAYER_KINDS]
        .shape.dims[cache->first_layer + layer];
}

/* Whether each sequence of the pass appends one token. */
static inline bool rxj_is_decoding(const rxj_paged_cache *cache) {
    return cache->pass.tokens == (int64_t)cache->table.batch_size;
}

#define RXJ_INDICES(cache, first, ...) rxj_view(&(cache)->indices, first, RXJ_SHAPE_OF(__VA_ARGS__))
