/* Our values from tvm-ffi's, and back. */
#pragma once

#include "runtime/ffi/abi.h"

typedef struct rxj_ffi_exchange {
    const rxj_ffi *ffi;
    rxj_executable *executable;      /* whose opaque values these are */
    struct rxj_ffi_scratch *scratch; /* what the imported values need */
} rxj_ffi_exchange;

/* `*out` borrows from `given`, and lasts until the exchange ends. `parameter` may be NULL. */
rxj_status rxj_ffi_import(rxj_ffi_exchange *x, const rxj_ffi_any *given,
                          const rxj_parameter *parameter, rxj_value *out);

/* Zeroed memory that lasts as long, or NULL. */
void *rxj_ffi_allocate(rxj_ffi_exchange *x, size_t count, size_t size);

void rxj_ffi_end_exchange(rxj_ffi_exchange *x);

/* `*out` has references of its own to the data of `result`, which is a call's. */
rxj_status rxj_ffi_export(const rxj_ffi_exchange *x, const rxj_value *result, rxj_ffi_any *out);
