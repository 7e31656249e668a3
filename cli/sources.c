#include "sources.h"

#include <stdio.h>
#include <string.h>

enum { SHOWN_LINES = 4 };

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

json_t *sources_by_kernel(const rxj_text *explanation) {
    if (!explanation->size)
        return NULL;
    json_t *all = need(json_loadb(explanation->data, explanation->size, 0, NULL));
    json_t *kernels = json_object_get(all, "kernels"), *sources = need(json_object());
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        json_object_set(sources, text_at(kernel, "name"), json_object_get(kernel, "source"));
    }
    json_decref(all);
    return sources;
}

void print_source(const json_t *source) {
    size_t count = json_array_size(source);
    for (size_t i = 0; i < count && i < SHOWN_LINES; i++) {
        const json_t *line = json_array_get(source, i);
        json_int_t number = json_integer_value(json_object_get(line, "line"));
        const char *file = text_at(line, "file"), *slash = strrchr(file, '/');
        fputs(i ? ", " : "  (", stdout);
        if (!number)
            fputs(text_at(line, "text"), stdout);
        else if (i)
            printf("%" JSON_INTEGER_FORMAT, number);
        else
            printf("%s:%" JSON_INTEGER_FORMAT, slash ? slash + 1 : file, number);
    }
    if (count > SHOWN_LINES)
        printf(" and %zu more", count - SHOWN_LINES);
    if (count)
        putchar(')');
}
