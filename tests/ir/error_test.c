/* Text that cannot be read, and how that is reported. */
#include "tests/ir/script.h"

static const example errors[] = {
    {ON_TENSOR(" return R.exp(x"), "3:14: error: this bracket is never closed"},
    {ON_TENSOR(" return R.str('a)"), "3:15: error: this string never ends"},
    {ON_TENSOR(" y = x\n  return y"), "4:3: error: this line's indentation matches no open block"},
    {ON_TENSOR("return x"), "3:1: error: expected an indented block"},
    {ON_TENSOR(" return R.add(x x)"), "3:17: error: expected ',' or ')', found 'x'"},
    {"'\\", "1:1: error: this string never ends"},
    {ON_TENSOR(" return R.f(a={'=': 1})"), "a key cannot start with ="},
    {FUNC("f(x: R.Tensor((2,), 'handle'))", " return x"), "a tensor cannot hold handles"},
    {ON_TENSOR(" return R.f(a=1, b=2, a=1)"), "3:23: error: the argument 'a' is repeated"},
    {ON_TENSOR(" return R.call_packed('f', ty_args=R.Any, sinfo_args=R.Any)"), "is repeated"},
    {"@R.function(pure=True, pure=False)\ndef f(x):\n return x\n", "'pure' is repeated"},
    {ON_BUFFERS(" A[0] = T.exp(A[0], dtype='float32', dtype='int8')"), "'dtype' is repeated"},
    {ON_BUFFERS(" A[0] = T.call_extern('float32', 'expf', A[0], dtype='int8')"), "is repeated"},
    {FUNC("f(x, y, x)", " return x"), "the parameter 'x' is repeated"},
    {ON_BUFFERS(" B[*k] = 0"), "3:5: error: * takes a list"},
    {ON_BUFFERS(" for i, j, *rest in T.grid(8):\n  B[i] = 0"), "one name for each extent"},
    {ON_BUFFERS(" for *i, *j in T.grid(8, 8):\n  B[i] = 0"), "3:10: error: expected a name"},
    {"v = (*v,)\n" ON_BUFFERS(" B[*v] = 0"), "or defined by itself"},
    {ON_TENSOR(" y = x"), "main must end with `return`"},
    {ON_TENSOR(" for i in x: pass\n return x"), "3:2: error: this statement is not supported"},
    {ON_TENSOR(" if n:\n  y = x\n return y"), "an `if` needs an `else`"},
    {ON_TENSOR(" if n:\n  y = x\n else:\n  z = x\n return y"), "assigning y, the other z"},
    {ON_TENSOR(" a, b = (x, x, x)\n return a"), "2 names are given 3 values"},
    {ON_TENSOR(" return (-n)(x)"), "a number cannot be called"},
    {ON_TENSOR(" True = T.int64()\n return x"), "3:2: error: True cannot be a name"},
    {ON_TENSOR(" y = x\n R.func_attr({'a': [y]})\n return x"), "a value that it computes"},
    {ON_TENSOR(" return x[0]"), "3:9: error: only a tuple has fields"},
    {ON_TENSOR(" return R.const([[1], [2, 3]])"), "3:23: error: the rows of a constant"},
    {ON_TENSOR(" return metadata['relax.expr.Constant'][0]"), "show_meta=True"},
    {COPY ON_TENSOR(" return R.call_tir(copy, x)"), "the argument 'out_ty' is missing"},
    {ON_TENSOR(" return x") ON_TENSOR(" return x"), "5:5: error: the module has two functions"},
    {FUNC("f(x: R.Tensor((2,), 'float8_e5m2'))", " return x"), "2:25: error: the dtype"},
    {FUNC("f(x: R.Tensor(('n +',)))", " return x"), "2:24: error: expected an expression"},
    {FUNC("f(x)", " T.handle(x, x)\n return x"), "3:2: error: T.handle declares a symbol"},
    {FUNC("f(x)", " return R.add(x, T.var('int64'))"), "T.var declares a symbol"},
    {FUNC("f(x: R.Tensor((-1,)))", " return x"), "2:20: error: a dimension cannot be negative"},
    {FUNC("f(x: R.Tensor(dytpe='int8'))", " return x"), "an argument is unknown"},
    {ON_BUFFERS(" B[0, 1] = 0"), "B has 1 dimensions, but is given 2 indices"},
    {ON_BUFFERS(" B[0] = k / 2"), "/ between integers is ambiguous"},
    {ON_BUFFERS(" B[0] = 12ab"), "3:9: error: this is not a number"},
    {ON_BUFFERS(" B[0] = T.int8(128)"), "this number does not fit int8"},
    {ON_BUFFERS(" B[0] = T.uint64(-1)"), "this number does not fit uint64"},
    {ON_BUFFERS(" B[0] = T.int64(9223372036854775808)"), "does not fit int64"},
    {ON_BUFFERS(" A[0] = T.exp(1, 2)"), "expected 1 arguments, found 2"},
    {ON_BUFFERS(" for i in range(8):\n  B[i] = 0\n B[i] = 1"), "5:4: error: i is not defined"},
    {ON_BUFFERS(" v = T.axis.spatial(8, k)"), "this belongs directly inside a block"},
    {ON_BUFFERS(" with T.sblock('b'):\n  T.reads(k)"), "4:11: error: expected a region"},
    {KERNEL("f(A: T.Buffer((4,), ''))", " A[T.Ramp(0, 1, 4)] = 1"), "needs a buffer of numbers"},
    {KERNEL("f()", " s = 1\n for i in range(2):\n  s = T.int64()"), "s has a value, so it cannot"},
    {KERNEL("f(A: T.Buffer(1))", " y = A[0]\n T.func_attr({'a': y})"), "y has no value here"},
    {KERNEL("f()", " T.evaluate(T.launch_thread('threadIdx.x', 2))"), "is a statement"},
    {FUNC("f(x: R.Tensor((4,)))", " return R.reshape(x, (-1, -1))"), "only one dimension"},
    {FUNC("f(x: R.Tensor((4, 4)))", " return R.sum(x, axis=0, axis=1)"), "'axis' is repeated"},
    {KERNEL("f(A: T.Buffer(4), b: T.handle)", " B = T.match_buffer(b, 4, data=A.data)"),
     "B gets its data from what it matches"},
    {KERNEL("f(A: T.Buffer(4))", " with T.sblock():\n  B = T.match_buffer(A[0:2], 2, data=A.data)"),
     "B gets its data from what it matches"},
    {"cast = R.match_cast(3, R.Any)\n" FUNC("f()", " y = cast\n return y"), "must be bound"},
    {FUNC("f()", " return R.builtin.alloc_tensor(R.shape([2]), dtype='int32', dtype=0)"),
     "'dtype' is repeated"},
    {FUNC("f()", " return R.memory.alloc_storage(shape=(2,), size=(3,))"), "'size' is repeated"},
    {FUNC("f(x: R.Tensor((4,)))", " return T.index_map(lambda i: x + x)"), "not with tensors"},
    {FUNC("f(x)", " return T.index_map(lambda i: (i // R.const(1), i))"), "not with tensors"},
    {KERNEL("f(a: T.handle)", " n = 8\n A = T.match_buffer(a, (n,))"),
     "4:25: error: a parameter's shape cannot use n"},
    {ON_BUFFERS(" return k"), "ComputePrimValue"},
    {ON_BUFFERS(" c = T.allocate_const([1], 'int8', [2])"), "1 elements, but its shape needs 2"},
    {"metadata = tvm.ir.load_json('{')\n" ON_TENSOR(" return x"), "the metadata is damaged"},
};

START_TEST(says_where_and_what) {
    EXPECT_ERROR(try_to_parse(errors[_i].text), errors[_i].words);
}
END_TEST

static void expect_message(const char *text, const char *message) {
    rxj_status status = try_to_parse(text);
    ck_assert_int_eq(rxj_status_code(status), RXJ_ERROR_SOURCE);
    ck_assert_str_eq(rxj_status_message(status), message);
    rxj_status_release(status);
}

START_TEST(the_caret_counts_characters_and_keeps_tabs) {
    expect_message("@R.function\r\ndef f(\xC3\xA9):\r\n\treturn \xC3\xA9, typo\r\n",
                   "module.py:3:12: error: typo is not defined\n"
                   "\treturn \xC3\xA9, typo\n"
                   "\t          ^");
    expect_message("\xEF\xBB\xBF(", "module.py:1:1: error: this bracket is never closed\n(\n^");
}
END_TEST

static const char *repeat(rxj_context *c, const char *part, size_t count) {
    rxj_string text = {0};
    for (size_t i = 0; i < count; i++)
        rxj_append(c, &text, part);
    return text.at;
}

START_TEST(a_long_line_is_clipped) {
    rxj_context c = {0};
    const char *gap = repeat(&c, " ", 3000000), *shown = repeat(&c, " ", 56);
    expect_message(rxj_format(&c, ON_TENSOR(" return%stypo%s"), gap, gap),
                   rxj_format(&c,
                              "module.py:3:3000008: error: typo is not defined\n"
                              "...    %stypo%s...\n       %s^",
                              shown, shown, shown));
    rxj_status status =
        try_to_parse(rxj_format(&c, ON_TENSOR(" return %s"), repeat(&c, "y", 3000000)));
    ck_assert_uint_lt(strlen(rxj_status_message(status)), 1200);
    EXPECT_ERROR(status, "yyy...\n");
    rxj_context_clear(&c);
}
END_TEST

/* What goes before and after `k`, many times over. */
static const char *const nestings[][2] = {
    {"(", ")"}, {"-", ""}, {"", " + k"}, {"", " ** k"}, {"B[", "]"}, {"", ".a"}, {"lambda: ", ""},
};

START_TEST(deep_nesting_is_refused) {
    rxj_context c = {0};
    EXPECT_ERROR(
        try_to_parse(rxj_format(&c, ON_BUFFERS(" B[0] = %sk%s"), repeat(&c, nestings[_i][0], 50000),
                                repeat(&c, nestings[_i][1], 50000))),
        "nested more deeply than the limit");
    rxj_context_clear(&c);
}
END_TEST

START_TEST(nesting_below_the_limit_is_read) {
    rxj_context c = {0};
    expect_print_has(rxj_format(&c, ON_BUFFERS(" B[0] = k%s"), repeat(&c, " + k", 500)), "k + k");
    rxj_context_clear(&c);
}
END_TEST

/* In `line`, each # is the name that the line before defines, and $ is its own. */
static const struct {
    const char *start, *line, *end;
} doublings[] = {
    {"v0 = 0\n", "$ = # + #\n", ON_BUFFERS(" B[0] = v60")},
    {"v0 = (0,)\n", "$ = (*#, *#)\n", ON_BUFFERS(" B[*v60] = 0")},
    {"v0 = R.Any\n", "$ = R.Tuple(#, #)\n", FUNC("f(x: v60)", " return x")},
    {"@R.function\ndef f(v0):\n", " $ = (#, #)\n", " return v60"},
    {KERNEL("f(v0: T.Buffer(('n',)))", ""), " $ = T.alloc_buffer((#.shape[0] * #.shape[0],))\n",
     ""},
};

START_TEST(what_doubles_on_each_line_is_refused) {
    rxj_context c = {0};
    rxj_string text = {0};
    rxj_append(&c, &text, doublings[_i].start);
    for (int line = 1; line <= 60; line++) {
        for (const char *at = doublings[_i].line; *at; at++) {
            if (*at == '#' || *at == '$')
                rxj_appendf(&c, &text, "v%d", line - (*at == '#'));
            else
                rxj_append_bytes(&c, &text, at, 1);
        }
    }
    rxj_append(&c, &text, doublings[_i].end);
    EXPECT_ERROR(try_to_parse(text.at), "too large once the names in it are written out");
    rxj_context_clear(&c);
}
END_TEST

/* Each cut is refused with a position, or is a smaller module. */
START_TEST(a_file_may_end_anywhere) {
    rxj_module *whole = read_module("tests/ir/data/spelling_2023.py");
    const rxj_source *source = whole->context.source;
    for (size_t size = 0; size < source->size; size++) {
        rxj_module *part = NULL;
        rxj_status status = rxj_module_parse(source->text, size, "cut.py", &part);
        if (status)
            EXPECT_ERROR(status, "cut.py:");
        else
            expect_round_trip(part);
        rxj_module_release(part);
    }
    rxj_module_release(whole);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, says_where_and_what, 0, RXJ_COUNT(errors));
    tcase_add_test(tests, the_caret_counts_characters_and_keeps_tabs);
    tcase_add_test(tests, a_long_line_is_clipped);
    tcase_add_loop_test(tests, deep_nesting_is_refused, 0, RXJ_COUNT(nestings));
    tcase_add_test(tests, nesting_below_the_limit_is_read);
    tcase_add_loop_test(tests, what_doubles_on_each_line_is_refused, 0, RXJ_COUNT(doublings));
    tcase_add_test(tests, a_file_may_end_anywhere);
}
