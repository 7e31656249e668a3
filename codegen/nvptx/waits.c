/* Programmatic dependent launch. The arena reuses memory, so a kernel touches nothing before its
 * wait: what overlaps the kernel before is the launch alone. */
#include "codegen/emitter.h"

/* A load through a noalias parameter may become ld.global.nc, which no wait holds back. */
static void forget_noalias(LLVMValueRef kernel) {
    unsigned noalias = LLVMGetEnumAttributeKindForName("noalias", strlen("noalias"));
    for (unsigned i = 0; i < LLVMCountParams(kernel); i++)
        LLVMRemoveEnumAttributeAtIndex(kernel, i + 1, noalias);
}

/* As assembly, since LLVM 19 has no intrinsics for these. */
void rxj_emit_dependency_waits(rxj_unit *unit) {
    static const char text[] = "griddepcontrol.launch_dependents;\n\tgriddepcontrol.wait;",
                      clobbers[] = "~{memory}";
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit->llvm), NULL, 0, false);
    LLVMValueRef wait = LLVMGetInlineAsm(type, text, strlen(text), clobbers, strlen(clobbers), true,
                                         false, LLVMInlineAsmDialectATT, false);
    for (LLVMValueRef f = LLVMGetFirstFunction(unit->device); f; f = LLVMGetNextFunction(f)) {
        forget_noalias(f);
        if (LLVMGetFunctionCallConv(f) != LLVMPTXKernelCallConv)
            continue;
        LLVMPositionBuilderBefore(unit->builder,
                                  LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(f)));
        LLVMBuildCall2(unit->builder, type, wait, NULL, 0, "");
    }
}
