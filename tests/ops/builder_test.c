/* The builder's operators, branches and loops. */
#include "tests/support/run.h"

#include <relaxjit/builder.h>

#define TERMS(...) (rxj_term *[]){__VA_ARGS__}, sizeof((rxj_term *[]){__VA_ARGS__}) / sizeof(void *)
#define INT(number) rxj_build_integer(b, number)
#define APPLY(operation, ...) rxj_build_apply(b, operation, TERMS(__VA_ARGS__))
#define OP(name, ...) operate(b, name, TERMS(__VA_ARGS__))

static rxj_term *operate(rxj_builder *b, const char *name, rxj_term *const *args, size_t count) {
    return rxj_build_operator(b, name, args, NULL, count);
}

static rxj_term *item(const rxj_term *list, size_t index) {
    rxj_term_info info = rxj_describe_term(list);
    ck_assert(info.kind == RXJ_LIST_TERM && index < info.count);
    return info.items[index];
}

/* A function of a vector of length `*n`. */
static rxj_builder *begin(rxj_term **x, rxj_term **n) {
    rxj_builder *b = NULL;
    EXPECT_OK(rxj_builder_create("built", &b));
    rxj_build_function(b, "main");
    *n = rxj_build_symbol(b, "n", -1);
    *x = rxj_build_input(b, "x", F32, n, 1);
    return b;
}

/* What is built also prints, and reads back equal. */
static runner finish(rxj_builder *b, rxj_term *result) {
    rxj_module *module = NULL;
    rxj_text text = {0};
    rxj_build_return(b, &result, 1);
    EXPECT_OK(rxj_builder_finish(b, &module));
    EXPECT_OK(rxj_module_print(module, &text));
    rxj_module *read = parse_module(text.data);
    expect_equal_modules(module, read);
    rxj_module_release(read);
    rxj_text_release(&text);
    return start(module, config_with(NULL, NULL));
}

START_TEST(operators_take_keywords_and_give_shapes) {
    rxj_term *x, *n;
    rxj_builder *b = begin(&x, &n);
    rxj_term *rows = OP("reshape", OP("multiply", x, rxj_build_real(b, F32, 2)),
                        rxj_build_list(b, TERMS(INT(-1), INT(2))));
    ck_assert_int_eq(rxj_describe_term(rows).count, 2);
    ck_assert_int_eq(rxj_describe_term(item(rxj_build_shape(b, rows), 1)).integer, 2);
    runner r = finish(b, rxj_build_operator(b, "sum", (rxj_term *[]){rows, INT(-1)},
                                            (const char *[]){NULL, "axis"}, 2));
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2, 3, 4))), 6, 14);
    EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(1, 2, 3))), "3 elements cannot be reshaped to 2");
    stop(&r);
}
END_TEST

START_TEST(errors_name_the_place) {
    rxj_term *x, *n;
    rxj_builder *b = begin(&x, &n);
    rxj_build_place(b, "node /a/Sum_3");
    ck_assert_ptr_null(OP("sum", x, INT(4)));
    ck_assert_str_eq(rxj_builder_error(b),
                     "built: node /a/Sum_3: error: R.sum: a tensor of rank 1 has no axis 4");
    rxj_status_release(rxj_builder_finish(b, &(rxj_module *){NULL}));

    b = begin(&x, &n);
    rxj_build_place(b, "model.py:7");
    rxj_build_check(b, APPLY(">", n, INT(1)), "{} is too few", &n, 1);
    runner r = finish(b, x);
    EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(1))), "model.py:7: an assertion failed: 1 is");
    stop(&r);
}
END_TEST

START_TEST(a_branch_gives_sizes_that_come_from_data) {
    rxj_term *x, *n;
    rxj_builder *b = begin(&x, &n);
    rxj_term *best = item(rxj_build_elements(b, OP("argmax", x)), 0);
    rxj_build_if(b, APPLY(">", best, INT(0)));
    rxj_build_else(b, TERMS(OP("strided_slice", x, INT(0), INT(0), best)));
    rxj_term *chosen = item(rxj_build_end_if(b, TERMS(OP("negative", x))), 0);
    runner r = finish(b, OP("add", chosen, INT(1)));
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2, 7, 4))), 2, 3);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(7, 2))), -6, -1);
    stop(&r);
}
END_TEST

START_TEST(a_loop_carries_tensors_that_grow_or_are_overwritten) {
    rxj_term *x, *n;
    rxj_builder *b = begin(&x, &n);
    rxj_term *state = rxj_build_loop(b, (rxj_term *[]){INT(0), OP("zeros_like", x), x},
                                     (bool[]){false, false, true}, 3);
    rxj_term *i = item(state, 0), *next = APPLY("+", i, INT(1));
    rxj_build_while(b, APPLY("<", i, n));
    rxj_term *sum = OP("sum", OP("strided_slice", x, INT(0), INT(0), next), INT(0), INT(1));
    rxj_term *last =
        rxj_build_end_loop(b, TERMS(next, OP("overwrite", item(state, 1), sum, INT(0), i),
                                    OP("concat", rxj_build_list(b, TERMS(sum, item(state, 2))))));
    runner r = finish(b, OP("concat", rxj_build_list(b, TERMS(item(last, 1), item(last, 2)))));
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2, 4))), 1, 3, 7, 7, 3, 1, 1, 2, 4);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, operators_take_keywords_and_give_shapes);
    tcase_add_test(tests, errors_name_the_place);
    tcase_add_test(tests, a_branch_gives_sizes_that_come_from_data);
    tcase_add_test(tests, a_loop_carries_tensors_that_grow_or_are_overwritten);
}
