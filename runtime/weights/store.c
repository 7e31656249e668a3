#include "runtime/weights/store.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

typedef struct search {
    uintptr_t address;
    const char *file; /* empty for the program itself */
} search;

static int try_object(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    search *s = data;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            s->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            s->file = object->dlpi_name;
            return 1;
        }
    }
    return 0;
}

/* A chroot may have no /proc. There it is the path by which the program was started. */
static const char *program_path(char resolved[PATH_MAX]) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return realpath("/proc/self/exe", resolved) ? resolved : (const char *)getauxval(AT_EXECFN);
}

static rxj_status open_file(rxj_executable *executable, const char *path) {
    rxj_pack_cursor identity;
    RXJ_TRY(rxj_pack_map(path, &executable->store));
    RXJ_TRY(rxj_pack_find(executable->store, "", executable->library->store->identity, &identity));
    return identity.at ? NULL
                       : rxj_error(RXJ_ERROR_FILE, "it was not built together with this library");
}

static rxj_status open_file_beside(rxj_executable *executable) {
    char resolved[PATH_MAX], *path = NULL;
    search s = {(uintptr_t)executable->library, ""};
    dl_iterate_phdr(try_object, &s);
    const char *own = *s.file ? s.file : program_path(resolved), *slash = strrchr(own, '/');
    if (asprintf(&path, "%.*s%s", slash ? (int)(slash + 1 - own) : 0, own,
                 executable->library->store->file) < 0)
        return rxj_out_of_memory();
    rxj_status status = rxj_error_in(path, open_file(executable, path));
    free(path);
    return status;
}

static rxj_status take_constants(rxj_executable *executable) {
    const int64_t *offsets = executable->library->constant_offsets;
    size_t count = (size_t)*offsets++;
    const rxj_pack_header *header = executable->store.header;
    const char *data = (const char *)header + rxj_pack_data_start(header->index_bytes);
    const void **constants = (const void **)rxj_table_alloc(executable, count, sizeof *constants);
    if (!constants)
        return rxj_out_of_memory();
    for (size_t i = 0; i < count; i++)
        constants[i] = offsets[i] < 0 ? NULL : data + offsets[i];
    executable->constants = constants;
    return NULL;
}

rxj_status rxj_open_store(rxj_executable *executable, const char *path) {
    const rxj_library *library = executable->library;
    const rxj_pack_site *store = library->abi_version >= 3 ? library->store : NULL;
    if (path && !(store && store->file))
        return rxj_error(RXJ_ERROR_ARGUMENT, "%s: the library keeps no weights in a file", path);
    if (!store)
        return NULL;
    RXJ_TRY(rxj_error_in("the library's weights",
                         !store->file ? rxj_pack_over(store->bytes, store->size, &executable->store)
                         : path       ? rxj_error_in(path, open_file(executable, path))
                                      : open_file_beside(executable)));
    return take_constants(executable);
}

rxj_status rxj_find_stored_weights(rxj_executable *executable, rxj_entry *entry) {
    const char *forms[] = {entry->fingerprint, RXJ_AS_GIVEN};
    for (size_t i = 0; executable->store.header && i < RXJ_COUNT(forms); i++) {
        rxj_pack_cursor found;
        RXJ_TRY(rxj_pack_find(executable->store, entry->function.name, forms[i], &found));
        if (found.has_name) {
            entry->stored = found;
            entry->is_stored_as_given = i > 0;
            entry->function.has_stored_weights = true;
        }
    }
    return NULL;
}
