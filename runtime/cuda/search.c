#include "runtime/cuda/search.h"

#include <dlfcn.h>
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
