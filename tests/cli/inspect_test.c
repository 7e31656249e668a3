/* print, lower, diff, emit and plan. */
#include "tests/cli/command.h"

#include <jansson.h>

#define MODULE_RETURNING(annotation, name)                                                         \
    "@I.ir_module\n"                                                                               \
    "class Module:\n"                                                                              \
    "    @R.function\n"                                                                            \
    "    def main(x: R.Tensor((2,), \"float32\"))" annotation ":\n"                                \
    "        return " name "\n"

static char saved[MOST_TEXT];

START_TEST(a_printed_module_equals_its_source) {
    relaxjit(0, "print " EXAMPLE " --output printed.py");
    ck_assert_str_eq(out, "");
    relaxjit(0, "diff " EXAMPLE " printed.py");
    ck_assert_str_eq(out, "");
    relaxjit(0, "print " EXAMPLE);
    read_text("printed.py", saved);
    ck_assert(strcmp(saved, out) == 0);
}
END_TEST

START_TEST(a_difference_is_printed_and_exits_with_1) {
    relaxjit(1, "diff " EXAMPLE " " SIGNATURES);
    EXPECT_IN(out, "differs");
    ck_assert_str_eq(err, "");
}
END_TEST

START_TEST(lower_runs_the_passes_that_are_named) {
    relaxjit(0, "lower " EXAMPLE " --passes ToNonDataflow,RemovePurityChecking");
    EXPECT_IN(out, "R.call_tir");
    ck_assert_ptr_null(strstr(out, "R.dataflow"));
    relaxjit(0, "lower " EXAMPLE " --config relaxjit.verify=true --config relaxjit.fuse=false");
    ck_assert_ptr_null(strstr(out, "R.call_tir"));
    relaxjit(1, "lower " EXAMPLE " --passes MakeFaster");
    EXPECT_IN(err, "MakeFaster");
}
END_TEST

START_TEST(lower_shows_and_times_each_pass_on_standard_error) {
    relaxjit(0, "lower " EXAMPLE " --passes ToNonDataflow --output first.py");
    relaxjit(0, "lower " EXAMPLE " --passes ToNonDataflow,RemovePurityChecking,CallTIRRewrite "
                "--print-after-all");
    read_text("first.py", saved);
    const char *heading = "# *** IR Dump After ToNonDataflow ***\n";
    ck_assert_mem_eq(err, heading, strlen(heading));
    ck_assert_mem_eq(err + strlen(heading), saved, strlen(saved));
    ck_assert_ptr_nonnull(strstr(strstr(err, "After CallTIRRewrite"), out));
    ck_assert_ptr_null(strstr(err, "timing report"));

    relaxjit(0, "lower " EXAMPLE " --time-passes");
    EXPECT_IN(err, "%)  StaticPlanBlockMemory\n");
    EXPECT_IN(err, "(100.0%)  Total\n");
    ck_assert_ptr_null(strstr(err, "IR Dump"));
}
END_TEST

START_TEST(emit_shows_each_pass_of_compiling) {
    relaxjit(0, "emit data/attached.py --format tir --print-after-all");
    const char *fused = strstr(err, "After FuseKernels");
    ck_assert_ptr_nonnull(fused);
    ck_assert_ptr_nonnull(strstr(fused, "After ScheduleKernels"));
    ck_assert_ptr_nonnull(strstr(strstr(fused, "After AttachGlobalSymbol"), out));
    ck_assert_ptr_null(strstr(err, "After VMBuiltinLower"));

    relaxjit(
        0, "emit data/attached.py --format tir --print-after-all --config relaxjit.planner=tokens");
    EXPECT_IN(err, "After VMBuiltinLower");
}
END_TEST

START_TEST(emit_writes_text_and_objects) {
    relaxjit(0, "emit " SIGNATURES " --format llvm");
    EXPECT_IN(out, "define ");
    relaxjit(0, "emit " SIGNATURES " --format object");
    ck_assert_mem_eq(out, "\177ELF", 4);
}
END_TEST

START_TEST(an_object_does_not_go_to_a_terminal) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    relaxjit_into(ptsname(terminal), 1, "emit " SIGNATURES " --format object");
    EXPECT_IN(err, "--output");
    close(terminal);
}
END_TEST

START_TEST(plan_gives_text_or_json) {
    relaxjit(0, "plan " EXAMPLE " --json");
    json_t *plan = json_loads(out, 0, NULL);
    ck_assert_int_gt(json_integer_value(json_object_get(plan, "arena_bytes")), 0);
    json_decref(plan);
    relaxjit(0, "plan " EXAMPLE);
    EXPECT_IN(out, "main");
    ck_assert_ptr_null(json_loads(out, 0, NULL));
}
END_TEST

START_TEST(diagnostics_keep_their_form_and_other_errors_name_the_command) {
    write_text("typo.py", MODULE_RETURNING("", "typo"));
    relaxjit(1, "print typo.py");
    ck_assert_ptr_eq(strstr(err, "typo.py:5:16: error: "), err);
    write_text("odd.py", MODULE_RETURNING(" -> R.Tensor((3,), \"float32\")", "x"));
    relaxjit(0, "print odd.py");
    ck_assert_ptr_eq(strstr(err, "odd.py:"), err);
    EXPECT_IN(err, "warning: ");
    relaxjit(1, "print absent.py");
    ck_assert_ptr_eq(strstr(err, "relaxjit: error: absent.py: "), err);
}
END_TEST

START_TEST(one_of_several_modules_is_chosen_by_name) {
    write_text("two.py", "@I.ir_module\nclass Other: pass\n" MODULE_RETURNING("", "x"));
    write_text("one.py", MODULE_RETURNING("", "x"));
    relaxjit(1, "print two.py");
    EXPECT_IN(err, "several modules: Other, Module\nnote: choose one, as with --module Other");
    relaxjit(0, "run two.py --module Module --random-inputs --config relaxjit.cache=kept");
    EXPECT_IN(out, "out0: float32 (2,)");
    relaxjit(1, "run two.py --module Other --random-inputs --config relaxjit.cache=kept");
    EXPECT_IN(err, "no function is named 'main'");
    relaxjit(0, "diff two.py one.py --module Module");
    relaxjit(1, "diff two.py two.py --module Module --module Other");
    EXPECT_IN(out, "main");
    relaxjit(2, "print two.py --module Module --module Other");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_test(tests, a_printed_module_equals_its_source);
    tcase_add_test(tests, a_difference_is_printed_and_exits_with_1);
    tcase_add_test(tests, lower_runs_the_passes_that_are_named);
    tcase_add_test(tests, lower_shows_and_times_each_pass_on_standard_error);
    tcase_add_test(tests, emit_shows_each_pass_of_compiling);
    tcase_add_test(tests, emit_writes_text_and_objects);
    tcase_add_test(tests, an_object_does_not_go_to_a_terminal);
    tcase_add_test(tests, plan_gives_text_or_json);
    tcase_add_test(tests, diagnostics_keep_their_form_and_other_errors_name_the_command);
    tcase_add_test(tests, one_of_several_modules_is_chosen_by_name);
}
