/* Each pass turns data/PASS.before.py into data/PASS.after.py, and leaves that as it is. */
#include "tests/planner/lowering.h"

#include <stdio.h>
#include <string.h>

static const char *const passes[] = {
    "RewriteDataflowReshape", "ToNonDataflow",    "RemovePurityChecking", "CallTIRRewrite",
    "StaticPlanBlockMemory",  "LowerAllocTensor", "KillAfterLastUse",     "VMBuiltinLower",
    "VMShapeLower",           "HoistWeights",     "LiftScratch",          "RemoveDeadBindings",
    "AttachGlobalSymbol",
};

/* These are compared with the options that give TVM's results. */
static const struct {
    const char *stem, *pass;
} tvm_passes[] = {
    {"tokens", "StaticPlanBlockMemory"},
    {"RewriteCUDAGraph", "RewriteCUDAGraph"},
};

static rxj_module *read_side(const char *pass, const char *side) {
    char path[100];
    snprintf(path, sizeof path, "tests/planner/data/%s.%s.py", pass, side);
    return read_module(path);
}

/* Takes over `module`. */
static rxj_module *lower(rxj_module *module, const char *names) {
    return lower_with(module, names, config_with(NULL, NULL));
}

START_TEST(a_pass_gives_its_expected_module) {
    rxj_module *made = read_side(passes[_i], "before"), *expected = read_side(passes[_i], "after");
    for (int round = 0; round < 2; round++) {
        made = lower(made, passes[_i]);
        expect_equal_modules(made, expected);
    }
    rxj_module_release(made);
    rxj_module_release(expected);
}
END_TEST

START_TEST(a_pass_for_tvm_gives_its_expected_module) {
    rxj_module *made = read_side(tvm_passes[_i].stem, "before"),
               *expected = read_side(tvm_passes[_i].stem, "after");
    for (int round = 0; round < 2; round++) {
        made = lower_with(made, tvm_passes[_i].pass, graph_config("tokens"));
        expect_equal_modules(made, expected);
    }
    rxj_module_release(made);
    rxj_module_release(expected);
}
END_TEST

START_TEST(a_lowered_module_prints_reads_back_and_runs) {
    rxj_module *lowered =
        lower(read_module("tests/codegen/data/control.py"), _i ? "FuseKernels,relax.lower" : NULL);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_print(lowered, &text));
    ck_assert(strstr(text.data, "\"global_symbol\": \"series\"") &&
              !strstr(text.data, "\"global_symbol\": \"triple_plus\""));
    ck_assert(!strstr(text.data, "R.call_tir") && !strstr(text.data, "R.builtin.alloc_tensor"));
    rxj_module *again = parse_module(text.data);
    expect_equal_modules(lowered, again);
    runner r = start(again, NULL);
    EXPECT_FLOATS(call(&r, "choose", ARGS(INTEGER(-1), VECTOR(1, 2))), 109, 218);
    EXPECT_FLOATS(call(&r, "series", ARGS(INTEGER(4), VECTOR(1, 2))), 31, 62);
    stop(&r);
    rxj_text_release(&text);
    rxj_module_release(lowered);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_pass_gives_its_expected_module, 0, sizeof passes / sizeof *passes);
    tcase_add_loop_test(tests, a_pass_for_tvm_gives_its_expected_module, 0,
                        sizeof tvm_passes / sizeof *tvm_passes);
    tcase_add_loop_test(tests, a_lowered_module_prints_reads_back_and_runs, 0, 2);
}
