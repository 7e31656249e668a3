/* Calls that return before they have run. The stand-in runs nothing until something waits for it,
 * and then only what that wait covers. */
#include "tests/cuda/gpu.h"

#define CALLS "tests/cuda/data/calls.py"
#define LAYERS "tests/runtime/data/layers.py"
#define SCALED(by) TENSOR(F32, FLOATS(by, 0, 0, 0, 0, by, 0, 0, 0, 0, by, 0, 0, 0, 0, by), 4, 4)
#define ROW(...) TENSOR(F32, FLOATS(__VA_ARGS__), 1, 4)
#define IDS(...) TENSOR(I32, ((int32_t[]){__VA_ARGS__}), 2)

static rxj_value enqueue(const runner *r, const char *name, rxj_value x, cudaStream_t stream) {
    rxj_value result = {0};
    EXPECT_OK(rxj_enqueue(r->instance, function_named(r, name), &x, 1, NULL, stream, &result));
    return result;
}

/* With no help from the instance. */
static float first_on(cudaStream_t stream, const void *data) {
    float first = 0;
    CUDA_OK(cudaMemcpyAsync(&first, data, sizeof first, cudaMemcpyDeviceToHost, stream));
    CUDA_OK(cudaStreamSynchronize(stream));
    return first;
}

static void expect_no_wait(void) {
    EXPECT_CALLS(cudaStreamSynchronize, 0);
    EXPECT_CALLS(cudaEventSynchronize, 0);
    EXPECT_CALLS(cudaDeviceSynchronize, 0);
    EXPECT_CALLS(cudaFree, 0);
    ck_assert(!standin_is_present() || standin_kernels_run() == 0);
}

/* Each result is released as soon as the next call has it. */
START_TEST(a_call_does_not_wait) {
    runner r = start_on_gpu(CALLS, "relaxjit.graphs", _i == 3 ? "false" : "true");
    cudaStream_t own = new_stream(), stream = _i == 0 ? NULL : _i == 1 ? cudaStreamLegacy : own;
    rxj_value x = copy_in(&r, VECTOR(1, 3));
    clear_counts();
    for (int i = 0; i < 10; i++) {
        rxj_value y = enqueue(&r, "doubled", x, stream);
        ck_assert_int_eq(y.tensor.shape[0], 2);
        rxj_value_release(&x);
        x = y;
    }
    expect_no_wait();
    EXPECT_CALLS(cudaGraphLaunch, _i == 3 ? 0 : 10);
    EXPECT_CALLS(cudaMalloc, stream ? 2 : 1);
    ck_assert_float_eq(first_on(stream ? stream : rxj_instance_stream(r.instance), x.tensor.data),
                       1024);
    rxj_value_release(&x);
    CUDA_OK(cudaStreamDestroy(own));
    stop_on_gpu(&r);
}
END_TEST

/* The stream before may be gone by then, and there are more of them than have pools. */
START_TEST(a_call_follows_the_last_one_on_any_stream) {
    runner r = start_on_gpu(CALLS, "relaxjit.graphs", "false");
    rxj_value x = copy_in(&r, VECTOR(1, 3));
    for (int i = 0; i < 12; i++) {
        cudaStream_t stream = new_stream();
        rxj_value y = enqueue(&r, "doubled", x, stream);
        if (i == 3)
            ck_assert_float_eq(first_on(stream, y.tensor.data), 16);
        rxj_value_release(&x);
        x = y;
        CUDA_OK(cudaStreamDestroy(stream));
    }
    EXPECT_FLOATS(copy_out(&r, &x), 4096, 3 * 4096);
    rxj_value_release(&x);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_released_result_lasts_in_its_streams_order) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    cudaStream_t first = new_stream(), second = new_stream();
    rxj_value one = copy_in(&r, VECTOR(1)), five = copy_in(&r, VECTOR(5)),
              kept = copy_in(&r, VECTOR(0));
    rxj_value early = enqueue(&r, "doubled", one, first);
    CUDA_OK(cudaMemcpyAsync(kept.tensor.data, early.tensor.data, sizeof(float),
                            cudaMemcpyDeviceToDevice, first));
    rxj_value_release(&early);
    rxj_value late = enqueue(&r, "doubled", five, second);
    ck_assert_float_eq(first_on(second, late.tensor.data), 10);
    EXPECT_FLOATS(call(&r, "doubled", ARGS(VECTOR(7))), 14);
    ck_assert_float_eq(first_on(first, kept.tensor.data), 2);
    rxj_value *values[] = {&one, &five, &kept, &late};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        rxj_value_release(values[i]);
    CUDA_OK(cudaStreamDestroy(first));
    CUDA_OK(cudaStreamDestroy(second));
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_fault_is_reported_once_at_the_next_wait_or_call) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    rxj_value bad = copy_in(&r, IDS(0, 3)), good = copy_in(&r, IDS(2, 0));
    rxj_value y = enqueue(&r, "look_up", bad, NULL);
    rxj_value_release(&y);
    if (_i == 2)
        CUDA_OK(cudaDeviceSynchronize());
    EXPECT_ERROR(_i == 0   ? rxj_instance_wait(r.instance)
                 : _i == 1 ? try_call(&r, "doubled", ARGS(VECTOR(1)))
                           : rxj_enqueue(r.instance, function_named(&r, "look_up"), &good, 1, NULL,
                                         NULL, &y),
                 "an earlier call: tests/cuda/data/calls.py");
    y = enqueue(&r, "look_up", good, NULL);
    EXPECT_OK(rxj_instance_wait(r.instance));
    EXPECT_FLOATS(copy_out(&r, &y), 30, 10);
    rxj_value_release(&y);
    rxj_value_release(&bad);
    rxj_value_release(&good);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_refused_call_does_not_lose_an_earlier_fault) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    rxj_value bad = copy_in(&r, IDS(0, 3)), y = enqueue(&r, "look_up", bad, NULL);
    rxj_value_release(&y);
    EXPECT_ERROR(rxj_enqueue(r.instance, function_named(&r, "doubled"), &bad, 1, NULL, NULL, &y),
                 "expected float32");
    EXPECT_ERROR(rxj_instance_wait(r.instance), "an index of");
    rxj_value_release(&bad);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_call_still_waits_for_what_the_host_needs) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    rxj_value x = copy_in(&r, VECTOR(3, 1)), y = enqueue(&r, "grow", x, cudaStreamLegacy);
    ck_assert_float_eq(first_on(cudaStreamLegacy, y.tensor.data), 12);
    rxj_value_release(&y);
    cudaStream_t stream = begin_capture();
    EXPECT_ERROR(rxj_enqueue(r.instance, function_named(&r, "grow"), &x, 1, NULL, stream, &y),
                 "the call has work for the host");
    CUDA_OK(cudaGraphExecDestroy(end_capture(stream)));
    EXPECT_FLOATS(call(&r, "grow", ARGS(VECTOR(3, 1))), 12, 4);
    rxj_value_release(&x);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_captured_call_keeps_its_memory_and_its_weights) {
    runner r = start_on_gpu(LAYERS, NULL, NULL);
    const rxj_function *bounded = function_named(&r, "bounded");
    rxj_value x = copy_in(&r, ROW(0, 0, 0, 0)), y = {0};
    cudaStream_t stream = begin_capture();
    EXPECT_ERROR(rxj_enqueue(r.instance, bounded, &x, 1, NULL, stream, &y),
                 "before it is captured");
    CUDA_OK(cudaGraphExecDestroy(end_capture(stream)));
    EXPECT_OK(rxj_bind(r.instance, bounded, ARGS(SCALED(1))));
    clear_counts();
    stream = begin_capture();
    y = enqueue(&r, "bounded", x, stream);
    cudaGraphExec_t graph = end_capture(stream);
    expect_no_wait();
    const void *place = y.tensor.data;
    rxj_value_release(&y);
    for (int i = 2; i < 5; i++) {
        EXPECT_OK(rxj_bind(r.instance, bounded, ARGS(SCALED(i))));
        CUDA_OK(cudaMemcpy(x.tensor.data, FLOATS(i), sizeof(float), cudaMemcpyHostToDevice));
        replay(graph);
        EXPECT_FLOATS(call(&r, "bounded", ARGS(ROW(1, 2, 3, 4))), i * i, 3 * i * i, 6 * i * i,
                      10 * i * i);
        ck_assert_float_eq(first_on(cudaStreamLegacy, place), i);
    }
    CUDA_OK(cudaGraphExecDestroy(graph));
    rxj_value_release(&x);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_replays_fault_is_reported_too) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    rxj_value bad = copy_in(&r, IDS(0, 3));
    cudaStream_t stream = begin_capture();
    rxj_value y = enqueue(&r, "look_up", bad, stream);
    cudaGraphExec_t graph = end_capture(stream);
    EXPECT_OK(rxj_instance_wait(r.instance));
    replay(graph);
    EXPECT_ERROR(rxj_instance_wait(r.instance), "an index of");
    CUDA_OK(cudaGraphExecDestroy(graph));
    rxj_value_release(&y);
    rxj_value_release(&bad);
    stop_on_gpu(&r);
}
END_TEST

/* Its length is on the host, where a replay would not add to it. */
START_TEST(a_cache_is_appended_to_without_a_wait_but_not_in_a_capture) {
    runner r = start_on_gpu("tests/runtime/data/caches.py", NULL, NULL);
    rxj_value row = copy_in(&r, TENSOR(F32, FLOATS(1, 2), 1, 2)), cache = {0}, y = {0};
    const rxj_function *step = function_named(&r, "step");
    EXPECT_OK(rxj_call(r.instance, function_named(&r, "create"), ARGS(row, INTEGER(1)), &cache));
    int64_t n = 2;
    rxj_value length = {.kind = RXJ_SHAPE, .shape = {&n, 1}};
    for (clear_counts(); n < 10; n++) {
        rxj_value_release(&y);
        EXPECT_OK(
            rxj_enqueue(r.instance, step, ARGS(cache, row, length), NULL, cudaStreamLegacy, &y));
    }
    expect_no_wait();
    EXPECT_FLOATS(copy_out(&r, &y), 9, 18);
    rxj_value_release(&y);
    cudaStream_t stream = begin_capture();
    EXPECT_ERROR(rxj_enqueue(r.instance, step, ARGS(cache, row, length), NULL, stream, &y),
                 "kv_cache_append: the stream is being captured");
    CUDA_OK(cudaGraphExecDestroy(end_capture(stream)));
    rxj_value_release(&cache);
    rxj_value_release(&row);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(each_cuda_call_can_fail) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    cudaStream_t streams[] = {new_stream(), new_stream()};
    rxj_value x = copy_in(&r, VECTOR(1, 3));
    long nth = 0;
    for (bool has_failed = true; has_failed;) {
        rxj_instance_release(r.instance);
        EXPECT_OK(rxj_instance_create(r.executable, NULL, &r.instance));
        rxj_status status = NULL;
        rxj_value y = {0};
        standin_fail(NULL, ++nth, cudaErrorInvalidValue);
        for (size_t i = 0; !status && i < 2; i++) {
            status =
                rxj_enqueue(r.instance, function_named(&r, "doubled"), &x, 1, NULL, streams[i], &y);
            rxj_value_release(&y);
        }
        status = status ? status : rxj_instance_wait(r.instance);
        has_failed = !standin_failure_is_pending();
        standin_fail(NULL, 0, 0);
        ck_assert(has_failed == (status != NULL));
        rxj_status_release(status);
        y = enqueue(&r, "doubled", x, streams[0]);
        EXPECT_FLOATS(copy_out(&r, &y), 2, 6);
        rxj_value_release(&y);
    }
    ck_assert_int_gt(nth, 15);
    rxj_value_release(&x);
    CUDA_OK(cudaStreamDestroy(streams[0]));
    CUDA_OK(cudaStreamDestroy(streams[1]));
    stop_on_gpu(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_call_does_not_wait, 0, 4);
    tcase_add_test(tests, a_call_follows_the_last_one_on_any_stream);
    tcase_add_test(tests, a_released_result_lasts_in_its_streams_order);
    tcase_add_loop_test(tests, a_fault_is_reported_once_at_the_next_wait_or_call, 0, 3);
    tcase_add_test(tests, a_call_still_waits_for_what_the_host_needs);
    tcase_add_test(tests, a_captured_call_keeps_its_memory_and_its_weights);
    tcase_add_test(tests, a_replays_fault_is_reported_too);
    tcase_add_test(tests, a_cache_is_appended_to_without_a_wait_but_not_in_a_capture);
    if (!standin_is_present())
        return;
    tcase_add_test(tests, a_refused_call_does_not_lose_an_earlier_fault);
    tcase_add_test(tests, each_cuda_call_can_fail);
}
