/* Who owns a value's memory. Compiled code describes values on its stack; keeping one gives it a
 * description of its own, and publishing it (transfer.h) gives it data of its own. */
#pragma once

#include "runtime/pool.h"

/* The opaque kinds. */
enum {
    RXJ_STORAGE = 64,   /* as a tensor, with the size in `byte_offset` and no shape */
    RXJ_CODE = 65,      /* a compiled function's address, as an integer */
    RXJ_CLOSURE = 66,   /* as a tuple: the code, then what it captured */
    RXJ_NEXT_TURN = 67, /* as a tuple: the arguments with which a loop goes on */
};

/* What an RXJ_OBJECT stands for. */
typedef struct rxj_foreign {
    void *pointer;
    void (*release)(void *pointer);
} rxj_foreign;

const char *rxj_kind_name(int32_t kind);

static inline rxj_value rxj_storage_value(rxj_object *owner, void *data, int64_t bytes) {
    return (rxj_value){RXJ_STORAGE, owner, .tensor = {data, .byte_offset = (uint64_t)bytes}};
}

/* Copies the description of `value` and shares its data. On an error `*out` is RXJ_NONE. */
rxj_status rxj_value_keep(rxj_pool *pool, const rxj_value *value, rxj_value *out);

/* Another reference to all of a kept value, which is released like the first. */
rxj_value rxj_value_retain(const rxj_value *kept);

/* Points a kept tensor at other data. It takes over `storage`, which is NULL for a caller's. */
void rxj_value_repoint(rxj_value *kept, rxj_object *storage, void *data, DLDevice device);

/* Visits the tensors in `value`, up to the first error. Only kept ones may be changed. */
typedef rxj_status rxj_tensor_visitor(void *data, rxj_value *tensor);
rxj_status rxj_each_tensor(const rxj_value *value, rxj_tensor_visitor *visit, void *data);
