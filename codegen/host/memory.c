/* The operators that make storages, and tensors in or over them. */
#include "codegen/host/host.h"
#include "ir/arith.h"

static bool is_given(rxj_expr *e) {
    return e->kind != RXJ_FIELDS || e->args.count;
}

static DLDataType dtype_operand(rxj_host *h, rxj_expr *e) {
    rxj_held *text = rxj_hold(h, e);
    DLDataType dtype = RXJ_VOID;
    if (text->kind != RXJ_TEXT || !rxj_dtype_parse(text->dims.at[0]->text, &dtype) ||
        !rxj_is_number(dtype) || dtype.lanes > 1)
        rxj_fail(h->c, h->binding->loc, "expected a tensor's dtype, such as R.dtype(\"float32\")");
    return dtype;
}

static bool proves_at_most(rxj_host *h, rxj_expr *a, rxj_expr *b) {
    return rxj_bounds(a, &h->e.limits).high <= rxj_bounds(b, &h->e.limits).low ||
           rxj_prove_at_most(h->c, a, b);
}

/* `format` gets `a`, then `b`. */
static void require_at_most(rxj_host *h, rxj_expr *a, rxj_expr *b, const char *format) {
    rxj_emitter *e = &h->e;
    if (proves_at_most(h, a, b))
        return;
    LLVMValueRef small = rxj_emit_int64(e, a), large = rxj_emit_int64(e, b);
    rxj_require(e, LLVMBuildICmp(e->b, LLVMIntSLE, small, large, ""), rxj_here(h), format, small,
                large);
}

static rxj_expr *bytes_of(rxj_host *h, DLDataType dtype, rxj_exprs dims) {
    RXJ_EACH (dim, dims)
        require_at_most(h, rxj_int(h->c, 0), dim, "a dimension must be at least {}, but is {}");
    return rxj_type_bytes(h->c, rxj_tensor_type(h->c, dtype, dims));
}

static rxj_held *storage_in(rxj_host *h, LLVMValueRef box, rxj_expr *bytes) {
    rxj_emitter *e = &h->e;
    return rxj_new_held(
        h, (rxj_held){RXJ_STORAGE, RXJ_VOID, RXJ_EXPRS(bytes),
                      rxj_load_member(e, e->ptr, box, offsetof(rxj_value, tensor.data)),
                      rxj_load_member(e, e->ptr, box, offsetof(rxj_value, owner))});
}

static rxj_held *allocate(rxj_host *h, rxj_expr *bytes) {
    rxj_emitter *e = &h->e;
    LLVMValueRef size = rxj_emit_int64(e, bytes), slot = rxj_slot(h);
    const rxj_result_path *path = rxj_get(&h->result_paths, h->binding->var);
    LLVMValueRef status = NULL;
    if (path) {
        size_t path_bytes = sizeof *path + (size_t)path->depth * sizeof *path->fields;
        LLVMValueRef where = rxj_global_data(e, "path", path, path_bytes, 8);
        status = rxj_call_extern(e, "rxj_rt_result_storage", e->i32,
                                 RXJ_VALUES(e->env, where, size, slot));
    } else {
        status = rxj_call_extern(e, "rxj_rt_storage", e->i32, RXJ_VALUES(e->env, size, slot));
    }
    rxj_try_at(e, status, rxj_format(h->c, "%s: in %s", rxj_here(h), e->name));
    return storage_in(h, slot, bytes);
}

rxj_held *rxj_emit_storage(rxj_host *h, rxj_exprs operands) {
    rxj_emitter *e = &h->e;
    rxj_exprs dims = rxj_operand(h, operands.at[0], RXJ_SHAPE_TYPE)->dims;
    rxj_expr *bytes =
        dims.count == 1 ? dims.at[0] : bytes_of(h, dtype_operand(h, operands.at[3]), dims);
    if (!rxj_is_arena_scope(operands.at[2]))
        return allocate(h, bytes);
    return rxj_new_held(h, (rxj_held){RXJ_STORAGE, RXJ_VOID, RXJ_EXPRS(bytes), RXJ_ENV(e, arena)});
}

static rxj_held *storage_operand(rxj_host *h, rxj_expr *operand) {
    rxj_emitter *e = &h->e;
    rxj_held *value = rxj_hold(h, operand);
    if (value->kind == RXJ_STORAGE)
        return value;
    if (value->kind != RXJ_BOXED)
        rxj_fail(h->c, h->binding->loc, "expected a storage");
    rxj_expect_kind(h, value->box, RXJ_STORAGE);
    LLVMValueRef bytes =
        rxj_load_member(e, e->i64, value->box, offsetof(rxj_value, tensor.byte_offset));
    return storage_in(h, value->box, rxj_name_value(h, "bytes", RXJ_INT64, bytes, true));
}

/* A tensor `offset` bytes into `whole`, which has `room` bytes. */
static rxj_held *place(rxj_host *h, rxj_held *whole, rxj_expr *room, rxj_expr *offset,
                       DLDataType dtype, rxj_exprs dims) {
    rxj_context *c = h->c;
    rxj_emitter *e = &h->e;
    rxj_expr *misalignment =
        rxj_binary(c, RXJ_FLOOR_MOD, offset, rxj_int(c, rxj_dtype_bytes(dtype)));
    require_at_most(h, rxj_int(c, 0), offset, "an offset must be at least {}, but is {}");
    require_at_most(h, rxj_simplify_index(c, misalignment), rxj_int(c, 0),
                    "the tensor is off its dtype's alignment by {} bytes");
    require_at_most(h, rxj_add(c, offset, bytes_of(h, dtype, dims)), room,
                    "the tensor ends at byte {}, but its storage has {}");
    LLVMValueRef skipped = rxj_emit_int64(e, offset);
    LLVMValueRef data = LLVMBuildGEP2(e->b, LLVMInt8TypeInContext(e->unit->llvm), whole->data,
                                      &skipped, 1, h->binding->var->name);
    return rxj_new_held(h, (rxj_held){RXJ_TENSOR, dtype, dims, data, whole->owner});
}

static void note_if_largest(rxj_host *h, DLDataType dtype, rxj_exprs dims) {
    rxj_unit *unit = h->e.unit;
    rxj_expr *bytes = rxj_type_bytes(h->c, rxj_tensor_type(h->c, dtype, dims));
    int64_t most = rxj_bounds(bytes, &h->e.limits).high;
    if (most > unit->largest_in_arena.bytes) {
        unit->largest_in_arena.binding = h->binding;
        unit->largest_in_arena.bytes = most;
    }
}

rxj_held *rxj_emit_tensor(rxj_host *h, rxj_exprs operands) {
    rxj_held *storage = storage_operand(h, operands.at[0]);
    rxj_expr *offset = rxj_operand(h, operands.at[1], RXJ_SCALAR_TYPE)->dims.at[0];
    rxj_exprs dims = rxj_operand(h, operands.at[2], RXJ_SHAPE_TYPE)->dims;
    DLDataType dtype = dtype_operand(h, operands.at[3]);
    if (!storage->owner) /* so it is the arena */
        note_if_largest(h, dtype, dims);
    return place(h, storage, storage->dims.at[0], offset, dtype, dims);
}

rxj_held *rxj_emit_reshape(rxj_host *h, rxj_exprs operands) {
    rxj_held *tensor = rxj_operand(h, operands.at[0], RXJ_TENSOR_TYPE);
    rxj_exprs dims = rxj_operand(h, operands.at[1], RXJ_SHAPE_TYPE)->dims;
    rxj_require_equal(h, bytes_of(h, RXJ_UINT8, dims), rxj_product(h->c, tensor->dims), rxj_here(h),
                      "the number of elements");
    return rxj_new_held(h,
                        (rxj_held){RXJ_TENSOR, tensor->dtype, dims, tensor->data, tensor->owner});
}

rxj_held *rxj_emit_view(rxj_host *h, rxj_exprs operands) {
    rxj_context *c = h->c;
    rxj_expr *const *at = operands.at;
    rxj_held *tensor = rxj_operand(h, at[0], RXJ_TENSOR_TYPE);
    rxj_exprs dims = is_given(at[1]) ? rxj_operand(h, at[1], RXJ_SHAPE_TYPE)->dims : tensor->dims;
    DLDataType dtype = is_given(at[2]) ? dtype_operand(h, at[2]) : tensor->dtype;
    rxj_expr *offset =
        is_given(at[3]) ? rxj_operand(h, at[3], RXJ_SCALAR_TYPE)->dims.at[0] : rxj_int(c, 0);
    return place(h, tensor, rxj_type_bytes(c, rxj_tensor_type(c, tensor->dtype, tensor->dims)),
                 offset, dtype, dims);
}

rxj_held *rxj_emit_shape_to_tensor(rxj_host *h, rxj_exprs operands) {
    rxj_emitter *e = &h->e;
    rxj_held *shape = rxj_operand(h, operands.at[0], RXJ_SHAPE_TYPE);
    int64_t rank = (int64_t)shape->dims.count, bytes = rank * (int64_t)sizeof(int64_t);
    rxj_held *storage = allocate(h, rxj_int(h->c, bytes));
    for (size_t d = 0; d < shape->dims.count; d++)
        rxj_write_int64(e, rxj_address(e, storage->data, d * sizeof(int64_t)),
                        rxj_emit_int64(e, shape->dims.at[d]));
    return rxj_new_held(h, (rxj_held){RXJ_TENSOR, RXJ_INT64, RXJ_EXPRS(rxj_int(h->c, rank)),
                                      storage->data, storage->owner});
}
