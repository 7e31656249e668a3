#include "runtime/transfer.h"

#include <string.h>

/* When memory runs out, the idle blocks go, as soon as no queued launch can need them. */
rxj_status rxj_storage_create(rxj_instance *instance, DLDevice device, int64_t bytes,
                              rxj_value *out) {
    rxj_pool *pool = device.device_type == instance->env.device.device_type ? instance->data_pool
                                                                            : instance->pool;
    bool is_captured = instance->gpu && instance->gpu->manner == RXJ_IS_CAPTURED;
    rxj_object *storage = NULL;
    rxj_status status = rxj_pool_take(pool, (size_t)bytes, &storage);
    if (rxj_status_code(status) == RXJ_ERROR_MEMORY && !is_captured) {
        rxj_status_release(status);
        RXJ_TRY(rxj_wait(instance));
        RXJ_TRY(rxj_pool_trim(pool, true));
        status = rxj_pool_take(pool, (size_t)bytes, &storage);
    }
    if (status)
        return status;
    storage->is_storage = true;
    *out = rxj_storage_value(storage, storage->payload, bytes);
    return NULL;
}

rxj_status rxj_copy_data(rxj_instance *instance, void *to, DLDevice device, const DLTensor *from) {
    int64_t bytes = rxj_tensor_bytes(from);
    bool to_host = device.device_type == kDLCPU, from_host = rxj_is_on(from, RXJ_CPU);
    if (!to_host || !from_host)
        return rxj_gpu_copy(instance->gpu, to, rxj_tensor_data(from), bytes,
                            from_host ? RXJ_HOST_TO_DEVICE
                            : to_host ? RXJ_DEVICE_TO_HOST
                                      : RXJ_DEVICE_TO_DEVICE);
    if (bytes)
        memcpy(to, rxj_tensor_data(from), (size_t)bytes);
    return NULL;
}

static DLDevice place_of(const rxj_instance *instance, const DLTensor *tensor) {
    return rxj_is_on(tensor, RXJ_CPU) ? RXJ_CPU : instance->env.device;
}

static rxj_status check_readable(void *instance, rxj_value *value) {
    return rxj_tensor_check_layout(&value->tensor, place_of(instance, &value->tensor));
}

rxj_status rxj_check_readable(rxj_instance *instance, const rxj_value *value) {
    return rxj_each_tensor(value, check_readable, instance);
}

rxj_status rxj_copy_tensor(rxj_instance *instance, DLDevice device, rxj_value *kept) {
    rxj_value copy = {0};
    RXJ_TRY(rxj_storage_create(instance, device, rxj_tensor_bytes(&kept->tensor), &copy));
    rxj_status status = rxj_copy_data(instance, copy.tensor.data, device, &kept->tensor);
    rxj_value_repoint(kept, copy.owner, copy.tensor.data, device);
    return status;
}

typedef struct move {
    rxj_instance *instance;
    DLDevice device;
} move;

static rxj_status bring(void *data, rxj_value *kept) {
    const move *m = data;
    return rxj_is_on(&kept->tensor, m->device) ? NULL
                                               : rxj_copy_tensor(m->instance, m->device, kept);
}

rxj_status rxj_bring(rxj_instance *instance, DLDevice device, rxj_value *kept) {
    return rxj_each_tensor(kept, bring, &(move){instance, device});
}

/* A parameter without a type lets a tensor through unchecked. */
static rxj_status publish(void *instance, rxj_value *kept) {
    if (!kept->owner->storage || kept->owner->storage->published) {
        RXJ_TRY(check_readable(instance, kept));
        RXJ_TRY(rxj_copy_tensor(instance, place_of(instance, &kept->tensor), kept));
    }
    kept->owner->storage->published = true;
    return NULL;
}

rxj_status rxj_publish(rxj_instance *instance, rxj_value *kept) {
    return rxj_each_tensor(kept, publish, instance);
}

rxj_status rxj_copy_value(rxj_instance *instance, DLDevice device, const rxj_value *value,
                          rxj_value *made) {
    RXJ_TRY(rxj_check_readable(instance, value));
    RXJ_TRY(rxj_value_keep(instance->pool, value, made));
    RXJ_TRY(rxj_bring(instance, device, made));
    RXJ_TRY(rxj_publish(instance, made));
    return rxj_wait(instance);
}
