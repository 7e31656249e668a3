/* TVM's simple key-value cache: rows that are appended to, in room that doubles. */
#include "runtime/packed/packed.h"
#include "runtime/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct contents {
    rxj_value room; /* a kept tensor */
    int64_t rows;   /* of those, the ones that are filled */
} contents;

typedef struct rxj_kv_cache {
    pthread_mutex_t lock; /* since several instances may be given it at once */
    contents now;

    /* While a call that has appended is in progress. */
    const rxj_instance *appender;
    contents before;
    rxj_value self;
    struct rxj_kv_cache *next;
} kv_cache;

static void release_cache(void *cache) {
    rxj_value_release(&((kv_cache *)cache)->now.room);
    free(cache);
}

/* The first rows of `whole`, described in `shape`. */
static rxj_value first_rows(const rxj_value *whole, int64_t rows, int64_t shape[RXJ_MAX_RANK]) {
    rxj_value part = *whole;
    part.tensor.shape =
        memcpy(shape, whole->tensor.shape, (size_t)part.tensor.ndim * sizeof *shape);
    shape[0] = rows;
    return part;
}

static rxj_status require_same_rows(const DLTensor *room, const int64_t *dims, size_t rank) {
    if (rank != (size_t)room->ndim)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache has %d dimensions, not %zu", room->ndim,
                         rank);
    for (size_t d = 1; d < rank; d++)
        if (dims[d] != room->shape[d])
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "dimension %zu of the cache is %" PRId64 ", not %" PRId64, d,
                             room->shape[d], dims[d]);
    return NULL;
}

/* With enough room it still copies, nothing, so that a call's graph has the same nodes. */
static rxj_status make_room(rxj_instance *instance, contents *now, int64_t rows) {
    int64_t shape[RXJ_MAX_RANK], capacity = now->room.tensor.shape[0];
    DLDevice device = instance->env.device;
    if (rows <= capacity) {
        rxj_value nothing = first_rows(&now->room, 0, shape);
        return rxj_copy_data(instance, now->room.tensor.data, device, &nothing.tensor);
    }
    rxj_value larger = first_rows(&now->room, rxj_max(2 * capacity, rows), shape);
    RXJ_TRY(rxj_tensor_create(instance, larger.tensor.dtype, shape, larger.tensor.ndim, &larger));
    rxj_value filled = first_rows(&now->room, now->rows, shape);
    rxj_status status = rxj_copy_data(instance, larger.tensor.data, device, &filled.tensor);
    rxj_value_release(&now->room);
    now->room = larger;
    return status;
}

static rxj_status append(rxj_instance *instance, contents *now, const DLTensor *rows) {
    const DLTensor *room = &now->room.tensor;
    if (!rxj_dtype_equal(room->dtype, rows->dtype))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache holds %s, not %s",
                         rxj_dtype_name(room->dtype), rxj_dtype_name(rows->dtype));
    RXJ_TRY(require_same_rows(room, rows->shape, (size_t)rows->ndim));
    RXJ_TRY(make_room(instance, now, now->rows + rows->shape[0]));
    int64_t shape[RXJ_MAX_RANK];
    rxj_value filled = first_rows(&now->room, now->rows, shape);
    now->rows += rows->shape[0];
    return rxj_copy_data(instance, (char *)room->data + rxj_tensor_bytes(&filled.tensor),
                         instance->env.device, rows);
}

static rxj_status fill(rxj_instance *instance, contents *now, const rxj_value *args) {
    const DLTensor *first = &args[0].tensor;
    if (!first->ndim || args[1].shape.rank != (size_t)first->ndim)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the data and the shape need the same rank, above 0");
    if (args[2].integer > first->shape[0])
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "%" PRId64 " rows count as filled, but %" PRId64 " are given",
                         args[2].integer, first->shape[0]);
    RXJ_TRY(rxj_tensor_create(instance, first->dtype, args[1].shape.dims, first->ndim, &now->room));
    RXJ_TRY(append(instance, now, first));
    now->rows = args[2].integer < 0 ? now->rows : args[2].integer;
    return NULL;
}

/* The first rows, the shape to reserve, and how many count as filled: all, if that is negative. */
rxj_status rxj_kv_cache_create(void *unused, rxj_instance *instance, const rxj_value *args,
                               size_t count) {
    (void)unused;
    RXJ_TRY(rxj_expect_arguments(instance, args, count, "TSI"));
    kv_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return rxj_out_of_memory();
    pthread_mutex_init(&cache->lock, NULL);
    rxj_status status = fill(instance, &cache->now, args);
    status =
        status ? status : rxj_object_create(instance, cache, release_cache, instance->returned);
    if (status)
        release_cache(cache);
    return status;
}

typedef rxj_status cache_use(rxj_instance *instance, kv_cache *cache, const rxj_value *args,
                             size_t count);

/* The cache is the first argument. */
static rxj_status with_cache(cache_use *use, rxj_instance *instance, const rxj_value *args,
                             size_t count) {
    kv_cache *cache = rxj_object_pointer(&args[0], release_cache);
    if (!cache)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the object is not a key-value cache");
    rxj_lock(&cache->lock);
    rxj_status status =
        cache->appender && cache->appender != instance
            ? rxj_error(RXJ_ERROR_ARGUMENT, "the cache is in use: another call is appending to it")
            : rxj_error_in("the cache",
                           rxj_tensor_check_layout(&cache->now.room.tensor, instance->env.device));
    status = status ? status : use(instance, cache, args, count);
    rxj_unlock(&cache->lock);
    return status;
}

static rxj_status remember(rxj_instance *instance, kv_cache *cache, const rxj_value *object) {
    if (cache->appender)
        return NULL;
    RXJ_TRY(rxj_value_keep(instance->pool, &cache->now.room, &cache->before.room));
    cache->before.rows = cache->now.rows;
    cache->appender = instance;
    cache->self = rxj_value_retain(object);
    cache->next = instance->appended_to;
    instance->appended_to = cache;
    return NULL;
}

static rxj_status append_rows(rxj_instance *instance, kv_cache *cache, const rxj_value *args,
                              size_t count) {
    (void)count;
    RXJ_TRY(remember(instance, cache, &args[0]));
    RXJ_TRY(append(instance, &cache->now, &args[1].tensor));
    return rxj_return(instance, &args[0]);
}

rxj_status rxj_kv_cache_append(void *unused, rxj_instance *instance, const rxj_value *args,
                               size_t count) {
    (void)unused;
    RXJ_TRY(rxj_expect_arguments(instance, args, count, "OT"));
    return with_cache(append_rows, instance, args, count);
}

static rxj_status view_rows(rxj_instance *instance, kv_cache *cache, const rxj_value *args,
                            size_t count) {
    if (count > 1)
        RXJ_TRY(require_same_rows(&cache->now.room.tensor, args[1].shape.dims, args[1].shape.rank));
    if (count > 1 && args[1].shape.dims[0] != cache->now.rows)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache has %" PRId64 " rows, not %" PRId64,
                         cache->now.rows, args[1].shape.dims[0]);
    int64_t shape[RXJ_MAX_RANK];
    rxj_value filled = first_rows(&cache->now.room, cache->now.rows, shape);
    return rxj_return(instance, &filled);
}

/* The filled rows, without a copy. If a shape is given, it must be theirs. */
rxj_status rxj_kv_cache_view(void *unused, rxj_instance *instance, const rxj_value *args,
                             size_t count) {
    (void)unused;
    RXJ_TRY(rxj_expect_arguments(instance, args, count, count == 1 ? "O" : "OS"));
    return with_cache(view_rows, instance, args, count);
}

void rxj_settle_kv_caches(rxj_instance *instance, bool failed) {
    while (instance->appended_to) {
        kv_cache *cache = instance->appended_to;
        rxj_lock(&cache->lock);
        instance->appended_to = cache->next;
        rxj_value dropped = failed ? cache->now.room : cache->before.room, self = cache->self;
        cache->now = failed ? cache->before : cache->now;
        cache->appender = NULL;
        rxj_unlock(&cache->lock);
        rxj_value_release(&dropped);
        rxj_value_release(&self);
    }
}
