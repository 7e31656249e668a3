/* What becomes a graph, and what a graph must not change. */
#include "runtime/cuda/gpu.h"
#include "tests/cuda/gpu.h"

#include <string.h>

#define CALLS "tests/cuda/data/calls.py"
#define U8 ((DLDataType){kDLUInt, 8, 1})

START_TEST(no_kernel_runs_twice_and_a_repeated_call_updates_nothing) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    rxj_value state = copy_in(&r, VECTOR(0, 10, 20)), shape = {0};
    for (int i = 1; i <= 3; i++) {
        clear_counts();
        EXPECT_OK(rxj_call(r.instance, function_named(&r, "count"), &state, 1, &shape));
        EXPECT_CALLS(cudaGraphLaunch, 1);
        EXPECT_CALLS(cudaGraphExecKernelNodeSetParams, 0);
        EXPECT_CALLS(cudaMemcpyAsync, 0);
        EXPECT_FLOATS(copy_out(&r, &state), i, 10 + i, 20 + i);
        ck_assert_int_eq(*(int64_t *)copy_out(&r, &shape)->tensor.data, 3);
        rxj_value_release(&shape);
    }
    rxj_value_release(&state);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_replay_leaves_earlier_results_alone) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    rxj_value results[3];
    for (int i = 0; i < 3; i++) {
        rxj_value x = copy_in(&r, VECTOR(i, 1));
        EXPECT_OK(rxj_call(r.instance, function_named(&r, "doubled"), &x, 1, &results[i]));
        rxj_value_release(&x);
    }
    for (int i = 0; i < 3; i++)
        EXPECT_FLOATS(copy_out(&r, &results[i]), 2 * i, 2);
    stop(&r);
    float last[2];
    CUDA_OK(cudaMemcpy(last, results[2].tensor.data, sizeof last, cudaMemcpyDeviceToHost));
    ck_assert_float_eq(last[0], 4);
    for (int i = 0; i < 3; i++)
        rxj_value_release(&results[i]);
    expect_nothing_live();
}
END_TEST

START_TEST(a_copy_in_a_graph_takes_any_size_and_alignment) {
    static const int64_t sizes[] = {4097, 0, 1, 16, 47, 9000};
    static uint8_t bytes[9100];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * 7 + i / 256);
    runner r = start_on_gpu(CALLS, NULL, NULL);
    rxj_value all = copy_in(&r, TENSOR(U8, bytes, sizeof bytes)), result = {0};
    clear_counts();
    for (size_t i = 0; i < 2 * RXJ_COUNT(sizes); i++) {
        rxj_value part = on_device(TENSOR(U8, all.tensor.data, sizes[i / 2]));
        part.tensor.byte_offset = i % 2 ? 3 : 32;
        EXPECT_OK(rxj_call(r.instance, function_named(&r, "identity"), &part, 1, &result));
        ck_assert_mem_eq(copy_out(&r, &result)->tensor.data, bytes + part.tensor.byte_offset,
                         sizes[i / 2]);
        rxj_value_release(&result);
    }
    EXPECT_CALLS(cudaGraphInstantiate, 1);
    rxj_value_release(&all);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_branch_on_data_ends_one_graph_and_a_loop_reuses_the_next) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    EXPECT_FLOATS(call(&r, "grow", ARGS(VECTOR(3, 1))), 12, 4);
    clear_counts();
    EXPECT_FLOATS(call(&r, "grow", ARGS(VECTOR(0.25F, 1))), 16, 64);
    EXPECT_CALLS(cudaGraphLaunch, 7); /* one for each condition, with the turn before it */
    EXPECT_CALLS(cudaGraphInstantiate, 0);
    stop_on_gpu(&r);
}
END_TEST

static const struct {
    const char *graphs;
    int graph_launches, kernel_launches;
} modes[] = {{"true", 1, 0}, {"regions", 1, 2}, {"false", 0, 4}};

START_TEST(a_rewritten_module_has_one_graph_for_every_shape) {
    static const float ramp[] = {0, 1, 2, 3, 4, 5}, expected[] = {4, 8, 12, 16, 20, 24};
    runner r = start_on_gpu(CALLS, "relaxjit.graphs", modes[_i].graphs);
    for (int m = 1; m <= 6; m++) {
        clear_counts();
        expect_floats(call(&r, "rewritten", ARGS(TENSOR(F32, ramp, m))), expected, m, __LINE__);
        EXPECT_CALLS(cudaGraphInstantiate, m == 1 ? modes[_i].graph_launches : 0);
        EXPECT_CALLS(cudaGraphLaunch, modes[_i].graph_launches);
        EXPECT_CALLS(cudaLaunchKernelExC, modes[_i].kernel_launches);
    }
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_cache_that_outgrows_its_room_needs_no_second_graph) {
    runner r = start_on_gpu("tests/runtime/data/caches.py", NULL, NULL);
    rxj_value row = TENSOR(F32, FLOATS(1, 2), 1, 2),
              cache = *call(&r, "create", ARGS(row, INTEGER(1)));
    r.result = (rxj_value){0};
    clear_counts();
    for (int64_t n = 2; n < 22; n++) {
        rxj_value length = {.kind = RXJ_SHAPE, .shape = {&n, 1}};
        EXPECT_FLOATS(call(&r, "step", ARGS(cache, row, length)), n, 2 * n);
    }
    EXPECT_CALLS(cudaGraphLaunch, 20);
    EXPECT_CALLS(cudaGraphInstantiate, 1);
    rxj_value_release(&cache);
    stop_on_gpu(&r);
}
END_TEST

static void repeat(runner *r, int times) {
    EXPECT_FLOATS(call(r, "repeat", ARGS(INTEGER(times), VECTOR(0, 1))), times, times + 1);
}

START_TEST(the_cache_drops_the_graph_that_was_used_longest_ago) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    for (int times = 0; times < RXJ_MOST_GRAPHS; times++)
        repeat(&r, times);
    clear_counts();
    repeat(&r, 0);
    EXPECT_CALLS(cudaGraphInstantiate, 0);
    repeat(&r, RXJ_MOST_GRAPHS);
    repeat(&r, 0);
    EXPECT_CALLS(cudaGraphInstantiate, 1);
    repeat(&r, 1);
    EXPECT_CALLS(cudaGraphInstantiate, 2);
    EXPECT_CALLS(cudaGraphExecDestroy, 2);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(an_error_in_a_call_leaves_the_instance_usable) {
    runner r = start_on_gpu(CALLS, "relaxjit.graphs", modes[_i].graphs);
    for (int round = 0; round < 2; round++) {
        EXPECT_ERROR(try_call(&r, "look_up", ARGS(TENSOR(I32, ((int32_t[]){0, 3}), 2))),
                     "in take: an index of");
        EXPECT_FLOATS(call(&r, "look_up", ARGS(TENSOR(I32, ((int32_t[]){2, 0}), 2))), 30, 10);
        EXPECT_ERROR(try_call(&r, "many_rows", ARGS(INTEGER(65536))),
                     " needs 65536 for gridDim.y, but CUDA allows 65535");
        EXPECT_FLOATS(call(&r, "many_rows", ARGS(INTEGER(3))), 5);
        EXPECT_ERROR(try_call(&r, "rewritten", ARGS(TENSOR(F32, (float[65]){0}, 65))),
                     "its storage has 256");
        EXPECT_FLOATS(call(&r, "rewritten", ARGS(VECTOR(1))), 8);
    }
    stop_on_gpu(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, no_kernel_runs_twice_and_a_repeated_call_updates_nothing);
    tcase_add_test(tests, a_replay_leaves_earlier_results_alone);
    tcase_add_test(tests, a_copy_in_a_graph_takes_any_size_and_alignment);
    tcase_add_test(tests, a_branch_on_data_ends_one_graph_and_a_loop_reuses_the_next);
    tcase_add_loop_test(tests, a_rewritten_module_has_one_graph_for_every_shape, 0,
                        RXJ_COUNT(modes));
    tcase_add_test(tests, a_cache_that_outgrows_its_room_needs_no_second_graph);
    tcase_add_test(tests, the_cache_drops_the_graph_that_was_used_longest_ago);
    tcase_add_loop_test(tests, an_error_in_a_call_leaves_the_instance_usable, 0, RXJ_COUNT(modes));
}
