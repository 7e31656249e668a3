#include "ir/containers.h"

/* uthash allocates through these, in functions that have a context `c`. */
#define uthash_malloc(size) rxj_alloc(c, size, 1)
#define uthash_free(pointer, size) ((void)0)
#define uthash_fatal(message) rxj_throw(c, rxj_out_of_memory())
#include <uthash.h>

void *rxj_reserve(rxj_context *c, void *items, size_t count, size_t more, size_t *capacity,
                  size_t size) {
    if (items && count + more <= *capacity)
        return items;
    *capacity = 2 * count + more + 1;
    void *grown = rxj_alloc(c, *capacity, size);
    return items ? memcpy(grown, items, count * size) : grown;
}

void rxj_append_bytes(rxj_context *c, rxj_string *string, const char *bytes, size_t size) {
    string->at = rxj_reserve(c, string->at, string->count, size + 1, &string->capacity, 1);
    memcpy(string->at + string->count, bytes, size);
    string->count += size;
    string->at[string->count] = '\0';
}

void rxj_append(rxj_context *c, rxj_string *string, const char *text) {
    rxj_append_bytes(c, string, text, strlen(text));
}

void rxj_appendf(rxj_context *c, rxj_string *string, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = rxj_format_list(c, format, args);
    va_end(args);
    rxj_append(c, string, text);
}

struct rxj_map_slot {
    const void *key;
    const void *value;
};

static struct rxj_map_slot *slot_of(const rxj_map *map, const void *key) {
    size_t index = (size_t)(((uintptr_t)key * UINT64_C(0x9E3779B97F4A7C15)) >> 32);
    for (;; index++) {
        struct rxj_map_slot *slot = &map->slots[index & (map->capacity - 1)];
        if (!slot->key || slot->key == key)
            return slot;
    }
}

void *rxj_get(const rxj_map *map, const void *key) {
    return map && map->count ? (void *)slot_of(map, key)->value : NULL;
}

void rxj_put(rxj_context *c, rxj_map *map, const void *key, const void *value) {
    if (2 * map->count >= map->capacity) {
        rxj_map old = *map;
        map->capacity = old.capacity ? 4 * old.capacity : 16;
        map->slots = rxj_alloc(c, map->capacity, sizeof *map->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].key)
                *slot_of(map, old.slots[i].key) = old.slots[i];
    }
    struct rxj_map_slot *slot = slot_of(map, key);
    map->count += !slot->key;
    *slot = (struct rxj_map_slot){key, value};
}

rxj_map rxj_copy_map(rxj_context *c, const rxj_map *map) {
    return (rxj_map){rxj_copy(c, map->slots, map->capacity * sizeof *map->slots), map->count,
                     map->capacity};
}

struct rxj_table_entry {
    const void *value;
    UT_hash_handle hh;
};

static struct rxj_table_entry *entry_of(const rxj_table *table, const char *name) {
    struct rxj_table_entry *entry = NULL;
    HASH_FIND_STR(table->entries, name, entry);
    return entry;
}

void *rxj_find(const rxj_table *table, const char *name) {
    const struct rxj_table_entry *entry = entry_of(table, name);
    return entry ? (void *)entry->value : NULL;
}

void rxj_enter(rxj_context *c, rxj_table *table, const char *name, const void *value) {
    struct rxj_table_entry *entry = entry_of(table, name);
    if (!entry) {
        entry = rxj_alloc(c, 1, sizeof *entry);
        HASH_ADD_KEYPTR(hh, table->entries, name, strlen(name), entry);
    }
    entry->value = value;
}
