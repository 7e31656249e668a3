/* libm's functions. On the CPU the common float32 ones are inline, so that they stay in vectors;
 * they are within 4 units in the last place, and keep NaN and infinity. The coefficients are
 * minimax fits over the ranges named, with the highest power first. On CUDA, libdevice has them
 * all. */
#include "codegen/emitter.h"

#include <math.h>

#define POLYNOMIAL(e, x, ...)                                                                      \
    polynomial(e, x, (const double[]){__VA_ARGS__}, RXJ_COUNT(((const double[]){__VA_ARGS__})))

/* ln 2 in two parts, of which the first times a small integer is exact. */
static const double ln2_high = 0.693359375, ln2_low = -2.12194440e-4;

static LLVMValueRef constant(LLVMValueRef like, double value) {
    return rxj_splat_real(LLVMTypeOf(like), value);
}

static LLVMValueRef times(rxj_emitter *e, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFMul(e->b, a, b, "");
}

/* a * b + c */
static LLVMValueRef madd(rxj_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    return rxj_call_intrinsic(e, "llvm.fmuladd", RXJ_VALUES(a, b, c));
}

static LLVMValueRef polynomial(rxj_emitter *e, LLVMValueRef x, const double *coefficients,
                               size_t count) {
    LLVMValueRef sum = constant(x, coefficients[0]);
    for (size_t i = 1; i < count; i++)
        sum = madd(e, sum, x, constant(x, coefficients[i]));
    return sum;
}

/* `a` where `x` compares so with `limit`, which a NaN never does; else `b`. */
static LLVMValueRef where(rxj_emitter *e, LLVMValueRef x, LLVMRealPredicate compares, double limit,
                          LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildSelect(e->b, LLVMBuildFCmp(e->b, compares, x, constant(x, limit), ""), a, b,
                           "");
}

static LLVMValueRef at_most(rxj_emitter *e, LLVMValueRef x, double limit) {
    return where(e, x, LLVMRealOGT, limit, constant(x, limit), x);
}

static LLVMValueRef bits_of(rxj_emitter *e, LLVMValueRef x) {
    return LLVMBuildBitCast(e->b, x, rxj_with_lanes_of(e->i32, x), "");
}

static LLVMValueRef on_bits(rxj_emitter *e, LLVMOpcode op, LLVMValueRef bits, int64_t operand) {
    return LLVMBuildBinOp(e->b, op, bits, rxj_splat_int(LLVMTypeOf(bits), operand), "");
}

static LLVMValueRef power_of_two(rxj_emitter *e, LLVMValueRef exponent, LLVMValueRef like) {
    return LLVMBuildBitCast(e->b, on_bits(e, LLVMShl, on_bits(e, LLVMAdd, exponent, 127), 23),
                            LLVMTypeOf(like), "");
}

/* e^x = 2^n e^r, with |r| at most ln 2 / 2. The power is applied in two halves, so that overflow
 * and subnormal results come out of the multiplication by themselves. */
static LLVMValueRef inline_exp(rxj_emitter *e, LLVMValueRef given) {
    const double rounder = 0x1.8p23; /* adding this leaves an integer in the low bits */
    /* Far below, the result is set to 0, since computing an underflow is slow on some cores. */
    LLVMValueRef zero = constant(given, 0),
                 x = where(e, given, LLVMRealOLT, -104, zero, at_most(e, given, 89));
    LLVMValueRef shifted = madd(e, x, constant(x, M_LOG2E), constant(x, rounder));
    LLVMValueRef n = LLVMBuildFSub(e->b, shifted, constant(x, rounder), "");
    LLVMValueRef r = madd(e, n, constant(x, -ln2_low), madd(e, n, constant(x, -ln2_high), x));
    LLVMValueRef y =
        POLYNOMIAL(e, r, 0.00138152647, 0.00836872775, 0.0416683815, 0.166665211, 0.49999994, 1, 1);
    LLVMValueRef whole =
        LLVMBuildSub(e->b, bits_of(e, shifted), bits_of(e, constant(x, rounder)), "");
    LLVMValueRef half = on_bits(e, LLVMAShr, whole, 1), rest = LLVMBuildSub(e->b, whole, half, "");
    y = times(e, times(e, y, power_of_two(e, half, x)), power_of_two(e, rest, x));
    return where(e, given, LLVMRealOLT, -104, zero, y);
}

/* The same in half the instructions, for x from -88 to 88. It is 0 from -87.7 down, and its error
 * is small only beside 1 or near 0. */
static LLVMValueRef quick_exp(rxj_emitter *e, LLVMValueRef x) {
    const double biased_rounder = 0x1.8p23 + 127;
    LLVMValueRef shifted = madd(e, x, constant(x, M_LOG2E), constant(x, biased_rounder));
    LLVMValueRef n = LLVMBuildFSub(e->b, shifted, constant(x, biased_rounder), "");
    LLVMValueRef y = POLYNOMIAL(e, madd(e, n, constant(x, -M_LN2), x), 0.00829028338, 0.0418980978,
                                0.166676372, 0.499991477, 0.999999702, 1);
    LLVMValueRef power = on_bits(e, LLVMShl, bits_of(e, shifted), 23);
    return times(e, y, LLVMBuildBitCast(e->b, power, LLVMTypeOf(x), ""));
}

static LLVMValueRef at_least(rxj_emitter *e, LLVMValueRef x, double for_nans_too) {
    return where(e, x, LLVMRealOGT, for_nans_too, x, constant(x, for_nans_too));
}

static LLVMValueRef inline_decay(rxj_emitter *e, LLVMValueRef x) {
    return quick_exp(e, at_least(e, x, -88));
}

/* x = 2^n (1 + f), with 1 + f from the root of 1/2 to that of 2. */
static LLVMValueRef inline_log(rxj_emitter *e, LLVMValueRef x) {
    const int64_t root_of_half = 0x3F3504F3;
    LLVMValueRef normal = where(e, x, LLVMRealOLT, 0x1p-126, times(e, x, constant(x, 0x1p23)), x);
    LLVMValueRef bits = on_bits(e, LLVMSub, bits_of(e, normal), root_of_half);
    LLVMValueRef n = LLVMBuildSIToFP(e->b, on_bits(e, LLVMAShr, bits, 23), LLVMTypeOf(x), "");
    n = where(e, x, LLVMRealOLT, 0x1p-126, LLVMBuildFSub(e->b, n, constant(x, 23), ""), n);
    bits = on_bits(e, LLVMAdd, on_bits(e, LLVMAnd, bits, 0x7FFFFF), root_of_half);
    LLVMValueRef f =
        LLVMBuildFSub(e->b, LLVMBuildBitCast(e->b, bits, LLVMTypeOf(x), ""), constant(x, 1), "");
    LLVMValueRef y = POLYNOMIAL(e, f, -0.0762210861, 0.129046902, -0.132429764, 0.141817793,
                                -0.166090772, 0.200019762, -0.250015825, 0.333333254, -0.499999881);
    y = madd(e, n, constant(x, ln2_high),
             madd(e, n, constant(x, ln2_low), madd(e, times(e, f, f), y, f)));
    y = where(e, x, LLVMRealOLT, (double)INFINITY, y, x);
    y = where(e, x, LLVMRealOLT, 0, constant(x, (double)NAN), y);
    return where(e, x, LLVMRealOEQ, 0, constant(x, -(double)INFINITY), y);
}

/* A polynomial up to 0.625, and 1 - 2 / (e^2x + 1) beyond. */
static LLVMValueRef inline_tanh(rxj_emitter *e, LLVMValueRef x) {
    LLVMValueRef size = rxj_call_intrinsic(e, "llvm.fabs", RXJ_VALUES(x)), square = times(e, x, x),
                 one = constant(x, 1);
    LLVMValueRef bend = POLYNOMIAL(e, square, -0.0057170447, 0.0206505861, -0.0537434965,
                                   0.133314908, -0.333332837);
    LLVMValueRef near = madd(e, times(e, size, square), bend, size);
    LLVMValueRef growth = quick_exp(e, times(e, at_most(e, size, 10), constant(x, 2)));
    LLVMValueRef far = LLVMBuildFSub(
        e->b, one, LLVMBuildFDiv(e->b, constant(x, 2), LLVMBuildFAdd(e->b, growth, one, ""), ""),
        "");
    return rxj_call_intrinsic(e, "llvm.copysign",
                              RXJ_VALUES(where(e, size, LLVMRealOLT, 0.625, near, far), x));
}

/* A polynomial up to 1. From there to 4, past which it rounds to 1, the logarithm of 1 - erf is
 * one. */
static LLVMValueRef inline_erf(rxj_emitter *e, LLVMValueRef x) {
    LLVMValueRef size = at_most(e, rxj_call_intrinsic(e, "llvm.fabs", RXJ_VALUES(x)), 4);
    LLVMValueRef near =
        times(e, size,
              POLYNOMIAL(e, times(e, size, size), 7.85386073e-05, -0.000801019371, 0.00518832775,
                         -0.0268538129, 0.112835854, -0.37612626, 1.12837911));
    LLVMValueRef tail = quick_exp(e, POLYNOMIAL(e, size, -1.80487968e-05, 0.000394478819,
                                                -0.00395368552, 0.0244837161, -0.107197948,
                                                -0.634421229, -1.12893784, 4.50823718e-05));
    LLVMValueRef far = LLVMBuildFSub(e->b, constant(x, 1), tail, "");
    return rxj_call_intrinsic(e, "llvm.copysign",
                              RXJ_VALUES(where(e, size, LLVMRealOLT, 1, near, far), x));
}

static const struct {
    const char *name;
    LLVMValueRef (*emit)(rxj_emitter *, LLVMValueRef);
} inlined[] = {{"exp", inline_exp},
               {"decay", inline_decay},
               {"log", inline_log},
               {"tanh", inline_tanh},
               {"erf", inline_erf}};

static LLVMValueRef call_for_each_lane(rxj_emitter *e, const char *symbol, rxj_values args) {
    LLVMTypeRef type = LLVMTypeOf(args.at[0]);
    if (LLVMGetTypeKind(type) != LLVMVectorTypeKind)
        return rxj_call_extern(e, symbol, type, args);
    LLVMValueRef result = LLVMGetPoison(type);
    for (unsigned lane = 0; lane < LLVMGetVectorSize(type); lane++) {
        LLVMValueRef scalars[2] = {0};
        for (size_t i = 0; i < args.count && i < RXJ_COUNT(scalars); i++)
            scalars[i] = LLVMBuildExtractElement(e->b, args.at[i], rxj_i32(e, lane), "");
        LLVMValueRef one = rxj_call_extern(e, symbol, LLVMGetElementType(type),
                                           (rxj_values){scalars, args.count, 0});
        result = LLVMBuildInsertElement(e->b, result, one, rxj_i32(e, lane), "");
    }
    return result;
}

LLVMValueRef rxj_emit_math(rxj_emitter *e, const char *name, rxj_values args) {
    LLVMValueRef x = args.at[0];
    bool is_single = LLVMTypeOf(x) == rxj_with_lanes_of(LLVMFloatTypeInContext(e->unit->llvm), x);
    bool on_device = e->module == e->unit->device;
    if (rxj_is_one_of(name, "sqrt floor ceil trunc nearbyint copysign")) /* single instructions */
        return rxj_call_intrinsic(e, rxj_format(e->c, "llvm.%s", name), args);
    if (rxj_is(name, "pow") && args.at[1] == constant(x, 2))
        return times(e, x, x);
    if (rxj_is(name, "pow") && args.at[1] == constant(x, 3))
        return times(e, times(e, x, x), x);
    for (size_t i = 0; is_single && !on_device && i < RXJ_COUNT(inlined); i++)
        if (rxj_is(name, inlined[i].name))
            return inlined[i].emit(e, x);
    if (rxj_is(name, "decay"))
        return at_least(e, rxj_emit_math(e, "exp", args), 0);
    return call_for_each_lane(
        e, rxj_format(e->c, "%s%s%s", on_device ? "__nv_" : "", name, is_single ? "f" : ""), args);
}
