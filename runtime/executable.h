/* A library, as the loader has read it. */
#pragma once

#include "runtime/cuda/abi.h"
#include "runtime/library.h"
#include "runtime/weights/reader.h"

typedef struct rxj_entry {
    rxj_function function; /* first, so that the public pointer leads here */
    /* Weights to a tuple of prepared values, which `call` takes after its inputs. If this is NULL,
     * `call` takes the weights themselves. */
    rxj_native *bind;
    rxj_native *call;
    const char *fingerprint; /* of what `call` takes after its inputs; NULL in ABI 2 */
    uint64_t module;         /* the source's digest if it has collectives, and else 0 */
    rxj_pack_cursor stored;  /* its weights, if the library's pack has them */
    bool is_stored_as_given;
} rxj_entry;

/* What the code of an executable lives in. */
typedef struct rxj_code_owner {
    void (*release)(void *data); /* may be NULL */
    void *data;
} rxj_code_owner;

struct rxj_executable {
    atomic_size_t references;
    const rxj_library *library; /* the level that was chosen */
    const rxj_library *first_level;
    rxj_pack store;
    rxj_code_owner owner;
    struct rxj_table_memory *tables; /* holds what the rest points to, but for the texts */

    const rxj_entry *entries;
    size_t entry_count;
    size_t helper_count; /* entries past those, for the builtins (packed/samplers.h) */
    int64_t arena_bytes;
    const void *const *constants;
    const rxj_packed *packed;
    size_t packed_count;
    const char *const *fault_messages;
    size_t fault_count;
    size_t fault_bytes; /* of an rxj_fault with room for them all */
    const char *const *timed_kernels;
    size_t timed_kernel_count;
    const rxj_cuda_code *cuda; /* NULL for the CPU */
    int device;                /* of instances that name none; or RXJ_CURRENT_DEVICE */
};

/* Zeroed memory that lasts as long as `executable`, or NULL. */
void *rxj_table_alloc(rxj_executable *executable, size_t count, size_t size);
