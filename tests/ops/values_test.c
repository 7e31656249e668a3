/* Small calls whose results can be worked out by hand. */
#include "tests/support/run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A function of a vector `x` of `n` floats. It also prints, and reads back equal. */
static rxj_module *module_giving(const char *expression) {
    char *source = NULL;
    ck_assert(asprintf(&source,
                       "@R.function\n"
                       "def main(x: R.Tensor((\"n\",), \"float32\")):\n"
                       "    n = T.int64()\n"
                       "    y = %s\n"
                       "    return R.astype(y, \"float32\")\n",
                       expression) > 0);
    rxj_module *module = parse_module(source);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_print(module, &text));
    rxj_module *read = parse_module(text.data);
    expect_equal_modules(module, read);
    rxj_module_release(read);
    rxj_text_release(&text);
    free(source);
    return module;
}

static size_t read_floats(const char *text, float *out) {
    size_t count = 0;
    for (char *end = NULL; *text; text = end)
        out[count++] = strtof(text, &end);
    return count;
}

#define COLUMN "R.reshape(x, [n, 1])"
#define PLANE "R.reshape(x, [1, 1, 2, 2])"
#define MATRIX "R.reshape(x, [2, 2])"
#define REGION "R.const([[0, 0, 0, 1, 1]], \"float32\")"
#define TIMES "R.reshape(x, [n, 1, 1])"
#define ONES(...) "R.ones([" #__VA_ARGS__ "], \"float32\")"

static const struct {
    const char *expression, *x, *expected;
} examples[] = {
    {"R.sort(x)", "3 nan -inf 1 2", "-inf 1 2 3 nan"},
    {"R.argsort(x, descending=True)", "1 2 nan 2 1", "2 1 3 0 4"},
    {"R.topk(x, n - 3, ret_type=\"indices\")", "4 9 4 1 7 0", "1 4 0"},
    {"R.argsort(R.const([2, 1, 2, 0], \"int8\"), descending=True)", "", "0 2 1 3"},
    {"R.topk(x, 2)[1]", "4 9 4 1 9 nan", "5 1"},
    {"R.median(x)", "4 1 3 2", "2"},
    {"R.median(x)", "4 nan 3", "nan"},
    {"R.bucketize(x, R.sort(x), right=True)", "2 1 2 nan", "3 1 3 4"},
    {"R.unique(x, sorted=False, return_inverse=True)[1]", "5 2 5 7 2", "0 1 0 2 1"},
    {"R.unique(x, return_counts=True, consecutive=True)[1]", "5 5 2 5", "2 1 1"},
    {"R.unique(x)", "", ""},
    {"R.argwhere(" MATRIX ")", "0 3 nan 0", "0 1 1 0"},
    {"R.compress(x, R.greater(x, 9))", "1 2", ""},
    {"R.masked_scatter(x, R.less(x, 3), R.negative(x))", "5 1 6 2", "5 -5 6 -1"},
    {"R.repeat_interleave(R.astype(x, \"int32\"))", "2 0 1", "0 0 2"},
    {"R.bincount(R.astype(x, \"int64\"))", "3 1 3", "0 1 0 2"},
    {"R.cumsum(x, exclusive=True, reverse=True)", "1 2 4", "6 4 0"},
    {"R.cummax(x)[1]", "1 3 2 3", "0 1 1 3"},
    {"R.erfinv(R.erf(x))", "-1.5 0.001 0.7 inf", "-1.5 0.001 0.7 inf"},
    {"R.digamma(x)", "1 -0.5 0", "-0.5772157 0.03648997 -inf"},

    {"R.resize(x, [2 * n])", "1 2", "1 1 2 2"},
    {"R.resize(x, [4], method=\"linear\")", "0 4", "0 1 3 4"},
    {"R.resize(x, scales=[0.6], rounding=\"floor\", coordinate_mode=\"asymmetric\")",
     "0 1 2 3 4 5 6", "0 1 3 5"},
    {"R.resize(x, [1], method=\"linear\", antialias=True, exclude_outside=True)", "0 0 7", "2"},
    {"R.resize(x, [3], method=\"cubic\", coordinate_mode=\"align_corners\")", "1 inf", "1 nan inf"},
    {"R.image.grid_sample(" PLANE ", R.full([1, 2, 1, 1], 1.0))", "1 2 3 8", "2"},
    {"R.vision.roi_align(" PLANE ", " REGION ", 1, 1.0)", "1 2 3 6", "3"},
    {"R.vision.roi_align(" PLANE ", " REGION ", 1, 1e9)", "1 2 3 6", "0"},
    {"R.vision.roi_pool(" PLANE ", " REGION ", [1, 2], 1.0)", "1 7 3 6", "3 7"},
    {"R.nn.deform_conv(" PLANE ", R.full([1, 2, 2, 2], 0.5), " ONES(1, 1, 1, 1) ")", "4 4 8 8",
     "6 3 4 2"},
    {"R.vision.nms(R.reshape(x, [3, 4]), R.const([1, 3, 2], \"float32\"), 0.5)",
     "0 0 4 4  0 0 4 3  5 5 6 6", "1 2"},
    {"R.nn.col2im(R.nn.im2col(R.reshape(x, [1, 1, n]), [2]), [n], 2)", "1 2 3", "1 4 3"},
    {"R.unfold(x, 0, 2, 3)", "1 2 3 4 5", "1 2 4 5"},
    {"R.nn.max_unpool(x, R.const([2, 0], \"int64\"), [4])", "5 6", "6 0 5 0"},

    {"R.dft(" COLUMN ", onesided=True)", "1 2 0 0 0 0", "3 0 2 -1.732051 0 -1.732051 -1 0"},
    {"R.dft(" COLUMN ", length=4)", "1 2", "3 0 1 -2 -1 0 1 2"},
    {"R.dft(R.dft(" COLUMN ", onesided=True), -2, n, True, True)", "1 2 3 4 9", "1 2 3 4 9"},
    {"R.stft(R.reshape(x, [1, n, 1]), 1, None, 2)", "1 2 5", "3 0 -1 0 7 0 -3 0"},
    {"R.det(" MATRIX ")", "0 2 3 4", "-6"},
    {"R.inverse(" MATRIX ")", "0 2 4 4", "-0.5 0.25 0.5 0"},
    {"R.cholesky(" MATRIX ")", "4 2 2 10", "2 0 1 3"},
    {"R.solve_triangular(" MATRIX ", " ONES(2, 1) ", True)", "2 3 9 4", "0.125 0.25"},

    {"R.nn.rnn(" TIMES ", " ONES(2, 1, 1) ", " ONES(
         2, 1, 1) ", lengths=R.const([2], \"int32\"), "
                  "direction=\"bidirectional\", activations=\"Relu Affine\", alphas=[2.0])[0]",
     "1 2 4", "1 10 3 4 0 0"},
    {"R.nn.gru(" TIMES ", " ONES(1, 3, 1) ", " ONES(1, 3, 1) ", activations=\"Relu Relu\")[0]",
     "0.5 0.25", "0.25 0.3125"},
    {"R.nn.lstm(" TIMES
     ", " ONES(1, 4, 1) ", " ONES(1, 4, 1) ", activations=\"Relu Relu Relu\")[2]",
     "1 2", "12"},
    {"R.nn.lstm(" TIMES ", " ONES(1, 4, 1) ", " ONES(1, 4, 1) ")[1]", "", "0"},
    {"R.random.categorical(R.reshape(x, [1, n]), 3)", "-inf 0 -inf", "1 1 1"},
};

START_TEST(each_example_gives_its_values) {
    float x[16] = {0}, expected[16] = {0};
    int64_t n = (int64_t)read_floats(examples[_i].x, x);
    size_t count = read_floats(examples[_i].expected, expected);
    runner r = start(module_giving(examples[_i].expression), NULL);
    const DLTensor *result = &call(&r, "main", ARGS(TENSOR(F32, x, n)))->tensor;
    ck_assert_msg(element_count(result) == count, "%s", examples[_i].expression);
    for (size_t i = 0; i < count; i++) {
        float found = ((const float *)result->data)[i];
        ck_assert_msg(found == expected[i] || fabsf(found - expected[i]) < 1e-5F ||
                          (isnan(found) && isnan(expected[i])),
                      "%s: element %zu is %g", examples[_i].expression, i, (double)found);
    }
    stop(&r);
}
END_TEST

static const struct {
    const char *expression, *words;
} failures[] = {
    {"R.topk(x, 3)[0]", "k is 3, but there are 2 elements"},
    {"R.bincount(R.astype(x, \"int64\"))", "each of x must be at least 0, but is -1"},
    {"R.as_strided(x, [2], [2])", "the view reaches element 2, but there are 2"},
    {"R.nn.max_unpool(x, R.astype(x, \"int64\"), [9])", "-1"},
};

START_TEST(bad_sizes_and_indices_are_errors) {
    runner r = start(module_giving(failures[_i].expression), NULL);
    EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(-1, 1))), failures[_i].words);
    stop(&r);
}
END_TEST

enum { DRAWS = 2000 };

/* Checks the mean and the variance, and returns the first. */
static float draw(runner *r, double mean, double variance) {
    static float zeros[DRAWS];
    const float *drawn = call(r, "main", ARGS(TENSOR(F32, zeros, DRAWS)))->tensor.data;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < DRAWS; i++) {
        sum += (double)drawn[i];
        squares += pow((double)drawn[i] - mean, 2);
    }
    ck_assert_double_eq_tol(sum / DRAWS, mean, 4 * sqrt(variance / DRAWS));
    ck_assert_double_eq_tol(squares / DRAWS, variance, variance / 8);
    return drawn[0];
}

/* Two calls in one function differ, and one of a constant size is not bound like a weight. */
static const struct {
    const char *expression;
    double mean, variance;
} distributions[] = {
    {"R.random.uniform([2000], low=1.0, high=7.0)", 4, 3},
    {"R.random.normal([n], mean=1.0) - R.random.normal([n])", 1, 2},
    {"R.random.integers([n], -600, 601)", 0, 120200},
};

START_TEST(random_numbers_follow_the_seed) {
    double mean = distributions[_i].mean, variance = distributions[_i].variance;
    runner r = start(module_giving(distributions[_i].expression), NULL);
    float first = draw(&r, mean, variance);
    ck_assert(draw(&r, mean, variance) != first);
    rxj_instance_seed(r.instance, 1);
    ck_assert(draw(&r, mean, variance) != first);
    rxj_instance_seed(r.instance, 0);
    ck_assert(draw(&r, mean, variance) == first);
    stop(&r);
}
END_TEST

/* The stand-in interprets each launch, so it gets fewer turns. */
START_TEST(a_tail_call_takes_no_stack) {
    int64_t turns = strcmp(default_target, "cpu") == 0 ? 1000000 : 1000;
    runner r = start(read_module("tests/ops/data/countdown.py"), NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(INTEGER(turns), VECTOR(0, 5))), (float)turns + 5,
                  (float)turns);
    EXPECT_ERROR(try_call(&r, "main", ARGS(INTEGER(-3), VECTOR(0, 5))), "went past 0");
    EXPECT_FLOATS(call(&r, "main", ARGS(INTEGER(1), VECTOR(0, 5))), 6, 1);
    stop(&r);
}
END_TEST

/* Each turn is long enough to be cut into pieces. */
START_TEST(a_long_loop_takes_no_stack) {
    enum { CHECKS = 300, TURNS = 20000 };
    char *source = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&source, &size);
    fputs("@I.ir_module\nclass Module:\n    @R.function(pure=False)\n"
          "    def main(left: R.Prim('int64')) -> R.Prim('int64'):\n"
          "        if left == 0:\n            y = left + 7\n        else:\n",
          out);
    for (int i = 1; i <= CHECKS; i++)
        fprintf(out, "            R.assert_op(left != -%d)\n", i);
    fputs("            y = Module.main(left - 1)\n        return y\n", out);
    fclose(out);
    runner r = start(parse_module(source), NULL);
    ck_assert_int_eq(call(&r, "main", ARGS(INTEGER(TURNS)))->integer, 7);
    stop(&r);
    free(source);
}
END_TEST

START_TEST(a_loop_may_give_a_closure) {
    runner r = start(
        parse_module("@I.ir_module\nclass Module:\n    @R.function(private=True)\n"
                     "    def plus(a: R.Prim('int64'), b: R.Prim('int64')) -> R.Prim('int64'):\n"
                     "        return a + b\n    @R.function(private=True)\n"
                     "    def count(left: R.Prim('int64')) -> R.Any:\n        if left == 2:\n"
                     "            f = R.make_closure(Module.plus, (left,))\n        else:\n"
                     "            f = Module.count(left - 1)\n        return f\n    @R.function\n"
                     "    def main(n: R.Prim('int64')):\n        f = Module.count(n)\n"
                     "        return R.invoke_pure_closure(f, (n,), ty_args=R.Prim('int64'))\n"),
        NULL);
    ck_assert_int_eq(call(&r, "main", ARGS(INTEGER(5)))->integer, 7);
    stop(&r);
}
END_TEST

START_TEST(a_loop_only_reads_its_weights) {
    runner r = start(read_module("tests/ops/data/powers.py"), NULL);
    const rxj_function *entry = function_named(&r, "main");
    ck_assert(!entry->parameters[1]->may_be_written);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2), VECTOR(2, 3))), 14, 78);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_example_gives_its_values, 0,
                        sizeof examples / sizeof *examples);
    tcase_add_loop_test(tests, bad_sizes_and_indices_are_errors, 0,
                        sizeof failures / sizeof *failures);
    tcase_add_loop_test(tests, random_numbers_follow_the_seed, 0,
                        sizeof distributions / sizeof *distributions);
    tcase_add_test(tests, a_loop_may_give_a_closure);
    tcase_add_test(tests, a_loop_only_reads_its_weights);
    tcase_add_test(tests, a_long_loop_takes_no_stack);
    tcase_add_test(tests, a_tail_call_takes_no_stack);
}
