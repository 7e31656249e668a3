/* .safetensors: the header's length in 8 bytes, a JSON header, and then the data, little-endian.
 * The tensors must cover the data exactly, so that the file can be nothing else as well. */
#include "runtime/formats/tensor_file.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char metadata_key[] = "__metadata__";

enum { HEADER_CAP = 100000000 }; /* the format's own limit */

/* The format's dtypes that no module can have. */
static const struct {
    const char *name;
    int bits;
} foreign_dtypes[] = {
    {"F4", 4},      {"F6_E2M3", 6},     {"F6_E3M2", 6},     {"F8_E4M3", 8}, {"F8_E5M2", 8},
    {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}, {"C64", 64},
};

typedef struct data_section {
    FILE *file;
    int64_t start, size;
} data_section;

/* What the header says of one tensor. */
typedef struct entry {
    const char *name, *dtype;
    json_t *shape;
    json_int_t begin, end;
} entry;

/* 0 for a name that the format does not have. */
static int bits_of(const char *name) {
    DLDataType dtype;
    for (size_t i = 0; i < RXJ_COUNT(foreign_dtypes); i++)
        if (strcmp(foreign_dtypes[i].name, name) == 0)
            return foreign_dtypes[i].bits;
    return rxj_dtype_find(name, RXJ_SPELLING_SAFETENSORS, &dtype) ? dtype.bits : 0;
}

static bool count_bits(const entry *e, uint64_t *bits) {
    *bits = 1;
    for (size_t d = 0; d < json_array_size(e->shape); d++) {
        json_t *size = json_array_get(e->shape, d);
        if (!json_is_integer(size) || json_integer_value(size) < 0 ||
            __builtin_mul_overflow(*bits, json_integer_value(size), bits))
            return false;
    }
    return !__builtin_mul_overflow(*bits, bits_of(e->dtype), bits);
}

static rxj_status read_entry(json_t *described, entry *e) {
    size_t dtype_size = 0;
    uint64_t bits = 0;
    if (json_unpack(described, "{s:s%, s:o, s:[II!]}", "dtype", &e->dtype, &dtype_size, "shape",
                    &e->shape, "data_offsets", &e->begin, &e->end) != 0 ||
        strlen(e->dtype) != dtype_size || !json_is_array(e->shape) || e->begin < 0 ||
        e->end < e->begin)
        return rxj_error(RXJ_ERROR_FILE, "its entry in the header is damaged");
    if (!bits_of(e->dtype))
        return rxj_error(RXJ_ERROR_FILE, "its dtype %s is not one of the format's", e->dtype);
    if (!count_bits(e, &bits))
        return rxj_error(RXJ_ERROR_FILE, "its shape is negative or too large");
    if (bits % 8)
        return rxj_error(RXJ_ERROR_FILE, "its elements end inside a byte");
    if (bits / 8 != (uint64_t)(e->end - e->begin))
        return rxj_error(RXJ_ERROR_FILE, "its shape needs %" PRIu64 " bytes, but it has %lld",
                         bits / 8, e->end - e->begin);
    return NULL;
}

static rxj_status check_metadata(json_t *metadata) {
    bool is_sound = json_is_null(metadata) || json_is_object(metadata);
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at))
        is_sound = is_sound && json_is_string(json_object_iter_value(at));
    return is_sound ? NULL : rxj_error(RXJ_ERROR_FILE, "it must map names to strings");
}

/* `entries` has room for them all. */
static rxj_status read_entries(json_t *header, entry *entries, size_t *count) {
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        entries[*count].name = name;
        RXJ_TRY(rxj_error_in(name, strcmp(name, metadata_key) == 0
                                       ? check_metadata(value)
                                       : read_entry(value, &entries[(*count)++])));
    }
    return NULL;
}

/* Empty tensors may share a place, and then go by name. */
static int by_place(const void *first, const void *second) {
    const entry *a = first, *b = second;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return a->end != b->end ? (a->end < b->end ? -1 : 1) : strcmp(a->name, b->name);
}

/* `entries` are in the order of their places. */
static rxj_status check_coverage(const data_section *data, const entry *entries, size_t count) {
    json_int_t covered = 0;
    for (const entry *e = entries; e < entries + count; covered = e++->end) {
        if (e > entries && e->begin < covered)
            return rxj_error(RXJ_ERROR_FILE, "%s: its data overlaps another tensor's (%s)", e->name,
                             e[-1].name);
        if (e->begin > covered)
            return rxj_error(RXJ_ERROR_FILE, "%s: the %lld bytes before it are no tensor's",
                             e->name, e->begin - covered);
        if (e->end > data->size)
            return rxj_error(RXJ_ERROR_FILE, "%s: it is cut short", e->name);
    }
    return covered == data->size ? NULL
                                 : rxj_error(RXJ_ERROR_FILE, "its last %lld bytes are no tensor's",
                                             data->size - covered);
}

/* Refuses what the format allows, but no module can take. */
static rxj_status read_type(const entry *e, DLTensor *like) {
    if (!rxj_dtype_find(e->dtype, RXJ_SPELLING_SAFETENSORS, &like->dtype))
        return rxj_error(RXJ_ERROR_FILE, "its dtype %s is not supported", e->dtype);
    if (json_array_size(e->shape) > RXJ_MAX_RANK)
        return rxj_error(RXJ_ERROR_FILE, "it has over %d dimensions", RXJ_MAX_RANK);
    like->ndim = (int)json_array_size(e->shape);
    for (int d = 0; d < like->ndim; d++)
        like->shape[d] = json_integer_value(json_array_get(e->shape, (size_t)d));
    return rxj_tensor_check_type(like);
}

static rxj_status read_tensor(const data_section *data, const entry *e, rxj_tensors *tensors) {
    int64_t dims[RXJ_MAX_RANK];
    DLTensor like = {.shape = dims}, *tensor = NULL;
    rxj_status refusal = read_type(e, &like);
    if (refusal)
        return rxj_tensors_add_refused(tensors, e->name, refusal);
    size_t bytes = (size_t)(e->end - e->begin);
    RXJ_TRY(rxj_tensors_add(tensors, e->name, &like, bytes, &tensor));
    if (fseeko(data->file, (off_t)(data->start + e->begin), SEEK_SET) != 0 ||
        fread(tensor->data, 1, bytes, data->file) != bytes)
        return feof(data->file) ? rxj_error(RXJ_ERROR_FILE, "it is cut short") : rxj_file_error();
    return NULL;
}

static rxj_status require_names(json_t *header, json_t *wanted) {
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at))
        if (!json_object_get(header, json_object_iter_key(at)))
            return rxj_error(RXJ_ERROR_FILE, "it has no tensor named %s", json_object_iter_key(at));
    return NULL;
}

static rxj_status read_tensors(const data_section *data, json_t *header, json_t *wanted,
                               rxj_tensors *tensors) {
    RXJ_TRY(require_names(header, wanted));
    entry *entries = calloc(json_object_size(header) + 1, sizeof *entries);
    if (!entries)
        return rxj_out_of_memory();
    size_t count = 0;
    rxj_status status = read_entries(header, entries, &count);
    if (!status) {
        qsort(entries, count, sizeof *entries, by_place);
        status = check_coverage(data, entries, count);
    }
    for (const entry *e = entries; !status && e < entries + count; e++)
        if (!wanted || json_object_get(wanted, e->name))
            status = rxj_error_in(e->name, read_tensor(data, e, tensors));
    free(entries);
    return status;
}

static rxj_status read_header(data_section *data, json_t **out) {
    struct stat about;
    uint64_t length = 0;
    if (fstat(fileno(data->file), &about) != 0)
        return rxj_file_error();
    if (fread(&length, sizeof length, 1, data->file) != 1 || length > HEADER_CAP ||
        (int64_t)(length + sizeof length) > about.st_size)
        return rxj_error(RXJ_ERROR_FILE, "it is not a safetensors file, or is cut short");
    data->start = (int64_t)(length + sizeof length);
    data->size = about.st_size - data->start;
    char *text = malloc(length + 1);
    if (!text)
        return rxj_out_of_memory();
    json_error_t error;
    *out = json_loadb(text, fread(text, 1, length, data->file),
                      JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    free(text);
    if (!json_is_object(*out))
        return rxj_error(RXJ_ERROR_FILE, "its header is damaged: %s",
                         *out ? "expected an object" : error.text);
    return NULL;
}

rxj_status rxj_safetensors_read_some(const char *path, json_t *wanted, rxj_tensors *tensors) {
    data_section data = {.file = fopen(path, "rbe")};
    if (!data.file)
        return rxj_file_error();
    json_t *header = NULL;
    rxj_status status = read_header(&data, &header);
    status = status ? status : read_tensors(&data, header, wanted, tensors);
    json_decref(header);
    fclose(data.file);
    return status;
}

rxj_status rxj_safetensors_read(const char *path, rxj_tensors *tensors) {
    return rxj_safetensors_read_some(path, NULL, tensors);
}

static json_t *describe(const DLTensor *tensor, json_int_t begin) {
    json_t *shape = json_array();
    for (int d = 0; shape && d < tensor->ndim; d++) {
        if (json_array_append_new(shape, json_integer(tensor->shape[d])) != 0) {
            json_decref(shape);
            return NULL;
        }
    }
    return json_pack("{s:s, s:o, s:[II]}", "dtype",
                     rxj_dtype_spell(tensor->dtype, RXJ_SPELLING_SAFETENSORS), "shape", shape,
                     "data_offsets", begin, begin + rxj_tensor_bytes(tensor));
}

static rxj_status write_with_header(const char *path, const json_t *header, const DLTensor *tensors,
                                    size_t count) {
    size_t exact = json_dumpb(header, NULL, 0, JSON_COMPACT);
    uint64_t length = (uint64_t)rxj_round_up((int64_t)exact, 8);
    char *start = exact ? malloc(sizeof length + length) : NULL;
    if (!start)
        return rxj_out_of_memory();
    memcpy(start, &length, sizeof length);
    memset(start + sizeof length, ' ', length);
    rxj_status status = json_dumpb(header, start + sizeof length, exact, JSON_COMPACT) == exact
                            ? rxj_write_whole(path, start, sizeof length + length, tensors, count)
                            : rxj_out_of_memory();
    free(start);
    return status;
}

rxj_status rxj_safetensors_write(const char *path, const char *const *names,
                                 const DLTensor *tensors, size_t count) {
    json_t *header = json_object();
    rxj_status status = header ? NULL : rxj_out_of_memory();
    json_int_t offset = 0;
    for (size_t i = 0; !status && i < count; i++) {
        if (strcmp(names[i], metadata_key) == 0)
            status = rxj_error(RXJ_ERROR_ARGUMENT, "the format reserves the name %s", metadata_key);
        else if (json_object_get(header, names[i]) ||
                 json_object_set_new(header, names[i], describe(&tensors[i], offset)) != 0)
            status = rxj_error(RXJ_ERROR_ARGUMENT, "%s: a name must be UTF-8 and unique", names[i]);
        offset += rxj_tensor_bytes(&tensors[i]);
    }
    if (!status)
        status = write_with_header(path, header, tensors, count);
    json_decref(header);
    return status;
}
