#include "runtime/manifest.h"

#include "runtime/cpu_features.h"
#include "runtime/packed/samplers.h"

#include <string.h>

/* Once memory has run out every number reads as 0, so the rest is read as empty. */
typedef struct reader {
    rxj_executable *executable;
    const char *at;
    void (*const *function)(void);
    bool failed;
} reader;

static int64_t number(reader *r) {
    int64_t value = 0;
    if (!r->failed) {
        memcpy(&value, r->at, sizeof value);
        r->at += sizeof value;
    }
    return value;
}

static const char *text(reader *r) {
    const char *start = r->failed ? "" : r->at;
    r->at += r->failed ? 0 : strlen(start) + 1;
    return start;
}

/* Room for the items of the list that follows. */
static void *list(reader *r, size_t item_size, size_t *count) {
    *count = (size_t)number(r);
    void *items = rxj_table_alloc(r->executable, *count, item_size);
    r->failed |= !items;
    *count = items ? *count : 0;
    return items;
}

static rxj_name_list names(reader *r) {
    size_t count = 0;
    const char **all = (const char **)list(r, sizeof *all, &count);
    for (size_t i = 0; i < count; i++)
        all[i] = text(r);
    return (rxj_name_list){all, count};
}

static DLDataType dtype(reader *r) {
    DLDataType type = {(uint8_t)number(r)};
    type.bits = (uint8_t)number(r);
    type.lanes = (uint16_t)number(r);
    return type;
}

/* It is a list of none or one. */
static const DLTensor *attached(reader *r) {
    size_t count = 0, rank = 0;
    DLTensor *tensor = list(r, sizeof *tensor, &count);
    if (!count)
        return NULL;
    tensor->data = (void *)r->executable->constants[number(r)];
    tensor->device = RXJ_CPU;
    tensor->dtype = dtype(r);
    tensor->shape = list(r, sizeof *tensor->shape, &rank);
    tensor->ndim = (int)rank;
    for (size_t d = 0; d < rank; d++)
        tensor->shape[d] = number(r);
    return tensor;
}

static const rxj_dimension *dimensions(reader *r) {
    size_t count = 0;
    rxj_dimension *dims = list(r, sizeof *dims, &count);
    for (size_t d = 0; d < count; d++) {
        dims[d].size = number(r);
        dims[d].bound = number(r);
        dims[d].text = text(r);
    }
    return dims;
}

/* A tuple's dimensions hold the aliases of its fields. */
static const rxj_parameter *const *parameters(reader *r, const rxj_dimension *aliases,
                                              size_t *count) {
    const rxj_parameter **pointers = (const rxj_parameter **)list(r, sizeof *pointers, count);
    rxj_parameter *all = rxj_table_alloc(r->executable, *count, sizeof *all);
    r->failed |= !all;
    for (size_t i = 0, field_count = 0; all && i < *count; i++) {
        rxj_parameter *parameter = &all[i];
        pointers[i] = parameter;
        parameter->name = text(r);
        parameter->kind = (int32_t)number(r);
        parameter->dtype = dtype(r);
        parameter->count = (int32_t)number(r);
        parameter->may_be_written = (int32_t)number(r);
        parameter->alias = aliases && *aliases[i].text ? aliases[i].text : NULL;
        const rxj_dimension *dims = number(r) ? dimensions(r) : NULL;
        if (parameter->kind == RXJ_TUPLE)
            parameter->fields = parameters(r, dims, &field_count);
        else
            parameter->dims = dims;
        parameter->attached = attached(r);
    }
    return pointers;
}

static void read_entry(reader *r, rxj_entry *entry) {
    size_t count = 0;
    entry->function.name = text(r);
    entry->function.input_count = (size_t)number(r);
    entry->call = (rxj_native *)*r->function++;
    entry->bind = number(r) ? (rxj_native *)*r->function++ : NULL;
    entry->function.parameters = parameters(r, NULL, &count);
    entry->function.weight_count = count - entry->function.input_count;
    entry->fingerprint = r->executable->library->abi_version >= 3 ? text(r) : NULL;
    entry->module = entry->fingerprint ? (uint64_t)number(r) : 0;
    entry->function.has_collectives = entry->module != 0;
}

static bool is_helper(const rxj_entry *entry) {
    return strncmp(entry->function.name, RXJ_HELPER_PREFIX, strlen(RXJ_HELPER_PREFIX)) == 0;
}

static rxj_cuda_code *cuda_code(reader *r) {
    size_t count = 0;
    rxj_cuda_code *code = list(r, sizeof *code, &count);
    if (!count)
        return NULL;
    code->arch = text(r);
    code->graphs = (rxj_graphs)number(r);
    code->starts_early = number(r);
    rxj_name_list kernels = names(r);
    code->kernel_names = kernels.at;
    code->kernel_count = kernels.count;
    code->open = (int32_t (*)(rxj_env *))*r->function++;
    code->wait = (int32_t (*)(rxj_env *, int64_t))*r->function++;
    return code;
}

const char *rxj_lacking_feature(const rxj_library *library) {
    reader r = {.at = library->manifest};
    for (int64_t left = number(&r); left > 0; left--) {
        const char *feature = text(&r);
        if (!rxj_cpu_has(feature))
            return feature;
    }
    return NULL;
}

rxj_status rxj_read_manifest(rxj_executable *executable, rxj_needs *out) {
    reader r = {executable, executable->library->manifest, executable->library->functions};
    names(&r); /* the CPU's features */
    out->imports = names(&r);
    out->packed = names(&r);
    rxj_name_list faults = names(&r);
    executable->fault_messages = faults.at;
    executable->fault_count = faults.count;
    executable->fault_bytes = sizeof(rxj_fault) + faults.count * sizeof(struct rxj_stray_index);
    rxj_name_list timers = names(&r);
    executable->timed_kernels = timers.at;
    executable->timed_kernel_count = timers.count;
    executable->arena_bytes = number(&r);
    executable->cuda = out->cuda = cuda_code(&r);
    rxj_entry *entries = list(&r, sizeof *entries, &executable->entry_count);
    for (size_t i = 0; i < executable->entry_count; i++)
        read_entry(&r, &entries[i]);
    executable->entries = entries;
    for (; executable->entry_count && is_helper(&entries[executable->entry_count - 1]);
         executable->entry_count--)
        executable->helper_count++;
    return r.failed ? rxj_out_of_memory() : NULL;
}
