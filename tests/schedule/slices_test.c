/* The steps of an unrolled loop share one kernel, and each reads its own slice. */
#include "tests/support/run.h"
#include "tests/support/source.h"

enum { STEPS = 6 };

/* `pick$` takes a row of x. `mix` is no stage, so the steps are not fused with each other. */
static rxj_module *unrolled(void) {
    char *kernels = repeated_source(
        "@T.prim_func\ndef mix(a: T.Buffer((2,)), b: T.Buffer((2,))):\n"
        " b[0] = a[1]\n b[1] = a[0] * T.float32(10)\n",
        "@T.prim_func\ndef pick$(x: T.Buffer((6, 2)), h: T.Buffer((2,)), y: T.Buffer((2,))):\n"
        " for j in range(2): y[j] = x[#, j] + h[j]\n",
        STEPS,
        "@R.function\ndef main(x: R.Tensor((6, 2), 'float32'), h0: R.Tensor((2,), 'float32')):\n");
    char *text = repeated_source(kernels,
                                 " y$ = R.call_tir(pick$, (x, h#), R.Tensor((2,), 'float32'))\n"
                                 " h$ = R.call_tir(mix, (y$,), R.Tensor((2,), 'float32'))\n",
                                 STEPS, " return h$\n");
    rxj_module *module = parse_module(text);
    free(kernels);
    free(text);
    return module;
}

START_TEST(steps_share_a_kernel) {
    rxj_module *module = unrolled();
    ck_assert(schedule_has(module, "def pick1") && !schedule_has(module, "def pick2"));
    runner r = start(module, NULL);
    rxj_value x = TENSOR(F32, FLOATS(1, 0, 0, 2, 3, 0, 0, 4, 5, 0, 0, 6), 6, 2);
    EXPECT_FLOATS(call(&r, "main", ARGS(x, VECTOR(0, 0))), 1596, 0);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, steps_share_a_kernel);
}
