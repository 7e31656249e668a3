/* Who owns a value's memory. Compiled code describes values on its stack; keeping one gives it a
 * description of its own, and publishing it gives it data of its own. */
#pragma once

#include "runtime/pool.h"

/* The opaque kinds. */
enum {
    RXJ_STORAGE = 64, /* as a tensor, with the size in `byte_offset` and no shape */
    RXJ_CODE = 65,    /* a compiled function's address, as an integer */
    RXJ_CLOSURE = 66, /* as a tuple: the code, then what it captured */
};

const char *rxj_kind_name(int32_t kind);

rxj_status rxj_storage_create(rxj_pool *pool, int64_t bytes, rxj_value *out);

/* Copies the description of `value` and shares its data. On an error `*out` is RXJ_NONE. */
rxj_status rxj_value_keep(rxj_pool *pool, const rxj_value *value, rxj_value *out);

/* Copies the tensors of a kept value whose data is somebody else's: an argument's, a constant's, a
 * weight's or another result's. */
rxj_status rxj_value_publish(rxj_pool *pool, rxj_value *kept);
