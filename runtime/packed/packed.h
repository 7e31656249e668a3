/* Packed functions: those that a module calls by name. They are the host's, or built in. */
#pragma once

#include "runtime/status.h"

typedef enum rxj_builtin_trait {
    RXJ_NEEDS_NO_WAIT = 1 << 0, /* it reads no data on the host, and only queues work */
    RXJ_CALLS_BACK = 1 << 1,    /* it runs functions of the module */
    RXJ_USES_RANKS = 1 << 2,    /* its outcome depends on the instance's world */
    RXJ_IS_COLLECTIVE = 1 << 3, /* other ranks take part in it */
} rxj_builtin_trait;

typedef struct rxj_builtin {
    const char *name;
    const char *parameters; /* as rxj_builtin_parameters gives them */
    unsigned traits;
} rxj_builtin;

/* NULL if there is none of that name. */
const rxj_builtin *rxj_find_builtin(const char *name);

/* What a function of TVM's is for, if we leave that out on purpose; else NULL. */
const char *rxj_refused_feature(const char *name);

/* Its data is the rxj_builtin. */
rxj_packed_function rxj_run_builtin;

rxj_packed_function rxj_sort, rxj_argsort, rxj_topk, rxj_nonzero, rxj_random_key,
    rxj_kv_cache_create, rxj_kv_cache_append, rxj_kv_cache_update, rxj_kv_cache_slide,
    rxj_kv_cache_view, rxj_kv_caches_pop;

/* `letters` are as rxj_builtin_parameters gives them. The tensors must be on the instance's device.
 */
rxj_status rxj_expect_arguments(rxj_instance *instance, const rxj_value *args, size_t count,
                                const char *letters);

/* Runs `packed`, which leaves its result in `*result`. The caller releases that in any case. */
rxj_status rxj_run_packed(rxj_instance *instance, const rxj_packed *packed, const rxj_value *args,
                          size_t count, rxj_value *result);

/* Lets go of what packed functions returned, once no launch of the call is left. */
void rxj_release_held_results(rxj_instance *instance);

/* Makes the appends of a call final, or takes them back if it failed. */
void rxj_settle_kv_caches(rxj_instance *instance, bool failed);
