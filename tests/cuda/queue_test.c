/* A host's work within a call's graph, and edges that follow from what commands touch. */
#include "tests/cuda/gpu.h"

#define QUEUED "tests/cuda/data/queued.py"

/* What the host's function does: it reverses two floats, or copies them at once, or breaks its
 * word. */
typedef enum conduct { REVERSES, COPIES, WAITS, FAILS } conduct;

static rxj_status exchange(void *data, rxj_instance *instance, const rxj_value *args,
                           size_t count) {
    conduct what = *(conduct *)data;
    cudaStream_t stream = rxj_instance_stream(instance);
    float *from = args[0].tensor.data, *to = args[count - 1].tensor.data;
    size_t bytes = (what == REVERSES ? 1 : 2) * sizeof *to;
    CUDA_OK(
        cudaMemcpyAsync(to, from + (what == REVERSES), bytes, cudaMemcpyDeviceToDevice, stream));
    if (what == REVERSES)
        CUDA_OK(cudaMemcpyAsync(to + 1, from, bytes, cudaMemcpyDeviceToDevice, stream));
    if (what == WAITS)
        (void)cudaStreamSynchronize(stream);
    return what == FAILS ? rxj_status_create(RXJ_ERROR_ARGUMENT, "the peer is gone") : NULL;
}

static runner start_with_host(conduct *what, const char *graphs, bool enqueues) {
    rxj_config *config = config_with("relaxjit.target", "cuda");
    EXPECT_OK(rxj_config_set(config, "relaxjit.graphs", graphs));
    EXPECT_OK(rxj_config_set(config, "relaxjit.fuse", "false"));
    EXPECT_OK(rxj_config_add_function(config, "host.exchange", exchange, what));
    if (enqueues)
        EXPECT_OK(rxj_config_set(config, "relaxjit.enqueues", "host.exchange"));
    return start(read_module(QUEUED), config);
}

static const struct {
    const char *graphs;
    bool enqueues;
    int launches, waits;
} modes[] = {
    {"true", true, 1, 1}, {"branches", true, 1, 1}, {"false", true, 0, 1}, {"true", false, 2, 2}};

START_TEST(a_function_that_only_enqueues_neither_ends_the_graph_nor_waits) {
    conduct what = REVERSES;
    runner r = start_with_host(&what, modes[_i].graphs, modes[_i].enqueues);
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "through_host"), NULL, 0));
    for (int i = 0; i < 3; i++) {
        rxj_value x = copy_in(&r, VECTOR(i, 10)), y = {0};
        clear_counts();
        EXPECT_OK(rxj_call(r.instance, function_named(&r, "through_host"), &x, 1, &y));
        EXPECT_CALLS(cudaGraphLaunch, modes[_i].launches);
        EXPECT_CALLS(cudaGraphInstantiate, i ? 0 : modes[_i].launches);
        EXPECT_CALLS(cudaStreamSynchronize, modes[_i].waits);
        EXPECT_FLOATS(copy_out(&r, &y), 20 - i, 2 * i - 10);
        rxj_value_release(&x);
        rxj_value_release(&y);
    }
    stop_on_gpu(&r);
}
END_TEST

START_TEST(its_work_may_change_from_call_to_call_or_fail) {
    conduct what = REVERSES;
    runner r = start_with_host(&what, "true", true);
    for (int round = 0; round < 2; round++) {
        what = REVERSES;
        EXPECT_FLOATS(call(&r, "through_host", ARGS(VECTOR(1, 10))), 19, -8);
        what = COPIES;
        EXPECT_FLOATS(call(&r, "through_host", ARGS(VECTOR(1, 10))), 1, 10);
        what = WAITS;
        EXPECT_ERROR(try_call(&r, "through_host", ARGS(VECTOR(1, 10))),
                     "host.exchange: cudaStreamEndCapture failed");
        what = FAILS;
        EXPECT_ERROR(try_call(&r, "through_host", ARGS(VECTOR(1, 10))), "the peer is gone");
    }
    stop_on_gpu(&r);
}
END_TEST

START_TEST(it_joins_a_capture_of_the_callers) {
    conduct what = REVERSES;
    runner r = start_with_host(&what, "true", true);
    rxj_value x = copy_in(&r, VECTOR(1, 10)), y = {0};
    cudaStream_t stream = begin_capture();
    EXPECT_OK(rxj_enqueue(r.instance, function_named(&r, "through_host"), &x, 1, NULL, stream, &y));
    cudaGraphExec_t graph = end_capture(stream);
    replay(graph);
    EXPECT_FLOATS(copy_out(&r, &y), 19, -8);
    CUDA_OK(cudaGraphExecDestroy(graph));
    rxj_value_release(&x);
    rxj_value_release(&y);
    stop_on_gpu(&r);
}
END_TEST

/* The stand-in runs nodes that nothing orders last first. */
START_TEST(branches_last_until_tensors_come_to_overlap) {
    runner r = start_with_host(&(conduct){COPIES}, "branches", true);
    rxj_value a = copy_in(&r, VECTOR(1, 2)), b = copy_in(&r, VECTOR(10, 20)), y = {0};
    const rxj_function *forked = function_named(&r, "forked");
    const struct {
        rxj_value a, b;
        int builds;
        float first;
    } steps[] = {{a, b, 1, 18}, {b, a, 0, -7}, {a, a, 1, 3}, {a, b, 0, 18}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        clear_counts();
        EXPECT_OK(rxj_call(r.instance, forked, ARGS(steps[i].a, steps[i].b), &y));
        EXPECT_CALLS(cudaGraphInstantiate, steps[i].builds);
        ck_assert_float_eq(*(float *)copy_out(&r, &y)->tensor.data, steps[i].first);
        rxj_value_release(&y);
    }
    rxj_value_release(&a);
    rxj_value_release(&b);
    stop_on_gpu(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_function_that_only_enqueues_neither_ends_the_graph_nor_waits, 0,
                        sizeof modes / sizeof *modes);
    tcase_add_test(tests, its_work_may_change_from_call_to_call_or_fail);
    tcase_add_test(tests, it_joins_a_capture_of_the_callers);
    tcase_add_test(tests, branches_last_until_tensors_come_to_overlap);
}
