/* TIR's arithmetic in each dtype, and the inline math functions. */
#include "ir/constant.h"
#include "tests/support/run.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CASES = 4, LENGTH = 71 }; /* whole vectors and an edge, in every width */

static const struct example {
    const char *from, *to, *value;
    double a[CASES], b[CASES], expected[CASES];
} examples[] = {
    {"int32", "int32", "a[i] // b[i]", {7, -7, 7, -7}, {2, 2, -2, -2}, {3, -4, -4, 3}},
    {"int64", "int64", "a[i] % b[i]", {7, -7, 7, -6}, {2, 2, -2, 3}, {1, 1, -1, 0}},
    {"int16",
     "int16",
     "T.Div(a[i], b[i])",
     {7, -7, 7, -32768},
     {2, 2, -2, -1},
     {3, -3, -3, -32768}},
    {"int32",
     "int32",
     "T.truncmod(a[i], b[i])",
     {7, -7, 7, INT32_MIN},
     {2, 2, -2, -1},
     {1, -1, 1, 0}},
    {"int32",
     "int32",
     "a[i] // 4 * 100 + a[i] % 4 + a[i] // 3 * 10000",
     {5, -5, -4, 0},
     {0},
     {10101, -20197, -20100, 0}},
    {"uint8", "uint8", "a[i] // b[i] + a[i]", {255, 200, 3, 0}, {2, 1, 200, 7}, {126, 144, 3, 0}},
    {"int8", "int8", "a[i] * b[i]", {16, -128, 5, -3}, {16, -1, 30, 3}, {0, -128, -106, -9}},
    {"uint32", "bool", "a[i] < b[i]", {4e9, 1, 2, 0}, {1, 4e9, 2, 1}, {0, 1, 0, 1}},
    {"uint16",
     "int64",
     "T.max(a[i], b[i])",
     {65535, 1, 2, 0},
     {1, 40000, 2, 1},
     {65535, 40000, 2, 1}},
    {"uint64", "float64", "a[i] * T.uint64(4)", {0x1p61, 1, 0, 3}, {0}, {0x1p63, 4, 0, 12}},
    {"int32", "int32", "a[i] >> b[i]", {-8, -8, 8, 8}, {1, 40, 2, 32}, {-4, -1, 2, 0}},
    {"uint8", "uint8", "a[i] << b[i]", {1, 255, 1, 3}, {7, 4, 8, 0}, {128, 240, 0, 3}},
    {"int32",
     "int32",
     "T.popcount(a[i]) * 100 + T.clz(b[i])",
     {7, -1, 0, 8},
     {1, -1, 0, 256},
     {331, 3200, 32, 123}},
    {"bool", "bool", "a[i] and not b[i]", {0, 0, 1, 1}, {0, 1, 0, 1}, {0, 0, 1, 0}},
    {"bool",
     "float32",
     "T.Select(a[i] != b[i], T.float32(2), T.Cast(\"float32\", a[i]))",
     {0, 0, 1, 1},
     {0, 1, 0, 1},
     {0, 2, 2, 1}},
    {"float32", "int8", "a[i]", {-2.75, 2.75, 100.5, -0.5}, {0}, {-2, 2, 100, 0}},
    {"float32", "bool", "a[i]", {0, -0.0, NAN, 0.25}, {0}, {0, 0, 1, 1}},
    {"float32",
     "float32",
     "T.max(a[i], b[i])",
     {NAN, 1, -INFINITY, 2},
     {1, NAN, 3, 1},
     {1, NAN, 3, 2}},
    {"float32",
     "float32",
     "T.max(T.max(T.float32(1), a[i]), T.float32(1))",
     {NAN, 0, 1, 2},
     {0},
     {1, 1, 1, 2}},
    {"float64",
     "float64",
     "T.min(T.min(T.float64(1), a[i]), T.float64(1))",
     {NAN, 0, 1, 2},
     {0},
     {1, 0, 1, 1}},
    {"float32",
     "float32",
     "T.max(T.Select(a[i] < T.float32(1), T.float32(1), a[i]), T.float32(1))",
     {NAN, 0, 1, 2},
     {0},
     {1, 1, 1, 2}},
    {"float32",
     "float32",
     "T.max(T.if_then_else(not a[i] < T.float32(1), a[i], T.float32(1)), T.float32(1))",
     {NAN, 0, 1, 2},
     {0},
     {1, 1, 1, 2}},
    {"float32", "float32", "T.round(a[i])", {0.5, 1.5, 2.5, -2.6}, {0}, {0, 2, 2, -3}},
    {"float64",
     "float64",
     "a[i] % b[i] + a[i] // b[i] * T.float64(100)",
     {7.5, -7.5, 1, 6},
     {2, 2, -4, 3},
     {301.5, -399.5, -103, 200}},
    {"float16",
     "float16",
     "a[i] + b[i] + b[i]",
     {2048, 65504, 1, 0x1p-24},
     {1, 32, 0.5, 0},
     {2048, INFINITY, 2, 0x1p-24}},
    {"bfloat16",
     "bfloat16",
     "a[i] + b[i]",
     {256, 258, INFINITY, NAN},
     {1, 1, -INFINITY, 1},
     {256, 260, NAN, NAN}},
    {"float32",
     "bfloat16",
     "a[i]",
     {1.00390625, 1.01171875, FLT_MAX, -3},
     {0},
     {1, 1.015625, INFINITY, -3}},
    {"float32",
     "uint32",
     "T.reinterpret(\"uint32\", a[i])",
     {1, -2, 0, INFINITY},
     {0},
     {0x3F800000, 0xC0000000, 0, 0x7F800000}},
    {"int32",
     "int32",
     "T.if_then_else(b[i] != 0, a[i] // b[i], -1)",
     {6, 6, 7, 0},
     {0, 3, 0, 0},
     {-1, 2, -1, -1}},
};

static rxj_value repeated(rxj_context *c, const char *dtype_name, const double *elements) {
    DLDataType dtype;
    ck_assert(rxj_dtype_parse(dtype_name, &dtype));
    DLTensor *tensor = rxj_new_tensor(c, 0, dtype, &(int64_t){LENGTH}, 1);
    for (size_t i = 0; i < LENGTH; i++)
        rxj_set_element(tensor, i, rxj_float(c, RXJ_FLOAT64, elements[i % CASES]));
    return (rxj_value){RXJ_TENSOR, .tensor = *tensor};
}

/* Once as a map, which is vectorised, and once in a loop that is left as it is. */
static void check_example(rxj_context *c, void *data) {
    const struct example *example = &examples[*(int *)data / 2];
    bool is_map = *(int *)data % 2;
    rxj_module *module =
        vector_module(example->from, example->to,
                      rxj_format(c, "for i in range(n):\n            %s out[i] = %s",
                                 is_map ? "" : "if i >= 0:", example->value));
    ck_assert(schedule_has(module, "T.Ramp") == is_map);
    runner r = start(module, NULL);
    const DLTensor *out =
        &call(&r, "main",
              ARGS(repeated(c, example->from, example->a), repeated(c, example->from, example->b)))
             ->tensor;
    for (size_t i = 0; i < LENGTH; i++) {
        rxj_expr *e = rxj_get_element(c, out, i);
        double found = e->kind == RXJ_INT ? (double)e->integer : e->real,
               expected = example->expected[i % CASES];
        ck_assert_msg(found == expected || (isnan(found) && isnan(expected)),
                      "%s: element %zu is %g, not %g", example->value, i, found, expected);
    }
    stop(&r);
}

START_TEST(operators_follow_tir) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, check_example, &_i));
    rxj_context_clear(&c);
}
END_TEST

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static const struct {
    const char *body;
    double (*reference)(double);
} functions[] = {
    {"for i in range(n): out[i] = T.exp(a[i])", exp},
    {"for i in range(n): out[i] = T.log(a[i])", log},
    {"for i in range(n): out[i] = T.tanh(a[i])", tanh},
    {"for i in range(n): out[i] = T.erf(a[i])", erf},
    {"for i in range(n): out[i] = T.sigmoid(a[i])", sigmoid},
};

/* Evenly through all bit patterns, so through subnormals, infinities and NaNs too. */
START_TEST(inline_math_is_within_four_units_in_the_last_place) {
    enum { COUNT = 1 << 21 };
    float *x = malloc(COUNT * sizeof *x);
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t bits = i << 11 | (i % 8 ? i * 2654435761U >> 21 : 0);
        memcpy(&x[i], &bits, sizeof bits);
    }
    runner r = start(vector_module("float32", "float32", functions[_i].body), NULL);
    const float *y =
        call(&r, "main", ARGS(TENSOR(F32, x, COUNT), TENSOR(F32, x, COUNT)))->tensor.data;
    for (size_t i = 0; i < COUNT; i++) {
        double exact = functions[_i].reference(x[i]);
        float nearest = (float)exact;
        /* The sigmoid's exponential overflows just before its own value would turn subnormal. */
        double unit = functions[_i].reference == sigmoid && exact < FLT_MIN
                          ? FLT_MIN
                          : nextafterf(fabsf(nearest), INFINITY) - fabsf(nearest);
        if (y[i] != nearest && !(isnan(y[i]) && isnan(exact)) && !(fabs(y[i] - exact) <= 4 * unit))
            ck_abort_msg("%s: at %a it is %a, not %a", functions[_i].body, x[i], y[i], exact);
    }
    stop(&r);
    free(x);
}
END_TEST

/* Softmax's weights, which are compared with one of 1. */
START_TEST(decay_is_the_exponential_of_what_is_not_positive) {
    enum { COUNT = 1 << 14 };
    static float x[COUNT] = {NAN, -INFINITY, -FLT_MAX, -104};
    for (int i = 4; i < COUNT; i++)
        x[i] = -(float)(i - 4) / 190;
    runner r = start(
        vector_module("float32", "float32", "for i in range(n): out[i] = T.decay(a[i])"), NULL);
    const float *y =
        call(&r, "main", ARGS(TENSOR(F32, x, COUNT), TENSOR(F32, x, COUNT)))->tensor.data;
    ck_assert(y[0] == 0 && y[1] == 0 && y[2] == 0 && y[3] == 0 && y[4] == 1);
    for (int i = 5; i < COUNT; i++)
        if (!(fabs(y[i] / exp((double)x[i]) - 1) <= FLT_EPSILON * (2 - x[i])))
            ck_abort_msg("at %a it is %a", x[i], y[i]);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, decay_is_the_exponential_of_what_is_not_positive);
    tcase_add_loop_test(tests, operators_follow_tir, 0, 2 * RXJ_COUNT(examples));
    tcase_add_loop_test(tests, inline_math_is_within_four_units_in_the_last_place, 0,
                        RXJ_COUNT(functions));
}
