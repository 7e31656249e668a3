/* What TVMScript means, seen through its print. */
#include "tests/ir/script.h"

static const char *const files[] = {
    "tests/ir/data/constants_0_26.py", "tests/ir/data/constants_0_27.py",
    "tests/ir/data/functions.py",      "tests/ir/data/spelling_2023.py",
    "tests/ir/data/spelling_today.py", "tests/ir/data/statements.py",
};

START_TEST(files_round_trip) {
    rxj_module *module = read_module(files[_i]);
    ck_assert_str_eq(rxj_module_warnings(module), "");
    expect_round_trip(module);
    rxj_module_release(module);
}
END_TEST

START_TEST(both_spellings_give_one_module) {
    rxj_module *old = read_module("tests/ir/data/spelling_2023.py");
    rxj_module *today = read_module("tests/ir/data/spelling_today.py");
    expect_equal_modules(old, today);
    rxj_module_release(old);
    rxj_module_release(today);
}
END_TEST

#define REASSIGNS                                                                                  \
    "@T.prim_func\ndef f(B: T.Buffer(1, 'int32')):\n s = 1\n if B[0]:\n  s = 2\n B[0] = s"

static const example kernels[] = {
    {ON_BUFFERS(" B[0] = k - (k - 1) * -k // 2"), "k - (k - 1) * (k * -1) // 2"},
    {ON_BUFFERS(" B[0] = -7 // 2 * 100 + -7 % 2 + 2 ** 4 + 0x10 + 1_000"), "B[0] = 633"},
    {ON_BUFFERS(" B[0] = T.Div(-7, 2) * 10 + T.truncmod(-7, 2)"), "B[0] = -31"},
    {ON_BUFFERS(" B[0] = k & 1 == 0"), "T.Cast(\"int32\", T.bitwise_and(k, 1) == 0)"},
    {ON_BUFFERS(" B[0] = T.floor(k) + T.round(k)"), "B[0] = k + k"},
    {ON_BUFFERS(" B[0] = T.Let(t * t, where={t: k + 1})"), "(k + 1) * (k + 1)"},
    {ON_BUFFERS(" A[0] = (k + 1).astype('float16')"), "T.Cast(\"float16\", k + 1)"},
    {ON_BUFFERS(" A[0] = T.min_value('float16')"), "T.float16(-65504.0)"},
    {ON_BUFFERS(" A[0] = T.float32(0.70710678118654757)"), "T.float32(0.7071067811865476)"},
    {ON_BUFFERS(" s = T.uint8(k) << 4"), "T.shift_left(T.Cast(\"uint8\", k), T.uint8(4))"},
    {ON_BUFFERS(" s = T.bitwise_or(1, T.int8(k))"), "T.bitwise_or(T.int8(1), "},
    {ON_BUFFERS(" s = T.float16(k) == 0.1"), "== T.float16(0.1)"},
    {ON_BUFFERS(" s = T.uint8(k) == 256"), "== 256"},
    {ON_BUFFERS(" s = T.uint8(k) + 1"), "s: T.let[T.int32]"},
    {ON_BUFFERS(" s = T.isnan(k)"), "= T.bool(False)"},
    {ON_BUFFERS(" A[0] = T.reinterpret(k, dtype='float32')"), "T.reinterpret(\"float32\", k)"},
    {ON_BUFFERS(" k, j = 1, k\n B[k] = j"), "j: T.let[T.int32] = k\n        B[k_1] = j"},
    {ON_BUFFERS(" a = k\n b = 2\n a, b = b, a"), "= a\n        a = a_1\n        b = b_1"},
    {ON_BUFFERS(" for i in range(0, 8, k):\n  B[i] = 0"), "range((8 + (k - 1)) // k)"},
    {ON_BUFFERS(" for i in T.serial(8, unroll=False):\n  B[i] = 0"), "{\"disable_unroll\": True}"},
    {ON_BUFFERS(" A[0] = float('-inf')"), "T.float32(\"-inf\")"},
    {ON_BUFFERS(" s = T.large_uint_imm(T.uint32(1), T.uint32(2147483648))"),
     "T.uint64(9223372036854775809)"},
    {ON_BUFFERS(" for i in range(7, 0, -2):\n  B[i] = 0"), "range(4):\n"},
    {ON_BUFFERS(" for i in range(7, 0, -2):\n  B[i] = 0"), "= 7 + step * -2"},
    {ON_BUFFERS(" c = T.allocate_const([15360], 'float16', [1])"), "[1.0], \"float16\""},
    {ON_BUFFERS(" gone = T.Buffer((9,))\n with T.sblock('b'):\n  T.sblock_attr({'a': [gone]})"),
     "{\"a\": [None]}"},
    {ON_BUFFERS(" T.func_attr({'b': 1, 'a': 2})\n T.func_attr({'b': 3})"), "{\"a\": 2, \"b\": 3}"},
    /* Whether a name can be assigned again depends on the spelling, which the imports tell. */
    {"from tvm.script import tir as T\n" REASSIGNS, "s_1: T.let[T.int32] = 2"},
    {"from tvm.script import ir as I, tirx as T\n" REASSIGNS, "    s = 2"},
    {"# from tvm.script import tirx as T\n" REASSIGNS, "    s = 2"},
};

START_TEST(reads_prim_funcs) {
    expect_print_has(kernels[_i].text, kernels[_i].words);
}
END_TEST

static const example functions[] = {
    {ON_TENSOR(" return R.reshape(x, (2, -1))"), "R.shape([2, n * 2])"},
    {ON_TENSOR(" return R.reshape(R.exp(x), (2, -1))"),
     "-> R.Tensor((2, \"n * 2\"), dtype=\"float32\")"},
    {ON_TENSOR(" return R.reshape(x, R.tuple(4, n))"), "R.shape([4, n])"},
    {ON_TENSOR(" R.func_attr({'tir_var_upper_bound': {'n': 9}})\n n = 1\n return n"), "return n_1"},
    {ON_TENSOR(" a, b = [x, [x, x]]\n return b[1]"), "-> R.Tensor((\"n\", 4)"},
    {FUNC("f(k: T.int64)", " @R.function\n def g(y: R.Tensor((k,))):\n  return y\n return g"),
     "R.make_closure(cls.f_g, (k,))"},
    {FUNC("f(k: T.int32)", " @R.function\n def g(y: R.Tensor((k,))):\n  return y\n return g"),
     "g: R.Callable((R.Tensor(ndim=1),)"},
    {ON_TENSOR(" same = R.null_value()\n return R.memory.view(x, [4], same, 16)"),
     "R.memory.view(x, R.shape([4]), same, 16)"},
    {ON_TENSOR(" return (x, R.shape_of(x))[-1]"), "-> R.Shape([\"n\", 4])"},
    {ON_TENSOR(" return x.astype('int8') * x"), "R.astype(x, \"int8\")"},
    {ON_TENSOR(" y = R.prim_value(n + 1)\n return y"), "y: T.int64 = n + 1"},
    {COPY ON_TENSOR(" return R.call_dps_packed('copy', x, R.Tensor((n, 4), 'float32'))"),
     "R.call_tir(cls.copy, (x,)"},
    {FUNC("f(s: R.Shape(['a', 3]), x: R.Tensor(s, 'int8'))", " return x"),
     "x: R.Tensor((\"a\", 3), dtype=\"int8\")"},
    {FUNC("f(s: R.Shape(ndim=3), x: R.Tensor(s))", " return x"), "x: R.Tensor(ndim=3)"},
    {FUNC("f(s: R.Shape(ndim=2), x)", " y = R.match_cast(x, R.Tensor(s))\n return y"),
     "R.match_cast(x, R.Tensor((s_0, s_1)))"},
    {FUNC("f(x: R.Tensor((k,)), k: T.int64)", " return x"), "R.Tensor((\"k\",)), k: T.int64"},
    {FUNC("f[M](x: R.Tensor((M, M + 1)))", " return x"), "R.Tensor((\"M\", \"M + 1\"))"},
    {FUNC("f(x: R.Tensor(('T',)))", " R.func_attr({'tir_var_upper_bound': {'T': 9}})\n return x"),
     "\"T_1\": 9"},
    {FUNC("f(c: T.bool, x: R.Tensor((2,), 'int8', 'cuda:0'), y: R.Tensor((3,), 'int8', 'llvm:0'))",
          " if c:\n  z = x\n else:\n  z = y\n return z"),
     "-> R.Tensor(dtype=\"int8\", ndim=1):"},
};

START_TEST(reads_relax_functions) {
    expect_print_has(functions[_i].text, functions[_i].words);
}
END_TEST

START_TEST(warns_of_a_wrong_annotation) {
    rxj_module *module = parse_module(FUNC("f(x: R.Tensor((3,))) -> R.Tensor((4,))", " return x"));
    ck_assert_ptr_nonnull(
        strstr(rxj_module_warnings(module),
               "module.py:2:29: warning: this annotation is ignored: the value is R.Tensor((3,))"));
    rxj_module_release(module);
}
END_TEST

START_TEST(attributes_that_name_a_function_round_trip) {
    rxj_module *module = parse_module("I.module_attrs({'first': f})\n" FUNC(
        "f(x)", " R.func_attr({'self': f, 'nested': {'self': f}})\n return x"));
    expect_round_trip(module);
    rxj_module_release(module);
}
END_TEST

START_TEST(attributes_that_name_a_symbol_round_trip) {
    rxj_module *module = parse_module(
        _i ? FUNC("f(x)", " k = T.int64()\n R.func_attr({'size': k})\n return x")
           : KERNEL("f(A: T.Buffer(('k',)))", " T.func_attr({'size': k})\n T.evaluate(0)"));
    expect_round_trip(module);
    rxj_module_release(module);
}
END_TEST

START_TEST(a_string_in_a_signature_round_trips) {
    rxj_module *module =
        parse_module(FUNC("f(x: R.Tensor((T.int64(T.unknown('text')),)))", " return x"));
    expect_round_trip(module);
    rxj_module_release(module);
}
END_TEST

START_TEST(a_call_in_an_attribute_round_trips) {
    rxj_module *module =
        parse_module(FUNC("f(x)", " R.func_attr({'a': R.memory.view(1), 'b': R.memory.view(1, "
                                  "dtype=R.str('int8'))})\n return x"));
    expect_round_trip(module);
    rxj_module_release(module);
}
END_TEST

#define ON_CUBE(body)                                                                              \
    "DIMS = (3, 4)\n" KERNEL("f(A: T.Buffer((2, 3, 4)), B: T.Buffer((2, 3)), iters_0: T.float32)", \
                             body)
#define EACH_OF_CUBE " for i, j, k in T.grid(2, 3, 4):\n"
#define IN_BLOCK "  with T.sblock('b'):\n   "

/* The second of each is the first, written out. */
static const char *const shorthands[][2] = {
    {ON_CUBE(" for iters in T.grid(*A.shape):\n  A[*iters] = A[iters] + iters_0"),
     ON_CUBE(EACH_OF_CUBE "  A[i, j, k] = A[i, j, k] + iters_0")},
    {ON_CUBE(" for *outer, k in T.grid(2, *DIMS):\n  B[outer] = A[(*outer, k)] * outer[-1]"),
     ON_CUBE(EACH_OF_CUBE "  B[i, j] = A[i, j, k] * j")},
    {ON_CUBE(" for i, *none, j, k in T.grid(*[*B.shape, 4]):\n  A[i, *none, j, k] = 0"),
     ON_CUBE(EACH_OF_CUBE "  A[i, j, k] = 0")},
    {ON_CUBE(" for iters in T.grid(2, 3):\n  a, b = iters\n  B[a, b] = T.max(*iters)"),
     ON_CUBE(" for i, j in T.grid(2, 3):\n  a, b = i, j\n  B[a, b] = T.max(i, j)")},
    {ON_CUBE(" for iters in T.grid(2, 3, 4):\n" IN_BLOCK "*v, r = T.axis.remap('SSR', iters)\n"
             "   T.reads(A[*v, r])\n   B[v] = A[*v, r]"),
     ON_CUBE(EACH_OF_CUBE IN_BLOCK "a, b, r = T.axis.remap('SSR', [i, j, k])\n"
                                   "   T.reads(A[a, b, r])\n   B[a, b] = A[a, b, r]")},
    {ON_CUBE(" for iters in T.grid(2, 3):\n" IN_BLOCK
             "v = T.axis.remap('SS', [*iters])\n   B[*v] = 0"),
     ON_CUBE(" for i, j in T.grid(2, 3):\n" IN_BLOCK
             "a, b = T.axis.remap('SS', [i, j])\n   B[a, b] = 0")},
    {ON_CUBE(" C = T.alloc_buffer([5, *B.shape, *DIMS])"),
     ON_CUBE(" C = T.alloc_buffer((5, 2, 3, 3, 4))")},
    {KERNEL("f(A: T.buffer((2, 3), 'int8'))", " F = T.buffer(6, 'int8', A.data)\n F[5] = 1"),
     KERNEL("f(A: T.Buffer((2, 3), 'int8'))", " F = T.Buffer(6, 'int8', A.data)\n F[5] = 1")},
};

START_TEST(shorthand_is_written_out) {
    expect_same(shorthands[_i][0], shorthands[_i][1]);
    expect_print_has(shorthands[_i][0], "def f(");
}
END_TEST

START_TEST(none_is_no_statement) {
    expect_same(KERNEL("f()", " None"), KERNEL("f()", " T.evaluate(0)"));
}
END_TEST

START_TEST(a_scalar_whose_name_passes_on_is_bound_once) {
    expect_print_has(KERNEL("f()", " y = 2\n for y in range(3):\n  y = 4"), "T.let[T.int32] = 2");
    expect_print_has(KERNEL("f(a: T.handle)", " y = 2\n y = T.match_buffer(a, (1,))\n y[0] = 1"),
                     "T.let[T.int32] = 2");
}
END_TEST

#define PING FUNC("ping(x: R.Tensor((3,)))", " y = pong(x)\n return x")
#define PONG FUNC("pong(x: R.Tensor((3,)))", " y = ping(x)\n return x")

START_TEST(types_do_not_depend_on_the_written_order) {
    expect_same(PING PONG, PONG PING);
}
END_TEST

START_TEST(a_result_type_comes_through_a_long_chain_of_calls) {
    enum { LENGTH = 3000 };
    rxj_context c = {0};
    rxj_string text = {0};
    for (int i = 0; i < LENGTH; i++)
        rxj_appendf(&c, &text, FUNC("f%d(x)", " return f%d(x)"), i, i + 1);
    rxj_appendf(&c, &text, FUNC("f%d(x)", " return R.shape([7])"), LENGTH);
    expect_print_has(text.at, "def f0(x: R.Any) -> R.Shape([7])");
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, files_round_trip, 0, RXJ_COUNT(files));
    tcase_add_test(tests, both_spellings_give_one_module);
    tcase_add_loop_test(tests, reads_prim_funcs, 0, RXJ_COUNT(kernels));
    tcase_add_loop_test(tests, reads_relax_functions, 0, RXJ_COUNT(functions));
    tcase_add_test(tests, warns_of_a_wrong_annotation);
    tcase_add_test(tests, attributes_that_name_a_function_round_trip);
    tcase_add_loop_test(tests, attributes_that_name_a_symbol_round_trip, 0, 2);
    tcase_add_test(tests, a_string_in_a_signature_round_trips);
    tcase_add_test(tests, a_call_in_an_attribute_round_trips);
    tcase_add_loop_test(tests, shorthand_is_written_out, 0, RXJ_COUNT(shorthands));
    tcase_add_test(tests, none_is_no_statement);
    tcase_add_test(tests, a_scalar_whose_name_passes_on_is_bound_once);
    tcase_add_test(tests, types_do_not_depend_on_the_written_order);
    tcase_add_test(tests, a_result_type_comes_through_a_long_chain_of_calls);
}
