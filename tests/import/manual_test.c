/* The manual's table is made from the code's. With RELAXJIT_REWRITE set, this writes it. */
#include "import/onnx/converter.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

static const char path[] = "docs/onnx.md";
static const char marker[] = "<!-- The rest is made by tests/import/manual_test.c. -->\n";

static void print_family(FILE *out, const rxj_onnx_family *family) {
    static const char domain[] = "com.microsoft.";
    fprintf(out, "| %s | ", family->title);
    for (rxj_onnx_row *row = family->rows; row->name; row++) {
        bool is_foreign = rxj_starts_with(row->name, domain);
        fprintf(out, "%s%s%s", row->name + (is_foreign ? strlen(domain) : 0), is_foreign ? "†" : "",
                row[1].name ? ", " : " |\n");
    }
}

START_TEST(the_manual_lists_each_operator) {
    char *page = NULL, *made = NULL;
    size_t room = 0, size = 0;
    FILE *file = fopen(path, "r"), *out = open_memstream(&made, &size);
    ck_assert(file && out && getdelim(&page, &room, '\0', file) > 0 && strstr(page, marker));
    fclose(file);
    fprintf(out, "%.*s%s\n| Family | Operators |\n|---|---|\n", (int)(strstr(page, marker) - page),
            page, marker);
    for (size_t i = 0; rxj_onnx_family_at(i); i++)
        print_family(out, rxj_onnx_family_at(i));
    fclose(out);
    if (getenv("RELAXJIT_REWRITE")) {
        file = fopen(path, "w");
        ck_assert(file && fputs(made, file) >= 0 && fclose(file) == 0);
    }
    ck_assert_msg(strcmp(page, made) == 0,
                  "%s is out of date: RELAXJIT_REWRITE=1 build/tests/import.manual rewrites it",
                  path);
    free(page);
    free(made);
}
END_TEST

START_TEST(each_row_has_a_name_of_its_own_and_a_translation) {
    for (size_t i = 0; rxj_onnx_family_at(i); i++)
        for (rxj_onnx_row *row = rxj_onnx_family_at(i)->rows; row->name; row++) {
            ck_assert_msg(rxj_onnx_find_row(row->name) == row, "%s is there twice", row->name);
            ck_assert_msg(row->convert || row->formula, "%s means nothing", row->name);
        }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_manual_lists_each_operator);
    tcase_add_test(tests, each_row_has_a_name_of_its_own_and_a_translation);
}
