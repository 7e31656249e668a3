#include "runtime/value.h"

#include <string.h>

enum { MAX_DEPTH = 600 };

const char *rxj_kind_name(int32_t kind) {
    switch (kind) {
    case RXJ_NONE: return "nothing";
    case RXJ_INTEGER: return "an integer";
    case RXJ_REAL: return "a real number";
    case RXJ_TENSOR: return "a tensor";
    case RXJ_SHAPE: return "a shape";
    case RXJ_TUPLE: return "a tuple";
    case RXJ_TEXT: return "a string";
    case RXJ_OBJECT: return "an object";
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
    rxj_value *fields = object->payload;
    /* The last go first, so that the pool gives the next such tuple the same addresses. */
    for (size_t i = object->field_count; i-- > 0;)
        release(fields[i].owner);
    const rxj_foreign *foreign = object->payload;
    if (object->is_foreign)
        foreign->release(foreign->pointer);
    release(object->storage);
    rxj_pool_give_back(object);
}

void rxj_value_release(rxj_value *value) {
    if (!value)
        return;
    release(value->owner);
    *value = (rxj_value){0};
}

rxj_value rxj_value_retain(const rxj_value *kept) {
    retain(kept->owner);
    return *kept;
}

static rxj_object *storage_of(const rxj_value *value) {
    return !value->owner || value->owner->is_storage ? value->owner : value->owner->storage;
}

static rxj_status keep_bytes(rxj_pool *pool, const void *bytes, size_t size, rxj_value *out) {
    RXJ_TRY(rxj_pool_take(pool, size, &out->owner));
    if (size)
        memcpy(out->owner->payload, bytes, size);
    return NULL;
}

/* A recursive function can wrap its result without end, and a caller's tuple can hold itself. */
static rxj_status check_depth(int depth) {
    return depth < MAX_DEPTH
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "a tuple is nested more deeply than the limit of %d",
                           MAX_DEPTH);
}

static rxj_status keep(rxj_pool *pool, const rxj_value *value, int depth, rxj_value *out);

static rxj_status keep_fields(rxj_pool *pool, const rxj_value *value, int depth, rxj_value *out) {
    RXJ_TRY(check_depth(depth));
    RXJ_TRY(rxj_pool_take(pool, value->tuple.count * sizeof *value, &out->owner));
    rxj_value *fields = out->owner->payload;
    out->tuple.fields = fields;
    for (size_t i = 0; i < value->tuple.count; i++) {
        out->owner->field_count++;
        RXJ_TRY(keep(pool, &value->tuple.fields[i], depth + 1, &fields[i]));
    }
    return NULL;
}

/* Leaves `out` fit to be released, also when it fails. */
static rxj_status keep(rxj_pool *pool, const rxj_value *value, int depth, rxj_value *out) {
    *out = *value;
    out->owner = NULL;
    switch (value->kind) {
    case RXJ_TENSOR:
        if (value->tensor.strides) /* a caller's, which no type may have checked */
            RXJ_TRY(rxj_tensor_check_layout(&value->tensor, value->tensor.device));
        RXJ_TRY(keep_bytes(pool, value->tensor.shape, (size_t)value->tensor.ndim * sizeof(int64_t),
                           out));
        out->tensor.strides = NULL;
        out->tensor.shape = out->owner->payload;
        out->owner->storage = retain(storage_of(value));
        return NULL;
    case RXJ_SHAPE:
        RXJ_TRY(keep_bytes(pool, value->shape.dims, value->shape.rank * sizeof(int64_t), out));
        out->shape.dims = out->owner->payload;
        return NULL;
    case RXJ_TEXT:
        RXJ_TRY(keep_bytes(pool, value->text, strlen(value->text) + 1, out));
        out->text = out->owner->payload;
        return NULL;
    case RXJ_OBJECT:
    case RXJ_STORAGE: out->owner = retain(value->owner); return NULL;
    case RXJ_TUPLE:
    case RXJ_CLOSURE: return keep_fields(pool, value, depth, out);
    default: return NULL;
    }
}

rxj_status rxj_value_keep(rxj_pool *pool, const rxj_value *value, rxj_value *out) {
    rxj_status status = keep(pool, value, 0, out);
    if (status)
        rxj_value_release(out);
    return status;
}

void rxj_value_repoint(rxj_value *kept, rxj_object *storage, void *data, DLDevice device) {
    release(kept->owner->storage);
    kept->owner->storage = storage;
    kept->tensor.data = data;
    kept->tensor.byte_offset = 0;
    kept->tensor.device = device;
}

static rxj_status each_tensor(const rxj_value *value, int depth, rxj_tensor_visitor *visit,
                              void *data) {
    if (value->kind == RXJ_TENSOR)
        return visit(data, (rxj_value *)value);
    if (value->kind != RXJ_TUPLE && value->kind != RXJ_CLOSURE)
        return NULL;
    RXJ_TRY(check_depth(depth));
    for (size_t i = 0; i < value->tuple.count; i++)
        RXJ_TRY(each_tensor(&value->tuple.fields[i], depth + 1, visit, data));
    return NULL;
}

rxj_status rxj_each_tensor(const rxj_value *value, rxj_tensor_visitor *visit, void *data) {
    return each_tensor(value, 0, visit, data);
}
