/* A device function's own buffers, and the alignment of its vector accesses. */
#include "codegen/nvptx/nvptx.h"
#include "ir/arith.h"
#include "ir/walk.h"

enum {
    SHARED_ALIGNMENT = 32, /* what a wmma asks of a tile */
    MAX_STATIC_BYTES = 48 << 10,
    MAX_SHARED_BYTES = 227 << 10, /* on any architecture */
    MAX_LOCAL_BYTES = 512 << 10,
};

/* Rounded up, so that what follows is aligned too. */
static rxj_expr *bytes_of(rxj_context *c, rxj_buffer *buffer) {
    rxj_expr *bytes = rxj_type_bytes(c, rxj_tensor_type(c, buffer->dtype, buffer->shape));
    rxj_expr *unit = rxj_int(c, rxj_is_shared(buffer) ? SHARED_ALIGNMENT : RXJ_WIDEST_ACCESS);
    bytes = rxj_binary(c, RXJ_MAX, bytes, rxj_int(c, 1));
    if (bytes->kind == RXJ_INT)
        bytes = rxj_int(c, rxj_min(bytes->integer, INT32_MAX));
    return rxj_mul(c, rxj_ceil_div(c, bytes, unit), unit);
}

/* Of the local buffers, or of the shared ones. */
static rxj_expr *total_bytes(rxj_emitter *e, rxj_buffers buffers, bool is_shared) {
    int64_t limit = is_shared ? MAX_SHARED_BYTES : MAX_LOCAL_BYTES;
    rxj_expr *total = rxj_int(e->c, 0);
    RXJ_EACH (buffer, buffers) {
        if (rxj_is_shared(buffer) != is_shared)
            continue;
        total = rxj_add(e->c, total, bytes_of(e->c, buffer));
        rxj_interval range = rxj_bounds(total, NULL);
        if ((is_shared ? range.low : range.high) > limit)
            rxj_fail(e->c, buffer->loc,
                     "with %s, %s %s more than the %d KiB of %s memory that a %s can have",
                     buffer->name, e->name, range.low > limit ? "needs" : "may need",
                     (int)(limit >> 10), is_shared ? "shared" : "local",
                     is_shared ? "block" : "thread");
    }
    return total;
}

/* With no bytes, it is the launch's dynamic shared memory. */
static LLVMValueRef shared_array(rxj_emitter *e, int64_t bytes) {
    LLVMValueRef array = bytes ? NULL : LLVMGetNamedGlobal(e->module, "dynamic_shared");
    if (!array) {
        LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(e->unit->llvm), (uint64_t)bytes);
        array = LLVMAddGlobalInAddressSpace(e->module, type, bytes ? "shared" : "dynamic_shared",
                                            RXJ_SHARED_SPACE);
        LLVMSetAlignment(array, SHARED_ALIGNMENT);
    }
    if (bytes) {
        LLVMSetInitializer(array, LLVMGetUndef(LLVMGlobalGetValueType(array)));
        LLVMSetLinkage(array, LLVMInternalLinkage);
    }
    return LLVMConstAddrSpaceCast(array, e->ptr);
}

static LLVMValueRef local_array(rxj_emitter *e, rxj_buffer *buffer) {
    LLVMValueRef array = rxj_stack_array(
        e, rxj_memory_type(e, buffer->dtype),
        rxj_max(rxj_bounds(rxj_product(e->c, buffer->shape), NULL).high, 1), buffer->name);
    LLVMSetAlignment(array, RXJ_WIDEST_ACCESS);
    return array;
}

/* Shared memory is all static or all dynamic, so that the host knows when it must ask for more. */
rxj_expr *rxj_allocate_on_device(rxj_emitter *e, rxj_stmts body) {
    rxj_context *c = e->c;
    rxj_buffers buffers = rxj_allocations_in(c, body);
    total_bytes(e, buffers, false);
    bool is_dynamic = rxj_bounds(total_bytes(e, buffers, true), NULL).high > MAX_STATIC_BYTES;
    RXJ_EACH (buffer, buffers)
        is_dynamic |= rxj_is(buffer->scope, "shared.dyn");
    rxj_expr *used = rxj_int(c, 0);
    RXJ_EACH (buffer, buffers) {
        LLVMValueRef data = NULL;
        if (!rxj_is_shared(buffer)) {
            data = local_array(e, buffer);
        } else if (!is_dynamic) {
            data = shared_array(e, rxj_bounds(bytes_of(c, buffer), NULL).high);
        } else {
            LLVMValueRef offset = rxj_emit_int64(e, used);
            data = LLVMBuildGEP2(e->b, LLVMInt8TypeInContext(e->unit->llvm), shared_array(e, 0),
                                 &offset, 1, "");
            used = rxj_add(c, used, bytes_of(c, buffer));
        }
        rxj_set_value(e, buffer->data, data);
        rxj_put(c, &e->aligned, buffer->data, buffer);
    }
    return used;
}

unsigned rxj_vector_alignment(rxj_context *c, rxj_expr *element) {
    rxj_buffer *buffer = element->buffer;
    unsigned size = buffer->dtype.bits / 8U, lanes = element->dtype.lanes;
    rxj_exprs first = rxj_copy_exprs(c, element->args);
    if (lanes == 1 || rxj_mask_of(element))
        return size;
    if (lanes != buffer->dtype.lanes) {
        rxj_expr *last = RXJ_LAST(first);
        if (last->kind != RXJ_RAMP || !rxj_is_int(last->args.at[1], 1) ||
            (buffer->strides.count && !rxj_is_int(RXJ_LAST(buffer->strides), 1)))
            return size;
        RXJ_LAST(first) = last->args.at[0];
    }
    rxj_expr *offset = rxj_mul(c, rxj_flat_index(c, rxj_load(c, buffer, first)),
                               rxj_int(c, (int64_t)size * buffer->dtype.lanes));
    unsigned alignment = RXJ_WIDEST_ACCESS;
    while (alignment > size &&
           (size * lanes % alignment ||
            !rxj_prove_equal(c, rxj_binary(c, RXJ_FLOOR_MOD, offset, rxj_int(c, alignment)),
                             rxj_int(c, 0))))
        alignment /= 2;
    return alignment;
}

typedef struct alignment_finder {
    rxj_emitter *e;
    rxj_var_set found;
} alignment_finder;

static bool find_wide_access(rxj_expr *e, void *data) {
    alignment_finder *f = data;
    bool is_copy = rxj_is_intrinsic(e, RXJ_COPY_ASYNC);
    rxj_expr *element = is_copy ? rxj_pointee(e->args.at[1]) : e;
    rxj_var *memory = element->kind == RXJ_LOAD ? element->buffer->data : NULL;
    if (memory && LLVMIsAArgument(rxj_get(&f->e->values, memory)) &&
        (is_copy || rxj_vector_alignment(f->e->c, element) > element->dtype.bits / 8U))
        rxj_include(&f->found, memory);
    return true;
}

rxj_vars rxj_args_to_align(rxj_emitter *e, rxj_stmts body) {
    alignment_finder f = {e, {.c = e->c}};
    rxj_walk_all(body, find_wide_access, &f);
    return f.found.vars;
}
