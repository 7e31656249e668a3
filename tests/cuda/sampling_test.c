/* The builtins that sort and sample do so on the GPU. Only a token comes back. */
#include "tests/cuda/gpu.h"

#include <math.h>
#include <string.h>

#define PATH "tests/cuda/data/sampling.py"
#define REAL(number) ((rxj_value){.kind = RXJ_REAL, .real = (number)})

enum { TOKENS = 3000 };

static runner gpu, cpu;
static float logits[TOKENS];

/* Many are equal, and some are impossible. */
static void start_both(void) {
    gpu = start_on_gpu(PATH, NULL, NULL);
    cpu = start(read_module(PATH), config_with(NULL, NULL));
    uint64_t state = 1;
    for (size_t i = 0; i < TOKENS; i++)
        logits[i] = i % 17 ? (float)random_below(&state, 200) / 64 - 2 : -INFINITY;
}

static void stop_both(void) {
    stop(&cpu);
    stop_on_gpu(&gpu);
}

static void expect_same(const rxj_value *found, const rxj_value *expected) {
    ck_assert_int_eq(found->kind, expected->kind);
    if (found->kind == RXJ_INTEGER)
        ck_assert_int_eq(found->integer, expected->integer);
    for (size_t i = 0; found->kind == RXJ_TUPLE && i < found->tuple.count; i++)
        expect_same(&found->tuple.fields[i], &expected->tuple.fields[i]);
    if (found->kind == RXJ_TENSOR)
        ck_assert(!memcmp(found->tensor.data, expected->tensor.data,
                          element_count(&found->tensor) * found->tensor.dtype.bits / 8));
}

/* Each token that comes back ends a graph. */
static void compare(const char *name, int tokens, int graphs, const rxj_value *args, size_t count) {
    rxj_value placed = copy_in(&gpu, (rxj_value){RXJ_TUPLE, .tuple = {args, count}}), result;
    EXPECT_OK(rxj_bind(gpu.instance, function_named(&gpu, name), NULL, 0));
    clear_counts();
    EXPECT_OK(
        rxj_call(gpu.instance, function_named(&gpu, name), placed.tuple.fields, count, &result));
    EXPECT_CALLS(cudaMemcpyAsync, tokens);
    EXPECT_CALLS(cudaStreamSynchronize, tokens + 1);
    EXPECT_CALLS(cudaGraphLaunch, graphs);
    expect_same(copy_out(&gpu, &result), call(&cpu, name, args, count));
    rxj_value_release(&result);
    rxj_value_release(&placed);
}

START_TEST(sampling_gives_the_cpus_tokens) {
    start_both();
    ck_assert_ptr_null(rxj_executable_function(gpu.executable, 4));
    int32_t seen[300];
    for (int i = 0; i < 300; i++)
        seen[i] = i * i % 211;
    for (int i = 0; i < 3; i++)
        compare("next_token", 2, 3,
                ARGS(TENSOR(F32, logits, 1, TOKENS), TENSOR(I32, seen, 150L * i), REAL(i / 2.0)));
    compare("draw", 0, 1, ARGS(TENSOR(F32, logits, 1, TOKENS), TENSOR(F32, FLOATS(0.4F), 1, 1)));
    for (int i = 0; i < 3; i++) /* `logits` now has probabilities */
        compare("nucleus", 1, 1, ARGS(TENSOR(F32, logits, TOKENS), REAL(0.45 * i), REAL(0.7)));
    logits[2000] = NAN;
    EXPECT_ERROR(try_call(&gpu, "nucleus", ARGS(TENSOR(F32, logits, TOKENS), REAL(1), REAL(0))),
                 "token 2000 is NaN");
    EXPECT_ERROR(
        try_call(&gpu, "draw", ARGS(TENSOR(F32, logits, 1, TOKENS), TENSOR(F32, FLOATS(0), 1, 1))),
        "is NaN");

    compare("order", 0, 1, ARGS(TENSOR(F32, logits + 1500, 5, 300)));
    stop_both();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, sampling_gives_the_cpus_tokens);
}
