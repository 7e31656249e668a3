/* Containers in a context's arena. Each starts out zeroed, and is never freed by itself. */
#pragma once

#include "ir/context.h"

/* A growing array. Copies share their items, so only its maker pushes onto one. */
#define RXJ_VEC(type)                                                                              \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count, capacity;                                                                    \
    }

#define RXJ_PUSH(c, vec, ...)                                                                      \
    do {                                                                                           \
        __typeof__(*(vec).at) pushed_ = __VA_ARGS__;                                               \
        (vec).at = (__typeof__((vec).at))rxj_reserve(c, (void *)(vec).at, (vec).count, 1,          \
                                                     &(vec).capacity, sizeof pushed_);             \
        (vec).at[(vec).count++] = pushed_;                                                         \
    } while (0)

/* Declares `item` as a copy of each item in turn. The array must not grow meanwhile. */
#define RXJ_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec).at) *item##_at = (vec).at, item;                                        \
         item##_at && item##_at < (vec).at + (vec).count && (item = *item##_at, true);             \
         item##_at++)

#define RXJ_LAST(vec) ((vec).at[(vec).count - 1])

__attribute__((returns_nonnull)) void *rxj_reserve(rxj_context *c, void *items, size_t count,
                                                   size_t more, size_t *capacity, size_t size);

/* Text that grows. Once anything is appended, a NUL follows it. */
typedef RXJ_VEC(char) rxj_string;

void rxj_append_bytes(rxj_context *c, rxj_string *string, const char *bytes, size_t size);
void rxj_append(rxj_context *c, rxj_string *string, const char *text);
void rxj_appendf(rxj_context *c, rxj_string *string, const char *format, ...) RXJ_PRINTF(3, 4);

/* From nodes, by identity, to pointers. It cannot be listed, so no result depends on addresses. */
typedef struct rxj_map {
    struct rxj_map_slot *slots;
    size_t count, capacity;
} rxj_map;

/* NULL if `key` is absent, or `map` is NULL. */
void *rxj_get(const rxj_map *map, const void *key);
void rxj_put(rxj_context *c, rxj_map *map, const void *key, const void *value);
rxj_map rxj_copy_map(rxj_context *c, const rxj_map *map);

/* From names to pointers. It borrows its keys. */
typedef struct rxj_table {
    struct rxj_table_entry *entries;
} rxj_table;

void *rxj_find(const rxj_table *table, const char *name);
void rxj_enter(rxj_context *c, rxj_table *table, const char *name, const void *value);
