/* The functions that the CUDA target's host code calls. */
#include "runtime/instance.h"

int32_t rxj_rt_check_cuda(rxj_env *env, unsigned code, const char *call, const char *subject) {
    rxj_instance *instance = rxj_instance_of(env);
    return rxj_report(instance, rxj_cuda_status(instance->gpu->cuda, code, call, subject));
}

/* A kernel's error comes late, so it can be named only if it ran alone. */
int32_t rxj_rt_check_wait(rxj_env *env, unsigned code) {
    rxj_gpu *gpu = rxj_instance_of(env)->gpu;
    const char *subject = gpu->launched == 1 ? gpu->last_kernel
                          : gpu->launched    ? "a kernel, which relaxjit.profile=true would name"
                                             : NULL;
    gpu->launched = 0;
    if (code) /* a copy may still be bound for the caller's frame, which is about to go */
        rxj_status_release(RXJ_CUDA(gpu->cuda, cudaStreamSynchronize, env->stream));
    return rxj_rt_check_cuda(env, code, "cudaStreamSynchronize", subject) ||
           rxj_rt_check_fault(env);
}

static rxj_gpu *note_launch(rxj_env *env, const rxj_launch *launch) {
    rxj_gpu *gpu = rxj_instance_of(env)->gpu;
    gpu->launched++;
    gpu->last_kernel = gpu->code->kernel_names[launch->kernel];
    return gpu;
}

int32_t rxj_rt_prepare(rxj_env *env, const rxj_launch *launch, const rxj_ready_launch **out) {
    rxj_gpu *gpu = note_launch(env, launch);
    rxj_status status = rxj_prepare_launch(gpu, launch);
    *out = gpu->ready.is_empty ? NULL : &gpu->ready;
    return rxj_report(rxj_instance_of(env), status);
}

int32_t rxj_rt_queue(rxj_env *env, const rxj_launch *launch) {
    return rxj_report(rxj_instance_of(env), rxj_queue_launch(note_launch(env, launch), launch));
}

int32_t rxj_rt_graph(rxj_env *env, int64_t site, rxj_cuda_exec *out) {
    rxj_gpu *gpu = rxj_instance_of(env)->gpu;
    *out = NULL;
    rxj_status status = gpu->queue.count ? rxj_graph_of_queue(gpu, site, out) : NULL;
    gpu->queue.size = gpu->queue.count = 0;
    return rxj_report(rxj_instance_of(env), status);
}
