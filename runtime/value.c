#include "runtime/value.h"

#include <inttypes.h>
#include <string.h>

const char *rxj_kind_name(int32_t kind) {
    switch (kind) {
    case RXJ_NONE: return "nothing";
    case RXJ_INTEGER: return "an integer";
    case RXJ_REAL: return "a real number";
    case RXJ_TENSOR: return "a tensor";
    case RXJ_SHAPE: return "a shape";
    case RXJ_TUPLE: return "a tuple";
    case RXJ_STORAGE: return "a storage";
    case RXJ_CLOSURE: return "a function";
    default: return "an unknown kind of value";
    }
}

static rxj_object *retain(rxj_object *object) {
    if (object)
        atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return object;
}

static void release(rxj_object *object) {
    if (!object || atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) > 1)
        return;
    rxj_value *fields = rxj_payload(object);
    for (size_t i = 0; i < object->field_count; i++)
        release(fields[i].owner);
    release(object->storage);
    rxj_pool_give_back(object);
}

void rxj_value_release(rxj_value *value) {
    if (!value)
        return;
    release(value->owner);
    *value = (rxj_value){0};
}

rxj_status rxj_storage_create(rxj_pool *pool, int64_t bytes, rxj_value *out) {
    rxj_object *storage = bytes < 0 ? NULL : rxj_pool_take(pool, (size_t)bytes);
    if (!storage)
        return rxj_error(RXJ_ERROR_MEMORY, "cannot allocate %" PRId64 " bytes", bytes);
    storage->is_storage = true;
    *out = (rxj_value){.kind = RXJ_STORAGE,
                       .owner = storage,
                       .tensor = {.data = rxj_payload(storage), .byte_offset = (uint64_t)bytes}};
    return NULL;
}

static rxj_object *storage_of(const rxj_value *value) {
    return !value->owner || value->owner->is_storage ? value->owner : value->owner->storage;
}

static int64_t *keep_dims(rxj_pool *pool, const int64_t *dims, size_t rank, rxj_value *out) {
    out->owner = rxj_pool_take(pool, rank * sizeof *dims);
    if (!out->owner)
        return NULL;
    if (rank)
        memcpy(rxj_payload(out->owner), dims, rank * sizeof *dims);
    return rxj_payload(out->owner);
}

static bool keep(rxj_pool *pool, const rxj_value *value, rxj_value *out);

static bool keep_fields(rxj_pool *pool, const rxj_value *value, rxj_value *out) {
    out->owner = rxj_pool_take(pool, value->tuple.count * sizeof *value);
    if (!out->owner)
        return false;
    rxj_value *fields = rxj_payload(out->owner);
    out->tuple.fields = fields;
    for (size_t i = 0; i < value->tuple.count; i++) {
        out->owner->field_count++;
        if (!keep(pool, &value->tuple.fields[i], &fields[i]))
            return false;
    }
    return true;
}

/* Leaves `out` fit to be released, also when it fails. */
static bool keep(rxj_pool *pool, const rxj_value *value, rxj_value *out) {
    *out = *value;
    out->owner = NULL;
    switch (value->kind) {
    case RXJ_TENSOR:
        out->tensor.strides = NULL;
        out->tensor.shape = keep_dims(pool, value->tensor.shape, (size_t)value->tensor.ndim, out);
        if (out->owner)
            out->owner->storage = retain(storage_of(value));
        return out->owner;
    case RXJ_SHAPE:
        out->shape.dims = keep_dims(pool, value->shape.dims, value->shape.rank, out);
        return out->owner;
    case RXJ_STORAGE: out->owner = retain(value->owner); return true;
    case RXJ_TUPLE:
    case RXJ_CLOSURE: return keep_fields(pool, value, out);
    default: return true;
    }
}

rxj_status rxj_value_keep(rxj_pool *pool, const rxj_value *value, rxj_value *out) {
    if (keep(pool, value, out))
        return NULL;
    rxj_value_release(out);
    return rxj_out_of_memory();
}

static rxj_status publish_tensor(rxj_pool *pool, rxj_value *kept) {
    rxj_object *box = kept->owner;
    if (!box->storage || box->storage->published) {
        rxj_value copy = {0};
        int64_t bytes = rxj_tensor_bytes(&kept->tensor);
        rxj_status status = rxj_storage_create(pool, bytes, &copy);
        if (status)
            return status;
        if (bytes)
            memcpy(copy.tensor.data, rxj_tensor_data(&kept->tensor), (size_t)bytes);
        release(box->storage);
        box->storage = copy.owner;
        kept->tensor.data = copy.tensor.data;
        kept->tensor.byte_offset = 0;
    }
    box->storage->published = true;
    return NULL;
}

rxj_status rxj_value_publish(rxj_pool *pool, rxj_value *kept) {
    if (kept->kind == RXJ_TENSOR)
        return publish_tensor(pool, kept);
    rxj_status status = NULL;
    for (size_t i = 0; !status && kept->owner && i < kept->owner->field_count; i++)
        status = rxj_value_publish(pool, (rxj_value *)rxj_payload(kept->owner) + i);
    return status;
}
