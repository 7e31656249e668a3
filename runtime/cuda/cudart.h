/* The part of the CUDA runtime that is used, declared here so that building needs no toolkit.
 * A test compares all of it with the toolkit's headers. */
#pragma once

#include "runtime/status.h"

typedef struct CUctx_st *rxj_cuda_context;
typedef struct CUstream_st *rxj_cuda_stream;
typedef struct CUevent_st *rxj_cuda_event;
typedef struct CUlib_st *rxj_cuda_library;
typedef struct CUkern_st *rxj_cuda_kernel;
typedef struct CUgraph_st *rxj_cuda_graph;
typedef struct CUgraphNode_st *rxj_cuda_node;
typedef struct CUgraphExec_st *rxj_cuda_exec;

/* cudaLaunchConfig_t. Launches go through cudaLaunchKernelExC, which takes no struct by value. */
typedef struct rxj_launch_config {
    uint32_t grid[3], block[3];
    size_t shared_bytes;
    rxj_cuda_stream stream;
    void *attributes;
    uint32_t attribute_count;
} rxj_launch_config;

/* cudaKernelNodeParams */
typedef struct rxj_node_params {
    rxj_cuda_kernel kernel;
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
    void **arguments, **extra;
} rxj_node_params;

/* cudaGraphEdgeData */
typedef struct rxj_edge_data {
    uint8_t from_port, to_port, type, reserved[5];
} rxj_edge_data;

/* Members of CUDA's enumerations, which are all unsigned. */
enum {
    RXJ_CUDA_NO_MEMORY = 2,
    RXJ_CUDA_STUB_DRIVER = 34,
    RXJ_CUDA_OLD_DRIVER = 35,
    RXJ_CUDA_NO_DEVICE = 100,
    RXJ_HOST_TO_DEVICE = 1,
    RXJ_DEVICE_TO_HOST = 2,
    RXJ_DEVICE_TO_DEVICE = 3,
    RXJ_CUDA_MAPPED = 2,
    RXJ_CUDA_NON_BLOCKING = 1,
    RXJ_CUDA_UNTIMED = 2,
    RXJ_CUDA_RELAXED_CAPTURE = 2,
    RXJ_CUDA_MULTIPROCESSORS = 16,
    RXJ_CUDA_MAJOR = 75,
    RXJ_CUDA_MINOR = 76,
    RXJ_CUDA_MOST_DYNAMIC_SHARED = 8,
    RXJ_CUDA_PROGRAMMATIC_PORT = 1,
    RXJ_CUDA_PROGRAMMATIC_EDGE = 1,
};

/* Name and parameters of each function that returns a cudaError_t. */
#define RXJ_CUDA_FUNCTIONS(X)                                                                      \
    X(cudaRuntimeGetVersion, int *)                                                                \
    X(cudaDriverGetVersion, int *)                                                                 \
    X(cudaGetDriverEntryPointByVersion, const char *, void **, unsigned, unsigned long long,       \
      unsigned *)                                                                                  \
    X(cudaGetLastError, void)                                                                      \
    X(cudaGetDeviceCount, int *)                                                                   \
    X(cudaGetDevice, int *)                                                                        \
    X(cudaSetDevice, int)                                                                          \
    X(cudaDeviceGetAttribute, int *, unsigned, int)                                                \
    X(cudaDeviceSynchronize, void)                                                                 \
    X(cudaMalloc, void **, size_t)                                                                 \
    X(cudaFree, void *)                                                                            \
    X(cudaHostAlloc, void **, size_t, unsigned)                                                    \
    X(cudaHostGetDevicePointer, void **, void *, unsigned)                                         \
    X(cudaFreeHost, void *)                                                                        \
    X(cudaMemcpyAsync, void *, const void *, size_t, unsigned, rxj_cuda_stream)                    \
    X(cudaMemsetAsync, void *, int, size_t, rxj_cuda_stream)                                       \
    X(cudaStreamCreateWithFlags, rxj_cuda_stream *, unsigned)                                      \
    X(cudaStreamIsCapturing, rxj_cuda_stream, unsigned *)                                          \
    X(cudaStreamGetId, rxj_cuda_stream, unsigned long long *)                                      \
    X(cudaStreamBeginCapture, rxj_cuda_stream, unsigned)                                           \
    X(cudaStreamEndCapture, rxj_cuda_stream, rxj_cuda_graph *)                                     \
    X(cudaThreadExchangeStreamCaptureMode, unsigned *)                                             \
    X(cudaStreamWaitEvent, rxj_cuda_stream, rxj_cuda_event, unsigned)                              \
    X(cudaStreamSynchronize, rxj_cuda_stream)                                                      \
    X(cudaStreamDestroy, rxj_cuda_stream)                                                          \
    X(cudaEventCreateWithFlags, rxj_cuda_event *, unsigned)                                        \
    X(cudaEventRecord, rxj_cuda_event, rxj_cuda_stream)                                            \
    X(cudaEventSynchronize, rxj_cuda_event)                                                        \
    X(cudaEventDestroy, rxj_cuda_event)                                                            \
    X(cudaLibraryLoadData, rxj_cuda_library *, const void *, unsigned *, void **, unsigned,        \
      unsigned *, void **, unsigned)                                                               \
    X(cudaLibraryGetKernel, rxj_cuda_kernel *, rxj_cuda_library, const char *)                     \
    X(cudaLibraryUnload, rxj_cuda_library)                                                         \
    X(cudaKernelSetAttributeForDevice, rxj_cuda_kernel, unsigned, int, int)                        \
    X(cudaLaunchKernelExC, const rxj_launch_config *, const void *, void **)                       \
    X(cudaGraphCreate, rxj_cuda_graph *, unsigned)                                                 \
    X(cudaGraphAddKernelNode, rxj_cuda_node *, rxj_cuda_graph, const rxj_cuda_node *, size_t,      \
      const rxj_node_params *)                                                                     \
    X(cudaGraphAddChildGraphNode, rxj_cuda_node *, rxj_cuda_graph, const rxj_cuda_node *, size_t,  \
      rxj_cuda_graph)                                                                              \
    X(cudaGraphAddDependencies, rxj_cuda_graph, const rxj_cuda_node *, const rxj_cuda_node *,      \
      const rxj_edge_data *, size_t)                                                               \
    X(cudaGraphInstantiate, rxj_cuda_exec *, rxj_cuda_graph, unsigned long long)                   \
    X(cudaGraphExecKernelNodeSetParams, rxj_cuda_exec, rxj_cuda_node, const rxj_node_params *)     \
    X(cudaGraphExecChildGraphNodeSetParams, rxj_cuda_exec, rxj_cuda_node, rxj_cuda_graph)          \
    X(cudaGraphNodeSetEnabled, rxj_cuda_exec, rxj_cuda_node, unsigned)                             \
    X(cudaGraphLaunch, rxj_cuda_exec, rxj_cuda_stream)                                             \
    X(cudaGraphExecDestroy, rxj_cuda_exec)                                                         \
    X(cudaGraphDestroy, rxj_cuda_graph)

/* The same for the driver, whose functions the runtime hands out. Their codes are the runtime's. */
#define RXJ_DRIVER_FUNCTIONS(X)                                                                    \
    X(cuCtxGetCurrent, rxj_cuda_context *)                                                         \
    X(cuCtxSetCurrent, rxj_cuda_context)

/* The library is never unloaded, so a copy of this stays usable. */
typedef struct rxj_cudart {
#define RXJ_MEMBER(name, ...) unsigned (*name)(__VA_ARGS__); /* NOLINT(*-macro-parentheses) */
    RXJ_CUDA_FUNCTIONS(RXJ_MEMBER)
    RXJ_DRIVER_FUNCTIONS(RXJ_MEMBER)
#undef RXJ_MEMBER
    const char *(*cudaGetErrorName)(unsigned);
    const char *(*cudaGetErrorString)(unsigned);
    int version; /* 12080 is 12.8 */
} rxj_cudart;

/* Succeeds only if there are a library, a driver and a device; else says which is missing. */
rxj_status rxj_load_cudart(rxj_cudart *out);

/* NULL if `code` is success. `subject`, such as a kernel's name, may be NULL. */
rxj_status rxj_cuda_status(const rxj_cudart *cuda, unsigned code, const char *call,
                           const char *subject);

/* Calls one of the functions above, and gives its status. */
#define RXJ_CUDA_FOR(subject, cuda, name, ...)                                                     \
    rxj_cuda_status(cuda, (cuda)->name(__VA_ARGS__), #name, subject)
#define RXJ_CUDA(...) RXJ_CUDA_FOR(NULL, __VA_ARGS__)

enum { RXJ_CURRENT_DEVICE = -1 };

/* Makes `*device` a device's number, or refuses it, and gives its compute capability, such as 90.
 */
rxj_status rxj_find_device(const rxj_cudart *cuda, int *device, int *capability);

/* Makes a context current, and later gives the thread its own back, which may be none.
 * cudaSetDevice cannot do that: for a thread without a context it would make one on device 0. */
rxj_status rxj_enter_context(const rxj_cudart *cuda, rxj_cuda_context ours,
                             rxj_cuda_context *callers);
rxj_status rxj_leave_context(const rxj_cudart *cuda, rxj_cuda_context ours,
                             rxj_cuda_context callers);
