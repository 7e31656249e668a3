/* run and bench on the example network, against PyTorch's results. */
#include "tests/cli/command.h"

#include <jansson.h>

enum { IMAGES = 8, SHAPES = 4 };

static const char *const figures[] = {"compile_ms", "bind_ms", "first_call_ms",
                                      "median_us",  "min_us",  "p99_us"};

static void expect_same_type(const DLTensor *got, const DLTensor *want) {
    ck_assert_str_eq(rxj_dtype_name(got->dtype), rxj_dtype_name(want->dtype));
    ck_assert_int_eq(got->ndim, want->ndim);
    ck_assert_mem_eq(got->shape, want->shape, want->ndim * sizeof *want->shape);
}

static void expect_reference_results(const char *path) {
    rxj_tensors *got = NULL, *want = NULL;
    EXPECT_OK(rxj_tensors_read(path, &got));
    EXPECT_OK(rxj_tensors_read("shapes/expected.npz", &want));
    ck_assert_uint_eq(rxj_tensors_count(got), 2);
    for (size_t i = 0; i < 2; i++) {
        ck_assert_str_eq(rxj_tensors_name(got, i), rxj_tensors_name(want, i));
        expect_same_type(rxj_tensors_at(got, i), rxj_tensors_at(want, i));
    }
    ck_assert_mem_eq(rxj_tensors_at(got, 0)->data, rxj_tensors_at(want, 0)->data,
                     IMAGES * sizeof(int64_t));
    const float *found = rxj_tensors_at(got, 1)->data, *expected = rxj_tensors_at(want, 1)->data;
    for (int i = 0; i < IMAGES * SHAPES; i++)
        ck_assert_float_eq_tol(found[i], expected[i], 1e-5F);
    rxj_tensors_release(got);
    rxj_tensors_release(want);
}

static double number(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    ck_assert_msg(json_is_number(member), "no number %s in %.1500s", key, out);
    return json_number_value(member);
}

START_TEST(the_results_are_pytorchs_in_both_formats) {
    relaxjit(0, "run " EXAMPLE " " EXAMPLE_FILES " --output out.npz");
    ck_assert_str_eq(out, "");
    expect_reference_results("out.npz");
    relaxjit(0, "run " EXAMPLE " " EXAMPLE_FILES " --threads 3 --output out.safetensors");
    expect_reference_results("out.safetensors");
}
END_TEST

START_TEST(bench_reports_its_figures_as_json_and_writes_the_results) {
    relaxjit(0, "bench " EXAMPLE " " EXAMPLE_FILES " --json --threads 1 --output out.npz");
    json_t *report = json_loads(out, 0, NULL);
    ck_assert_uint_eq(json_object_size(report), COUNT(figures));
    for (size_t i = 0; i < COUNT(figures); i++)
        ck_assert_double_ge(number(report, figures[i]), 0);
    ck_assert_double_le(number(report, "min_us"), number(report, "median_us"));
    ck_assert_double_le(number(report, "median_us"), number(report, "p99_us"));
    json_decref(report);
    expect_reference_results("out.npz");
}
END_TEST

START_TEST(a_profile_ranks_the_kernels_of_one_warm_call) {
    relaxjit(0, "bench " EXAMPLE " --random-inputs --json --threads 1 --profile");
    json_t *report = json_loads(out, 0, NULL), *kernels = json_object_get(report, "kernels");
    double total = 0, previous = 1;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        double calls = number(kernel, "calls_per_run"), share = number(kernel, "share");
        ck_assert(json_is_string(json_object_get(kernel, "name")));
        const json_t *source = json_object_get(kernel, "source"),
                     *line = json_array_get(source, json_array_size(source) - 1);
        ck_assert_str_eq(json_string_value(json_object_get(line, "file")), EXAMPLE);
        EXPECT_IN(json_string_value(json_object_get(line, "text")), "R.call_tir");
        ck_assert(calls >= 1 && calls == (int)calls);
        ck_assert_double_ge(number(kernel, "us_per_run"), 0);
        ck_assert_double_le(share, previous);
        previous = share;
        total += share;
    }
    ck_assert_double_eq_tol(total, 1, 1e-3);
    json_decref(report);
}
END_TEST

START_TEST(bench_reports_the_same_as_text) {
    relaxjit(0, "bench " EXAMPLE " --random-inputs --threads 1 --profile");
    for (size_t i = 0; i < COUNT(figures); i++)
        EXPECT_IN(out, figures[i]);
    EXPECT_IN(out, "calls/run");
    EXPECT_IN(out, "conv2d");
    EXPECT_IN(out, "  (model.py:");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_test(tests, the_results_are_pytorchs_in_both_formats);
    tcase_add_test(tests, bench_reports_its_figures_as_json_and_writes_the_results);
    tcase_add_test(tests, a_profile_ranks_the_kernels_of_one_warm_call);
    tcase_add_test(tests, bench_reports_the_same_as_text);
}
