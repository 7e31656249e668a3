/* Calling a packed function, and what it may ask of the instance meanwhile. */
#include "runtime/packed/packed.h"

#include "runtime/transfer.h"

#include <stdio.h>
#include <string.h>

static rxj_status expect_argument(rxj_instance *instance, const rxj_value *arg, char letter) {
    static const int32_t kinds[] = {['T'] = RXJ_TENSOR,  ['W'] = RXJ_TENSOR, ['S'] = RXJ_SHAPE,
                                    ['I'] = RXJ_INTEGER, ['R'] = RXJ_REAL,   ['X'] = RXJ_TEXT,
                                    ['O'] = RXJ_OBJECT,  ['U'] = RXJ_TUPLE};
    int32_t kind = letter == '?' ? arg->kind : kinds[(unsigned char)letter];
    if (arg->kind != kind && (kind != RXJ_REAL || arg->kind != RXJ_INTEGER))
        return rxj_error(RXJ_ERROR_ARGUMENT, "expected %s, found %s", rxj_kind_name(kind),
                         rxj_kind_name(arg->kind));
    return kind == RXJ_TENSOR ? rxj_tensor_check_layout(&arg->tensor, instance->env.device) : NULL;
}

rxj_status rxj_expect_arguments(rxj_instance *instance, const rxj_value *args, size_t count,
                                const char *letters) {
    size_t fewest = strcspn(letters, "|"), most = strlen(letters) - (letters[fewest] == '|');
    if (count < fewest || count > most)
        return rxj_error(RXJ_ERROR_ARGUMENT, "expected %zu arguments, found %zu",
                         count < fewest ? fewest : most, count);
    for (size_t i = 0; i < count; i++) {
        bool is_left_out = i >= fewest && args[i].kind == RXJ_NONE;
        rxj_status status =
            is_left_out ? NULL : expect_argument(instance, &args[i], letters[i + (i >= fewest)]);
        if (status) {
            char which[sizeof "argument 99"];
            snprintf(which, sizeof which, "argument %zu", i % 100);
            return rxj_error_in(which, status);
        }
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

/* One that calls back may be the caller of another. */
rxj_status rxj_run_packed(rxj_instance *instance, const rxj_packed *packed, const rxj_value *args,
                          size_t count, rxj_value *result) {
    rxj_value *outer = instance->returned;
    instance->returned = result;
    rxj_status status = packed->function(packed->data, instance, args, count);
    instance->returned = outer;
    return status ? status : rxj_each_tensor(result, hold_for_launches, instance);
}

int32_t rxj_rt_packed(rxj_env *env, int64_t index, const char *where, const rxj_value *args,
                      int64_t count, rxj_value *result) {
    rxj_instance *instance = rxj_instance_of(env);
    const rxj_gpu *gpu = instance->gpu;
    if (gpu && !gpu->lent_stream &&
        rxj_report(instance, rxj_error_in(where, rxj_require_host(gpu))))
        return 1;
    rxj_status status =
        rxj_run_packed(instance, &instance->executable->packed[index], args, (size_t)count, result);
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
