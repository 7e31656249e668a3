/* Beginning a forward pass: the tables from which its kernels learn where each token is. */
#include "runtime/packed/paged/paged.h"

#include <inttypes.h>
#include <string.h>

/* TVM's runtime has this built in, for Gemma 3. */
enum { LOCAL_LAYER_KEYS = 1024 };

enum { FEWEST_PAGE_NUMBERS = 64 };

rxj_status rxj_require_pass(const rxj_paged_cache *cache) {
    return cache->table.batch_size
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT,
                           "no forward pass is in progress; call kv_state_begin_forward first");
}

/* As in TVM, a step counts its own token among the latest, and a prompt does not. */
int64_t rxj_keys_skipped(const rxj_paged_cache *cache, const rxj_sequence *s) {
    int64_t pending = rxj_is_decoding(cache) ? rxj_max(s->parents.count - 1, 0)
                                             : rxj_max(s->parents.count, s->appended);
    return rxj_max(s->length - pending - LOCAL_LAYER_KEYS, 0);
}

/* ---- Room ---- */

static int64_t take(int64_t *end, int64_t count) {
    *end += count;
    return *end - count;
}

/* Kernels get the table of pages with its length, so that changes only when it doubles. Until then
 * a step's graph needs no update. */
static int64_t with_room_to_grow(int64_t pages) {
    int64_t room = FEWEST_PAGE_NUMBERS;
    while (room < pages)
        room *= 2;
    return room;
}

/* Returns how many indices there are in all. */
static int64_t lay_out(const rxj_paged_cache *cache, rxj_pass_tables *t) {
    int64_t end = 0, batch = (int64_t)cache->table.batch_size;
    *t = (rxj_pass_tables){0};
    for (int64_t i = 0; i < batch; i++) {
        const rxj_sequence *s = cache->table.batch[i];
        t->tokens += s->appended;
        t->pages += s->pages.count;
        t->nodes += s->parents.count;
        t->keys += s->length;
    }
    t->pages = with_room_to_grow(t->pages);
    t->positions = take(&end, t->tokens);
    t->slots = take(&end, t->tokens);
    t->token_starts = take(&end, batch + 1);
    t->page_starts = take(&end, batch + 1);
    t->node_starts = take(&end, batch + 1);
    t->first_positions = take(&end, batch);
    t->page_numbers = take(&end, t->pages);
    t->tree_order = take(&end, t->nodes ? 2 * (t->nodes + RXJ_TREE_PADDING) : 0);
    for (size_t i = 0; i < 4; i++) {
        t->spans[i / 2][i % 2].lengths = take(&end, 3 * batch);
        t->spans[i / 2][i % 2].skipped = take(&end, batch);
    }
    int64_t keys = cache->own ? t->keys : 0;
    t->key_rows = take(&end, keys);
    t->seen_from = take(&end, keys);
    t->seen_until = take(&end, keys);
    t->order = take(&end, cache->own ? t->tokens : 0);
    return end;
}

/* ---- Contents ---- */

/* One sequence of the batch, and how many of each thing come before it. */
typedef struct member {
    const rxj_sequence *s;
    int64_t index, token, page, node, key;
} member;

static void fill_starts(const rxj_paged_cache *cache, int32_t *out, member m) {
    out[cache->pass.token_starts + m.index] = (int32_t)m.token;
    out[cache->pass.page_starts + m.index] = (int32_t)m.page;
    out[cache->pass.node_starts + m.index] = (int32_t)m.node;
}

static void fill_tokens(const rxj_paged_cache *cache, int32_t *out, member m) {
    const rxj_pass_tables *t = &cache->pass;
    const rxj_sequence *s = m.s;
    int64_t first = s->length - s->appended, root = s->length - s->parents.count;
    out[t->first_positions + m.index] = (int32_t)first;
    for (int64_t i = 0; i < s->appended; i++) {
        int64_t index = first + i;
        out[t->slots + m.token + i] = (int32_t)rxj_slot_of(&cache->table, s, index);
        out[t->positions + m.token + i] =
            (int32_t)(index < root ? index : root + rxj_node_depth(s, index - root));
    }
    memcpy(&out[t->page_numbers + m.page], s->pages.at, (size_t)s->pages.count * sizeof *out);
    rxj_order_tree(s, &out[t->tree_order + 2 * m.node]);
}

/* Kernels add the last page's tokens to those of the pages before it, so that may be negative. */
static void fill_spans(const rxj_paged_cache *cache, int32_t *out, member m) {
    const rxj_sequence *s = m.s;
    int64_t batch = (int64_t)cache->table.batch_size,
            in_last_page = s->length + s->gap - (s->pages.count - 1) * cache->table.page_size;
    for (size_t i = 0; i < 4; i++) {
        bool is_local = i / 2, omits_new = i % 2;
        struct rxj_key_span span = cache->pass.spans[is_local][omits_new];
        int64_t skipped = is_local ? rxj_keys_skipped(cache, s) : 0, sinks = s->gap ? s->sinks : 0;
        out[span.lengths + m.index] = (int32_t)(in_last_page - (omits_new ? s->appended : 0));
        out[span.lengths + batch + m.index] = (int32_t)(sinks + s->gap + skipped);
        out[span.lengths + 2 * batch + m.index] = (int32_t)sinks;
        out[span.skipped + m.index] = (int32_t)skipped;
    }
}

/* A token's order is its index, or in a tree its place in a search from the roots. */
static void fill_keys(const rxj_paged_cache *cache, int32_t *out, member m) {
    const rxj_pass_tables *t = &cache->pass;
    const rxj_sequence *s = m.s;
    int64_t size = cache->table.page_size, root = s->length - s->parents.count;
    const int32_t *tree = &out[t->tree_order + 2 * m.node];
    int32_t *from = &out[t->seen_from + m.key], *until = &out[t->seen_until + m.key];
    for (int64_t j = 0; j < s->length; j++) {
        int64_t slot = rxj_slot_of(&cache->table, s, j);
        out[t->key_rows + m.key + j] =
            (int32_t)((slot - slot % size) * 2 * cache->kv_heads + slot % size);
        from[j] = (int32_t)(j < root ? j : root + tree[2 * (j - root)]);
        until[j] = (int32_t)(j < root ? s->length : root + tree[2 * (j - root) + 1]);
    }
    memcpy(&out[t->order + m.token], from + s->length - s->appended,
           (size_t)s->appended * sizeof *out);
}

static rxj_status make_tables(rxj_instance *instance, rxj_paged_cache *cache) {
    const rxj_pass_tables *t = &cache->pass;
    int64_t count = lay_out(cache, &cache->pass);
    RXJ_TRY(rxj_reserve_integers(&cache->staged, count));
    int32_t *out = cache->staged.at;
    if (t->nodes)
        memset(&out[t->tree_order + 2 * t->nodes], 0, sizeof *out * 2 * RXJ_TREE_PADDING);
    member m = {0};
    while (m.index < (int64_t)cache->table.batch_size) {
        m.s = cache->table.batch[m.index];
        fill_starts(cache, out, m);
        fill_tokens(cache, out, m);
        fill_spans(cache, out, m);
        if (cache->own)
            fill_keys(cache, out, m);
        m = (member){NULL,
                     m.index + 1,
                     m.token + m.s->appended,
                     m.page + m.s->pages.count,
                     m.node + m.s->parents.count,
                     m.key + m.s->length};
    }
    fill_starts(cache, out, m);
    memset(&out[t->page_numbers + m.page], 0, (size_t)(t->pages - m.page) * sizeof *out);
    return rxj_upload_indices(instance, out, count, &cache->indices);
}

/* ---- The builtins ---- */

static rxj_status copy_page(void *data, int64_t from, int64_t to) {
    const rxj_state_call *call = data;
    const rxj_paged_cache *cache = call->state;
    for (int64_t layer = 0; layer < cache->layer_count; layer++) {
        const rxj_value *pages = &cache->pages[layer];
        int64_t size = rxj_tensor_bytes(&pages->tensor) / rxj_dtype_bytes(cache->dtype) /
                       cache->table.page_count;
        rxj_value source = rxj_view(pages, from * size, &size, 1);
        RXJ_TRY(rxj_copy_data(call->instance, rxj_view(pages, to * size, &size, 1).tensor.data,
                              cache->state.device, &source.tensor));
    }
    return rxj_wait(call->instance);
}

static rxj_status check_tree(const rxj_paged_cache *cache, const rxj_value *tree, int64_t tokens) {
    if ((int64_t)tree->shape.rank != tokens)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the pass has %" PRId64 " tokens, but the trees have %zu nodes", tokens,
                         tree->shape.rank);
    const char *obstacle = cache->has_windows || cache->has_local_layers     ? "sliding windows"
                           : cache->rope == RXJ_ROPE_INLINE                  ? "inline RoPE"
                           : rxj_kind_of_layer(cache, 0) == RXJ_LATENT_LAYER ? "latent attention"
                                                                             : NULL;
    return obstacle ? rxj_error(RXJ_ERROR_UNAVAILABLE, "a cache with %s cannot take token trees",
                                obstacle)
                    : NULL;
}

static rxj_status check_pass(const rxj_paged_cache *cache, const rxj_value *args,
                             const rxj_value *tree) {
    RXJ_TRY(rxj_require_one_each(&args[0], &args[1], "lengths"));
    int64_t tokens = 0;
    for (size_t i = 0; i < args[1].shape.rank; i++) {
        int64_t length = args[1].shape.dims[i];
        if (length > cache->chunk - tokens)
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "the pass has more tokens than the chunk size of %" PRId64,
                             cache->chunk);
        tokens += rxj_max(length, 0);
    }
    return tree ? check_tree(cache, tree, tokens) : NULL;
}

static void take_back(rxj_paged_cache *cache) {
    rxj_page_table *table = &cache->table;
    size_t count = table->batch_size;
    table->batch_size = 0;
    for (size_t i = 0; i < count; i++)
        rxj_status_release(rxj_pop_tokens(table, table->batch[i]->id, table->batch[i]->appended));
}

/* The sequences, how many tokens each appends, and perhaps each token's parent. */
rxj_status rxj_paged_begin(const rxj_state_call *call) {
    rxj_paged_cache *cache = call->state;
    const rxj_value *args = call->args,
                    *tree = call->count > 2 && args[2].kind == RXJ_SHAPE ? &args[2] : NULL;
    rxj_end_pass(&cache->table);
    RXJ_TRY(check_pass(cache, args, tree));
    RXJ_TRY(rxj_begin_pass(
        &cache->table, &(rxj_appends){args[0].shape.dims, args[1].shape.dims, args[0].shape.rank,
                                      tree ? tree->shape.dims : NULL, copy_page, (void *)call}));
    rxj_status status = make_tables(call->instance, cache);
    if (status)
        take_back(cache);
    return status;
}

rxj_status rxj_paged_end(const rxj_state_call *call) {
    rxj_end_pass(&((rxj_paged_cache *)call->state)->table);
    return NULL;
}

/* A copy, since the next pass has its tables in the same memory. */
rxj_status rxj_paged_positions(const rxj_state_call *call) {
    const rxj_paged_cache *cache = call->state;
    RXJ_TRY(rxj_require_pass(cache));
    rxj_value positions = RXJ_INDICES(cache, cache->pass.positions, cache->pass.tokens);
    return rxj_return_copy(call->instance, &positions.tensor);
}
