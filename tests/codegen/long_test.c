/* Functions that are cut into pieces, and whose tensors have more roots than are kept apart. */
#include "tests/support/run.h"
#include "tests/support/source.h"

#define VEC "R.Tensor(('n',), 'float32')"
#define FIXED "R.Tensor((2,), 'float32')"

/* `add` is no stage, so each call of it stays one. */
#define KERNELS                                                                                    \
    "@T.prim_func\n"                                                                               \
    "def add(a: T.Buffer(('m',)), b: T.Buffer((m,)), c: T.Buffer((m,))):\n"                        \
    " c[0] = a[0] + b[0]\n"                                                                        \
    " c[1] = a[1] + b[1]\n"                                                                        \
    "@T.prim_func\n"                                                                               \
    "def mirror(a: T.Buffer((2,)), c: T.Buffer((2,))):\n"                                          \
    " for i in range(2):\n"                                                                        \
    "  with T.sblock('c'):\n"                                                                      \
    "   v = T.axis.spatial(2, i)\n"                                                                \
    "   c[v] = a[1 - v] + T.float32(1)\n"
#define MAIN(type) KERNELS "@R.function(pure=False)\ndef main(t0: " type ", k: R.Prim('int64')):\n"
#define ADD(a, b, type) "R.call_tir(add, (" a ", " b "), out_ty=" type ")\n"

enum { LINES = 300 };

/* The result is `factor` times t0, when `k` is 100. */
static const struct program {
    const char *start, *line, *end;
    float factor;
} programs[] = {
    {MAIN(FIXED), " t$ = " ADD("t#", "t0", FIXED), " return t$\n", LINES + 1},
    {MAIN(VEC), " t$ = " ADD("t#", "t0", VEC), " return t$\n", LINES + 1},
    /* The last tensor that is made is still there at the end, under another's name. */
    {MAIN(FIXED), " if k >= $:\n  t$ = " ADD("t#", "t0", FIXED) " else:\n  t$ = t#\n",
     " u = " ADD("t0", "t0", FIXED) " v = " ADD("u", "u", FIXED) " return " ADD("t$", "v", FIXED),
     105},
    /* An arm of many pieces is jumped over, or is left for a later piece. */
    {MAIN(VEC) " if k < 0:\n", "  t$ = " ADD("t#", "t0", VEC),
     "  y = t$\n else:\n  y = " ADD("t0", "t0", VEC) " return y\n", 2},
    {MAIN(VEC) " if k > 0:\n", "  t$ = " ADD("t#", "t0", VEC),
     "  y = t$\n else:\n  y = t0\n return y\n", LINES + 1},
    /* A choice within a size is a phi. */
    {MAIN(VEC),
     " s$ = R.shape([T.if_then_else(k > 0, n, n // k)])\n r$ = R.reshape(t#, s$)\n"
     " c$ = R.match_cast(r$, " VEC ")\n t$ = " ADD("c$", "t0", VEC),
     " return t$\n", LINES + 1},
};

static runner start_program(const char *start_text, const char *line, int count, const char *end,
                            rxj_config *config) {
    char *text = repeated_source(start_text, line, count, end);
    runner r = start(parse_module(text), config);
    free(text);
    return r;
}

static void *run_program(void *data) {
    const struct program *p = data;
    runner r = start_program(p->start, p->line, LINES, p->end, NULL);
    for (int turn = 0; turn < 2; turn++)
        EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2), INTEGER(100))), p->factor, 2 * p->factor);
    stop(&r);
    return NULL;
}

START_TEST(a_long_function_gives_its_result) {
    on_a_small_stack(run_program, &programs[_i]);
}
END_TEST

START_TEST(any_piece_can_fail) {
    runner r = start_program(MAIN(VEC),
                             " R.assert_op(R.prim_value(k != $), format='at $.')\n"
                             " t$ = " ADD("t#", "t0", VEC),
                             LINES, " return t$\n", NULL);
    for (int line = 1; line <= LINES; line += 13) {
        char words[16];
        snprintf(words, sizeof words, "at %d.", line);
        EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(1, 2), INTEGER(line))), words);
    }
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2), INTEGER(0))), LINES + 1, 2 * (LINES + 1));
    stop(&r);
}
END_TEST

/* A kernel that is scheduled as if they were apart would read both elements first. */
START_TEST(a_bundled_tensor_still_overlaps_its_other_names) {
    runner r = start_program(MAIN(FIXED) " first = " ADD("t0", "t0", FIXED) " u0 = first\n",
                             " if k >= $:\n  u$ = " ADD("u#", "t0", FIXED) " else:\n  u$ = u#\n",
                             40, " mirror(first, u$)\n return first\n", NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2), INTEGER(0))), 5, 6);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2), INTEGER(1))), 2, 4);
    stop(&r);
}
END_TEST

/* Each function keeps a tensor across its call of the one before. */
START_TEST(a_chain_of_calls_stacks_its_frames) {
    runner r = start_program(
        KERNELS "@R.function(private=True)\ndef f0(x: " FIXED ") -> " FIXED ":\n return x\n",
        "@R.function(private=True)\ndef f$(x: " FIXED ") -> " FIXED ":\n"
        " kept = " ADD("x", "x", FIXED) " y = f#(x)\n return " ADD("kept", "y", FIXED),
        100, "@R.function\ndef main(x: " FIXED "):\n return f$(x)\n", NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2))), 201, 402);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_long_function_gives_its_result, 0,
                        sizeof programs / sizeof *programs);
    tcase_add_test(tests, any_piece_can_fail);
    tcase_add_test(tests, a_bundled_tensor_still_overlaps_its_other_names);
    tcase_add_test(tests, a_chain_of_calls_stacks_its_frames);
}
