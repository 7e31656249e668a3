/* An instance's share of a GPU. */
#pragma once

#include "runtime/cuda/abi.h"

/* Launches, end to end. */
typedef struct rxj_launches {
    char *bytes;
    size_t size, capacity, count;
} rxj_launches;

static inline size_t rxj_launch_bytes(const rxj_launch *launch) {
    return sizeof *launch + (size_t)launch->argument_count * sizeof *launch->arguments;
}

/* An instance keeps this many graphs, and then drops the one that was used longest ago. */
enum { RXJ_MOST_GRAPHS = 256 };

typedef struct rxj_gpu {
    rxj_env *env;
    const rxj_cuda_code *code;
    const rxj_cudart *cuda;
    int id;
    rxj_cuda_context context, callers_context;
    bool owns_stream;
    rxj_fault *fault;      /* host memory that kernels can write */
    int64_t *shared_bytes; /* for each kernel, the dynamic shared memory that it is allowed */
    rxj_ready_launch ready;
    int64_t copy[16]; /* room for rxj_copy_launch */
    size_t launched;  /* since the last wait */
    const char *last_kernel;
    rxj_launches queue;
    struct rxj_cached_graph *graphs; /* the last one used comes first */
} rxj_gpu;

/* `device` may be RXJ_CURRENT_DEVICE, and `stream` NULL. The caller closes `*out` in any
 * case. The arena and the kernels come later, from the code's `open`. */
rxj_status rxj_gpu_open(const rxj_cuda_code *code, rxj_env *env, int device, void *stream,
                        size_t fault_bytes, rxj_gpu **out);
void rxj_gpu_close(rxj_gpu *gpu);

/* Makes the device current for a call, and gives the caller its own back. If the call has an
 * error, `status`, what it queued is dropped, and what it launched is waited for. */
rxj_status rxj_gpu_enter(rxj_gpu *gpu);
rxj_status rxj_gpu_leave(rxj_gpu *gpu, rxj_status status);

/* Starts a copy on the stream, after all that was launched. `direction` is a cudaMemcpyKind.
 * While recording, only one within the device may follow a launch. */
rxj_status rxj_gpu_copy(rxj_gpu *gpu, void *to, const void *from, int64_t bytes,
                        unsigned direction);

/* A launch of the copy kernel, which lasts until the next. */
const rxj_launch *rxj_copy_launch(rxj_gpu *gpu, void *to, const void *from, int64_t bytes,
                                  int64_t fewest_blocks);

/* ---- Launches and graphs (launch.c, graph.c) ---- */

/* Fills `gpu->ready`, which then borrows from `launch`. */
rxj_status rxj_prepare_launch(rxj_gpu *gpu, const rxj_launch *launch);
rxj_status rxj_queue_launch(rxj_gpu *gpu, const rxj_launch *launch);

/* A graph that runs the queue, which must not be empty. */
rxj_status rxj_graph_of_queue(rxj_gpu *gpu, int64_t site, rxj_cuda_exec *out);
void rxj_drop_graphs(rxj_gpu *gpu);
