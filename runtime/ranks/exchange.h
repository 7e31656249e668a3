/* Running one collective within a call. */
#pragma once

#include "runtime/ranks/agreement.h"

/* The arguments are checked, and the call is joint work. */
typedef struct rxj_exchange {
    rxj_instance *instance;
    rxj_world *world;
    rxj_collective collective;
    rxj_proposal proposal; /* without a payload */
    void *unused_output;   /* of a gather, on any rank but its root; it is zeroed */
} rxj_exchange;

static inline size_t rxj_part_bytes(const rxj_collective *c) {
    return (size_t)(c->count * rxj_dtype_bytes(c->dtype));
}

static inline size_t rxj_input_bytes(const rxj_collective *c) {
    return rxj_part_bytes(c) * (size_t)(c->kind == RXJ_SCATTER ? c->ranks : 1);
}

static inline size_t rxj_output_bytes(const rxj_collective *c) {
    bool has_all = c->kind == RXJ_ALL_GATHER || c->kind == RXJ_GATHER;
    return rxj_part_bytes(c) * (size_t)(has_all ? c->ranks : 1);
}

rxj_status rxj_exchange_on_cpu(rxj_exchange *x);
rxj_status rxj_exchange_on_gpu(rxj_exchange *x);

/* At the start of a joint call on a GPU, and at its end, before the ranks hear of that. */
rxj_status rxj_begin_gpu_exchanges(rxj_instance *instance);
rxj_status rxj_end_gpu_exchanges(rxj_instance *instance, rxj_status status);
