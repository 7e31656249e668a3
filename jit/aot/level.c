#include "jit/aot/level.h"

#include "jit/library.h"
#include "runtime/manifest.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Linker.h>
#include <stdio.h>
#include <stdlib.h>

static bool needs_the_same(const rxj_cpu *a, const rxj_cpu *b) {
    return rxj_is(a->features, b->features);
}

/* A better CPU needs more features. */
static void insert(rxj_context *c, rxj_levels *levels, rxj_level *added) {
    RXJ_EACH (level, *levels)
        if (needs_the_same(level->p.cpu, added->p.cpu))
            rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT,
                                   "the CPUs %s and %s have the same instructions, so a loader "
                                   "could not choose between them",
                                   level->p.config.cpu, added->p.config.cpu));
    RXJ_PUSH(c, *levels, added);
    size_t at = levels->count - 1;
    for (; at > 0 && levels->at[at - 1]->p.cpu->needs.count > added->p.cpu->needs.count; at--)
        levels->at[at] = levels->at[at - 1];
    levels->at[at] = added;
}

static rxj_levels choose_levels(rxj_context *c, const rxj_config *given) {
    rxj_config config = rxj_config_or_default(given);
    char *names = rxj_format(c, "%s", *config.triple || *config.cpu ? config.cpu : "native");
    if (config.for_cuda && strchr(names, ','))
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT, "code for CUDA is built for one CPU, not for %s",
                               names));
    bool is_list = strchr(names, ',');
    rxj_levels levels = {0};
    for (const char *name; (name = strsep(&names, ","));) {
        if (is_list && !*name)
            rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT, "the list of CPUs has an empty name"));
        snprintf(config.cpu, sizeof config.cpu, "%s", name);
        insert(c, &levels, RXJ_NEW(c, rxj_level, rxj_new_pass_context(c, &config), .suffix = ""));
    }
    return levels;
}

/* Linking keeps only external functions, and refuses two of one name. */
static void add_suffix(rxj_context *c, const rxj_level *level) {
    LLVMModuleRef module = level->made.unit.host;
    RXJ_VEC(LLVMValueRef) functions = {0};
    rxj_names names = {0};
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
        if (LLVMIsDeclaration(f))
            continue;
        RXJ_PUSH(c, functions, f);
        RXJ_PUSH(c, names,
                 rxj_format(c, "%s%s", LLVMGetValueName2(f, &(size_t){0}), level->suffix));
        LLVMSetValueName2(f, "", 0);
        LLVMSetLinkage(f, LLVMExternalLinkage);
    }
    for (size_t i = 0; i < functions.count; i++)
        LLVMSetValueName2(functions.at[i], names.at[i], strlen(names.at[i]));
}

/* Each level has an LLVM context of its own, so it travels as bitcode. */
static void merge(rxj_context *c, const rxj_unit *into, const rxj_unit *from) {
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(from->host);
    LLVMModuleRef module = NULL;
    bool failed = LLVMParseBitcodeInContext2(into->llvm, bitcode, &module);
    LLVMDisposeMemoryBuffer(bitcode);
    if (failed || LLVMLinkModules2(into->host, module))
        rxj_throw(c, rxj_error(RXJ_ERROR_INTERNAL, "LLVM cannot link the code of two CPUs"));
}

rxj_levels rxj_generate_levels(rxj_context *c, const rxj_program *program,
                               const rxj_config *config) {
    rxj_levels levels = choose_levels(c, config);
    for (size_t i = 0; i < levels.count; i++) {
        rxj_level *level = levels.at[i];
        level->source = program;
        level->made = rxj_generate_llvm(&level->p, rxj_lower_for_target(&level->p, program));
        rxj_optimise_host(c, level->made.unit.host, &level->made.cpu, level->made.host_target);
        if (levels.count > 1) {
            level->suffix = rxj_format(c, ".%s", rxj_as_identifier(c, level->p.config.cpu));
            add_suffix(c, level);
        }
        if (i > 0)
            merge(c, &levels.at[0]->made.unit, &level->made.unit);
    }
    return levels;
}

rxj_library_contents rxj_describe_level(const rxj_level *level, const rxj_program *program,
                                        rxj_names imports) {
    rxj_generated made = level->made;
    made.unit.program = program;
    rxj_library_contents contents =
        rxj_describe_library(level->source, &made, &level->p.config, imports);
    for (size_t i = 0; i < contents.functions.count; i++)
        contents.functions.at[i] =
            rxj_format(level->p.c, "%s%s", contents.functions.at[i], level->suffix);
    return contents;
}

static void release_executable(void *executable) {
    rxj_executable_release(executable);
}

const rxj_executable *rxj_signatures_of(const rxj_level *level) {
    rxj_context *c = level->p.c;
    rxj_library_contents contents =
        rxj_describe_level(level, level->made.unit.program, (rxj_names){0});
    const void **constants =
        (const void **)rxj_alloc(c, contents.constants.count, sizeof *constants);
    for (size_t i = 0; i < contents.constants.count; i++)
        constants[i] = contents.constants.at[i]->data;
    rxj_library *library =
        RXJ_NEW(c, rxj_library, .abi_version = RXJ_ABI_VERSION, .manifest = contents.manifest.at,
                .functions = (void (**)(void))rxj_alloc(c, contents.functions.count,
                                                        sizeof *library->functions));
    void **held = rxj_defer(c, release_executable);
    rxj_executable *executable = *held = malloc(sizeof *executable);
    if (!executable)
        rxj_throw(c, rxj_out_of_memory());
    *executable = (rxj_executable){1, library, .constants = constants};
    rxj_check(c, rxj_read_manifest(executable, &(rxj_needs){0}));
    return executable;
}
