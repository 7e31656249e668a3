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

void rxj_executable_release(rxj_executable *executable) {
    if (executable && atomic_fetch_sub(&executable->references, 1) == 1)
        executable->unload(executable);
}
