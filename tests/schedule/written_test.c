/* Hand-written kernels: what keeps its order, what may fault, and what was scheduled for a GPU. */
#include "tests/support/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LINE "\n        "
#define THREADS(name) "for " name " in T.thread_binding(4, thread=\"threadIdx.x\"):" LINE "    "

static const struct {
    const char *body;
    float expected[4]; /* for a = 1, 2, 3, 4 and b = 10, 20, 30, 40 */
} kernels[] = {
    {"out[0] = a[0]" LINE "for i in T.parallel(1, n): out[i] = out[i - 1] + a[i]", {1, 3, 6, 10}},
    {"for i in range(n): out[i] = b[i]" LINE "for i in range(n): out[i] = out[n - 1 - i] + a[i]",
     {41, 32, 35, 45}},
    {"for i in range(n):" LINE "    out[i] = 0" LINE "    for k in range(i + 1): out[i] += b[k]",
     {10, 30, 60, 100}},
    {"for i in range(n):" LINE "    out[i] = a[i]" LINE "    for k in range(n): out[i] += b[k]",
     {101, 102, 103, 104}},
    {"total = T.float32(0)" LINE "for i in range(n):" LINE "    total += a[i]" LINE
     "    out[i] = total",
     {1, 3, 6, 10}},
    {"first = a[0]" LINE "for i in range(n): out[i] = b[i] - first", {9, 19, 29, 39}},
    {"for i in range(n):" LINE "    out[i] = 0" LINE "    while True:" LINE
     "        out[i] += a[i]" LINE "        if out[i] > 6: break",
     {7, 8, 9, 8}},
    {"for i in range(n): out[i] = 0" LINE "for i in range(3, -1, -2): out[i] = a[i]", {0, 2, 0, 4}},
    {"for i in range(n):" LINE "    tmp = T.alloc_buffer((n,), \"float32\")" LINE
     "    for k in range(n): tmp[k] = a[k] * b[i]" LINE "    out[i] = tmp[n - 1 - i]",
     {40, 60, 60, 40}},
    {"pairs = T.alloc_buffer((2,), \"float32x2\")" LINE
     "for i in range(2): pairs[i] = a[T.Ramp(i * 2, 1, 2)]" LINE
     "for i in range(2): out[T.Ramp(i * 2, 1, 2)] = pairs[1 - i]",
     {3, 4, 1, 2}},
    {"square = T.decl_buffer((2, 2), \"float32\", data=a.data)" LINE
     "for i in range(n): out[i] = square[i % 2, i // 2]",
     {1, 3, 2, 4}},
    {"for i in range(2):" LINE "    with T.sblock():" LINE
     "        half = T.match_buffer(out[i * 2 : i * 2 + 2], (2,))" LINE
     "        for k in range(2): half[k] = b[i] + a[k]",
     {11, 12, 21, 22}},
    {"data = T.allocate_const([5, 6, 7, 8], \"float32\", [4])" LINE
     "table = T.Buffer((4,), \"float32\", data=data)" LINE
     "for i in range(n): out[i] = table[T.Cast(\"int32\", a[3 - i]) - 1]",
     {8, 7, 6, 5}},
    {"tmp = T.alloc_buffer((n,))" LINE "for i in range(n): tmp[i] = b[T.Cast(\"int64\", a[i])]" LINE
     "for i in range(n): out[i] = T.Select(i < 3, tmp[i], a[i])",
     {20, 30, 40, 4}},
    {"out[0:4] = a[T.Ramp(3, -1, 4)] + b[0:4]", {14, 23, 32, 41}},
    /* A local buffer stays its thread's own from one loop to the next. */
    {"mine = T.alloc_local((1,))" LINE THREADS("t") "mine[0] = a[t]" LINE THREADS(
         "u") "out[u] = mine[0] + b[u]",
     {11, 22, 33, 44}},
    {"mine = T.alloc_local((1,))" LINE "mine[0] = 0" LINE "for k in range(2):" LINE
     "    " THREADS("t") "    mine[0] += a[t]" LINE THREADS("u") "out[u] = mine[0]",
     {2, 4, 6, 8}},
    {"all = T.alloc_shared((4,))" LINE THREADS("t") "all[t] = a[t]" LINE
                                                    "T.tvm_storage_sync(\"shared\")" LINE THREADS(
                                                        "u") "out[u] = all[3 - u]",
     {4, 3, 2, 1}},
    {"all = T.alloc_shared((4,))" LINE THREADS("t") THREADS("u") "    all[u] = a[u]" LINE
                                                                 "    out[t] = all[3 - t]",
     {4, 3, 2, 1}},
};

START_TEST(kernels_do_what_is_written) {
    runner r = start(vector_module("float32", "float32", kernels[_i].body), NULL);
    expect_floats(call(&r, "main", ARGS(VECTOR(1, 2, 3, 4), VECTOR(10, 20, 30, 40))),
                  kernels[_i].expected, 4, _i);
    stop(&r);
}
END_TEST

static const struct {
    const char *body, *words;
} refusals[] = {
    {"all = T.alloc_shared((4,))" LINE THREADS("t") "all[t] = a[t]; out[t] = all[3 - t]",
     "read what others write to all"},
    {"all = T.alloc_shared((1,))" LINE "all[0] = 1" LINE THREADS("t") "out[t] = all[0]" LINE
                                                                      "    if t == 0: all[0] = 2",
     "run together"},
    {THREADS("t") "out[t] = a[t]; T.tvm_storage_sync(\"shared\")", "T.tvm_storage_sync"},
    {THREADS("t") "out[t] = T.tvm_warp_shuffle(15, a[t], 0, 4, 4)", "T.tvm_warp_shuffle"},
    {"T.call_packed(\"my.sort\", a.data, out.data)", "my.sort"},
};

START_TEST(what_cannot_be_right_is_refused) {
    EXPECT_ERROR(try_compile(vector_module("float32", "float32", refusals[_i].body)),
                 refusals[_i].words);
}
END_TEST

static const struct {
    const char *body;
    bool is_parallel;
} loops[] = {
    {"for i in range(n):" LINE "    if a[i] > 0: out[i] = a[i]" LINE "    else: out[i] = b[i]",
     true},
    {"for i in range(n // 2):" LINE "    out[i * 2] = a[i]; out[i * 2 + 1] = out[i * 2]", true},
    {"for i in T.parallel(n - 1): out[i + 1] = out[i]", false},
    {"for i in T.parallel(n): out[i // 2] = a[i]", false},
    {"for i in T.parallel(n): out[T.Cast(\"int32\", a[i])] += b[i]", false},
};

START_TEST(only_proved_loops_are_shared_out) {
    rxj_module *module = vector_module("float32", "float32", loops[_i].body);
    ck_assert(schedule_has(module, "T.parallel") == loops[_i].is_parallel);
    rxj_module_release(module);
}
END_TEST

static const struct {
    const char *body, *words;
    int32_t bad;
} faults[] = {
    {"for i in range(n): out[i] = a[i] // b[i]",
     "module.py:5:37: in kernel: an integer is divided by zero", 0},
    {"for i in range(n): out[i] = a[b[i]]", "an index of x is out of range", 1 << 30},
    {"for i in range(n): out[i] = a[b[i]]", "an index of x is out of range", -1},
    {"for i in range(n): out[i] = 1" LINE "for i in range(n): out[b[i]] = 1",
     "an index of out is out of range", -5},
    {"for i in range(n):" LINE "    j = b[i]" LINE "    out[i] = 1" LINE "    out[i] = a[j]",
     "an index of a is out of range", -1},
    {"for i in range(n):" LINE "    assert b[i] > 0, \"not {} positive\"" LINE "    out[i] = 1",
     "not {} positive", -1},
};

/* Long enough that the fault is on a pool thread. */
START_TEST(a_fault_is_an_error_and_the_next_call_works) {
    enum { COUNT = 300001 };
    int32_t *ones = malloc(COUNT * sizeof *ones);
    for (size_t i = 0; i < COUNT; i++)
        ones[i] = 1;
    rxj_value x = TENSOR(I32, ones, COUNT);
    runner r = start(vector_module("int32", "int32", faults[_i].body), NULL);
    ones[COUNT - 2] = faults[_i].bad;
    EXPECT_ERROR(try_call(&r, "main", ARGS(x, x)), faults[_i].words);
    ones[COUNT - 2] = 1;
    ck_assert(memcmp(call(&r, "main", ARGS(x, x))->tensor.data, ones, COUNT * sizeof *ones) == 0);
    stop(&r);
    free(ones);
}
END_TEST

/* T.max(total, x) forgets a NaN at the next element, so only the written order gives TVM's result.
 */
START_TEST(a_maximum_meets_nan_in_the_written_order) {
    runner r = start(vector_module("float32", "float32",
                                   "top = T.alloc_buffer((1,), \"float32\")" LINE
                                   "for i in range(1):" LINE "    top[i] = T.float32(3)" LINE
                                   "    for k in range(n): top[i] = T.max(top[i], a[k])" LINE
                                   "for i in range(n): out[i] = top[0]"),
                     NULL);
    float x[50] = {9, 8, [20] = NAN, [33] = 2};
    ck_assert_float_eq(
        *(float *)call(&r, "main", ARGS(TENSOR(F32, x, 20), TENSOR(F32, x, 20)))->tensor.data, 9);
    ck_assert_float_nan(
        *(float *)call(&r, "main", ARGS(TENSOR(F32, x, 21), TENSOR(F32, x, 21)))->tensor.data);
    ck_assert_float_eq(
        *(float *)call(&r, "main", ARGS(TENSOR(F32, x, 50), TENSOR(F32, x, 50)))->tensor.data, 2);
    stop(&r);
}
END_TEST

/* Wider than AVX2's registers, and with a half that is never loaded. */
START_TEST(a_wide_masked_load_leaves_its_other_lanes_zero) {
    runner r = start(
        vector_module("float32", "float32",
                      "for i in range(n // 16):" LINE
                      " out.vstore([T.Ramp(i * 16, 1, 16)], a.vload([T.Ramp(i * 16, 1, 16)]," LINE
                      "  predicate=T.Broadcast(i < 1, 16) and T.Ramp(0, 1, 16) < 8)," LINE
                      "  predicate=T.Ramp(0, 1, 16) < 9)"),
        NULL);
    float x[16] = {1, [7] = 2, 3, 4};
    const float *y = call(&r, "main", ARGS(TENSOR(F32, x, 16), TENSOR(F32, x, 16)))->tensor.data;
    ck_assert(y[7] == 2 && y[8] == 0);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, kernels_do_what_is_written, 0, sizeof kernels / sizeof *kernels);
    tcase_add_loop_test(tests, what_cannot_be_right_is_refused, 0,
                        sizeof refusals / sizeof *refusals);
    tcase_add_loop_test(tests, only_proved_loops_are_shared_out, 0, sizeof loops / sizeof *loops);
    tcase_add_loop_test(tests, a_fault_is_an_error_and_the_next_call_works, 0,
                        sizeof faults / sizeof *faults);
    tcase_add_test(tests, a_wide_masked_load_leaves_its_other_lanes_zero);
    tcase_add_test(tests, a_maximum_meets_nan_in_the_written_order);
}
