#include "runtime/duplicates.h"

#include <string.h>

static bool writes_weights(const rxj_function *function) {
    for (size_t i = 0; i < function->weight_count; i++)
        if (function->parameters[function->input_count + i]->may_be_written)
            return true;
    return false;
}

typedef struct search {
    rxj_value *tensor;
    bool is_found;
} search;

static rxj_status adopt_if_equal(void *data, rxj_value *other) {
    search *s = data;
    const DLTensor *own = &s->tensor->tensor;
    int64_t bytes = rxj_tensor_bytes(own);
    if (s->is_found || !bytes || bytes != rxj_tensor_bytes(&other->tensor) ||
        !rxj_dtype_equal(own->dtype, other->tensor.dtype) || !other->owner->storage ||
        memcmp(rxj_tensor_data(own), rxj_tensor_data(&other->tensor), (size_t)bytes) != 0)
        return NULL;
    rxj_value storage = rxj_value_retain(&(rxj_value){RXJ_STORAGE, other->owner->storage});
    rxj_value_repoint(s->tensor, storage.owner, rxj_tensor_data(&other->tensor), own->device);
    s->is_found = true;
    return NULL;
}

static rxj_status look_in(void *bound, rxj_value *tensor) {
    return rxj_each_tensor(bound, adopt_if_equal, &(search){tensor});
}

void rxj_drop_duplicates(rxj_instance *instance, const rxj_entry *entry, rxj_value *prepared) {
    const rxj_executable *executable = instance->executable;
    if (instance->env.device.device_type != kDLCPU || writes_weights(&entry->function))
        return;
    for (size_t i = 0; i < executable->entry_count; i++)
        if (&executable->entries[i] != entry && !writes_weights(&executable->entries[i].function))
            rxj_status_release(rxj_each_tensor(prepared, look_in, &instance->bindings[i].prepared));
}
