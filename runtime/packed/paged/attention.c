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

rxj_value rxj_rope_argument(const rxj_paged_cache *cache, bool is_local, rxj_paged_argument which) {
    double local = which == RXJ_PAGED_ROPE_SCALE ? local_rope_scale : local_rope_theta;
    return rxj_real_value(is_local ? local : rxj_real_of(&cache->args[which]));
}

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
        rxj_rope_argument(cache, is_local, RXJ_PAGED_ROPE_SCALE),
        rxj_rope_argument(cache, is_local, RXJ_PAGED_ROPE_THETA),
        rxj_real_value(call->args[1].kind == RXJ_TENSOR ? 0 : rxj_real_of(&call->args[1]))};
    return NULL;
}

/* ---- With the module's kernels. schedule/paged/calls.c has these calls in symbols. ---- */

static rxj_status run(const attention *a, const char *what, rxj_paged_argument which,
                      const rxj_value *args, size_t count) {
    const rxj_value *choice = &a->cache->args[which];
    return rxj_run_kernel(a->instance, what,
                          choice->tuple.count ? &choice->tuple.fields[1] : choice, args, count);
}

static bool slides(const attention *a) {
    return a->cache->has_windows || a->kind == RXJ_LOCAL_LAYER;
}

static rxj_paged_argument kernel_for_pages(const attention *a, bool omits_new) {
    if (a->t->nodes && !omits_new)
        return RXJ_PAGED_TREE;
    if (rxj_is_decoding(a->cache))
        return slides(a) ? RXJ_PAGED_SLIDING_DECODE : RXJ_PAGED_DECODE;
    return slides(a) ? RXJ_PAGED_SLIDING_PREFILL : RXJ_PAGED_PREFILL;
}

static rxj_paged_argument kernel_for_new(const attention *a) {
    return a->t->nodes ? RXJ_PAGED_RAGGED_TREE : RXJ_PAGED_RAGGED;
}

/* Whether TVM attends to the new keys apart from the cached ones, and merges the two results. */
static bool is_in_two_parts(const attention *a) {
    bool continues_tree = a->t->nodes > a->t->tokens;
    return !continues_tree && (!rxj_is_decoding(a->cache) || a->cache->has_windows);
}

/* Over the keys in the pages. Each query sees those up to its own, unless the new are omitted. */
static rxj_status attend_to_pages(const attention *a, bool omits_new) {
    const rxj_paged_cache *cache = a->cache;
    const rxj_pass_tables *t = a->t;
    rxj_paged_argument which = kernel_for_pages(a, omits_new);
    struct rxj_key_span span = t->spans[a->kind == RXJ_LOCAL_LAYER][omits_new];
    rxj_value token_starts = RXJ_INDICES(cache, t->token_starts, a->batch + 1),
              page_starts = RXJ_INDICES(cache, t->page_starts, a->batch + 1),
              pages = RXJ_INDICES(cache, t->page_numbers, t->pages),
              lengths = slides(a) ? RXJ_INDICES(cache, span.lengths, 3, a->batch)
                                  : RXJ_INDICES(cache, span.lengths, a->batch),
              skipped = RXJ_INDICES(cache, span.skipped, a->batch),
              positions = RXJ_INDICES(cache, t->positions, t->tokens),
              is_causal = rxj_integer_value(!omits_new);
    if (a->kind == RXJ_LATENT_LAYER)
        return run(a, "latent attention", RXJ_PAGED_LATENT_PREFILL,
                   RXJ_ARGUMENTS(a->queries, token_starts, *a->pages, page_starts, pages, lengths,
                                 a->out, a->log_sums, is_causal, a->scale));
    if (which == RXJ_PAGED_TREE)
        return run(
            a, "token trees", which,
            RXJ_ARGUMENTS(a->queries, token_starts, *a->pages, page_starts, pages, lengths, skipped,
                          positions, a->out, a->log_sums, a->rotates, a->rope_scale, a->rope_theta,
                          a->scale, RXJ_INDICES(cache, t->node_starts, a->batch + 1),
                          RXJ_INDICES(cache, t->tree_order, t->nodes + RXJ_TREE_PADDING, 2)));
    if (rxj_is_decoding(cache))
        return run(a, "decoding", which,
                   RXJ_ARGUMENTS(a->queries, *a->pages, page_starts, pages, lengths, skipped,
                                 positions, a->out, a->log_sums, a->rotates, a->rope_scale,
                                 a->rope_theta, a->scale));
    return run(a, "prompts", which,
               RXJ_ARGUMENTS(a->queries, token_starts, *a->pages, page_starts, pages, lengths,
                             skipped, positions, a->out, a->log_sums, is_causal, a->rotates,
                             a->rope_scale, a->rope_theta, a->scale));
}

static rxj_status attend_to_new(const attention *a, rxj_value keys, rxj_value values) {
    const rxj_paged_cache *cache = a->cache;
    const rxj_pass_tables *t = a->t;
    rxj_value starts = RXJ_INDICES(cache, t->token_starts, a->batch + 1),
              positions = RXJ_INDICES(cache, t->positions, t->tokens);
    if (t->nodes)
        return run(a, "token trees", kernel_for_new(a),
                   RXJ_ARGUMENTS(a->queries, starts, keys, values, starts, positions,
                                 RXJ_INDICES(cache, t->node_starts, a->batch + 1),
                                 RXJ_INDICES(cache, t->tree_order, t->nodes + RXJ_TREE_PADDING, 2),
                                 a->out, a->log_sums, a->rotates, a->rope_scale, a->rope_theta,
                                 a->scale));
    return run(a, "self-attention", kernel_for_new(a),
               RXJ_ARGUMENTS(a->queries, starts, keys, values, starts, positions,
                             RXJ_INDICES(cache, t->first_positions, a->batch), a->out, a->log_sums,
                             rxj_integer_value(true), a->rotates, a->rope_scale, a->rope_theta,
                             a->scale));
}

static rxj_status merge(rxj_instance *instance, const rxj_paged_cache *cache, const rxj_value *args,
                        size_t count) {
    const rxj_value *merges = &cache->args[RXJ_PAGED_MERGES];
    return rxj_run_kernel(
        instance, "merging",
        merges->tuple.count ? &merges->tuple.fields[merges->tuple.count - 1] : merges, args, count);
}

static rxj_status attend_in_two_parts(const attention *a, rxj_value keys, rxj_value values) {
    RXJ_TRY(attend_to_new(a, keys, values));
    if (a->t->keys == a->t->tokens)
        return NULL;
    attention cached = *a;
    cached.out = rxj_view(&a->cache->cached_part, 0, a->out.tensor.shape, a->out.tensor.ndim);
    cached.log_sums =
        rxj_view(&a->cache->cached_log_sums, 0, a->log_sums.tensor.shape, a->log_sums.tensor.ndim);
    RXJ_TRY(attend_to_pages(&cached, true));
    return merge(a->instance, a->cache,
                 RXJ_ARGUMENTS(a->out, a->log_sums, cached.out, cached.log_sums));
}

/* ---- With ours ---- */

/* `token` and `key` are the sequence's first in the pass. */
static rxj_status attend_in_sequence(const attention *a, const rxj_sequence *s, int64_t token,
                                     int64_t key) {
    const rxj_paged_cache *cache = a->cache;
    const rxj_pass_tables *t = a->t;
    bool is_local = a->kind == RXJ_LOCAL_LAYER;
    int64_t skipped = is_local ? rxj_keys_skipped(cache, s) : 0, count = s->length - skipped,
            size = cache->key_size, page = cache->table.page_size,
            to_values = cache->kv_heads * page, rows = cache->table.page_count * 2 * to_values,
            heads[] = {s->appended, cache->kv_heads, cache->heads / cache->kv_heads, size},
            first = token * cache->heads * size, position = s->length - s->appended,
            of_queries[] = {s->appended, size}, of_keys[] = {count, size};
    key += skipped;
    enum { PLAIN_INPUTS = 9, ANGLES = 4 };
    rxj_value args[PLAIN_INPUTS + ANGLES + 1] = {
        rxj_view(a->pages, 0, RXJ_SHAPE_OF(rows, size)),
        rxj_view(a->pages, to_values * size, RXJ_SHAPE_OF(rows - to_values, size)),
        RXJ_INDICES(cache, t->key_rows + key, count),
        rxj_integer_value(page),
        rxj_view(&a->queries, first, heads, RXJ_COUNT(heads)),
        RXJ_INDICES(cache, t->order + token, s->appended),
        RXJ_INDICES(cache, t->seen_from + key, count),
        RXJ_INDICES(cache, t->seen_until + key, count),
        a->scale};
    size_t used = PLAIN_INPUTS;
    if (a->rotates.integer) {
        args[used++] = rxj_view(&cache->cosines[is_local], position * size, of_queries, 2);
        args[used++] = rxj_view(&cache->sines[is_local], position * size, of_queries, 2);
        args[used++] = rxj_view(&cache->cosines[is_local], skipped * size, of_keys, 2);
        args[used++] = rxj_view(&cache->sines[is_local], skipped * size, of_keys, 2);
    }
    args[used++] = rxj_view(&a->out, first, heads, RXJ_COUNT(heads));
    return rxj_run_kernel(a->instance, "attention", &cache->own[RXJ_OWN_ATTEND], args, used);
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

/* Ours runs if it may stand in for all kernels that would. */
static rxj_status attend(const attention *a, rxj_value keys, rxj_value values) {
    const rxj_value *args = a->cache->args, *own = a->cache->own;
    bool has_parts = is_in_two_parts(a) && args[RXJ_PAGED_RAGGED].tuple.count &&
                     args[kernel_for_new(a)].tuple.count && args[RXJ_PAGED_MERGES].tuple.count;
    int64_t needed = RXJ_PAGED_BIT(kernel_for_pages(a, has_parts));
    if (has_parts)
        needed |= RXJ_PAGED_BIT(kernel_for_new(a)) | RXJ_PAGED_BIT(RXJ_PAGED_MERGES);
    if (own && !(needed & ~own[RXJ_OWN_PROVED].integer))
        return attend_in_each_sequence(a);
    return has_parts ? attend_in_two_parts(a, keys, values) : attend_to_pages(a, false);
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
    return attend(&a, keys, values);
}

/* The layer, the scale, queries, keys and values; then the result and its logarithms of sums. */
rxj_status rxj_paged_attend_to_new(const rxj_state_call *call) {
    const rxj_value *args = call->args;
    attention a;
    RXJ_TRY(begin(call, &args[3], &a));
    RXJ_TRY(begin(call, &args[2], &a));
    a.queries = args[2];
    a.out = args[5];
    a.log_sums = args[6];
    return attend_to_new(&a, args[3], args[4]);
}

/* The layer, the scale and queries; then the result and its logarithms of sums. Models count on a
 * step seeing its own token here, and on a prompt seeing only earlier ones. */
rxj_status rxj_paged_attend_to_cached(const rxj_state_call *call) {
    attention a;
    RXJ_TRY(begin(call, &call->args[2], &a));
    a.queries = call->args[2];
    a.out = call->args[3];
    a.log_sums = call->args[4];
    return attend_to_pages(&a, is_in_two_parts(&a));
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
    RXJ_TRY(merge(call->instance, call->state, call->args, 4));
    return rxj_return(call->instance, &(rxj_value){RXJ_TUPLE, .tuple = {call->args, 2}});
}
