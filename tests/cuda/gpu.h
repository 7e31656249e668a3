/* For tests of the CUDA target. They also run on a GPU, where calls cannot be counted. */
#pragma once

#include "tests/standin/standin.h"
#include "tests/support/run.h"

#include <cuda_runtime_api.h>

#if __has_include(<cublasLt.h>)
#define HAS_CUBLASLT true
#else
#define HAS_CUBLASLT false
#endif

#define CUDA_OK(call) ck_assert_int_eq(call, cudaSuccess)

/* Since the counts were cleared. */
#define EXPECT_CALLS(name, count)                                                                  \
    ck_assert_msg(!standin_is_present() || standin_calls(#name) == (count),                        \
                  #name " was called %ld times, not %ld", standin_calls(#name), (long)(count))

static inline void clear_counts(void) {
    if (standin_is_present())
        standin_clear_counts();
}

/* With `key` set too, unless it is NULL. */
static inline runner start_on_gpu(const char *path, const char *key, const char *value) {
    rxj_config *config = config_with(key, value);
    EXPECT_OK(rxj_config_set(config, "relaxjit.target", "cuda"));
    return start(read_module(path), config);
}

static inline void expect_nothing_live(void) {
    standin_live live = standin_is_present() ? standin_get_live() : (standin_live){0};
    ck_assert_msg(!live.allocations && !live.host_allocations && !live.streams && !live.graphs &&
                      !live.graph_execs && !live.events && !live.libraries,
                  "left: %ld allocations, %ld on the host, %ld streams, %ld + %ld graphs, %ld "
                  "events, %ld libraries",
                  live.allocations, live.host_allocations, live.streams, live.graphs,
                  live.graph_execs, live.events, live.libraries);
    ck_assert_int_eq(live.descriptors, 0);
}

static inline void stop_on_gpu(runner *r) {
    stop(r);
    expect_nothing_live();
}

static inline rxj_value copy_in(const runner *r, rxj_value value) {
    rxj_value copy = {0};
    EXPECT_OK(rxj_copy_in(r->instance, &value, &copy));
    return copy;
}

/* The runner owns the copy. */
static inline const rxj_value *copy_out(runner *r, const rxj_value *value) {
    rxj_value_release(&r->result);
    EXPECT_OK(rxj_copy_out(r->instance, value, &r->result));
    return &r->result;
}

/* The same tensor, as a caller would describe its own device memory. */
static inline rxj_value on_device(rxj_value tensor) {
    tensor.tensor.device = (DLDevice){kDLCUDA, 0};
    return tensor;
}

static inline cudaStream_t new_stream(void) {
    cudaStream_t stream = NULL;
    CUDA_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

/* In the strictest mode, which is PyTorch's. */
static inline cudaStream_t begin_capture(void) {
    cudaStream_t stream = new_stream();
    CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    return stream;
}

static inline cudaGraphExec_t end_capture(cudaStream_t stream) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t exec = NULL;
    CUDA_OK(cudaStreamEndCapture(stream, &graph));
    CUDA_OK(cudaGraphInstantiate(&exec, graph, 0));
    CUDA_OK(cudaGraphDestroy(graph));
    CUDA_OK(cudaStreamDestroy(stream));
    return exec;
}

static inline void replay(cudaGraphExec_t graph) {
    CUDA_OK(cudaGraphLaunch(graph, cudaStreamLegacy));
    CUDA_OK(cudaStreamSynchronize(cudaStreamLegacy));
}
