/* Making a paged cache. */
#include "runtime/packed/paged/paged.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LAYER_ALIGNMENT = 256 }; /* in elements */

static void release_cache(rxj_state *state) {
    rxj_paged_cache *cache = (rxj_paged_cache *)state;
    for (int64_t layer = 0; cache->pages && layer < cache->layer_count; layer++)
        rxj_value_release(&cache->pages[layer]);
    rxj_value *tensors[] = {&cache->queries,    &cache->keys,        &cache->values,
                            &cache->log_sums,   &cache->cached_part, &cache->cached_log_sums,
                            &cache->cosines[0], &cache->cosines[1],  &cache->sines[0],
                            &cache->sines[1],   &cache->indices};
    for (size_t i = 0; i < RXJ_COUNT(tensors); i++)
        rxj_value_release(tensors[i]);
    rxj_page_table_release(&cache->table);
    free(cache->pages);
    free(cache->staged.at);
}

/* ---- The arguments ---- */

static rxj_status require_size(const char *what, int64_t size) {
    return size >= 1 && size <= INT32_MAX
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "%s must be from 1 to %d, not %" PRId64, what,
                           INT32_MAX, size);
}

static rxj_status check_sizes(const rxj_value *args) {
    static const char *const sizes[] = {"the number of sequences", "the number of tokens",
                                        "the chunk size", "the page size"},
                             *const heads[] = {"the number of heads", "the number of key heads",
                                               "a key's size", "a value's size"};
    if (args[RXJ_PAGED_SIZES].shape.rank != RXJ_PAGED_SIZE_COUNT)
        return rxj_error(RXJ_ERROR_ARGUMENT, "argument 0 must have %d sizes", RXJ_PAGED_SIZE_COUNT);
    for (size_t i = 0; i < RXJ_COUNT(sizes); i++) {
        RXJ_TRY(require_size(sizes[i], args[RXJ_PAGED_SIZES].shape.dims[i]));
        RXJ_TRY(require_size(heads[i], args[RXJ_PAGED_HEADS + i].integer));
    }
    return NULL;
}

static rxj_status check_features(const rxj_value *args) {
    if (args[RXJ_PAGED_IS_DISAGGREGATED].integer)
        return rxj_error(RXJ_ERROR_UNAVAILABLE, "disaggregation is not supported");
    int64_t mode = args[RXJ_PAGED_ROPE_MODE].integer;
    if (mode < RXJ_NO_ROPE || mode > RXJ_ROPE_INLINE)
        return rxj_error(RXJ_ERROR_ARGUMENT, "there is no RoPE mode %" PRId64, mode);
    for (size_t i = RXJ_PAGED_RAGGED; i <= RXJ_PAGED_LATENT_PREFILL; i++) {
        const rxj_value *fields = args[i].tuple.fields;
        if (args[i].tuple.count &&
            (args[i].tuple.count != 2 || fields[0].kind != RXJ_TEXT ||
             (strcmp(fields[0].text, "tirx") != 0 && strcmp(fields[0].text, "tir") != 0)))
            return rxj_error(RXJ_ERROR_UNAVAILABLE,
                             "argument %zu must be (\"tirx\", kernel); FlashInfer is not supported",
                             i);
    }
    return NULL;
}

static rxj_status read_layers(rxj_paged_cache *cache) {
    const rxj_value *range = &cache->args[RXJ_PAGED_LAYERS];
    if (range->shape.rank > 2)
        return rxj_error(RXJ_ERROR_UNAVAILABLE, "pipeline stages are not supported");
    const int64_t *ends = range->shape.dims;
    if (range->shape.rank < 2 || ends[0] < 0 || ends[0] >= ends[1] ||
        ends[1] > (int64_t)cache->args[RXJ_PAGED_LAYER_KINDS].shape.rank)
        return rxj_error(RXJ_ERROR_ARGUMENT, "argument 1 must be a range of the layers");
    cache->first_layer = ends[0];
    cache->layer_count = ends[1] - ends[0];
    for (int64_t layer = ends[0]; layer < ends[1]; layer++) {
        int64_t kind = cache->args[RXJ_PAGED_LAYER_KINDS].shape.dims[layer];
        if (kind != RXJ_FULL_LAYER && kind != RXJ_LATENT_LAYER && kind != RXJ_LOCAL_LAYER)
            return rxj_error(RXJ_ERROR_UNAVAILABLE,
                             "attention of kind %" PRId64 " is not supported", kind);
        if (kind == RXJ_LATENT_LAYER && cache->has_windows)
            return rxj_error(RXJ_ERROR_UNAVAILABLE, "latent attention has no sliding windows");
        cache->has_local_layers |= kind == RXJ_LOCAL_LAYER;
    }
    cache->has_windows &= !cache->has_local_layers;
    return NULL;
}

/* A key's position changes as a window slides, so it cannot be rotated once and for all. */
static rxj_status read_arguments(rxj_paged_cache *cache, const rxj_value *args) {
    RXJ_TRY(check_sizes(args));
    RXJ_TRY(check_features(args));
    cache->args = args;
    cache->heads = args[RXJ_PAGED_HEADS].integer;
    cache->kv_heads = args[RXJ_PAGED_KV_HEADS].integer;
    cache->key_size = args[RXJ_PAGED_KEY_SIZE].integer;
    cache->value_size = args[RXJ_PAGED_VALUE_SIZE].integer;
    cache->chunk = args[RXJ_PAGED_SIZES].shape.dims[RXJ_PAGED_CHUNK];
    cache->dtype = args[RXJ_PAGED_DTYPE].tensor.dtype;
    cache->has_windows = args[RXJ_PAGED_SIZES].shape.dims[RXJ_PAGED_HAS_WINDOWS];
    cache->rope = (rxj_rope_mode)args[RXJ_PAGED_ROPE_MODE].integer;
    cache->rope = cache->has_windows && cache->rope != RXJ_NO_ROPE ? RXJ_ROPE_INLINE : cache->rope;
    return read_layers(cache);
}

static const rxj_value *find_own_kernels(const rxj_paged_cache *cache, size_t count) {
    const rxj_value *own = count > RXJ_PAGED_OWN ? &cache->args[RXJ_PAGED_OWN] : NULL;
    if (!own || own->kind != RXJ_TUPLE || own->tuple.count != 2)
        return NULL;
    bool rotates = cache->rope == RXJ_ROPE_INLINE;
    own = &own->tuple.fields[rotates];
    size_t last = rotates ? RXJ_OWN_ANGLES : RXJ_OWN_ATTEND;
    return own->kind == RXJ_TUPLE && own->tuple.count == last + 1 ? own->tuple.fields : NULL;
}

/* ---- Memory ---- */

/* TVM's count of pages, and the spare ones. Kernels index a layer's pages with 32 bits. */
static rxj_status make_table(rxj_paged_cache *cache) {
    const int64_t *sizes = cache->args[RXJ_PAGED_SIZES].shape.dims;
    int64_t size = sizes[RXJ_PAGED_PAGE_SIZE], sequences = sizes[RXJ_PAGED_SEQUENCES],
            pages = (sizes[RXJ_PAGED_TOKENS] + size - 1) / size + 1 +
                    (sizes[RXJ_PAGED_HAS_WINDOWS] ? 2 * sequences : 0),
            spare = cache->has_windows ? cache->chunk / size + sequences : 0,
            most = INT32_MAX / size / 2 / cache->kv_heads / cache->key_size;
    if (pages + spare > most)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the cache would have %" PRId64 " pages, but the limit is %" PRId64,
                         pages + spare, most);
    return rxj_page_table_init(&cache->table, size, pages + spare, spare);
}

/* Returns the rank. */
static int shape_of_pages(const rxj_paged_cache *cache, int64_t layer, int64_t shape[5]) {
    int rank = 0;
    shape[rank++] = cache->table.page_count;
    if (rxj_kind_of_layer(cache, layer) != RXJ_LATENT_LAYER) {
        shape[rank++] = 2;
        shape[rank++] = cache->kv_heads;
    }
    shape[rank++] = cache->table.page_size;
    shape[rank++] = cache->key_size;
    return rank;
}

/* All layers share one block, which is then large enough for the system's huge pages. */
static rxj_status make_pages(rxj_instance *instance, rxj_paged_cache *cache) {
    int64_t shape[5], room = 0;
    for (int64_t layer = 0; layer < cache->layer_count; layer++) {
        int64_t elements = 1;
        for (int d = shape_of_pages(cache, layer, shape); d-- > 0;)
            elements *= shape[d];
        room = rxj_max(room, (elements + LAYER_ALIGNMENT - 1) / LAYER_ALIGNMENT * LAYER_ALIGNMENT);
    }
    rxj_value all = {0};
    rxj_status status =
        rxj_tensor_create(instance, cache->dtype, RXJ_SHAPE_OF(cache->layer_count, room), &all);
    for (int64_t layer = 0; !status && layer < cache->layer_count; layer++) {
        rxj_value pages = rxj_view(&all, layer * room, shape, shape_of_pages(cache, layer, shape));
        status = rxj_value_keep(instance->pool, &pages, &cache->pages[layer]);
    }
    rxj_value_release(&all);
    return status;
}

static rxj_status make_heads(rxj_instance *instance, const rxj_paged_cache *cache, int64_t tokens,
                             int64_t heads, rxj_value *out) {
    return rxj_tensor_create(instance, cache->dtype, RXJ_SHAPE_OF(tokens, heads, cache->key_size),
                             out);
}

static rxj_status make_reals(rxj_instance *instance, int64_t rows, int64_t columns,
                             rxj_value *out) {
    return rxj_tensor_create(instance, RXJ_REAL_DTYPE, RXJ_SHAPE_OF(rows, columns), out);
}

static rxj_status make_tensors(rxj_instance *instance, rxj_paged_cache *cache) {
    cache->pages = calloc((size_t)cache->layer_count, sizeof *cache->pages);
    if (!cache->pages)
        return rxj_out_of_memory();
    RXJ_TRY(make_pages(instance, cache));
    if (rxj_kind_of_layer(cache, 0) == RXJ_LATENT_LAYER)
        return NULL;
    RXJ_TRY(make_heads(instance, cache, cache->chunk, cache->heads, &cache->queries));
    RXJ_TRY(make_heads(instance, cache, cache->chunk, cache->kv_heads, &cache->keys));
    RXJ_TRY(make_heads(instance, cache, cache->chunk, cache->kv_heads, &cache->values));
    RXJ_TRY(make_heads(instance, cache, cache->chunk, cache->heads, &cache->cached_part));
    RXJ_TRY(make_reals(instance, cache->chunk, cache->heads, &cache->cached_log_sums));
    return make_reals(instance, cache->chunk, cache->heads, &cache->log_sums);
}

/* For the longest sequence that there can be. */
static rxj_status tabulate_angles(rxj_instance *instance, rxj_paged_cache *cache, bool is_local) {
    int64_t tokens = cache->table.page_count * cache->table.page_size;
    RXJ_TRY(make_reals(instance, tokens, cache->key_size, &cache->cosines[is_local]));
    RXJ_TRY(make_reals(instance, tokens, cache->key_size, &cache->sines[is_local]));
    return rxj_run_kernel(instance, "rotation", &cache->own[RXJ_OWN_ANGLES],
                          RXJ_ARGUMENTS(rxj_rope_argument(cache, is_local, RXJ_PAGED_ROPE_SCALE),
                                        rxj_rope_argument(cache, is_local, RXJ_PAGED_ROPE_THETA),
                                        cache->cosines[is_local], cache->sines[is_local]));
}

/* Appending no tokens has the kernel check the pages, whose size it has built in. */
static rxj_status try_pages(rxj_instance *instance, rxj_paged_cache *cache) {
    RXJ_TRY(rxj_upload_indices(instance, &(int32_t){0}, 1, &cache->indices));
    if (rxj_kind_of_layer(cache, 0) == RXJ_LATENT_LAYER)
        return NULL;
    rxj_value none = rxj_view(&cache->keys, 0, RXJ_SHAPE_OF(0, cache->kv_heads, cache->key_size));
    return rxj_error_in(
        "the kernels are for other pages",
        rxj_run_kernel(instance, "appending", &cache->args[RXJ_PAGED_APPEND],
                       RXJ_ARGUMENTS(cache->pages[0], none, none, RXJ_INDICES(cache, 0, 0))));
}

static rxj_status fill(const rxj_state_call *call) {
    rxj_paged_cache *cache = call->state;
    RXJ_TRY(read_arguments(cache, call->args));
    RXJ_TRY(make_table(cache));
    RXJ_TRY(make_tensors(call->instance, cache));
    RXJ_TRY(try_pages(call->instance, cache));
    cache->own = find_own_kernels(cache, call->count);
    if (!cache->own || cache->rope != RXJ_ROPE_INLINE)
        return NULL;
    RXJ_TRY(tabulate_angles(call->instance, cache, false));
    return cache->has_local_layers ? tabulate_angles(call->instance, cache, true) : NULL;
}

rxj_status rxj_paged_create(void *unused, rxj_instance *instance, const rxj_value *args,
                            size_t count) {
    (void)unused;
    return rxj_create_state(instance, (rxj_state){RXJ_PAGED_CACHE, release_cache},
                            sizeof(rxj_paged_cache), fill, args, count);
}
