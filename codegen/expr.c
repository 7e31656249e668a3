/* Scalar and vector arithmetic, the same for kernels and for the shapes of host code. */
#include "codegen/emitter.h"
#include "ir/arith.h"
#include "ir/constant.h"

typedef struct predicates {
    LLVMIntPredicate of_signed, of_unsigned;
    LLVMRealPredicate of_reals;
} predicates;

static predicates predicates_of(rxj_expr_kind comparison) {
    switch (comparison) {
    case RXJ_EQ: return (predicates){LLVMIntEQ, LLVMIntEQ, LLVMRealOEQ};
    case RXJ_NE: return (predicates){LLVMIntNE, LLVMIntNE, LLVMRealUNE};
    case RXJ_LT: return (predicates){LLVMIntSLT, LLVMIntULT, LLVMRealOLT};
    case RXJ_LE: return (predicates){LLVMIntSLE, LLVMIntULE, LLVMRealOLE};
    case RXJ_GT: return (predicates){LLVMIntSGT, LLVMIntUGT, LLVMRealOGT};
    default: return (predicates){LLVMIntSGE, LLVMIntUGE, LLVMRealOGE};
    }
}

void rxj_set_value(rxj_emitter *e, rxj_var *var, LLVMValueRef value) {
    size_t named = 0;
    LLVMGetValueName2(value, &named);
    if (!named && !LLVMIsConstant(value))
        LLVMSetValueName2(value, var->name, strlen(var->name));
    rxj_put(e->c, &e->values, var, value);
}

LLVMValueRef rxj_allow_fma(LLVMValueRef operation) {
    if (LLVMIsAInstruction(operation) && LLVMCanValueUseFastMathFlags(operation))
        LLVMSetFastMathFlags(operation, LLVMFastMathAllowContract);
    return operation;
}

static LLVMValueRef compare(rxj_emitter *e, rxj_expr_kind kind, DLDataType dtype, LLVMValueRef a,
                            LLVMValueRef b) {
    predicates p = predicates_of(kind);
    if (rxj_is_float(dtype))
        return LLVMBuildFCmp(e->b, p.of_reals, a, b, "");
    return LLVMBuildICmp(e->b, dtype.code == kDLInt ? p.of_signed : p.of_unsigned, a, b, "");
}

static LLVMValueRef real_arithmetic(rxj_emitter *e, rxj_expr_kind kind, LLVMValueRef a,
                                    LLVMValueRef b) {
    switch (kind) {
    case RXJ_ADD: return rxj_allow_fma(LLVMBuildFAdd(e->b, a, b, ""));
    case RXJ_SUB: return rxj_allow_fma(LLVMBuildFSub(e->b, a, b, ""));
    case RXJ_MUL: return rxj_allow_fma(LLVMBuildFMul(e->b, a, b, ""));
    case RXJ_DIV: return rxj_allow_fma(LLVMBuildFDiv(e->b, a, b, "")); /* it may become a product */
    case RXJ_MOD: return rxj_emit_math(e, "fmod", RXJ_VALUES(a, b));
    default: break;
    }
    LLVMValueRef floor = rxj_emit_math(e, "floor", RXJ_VALUES(LLVMBuildFDiv(e->b, a, b, "")));
    return kind == RXJ_FLOOR_DIV ? floor
                                 : LLVMBuildFSub(e->b, a, LLVMBuildFMul(e->b, floor, b, ""), "");
}

static rxj_interval bounds_of(const rxj_emitter *e, rxj_expr *expr) {
    return rxj_bounds(expr->kind == RXJ_BROADCAST ? expr->args.at[0] : expr, &e->limits);
}

static LLVMValueRef signed_division(rxj_emitter *e, rxj_expr *expr, LLVMValueRef a,
                                    LLVMValueRef b) {
    LLVMTypeRef type = LLVMTypeOf(a);
    LLVMValueRef zero = LLVMConstNull(type), one = rxj_splat_int(type, 1);
    if (bounds_of(e, expr->args.at[1]).low < 0) { /* the least integer over -1 would trap */
        LLVMValueRef negates = LLVMBuildICmp(e->b, LLVMIntEQ, b, rxj_splat_int(type, -1), "");
        a = LLVMBuildSelect(e->b, negates, LLVMBuildNeg(e->b, a, ""), a, "");
        b = LLVMBuildSelect(e->b, negates, one, b, "");
    }
    LLVMValueRef quotient = LLVMBuildSDiv(e->b, a, b, "");
    LLVMValueRef remainder = LLVMBuildSub(e->b, a, LLVMBuildMul(e->b, quotient, b, ""), "");
    if (expr->kind == RXJ_DIV || expr->kind == RXJ_MOD)
        return expr->kind == RXJ_DIV ? quotient : remainder;
    LLVMValueRef signs_differ =
        LLVMBuildICmp(e->b, LLVMIntSLT, LLVMBuildXor(e->b, remainder, b, ""), zero, "");
    LLVMValueRef rounded_up =
        LLVMBuildAnd(e->b, signs_differ, LLVMBuildIsNotNull(e->b, remainder, ""), "");
    if (expr->kind == RXJ_FLOOR_DIV)
        return LLVMBuildSelect(e->b, rounded_up, LLVMBuildSub(e->b, quotient, one, ""), quotient,
                               "");
    return LLVMBuildSelect(e->b, rounded_up, LLVMBuildAdd(e->b, remainder, b, ""), remainder, "");
}

static LLVMValueRef integer_division(rxj_emitter *e, rxj_expr *expr, LLVMValueRef a,
                                     LLVMValueRef b) {
    rxj_interval divisor = bounds_of(e, expr->args.at[1]);
    bool wants_quotient = expr->kind == RXJ_DIV || expr->kind == RXJ_FLOOR_DIV;
    if (divisor.low <= 0 && divisor.high >= 0) {
        LLVMValueRef is_zero = LLVMBuildIsNull(e->b, b, "");
        rxj_fault_if(e, is_zero, expr->loc, "an integer is divided by zero");
        if (e->has_faulted) /* the thread goes on */
            b = LLVMBuildSelect(e->b, is_zero, rxj_splat_int(LLVMTypeOf(b), 1), b, "");
    }
    if (expr->dtype.code != kDLInt || (divisor.low >= 0 && bounds_of(e, expr->args.at[0]).low >= 0))
        return (wants_quotient ? LLVMBuildUDiv : LLVMBuildURem)(e->b, a, b, "");
    bool is_shift =
        divisor.low == divisor.high && divisor.low > 0 && !(divisor.low & (divisor.low - 1));
    if (is_shift && expr->kind == RXJ_FLOOR_DIV)
        return LLVMBuildAShr(
            e->b, a, rxj_splat_int(LLVMTypeOf(a), __builtin_ctzll((uint64_t)divisor.low)), "");
    if (is_shift && expr->kind == RXJ_FLOOR_MOD)
        return LLVMBuildAnd(e->b, a, rxj_splat_int(LLVMTypeOf(a), divisor.low - 1), "");
    return signed_division(e, expr, a, b);
}

/* A kernel's integers wrap. Host code's are sizes, and must not. */
static LLVMValueRef integer_arithmetic(rxj_emitter *e, rxj_expr *expr, LLVMValueRef a,
                                       LLVMValueRef b) {
    if (rxj_kind_is(expr->kind, RXJ_DIVISION))
        return integer_division(e, expr, a, b);
    LLVMOpcode wrapping = expr->kind == RXJ_ADD   ? LLVMAdd
                          : expr->kind == RXJ_SUB ? LLVMSub
                                                  : LLVMMul;
    const char *checked = expr->kind == RXJ_ADD   ? "llvm.sadd.with.overflow"
                          : expr->kind == RXJ_SUB ? "llvm.ssub.with.overflow"
                                                  : "llvm.smul.with.overflow";
    bool is_size = e->failed && rxj_dtype_equal(expr->dtype, RXJ_INT64);
    rxj_interval range = is_size ? bounds_of(e, expr) : (rxj_interval){0};
    if (range.low > INT64_MIN && range.high < INT64_MAX)
        return LLVMBuildBinOp(e->b, wrapping, a, b, "");
    LLVMValueRef outcome = rxj_call_intrinsic(e, checked, RXJ_VALUES(a, b));
    rxj_fault_if(e, LLVMBuildExtractValue(e->b, outcome, 1, ""),
                 e->binding_loc ? e->binding_loc : expr->loc, "a size overflows 64 bits");
    return LLVMBuildExtractValue(e->b, outcome, 0, "");
}

static LLVMValueRef choose_lazily(rxj_emitter *e, LLVMValueRef condition, rxj_expr *a,
                                  rxj_expr *b) {
    LLVMBasicBlockRef otherwise = rxj_begin_if(e, condition, ""), after = rxj_new_block(e, ""),
                      from[2];
    LLVMValueRef values[2] = {rxj_emit_expr(e, a)};
    from[0] = LLVMGetInsertBlock(e->b);
    LLVMBuildBr(e->b, after);
    rxj_position_at(e, otherwise);
    values[1] = rxj_emit_expr(e, b);
    from[1] = LLVMGetInsertBlock(e->b);
    rxj_fall_through(e, after);
    LLVMValueRef chosen = LLVMBuildPhi(e->b, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(chosen, values, from, 2);
    return chosen;
}

static bool compares_reals(LLVMValueRef condition) {
    while (LLVMIsABinaryOperator(condition)) /* such as a negation */
        condition = LLVMGetOperand(condition, 0);
    return LLVMIsAFCmpInst(condition);
}

/* InstCombine takes such a choice for a minimum or maximum, and folds max(max(c, x), c) to its
 * inner half, which lets through a NaN that the outer would stop. A fence costs no instruction. */
static LLVMValueRef keep_choice(rxj_emitter *e, DLDataType dtype, LLVMValueRef condition,
                                LLVMValueRef chosen) {
    return rxj_is_float(dtype) && compares_reals(condition)
               ? rxj_call_intrinsic(e, "llvm.arithmetic.fence", RXJ_VALUES(chosen))
               : chosen;
}

static LLVMValueRef extreme(rxj_emitter *e, rxj_expr *expr, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef a_wins = compare(e, expr->kind == RXJ_MIN ? RXJ_LT : RXJ_GT, expr->dtype, a, b);
    LLVMValueRef chosen = LLVMBuildSelect(e->b, a_wins, a, b, "");
    return LLVMIsConstant(b) ? chosen /* a NaN in `a` gives `b` */
                             : keep_choice(e, expr->dtype, a_wins, chosen);
}

static LLVMValueRef combine(rxj_emitter *e, rxj_expr *expr, LLVMValueRef a, LLVMValueRef b) {
    DLDataType dtype = expr->args.at[0]->dtype;
    if (rxj_is_comparison(expr->kind))
        return compare(e, expr->kind, dtype, a, b);
    if (expr->kind == RXJ_MIN || expr->kind == RXJ_MAX)
        return extreme(e, expr, a, b);
    if (expr->kind == RXJ_AND || expr->kind == RXJ_OR ||
        (rxj_is_bool(dtype) && expr->kind == RXJ_ADD))
        return (expr->kind == RXJ_AND ? LLVMBuildAnd : LLVMBuildOr)(e->b, a, b, "");
    /* Left to LLVM, the additions in the arms of a branch would be merged before they are fused. */
    if (rxj_is_float(dtype) && dtype.lanes > 1 && expr->kind == RXJ_ADD &&
        expr->args.at[1]->kind == RXJ_MUL && LLVMGetInstructionOpcode(b) == LLVMFMul)
        return rxj_narrow(
            e, dtype,
            rxj_call_intrinsic(e, "llvm.fmuladd",
                               RXJ_VALUES(LLVMGetOperand(b, 0), LLVMGetOperand(b, 1), a)));
    if (rxj_is_float(dtype))
        return rxj_narrow(e, dtype, real_arithmetic(e, expr->kind, a, b));
    return integer_arithmetic(e, expr, a, b);
}

/* Whether `expr` is an int64 that a GPU can compute in 32 bits. */
static bool is_narrow_index(const rxj_emitter *e, rxj_expr *expr) {
    if (e->module != e->unit->device || !rxj_dtype_equal(expr->dtype, RXJ_INT64))
        return false;
    rxj_interval range = bounds_of(e, expr);
    return range.low > INT32_MIN && range.high <= INT32_MAX;
}

/* Knowing that nothing wraps, LLVM can move an index's constant terms into the address. */
static LLVMValueRef combine_narrowly(rxj_emitter *e, rxj_expr *expr, LLVMValueRef a,
                                     LLVMValueRef b) {
    a = LLVMBuildTrunc(e->b, a, e->i32, "");
    b = LLVMBuildTrunc(e->b, b, e->i32, "");
    LLVMValueRef result = combine(e, expr, a, b);
    if (rxj_kind_is(expr->kind, RXJ_POLYNOMIAL) && LLVMIsAInstruction(result)) {
        LLVMSetNSW(result, true);
        LLVMSetNUW(result, bounds_of(e, expr).low >= 0 && bounds_of(e, expr->args.at[0]).low >= 0 &&
                               bounds_of(e, expr->args.at[1]).low >= 0);
    }
    return rxj_is_comparison(expr->kind) ? result : LLVMBuildSExt(e->b, result, e->i64, "");
}

static LLVMValueRef emit_binary(rxj_emitter *e, rxj_expr *expr) {
    rxj_expr *left = expr->args.at[0], *right = expr->args.at[1];
    if (!rxj_is_number(left->dtype))
        rxj_fail(e->c, expr->loc, "arithmetic on a handle is not supported");
    LLVMValueRef a = rxj_emit_expr(e, left), b = rxj_emit_expr(e, right);
    bool is_narrow = is_narrow_index(e, left) && is_narrow_index(e, right) &&
                     (rxj_is_comparison(expr->kind) || is_narrow_index(e, expr));
    return (is_narrow ? combine_narrowly : combine)(e, expr, a, b);
}

/* Out of range, a float gives some value: through a wider integer, so that a narrow one wraps. */
static LLVMValueRef real_to_integer(rxj_emitter *e, LLVMValueRef value, DLDataType to) {
    bool is_unsigned = to.code == kDLUInt;
    LLVMTypeRef wide = rxj_with_lanes_of(to.bits + is_unsigned > 32 ? e->i64 : e->i32, value);
    value =
        (is_unsigned && to.bits == 64 ? LLVMBuildFPToUI : LLVMBuildFPToSI)(e->b, value, wide, "");
    return LLVMBuildIntCast2(e->b, LLVMBuildFreeze(e->b, value, ""), rxj_register_type(e, to), true,
                             "");
}

static LLVMValueRef emit_cast(rxj_emitter *e, rxj_expr *cast) {
    DLDataType from = cast->args.at[0]->dtype, to = cast->dtype;
    LLVMValueRef value = rxj_emit_expr(e, cast->args.at[0]);
    LLVMTypeRef type = rxj_register_type(e, to);
    if (!rxj_is_number(from) || !rxj_is_number(to))
        rxj_fail(e->c, cast->loc, "a cast to or from a handle is not supported");
    if (rxj_is_bool(to))
        return compare(e, RXJ_NE, from, value, LLVMConstNull(LLVMTypeOf(value)));
    if (!rxj_is_float(to))
        return rxj_is_float(from) ? real_to_integer(e, value, to)
                                  : LLVMBuildIntCast2(e->b, value, type, from.code == kDLInt, "");
    if (rxj_is_float(from))
        return rxj_narrow(e, to, LLVMBuildFPCast(e->b, value, type, ""));
    return rxj_narrow(
        e, to, (from.code == kDLInt ? LLVMBuildSIToFP : LLVMBuildUIToFP)(e->b, value, type, ""));
}

static LLVMValueRef broadcast(rxj_emitter *e, LLVMValueRef scalar, unsigned lanes) {
    LLVMValueRef empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), lanes));
    LLVMValueRef first = LLVMBuildInsertElement(e->b, empty, scalar, rxj_i32(e, 0), "");
    return LLVMBuildShuffleVector(e->b, first, empty, LLVMConstNull(LLVMVectorType(e->i32, lanes)),
                                  "");
}

LLVMValueRef rxj_slice(rxj_emitter *e, LLVMValueRef vector, unsigned first, unsigned lanes) {
    LLVMTypeRef type = LLVMTypeOf(vector);
    rxj_values picks = {0};
    for (unsigned lane = first; lane < first + lanes; lane++)
        RXJ_PUSH(e->c, picks, rxj_i32(e, rxj_min(lane, LLVMGetVectorSize(type))));
    return LLVMBuildShuffleVector(e->b, vector, LLVMConstNull(type),
                                  LLVMConstVector(picks.at, lanes), "");
}

static LLVMValueRef emit_ramp(rxj_emitter *e, rxj_expr *ramp) {
    unsigned lanes = ramp->dtype.lanes;
    LLVMValueRef base = rxj_emit_expr(e, ramp->args.at[0]),
                 stride = rxj_emit_expr(e, ramp->args.at[1]);
    rxj_values steps = {0};
    while (steps.count < lanes)
        RXJ_PUSH(e->c, steps, rxj_splat_int(LLVMTypeOf(base), (int64_t)steps.count));
    LLVMValueRef offsets =
        LLVMBuildMul(e->b, LLVMConstVector(steps.at, lanes), broadcast(e, stride, lanes), "");
    return LLVMBuildAdd(e->b, broadcast(e, base, lanes), offsets, "");
}

static LLVMValueRef emit_choice(rxj_emitter *e, rxj_expr *choice) {
    rxj_expr *const *args = choice->args.at;
    LLVMValueRef condition = rxj_emit_expr(e, args[0]);
    if (choice->kind == RXJ_IF_THEN_ELSE && args[0]->dtype.lanes == 1)
        return keep_choice(e, choice->dtype, condition,
                           choose_lazily(e, condition, args[1], args[2]));
    LLVMValueRef a = rxj_emit_expr(e, args[1]), b = rxj_emit_expr(e, args[2]);
    return keep_choice(e, choice->dtype, condition, LLVMBuildSelect(e->b, condition, a, b, ""));
}

static LLVMValueRef emit_var(rxj_emitter *e, rxj_expr *use) {
    LLVMValueRef value = rxj_get(&e->values, use->var);
    if (!value || !rxj_is_number(use->dtype))
        rxj_fail(e->c, use->loc,
                 value ? "%s is a handle, which cannot be used as a value here"
                       : "%s has no value here",
                 use->var->name);
    return value;
}

LLVMValueRef rxj_emit_expr(rxj_emitter *e, rxj_expr *expr) {
    LLVMTypeRef type = rxj_register_type(e, expr->dtype);
    if (rxj_is_binary(expr->kind))
        return emit_binary(e, expr);
    switch (expr->kind) {
    case RXJ_INT: return rxj_splat_int(type, expr->integer);
    case RXJ_FLOAT:
        return rxj_splat_real(
            type, rxj_float_from_bits(expr->dtype, rxj_float_to_bits(expr->dtype, expr->real)));
    case RXJ_VAR: return emit_var(e, expr);
    case RXJ_NOT: return LLVMBuildNot(e->b, rxj_emit_expr(e, expr->args.at[0]), "");
    case RXJ_CAST: return emit_cast(e, expr);
    case RXJ_SELECT:
    case RXJ_IF_THEN_ELSE: return emit_choice(e, expr);
    case RXJ_LOAD: return rxj_emit_load(e, expr);
    case RXJ_INTRINSIC: return rxj_emit_intrinsic(e, expr);
    case RXJ_RAMP: return emit_ramp(e, expr);
    case RXJ_BROADCAST: return broadcast(e, rxj_emit_expr(e, expr->args.at[0]), expr->dtype.lanes);
    default: rxj_fail(e->c, expr->loc, "expected a number");
    }
}

LLVMValueRef rxj_emit_int64(rxj_emitter *e, rxj_expr *expr) {
    return rxj_emit_expr(e, rxj_cast(e->c, rxj_with_lanes(RXJ_INT64, expr->dtype.lanes), expr));
}
