/* Products that go to cuBLASLt. gemm_test.c has their layouts and dtypes. */
#include "runtime/cuda/cublaslt.h"
#include "tests/cuda/gpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PRODUCTS "tests/cuda/data/products.py"
#define F16 ((DLDataType){kDLFloat, 16, 1})

enum { SIDE = 16, MOST_ROWS = 24 };

static runner start_offering(const char *key, const char *value) {
    rxj_config *config = config_with(key, value);
    EXPECT_OK(rxj_config_set(config, "relaxjit.target", "cuda"));
    EXPECT_OK(rxj_config_set(config, "relaxjit.cublas", "always"));
    return start(read_module(PRODUCTS), config);
}

static void fill(float *values, size_t count, uint64_t seed) {
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(random_below(&seed, 9) - 4);
}

static rxj_status try_layer(runner *r, int rows) {
    float x[MOST_ROWS * SIDE], w[SIDE * SIDE], bias[SIDE], expected[MOST_ROWS * SIDE];
    fill(x, RXJ_COUNT(x), 1);
    fill(w, RXJ_COUNT(w), 2);
    fill(bias, RXJ_COUNT(bias), 3);
    for (int i = 0; i < rows * SIDE; i++) {
        float sum = bias[i % SIDE] + x[i];
        for (int k = 0; k < SIDE; k++)
            sum += x[i / SIDE * SIDE + k] * w[k * SIDE + i % SIDE];
        expected[i] = sum > 0 ? sum : 0;
    }
    RXJ_TRY(try_call(
        r, "layer",
        ARGS(TENSOR(F32, x, rows, SIDE), TENSOR(F32, w, SIDE, SIDE), TENSOR(F32, bias, SIDE))));
    expect_floats(&r->result, expected, (size_t)rows * SIDE, __LINE__);
    return NULL;
}

#define EXPECT_KERNELS(count) ck_assert(!standin_is_present() || standin_kernels_run() == (count))

START_TEST(a_layer_is_one_call_of_the_library_within_the_graph) {
    static const char *const modes[] = {"true", "branches", "false"};
    runner r = start_offering("relaxjit.graphs", modes[_i]);
    for (int rows = 2; rows <= MOST_ROWS; rows += 11) {
        clear_counts();
        EXPECT_OK(try_layer(&r, rows));
        EXPECT_KERNELS(0);
        EXPECT_CALLS(cublasLtMatmul, 1);
        EXPECT_CALLS(cudaGraphLaunch, _i < 2);
        EXPECT_CALLS(cudaGraphInstantiate, _i < 2 && rows == 2);
    }
    stop_on_gpu(&r);
}
END_TEST

START_TEST(a_repeated_call_does_not_reach_the_library_and_can_be_captured) {
    static float ones[SIDE * SIDE], expected[SIDE * SIDE];
    for (size_t i = 0; i < RXJ_COUNT(ones); i++)
        ones[i] = 1, expected[i] = SIDE;
    runner r = start_offering(NULL, NULL);
    const rxj_function *rectified = function_named(&r, "rectified");
    rxj_value x = copy_in(&r, TENSOR(F32, ones, SIDE, SIDE)), y = {0};
    for (int i = 0; i < 2; i++) {
        clear_counts();
        EXPECT_OK(rxj_call(r.instance, rectified, ARGS(x, x), &y));
        EXPECT_CALLS(cublasLtMatmul, !i);
        EXPECT_CALLS(cublasLtMatmulAlgoGetHeuristic, !i);
        rxj_value_release(&y);
    }
    cudaStream_t stream = begin_capture();
    EXPECT_OK(rxj_enqueue(r.instance, rectified, ARGS(x, x), NULL, stream, &y));
    cudaGraphExec_t graph = end_capture(stream);
    replay(graph);
    expect_floats(copy_out(&r, &y), expected, RXJ_COUNT(expected), __LINE__);
    CUDA_OK(cudaGraphExecDestroy(graph));
    rxj_value_release(&x);
    rxj_value_release(&y);
    stop_on_gpu(&r);
}
END_TEST

/* TF32 has no room for the last bit of 1 + 2^-12. A GPU may keep it all the same. */
START_TEST(tf32_is_used_only_if_it_is_asked_for_and_a_nan_stays) {
    float x[SIDE * SIDE] = {1 + 0x1p-12F, [SIDE] = NAN}, w[SIDE * SIDE] = {1};
    runner r = start_offering("relaxjit.tf32", _i ? "true" : "false");
    const float *y =
        call(&r, "rectified", ARGS(TENSOR(F32, x, SIDE, SIDE), TENSOR(F32, w, SIDE, SIDE)))
            ->tensor.data;
    EXPECT_CALLS(cublasLtMatmul, 1);
    ck_assert_float_eq(y[0], _i ? 1 : x[0]);
    ck_assert_float_nan(y[SIDE]);
    stop_on_gpu(&r);
}
END_TEST

/* 2048 + 1 is no float16. */
START_TEST(a_sum_of_halves_stays_in_float32) {
    enum { ONE = 0x3c00, LARGE = 0x6800, MINUS_LARGE = 0xe800 };
    uint16_t x[SIDE * SIDE] = {LARGE, ONE, [SIDE - 1] = MINUS_LARGE}, w[SIDE * SIDE];
    for (size_t i = 0; i < RXJ_COUNT(w); i++)
        w[i] = ONE;
    runner r = start_offering(NULL, NULL);
    const uint16_t *y =
        call(&r, "halves", ARGS(TENSOR(F16, x, SIDE, SIDE), TENSOR(F16, w, SIDE, SIDE)))
            ->tensor.data;
    EXPECT_CALLS(cublasLtMatmul, 1);
    ck_assert_uint_eq(y[0], ONE);
    stop_on_gpu(&r);
}
END_TEST

START_TEST(by_default_only_a_large_product_goes_there_with_its_workspace_in_the_plan) {
    enum { WIDE = 512 };
    static float x[WIDE * WIDE];
    fill(x, RXJ_COUNT(x), 1);
    runner ours = start_on_gpu(PRODUCTS, "relaxjit.cublas", "false");
    size_t without = rxj_executable_arena_bytes(ours.executable);
    EXPECT_CALLS(cublasLtCreate, 0);
    stop_on_gpu(&ours);
    runner r = start_on_gpu(PRODUCTS, NULL, NULL);
    ck_assert_uint_ge(rxj_executable_arena_bytes(r.executable), without + (4 << 20));
    for (int rows = 1; rows <= WIDE / 2; rows *= WIDE / 2) {
        clear_counts();
        const float *y =
            call(&r, "large", ARGS(TENSOR(F32, x, rows, WIDE), TENSOR(F32, x, WIDE, WIDE)))
                ->tensor.data;
        float last = 0;
        for (int k = 0; k < WIDE; k++)
            last += x[(rows - 1) * WIDE + k] * x[k * WIDE + WIDE - 1];
        ck_assert_float_eq(y[rows * WIDE - 1], last);
        EXPECT_CALLS(cublasLtMatmul, rows > 1);
    }
    stop_on_gpu(&r);
}
END_TEST

START_TEST(our_kernels_do_what_the_library_declines) {
    runner r = start_offering(NULL, NULL);
    standin_fail("cublasLtMatmulAlgoGetHeuristic", 1, RXJ_LT_NOT_SUPPORTED);
    EXPECT_OK(try_layer(&r, MOST_ROWS));
    EXPECT_CALLS(cublasLtMatmul, 0);
    EXPECT_KERNELS(1);
    stop_on_gpu(&r);
}
END_TEST

/* It is looked for under the runtime's major version. */
START_TEST(and_all_of_it_where_there_is_no_library) {
    standin_machine machine = standin_get_machine();
    machine.runtime_version = 99000;
    standin_set_machine(machine);
    runner r = start_offering(NULL, NULL);
    EXPECT_OK(try_layer(&r, MOST_ROWS));
    EXPECT_CALLS(cublasLtCreate, 0);
    EXPECT_KERNELS(1);
    stop_on_gpu(&r);
}
END_TEST

#define NAME(name, ...) #name,

START_TEST(each_call_of_the_library_can_fail) {
    static const char *const names[] = {RXJ_LT_FUNCTIONS(NAME) "cudaStreamBeginCapture",
                                        "cudaStreamEndCapture", "cudaGraphAddChildGraphNode"};
    runner r = start_offering(NULL, NULL);
    for (size_t i = 0; i < RXJ_COUNT(names); i++) {
        long nth = 0;
        for (bool has_failed = strcmp(names[i], "cublasLtDestroy") != 0; has_failed;) {
            rxj_instance_release(r.instance);
            r.instance = NULL;
            standin_fail(names[i], ++nth, RXJ_LT_NO_MEMORY);
            rxj_status status = rxj_instance_create(r.executable, NULL, &r.instance);
            for (int rows = 2; !status && rows < 4; rows++)
                status = try_layer(&r, rows);
            has_failed = !standin_failure_is_pending();
            standin_fail(NULL, 0, 0);
            ck_assert_msg(has_failed || nth > 1, "%s is never called", names[i]);
            if (has_failed)
                EXPECT_ERROR(status, names[i]);
            else
                EXPECT_OK(status);
            EXPECT_OK(r.instance ? try_layer(&r, 2) : NULL);
        }
    }
    stop_on_gpu(&r);
}
END_TEST

void add_tests(TCase *tests) {
    if (!HAS_CUBLASLT)
        skip_all("cublasLt.h was not found");
    tcase_add_loop_test(tests, a_layer_is_one_call_of_the_library_within_the_graph, 0, 3);
    tcase_add_test(tests, a_repeated_call_does_not_reach_the_library_and_can_be_captured);
    tcase_add_loop_test(tests, tf32_is_used_only_if_it_is_asked_for_and_a_nan_stays, 0,
                        1 + standin_is_present());
    tcase_add_test(tests, a_sum_of_halves_stays_in_float32);
    tcase_add_test(tests,
                   by_default_only_a_large_product_goes_there_with_its_workspace_in_the_plan);
    if (!standin_is_present())
        return;
    tcase_add_test(tests, our_kernels_do_what_the_library_declines);
    tcase_add_test(tests, and_all_of_it_where_there_is_no_library);
    tcase_add_test(tests, each_call_of_the_library_can_fail);
}
