/* What `emit` gives for each target and format. None of it needs a GPU or the toolkit. */
#include "tests/support/run.h"

#include <string.h>

static const struct {
    const char *target, *format, *words[4];
} outputs[] = {
    {"cpu", "tir", {"T.Ramp", "def bounded_bind", "R.assert_op(n <= 100000,", "relaxjit.arena"}},
    {"cpu", "llvm", {"i32 @relax.bounded(", "@llvm.fmuladd.v4f32", "call void @rxj_rt_parallel"}},
    {"cpu", "asm", {"relax.bounded:"}},
    {"cpu", "object", {"\177ELF"}},
    {"cuda", "tir", {"thread=\"blockIdx.x\"", "thread=\"threadIdx.x\""}},
    {"cuda",
     "llvm",
     {"call i32 @cudaMalloc(", "call i32 @cudaLaunchKernelExC(", "call i32 @cudaLibraryLoadData(",
      ".entry"}},
    {"cuda", "llvm-device", {"ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x"}},
    {"cuda", "ptx", {".target sm_80", ".visible .entry k2_", "fma.rn.f32"}},
};

START_TEST(each_format_has_what_it_should) {
    rxj_module *module = read_module("tests/runtime/data/layers.py");
    rxj_config *config = config_with("relaxjit.target", outputs[_i].target);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_emit(module, outputs[_i].format, config, &text));
    for (size_t i = 0; i < 4 && outputs[_i].words[i]; i++)
        ck_assert_msg(strstr(text.data, outputs[_i].words[i]), "%s lacks %s", outputs[_i].format,
                      outputs[_i].words[i]);
    rxj_text_release(&text);
    rxj_config_release(config);
    rxj_module_release(module);
}
END_TEST

START_TEST(bad_options_are_refused) {
    rxj_module *module = read_module("tests/runtime/data/layers.py"), *lowered = NULL;
    rxj_config *config = config_with(NULL, NULL);
    rxj_text text = {0};
    EXPECT_ERROR(rxj_config_set(config, "relaxjit.fuze", "true"), "there are: relaxjit.target");
    EXPECT_ERROR(rxj_config_set(config, "relaxjit.target", "tpu"), "is cpu or cuda, not 'tpu'");
    EXPECT_ERROR(rxj_module_emit(module, "ptx", config, &text), "no format 'ptx' for this target");
    EXPECT_ERROR(rxj_module_lower(module, "ToNonDataflow,Nope", config, &lowered),
                 "no pass is named 'Nope'");
    EXPECT_OK(rxj_config_set(config, "relaxjit.target", "cuda"));
    EXPECT_OK(rxj_config_set(config, "relaxjit.arch", "sm_9000"));
    EXPECT_ERROR(rxj_module_emit(module, "ptx", config, &text), "sm_9000 is not supported");
    rxj_config_release(config);
    rxj_module_release(module);
}
END_TEST

/* Two prim funcs, under other names and with other symbols, that do the same. */
START_TEST(equal_kernels_are_compiled_once) {
    rxj_module *module =
        parse_module("@I.ir_module\nclass Module:\n"
                     "    @T.prim_func(s_tir=True)\n    def first(a: T.Buffer((\"n\",)), b: "
                     "T.Buffer((n,))):\n        for i in range(n): b[i] = a[i] * a[i]\n"
                     "    @T.prim_func(s_tir=True)\n    def second(p: T.Buffer((\"m\",)), q: "
                     "T.Buffer((m,))):\n        for k in range(m): q[k] = p[k] * p[k]\n"
                     "    @R.function\n    def main(x: R.Tensor((\"s\",), \"float32\"), y: "
                     "R.Tensor((\"t\",), \"float32\")):\n"
                     "        return R.call_tir(Module.first, x, R.Tensor((s,), \"float32\")), "
                     "R.call_tir(Module.second, y, R.Tensor((t,), \"float32\"))\n");
    ck_assert(schedule_has(module, "def first") && !schedule_has(module, "def second"));
    runner r = start(module, NULL);
    const rxj_value *fields = call(&r, "main", ARGS(VECTOR(2), VECTOR(3, 4)))->tuple.fields;
    EXPECT_FLOATS(&fields[0], 4);
    EXPECT_FLOATS(&fields[1], 9, 16);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_format_has_what_it_should, 0, sizeof outputs / sizeof *outputs);
    tcase_add_test(tests, bad_options_are_refused);
    tcase_add_test(tests, equal_kernels_are_compiled_once);
}
