/* A pack: bindings as a function's code takes them, in a form that is used where it lies.
 *
 * It is a header, an index and the tensors' data. The index is sections, written as a manifest is:
 *
 *   section = name fingerprint value(written) value(prepared)
 *   value   = kind (nothing | integer | real | text | list(size) | list(value) | tensor)
 *   tensor  = code bits lanes list(size) is_on_host state offset
 *
 * The two values are those of an rxj_bound. A tensor's `state` is 0 if its bytes are at `offset` in
 * the data. Else it lies in that tensor of `written`, counted from 1, at that offset. */
#pragma once

#include "runtime/dtype.h"

#define RXJ_PACK_MAGIC "rxjpack\n"
enum { RXJ_PACK_VERSION = 1 };

typedef struct rxj_pack_header {
    char magic[8];
    int64_t version;
    int64_t bytes; /* of the whole pack */
    int64_t index_bytes;
    uint64_t index_checksum;
} rxj_pack_header;

static inline int64_t rxj_pack_data_start(int64_t index_bytes) {
    return rxj_round_up((int64_t)sizeof(rxj_pack_header) + index_bytes, RXJ_ALIGNMENT);
}

/* FNV-1a. */
static inline uint64_t rxj_pack_checksum(const char *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3;
    return hash;
}
