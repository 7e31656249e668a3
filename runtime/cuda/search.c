#include "runtime/cuda/search.h"

#include "runtime/shared_library.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *rxj_own_folder(char folder[PATH_MAX]) {
    static const char anchor = 0;
    Dl_info self;
    if (!dladdr(&anchor, &self) || !realpath(self.dli_fname, folder))
        return NULL;
    *strrchr(folder, '/') = '\0';
    return folder;
}

bool rxj_find_cuda_file(const char *file, rxj_path_visitor *visit, void *data) {
    char folder[PATH_MAX], path[PATH_MAX];
    const char *own = rxj_own_folder(folder);
    const struct {
        const char *root, *below;
    } places[] = {
        {secure_getenv("CUDA_HOME"), ""},
        {secure_getenv("CUDA_PATH"), ""},
        /* CUDA 13's wheels share a folder, and each of CUDA 12's has its own. */
        {own, "/../../nvidia/cu13"},
        {own, "/../../nvidia/cuda_runtime"},
        {own, "/../../nvidia/cuda_nvcc"},
        {own, "/../../nvidia/cublas"},
        {own, "/../../nvidia/nccl"},
        {secure_getenv("CONDA_PREFIX"), ""},
        {own && strstr(own, "/site-packages/") ? own : NULL, "/../../../../.."}, /* not activated */
        {"/usr/local/cuda", ""},
        {"/usr/lib/cuda", ""},
    };
    for (size_t i = 0; i < RXJ_COUNT(places); i++)
        if (places[i].root &&
            snprintf(path, sizeof path, "%s%s/%s", places[i].root, places[i].below, file) <
                PATH_MAX &&
            access(path, R_OK) == 0 && visit(data, path))
            return true;
    return false;
}

static bool find_in(const char *folder, const char *name, rxj_path_visitor *visit, void *data) {
    char file[NAME_MAX];
    snprintf(file, sizeof file, "%s/%s", folder, name);
    return rxj_find_cuda_file(file, visit, data);
}

bool rxj_find_cuda_library(const char *name, rxj_path_visitor *visit, void *data) {
    return visit(data, name) || find_in("lib64", name, visit, data) ||
           find_in("lib", name, visit, data);
}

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
