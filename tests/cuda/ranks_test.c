/* The same tests as on the CPU, over NCCL; and its place in a call's graph. Each rank is a child of
 * fork with a device of its own, so these need the stand-in. */
#include "tests/cuda/as_default_target.h"
#include "tests/cuda/gpu.h"

#define ADD_TESTS add_shared_tests
void add_shared_tests(TCase *tests);
#include "tests/runtime/ranks_test.c" /* NOLINT(bugprone-suspicious-include) */

static const char layers[] = "@R.function\n"
                             "def main(x: " VECTOR_TYPE "):\n"
                             "    a = R.ccl.allreduce(R.add(x, x))\n"
                             "    b = R.ccl.allreduce(R.negative(x))\n"
                             "    return R.ccl.allreduce(R.add(a, b))\n";

static void call_layers(rank *self, const rxj_value *x, rxj_value *result) {
    EXPECT_OK(rxj_call(self->r.instance, function_named(&self->r, "main"), x, 1, result));
}

/* Rank 1 then keeps a result, so its next is elsewhere, and both must capture that one again. */
static void count_calls(rank *self) {
    rxj_value x = copy_in(&self->r, VECTOR(1, 2)), first = {0}, second = {0};
    for (int turn = 0; turn < 3; turn++) {
        rxj_value_release(&first);
        clear_counts();
        call_layers(self, &x, &first);
    }
    EXPECT_CALLS(cudaGraphLaunch, 1);
    EXPECT_CALLS(cudaStreamSynchronize, 1);
    EXPECT_CALLS(ncclAllReduce, 0);
    if (self->number == 0)
        rxj_value_release(&first);
    call_layers(self, &x, &second);
    EXPECT_CALLS(ncclAllReduce, 1);
    EXPECT_CALLS(cudaGraphInstantiate, 0);
    EXPECT_FLOATS(copy_out(&self->r, &second), 4, 8);

    cudaStream_t stream = begin_capture();
    rxj_value_release(&first);
    EXPECT_ERROR(rxj_enqueue(self->r.instance, function_named(&self->r, "main"), &x, 1, NULL,
                             stream, &first),
                 "the stream is being captured");
    CUDA_OK(cudaGraphExecDestroy(end_capture(stream)));
    rxj_value_release(&second);
    rxj_value_release(&x);
    rxj_instance_release(self->r.instance);
    rxj_world_release(self->world);
    self->r.instance = NULL;
    self->world = NULL;
    expect_nothing_live();
}

START_TEST(collectives_are_in_the_calls_one_graph) {
    run_job((job){2, 1, {compile_for_ranks(layers, 2, "relaxjit.bound.n", "8")}, count_calls});
}
END_TEST

static void expect_layers(rank *self) {
    for (int turn = 0; turn < 2; turn++)
        EXPECT_FLOATS(call(&self->r, "main", ARGS(VECTOR(1, 2))), 4, 8);
}

static void expect_other_venue(rank *self) {
    EXPECT_ERROR(try_call(&self->r, "main", ARGS(VECTOR(1, 2))), "on a CUDA stream");
}

START_TEST(they_keep_their_order_on_a_stream_and_among_branches) {
    rxj_executable *code =
        compile_for_ranks(layers, 2, "relaxjit.graphs", _i ? "branches" : "false");
    run_job((job){2, 1, {code}, expect_layers});
}
END_TEST

START_TEST(ranks_that_launch_differently_are_refused) {
    job what = job_of(layers, 2, expect_other_venue);
    what.executables[1] = compile_for_ranks(layers, 2, "relaxjit.graphs", "false");
    run_job(what);
}
END_TEST

static void fail_to_start(rank *self) {
    if (self->number == 0)
        standin_fail("ncclGetUniqueId", 1, 2);
    EXPECT_ERROR(try_call(&self->r, "main", ARGS(VECTOR(1))), "rank 0: ncclGetUniqueId failed");
}

static void fail_to_capture(rank *self) {
    if (self->number == 1)
        standin_fail("ncclAllReduce", 1, 2);
    EXPECT_ERROR(try_call(&self->r, "main", ARGS(VECTOR(1))), "ncclAllReduce failed");
}

START_TEST(a_failure_of_nccl_reaches_every_rank) {
    run_job(job_of(layers, 2, _i ? fail_to_capture : fail_to_start));
}
END_TEST

static void fail_to_clear(rank *self) {
    if (self->number == 1)
        standin_fail("cudaMemsetAsync", 1, cudaErrorInvalidValue);
    EXPECT_ERROR(try_call(&self->r, "main", ARGS(VECTOR(1))), "cudaMemsetAsync");
}

START_TEST(so_does_a_failure_to_clear_what_is_not_gathered) {
    static const char gather[] = "@R.function\n"
                                 "def main(x: " VECTOR_TYPE "):\n"
                                 "    return R.ccl.allreduce(R.ccl.gather_to_worker0(x, N))\n";
    run_job(job_of(gather, 2, fail_to_clear));
}
END_TEST

void add_tests(TCase *tests) {
#if !__has_include(<nccl.h>)
    skip_all("nccl.h was not found");
#endif
    if (!standin_is_present())
        skip_all("a child of fork cannot use a GPU");
    standin_machine several = standin_get_machine();
    several.device_count = MOST_RANKS;
    standin_set_machine(several);
    add_shared_tests(tests);
    tcase_add_test(tests, collectives_are_in_the_calls_one_graph);
    tcase_add_loop_test(tests, they_keep_their_order_on_a_stream_and_among_branches, 0, 2);
    tcase_add_test(tests, ranks_that_launch_differently_are_refused);
    tcase_add_loop_test(tests, a_failure_of_nccl_reaches_every_rank, 0, 2);
    tcase_add_test(tests, so_does_a_failure_to_clear_what_is_not_gathered);
}
