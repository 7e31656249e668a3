/* Writing long modules, and working on them with as little stack as docs/safety.md asks for. */
#pragma once

#include "tests/support/test.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* `start`, then `line` `count` times, then `end`. In `line`, $ is its number from 1, and # is one
 * less. In `end`, both are `count`. The caller frees the text. */
static inline char *repeated_source(const char *start, const char *line, int count,
                                    const char *end) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    fputs(start, out);
    for (int i = 1; i <= count + 1; i++) {
        for (const char *at = i <= count ? line : end; *at; at++) {
            if (*at == '#' || *at == '$')
                fprintf(out, "%d", i - (*at == '#' || i > count));
            else
                fputc(*at, out);
        }
    }
    fclose(out);
    return text;
}

/* AddressSanitizer's frames are several times as large. */
#ifdef __SANITIZE_ADDRESS__
enum { SMALL_STACK_BYTES = 4 << 20 };
#else
enum { SMALL_STACK_BYTES = 512 << 10 };
#endif

static inline void on_a_small_stack(void *(*work)(void *), const void *data) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES), 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, work, (void *)data), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}
