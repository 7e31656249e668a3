/* A softmax or a norm is one kernel on the CPU, which writes over its input where it can. */
#include "tests/planner/report.h"

#include <math.h>

#define MODULE "tests/schedule/data/rows.py"

enum { MAX_SIDE = 131 };

static double sum_of(const float *row, int64_t n, double (*term)(double)) {
    double total = 0;
    for (int64_t j = 0; j < n; j++)
        total += term ? term(row[j]) : row[j];
    return total;
}

static double softmax(const float *x, int64_t m, int64_t n, int64_t at) {
    (void)m;
    return exp((double)x[at]) / sum_of(x + at - at % n, n, exp);
}

static double softmax_plus(const float *x, int64_t m, int64_t n, int64_t at) {
    return softmax(x, m, n, at) + x[at];
}

static double centre(const float *x, int64_t m, int64_t n, int64_t at) {
    (void)m;
    return x[at] - sum_of(x + at - at % n, n, NULL) / (double)n;
}

static double centre_on_mirror(const float *x, int64_t m, int64_t n, int64_t at) {
    return x[at] - sum_of(x + (m - 1 - at / n) * n, n, NULL) / (double)n;
}

static const struct {
    const char *function;
    double (*element)(const float *x, int64_t m, int64_t n, int64_t at);
    bool is_in_place;
} cases[] = {
    {"run_softmax", softmax, true},
    {"run_softmax_plus", softmax_plus, false},
    {"run_centre", centre, true},
    {"run_centre_on_mirror", centre_on_mirror, false},
};

START_TEST(statistics_need_no_buffers) {
    json_t *plan = plan_of(MODULE, config_with(NULL, NULL));
    for (size_t i = 0; i < RXJ_COUNT(cases); i++) {
        ck_assert_ptr_nonnull(buffer_in(plan, cases[i].function, "t"));
        ck_assert_ptr_null(buffer_in(plan, cases[i].function, "total"));
        ck_assert_ptr_null(buffer_in(plan, cases[i].function, "e"));
        ck_assert_msg(!buffer_in(plan, cases[i].function, "u") == cases[i].is_in_place, "%s",
                      cases[i].function);
    }
    json_decref(plan);
}
END_TEST

START_TEST(rows_match_their_definitions) {
    static const int64_t shapes[][2] = {{1, 1}, {3, 7}, {2, 64}, {MAX_SIDE, MAX_SIDE}, {4, 0}};
    static float x[MAX_SIDE * MAX_SIDE];
    uint64_t seed = 1;
    for (size_t i = 0; i < RXJ_COUNT(x); i++)
        x[i] = (float)(random_below(&seed, 601) - 300) / 100;
    runner r = start(read_module(MODULE), config_with("relaxjit.poison", "true"));
    for (size_t i = 0; i < RXJ_COUNT(cases) * RXJ_COUNT(shapes); i++) {
        const int64_t *shape = shapes[i % RXJ_COUNT(shapes)];
        size_t which = i / RXJ_COUNT(shapes);
        const float *y =
            call(&r, cases[which].function, ARGS(TENSOR(F32, x, shape[0], shape[1])))->tensor.data;
        for (int64_t at = 0; at < shape[0] * shape[1]; at++)
            if (!(fabs(y[at] - cases[which].element(x, shape[0], shape[1], at)) < 2e-6))
                ck_abort_msg("element %ld of %s is %g", at, cases[which].function, y[at]);
    }
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, statistics_need_no_buffers);
    tcase_add_test(tests, rows_match_their_definitions);
}
