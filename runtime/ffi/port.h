/* Where a built library's functions for tvm-ffi meet the runtime. Like library.h, it only grows.
 *
 * Such a caller knows nothing of us, so the library opens the runtime itself, on its first call. */
#pragma once

#include "runtime/library.h"

#include <stdatomic.h>

#define RXJ_FFI_PREFIX "__tvm_ffi_"
#define RXJ_FFI_CALL_SYMBOL "rxj_tvm_ffi_call"

/* One in each library, which fills in `library` and leaves the rest zero. */
struct rxj_tvm_ffi_port {
    const rxj_library *library;
    void (*call)(void);                /* rxj_tvm_ffi_call, once the library has found it */
    void (*close)(rxj_tvm_ffi_port *); /* if it is set, the library's destructor calls it */

    /* The runtime's. */
    rxj_instance *instance;
    atomic_uint_least64_t user; /* the serial of the thread whose turn it is, or 0 */
    atomic_uint turns;          /* that have ended */
    void *spare[10];
};
