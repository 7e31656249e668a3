/* With relaxjit.check_bounds, any index that is out of range is an error. */
#include "tests/support/run.h"

#include <string.h>

#define LINE "\n        "
#define EACH "for i in range(n): "
#define ONES EACH "out[i] = 1" LINE
#define OF(buffer) "in kernel: an index of " buffer " is out of range: "
#define BLOCKS                                                                                     \
    "for o in T.thread_binding((n + 31) // 32, thread=\"blockIdx.x\"):" LINE                       \
    " for t in T.thread_binding(32, thread=\"threadIdx.x\"):" LINE "  "

enum { COUNT = 40 };

static rxj_config *checking(void) {
    return config_with("relaxjit.check_bounds", "true");
}

/* `a` is ones, and so is `b`, but for one element. */
static rxj_status call_with(runner *r, int32_t odd_one) {
    int32_t ones[COUNT], others[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        ones[i] = others[i] = 1;
    others[7] = odd_one;
    return try_call(r, "main", ARGS(TENSOR(I32, ones, COUNT), TENSOR(I32, others, COUNT)));
}

static void expect_ones(runner *r, int32_t odd_one) {
    EXPECT_OK(call_with(r, odd_one));
    for (size_t i = 0; i < COUNT; i++)
        ck_assert_int_eq(((int32_t *)r->result.tensor.data)[i], 1);
}

static const struct {
    const char *body, *words;
} strays[] = {
    {EACH "out[i] = a[i + 1]", "module.py:5:37: " OF("a") "40, where the size is 40"},
    {EACH "out[i - 1] = a[i]", OF("out") "-1, where the size is 40"},
    {EACH "out[i] = a[T.Cast(\"int64\", b[i] - 1) * 2000000000000000000]",
     OF("a") "4000000000000000000,"},
    {EACH "out[i] = T.if_then_else(i <= n - 1, a[i + 1], 0)", OF("a") "40,"},
    {EACH "out[i] = T.if_then_else(i > 0, 1, a[i - 1])", OF("a") "-1,"},
    {ONES "j = a[n]" LINE EACH "out[i] = j", OF("a") "40,"},
    {ONES "j = 0" LINE "while a[j] > 0: j += 1", OF("a") "40,"},
    {ONES "if b[0] < n:" LINE " out[0] = a[b[7] * 20]", OF("a") "60,"},
    /* The element is in the tensor, but not in its row. */
    {"rows = T.decl_buffer((n // 4, 4), \"int32\", data=a.data)" LINE EACH
     "out[i] = rows[0, i % 5]",
     OF("rows") "4, where the size is 4"},
    {"more = T.decl_buffer((n + 1,), \"int32\", data=a.data)" LINE EACH "out[i] = more[i + 1]",
     "in kernel: more does not fit in a"},
    {ONES "with T.sblock():" LINE " part = T.match_buffer(out[2:6], (4,), \"int32\")" LINE
          " for k in range(5): part[k] = 1",
     OF("part") "4, where the size is 4"},
    {ONES "with T.sblock():" LINE " part = T.match_buffer(out[37:41], (4,), \"int32\")" LINE
          " for k in range(4): part[k] = 1",
     OF("out") "40,"},
    {"one = T.alloc_buffer((1,), \"int32\")" LINE "one[0] = 1" LINE EACH "out[i] = one[b[i] - 1]",
     OF("one") "2, where the size is 1"},
    {"row = T.decl_buffer((1, n), \"int32\", data=a.data)" LINE EACH "out[i] = row[b[i] - 1, i]",
     OF("row") "2, where the size is 1"},
    {"row = T.decl_buffer((1, n), \"int32\", data=a.data)" LINE EACH "out[i] = row[i // 39, i]",
     OF("row") "1, where the size is 1"},
    {ONES "out[T.Ramp(n - 3, 1, 4)] = T.Broadcast(1, 4)", OF("out") "40,"},
    {BLOCKS "if o * 32 + t <= n: out[o * 32 + t] = 1", OF("out") "40,"},
};

START_TEST(a_stray_index_is_an_error) {
    runner r = start(vector_module("int32", "int32", strays[_i].body), checking());
    EXPECT_ERROR(call_with(&r, 3), strays[_i].words);
    stop(&r);
}
END_TEST

/* Each gives ones. */
static const struct {
    const char *body;
    bool is_proved;
} sound[] = {
    {EACH "out[i] = a[n - 1 - i] * a[0] * a[b[i] % n]", true},
    {EACH "out[i] = T.if_then_else(1 <= i and i < n - 1, a[i - 1] * a[i + 1], 1)", true},
    {EACH "out[i] = T.Select(i == 0, 1, a[i - 1])", true},
    {EACH "out[i] = T.Select(i + 1 >= n or a[i + 1] > 0, 1, 0)", true},
    {"for i in range(3 * n):" LINE " if i < 2 * n: out[i // 2] = 1", true},
    {"for i in range(n):" LINE " j = b[i]" LINE " out[i] = 1" LINE
     " if 0 <= j and j < n: out[i] = 1",
     true},
    {"for i in range(n // 4): out[T.Ramp(i * 4, 1, 4)] = T.Broadcast(1, 4)", true},
    {BLOCKS "if o * 32 + t < n: out[o * 32 + t] = 1", true},
    {EACH "out[i] = a[i * i // n]", true},
    {EACH "out[i] = a[i * i % 41 // 2]", false},
    {EACH "out[i] = T.Select(b[i] >= 0 and a[b[i]] != 1, 0, 1)", false},
    {ONES "for i in range(n + 5):" LINE " if i == n: break" LINE " out[i] = 1", false},
    {ONES "out.vstore([T.Ramp(n - 1, 1, 4)], T.Broadcast(1, 4), predicate=T.Ramp(0, 1, 4) < 1)",
     false},
};

START_TEST(a_sound_kernel_runs_and_is_checked_only_if_it_must_be) {
    rxj_module *module = vector_module("int32", "int32", sound[_i].body);
    rxj_config *config = checking();
    rxj_text text = {0};
    EXPECT_OK(rxj_module_emit(module, "tir", config, &text));
    ck_assert_msg(!strstr(text.data, "T.checked_index") == sound[_i].is_proved, "%s", text.data);
    rxj_text_release(&text);
    runner r = start(module, config);
    expect_ones(&r, -1);
    stop(&r);
}
END_TEST

#define TWIN(name)                                                                                 \
    "    @T.prim_func(s_tir=True)\n"                                                               \
    "    def " name "(table: T.Buffer((40,), \"int32\"), ids: T.Buffer((40,), \"int32\"), "        \
    "out: T.Buffer((40,), \"int32\")):\n        for i in range(40): out[i] = table[ids[i]]\n"

START_TEST(the_error_names_the_kernel_as_it_is_written) {
    static const char script[] = "@I.ir_module\nclass Module:\n" TWIN("first") TWIN(
        "second") "    @R.function\n"
                  "    def main(x: R.Tensor((40,), \"int32\"), y: R.Tensor((40,), \"int32\")):\n"
                  "        t = R.call_tir(Module.first, (x, x), R.Tensor((40,), \"int32\"))\n"
                  "        u = R.call_tir(Module.second, (t, y), R.Tensor((40,), \"int32\"))\n"
                  "        return R.call_tir(Module.first, (u, x), R.Tensor((40,), \"int32\"))\n";
    runner r = start(parse_module(script), checking());
    EXPECT_ERROR(call_with(&r, 50257),
                 "in second: an index of table is out of range: 50257, where the size is 40");
    expect_ones(&r, 39);
    stop(&r);
}
END_TEST

/* ---- Without the switch ---- */

static const struct {
    const char *body, *words; /* with no words, it gives ones */
    int32_t odd_one;
} unasked[] = {
    {EACH "out[i] = a[b[i]]", "is out of range: -2147483648, where the size is 40", INT32_MIN},
    {ONES "out[T.Ramp(b[7], 1, 4)] = T.Broadcast(1, 4)", OF("out") "40,", 37},
    {EACH "out[i] = T.Select(b[i] >= 0 and a[b[i]] != 1, 0, 1)", NULL, -1},
    {EACH "out[i] = T.Select(b[i] == 0, 1, a[i] // b[i])", NULL, 0},
    {EACH "out[i] = T.Select(b[i] == 0 or a[i] % b[i] == 0, 1, 0)", NULL, 0},
    {EACH "out[i] = a[i] % b[i]", "in kernel: an integer is divided by zero", 0},
    {EACH "out[i] = a[i] // (n - 40)", "in kernel: an integer is divided by zero", 1},
    {EACH "out[i] = a[i] // 0", "in kernel: an integer is divided by zero", 1},
    {EACH "out[i] = T.Select((-2147483647 - a[i]) // b[i] < 0, 1, 0)", NULL, -1},
    {"assert n < 3, \"{} or {}\"" LINE BLOCKS "if o * 32 + t < n: out[o * 32 + t] = 1",
     "in kernel: {} or {}", 1},
};

START_TEST(data_is_never_trusted) {
    runner r = start(vector_module("int32", "int32", unasked[_i].body), NULL);
    if (unasked[_i].words)
        EXPECT_ERROR(call_with(&r, unasked[_i].odd_one), unasked[_i].words);
    else
        expect_ones(&r, unasked[_i].odd_one);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_stray_index_is_an_error, 0, sizeof strays / sizeof *strays);
    tcase_add_loop_test(tests, a_sound_kernel_runs_and_is_checked_only_if_it_must_be, 0,
                        sizeof sound / sizeof *sound);
    tcase_add_test(tests, the_error_names_the_kernel_as_it_is_written);
    tcase_add_loop_test(tests, data_is_never_trusted, 0, sizeof unasked / sizeof *unasked);
}
