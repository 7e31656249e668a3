/* Sets of named tensors, and the choice of their file format. */
#include "runtime/formats/tensor_file.h"

#include "runtime/pool.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct named_tensor {
    struct named_tensor *previous;
    DLTensor tensor;
    rxj_status refusal;
    int64_t shape[RXJ_MAX_RANK];
    char name[];
} named_tensor;

struct rxj_tensors {
    named_tensor *last;
    named_tensor **in_order;
    size_t count;
};

typedef struct file_format {
    const char *extension;
    rxj_status (*read)(const char *, rxj_tensors *);
    rxj_status (*write)(const char *, const char *const *, const DLTensor *, size_t);
} file_format;

static const file_format formats[] = {
    {".npz", rxj_npz_read, rxj_npz_write},
    {".safetensors", rxj_safetensors_read, rxj_safetensors_write},
    {".json", rxj_shards_read, NULL},
};

static const file_format *format_of(const char *path) {
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < RXJ_COUNT(formats); i++)
        if (strcasecmp(extension, formats[i].extension) == 0)
            return &formats[i];
    return NULL;
}

static rxj_status unknown_format(const char *path, const char *alternative) {
    return rxj_error(RXJ_ERROR_FILE, "%s: a tensor file's name must end in .npz or .safetensors%s",
                     path, alternative);
}

rxj_status rxj_write_whole(const char *path, const char *header, size_t header_bytes,
                           const DLTensor *tensors, size_t count) {
    rxj_draft draft;
    RXJ_TRY(rxj_begin_tensor_file(path, &draft));
    bool written = rxj_write_draft(&draft, 0, header, header_bytes);
    off_t offset = (off_t)header_bytes;
    for (const DLTensor *t = tensors; written && count--; offset += rxj_tensor_bytes(t++))
        written = rxj_write_draft(&draft, offset, rxj_tensor_data(t), (size_t)rxj_tensor_bytes(t));
    return rxj_end_draft(&draft, written) ? NULL : rxj_file_error();
}

/* NULL if memory ran out. */
static named_tensor *append(rxj_tensors *tensors, const char *name) {
    size_t name_size = strlen(name) + 1;
    named_tensor *added = calloc(1, sizeof *added + name_size);
    if (!added)
        return NULL;
    added->previous = tensors->last;
    tensors->last = added;
    tensors->count++;
    memcpy(added->name, name, name_size);
    return added;
}

rxj_status rxj_tensors_add_refused(rxj_tensors *tensors, const char *name, rxj_status refusal) {
    if (rxj_status_code(refusal) == RXJ_ERROR_MEMORY)
        return refusal;
    named_tensor *added = append(tensors, name);
    if (!added)
        return rxj_first_error(rxj_out_of_memory(), refusal);
    added->tensor = (DLTensor){.device = RXJ_CPU, .shape = added->shape};
    added->refusal = refusal;
    return NULL;
}

rxj_status rxj_tensors_add(rxj_tensors *tensors, const char *name, const DLTensor *like,
                           uint64_t available, DLTensor **out) {
    int64_t bytes = rxj_tensor_bytes(like);
    if (bytes < 0)
        return rxj_error(RXJ_ERROR_FILE, "its shape is negative or too large");
    if ((uint64_t)bytes != available)
        return rxj_error(RXJ_ERROR_FILE, "its shape needs %" PRId64 " bytes, but it has %" PRIu64,
                         bytes, available);
    named_tensor *added = append(tensors, name);
    if (!added)
        return rxj_out_of_memory();
    memcpy(added->shape, like->shape, (size_t)like->ndim * sizeof *like->shape);
    added->tensor = (DLTensor){.data = rxj_allocate_aligned((size_t)bytes),
                               .device = {kDLCPU, 0},
                               .ndim = like->ndim,
                               .dtype = like->dtype,
                               .shape = added->shape};
    *out = &added->tensor;
    return added->tensor.data ? NULL : rxj_out_of_memory();
}

/* Both formats store a bool as any byte, and compiled code counts on 0 or 1. */
static void normalize_bools(const DLTensor *tensor) {
    unsigned char *bytes = tensor->data;
    int64_t count = tensor->dtype.code == RXJ_DL_BOOL ? rxj_tensor_bytes(tensor) : 0;
    for (int64_t i = 0; i < count; i++)
        bytes[i] = bytes[i] != 0;
}

static void list_in_order(rxj_tensors *tensors) {
    size_t index = tensors->count;
    for (named_tensor *at = tensors->last; at; at = at->previous)
        tensors->in_order[--index] = at;
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(named_tensor *const *)a)->name, (*(named_tensor *const *)b)->name);
}

/* Appending to an archive can give it one name twice, and programs differ in which they take. */
static rxj_status index_tensors(rxj_tensors *tensors) {
    named_tensor **all = (named_tensor **)calloc(tensors->count + 1, sizeof *all);
    if (!all)
        return rxj_out_of_memory();
    tensors->in_order = all;
    list_in_order(tensors);
    qsort((void *)all, tensors->count, sizeof *all, by_name);
    for (size_t i = 1; i < tensors->count; i++)
        if (strcmp(all[i - 1]->name, all[i]->name) == 0)
            return rxj_error(RXJ_ERROR_FILE, "it has two tensors named %s", all[i]->name);
    list_in_order(tensors);
    return NULL;
}

/* MLC's folders have their index under today's name, or under the one before. */
static bool find_tensor_cache(const char *folder, char index[PATH_MAX]) {
    static const char *const names[] = {"tensor-cache.json", "ndarray-cache.json"};
    for (size_t i = 0; i < RXJ_COUNT(names); i++)
        if (snprintf(index, PATH_MAX, "%s/%s", folder, names[i]) < PATH_MAX &&
            access(index, F_OK) == 0)
            return true;
    return false;
}

rxj_status rxj_tensors_read(const char *path, rxj_tensors **out) {
    char index[PATH_MAX];
    path = *path && find_tensor_cache(path, index) ? index : path;
    const file_format *format = format_of(path);
    if (!format)
        return unknown_format(
            path,
            ", or in .json for the index of shards; or it is a folder with a tensor-cache.json");
    rxj_tensors *tensors = calloc(1, sizeof *tensors);
    if (!tensors)
        return rxj_out_of_memory();
    rxj_status status = rxj_error_in(path, format->read(path, tensors));
    for (named_tensor *at = tensors->last; at && !status; at = at->previous)
        normalize_bools(&at->tensor);
    if (!status)
        status = rxj_error_in(path, index_tensors(tensors));
    if (status)
        rxj_tensors_release(tensors);
    else
        *out = tensors;
    return status;
}

rxj_status rxj_tensors_write(const char *path, const char *const *names, const DLTensor *tensors,
                             size_t count) {
    const file_format *format = format_of(path);
    if (!format || !format->write)
        return unknown_format(path, "");
    rxj_status status = NULL;
    for (size_t i = 0; !status && i < count; i++)
        status = rxj_error_in(names[i], rxj_tensor_check_layout(&tensors[i], RXJ_CPU));
    char resolved[PATH_MAX];
    const char *output = path;
    status = status ? status : rxj_resolve_output(&output, resolved);
    return rxj_error_in(path, status ? status : format->write(output, names, tensors, count));
}

size_t rxj_tensors_count(const rxj_tensors *tensors) {
    return tensors->count;
}

const char *rxj_tensors_name(const rxj_tensors *tensors, size_t index) {
    return tensors->in_order[index]->name;
}

const DLTensor *rxj_tensors_at(const rxj_tensors *tensors, size_t index) {
    return &tensors->in_order[index]->tensor;
}

const char *rxj_tensors_refusal(const rxj_tensors *tensors, size_t index) {
    rxj_status refusal = tensors->in_order[index]->refusal;
    return refusal ? rxj_status_message(refusal) : NULL;
}

void rxj_tensors_release(rxj_tensors *tensors) {
    if (!tensors)
        return;
    while (tensors->last) {
        named_tensor *gone = tensors->last;
        tensors->last = gone->previous;
        free(gone->tensor.data);
        rxj_status_release(gone->refusal);
        free(gone);
    }
    free((void *)tensors->in_order);
    free(tensors);
}
