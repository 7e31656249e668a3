/* TIR's intrinsics. */
#include "codegen/host/cuda.h"
#include "codegen/nvptx/nvptx.h"

/* By the width or more, a shift leaves only the sign, as in numpy. */
static LLVMValueRef shift(rxj_emitter *e, rxj_expr *call, LLVMValueRef a, LLVMValueRef by) {
    LLVMTypeRef type = LLVMTypeOf(a);
    LLVMValueRef most = rxj_splat_int(type, rxj_is_bool(call->dtype) ? 0 : call->dtype.bits - 1);
    LLVMValueRef fits = LLVMBuildICmp(e->b, LLVMIntULE, by, most, "");
    bool is_left = call->intrinsic->id == RXJ_SHIFT_LEFT;
    if (!is_left && call->dtype.code == kDLInt)
        return LLVMBuildAShr(e->b, a, LLVMBuildSelect(e->b, fits, by, most, ""), "");
    return LLVMBuildSelect(e->b, fits, (is_left ? LLVMBuildShl : LLVMBuildLShr)(e->b, a, by, ""),
                           LLVMConstNull(type), "");
}

/* Halves the vector until one lane is left, so that the order of a float sum is fixed. */
static LLVMValueRef combine_lanes(rxj_emitter *e, rxj_expr *call, LLVMValueRef vector) {
    static const rxj_expr_kind combiners[] = {[RXJ_LANES_ADD] = RXJ_ADD,
                                              [RXJ_LANES_MUL] = RXJ_MUL,
                                              [RXJ_LANES_MIN] = RXJ_MIN,
                                              [RXJ_LANES_MAX] = RXJ_MAX};
    rxj_context *c = e->c;
    unsigned lanes = call->args.at[0]->dtype.lanes;
    if (rxj_is_bool(call->dtype) && lanes > 1) {
        bool needs_all =
            call->intrinsic->id == RXJ_LANES_MIN || call->intrinsic->id == RXJ_LANES_MUL;
        return rxj_call_intrinsic(e, needs_all ? "llvm.vector.reduce.and" : "llvm.vector.reduce.or",
                                  RXJ_VALUES(vector));
    }
    if (lanes & (lanes - 1))
        rxj_fail(c, call->loc, "%s needs a power of two of lanes", call->intrinsic->name);
    while ((lanes /= 2) > 0) {
        rxj_expr *halves[2];
        for (unsigned half = 0; half < 2; half++) {
            rxj_var *part = rxj_new_var(c, "", rxj_with_lanes(call->dtype, lanes));
            rxj_set_value(e, part,
                          lanes == 1 ? LLVMBuildExtractElement(e->b, vector, rxj_i32(e, half), "")
                                     : rxj_slice(e, vector, half * lanes, lanes));
            halves[half] = rxj_use(c, part);
        }
        vector =
            rxj_emit_expr(e, rxj_binary(c, combiners[call->intrinsic->id], halves[0], halves[1]));
    }
    return vector;
}

static LLVMValueRef reinterpret(rxj_emitter *e, rxj_expr *call, LLVMValueRef value) {
    DLDataType from = call->args.at[0]->dtype;
    if (!rxj_is_number(call->dtype) || !rxj_is_number(from))
        rxj_fail(e->c, call->loc, "T.reinterpret of a handle is not supported");
    value =
        LLVMBuildBitCast(e->b, rxj_to_memory(e, from, value), rxj_memory_type(e, call->dtype), "");
    return rxj_from_memory(e, call->dtype, value);
}

static LLVMValueRef checked_index(rxj_emitter *e, rxj_expr *call) {
    LLVMValueRef index = rxj_emit_expr(e, call->args.at[0]),
                 extent = rxj_emit_expr(e, call->args.at[1]);
    LLVMValueRef is_outside =
        rxj_fault_if_outside(e, index, extent, call->loc, call->args.at[2]->text);
    if (e->is_out_of_range) {
        LLVMValueRef was = LLVMBuildLoad2(e->b, e->i1, e->is_out_of_range, "");
        LLVMBuildStore(e->b, LLVMBuildOr(e->b, was, is_outside, ""), e->is_out_of_range);
    }
    /* A thread that goes on after a fault may meet indices that were proved from this one. */
    return e->has_faulted
               ? LLVMBuildSelect(e->b, is_outside, LLVMConstNull(LLVMTypeOf(index)), index, "")
               : index;
}

/* Into the second-level cache: the first is full of what is being worked on. */
static LLVMValueRef will_load(rxj_emitter *e, rxj_expr *call) {
    rxj_expr *element = call->args.at[0];
    if (element->kind != RXJ_LOAD || element->dtype.lanes > 1)
        rxj_fail(e->c, call->loc, "T.will_load takes one element of a buffer");
    if (e->module != e->unit->device) {
        rxj_element_access access = rxj_begin_access(e, element);
        rxj_call_function(e, rxj_declare_intrinsic(e, "llvm.prefetch", RXJ_VALUES(access.address)),
                          RXJ_VALUES(access.address, rxj_i32(e, 0), rxj_i32(e, 2), rxj_i32(e, 1)));
        rxj_end_access(e, access, NULL);
    }
    return rxj_emit_expr(e, rxj_number(e->c, call->dtype, 0));
}

static LLVMValueRef jump(rxj_emitter *e, rxj_expr *call) {
    if (!e->loop)
        rxj_fail(e->c, call->loc, "a thread's loop cannot be left early");
    LLVMBuildBr(e->b, call->intrinsic->id == RXJ_BREAK ? e->loop->after : e->loop->next);
    rxj_position_at(e, rxj_new_block(e, "unreachable"));
    return LLVMConstNull(e->ptr);
}

static LLVMValueRef real_function(rxj_emitter *e, rxj_expr *call, rxj_values args) {
    LLVMValueRef x = args.at[0], one = rxj_splat_real(LLVMTypeOf(x), 1);
    switch (call->intrinsic->id) {
    case RXJ_RSQRT: return LLVMBuildFDiv(e->b, one, rxj_emit_math(e, "sqrt", args), "");
    case RXJ_SIGMOID: {
        LLVMValueRef decay = rxj_emit_math(e, "exp", RXJ_VALUES(LLVMBuildFNeg(e->b, x, "")));
        return LLVMBuildFDiv(e->b, one, LLVMBuildFAdd(e->b, one, decay, ""), "");
    }
    default: return rxj_emit_math(e, call->intrinsic->c_name, args);
    }
}

static _Noreturn void refuse(rxj_emitter *e, rxj_expr *call) {
    size_t position = call->intrinsic->id == RXJ_NAMED_CALL; /* after its dtype */
    rxj_expr *first = call->args.count > position ? call->args.at[position] : NULL;
    bool names_callee =
        strstr(call->intrinsic->name, "call_") && first && first->kind == RXJ_STRING;
    rxj_fail(e->c, call->loc, "%s%s%s cannot be compiled", call->intrinsic->name,
             names_callee ? " of " : "", names_callee ? first->text : "");
}

LLVMValueRef rxj_emit_intrinsic(rxj_emitter *e, rxj_expr *call) {
    rxj_intrinsic_id id = call->intrinsic->id;
    if (id == RXJ_FOREIGN || id == RXJ_NAMED_CALL || id == RXJ_ADDRESS)
        refuse(e, call);
    if (call->intrinsic->traits & RXJ_DEVICE)
        return rxj_emit_device_intrinsic(e, call);
    if (call->intrinsic->traits & RXJ_ON_WORDS)
        return rxj_emit_dot(e, call);
    if (id == RXJ_CHECKED_INDEX)
        return checked_index(e, call);
    if (id == RXJ_LIBRARY_MATMUL)
        return rxj_emit_library_matmul(e, call);
    if (id == RXJ_WILL_LOAD)
        return will_load(e, call);
    if (id == RXJ_BREAK || id == RXJ_CONTINUE)
        return jump(e, call);
    DLDataType dtype = call->args.at[0]->dtype;
    LLVMValueRef a = rxj_emit_expr(e, call->args.at[0]), no = rxj_splat_int(e->i1, 0);
    LLVMValueRef b = call->args.count > 1 ? rxj_emit_expr(e, call->args.at[1]) : NULL;
    switch (id) {
    case RXJ_MATH:
    case RXJ_RSQRT:
    case RXJ_SIGMOID:
        return rxj_narrow(e, dtype, real_function(e, call, b ? RXJ_VALUES(a, b) : RXJ_VALUES(a)));
    case RXJ_ABS:
        if (rxj_is_float(dtype))
            return rxj_call_intrinsic(e, "llvm.fabs", RXJ_VALUES(a));
        return dtype.code == kDLInt ? rxj_call_intrinsic(e, "llvm.abs", RXJ_VALUES(a, no)) : a;
    case RXJ_IS_NAN:
        return rxj_is_float(dtype) ? LLVMBuildFCmp(e->b, LLVMRealUNO, a, a, "")
                                   : LLVMConstNull(rxj_with_lanes_of(e->i1, a));
    case RXJ_BIT_AND: return LLVMBuildAnd(e->b, a, b, "");
    case RXJ_BIT_OR: return LLVMBuildOr(e->b, a, b, "");
    case RXJ_BIT_XOR: return LLVMBuildXor(e->b, a, b, "");
    case RXJ_BIT_NOT: return LLVMBuildNot(e->b, a, "");
    case RXJ_SHIFT_LEFT:
    case RXJ_SHIFT_RIGHT: return shift(e, call, a, b);
    case RXJ_POPCOUNT: return rxj_call_intrinsic(e, "llvm.ctpop", RXJ_VALUES(a));
    case RXJ_LEADING_ZEROS: return rxj_call_intrinsic(e, "llvm.ctlz", RXJ_VALUES(a, no));
    case RXJ_REINTERPRET: return reinterpret(e, call, a);
    default: return combine_lanes(e, call, a);
    }
}
