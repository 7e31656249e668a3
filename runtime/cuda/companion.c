#include "runtime/cuda/companion.h"

#include "runtime/cuda/search.h"
#include "runtime/shared_library.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct loading {
    const rxj_wanted_function *functions;
    char *out;
} loading;

static bool try_library(void *data, const char *path) {
    const loading *job = data;
    void *library = rxj_open_shared_library(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE),
         *address = library;
    for (const rxj_wanted_function *wanted = job->functions; address && wanted->name; wanted++) {
        address = dlsym(library, wanted->name);
        memcpy(job->out + wanted->member, (void *)&address, sizeof address);
    }
    if (library)
        dlclose(library);
    return address != NULL;
}

static bool try_beside(const rxj_cudart *cuda, const char *name, loading *job) {
    char path[PATH_MAX];
    void *function = NULL;
    Dl_info runtime;
    memcpy((void *)&function, (const void *)&cuda->cudaMalloc, sizeof function);
    const char *slash = dladdr(function, &runtime) ? strrchr(runtime.dli_fname, '/') : NULL;
    return slash &&
           snprintf(path, sizeof path, "%.*s/%s", (int)(slash - runtime.dli_fname),
                    runtime.dli_fname, name) < PATH_MAX &&
           try_library(job, path);
}

bool rxj_load_beside_cudart(const rxj_cudart *cuda, const char *name,
                            const rxj_wanted_function *functions, void *out) {
    const char *named = secure_getenv("RELAXJIT_CUDART");
    loading job = {functions, out};
    return try_beside(cuda, name, &job) ||
           (!(named && *named) && rxj_find_cuda_library(name, try_library, &job));
}
