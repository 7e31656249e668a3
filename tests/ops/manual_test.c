/* The manual's tables are made from the code's. With RELAXJIT_REWRITE set, this writes them. */
#include "ops/operator.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

static const char path[] = "docs/operators.md";
static const char marker[] = "<!-- The rest is made by tests/ops/manual_test.c. -->\n";

/* A default that is a word is a string. */
static void print_parameters(FILE *out, const char *parameters) {
    for (const char *at = parameters; *at; at += *at == ' ') {
        int length = (int)strcspn(at, " "), name = (int)strcspn(at, " =");
        const char *value = at + name + 1;
        bool is_text = name < length && !(*value && strchr("-0123456789", *value)) &&
                       !rxj_starts_with(value, "None") && !rxj_starts_with(value, "True") &&
                       !rxj_starts_with(value, "False");
        fputs(at == parameters ? "" : ", ", out);
        if (is_text)
            fprintf(out, "%.*s=\"%.*s\"", name, at, length - name - 1, value);
        else
            fprintf(out, "%.*s", length, at);
        at += length;
    }
}

static void print_family(FILE *out, const rxj_family *family) {
    fprintf(out, "\n### %s\n\n| Operator | Parameters |\n|---|---|\n", family->title);
    for (rxj_operator_row *row = family->rows; row->name; row++) {
        bool goes_on = row != family->rows && rxj_is(row[-1].parameters, row->parameters);
        fprintf(out, "%s`%s`%s", goes_on ? ", " : "| ", row->name,
                row->traits & RXJ_EXTENSION ? "†" : "");
        if (rxj_is(row[1].parameters, row->parameters))
            continue;
        fputs(*row->parameters ? " | `" : " |", out);
        print_parameters(out, row->parameters);
        fputs(*row->parameters ? "` |\n" : " |\n", out);
    }
}

START_TEST(the_manual_lists_each_operator) {
    char *page = NULL, *made = NULL;
    size_t room = 0, size = 0;
    FILE *file = fopen(path, "r"), *out = open_memstream(&made, &size);
    ck_assert(file && out && getdelim(&page, &room, '\0', file) > 0 && strstr(page, marker));
    fclose(file);
    fprintf(out, "%.*s%s", (int)(strstr(page, marker) - page), page, marker);
    for (size_t i = 0; rxj_family_at(i); i++)
        print_family(out, rxj_family_at(i));
    fclose(out);
    if (getenv("RELAXJIT_REWRITE")) {
        file = fopen(path, "w");
        ck_assert(file && fputs(made, file) >= 0 && fclose(file) == 0);
    }
    ck_assert_msg(strcmp(page, made) == 0,
                  "%s is out of date: RELAXJIT_REWRITE=1 build/tests/ops.manual rewrites it", path);
    free(page);
    free(made);
}
END_TEST

START_TEST(no_two_rows_have_one_name) {
    for (size_t i = 0; rxj_family_at(i); i++)
        for (rxj_operator_row *row = rxj_family_at(i)->rows; row->name; row++)
            ck_assert_msg(rxj_find_operator(row->name) == row, "%s is there twice", row->name);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_manual_lists_each_operator);
    tcase_add_test(tests, no_two_rows_have_one_name);
}
