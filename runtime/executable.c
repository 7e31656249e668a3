#include "runtime/executable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rxj_status no_such_function(const rxj_executable *executable, const char *name) {
    char *list = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&list, &size);
    if (!stream)
        return rxj_out_of_memory();
    for (size_t i = 0; i < executable->entry_count; i++)
        fprintf(stream, "%s%s", i ? ", " : "", executable->entries[i].function.name);
    rxj_status status = fclose(stream) != 0
                            ? rxj_out_of_memory()
                            : rxj_error(RXJ_ERROR_ARGUMENT, "no function is named '%s'; there %s%s",
                                        name, size ? "are: " : "is none", list);
    free(list);
    return status;
}

rxj_status rxj_executable_find(const rxj_executable *executable, const char *name,
                               const rxj_function **out) {
    for (size_t i = 0; i < executable->entry_count; i++) {
        if (strcmp(executable->entries[i].function.name, name) == 0) {
            *out = &executable->entries[i].function;
            return NULL;
        }
    }
    return no_such_function(executable, name);
}

const rxj_function *rxj_executable_function(const rxj_executable *executable, size_t index) {
    return index < executable->entry_count ? &executable->entries[index].function : NULL;
}

size_t rxj_executable_arena_bytes(const rxj_executable *executable) {
    return (size_t)executable->arena_bytes;
}

struct rxj_table_memory {
    struct rxj_table_memory *next;
    int64_t words[];
};

void *rxj_table_alloc(rxj_executable *executable, size_t count, size_t size) {
    struct rxj_table_memory *memory = calloc(1, sizeof *memory + count * size);
    if (!memory)
        return NULL;
    memory->next = executable->tables;
    executable->tables = memory;
    return memory->words;
}

void rxj_executable_release(rxj_executable *executable) {
    if (!executable || atomic_fetch_sub(&executable->references, 1) > 1)
        return;
    while (executable->tables) {
        struct rxj_table_memory *memory = executable->tables;
        executable->tables = memory->next;
        free(memory);
    }
    rxj_pack_close(&executable->store);
    if (executable->owner.release)
        executable->owner.release(executable->owner.data);
    free(executable);
}
