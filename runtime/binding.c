#include "runtime/binding.h"

#include "runtime/destination.h"
#include "runtime/duplicates.h"
#include "runtime/lifecycle.h"
#include "runtime/run.h"
#include "runtime/transfer.h"
#include "runtime/weights/binding.h"
#include "runtime/written.h"

#include <stdlib.h>

rxj_status rxj_gather_weights(rxj_instance *instance, const rxj_entry *entry,
                              const rxj_value *weights, rxj_value *gathered) {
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

rxj_status rxj_prepare_weights(rxj_instance *instance, const rxj_entry *entry,
                               rxj_value *prepared) {
    if (!entry->bind)
        return NULL;
    rxj_value given = *prepared;
    *prepared = (rxj_value){0};
    rxj_status status = rxj_run(instance, entry->bind, NULL, 0, &given, prepared);
    rxj_value_release(&given);
    return status;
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
    rxj_bound earlier = *rxj_binding_of(instance, entry);
    *rxj_binding_of(instance, entry) = made;
    rxj_unlock(&instance->bindings_lock);
    rxj_bound_release(&earlier);
    rxj_status_release(rxj_pool_trim(instance->data_pool, true)); /* too late to fail */
    return NULL;
}

/* The caller settles `*made` in any case. */
static rxj_status make_binding(rxj_instance *instance, const rxj_entry *entry,
                               const rxj_value *weights, rxj_bound *made) {
    RXJ_TRY(rxj_gather_weights(instance, entry, weights, &made->prepared));
    RXJ_TRY(rxj_list_written(instance, &entry->function, made));
    RXJ_TRY(rxj_prepare_weights(instance, entry, &made->prepared));
    RXJ_TRY(rxj_publish(instance, &made->prepared));
    rxj_drop_duplicates(instance, entry, &made->prepared);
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
    const rxj_bound *bound = rxj_binding_of(from, entry);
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
    return rxj_end_use(from, rxj_bound_copy(instance, rxj_binding_of(from, entry), made));
}

static void release_executable(void *executable) {
    rxj_executable_release(executable);
}

static rxj_status take_stored(rxj_instance *instance, const rxj_entry *entry, rxj_bound *made) {
    rxj_bound given = {0};
    atomic_fetch_add(&instance->executable->references, 1);
    rxj_status status = rxj_read_binding(instance, entry->stored,
                                         (rxj_foreign){instance->executable, release_executable},
                                         entry->is_stored_as_given ? &given : made);
    if (!status && entry->is_stored_as_given)
        status = make_binding(instance, entry, given.prepared.tuple.fields, made);
    rxj_bound_release(&given);
    return status;
}

static rxj_status take_attached(rxj_instance *instance, const rxj_entry *entry, rxj_bound *made) {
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
    status = status ? status : make_binding(instance, entry, weights, made);
    free(weights);
    return status;
}

rxj_status rxj_bind_own(rxj_instance *instance, const rxj_entry *entry) {
    rxj_bound made = {0};
    rxj_status status = (entry->stored.at ? take_stored : take_attached)(instance, entry, &made);
    return settle_binding(instance, entry, made, status);
}

rxj_status rxj_bind_aside(rxj_instance *instance, const rxj_entry *entry, const rxj_value *weights,
                          rxj_bound *made) {
    RXJ_TRY(rxj_begin_call(instance, NULL));
    return rxj_end_use(instance, make_binding(instance, entry, weights, made));
}

static rxj_status enter(rxj_instance *instance, const rxj_function *function) {
    return rxj_enter_function(instance, function, NULL);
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
    rxj_status status = entry->stored.at && !weight_count ? take_stored(instance, entry, &made)
                        : weight_count == function->weight_count
                            ? make_binding(instance, entry, weights, &made)
                            : rxj_error(RXJ_ERROR_ARGUMENT, "%s has %zu weights, but %zu are given",
                                        function->name, function->weight_count, weight_count);
    return end_binding(instance, entry, made, status);
}

rxj_status rxj_bind_packed(rxj_instance *instance, const rxj_function *function, const char *path) {
    const rxj_entry *entry = (const rxj_entry *)function;
    rxj_bound made = {0};
    RXJ_TRY(enter(instance, function));
    rxj_status status = rxj_map_binding(instance, entry, path, &made);
    return end_binding(instance, entry, made, status);
}

rxj_status rxj_save_packed(rxj_instance *instance, const rxj_function *function, const char *path) {
    const rxj_entry *entry = (const rxj_entry *)function;
    RXJ_TRY(enter(instance, function));
    const rxj_bound *bound = rxj_binding_of(instance, entry);
    rxj_status status = bound->prepared.kind == RXJ_NONE ? rxj_bind_own(instance, entry) : NULL;
    return rxj_end_use(instance, status ? status : rxj_save_binding(instance, entry, bound, path));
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
    const rxj_value *written = &rxj_binding_of(instance, (const rxj_entry *)function)->written;
    rxj_status status = rxj_end_use(instance, rxj_copy_value(instance, RXJ_CPU, written, &made));
    if (status)
        rxj_value_release(&made);
    else
        *out = made;
    return status;
}
