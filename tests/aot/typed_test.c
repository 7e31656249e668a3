/* The typed entry points of a built header, and binding from a tensor file by name. */
#include "tests/support/run.h"
#include "typed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT_ARRAY(found, type, ...)                                                             \
    ck_assert(are_same_bytes(found, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))

static rxj_instance *instance;

static bool are_same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

static void load(void) {
    EXPECT_OK(rxj_instance_load(&typed_library, NULL, &instance));
}

static void unload(void) {
    rxj_instance_release(instance);
}

START_TEST(sizes_come_from_the_symbols) {
    const int32_t x[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, y[] = {11, 12};
    int32_t both[6], every_other[4], much[12];
    EXPECT_OK(typed_call_symbolic(instance, 2, 1, x, y, both, every_other));
    EXPECT_ARRAY(both, int32_t, 1, 2, 3, 4, 11, 12);
    EXPECT_ARRAY(every_other, int32_t, 1, 2, 11, 12);
    EXPECT_ERROR(typed_call_symbolic(instance, 5, 1, x, y, much, (int32_t[6]){0}), "symbolic");
    EXPECT_ERROR(typed_call_symbolic(instance, -3, 1, x, y, both, every_other), "negative");
    EXPECT_ERROR(typed_call_symbolic(instance, 2, 1, x, y, both, both), "overlaps");
}
END_TEST

START_TEST(a_size_from_data_is_reported_and_never_overruns) {
    const float x[] = {3, 1, 3, 2};
    float distinct[4];
    int64_t shape[] = {4};
    EXPECT_OK(typed_call_from_data(instance, x, (int64_t[]){4}, distinct, shape));
    ck_assert_int_eq(shape[0], 3);
    EXPECT_ARRAY(distinct, float, 1, 2, 3);
    EXPECT_ERROR(typed_call_from_data(instance, x, (int64_t[]){4}, (float[2]){0}, (int64_t[]){2}),
                 "it has 8 bytes, but the result has 12");
}
END_TEST

START_TEST(every_kind_of_value_goes_in_and_comes_out) {
    double scalar[1], ratio = 0;
    uint8_t flags[2];
    int64_t dims[2], other[1], count = 0;
    rxj_value anything = {0};
    EXPECT_OK(typed_call_kinds(instance, 7, (double[]){0.5}, (uint8_t[]){1, 0}, (int64_t[]){9}, -4,
                               2.25, &VECTOR(5, 6), scalar, flags, dims, other, &count, &ratio,
                               &anything));
    EXPECT_ARRAY(scalar, double, 0.5);
    EXPECT_ARRAY(flags, uint8_t, 1, 0);
    EXPECT_ARRAY(dims, int64_t, 7, 3);
    ck_assert(other[0] == 9 && count == -4 && ratio == 2.25);
    EXPECT_FLOATS(&anything, 5, 6);
    rxj_value_release(&anything);
}
END_TEST

START_TEST(names_that_clash_are_told_apart) {
    float x[TYPED_WRITES_IN_X_COUNT] = {1, 2};
    EXPECT_OK(typed_call_writes_2(instance, x));
    EXPECT_ARRAY(x, float, 2, 4);
    EXPECT_OK(typed_call_call_writes(instance));
}
END_TEST

START_TEST(an_instance_of_other_code_is_refused) {
    runner r = start(read_module("tests/runtime/data/linear.py"), NULL);
    EXPECT_ERROR(typed_call_call_writes(r.instance), "the instance is of another library");
    stop(&r);
}
END_TEST

static rxj_status bind_from(const char *const *names, size_t count) {
    const DLTensor tensors[] = {VECTOR(10, 20).tensor, TENSOR(I32, (int32_t[]){-3}, 1).tensor,
                                VECTOR(0.5F).tensor, TENSOR(I64, ((int64_t[]){4, 5}), 2).tensor,
                                VECTOR(0, 0).tensor};
    char path[] = "/tmp/relaxjit-XXXXXX.npz";
    close(mkstemps(path, 4));
    EXPECT_OK(rxj_tensors_write(path, names, tensors, count));
    rxj_status status = rxj_bind_file(instance, "weighted", path);
    unlink(path);
    return status;
}

START_TEST(weights_bind_from_a_file_by_name) {
    float sum[2];
    int64_t count = 0, dims[2];
    double ratio = 0;
    const char *names[] = {"FC.bias", "rest.0", "param_1", "rest_2", "unused"};
    EXPECT_ERROR(typed_call_weighted(instance, FLOATS(1, 2), sum, &count, &ratio, dims),
                 "is not bound");
    EXPECT_OK(bind_from(names, 5));
    EXPECT_ERROR(bind_from(names, 3), ".npz: weighted: no tensor is given for the weight rest.2");
    names[4] = "fc/bias";
    EXPECT_ERROR(bind_from(names, 5), "p_fc_bias could be 'FC.bias' or 'fc/bias'");
    EXPECT_ERROR(rxj_bind_file(instance, "none", "x.npz"), "no function is named 'none'");
    EXPECT_OK(typed_call_weighted(instance, FLOATS(1, 2), sum, &count, &ratio, dims));
    EXPECT_ARRAY(sum, float, 11, 22);
    EXPECT_ARRAY(dims, int64_t, 4, 5);
    ck_assert(count == -3 && ratio == 0.5);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, load, unload);
    tcase_add_test(tests, sizes_come_from_the_symbols);
    tcase_add_test(tests, a_size_from_data_is_reported_and_never_overruns);
    tcase_add_test(tests, every_kind_of_value_goes_in_and_comes_out);
    tcase_add_test(tests, names_that_clash_are_told_apart);
    tcase_add_test(tests, an_instance_of_other_code_is_refused);
    tcase_add_test(tests, weights_bind_from_a_file_by_name);
}
