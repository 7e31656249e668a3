#include "runtime/packed/state.h"

#include <inttypes.h>
#include <stdlib.h>

static void release_state(void *pointer) {
    rxj_state *state = pointer;
    state->release(state);
    rxj_value_release(&state->arguments);
    rxj_executable_release(state->executable);
    free(state);
}

static rxj_status fill_state(rxj_instance *instance, rxj_state *state, rxj_state_method *fill,
                             const rxj_value *args, size_t count) {
    rxj_value all = {RXJ_TUPLE, .tuple = {args, count}};
    RXJ_TRY(rxj_copy_value(instance, state->device, &all, &state->arguments));
    RXJ_TRY(fill(&(rxj_state_call){instance, state, state->arguments.tuple.fields, count}));
    return rxj_object_create(instance, state, release_state, instance->returned);
}

rxj_status rxj_create_state(rxj_instance *instance, rxj_state like, size_t bytes,
                            rxj_state_method *fill, const rxj_value *args, size_t count) {
    rxj_state *state = calloc(1, bytes);
    if (!state)
        return rxj_out_of_memory();
    atomic_fetch_add(&instance->executable->references, 1);
    *state = (rxj_state){like.kind, like.release, instance->executable, instance->env.device};
    rxj_status status = fill_state(instance, state, fill, args, count);
    if (status)
        release_state(state);
    return status;
}

rxj_status rxj_call_state(rxj_instance *instance, rxj_state_method *const methods[RXJ_STATE_KINDS],
                          const rxj_value *args, size_t count) {
    rxj_state *state = rxj_object_pointer(&args[0], release_state);
    if (!state || !methods[state->kind])
        return rxj_error(RXJ_ERROR_ARGUMENT, "the object is not %s",
                         !methods[RXJ_RNN_STATE]     ? "a paged cache"
                         : !methods[RXJ_PAGED_CACHE] ? "an RNN state"
                                                     : "a paged cache or an RNN state");
    if (state->executable != instance->executable ||
        state->device.device_id != instance->env.device.device_id)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the object was made by another executable, or on another device");
    if (atomic_exchange(&state->is_in_use, true))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the object is in use by another call");
    rxj_status status =
        methods[state->kind](&(rxj_state_call){instance, state, args + 1, count - 1});
    atomic_store(&state->is_in_use, false);
    return status;
}

rxj_status rxj_expect_tensor(const char *what, const rxj_value *tensor, DLDataType dtype,
                             const int64_t *shape, int ndim) {
    const DLTensor *found = &tensor->tensor;
    if (!rxj_dtype_equal(found->dtype, dtype))
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s: expected %s, found %s", what,
                         rxj_dtype_name(dtype), rxj_dtype_name(found->dtype));
    if (found->ndim != ndim)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s: expected %d dimensions, found %d", what, ndim,
                         found->ndim);
    for (int d = 0; d < ndim; d++)
        if (found->shape[d] != shape[d])
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "%s: dimension %d should be %" PRId64 ", but is %" PRId64, what, d,
                             shape[d], found->shape[d]);
    return NULL;
}

rxj_status rxj_run_kernel(rxj_instance *instance, const char *what, const rxj_value *kernel,
                          const rxj_value *args, size_t count) {
    if (kernel->kind != RXJ_CLOSURE)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the object was made without a kernel for %s", what);
    rxj_value result = {0};
    rxj_status status =
        rxj_outcome(instance, rxj_rt_invoke(&instance->env, kernel, args, (int64_t)count, &result));
    rxj_value_release(&result);
    return status;
}

rxj_status rxj_upload_indices(rxj_instance *instance, const int32_t *indices, int64_t count,
                              rxj_value *kept) {
    if (kept->kind != RXJ_TENSOR || kept->tensor.shape[0] < count) {
        rxj_value larger = {0};
        RXJ_TRY(rxj_tensor_create(instance, RXJ_INDEX_DTYPE, RXJ_SHAPE_OF(2 * count), &larger));
        rxj_status status = rxj_wait(instance);
        rxj_value_release(kept);
        *kept = larger;
        RXJ_TRY(status);
    }
    DLTensor from = {(void *)indices, RXJ_CPU, 1, RXJ_INDEX_DTYPE, &count};
    return rxj_copy_data(instance, kept->tensor.data, kept->tensor.device, &from);
}

rxj_status rxj_return_copy(rxj_instance *instance, const DLTensor *tensor) {
    rxj_value *copy = instance->returned;
    RXJ_TRY(rxj_tensor_create(instance, tensor->dtype, tensor->shape, tensor->ndim, copy));
    return rxj_copy_data(instance, copy->tensor.data, copy->tensor.device, tensor);
}

rxj_status rxj_require_one_each(const rxj_value *sequences, const rxj_value *numbers,
                                const char *what) {
    return sequences->shape.rank == numbers->shape.rank
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "there are %zu sequences, but %zu %s",
                           sequences->shape.rank, numbers->shape.rank, what);
}
