#include "runtime/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    CLASSES_PER_DOUBLING = 4,
    CLASS_COUNT = 48 * CLASSES_PER_DOUBLING,
    SMALLEST_BLOCK = 4 * RXJ_ALIGNMENT,
    IDLE_BYTES_CAP = 256 << 20,
    HUGE_PAGE = 2 << 20,
};

_Static_assert(sizeof(rxj_object) <= RXJ_ALIGNMENT, "the header fits before the payload");

struct rxj_pool {
    pthread_mutex_t lock;
    size_t references; /* the creator's, and one for each block in use */
    size_t idle_bytes;
    size_t idle_cap;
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
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : RXJ_ALIGNMENT;
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1) != 0)
        return NULL;
    if (bytes >= HUGE_PAGE)
        madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

rxj_pool *rxj_pool_create(void) {
    rxj_pool *pool = malloc(sizeof *pool);
    if (pool)
        *pool = (rxj_pool){
            .lock = PTHREAD_MUTEX_INITIALIZER, .references = 1, .idle_cap = IDLE_BYTES_CAP};
    return pool;
}

static void free_idle(rxj_pool *pool) {
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        while (pool->idle[i]) {
            rxj_object *block = pool->idle[i];
            pool->idle[i] = block->next_free;
            free(block);
        }
    }
    pool->idle_bytes = 0;
}

static void unlock_and_let_go(rxj_pool *pool) {
    bool last = --pool->references == 0;
    pthread_mutex_unlock(&pool->lock);
    if (last)
        free(pool);
}

void rxj_pool_trim(rxj_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    free_idle(pool);
    pthread_mutex_unlock(&pool->lock);
}

void rxj_pool_release(rxj_pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->idle_cap = 0;
    free_idle(pool);
    unlock_and_let_go(pool);
}

rxj_object *rxj_pool_take(rxj_pool *pool, size_t bytes) {
    if (bytes > RXJ_MAX_BYTES)
        return NULL;
    uint32_t size_class = class_of(bytes + RXJ_ALIGNMENT);
    pthread_mutex_lock(&pool->lock);
    rxj_object *block = pool->idle[size_class];
    if (block) {
        pool->idle[size_class] = block->next_free;
        pool->idle_bytes -= class_bytes(size_class);
    } else {
        block = rxj_allocate_aligned(class_bytes(size_class));
    }
    if (block) {
        *block = (rxj_object){.references = 1, .pool = pool, .size_class = size_class};
        pool->references++;
    }
    pthread_mutex_unlock(&pool->lock);
    return block;
}

void rxj_pool_give_back(rxj_object *object) {
    rxj_pool *pool = object->pool;
    size_t bytes = class_bytes(object->size_class);
    pthread_mutex_lock(&pool->lock);
    if (pool->idle_bytes + bytes <= pool->idle_cap) {
        object->next_free = pool->idle[object->size_class];
        pool->idle[object->size_class] = object;
        pool->idle_bytes += bytes;
    } else {
        free(object);
    }
    unlock_and_let_go(pool);
}
