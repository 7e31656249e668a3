#pragma once

#include "runtime/executable.h"

#include <pthreadpool.h>

struct rxj_instance {
    rxj_env env; /* first, so that compiled code's pointer leads here */
    rxj_executable *executable;
    rxj_pool *pool;
    pthreadpool_t threads; /* NULL for one thread */
    rxj_value *bindings;   /* for each entry, a tuple or nothing */
    rxj_kernel_time *times;
    atomic_bool busy;

    /* The call in progress. */
    rxj_status error;
    int32_t fault;
    uintptr_t stack_floor; /* calls above this address need no further check */
};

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
