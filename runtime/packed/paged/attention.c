/* Attention during a forward pass: which kernels run, and on what. */
#include "runtime/packed/paged/paged.h"

#include <inttypes.h>

/* As TVM's runtime has them for a local layer. */
static const double local_rope_scale = 1, local_rope_theta = 10000;

typedef struct attention {
    rxj_instance *instance;
    const rxj_paged_cache *cache;
    const rxj_pass_tables *t;
    int64_t batch;
    rxj_layer_kind kind;
    const rxj_value *pages;
    rxj_value rotates, rope_scale, rope_theta, scale;
    rxj_value queries, out, log_sums;
} attention;

/* The first argument is the layer, and the second the scale of the scores, if it is a number. */
static rxj_status begin(const rxj_state_call *call, const rxj_value *tokens, attention *a) {
    const rxj_paged_cache *cache = call->state;
    RXJ_TRY(rxj_require_pass(cache));
    int64_t layer = call->args[0].integer;
    if (layer < cache->first_layer || layer - cache->first_layer >= cache->layer_count)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache has no layer %" PRId64, layer);
    if (tokens->tensor.ndim && tokens->tensor.shape[0] != cache->pass.tokens)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the pass began with %" PRId64 " tokens, but the tensor has %" PRId64,
                         cache->pass.tokens, tokens->tensor.shape[0]);
    layer -= cache->first_layer;
    rxj_layer_kind kind = rxj_kind_of_layer(cache, layer);
    bool is_local = kind == RXJ_LOCAL_LAYER;
    *a = (attention){
        call->instance,
        cache,
        &cache->pass,
        (int64_t)cache->table.batch_size,
        kind,
        &cache->pages[layer],
        rxj_integer_value(cache->rope == RXJ_ROPE_INLINE && kind != RXJ_LATENT_LAYER),
        rxj_real_value(is_local ? local_rope_scale
                                : rxj_real_of(&cache->args[RXJ_PAGED_ROPE_SCALE])),
        rxj_real_value(is_local ? local_rope_theta
                                : rxj_real_of(&cache->args[RXJ_PAGED_ROPE_THETA])),
        rxj_real_value(call->args[1].kind == RXJ_TENSOR ? 0 : rxj_real_of(&call->args[1]))};
    return NULL;
}

/* ---- With the module's kernels ---- */

static rxj_status run(const attention *a, const char *what, rxj_paged_argument which,
                      const rxj_value *args, size_t count) {
    const rxj_value *choice = &a->cache->args[which];
    return rxj_run_kernel(a->instance, what,
                          choice->tuple.count ? &choice->tuple.fields[1] : choice, args, count);
}

/* Over the keys in the pages. Each query sees those up to its own, unless the new are omitted. */
static rxj_status attend_to_pages(const attention *a, bool omits_new) {
    const rxj_paged_cache *cache = a->cache;
    const rxj_pass_tables *t = a->t;
    bool slides = cache->has_windows || a->kind == RXJ_LOCAL_LAYER;
    struct rxj_key_span span = t->spans[a->kind == RXJ_LOCAL_LAYER][omits_new];
    rxj_value token_starts = RXJ_INDICES(cache, t->token_starts, a->batch + 1),
              page_starts = RXJ_INDICES(cache, t->page_starts, a->batch + 1),
              pages = RXJ_INDICES(cache, t->page_numbers, t->pages),
              lengths = slides ? RXJ_INDICES(cache, span.lengths, 3, a->batch)
                               : RXJ_INDICES(cache, span.lengths, a->batch),
              skipped = RXJ_INDICES(cache, span.skipped, a->batch),
              positions = RXJ_INDICES(cache, t->positions, t->tokens),
              is_causal = rxj_integer_value(!omits_new);
    if (a->kind == RXJ_LATENT_LAYER)
        return run(a, "latent attention", RXJ_PAGED_LATENT_PREFILL,
                   RXJ_ARGUMENTS(a->queries, token_starts, *a->pages, page_starts, pages, lengths,
                                 a->out, a->log_sums, is_causal, a->scale));
    if (t->nodes && !omits_new)
        return run(
            a, "token trees", RXJ_PAGED_TREE,
            RXJ_ARGUMENTS(a->queries, token_starts, *a->pages, page_starts, pages, lengths, skipped,
                          positions, a->out, a->log_sums, a->rotates, a->rope_scale, a->rope_theta,
                          a->scale, RXJ_INDICES(cache, t->node_starts, a->batch + 1),
                          RXJ_INDICES(cache, t->tree_order, t->nodes + RXJ_TREE_PADDING, 2)));
    if (rxj_is_decoding(cache))
        return run(a, "decoding", slides ? RXJ_PAGED_SLIDING_DECODE : RXJ_PAGED_DECODE,
                   RXJ_ARGUMENTS(a->queries, *a->pages, page_starts, pages, lengths, skipped,
                                 positions, a->out, a->log_sums, a->rotates, a->rope_scale,
                                 a->rope_theta, a->scale));
    return run(a, "prompts", slides ? RXJ_PAGED_SLIDING_PREFILL : RXJ_PAGED_PREFILL,
               RXJ_ARGUMENTS(a->queries, token_starts, *a->pages, page_starts, pages, lengths,
                             skipped, positions, a->out, a->log_sums, is_causal, a->rotates,
                             a->rope_scale, a->rope_theta, a->scale));
}

/* ---- With ours ---- */

/* Vectors in a tensor of rows: that of a token and a head is at row[token] + head * stride. */
typedef struct vectors {
    const rxj_value *tensor;
    int64_t first_row;
    int64_t table; /* among the indices */
    int64_t stride;
} vectors;

/* Fills three arguments, which borrow `shapes`. */
static void pass_vectors(const rxj_paged_cache *cache, vectors v, int64_t count, int64_t shapes[3],
                         rxj_value *args) {
    int64_t size = cache->key_size;
    shapes[0] =
        rxj_tensor_bytes(&v.tensor->tensor) / rxj_dtype_bytes(cache->dtype) / size - v.first_row;
    shapes[1] = size;
    shapes[2] = count;
    args[0] = rxj_view(v.tensor, v.first_row * size, shapes, 2);
    args[1] = rxj_view(&cache->indices, v.table, shapes + 2, 1);
    args[2] = rxj_integer_value(v.stride);
}

/* Into the compact tensor `out`, as tokens at the positions from `first` on. */
static rxj_status rotate(const attention *a, vectors v, int64_t first, int64_t count,
                         const rxj_value *out) {
    const rxj_paged_cache *cache = a->cache;
    int64_t size = cache->key_size, shapes[3];
    rxj_value args[] = {
        [3] = rxj_view(&cache->cosines, first * size, RXJ_SHAPE_OF(count, 2, size / 2)),
        rxj_view(&cache->sines, first * size, RXJ_SHAPE_OF(count, 2, size / 2)),
        rxj_view(out, 0, RXJ_SHAPE_OF(count, out->tensor.shape[1], 2, size / 2))};
    pass_vectors(cache, v, count, shapes, args);
    return rxj_run_kernel(a->instance, "rotation", &cache->own[RXJ_OWN_ROTATE], args,
                          RXJ_COUNT(args));
}

/* `token` and `key` are the sequence's first in the pass. */
static rxj_status attend_in_sequence(const attention *a, const rxj_sequence *s, int64_t token,
                                     int64_t key) {
    const rxj_paged_cache *cache = a->cache;
    const rxj_pass_tables *t = a->t;
    int64_t skipped = a->kind == RXJ_LOCAL_LAYER ? rxj_keys_skipped(cache, s) : 0,
            count = s->length - skipped, page = cache->table.page_size, shapes[2][3],
            heads[] = {s->appended, cache->kv_heads, cache->heads / cache->kv_heads,
                       cache->key_size},
            first = token * cache->heads * cache->key_size;
    key += skipped;
    vectors keys = {a->pages, 0, t->key_rows + key, page},
            values = {a->pages, cache->kv_heads * page, keys.table, page};
    rxj_value queries = rxj_view(&a->queries, first, heads, RXJ_COUNT(heads));
    if (a->rotates.integer) {
        RXJ_TRY(rotate(a, keys, 0, count, &cache->rotated_keys));
        RXJ_TRY(rotate(a, (vectors){&cache->queries, 0, t->query_rows + token, 1},
                       s->length - s->appended, s->appended, &cache->rotated_queries));
        keys = (vectors){&cache->rotated_keys, 0, t->rotated_rows, 1};
        queries = rxj_view(&cache->rotated_queries, 0, heads, RXJ_COUNT(heads));
    }
    rxj_value args[] = {[6] = queries,
                        RXJ_INDICES(cache, t->order + token, s->appended),
                        RXJ_INDICES(cache, t->seen_from + key, count),
                        RXJ_INDICES(cache, t->seen_until + key, count),
                        a->scale,
                        rxj_view(&a->out, first, heads, RXJ_COUNT(heads))};
    pass_vectors(cache, keys, count, shapes[0], args);
    pass_vectors(cache, values, count, shapes[1], args + 3);
    return rxj_run_kernel(a->instance, "attention", &cache->own[RXJ_OWN_ATTEND], args,
                          RXJ_COUNT(args));
}

static rxj_status attend_in_each_sequence(const attention *a) {
    for (int64_t i = 0, token = 0, key = 0; i < a->batch; i++) {
        const rxj_sequence *s = a->cache->table.batch[i];
        RXJ_TRY(attend_in_sequence(a, s, token, key));
        token += s->appended;
        key += s->length;
    }
    return NULL;
}

/* ---- The builtins ---- */

/* The layer, the scale, the queries with the keys and the values, and the result. */
rxj_status rxj_paged_attend(const rxj_state_call *call) {
    const rxj_paged_cache *cache = call->state;
    const rxj_value *fused = &call->args[2], *factors = &cache->args[RXJ_PAGED_ROPE_FACTORS];
    int64_t tokens = cache->pass.tokens, size = cache->key_size;
    attention a;
    RXJ_TRY(begin(call, fused, &a));
    if (a.kind == RXJ_LATENT_LAYER || cache->queries.kind != RXJ_TENSOR)
        return rxj_error(RXJ_ERROR_ARGUMENT, "latent attention takes no fused queries and keys");
    RXJ_TRY(rxj_expect_tensor("qkv", fused, cache->dtype,
                              RXJ_SHAPE_OF(tokens, cache->heads + 2 * cache->kv_heads, size)));
    a.out = call->args[3];
    RXJ_TRY(rxj_expect_tensor("the result", &a.out, cache->dtype,
                              RXJ_SHAPE_OF(tokens, cache->heads, size)));
    a.queries = rxj_view(&cache->queries, 0, RXJ_SHAPE_OF(tokens, cache->heads, size));
    a.log_sums = rxj_view(&cache->log_sums, 0, RXJ_SHAPE_OF(tokens, cache->heads));
    rxj_value keys = rxj_view(&cache->keys, 0, RXJ_SHAPE_OF(tokens, cache->kv_heads, size)),
              values = rxj_view(&cache->values, 0, keys.tensor.shape, keys.tensor.ndim);
    RXJ_TRY(rxj_run_kernel(
        call->instance, "splitting qkv", &cache->args[RXJ_PAGED_SPLIT],
        RXJ_ARGUMENTS(*fused, RXJ_INDICES(cache, a.t->positions, tokens), a.queries, keys, values,
                      factors->kind == RXJ_TENSOR
                          ? *factors
                          : rxj_integer_value(cache->rope == RXJ_ROPE_ON_APPEND))));
    RXJ_TRY(rxj_run_kernel(
        call->instance, "appending", &cache->args[RXJ_PAGED_APPEND],
        RXJ_ARGUMENTS(*a.pages, keys, values, RXJ_INDICES(cache, a.t->slots, tokens))));
    return cache->own ? attend_in_each_sequence(&a) : attend_to_pages(&a, false);
}

/* The layer, the scale, queries, keys and values; then the result and its logarithms of sums. */
rxj_status rxj_paged_attend_to_new(const rxj_state_call *call) {
    const rxj_paged_cache *cache = call->state;
    const rxj_value *args = call->args;
    attention a;
    RXJ_TRY(begin(call, &args[3], &a));
    RXJ_TRY(begin(call, &args[2], &a));
    rxj_value starts = RXJ_INDICES(cache, a.t->token_starts, a.batch + 1),
              positions = RXJ_INDICES(cache, a.t->positions, a.t->tokens);
    if (a.t->nodes)
        return run(
            &a, "token trees", RXJ_PAGED_RAGGED_TREE,
            RXJ_ARGUMENTS(args[2], starts, args[3], args[4], starts, positions,
                          RXJ_INDICES(cache, a.t->node_starts, a.batch + 1),
                          RXJ_INDICES(cache, a.t->tree_order, a.t->nodes + RXJ_TREE_PADDING, 2),
                          args[5], args[6], a.rotates, a.rope_scale, a.rope_theta, a.scale));
    return run(&a, "self-attention", RXJ_PAGED_RAGGED,
               RXJ_ARGUMENTS(args[2], starts, args[3], args[4], starts, positions,
                             RXJ_INDICES(cache, a.t->first_positions, a.batch), args[5], args[6],
                             rxj_integer_value(true), a.rotates, a.rope_scale, a.rope_theta,
                             a.scale));
}

/* The layer, the scale and queries; then the result and its logarithms of sums. Models count on a
 * step seeing its own token here, and on a prompt seeing only earlier ones. */
rxj_status rxj_paged_attend_to_cached(const rxj_state_call *call) {
    attention a;
    RXJ_TRY(begin(call, &call->args[2], &a));
    a.queries = call->args[2];
    a.out = call->args[3];
    a.log_sums = call->args[4];
    bool continues_tree = a.t->nodes > a.t->tokens,
         sees_new = continues_tree || (rxj_is_decoding(a.cache) && !a.cache->has_windows);
    return attend_to_pages(&a, !sees_new);
}

rxj_status rxj_paged_append_latent(const rxj_state_call *call) {
    attention a;
    RXJ_TRY(begin(call, &call->args[1], &a));
    RXJ_TRY(rxj_run_kernel(
        call->instance, "appending", &a.cache->args[RXJ_PAGED_APPEND_LATENT],
        RXJ_ARGUMENTS(*a.pages, call->args[1], RXJ_INDICES(a.cache, a.t->slots, a.t->tokens))));
    return rxj_return(call->instance, &call->args[-1]);
}

/* Two results with their logarithms of sums. The first two become those over both sets of keys. */
rxj_status rxj_paged_merge(const rxj_state_call *call) {
    const rxj_value *merges = &((rxj_paged_cache *)call->state)->args[RXJ_PAGED_MERGES];
    size_t count = merges->tuple.count;
    RXJ_TRY(rxj_run_kernel(call->instance, "merging",
                           count ? &merges->tuple.fields[count - 1] : merges, call->args, 4));
    return rxj_return(call->instance, &(rxj_value){RXJ_TUPLE, .tuple = {call->args, 2}});
}
