#include "common.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LIST = 12 };

static int own_rank = -1;

void speak_as_rank(int rank) {
    own_rank = rank;
}

/* In one write, since the ranks share a terminal. */
static void report(const char *message) {
    if (own_rank < 0 || strncmp(message, "rank ", strlen("rank ")) == 0)
        fprintf(stderr, "relaxjit: error: %s\n", message);
    else
        fprintf(stderr, "relaxjit: error: rank %d: %s\n", own_rank, message);
}

bool fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *message = NULL;
    bool is_formatted = vasprintf(&message, format, args) >= 0;
    va_end(args);
    report(is_formatted ? message : "out of memory");
    if (is_formatted)
        free(message);
    return false;
}

bool succeeded(rxj_status status) {
    if (!status)
        return true;
    if (rxj_status_code(status) == RXJ_ERROR_SOURCE)
        fprintf(stderr, "%s\n", rxj_status_message(status));
    else if (rxj_status_code(status) != RXJ_ERROR_RANKS || own_rank <= 0)
        report(rxj_status_message(status));
    rxj_status_release(status);
    return false;
}

void *need(void *memory) {
    if (memory)
        return memory;
    fail("out of memory");
    exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) {
    return need(calloc(count ? count : 1, size));
}

char *text_of(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return need(size < 0 ? NULL : text);
}

bool has_suffix(const char *text, const char *suffix) {
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

void list_item(size_t index, const char *item) {
    if (index <= LONGEST_LIST)
        fprintf(stderr, "%s%s", index ? ", " : "", index < LONGEST_LIST ? item : "...");
}
