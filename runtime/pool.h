/* Reference-counted blocks of memory, recycled so that a warm call never reaches malloc. */
#pragma once

#include "runtime/dtype.h"

#include <stdatomic.h>

/* Lives until its creator and its last block have let go. Safe to use from any thread. */
typedef struct rxj_pool rxj_pool;

/* A block's header. The payload follows, aligned to RXJ_ALIGNMENT. */
typedef struct rxj_object {
    atomic_size_t references;
    rxj_pool *pool;
    struct rxj_object *next_free;
    struct rxj_object *storage; /* the payload is a tensor's shape, and this holds its data */
    size_t field_count;         /* the payload is this many owned values */
    uint32_t size_class;
    bool is_storage;
    bool published; /* a storage that a result or a binding has taken as its own */
} rxj_object;

rxj_pool *rxj_pool_create(void);
void rxj_pool_release(rxj_pool *pool);

/* Gives the idle blocks back to the system. */
void rxj_pool_trim(rxj_pool *pool);

/* A block with one reference, or NULL. */
rxj_object *rxj_pool_take(rxj_pool *pool, size_t bytes);
void rxj_pool_give_back(rxj_object *object);

static inline void *rxj_payload(rxj_object *object) {
    return (char *)object + RXJ_ALIGNMENT;
}

/* Aligned memory for `free`; large blocks get huge pages where the system allows. */
void *rxj_allocate_aligned(size_t bytes);
