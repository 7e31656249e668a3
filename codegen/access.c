/* Loads and stores: scalar, contiguous or scattered, and masked. Data is aligned only to its
 * element, unless the emitter lists it as `aligned`. */
#include "codegen/nvptx/nvptx.h"
#include "ir/arith.h"
#include "ir/walk.h"

typedef struct access {
    LLVMValueRef address; /* a vector of them, if it is scattered */
    LLVMValueRef mask;
    LLVMTypeRef type;
    unsigned alignment, scattered_lanes;
    LLVMValueRef
        stride; /* in bytes, if scattered lanes are evenly spaced; `address` is then the first */
    rxj_element_access guard;
} access;

/* A constant is put once into each module that reads it. LLVM has one value for equal contents. */
static LLVMValueRef global_for(rxj_emitter *e, const DLTensor *constant) {
    size_t bytes = (size_t)rxj_tensor_bytes(constant);
    LLVMValueRef contents = LLVMConstStringInContext2(e->unit->llvm, constant->data, bytes, true);
    rxj_map *globals = &e->unit->literal_globals[e->module == e->unit->device];
    if (!rxj_get(globals, contents))
        rxj_put(e->c, globals, contents,
                rxj_global_data(e, "literal", constant->data, bytes, RXJ_ALIGNMENT));
    return rxj_get(globals, contents);
}

LLVMValueRef rxj_data_of(rxj_emitter *e, rxj_buffer *buffer) {
    LLVMValueRef data = rxj_get(&e->values, buffer->data);
    rxj_stmt *literal = rxj_get(&e->unit->literals, buffer->data);
    if (data)
        return data;
    if (!literal)
        rxj_fail(e->c, buffer->loc, "%s has no data here", buffer->name);
    data = global_for(e, literal->value->constant);
    rxj_put(e->c, &e->values, buffer->data, data);
    if (e->module == e->unit->device)
        rxj_put(e->c, &e->aligned, buffer->data, buffer);
    return data;
}

static rxj_expr *flat_index_with(rxj_context *c, rxj_expr *element, rxj_expr *last) {
    rxj_buffer *buffer = element->buffer;
    if (buffer->shape.count == 1 && !buffer->strides.count && !buffer->offset)
        return last;
    rxj_exprs indices = rxj_copy_exprs(c, (rxj_exprs){element->args.at, buffer->shape.count, 0});
    if (last)
        RXJ_LAST(indices) = last;
    return rxj_flat_index(c, rxj_load(c, buffer, indices));
}

static access find_address(rxj_emitter *e, rxj_expr *element) {
    rxj_context *c = e->c;
    rxj_buffer *buffer = element->buffer;
    rxj_expr *last = buffer->shape.count ? element->args.at[buffer->shape.count - 1] : NULL,
             *index = NULL;
    if (!rxj_is_number(buffer->dtype) || (buffer->dtype.lanes > 1 && last && last->dtype.lanes > 1))
        rxj_fail(c, element->loc, "this access to a buffer of %s is not supported",
                 rxj_dtype_text(c, buffer->dtype));
    access a = {.type = rxj_memory_type(e, element->dtype), .alignment = buffer->dtype.bits / 8U};
    a.mask = rxj_mask_of(element) ? rxj_emit_expr(e, rxj_mask_of(element)) : NULL;
    rxj_expr *unit = buffer->strides.count ? RXJ_LAST(buffer->strides) : rxj_int(c, 1);
    rxj_expr *stride = last && last->kind == RXJ_RAMP ? rxj_mul(c, unit, last->args.at[1]) : NULL;
    if (!last || last->dtype.lanes == 1) {
        index = flat_index_with(c, element, last);
    } else if (stride && (rxj_is_int(stride, 1) || !a.mask)) {
        index = flat_index_with(c, element, last->args.at[0]);
        a.scattered_lanes = rxj_is_int(stride, 1) ? 0 : last->dtype.lanes;
        a.stride = rxj_emit_int64(e, rxj_mul(c, rxj_int(c, a.alignment), stride));
    } else {
        index = rxj_add(c, flat_index_with(c, element, rxj_int(c, 0)), rxj_mul(c, last, unit));
        a.scattered_lanes = last->dtype.lanes;
    }
    LLVMValueRef offset = rxj_emit_int64(e, rxj_mul(c, index, rxj_int(c, buffer->dtype.lanes)));
    a.address = LLVMBuildGEP2(e->b, rxj_memory_type(e, rxj_with_lanes(buffer->dtype, 1)),
                              rxj_data_of(e, buffer), &offset, 1, "");
    if (a.mask && element->dtype.lanes == 1)
        rxj_fail(c, element->loc, "only a vector's access can have a predicate");
    return a;
}

/* Goes on where the access is to be made. */
static access locate(rxj_emitter *e, rxj_expr *element) {
    LLVMValueRef outer = e->is_out_of_range;
    bool may_stray = e->has_faulted && rxj_calls(element, RXJ_CHECKED_INDEX);
    e->is_out_of_range = may_stray ? rxj_new_flag(e, "is_out_of_range") : NULL;
    access a = find_address(e, element);
    if (rxj_get(&e->aligned, element->buffer->data))
        a.alignment = rxj_vector_alignment(e->c, element);
    a.guard.address = a.address;
    if (may_stray) {
        LLVMValueRef is_out_of_range = LLVMBuildLoad2(e->b, e->i1, e->is_out_of_range, "");
        a.guard.before = LLVMGetInsertBlock(e->b);
        a.guard.after = rxj_begin_if(e, LLVMBuildNot(e->b, is_out_of_range, ""), "in_range");
    }
    e->is_out_of_range = outer;
    return a;
}

rxj_element_access rxj_begin_access(rxj_emitter *e, rxj_expr *element) {
    return locate(e, element).guard;
}

LLVMValueRef rxj_end_access(rxj_emitter *e, rxj_element_access guard, LLVMValueRef loaded) {
    LLVMBasicBlockRef from[] = {guard.before, LLVMGetInsertBlock(e->b)};
    if (guard.after)
        rxj_fall_through(e, guard.after);
    if (!guard.after || !loaded)
        return loaded;
    LLVMValueRef either = LLVMBuildPhi(e->b, LLVMTypeOf(loaded), "");
    LLVMAddIncoming(either, (LLVMValueRef[]){LLVMConstNull(LLVMTypeOf(loaded)), loaded}, from, 2);
    return either;
}

static LLVMValueRef lane_address(rxj_emitter *e, const access *a, unsigned lane) {
    if (!a->stride)
        return LLVMBuildExtractElement(e->b, a->address, rxj_i32(e, lane), "");
    LLVMValueRef offset = LLVMBuildMul(e->b, a->stride, rxj_i64(e, lane), "");
    return LLVMBuildGEP2(e->b, LLVMInt8TypeInContext(e->unit->llvm), a->address, &offset, 1, "");
}

static LLVMValueRef aligned(const access *a, LLVMValueRef instruction) {
    LLVMSetAlignment(instruction, a->alignment);
    return instruction;
}

/* `value` is what is stored, or what masked lanes load. Before LLVM 22 the alignment is an operand.
 */
static LLVMValueRef masked(rxj_emitter *e, const access *a, bool stores, LLVMValueRef value) {
    static const char *const names[2][2] = {{"llvm.masked.load", "llvm.masked.gather"},
                                            {"llvm.masked.store", "llvm.masked.scatter"}};
    LLVMValueRef intrinsic = rxj_declare_intrinsic(e, names[stores][a->scattered_lanes > 0],
                                                   RXJ_VALUES(value, a->address));
    rxj_values args = {0};
    if (stores)
        RXJ_PUSH(e->c, args, value);
    RXJ_PUSH(e->c, args, a->address);
    if (LLVMCountParams(intrinsic) == 4)
        RXJ_PUSH(e->c, args, rxj_i32(e, a->alignment));
    RXJ_PUSH(e->c, args, a->mask);
    if (!stores)
        RXJ_PUSH(e->c, args, value);
    return rxj_call_function(e, intrinsic, args);
}

/* LLVM 22 splits a masked load that is wider than a register, and for x86 it then loads all of a
 * part whose mask has turned out to be empty. It gets a gather right. */
static void gather_if_too_wide(rxj_emitter *e, DLDataType dtype, access *a) {
    if (!a->mask || a->scattered_lanes || e->module == e->unit->device ||
        rxj_dtype_bytes(rxj_with_lanes(dtype, 1)) * dtype.lanes <= e->unit->vector_bytes)
        return;
    LLVMValueRef lanes =
        rxj_emit_expr(e, rxj_ramp(e->c, rxj_int(e->c, 0), rxj_int(e->c, 1), dtype.lanes));
    a->address = LLVMBuildGEP2(e->b, LLVMGetElementType(a->type), a->address, &lanes, 1, "");
    a->scattered_lanes = dtype.lanes;
}

static bool is_lane(rxj_emitter *e, LLVMValueRef mask, unsigned lane, bool on) {
    return LLVMGetAggregateElement(mask, lane) == LLVMConstInt(e->i1, on, false);
}

/* A constant mask of the first lanes needs only a shorter vector. On x86 a masked store is slow,
 * and so is a load of what one has just written. Returns whether `a` has changed. */
static bool shorten(rxj_emitter *e, access *a) {
    if (!a->mask || !LLVMIsConstant(a->mask) || a->scattered_lanes || e->module == e->unit->device)
        return false;
    unsigned lanes = LLVMGetVectorSize(a->type), kept = 0;
    while (kept < lanes && is_lane(e, a->mask, kept, true))
        kept++;
    for (unsigned lane = kept; lane < lanes; lane++)
        if (!kept || !is_lane(e, a->mask, lane, false))
            return false;
    a->type = LLVMVectorType(LLVMGetElementType(a->type), kept);
    a->mask = NULL;
    return true;
}

LLVMValueRef rxj_emit_load(rxj_emitter *e, rxj_expr *load) {
    access a = locate(e, load);
    bool is_short = shorten(e, &a);
    gather_if_too_wide(e, load->dtype, &a);
    LLVMValueRef value = LLVMConstNull(a.type);
    if (a.mask)
        value = masked(e, &a, false, value);
    else if (!a.scattered_lanes)
        value = aligned(&a, LLVMBuildLoad2(e->b, a.type, a.address, ""));
    for (unsigned lane = 0; !a.mask && lane < a.scattered_lanes; lane++) {
        LLVMValueRef scalar =
            LLVMBuildLoad2(e->b, LLVMGetElementType(a.type), lane_address(e, &a, lane), "");
        value = LLVMBuildInsertElement(e->b, value, aligned(&a, scalar), rxj_i32(e, lane), "");
    }
    if (is_short)
        value = rxj_slice(e, value, 0, load->dtype.lanes);
    return rxj_from_memory(e, load->dtype, rxj_end_access(e, a.guard, value));
}

void rxj_emit_store(rxj_emitter *e, rxj_expr *target, LLVMValueRef value) {
    access a = locate(e, target);
    value = rxj_to_memory(e, target->dtype, value);
    if (shorten(e, &a))
        value = rxj_slice(e, value, 0, LLVMGetVectorSize(a.type));
    if (a.mask)
        masked(e, &a, true, value);
    else if (!a.scattered_lanes)
        aligned(&a, LLVMBuildStore(e->b, value, a.address));
    for (unsigned lane = 0; !a.mask && lane < a.scattered_lanes; lane++)
        aligned(&a, LLVMBuildStore(e->b, LLVMBuildExtractElement(e->b, value, rxj_i32(e, lane), ""),
                                   lane_address(e, &a, lane)));
    rxj_end_access(e, a.guard, NULL);
}
