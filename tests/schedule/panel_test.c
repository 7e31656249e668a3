/* Which factor of a product is packed, whatever this machine's vectors are. */
#include "tests/support/other_cpus.h"
#include "tests/support/test.h"

#include <string.h>

/* Weights of four columns fill few lanes, but gathering the input on each call costs more. */
START_TEST(narrow_weights_are_packed_and_not_the_input) {
    rxj_module *module = read_module("tests/runtime/data/layers.py"), *scheduled = NULL;
    rxj_text text = {0};
    EXPECT_OK(schedule_for_other_cpu(module, _i, &scheduled));
    EXPECT_OK(rxj_module_print(scheduled, &text));
    ck_assert_ptr_nonnull(strstr(text.data, "w_packed"));
    ck_assert_ptr_null(strstr(text.data, "x_packed"));
    rxj_text_release(&text);
    rxj_module_release(scheduled);
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, narrow_weights_are_packed_and_not_the_input, 0, 2);
}
