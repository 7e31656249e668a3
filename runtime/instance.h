#pragma once

#include "runtime/cuda/gpu.h"
#include "runtime/executable.h"
#include "runtime/threads/forks.h"
#include "runtime/threads/workers.h"

/* An entry's bound weights. Both are tuples, or both are nothing. */
typedef struct rxj_bound {
    rxj_value prepared; /* what the entry takes after its inputs */
    rxj_value written;  /* by weight: those that it may write to, over the data in `prepared` */
} rxj_bound;

typedef struct rxj_own_memory {
    rxj_pool *pool;
    char *arena;
} rxj_own_memory;

/* An instance's part in a call that all its world's ranks make. */
typedef struct rxj_joint_call {
    bool has_begun;
    int32_t function;
    uint64_t module;
} rxj_joint_call;

struct rxj_instance {
    rxj_env env; /* first, so that compiled code's pointer leads here */
    rxj_executable *executable;
    rxj_instance_options options;  /* with the defaults filled in */
    rxj_allocator allocator;       /* the host's, if it gave one */
    rxj_gpu *gpu;                  /* NULL on the CPU */
    rxj_pool *pool, *data_pool;    /* on the CPU; and for tensors on the instance's device */
    rxj_client client;             /* unless the threads are the host's */
    void *own_arena;               /* unless it is the host's, or in the GPU's block */
    rxj_bound *bindings;           /* for each entry */
    pthread_mutex_t bindings_lock; /* to change them, or to read another instance's */
    rxj_kernel_time *times;
    uint64_t random_state;
    atomic_uint_least64_t user; /* the serial of the thread that is using it, or 0 */
    struct rxj_stream_memory *streams, *captures; /* see enqueued.h */

    /* The call in progress. */
    rxj_own_memory set_aside; /* while it works in a stream's or a capture's */
    rxj_status error;
    rxj_fault *fault;             /* as the host sees it; on CUDA it is the GPU's */
    const rxj_value *destination; /* the caller's buffers for the result, if any */
    rxj_value *returned;          /* where the packed function that is running leaves its result */
    rxj_object *held; /* the owners of packed functions' results that launches may use */
    struct rxj_kv_cache *appended_to;
    rxj_joint_call joint;
    uintptr_t stack_floor; /* calls above this address need no further check */
};

static inline rxj_instance *rxj_instance_of(rxj_env *env) {
    return (rxj_instance *)env;
}

/* Calls `code` with two lists of arguments, one after the other. */
int32_t rxj_call_joined(rxj_instance *instance, rxj_native *code, const rxj_value *first,
                        size_t first_count, const rxj_value *rest, size_t rest_count,
                        rxj_value *result);

/* Leaves `status` in the instance, and returns what compiled code expects. */
static inline int32_t rxj_report(rxj_instance *instance, rxj_status status) {
    if (status)
        instance->error = status;
    return status != NULL;
}

/* The other way: takes the error out, if compiled code says that it `failed`. */
static inline rxj_status rxj_outcome(rxj_instance *instance, int32_t failed) {
    return failed ? instance->error : NULL;
}

/* Returns when all that was launched, queued or copied is done. */
static inline rxj_status rxj_wait(rxj_instance *instance) {
    const rxj_cuda_code *code = instance->executable->cuda;
    return code ? rxj_outcome(instance, code->wait(&instance->env, 0)) : NULL;
}
