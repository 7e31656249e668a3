/* What a decoder's step over a paged cache asks of CUDA, as its sequence grows. */
#include "tests/cuda/gpu.h"

enum { TOKENS_IN_FIRST_TABLE = 128, STEPS = 140 };

static long calls_of(const char *name) {
    return standin_is_present() ? standin_calls(name) : 0;
}

/* Token t has the values t and 1. Odd tests enqueue their steps. */
START_TEST(a_step_is_one_graph_whose_nodes_need_no_update) {
    runner r = start_on_gpu("tests/cuda/data/paged.py", NULL, NULL);
    rxj_value cache = *call(&r, "create", ARGS(VECTOR(0, 0)));
    r.result = (rxj_value){0};
    rxj_value x = copy_in(&r, TENSOR(F32, (float[6]){0}, 1, 3, 2)), y = copy_in(&r, VECTOR(0, 0));
    const rxj_function *step = function_named(&r, "step");
    cudaStream_t stream = rxj_instance_stream(r.instance);
    for (int t = 0; t < STEPS; t++) {
        rxj_value result = {0};
        CUDA_OK(cudaMemcpyAsync(x.tensor.data, FLOATS(0, 0, 0, 0, t, 1), 6 * sizeof(float),
                                cudaMemcpyHostToDevice, stream));
        clear_counts();
        EXPECT_OK(_i ? rxj_enqueue(r.instance, step, ARGS(cache, x), &y, NULL, &result)
                     : rxj_call_into(r.instance, step, ARGS(cache, x), &y, &result));
        rxj_value_release(&result);
        if (t > 0 && t != TOKENS_IN_FIRST_TABLE) {
            EXPECT_CALLS(cudaGraphLaunch, 1);
            EXPECT_CALLS(cudaMemcpyAsync, 1);
            EXPECT_CALLS(cudaGraphExecKernelNodeSetParams, 0);
            EXPECT_CALLS(cudaGraphInstantiate, 0);
            EXPECT_CALLS(cudaLaunchKernelExC, 0);
            EXPECT_CALLS(cudaMalloc, 0);
            EXPECT_CALLS(cudaStreamSynchronize, !_i);
            ck_assert_int_eq(calls_of("cudaEventSynchronize"), 0);
        }
    }
    EXPECT_FLOATS(copy_out(&r, &y), 3 * (STEPS - 1) / 2.0F, 3);
    rxj_value_release(&cache);
    rxj_value_release(&x);
    rxj_value_release(&y);
    stop_on_gpu(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_step_is_one_graph_whose_nodes_need_no_update, 0, 2);
}
