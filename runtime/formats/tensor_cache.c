/* MLC's tensor-cache.json: its "records" are files of raw bytes, each with the records of its
 * tensors. */
#include "runtime/formats/tensor_file.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct shard {
    FILE *file;
    int64_t bytes;
} shard;

/* The index is read with all its numbers as reals. -1 for any that is no size. */
static int64_t size_of(json_t *number) {
    double value = json_is_number(number) ? json_number_value(number) : -1;
    bool is_size = value >= 0 && value <= (double)RXJ_MAX_BYTES && value == (double)(int64_t)value;
    return is_size ? (int64_t)value : -1;
}

/* In place, from the last one down. */
static void widen_bfloats(unsigned char *data, int64_t count) {
    while (count-- > 0) {
        uint16_t half = 0;
        memcpy(&half, data + count * 2, sizeof half);
        uint32_t whole = (uint32_t)half << 16;
        memcpy(data + count * 4, &whole, sizeof whole);
    }
}

static rxj_status read_record(shard from, json_t *record, const char *name, rxj_tensors *tensors) {
    const char *dtype = json_string_value(json_object_get(record, "dtype")),
               *format = json_string_value(json_object_get(record, "format"));
    json_t *dims = json_object_get(record, "shape");
    int64_t offset = size_of(json_object_get(record, "byteOffset")),
            bytes = size_of(json_object_get(record, "nbytes")), shape[RXJ_MAX_RANK];
    if (!dtype || !format || !json_is_array(dims) || json_array_size(dims) > RXJ_MAX_RANK ||
        offset < 0 || bytes < 0)
        return rxj_error(RXJ_ERROR_FILE, "its record is damaged");
    if (offset + bytes > from.bytes)
        return rxj_error(RXJ_ERROR_FILE,
                         "it lies past the end of the file, which may be cut short");
    bool narrows = strcmp(format, "f32-to-bf16") == 0;
    if (!narrows && strcmp(format, "raw") != 0)
        return rxj_error(RXJ_ERROR_FILE, "its format \"%s\" is not raw or f32-to-bf16", format);
    DLTensor like = {.ndim = (int)json_array_size(dims), .shape = shape}, *tensor = NULL;
    if (!rxj_dtype_find(dtype, RXJ_SPELLING_TVM, &like.dtype))
        return rxj_tensors_add_refused(
            tensors, name, rxj_error(RXJ_ERROR_FILE, "its dtype %s is not supported", dtype));
    for (int d = 0; d < like.ndim; d++)
        shape[d] = size_of(json_array_get(dims, (size_t)d));
    narrows &= strcmp(dtype, "float32") == 0;
    RXJ_TRY(rxj_tensors_add(tensors, name, &like, (uint64_t)bytes << narrows, &tensor));
    if (fseeko(from.file, offset, SEEK_SET) != 0 ||
        fread(tensor->data, 1, (size_t)bytes, from.file) != (size_t)bytes)
        return feof(from.file) ? rxj_error(RXJ_ERROR_FILE, "the file is cut short")
                               : rxj_file_error();
    if (narrows)
        widen_bfloats(tensor->data, bytes / 2);
    return NULL;
}

static rxj_status read_records(FILE *file, json_t *about, rxj_tensors *tensors) {
    struct stat found;
    if (fstat(fileno(file), &found) != 0)
        return rxj_file_error();
    json_t *records = json_object_get(about, "records");
    int64_t bytes = size_of(json_object_get(about, "nbytes"));
    if (!json_is_array(records) || bytes < 0)
        return rxj_error(RXJ_ERROR_FILE, "its record is damaged");
    if (bytes != found.st_size)
        return rxj_error(RXJ_ERROR_FILE, "it should have %lld bytes, but has %lld",
                         (long long)bytes, (long long)found.st_size);
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        const char *name = json_string_value(json_object_get(record, "name"));
        if (!name)
            return rxj_error(RXJ_ERROR_FILE, "its record %zu has no name", i);
        RXJ_TRY(rxj_error_in(name, read_record((shard){file, bytes}, record, name, tensors)));
    }
    return NULL;
}

static rxj_status read_shard(const char *index, const char *name, json_t *about,
                             rxj_tensors *tensors) {
    char *path = NULL;
    RXJ_TRY(rxj_shard_path(index, name, &path));
    FILE *file = fopen(path, "rbe");
    rxj_status status = file ? read_records(file, about, tensors) : rxj_file_error();
    if (file)
        fclose(file);
    free(path);
    return rxj_error_in(name, status);
}

rxj_status rxj_tensor_cache_read(const char *path, json_t *records, rxj_tensors *tensors) {
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *about = json_array_get(records, i);
        const char *name = json_string_value(json_object_get(about, "dataPath"));
        if (!name)
            return rxj_error(RXJ_ERROR_FILE, "record %zu has no \"dataPath\"", i);
        RXJ_TRY(read_shard(path, name, about, tensors));
    }
    return NULL;
}
