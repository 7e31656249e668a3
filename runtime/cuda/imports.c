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

static int32_t queue_kernel(rxj_env *env, const rxj_launch *launch,
                            const rxj_device_accesses *accesses) {
    rxj_command head = {RXJ_KERNEL_COMMAND, (int32_t)accesses->count, rxj_launch_bytes(launch)};
    rxj_queue *queue = &note_launch(env, launch)->queue;
    return rxj_report(rxj_instance_of(env), rxj_push_command(queue, &head, accesses->at, launch));
}

int32_t rxj_rt_queue(rxj_env *env, const rxj_launch *launch) {
    return queue_kernel(env, launch, &(rxj_device_accesses){RXJ_TOUCHES_ANYTHING});
}

int32_t rxj_rt_queue_kernel(rxj_env *env, const rxj_launch *launch) {
    return queue_kernel(env, launch, (const void *)(launch->arguments + launch->argument_count));
}

int32_t rxj_rt_matmul(rxj_env *env, const rxj_matmul *product, int32_t *is_taken) {
    rxj_gpu *gpu = rxj_instance_of(env)->gpu;
    bool takes = false;
    rxj_status status = rxj_offer_matmul(gpu, product, &takes);
    gpu->launched += takes;
    gpu->last_kernel = takes ? "cublasLtMatmul" : gpu->last_kernel;
    *is_taken = takes;
    return rxj_report(rxj_instance_of(env), status);
}

/* Its state is its own, so there is no telling what it touches. */
int32_t rxj_rt_queue_packed(rxj_env *env, int64_t index, const char *where, const rxj_value *args,
                            int64_t count, rxj_value *result) {
    rxj_instance *instance = rxj_instance_of(env);
    rxj_gpu *gpu = instance->gpu;
    rxj_cuda_graph graph = NULL;
    if (rxj_report(instance, rxj_lend_stream(gpu, env->is_recording)))
        return 1;
    rxj_status status =
        rxj_outcome(instance, rxj_rt_packed(env, index, where, args, count, result));
    status = rxj_first_error(status, rxj_error_in(where, rxj_reclaim_stream(gpu, &graph)));
    rxj_command head = {RXJ_CAPTURED_COMMAND, RXJ_TOUCHES_ANYTHING, sizeof(rxj_cuda_graph)};
    if (graph && !status)
        status = rxj_push_command(&gpu->queue, &head, NULL, (const void *)&graph);
    if (graph && status)
        rxj_status_release(RXJ_CUDA(gpu->cuda, cudaGraphDestroy, graph));
    return rxj_report(instance, status);
}

int32_t rxj_rt_require_host(rxj_env *env) {
    return rxj_report(rxj_instance_of(env), rxj_require_host(rxj_instance_of(env)->gpu));
}

int32_t rxj_rt_graph(rxj_env *env, int64_t site, rxj_cuda_exec *out) {
    rxj_gpu *gpu = rxj_instance_of(env)->gpu;
    return rxj_report(rxj_instance_of(env), rxj_graph_of_queue(gpu, site, out));
}
