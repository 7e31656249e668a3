/* Messages and memory. A function of the command that returns false has already said why. */
#pragma once

#include <relaxjit/relaxjit.h>
#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* Reports an error, and returns false. */
bool fail(const char *format, ...) PRINTF_LIKE(1);

/* From now on an error names this rank. One that all the ranks have is left to rank 0. */
void speak_as_rank(int rank);

/* Whether `status` is success. An error is reported and released. */
bool succeeded(rxj_status status);

/* Returns `memory`, or ends the command if it is NULL. */
void *need(void *memory) __attribute__((returns_nonnull));

/* Zeroed memory for `free`, also if `count` is 0. */
void *allocate(size_t count, size_t size) __attribute__((malloc, returns_nonnull));

/* Formats a text for `free`. */
char *text_of(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

bool has_suffix(const char *text, const char *suffix);

/* Continues a list on standard error with its item number `index`, or clips a long list. */
void list_item(size_t index, const char *item);
