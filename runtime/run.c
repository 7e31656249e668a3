#include "runtime/run.h"

#include "runtime/lifecycle.h"

#include <string.h>

/* A call may use this much stack before we ask the system how much there is. */
enum { TRUSTED_STACK = 32 << 10 };

int32_t rxj_call_joined(rxj_instance *instance, rxj_native *code, const rxj_value *first,
                        size_t first_count, const rxj_value *rest, size_t rest_count,
                        rxj_value *result) {
    if (rest_count == 0)
        return code(&instance->env, first, (int64_t)first_count, result);
    size_t count = first_count + rest_count;
    rxj_object *block = NULL;
    if (rxj_report(instance, rxj_pool_take(instance->pool, count * sizeof *first, &block)))
        return 1;
    rxj_value *args = block->payload;
    if (first_count)
        memcpy(args, first, first_count * sizeof *first);
    memcpy(args + first_count, rest, rest_count * sizeof *rest);
    int32_t failed = code(&instance->env, args, (int64_t)count, result);
    rxj_pool_give_back(block);
    return failed;
}

void rxj_trust_stack(rxj_instance *instance) {
    instance->stack_floor = (uintptr_t)__builtin_frame_address(0) - TRUSTED_STACK;
}

rxj_status rxj_run(rxj_instance *instance, rxj_native *code, const rxj_value *args, size_t count,
                   const rxj_value *tuple, rxj_value *result) {
    rxj_trust_stack(instance);
    return rxj_outcome(instance, rxj_call_joined(instance, code, args, count, tuple->tuple.fields,
                                                 tuple->tuple.count, result));
}

rxj_status rxj_begin_call(rxj_instance *instance, void *stream) {
    RXJ_TRY(rxj_begin_use_on(instance, stream));
    rxj_pool_begin_call(instance->pool);
    rxj_pool_begin_call(instance->data_pool);
    return NULL;
}

rxj_status rxj_enter_function(rxj_instance *instance, const rxj_function *function, void *stream) {
    const rxj_executable *executable = instance->executable;
    uintptr_t offset = (uintptr_t)function - (uintptr_t)executable->entries;
    if (offset >= executable->entry_count * sizeof(rxj_entry))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the function is not from this instance's executable");
    return rxj_begin_call(instance, stream);
}
