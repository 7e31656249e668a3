/* Gathers bindings, and writes them as a pack. Tensors with equal bytes share them. */
#pragma once

#include "runtime/instance.h"

typedef struct rxj_pack_writer rxj_pack_writer;

rxj_status rxj_pack_writer_create(rxj_pack_writer **out);
void rxj_pack_writer_release(rxj_pack_writer *writer);

/* Holds on to the tensors of `bound` that it has to write. After an error, release the writer. */
rxj_status rxj_pack_add(rxj_pack_writer *writer, const char *name, const char *fingerprint,
                        const rxj_bound *bound);

/* Adds only the bytes of a tensor, which is kept or else outlives the writer. */
rxj_status rxj_pack_place(rxj_pack_writer *writer, const rxj_value *tensor, int64_t *offset);

/* The size of the pack so far. */
int64_t rxj_pack_bytes(const rxj_pack_writer *writer);

/* Gives `sink` all of the pack, in order. `instance` is in use by the caller, and is needed only to
 * fetch tensors from its device. */
typedef rxj_status rxj_pack_sink(void *data, const void *bytes, size_t size);
rxj_status rxj_pack_stream(const rxj_pack_writer *writer, rxj_instance *instance,
                           rxj_pack_sink *sink, void *data);

/* The same to a file: whole, or not at all. */
rxj_status rxj_pack_write(const rxj_pack_writer *writer, rxj_instance *instance, const char *path);
