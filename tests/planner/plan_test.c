/* The plan across a module, its report, and the options that shape it. */
#include "tests/planner/report.h"

#define LAYERS "tests/runtime/data/layers.py"
#define CONTROL "tests/codegen/data/control.py"
#define FRAMES "tests/planner/data/frames.py"

static void expect_report(const char *path, const char *format, const char *words) {
    rxj_text text = {0};
    EXPECT_OK(try_plan(path, format, unfused_with(NULL, NULL), &text));
    ck_assert_msg(strstr(text.data, words), "no \"%s\" in %.1000s", words, text.data);
    rxj_text_release(&text);
}

START_TEST(bounded_tensors_and_scratch_are_planned_at_their_worst) {
    json_t *plan = plan_of(LAYERS, unfused_with(NULL, NULL));
    ck_assert_str_eq(WORD("bounded", "first", "kind"), "tensor");
    ck_assert_str_eq(WORD("bounded", "sums", "kind"), "scratch");
    ck_assert_str_eq(WORD("bounded", "turned", "kind"), "weight");
    ck_assert_str_eq(WORD("bounded", "gv", "kind"), "result");
    ck_assert_str_eq(WORD("unbounded", "first", "kind"), "dynamic");
    ck_assert_int_eq(NUMBER("bounded", "sums", "bytes"), 2000000);
    ck_assert(json_is_null(fact(plan, "unbounded", "first", "bytes")));
    ck_assert_int_eq(FIGURE("arena_bytes"), 5200000);
    ck_assert_int_eq(FIGURE("lower_bound_bytes"), 5200000);
    json_decref(plan);
}
END_TEST

START_TEST(frames_overlay_unless_one_calls_the_other) {
    json_t *plan = plan_of(CONTROL, unfused_with(NULL, NULL));
    ck_assert_int_eq(NUMBER("apply", "kept", "offset"), 0);
    ck_assert_int_ge(NUMBER("triple_plus", "twice", "offset"), 64);
    ck_assert_str_eq(WORD("series", "own", "why"),
                     "it lives across a call in a recursive function");
    ck_assert_str_eq(WORD("make_adder", "twice", "kind"), "result");
    ck_assert_int_gt(NUMBER("window", "twice", "last"), NUMBER("window", "later", "first"));
    json_decref(plan);
}
END_TEST

START_TEST(the_arena_is_the_worst_function_and_not_the_sum) {
    json_t *plan = plan_of(FRAMES, unfused_with(NULL, NULL));
    ck_assert_int_eq(FIGURE("arena_bytes"), 64 + 2048);
    ck_assert_int_eq(FIGURE("lower_bound_bytes"), 64 + 2048);
    ck_assert_int_eq(FIGURE("no_reuse_bytes"), 7 * 1024 + 2048 + 1920 + 64);
    ck_assert_str_eq(WORD("blocks", "early", "kind"), "tensor");
    ck_assert_int_eq(NUMBER("caller", "kept", "offset"), 0);
    ck_assert_int_eq(NUMBER("callee", "inner", "offset"), 64);
    json_decref(plan);
    runner r = start(read_module(FRAMES), config_with("relaxjit.poison", "true"));
    EXPECT_FLOATS(call(&r, "caller", ARGS(VECTOR(1))), 16004);
    EXPECT_FLOATS(call(&r, "blocks", ARGS(VECTOR(1))), 4002);
    stop(&r);
}
END_TEST

START_TEST(the_arms_of_a_branch_overlay_each_other) {
    json_t *plan = plan_of(FRAMES, unfused_with(NULL, NULL));
    ck_assert_int_eq(NUMBER("branches", "a", "offset"), NUMBER("branches", "d", "offset"));
    ck_assert_uint_eq(json_array_size(fact(plan, "branches", "b", "or")), 2);
    json_decref(plan);
    expect_report(FRAMES, "text", " b or e or c\n");
    runner r = start(read_module(FRAMES), config_with("relaxjit.poison", "true"));
    EXPECT_FLOATS(call(&r, "branches", ARGS(INTEGER(1), VECTOR(1))), 1004);
    EXPECT_FLOATS(call(&r, "branches", ARGS(INTEGER(0), VECTOR(1))), 1008);
    stop(&r);
}
END_TEST

START_TEST(the_report_compares_and_explains) {
    json_t *plan = plan_of(LAYERS, unfused_with(NULL, NULL));
    ck_assert_int_eq(FIGURE("weight_bytes"), 3 * 64 + 8);
    ck_assert_str_eq(WORD("bounded", "summed", "kernel"), "running_sum");
    ck_assert_str_eq(WORD("unbounded", "first", "why"), "n has no upper bound");
    json_decref(plan);
    expect_report(LAYERS, "text", "first: n has no upper bound");
    expect_report(FRAMES, "text", "TVM's plan           2048 bytes    96% of the arena");
    expect_report(LAYERS, "html", "n has no upper bound");
}
END_TEST

START_TEST(the_peak_includes_what_callers_keep) {
    json_t *plan = plan_of(FRAMES, unfused_with(NULL, NULL));
    json_t *expected =
        json_pack("[{s:s, s:s, s:i}, {s:s, s:s, s:i}]", "name", "inner", "function", "callee",
                  "bytes", 2048, "name", "kept", "function", "caller", "bytes", 64);
    ck_assert(json_equal(json_object_get(json_object_get(plan, "peak"), "buffers"), expected));
    json_decref(expected);
    json_decref(plan);
    expect_report(FRAMES, "text", "alive at the peak, step 0 of callee\n");
    expect_report(FRAMES, "text", "64 bytes  kept in caller, from sums\n");
}
END_TEST

START_TEST(the_other_planners_are_reported_too) {
    json_t *plan = plan_of(FRAMES, unfused_with("relaxjit.planner", "none"));
    ck_assert_int_eq(FIGURE("arena_bytes"), FIGURE("no_reuse_bytes"));
    json_decref(plan);
    plan = plan_of(LAYERS, unfused_with("relaxjit.planner", "tokens"));
    ck_assert_int_eq(FIGURE("arena_bytes"), FIGURE("tvm_bytes"));
    ck_assert_int_eq(NUMBER("bounded", "summed", "bytes"), 1600000);
    ck_assert_int_ge(NUMBER("bounded", "summed", "offset"), 1600000);
    ck_assert_str_eq(WORD("unbounded", "first", "kind"), "dynamic");
    json_decref(plan);
}
END_TEST

START_TEST(a_bound_can_be_given_or_overridden) {
    static float rows[11][4], weights[4][4];
    json_t *plan = plan_of(LAYERS, unfused_with("relaxjit.bound.n", "10"));
    ck_assert_int_eq(NUMBER("bounded", "first", "bytes"), 160);
    ck_assert_int_eq(NUMBER("unbounded", "first", "bytes"), 160);
    json_decref(plan);
    runner r = start(read_module(LAYERS), config_with("relaxjit.bound.n", "10"));
    call(&r, "unbounded", ARGS(TENSOR(F32, rows, 10, 4), TENSOR(F32, weights, 4, 4)));
    EXPECT_ERROR(
        try_call(&r, "unbounded", ARGS(TENSOR(F32, rows, 11, 4), TENSOR(F32, weights, 4, 4))),
        "n is 11, above its upper bound of 10");
    stop(&r);
}
END_TEST

START_TEST(lowering_takes_bounds_but_no_unknown_name) {
    rxj_module *module = read_module(LAYERS), *lowered = NULL;
    rxj_config *config = config_with("relaxjit.bound.n", "10");
    rxj_text text = {0};
    EXPECT_OK(rxj_module_lower(module, NULL, config, &lowered));
    EXPECT_OK(rxj_module_print(lowered, &text));
    ck_assert(strstr(text.data, "R.assert_op(n <= 10,") && !strstr(text.data, "100000"));
    rxj_text_release(&text);
    EXPECT_OK(rxj_config_set(config, "relaxjit.bound.rows", "10"));
    EXPECT_ERROR(rxj_module_emit(module, "tir", config, &text),
                 "'rows', but no function has such a symbol; there are: n");
    rxj_config_release(config);
    rxj_module_release(lowered);
    rxj_module_release(module);
}
END_TEST

static rxj_status try_limit(const char *path, const char *planner, const char *limit) {
    rxj_module *module = read_module(path);
    rxj_config *config = unfused_with("relaxjit.planner", planner);
    rxj_text text = {0};
    EXPECT_OK(rxj_config_set(config, "relaxjit.memory_limit", limit));
    rxj_status status = rxj_module_emit(module, "tir", config, &text);
    rxj_text_release(&text);
    rxj_config_release(config);
    rxj_module_release(module);
    return status;
}

/* The callee's result is a temporary of its caller. */
START_TEST(a_limit_counts_the_arena_and_the_temporaries_outside_it) {
    EXPECT_OK(try_limit(FRAMES, "arena", "2176"));
    EXPECT_ERROR(try_limit(FRAMES, "arena", "2175"), "2112 for the arena and 64 for temporaries");
    EXPECT_ERROR(try_limit(FRAMES, "arena", "1KiB"),
                 "at the peak are\n          2048 bytes  inner in callee, at " FRAMES ":");
    EXPECT_ERROR(try_limit(FRAMES, "tokens", "2176"), "above the memory limit of 2176");
    EXPECT_ERROR(try_limit(FRAMES, "none", "2176"), "above the memory limit of 2176");
    EXPECT_ERROR(
        try_plan(FRAMES, "text", config_with("relaxjit.memory_limit", "0"), &(rxj_text){0}),
        "above the memory limit of 0");
}
END_TEST

START_TEST(a_limit_refuses_what_has_no_bound) {
    EXPECT_ERROR(try_limit(LAYERS, "arena", "1GiB"), "n has no upper bound");
    EXPECT_ERROR(try_limit(CONTROL, "arena", "1GiB"), "series cannot be held to the memory limit");
}
END_TEST

START_TEST(what_cannot_be_compiled_has_no_plan) {
    static const char *const calls[][2] = {
        {"R.invented(x)", "R.invented"},
        {"R.call_pure_packed('absent', x, ty_args=R.Any)", "\"absent\" is not known"},
    };
    char text[128];
    snprintf(text, sizeof text, "@R.function\ndef main(x: R.Tensor((9,), 'int8')):\n return %s\n",
             calls[_i][0]);
    rxj_module *module = parse_module(text);
    EXPECT_ERROR(rxj_module_plan(module, "text", NULL, &(rxj_text){0}), calls[_i][1]);
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, what_cannot_be_compiled_has_no_plan, 0, 2);
    tcase_add_test(tests, bounded_tensors_and_scratch_are_planned_at_their_worst);
    tcase_add_test(tests, frames_overlay_unless_one_calls_the_other);
    tcase_add_test(tests, the_arena_is_the_worst_function_and_not_the_sum);
    tcase_add_test(tests, the_arms_of_a_branch_overlay_each_other);
    tcase_add_test(tests, the_report_compares_and_explains);
    tcase_add_test(tests, the_peak_includes_what_callers_keep);
    tcase_add_test(tests, the_other_planners_are_reported_too);
    tcase_add_test(tests, a_bound_can_be_given_or_overridden);
    tcase_add_test(tests, lowering_takes_bounds_but_no_unknown_name);
    tcase_add_test(tests, a_limit_counts_the_arena_and_the_temporaries_outside_it);
    tcase_add_test(tests, a_limit_refuses_what_has_no_bound);
}
