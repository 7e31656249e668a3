/* Binding weights, and calling. */
#include "runtime/destination.h"
#include "runtime/enqueued.h"
#include "runtime/lifecycle.h"
#include "runtime/packed/packed.h"
#include "runtime/transfer.h"
#include "runtime/written.h"

#include <stdlib.h>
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

static void trust_stack(rxj_instance *instance) {
    instance->stack_floor = (uintptr_t)__builtin_frame_address(0) - TRUSTED_STACK;
}

static rxj_status run(rxj_instance *instance, rxj_native *code, const rxj_value *args, size_t count,
                      const rxj_value *tuple, rxj_value *result) {
    trust_stack(instance);
    return rxj_outcome(instance, rxj_call_joined(instance, code, args, count, tuple->tuple.fields,
                                                 tuple->tuple.count, result));
}

/* A tuple of the weights on the device, which may share their data. The caller releases it in any
 * case. */
static rxj_status gather(rxj_instance *instance, const rxj_entry *entry, const rxj_value *weights,
                         rxj_value *gathered) {
    const rxj_function *function = &entry->function;
    for (size_t i = 0; i < function->weight_count; i++) {
        const char *name = function->parameters[function->input_count + i]->name;
        RXJ_TRY(rxj_error_in(name, rxj_check_readable(instance, &weights[i])));
        RXJ_TRY(rxj_error_in(name, rxj_check_outside_arena(instance, &weights[i])));
    }
    rxj_value given = {.kind = RXJ_TUPLE, .tuple = {weights, function->weight_count}};
    RXJ_TRY(rxj_value_keep(instance->pool, &given, gathered));
    return rxj_bring(instance, instance->env.device, gathered);
}

/* Turns the gathered weights into the tuple that the entry takes after its inputs. */
static rxj_status prepare(rxj_instance *instance, const rxj_entry *entry, rxj_value *prepared) {
    if (!entry->bind)
        return NULL;
    rxj_value given = *prepared;
    *prepared = (rxj_value){0};
    rxj_status status = run(instance, entry->bind, NULL, 0, &given, prepared);
    rxj_value_release(&given);
    return status;
}

static rxj_bound *binding_of(rxj_instance *instance, const rxj_entry *entry) {
    return &instance->bindings[entry - instance->executable->entries];
}

/* Takes over `made`, which becomes the binding unless there is an error. What is then idle,
 * such as the bind step's temporaries and the weights that it packed, will not be wanted again. */
static rxj_status settle_binding(rxj_instance *instance, const rxj_entry *entry, rxj_bound made,
                                 rxj_status status) {
    rxj_reset_times(instance);
    if (status) {
        rxj_bound_release(&made);
        return status;
    }
    rxj_lock(&instance->bindings_lock);
    rxj_bound earlier = *binding_of(instance, entry);
    *binding_of(instance, entry) = made;
    rxj_unlock(&instance->bindings_lock);
    rxj_bound_release(&earlier);
    rxj_status_release(rxj_pool_trim(instance->data_pool, true)); /* too late to fail */
    return NULL;
}

/* The caller settles `*made` in any case. */
static rxj_status make_binding(rxj_instance *instance, const rxj_entry *entry,
                               const rxj_value *weights, rxj_bound *made) {
    RXJ_TRY(gather(instance, entry, weights, &made->prepared));
    RXJ_TRY(rxj_list_written(instance, &entry->function, made));
    RXJ_TRY(prepare(instance, entry, &made->prepared));
    RXJ_TRY(rxj_publish(instance, &made->prepared));
    return rxj_wait(instance);
}

static rxj_status require_alike(const rxj_instance *instance, const rxj_instance *from) {
    if (from->executable != instance->executable)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the instances are of different executables");
    if (from->env.device.device_id != instance->env.device.device_id)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the weights are on CUDA device %d, not %d",
                         from->env.device.device_id, instance->env.device.device_id);
    return NULL;
}

static rxj_status require_unwritten(const rxj_function *function) {
    for (size_t i = 0; i < function->weight_count; i++) {
        const rxj_parameter *weight = function->parameters[function->input_count + i];
        if (weight->may_be_written)
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "%s may write to the weight %s, so it takes rxj_copy_weights",
                             function->name, weight->name);
    }
    return NULL;
}

/* A binding is never changed, only replaced, so a reference to it is all that it takes. */
static rxj_status share(const rxj_instance *instance, const rxj_entry *entry, rxj_instance *from,
                        rxj_bound *shared) {
    RXJ_TRY(require_alike(instance, from));
    RXJ_TRY(require_unwritten(&entry->function));
    rxj_lock(&from->bindings_lock);
    const rxj_bound *bound = binding_of(from, entry);
    *shared = (rxj_bound){rxj_value_retain(&bound->prepared), rxj_value_retain(&bound->written)};
    rxj_unlock(&from->bindings_lock);
    if (shared->prepared.kind == RXJ_NONE)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s: the other instance has bound no weights",
                         entry->function.name);
    return NULL;
}

static rxj_status copy(rxj_instance *instance, const rxj_entry *entry, rxj_instance *from,
                       rxj_bound *made) {
    RXJ_TRY(require_alike(instance, from));
    RXJ_TRY(rxj_begin_use(from));
    return rxj_end_use(from, rxj_bound_copy(instance, binding_of(from, entry), made));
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
    rxj_bound made = {0};
    status = status ? status : make_binding(instance, entry, weights, &made);
    free(weights);
    return settle_binding(instance, entry, made, status);
}

typedef struct call {
    const rxj_entry *entry;
    const rxj_value *args, *into;
    size_t count;
    void *stream;               /* if it only enqueues */
    rxj_value gathered, passed; /* the weights among `args`: on the device, and then prepared */
    rxj_value result;
} call;

static rxj_status check_places(rxj_instance *instance, const call *c) {
    const rxj_function *function = &c->entry->function;
    for (size_t i = 0; instance->options.arena && i < function->input_count; i++)
        RXJ_TRY(rxj_error_in(function->parameters[i]->name,
                             rxj_check_outside_arena(instance, &c->args[i])));
    return c->into ? rxj_error_in("the destination",
                                  rxj_check_destination(instance, c->into, c->args, c->count))
                   : NULL;
}

static rxj_status note_host_tensor(void *found, rxj_value *value) {
    *(bool *)found |= rxj_is_on(&value->tensor, RXJ_CPU);
    return NULL;
}

/* Weights on the host are borrowed only until the call returns. */
static rxj_status finish_call(rxj_instance *instance, const call *c) {
    size_t inputs = c->entry->function.input_count;
    rxj_value weights = {.kind = RXJ_TUPLE, .tuple = {c->args + inputs, c->count - inputs}};
    bool waits = !c->stream;
    RXJ_TRY(waits ? NULL : rxj_each_tensor(&weights, note_host_tensor, &waits));
    return waits ? rxj_wait(instance) : rxj_finish_enqueued(instance);
}

static rxj_status bind_on_first_call(rxj_instance *instance, const call *c) {
    if (c->stream && !c->entry->function.weight_count && !c->entry->bind)
        return NULL;
    if (c->stream && instance->gpu->manner == RXJ_IS_CAPTURED)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s: bind it or call it once before it is captured",
                         c->entry->function.name);
    return bind_attached(instance, c->entry);
}

static rxj_status make_call(rxj_instance *instance, call *c) {
    size_t inputs = c->entry->function.input_count;
    const rxj_value *bound =
        c->count > inputs ? &c->passed : &binding_of(instance, c->entry)->prepared;
    RXJ_TRY(check_places(instance, c));
    if (c->count == inputs && bound->kind == RXJ_NONE)
        RXJ_TRY(bind_on_first_call(instance, c));
    RXJ_TRY(c->stream ? rxj_begin_enqueued(instance, bound) : NULL);
    instance->env.is_recording = instance->env.graphs == RXJ_GRAPH_CALLS;
    if (c->count > inputs) {
        RXJ_TRY(gather(instance, c->entry, c->args + inputs, &c->gathered));
        c->passed = rxj_value_retain(&c->gathered);
        RXJ_TRY(prepare(instance, c->entry, &c->passed));
    }
    instance->destination = c->into;
    RXJ_TRY(run(instance, c->entry->call, c->args, inputs, bound, &c->result));
    RXJ_TRY(c->into ? rxj_error_in("the destination", rxj_deliver(instance, c->into, &c->result))
                    : rxj_publish(instance, &c->result));
    RXJ_TRY(finish_call(instance, c));
    return c->count > inputs
               ? rxj_write_back(instance, &c->entry->function, c->args + inputs, &c->gathered)
               : NULL;
}

static rxj_status begin_call(rxj_instance *instance, void *stream) {
    RXJ_TRY(rxj_begin_use_on(instance, stream));
    rxj_pool_begin_call(instance->pool);
    rxj_pool_begin_call(instance->data_pool);
    return NULL;
}

static rxj_status enter_on(rxj_instance *instance, const rxj_function *function, void *stream) {
    const rxj_executable *executable = instance->executable;
    uintptr_t offset = (uintptr_t)function - (uintptr_t)executable->entries;
    if (offset >= executable->entry_count * sizeof(rxj_entry))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the function is not from this instance's executable");
    return begin_call(instance, stream);
}

static rxj_status enter(rxj_instance *instance, const rxj_function *function) {
    return enter_on(instance, function, NULL);
}

static rxj_status end_binding(rxj_instance *instance, const rxj_entry *entry, rxj_bound made,
                              rxj_status status) {
    status = settle_binding(instance, entry, made, rxj_clean_up_use(instance, status));
    rxj_unlock_instance(instance);
    return status;
}

rxj_status rxj_bind(rxj_instance *instance, const rxj_function *function, const rxj_value *weights,
                    size_t weight_count) {
    const rxj_entry *entry = (const rxj_entry *)function;
    rxj_bound made = {0};
    RXJ_TRY(enter(instance, function));
    rxj_status status = weight_count == function->weight_count
                            ? make_binding(instance, entry, weights, &made)
                            : rxj_error(RXJ_ERROR_ARGUMENT, "%s has %zu weights, but %zu are given",
                                        function->name, function->weight_count, weight_count);
    return end_binding(instance, entry, made, status);
}

rxj_status rxj_share_weights(rxj_instance *instance, const rxj_function *function,
                             rxj_instance *from) {
    const rxj_entry *entry = (const rxj_entry *)function;
    rxj_bound shared = {0};
    RXJ_TRY(enter(instance, function));
    rxj_status status = share(instance, entry, from, &shared);
    return end_binding(instance, entry, shared, status);
}

rxj_status rxj_copy_weights(rxj_instance *instance, const rxj_function *function,
                            rxj_instance *from) {
    const rxj_entry *entry = (const rxj_entry *)function;
    rxj_bound made = {0};
    RXJ_TRY(enter(instance, function));
    rxj_status status = copy(instance, entry, from, &made);
    return end_binding(instance, entry, made, status);
}

rxj_status rxj_written_weights(rxj_instance *instance, const rxj_function *function,
                               rxj_value *out) {
    rxj_value made = {0};
    RXJ_TRY(enter(instance, function));
    const rxj_value *written = &binding_of(instance, (const rxj_entry *)function)->written;
    rxj_status status = rxj_end_use(instance, rxj_copy_value(instance, RXJ_CPU, written, &made));
    if (status)
        rxj_value_release(&made);
    else
        *out = made;
    return status;
}

static rxj_status count_arguments(const rxj_function *function, size_t count) {
    if (count == function->input_count || count == function->input_count + function->weight_count)
        return NULL;
    return rxj_error(RXJ_ERROR_ARGUMENT,
                     "%s takes %zu inputs and %zu weights, but %zu arguments are given",
                     function->name, function->input_count, function->weight_count, count);
}

static rxj_status perform(rxj_instance *instance, call c, rxj_value *result) {
    rxj_status status = enter_on(instance, &c.entry->function, c.stream);
    if (!status) {
        status = count_arguments(&c.entry->function, c.count);
        status = rxj_end_use(instance, status ? status : make_call(instance, &c));
    }
    rxj_value_release(&c.gathered);
    rxj_value_release(&c.passed);
    if (status)
        rxj_value_release(&c.result);
    *result = c.result;
    return status;
}

rxj_status rxj_call_into(rxj_instance *instance, const rxj_function *function,
                         const rxj_value *args, size_t arg_count, const rxj_value *into,
                         rxj_value *result) {
    return perform(instance, (call){(const rxj_entry *)function, args, into, arg_count}, result);
}

rxj_status rxj_enqueue(rxj_instance *instance, const rxj_function *function, const rxj_value *args,
                       size_t arg_count, const rxj_value *into, void *stream, rxj_value *result) {
    if (stream && !instance->gpu) {
        *result = (rxj_value){0};
        return rxj_error(RXJ_ERROR_ARGUMENT, "a stream is given, but the code is for the CPU");
    }
    stream = stream || !instance->gpu ? stream : instance->gpu->own_stream;
    return perform(instance, (call){(const rxj_entry *)function, args, into, arg_count, stream},
                   result);
}

rxj_status rxj_call(rxj_instance *instance, const rxj_function *function, const rxj_value *args,
                    size_t arg_count, rxj_value *result) {
    return rxj_call_into(instance, function, args, arg_count, NULL, result);
}

static rxj_status call_builtin(rxj_instance *instance, const char *name, const rxj_value *args,
                               size_t count, rxj_value *result) {
    rxj_packed packed = {name, rxj_run_builtin, (void *)rxj_find_builtin(name)};
    for (size_t i = 0; i < count; i++)
        RXJ_TRY(rxj_check_outside_arena(instance, &args[i]));
    trust_stack(instance);
    RXJ_TRY(rxj_run_packed(instance, &packed, args, count, result));
    RXJ_TRY(rxj_publish(instance, result));
    return rxj_wait(instance);
}

rxj_status rxj_call_builtin(rxj_instance *instance, const char *name, const rxj_value *args,
                            size_t arg_count, rxj_value *result) {
    rxj_value made = {0};
    rxj_status status = rxj_builtin_parameters(name, &(const char *){0});
    status = status ? status : begin_call(instance, NULL);
    if (!status)
        status = rxj_end_use(
            instance, rxj_error_in(name, call_builtin(instance, name, args, arg_count, &made)));
    if (status)
        rxj_value_release(&made);
    *result = made;
    return status;
}

static rxj_status copy_to(rxj_instance *instance, DLDevice device, const rxj_value *value,
                          rxj_value *out) {
    rxj_value made = {0};
    RXJ_TRY(rxj_begin_use(instance));
    rxj_status status = rxj_end_use(instance, rxj_copy_value(instance, device, value, &made));
    if (status)
        rxj_value_release(&made);
    else
        *out = made;
    return status;
}

rxj_status rxj_copy_in(rxj_instance *instance, const rxj_value *value, rxj_value *out) {
    return copy_to(instance, instance->env.device, value, out);
}

rxj_status rxj_copy_out(rxj_instance *instance, const rxj_value *value, rxj_value *out) {
    return copy_to(instance, RXJ_CPU, value, out);
}
