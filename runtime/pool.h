/* Reference-counted blocks of memory, recycled so that a warm call never reaches the system.
 *
 * A pool keeps every block that the latest call took, and older ones up to a cap. So such a block
 * is never freed under a queued launch. Any other needs a reference until the launch is done. */
#pragma once

#include "runtime/cuda/cudart.h"
#include "runtime/dtype.h"

#include <stdatomic.h>

/* Lives until its creator and its last block have let go. Safe to use from any thread. */
typedef struct rxj_pool rxj_pool;

/* A block's header, which is on the host. */
typedef struct rxj_object {
    atomic_size_t references;
    rxj_pool *pool;
    void *payload;              /* aligned to RXJ_ALIGNMENT */
    struct rxj_object *next;    /* among the idle blocks, or those that a call holds */
    struct rxj_object *storage; /* the payload is a tensor's shape, and this holds its data */
    size_t field_count;         /* the payload is this many owned values */
    uint64_t call;              /* the number of the call that took it */
    uint32_t size_class;
    bool is_storage;
    bool is_foreign; /* the payload is an rxj_foreign */
    bool published;  /* a storage that a result or a binding has taken as its own */
} rxj_object;

/* The payloads come from `allocator` if it is filled in, else from cudaMalloc in `context`
 * if `cuda` is not NULL, else from the C library. */
rxj_pool *rxj_pool_create(const rxj_cudart *cuda, rxj_cuda_context context,
                          rxj_allocator allocator);
void rxj_pool_release(rxj_pool *pool);

/* From now on the device may still be using an idle block, so the host's allocator gets one back
 * only after a wait. cudaFree waits by itself. */
void rxj_pool_expect_pending_work(rxj_pool *pool);

void rxj_pool_begin_call(rxj_pool *pool);

/* Only for the thread that makes the call. */
bool rxj_pool_gave_this_call(const rxj_pool *pool, const rxj_object *block);

/* Gives back to the system the idle blocks that are past the cap, or else all of them. */
rxj_status rxj_pool_trim(rxj_pool *pool, bool all);

/* A block with one reference. */
rxj_status rxj_pool_take(rxj_pool *pool, size_t bytes, rxj_object **out);
void rxj_pool_give_back(rxj_object *object);

enum { RXJ_HUGE_PAGE = 2 << 20 };

/* Aligned memory for `free`; large blocks get huge pages where the system allows. */
void *rxj_allocate_aligned(size_t bytes);
