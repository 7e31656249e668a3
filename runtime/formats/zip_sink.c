#include "runtime/formats/zip_sink.h"

#include <errno.h>

static zip_int64_t put(rxj_zip_sink *sink, const void *data, zip_uint64_t length) {
    if (!rxj_write_draft(sink->draft, (off_t)sink->position, data, length)) {
        zip_error_set(&sink->error, ZIP_ER_WRITE, errno);
        return -1;
    }
    sink->position += length;
    sink->size = sink->position > sink->size ? sink->position : sink->size;
    return (zip_int64_t)length;
}

static zip_int64_t seek(rxj_zip_sink *sink, void *how, zip_uint64_t length) {
    zip_int64_t position =
        zip_source_seek_compute_offset(sink->position, sink->size, how, length, &sink->error);
    if (position < 0)
        return -1;
    sink->position = (zip_uint64_t)position;
    return 0;
}

/* To what reads it, the source is an empty file. */
zip_int64_t rxj_serve_zip_sink(void *sink, void *data, zip_uint64_t length,
                               zip_source_cmd_t command) {
    rxj_zip_sink *self = sink;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE};
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE: return put(self, data, length);
    case ZIP_SOURCE_SEEK_WRITE: return seek(self, data, length);
    case ZIP_SOURCE_TELL_WRITE: return (zip_int64_t)self->position;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&self->error, data, length);
    default: return 0;
    }
}
