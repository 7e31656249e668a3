/* Compiles a module to objects, or finds them in the cache, and loads them through an ORC JIT of
 * its own. */
#include "jit/compile.h"

#include "jit/cache.h"
#include "jit/code_memory.h"
#include "jit/library.h"
#include "jit/pauses.h"
#include "runtime/cuda/cudart.h"
#include "runtime/loader.h"
#include "runtime/threads/forks.h"

#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct loaded {
    rxj_module *module, *adopted; /* they hold the constants, which stay out of the object */
    const void **constants;
    LLVMOrcLLJITRef jit;
    rxj_code_memory memory;
    struct loaded *next; /* among those that an exit left loaded */

    /* While it is compiled. */
    rxj_config config;
    rxj_executable **out;
} loaded;

static loaded *_Atomic left_loaded; /* so that a leak checker still finds them */

/* Not once an exit has begun, which destroys the listeners. */
static bool dispose_of_jit(const loaded *self) {
    rxj_enter_region(RXJ_IN_COMPILER);
    bool is_safe = !rxj_is_exiting();
    if (is_safe)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(self->jit));
    rxj_leave_region(RXJ_IN_COMPILER);
    return is_safe;
}

static void unload(void *data) {
    loaded *self = data;
    if (self->jit && !dispose_of_jit(self)) {
        self->next = atomic_exchange(&left_loaded, self);
        return;
    }
    rxj_release_code_memory(&self->memory);
    rxj_module_release(self->adopted);
    rxj_module_release(self->module);
    free((void *)self->constants);
    free(self);
}

/* perf's listener writes files, so it has to be asked for. */
static LLVMOrcObjectLayerRef create_layer(void *data, LLVMOrcExecutionSessionRef session,
                                          const char *triple) {
    (void)triple;
    loaded *self = data;
    LLVMOrcObjectLayerRef layer = rxj_new_linking_layer(session, &self->memory);
    LLVMJITEventListenerRef listeners[] = {LLVMCreateGDBRegistrationListener(),
                                           self->config.perf ? LLVMCreatePerfJITEventListener()
                                                             : NULL};
    for (size_t i = 0; i < RXJ_COUNT(listeners); i++)
        if (listeners[i])
            LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer, listeners[i]);
    return layer;
}

/* ORC would print it. The lookup that follows fails too, and is reported. */
static void ignore_error(void *unused, LLVMErrorRef error) {
    (void)unused;
    LLVMConsumeError(error);
}

static const rxj_library *load(rxj_context *c, loaded *self, rxj_objects objects) {
    rxj_initialise_llvm();
    rxj_reserve_code_memory(c, objects, &self->memory);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_layer, self);
    rxj_check_llvm(c, LLVMOrcCreateLLJIT(&self->jit, builder));
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(self->jit),
                                            ignore_error, NULL);
    RXJ_EACH (object, objects)
        rxj_check_llvm(
            c, LLVMOrcLLJITAddObjectFile(
                   self->jit, LLVMOrcLLJITGetMainJITDylib(self->jit),
                   LLVMCreateMemoryBufferWithMemoryRangeCopy(object.at, object.count, "relaxjit")));
    LLVMOrcExecutorAddress address = 0;
    rxj_check_llvm(c, LLVMOrcLLJITLookup(self->jit, &address, RXJ_LIBRARY_SYMBOL));
    rxj_seal_code_memory(c, &self->memory);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, rxj_watch_for_exit);
    return (const rxj_library *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Before any compiling, so that a machine without a GPU is told at once. */
static void find_gpu(rxj_context *c, rxj_config *config) {
    rxj_cudart cuda;
    int device = config->device, capability = 0, multiprocessors = 0;
    rxj_status status = rxj_load_cudart(&cuda);
    status = status ? status : rxj_find_device(&cuda, &device, &capability);
    status = status ? status
                    : RXJ_CUDA(&cuda, cudaDeviceGetAttribute, &multiprocessors,
                               RXJ_CUDA_MULTIPROCESSORS, device);
    if (status)
        rxj_throw(c, status);
    if (!config->multiprocessors)
        config->multiprocessors = multiprocessors;
    if (!*config->arch)
        snprintf(config->arch, sizeof config->arch, "%s", rxj_cuda_arch_for(c, capability));
}

static void take_constants(rxj_context *c, loaded *self, rxj_tensor_list constants) {
    self->constants = (const void **)calloc(constants.count + 1, sizeof *self->constants);
    if (!self->constants)
        rxj_throw(c, rxj_out_of_memory());
    for (size_t i = 0; i < constants.count; i++)
        self->constants[i] = constants.at[i]->data;
}

static rxj_compiled compile_lowered(rxj_pass_context *p, const rxj_program *program,
                                    const rxj_program *lowered) {
    rxj_generated made = rxj_generate_llvm(p, lowered);
    rxj_library_contents contents =
        rxj_describe_library(program, &made, &p->config, rxj_emit_imports(&made.unit));
    rxj_compiled compiled = {.constants = contents.constants};
    contents.constants = (rxj_tensor_list){0};
    rxj_emit_library(&made.unit, "relaxjit_", &contents);
    compiled.objects = rxj_compile_in_pieces(p, &made);
    return compiled;
}

/* On success the executable takes over `self`. */
static void start(rxj_context *c, loaded *self, rxj_compiled compiled) {
    const rxj_config *config = &self->config;
    take_constants(c, self, compiled.constants);
    const rxj_library *library = load(c, self, compiled.objects);
    rxj_status status =
        rxj_load_library(library, self->constants, config->functions.at, config->functions.count,
                         (rxj_code_owner){unload, self}, self->out);
    if (status)
        rxj_throw(c, status);
    (*self->out)->device = config->device;
}

static void compile(rxj_context *c, void *data) {
    loaded *self = data;
    rxj_config *config = &self->config;
    if (config->for_cuda)
        find_gpu(c, config);
    rxj_pass_context p = rxj_new_pass_context(c, config);
    rxj_require_this_architecture(&p);
    rxj_cache_slot slot = rxj_find_cache_slot(&p, self->module);
    rxj_compiled compiled = rxj_fetch_compiled(c, &slot);
    if (!compiled.objects.count) {
        compiled = compile_lowered(&p, self->module->program,
                                   rxj_lower_for_target(&p, self->module->program));
        rxj_keep_compiled(c, &slot, compiled);
    }
    self->adopted = p.adopted ? rxj_module_retain(p.adopted) : NULL;
    start(c, self, compiled);
}

static void release_executable(void *executable) {
    rxj_executable_release(executable);
}

rxj_executable *rxj_load_lowered(rxj_pass_context *p, const rxj_program *lowered) {
    rxj_compiled compiled = compile_lowered(p, lowered, lowered);
    void **code = rxj_defer(p->c, unload), **held = rxj_defer(p->c, release_executable);
    rxj_executable *executable = NULL;
    loaded *self = *code = malloc(sizeof *self);
    if (!self)
        rxj_throw(p->c, rxj_out_of_memory());
    *self = (loaded){.config = p->config, .out = &executable};
    start(p->c, self, compiled);
    *code = NULL;
    self->out = NULL;
    return *held = executable;
}

rxj_status rxj_compile(const rxj_module *module, const rxj_config *config, rxj_executable **out) {
    loaded *self = malloc(sizeof *self);
    if (!self)
        return rxj_out_of_memory();
    *self =
        (loaded){rxj_module_retain(module), .config = rxj_config_or_default(config), .out = out};
    rxj_status status = rxj_work_on(module, compile, self);
    if (status)
        unload(self);
    return status;
}
