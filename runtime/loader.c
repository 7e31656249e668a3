#include "runtime/loader.h"

#include "runtime/instance.h"
#include "runtime/manifest.h"
#include "runtime/packed/packed.h"
#include "runtime/shared_library.h"
#include "runtime/weights/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The last of the chain that this CPU can run. */
static rxj_status choose_level(const rxj_library *library, const rxj_library **out) {
    const char *lacking = rxj_lacking_feature(library);
    *out = lacking ? NULL : library;
    for (const rxj_library *level = library->abi_version >= 3 ? library->better : NULL; level;
         level = level->better)
        *out = rxj_lacking_feature(level) ? *out : level;
    return *out ? NULL
                : rxj_error(RXJ_ERROR_UNAVAILABLE,
                            "the code needs a CPU with %s, which this one lacks", lacking);
}

static rxj_symbol find_symbol(const rxj_symbol *symbols, const char *name) {
    while (symbols->name && strcmp(symbols->name, name) != 0)
        symbols++;
    return *symbols;
}

/* Another thread may load the same library, or be running it: only the first load changes it. */
static rxj_status fill_imports(const rxj_library *library, rxj_name_list names, rxj_cudart cuda) {
#define ROW(name, ...) {#name, (void (*)(void))cuda.name},
    const rxj_symbol cudart[] = {RXJ_CUDA_FUNCTIONS(ROW){NULL, NULL}};
#undef ROW
    for (size_t i = 0; i < names.count; i++) {
        rxj_symbol found = find_symbol(rxj_runtime_symbols, names.at[i]);
        found = found.name ? found : find_symbol(cudart, names.at[i]);
        if (!found.address)
            return rxj_error(RXJ_ERROR_UNAVAILABLE,
                             "the library needs %s, which only a later runtime has", names.at[i]);
        void (*empty)(void) = NULL;
        __atomic_compare_exchange_n(&library->imports[i], &empty, found.address, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    }
    return NULL;
}

/* The host's last one of that name, or else the built-in one. */
static rxj_packed find_packed(const char *name, const rxj_packed *functions, size_t count) {
    while (count--)
        if (functions[count].function && strcmp(functions[count].name, name) == 0)
            return (rxj_packed){name, functions[count].function, functions[count].data};
    const rxj_builtin *builtin = rxj_find_builtin(name);
    return (rxj_packed){name, builtin ? rxj_run_builtin : NULL, (void *)builtin};
}

static rxj_status link_library(rxj_executable *executable, const rxj_packed *functions,
                               size_t count) {
    rxj_needs needs = {0};
    RXJ_TRY(rxj_read_manifest(executable, &needs));
    for (size_t i = 0; i < executable->entry_count; i++)
        RXJ_TRY(rxj_find_stored_weights(executable, (rxj_entry *)&executable->entries[i]));
    RXJ_TRY(needs.cuda ? rxj_load_cudart(&needs.cuda->cuda) : NULL);
    for (size_t i = 0; needs.cuda && i < needs.imports.count; i++)
        if (strcmp(needs.imports.at[i], "rxj_rt_matmul") == 0)
            rxj_load_cublaslt(&needs.cuda->cuda, &needs.cuda->cublaslt);
    RXJ_TRY(fill_imports(executable->library, needs.imports,
                         needs.cuda ? needs.cuda->cuda : (rxj_cudart){0}));
    rxj_packed *packed = rxj_table_alloc(executable, needs.packed.count, sizeof *packed);
    if (!packed)
        return rxj_out_of_memory();
    executable->packed = packed;
    executable->packed_count = needs.packed.count;
    for (size_t i = 0; i < needs.packed.count; i++) {
        packed[i] = find_packed(needs.packed.at[i], functions, count);
        if (!packed[i].function)
            return rxj_error(RXJ_ERROR_ARGUMENT, "the packed function \"%s\" is not given",
                             packed[i].name);
    }
    return NULL;
}

static rxj_status load(const rxj_library *library, const void *const *constants,
                       const char *weights_file, const rxj_packed *functions, size_t count,
                       rxj_executable **out) {
    if (memcmp(library->magic, RXJ_MAGIC, sizeof library->magic) != 0)
        return rxj_error(RXJ_ERROR_ARGUMENT, "this is not a library that relaxjit built");
    if (library->abi_version < RXJ_OLDEST_ABI_VERSION || library->abi_version > RXJ_ABI_VERSION)
        return rxj_error(RXJ_ERROR_UNAVAILABLE,
                         "the library was built for runtime ABI %" PRId64 ", but this is ABI %d",
                         library->abi_version, RXJ_ABI_VERSION);
    const rxj_library *level = NULL;
    RXJ_TRY(choose_level(library, &level));
    rxj_executable *executable = malloc(sizeof *executable);
    if (!executable)
        return rxj_out_of_memory();
    *executable =
        (rxj_executable){1, level, library, .constants = constants ? constants : level->constants,
                         .device = RXJ_CURRENT_DEVICE};
    rxj_status status = rxj_open_store(executable, weights_file);
    status = status ? status : link_library(executable, functions, count);
    if (status) {
        rxj_executable_release(executable);
        return status;
    }
    *out = executable;
    return NULL;
}

rxj_status rxj_load_library(const rxj_library *library, const void *const *constants,
                            const rxj_packed *functions, size_t count, rxj_code_owner owner,
                            rxj_executable **out) {
    RXJ_TRY(load(library, constants, NULL, functions, count, out));
    (*out)->owner = owner;
    return NULL;
}

rxj_status rxj_executable_load_with_file(const rxj_library *library, const char *weights_file,
                                         const rxj_packed *functions, size_t count,
                                         rxj_executable **out) {
    return load(library, NULL, weights_file, functions, count, out);
}

rxj_status rxj_executable_load(const rxj_library *library, const rxj_packed *functions,
                               size_t count, rxj_executable **out) {
    return load(library, NULL, NULL, functions, count, out);
}

rxj_status rxj_instance_load(const rxj_library *library, const rxj_instance_options *options,
                             rxj_instance **out) {
    rxj_executable *executable = NULL;
    RXJ_TRY(rxj_executable_load(library, NULL, 0, &executable));
    rxj_status status = rxj_instance_create(executable, options, out);
    rxj_executable_release(executable);
    return status;
}

static void close_file(void *file) {
    dlclose(file);
}

/* Without a slash, dlopen would search the system's folders. */
rxj_status rxj_executable_open(const char *path, const rxj_packed *functions, size_t count,
                               rxj_executable **out) {
    char *anchored = NULL;
    if (asprintf(&anchored, "%s%s", strchr(path, '/') ? "" : "./", path) < 0)
        return rxj_out_of_memory();
    void *file = rxj_open_shared_library(anchored, RTLD_NOW | RTLD_LOCAL);
    free(anchored);
    if (!file)
        return rxj_error(RXJ_ERROR_FILE, "%s", dlerror());
    const rxj_library *library = dlsym(file, RXJ_LIBRARY_SYMBOL);
    rxj_status status =
        library ? rxj_load_library(library, NULL, functions, count,
                                   (rxj_code_owner){close_file, file}, out)
                : rxj_error(RXJ_ERROR_FILE, "this is not a library that relaxjit built");
    if (status)
        dlclose(file);
    return rxj_error_in(path, status);
}

rxj_status rxj_require_library(const rxj_executable *executable, const rxj_library *library) {
    return executable->first_level == library
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "the instance is of another library");
}

rxj_status rxj_rt_call(rxj_instance *instance, const rxj_value *args, size_t count,
                       rxj_value *result, const rxj_library *library, int64_t entry) {
    rxj_status status = rxj_require_library(instance->executable, library);
    if (!status)
        return rxj_call(instance, &instance->executable->entries[entry].function, args, count,
                        result);
    *result = (rxj_value){0};
    return status;
}
