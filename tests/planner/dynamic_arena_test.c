/* Tensors whose sizes have no bound share one allocation. */
#include "ir/containers.h"
#include "tests/planner/report.h"

#define MODULE "tests/planner/data/dynamic_arena.py"

static rxj_text lowered_text(rxj_module *module) {
    rxj_config *config = config_with(NULL, NULL);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_emit(module, "tir", config, &text));
    rxj_config_release(config);
    rxj_module_release(module);
    return text;
}

START_TEST(tensors_take_turns_in_one_storage) {
    rxj_text text = lowered_text(read_module(MODULE));
    ck_assert_ptr_nonnull(
        strstr(text.data, "alloc_storage(R.shape([n * 64 + (m + 15) // 16 * 64])"));
    runner r = start(parse_module(text.data), NULL);
    EXPECT_FLOATS(call(&r, "chain", ARGS(VECTOR(1, 2), SIZE(5))), 48);
    stop(&r);
    rxj_text_release(&text);
}
END_TEST

START_TEST(any_sizes_fit_and_too_large_ones_are_errors) {
    runner r = start(read_module(MODULE), config_with("relaxjit.poison", "true"));
    for (int64_t m = 1; m < 100000; m *= 7)
        EXPECT_FLOATS(call(&r, "chain", ARGS(VECTOR(1, 2), SIZE(m))), 48);
    EXPECT_ERROR(try_call(&r, "chain", ARGS(VECTOR(1, 2), SIZE(INT64_MAX))), "overflows");
    EXPECT_ERROR(try_call(&r, "chain", ARGS(VECTOR(1, 2), SIZE(INT64_MAX / 2))), "overflows");
    stop(&r);
}
END_TEST

START_TEST(an_arm_that_is_not_taken_allocates_nothing) {
    runner r = start(read_module(MODULE), NULL);
    EXPECT_FLOATS(call(&r, "guarded", ARGS(VECTOR(1), SIZE(3))), 8);
    EXPECT_FLOATS(call(&r, "guarded", ARGS(VECTOR(1), SIZE(INT64_C(1) << 40))), 1);
    stop(&r);
}
END_TEST

START_TEST(a_symbol_that_comes_late_opens_another_dynamic_arena) {
    json_t *plan = plan_of(MODULE, unfused_with(NULL, NULL));
    ck_assert(json_is_integer(fact(plan, "late", "a", "annex")));
    ck_assert_int_eq(NUMBER("late", "b", "annex"), 0);
    ck_assert_int_eq(NUMBER("late", "c", "annex"), 1);
    ck_assert_int_eq(NUMBER("late", "d", "annex"), 1);
    json_decref(plan);
    runner r = start(read_module(MODULE), config_with("relaxjit.poison", "true"));
    EXPECT_FLOATS(call(&r, "late", ARGS(VECTOR(1, 2), VECTOR(0, 0, 0))), 48);
    stop(&r);
}
END_TEST

/* Each tensor has a size of its own, and lives for several steps. */
static void check_long_function(rxj_context *c, void *unused) {
    enum { TENSORS = 300, BYTES_A_TENSOR = 2000 };
    rxj_string script = {0};
    (void)unused;
    rxj_append(c, &script,
               "@I.ir_module\nclass Module:\n    @T.prim_func(s_tir=True)\n"
               "    def join(a: T.Buffer(('j',)), b: T.Buffer(('k',)), out: T.Buffer(('l',))):\n"
               "        out[0] = T.max(a[0], b[k - 1]) + T.float32(1)\n"
               "        for i in range(l - 1):\n            out[i + 1] = out[i]\n"
               "    @R.function\n    def main(v0: R.Tensor(('n',), 'float32')):\n"
               "        n = T.int64()\n");
    for (int i = 1; i <= TENSORS; i++)
        rxj_appendf(c, &script,
                    "        v%d = R.call_tir(Module.join, (v%d, v%d), "
                    "R.Tensor((n * %d + %d,), 'float32'))\n",
                    i, i - 1, i < 5 ? 0 : i - 5, i * 7 % 11, i * 37 % 101 + 1);
    rxj_appendf(c, &script,
                "        return R.call_tir(Module.join, (v%d, v0), R.Tensor((1,), 'float32'))\n",
                TENSORS);
    rxj_text text = lowered_text(parse_module(script.at));
    ck_assert_uint_lt(text.size, (size_t)TENSORS * BYTES_A_TENSOR);
    runner r = start(parse_module(text.data), NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(0, 0, 0))), TENSORS + 1);
    stop(&r);
    rxj_text_release(&text);
}

START_TEST(offsets_stay_short_in_a_long_function) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, check_long_function, NULL));
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, tensors_take_turns_in_one_storage);
    tcase_add_test(tests, any_sizes_fit_and_too_large_ones_are_errors);
    tcase_add_test(tests, an_arm_that_is_not_taken_allocates_nothing);
    tcase_add_test(tests, a_symbol_that_comes_late_opens_another_dynamic_arena);
    tcase_add_test(tests, offsets_stay_short_in_a_long_function);
}
