/* Relax's control, as native code. Each test runs fused, and not. */
#include "tests/support/run.h"

#include <stdio.h>

static runner start_control(int fused) {
    return start(read_module("tests/codegen/data/control.py"),
                 config_with("relaxjit.fuse", fused ? "true" : "false"));
}

START_TEST(branches_keep_what_outlives_them) {
    runner r = start_control(_i);
    EXPECT_FLOATS(call(&r, "choose", ARGS(INTEGER(1), VECTOR(1, 2))), 105, 210);
    EXPECT_FLOATS(call(&r, "choose", ARGS(INTEGER(0), VECTOR(1, 2))), 111, 222);
    EXPECT_FLOATS(call(&r, "choose", ARGS(INTEGER(-1), VECTOR(1, 2))), 109, 218);
    stop(&r);
}
END_TEST

START_TEST(recursion_has_a_frame_for_each_call) {
    runner r = start_control(_i);
    EXPECT_FLOATS(call(&r, "series", ARGS(INTEGER(4), VECTOR(1, 2))), 31, 62);
    EXPECT_FLOATS(call(&r, "series", ARGS(INTEGER(2000), VECTOR(0, 0))), 0, 0);
    EXPECT_ERROR(try_call(&r, "series", ARGS(INTEGER(-1), VECTOR(0, 0))),
                 "in series: the recursion is too deep");
    EXPECT_FLOATS(call(&r, "series", ARGS(INTEGER(1), VECTOR(1, 2))), 3, 6);
    stop(&r);
}
END_TEST

START_TEST(closures_outlive_their_call) {
    runner r = start_control(_i);
    rxj_value adder = *call(&r, "make_adder", ARGS(VECTOR(1, 2)));
    r.result = (rxj_value){0};
    call(&r, "choose", ARGS(INTEGER(1), VECTOR(5, 6)));
    EXPECT_FLOATS(call(&r, "apply", ARGS(adder, VECTOR(1, 2))), 402, 504);
    EXPECT_ERROR(try_call(&r, "apply", ARGS(VECTOR(1), VECTOR(1, 2))),
                 "expected a function, found a tensor");
    EXPECT_FLOATS(call(&r, "nested", ARGS(VECTOR(1, 2, 3))), 5, 10, 15);
    rxj_value_release(&adder);
    stop(&r);
}
END_TEST

START_TEST(match_cast_defines_and_checks) {
    runner r = start_control(_i);
    const rxj_value *fields = call(&r, "cast", ARGS(VECTOR(1, 2)))->tuple.fields;
    EXPECT_FLOATS(&fields[0], 2, 4);
    ck_assert(fields[1].kind == RXJ_SHAPE && fields[1].shape.rank == 1 &&
              fields[1].shape.dims[0] == 2);
    EXPECT_ERROR(try_call(&r, "cast", ARGS(VECTOR(1, 2, 3))), "should be k // 2 * 2 = 2, but is 3");
    EXPECT_ERROR(try_call(&r, "cast", ARGS(INTEGER(3))), "expected a tensor, found an integer");
    EXPECT_ERROR(try_call(&r, "cast", ARGS(TENSOR(F32, FLOATS(1), 1, 1))),
                 "expected 1 dimensions, found 2");
    stop(&r);
}
END_TEST

START_TEST(shapes_can_come_from_data) {
    runner r = start_control(_i);
    rxj_value x = VECTOR(1, 2, 3, 4, 5, 6);
    const rxj_value *fields =
        call(&r, "sized", ARGS(TENSOR(I64, ((int64_t[]){3, 2}), 2), x))->tuple.fields;
    EXPECT_FLOATS(&fields[0], 1, 2, 3, 4, 5, 6);
    ck_assert(fields[0].tensor.shape[0] == 3 && fields[0].tensor.shape[1] == 2);
    const int64_t *dims = fields[1].tensor.data;
    ck_assert(dims[0] == 6 && dims[1] == 2);
    EXPECT_ERROR(try_call(&r, "sized", ARGS(TENSOR(I64, ((int64_t[]){4, 2}), 2), x)),
                 "should be 6, but is 8");
    EXPECT_ERROR(try_call(&r, "sized", ARGS(TENSOR(I64, ((int64_t[]){-3, -2}), 2), x)),
                 "but is -3");
    EXPECT_ERROR(try_call(&r, "sized", ARGS(TENSOR(I64, ((int64_t[]){1L << 62, 4}), 2), x)),
                 "overflows");
    stop(&r);
}
END_TEST

START_TEST(views_keep_their_tensor_alive_and_stay_inside_it) {
    runner r = start_control(_i);
    EXPECT_FLOATS(call(&r, "window", ARGS(VECTOR(1, 2, 3, 4), INTEGER(8))), 13, 22);
    EXPECT_ERROR(try_call(&r, "window", ARGS(VECTOR(1, 2, 3, 4), INTEGER(12))),
                 "ends at byte 20, but its storage has 16");
    EXPECT_ERROR(try_call(&r, "window", ARGS(VECTOR(1, 2, 3, 4), INTEGER(2))), "alignment");
    EXPECT_ERROR(try_call(&r, "window", ARGS(VECTOR(1, 2, 3, 4), INTEGER(-4))), "but is -4");
    ck_assert_int_eq(call(&r, "placed", ARGS(INTEGER(3)))->shape.dims[0], 3);
    EXPECT_ERROR(try_call(&r, "placed", ARGS(INTEGER(4))),
                 "ends at byte 20, but its storage has 16");
    stop(&r);
}
END_TEST

START_TEST(nothing_moves_past_an_update_in_place) {
    runner r = start_control(_i);
    float x[] = {1, 2, 3, 4};
    EXPECT_FLOATS(call(&r, "before_and_after", ARGS(TENSOR(F32, x, 2, 2))), 12, 23, 34, 45);
    EXPECT_FLOATS(&TENSOR(F32, x, 4), 1, 2, 3, 4);
    EXPECT_FLOATS(call(&r, "overlapping", ARGS(VECTOR(1, 2, 3, 4, 5, 6, 7, 8, 9))), 1, 1, 1, 1, 1,
                  1, 1, 1, 1);
    stop(&r);
}
END_TEST

START_TEST(an_update_in_place_leaves_constants_as_they_are) {
    runner r = start_control(_i);
    for (int round = 0; round < 2; round++) {
        EXPECT_FLOATS(call(&r, "from_constants", ARGS(INTEGER(1))), 13, 24);
        EXPECT_FLOATS(call(&r, "from_constants", ARGS(INTEGER(0))), 17, 28);
    }
    stop(&r);
}
END_TEST

START_TEST(assertions_report_their_message) {
    runner r = start_control(_i);
    ck_assert_int_eq(call(&r, "positive", ARGS(INTEGER(3)))->integer, 9);
    EXPECT_ERROR(try_call(&r, "positive", ARGS(INTEGER(-2))),
                 "an assertion failed: -2 is not positive");
    EXPECT_ERROR(try_call(&r, "positive", ARGS(INTEGER(100))), "failed: it is too large");
    stop(&r);
}
END_TEST

static const struct {
    const char *call, *words;
} refusals[] = {
    {"R.nn.mystery(x)", "module.py:5:16: error: R.nn.mystery is not supported"},
    {"R.nn.relu(x, slope=2)", "R.nn.relu: there is no parameter 'slope'"},
    {"R.call_pure_packed(\"my.function\", x, ty_args=R.Any)", "\"my.function\" is not known"},
    {"R.call_dps_packed(\"my.kernel\", (x,), R.Tensor((2,), \"float32\"))",
     "\"my.kernel\" is not known"},
};

START_TEST(what_has_no_kernel_is_refused_by_name) {
    char text[400];
    snprintf(text, sizeof text,
             "@I.ir_module\nclass Module:\n    @R.function\n    def main(x: R.Tensor((2,), "
             "\"float32\")):\n        return %s\n",
             refusals[_i].call);
    EXPECT_ERROR(try_compile(parse_module(text)), refusals[_i].words);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, branches_keep_what_outlives_them, 0, 2);
    tcase_add_loop_test(tests, recursion_has_a_frame_for_each_call, 0, 2);
    tcase_add_loop_test(tests, closures_outlive_their_call, 0, 2);
    tcase_add_loop_test(tests, match_cast_defines_and_checks, 0, 2);
    tcase_add_loop_test(tests, shapes_can_come_from_data, 0, 2);
    tcase_add_loop_test(tests, views_keep_their_tensor_alive_and_stay_inside_it, 0, 2);
    tcase_add_loop_test(tests, nothing_moves_past_an_update_in_place, 0, 2);
    tcase_add_loop_test(tests, an_update_in_place_leaves_constants_as_they_are, 0, 2);
    tcase_add_loop_test(tests, assertions_report_their_message, 0, 2);
    tcase_add_loop_test(tests, what_has_no_kernel_is_refused_by_name, 0,
                        sizeof refusals / sizeof *refusals);
}
