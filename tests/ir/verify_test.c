/* Modules that can be read, but that later stages could not trust. */
#include "tests/ir/script.h"

#define PLACED(offset)                                                                             \
    " s = R.memory.alloc_storage([64], 0, 'global', 'uint8')\n"                                    \
    " t = R.memory.alloc_tensor(s, " offset ", [2, 4], 'float32')\n"
#define CALL_COPY(arguments) COPY ON_TENSOR(" return R.call_tir" arguments)
#define LIKE_X "R.Tensor((n, 4), 'float32')"

static const example faults[] = {
    {FUNC("f(x: R.Tensor(('n * 2',)))", " return x"), "n has no value here"},
    {ON_TENSOR(" k = T.int64()\n if n:\n  y = R.match_cast(x, R.Tensor((k, 4)))\n else:\n  y = x\n"
               " return R.shape([k])"),
     "8:18: error: k has no value here"},
    {ON_TENSOR(" with R.dataflow():\n  y = x\n return y"), "y is used outside its dataflow block"},
    {ON_TENSOR(" if x:\n  y = x\n else:\n  y = x\n return y"), "a condition must be one value"},
    {ON_TENSOR(" return R.reshape(n, [4])"), "3:19: error: expected a tensor"},
    {ON_TENSOR(" return R.reshape(x, x)"), "3:22: error: expected a shape"},
    {ON_TENSOR(" return R.reshape(x, [n * 4 + 1])"), "cannot be reshaped"},
    {ON_TENSOR(PLACED("x") " return t"), "expected a number"},
    {ON_TENSOR(PLACED("36") " return t"), "t needs 32 bytes at offset 36, but its storage has 64"},
    {ON_TENSOR(PLACED("-4") " return t"), "at offset -4"},
    {ON_TENSOR(PLACED("0") " R.memory.kill_tensor(t)\n u = t\n return u"), "u is used after it is"},
    {ON_TENSOR(
         PLACED("0") " if n:\n  R.memory.kill_tensor(t)\n  y = x\n else:\n  y = x\n return t"),
     "the kill is at module.py:6:3"},
    {CALL_COPY("(copy, (x, x), " LIKE_X ")"), "copy takes 2 arguments, but is given 3"},
    {CALL_COPY("(copy, x, R.Tensor((n + 1, 4), 'float32'))"), "B of copy is"},
    {CALL_COPY("(copy, x, R.Tensor((n, 4), 'int32'))"), "is given R.Tensor((n, 4), dtype=\"int32"},
    {CALL_COPY("(copy, x, R.Tensor(ndim=2))"), "each output must be a tensor with a shape"},
    {CALL_COPY("(main, x, " LIKE_X ")"), "R.call_tir needs a prim func"},
    {CALL_COPY("_inplace(copy, (x, x), [2], " LIKE_X ")"), "inplace_indices needs an input's"},
    {ON_TENSOR(" return main(x, x)"), "main takes 1 arguments, but is given 2"},
    {ON_TENSOR(" return main(R.shape_of(x))"), "x of main is"},
    {ON_TENSOR(" R.func_attr({'num_input': 2})\n return x"), "num_input must be from 0 to 1"},
    {ON_TENSOR(" R.func_attr({'tir_var_upper_bound': {'n': -1}})\n return x"), "an upper bound"},
    {ON_TENSOR(" R.func_attr({'num_input': 0, 'params': []})\n return x"), "each of the 1 weights"},
    {ON_BUFFERS(" n = T.int32()\n B[n] = 0"), "4:4: error: n has no value here"},
    {ON_BUFFERS(" B[A[0]] = 0"), "an index of B is not an integer"},
    {ON_BUFFERS(" break"), "this is not inside a loop"},
    {ON_BUFFERS(" if B[0:4] > 0:\n  B[0] = 0"), "a condition cannot be a vector"},
    {ON_BUFFERS(" C = T.alloc_buffer((-1,))"), "a dimension of C is negative"},
    {ON_BUFFERS(" C = T.match_buffer(A[0:4], (4,), 'int8')"), "C does not fit a region of A"},
    {ON_BUFFERS(" c = T.allocate_const([1], 'int8', [1])\n C = T.Buffer(1, 'int8', c)\n C[0] = 2"),
     "5:2: error: C is a constant"},
};

START_TEST(refuses) {
    EXPECT_ERROR(try_to_parse(faults[_i].text), faults[_i].words);
}
END_TEST

/* Each is close to one of the faults. */
static const char *const sound[] = {
    FUNC("f(x: R.Tensor(('n * 2',)), s: R.Shape(['n']))", " return x"),
    ON_TENSOR(" with R.dataflow():\n  y = x\n  R.output(y)\n return y"),
    ON_TENSOR(" return R.reshape(x, [8])"),
    ON_TENSOR(PLACED("32") " return t"),
    ON_TENSOR(PLACED("0") " R.memory.kill_storage(s)\n return t"),
    ON_TENSOR(PLACED("0") " R.memory.kill_tensor(t)\n u = t\n return x"),
    ON_TENSOR(PLACED("0") " if n:\n  R.memory.kill_tensor(t)\n  y = x\n else:\n  y = t\n return y"),
    CALL_COPY("(copy, x, R.Tensor((5, 4), 'float32'))"),
    CALL_COPY("_inplace(copy, (x, x), [1], " LIKE_X ")"),
};

START_TEST(accepts) {
    rxj_module *module = parse_module(sound[_i]);
    expect_round_trip(module);
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, refuses, 0, RXJ_COUNT(faults));
    tcase_add_loop_test(tests, accepts, 0, RXJ_COUNT(sound));
}
