/* TVM's simple key-value cache: rows that are appended to, in room that doubles. */
#include "runtime/packed/packed.h"
#include "runtime/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct contents {
    rxj_value room; /* a kept tensor */
    int64_t rows;   /* of those, the ones that are filled */
    int64_t oldest; /* the row that a window overwrites next */
} contents;

typedef struct rxj_kv_cache {
    pthread_mutex_t lock; /* since several instances may be given it at once */
    contents now;

    /* While a call that has changed it is in progress. */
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

static rxj_status move_to_new_room(rxj_instance *instance, contents *now, int64_t capacity) {
    int64_t shape[RXJ_MAX_RANK];
    rxj_value fresh = first_rows(&now->room, capacity, shape);
    RXJ_TRY(rxj_tensor_create(instance, fresh.tensor.dtype, shape, fresh.tensor.ndim, &fresh));
    rxj_value filled = first_rows(&now->room, now->rows, shape);
    rxj_status status =
        rxj_copy_data(instance, fresh.tensor.data, instance->env.device, &filled.tensor);
    rxj_value_release(&now->room);
    now->room = fresh;
    return status;
}

/* For the rows from `begin` to `end`. Those that a failed call would have to restore are left in
 * the old room. With nothing to move it still copies, nothing, so that a call's graph has the same
 * nodes. */
static rxj_status make_room(rxj_instance *instance, kv_cache *cache, int64_t begin, int64_t end) {
    contents *now = &cache->now;
    int64_t shape[RXJ_MAX_RANK], capacity = now->room.tensor.shape[0];
    if (end > capacity)
        return move_to_new_room(instance, now, rxj_max(2 * capacity, end));
    if (begin < cache->before.rows && now->room.tensor.data == cache->before.room.tensor.data)
        return move_to_new_room(instance, now, capacity);
    rxj_value nothing = first_rows(&now->room, 0, shape);
    return rxj_copy_data(instance, now->room.tensor.data, instance->env.device, &nothing.tensor);
}

static rxj_status check_rows(const kv_cache *cache, const DLTensor *rows) {
    const DLTensor *room = &cache->now.room.tensor;
    if (!rxj_dtype_equal(room->dtype, rows->dtype))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache holds %s, not %s",
                         rxj_dtype_name(room->dtype), rxj_dtype_name(rows->dtype));
    return require_same_rows(room, rows->shape, (size_t)rows->ndim);
}

/* Puts `count` of the rows, from `first` on, at `place`. */
static rxj_status put(rxj_instance *instance, kv_cache *cache, int64_t place, const rxj_value *rows,
                      int64_t first, int64_t count) {
    RXJ_TRY(make_room(instance, cache, place, place + count));
    int64_t shape[RXJ_MAX_RANK];
    rxj_value part = first_rows(rows, 1, shape);
    int64_t row_bytes = rxj_tensor_bytes(&part.tensor);
    part.tensor.byte_offset += (uint64_t)(first * row_bytes);
    shape[0] = count;
    cache->now.rows = rxj_max(cache->now.rows, place + count);
    return rxj_copy_data(instance, (char *)cache->now.room.tensor.data + place * row_bytes,
                         instance->env.device, &part.tensor);
}

static rxj_status append(rxj_instance *instance, kv_cache *cache, const rxj_value *rows) {
    RXJ_TRY(check_rows(cache, &rows->tensor));
    return put(instance, cache, cache->now.rows, rows, 0, rows->tensor.shape[0]);
}

static rxj_status fill(rxj_instance *instance, kv_cache *cache, const rxj_value *args) {
    contents *now = &cache->now;
    const DLTensor *first = &args[0].tensor;
    if (!first->ndim || args[1].shape.rank != (size_t)first->ndim)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the data and the shape need the same rank, above 0");
    if (args[2].integer > first->shape[0])
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "%" PRId64 " rows count as filled, but %" PRId64 " are given",
                         args[2].integer, first->shape[0]);
    RXJ_TRY(rxj_tensor_create(instance, first->dtype, args[1].shape.dims, first->ndim, &now->room));
    RXJ_TRY(append(instance, cache, &args[0]));
    now->oldest = now->rows = args[2].integer < 0 ? now->rows : args[2].integer;
    return NULL;
}

/* The first rows, the shape to reserve, and how many count as filled: all, if that is negative. */
rxj_status rxj_kv_cache_create(void *unused, rxj_instance *instance, const rxj_value *args,
                               size_t count) {
    (void)unused;
    (void)count;
    kv_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return rxj_out_of_memory();
    pthread_mutex_init(&cache->lock, NULL);
    rxj_status status = fill(instance, cache, args);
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
    cache->before.oldest = cache->now.oldest;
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
    RXJ_TRY(append(instance, cache, &args[1]));
    return rxj_return(instance, &args[0]);
}

rxj_status rxj_kv_cache_append(void *unused, rxj_instance *instance, const rxj_value *args,
                               size_t count) {
    (void)unused;
    return with_cache(append_rows, instance, args, count);
}

static rxj_status update_rows(rxj_instance *instance, kv_cache *cache, const rxj_value *args,
                              size_t count) {
    (void)count;
    RXJ_TRY(check_rows(cache, &args[1].tensor));
    if (args[1].tensor.shape[0] != cache->now.rows)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache has %" PRId64 " rows, not %" PRId64,
                         cache->now.rows, args[1].tensor.shape[0]);
    RXJ_TRY(remember(instance, cache, &args[0]));
    RXJ_TRY(put(instance, cache, 0, &args[1], 0, cache->now.rows));
    return rxj_return(instance, &args[0]);
}

/* Replaces all the filled rows. */
rxj_status rxj_kv_cache_update(void *unused, rxj_instance *instance, const rxj_value *args,
                               size_t count) {
    (void)unused;
    return with_cache(update_rows, instance, args, count);
}

static rxj_status slide_rows(rxj_instance *instance, kv_cache *cache, const rxj_value *args,
                             size_t count) {
    contents *now = &cache->now;
    RXJ_TRY(check_rows(cache, &args[1].tensor));
    int64_t rows = args[1].tensor.shape[0], window = args[2].integer,
            sinks = count > 3 ? args[3].integer : 0;
    if (sinks < 0 || window < rxj_max(sinks, now->rows) || rows > window - sinks)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "a window of %" PRId64 " rows with %" PRId64 " sinks cannot hold %" PRId64
                         " rows and take %" PRId64,
                         window, sinks, now->rows, rows);
    RXJ_TRY(remember(instance, cache, &args[0]));
    int64_t place = now->rows < window ? now->rows : now->oldest,
            fitting = rxj_min(rows, window - place);
    RXJ_TRY(put(instance, cache, place, &args[1], 0, fitting));
    if (fitting < rows)
        RXJ_TRY(put(instance, cache, sinks, &args[1], fitting, rows - fitting));
    now->oldest = fitting < rows ? sinks + rows - fitting : place + rows;
    return rxj_return(instance, &args[0]);
}

/* The rows, the window's size, and perhaps its sinks. A full window is a ring after the sinks. */
rxj_status rxj_kv_cache_slide(void *unused, rxj_instance *instance, const rxj_value *args,
                              size_t count) {
    (void)unused;
    return with_cache(slide_rows, instance, args, count);
}

static rxj_status pop_rows(rxj_instance *instance, kv_cache *cache, const rxj_value *args,
                           size_t count) {
    int64_t rows = count > 1 ? args[1].integer : cache->now.rows;
    if (rows < 0 || rows > cache->now.rows)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the cache has %" PRId64 " rows, so it cannot pop %" PRId64,
                         cache->now.rows, rows);
    RXJ_TRY(remember(instance, cache, &args[0]));
    cache->now.rows -= rows;
    cache->now.oldest = rxj_min(cache->now.oldest, cache->now.rows);
    return NULL;
}

/* A tuple of caches, and how many rows each drops: all, if that is left out. */
rxj_status rxj_kv_caches_pop(void *unused, rxj_instance *instance, const rxj_value *args,
                             size_t count) {
    (void)unused;
    for (size_t i = 0; i < args[0].tuple.count; i++)
        RXJ_TRY(with_cache(pop_rows, instance,
                           (rxj_value[]){args[0].tuple.fields[i], args[count - 1]}, count));
    return NULL;
}

static rxj_status view_rows(rxj_instance *instance, kv_cache *cache, const rxj_value *args,
                            size_t count) {
    bool has_shape = count > 1 && args[1].kind == RXJ_SHAPE;
    if (has_shape)
        RXJ_TRY(require_same_rows(&cache->now.room.tensor, args[1].shape.dims, args[1].shape.rank));
    if (has_shape && args[1].shape.dims[0] != cache->now.rows)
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
