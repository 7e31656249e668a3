/* The last lanes of a loop of known length touch nothing past the end, and need no mask. */
#include "tests/support/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LONGEST = 19 };

static const int widths[] = {8, 16, 32, 64};

/* `main` doubles a vector of integers in place. */
static rxj_module *doubling(int length, int bits) {
    char *text = NULL;
    ck_assert_int_gt(
        asprintf(&text,
                 "@I.ir_module\nclass Module:\n    @T.prim_func(s_tir=True)\n"
                 "    def twice(a: T.Buffer((%1$d,), \"uint%2$d\")):\n"
                 "        for i in range(%1$d): a[i] = a[i] + a[i]\n    @R.function\n"
                 "    def main(x: R.Tensor((%1$d,), \"uint%2$d\")):\n"
                 "        return R.call_tir_inplace(Module.twice, (x,), [0],\n"
                 "                                  R.Tensor((%1$d,), \"uint%2$d\"))\n",
                 length, bits),
        0);
    rxj_module *module = parse_module(text);
    free(text);
    return module;
}

/* The vector ends where a page that cannot be touched begins. No byte carries into the next. */
static void double_at_the_end_of_a_page(int length, int bits) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = (size_t)length * (size_t)bits / 8;
    uint8_t *pages =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(pages, MAP_FAILED);
    ck_assert_int_eq(mprotect(pages + page, page, PROT_NONE), 0);
    uint8_t *x = pages + page - bytes;
    for (size_t i = 0; i < bytes; i++)
        x[i] = (uint8_t)(i % 127 + 1);
    runner r = start(doubling(length, bits), NULL);
    call(&r, "main", ARGS(TENSOR(((DLDataType){kDLUInt, (uint8_t)bits, 1}), x, length)));
    for (size_t i = 0; i < bytes; i++)
        ck_assert_uint_eq(x[i], 2 * (i % 127 + 1));
    stop(&r);
    munmap(pages, 2 * page);
}

START_TEST(a_tail_stays_within_its_tensor) {
    for (size_t w = 0; w < sizeof widths / sizeof *widths; w++)
        double_at_the_end_of_a_page(_i, widths[w]);
}
END_TEST

START_TEST(a_known_tail_has_no_mask) {
    rxj_module *module = doubling(LONGEST, 32);
    rxj_text text = {0};
    ck_assert(schedule_has(module, "predicate="));
    EXPECT_OK(rxj_module_emit(module, "llvm", NULL, &text));
    ck_assert_ptr_null(strstr(text.data, "llvm.masked"));
    rxj_text_release(&text);
    rxj_module_release(module);
}
END_TEST

static const struct {
    const char *mask;
    float expected[4]; /* for a = 1, 2, 3, 4 and b = 10, 20, 30, 40 */
} masks[] = {
    {"T.Ramp(0, 1, 4) < 0", {0, 0, 0, 0}},    {"T.Ramp(0, 1, 4) < 1", {11, 0, 0, 0}},
    {"T.Ramp(0, 1, 4) < 3", {11, 22, 33, 0}}, {"T.Ramp(0, 1, 4) < 4", {11, 22, 33, 44}},
    {"T.Ramp(0, 1, 4) > 1", {0, 0, 33, 44}},  {"T.Ramp(0, 1, 4) != 1", {11, 0, 33, 44}},
};

START_TEST(a_constant_mask_picks_its_own_lanes) {
    char body[400];
    snprintf(body, sizeof body,
             "out[0:4] = a.vload([T.Ramp(0, 1, 4)], predicate=%1$s)\n"
             "        out.vstore([T.Ramp(0, 1, 4)], out[0:4] + b[0:4], predicate=%1$s)",
             masks[_i].mask);
    runner r = start(vector_module("float32", "float32", body), NULL);
    expect_floats(call(&r, "main", ARGS(VECTOR(1, 2, 3, 4), VECTOR(10, 20, 30, 40))),
                  masks[_i].expected, 4, _i);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_tail_stays_within_its_tensor, 1, LONGEST + 1);
    tcase_add_test(tests, a_known_tail_has_no_mask);
    tcase_add_loop_test(tests, a_constant_mask_picks_its_own_lanes, 0,
                        sizeof masks / sizeof *masks);
}
