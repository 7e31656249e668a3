/* Sorts, scatters and draws give on a GPU just what they give on the CPU, as one graph, and with
 * many threads. */
#include "tests/cuda/gpu.h"
#include "tests/support/explain.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define F16(x) "R.astype(" x ", \"float16\")"
#define AS(x, dtype) "R.astype(" x ", \"" dtype "\")"
#define FLAT(x) "R.flatten(" x ")"
#define CROWDED(i) "R.floor_mod(" i ", R.const(2, \"int64\"))"
#define ROWS(i) "R.take(" i ", R.const(0, \"int64\"), axis=0)"
#define COLUMNS(x) "R.permute_dims(" x ")"
#define SCATTER(reduction, ...)                                                                    \
    "R.scatter_elements(r, i, r, axis=1, reduction=\"" reduction "\"" __VA_ARGS__ ")"

/* Each is of `x`, which has ties, zeros of both signs, infinities and NaNs; `r`, whose sums depend
 * on their order; and `i`, which are columns. Those that `wait` give a size to the host. */
static const struct {
    const char *expression;
    int waits;
} examples[] = {
    {"R.sort(x), R.argsort(" F16("x") ", descending=True)"},
    {"R.argsort(x, axis=0), R.argsort(R.greater(x, r))"},
    {"R.topk(x, T.min(n, 5)), R.topk(i, T.min(n, 70), largest=False, dtype=\"int64\")"},
    {"R.median(" AS("i", "int8") ", axis=1)"},
    {"R.scatter_elements(x, i, r, axis=1), " SCATTER("add")},
    {SCATTER("mul", ", include_self=False") ", " SCATTER("mean")},
    {"R.scatter_elements(x, i, x, axis=1, reduction=\"max\")"},
    {"R.scatter_elements(i, i, i, axis=1, reduction=\"add\")"},
    {"R.index_put(" COLUMNS("x") ", (" ROWS("i") ",), " COLUMNS("r") ")"},
    {"R.index_put(R.negative(" F16("r") "), (None, " ROWS("i") "), " F16("r") ", True, True)"},
    {"R.scatter_nd(" AS(FLAT("i"), "float32") ", R.reshape(" CROWDED(
        "R.minimum(i, 0)") ", [m * n, 1]), " AS(FLAT("i"), "float32") ", reduction=\"add\")"},
    {"R.multinomial_from_uniform(R.abs(r), R.reshape(R.abs(" ROWS(
        COLUMNS("r")) "), [m, 1]), "
                      "R.reshape(R.arange(0, m, 1, \"int64\"), [m, 1]))"},
    {"R.cumsum(i, axis=1, reverse=True), R.layout_transform(r, lambda a, b: (b // 4, a, b % 4))"},
    {"R.vision.get_valid_counts(R.stack([x, r], axis=2))"},
    {"R.nonzero(x), R.masked_scatter(r, R.greater(x, r), x)", 1},
    {"R.unique(x, return_inverse=True, return_counts=True)", 1},
    {"R.unique(" COLUMNS(CROWDED("i")) ", sorted=False, return_index=True, axis=0)", 1},
    {"R.repeat_interleave(" CROWDED(FLAT("i")) "), R.bincount(R.abs(" FLAT("i") "))", 2},
    {"R.vision.nms(R.stack([" ROWS("r") ", R.cos(" ROWS("r") "), R.add(" ROWS(
         "r") ", 0.25), R.add(R.cos(" ROWS("r") "), 0.5)], axis=1), " ROWS("x") ", 0.5)",
     1},
};

static const int64_t sizes[][2] = {{2, 1}, {40, 7}, {3, 33}, {2, 600}};

static rxj_module *module_giving(const char *expression, const char *dims) {
    char *source = NULL;
    ck_assert(asprintf(&source,
                       "@R.function(pure=False)\n"
                       "def main(x: R.Tensor((%s), \"float32\"), r: R.Tensor((%s), \"float32\"),\n"
                       "         i: R.Tensor((%s), \"int64\")):\n"
                       "    m, n = T.int64(), T.int64()\n"
                       "    return (%s,)\n",
                       dims, dims, dims, expression) > 0);
    rxj_module *module = parse_module(source);
    free(source);
    return module;
}

static runner start_on(const char *target, rxj_module *module) {
    return start(module, config_with("relaxjit.target", target));
}

static void expect_same(const rxj_value *found, const rxj_value *expected, int64_t n) {
    ck_assert_int_eq(found->kind, expected->kind);
    for (size_t k = 0; found->kind == RXJ_TUPLE && k < found->tuple.count; k++)
        expect_same(&found->tuple.fields[k], &expected->tuple.fields[k], n);
    if (found->kind != RXJ_TENSOR)
        return;
    const DLTensor *a = &found->tensor, *b = &expected->tensor;
    size_t width = a->dtype.bits / 8;
    ck_assert_uint_eq(element_count(a), element_count(b));
    for (size_t k = 0; k < element_count(a); k++)
        ck_assert_msg(memcmp((char *)a->data + k * width, (char *)b->data + k * width, width) == 0,
                      "with %lld columns, element %zu differs", (long long)n, k);
}

static void compare_at(runner *gpu, runner *cpu, int64_t m, int64_t n, int waits) {
    static const float special[] = {NAN, INFINITY, -INFINITY, 0.0F, -0.0F};
    uint64_t state = (uint64_t)n;
    float *x = calloc(m * n, sizeof *x), *r = calloc(m * n, sizeof *r);
    int64_t *i = calloc(m * n, sizeof *i);
    for (int64_t k = 0; k < m * n; k++) {
        x[k] = random_below(&state, 8) ? (float)(2 * random_below(&state, n) - n)
                                       : special[random_below(&state, COUNT(special))];
        r[k] = (float)random_below(&state, 2000) / 999 - 1;
        i[k] = random_below(&state, n / 4 + 1) - (n > 4);
    }
    rxj_value args[] = {TENSOR(F32, x, m, n), TENSOR(F32, r, m, n), TENSOR(I64, i, m, n)}, result;
    rxj_value placed = copy_in(gpu, (rxj_value){RXJ_TUPLE, .tuple = {args, COUNT(args)}});
    clear_counts();
    EXPECT_OK(rxj_call(gpu->instance, function_named(gpu, "main"), placed.tuple.fields, COUNT(args),
                       &result));
    EXPECT_CALLS(cudaMemcpyAsync, waits);
    EXPECT_CALLS(cudaGraphLaunch, 1 + waits);
    EXPECT_CALLS(cudaLaunchKernelExC, 0);
    expect_same(copy_out(gpu, &result), call(cpu, "main", args, COUNT(args)), n);
    rxj_value_release(&result);
    rxj_value_release(&placed);
    free(x);
    free(r);
    free(i);
}

START_TEST(results_are_the_cpus_at_any_size) {
    const char *expression = examples[_i].expression, *dims = "\"m\", \"n\"";
    rxj_module *module = module_giving(expression, dims);
    ck_assert(!plan_has(module, config_with("relaxjit.target", "cuda"),
                        "as written: in order, on one thread"));
    runner gpu = start_on("cuda", module), cpu = start_on("cpu", module_giving(expression, dims));
    for (size_t k = 0; k < COUNT(sizes); k++)
        compare_at(&gpu, &cpu, sizes[k][0], sizes[k][1], examples[_i].waits);
    stop(&cpu);
    stop_on_gpu(&gpu);
}
END_TEST

static const struct {
    const char *expression, *dims;
    int64_t m, n;
    long launches;
} fixed[] = {
    {"R.topk(x, 2)[1]", "500, 8", 500, 8, 2},
    {"R.sort(x), " SCATTER("add"), "3, 200", 3, 200, 6},
    {"R.topk(x, 50)[1]", "1, 9000", 1, 9000, 7},
    {"R.index_put(x, (None, " ROWS("i") "), r, in_place=True)", "70, 20", 70, 20, 3},
};

START_TEST(fixed_sizes_take_few_launches) {
    runner gpu = start_on("cuda", module_giving(fixed[_i].expression, fixed[_i].dims)),
           cpu = start_on("cpu", module_giving(fixed[_i].expression, fixed[_i].dims));
    compare_at(&gpu, &cpu, fixed[_i].m, fixed[_i].n, 0);
    if (standin_is_present())
        ck_assert_int_le(standin_get_counters(NULL).launches, fixed[_i].launches);
    stop(&cpu);
    stop_on_gpu(&gpu);
}
END_TEST

/* The stray index lies between two others for the place that it would wrap around to. */
START_TEST(a_stray_index_faults_wherever_it_stands) {
    enum { N = 40 };
    static const char *const scatters[] = {
        "R.scatter_nd(x, R.reshape(i, [n, 2]), " ROWS("r") ")",
        "R.scatter_nd(x, R.reshape(i, [n, 2]), " ROWS("r") ", reduction=\"add\")"};
    float x[2 * N] = {0};
    int64_t places[N][2];
    for (int k = 0; k < N; k++)
        memcpy(places[k], k == N / 2 ? (int64_t[]){0, N} : (int64_t[]){1, 0}, sizeof places[k]);
    runner r = start_on("cuda", module_giving(scatters[_i], "2, \"n\""));
    EXPECT_ERROR(
        try_call(&r, "main",
                 ARGS(TENSOR(F32, x, 2, N), TENSOR(F32, x, 2, N), TENSOR(I64, places, 2, N))),
        "40, where the size is 40");
    stop_on_gpu(&r);
}
END_TEST

START_TEST(updates_that_are_the_target_itself_do_not_race) {
    const char *expression = "R.index_put(r, (None, " ROWS("i") "), r, in_place=True)";
    runner gpu = start_on("cuda", module_giving(expression, "3, 20")),
           cpu = start_on("cpu", module_giving(expression, "3, 20"));
    compare_at(&gpu, &cpu, 3, 20, 0);
    stop(&cpu);
    stop_on_gpu(&gpu);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, results_are_the_cpus_at_any_size, 0, COUNT(examples));
    tcase_add_loop_test(tests, fixed_sizes_take_few_launches, 0, COUNT(fixed));
    tcase_add_loop_test(tests, a_stray_index_faults_wherever_it_stands, 0, 2);
    tcase_add_test(tests, updates_that_are_the_target_itself_do_not_race);
}
