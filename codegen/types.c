/* How each dtype is held in registers and in memory. */
#include "codegen/emitter.h"

enum { MAX_LANES = 256 };

static LLVMTypeRef with_lanes(LLVMTypeRef element, unsigned lanes) {
    return lanes > 1 ? LLVMVectorType(element, lanes) : element;
}

static unsigned lanes_of_type(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

static LLVMTypeRef element_of(LLVMTypeRef type) {
    return lanes_of_type(type) > 1 ? LLVMGetElementType(type) : type;
}

LLVMTypeRef rxj_with_lanes_of(LLVMTypeRef element, LLVMValueRef lanes_of) {
    return with_lanes(element, lanes_of_type(LLVMTypeOf(lanes_of)));
}

static LLVMValueRef splat(LLVMTypeRef type, LLVMValueRef element) {
    LLVMValueRef elements[MAX_LANES];
    unsigned lanes = lanes_of_type(type);
    for (unsigned i = 0; i < lanes; i++)
        elements[i] = element;
    return lanes > 1 ? LLVMConstVector(elements, lanes) : element;
}

LLVMValueRef rxj_splat_int(LLVMTypeRef type, int64_t value) {
    unsigned spare = 64 - LLVMGetIntTypeWidth(element_of(type));
    return splat(type, LLVMConstInt(element_of(type), (uint64_t)value << spare >> spare, false));
}

LLVMValueRef rxj_splat_real(LLVMTypeRef type, double value) {
    return splat(type, LLVMConstReal(element_of(type), value));
}

LLVMTypeRef rxj_register_type(const rxj_emitter *e, DLDataType dtype) {
    LLVMContextRef llvm = e->unit->llvm;
    if (!rxj_is_number(dtype))
        return e->ptr;
    if (rxj_is_float(dtype))
        return with_lanes(dtype.bits == 64 ? LLVMDoubleTypeInContext(llvm)
                                           : LLVMFloatTypeInContext(llvm),
                          dtype.lanes);
    return with_lanes(LLVMIntTypeInContext(llvm, rxj_is_bool(dtype) ? 1 : dtype.bits), dtype.lanes);
}

/* bfloat16 is plain bits, so that no conversion needs a library. */
LLVMTypeRef rxj_memory_type(const rxj_emitter *e, DLDataType dtype) {
    if (dtype.code == kDLFloat && dtype.bits == 16)
        return with_lanes(LLVMHalfTypeInContext(e->unit->llvm), dtype.lanes);
    if (dtype.code == kDLBfloat || rxj_is_bool(dtype))
        return with_lanes(LLVMIntTypeInContext(e->unit->llvm, dtype.bits), dtype.lanes);
    return rxj_register_type(e, dtype);
}

LLVMValueRef rxj_from_memory(rxj_emitter *e, DLDataType dtype, LLVMValueRef value) {
    LLVMTypeRef type = rxj_register_type(e, dtype), words = rxj_with_lanes_of(e->i32, value);
    if (rxj_is_bool(dtype))
        return LLVMBuildIsNotNull(e->b, value, "");
    if (dtype.code != kDLBfloat)
        return rxj_is_float(dtype) ? LLVMBuildFPCast(e->b, value, type, "") : value;
    return LLVMBuildBitCast(
        e->b,
        LLVMBuildShl(e->b, LLVMBuildZExt(e->b, value, words, ""), rxj_splat_int(words, 16), ""),
        type, "");
}

/* To the nearest, ties to even. A NaN is made quiet, so that it cannot round to an infinity. */
static LLVMValueRef to_bfloat16(rxj_emitter *e, LLVMValueRef value, LLVMTypeRef type) {
    LLVMTypeRef words = rxj_with_lanes_of(e->i32, value);
    LLVMValueRef bits = LLVMBuildBitCast(e->b, value, words, ""),
                 sixteen = rxj_splat_int(words, 16);
    LLVMValueRef is_odd =
        LLVMBuildAnd(e->b, LLVMBuildLShr(e->b, bits, sixteen, ""), rxj_splat_int(words, 1), "");
    LLVMValueRef rounded =
        LLVMBuildAdd(e->b, LLVMBuildAdd(e->b, bits, is_odd, ""), rxj_splat_int(words, 0x7FFF), "");
    LLVMValueRef quiet = LLVMBuildOr(e->b, bits, rxj_splat_int(words, 0x400000), "");
    bits = LLVMBuildSelect(e->b, LLVMBuildFCmp(e->b, LLVMRealUNO, value, value, ""), quiet, rounded,
                           "");
    return LLVMBuildTrunc(e->b, LLVMBuildLShr(e->b, bits, sixteen, ""), type, "");
}

LLVMValueRef rxj_to_memory(rxj_emitter *e, DLDataType dtype, LLVMValueRef value) {
    LLVMTypeRef type = rxj_memory_type(e, dtype);
    if (rxj_is_bool(dtype))
        return LLVMBuildZExt(e->b, value, type, "");
    if (dtype.code == kDLBfloat)
        return to_bfloat16(e, value, type);
    return rxj_is_float(dtype) ? LLVMBuildFPCast(e->b, value, type, "") : value;
}

LLVMValueRef rxj_narrow(rxj_emitter *e, DLDataType dtype, LLVMValueRef value) {
    return dtype.bits == 16 ? rxj_from_memory(e, dtype, rxj_to_memory(e, dtype, value)) : value;
}
