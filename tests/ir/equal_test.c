/* Each case edits one module, and says whether that must be noticed. */
#include "ir/equal.h"
#include "tests/ir/script.h"

static const char original[] =
    "@I.ir_module\n"
    "class Module:\n"
    " I.module_attrs({'version': 1})\n"
    " @T.prim_func(private=True, s_tir=True)\n"
    " def kernel(A: T.Buffer(('m', 4)), B: T.Buffer((m, 4))):\n"
    "  T.func_attr({'tirx.noalias': True})\n"
    "  spare = T.alloc_buffer((2,), 'int8', scope='local')\n"
    "  for row in T.thread_binding(m, thread='blockIdx.x'):\n"
    "   for column in T.unroll(4):\n"
    "    with T.sblock('label'):\n"
    "     vi, vj = T.axis.remap('SS', [row, column])\n"
    "     T.reads(A[vi, 0:4])\n"
    "     B[vi, vj] = T.exp(A[vi, vj]) + 0.0\n"
    " @R.function\n"
    " def main(x: R.Tensor(('rows', 4), 'float32'), y: R.Shape(['width'])):\n"
    "  R.func_attr({'tir_var_upper_bound': {'rows': 8}})\n"
    "  with R.dataflow():\n"
    "   made = R.call_tir(kernel, x, R.Tensor((rows, 4), 'float32'))\n"
    "   summed = R.sum(made, axis=[1])\n"
    "   R.output(summed)\n"
    "  if rows > width:\n"
    "   pick = R.const([1, 2])\n"
    "  else:\n"
    "   pick = summed\n"
    "  return (pick, x)\n";

static const struct {
    const char *from, *to;
    const char *words; /* NULL if the modules are equal */
} edits[] = {
    {"spare", "other", NULL},
    {"column", "j", NULL},
    {"label", "other", NULL},
    {"summed", "total", NULL},
    {"rows", "n", NULL},
    {"tirx.noalias", "tir.noalias", NULL},
    {"T.reads(A[vi, 0:4])", "pass", NULL},
    {"R.func_attr({", "R.func_attr({'global_symbol': 'main', ", NULL},
    {"R.func_attr({", "R.func_attr({'global_symbol': 'start', ", "the attributes differ"},
    {"'version': 1", "'version': 2", "the modules' attributes differ"},
    {"kernel", "other", "module has"},
    {"private=True, ", "", "only one is private"},
    {"True})", "False})", "in kernel, the attributes differ"},
    {"'int8'", "'uint8'", ":7:3: differs"},
    {"'local'", "'shared'", ":7:3: differs"},
    {"blockIdx.x", "blockIdx.y", ":8:3: differs"},
    {"T.unroll", "T.serial", ":9:4: differs"},
    {"T.unroll(4)", "T.unroll(T.int64(4))", ":9:"},
    {"'SS'", "'SR'", ":11:"},
    {"0:4", "0:3", ":12:"},
    {"A[vi, vj]", "A[vj, vi]", ":13:26: differs"},
    {"A[vi, vj]", "B[vi, vj]", ":13:24: differs"},
    {"T.exp", "T.log", ":13:18: differs"},
    {"+ 0.0", "+ -0.0", ":13:37: differs"},
    {"+ 0.0", "+ 0.0\n     B[0, 0] = 0", "one has more statements"},
    {"@R.function", "@R.function(pure=False)", "only one is pure"},
    {"'rows': 8", "'rows': 9", "the upper bounds of rows and rows differ"},
    {"'rows': 8", "'width': 8", "the upper bounds of rows and rows differ"},
    {"R.Tensor((rows, 4)", "R.Tensor((width, 4)", "the types"},
    {"R.sum(", "R.max(", ":19:13: differs"},
    {"axis=[1]", "axis=[0]", ":19:31: differs"},
    {"R.output(", "R.output(made, ", "the dataflow blocks differ"},
    {"rows > width", "width > rows", ":21:6: differs"},
    {"[1, 2]", "[1, 3]", "the constants differ"},
    {"[1, 2]", "[[1, 2]]", "the constants differ"},
    {"pick = summed", "pick = x", ":24:11: differs"},
    {"(pick, x)", "(x, pick)", ":25:11: differs"},
};

static const char *replace_all(rxj_context *c, const char *text, const char *from, const char *to) {
    rxj_string out = {0};
    for (const char *at; (at = strstr(text, from)); text = at + strlen(from))
        rxj_appendf(c, &out, "%.*s%s", (int)(at - text), text, to);
    ck_assert_msg(out.count, "the module has no \"%s\"", from);
    rxj_append(c, &out, text);
    return out.at;
}

static void expect_difference(const rxj_module *a, const rxj_module *b, const char *words) {
    rxj_text found = {0};
    EXPECT_OK(rxj_module_diff(a, b, &found));
    ck_assert_msg(words ? strstr(found.data, words) != NULL : found.size == 0,
                  "expected \"%s\", found \"%s\"", words ? words : "", found.data);
    rxj_text_release(&found);
}

START_TEST(notices_all_but_names) {
    rxj_context c = {0};
    rxj_module *before = parse_module(original);
    rxj_module *after = parse_module(replace_all(&c, original, edits[_i].from, edits[_i].to));
    expect_difference(before, after, edits[_i].words);
    expect_difference(after, before, edits[_i].words);
    rxj_module_release(before);
    rxj_module_release(after);
    rxj_context_clear(&c);
}
END_TEST

START_TEST(one_symbol_is_not_two) {
    rxj_module *square = parse_module(FUNC("f(x: R.Tensor(('n', 'n')))", " return x"));
    rxj_module *any = parse_module(FUNC("f(x: R.Tensor(('n', 'm')))", " return x"));
    expect_difference(square, any, "R.Tensor((n, n)) and R.Tensor((n, m)) differ");
    expect_difference(any, square, "R.Tensor((n, m)) and R.Tensor((n, n)) differ");
    rxj_module_release(square);
    rxj_module_release(any);
}
END_TEST

#define FILL(name, value)                                                                          \
    KERNEL(name "(A: T.Buffer(1))", " T.func_attr({'global_symbol': '" name "'})\n A[0] = " value)

START_TEST(kernels_are_equal_whatever_their_names) {
    rxj_context c = {0};
    rxj_module *module = parse_module(FILL("a", "1.0") FILL("b", "1.0") FILL("c", "2.0"));
    rxj_kernel *const *kernels = module->program->kernels.at;
    ck_assert(rxj_kernels_equal(&c, kernels[0], kernels[1]));
    ck_assert_uint_eq(rxj_hash_kernel(kernels[0]), rxj_hash_kernel(kernels[1]));
    ck_assert(!rxj_kernels_equal(&c, kernels[0], kernels[2]));
    rxj_module_release(module);
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, notices_all_but_names, 0, RXJ_COUNT(edits));
    tcase_add_test(tests, one_symbol_is_not_two);
    tcase_add_test(tests, kernels_are_equal_whatever_their_names);
}
