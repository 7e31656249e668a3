/* Writing small modules in C strings. */
#pragma once

#include "jit/module.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

/* Each function stands alone, and the lines of its body start with one space. */
#define FUNC(signature, body) "@R.function\ndef " signature ":\n" body "\n"
#define KERNEL(signature, body) "@T.prim_func(s_tir=True)\ndef " signature ":\n" body "\n"

/* The first line of `body` is line 3. */
#define ON_TENSOR(body) FUNC("main(x: R.Tensor(('n', 4), 'float32'))", body)
#define ON_BUFFERS(body)                                                                           \
    KERNEL("f(A: T.Buffer((8,), 'float32'), B: T.Buffer((8,), 'int32'), k: T.int32)", body)

/* A prim func for main to call. */
#define COPY KERNEL("copy(A: T.Buffer(('m', 4)), B: T.Buffer((m, 4)))", " B[0, 0] = A[0, 0]")

static inline rxj_status try_to_parse(const char *text) {
    rxj_module *module = NULL;
    rxj_status status = rxj_module_parse(text, strlen(text), "module.py", &module);
    rxj_module_release(module);
    return status;
}

static inline void expect_same(const char *first, const char *second) {
    rxj_module *a = parse_module(first), *b = parse_module(second);
    expect_equal_modules(a, b);
    rxj_module_release(a);
    rxj_module_release(b);
}

/* The print reads back equal, and prints the same again. */
static inline void expect_round_trip(const rxj_module *module) {
    rxj_text first = {0}, second = {0};
    EXPECT_OK(rxj_module_print(module, &first));
    rxj_module *back = parse_module(first.data);
    expect_equal_modules(module, back);
    EXPECT_OK(rxj_module_print(back, &second));
    ck_assert_msg(rxj_is(first.data, second.data), "the second print differs: %.1500s",
                  second.data);
    rxj_text_release(&first);
    rxj_text_release(&second);
    rxj_module_release(back);
}

static inline void expect_print_has(const char *text, const char *words) {
    rxj_module *module = parse_module(text);
    rxj_text printed = {0};
    EXPECT_OK(rxj_module_print(module, &printed));
    ck_assert_msg(strstr(printed.data, words), "no \"%s\" in %.1500s", words, printed.data);
    expect_round_trip(module);
    rxj_text_release(&printed);
    rxj_module_release(module);
}

/* A module, and words that its print or its error must have. */
typedef struct example {
    const char *text, *words;
} example;
