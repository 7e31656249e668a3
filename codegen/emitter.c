#include "codegen/emitter.h"

#include <llvm-c/Target.h>

rxj_emitter rxj_new_emitter(rxj_unit *unit, LLVMModuleRef module, const char *name) {
    LLVMContextRef llvm = unit->llvm;
    return (rxj_emitter){unit->c,
                         unit,
                         module,
                         unit->builder,
                         .i1 = LLVMInt1TypeInContext(llvm),
                         .i32 = LLVMInt32TypeInContext(llvm),
                         .i64 = LLVMInt64TypeInContext(llvm),
                         .ptr = LLVMPointerTypeInContext(llvm, 0),
                         .none = LLVMVoidTypeInContext(llvm),
                         .name = name};
}

static void add_attribute(LLVMValueRef function, LLVMAttributeIndex where, const char *name) {
    LLVMContextRef llvm = LLVMGetTypeContext(LLVMTypeOf(function));
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, where, LLVMCreateEnumAttribute(llvm, kind, 0));
}

void rxj_add_attribute(rxj_emitter *e, LLVMAttributeIndex where, const char *name) {
    add_attribute(e->function, where, name);
}

void rxj_leave_unoptimised(LLVMValueRef function) {
    add_attribute(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, "noinline");
    add_attribute(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, "optnone");
}

void rxj_begin_function(rxj_emitter *e, const char *symbol, LLVMTypeRef result, LLVMTypeRef *params,
                        size_t count) {
    e->function = LLVMGetNamedFunction(e->module, symbol);
    if (!e->function || !LLVMIsDeclaration(e->function))
        e->function = LLVMAddFunction(e->module, symbol,
                                      LLVMFunctionType(result, params, (unsigned)count, false));
    LLVMSetLinkage(e->function, LLVMInternalLinkage);
    rxj_add_attribute(e, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, "nounwind");
    rxj_add_attribute(e, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, "noinline");
    rxj_position_at(e, rxj_new_block(e, "entry"));
}

LLVMBasicBlockRef rxj_new_block(rxj_emitter *e, const char *name) {
    return LLVMAppendBasicBlockInContext(e->unit->llvm, e->function, name);
}

/* Blocks stand in the order in which they are filled. */
void rxj_position_at(rxj_emitter *e, LLVMBasicBlockRef block) {
    LLVMBasicBlockRef current = LLVMGetInsertBlock(e->b);
    if (current && LLVMGetBasicBlockParent(current) == e->function && current != block)
        LLVMMoveBasicBlockAfter(block, current);
    LLVMPositionBuilderAtEnd(e->b, block);
}

LLVMBasicBlockRef rxj_begin_if(rxj_emitter *e, LLVMValueRef condition, const char *name) {
    LLVMBasicBlockRef then = rxj_new_block(e, name), otherwise = rxj_new_block(e, "");
    LLVMBuildCondBr(e->b, condition, then, otherwise);
    rxj_position_at(e, then);
    return otherwise;
}

void rxj_fall_through(rxj_emitter *e, LLVMBasicBlockRef block) {
    LLVMBuildBr(e->b, block);
    rxj_position_at(e, block);
}

void rxj_loop_begin(rxj_emitter *e, rxj_loop *loop, const char *name, LLVMValueRef begin,
                    LLVMValueRef end) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->b);
    *loop =
        (rxj_loop){.test = rxj_new_block(e, ""), .next = rxj_new_block(e, ""), .outer = e->loop};
    rxj_fall_through(e, loop->test);
    loop->index = LLVMBuildPhi(e->b, e->i64, name);
    LLVMAddIncoming(loop->index, &begin, &before, 1);
    loop->after = rxj_begin_if(e, LLVMBuildICmp(e->b, LLVMIntSLT, loop->index, end, ""), name);
    e->loop = loop;
}

void rxj_loop_end(rxj_emitter *e, const rxj_loop *loop) {
    LLVMBasicBlockRef latch = loop->next;
    rxj_fall_through(e, latch);
    LLVMValueRef next = LLVMBuildNSWAdd(e->b, loop->index, rxj_i64(e, 1), "");
    LLVMAddIncoming(loop->index, &next, &latch, 1);
    LLVMBuildBr(e->b, loop->test);
    rxj_position_at(e, loop->after);
    e->loop = loop->outer;
}

LLVMValueRef rxj_stack_array(rxj_emitter *e, LLVMTypeRef type, int64_t count, const char *name) {
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(e->function);
    LLVMPositionBuilder(e->unit->entry_builder, entry, LLVMGetFirstInstruction(entry));
    return LLVMBuildAlloca(e->unit->entry_builder, LLVMArrayType2(type, (uint64_t)count), name);
}

int64_t rxj_frame_bytes(LLVMValueRef function) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
    int64_t bytes = 0;
    for (LLVMValueRef i = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
         LLVMIsAAllocaInst(i); i = LLVMGetNextInstruction(i))
        bytes += rxj_round_up((int64_t)LLVMABISizeOfType(layout, LLVMGetAllocatedType(i)),
                              LLVMGetAlignment(i));
    return bytes;
}

LLVMValueRef rxj_stack_bytes(rxj_emitter *e, int64_t bytes, const char *name) {
    return rxj_stack_array(e, e->i64, (bytes + 7) / 8, name);
}

LLVMValueRef rxj_new_flag(rxj_emitter *e, const char *name) {
    LLVMValueRef flag = rxj_stack_array(e, e->i1, 1, name);
    LLVMBuildStore(e->b, LLVMConstNull(e->i1), flag);
    return flag;
}

LLVMValueRef rxj_i32(const rxj_emitter *e, int64_t value) {
    return rxj_splat_int(e->i32, value);
}

LLVMValueRef rxj_i64(const rxj_emitter *e, int64_t value) {
    return rxj_splat_int(e->i64, value);
}

LLVMValueRef rxj_global_data(rxj_emitter *e, const char *name, const void *data, size_t bytes,
                             unsigned alignment) {
    enum { NVPTX_GLOBAL_SPACE = 1 };
    LLVMValueRef contents = LLVMConstStringInContext2(e->unit->llvm, data, bytes, true);
    LLVMValueRef global =
        LLVMAddGlobalInAddressSpace(e->module, LLVMTypeOf(contents), name,
                                    e->module == e->unit->device ? NVPTX_GLOBAL_SPACE : 0);
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    LLVMSetAlignment(global, alignment);
    return LLVMConstPointerCast(global, e->ptr);
}

LLVMValueRef rxj_global_text(rxj_emitter *e, const char *text) {
    return rxj_global_data(e, "text", text, strlen(text) + 1, 1);
}

LLVMValueRef rxj_address(rxj_emitter *e, LLVMValueRef base, size_t offset) {
    LLVMValueRef index = rxj_i64(e, (int64_t)offset);
    return offset ? LLVMBuildGEP2(e->b, LLVMInt8TypeInContext(e->unit->llvm), base, &index, 1, "")
                  : base;
}

LLVMValueRef rxj_load_member(rxj_emitter *e, LLVMTypeRef type, LLVMValueRef base, size_t offset) {
    return LLVMBuildLoad2(e->b, type, rxj_address(e, base, offset), "");
}

void rxj_store_member(rxj_emitter *e, LLVMValueRef base, size_t offset, LLVMValueRef value) {
    LLVMBuildStore(e->b, value, rxj_address(e, base, offset));
}

LLVMValueRef rxj_call_function(rxj_emitter *e, LLVMValueRef function, rxj_values args) {
    return LLVMBuildCall2(e->b, LLVMGlobalGetValueType(function), function, args.at,
                          (unsigned)args.count, "");
}

static LLVMTypeRef *types_of(rxj_emitter *e, rxj_values values) {
    LLVMTypeRef *types = (LLVMTypeRef *)rxj_alloc(e->c, values.count, sizeof *types);
    for (size_t i = 0; i < values.count; i++)
        types[i] = LLVMTypeOf(values.at[i]);
    return types;
}

LLVMValueRef rxj_call_extern(rxj_emitter *e, const char *name, LLVMTypeRef result,
                             rxj_values args) {
    LLVMValueRef function = LLVMGetNamedFunction(e->module, name);
    if (!function)
        function = LLVMAddFunction(
            e->module, name,
            LLVMFunctionType(result, types_of(e, args), (unsigned)args.count, false));
    return rxj_call_function(e, function, args);
}

LLVMValueRef rxj_declare_intrinsic(rxj_emitter *e, const char *name, rxj_values overloads) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    if (!id)
        rxj_throw(e->c, rxj_error(RXJ_ERROR_INTERNAL, "this LLVM has no intrinsic %s", name));
    return LLVMGetIntrinsicDeclaration(e->module, id, types_of(e, overloads), overloads.count);
}

LLVMValueRef rxj_call_intrinsic(rxj_emitter *e, const char *name, rxj_values args) {
    rxj_values first = {args.at, args.count > 0, 0};
    return rxj_call_function(e, rxj_declare_intrinsic(e, name, first), args);
}

void rxj_try(rxj_emitter *e, LLVMValueRef status) {
    LLVMBasicBlockRef fine = rxj_new_block(e, "");
    LLVMBuildCondBr(e->b, LLVMBuildIsNull(e->b, status, ""), fine, e->failed);
    rxj_position_at(e, fine);
}

void rxj_try_at(rxj_emitter *e, LLVMValueRef status, const char *where) {
    LLVMBasicBlockRef fine = rxj_begin_if(e, LLVMBuildIsNotNull(e->b, status, ""), "locate");
    rxj_call_extern(e, "rxj_rt_locate", e->none, RXJ_VALUES(e->env, rxj_global_text(e, where)));
    LLVMBuildBr(e->b, e->failed);
    rxj_position_at(e, fine);
}

void rxj_require(rxj_emitter *e, LLVMValueRef holds, const char *where, const char *format,
                 LLVMValueRef a, LLVMValueRef b) {
    if (LLVMIsAConstantInt(holds) && LLVMConstIntGetZExtValue(holds))
        return;
    LLVMBasicBlockRef fine = rxj_begin_if(e, LLVMBuildNot(e->b, holds, ""), "refuse");
    rxj_call_extern(e, "rxj_rt_fail", e->i32,
                    RXJ_VALUES(e->env, rxj_global_text(e, where), rxj_global_text(e, format),
                               a ? a : rxj_i64(e, 0), b ? b : rxj_i64(e, 0)));
    LLVMBuildBr(e->b, e->failed);
    rxj_position_at(e, fine);
}
