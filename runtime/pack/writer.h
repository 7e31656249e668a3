/* Gathers bindings, and writes them as a pack. Tensors with equal bytes share them. */
#pragma once

#include "runtime/instance.h"

typedef struct rxj_pack_writer rxj_pack_writer;

rxj_status rxj_pack_writer_create(rxj_pack_writer **out);
void rxj_pack_writer_release(rxj_pack_writer *writer);

/* Holds on to the tensors of `bound` that it has to write. After an error, release the writer. */
rxj_status rxj_pack_add(rxj_pack_writer *writer, const char *name, const char *fingerprint,
                        const rxj_bound *bound);

/* The size of the pack so far. */
int64_t rxj_pack_bytes(const rxj_pack_writer *writer);

/* `to` is zeroed and has that size. The tensors must be on the CPU. */
void rxj_pack_copy(const rxj_pack_writer *writer, char *to);

/* Whole or not at all. `instance` is in use by the caller, and is needed only to fetch tensors from
 * its device. */
rxj_status rxj_pack_write(const rxj_pack_writer *writer, rxj_instance *instance, const char *path);
