/* The device functions that every CUDA module has, in the order that runtime/cuda/abi.h gives. */
#include "codegen/host/cuda.h"

#include "codegen/nvptx/nvptx.h"

static rxj_emitter begin_kernel(rxj_unit *unit, const char *name, LLVMTypeRef *types,
                                size_t count) {
    rxj_emitter e = rxj_new_emitter(unit, unit->device, name);
    rxj_begin_function(&e, name, e.none, types, count);
    LLVMSetLinkage(e.function, LLVMExternalLinkage);
    LLVMSetFunctionCallConv(e.function, LLVMPTXKernelCallConv);
    RXJ_PUSH(e.c, unit->device_kernels, name);
    return e;
}

static void copy_one(rxj_emitter *e, LLVMTypeRef type, LLVMValueRef offset) {
    LLVMTypeRef byte = LLVMInt8TypeInContext(e->unit->llvm);
    LLVMValueRef to = LLVMBuildGEP2(e->b, byte, LLVMGetParam(e->function, 1), &offset, 1, ""),
                 from = LLVMBuildGEP2(e->b, byte, LLVMGetParam(e->function, 2), &offset, 1, "");
    LLVMBuildStore(e->b, LLVMBuildLoad2(e->b, type, from, ""), to);
}

/* Each thread moves its piece at once if that is whole and aligned, and else byte by byte. */
static void emit_copy(rxj_emitter e) {
    LLVMValueRef width = rxj_i64(&e, RXJ_COPY_BYTES_PER_THREAD),
                 bytes = LLVMGetParam(e.function, 3);
    LLVMValueRef thread = LLVMBuildAdd(
        e.b,
        LLVMBuildMul(e.b, rxj_special_register(&e, "ctaid.x"), rxj_i64(&e, RXJ_COPY_THREADS), ""),
        rxj_special_register(&e, "tid.x"), "thread");
    LLVMValueRef first = LLVMBuildMul(e.b, thread, width, "first");
    LLVMValueRef end =
        rxj_call_intrinsic(&e, "llvm.smin", RXJ_VALUES(LLVMBuildAdd(e.b, first, width, ""), bytes));
    LLVMValueRef both =
        LLVMBuildOr(e.b, LLVMBuildPtrToInt(e.b, LLVMGetParam(e.function, 1), e.i64, ""),
                    LLVMBuildPtrToInt(e.b, LLVMGetParam(e.function, 2), e.i64, ""), "");
    LLVMValueRef is_aligned = LLVMBuildIsNull(e.b, LLVMBuildURem(e.b, both, width, ""), ""),
                 is_whole =
                     LLVMBuildICmp(e.b, LLVMIntEQ, LLVMBuildSub(e.b, end, first, ""), width, "");
    LLVMBasicBlockRef by_bytes =
        rxj_begin_if(&e, LLVMBuildAnd(e.b, is_aligned, is_whole, ""), "at_once");
    copy_one(&e, LLVMVectorType(e.i32, RXJ_COPY_BYTES_PER_THREAD / sizeof(int32_t)), first);
    LLVMBuildRetVoid(e.b);

    rxj_position_at(&e, by_bytes);
    rxj_loop byte;
    rxj_loop_begin(&e, &byte, "byte", first, end);
    copy_one(&e, LLVMInt8TypeInContext(e.unit->llvm), byte.index);
    rxj_loop_end(&e, &byte);
    LLVMBuildRetVoid(e.b);
}

static void emit_store(rxj_emitter e) {
    LLVMBuildStore(e.b, LLVMGetParam(e.function, 2), LLVMGetParam(e.function, 1));
    LLVMBuildRetVoid(e.b);
}

void rxj_emit_builtin_kernels(rxj_unit *unit) {
    LLVMTypeRef ptr = LLVMPointerTypeInContext(unit->llvm, 0),
                i64 = LLVMInt64TypeInContext(unit->llvm);
    emit_copy(begin_kernel(unit, "relaxjit_copy", (LLVMTypeRef[]){ptr, ptr, ptr, i64}, 4));
    emit_store(begin_kernel(unit, "relaxjit_store", (LLVMTypeRef[]){ptr, ptr, i64}, 3));
}
