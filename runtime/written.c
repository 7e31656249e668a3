#include "runtime/written.h"

#include "runtime/transfer.h"

static rxj_status take_own_data(void *data, rxj_value *kept) {
    rxj_instance *instance = data;
    const rxj_object *storage = kept->owner->storage;
    return storage && !storage->published ? NULL
                                          : rxj_copy_tensor(instance, instance->env.device, kept);
}

rxj_status rxj_list_written(rxj_instance *instance, const rxj_function *function,
                            rxj_bound *bound) {
    const rxj_parameter *const *weights = function->parameters + function->input_count;
    for (size_t i = 0; i < function->weight_count; i++)
        if (weights[i]->may_be_written)
            RXJ_TRY(rxj_each_tensor(&bound->prepared.tuple.fields[i], take_own_data, instance));
    RXJ_TRY(rxj_value_keep(instance->pool, &bound->prepared, &bound->written));
    rxj_value *fields = bound->written.owner->payload;
    for (size_t i = 0; i < function->weight_count; i++)
        if (!weights[i]->may_be_written)
            rxj_value_release(&fields[i]);
    return NULL;
}

static rxj_status copy_back(rxj_instance *instance, const rxj_value *given, const rxj_value *copy) {
    if (given->kind == RXJ_TENSOR && !rxj_is_on(&given->tensor, instance->env.device)) {
        RXJ_TRY(rxj_copy_data(instance, rxj_tensor_data(&given->tensor), RXJ_CPU, &copy->tensor));
        return rxj_wait(instance);
    }
    for (size_t i = 0; given->kind == RXJ_TUPLE && i < given->tuple.count; i++)
        RXJ_TRY(copy_back(instance, &given->tuple.fields[i], &copy->tuple.fields[i]));
    return NULL;
}

rxj_status rxj_write_back(rxj_instance *instance, const rxj_function *function,
                          const rxj_value *given, const rxj_value *gathered) {
    for (size_t i = 0; i < function->weight_count; i++)
        if (function->parameters[function->input_count + i]->may_be_written)
            RXJ_TRY(copy_back(instance, &given[i], &gathered->tuple.fields[i]));
    return NULL;
}

typedef struct move {
    rxj_instance *instance;
    rxj_value *prepared;
    const rxj_object *from;
    rxj_object *to;
} move;

static rxj_status follow(void *data, rxj_value *kept) {
    const move *m = data;
    if (kept->owner->storage != m->from)
        return NULL;
    const char *start = rxj_tensor_data(&kept->tensor);
    ptrdiff_t offset = start - (const char *)m->from->payload;
    rxj_value held = rxj_value_retain(&(rxj_value){.owner = m->to});
    rxj_value_repoint(kept, held.owner, (char *)m->to->payload + offset, kept->tensor.device);
    return NULL;
}

static rxj_status copy_and_follow(void *data, rxj_value *kept) {
    move *m = data;
    m->from = kept->owner->storage;
    RXJ_TRY(rxj_copy_tensor(m->instance, kept->tensor.device, kept));
    m->to = kept->owner->storage;
    m->to->published = true;
    return rxj_each_tensor(m->prepared, follow, m);
}

rxj_status rxj_bound_copy(rxj_instance *instance, const rxj_bound *from, rxj_bound *made) {
    RXJ_TRY(rxj_value_keep(instance->pool, &from->prepared, &made->prepared));
    RXJ_TRY(rxj_value_keep(instance->pool, &from->written, &made->written));
    RXJ_TRY(rxj_each_tensor(&made->written, copy_and_follow, &(move){instance, &made->prepared}));
    return rxj_wait(instance);
}

void rxj_bound_release(rxj_bound *bound) {
    rxj_value_release(&bound->prepared);
    rxj_value_release(&bound->written);
}
