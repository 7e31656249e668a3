/* numpy's .npz: a zip archive of .npy files. Each has a magic string, a version, the length of its
 * header, the header as a Python dict, and then the data. */
#include "runtime/formats/tensor_file.h"

#include "runtime/formats/zip_sink.h"
#include "runtime/pool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

static const char magic[6] = {'\x93', 'N', 'U', 'M', 'P', 'Y'};
enum { PREFIX_BYTES = 10, HEADER_CAP = 4096 };

typedef struct npy_header {
    DLTensor tensor;
    int64_t shape[RXJ_MAX_RANK];
    bool big_endian, fortran_order;
    uint64_t size; /* of all that comes before the data */
} npy_header;

static rxj_status zip_failure(zip_error_t *error) {
    return rxj_error(RXJ_ERROR_FILE, "%s", zip_error_strerror(error));
}

/* To read the file at `path`, or else to write a new archive into `sink`. */
static rxj_status open_archive(const char *path, rxj_zip_sink *sink, zip_t **out) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = sink ? zip_source_function_create(rxj_serve_zip_sink, sink, &error)
                                : zip_source_file_create(path, 0, 0, &error);
    *out = source ? zip_open_from_source(source, sink ? ZIP_TRUNCATE : ZIP_RDONLY, &error) : NULL;
    rxj_status status = *out ? NULL : zip_failure(&error);
    if (status)
        zip_source_free(source);
    zip_error_fini(&error);
    return status;
}

static rxj_status read_exactly(zip_file_t *file, void *into, uint64_t bytes) {
    zip_int64_t got = zip_fread(file, into, bytes);
    if (got < 0)
        return zip_failure(zip_file_get_error(file));
    return (uint64_t)got == bytes ? NULL : rxj_error(RXJ_ERROR_FILE, "it is cut short");
}

/* libzip compares the checksum only when a read meets the end. */
static rxj_status expect_end(zip_file_t *file) {
    char extra = 0;
    zip_int64_t got = zip_fread(file, &extra, 1);
    if (got < 0)
        return zip_failure(zip_file_get_error(file));
    return got ? rxj_error(RXJ_ERROR_FILE, "it is damaged: it runs past its size") : NULL;
}

static const char *value_of(const char *dict, const char *key) {
    const char *at = strstr(dict, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_shape(const char *at, npy_header *header) {
    if (*at++ != '(')
        return false;
    header->tensor.shape = header->shape;
    for (at += strspn(at, " "); *at != ')'; at += strspn(at, "L, ")) {
        char *end = NULL;
        int64_t size = strtoll(at, &end, 10);
        if (end == at || header->tensor.ndim == RXJ_MAX_RANK)
            return false;
        header->shape[header->tensor.ndim++] = size;
        at = end;
    }
    return true;
}

static rxj_status parse_header(const char *dict, npy_header *header) {
    char order = 0, name[8] = "";
    const char *descr = value_of(dict, "descr");
    if (sscanf(descr, "%*[\"']%c%7[^\"']", &order, name) != 2 || !strchr("<>|=", order) ||
        !rxj_dtype_find(name, RXJ_SPELLING_NUMPY, &header->tensor.dtype))
        return rxj_error(RXJ_ERROR_FILE, "its dtype %.*s is not a bool, an integer or a float",
                         (int)strcspn(descr, ",\n"), descr);
    header->big_endian = order == '>';
    const char *fortran_order = value_of(dict, "fortran_order");
    header->fortran_order = strncmp(fortran_order, "True", 4) == 0;
    if (!header->fortran_order && strncmp(fortran_order, "False", 5) != 0)
        return rxj_error(RXJ_ERROR_FILE, "its header does not say whether it is in Fortran order");
    if (!parse_shape(value_of(dict, "shape"), header))
        return rxj_error(RXJ_ERROR_FILE, "its shape is damaged, or has over %d dimensions",
                         RXJ_MAX_RANK);
    return NULL;
}

static rxj_status read_header(zip_file_t *file, npy_header *header) {
    unsigned char start[8];
    rxj_status status = read_exactly(file, start, sizeof start);
    if (status)
        return status;
    if (memcmp(start, magic, sizeof magic) != 0)
        return rxj_error(RXJ_ERROR_FILE, "it is not a numpy array");
    if (start[6] < 1 || start[6] > 3)
        return rxj_error(RXJ_ERROR_FILE, "it has version %d of numpy's format, not 1 to 3",
                         start[6]);
    uint32_t length = 0;
    size_t length_bytes = start[6] == 1 ? 2 : 4;
    char dict[HEADER_CAP] = "";
    status = read_exactly(file, &length, length_bytes);
    if (!status && length >= sizeof dict)
        status = rxj_error(RXJ_ERROR_FILE, "its header is over %d bytes long", HEADER_CAP);
    if (!status)
        status = read_exactly(file, dict, length);
    header->size = sizeof start + length_bytes + length;
    return status ? status : parse_header(dict, header);
}

static void swap_bytes(char *data, size_t bytes, size_t width) {
    for (char *element = data; element < data + bytes; element += width) {
        for (size_t i = 0; i < width / 2; i++) {
            char low = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = low;
        }
    }
}

static rxj_status to_row_major(DLTensor *tensor, size_t bytes, size_t width) {
    char *rows = rxj_allocate_aligned(bytes);
    if (!rows)
        return rxj_out_of_memory();
    for (size_t from = 0; from < bytes / width; from++) {
        size_t to = 0, rest = from;
        for (int d = 0; d < tensor->ndim; d++) {
            size_t size = (size_t)tensor->shape[d];
            to = to * size + rest % size;
            rest /= size;
        }
        memcpy(rows + to * width, (char *)tensor->data + from * width, width);
    }
    free(tensor->data);
    tensor->data = rows;
    return NULL;
}

static rxj_status read_array(zip_file_t *file, const char *name, uint64_t size,
                             rxj_tensors *tensors) {
    npy_header header = {0};
    DLTensor *tensor = NULL;
    rxj_status status = read_header(file, &header);
    size_t bytes = size - header.size;
    if (!status)
        status = rxj_tensors_add(tensors, name, &header.tensor, bytes, &tensor);
    if (!status)
        status = read_exactly(file, tensor->data, bytes);
    if (!status)
        status = expect_end(file);
    if (status)
        return status;
    size_t width = (size_t)rxj_dtype_bytes(tensor->dtype);
    if (header.big_endian)
        swap_bytes(tensor->data, bytes, width);
    return header.fortran_order ? to_row_major(tensor, bytes, width) : NULL;
}

static rxj_status read_member(zip_t *archive, zip_uint64_t index, rxj_tensors *tensors) {
    zip_stat_t about;
    zip_file_t *file =
        zip_stat_index(archive, index, 0, &about) == 0 ? zip_fopen_index(archive, index, 0) : NULL;
    if (!file)
        return zip_failure(zip_get_error(archive));
    const char *extension = strrchr(about.name, '.');
    bool is_npy = extension && strcmp(extension, ".npy") == 0;
    char *name = strndup(about.name, is_npy ? (size_t)(extension - about.name) : SIZE_MAX);
    rxj_status status = name ? rxj_error_in(name, read_array(file, name, about.size, tensors))
                             : rxj_out_of_memory();
    free(name);
    zip_fclose(file);
    return status;
}

/* Sizes are believed only as far as the file could hold them, so that a small file cannot ask for
 * much memory. Of numpy's two methods deflate packs more tightly, by at most 1032 to 1. */
static rxj_status check_sizes(zip_t *archive, const char *path) {
    struct stat file;
    if (stat(path, &file) != 0)
        return rxj_file_error();
    uint64_t left = (uint64_t)file.st_size;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        zip_stat_t about;
        if (zip_stat_index(archive, (zip_uint64_t)i, 0, &about) != 0)
            return zip_failure(zip_get_error(archive));
        bool is_numpys = about.comp_method == ZIP_CM_STORE || about.comp_method == ZIP_CM_DEFLATE;
        if (__builtin_sub_overflow(left, about.comp_size, &left) ||
            (is_numpys && about.size / 1032 > about.comp_size))
            return rxj_error(RXJ_ERROR_FILE, "%s: it is damaged: it is larger than the file",
                             about.name);
    }
    return NULL;
}

rxj_status rxj_npz_read(const char *path, rxj_tensors *tensors) {
    zip_t *archive = NULL;
    rxj_status status = open_archive(path, NULL, &archive);
    if (!status)
        status = check_sizes(archive, path);
    for (zip_int64_t i = 0; !status && i < zip_get_num_entries(archive, 0); i++)
        status = read_member(archive, (zip_uint64_t)i, tensors);
    zip_discard(archive);
    return status;
}

/* Returns the size, padded so that the data is aligned. */
static size_t format_header(const DLTensor *tensor, char header[HEADER_CAP]) {
    int size = PREFIX_BYTES;
    size += sprintf(header + size, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                    tensor->dtype.bits == 8 ? '|' : '<',
                    rxj_dtype_spell(tensor->dtype, RXJ_SPELLING_NUMPY));
    for (int d = 0; d < tensor->ndim; d++)
        size += sprintf(header + size, "%" PRId64 ", ", tensor->shape[d]);
    size += sprintf(header + size, "), }");
    size += sprintf(header + size, "%*s\n", (int)rxj_round_up(size + 1, 64) - size - 1, "");
    uint16_t length = (uint16_t)(size - PREFIX_BYTES);
    memcpy(header, magic, sizeof magic);
    header[6] = 1;
    header[7] = 0;
    memcpy(header + 8, &length, sizeof length);
    return (size_t)size;
}

/* `header` and the tensor are read when the archive is closed. */
static rxj_status add_member(zip_t *archive, const char *name, const DLTensor *tensor,
                             char *header) {
    char *member = NULL;
    if (asprintf(&member, "%s.npy", name) < 0)
        return rxj_out_of_memory();
    zip_buffer_fragment_t parts[] = {
        {(zip_uint8_t *)header, format_header(tensor, header)},
        {(zip_uint8_t *)rxj_tensor_data(tensor), (zip_uint64_t)rxj_tensor_bytes(tensor)},
    };
    zip_source_t *source = zip_source_buffer_fragment(archive, parts, parts[1].length ? 2 : 1, 0);
    zip_int64_t index = source ? zip_file_add(archive, member, source, ZIP_FL_ENC_UTF_8) : -1;
    free(member);
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0)
        return zip_failure(zip_get_error(archive));
    return NULL;
}

static rxj_status write_archive(rxj_zip_sink *sink, const char *const *names,
                                const DLTensor *tensors, size_t count) {
    char (*headers)[HEADER_CAP] = calloc(count, sizeof *headers);
    if (!headers)
        return rxj_out_of_memory();
    zip_t *archive = NULL;
    rxj_status status = open_archive(NULL, sink, &archive);
    for (size_t i = 0; !status && i < count; i++)
        status = rxj_error_in(names[i], add_member(archive, names[i], &tensors[i], headers[i]));
    if (!status && zip_close(archive) != 0)
        status = zip_failure(zip_get_error(archive));
    if (status)
        zip_discard(archive);
    free(headers);
    return status;
}

rxj_status rxj_npz_write(const char *path, const char *const *names, const DLTensor *tensors,
                         size_t count) {
    /* libzip deletes an archive without members, so that one is written by hand. */
    static const char empty_archive[22] = {'P', 'K', 5, 6};
    if (count == 0)
        return rxj_write_whole(path, empty_archive, sizeof empty_archive, NULL, 0);
    rxj_draft draft;
    RXJ_TRY(rxj_begin_tensor_file(path, &draft));
    rxj_status status = write_archive(&(rxj_zip_sink){&draft}, names, tensors, count);
    return rxj_end_draft(&draft, !status) || status ? status : rxj_file_error();
}
