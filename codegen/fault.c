/* How code reports a fault: host code through the runtime, and a kernel in its rxj_fault. */
#include "codegen/emitter.h"
#include "runtime/abi.h"

/* Messages that follow each other are often the same, as in an unrolled tile. */
static int64_t fault_number(rxj_unit *unit, const char *message) {
    if (!unit->fault_messages.count || !rxj_is(RXJ_LAST(unit->fault_messages), message))
        RXJ_PUSH(unit->c, unit->fault_messages, message);
    return (int64_t)unit->fault_messages.count;
}

/* Several threads may fault at once. A GPU's kernels all run before the host looks, so there an
 * earlier fault is left standing; and the record is in the host's memory, which takes no atomics.
 */
static void store_shared(rxj_emitter *e, size_t offset, LLVMValueRef value) {
    LLVMValueRef store = LLVMBuildStore(e->b, value, rxj_address(e, e->fault, offset));
    if (e->module == e->unit->device)
        LLVMSetVolatile(store, true);
    else
        LLVMSetOrdering(store, LLVMAtomicOrderingMonotonic);
}

LLVMValueRef rxj_is_faultless(rxj_emitter *e) {
    LLVMValueRef number = rxj_load_member(e, e->i32, e->fault, offsetof(rxj_fault, number));
    if (e->module == e->unit->device)
        LLVMSetVolatile(number, true);
    else
        LLVMSetOrdering(number, LLVMAtomicOrderingMonotonic);
    return LLVMBuildIsNull(e->b, number, "");
}

/* `stray` is an index and its extent, or empty. */
static void record_fault(rxj_emitter *e, const char *message, rxj_values stray) {
    int64_t number = fault_number(e->unit, message);
    size_t place =
        offsetof(rxj_fault, strays) + (size_t)(number - 1) * sizeof(struct rxj_stray_index);
    LLVMBasicBlockRef after = rxj_begin_if(e, rxj_is_faultless(e), "first");
    for (size_t i = 0; i < stray.count; i++)
        store_shared(e, place + i * sizeof(int64_t), stray.at[i]);
    store_shared(e, offsetof(rxj_fault, number), rxj_i32(e, stray.count ? -number : number));
    rxj_fall_through(e, after);
}

static bool is_vector(LLVMValueRef value) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind;
}

static LLVMValueRef any_lane(rxj_emitter *e, LLVMValueRef holds) {
    return is_vector(holds) ? rxj_call_intrinsic(e, "llvm.vector.reduce.or", RXJ_VALUES(holds))
                            : holds;
}

/* The value of one of the lanes in which `holds`, as an int64. */
static LLVMValueRef value_where(rxj_emitter *e, LLVMValueRef holds, LLVMValueRef value) {
    if (is_vector(value)) {
        value = LLVMBuildSelect(e->b, holds, value, LLVMConstNull(LLVMTypeOf(value)), "");
        value = rxj_call_intrinsic(e, "llvm.vector.reduce.umax", RXJ_VALUES(value));
    }
    return LLVMBuildIntCast2(e->b, value, e->i64, true, "");
}

static void fault_if(rxj_emitter *e, LLVMValueRef condition, const char *message,
                     rxj_values stray) {
    LLVMBasicBlockRef fine = rxj_begin_if(e, any_lane(e, condition), "fault");
    for (size_t i = 0; i < stray.count; i++)
        stray.at[i] = value_where(e, condition, stray.at[i]);
    record_fault(e, message, stray);
    if (e->has_faulted) {
        LLVMBuildStore(e->b, rxj_splat_int(e->i1, 1), e->has_faulted);
        LLVMBuildBr(e->b, fine);
    } else {
        LLVMBuildRetVoid(e->b);
    }
    rxj_position_at(e, fine);
    *e->can_fault = true;
}

static const char *place_of(rxj_emitter *e, rxj_loc loc) {
    return rxj_format(e->c, "%s: in %s", rxj_where(e->c, loc), e->name);
}

void rxj_fault_if(rxj_emitter *e, LLVMValueRef condition, rxj_loc loc, const char *message) {
    const char *where = place_of(e, loc);
    if (!e->failed) {
        fault_if(e, condition, rxj_format(e->c, "%s: %s", where, message), (rxj_values){0});
        return;
    }
    /* A user's "{}" is no place for a number, so it is kept out of the format. */
    const char *split = strstr(message, "{}") ? rxj_format(e->c, "%s: %s", where, message) : NULL;
    rxj_require(e, LLVMBuildNot(e->b, any_lane(e, condition), ""), split ? split : where,
                split ? "an assertion failed" : message, NULL, NULL);
}

LLVMValueRef rxj_fault_if_outside(rxj_emitter *e, LLVMValueRef index, LLVMValueRef extent,
                                  rxj_loc loc, const char *buffer) {
    LLVMValueRef is_outside = LLVMBuildICmp(e->b, LLVMIntUGE, index, extent, "");
    const char *message =
        rxj_format(e->c, "%s: an index of %s is out of range", place_of(e, loc), buffer);
    if (e->failed)
        rxj_require(e, LLVMBuildNot(e->b, any_lane(e, is_outside), ""), message, RXJ_STRAY_FORMAT,
                    value_where(e, is_outside, index), value_where(e, is_outside, extent));
    else
        fault_if(e, is_outside, message, RXJ_VALUES(index, extent));
    return any_lane(e, is_outside);
}
