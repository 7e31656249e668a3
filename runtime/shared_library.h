#pragma once

#include <dlfcn.h>
#include <string.h>

/* dlopen, which fails in a static program. Naming it would have the linker warn that every such
 * program needs the system's C library. */
static inline void *rxj_open_shared_library(const char *path, int flags) {
    void *address = dlsym(RTLD_DEFAULT, "dlopen"), *(*open_library)(const char *, int) = NULL;
    memcpy((void *)&open_library, (void *)&address, sizeof address);
    return open_library ? open_library(path, flags) : NULL;
}
