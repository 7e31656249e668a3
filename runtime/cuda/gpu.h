/* An instance's share of a GPU. */
#pragma once

#include "runtime/cuda/queue.h"

static inline size_t rxj_launch_bytes(const rxj_launch *launch) {
    return sizeof *launch + (size_t)launch->argument_count * sizeof *launch->arguments;
}

/* An instance keeps this many graphs, and then drops the one that was used longest ago. */
enum { RXJ_MOST_GRAPHS = 256 };

/* How the use in progress ends: when its work is done, or once it is on a stream or in a graph of
 * the caller's. */
typedef enum rxj_manner { RXJ_WAITS, RXJ_ENQUEUES, RXJ_IS_CAPTURED } rxj_manner;

typedef struct rxj_gpu {
    rxj_env *env;
    const rxj_cuda_code *code;
    const rxj_cudart *cuda;
    int id;
    rxj_cuda_context context, callers_context;
    rxj_fault *fault;      /* host memory that kernels can write */
    int64_t *shared_bytes; /* for each kernel, the dynamic shared memory that it is allowed */
    rxj_ready_launch ready;
    int64_t copy[16]; /* room for rxj_copy_launch */
    size_t launched;  /* since the last wait */
    const char *last_kernel;
    rxj_queue queue;
    struct rxj_cached_graph *graphs;     /* the last one used comes first */
    struct rxj_matmuls *matmuls;         /* NULL without cuBLASLt */
    struct rxj_gpu_exchanges *exchanges; /* NULL until a call has collectives */

    rxj_cuda_stream own_stream; /* the instance's; `env` has that of the use in progress */
    bool owns_stream;
    rxj_manner manner;
    unsigned callers_capture_mode;
    bool is_pending;              /* a call that was enqueued has not been waited for */
    rxj_cuda_event done;          /* after the last of those */
    unsigned long long stream_id; /* of its stream */
    rxj_cuda_stream lent_stream;  /* for a library's or a host's work, while that is enqueued */
    rxj_cuda_stream capturing_stream;
} rxj_gpu;

/* `device` may be RXJ_CURRENT_DEVICE, and `stream` NULL. The caller closes `*out` in any
 * case. The arena and the kernels come later, from the code's `open`. */
rxj_status rxj_gpu_open(const rxj_cuda_code *code, rxj_env *env, int device, void *stream,
                        size_t fault_bytes, rxj_gpu **out);
void rxj_gpu_close(rxj_gpu *gpu);

/* Starts a copy, after all that was launched or queued. `direction` is a cudaMemcpyKind. One within
 * the device joins the queue. */
rxj_status rxj_gpu_copy(rxj_gpu *gpu, void *to, const void *from, int64_t bytes,
                        unsigned direction);

/* A launch of the copy kernel, which lasts until the next. */
const rxj_launch *rxj_copy_launch(rxj_gpu *gpu, void *to, const void *from, int64_t bytes,
                                  int64_t fewest_blocks);

/* ---- Streams (streams.c) ---- */

/* Makes the device current for a use, and gives the caller its own back. With a `stream` the use
 * enqueues on that, and else it waits, first for any that did not. If the use has an error,
 * `status`, what it queued is dropped, and what it launched is waited for. */
rxj_status rxj_gpu_enter(rxj_gpu *gpu, rxj_cuda_stream stream);
rxj_status rxj_gpu_leave(rxj_gpu *gpu, rxj_status status);

/* Puts it in its state between uses. */
void rxj_gpu_rest(rxj_gpu *gpu);

/* Waits for the calls that were enqueued. */
rxj_status rxj_gpu_finish(rxj_gpu *gpu);

/* Refuses if the use is being captured. */
rxj_status rxj_require_host(const rxj_gpu *gpu);

/* Between these, others enqueue on `gpu->lent_stream`. If that `captures`, their work becomes a
 * graph for the caller to destroy, and else `*out` is NULL. */
rxj_status rxj_lend_stream(rxj_gpu *gpu, bool captures);
rxj_status rxj_reclaim_stream(rxj_gpu *gpu, rxj_cuda_graph *out);

/* ---- Launches and graphs (launch.c, graph.c) ---- */

/* Fills `gpu->ready`, which then borrows from `launch`. */
rxj_status rxj_prepare_launch(rxj_gpu *gpu, const rxj_launch *launch);

/* Empties the queue into a graph, or gives NULL if it was empty. Submitting also launches that. */
rxj_status rxj_graph_of_queue(rxj_gpu *gpu, int64_t site, rxj_cuda_exec *out);
rxj_status rxj_submit(rxj_gpu *gpu);
void rxj_drop_graphs(rxj_gpu *gpu);

/* ---- Matrix products by cuBLASLt (matmul.c) ---- */

/* Makes the instance's handle, if the library is there. */
rxj_status rxj_open_matmuls(rxj_gpu *gpu);
void rxj_close_matmuls(rxj_gpu *gpu);

/* Queues or launches the product, unless the library cannot take it. */
rxj_status rxj_offer_matmul(rxj_gpu *gpu, const rxj_matmul *product, bool *is_taken);

/* Enqueues one that was taken. */
rxj_status rxj_enqueue_matmul(rxj_gpu *gpu, const rxj_matmul *product, rxj_cuda_stream stream);

/* ---- Collectives (ranks/on_gpu.c) ---- */

/* Tells the partners of any in the queue that it is being launched. It passes on `status`, that of
 * making its graph. */
rxj_status rxj_announce_collectives(rxj_gpu *gpu, rxj_status status);
void rxj_close_exchanges(rxj_gpu *gpu);
