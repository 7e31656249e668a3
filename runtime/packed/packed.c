/* Calling a packed function, and what it may ask of the instance meanwhile. */
#include "runtime/packed/packed.h"

#include "runtime/transfer.h"

#include <string.h>

static const rxj_builtin builtins[] = {
    {"tvm.contrib.sort.sort", rxj_sort},
    {"tvm.contrib.sort.argsort", rxj_argsort},
    {"tvm.contrib.sort.topk", rxj_topk},
    {"relax.run.nonzero", rxj_nonzero},
    {"relaxjit.random_key", rxj_random_key, true},
    {"vm.builtin.attention_kv_cache_create", rxj_kv_cache_create, true},
    {"vm.builtin.attention_kv_cache_append", rxj_kv_cache_append, true},
    {"vm.builtin.attention_kv_cache_view", rxj_kv_cache_view, true},
};

const rxj_builtin *rxj_find_builtin(const char *name) {
    for (size_t i = 0; i < RXJ_COUNT(builtins); i++)
        if (strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    return NULL;
}

rxj_status rxj_expect_arguments(rxj_instance *instance, const rxj_value *args, size_t count,
                                const char *letters) {
    static const int32_t kinds[] = {['T'] = RXJ_TENSOR,
                                    ['S'] = RXJ_SHAPE,
                                    ['I'] = RXJ_INTEGER,
                                    ['X'] = RXJ_TEXT,
                                    ['O'] = RXJ_OBJECT};
    if (count != strlen(letters))
        return rxj_error(RXJ_ERROR_ARGUMENT, "expected %zu arguments, found %zu", strlen(letters),
                         count);
    for (size_t i = 0; i < count; i++) {
        int32_t kind = kinds[(unsigned char)letters[i]];
        if (args[i].kind != kind)
            return rxj_error(RXJ_ERROR_ARGUMENT, "argument %zu: expected %s, found %s", i,
                             rxj_kind_name(kind), rxj_kind_name(args[i].kind));
        if (kind == RXJ_TENSOR)
            RXJ_TRY(rxj_tensor_check_layout(&args[i].tensor, instance->env.device));
    }
    return NULL;
}

/* Compiled code releases a tensor when its last launch is queued. If the memory is from another
 * call, its other owners could then free or reuse it before that launch runs. */
static rxj_status hold_for_launches(void *data, rxj_value *kept) {
    rxj_instance *instance = data;
    const rxj_object *storage = kept->owner->storage;
    if (rxj_is_on(&kept->tensor, RXJ_CPU) || !storage ||
        rxj_pool_gave_this_call(instance->data_pool, storage))
        return NULL;
    rxj_value held = {0};
    RXJ_TRY(rxj_value_keep(instance->pool, kept, &held));
    held.owner->next = instance->held;
    instance->held = held.owner;
    return NULL;
}

void rxj_release_held_results(rxj_instance *instance) {
    while (instance->held) {
        rxj_value held = {RXJ_TENSOR, instance->held};
        instance->held = held.owner->next;
        rxj_value_release(&held);
    }
}

int32_t rxj_rt_packed(rxj_env *env, int64_t index, const char *where, const rxj_value *args,
                      int64_t count, rxj_value *result) {
    rxj_instance *instance = rxj_instance_of(env);
    const rxj_packed *packed = &instance->executable->packed[index];
    const rxj_gpu *gpu = instance->gpu;
    if (gpu && !gpu->lent_stream &&
        rxj_report(instance, rxj_error_in(where, rxj_require_host(gpu))))
        return 1;
    instance->returned = result;
    rxj_status status = packed->function(packed->data, instance, args, (size_t)count);
    instance->returned = NULL;
    status = status ? status : rxj_each_tensor(result, hold_for_launches, instance);
    return rxj_report(instance, rxj_error_in(where, status));
}

static rxj_status require_packed_call(const rxj_instance *instance, const char *function) {
    return instance->returned
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "only a packed function may call %s", function);
}

rxj_status rxj_return(rxj_instance *instance, const rxj_value *value) {
    RXJ_TRY(require_packed_call(instance, __func__));
    rxj_value_release(instance->returned);
    return rxj_value_keep(instance->pool, value, instance->returned);
}

/* Its maker may hold on to it, so a call's result gets a copy. */
rxj_status rxj_tensor_create(rxj_instance *instance, DLDataType dtype, const int64_t *shape,
                             int ndim, rxj_value *out) {
    RXJ_TRY(require_packed_call(instance, __func__));
    rxj_value made = {.kind = RXJ_TENSOR,
                      .tensor = {NULL, instance->env.device, ndim, dtype, (int64_t *)shape}};
    RXJ_TRY(rxj_tensor_check_type(&made.tensor));
    rxj_value storage = {0};
    RXJ_TRY(
        rxj_storage_create(instance, made.tensor.device, rxj_tensor_bytes(&made.tensor), &storage));
    storage.owner->published = true;
    made.owner = storage.owner;
    made.tensor.data = storage.tensor.data;
    rxj_status status = rxj_value_keep(instance->pool, &made, out);
    rxj_value_release(&storage);
    return status;
}

rxj_status rxj_object_create(rxj_instance *instance, void *pointer, void (*release)(void *),
                             rxj_value *out) {
    rxj_object *object = NULL;
    if (!release)
        return rxj_error(RXJ_ERROR_ARGUMENT, "an object needs a function that releases it");
    RXJ_TRY(rxj_pool_take(instance->pool, sizeof(rxj_foreign), &object));
    object->is_foreign = true;
    *(rxj_foreign *)object->payload = (rxj_foreign){pointer, release};
    *out = (rxj_value){RXJ_OBJECT, object};
    return NULL;
}

void *rxj_object_pointer(const rxj_value *value, void (*release)(void *)) {
    const rxj_foreign *foreign =
        value->kind == RXJ_OBJECT && value->owner ? value->owner->payload : NULL;
    return foreign && foreign->release == release ? foreign->pointer : NULL;
}
