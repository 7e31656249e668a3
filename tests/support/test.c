#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, TIMEOUT_SECONDS = 900 }; /* a sweep under a sanitizer takes minutes */

void skip_all(const char *why) {
    printf("skipped: %s\n", why);
    exit(SKIPPED);
}

void expect_error(rxj_status status, const char *words, const char *file, int line) {
    ck_assert_msg(status && strstr(rxj_status_message(status), words),
                  "%s:%d: expected an error with \"%s\", found \"%.1500s\"", file, line, words,
                  rxj_status_message(status));
    rxj_status_release(status);
}

rxj_module *parse_module(const char *text) {
    rxj_module *module = NULL;
    EXPECT_OK(rxj_module_parse(text, strlen(text), "module.py", &module));
    return module;
}

rxj_module *read_module(const char *path) {
    rxj_module *module = NULL;
    EXPECT_OK(rxj_module_read(path, &module));
    return module;
}

void expect_equal_modules(const rxj_module *a, const rxj_module *b) {
    rxj_text difference = {0};
    EXPECT_OK(rxj_module_diff(a, b, &difference));
    ck_assert_msg(difference.size == 0, "%.1500s", difference.data);
    rxj_text_release(&difference);
}

int main(void) {
    setenv("RELAXJIT_CACHE", "off", 0); /* the user's cache is left alone */
    Suite *suite = suite_create("relaxjit");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    add_tests(tests);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner), run = srunner_ntests_run(runner);
    srunner_free(runner);
    return failed || !run ? EXIT_FAILURE : EXIT_SUCCESS;
}
