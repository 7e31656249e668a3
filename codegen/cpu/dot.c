/* Dot products of the elements in two words. Where the CPU has no instruction for one, or none for
 * so many lanes, plain arithmetic gives the same result. */
#include "codegen/emitter.h"
#include "schedule/machine.h"

typedef struct dot {
    rxj_intrinsic_id id;
    unsigned needs;
    const char *names[3]; /* for 4, 8 and 16 lanes */
    bool is_overloaded;   /* on the sum's type and the elements' */
} dot;

static const dot instructions[] = {
    {RXJ_DOT_I16,
     RXJ_PMADDWD,
     {"llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx512.pmaddw.d.512"}},
    {RXJ_DOT_U8_HALVES,
     RXJ_PMADDUBSW,
     {"llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.avx2.pmadd.ub.sw",
      "llvm.x86.avx512.pmaddubs.w.512"}},
    {RXJ_DOT_U8,
     RXJ_VPDPBUSD,
     {"llvm.x86.avx512.vpdpbusd.128", "llvm.x86.avx512.vpdpbusd.256",
      "llvm.x86.avx512.vpdpbusd.512"}},
    {RXJ_DOT_BF16,
     RXJ_VDPBF16PS,
     {"llvm.x86.avx512bf16.dpbf16ps.128", "llvm.x86.avx512bf16.dpbf16ps.256",
      "llvm.x86.avx512bf16.dpbf16ps.512"}},
    {RXJ_DOT_I8, RXJ_SDOT, {"llvm.aarch64.neon.sdot"}, true},
    {RXJ_DOT_BF16, RXJ_BFDOT, {"llvm.aarch64.neon.bfdot"}, true},
};

static unsigned lanes_of(LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

static LLVMTypeRef integers(rxj_emitter *e, unsigned bits, unsigned lanes) {
    return LLVMVectorType(LLVMIntTypeInContext(e->unit->llvm, bits), lanes);
}

static LLVMValueRef as_integers(rxj_emitter *e, LLVMValueRef words, unsigned bits) {
    return LLVMBuildBitCast(e->b, words, integers(e, bits, lanes_of(words) * 32 / bits), "");
}

static LLVMValueRef add_halves(rxj_emitter *e, LLVMValueRef sum, LLVMValueRef halves) {
    return LLVMBuildBitCast(e->b, LLVMBuildAdd(e->b, as_integers(e, sum, 16), halves, ""),
                            LLVMTypeOf(sum), "");
}

/* ---- By instruction ---- */

/* Versions of LLVM differ in the types that they give the words. */
static LLVMValueRef by_instruction(rxj_emitter *e, const dot *row, const char *name, LLVMValueRef a,
                                   LLVMValueRef b, LLVMValueRef sum) {
    LLVMTypeRef bfloats = LLVMVectorType(LLVMBFloatTypeInContext(e->unit->llvm), 2 * lanes_of(a));
    LLVMValueRef elements = row->id == RXJ_DOT_BF16 ? LLVMGetPoison(bfloats) : as_integers(e, a, 8);
    LLVMValueRef function = rxj_declare_intrinsic(
        e, name, row->is_overloaded ? RXJ_VALUES(sum, elements) : (rxj_values){0});
    unsigned first = LLVMCountParams(function) - 2;
    LLVMValueRef args[] = {
        sum, LLVMBuildBitCast(e->b, b, LLVMTypeOf(LLVMGetParam(function, first)), ""),
        LLVMBuildBitCast(e->b, a, LLVMTypeOf(LLVMGetParam(function, first + 1)), "")};
    LLVMValueRef result =
        rxj_call_function(e, function, (rxj_values){args + 1 - first, first + 2, 0});
    if (first)
        return result;
    return row->id == RXJ_DOT_U8_HALVES ? add_halves(e, sum, result)
                                        : LLVMBuildAdd(e->b, sum, result, "");
}

/* ---- By plain arithmetic ---- */

static LLVMValueRef every_other(rxj_emitter *e, LLVMValueRef vector, unsigned first) {
    rxj_values picks = {0};
    for (unsigned lane = first; lane < lanes_of(vector); lane += 2)
        RXJ_PUSH(e->c, picks, rxj_i32(e, lane));
    return LLVMBuildShuffleVector(e->b, vector, vector,
                                  LLVMConstVector(picks.at, (unsigned)picks.count), "");
}

static LLVMValueRef widened(rxj_emitter *e, LLVMValueRef vector, unsigned bits, bool is_signed) {
    return LLVMBuildIntCast2(e->b, vector, integers(e, bits, lanes_of(vector)), is_signed, "");
}

static LLVMValueRef add_neighbours(rxj_emitter *e, LLVMValueRef vector) {
    return LLVMBuildAdd(e->b, every_other(e, vector, 0), every_other(e, vector, 1), "");
}

static LLVMValueRef by_integers(rxj_emitter *e, rxj_intrinsic_id id, LLVMValueRef a, LLVMValueRef b,
                                LLVMValueRef sum) {
    unsigned bits = id == RXJ_DOT_I16 ? 16 : 8;
    bool is_signed = id == RXJ_DOT_I16 || id == RXJ_DOT_I8;
    LLVMValueRef products =
        LLVMBuildMul(e->b, widened(e, as_integers(e, a, bits), 2 * bits, true),
                     widened(e, as_integers(e, b, bits), 2 * bits, is_signed), "");
    if (id == RXJ_DOT_U8_HALVES)
        return add_halves(e, sum,
                          rxj_call_intrinsic(e, "llvm.sadd.sat",
                                             RXJ_VALUES(every_other(e, products, 0),
                                                        every_other(e, products, 1))));
    for (products = widened(e, products, 32, true); lanes_of(products) > lanes_of(sum);)
        products = add_neighbours(e, products);
    return LLVMBuildAdd(e->b, sum, LLVMBuildBitCast(e->b, products, LLVMTypeOf(sum), ""), "");
}

static LLVMValueRef bfloat_in(rxj_emitter *e, LLVMValueRef word, bool is_high, LLVMTypeRef type) {
    LLVMValueRef bits = is_high
                            ? LLVMBuildAnd(e->b, word, rxj_splat_int(LLVMTypeOf(word), -65536), "")
                            : LLVMBuildShl(e->b, word, rxj_splat_int(LLVMTypeOf(word), 16), "");
    return LLVMBuildBitCast(e->b, bits, type, "");
}

static LLVMValueRef by_floats(rxj_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef sum) {
    for (int half = 2; half-- > 0;)
        sum = rxj_call_intrinsic(e, "llvm.fmuladd",
                                 RXJ_VALUES(bfloat_in(e, a, half, LLVMTypeOf(sum)),
                                            bfloat_in(e, b, half, LLVMTypeOf(sum)), sum));
    return sum;
}

LLVMValueRef rxj_emit_dot(rxj_emitter *e, rxj_expr *call) {
    rxj_intrinsic_id id = call->intrinsic->id;
    unsigned lanes = call->dtype.lanes;
    LLVMValueRef a = rxj_emit_expr(e, call->args.at[0]);
    if (id == RXJ_WIDEN_PAIR) {
        LLVMValueRef bytes = LLVMBuildBitCast(e->b, a, integers(e, 8, 2 * lanes), "");
        return LLVMBuildBitCast(e->b, widened(e, bytes, 16, true),
                                rxj_register_type(e, call->dtype), "");
    }
    LLVMValueRef b = rxj_emit_expr(e, call->args.at[1]), sum = rxj_emit_expr(e, call->args.at[2]);
    bool is_native = e->module == e->unit->host && lanes <= e->unit->vector_bytes / 4;
    for (const dot *row = instructions; row < instructions + RXJ_COUNT(instructions); row++)
        for (size_t i = 0; is_native && i < RXJ_COUNT(row->names); i++)
            if (row->id == id && (row->needs & e->unit->dots) && lanes == 4U << i)
                return by_instruction(e, row, row->names[i], a, b, sum);
    return id == RXJ_DOT_BF16 ? by_floats(e, a, b, sum) : by_integers(e, id, a, b, sum);
}
