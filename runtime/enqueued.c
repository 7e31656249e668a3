#include "runtime/enqueued.h"

#include "runtime/transfer.h"

#include <stdlib.h>

/* Beyond this many, the pool of the stream that was used longest ago goes. */
enum { MOST_STREAMS = 8 };

typedef struct rxj_stream_memory {
    struct rxj_stream_memory *next;
    unsigned long long stream_id;
    rxj_pool *pool;
    rxj_value arena, weights; /* of a captured call */
} stream_memory;

static void release_all(stream_memory **list) {
    while (*list) {
        stream_memory *memory = *list;
        *list = memory->next;
        rxj_value_release(&memory->arena);
        rxj_value_release(&memory->weights);
        rxj_pool_release(memory->pool);
        free(memory);
    }
}

static rxj_status add_memory(rxj_instance *instance, stream_memory **list) {
    const rxj_gpu *gpu = instance->gpu;
    stream_memory *memory = malloc(sizeof *memory);
    rxj_pool *pool = memory ? rxj_pool_create(gpu->cuda, gpu->context, instance->allocator) : NULL;
    if (!pool) {
        free(memory);
        return rxj_out_of_memory();
    }
    rxj_pool_expect_pending_work(pool);
    *memory = (stream_memory){*list, gpu->stream_id, pool};
    *list = memory;
    return NULL;
}

static rxj_status begin_captured(rxj_instance *instance, const rxj_value *weights) {
    RXJ_TRY(add_memory(instance, &instance->captures));
    stream_memory *memory = instance->captures;
    instance->data_pool = memory->pool;
    memory->weights = rxj_value_retain(weights);
    if (instance->options.arena)
        return NULL;
    RXJ_TRY(rxj_storage_create(instance, instance->env.device, instance->executable->arena_bytes,
                               &memory->arena));
    instance->env.arena = memory->arena.tensor.data;
    return NULL;
}

/* Puts the memory of the call's stream first in the list. */
static rxj_status find_memory(rxj_instance *instance) {
    stream_memory **link = &instance->streams;
    for (size_t kept = 1; *link && (*link)->stream_id != instance->gpu->stream_id; kept++) {
        if (kept == MOST_STREAMS)
            release_all(link);
        else
            link = &(*link)->next;
    }
    stream_memory *found = *link;
    if (!found)
        return add_memory(instance, &instance->streams);
    *link = found->next;
    found->next = instance->streams;
    instance->streams = found;
    return NULL;
}

rxj_status rxj_begin_enqueued(rxj_instance *instance, const rxj_value *weights) {
    const rxj_gpu *gpu = instance->gpu;
    instance->set_aside = (rxj_own_memory){instance->data_pool, instance->env.arena};
    rxj_pool_expect_pending_work(instance->data_pool);
    if (gpu->manner == RXJ_IS_CAPTURED)
        return begin_captured(instance, weights);
    if (instance->env.stream == gpu->own_stream)
        return NULL;
    RXJ_TRY(find_memory(instance));
    instance->data_pool = instance->streams->pool;
    rxj_pool_begin_call(instance->data_pool);
    return NULL;
}

static bool is_own(const rxj_instance *instance, const rxj_pool *pool) {
    for (const stream_memory *memory = instance->streams; memory; memory = memory->next)
        if (memory->pool == pool)
            return true;
    return pool == instance->set_aside.pool;
}

/* A replay could not count on any of what packed functions returned from other calls. */
rxj_status rxj_finish_enqueued(rxj_instance *instance) {
    for (const rxj_object *held = instance->held; held; held = held->next)
        if (instance->gpu->manner == RXJ_IS_CAPTURED || !is_own(instance, held->storage->pool))
            return rxj_wait(instance);
    return rxj_submit(instance->gpu);
}

void rxj_end_enqueued(rxj_instance *instance) {
    if (!instance->set_aside.pool)
        return;
    instance->data_pool = instance->set_aside.pool;
    instance->env.arena = instance->set_aside.arena;
    instance->set_aside = (rxj_own_memory){0};
}

void rxj_release_stream_memory(rxj_instance *instance) {
    release_all(&instance->streams);
    release_all(&instance->captures);
}
