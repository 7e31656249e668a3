/* Calling a function, or a builtin. */
#include "runtime/binding.h"
#include "runtime/destination.h"
#include "runtime/enqueued.h"
#include "runtime/lifecycle.h"
#include "runtime/packed/packed.h"
#include "runtime/ranks/joint.h"
#include "runtime/run.h"
#include "runtime/transfer.h"
#include "runtime/written.h"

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

/* Weights on the host are borrowed only until the call returns, and other ranks must hear of a
 * kernel's fault. */
static rxj_status finish_call(rxj_instance *instance, const call *c) {
    size_t inputs = c->entry->function.input_count;
    rxj_value weights = {.kind = RXJ_TUPLE, .tuple = {c->args + inputs, c->count - inputs}};
    bool waits = !c->stream || instance->joint.has_begun;
    RXJ_TRY(waits ? NULL : rxj_each_tensor(&weights, note_host_tensor, &waits));
    return waits ? rxj_wait(instance) : rxj_finish_enqueued(instance);
}

static rxj_status bind_on_first_call(rxj_instance *instance, const call *c) {
    if (c->stream && !c->entry->function.weight_count && !c->entry->bind)
        return NULL;
    if (c->stream && instance->gpu->manner == RXJ_IS_CAPTURED)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s: bind it or call it once before it is captured",
                         c->entry->function.name);
    return rxj_bind_own(instance, c->entry);
}

static rxj_status make_call(rxj_instance *instance, call *c) {
    size_t inputs = c->entry->function.input_count;
    const rxj_value *bound =
        c->count > inputs ? &c->passed : &rxj_binding_of(instance, c->entry)->prepared;
    RXJ_TRY(check_places(instance, c));
    if (c->count == inputs && bound->kind == RXJ_NONE)
        RXJ_TRY(bind_on_first_call(instance, c));
    RXJ_TRY(c->stream ? rxj_begin_enqueued(instance, bound) : NULL);
    instance->env.is_recording = instance->env.graphs == RXJ_GRAPH_CALLS;
    if (c->count > inputs) {
        RXJ_TRY(rxj_gather_weights(instance, c->entry, c->args + inputs, &c->gathered));
        c->passed = rxj_value_retain(&c->gathered);
        RXJ_TRY(rxj_prepare_weights(instance, c->entry, &c->passed));
    }
    instance->destination = c->into;
    RXJ_TRY(rxj_run(instance, c->entry->call, c->args, inputs, bound, &c->result));
    RXJ_TRY(c->into ? rxj_error_in("the destination", rxj_deliver(instance, c->into, &c->result))
                    : rxj_publish(instance, &c->result));
    RXJ_TRY(finish_call(instance, c));
    return c->count > inputs
               ? rxj_write_back(instance, &c->entry->function, c->args + inputs, &c->gathered)
               : NULL;
}

static rxj_status count_arguments(const rxj_function *function, size_t count) {
    if (count == function->input_count || count == function->input_count + function->weight_count)
        return NULL;
    return rxj_error(RXJ_ERROR_ARGUMENT,
                     "%s takes %zu inputs and %zu weights, but %zu arguments are given",
                     function->name, function->input_count, function->weight_count, count);
}

static rxj_status perform(rxj_instance *instance, call c, rxj_value *result) {
    rxj_status status = rxj_enter_function(instance, &c.entry->function, c.stream);
    if (!status) {
        status = c.entry->function.has_collectives ? rxj_join_call(instance, c.entry) : NULL;
        status = status ? status : count_arguments(&c.entry->function, c.count);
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
    rxj_trust_stack(instance);
    RXJ_TRY(rxj_run_packed(instance, &packed, args, count, result));
    RXJ_TRY(rxj_publish(instance, result));
    return rxj_wait(instance);
}

rxj_status rxj_call_builtin(rxj_instance *instance, const char *name, const rxj_value *args,
                            size_t arg_count, rxj_value *result) {
    rxj_value made = {0};
    rxj_status status = rxj_builtin_parameters(name, &(const char *){0});
    status = status ? status : rxj_begin_call(instance, NULL);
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
