/* Collectives and their failures, among processes with a host's own communicator. */
#include "runtime/instance.h"
#include "tests/support/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VECTOR_TYPE "R.Tensor(('n',), 'float32')"

static const char collectives[] =
    "@R.function\n"
    "def all(x: " VECTOR_TYPE "):\n"
    "    whole = R.ccl.allgather(x, N)\n"
    "    return (R.ccl.allreduce(R.add(x, x)), R.ccl.allreduce(x, 'max'), R.ccl.allreduce(x, "
    "'avg'),\n"
    "            whole, R.ccl.broadcast_from_worker0(x), R.ccl.gather_to_worker0(x, N),\n"
    "            R.ccl.scatter_from_worker0(R.multiply(whole, R.astype(R.add(R.ccl.worker_id(), "
    "R.const(2, 'int64')), 'float32')), N))\n";

static const char failing[] =
    "@R.function\n"
    "def sum(x: " VECTOR_TYPE "):\n"
    "    return R.ccl.allreduce(x)\n"
    "@R.function\n"
    "def same_sum(x: " VECTOR_TYPE "):\n"
    "    return R.ccl.allreduce(x)\n"
    "@R.function\n"
    "def greatest(x: " VECTOR_TYPE "):\n"
    "    return R.ccl.allreduce(x, 'max')\n"
    "@R.function\n"
    "def sum_matrix(x: R.Tensor(('a', 'b'), 'float32')):\n"
    "    return R.ccl.allreduce(x)\n"
    "@R.function\n"
    "def pick(x: " VECTOR_TYPE ", at: R.Tensor((2,), 'int64')):\n"
    "    before = R.ccl.allreduce(R.take(x, R.strided_slice(at, [0], [0], [1]), 0))\n"
    "    return R.take(before, R.strided_slice(at, [0], [1], [2]), 0)\n"
    "@R.function(pure=False)\n"
    "def check_between(x: " VECTOR_TYPE ", limit: T.int64):\n"
    "    first = R.ccl.allreduce(x)\n"
    "    R.assert_op(limit > 0, format='no room')\n"
    "    return R.ccl.allreduce(first)\n"
    "@R.function\n"
    "def local(x: " VECTOR_TYPE "):\n"
    "    return R.add(x, x)\n";

/* Two stages, each of which sums within its group. The second reads what it gets on the host. */
static const char pipeline[] =
    "@R.function(pure=False)\n"
    "def first(x: " VECTOR_TYPE "):\n"
    "    n = T.int64()\n"
    "    R.ccl.send_to_next_group(R.ccl.allreduce(x))\n"
    "    return R.ccl.allreduce(x, in_group=False)\n"
    "@R.function(pure=False)\n"
    "def second(x: " VECTOR_TYPE "):\n"
    "    n = T.int64()\n"
    "    y = R.ccl.allreduce(R.add(R.ccl.recv_from_prev_group([n]), x))\n"
    "    return R.ccl.allreduce(y, in_group=False)\n"
    "@R.function(pure=False)\n"
    "def ask(x: " VECTOR_TYPE ", other: T.int64):\n"
    "    R.ccl.send_to_worker(x, other)\n"
    "    return R.ccl.recv_from_worker([1], other)\n"
    "@R.function(pure=False)\n"
    "def count_positive(x: " VECTOR_TYPE ", other: T.int64):\n"
    "    n = T.int64()\n"
    "    places = R.nonzero(R.greater(R.ccl.recv_from_worker([n], other), x))\n"
    "    R.ccl.send_to_worker(R.reshape(R.sum(R.ones_like(places, 'float32')), [1]), other)\n"
    "    return x\n";

static job job_of(const char *source, int ranks, void (*body)(rank *)) {
    return (job){ranks, 1, {compile_for_ranks(source, ranks, NULL, NULL)}, body};
}

/* ---- Results ---- */

enum { SUM, GREATEST, MEAN, ALL, BROADCAST, GATHERED, SCATTERED };
enum { LONG = 1500 };

static float element_of(int64_t number, int64_t i) {
    return (float)(number * 2 + i % 7);
}

static void expect_all(rank *self, int64_t n) {
    float x[LONG];
    int ranks = self->count;
    for (int64_t i = 0; i < n; i++)
        x[i] = element_of(self->number, i);
    const rxj_value *results = call(&self->r, "all", ARGS(TENSOR(F32, x, n)))->tuple.fields;
    for (int k = SUM; k <= SCATTERED; k++) {
        const float *found = results[k].tensor.data;
        int64_t count = k == ALL || k == GATHERED ? n * ranks : n;
        ck_assert_int_eq(element_count(&results[k].tensor), count);
        for (int64_t i = 0; i < count; i++) {
            float mean = element_of(0, i) + (float)ranks - 1, in_order = element_of(i / n, i % n);
            const float wanted[] = {[SUM] = 2 * mean * (float)ranks,
                                    [GREATEST] = element_of(ranks - 1, i),
                                    [MEAN] = mean,
                                    [ALL] = in_order,
                                    [BROADCAST] = element_of(0, i),
                                    [GATHERED] = self->number ? 0 : in_order,
                                    [SCATTERED] = 2 * element_of(self->number, i)};
            if (found[i] != wanted[k])
                ck_abort_msg("result %d has %g at %d, not %g", k, found[i], (int)i, wanted[k]);
        }
    }
}

/* A long tensor goes through the engine. Only one rank's results move, as it keeps the last. */
static void run_every_collective(rank *self) {
    const int64_t sizes[] = {3, 3, 0, LONG, 3, 500};
    rxj_value kept = {0};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        expect_all(self, sizes[i]);
        if (self->number == 1 && i == 0)
            EXPECT_OK(rxj_copy_in(self->r.instance, &VECTOR(1, 2, 3), &kept));
    }
    rxj_value_release(&kept);
}

START_TEST(each_collective_gives_its_result) {
    run_job(job_of(collectives, _i, run_every_collective));
}
END_TEST

START_TEST(an_instance_without_a_world_is_the_only_rank) {
    rank self = {0, 1, .r.executable = compile_for_ranks(collectives, 1, NULL, NULL)};
    ck_assert(rxj_executable_uses_ranks(self.r.executable));
    EXPECT_OK(rxj_instance_create(self.r.executable, NULL, &self.r.instance));
    expect_all(&self, 3);
    stop(&self.r);
    self.r = (runner){compile_for_ranks(collectives, 2, NULL, NULL)};
    EXPECT_OK(rxj_instance_create(self.r.executable, NULL, &self.r.instance));
    EXPECT_ERROR(try_call(&self.r, "all", ARGS(VECTOR(1, 2))), "do not fit 1 rank\nnote: mpirun");
    stop(&self.r);
}
END_TEST

/* 256 + 1 is 256 in bfloat16. */
static void sum_bfloat16(rank *self) {
    enum { ONE = 0x3f80, TWO_TO_THE_8 = 0x4380, THAT_PLUS_2 = 0x4381, COUNT = 3000 };
    uint16_t x[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = i % 3 == self->number ? TWO_TO_THE_8 : ONE;
    for (int64_t n = 3; n <= COUNT; n *= 1000) {
        rxj_value given = TENSOR(((DLDataType){kDLBfloat, 16, 1}), x, n);
        const uint16_t *sums = call(&self->r, "main", ARGS(given))->tensor.data;
        ck_assert(sums[0] == THAT_PLUS_2 && sums[1] == THAT_PLUS_2 && sums[n - 1] == THAT_PLUS_2);
    }
}

START_TEST(sums_of_16_bits_are_rounded_once) {
    run_job(job_of("@R.function\n"
                   "def main(x: R.Tensor(('n',), 'bfloat16')): return R.ccl.allreduce(x)",
                   3, sum_bfloat16));
}
END_TEST

static void run_stages(rank *self) {
    float x = (float)(1 << self->number), second_stage = 2 * (1 + 2) + 4 + 8;
    for (int turn = 0; turn < 2; turn++)
        EXPECT_FLOATS(call(&self->r, self->number < 2 ? "first" : "second", ARGS(VECTOR(x))),
                      1 + 2 + 2 * second_stage);
    rxj_value other = INTEGER(self->number ^ 3);
    if (self->number < 2)
        EXPECT_FLOATS(call(&self->r, "ask", ARGS(VECTOR(1, -1, 2, 3), other)), 3);
    else
        call(&self->r, "count_positive", ARGS(VECTOR(0, 0, 0, 0), other));
    EXPECT_ERROR(try_call(&self->r, "first", ARGS(VECTOR(x))), "is in the last of 2 groups");
}

START_TEST(stages_pass_tensors_on) {
    run_job((job){4, 2, {compile_for_ranks(pipeline, 4, NULL, NULL)}, run_stages});
}
END_TEST

/* ---- Failures ---- */

static void expect_in_step(rank *self) {
    EXPECT_FLOATS(call(&self->r, "sum", ARGS(VECTOR(1, 2))), 3, 6);
}

static void fail_in_every_way(rank *self) {
    runner *r = &self->r;
    bool is_odd = self->number == 1;
    float x[LONG] = {0};
    EXPECT_ERROR(try_call(r, "sum", ARGS(TENSOR(F32, x, is_odd ? LONG : 2))),
                 is_odd ? "but rank 0 is at a sum of 2 float32"
                        : "but rank 1 is at a sum of 1500 float32 among 3 ranks");
    expect_in_step(self);
    EXPECT_ERROR(try_call(r, is_odd ? "greatest" : "sum", ARGS(VECTOR(1))), "a maximum of 1");
    EXPECT_ERROR(try_call(r, is_odd ? "same_sum" : "sum", ARGS(VECTOR(1))), "another function");
    EXPECT_ERROR(try_call(r, "sum_matrix", ARGS(TENSOR(F32, x, 2 + is_odd, 3 - is_odd))),
                 "of another shape");
    EXPECT_ERROR(try_call(r, "sum", ARGS(TENSOR(is_odd ? I32 : F32, x, 2))), "rank 1: ");
    EXPECT_ERROR(try_call(r, "check_between", ARGS(VECTOR(1), INTEGER(!is_odd))), "rank 1: ");
    expect_in_step(self);

    /* A kernel's fault, before the collective and after it. */
    EXPECT_FLOATS(call(r, "pick", ARGS(VECTOR(1), TENSOR(I64, ((int64_t[]){0, 0}), 2))), 3);
    for (int stray = 0; stray < 2; stray++) {
        int64_t at[2] = {0};
        at[stray] = is_odd ? 77 : 0;
        rxj_status status = try_call(r, "pick", ARGS(VECTOR(1), TENSOR(I64, at, 2)));
        ck_assert_msg(strstr(rxj_status_message(status), "77"), "%s", rxj_status_message(status));
        ck_assert_int_eq(rxj_status_code(status), is_odd ? RXJ_ERROR_ARGUMENT : RXJ_ERROR_RANKS);
        EXPECT_ERROR(status, "rank 1: ");
    }

    /* Work of the host's own, where the others call. */
    EXPECT_ERROR(is_odd
                     ? rxj_world_settle(self->world, rxj_status_create(RXJ_ERROR_FILE, "no file"))
                     : try_call(r, "sum", ARGS(VECTOR(1))),
                 "rank 1: no file");
    EXPECT_ERROR(is_odd ? rxj_world_settle(self->world, NULL) : try_call(r, "sum", ARGS(VECTOR(1))),
                 "but rank 1 has ended its call");
    if (is_odd)
        EXPECT_FLOATS(call(r, "local", ARGS(VECTOR(1))), 2);
    expect_in_step(self);
}

START_TEST(a_difference_or_a_fault_fails_the_call_on_all) {
    run_job(job_of(failing, 3, fail_in_every_way));
}
END_TEST

static void expect_another_module(rank *self) {
    EXPECT_ERROR(try_call(&self->r, "main", ARGS(VECTOR(1))), "runs another module than rank");
}

START_TEST(ranks_with_different_modules_are_refused) {
#define MODULE(op) "@R.function\ndef main(x: " VECTOR_TYPE "): return R.ccl.allreduce(R." op "(x))"
    job what = job_of(MODULE("abs"), 3, expect_another_module);
    what.executables[2] = compile_for_ranks(MODULE("negative"), 3, NULL, NULL);
    run_job(what);
}
END_TEST

static void lose_rank_2_to_death(rank *self) {
    expect_in_step(self);
    if (self->number == 2)
        _exit(EXIT_SUCCESS);
    EXPECT_ERROR(try_call(&self->r, "sum", ARGS(VECTOR(1))), "rank 2 cannot be reached");
    EXPECT_ERROR(try_call(&self->r, "sum", ARGS(VECTOR(1))), "out of step since an earlier error");
}

static void lose_rank_2_to_leaving(rank *self) {
    if (self->number == 2) {
        rxj_world_release(self->world);
        self->world = NULL;
    }
    for (int turn = 0; turn < 2; turn++)
        EXPECT_ERROR(try_call(&self->r, "sum", ARGS(VECTOR(1))),
                     self->world ? "rank 2 has left the job" : "this rank has left its world");
}

START_TEST(a_rank_that_is_gone_is_named) {
    const char *sum = "@R.function\ndef sum(x: " VECTOR_TYPE "): return R.ccl.allreduce(x)";
    run_job(job_of(sum, 3, _i ? lose_rank_2_to_death : lose_rank_2_to_leaving));
}
END_TEST

/* ---- Worlds ---- */

static void share_numbers(rank *self) {
    int all[MOST_RANKS], tenfold = self->number * 10;
    EXPECT_OK(rxj_world_share(self->world, &tenfold, sizeof tenfold, all));
    ck_assert(all[0] == 0 && all[1] == 10);
    EXPECT_ERROR(rxj_world_share(self->world, &tenfold, 1 + self->number, all), "a share of 2");
    EXPECT_OK(rxj_world_settle(self->world, NULL));
    DLDevice device = rxj_instance_device(self->r.instance);
    size_t cores = rxj_choose_cores(0).count;
    if (device.device_type == kDLCPU)
        ck_assert_uint_eq(self->r.instance->options.threads, cores > 1 ? cores / 2 : 1);
    else
        ck_assert_int_eq(device.device_id, self->number);
}

START_TEST(ranks_share_bytes_and_divide_their_machine) {
    run_job(job_of("@R.function\ndef main(): return R.ccl.worker_id()", 2, share_numbers));
}
END_TEST

START_TEST(without_a_launcher_there_is_one_rank) {
    rxj_world *world = NULL;
    setenv("RELAXJIT_MPI", "/nonexistent/librelaxjit_mpi.so", 1);
    EXPECT_ERROR(rxj_world_join(2, &world), "1 ranks do not make 2 groups");
    EXPECT_OK(rxj_world_join(1, &world));
    ck_assert(rxj_world_rank(world) == 0 && rxj_world_size(world) == 1);
    rxj_world_release(world);
    setenv("PMI_SIZE", "2", 1);
    EXPECT_ERROR(rxj_world_join(1, &world), "mpicc -O2 -shared");
}
END_TEST

#ifndef ADD_TESTS
#define ADD_TESTS add_tests
#endif

void ADD_TESTS(TCase *tests) {
    tcase_add_loop_test(tests, each_collective_gives_its_result, 2, 4);
    tcase_add_test(tests, an_instance_without_a_world_is_the_only_rank);
    if (strcmp(default_target, "cpu") == 0) /* NCCL rounds as it sees fit */
        tcase_add_test(tests, sums_of_16_bits_are_rounded_once);
    tcase_add_test(tests, stages_pass_tensors_on);
    tcase_add_test(tests, a_difference_or_a_fault_fails_the_call_on_all);
    tcase_add_test(tests, ranks_with_different_modules_are_refused);
    tcase_add_loop_test(tests, a_rank_that_is_gone_is_named, 0, 2);
    tcase_add_test(tests, ranks_share_bytes_and_divide_their_machine);
    tcase_add_test(tests, without_a_launcher_there_is_one_rank);
}
