#include "runtime/duplicates.h"

#include <malloc.h>
#include <string.h>

static bool writes_weights(const rxj_function *function) {
    for (size_t i = 0; i < function->weight_count; i++)
        if (function->parameters[function->input_count + i]->may_be_written)
            return true;
    return false;
}

typedef struct search {
    const rxj_value *bound;
    rxj_value *tensor; /* NULL once it is found */
    bool has_found;
} search;

static rxj_status adopt_if_equal(void *data, rxj_value *other) {
    search *s = data;
    if (!s->tensor)
        return NULL;
    const DLTensor *own = &s->tensor->tensor;
    int64_t bytes = rxj_tensor_bytes(own);
    if (!bytes || bytes != rxj_tensor_bytes(&other->tensor) ||
        !rxj_dtype_equal(own->dtype, other->tensor.dtype) || !other->owner->storage ||
        memcmp(rxj_tensor_data(own), rxj_tensor_data(&other->tensor), (size_t)bytes) != 0)
        return NULL;
    rxj_value storage = rxj_value_retain(&(rxj_value){RXJ_STORAGE, other->owner->storage});
    rxj_value_repoint(s->tensor, storage.owner, rxj_tensor_data(&other->tensor), own->device);
    s->tensor = NULL;
    s->has_found = true;
    return NULL;
}

static rxj_status look_for(void *data, rxj_value *tensor) {
    search *s = data;
    s->tensor = tensor;
    return rxj_each_tensor(s->bound, adopt_if_equal, s);
}

void rxj_drop_duplicates(rxj_instance *instance, const rxj_entry *entry, rxj_value *prepared) {
    const rxj_executable *executable = instance->executable;
    if (instance->env.device.device_type != kDLCPU || writes_weights(&entry->function))
        return;
    search s = {0};
    for (size_t i = 0; i < executable->entry_count; i++) {
        s.bound = &instance->bindings[i].prepared;
        if (&executable->entries[i] != entry && !writes_weights(&executable->entries[i].function))
            rxj_status_release(rxj_each_tensor(prepared, look_for, &s));
    }
#ifdef __GLIBC__
    /* Its heap would keep the copies' pages, since they lie among blocks that are in use. */
    if (s.has_found) {
        rxj_status_release(rxj_pool_trim(instance->data_pool, true));
        malloc_trim(0);
    }
#endif
}
