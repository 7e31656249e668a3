/* From the description of a launch to what CUDA takes. */
#include "runtime/cuda/gpu.h"

#include <inttypes.h>

enum { MOST_THREADS = 1024 };

static rxj_status set_extents(rxj_ready_launch *ready, const int64_t extents[6]) {
    static const int64_t limits[] = {INT32_MAX, 65535, 65535, MOST_THREADS, MOST_THREADS, 64};
    ready->is_empty = false;
    for (size_t i = 0; i < RXJ_COUNT(limits); i++)
        ready->is_empty |= extents[i] <= 0;
    for (size_t i = 0; i < RXJ_COUNT(limits); i++) {
        if (extents[i] > limits[i] && !ready->is_empty)
            return rxj_error(
                RXJ_ERROR_ARGUMENT, "%s needs %" PRId64 " for %s.%c, but CUDA allows %" PRId64,
                ready->name, extents[i], i < 3 ? "gridDim" : "blockDim", "xyz"[i % 3], limits[i]);
        if (i < 3)
            ready->config.grid[i] = ready->is_empty ? 1 : (uint32_t)extents[i];
        else
            ready->config.block[i - 3] = (uint32_t)rxj_min(rxj_max(extents[i], 1), limits[i]);
    }
    int64_t threads = ready->is_empty ? 0 : extents[3] * extents[4] * extents[5];
    if (threads > MOST_THREADS)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "%s needs %" PRId64 " threads in a block, but CUDA allows %d", ready->name,
                         threads, MOST_THREADS);
    return NULL;
}

/* Static and dynamic shared memory count together towards the 48 KiB that need no asking, so a
 * kernel asks for whatever dynamic memory it uses. */
static rxj_status allow_shared_memory(rxj_gpu *gpu, int64_t kernel, int64_t bytes) {
    if (bytes <= gpu->shared_bytes[kernel])
        return NULL;
    rxj_status status =
        RXJ_CUDA(gpu->cuda, cudaKernelSetAttributeForDevice, gpu->ready.kernel,
                 RXJ_CUDA_MOST_DYNAMIC_SHARED, (int)rxj_min(bytes, INT32_MAX), gpu->id);
    if (!status) {
        gpu->shared_bytes[kernel] = bytes;
        return NULL;
    }
    rxj_status explained =
        rxj_error(rxj_status_code(status), "%s needs %" PRId64 " bytes of shared memory: %s",
                  gpu->ready.name, bytes, rxj_status_message(status));
    rxj_status_release(status);
    return explained;
}

rxj_status rxj_prepare_launch(rxj_gpu *gpu, const rxj_launch *launch) {
    rxj_ready_launch *ready = &gpu->ready;
    ready->kernel = gpu->env->kernels[launch->kernel];
    ready->name = gpu->code->kernel_names[launch->kernel];
    RXJ_TRY(set_extents(ready, launch->extents));
    int64_t shared_bytes = ready->is_empty ? 0 : rxj_max(launch->shared_bytes, 0);
    ready->config.shared_bytes = (size_t)shared_bytes;
    ready->config.stream = gpu->env->stream;
    for (int64_t i = 0; i < launch->argument_count; i++)
        ready->arguments[i] = (void *)&launch->arguments[i];
    return allow_shared_memory(gpu, launch->kernel, shared_bytes);
}
