/* Whatever an operator is given, it has a definition that verifies and can be scheduled, or else an
 * error that names it. R.reshape is the reader's to refuse. RELAXJIT_ROUNDS is how many calls of
 * each are tried. */
#include "ops/operator.h"
#include "tests/support/run.h"

#include <stdio.h>
#include <stdlib.h>

static const char head[] =
    "@R.function\n"
    "def main(f0: R.Tensor((), 'float32'), f1: R.Tensor(('n',), 'float32'),\n"
    "         f2: R.Tensor(('m', 'k'), 'float32'), f3: R.Tensor(('a', 'b', 'c'), 'float32'),\n"
    "         f4: R.Tensor(('p', 'q', 'r', 's'), 'float32'), f5: R.Tensor((1, 2, 3, 4, 5), "
    "'float32'),\n"
    "         e1: R.Tensor((0,), 'float32'), e2: R.Tensor((0, 0), 'float32'),\n"
    "         e3: R.Tensor((2, 0, 4), 'float32'), e4: R.Tensor((1, 2, 0, 2), 'float32'),\n"
    "         h2: R.Tensor((4, 4), 'float16'), h4: R.Tensor((2, 2, 2, 2), 'bfloat16'),\n"
    "         i0: R.Tensor((), 'int64'), i1: R.Tensor((2,), 'int64'), i2: R.Tensor(('m', 1), "
    "'int32'),\n"
    "         u3: R.Tensor((2, 2, 2), 'uint8'), b1: R.Tensor(('n',), 'bool'),\n"
    "         b4: R.Tensor((1, 1, 3, 3), 'bool'), any: R.Tensor()):\n"
    "    n = T.int64()\n";

static const char *const tensors[] = {"f0", "f1", "f1", "f2", "f2", "f3", "f3", "f3", "f4",
                                      "f4", "f4", "f5", "e1", "e2", "e3", "e4", "h2", "h4",
                                      "i0", "i1", "i1", "i2", "u3", "b1", "b4", "any"};
static const char *const others[] = {"None",   "0",        "1",          "1",
                                     "2",      "-1",       "-7",         "n",
                                     "0.5",    "True",     "[]",         "[0]",
                                     "[2, 2]", "[n, 3]",   "[1, 0, 2]",  "''",
                                     "'int8'", "(f2, f2)", "(None, i1)", "4000000000000000000"};

#define PICK(state, list) ((list)[random_below(state, RXJ_COUNT(list))])

/* The first parameters are more likely to be tensors, and most defaults stay. */
static char *random_call(rxj_operator_row *row, uint64_t *state) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "%s    y = R.%s(", head, row->name);
    int64_t position = 0;
    for (const char *at = row->parameters; *at; at += *at == ' ', position++) {
        int name = (int)strcspn(at, " =");
        bool is_optional = at[name] == '=';
        const char *value = random_below(state, 8) < (is_optional ? 2
                                                      : position  ? 5
                                                                  : 7)
                                ? PICK(state, tensors)
                                : PICK(state, others);
        if (!is_optional)
            fprintf(out, "%s, ", value);
        else if (random_below(state, 5) == 0)
            fprintf(out, "%.*s=%s, ", name, at, value);
        at += strcspn(at, " ");
    }
    fputs(")\n    return y\n", out);
    fclose(out);
    return text;
}

static void try_operator(rxj_operator_row *row, const rxj_config *config, uint64_t *state) {
    char *text = random_call(row, state);
    rxj_module *module = NULL;
    rxj_text lowered = {0};
    rxj_status status = rxj_module_parse(text, strlen(text), "call.py", &module);
    status = status ? status : rxj_module_emit(module, "tir", config, &lowered);
    const char *message = status ? rxj_status_message(status) : NULL;
    ck_assert_msg(!message || strstr(message, "error: R.") || rxj_is(row->name, "reshape"), "%s%s",
                  text + strlen(head), message);
    rxj_status_release(status);
    rxj_text_release(&lowered);
    rxj_module_release(module);
    free(text);
}

START_TEST(any_call_is_defined_or_refused) {
    const char *given = getenv("RELAXJIT_ROUNDS");
    long rounds = given ? strtol(given, NULL, 10) : 20;
    rxj_config *config = config_with(NULL, NULL);
    uint64_t state = (uint64_t)_i + 1;
    for (rxj_operator_row *row = rxj_family_at((size_t)_i)->rows; row->name; row++)
        for (long i = 0; i < rounds; i++)
            try_operator(row, config, &state);
    rxj_config_release(config);
}
END_TEST

void add_tests(TCase *tests) {
    int count = 0;
    while (rxj_family_at((size_t)count))
        count++;
    tcase_add_loop_test(tests, any_call_is_defined_or_refused, 0, count);
}
