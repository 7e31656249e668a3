/* What differs between the versions of LLVM's NVPTX target. */
#include "codegen/nvptx/nvptx.h"

#include <llvm/Config/llvm-config.h>

void rxj_emit_barrier(rxj_emitter *e) {
#if LLVM_VERSION_MAJOR >= 21
    rxj_call_nvvm(e, "barrier.cta.sync.aligned.all", RXJ_VALUES(rxj_i32(e, 0)));
#else
    rxj_call_nvvm(e, "barrier0", (rxj_values){0});
#endif
}

LLVMValueRef rxj_emit_block_any(rxj_emitter *e, LLVMValueRef holds) {
    static const char newer[] = "llvm.nvvm.barrier.cta.red.or.aligned.all";
    if (LLVMLookupIntrinsicID(newer, strlen(newer)))
        return rxj_call_nvvm(e, newer + strlen("llvm.nvvm."), RXJ_VALUES(rxj_i32(e, 0), holds));
    LLVMValueRef word = LLVMBuildZExt(e->b, holds, e->i32, "");
    return LLVMBuildIsNotNull(e->b, rxj_call_nvvm(e, "barrier0.or", RXJ_VALUES(word)), "");
}

static void annotate(rxj_emitter *e, const char *attribute, const char *annotation, int64_t value) {
#if LLVM_VERSION_MAJOR >= 21
    (void)annotation;
    LLVMAddTargetDependentFunctionAttr(e->function, attribute,
                                       rxj_format(e->c, "%lld", (long long)value));
#else
    (void)attribute;
    LLVMContextRef llvm = e->unit->llvm;
    LLVMMetadataRef parts[] = {LLVMValueAsMetadata(e->function),
                               LLVMMDStringInContext2(llvm, annotation, strlen(annotation)),
                               LLVMValueAsMetadata(rxj_i32(e, value))};
    LLVMAddNamedMetadataOperand(
        e->module, "nvvm.annotations",
        LLVMMetadataAsValue(llvm, LLVMMDNodeInContext2(llvm, parts, RXJ_COUNT(parts))));
#endif
}

/* Unless it is told how many blocks at a time will do, ptxas may spill to fit one more. */
void rxj_set_launch_bounds(rxj_emitter *e, int64_t threads, int64_t blocks) {
    annotate(e, "nvvm.maxntid", "maxntidx", threads);
    annotate(e, "nvvm.minctasm", "minctasm", blocks);
}
