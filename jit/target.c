#include "jit/target.h"

#include "jit/pauses.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <pthread.h>
#include <stdlib.h>

/* LLVM ends the process on one that it does not know. Each gets the oldest PTX version that has it,
 * since a driver refuses any that is newer than itself. */
static const char cuda_archs[] =
    "sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_90a"
#if LLVM_VERSION_MAJOR >= 22
    " sm_100 sm_100a sm_103 sm_103a sm_110 sm_110a sm_120 sm_120a sm_121 sm_121a"
#endif
    ;

const char *rxj_version(void) {
    return RXJ_VERSION " (LLVM " LLVM_VERSION_STRING ")";
}

/* A build that links LLVM in then has no others. */
#define INITIALISE_TARGET(name)                                                                    \
    (LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(),                           \
     LLVMInitialize##name##TargetMC(), LLVMInitialize##name##AsmPrinter())

static void initialise(void) {
    INITIALISE_TARGET(X86);
    INITIALISE_TARGET(AArch64);
    INITIALISE_TARGET(NVPTX);
    rxj_watch_for_exit();
}

void rxj_initialise_llvm(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise);
}

static void release_message(void *message) {
    LLVMDisposeMessage(message);
}

/* Takes over a message of LLVM's. */
static const char *take(rxj_context *c, void **held, char *message) {
    *held = message;
    return rxj_format(c, "%s", message ? message : "");
}

const char *rxj_ask_llvm(rxj_context *c, char *(*question)(void)) {
    void **held = rxj_defer(c, release_message);
    return take(c, held, question());
}

const char *rxj_chosen_arch(const rxj_config *config) {
    return *config->arch ? config->arch : "sm_80";
}

const rxj_machine *rxj_describe_machine(rxj_context *c, const rxj_config *config,
                                        const rxj_cpu *cpu) {
    rxj_machine *machine = rxj_copy(c, &cpu->machine, sizeof *machine);
    machine->is_gpu = config->for_cuda;
    machine->capability = strtol(rxj_chosen_arch(config) + strlen("sm_"), NULL, 10);
    machine->allows_tf32 = config->tf32;
    machine->quantizes_data = config->quantize_data;
    machine->library_takes = (rxj_products)config->cublas;
    machine->multiprocessors = config->multiprocessors;
    machine->forbids_winograd = !config->winograd;
    return machine;
}

static void release_context(void *llvm) {
    LLVMContextDispose(llvm);
}

/* Without a handler LLVM prints each diagnostic, and ends the process on an error. */
static void note_first_error(LLVMDiagnosticInfoRef info, void *held) {
    void **message = (void **)held;
    if (message && !*message && LLVMGetDiagInfoSeverity(info) == LLVMDSError)
        *message = LLVMGetDiagInfoDescription(info);
}

LLVMContextRef rxj_new_llvm_context(rxj_context *c) {
    void **held = rxj_defer(c, release_context);
    *held = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(*held, note_first_error, NULL);
    return *held;
}

static void release_target(void *target) {
    LLVMDisposeTargetMachine(target);
}

static LLVMTargetMachineRef new_target(rxj_context *c, const char *triple, const char *cpu,
                                       const char *features, bool is_far) {
    rxj_initialise_llvm();
    void **message = rxj_defer(c, release_message), **held = rxj_defer(c, release_target);
    LLVMTargetRef target = NULL;
    char *error = NULL;
    if (LLVMGetTargetFromTriple(triple, &target, &error))
        rxj_throw(c, rxj_error(RXJ_ERROR_UNAVAILABLE, "%s", take(c, message, error)));
    return *held = LLVMCreateTargetMachine(target, triple, cpu, features, LLVMCodeGenLevelDefault,
                                           is_far ? LLVMRelocStatic : LLVMRelocPIC,
                                           is_far ? LLVMCodeModelLarge : LLVMCodeModelDefault);
}

LLVMTargetMachineRef rxj_host_target(rxj_context *c, const rxj_cpu *cpu) {
    return new_target(c, cpu->triple, cpu->name, cpu->features, false);
}

LLVMTargetMachineRef rxj_far_host_target(rxj_context *c, const rxj_cpu *cpu) {
    return new_target(c, cpu->triple, cpu->name, cpu->features, true);
}

const char *rxj_cuda_arch_for(rxj_context *c, int capability) {
    for (int older = capability; older > 0; older--)
        if (rxj_is_one_of(rxj_format(c, "sm_%d", older), cuda_archs))
            return rxj_format(c, "sm_%d", older);
    rxj_throw(c, rxj_error(RXJ_ERROR_UNAVAILABLE,
                           "the CUDA device is an sm_%d, but the oldest that is supported is %.*s\n"
                           "note: --target cpu works without CUDA",
                           capability, (int)strcspn(cuda_archs, " "), cuda_archs));
}

LLVMTargetMachineRef rxj_cuda_target(rxj_context *c, const char *arch) {
    if (!rxj_is_one_of(arch, cuda_archs) || strchr(arch, ' '))
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT,
                               "the architecture %s is not supported; these are: %s", arch,
                               cuda_archs));
    /* sm_75 came with PTX 6.3, but its ldmatrix and its mma only with 6.5. */
    return new_target(c, "nvptx64-nvidia-cuda", arch, rxj_is(arch, "sm_75") ? "+ptx65" : "", false);
}

LLVMModuleRef rxj_new_llvm_module(LLVMContextRef llvm, const char *name,
                                  LLVMTargetMachineRef target) {
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext(name, llvm);
    char *triple = LLVMGetTargetMachineTriple(target);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(target);
    LLVMSetTarget(module, triple);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    LLVMDisposeMessage(triple);
    return module;
}

size_t rxj_instruction_count(LLVMValueRef function) {
    size_t count = 0;
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
        for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i))
            count++;
    return count;
}

void rxj_check_llvm(rxj_context *c, LLVMErrorRef error) {
    if (!error)
        return;
    char *message = LLVMGetErrorMessage(error);
    rxj_status status = rxj_error(RXJ_ERROR_INTERNAL, "LLVM: %s", message);
    LLVMDisposeErrorMessage(message);
    rxj_throw(c, status);
}

void rxj_run_llvm_passes(rxj_context *c, LLVMModuleRef module, LLVMTargetMachineRef target,
                         const char *passes) {
    void **held = rxj_defer(c, release_message);
    char *report = NULL;
    bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &report);
    const char *why = take(c, held, report);
    if (is_broken)
        rxj_throw(c, rxj_error(RXJ_ERROR_INTERNAL, "the generated IR is not valid: %.600s", why));
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, passes, target, options);
    LLVMDisposePassBuilderOptions(options);
    rxj_check_llvm(c, error);
}

rxj_string rxj_llvm_text(rxj_context *c, LLVMModuleRef module) {
    void **held = rxj_defer(c, release_message);
    rxj_string text = {0};
    rxj_append(c, &text, *held = LLVMPrintModuleToString(module));
    return text;
}

static void release_buffer(void *buffer) {
    LLVMDisposeMemoryBuffer(buffer);
}

rxj_string rxj_generate_code(rxj_context *c, LLVMModuleRef module, LLVMTargetMachineRef target,
                             LLVMCodeGenFileType type) {
    void **message = rxj_defer(c, release_message), **diagnostic = rxj_defer(c, release_message),
         **held = rxj_defer(c, release_buffer);
    LLVMMemoryBufferRef buffer = NULL;
    char *error = NULL;
    LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), note_first_error,
                                    (void *)diagnostic);
    bool failed = LLVMTargetMachineEmitToMemoryBuffer(target, module, type, &error, &buffer);
    LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), note_first_error, NULL);
    *held = buffer;
    *message = error;
    if (failed || *diagnostic)
        rxj_throw(c,
                  rxj_error(RXJ_ERROR_INTERNAL, "LLVM: %s", failed ? error : (char *)*diagnostic));
    rxj_string code = {0};
    rxj_append_bytes(c, &code, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
    return code;
}
