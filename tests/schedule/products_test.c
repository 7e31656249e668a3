/* Products with weights of each float dtype, for one row and for many. */
#include "tests/support/explain.h"
#include "tests/support/numbers.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEPTH = 56, COLUMNS = 300, MOST_ROWS = 211 };

static const struct {
    const char *name;
    DLDataType dtype;
} floats[] = {{"float32", {kDLFloat, 32, 1}},
              {"float16", {kDLFloat, 16, 1}},
              {"bfloat16", {kDLBfloat, 16, 1}}};

/* `rows` is a number, or a symbol in quotes. The residual lets the product write in place. */
static rxj_module *product(const char *rows, const char *dtype) {
    char *text = NULL;
    ck_assert_int_gt(
        asprintf(
            &text,
            "@I.ir_module\nclass Module:\n  @R.function\n"
            "  def main(x: R.Tensor((%1$s, %3$d), '%2$s'), r: R.Tensor((%1$s, %4$d), '%2$s'),\n"
            "           w: R.Tensor((%3$d, %4$d), '%2$s')):\n"
            "    R.func_attr({'num_input': 2})\n"
            "    once = R.add(R.matmul(x, w), r)\n"
            "    twice = R.add(R.matmul(x, w), once)\n"
            "    return twice\n",
            rows, dtype, DEPTH, COLUMNS),
        0);
    rxj_module *module = parse_module(text);
    free(text);
    return module;
}

/* Of -1, 0 and 1, so that every sum is exact in any dtype. */
static void *signs(DLDataType dtype, int count, uint64_t *seed) {
    void *data = calloc((size_t)count, sizeof(float));
    for (int i = 0; i < count; i++)
        write_number(dtype, data, i, (number){.real = (double)random_below(seed, 3) - 1});
    return data;
}

static void expect_exact(const char *rows_text, size_t dtype_index, const int *rows, size_t count) {
    DLDataType dtype = floats[dtype_index].dtype;
    uint64_t seed = 1;
    void *x = signs(dtype, MOST_ROWS * DEPTH, &seed), *w = signs(dtype, DEPTH * COLUMNS, &seed),
         *residual = signs(dtype, MOST_ROWS * COLUMNS, &seed);
    runner r = start(product(rows_text, floats[dtype_index].name), NULL);
    EXPECT_OK(
        rxj_bind(r.instance, function_named(&r, "main"), ARGS(TENSOR(dtype, w, DEPTH, COLUMNS))));
    for (const int *n = rows; n < rows + count; n++) {
        const void *y =
            call(&r, "main",
                 ARGS(TENSOR(dtype, x, *n, DEPTH), TENSOR(dtype, residual, *n, COLUMNS)))
                ->tensor.data;
        for (int i = 0; i < *n * COLUMNS; i++) {
            double sum = read_number(dtype, residual, i).real;
            for (int k = 0; k < DEPTH; k++)
                sum += 2 * read_number(dtype, x, i / COLUMNS * DEPTH + k).real *
                       read_number(dtype, w, k * COLUMNS + i % COLUMNS).real;
            if (read_number(dtype, y, i).real != sum)
                ck_abort_msg("with %d rows, element %d is not %g", *n, i, sum);
        }
    }
    stop(&r);
    free(x);
    free(w);
    free(residual);
}

START_TEST(any_number_of_rows_is_right) {
    static const int rows[] = {0, 1, 2, 3, 4, 7, 16, 17, 50, MOST_ROWS};
    expect_exact("'n'", _i, rows, RXJ_COUNT(rows));
}
END_TEST

/* The last tile overlaps the one before it, whose rows must not be added twice. */
START_TEST(a_known_number_of_rows_is_right) {
    expect_exact("211", _i, (int[]){MOST_ROWS}, 1);
    expect_exact("1", _i, (int[]){1}, 1);
}
END_TEST

START_TEST(one_row_reads_several_streams) {
    rxj_module *module = product("1", floats[_i].name);
    ck_assert(plan_has(module, NULL, "streams:"));
    rxj_module_release(module);
}
END_TEST

START_TEST(narrow_rows_are_widened_once) {
    rxj_module *many = product("128", floats[_i].name), *one = product("1", floats[_i].name);
    ck_assert(schedule_has(many, "x_wide") == (floats[_i].dtype.bits < 32));
    ck_assert(!schedule_has(one, "x_wide"));
    rxj_module_release(many);
    rxj_module_release(one);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, any_number_of_rows_is_right, 0, RXJ_COUNT(floats));
    tcase_add_loop_test(tests, a_known_number_of_rows_is_right, 0, RXJ_COUNT(floats));
    tcase_add_loop_test(tests, one_row_reads_several_streams, 0, RXJ_COUNT(floats));
    tcase_add_loop_test(tests, narrow_rows_are_widened_once, 0, RXJ_COUNT(floats));
}
