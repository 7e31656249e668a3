/* Barriers, shuffles and atomics. */
#include "codegen/nvptx/nvptx.h"

static const struct atomic {
    const char *name;
    LLVMAtomicRMWBinOp of_signed, of_unsigned;
    const char *dtypes; /* those that the hardware has it for */
} atomics[] = {
    {"atomicAdd", LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpAdd,
     "int32 int64 uint32 uint64 float16 float32 float64"},
    {"atomicSub", LLVMAtomicRMWBinOpSub, LLVMAtomicRMWBinOpSub, "int32 int64 uint32 uint64"},
    {"atomicMin", LLVMAtomicRMWBinOpMin, LLVMAtomicRMWBinOpUMin, "int32 int64 uint32 uint64"},
    {"atomicMax", LLVMAtomicRMWBinOpMax, LLVMAtomicRMWBinOpUMax, "int32 int64 uint32 uint64"},
    {"atomicAnd", LLVMAtomicRMWBinOpAnd, LLVMAtomicRMWBinOpAnd, "int32 int64 uint32 uint64"},
    {"atomicOr", LLVMAtomicRMWBinOpOr, LLVMAtomicRMWBinOpOr, "int32 int64 uint32 uint64"},
    {"atomicXor", LLVMAtomicRMWBinOpXor, LLVMAtomicRMWBinOpXor, "int32 int64 uint32 uint64"},
    {"atomicInc", LLVMAtomicRMWBinOpUIncWrap, LLVMAtomicRMWBinOpUIncWrap, "uint32"},
    {"atomicDec", LLVMAtomicRMWBinOpUDecWrap, LLVMAtomicRMWBinOpUDecWrap, "uint32"},
    {"atomicExch", LLVMAtomicRMWBinOpXchg, LLVMAtomicRMWBinOpXchg,
     "int32 int64 uint32 uint64 float32 float64"},
    {"atomicCAS", .dtypes = "int32 int64 uint32 uint64"},
};

LLVMValueRef rxj_call_nvvm(rxj_emitter *e, const char *name, rxj_values args) {
    const char *full = rxj_format(e->c, "llvm.nvvm.%s", name);
    return rxj_call_function(e, rxj_declare_intrinsic(e, full, (rxj_values){0}), args);
}

LLVMValueRef rxj_special_register(rxj_emitter *e, const char *name) {
    const char *read = rxj_format(e->c, "read.ptx.sreg.%s", name);
    return LLVMBuildZExt(e->b, rxj_call_nvvm(e, read, (rxj_values){0}), e->i64, "");
}

static const struct atomic *atomic_of(rxj_emitter *e, rxj_expr *call, rxj_expr *element) {
    const struct atomic *atomic = atomics;
    while (!rxj_is(atomic->name, call->intrinsic->c_name))
        atomic++;
    if (!rxj_is_one_of(rxj_dtype_text(e->c, element->dtype), atomic->dtypes))
        rxj_fail(e->c, call->loc, "there is no %s of %s, only of: %s", atomic->name,
                 rxj_dtype_text(e->c, element->dtype), atomic->dtypes);
    if (LLVMIsAAllocaInst(rxj_get(&e->values, element->buffer->data)))
        rxj_fail(e->c, call->loc, "%s needs global or shared memory, but %s is one thread's own",
                 atomic->name, element->buffer->name);
    return atomic;
}

static LLVMValueRef emit_atomic(rxj_emitter *e, rxj_expr *call) {
    const LLVMAtomicOrdering relaxed = LLVMAtomicOrderingMonotonic;
    rxj_expr *element = rxj_pointee(call->args.at[0]);
    DLDataType dtype = element->dtype;
    const struct atomic *atomic = atomic_of(e, call, element);
    LLVMValueRef first = rxj_to_memory(e, dtype, rxj_emit_expr(e, call->args.at[1]));
    LLVMValueRef second = call->args.count > 2 ? rxj_emit_expr(e, call->args.at[2]) : NULL;
    LLVMAtomicRMWBinOp op = dtype.code == kDLInt ? atomic->of_signed : atomic->of_unsigned;
    if (rxj_is_float(dtype) && op == LLVMAtomicRMWBinOpAdd)
        op = LLVMAtomicRMWBinOpFAdd;
    rxj_element_access access = rxj_begin_access(e, element);
    LLVMValueRef old =
        second ? LLVMBuildExtractValue(e->b,
                                       LLVMBuildAtomicCmpXchg(e->b, access.address, first, second,
                                                              relaxed, relaxed, false),
                                       0, "")
               : LLVMBuildAtomicRMW(e->b, op, access.address, first, relaxed, false);
    return rxj_from_memory(e, dtype, rxj_end_access(e, access, old));
}

static LLVMValueRef emit_word(rxj_emitter *e, rxj_expr *call, size_t position) {
    rxj_expr *arg = call->args.at[position];
    if (!rxj_is_integer(arg->dtype) || arg->dtype.lanes > 1)
        rxj_fail(e->c, call->loc, "argument %zu of %s must be an integer", position + 1,
                 call->intrinsic->name);
    return rxj_emit_expr(e, rxj_cast(e->c, RXJ_INT32, arg));
}

/* PTX's last operand: the mask of the bits that tell a segment, and the last lane to read from. */
static LLVMValueRef segment_of(rxj_emitter *e, rxj_expr *call) {
    rxj_expr *given = call->args.at[3];
    if (given->kind == RXJ_INT && (given->integer < 1 || given->integer > RXJ_WARP_THREADS ||
                                   (given->integer & (given->integer - 1))))
        rxj_fail(e->c, call->loc, "a shuffle's width must be a power of two, up to %d",
                 RXJ_WARP_THREADS);
    LLVMValueRef outside =
        LLVMBuildSub(e->b, rxj_i32(e, RXJ_WARP_THREADS), emit_word(e, call, 3), "");
    return LLVMBuildOr(e->b, LLVMBuildShl(e->b, outside, rxj_i32(e, 8), ""),
                       rxj_i32(e, rxj_is(call->intrinsic->c_name, "up") ? 0 : RXJ_WARP_THREADS - 1),
                       "");
}

/* A value of any type goes as words of 32 bits. */
static LLVMValueRef emit_shuffle(rxj_emitter *e, rxj_expr *call) {
    if (!rxj_is_number(call->dtype))
        rxj_fail(e->c, call->loc, "only numbers can be shuffled");
    unsigned bits = (unsigned)call->dtype.bits * call->dtype.lanes, count = (bits + 31) / 32;
    LLVMTypeRef exact = LLVMIntTypeInContext(e->unit->llvm, bits),
                padded = LLVMIntTypeInContext(e->unit->llvm, count * 32);
    LLVMValueRef mask = emit_word(e, call, 0),
                 value = rxj_to_memory(e, call->dtype, rxj_emit_expr(e, call->args.at[1])),
                 lane = emit_word(e, call, 2), segment = segment_of(e, call);
    LLVMValueRef words =
        LLVMBuildZExtOrBitCast(e->b, LLVMBuildBitCast(e->b, value, exact, ""), padded, "");
    words = LLVMBuildBitCast(e->b, words, LLVMVectorType(e->i32, count), "");
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef word = LLVMBuildExtractElement(e->b, words, rxj_i32(e, i), "");
        word = rxj_call_nvvm(e, rxj_format(e->c, "shfl.sync.%s.i32", call->intrinsic->c_name),
                             RXJ_VALUES(mask, word, lane, segment));
        words = LLVMBuildInsertElement(e->b, words, word, rxj_i32(e, i), "");
    }
    words = LLVMBuildTruncOrBitCast(e->b, LLVMBuildBitCast(e->b, words, padded, ""), exact, "");
    return rxj_from_memory(e, call->dtype, LLVMBuildBitCast(e->b, words, LLVMTypeOf(value), ""));
}

static LLVMValueRef round_to_tf32(rxj_emitter *e, LLVMValueRef value) {
    return LLVMBuildBitCast(e->b, rxj_call_nvvm(e, "f2tf32.rna", RXJ_VALUES(value)),
                            LLVMTypeOf(value), "");
}

LLVMValueRef rxj_emit_device_intrinsic(rxj_emitter *e, rxj_expr *call) {
    if (e->module != e->unit->device)
        rxj_fail(e->c, call->loc, "%s can be compiled only for a GPU's threads",
                 call->intrinsic->name);
    switch (call->intrinsic->id) {
    case RXJ_ATOMIC: return emit_atomic(e, call);
    case RXJ_SHUFFLE: return emit_shuffle(e, call);
    case RXJ_ACTIVE_MASK: return rxj_call_nvvm(e, "activemask", (rxj_values){0});
    case RXJ_TO_TF32: return round_to_tf32(e, rxj_emit_expr(e, call->args.at[0]));
    case RXJ_COMMIT_COPIES: rxj_call_nvvm(e, "cp.async.commit.group", (rxj_values){0}); break;
    case RXJ_AWAIT_COPIES:
        rxj_call_nvvm(e, "cp.async.wait.group", RXJ_VALUES(emit_word(e, call, 0)));
        break;
    case RXJ_BARRIER: rxj_emit_barrier(e); break;
    case RXJ_WARP_BARRIER: rxj_call_nvvm(e, "bar.warp.sync", RXJ_VALUES(rxj_i32(e, -1))); break;
    case RXJ_FENCE: rxj_call_nvvm(e, "membar.gl", (rxj_values){0}); break;
    default: rxj_emit_matrix_call(e, call);
    }
    return LLVMConstNull(e->ptr);
}
