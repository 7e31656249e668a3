/* One module, in files as people save them. */
#include "tests/ir/script.h"

#define SIZED(size) FUNC("f(x: R.Tensor((" size ",), 'int8'))", " return x")

static const char *const files[] = {
    "\xEF\xBB\xBF" SIZED("8"),
    "@R.function\r\ndef f(x: R.Tensor((8,), \\\r\n 'int8')):\r\n return x\r\n",
    "@R.function\rdef f(x: R.Tensor((8,), 'int8')):\r return x",
    "@I.ir_module\nclass M:\n\t@R.function\n\tdef f(x: R.Tensor((8,), 'int8')):\n\t\treturn x",
    "    @R.function\n    def f(x: R.Tensor((8,), 'int8')): return x;\n",
    "```python\n" SIZED("8") "```\n",
    "@R.function # it's\n\ndef f(\n x: R.Tensor([8], dtype='in' \"t8\"), # (\n):\n"
    " '''Gr\xC3\xB6\xC3\x9F"
    "e\n\n'''\n# left\n\f\n pass\n return (x)\n",
    "import tvm.script as s\n@s.relax.function\ndef f(x: s.relax.Tensor((8,), 'int8')): return x",
    "from tvm.script.relax import (function,\n Tensor as V)\n"
    "@function\ndef f(x: V((8,), 'int8')): return x",
    "# from tvm.script import relax as Rx\n@Rx.function\ndef f(x: Rx.Tensor((8,), 'int8')): return "
    "x",
    "from . import *\nmetadata = {k: v for k, v in ()}\n@other\ndef g(*a, b=1): yield\n" SIZED("8"),
    "N = 2\nM: int = N ** 3\n" SIZED("M"),
    "M, N = 2, 4\n" SIZED("M * N"),
    "M = N = 4; K = 0\n" SIZED("M + N + K"),
    "N = 8\ndef other():\n N = 5\nclass Other:\n N = 6\n" SIZED("N"),
    "def make():\n N = 8\n @R.function\n def f(x: R.Tensor((N,), 'int8')): return x\n return f",
    "Row = R.Tensor((8,), 'int8')\n" FUNC("f(x: Row)", " return x"),
};

START_TEST(reads_the_same_module) {
    expect_same(files[_i], SIZED("8"));
}
END_TEST

static const example constants[] = {
    {"k = 3\nN = k * 2\n" ON_BUFFERS(" B[N] = k"), "B[6] = k"},
    {"N = 3\n" ON_BUFFERS(" s = T.float64(1 / N)"), "T.float64(0.3333333333333333)"},
    {"TABLE = [[1, 2], [3, 4]]\n" ON_BUFFERS(" B[0] = TABLE[1][0]"), "B[0] = 3"},
    {"n = tvm.tir.Var('n', 'int64')\n" SIZED("n, n + 1"), "R.Tensor((\"n\", \"n + 1\")"},
};

START_TEST(constants_mean_what_python_makes_of_them) {
    expect_print_has(constants[_i].text, constants[_i].words);
}
END_TEST

static const example refusals[] = {
    {"", "module.py: error: there is no module here"},
    {"@I.ir_module\nclass A: pass\n@I.ir_module\nclass B: pass", "two modules, A and B"},
    {"if big:\n N = 8\nelse:\n N = 4\n" SIZED("N"), "N is assigned more than once"},
    {"N = 4\nN *= 2\n" SIZED("N"), "the last time is at module.py:2:1"},
    {"\x1B[38;5;129m" SIZED("8"), "1:1: error: this is a terminal's colour code"},
    {"n = TypeVar('n')\n@I.ir_module\nclass A: I.module_attrs({'a': n})",
     "3:10: error: a symbol has no value"},
    {"M, N = sizes\n" SIZED("N"), "1:8: error: expected 2 values"},
    {"N = 8 @ w\n" SIZED("N"), "1:7: error: expected the end of the line"},
    {"N = size + 1\n" SIZED("N"), "1:5: error: size is not defined"},
    {"N = N + 1\n" SIZED("N"), "defined by itself"},
    {"Pair = R.Tuple(Pair)\n" FUNC("f(x: Pair)", " return x"), "defined by itself"},
    {SIZED("\xE2\x80\x9Cn\xE2\x80\x9D"), "2:20: error: a typographic space, quote or dash"},
};

START_TEST(refuses_what_it_would_have_to_guess) {
    EXPECT_ERROR(try_to_parse(refusals[_i].text), refusals[_i].words);
}
END_TEST

START_TEST(refuses_utf16) {
    rxj_module *module = NULL;
    EXPECT_ERROR(rxj_module_parse("\xFF\xFE@\0R\0", 6, "module.py", &module), "as UTF-8");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, reads_the_same_module, 0, RXJ_COUNT(files));
    tcase_add_loop_test(tests, constants_mean_what_python_makes_of_them, 0, RXJ_COUNT(constants));
    tcase_add_loop_test(tests, refuses_what_it_would_have_to_guess, 0, RXJ_COUNT(refusals));
    tcase_add_test(tests, refuses_utf16);
}
