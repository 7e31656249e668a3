/* Stream capture, and what it forbids. */
#include "tests/standin/runtime/runtime.h"

static _Thread_local enum cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

static cudaError_t invalidate(cuda_stream *stream, cudaError_t error, const char *why) {
    stream->capture = cudaStreamCaptureStatusInvalidated;
    return refuse(error, "%s", why);
}

static bool is_own(const cuda_stream *stream) {
    return pthread_equal(stream->thread, pthread_self());
}

cudaError_t check_unsafe_call(void) {
    for (EACH(each, streams)) {
        enum cudaStreamCaptureMode mode = (*each)->capture_mode;
        bool forbids = is_own(*each) ? mode != cudaStreamCaptureModeRelaxed &&
                                           thread_mode != cudaStreamCaptureModeRelaxed
                                     : mode == cudaStreamCaptureModeGlobal &&
                                           thread_mode == cudaStreamCaptureModeGlobal;
        if ((*each)->capture && forbids)
            return invalidate(*each, cudaErrorStreamCaptureUnsupported,
                              "not allowed during a capture that is not relaxed");
    }
    return cudaSuccess;
}

cudaError_t check_not_capturing(cuda_stream *stream) {
    if (!stream->capture)
        return cudaSuccess;
    return invalidate(stream, cudaErrorStreamCaptureUnsupported,
                      "not allowed while the stream is being captured");
}

cudaError_t check_device_not_capturing(int device) {
    for (EACH(each, streams))
        if ((*each)->device == device)
            TRY(check_not_capturing(*each));
    return cudaSuccess;
}

/* The stream under capture that `stream` would wait for without being asked to, or NULL. */
static cuda_stream *implicitly_awaited(const cuda_stream *stream) {
    for (EACH(other, streams))
        if (stream->is_legacy && (*other)->is_blocking && (*other)->capture &&
            (*other)->device == stream->device)
            return *other;
    return NULL;
}

cudaError_t check_implicit_wait(const cuda_stream *stream) {
    cuda_stream *awaited = implicitly_awaited(stream);
    if (!awaited)
        return cudaSuccess;
    return invalidate(awaited, cudaErrorStreamCaptureImplicit,
                      "the legacy stream would wait for a blocking stream under capture");
}

void drop_capture(cuda_stream *stream) {
    for (EACH(work, stream->captured))
        free_work(work);
    free(stream->captured.items);
    stream->captured.items = NULL;
    stream->captured.count = 0;
    stream->capture = cudaStreamCaptureStatusNone;
}

static cudaError_t begin(cudaStream_t handle, enum cudaStreamCaptureMode mode) {
    cuda_stream *stream;
    TRY(find_stream(handle, &stream));
    REQUIRE((unsigned)mode <= cudaStreamCaptureModeRelaxed, cudaErrorInvalidValue,
            "unknown mode %d", mode);
    REQUIRE(!stream->is_legacy, cudaErrorStreamCaptureUnsupported,
            "the legacy stream cannot be captured");
    REQUIRE(!stream->capture, cudaErrorIllegalState, "the stream is being captured already");
    stream->capture = cudaStreamCaptureStatusActive;
    stream->capture_mode = mode;
    stream->thread = pthread_self();
    return cudaSuccess;
}

static cudaError_t end(cudaStream_t handle, cudaGraph_t *graph) {
    cuda_stream *stream;
    REQUIRE_POINTER(graph);
    *graph = NULL;
    TRY(find_stream(handle, &stream));
    REQUIRE(stream->capture, cudaErrorIllegalState, "the stream is not being captured");
    REQUIRE(stream->capture_mode == cudaStreamCaptureModeRelaxed || is_own(stream),
            cudaErrorStreamCaptureWrongThread, "another thread began the capture");
    bool is_valid = stream->capture == cudaStreamCaptureStatusActive;
    if (is_valid && !call_is_failing())
        *graph = new_chain(stream->captured.items, stream->captured.count);
    drop_capture(stream);
    return is_valid ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
}

static cudaError_t query(cudaStream_t handle, enum cudaStreamCaptureStatus *status) {
    cuda_stream *stream;
    REQUIRE_POINTER(status);
    TRY(find_stream(handle, &stream));
    *status = stream->capture;
    return implicitly_awaited(stream) ? cudaErrorStreamCaptureImplicit : cudaSuccess;
}

static cudaError_t exchange_mode(enum cudaStreamCaptureMode *mode) {
    REQUIRE_POINTER(mode);
    REQUIRE((unsigned)*mode <= cudaStreamCaptureModeRelaxed, cudaErrorInvalidValue,
            "unknown mode %d", *mode);
    enum cudaStreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    return CALL(exchange_mode(mode));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return CALL(begin(stream, mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    return RELEASING_CALL(end(stream, pGraph));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  enum cudaStreamCaptureStatus *pCaptureStatus) {
    return CALL(query(stream, pCaptureStatus));
}
