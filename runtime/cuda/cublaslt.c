/* Finds and loads cuBLASLt. */
#include "runtime/cuda/cublaslt.h"

#include "runtime/cuda/companion.h"

#include <stdio.h>

void rxj_load_cublaslt(const rxj_cudart *cuda, rxj_cublaslt *out) {
#define ROW(name, ...) {#name, offsetof(rxj_cublaslt, name)},
    static const rxj_wanted_function functions[] = {RXJ_LT_FUNCTIONS(ROW)
                                                        ROW(cublasLtGetStatusName, ){0}};
#undef ROW
    char name[32];
    snprintf(name, sizeof name, "libcublasLt.so.%d", cuda->version / 1000);
    if (!rxj_load_beside_cudart(cuda, name, functions, out))
        *out = (rxj_cublaslt){0};
}

rxj_status rxj_lt_status(const rxj_cublaslt *lt, unsigned code, const char *call) {
    return code ? rxj_error(code == RXJ_LT_NO_MEMORY ? RXJ_ERROR_MEMORY : RXJ_ERROR_DEVICE,
                            "%s failed: %s", call, lt->cublasLtGetStatusName(code))
                : NULL;
}
