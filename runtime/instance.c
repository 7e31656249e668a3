/* Instances: their resources, binding and calling. */
#include "runtime/instance.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {

    /* A call may use this much stack before we ask the system how much there is. */
    TRUSTED_STACK = 32 << 10,
};

/* The pool's threads spin while they wait, so two on one core would hold each other up. */
static size_t thread_count(size_t wanted) {
    cpu_set_t cores;
    size_t usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    return wanted && wanted < usable ? wanted : usable;
}

static void reset_times(rxj_instance *instance) {
    for (size_t i = 0; i < instance->executable->timed_kernel_count; i++)
        instance->times[i] = (rxj_kernel_time){.name = instance->executable->timed_kernels[i]};
}

static rxj_status acquire_resources(rxj_instance *instance, size_t threads) {
    const rxj_executable *executable = instance->executable;
    instance->env.constants = executable->constants;
    instance->env.fault = &instance->fault;
    instance->env.arena = rxj_allocate_aligned((size_t)executable->arena_bytes);
    if (!instance->env.arena)
        return rxj_error(RXJ_ERROR_MEMORY, "cannot allocate the arena's %" PRId64 " bytes",
                         executable->arena_bytes);
    instance->pool = rxj_pool_create();
    instance->bindings = calloc(executable->entry_count + 1, sizeof *instance->bindings);
    instance->times = calloc(executable->timed_kernel_count + 1, sizeof *instance->times);
    instance->threads = threads > 1 ? pthreadpool_create(threads) : NULL;
    if (!instance->pool || !instance->bindings || !instance->times ||
        (threads > 1 && !instance->threads))
        return rxj_out_of_memory();
    reset_times(instance);
    return NULL;
}

rxj_status rxj_instance_create(rxj_executable *executable, const rxj_instance_options *options,
                               rxj_instance **out) {
    rxj_instance_options chosen = {0};
    if (options && (options->size < sizeof options->size || options->size > sizeof chosen))
        return rxj_error(RXJ_ERROR_ARGUMENT, "options.size is not sizeof(rxj_instance_options)");
    if (options)
        memcpy(&chosen, options, options->size);

    rxj_instance *instance = calloc(1, sizeof *instance);
    if (!instance)
        return rxj_out_of_memory();
    atomic_fetch_add(&executable->references, 1);
    instance->executable = executable;
    rxj_status status = acquire_resources(instance, thread_count(chosen.threads));
    if (status)
        rxj_instance_release(instance);
    else
        *out = instance;
    return status;
}

void rxj_instance_release(rxj_instance *instance) {
    if (!instance)
        return;
    if (instance->bindings)
        rxj_rt_release(instance->bindings, (int64_t)instance->executable->entry_count);
    pthreadpool_destroy(instance->threads);
    rxj_pool_release(instance->pool);
    rxj_executable_release(instance->executable);
    free(instance->bindings);
    free(instance->times);
    free(instance->env.arena);
    free(instance);
}

const rxj_kernel_time *rxj_instance_kernel_time(const rxj_instance *instance, size_t index) {
    return index < instance->executable->timed_kernel_count ? &instance->times[index] : NULL;
}

int32_t rxj_call_joined(rxj_instance *instance, rxj_native *code, const rxj_value *first,
                        size_t first_count, const rxj_value *rest, size_t rest_count,
                        rxj_value *result) {
    if (rest_count == 0)
        return code(&instance->env, first, (int64_t)first_count, result);
    size_t count = first_count + rest_count;
    rxj_object *block = rxj_pool_take(instance->pool, count * sizeof *first);
    if (!block)
        return rxj_report(instance, rxj_out_of_memory());
    rxj_value *args = rxj_payload(block);
    if (first_count)
        memcpy(args, first, first_count * sizeof *first);
    memcpy(args + first_count, rest, rest_count * sizeof *rest);
    int32_t failed = code(&instance->env, args, (int64_t)count, result);
    rxj_pool_give_back(block);
    return failed;
}

static rxj_status run(rxj_instance *instance, rxj_native *code, const rxj_value *args, size_t count,
                      const rxj_value *bound, rxj_value *result) {
    instance->error = NULL;
    instance->fault = 0;
    instance->stack_floor = (uintptr_t)__builtin_frame_address(0) - TRUSTED_STACK;
    rxj_call_joined(instance, code, args, count, bound->tuple.fields, bound->tuple.count, result);
    return instance->error;
}

/* The tuple that the entry takes after its inputs. It may share data with `weights`. */
static rxj_status prepare(rxj_instance *instance, const rxj_entry *entry, const rxj_value *weights,
                          rxj_value *prepared) {
    size_t count = entry->function.weight_count;
    if (entry->bind)
        return run(instance, entry->bind, weights, count, &(rxj_value){0}, prepared);
    rxj_value all = {.kind = RXJ_TUPLE, .tuple = {weights, count}};
    return rxj_value_keep(instance->pool, &all, prepared);
}

static rxj_value *binding_of(rxj_instance *instance, const rxj_entry *entry) {
    return &instance->bindings[entry - instance->executable->entries];
}

static rxj_status bind(rxj_instance *instance, const rxj_entry *entry, const rxj_value *weights) {
    rxj_value prepared = {0};
    rxj_status status = prepare(instance, entry, weights, &prepared);
    if (!status)
        status = rxj_value_publish(instance->pool, &prepared);
    if (!status) {
        rxj_value earlier = *binding_of(instance, entry);
        *binding_of(instance, entry) = prepared;
        prepared = earlier;
    }
    rxj_value_release(&prepared);
    rxj_pool_trim(instance->pool);
    reset_times(instance);
    return status;
}

static rxj_status bind_attached(rxj_instance *instance, const rxj_entry *entry) {
    const rxj_function *function = &entry->function;
    rxj_value *weights = calloc(function->weight_count + 1, sizeof *weights);
    if (!weights)
        return rxj_out_of_memory();
    rxj_status status = NULL;
    for (size_t i = 0; !status && i < function->weight_count; i++) {
        const rxj_parameter *weight = function->parameters[function->input_count + i];
        if (weight->attached)
            weights[i] = (rxj_value){.kind = RXJ_TENSOR, .tensor = *weight->attached};
        else
            status = rxj_error(RXJ_ERROR_ARGUMENT,
                               "%s: the weight %s is not bound; bind the weights, or pass them",
                               function->name, weight->name);
    }
    if (!status)
        status = bind(instance, entry, weights);
    free(weights);
    return status;
}

static rxj_status call(rxj_instance *instance, const rxj_entry *entry, const rxj_value *args,
                       size_t count, rxj_value *result) {
    size_t inputs = entry->function.input_count;
    rxj_value passed = {0};
    const rxj_value *bound = count > inputs ? &passed : binding_of(instance, entry);
    rxj_status status = NULL;
    if (count > inputs)
        status = prepare(instance, entry, args + inputs, &passed);
    else if (bound->kind == RXJ_NONE)
        status = bind_attached(instance, entry);
    if (!status)
        status = run(instance, entry->call, args, inputs, bound, result);
    if (!status)
        status = rxj_value_publish(instance->pool, result);
    rxj_value_release(&passed);
    return status;
}

static rxj_status enter(rxj_instance *instance, const rxj_function *function) {
    const rxj_executable *executable = instance->executable;
    uintptr_t offset = (uintptr_t)function - (uintptr_t)executable->entries;
    if (offset >= executable->entry_count * sizeof(rxj_entry))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the function is not from this instance's executable");
    if (atomic_exchange(&instance->busy, true))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the instance is in use: it runs one call at a time");
    return NULL;
}

rxj_status rxj_bind(rxj_instance *instance, const rxj_function *function, const rxj_value *weights,
                    size_t weight_count) {
    rxj_status status = enter(instance, function);
    if (status)
        return status;
    if (weight_count == function->weight_count)
        status = bind(instance, (const rxj_entry *)function, weights);
    else
        status = rxj_error(RXJ_ERROR_ARGUMENT, "%s has %zu weights, but %zu are given",
                           function->name, function->weight_count, weight_count);
    atomic_store(&instance->busy, false);
    return status;
}

rxj_status rxj_call(rxj_instance *instance, const rxj_function *function, const rxj_value *args,
                    size_t arg_count, rxj_value *result) {
    rxj_value made = {0};
    rxj_status status = enter(instance, function);
    if (!status) {
        size_t inputs = function->input_count;
        if (arg_count == inputs || arg_count == inputs + function->weight_count)
            status = call(instance, (const rxj_entry *)function, args, arg_count, &made);
        else
            status = rxj_error(RXJ_ERROR_ARGUMENT,
                               "%s takes %zu inputs and %zu weights, but %zu arguments are given",
                               function->name, inputs, function->weight_count, arg_count);
        atomic_store(&instance->busy, false);
    }
    if (status)
        rxj_value_release(&made);
    *result = made;
    return status;
}
