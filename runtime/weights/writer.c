#include "runtime/weights/writer.h"

#include "runtime/files.h"
#include "runtime/transfer.h"
#include "runtime/weights/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Some of the data. */
typedef struct piece {
    struct piece *next;
    rxj_value value;
    int64_t offset, bytes;
} piece;

struct rxj_pack_writer {
    FILE *stream; /* of the index */
    char *index;
    size_t index_bytes;
    int64_t data_bytes;
    piece *first, **last;
};

rxj_status rxj_pack_writer_create(rxj_pack_writer **out) {
    rxj_pack_writer *w = calloc(1, sizeof *w);
    FILE *stream = w ? open_memstream(&w->index, &w->index_bytes) : NULL;
    if (!stream) {
        free(w);
        return rxj_out_of_memory();
    }
    w->stream = stream;
    w->last = &w->first;
    *out = w;
    return NULL;
}

void rxj_pack_writer_release(rxj_pack_writer *writer) {
    if (!writer)
        return;
    while (writer->first) {
        piece *gone = writer->first;
        writer->first = gone->next;
        rxj_value_release(&gone->value);
        free(gone);
    }
    fclose(writer->stream);
    free(writer->index);
    free(writer);
}

/* ---- The index ---- */

static void number(const rxj_pack_writer *w, int64_t value) {
    fwrite(&value, sizeof value, 1, w->stream);
}

static void text(const rxj_pack_writer *w, const char *value) {
    fwrite(value, strlen(value) + 1, 1, w->stream);
}

static void sizes(const rxj_pack_writer *w, const int64_t *dims, size_t rank) {
    number(w, (int64_t)rank);
    for (size_t d = 0; d < rank; d++)
        number(w, dims[d]);
}

static bool has_same_bytes(const piece *earlier, const DLTensor *tensor, int64_t bytes) {
    return earlier->bytes == bytes && rxj_is_on(&earlier->value.tensor, RXJ_CPU) &&
           rxj_is_on(tensor, RXJ_CPU) &&
           memcmp(rxj_tensor_data(&earlier->value.tensor), rxj_tensor_data(tensor),
                  (size_t)bytes) == 0;
}

rxj_status rxj_pack_place(rxj_pack_writer *writer, const rxj_value *tensor, int64_t *offset) {
    int64_t bytes = rxj_tensor_bytes(&tensor->tensor);
    *offset = 0;
    if (!bytes)
        return NULL;
    for (const piece *earlier = writer->first; earlier; earlier = earlier->next) {
        *offset = earlier->offset;
        if (has_same_bytes(earlier, &tensor->tensor, bytes))
            return NULL;
    }
    piece *added = malloc(sizeof *added);
    if (!added)
        return rxj_out_of_memory();
    *offset = rxj_round_up(writer->data_bytes, RXJ_ALIGNMENT);
    *added = (piece){NULL, rxj_value_retain(tensor), *offset, bytes};
    *writer->last = added;
    writer->last = &added->next;
    writer->data_bytes = *offset + bytes;
    return NULL;
}

typedef struct state_search {
    const rxj_value *sought;
    int64_t seen, state, offset;
} state_search;

static rxj_status try_state(void *data, rxj_value *written) {
    state_search *search = data;
    search->seen++;
    if (written->owner->storage == search->sought->owner->storage) {
        search->state = search->seen;
        search->offset =
            rxj_tensor_data(&search->sought->tensor) - rxj_tensor_data(&written->tensor);
    }
    return NULL;
}

static rxj_status tensor(rxj_pack_writer *w, const rxj_value *kept, const rxj_value *states) {
    const DLTensor *t = &kept->tensor;
    state_search search = {kept};
    RXJ_TRY(rxj_each_tensor(states, try_state, &search));
    RXJ_TRY(search.state ? NULL : rxj_pack_place(w, kept, &search.offset));
    number(w, t->dtype.code);
    number(w, t->dtype.bits);
    number(w, t->dtype.lanes);
    sizes(w, t->shape, (size_t)t->ndim);
    number(w, rxj_is_on(t, RXJ_CPU));
    number(w, search.state);
    number(w, search.offset);
    return NULL;
}

static rxj_status value(rxj_pack_writer *w, const rxj_value *kept, const rxj_value *states) {
    number(w, kept->kind);
    switch (kept->kind) {
    case RXJ_NONE: return NULL;
    case RXJ_INTEGER:
    case RXJ_REAL: number(w, kept->integer); return NULL;
    case RXJ_TEXT: text(w, kept->text); return NULL;
    case RXJ_SHAPE: sizes(w, kept->shape.dims, kept->shape.rank); return NULL;
    case RXJ_TENSOR: return tensor(w, kept, states);
    case RXJ_TUPLE:
        number(w, (int64_t)kept->tuple.count);
        for (size_t i = 0; i < kept->tuple.count; i++)
            RXJ_TRY(value(w, &kept->tuple.fields[i], states));
        return NULL;
    default:
        return rxj_error(RXJ_ERROR_ARGUMENT, "a weight is %s, which a file cannot hold",
                         rxj_kind_name(kept->kind));
    }
}

rxj_status rxj_pack_add(rxj_pack_writer *writer, const char *name, const char *fingerprint,
                        const rxj_bound *bound) {
    text(writer, name);
    text(writer, fingerprint);
    RXJ_TRY(value(writer, &bound->written, &(rxj_value){0}));
    RXJ_TRY(value(writer, &bound->prepared, &bound->written));
    return fflush(writer->stream) != 0 || ferror(writer->stream) ? rxj_out_of_memory() : NULL;
}

/* ---- The whole ---- */

static int64_t data_start(const rxj_pack_writer *w) {
    return rxj_pack_data_start((int64_t)w->index_bytes);
}

int64_t rxj_pack_bytes(const rxj_pack_writer *writer) {
    return data_start(writer) + writer->data_bytes;
}

static rxj_pack_header header_of(const rxj_pack_writer *w) {
    rxj_pack_header header = {.version = RXJ_PACK_VERSION,
                              .bytes = rxj_pack_bytes(w),
                              .index_bytes = (int64_t)w->index_bytes,
                              .index_checksum = rxj_pack_checksum(w->index, w->index_bytes)};
    memcpy(header.magic, RXJ_PACK_MAGIC, sizeof header.magic);
    return header;
}

typedef struct stream {
    rxj_pack_sink *sink;
    void *data;
    int64_t done;
} stream;

/* What lies before `offset` is padding. */
static rxj_status put(stream *s, int64_t offset, const void *bytes, int64_t size) {
    static const char zeros[RXJ_ALIGNMENT];
    RXJ_TRY(offset > s->done ? s->sink(s->data, zeros, (size_t)(offset - s->done)) : NULL);
    s->done = offset + size;
    return size ? s->sink(s->data, bytes, (size_t)size) : NULL;
}

/* One at a time, so that the host needs room only for the largest. */
static rxj_status put_from_device(stream *s, int64_t offset, rxj_instance *instance,
                                  const piece *p) {
    void *fetched = malloc((size_t)p->bytes);
    if (!fetched)
        return rxj_out_of_memory();
    rxj_status status = rxj_copy_data(instance, fetched, RXJ_CPU, &p->value.tensor);
    status = rxj_first_error(status, rxj_wait(instance));
    status = status ? status : put(s, offset, fetched, p->bytes);
    free(fetched);
    return status;
}

rxj_status rxj_pack_stream(const rxj_pack_writer *writer, rxj_instance *instance,
                           rxj_pack_sink *sink, void *data) {
    rxj_pack_header header = header_of(writer);
    stream s = {sink, data};
    RXJ_TRY(put(&s, 0, &header, sizeof header));
    RXJ_TRY(put(&s, sizeof header, writer->index, header.index_bytes));
    RXJ_TRY(put(&s, data_start(writer), NULL, 0));
    for (const piece *p = writer->first; p; p = p->next) {
        int64_t offset = data_start(writer) + p->offset;
        RXJ_TRY(rxj_is_on(&p->value.tensor, RXJ_CPU)
                    ? put(&s, offset, rxj_tensor_data(&p->value.tensor), p->bytes)
                    : put_from_device(&s, offset, instance, p));
    }
    return NULL;
}

typedef struct output {
    rxj_draft draft;
    off_t size;
} output;

static rxj_status add_to_draft(void *data, const void *bytes, size_t size) {
    output *file = data;
    bool is_written = rxj_write_draft(&file->draft, file->size, bytes, size);
    file->size += (off_t)size;
    return is_written ? NULL : rxj_file_error();
}

/* The data has no checksum, so it must be on the disk before the file has its name. */
static rxj_status write_file(const rxj_pack_writer *w, rxj_instance *instance, const char *path) {
    char resolved[PATH_MAX];
    output file = {0};
    RXJ_TRY(rxj_resolve_output(&path, resolved));
    RXJ_TRY(rxj_begin_tensor_file(path, &file.draft));
    rxj_status status = rxj_pack_stream(w, instance, add_to_draft, &file);
    if (!status && fdatasync(file.draft.file) != 0)
        status = rxj_file_error();
    return rxj_end_draft(&file.draft, !status) || status ? status : rxj_file_error();
}

rxj_status rxj_pack_write(const rxj_pack_writer *writer, rxj_instance *instance, const char *path) {
    return rxj_error_in(path, write_file(writer, instance, path));
}
