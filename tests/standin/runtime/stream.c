/* Streams. */
#include "tests/standin/runtime/runtime.h"

static cuda_stream *default_stream(bool is_per_thread) {
    for (EACH(each, streams)) {
        cuda_stream *known = *each;
        bool is_own = known->is_per_thread && pthread_equal(known->thread, pthread_self());
        if (known->device == current_device && (is_per_thread ? is_own : known->is_legacy))
            return known;
    }
    return new_stream((cuda_stream){.device = current_device,
                                    .is_legacy = !is_per_thread,
                                    .is_blocking = is_per_thread,
                                    .is_per_thread = is_per_thread,
                                    .thread = pthread_self()});
}

cudaError_t find_stream(cudaStream_t handle, cuda_stream **found) {
    bool is_default = !handle || handle == cudaStreamLegacy || handle == cudaStreamPerThread;
    *found =
        is_default ? default_stream(handle == cudaStreamPerThread) : find_object(handle, STREAM);
    return *found ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

static cudaError_t check_submission(const cuda_stream *stream, const work_item *work) {
    TRY(check_implicit_wait(stream));
    REQUIRE(stream->capture != cudaStreamCaptureStatusInvalidated,
            cudaErrorStreamCaptureInvalidated, "the stream's capture has been invalidated");
    REQUIRE(work->kind != LAUNCH || work->launch.grid.device == stream->device,
            cudaErrorInvalidResourceHandle, "the stream is of device %d, but device %d is current",
            stream->device, current_device);
    return cudaSuccess;
}

cudaError_t submit(cuda_stream *stream, work_item work) {
    cudaError_t error = check_submission(stream, &work);
    if (error)
        free_work(&work);
    else if (stream->capture)
        PUSH(stream->captured, work);
    else
        enqueue(stream, work);
    return error;
}

static cudaError_t create(cudaStream_t *handle, unsigned flags) {
    REQUIRE_POINTER(handle);
    REQUIRE(flags <= cudaStreamNonBlocking, cudaErrorInvalidValue, "unknown flags 0x%x", flags);
    cuda_stream *made = new_stream((cuda_stream){.device = current_device, .is_blocking = !flags});
    *handle = new_handle(STREAM, made, NULL);
    return cudaSuccess;
}

/* Its queued work still runs, when something waits for the device. */
static cudaError_t destroy(cudaStream_t handle) {
    cuda_stream *stream = find_object(handle, STREAM);
    if (!stream)
        return cudaErrorInvalidResourceHandle;
    TRY(check_not_capturing(stream));
    retire_handle(handle);
    return cudaSuccess;
}

static cudaError_t synchronise(cudaStream_t handle) {
    cuda_stream *stream;
    TRY(find_stream(handle, &stream));
    TRY(check_not_capturing(stream));
    TRY(check_implicit_wait(stream));
    return run_stream(stream);
}

static cudaError_t identify(cudaStream_t handle, unsigned long long *id) {
    cuda_stream *stream;
    REQUIRE_POINTER(id);
    TRY(find_stream(handle, &stream));
    TRY(check_not_capturing(stream));
    *id = stream->id;
    return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t hStream, unsigned long long *streamId) {
    return CALL(identify(hStream, streamId));
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream) {
    return CALL(create(pStream, cudaStreamDefault));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags) {
    return CALL(create(pStream, flags));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return RELEASING_CALL(destroy(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return CALL(synchronise(stream));
}
