/* What rxj_module_explain says of each kernel. */
#include "tests/support/explain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT_IN(text, words)                                                                     \
    ck_assert_msg(strstr(text, words), "no \"%s\" in \"%.1500s\"", words, text)

#define SQUARE "R.Tensor((64, 64), 'float32')"

static const char layers[] = "@I.ir_module\n"
                             "class Module:\n"
                             "  @R.function\n"
                             "  def main(x: " SQUARE ", v: " SQUARE ", w: " SQUARE "):\n"
                             "    R.func_attr({'num_input': 1})\n"
                             "    a = R.matmul(x, v)\n"
                             "    b = R.nn.relu(a)\n"
                             "    c = R.matmul(b, w)\n"
                             "    d = R.nn.relu(c)\n"
                             "    return d\n";

/* Equal kernels, of which only the middle call can write over its input. */
static const char chain[] = "@I.ir_module\n"
                            "class Module:\n"
                            "  @R.function\n"
                            "  def main(x: " SQUARE "):\n"
                            "    a = R.exp(x)\n"
                            "    b = R.exp(a)\n"
                            "    c = R.exp(b)\n"
                            "    return c\n";

static json_int_t figure(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* Bit n is set for line n. */
static unsigned lines_of(const json_t *kernel) {
    const json_t *source = json_object_get(kernel, "source");
    unsigned lines = 0;
    for (size_t i = 0; i < json_array_size(source); i++)
        lines |= 1U << figure(json_array_get(source, i), "line");
    return lines;
}

static const json_t *last_of(const json_t *kernels) {
    return json_array_get(kernels, json_array_size(kernels) - 1);
}

static const char *const options[][2] = {
    {NULL, NULL},
    {"relaxjit.target", "cuda"},
    {"relaxjit.planner", "tokens"},
    {"relaxjit.profile", "true"},
};

START_TEST(equal_layers_are_one_kernel_with_the_lines_of_both) {
    rxj_module *module = parse_module(layers);
    rxj_config *config = config_with(options[_i][0], options[_i][1]);
    rxj_text tir = {0};
    EXPECT_OK(rxj_module_emit(module, "tir", config, &tir));
    json_t *kernels = explained(module, config);
    const json_t *kernel = last_of(kernels);
    char definition[100];
    snprintf(definition, sizeof definition, "def %s(",
             json_string_value(json_object_get(kernel, "name")));
    EXPECT_IN(tir.data, definition);
    ck_assert_int_eq(figure(kernel, "calls"), 2);
    ck_assert_int_eq(figure(kernel, "bind_calls"), 0);
    ck_assert_uint_eq(lines_of(kernel), 0xFU << 6);
    ck_assert_str_eq(explained_text(kernel, "source", 1, "text"), "b = R.nn.relu(a)");
    EXPECT_IN(explained_text(kernel, "stages", 0, "definition"), " = sum of ");
    json_decref(kernels);
    rxj_text_release(&tir);
    rxj_module_release(module);
}
END_TEST

START_TEST(the_text_tells_what_runs_at_bind_time) {
    rxj_module *module = parse_module(layers);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_explain(module, "text", NULL, &text));
    EXPECT_IN(text.data, ": 2 calls at bind time\n  source ");
    EXPECT_IN(text.data, ":8: c = R.matmul(b, w)\n  stage");
    EXPECT_IN(text.data, ":7: b = R.nn.relu(a)\n");
    EXPECT_IN(text.data, "tile: ");
    rxj_text_release(&text);
    EXPECT_ERROR(rxj_module_explain(module, "html", NULL, &text), "there are: text json");
    rxj_module_release(module);
}
END_TEST

START_TEST(a_copy_of_a_kernel_has_only_the_lines_of_its_own_calls) {
    rxj_module *module = parse_module(chain);
    json_t *kernels = explained(module, config_with("relaxjit.fuse", "false"));
    ck_assert_uint_eq(json_array_size(kernels), 2);
    unsigned calls = 7U << 5;
    ck_assert_uint_eq(lines_of(json_array_get(kernels, 0)) & calls, 5U << 5);
    ck_assert_uint_eq(lines_of(json_array_get(kernels, 1)) & 6U << 5, 2U << 5);
    json_decref(kernels);
    rxj_module_release(module);
}
END_TEST

static rxj_status read_again(void *unused, const rxj_module *module, rxj_module **out) {
    (void)unused;
    rxj_text text = {0};
    EXPECT_OK(rxj_module_print(module, &text));
    *out = parse_module(text.data);
    rxj_text_release(&text);
    return NULL;
}

static rxj_status derive(void *unused, const rxj_module *module, rxj_module **out) {
    (void)unused;
    return rxj_module_lower(module, "ToNonDataflow", NULL, out);
}

START_TEST(a_report_outlasts_a_hosts_pass) {
    rxj_module *module = parse_module(layers);
    rxj_config *config = config_with(NULL, NULL);
    EXPECT_OK(rxj_config_add_pass(config, RXJ_BEFORE_SCHEDULING, _i ? read_again : derive, NULL));
    json_t *kernels = explained(module, config);
    char *text = json_dumps(last_of(kernels), 0);
    EXPECT_IN(text, "d = R.nn.relu(c)");
    EXPECT_IN(explained_text(last_of(kernels), "stages", 0, "plan"), "tile: ");
    free(text);
    json_decref(kernels);
    rxj_module_release(module);
}
END_TEST

START_TEST(a_kernel_with_threads_says_what_became_of_them) {
    rxj_module *module = vector_module("float32", "float32",
                                       "for i in T.thread_binding(n, thread='blockIdx.x'):\n"
                                       "            out[i] = a[i]");
    ck_assert(plan_has(module, config_with("relaxjit.target", "cuda"),
                       "as written: a launch of blockIdx.x < n"));
    ck_assert(plan_has(module, config_with(NULL, NULL), "as written: with a GPU's threads"));
    rxj_module_release(module);
}
END_TEST

START_TEST(a_kernel_that_is_no_stage_says_why) {
    rxj_module *module = vector_module("float32", "float32",
                                       "for i in range(n):\n"
                                       "            out[0] = a[i]");
    json_t *kernels = explained(module, NULL);
    ck_assert_str_eq(explained_text(last_of(kernels), "stages", 0, "plan"),
                     "as written: in order, on one thread");
    ck_assert_str_ne(explained_text(last_of(kernels), "declined", 0, "why"), "");
    json_decref(kernels);
    rxj_module_release(module);
}
END_TEST

START_TEST(a_files_name_need_not_be_utf8) {
    rxj_module *module = NULL;
    EXPECT_OK(rxj_module_parse(chain, sizeof chain - 1, "caf\xE9.py", &module));
    json_t *kernels = explained(module, NULL);
    ck_assert_str_eq(explained_text(last_of(kernels), "source", 0, "file"), "caf?.py");
    json_decref(kernels);
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, equal_layers_are_one_kernel_with_the_lines_of_both, 0,
                        sizeof options / sizeof *options);
    tcase_add_test(tests, the_text_tells_what_runs_at_bind_time);
    tcase_add_test(tests, a_copy_of_a_kernel_has_only_the_lines_of_its_own_calls);
    tcase_add_loop_test(tests, a_report_outlasts_a_hosts_pass, 0, 2);
    tcase_add_test(tests, a_kernel_with_threads_says_what_became_of_them);
    tcase_add_test(tests, a_kernel_that_is_no_stage_says_why);
    tcase_add_test(tests, a_files_name_need_not_be_utf8);
}
