#include "runtime/weights/reader.h"

#include "runtime/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

rxj_status rxj_pack_is_damaged(void) {
    return rxj_error(RXJ_ERROR_FILE, "the index of its packed weights is damaged");
}

static rxj_status is_no_pack(void) {
    return rxj_error(RXJ_ERROR_FILE, "this is not a file of weights that relaxjit packed");
}

static const char *index_of(const rxj_pack_header *header) {
    return (const char *)(header + 1);
}

rxj_status rxj_pack_over(const void *bytes, int64_t size, rxj_pack *out) {
    const rxj_pack_header *header = bytes;
    if (memcmp(bytes, RXJ_PACK_MAGIC, (size_t)rxj_min(size, sizeof header->magic)) != 0)
        return is_no_pack();
    if (size < (int64_t)sizeof *header)
        return rxj_error(RXJ_ERROR_FILE, "it is cut short, within its header");
    if (header->version != RXJ_PACK_VERSION)
        return rxj_error(RXJ_ERROR_FILE,
                         "its format has version %" PRId64 ", but this runtime reads version %d",
                         header->version, RXJ_PACK_VERSION);
    if (size != header->bytes)
        return rxj_error(RXJ_ERROR_FILE, "it is %s: it has %" PRId64 " bytes instead of %" PRId64,
                         size < header->bytes ? "cut short" : "too long", size, header->bytes);
    if (header->index_bytes < 0 || header->index_bytes > size ||
        rxj_pack_data_start(header->index_bytes) > size ||
        rxj_pack_checksum(index_of(header), (size_t)header->index_bytes) != header->index_checksum)
        return rxj_pack_is_damaged();
    *out = (rxj_pack){header};
    return NULL;
}

static rxj_status map(int file, rxj_pack *out) {
    struct stat about;
    if (fstat(file, &about) != 0)
        return rxj_file_error();
    if (!S_ISREG(about.st_mode))
        return rxj_error(RXJ_ERROR_FILE, "it is not a regular file");
    if (!about.st_size)
        return rxj_error(RXJ_ERROR_FILE, "it is empty");
    void *bytes = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return rxj_file_error();
    rxj_status status = rxj_pack_over(bytes, about.st_size, out);
    if (status)
        munmap(bytes, (size_t)about.st_size);
    else
        out->mapped_bytes = (size_t)about.st_size;
    return status;
}

rxj_status rxj_pack_map(const char *path, rxj_pack *out) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a pipe would wait */
    if (file < 0)
        return rxj_file_error();
    rxj_status status = map(file, out);
    close(file);
    return status;
}

void rxj_pack_close(rxj_pack *pack) {
    if (pack->mapped_bytes)
        munmap((void *)pack->header, pack->mapped_bytes);
    *pack = (rxj_pack){0};
}

/* ---- The index ---- */

enum { MAX_DEPTH = 600 };

/* A value with no `out` is passed over. Once it has failed, every number reads as 0. */
typedef struct reader {
    const rxj_pack_header *header;
    const char *at;
    rxj_pool *pool;
    rxj_pack_tensor_maker *make;
    void *data;
    bool failed;
} reader;

static size_t bytes_left(const reader *r) {
    return r->failed ? 0 : (size_t)(index_of(r->header) + r->header->index_bytes - r->at);
}

static int64_t number(reader *r) {
    int64_t value = 0;
    r->failed = bytes_left(r) < sizeof value;
    if (!r->failed) {
        memcpy(&value, r->at, sizeof value);
        r->at += sizeof value;
    }
    return value;
}

static int64_t number_up_to(reader *r, int64_t most) {
    int64_t value = number(r);
    r->failed |= value < 0 || value > most;
    return r->failed ? 0 : value;
}

static const char *text(reader *r) {
    const char *start = r->at, *end = memchr(start, 0, bytes_left(r));
    r->failed = !end;
    r->at = end ? end + 1 : start;
    return end ? start : "";
}

static size_t sizes(reader *r, int64_t dims[RXJ_MAX_RANK]) {
    size_t rank = (size_t)number_up_to(r, RXJ_MAX_RANK);
    for (size_t d = 0; d < rank; d++)
        dims[d] = number(r);
    return rank;
}

static rxj_status tensor(reader *r, rxj_value *out) {
    int64_t dims[RXJ_MAX_RANK], start = rxj_pack_data_start(r->header->index_bytes);
    rxj_pack_tensor found = {.tensor = {.device = RXJ_CPU, .shape = dims}};
    found.tensor.dtype.code = (uint8_t)number_up_to(r, UINT8_MAX);
    found.tensor.dtype.bits = (uint8_t)number_up_to(r, UINT8_MAX);
    found.tensor.dtype.lanes = (uint16_t)number_up_to(r, UINT16_MAX);
    found.tensor.ndim = (int)sizes(r, dims);
    found.is_on_host = number_up_to(r, 1);
    found.state = number_up_to(r, INT64_MAX);
    found.offset = number_up_to(r, r->header->bytes - start);
    int64_t bytes = rxj_tensor_bytes(&found.tensor);
    r->failed |= bytes < 0 || start + found.offset + bytes > r->header->bytes ||
                 (!found.state && found.offset % RXJ_ALIGNMENT);
    found.tensor.data = found.state ? NULL : (char *)r->header + start + found.offset;
    return r->failed || !out ? NULL : r->make(r->data, &found, out);
}

static rxj_status plain_value(reader *r, int32_t kind, rxj_value *out) {
    int64_t dims[RXJ_MAX_RANK];
    rxj_value found = {kind};
    if (kind == RXJ_INTEGER || kind == RXJ_REAL)
        found.integer = number(r);
    else if (kind == RXJ_TEXT)
        found.text = text(r);
    else if (kind == RXJ_SHAPE)
        found = (rxj_value){kind, .shape = {dims, sizes(r, dims)}};
    return out ? rxj_value_keep(r->pool, &found, out) : NULL;
}

static rxj_status value(reader *r, int depth, rxj_value *out);

static rxj_status tuple(reader *r, int depth, rxj_value *out) {
    r->failed |= depth >= MAX_DEPTH;
    size_t count = (size_t)number_up_to(r, (int64_t)(bytes_left(r) / sizeof(int64_t)));
    rxj_value *fields = NULL;
    if (out) {
        RXJ_TRY(rxj_pool_take(r->pool, count * sizeof *fields, &out->owner));
        fields = memset(out->owner->payload, 0, count * sizeof *fields);
        out->owner->field_count = count;
        *out = (rxj_value){RXJ_TUPLE, out->owner, .tuple = {fields, count}};
    }
    for (size_t i = 0; i < count; i++)
        RXJ_TRY(value(r, depth + 1, fields ? &fields[i] : NULL));
    return NULL;
}

static rxj_status value(reader *r, int depth, rxj_value *out) {
    int32_t kind = (int32_t)number_up_to(r, RXJ_TEXT);
    RXJ_TRY(kind == RXJ_TUPLE    ? tuple(r, depth, out)
            : kind == RXJ_TENSOR ? tensor(r, out)
                                 : plain_value(r, kind, out));
    return r->failed ? rxj_pack_is_damaged() : NULL;
}

rxj_status rxj_pack_find(rxj_pack pack, const char *name, const char *fingerprint,
                         rxj_pack_cursor *out) {
    reader r = {pack.header, index_of(pack.header)};
    *out = (rxj_pack_cursor){pack};
    while (bytes_left(&r)) {
        bool has_name = strcmp(text(&r), name) == 0;
        if (strcmp(text(&r), fingerprint) == 0 && (has_name || !out->at))
            *out = (rxj_pack_cursor){pack, r.at, has_name};
        RXJ_TRY(value(&r, 0, NULL));
        RXJ_TRY(value(&r, 0, NULL));
    }
    return NULL;
}

rxj_status rxj_pack_read(rxj_pack_cursor *cursor, rxj_pool *pool, rxj_pack_tensor_maker *make,
                         void *data, rxj_value *out) {
    reader r = {cursor->pack.header, cursor->at, pool, make, data};
    *out = (rxj_value){0};
    rxj_status status = value(&r, 0, out);
    cursor->at = r.at;
    return status;
}
