#include "runtime/cuda/gpu.h"

#include <stdlib.h>
#include <string.h>

/* PTX runs on its own architecture and on later ones, unless its name ends in "a". */
static rxj_status require_arch(const char *arch, int id, int capability) {
    char *suffix = NULL;
    long wanted = strtol(arch + strlen("sm_"), &suffix, 10);
    if (*suffix ? capability == wanted : capability >= wanted)
        return NULL;
    return rxj_error(RXJ_ERROR_UNAVAILABLE,
                     "the code is for %s, which CUDA device %d, an sm_%d, cannot run", arch, id,
                     capability);
}

/* The default flags put our stream after all that the caller has given the default stream. */
static rxj_status acquire(rxj_gpu *gpu, void *stream, size_t fault_bytes) {
    const rxj_cudart *cuda = gpu->cuda;
    rxj_env *env = gpu->env;
    rxj_cuda_stream chosen = stream;
    if (!chosen)
        RXJ_TRY(RXJ_CUDA(cuda, cudaStreamCreateWithFlags, &chosen, 0));
    gpu->own_stream = chosen;
    gpu->owns_stream = !stream;
    rxj_gpu_rest(gpu);
    RXJ_TRY(rxj_open_matmuls(gpu));
    RXJ_TRY(RXJ_CUDA(cuda, cudaHostAlloc, (void **)&gpu->fault, fault_bytes, RXJ_CUDA_MAPPED));
    gpu->fault->number = 0;
    return RXJ_CUDA(cuda, cudaHostGetDevicePointer, (void **)&env->fault, gpu->fault, 0);
}

/* The caller's context if it is on the device, and else the primary one, which becomes current. */
static rxj_status choose_context(rxj_gpu *gpu) {
    int current = 0;
    RXJ_TRY(RXJ_CUDA(gpu->cuda, cudaGetDevice, &current));
    if (!gpu->callers_context || current != gpu->id)
        RXJ_TRY(RXJ_CUDA(gpu->cuda, cudaSetDevice, gpu->id));
    return RXJ_CUDA(gpu->cuda, cuCtxGetCurrent, &gpu->context);
}

rxj_status rxj_gpu_open(const rxj_cuda_code *code, rxj_env *env, int device, void *stream,
                        size_t fault_bytes, rxj_gpu **out) {
    rxj_gpu *gpu = *out = malloc(sizeof *gpu);
    if (!gpu)
        return rxj_out_of_memory();
    *gpu = (rxj_gpu){env, code, &code->cuda, device,
                     .shared_bytes = calloc(code->kernel_count, sizeof(int64_t))};
    env->kernels = (void **)calloc(code->kernel_count, sizeof *env->kernels);
    if (!gpu->shared_bytes || !env->kernels)
        return rxj_out_of_memory();
    int capability = 0;
    RXJ_TRY(rxj_find_device(gpu->cuda, &gpu->id, &capability));
    RXJ_TRY(require_arch(code->arch, gpu->id, capability));
    env->device = (DLDevice){kDLCUDA, gpu->id};
    RXJ_TRY(RXJ_CUDA(gpu->cuda, cuCtxGetCurrent, &gpu->callers_context));
    rxj_status status = choose_context(gpu);
    status = status ? status : acquire(gpu, stream, fault_bytes);
    return rxj_first_error(status, RXJ_CUDA(gpu->cuda, cuCtxSetCurrent, gpu->callers_context));
}

/* Nobody is left to tell of an error, so each resource is tried in any case. */
static void release(rxj_gpu *gpu) {
    const rxj_cudart *cuda = gpu->cuda;
    rxj_env *env = gpu->env;
    rxj_status_release(rxj_enter_context(cuda, gpu->context, &gpu->callers_context));
    rxj_drop_graphs(gpu);
    rxj_close_matmuls(gpu);
    rxj_close_exchanges(gpu);
    if (env->block)
        rxj_status_release(RXJ_CUDA(cuda, cudaFree, env->block));
    if (env->library)
        rxj_status_release(RXJ_CUDA(cuda, cudaLibraryUnload, env->library));
    if (gpu->fault)
        rxj_status_release(RXJ_CUDA(cuda, cudaFreeHost, gpu->fault));
    if (gpu->owns_stream)
        rxj_status_release(RXJ_CUDA(cuda, cudaStreamDestroy, gpu->own_stream));
    if (gpu->capturing_stream)
        rxj_status_release(RXJ_CUDA(cuda, cudaStreamDestroy, gpu->capturing_stream));
    if (gpu->done)
        rxj_status_release(RXJ_CUDA(cuda, cudaEventDestroy, gpu->done));
    rxj_status_release(rxj_leave_context(cuda, gpu->context, gpu->callers_context));
}

void rxj_gpu_close(rxj_gpu *gpu) {
    if (!gpu)
        return;
    if (gpu->context)
        release(gpu);
    free((void *)gpu->env->kernels);
    free(gpu->shared_bytes);
    free(gpu->queue.first);
    free(gpu);
}

const rxj_launch *rxj_copy_launch(rxj_gpu *gpu, void *to, const void *from, int64_t bytes,
                                  int64_t fewest_blocks) {
    const int64_t per_block = (int64_t)RXJ_COPY_THREADS * RXJ_COPY_BYTES_PER_THREAD;
    const uint64_t arguments[] = {(uintptr_t)gpu->env->fault, (uintptr_t)to, (uintptr_t)from,
                                  (uint64_t)bytes};
    rxj_launch *launch = (rxj_launch *)gpu->copy;
    _Static_assert(sizeof *launch + sizeof arguments <= sizeof gpu->copy, "a copy's launch fits");
    *launch = (rxj_launch){
        RXJ_COPY_KERNEL,
        {rxj_max((bytes + per_block - 1) / per_block, fewest_blocks), 1, 1, RXJ_COPY_THREADS, 1, 1},
        .argument_count = RXJ_COUNT(arguments)};
    memcpy(launch->arguments, arguments, sizeof arguments);
    return launch;
}

/* A kernel's node can take any addresses and any size later, which a copy's node cannot. */
static rxj_status queue_copy(rxj_gpu *gpu, void *to, const void *from, int64_t bytes) {
    const rxj_launch *launch = rxj_copy_launch(gpu, to, from, bytes, 0);
    const rxj_device_access accesses[] = {{to, bytes, true}, {from, bytes, false}};
    rxj_command head = {RXJ_COPY_COMMAND, RXJ_COUNT(accesses), rxj_launch_bytes(launch)};
    return rxj_push_command(&gpu->queue, &head, accesses, launch);
}

rxj_status rxj_gpu_copy(rxj_gpu *gpu, void *to, const void *from, int64_t bytes,
                        unsigned direction) {
    if (gpu->env->is_recording && direction == RXJ_DEVICE_TO_DEVICE)
        return queue_copy(gpu, to, from, bytes);
    if (!bytes)
        return NULL;
    RXJ_TRY(direction == RXJ_DEVICE_TO_DEVICE ? NULL : rxj_require_host(gpu));
    RXJ_TRY(rxj_submit(gpu));
    return RXJ_CUDA(gpu->cuda, cudaMemcpyAsync, to, from, (size_t)bytes, direction,
                    gpu->env->stream);
}
