/* The functions that compiled code calls, as runtime/abi.h declares them. */
#include "runtime/transfer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    STACK_RESERVE = 256 << 10, /* for the deepest function, its kernels and the error */
};

int32_t rxj_rt_fail(rxj_env *env, const char *where, const char *format, int64_t a, int64_t b) {
    const char *first = strstr(format, "{}");
    const char *second = first ? strstr(first + 2, "{}") : NULL;
    rxj_status status;
    if (second)
        status =
            rxj_error(RXJ_ERROR_ARGUMENT, "%.*s%" PRId64 "%.*s%" PRId64 "%s", (int)(first - format),
                      format, a, (int)(second - first - 2), first + 2, b, second + 2);
    else if (first)
        status = rxj_error(RXJ_ERROR_ARGUMENT, "%.*s%" PRId64 "%s", (int)(first - format), format,
                           a, first + 2);
    else
        status = rxj_error(RXJ_ERROR_ARGUMENT, "%s", format);
    return rxj_report(rxj_instance_of(env), rxj_error_in(where, status));
}

void rxj_rt_locate(rxj_env *env, const char *where) {
    rxj_instance *instance = rxj_instance_of(env);
    instance->error = rxj_error_in(where, instance->error);
}

int32_t rxj_rt_check_fault(rxj_env *env) {
    rxj_instance *instance = rxj_instance_of(env);
    int32_t number = instance->fault->number;
    if (!number)
        return 0;
    instance->fault->number = 0;
    const char *const *messages = instance->executable->fault_messages;
    if (number > 0)
        return rxj_report(instance, rxj_error(RXJ_ERROR_ARGUMENT, "%s", messages[number - 1]));
    const struct rxj_stray_index *stray = &instance->fault->strays[-number - 1];
    return rxj_rt_fail(env, messages[-number - 1], RXJ_STRAY_FORMAT, stray->index, stray->extent);
}

static rxj_status expect_dims(const int64_t *dims, int64_t rank, const rxj_expectation *expected) {
    if (expected->count >= 0 && rank != expected->count)
        return rxj_error(RXJ_ERROR_ARGUMENT, "expected %" PRId64 " dimensions, found %" PRId64,
                         expected->count, rank);
    for (int64_t i = 0; i < expected->count; i++)
        if (expected->dims[i] >= 0 && dims[i] != expected->dims[i])
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "dimension %" PRId64 " should be %" PRId64 ", but is %" PRId64, i,
                             expected->dims[i], dims[i]);
    return NULL;
}

static rxj_status expect_tensor(const DLTensor *tensor, DLDevice device,
                                const rxj_expectation *expected) {
    DLDataType dtype = {(uint8_t)expected->dtype_code, (uint8_t)expected->dtype_bits, 1};
    if (expected->dtype_code >= 0 && !rxj_dtype_equal(tensor->dtype, dtype))
        return rxj_error(RXJ_ERROR_ARGUMENT, "expected %s, found %s", rxj_dtype_name(dtype),
                         rxj_dtype_name(tensor->dtype));
    rxj_status status = rxj_tensor_check_layout(tensor, device);
    return status ? status : expect_dims(tensor->shape, tensor->ndim, expected);
}

static rxj_status expect(const rxj_value *value, DLDevice device, const rxj_expectation *expected) {
    if (value->kind != expected->kind)
        return rxj_error(RXJ_ERROR_ARGUMENT, "expected %s, found %s",
                         rxj_kind_name((int32_t)expected->kind), rxj_kind_name(value->kind));
    if (value->kind == RXJ_TENSOR)
        return expect_tensor(&value->tensor, device, expected);
    if (value->kind == RXJ_SHAPE)
        return expect_dims(value->shape.dims, (int64_t)value->shape.rank, expected);
    if (value->kind == RXJ_TUPLE && expected->count >= 0 &&
        value->tuple.count != (size_t)expected->count)
        return rxj_error(RXJ_ERROR_ARGUMENT, "expected %" PRId64 " fields, found %zu",
                         expected->count, value->tuple.count);
    return NULL;
}

int32_t rxj_rt_expect(rxj_env *env, const char *where, const rxj_value *value,
                      const rxj_expectation *expected) {
    return rxj_report(rxj_instance_of(env),
                      rxj_error_in(where, expect(value, env->device, expected)));
}

int32_t rxj_rt_check_stack(rxj_env *env) {
    rxj_instance *instance = rxj_instance_of(env);
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (here > instance->stack_floor)
        return 0;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return rxj_report(instance, rxj_out_of_memory());
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    instance->stack_floor = (uintptr_t)lowest + STACK_RESERVE;
    if (here > instance->stack_floor)
        return 0;
    return rxj_report(instance,
                      rxj_error(RXJ_ERROR_MEMORY,
                                "the recursion is too deep for this thread's %zu KiB of stack",
                                size >> 10));
}

int32_t rxj_rt_storage(rxj_env *env, int64_t bytes, rxj_value *out) {
    return rxj_report(rxj_instance_of(env),
                      rxj_storage_create(rxj_instance_of(env), env->device, bytes, out));
}

int32_t rxj_rt_set_apart(rxj_env *env, const void *written, int64_t written_bytes, void **read,
                         int64_t read_bytes, rxj_value *copy) {
    int64_t distance = (intptr_t)*read - (intptr_t)written;
    if (rxj_max(distance, 0) >= rxj_min(distance + read_bytes, written_bytes))
        return 0;
    if (rxj_rt_storage(env, read_bytes, copy))
        return 1;
    DLTensor bytes = {*read, env->device, 1, {kDLUInt, 8, 1}, &read_bytes};
    *read = copy->tensor.data;
    return rxj_report(rxj_instance_of(env),
                      rxj_copy_data(rxj_instance_of(env), *read, env->device, &bytes));
}

int32_t rxj_rt_frame(rxj_env *env, int64_t bytes, rxj_value *out) {
    rxj_instance *instance = rxj_instance_of(env);
    rxj_object *block = NULL;
    if (rxj_report(instance, rxj_pool_take(instance->pool, (size_t)bytes, &block)))
        return 1;
    *out = rxj_storage_value(block, block->payload, bytes);
    return 0;
}

int32_t rxj_rt_keep(rxj_env *env, const rxj_value *value, rxj_value *out) {
    return rxj_report(rxj_instance_of(env), rxj_value_keep(rxj_instance_of(env)->pool, value, out));
}

void rxj_rt_release(rxj_value *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (values[i].owner)
            rxj_value_release(&values[i]);
}

int32_t rxj_rt_invoke(rxj_env *env, const rxj_value *closure, const rxj_value *args, int64_t count,
                      rxj_value *result) {
    const rxj_value *fields = closure->tuple.fields;
    rxj_native *code = NULL;
    memcpy((void *)&code, &fields[0].integer, sizeof code);
    return rxj_call_joined(rxj_instance_of(env), code, args, (size_t)count, fields + 1,
                           closure->tuple.count - 1, result);
}

int32_t rxj_rt_loop(rxj_native *turn, rxj_env *env, const rxj_value *args, int64_t count,
                    rxj_value *result) {
    int32_t failed = turn(env, args, count, result);
    while (!failed && result->kind == RXJ_NEXT_TURN) {
        rxj_value next = *result;
        *result = (rxj_value){0};
        failed = turn(env, next.tuple.fields, (int64_t)next.tuple.count, result);
        rxj_value_release(&next);
    }
    return failed;
}

int64_t rxj_rt_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void rxj_rt_record(rxj_env *env, int64_t kernel, int64_t start) {
    rxj_kernel_time *time = &rxj_instance_of(env)->times[kernel];
    time->calls++;
    time->nanoseconds += (uint64_t)(rxj_rt_clock() - start);
}

void rxj_rt_record_work(rxj_env *env, int64_t kernel, int64_t flops, int64_t bytes) {
    rxj_kernel_time *time = &rxj_instance_of(env)->times[kernel];
    time->flops += (double)flops;
    time->bytes += (double)bytes;
}

#define SYMBOL(function) {#function, (void (*)(void))(function)}

const rxj_symbol rxj_runtime_symbols[] = {
    SYMBOL(rxj_rt_fail),
    SYMBOL(rxj_rt_check_fault),
    SYMBOL(rxj_rt_expect),
    SYMBOL(rxj_rt_check_stack),
    SYMBOL(rxj_rt_storage),
    SYMBOL(rxj_rt_keep),
    SYMBOL(rxj_rt_release),
    SYMBOL(rxj_rt_invoke),
    SYMBOL(rxj_rt_parallel),
    SYMBOL(rxj_rt_clock),
    SYMBOL(rxj_rt_record),
    SYMBOL(rxj_rt_result_storage),
    SYMBOL(rxj_rt_check_cuda),
    SYMBOL(rxj_rt_check_wait),
    SYMBOL(rxj_rt_prepare),
    SYMBOL(rxj_rt_queue),
    SYMBOL(rxj_rt_graph),
    SYMBOL(rxj_rt_packed),
    SYMBOL(rxj_rt_call),
    SYMBOL(rxj_rt_set_apart),
    SYMBOL(rxj_rt_frame),
    SYMBOL(rxj_rt_record_work),
    SYMBOL(rxj_rt_locate),
    SYMBOL(rxj_rt_queue_kernel),
    SYMBOL(rxj_rt_queue_packed),
    SYMBOL(rxj_rt_require_host),
    SYMBOL(rxj_rt_matmul),
    SYMBOL(rxj_rt_loop),
    {NULL, NULL},
};
