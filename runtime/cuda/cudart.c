/* Finds and loads the CUDA runtime, and turns its codes into statuses. */
#include "runtime/cuda/cudart.h"

#include "runtime/cuda/search.h"
#include "runtime/shared_library.h"

#include <stdlib.h>
#include <string.h>

/* The first that loads PTX without the driver's own API. */
enum { OLDEST_VERSION = 12080 };

#define UNAVAILABLE(format, ...)                                                                   \
    rxj_error(RXJ_ERROR_UNAVAILABLE, format "\nnote: --target cpu works without CUDA", __VA_ARGS__)
#define MAJOR_AND_MINOR(version) (version) / 1000, (version) % 1000 / 10

/* In CUDA 12 the plain name of this one is an older function, which takes no edge data. */
static void *find_function(void *library, const char *name) {
    void *newer = strcmp(name, "cudaGraphAddDependencies") == 0
                      ? dlsym(library, "cudaGraphAddDependencies_v2")
                      : NULL;
    return newer ? newer : dlsym(library, name);
}

/* Returns the name of a function that is missing, or NULL. */
static const char *resolve(void *library, rxj_cudart *cuda) {
#define ROW(name, ...) {#name, offsetof(rxj_cudart, name)},
    static const struct {
        const char *name;
        size_t member;
    } functions[] = {RXJ_CUDA_FUNCTIONS(ROW) ROW(cudaGetErrorName, ) ROW(cudaGetErrorString, )};
#undef ROW
    const char *missing = NULL;
    for (size_t i = 0; i < RXJ_COUNT(functions); i++) {
        void *address = find_function(library, functions[i].name);
        memcpy((char *)cuda + functions[i].member, (void *)&address, sizeof address);
        missing = missing || address ? missing : functions[i].name;
    }
    return missing;
}

static rxj_status require_device(const rxj_cudart *cuda, int runtime) {
    int driver = 0, count = 0;
    rxj_status status = RXJ_CUDA(cuda, cudaDriverGetVersion, &driver);
    if (status)
        return status;
    unsigned code = cuda->cudaGetDeviceCount(&count);
    if (!driver || code == RXJ_CUDA_STUB_DRIVER)
        return UNAVAILABLE("%s", "there is no NVIDIA driver");
    if (code == RXJ_CUDA_OLD_DRIVER)
        return UNAVAILABLE("the NVIDIA driver is for CUDA %d.%d, too old for the library's %d.%d",
                           MAJOR_AND_MINOR(driver), MAJOR_AND_MINOR(runtime));
    if (code == RXJ_CUDA_NO_DEVICE || (!code && !count))
        return UNAVAILABLE("%s", "there is no CUDA device");
    return rxj_cuda_status(cuda, code, "cudaGetDeviceCount", NULL);
}

static rxj_status find_driver_functions(rxj_cudart *cuda) {
    enum { VERSION = 12000 }; /* of their signatures */
#define FIND(name, ...)                                                                            \
    RXJ_TRY(RXJ_CUDA(cuda, cudaGetDriverEntryPointByVersion, #name, (void **)&cuda->name, VERSION, \
                     0, NULL));                                                                    \
    if (!cuda->name)                                                                               \
        return UNAVAILABLE("the NVIDIA driver lacks %s", #name);
    RXJ_DRIVER_FUNCTIONS(FIND)
#undef FIND
    return NULL;
}

static rxj_status take_library(void *library, rxj_cudart *out) {
    const char *missing = resolve(library, out);
    dlclose(library);
    int version = 0;
    unsigned code = out->cudaRuntimeGetVersion ? out->cudaRuntimeGetVersion(&version) : 0;
    if (version && version < OLDEST_VERSION)
        return UNAVAILABLE("the CUDA runtime library is %d.%d, but %d.%d or later is needed",
                           MAJOR_AND_MINOR(version), MAJOR_AND_MINOR(OLDEST_VERSION));
    if (missing)
        return UNAVAILABLE("the CUDA runtime library lacks %s; %d.%d or later is needed", missing,
                           MAJOR_AND_MINOR(OLDEST_VERSION));
    RXJ_TRY(require_device(out, version));
    RXJ_TRY(rxj_cuda_status(out, code, "cudaRuntimeGetVersion", NULL));
    out->version = version;
    return find_driver_functions(out);
}

typedef struct search {
    rxj_cudart *found;
    rxj_status refusal; /* of the first library that opened */
} search;

static bool try_library(void *data, const char *path) {
    search *s = data;
    void *library = rxj_open_shared_library(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return false;
    rxj_status status = take_library(library, s->found);
    s->refusal = rxj_first_error(s->refusal, status);
    return !status;
}

/* A driver refuses a runtime of a later major version, so an older one may work where it fails. */
rxj_status rxj_load_cudart(rxj_cudart *out) {
    static const char *const names[] = {"libcudart.so.13", "libcudart.so.12", "libcudart.so"};
    const char *named = secure_getenv("RELAXJIT_CUDART");
    search s = {out};
    bool is_named = named && *named, is_found = is_named && try_library(&s, named);
    for (size_t i = 0; !is_named && !is_found && i < RXJ_COUNT(names); i++)
        is_found = rxj_find_cuda_library(names[i], try_library, &s);
    if (is_found) {
        rxj_status_release(s.refusal);
        return NULL;
    }
    if (s.refusal)
        return s.refusal;
    return is_named ? UNAVAILABLE("there is no CUDA runtime library: %s (RELAXJIT_CUDART names it)",
                                  dlerror())
                    : UNAVAILABLE("%s", "there is no CUDA runtime library: install the toolkit or "
                                        "'relaxjit[cuda]', or name one in RELAXJIT_CUDART");
}

rxj_status rxj_cuda_status(const rxj_cudart *cuda, unsigned code, const char *call,
                           const char *subject) {
    if (!code)
        return NULL;
    cuda->cudaGetLastError(); /* or a host that shares the library would take it for its own */
    return rxj_error(code == RXJ_CUDA_NO_MEMORY ? RXJ_ERROR_MEMORY : RXJ_ERROR_DEVICE,
                     "%s failed%s%s: %s (%s)", call, subject ? " for " : "", subject ? subject : "",
                     cuda->cudaGetErrorString(code), cuda->cudaGetErrorName(code));
}

rxj_status rxj_find_device(const rxj_cudart *cuda, int *device, int *capability) {
    int count = 0, major = 0, minor = 0;
    RXJ_TRY(RXJ_CUDA(cuda, cudaGetDeviceCount, &count));
    if (*device == RXJ_CURRENT_DEVICE)
        RXJ_TRY(RXJ_CUDA(cuda, cudaGetDevice, device));
    if (*device >= count)
        return rxj_error(RXJ_ERROR_UNAVAILABLE, "there is no CUDA device %d; the last is %d",
                         *device, count - 1);
    RXJ_TRY(RXJ_CUDA(cuda, cudaDeviceGetAttribute, &major, RXJ_CUDA_MAJOR, *device));
    RXJ_TRY(RXJ_CUDA(cuda, cudaDeviceGetAttribute, &minor, RXJ_CUDA_MINOR, *device));
    *capability = major * 10 + minor;
    return NULL;
}

rxj_status rxj_enter_context(const rxj_cudart *cuda, rxj_cuda_context ours,
                             rxj_cuda_context *callers) {
    *callers = ours;
    RXJ_TRY(RXJ_CUDA(cuda, cuCtxGetCurrent, callers));
    return *callers == ours ? NULL : RXJ_CUDA(cuda, cuCtxSetCurrent, ours);
}

rxj_status rxj_leave_context(const rxj_cudart *cuda, rxj_cuda_context ours,
                             rxj_cuda_context callers) {
    return callers == ours ? NULL : RXJ_CUDA(cuda, cuCtxSetCurrent, callers);
}
