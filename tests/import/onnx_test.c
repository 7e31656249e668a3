/* ONNX through the C library. tests/python compares its operators with an oracle. */
#include "tests/support/test.h"

#include <relaxjit/relaxjit.h>
#include <string.h>

/* Of x and a flag: x followed by a weight of 1 and 2, or else -x; and the length of that. */
static const char branching[] = "tests/fuzz/data/if.onnx";

static rxj_status call_with_three(rxj_module *module, rxj_value *result) {
    float x[] = {3, 4, 5};
    uint8_t flag = 1;
    rxj_value args[] = {
        {RXJ_TENSOR, .tensor = {x, {kDLCPU}, 1, {kDLFloat, 32, 1}, (int64_t[]){3}}},
        {RXJ_TENSOR, .tensor = {&flag, {kDLCPU}, 0, {RXJ_DL_BOOL, 8, 1}}},
    };
    rxj_executable *executable = NULL;
    rxj_instance *instance = NULL;
    const rxj_function *function = NULL;
    ck_assert(!rxj_compile(module, NULL, &executable));
    rxj_module_release(module);
    ck_assert(!rxj_executable_find(executable, "main", &function));
    ck_assert(!rxj_instance_create(executable, NULL, &instance));
    rxj_status status = rxj_call(instance, function, args, 2, result);
    rxj_instance_release(instance);
    rxj_executable_release(executable);
    return status;
}

START_TEST(a_model_runs_with_its_own_weights) {
    rxj_module *module = NULL;
    rxj_value result = {0};
    ck_assert(!rxj_module_read(branching, &module));
    ck_assert(!call_with_three(module, &result));
    const DLTensor *y = &result.tuple.fields[0].tensor, *length = &result.tuple.fields[1].tensor;
    ck_assert_int_eq(*(const int64_t *)length->data, 5);
    static const float expected[] = {3, 4, 5, 1, 2};
    for (size_t i = 0; i < 5; i++)
        ck_assert_float_eq(((const float *)y->data)[i], expected[i]);
    rxj_value_release(&result);
}
END_TEST

START_TEST(a_fixed_shape_takes_the_place_of_the_models) {
    rxj_module *module = NULL;
    rxj_value result = {0};
    rxj_input_shape shape = {"x", (int64_t[]){4}, 1};
    ck_assert(!rxj_module_read_onnx(branching, &shape, 1, &module));
    rxj_status status = call_with_three(module, &result);
    ck_assert_int_eq(rxj_status_code(status), RXJ_ERROR_ARGUMENT);
    rxj_status_release(status);
}
END_TEST

START_TEST(a_missing_or_empty_model_is_a_files_error) {
    rxj_module *module = NULL;
    rxj_status errors[] = {rxj_module_read("tests/absent.onnx", &module),
                           rxj_module_parse_onnx(NULL, 0, "empty.onnx", NULL, 0, &module)};
    for (size_t i = 0; i < 2; i++) {
        ck_assert_int_eq(rxj_status_code(errors[i]), RXJ_ERROR_FILE);
        ck_assert(strstr(rxj_status_message(errors[i]), ".onnx"));
        rxj_status_release(errors[i]);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_model_runs_with_its_own_weights);
    tcase_add_test(tests, a_fixed_shape_takes_the_place_of_the_models);
    tcase_add_test(tests, a_missing_or_empty_model_is_a_files_error);
}
