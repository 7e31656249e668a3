/* The contract between the CUDA target's host code and the runtime.
 *
 * Host code runs on every call, and describes each launch. While the instance is recording, the
 * descriptions are queued. The queue is then compared with the graph that was made of the last one
 * like it, only the nodes that differ are updated, and that graph is launched. Nothing runs
 * twice. */
#pragma once

#include "runtime/abi.h"
#include "runtime/cuda/cublaslt.h"

/* The first device functions of every module. Like all, they take the fault word first. */
enum {
    RXJ_COPY_KERNEL,  /* to, from, bytes */
    RXJ_STORE_KERNEL, /* to, an int64 */
};

enum { RXJ_COPY_BYTES_PER_THREAD = 16, RXJ_COPY_THREADS = 256 };

/* A kernel's parameters take at most 4,096 bytes. */
enum { RXJ_MOST_ARGUMENTS = 512 };

/* All words, so that launches can be stored end to end and compared as bytes. */
typedef struct rxj_launch {
    int64_t kernel;
    int64_t extents[6]; /* the grid's x, y and z, then the block's */
    int64_t shared_bytes;
    int64_t argument_count;
    uint64_t arguments[]; /* each value in its word's low bytes */
} rxj_launch;

/* Memory that a command may read, or also write. */
typedef struct rxj_device_access {
    const void *data;
    int64_t bytes, is_written;
} rxj_device_access;

enum { RXJ_TOUCHES_ANYTHING = -1 };

/* What follows a launch's arguments for rxj_rt_queue_kernel. */
typedef struct rxj_device_accesses {
    int64_t count; /* or RXJ_TOUCHES_ANYTHING */
    rxj_device_access at[];
} rxj_device_accesses;

/* A batch of matrices within a tensor. `room` counts the elements from `data` to that tensor's end,
 * and the strides are by batch, by row and by column. */
typedef struct rxj_matrix {
    char *data;
    int64_t room, dtype_code, dtype_bits;
    int64_t strides[3];
} rxj_matrix;

enum {
    RXJ_MATMUL_RESULT,
    RXJ_MATMUL_LEFT,
    RXJ_MATMUL_RIGHT,
    RXJ_MATMUL_BIAS,
    RXJ_MATMUL_ADDEND,
    RXJ_MATMUL_MATRICES
};

/* result = left * right + bias + addend, summed in float32. Those two may have no data. */
typedef struct rxj_matmul {
    char *workspace;
    int64_t workspace_bytes;
    rxj_matrix matrices[RXJ_MATMUL_MATRICES];
    int64_t batch, rows, columns, depth;
    int64_t least_work; /* in multiply-adds: a smaller product is declined */
    int64_t has_relu, allows_tf32;
} rxj_matmul;

/* What cudaLaunchKernelExC takes. */
typedef struct rxj_ready_launch {
    rxj_launch_config config;
    rxj_cuda_kernel kernel;
    const char *name;
    bool is_empty; /* CUDA refuses such a grid, so `config` has one of a single block */
    void *arguments[RXJ_MOST_ARGUMENTS];
} rxj_ready_launch;

/* What the loader finds in the host code, and says about it. */
typedef struct rxj_cuda_code {
    rxj_cudart cuda;
    rxj_cublaslt cublaslt;         /* zeroed, unless the code offers it products and it is there */
    int32_t (*open)(rxj_env *env); /* loads the PTX; allocates the arena and fills the constants */
    int32_t (*wait)(rxj_env *env, int64_t site); /* runs the queue, and waits for the stream */
    const char *const *kernel_names;
    size_t kernel_count;
    const char *arch;
    rxj_graphs graphs;
    bool
        starts_early; /* each kernel first waits for the one before, so it may be launched sooner */
} rxj_cuda_code;

/* Fails unless `code` is success. `subject` may be NULL. */
int32_t rxj_rt_check_cuda(rxj_env *env, unsigned code, const char *call, const char *subject);

/* Before a wait. Fails if the call is being captured. */
int32_t rxj_rt_require_host(rxj_env *env);

/* As rxj_rt_check_cuda for cudaStreamSynchronize, and then as rxj_rt_check_fault. */
int32_t rxj_rt_check_wait(rxj_env *env, unsigned code);

/* Checks the launch against CUDA's limits, and gives a form of it that lasts until the next, or
 * NULL if it is empty. */
int32_t rxj_rt_prepare(rxj_env *env, const rxj_launch *launch, const rxj_ready_launch **out);

/* These queue a launch: one that may touch anything, or one that its accesses follow. */
int32_t rxj_rt_queue(rxj_env *env, const rxj_launch *launch);
int32_t rxj_rt_queue_kernel(rxj_env *env, const rxj_launch *launch);

/* Offers a product to cuBLASLt. Unless it is taken, the caller launches kernels of its own. */
int32_t rxj_rt_matmul(rxj_env *env, const rxj_matmul *product, int32_t *is_taken);

/* As rxj_rt_packed, for a function that only enqueues work: that joins the queue. */
int32_t rxj_rt_queue_packed(rxj_env *env, int64_t index, const char *where, const rxj_value *args,
                            int64_t count, rxj_value *result);

/* Empties the queue into a graph, or gives NULL if it was empty. `site` numbers the place in the
 * host code, so that layers with the same kernels do not take turns with one graph. */
int32_t rxj_rt_graph(rxj_env *env, int64_t site, rxj_cuda_exec *out);
