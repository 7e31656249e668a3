/* Any index that is out of range is an error, and no other is. */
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

START_TEST(the_switch_finds_the_very_access) {
    runner r = start(vector_module("int32", "int32", strays[_i].body), checking());
    EXPECT_ERROR(call_with(&r, 3), strays[_i].words);
    stop(&r);
}
END_TEST

/* A fused kernel knows its buffers by other names. */
START_TEST(a_stray_index_is_an_error_by_default) {
    runner r = start(vector_module("int32", "int32", strays[_i].body), NULL);
    const char *value = strstr(strays[_i].words, " is out of range");
    EXPECT_ERROR(call_with(&r, 3), value ? value : "a is out of range: 40, where the size is 40");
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
    r = start(vector_module("int32", "int32", sound[_i].body), NULL);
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
    {"assert n > 50, \"too few\"" LINE EACH "out[i] = a[50]", "in kernel: too few", 1},
    {"more = T.decl_buffer((n + 1,), \"int32\", data=a.data)" LINE EACH "out[i] = more[i]", NULL,
     1},
    {"less = T.decl_buffer((n - 41,), \"int32\", data=a.data)" LINE EACH "out[i] = less[b[i]]",
     OF("less") "1, where the size is 0", 1},
    {ONES "for i, j in T.grid(n - 40, 9): out[j] = a[n + j]", NULL, 1},
    {EACH "out[i] = T.if_then_else(n > 40, a[i + 1], 1)", NULL, 1},
    {EACH "out[i] = T.if_then_else(n != 40, a[i // (n - 40) + 9], 1)", NULL, 1},
    {"for i in range(n):" LINE " unused = a[i + 1]" LINE " out[i] = 1", NULL, 1},
    {"dead = T.alloc_buffer((n,), \"int32\")" LINE EACH "dead[i] = a[i + 1]" LINE EACH "out[i] = 1",
     NULL, 1},
    {"for i in range(n + 9):" LINE " with T.sblock():" LINE "  v = T.axis.spatial(n, b[i] * i)" LINE
     "  T.where(i < n)" LINE "  out[v] = 1",
     NULL, 1},
    {"assert n < 3, \"{} or {}\"" LINE BLOCKS "if o * 32 + t < n: out[o * 32 + t] = 1",
     "in kernel: {} or {}", 1},
};

START_TEST(nothing_is_trusted_and_nothing_is_refused_in_vain) {
    runner r = start(vector_module("int32", "int32", unasked[_i].body), NULL);
    if (unasked[_i].words)
        EXPECT_ERROR(call_with(&r, unasked[_i].odd_one), unasked[_i].words);
    else
        expect_ones(&r, unasked[_i].odd_one);
    stop(&r);
}
END_TEST

/* ---- Checks on the host ---- */

#define MATRIX(dims) "R.Tensor((" dims "), 'float32')"

static const char shifted_product[] =
    "@T.prim_func\n"
    "def product(x: T.Buffer(('n', 2)), w: T.Buffer((2, 'm')), k: T.int64, y: T.Buffer((n, 16))):\n"
    " for i, j in T.grid(n, 16):\n"
    "  y[i, j] = T.float32(0)\n"
    "  for r in range(2): y[i, j] += x[i, r] * w[r, j * k]\n"
    "@T.prim_func\n"
    "def relu(x: T.Buffer(('n', 16)), y: T.Buffer((n, 16))):\n"
    " for i, j in T.grid(n, 16): y[i, j] = T.max(x[i, j], T.float32(0))\n"
    "@R.function\n"
    "def main(x: " MATRIX("'n', 2") ", w: " MATRIX(
        "2, 'm'") ", k: R.Prim('int64')):\n"
                  " t = R.call_tir(product, (x, w, k), " MATRIX(
                      "n, 16") ")\n"
                               " return R.call_tir(relu, (t,), " MATRIX("n, 16") ")\n";

static rxj_status multiply(runner *r, int64_t rows, int64_t columns, int64_t step) {
    static const float ones[64] = {1, 1, 1, 1};
    return try_call(r, "main",
                    ARGS(TENSOR(F32, ones, rows, 2), TENSOR(F32, ones, 2, columns), INTEGER(step)));
}

START_TEST(a_kernel_that_the_host_checks_stays_fused_and_tiled) {
    rxj_module *module = parse_module(shifted_product);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_emit(module, "tir", NULL, &text));
    const char *check = strstr(text.data, "T.checked_index");
    ck_assert_msg(strstr(text.data, "def product_relu") && strstr(text.data, "def pack") &&
                      strstr(text.data, "T.evaluate(T.checked_index") &&
                      !strstr(check + 1, "T.checked_index"),
                  "%s", text.data);
    rxj_text_release(&text);
    runner r = start(module, NULL);
    EXPECT_OK(multiply(&r, 2, 31, 2));
    EXPECT_ERROR(
        multiply(&r, 2, 30, 2),
        "module.py:5:43: in product: an index of w is out of range: 30, where the size is 30");
    EXPECT_ERROR(multiply(&r, 2, 30, -1), "out of range: -1,");
    /* 15 such steps wrap around to 14. */
    EXPECT_ERROR(multiply(&r, 2, 30, INT64_MAX / 15 * 2 + 2), "out of range: 1229782938247303442,");
    /* Without rows nothing is read, not even to be packed. */
    EXPECT_OK(multiply(&r, 0, 1, INT64_C(1) << 40));
    stop(&r);
}
END_TEST

static const char strided_attention[] =
    "@T.prim_func\n"
    "def scores(q: T.Buffer(('n', 2)), k: T.Buffer(('m', 2)), a: T.int64, b: T.int64,\n"
    "           y: T.Buffer((n, m))):\n"
    " for i, j in T.grid(n, m):\n"
    "  y[i, j] = T.float32(0)\n"
    "  for r in range(2): y[i, j] += q[i * a, r] * k[j * b, r]\n"
    "@R.function\n"
    "def main(q: R.Tensor(('n', 2), 'float32'), k: R.Tensor(('m', 2), 'float32'),\n"
    "         s: R.Shape(['a', 'b'])):\n"
    " t = R.call_tir(scores, (q, k, a, b), R.Tensor((n, m), 'float32'))\n"
    " t = R.where(R.tril(R.ones([n, m], 'bool')), t, R.const(-1e30, 'float32'))\n"
    " return R.matmul(R.nn.softmax(t), k)\n";

static rxj_status attend(runner *r, int64_t queries, int64_t keys, int64_t step) {
    static const float data[100] = {3, 4};
    return try_call(r, "main",
                    ARGS(TENSOR(F32, data, queries, 2), TENSOR(F32, data, keys, 2),
                         {RXJ_SHAPE, .shape = {(int64_t[]){step, step}, 2}}));
}

START_TEST(attention_reads_no_queries_without_keys_nor_keys_without_queries) {
    runner r = start(parse_module(strided_attention), NULL);
    EXPECT_OK(attend(&r, 1, 50, 1));
    EXPECT_FLOATS(&r.result, 3, 4);
    EXPECT_ERROR(attend(&r, 1, 50, 2), "in scores: an index of k is out of range: 50,");
    EXPECT_OK(attend(&r, 50, 0, INT64_C(1) << 40));
    EXPECT_OK(attend(&r, 0, 50, INT64_C(1) << 40));
    stop(&r);
}
END_TEST

/* Fusion does away with the tensor of n - 4 elements, whose allocation would have failed. */
START_TEST(a_size_is_never_negative) {
    runner r =
        start(parse_module(
                  "@T.prim_func\ndef drop(x: T.Buffer(('n',)), y: T.Buffer(('m',))):\n"
                  " for i in range(m): y[i] = x[i]\n"
                  "@T.prim_func\ndef rest(x: T.Buffer(('m',)), z: T.Buffer((m + 4,)), "
                  "y: T.Buffer((4,))):\n for i in range(4): y[i] = z[m + i]\n"
                  "@R.function\ndef main(x: " MATRIX(
                      "'n',") "):\n"
                              " t = R.call_tir(drop, (x,), " MATRIX(
                                  "n - 4,") ")\n"
                                            " return R.call_tir(rest, (t, x), " MATRIX("4,") ")\n"),
              NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2, 3, 4, 5))), 2, 3, 4, 5);
    EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(1, 2))), "must be at least 0, but is -2");
    stop(&r);
}
END_TEST

/* Nor is there a tensor of 4 * k elements, and the last index would wrap around. */
START_TEST(a_count_of_elements_never_overflows) {
    runner r =
        start(parse_module("@R.function\n"
                           "def main(x: R.Tensor((4,), 'float32'), s: R.Shape(['k'])):\n"
                           " return R.strided_slice(R.flip(R.repeat(x, k), 0), [0], [0], [1],"
                           " assume_inbound=True)\n"),
              NULL);
    int64_t k = 3;
    rxj_value args[] = {VECTOR(1, 2, 3, 4), {RXJ_SHAPE, .shape = {&k, 1}}};
    EXPECT_FLOATS(call(&r, "main", args, 2), 4);
    k = (INT64_C(1) << 62) + 1;
    EXPECT_ERROR(try_call(&r, "main", args, 2), "in main: a size overflows 64 bits");
    stop(&r);
}
END_TEST

/* The bind step runs before any call, and so before any check of the host's. */
START_TEST(a_kernel_on_weights_checks_itself) {
    runner r = start(parse_module("@T.prim_func\ndef far(w: T.Buffer(('n',)), y: T.Buffer((2,))):\n"
                                  " for i in range(2): y[i] = w[n * 1000000000 + i]\n"
                                  "@R.function\ndef main(w: " MATRIX(
                                      "2,") "):\n"
                                            " R.func_attr({'num_input': 0})\n"
                                            " return R.call_tir(far, (w,), " MATRIX("2,") ")\n"),
                     NULL);
    EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(1, 2))), "in far: an index of w is out of range");
    stop(&r);
}
END_TEST

/* ---- Tiles ---- */

#define COPIES(source, condition)                                                                  \
    ONES "t = T.launch_thread(\"threadIdx.x\", 32)" LINE                                           \
         "s = T.alloc_shared((128,), \"int32\")" LINE                                              \
         "T.cp_async(T.address_of(s[t * 4]), T.address_of(a[" source "]), 16, " condition ")" LINE \
         "T.cp_async_commit()" LINE "T.cp_async_wait(0)"
#define TILE(corner)                                                                               \
    ONES "t = T.launch_thread(\"threadIdx.x\", 32)" LINE "f = T.alloc_local((8,), \"int32\")" LINE \
         "v = T.decl_buffer((n // 16, 16), \"int32\", data=a.data)" LINE                           \
         "T.wmma_load_c(T.address_of(f[0]), T.address_of(" corner "), 16, \"row\")"

static const struct {
    const char *body, *words;
} tiles[] = {
    {COPIES("t * 4", "t * 4 < n"), NULL},
    {COPIES("t * 4", "t * 4 <= n"), OF("a") "40,"},
    {COPIES("t * 4 + 2", "t * 4 < n"), OF("a") "41,"},
    {COPIES("b[7] * 38", "t == 0"), OF("a") "41,"},
    {TILE("v[0, 0]"), OF("v") "15, where the size is 2"},
    {TILE("v[b[7], 0]"), OF("v") "16, where the size is 2"},
};

START_TEST(all_of_a_tile_or_a_copy_is_checked) {
    runner r = start(vector_module("int32", "int32", tiles[_i].body),
                     config_with("relaxjit.arch", "sm_80"));
    if (tiles[_i].words)
        EXPECT_ERROR(call_with(&r, 1), tiles[_i].words);
    else
        expect_ones(&r, 1);
    stop(&r);
}
END_TEST

START_TEST(a_mask_may_have_a_load_that_is_checked_too) {
    runner r = start(
        parse_module("@T.prim_func(private=True)\n"
                     "def pick(a: T.handle, at: T.int64, out: T.Buffer((4,), 'float32')):\n"
                     "    n = T.int64()\n"
                     "    x = T.match_buffer(a, (n,), 'float32')\n"
                     "    i = T.Ramp(at, 1, 4)\n"
                     "    zero = T.Broadcast(T.float32(0), 4)\n"
                     "    out[T.Ramp(0, 1, 4)] = T.Select(x[i] > zero, x.vload([i], predicate=x[i] "
                     "> zero), zero)\n"
                     "@R.function\n"
                     "def main(x: R.Tensor(('n',), 'float32'), at: T.int64):\n"
                     "    return R.call_tir(pick, (x, at), R.Tensor((4,), 'float32'))\n"),
        NULL);
    rxj_value x = VECTOR(9, 1, -2, 3, -4), at = {RXJ_INTEGER, .integer = 1};
    EXPECT_FLOATS(call(&r, "main", ARGS(x, at)), 1, 0, 3, 0);
    at.integer = 2;
    EXPECT_ERROR(try_call(&r, "main", ARGS(x, at)), "out of range: 5,");
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_switch_finds_the_very_access, 0, sizeof strays / sizeof *strays);
    tcase_add_loop_test(tests, a_stray_index_is_an_error_by_default, 0,
                        sizeof strays / sizeof *strays);
    tcase_add_test(tests, a_kernel_that_the_host_checks_stays_fused_and_tiled);
    tcase_add_test(tests, attention_reads_no_queries_without_keys_nor_keys_without_queries);
    tcase_add_test(tests, a_size_is_never_negative);
    tcase_add_test(tests, a_mask_may_have_a_load_that_is_checked_too);
    tcase_add_test(tests, a_count_of_elements_never_overflows);
    tcase_add_test(tests, a_kernel_on_weights_checks_itself);
    if (strcmp(default_target, "cuda") == 0)
        tcase_add_loop_test(tests, all_of_a_tile_or_a_copy_is_checked, 0,
                            sizeof tiles / sizeof *tiles);
    tcase_add_loop_test(tests, a_sound_kernel_runs_and_is_checked_only_if_it_must_be, 0,
                        sizeof sound / sizeof *sound);
    tcase_add_test(tests, the_error_names_the_kernel_as_it_is_written);
    tcase_add_loop_test(tests, nothing_is_trusted_and_nothing_is_refused_in_vain, 0,
                        sizeof unasked / sizeof *unasked);
}
