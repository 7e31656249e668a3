#include "runtime/pool.h"

#include "runtime/threads/forks.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    CLASSES_PER_DOUBLING = 4,
    CLASS_COUNT = 48 * CLASSES_PER_DOUBLING,
    SMALLEST_BLOCK = 4 * RXJ_ALIGNMENT,
    IDLE_BYTES_CAP = 256 << 20,
};

_Static_assert(sizeof(rxj_object) <= RXJ_ALIGNMENT, "the header fits before the payload");

struct rxj_pool {
    pthread_mutex_t lock;
    size_t references; /* the creator's, and one for each block in use */
    size_t idle_bytes;
    uint64_t call;
    bool is_abandoned, has_pending_work;
    bool has_headers_apart; /* from their payloads */
    rxj_allocator allocator;
    rxj_cudart cuda;
    rxj_cuda_context context;

    rxj_object *idle[CLASS_COUNT];
};

static size_t class_bytes(uint32_t size_class) {
    size_t doubling = (size_t)SMALLEST_BLOCK << (size_class / CLASSES_PER_DOUBLING);
    return doubling + doubling / CLASSES_PER_DOUBLING * (size_class % CLASSES_PER_DOUBLING);
}

static uint32_t class_of(size_t bytes) {
    uint32_t size_class = 0;
    while (class_bytes(size_class + CLASSES_PER_DOUBLING) < bytes)
        size_class += CLASSES_PER_DOUBLING;
    while (class_bytes(size_class) < bytes)
        size_class++;
    return size_class;
}

void *rxj_allocate_aligned(size_t bytes) {
    size_t alignment = bytes >= RXJ_HUGE_PAGE ? RXJ_HUGE_PAGE : RXJ_ALIGNMENT;
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1) != 0)
        return NULL;
    if (bytes >= RXJ_HUGE_PAGE)
        madvise(memory, bytes / RXJ_HUGE_PAGE * RXJ_HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

static rxj_status allocate_payload(const rxj_pool *pool, size_t bytes, const char *subject,
                                   void **out) {
    const rxj_allocator *allocator = &pool->allocator;
    if (!allocator->allocate)
        return RXJ_CUDA_FOR(subject, &pool->cuda, cudaMalloc, out, bytes);
    *out = allocator->allocate(allocator->data, bytes, RXJ_ALIGNMENT);
    return *out ? NULL : rxj_error(RXJ_ERROR_MEMORY, "the host's allocator has no %s", subject);
}

static rxj_status allocate_block(const rxj_pool *pool, size_t bytes, rxj_object **out) {
    char subject[32];
    snprintf(subject, sizeof subject, "%zu bytes", bytes);
    rxj_object *block = rxj_allocate_aligned(pool->has_headers_apart ? sizeof *block : bytes);
    if (!block)
        return rxj_error(RXJ_ERROR_MEMORY, "cannot allocate %s", subject);
    block->payload = (char *)block + RXJ_ALIGNMENT;
    rxj_status status =
        pool->has_headers_apart ? allocate_payload(pool, bytes, subject, &block->payload) : NULL;
    if (status)
        free(block);
    else
        *out = block;
    return status;
}

/* Any thread may be the last to let go of a result. */
static rxj_status wait_or_free(const rxj_pool *pool, void *payload) {
    const rxj_cudart *cuda = &pool->cuda;
    rxj_cuda_context callers = NULL;
    rxj_status status = rxj_enter_context(cuda, pool->context, &callers);
    status = rxj_first_error(status, payload ? RXJ_CUDA(cuda, cudaFree, payload)
                                             : rxj_cuda_status(cuda, cuda->cudaDeviceSynchronize(),
                                                               "cudaDeviceSynchronize", NULL));
    return rxj_first_error(status, rxj_leave_context(cuda, pool->context, callers));
}

static rxj_status free_block(const rxj_pool *pool, rxj_object *block) {
    const rxj_allocator *allocator = &pool->allocator;
    rxj_status status = NULL;
    if (allocator->allocate) {
        status = pool->has_pending_work ? wait_or_free(pool, NULL) : NULL;
        allocator->release(allocator->data, block->payload, class_bytes(block->size_class));
    } else if (pool->has_headers_apart) {
        status = wait_or_free(pool, block->payload);
    }
    free(block);
    return status;
}

/* With this block among the idle ones. */
static bool is_worth_keeping(const rxj_pool *pool, const rxj_object *block) {
    return !pool->is_abandoned && (block->call == pool->call || pool->idle_bytes <= IDLE_BYTES_CAP);
}

/* The largest go first. */
static rxj_status trim(rxj_pool *pool, bool all) {
    rxj_status status = NULL;
    for (uint32_t i = CLASS_COUNT; i-- > 0 && pool->idle_bytes > (all ? 0 : IDLE_BYTES_CAP);) {
        for (rxj_object **link = &pool->idle[i]; *link;) {
            rxj_object *block = *link;
            if (!all && is_worth_keeping(pool, block)) {
                link = &block->next;
                continue;
            }
            *link = block->next;
            pool->idle_bytes -= class_bytes(i);
            status = rxj_first_error(status, free_block(pool, block));
        }
    }
    return status;
}

rxj_pool *rxj_pool_create(const rxj_cudart *cuda, rxj_cuda_context context,
                          rxj_allocator allocator) {
    rxj_pool *pool = malloc(sizeof *pool);
    if (pool)
        *pool = (rxj_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .references = 1,
                           .has_headers_apart = cuda || allocator.allocate,
                           .allocator = allocator,
                           .cuda = cuda ? *cuda : (rxj_cudart){0},
                           .context = context};
    return pool;
}

static void unlock_and_let_go(rxj_pool *pool) {
    bool last = --pool->references == 0;
    rxj_unlock(&pool->lock);
    if (last)
        free(pool);
}

void rxj_pool_release(rxj_pool *pool) {
    if (!pool)
        return;
    rxj_lock(&pool->lock);
    pool->is_abandoned = true;
    rxj_status_release(trim(pool, true));
    unlock_and_let_go(pool);
}

void rxj_pool_expect_pending_work(rxj_pool *pool) {
    rxj_lock(&pool->lock);
    pool->has_pending_work = true;
    rxj_unlock(&pool->lock);
}

void rxj_pool_begin_call(rxj_pool *pool) {
    rxj_lock(&pool->lock);
    pool->call++;
    rxj_unlock(&pool->lock);
}

bool rxj_pool_gave_this_call(const rxj_pool *pool, const rxj_object *block) {
    return block->pool == pool && block->call == pool->call;
}

rxj_status rxj_pool_trim(rxj_pool *pool, bool all) {
    rxj_lock(&pool->lock);
    rxj_status status = trim(pool, all);
    rxj_unlock(&pool->lock);
    return status;
}

rxj_status rxj_pool_take(rxj_pool *pool, size_t bytes, rxj_object **out) {
    if (bytes > RXJ_MAX_BYTES)
        return rxj_error(RXJ_ERROR_MEMORY, "cannot allocate %zd bytes; the limit is %lld", bytes,
                         (long long)RXJ_MAX_BYTES);
    uint32_t size_class = class_of(bytes + (pool->has_headers_apart ? 0 : RXJ_ALIGNMENT));
    rxj_status status = NULL;
    rxj_lock(&pool->lock);
    rxj_object *block = pool->idle[size_class];
    if (block) {
        pool->idle[size_class] = block->next;
        pool->idle_bytes -= class_bytes(size_class);
    } else {
        status = allocate_block(pool, class_bytes(size_class), &block);
    }
    if (block) {
        *block =
            (rxj_object){1, pool, block->payload, .call = pool->call, .size_class = size_class};
        *out = block;
        pool->references++;
    }
    rxj_unlock(&pool->lock);
    return status;
}

void rxj_pool_give_back(rxj_object *object) {
    rxj_pool *pool = object->pool;
    size_t bytes = class_bytes(object->size_class);
    rxj_lock(&pool->lock);
    pool->idle_bytes += bytes;
    if (is_worth_keeping(pool, object)) {
        object->next = pool->idle[object->size_class];
        pool->idle[object->size_class] = object;
    } else {
        pool->idle_bytes -= bytes;
        rxj_status_release(free_block(pool, object));
    }
    unlock_and_let_go(pool);
}
