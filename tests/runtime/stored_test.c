/* Libraries that release 0.1.0 built, for ABI 2 and with `--cpu generic`, from the modules of their
 * names. They stand for what users have stored, so they are never built again. */
#include "tests/support/run.h"

#include <stdio.h>

static runner open_stored(const char *name) {
    char path[64];
    runner r = {0};
    snprintf(path, sizeof path, "tests/runtime/data/abi2/%s_%s.so", name, default_target);
    EXPECT_OK(rxj_executable_open(path, NULL, 0, &r.executable));
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &r.instance));
    return r;
}

START_TEST(a_stored_library_binds_calls_and_checks) {
    runner r = open_stored("layers");
    rxj_value x = TENSOR(F32, FLOATS(1, 2, 3, 4), 1, 4),
              w = TENSOR(F32, FLOATS(2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2), 4, 4);
    ck_assert_int_eq(function_named(&r, "bounded")->parameters[0]->dims[0].bound, 100000);
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "bounded"), &w, 1));
    EXPECT_FLOATS(call(&r, "bounded", &x, 1), 4, 12, 24, 40);
    EXPECT_FLOATS(call(&r, "unbounded", ARGS(x, w)), 2, 6, 12, 20);
    EXPECT_FLOATS(&call(&r, "passes_through", ARGS(VECTOR(1, 2)))->tuple.fields[1], 7, 8);
    EXPECT_ERROR(try_call(&r, "bounded", ARGS(VECTOR(1))), "expected 2 dimensions, found 1");
    stop(&r);
}
END_TEST

START_TEST(a_stored_library_finds_the_built_in_functions) {
    runner r = open_stored("caches");
    rxj_value row = TENSOR(F32, FLOATS(1, 2), 1, 2),
              length = {.kind = RXJ_SHAPE, .shape = {(int64_t[]){2}, 1}};
    rxj_value cache = *call(&r, "create", ARGS(row, INTEGER(1)));
    r.result = (rxj_value){0};
    EXPECT_FLOATS(call(&r, "step", ARGS(cache, row, length)), 2, 4);
    stop(&r);
    rxj_value_release(&cache);
}
END_TEST

START_TEST(a_stored_library_reports_its_faults) {
    runner r = open_stored("faults");
    rxj_value table = VECTOR(4, 5, 6);
    EXPECT_ERROR(try_call(&r, "lookup", ARGS(table, TENSOR(I32, (int32_t[]){7}, 1))),
                 "an index of table is out of range: 7, where the size is 3");
    EXPECT_ERROR(try_call(&r, "quotient", ARGS(TENSOR(I32, ((int32_t[]){1, 0}), 2))),
                 "faults.py:10:18: in divide: an integer is divided by zero");
    EXPECT_ERROR(try_call(&r, "endless", ARGS(VECTOR(1))), "the recursion is too deep");
    EXPECT_FLOATS(call(&r, "lookup", ARGS(table, TENSOR(I32, (int32_t[]){2}, 1))), 6);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
#ifndef __x86_64__
    skip_all("the stored libraries are for x86-64");
#endif
    tcase_add_test(tests, a_stored_library_binds_calls_and_checks);
    tcase_add_test(tests, a_stored_library_finds_the_built_in_functions);
    tcase_add_test(tests, a_stored_library_reports_its_faults);
}
