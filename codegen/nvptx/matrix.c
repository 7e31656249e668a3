/* Tensor cores, and copies in the background. The lowering has checked each call.
 *
 * A fragment is a run of a local buffer. It is loaded and stored as the words that LLVM's intrinsic
 * takes and gives, so that it ends up in registers once its indices are constants. */
#include "codegen/nvptx/nvptx.h"
#include "ir/arith.h"
#include "ir/footprint.h"
#include "ir/walk.h"
#include "schedule/lower/matrices.h"

typedef struct instruction {
    LLVMValueRef function;
    rxj_values args;
} instruction;

/* `pointer`, which may be NULL, completes the name. */
static instruction named(rxj_emitter *e, const char *name, LLVMValueRef pointer) {
    const char *full = rxj_format(e->c, "llvm.nvvm.%s", name);
    return (instruction){rxj_declare_intrinsic(e, full, (rxj_values){&pointer, !!pointer, 0})};
}

static const char *ptx_type(rxj_context *c, DLDataType dtype) {
    const char *kind = dtype.code == kDLFloat    ? "f"
                       : dtype.code == kDLBfloat ? "bf"
                       : dtype.code == kDLInt    ? "s"
                                                 : "u";
    return rxj_format(c, "%s%d", kind, dtype.bits);
}

static LLVMValueRef in_its_space(rxj_emitter *e, rxj_expr *element, LLVMValueRef address) {
    unsigned space = rxj_is_shared(element->buffer) ? RXJ_SHARED_SPACE : RXJ_GLOBAL_SPACE;
    return LLVMBuildAddrSpaceCast(e->b, address, LLVMPointerTypeInContext(e->unit->llvm, space),
                                  "");
}

typedef struct place {
    LLVMValueRef address, is_in_range;
} place;

/* A lane cannot skip what its warp does together, so one that strays takes the buffer's start. */
static place place_of(rxj_emitter *e, rxj_expr *element) {
    rxj_element_access access = rxj_begin_access(e, element);
    LLVMValueRef address = rxj_end_access(e, access, access.address);
    if (!access.after)
        return (place){address, rxj_splat_int(e->i1, 1)};
    LLVMValueRef is_in_range = LLVMBuildIsNotNull(e->b, address, "");
    return (place){LLVMBuildSelect(e->b, is_in_range, address, rxj_data_of(e, element->buffer), ""),
                   is_in_range};
}

static LLVMValueRef address_of(rxj_emitter *e, rxj_expr *element) {
    return place_of(e, element).address;
}

/* ---- Fragments ---- */

static size_t words_of(rxj_expr *call, size_t position) {
    return (size_t)rxj_footprint_of(call, position).columns *
           rxj_operand(call, position)->dtype.bits / 32;
}

static void pass_fragment(rxj_emitter *e, instruction *to, rxj_expr *call, size_t position) {
    rxj_expr *element = rxj_operand(call, position);
    LLVMValueRef address = address_of(e, element);
    for (size_t i = 0; i < words_of(call, position); i++) {
        LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(to->function, (unsigned)to->args.count));
        LLVMValueRef word = rxj_load_member(e, type, address, i * sizeof(uint32_t));
        LLVMSetAlignment(word, element->dtype.bits / 8U);
        RXJ_PUSH(e->c, to->args, word);
    }
}

/* Runs `what`, and stores its outcome in the call's first operand. */
static void set_fragment(rxj_emitter *e, rxj_expr *call, instruction what) {
    rxj_expr *element = rxj_operand(call, 0);
    LLVMValueRef address = address_of(e, element),
                 words = rxj_call_function(e, what.function, what.args);
    size_t count = words_of(call, 0);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef word = count > 1 ? LLVMBuildExtractValue(e->b, words, i, "") : words;
        LLVMSetAlignment(LLVMBuildStore(e->b, word, rxj_address(e, address, i * sizeof(uint32_t))),
                         element->dtype.bits / 8U);
    }
}

/* What LLVM calls a product by: its factors' type, or for float16 its result's and its addend's. */
static const char *product_types(rxj_context *c, rxj_expr *call) {
    const char *sum = ptx_type(c, rxj_operand(call, 0)->dtype),
               *factor = ptx_type(c, rxj_operand(call, 1)->dtype);
    if (rxj_is(factor, "f16"))
        return rxj_format(c, "%s.%s", sum, sum);
    return rxj_is(factor, "f32") ? "tf32" : factor;
}

/* The third fragment is the one that is added to. */
static void multiply(rxj_emitter *e, rxj_expr *call, const char *name, size_t addend) {
    instruction mma = named(e, rxj_format(e->c, "%s.%s", name, product_types(e->c, call)), NULL);
    pass_fragment(e, &mma, call, 1);
    pass_fragment(e, &mma, call, 2);
    pass_fragment(e, &mma, call, addend);
    set_fragment(e, call, mma);
}

static void load_matrices(rxj_emitter *e, rxj_expr *call) {
    rxj_expr *row = rxj_operand(call, 1);
    LLVMValueRef address = in_its_space(e, row, address_of(e, row));
    instruction load = named(e,
                             rxj_format(e->c, "ldmatrix.sync.aligned.m8n8.x%zu.%s",
                                        words_of(call, 0), call->intrinsic->c_name),
                             address);
    RXJ_PUSH(e->c, load.args, address);
    set_fragment(e, call, load);
}

/* ---- wmma ---- */

/* Its last two arguments are m and the layout. */
static const char *wmma_name(rxj_context *c, rxj_expr *call) {
    int m = (int)call->args.at[call->args.count - 2]->integer;
    return rxj_format(c, "wmma.m%dn%dk%d.%s.%s", m, RXJ_WMMA_RESULTS / m, RXJ_WMMA_DEPTH,
                      call->intrinsic->c_name, RXJ_LAST(call->args)->text);
}

static bool is_multiple(rxj_context *c, rxj_expr *elements, const rxj_expr *tile, int bytes) {
    rxj_expr *unit = rxj_int(c, bytes * 8 / tile->dtype.bits);
    return rxj_prove_equal(c, rxj_binary(c, RXJ_FLOOR_MOD, elements, unit), rxj_int(c, 0));
}

static LLVMValueRef low_bits(rxj_emitter *e, LLVMValueRef value, int bytes) {
    return LLVMBuildAnd(e->b, value, rxj_i64(e, bytes - 1), "");
}

/* Whether the tile starts at a multiple of `bytes`, and its rows are aligned for any vector. Unless
 * that is proved, it is a fault if not. */
static LLVMValueRef check_alignment(rxj_emitter *e, rxj_expr *tile, rxj_expr *stride,
                                    LLVMValueRef address, int bytes) {
    rxj_context *c = e->c;
    if (rxj_get(&e->aligned, tile->buffer->data) &&
        (bytes == RXJ_WIDEST_ACCESS || rxj_is_shared(tile->buffer)) &&
        is_multiple(c, stride, tile, RXJ_WIDEST_ACCESS) &&
        is_multiple(c, rxj_flat_index(c, tile), tile, bytes))
        return rxj_splat_int(e->i1, 1);
    LLVMValueRef row = rxj_emit_int64(e, rxj_mul(c, stride, rxj_int(c, tile->dtype.bits / 8)));
    LLVMValueRef bits =
        LLVMBuildOr(e->b, low_bits(e, LLVMBuildPtrToInt(e->b, address, e->i64, ""), bytes),
                    low_bits(e, row, RXJ_WIDEST_ACCESS), "");
    rxj_fault_if(e, LLVMBuildIsNotNull(e->b, bits, ""), tile->loc,
                 rxj_format(c, "a tile of %s is not aligned to %d bytes, or its rows to %d",
                            tile->buffer->name, bytes, RXJ_WIDEST_ACCESS));
    return LLVMBuildIsNull(e->b, bits, "");
}

/* All lanes name the same tile, so they all skip it if it is out of range or misaligned. */
static void transfer_tile(rxj_emitter *e, rxj_expr *call) {
    bool stores = rxj_is_intrinsic(call, RXJ_WMMA_STORE);
    rxj_expr *tile = rxj_operand(call, !stores);
    rxj_expr *stride = rxj_row_stride(tile->buffer);
    rxj_element_access access = rxj_begin_access(e, tile);
    /* The PTX ISA aligns a tile to the size of a lane's fragment. */
    int bytes =
        (int)rxj_max((int64_t)(words_of(call, stores) * sizeof(uint32_t)), RXJ_WIDEST_ACCESS);
    LLVMBasicBlockRef after =
        rxj_begin_if(e, check_alignment(e, tile, stride, access.address, bytes), "tile");
    LLVMValueRef address = in_its_space(e, tile, access.address);
    instruction transfer = named(
        e, rxj_format(e->c, "%s.stride.%s", wmma_name(e->c, call), ptx_type(e->c, tile->dtype)),
        address);
    RXJ_PUSH(e->c, transfer.args, address);
    if (stores)
        pass_fragment(e, &transfer, call, 1);
    RXJ_PUSH(e->c, transfer.args, rxj_emit_expr(e, rxj_cast(e->c, RXJ_INT32, stride)));
    if (stores)
        rxj_call_function(e, transfer.function, transfer.args);
    else
        set_fragment(e, call, transfer);
    rxj_fall_through(e, after);
    rxj_end_access(e, access, NULL);
}

/* ---- Copies ---- */

/* A source that is not read may be out of range, and that is no fault. */
static rxj_expr *source_of(rxj_context *c, rxj_expr *call) {
    rxj_expr *source = rxj_operand(call, 1);
    rxj_exprs indices = {0};
    RXJ_EACH (index, source->args)
        RXJ_PUSH(c, indices,
                 rxj_calls(index, RXJ_CHECKED_INDEX)
                     ? rxj_choose(c, RXJ_IF_THEN_ELSE, call->args.at[3], index, rxj_int(c, 0))
                     : index);
    return rxj_with_args(c, source, indices);
}

/* For a tensor that is aligned only to its element. It has arrived by the time of any wait. */
static void copy_at_once(rxj_emitter *e, rxj_expr *call, LLVMValueRef to, LLVMValueRef from,
                         LLVMValueRef is_read) {
    DLDataType dtype = rxj_operand(call, 0)->dtype;
    LLVMTypeRef type = rxj_memory_type(e, rxj_with_lanes(dtype, rxj_footprint_of(call, 0).columns));
    rxj_element_access read = {from, LLVMGetInsertBlock(e->b)};
    read.after = rxj_begin_if(e, is_read, "read");
    LLVMValueRef value = LLVMBuildLoad2(e->b, type, from, "");
    LLVMSetAlignment(value, dtype.bits / 8U);
    value = rxj_end_access(e, read, value);
    LLVMBuildStore(e->b, value, to);
}

/* Only a copy of 16 bytes can go past the first level of cache. */
static void start_copy(rxj_emitter *e, rxj_expr *call, LLVMValueRef to, LLVMValueRef from,
                       LLVMValueRef is_read) {
    int bytes = (int)call->args.at[2]->integer;
    bool may_fill = is_read != rxj_splat_int(e->i1, 1);
    rxj_values args = RXJ_VALUES(in_its_space(e, rxj_operand(call, 0), to),
                                 in_its_space(e, rxj_operand(call, 1), from));
    if (may_fill)
        RXJ_PUSH(e->c, args, LLVMBuildSelect(e->b, is_read, rxj_i32(e, bytes), rxj_i32(e, 0), ""));
    rxj_call_nvvm(e,
                  rxj_format(e->c, "cp.async.%s.shared.global.%d%s",
                             bytes == RXJ_WIDEST_ACCESS ? "cg" : "ca", bytes, may_fill ? ".s" : ""),
                  args);
}

/* A source that strays gives zeros, as a load does, since other threads go on to read them. */
static void copy(rxj_emitter *e, rxj_expr *call) {
    rxj_expr *source = source_of(e->c, call);
    rxj_element_access to = rxj_begin_access(e, rxj_operand(call, 0));
    place from = place_of(e, source);
    LLVMValueRef is_read =
        LLVMBuildAnd(e->b, rxj_emit_expr(e, call->args.at[3]), from.is_in_range, "");
    bool is_aligned = rxj_get(&e->aligned, source->buffer->data) ||
                      call->args.at[2]->integer == source->dtype.bits / 8;
    (is_aligned ? start_copy : copy_at_once)(e, call, to.address, from.address, is_read);
    rxj_end_access(e, to, NULL);
}

void rxj_emit_matrix_call(rxj_emitter *e, rxj_expr *call) {
    switch (call->intrinsic->id) {
    case RXJ_MMA:
        multiply(e, call, rxj_format(e->c, "mma.%s.row.col", call->intrinsic->c_name), 0);
        break;
    case RXJ_WMMA: multiply(e, call, wmma_name(e->c, call), 3); break;
    case RXJ_LOAD_MATRIX: load_matrices(e, call); break;
    case RXJ_COPY_ASYNC: copy(e, call); break;
    default: transfer_tile(e, call);
    }
}
