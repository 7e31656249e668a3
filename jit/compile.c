/* Compiles a module to an object, and loads that through ORC. */
#include "jit/module.h"
#include "jit/pipeline.h"
#include "jit/signature.h"
#include "runtime/executable.h"

#include <llvm-c/LLJIT.h>
#include <stdlib.h>

typedef struct loaded {
    rxj_executable executable; /* first, so that the public pointer leads here */
    rxj_module *module;        /* holds the constants */
    rxj_context tables;        /* holds what `executable` points to */
    LLVMOrcLLJITRef jit;
    const rxj_config *config; /* while it is compiled */
} loaded;

static void unload(rxj_executable *executable) {
    loaded *self = (loaded *)executable;
    if (self->jit)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(self->jit));
    rxj_context_clear(&self->tables);
    rxj_module_release(self->module);
    free(self);
}

/* By address, since a static library's symbols cannot be looked up in the process. */
static void define_runtime(rxj_context *c, LLVMOrcLLJITRef jit) {
    size_t count = 0;
    while (rxj_runtime_symbols[count].name)
        count++;
    LLVMOrcCSymbolMapPair *pairs = rxj_alloc(c, count, sizeof *pairs);
    LLVMJITSymbolFlags flags = {
        LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0};
    for (size_t i = 0; i < count; i++)
        pairs[i] =
            (LLVMOrcCSymbolMapPair){LLVMOrcLLJITMangleAndIntern(jit, rxj_runtime_symbols[i].name),
                                    {(uintptr_t)rxj_runtime_symbols[i].address, flags}};
    rxj_check_llvm(c, LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit),
                                            LLVMOrcAbsoluteSymbols(pairs, count)));
}

/* ORC would print it. The lookup that follows fails too, and is reported. */
static void ignore_error(void *unused, LLVMErrorRef error) {
    (void)unused;
    LLVMConsumeError(error);
}

static void load(rxj_context *c, loaded *self, rxj_string object) {
    rxj_check_llvm(c, LLVMOrcCreateLLJIT(&self->jit, NULL));
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(self->jit),
                                            ignore_error, NULL);
    define_runtime(c, self->jit);
    rxj_check_llvm(c, LLVMOrcLLJITAddObjectFile(self->jit, LLVMOrcLLJITGetMainJITDylib(self->jit),
                                                LLVMCreateMemoryBufferWithMemoryRangeCopy(
                                                    object.at, object.count, "relaxjit")));
}

static rxj_native *look_up(rxj_context *c, loaded *self, rxj_func *func) {
    LLVMOrcExecutorAddress address = 0;
    rxj_native *native = NULL;
    if (func)
        rxj_check_llvm(c, LLVMOrcLLJITLookup(self->jit, &address, rxj_symbol_of(c, func)));
    memcpy((void *)&native, &address, sizeof native);
    return native;
}

static const char *const *copy_names(rxj_context *c, rxj_names names) {
    rxj_names copies = {0};
    RXJ_EACH (name, names)
        RXJ_PUSH(c, copies, rxj_format(c, "%s", name));
    return copies.at;
}

static void fill_tables(rxj_context *c, loaded *self, const rxj_unit *unit) {
    rxj_context *kept = &self->tables;
    RXJ_VEC(rxj_entry) entries = {0};
    RXJ_VEC(const void *) constants = {0};
    RXJ_EACH (func, unit->program->funcs) {
        rxj_func *bind = rxj_bind_step_of(c, unit->program, func);
        if (!func->is_private)
            RXJ_PUSH(kept, entries,
                     {rxj_describe_function(kept, func, bind), look_up(c, self, bind),
                      look_up(c, self, func)});
    }
    RXJ_EACH (constant, unit->constants)
        RXJ_PUSH(kept, constants, constant->data);
    self->executable = (rxj_executable){1,
                                        entries.at,
                                        entries.count,
                                        unit->arena_bytes,
                                        constants.at,
                                        copy_names(kept, unit->fault_messages),
                                        copy_names(kept, unit->timed_kernels),
                                        unit->timed_kernels.count,
                                        unload};
}

static void compile(rxj_context *c, void *data) {
    loaded *self = data;
    rxj_pass_context p = rxj_new_pass_context(c, self->config);
    if (p.config.for_cuda)
        rxj_throw(c, rxj_error(RXJ_ERROR_UNAVAILABLE, "this version can emit and plan for the cuda "
                                                      "target, but runs only the cpu target"));
    rxj_build build = rxj_build_llvm(&p, rxj_lower_for_target(&p, self->module->program));
    load(c, self, rxj_generate_code(c, build.unit.host, build.host_target, LLVMObjectFile));
    self->tables.parent = c; /* so that running out of memory there is an error here */
    fill_tables(c, self, &build.unit);
}

rxj_status rxj_compile(const rxj_module *module, const rxj_config *config, rxj_executable **out) {
    loaded *self = malloc(sizeof *self);
    if (!self)
        return rxj_out_of_memory();
    *self = (loaded){.module = rxj_module_retain(module), .config = config};
    rxj_context work = rxj_context_after(module);
    rxj_status status = rxj_protect(&work, compile, self);
    rxj_context_clear(&work);
    self->tables.parent = NULL;
    if (status)
        unload(&self->executable);
    else
        *out = &self->executable;
    return status;
}
