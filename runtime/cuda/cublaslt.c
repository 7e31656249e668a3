/* Finds and loads cuBLASLt. */
#include "runtime/cuda/cublaslt.h"

#include "runtime/cuda/search.h"
#include "runtime/shared_library.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool try_library(void *out, const char *path) {
#define ROW(name, ...) {#name, offsetof(rxj_cublaslt, name)},
    static const struct {
        const char *name;
        size_t member;
    } functions[] = {RXJ_LT_FUNCTIONS(ROW) ROW(cublasLtGetStatusName, )};
#undef ROW
    void *library = rxj_open_shared_library(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE),
         *address = library;
    for (size_t i = 0; address && i < RXJ_COUNT(functions); i++) {
        address = dlsym(library, functions[i].name);
        memcpy((char *)out + functions[i].member, (void *)&address, sizeof address);
    }
    if (library)
        dlclose(library);
    if (!address)
        memset(out, 0, sizeof(rxj_cublaslt));
    return address != NULL;
}

static bool try_beside(const rxj_cudart *cuda, const char *name, rxj_cublaslt *out) {
    char path[PATH_MAX];
    void *function = NULL;
    Dl_info runtime;
    memcpy((void *)&function, (const void *)&cuda->cudaMalloc, sizeof function);
    const char *slash = dladdr(function, &runtime) ? strrchr(runtime.dli_fname, '/') : NULL;
    return slash &&
           snprintf(path, sizeof path, "%.*s/%s", (int)(slash - runtime.dli_fname),
                    runtime.dli_fname, name) < PATH_MAX &&
           try_library(out, path);
}

/* A runtime that was named goes only with what lies beside it. */
void rxj_load_cublaslt(const rxj_cudart *cuda, rxj_cublaslt *out) {
    char name[32];
    const char *named = secure_getenv("RELAXJIT_CUDART");
    snprintf(name, sizeof name, "libcublasLt.so.%d", cuda->version / 1000);
    if (!try_beside(cuda, name, out) && !(named && *named))
        rxj_find_cuda_library(name, try_library, out);
}

rxj_status rxj_lt_status(const rxj_cublaslt *lt, unsigned code, const char *call) {
    return code ? rxj_error(code == RXJ_LT_NO_MEMORY ? RXJ_ERROR_MEMORY : RXJ_ERROR_DEVICE,
                            "%s failed: %s", call, lt->cublasLtGetStatusName(code))
                : NULL;
}
