/* Which stream a use of the GPU works on, and how it follows the use before. */
#include "runtime/cuda/gpu.h"

static rxj_status is_capturing(const rxj_gpu *gpu, rxj_cuda_stream stream, unsigned *status) {
    bool is_private = gpu->owns_stream && stream == gpu->own_stream;
    return is_private ? NULL : RXJ_CUDA(gpu->cuda, cudaStreamIsCapturing, stream, status);
}

rxj_status rxj_gpu_finish(rxj_gpu *gpu) {
    bool was_pending = gpu->is_pending;
    gpu->is_pending = false;
    return was_pending ? RXJ_CUDA_FOR("an earlier call", gpu->cuda, cudaEventSynchronize, gpu->done)
                       : NULL;
}

static rxj_status begin_waiting(rxj_gpu *gpu) {
    unsigned status = 0;
    RXJ_TRY(is_capturing(gpu, gpu->own_stream, &status));
    if (status)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the instance's stream is being captured, but this has to wait for it\n"
                         "note: rxj_enqueue can be captured");
    return rxj_gpu_finish(gpu);
}

/* The caller's graph takes each launch as it comes. Its memory may have to be allocated first. */
static rxj_status begin_captured(rxj_gpu *gpu) {
    gpu->callers_capture_mode = RXJ_CUDA_RELAXED_CAPTURE;
    RXJ_TRY(RXJ_CUDA(gpu->cuda, cudaThreadExchangeStreamCaptureMode, &gpu->callers_capture_mode));
    gpu->manner = RXJ_IS_CAPTURED;
    gpu->env->graphs = RXJ_GRAPH_NOTHING;
    return NULL;
}

/* All calls share the arena, so one on another stream follows the last. */
static rxj_status begin_enqueuing(rxj_gpu *gpu, rxj_cuda_stream stream) {
    const rxj_cudart *cuda = gpu->cuda;
    unsigned status = 0;
    RXJ_TRY(is_capturing(gpu, stream, &status));
    if (status)
        return begin_captured(gpu);
    unsigned long long id = 0;
    RXJ_TRY(RXJ_CUDA(cuda, cudaStreamGetId, stream, &id));
    if (!gpu->done)
        RXJ_TRY(RXJ_CUDA(cuda, cudaEventCreateWithFlags, &gpu->done, RXJ_CUDA_UNTIMED));
    if (gpu->is_pending && id != gpu->stream_id)
        RXJ_TRY(RXJ_CUDA(cuda, cudaStreamWaitEvent, stream, gpu->done, 0));
    gpu->stream_id = id;
    gpu->manner = RXJ_ENQUEUES;
    return NULL;
}

rxj_status rxj_gpu_enter(rxj_gpu *gpu, rxj_cuda_stream stream) {
    RXJ_TRY(rxj_enter_context(gpu->cuda, gpu->context, &gpu->callers_context));
    rxj_status status = stream ? begin_enqueuing(gpu, stream) : begin_waiting(gpu);
    if (status)
        return rxj_first_error(status,
                               rxj_leave_context(gpu->cuda, gpu->context, gpu->callers_context));
    gpu->env->stream = stream ? stream : gpu->own_stream;
    return NULL;
}

/* A kernel's fault is the failed call's own, unless an earlier call may still have been running. */
static rxj_status abandon(rxj_gpu *gpu) {
    rxj_status status = RXJ_CUDA(gpu->cuda, cudaStreamSynchronize, gpu->env->stream);
    if (!gpu->is_pending)
        gpu->fault->number = 0;
    return status;
}

static rxj_status end_stream(rxj_gpu *gpu, rxj_status status) {
    if (gpu->manner == RXJ_IS_CAPTURED)
        return rxj_first_error(status, RXJ_CUDA(gpu->cuda, cudaThreadExchangeStreamCaptureMode,
                                                &gpu->callers_capture_mode));
    if (gpu->manner == RXJ_ENQUEUES && !status) {
        status = RXJ_CUDA(gpu->cuda, cudaEventRecord, gpu->done, gpu->env->stream);
        gpu->is_pending |= !status;
    }
    return status ? rxj_first_error(status, abandon(gpu)) : NULL;
}

rxj_status rxj_gpu_leave(rxj_gpu *gpu, rxj_status status) {
    status = end_stream(gpu, rxj_first_error(status, rxj_clear_queue(&gpu->queue, gpu->cuda)));
    rxj_gpu_rest(gpu);
    return rxj_first_error(status,
                           rxj_leave_context(gpu->cuda, gpu->context, gpu->callers_context));
}

void rxj_gpu_rest(rxj_gpu *gpu) {
    rxj_graphs graphs = gpu->code->graphs;
    gpu->env->graphs = (int32_t)(graphs == RXJ_GRAPH_BRANCHES ? RXJ_GRAPH_CALLS : graphs);
    gpu->env->is_recording = false;
    gpu->env->stream = gpu->own_stream;
    gpu->manner = RXJ_WAITS;
    gpu->launched = 0;
}

rxj_status rxj_require_host(const rxj_gpu *gpu) {
    if (gpu->manner != RXJ_IS_CAPTURED)
        return NULL;
    return rxj_error(RXJ_ERROR_ARGUMENT,
                     "the stream is being captured, but the call has work for the host, which a "
                     "replay would leave out");
}

/* ---- Others' work ---- */

/* A relaxed capture forbids nothing to this thread or to any other. */
rxj_status rxj_lend_stream(rxj_gpu *gpu, bool captures) {
    if (captures && !gpu->capturing_stream)
        RXJ_TRY(RXJ_CUDA(gpu->cuda, cudaStreamCreateWithFlags, &gpu->capturing_stream,
                         RXJ_CUDA_NON_BLOCKING));
    if (captures)
        RXJ_TRY(RXJ_CUDA(gpu->cuda, cudaStreamBeginCapture, gpu->capturing_stream,
                         RXJ_CUDA_RELAXED_CAPTURE));
    gpu->lent_stream = captures ? gpu->capturing_stream : gpu->env->stream;
    return NULL;
}

rxj_status rxj_reclaim_stream(rxj_gpu *gpu, rxj_cuda_graph *out) {
    bool has_captured = gpu->lent_stream == gpu->capturing_stream;
    gpu->lent_stream = NULL;
    *out = NULL;
    return has_captured ? RXJ_CUDA(gpu->cuda, cudaStreamEndCapture, gpu->capturing_stream, out)
                        : NULL;
}
