/* Packed functions: those that a module calls by name. They are the host's, or built in. */
#pragma once

#include "runtime/status.h"

typedef struct rxj_builtin {
    const char *name;
    rxj_packed_function *function;
    bool only_copies; /* it reads no data on the host, so nothing has to be waited for */
} rxj_builtin;

/* NULL if there is none of that name. */
const rxj_builtin *rxj_find_builtin(const char *name);

rxj_packed_function rxj_sort, rxj_argsort, rxj_topk, rxj_nonzero, rxj_random_key,
    rxj_kv_cache_create, rxj_kv_cache_append, rxj_kv_cache_view;

/* Requires an argument for each letter: Tensor, Shape, Integer, teXt or Object. The tensors must be
 * on the instance's device. */
rxj_status rxj_expect_arguments(rxj_instance *instance, const rxj_value *args, size_t count,
                                const char *letters);

/* Lets go of what packed functions returned, once no launch of the call is left. */
void rxj_release_held_results(rxj_instance *instance);

/* Makes the appends of a call final, or takes them back if it failed. */
void rxj_settle_kv_caches(rxj_instance *instance, bool failed);
