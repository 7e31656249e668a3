/* Finds bindings in a pack. Their tensors stay where they are. */
#pragma once

#include "runtime/value.h"
#include "runtime/weights/format.h"

/* A pack whose header and index are sound. */
typedef struct rxj_pack {
    const rxj_pack_header *header;
    size_t mapped_bytes; /* 0 unless it is a file's */
} rxj_pack;

/* `bytes` are aligned to RXJ_ALIGNMENT, and outlive the pack. */
rxj_status rxj_pack_over(const void *bytes, int64_t size, rxj_pack *out);
rxj_status rxj_pack_map(const char *path, rxj_pack *out);
void rxj_pack_close(rxj_pack *pack);

/* Where a section's two values begin. */
typedef struct rxj_pack_cursor {
    rxj_pack pack;
    const char *at; /* NULL if there is no such section */
    bool has_name;
} rxj_pack_cursor;

/* The section that has `fingerprint`. Of several, the one called `name`, or else the first. */
rxj_status rxj_pack_find(rxj_pack pack, const char *name, const char *fingerprint,
                         rxj_pack_cursor *out);

/* A tensor as the index describes it: on the CPU, and in the pack unless it has a state. */
typedef struct rxj_pack_tensor {
    DLTensor tensor;
    bool is_on_host;
    int64_t state, offset;
} rxj_pack_tensor;

/* Makes a kept value of one. `*out` is released in any case. */
typedef rxj_status rxj_pack_tensor_maker(void *data, const rxj_pack_tensor *found, rxj_value *out);

/* Reads the next value. The caller releases `*out` in any case. */
rxj_status rxj_pack_read(rxj_pack_cursor *cursor, rxj_pool *pool, rxj_pack_tensor_maker *make,
                         void *data, rxj_value *out);

rxj_status rxj_pack_is_damaged(void);
