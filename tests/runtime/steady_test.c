/* A process that goes on calling, or compiling, does not grow. */
#include "tests/runtime/bytes_in_use.h"
#include "tests/support/run.h"

#define LAYERS "tests/runtime/data/layers.py"
#define IDENTITY TENSOR(F32, FLOATS(1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1), 4, 4)

enum { CALLS = 1000000, WARM_UP = CALLS / 10, MOST_ROWS = 4096, KEPT = 4 };

/* Mostly few, so that the calls are quick, and now and then many. */
static int64_t random_rows(uint64_t *seed) {
    return 1 + random_below(seed, random_below(seed, 256) ? 32 : MOST_ROWS);
}

/* Every way through a call: planned or not, with the weights bound or passed, and refused. An
 * assertion costs more than a call, so this only says whether the outcome was right. */
static bool call_at_random(const runner *r, uint64_t *seed, rxj_value *result) {
    static float x[MOST_ROWS][4];
    int64_t rows = random_rows(seed), way = random_below(seed, 5);
    rxj_value args[] = {TENSOR(F32, x, rows, way == 4 ? 3 : 4), IDENTITY};
    x[rows - 1][0] = (float)rows;
    rxj_status status = rxj_call(r->instance, rxj_executable_function(r->executable, way % 2), args,
                                 way < 2 ? 1 : 2, result);
    bool is_right = status ? way == 4 : ((float *)result->tensor.data)[rows * 4 - 1] == (float)rows;
    rxj_status_release(status);
    return is_right;
}

/* The pool can still grow by a block, when the results that are kept fall into one size class for
 * the first time. A leak of a byte for each call would be more than that. */
START_TEST(a_million_calls_with_changing_shapes_leave_memory_flat) {
    runner r = start(read_module(LAYERS), NULL);
    rxj_instance_release(r.instance); /* its workers would spin between the calls */
    rxj_instance_options alone = {sizeof alone, .threads = 1};
    EXPECT_OK(rxj_instance_create(r.executable, &alone, &r.instance));
    for (size_t i = 0; i < 2; i++)
        EXPECT_OK(rxj_bind(r.instance, rxj_executable_function(r.executable, i), ARGS(IDENTITY)));
    rxj_value kept[KEPT] = {0};
    uint64_t seed = 8;
    long warm = 0, right = 0;
    for (long i = 0; i < CALLS; i++) {
        warm = i == WARM_UP ? bytes_in_use() : warm;
        rxj_value_release(&kept[i % KEPT]);
        right += call_at_random(&r, &seed, &kept[i % KEPT]);
    }
    long growth = bytes_in_use() - warm;
    ck_assert_int_eq(right, CALLS);
    ck_assert_int_lt(growth, CALLS / 4);
    for (size_t i = 0; i < KEPT; i++)
        rxj_value_release(&kept[i]);
    stop(&r);
}
END_TEST

static void compile_and_call(int factor) {
    char body[64];
    snprintf(body, sizeof body, "for i in range(n): out[i] = a[i] * T.float32(%d)", factor);
    runner r = start(vector_module("float32", "float32", body), NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(2), VECTOR(0))), 2 * factor);
    stop(&r);
}

START_TEST(a_released_executable_leaves_nothing_behind) {
    enum { TIMES = 40 };
    for (int i = 0; i < TIMES / 2; i++)
        compile_and_call(i);
    long before = bytes_in_use();
    for (int i = 0; i < TIMES; i++)
        compile_and_call(TIMES + i);
    ck_assert_int_lt(bytes_in_use() - before, TIMES * 1024L);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_million_calls_with_changing_shapes_leave_memory_flat);
    tcase_add_test(tests, a_released_executable_leaves_nothing_behind);
}
