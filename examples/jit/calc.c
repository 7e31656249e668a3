/* A JIT that compiles its scalar code itself, and has relaxjit add the tensor work to its dylib.
 * Each formula is compiled, run on x = [1, 2, 3, 4] and unloaded.
 * usage: calc 'sum(x * x) / 4 - max(sqrt(x))' ... */
#include "../c/check.h"
#include "formula.h"

#include <llvm-c/OrcEE.h>
#include <llvm/Config/llvm-config.h>

static void check_llvm(LLVMErrorRef error) {
    if (error)
        check(rxj_status_create(RXJ_ERROR_INTERNAL, LLVMGetErrorMessage(error)));
}

/* With this listener, GDB shows the kernels by name. The layer may map sections far apart, which
 * suits relaxjit's code and the large code model that LLJIT gives our own. */
static LLVMOrcObjectLayerRef create_layer(void *unused, LLVMOrcExecutionSessionRef session,
                                          const char *triple) {
    (void)unused, (void)triple;
    LLVMOrcObjectLayerRef layer =
        LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer,
                                                            LLVMCreateGDBRegistrationListener());
    return layer;
}

static void *look_up(LLVMOrcLLJITRef jit, const char *symbol) {
    LLVMOrcExecutorAddress address;
    check_llvm(LLVMOrcLLJITLookup(jit, &address, symbol));
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void compile(LLVMOrcLLJITRef jit, LLVMOrcResourceTrackerRef tracker, const char *text) {
#if LLVM_VERSION_MAJOR >= 21
    LLVMContextRef context = LLVMContextCreate();
    LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context);
#else
    LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContext();
    LLVMContextRef context = LLVMOrcThreadSafeContextGetContext(shared);
#endif
    LLVMModuleRef scalars = LLVMModuleCreateWithNameInContext("scalars", context);
    rxj_builder *builder;
    rxj_module *tensors;
    check(rxj_builder_create(text, &builder));
    compile_formula(text, scalars, builder);
    check(rxj_builder_finish(builder, &tensors));
    check(rxj_module_add_to_jit(tensors, NULL, PREFIX, jit, tracker));
    check_llvm(LLVMOrcLLJITAddLLVMIRModuleWithRT(
        jit, tracker, LLVMOrcCreateNewThreadSafeModule(scalars, shared)));
    LLVMOrcDisposeThreadSafeContext(shared);
    rxj_module_release(tensors);
}

static float run(LLVMOrcLLJITRef jit) {
    rxj_executable *executable;
    rxj_instance *instance;
    check(rxj_executable_load(look_up(jit, PREFIX "library"), NULL, 0, &executable));
    check(rxj_instance_create(executable, NULL, &instance));
    rxj_value x = {
        RXJ_TENSOR,
        .tensor = {(float[]){1, 2, 3, 4}, {kDLCPU}, 1, {kDLFloat, 32, 1}, (int64_t[]){4}}};
    float result;
    check(((formula_function *)look_up(jit, "formula"))(instance, &x, &result));
    rxj_instance_release(instance);
    rxj_executable_release(executable);
    return result;
}

int main(int argc, char **argv) {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMOrcLLJITRef jit;
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_layer, NULL);
    check_llvm(LLVMOrcCreateLLJIT(&jit, builder));
    for (int i = 1; i < argc; i++) {
        LLVMOrcResourceTrackerRef tracker =
            LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit));
        compile(jit, tracker, argv[i]);
        printf("%g\n", run(jit));
        check_llvm(LLVMOrcResourceTrackerRemove(tracker));
        LLVMOrcReleaseResourceTracker(tracker);
    }
    check_llvm(LLVMOrcDisposeLLJIT(jit));
}
