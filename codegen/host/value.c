/* Values as the compiler holds them, and their boxes. */
#include "codegen/host/host.h"
#include "ir/infer.h"

rxj_held *rxj_new_held(rxj_host *h, struct rxj_held value) {
    value.dims = rxj_copy_exprs(h->c, value.dims);
    return rxj_copy(h->c, &value, sizeof value);
}

rxj_held *rxj_boxed(rxj_host *h, LLVMValueRef box) {
    return rxj_new_held(h, (rxj_held){RXJ_BOXED, RXJ_VOID, .box = box});
}

const char *rxj_here(rxj_host *h) {
    return h->binding ? rxj_where(h->c, h->binding->loc) : h->e.name;
}

LLVMValueRef rxj_slot(rxj_host *h) {
    size_t *index = rxj_get(&h->slot_of, h->binding->var);
    if (!index) {
        index = rxj_copy(h->c, &h->slot_count, sizeof *index);
        rxj_put(h->c, &h->slot_of, h->binding->var, index);
        h->slot_count++;
    }
    return rxj_address(&h->e, h->slots, *index * sizeof(rxj_value));
}

LLVMValueRef rxj_native_of(rxj_host *h, rxj_func *func) {
    rxj_emitter *e = &h->e;
    const char *symbol = rxj_symbol_of(h->c, func);
    LLVMValueRef native = LLVMGetNamedFunction(e->module, symbol);
    if (native)
        return native;
    RXJ_PUSH(h->c, *h->wanted, func);
    return LLVMAddFunction(
        e->module, symbol,
        LLVMFunctionType(e->i32, (LLVMTypeRef[]){e->ptr, e->ptr, e->i64, e->ptr}, 4, false));
}

static rxj_held *hold_item(rxj_host *h, rxj_expr *item) {
    rxj_emitter *e = &h->e;
    rxj_held *tuple = rxj_hold(h, item->args.at[0]);
    if (tuple->kind == RXJ_TUPLE && (uint64_t)item->integer < tuple->fields.count)
        return tuple->fields.at[item->integer];
    if (tuple->kind != RXJ_BOXED)
        rxj_fail(h->c, item->loc, "this value has no field %lld", (long long)item->integer);
    rxj_expect_kind(h, tuple->box, RXJ_TUPLE);
    LLVMValueRef count = rxj_load_member(e, e->i64, tuple->box, offsetof(rxj_value, tuple.count)),
                 index = rxj_i64(e, item->integer);
    rxj_require(e, LLVMBuildICmp(e->b, LLVMIntULT, index, count, ""), rxj_here(h),
                "a tuple of {} has no field {}", count, index);
    LLVMValueRef fields = rxj_load_member(e, e->ptr, tuple->box, offsetof(rxj_value, tuple.fields));
    return rxj_boxed(h, rxj_address(e, fields, (size_t)item->integer * sizeof(rxj_value)));
}

rxj_held *rxj_hold(rxj_host *h, rxj_expr *e) {
    if (e->kind == RXJ_VAR && rxj_get(&h->held, e->var))
        return rxj_get(&h->held, e->var);
    if (rxj_is_number(e->dtype) && e->dtype.lanes == 1)
        return rxj_new_held(
            h, (rxj_held){rxj_is_float(e->dtype) ? RXJ_REAL : RXJ_INTEGER, e->dtype, RXJ_EXPRS(e)});
    struct rxj_held tuple = {RXJ_TUPLE, RXJ_VOID};
    switch (e->kind) {
    case RXJ_CONSTANT:
        return rxj_new_held(h, (rxj_held){RXJ_TENSOR, e->constant->dtype,
                                          rxj_type_of(h->c, NULL, e)->dims,
                                          rxj_constant_data(&h->e, e->constant)});
    case RXJ_DIMS: return rxj_new_held(h, (rxj_held){RXJ_SHAPE, RXJ_VOID, e->args});
    case RXJ_STRING:
    case RXJ_DTYPE: return rxj_new_held(h, (rxj_held){RXJ_TEXT, RXJ_VOID, RXJ_EXPRS(e)});
    case RXJ_NULL: return rxj_new_held(h, (rxj_held){RXJ_NONE, RXJ_VOID});
    case RXJ_GLOBAL: return rxj_closure(h, e, RXJ_NO_EXPRS);
    case RXJ_ITEM: return hold_item(h, e);
    case RXJ_CALL: return rxj_emit_call(h, e);
    case RXJ_FIELDS:
    case RXJ_LIST:
        RXJ_EACH (field, e->args)
            RXJ_PUSH(h->c, tuple.fields, rxj_hold(h, field));
        return rxj_new_held(h, tuple);
    default: rxj_fail(h->c, e->loc, "this value cannot be compiled");
    }
}

static LLVMValueRef spill_dims(rxj_emitter *e, rxj_exprs dims) {
    LLVMValueRef array = rxj_stack_array(e, e->i64, (int64_t)dims.count, "dims");
    for (size_t d = 0; d < dims.count; d++)
        rxj_store_member(e, array, d * sizeof(int64_t), rxj_emit_int64(e, dims.at[d]));
    return array;
}

static void fill_tensor(rxj_emitter *e, rxj_held *value, LLVMValueRef box) {
    bool is_storage = value->kind == RXJ_STORAGE;
    uint32_t dtype = 0;
    memcpy(&dtype, &value->dtype, sizeof dtype);
    rxj_store_member(e, box, offsetof(rxj_value, tensor.data), value->data);
    rxj_store_member(e, box, offsetof(rxj_value, tensor.byte_offset),
                     is_storage ? rxj_emit_int64(e, value->dims.at[0]) : rxj_i64(e, 0));
    if (is_storage)
        return;
    rxj_store_member(e, box, offsetof(rxj_value, tensor.device),
                     rxj_load_member(e, e->i64, e->env, offsetof(rxj_env, device)));
    rxj_store_member(e, box, offsetof(rxj_value, tensor.ndim),
                     rxj_i32(e, (int64_t)value->dims.count));
    rxj_store_member(e, box, offsetof(rxj_value, tensor.dtype), rxj_i32(e, dtype));
    rxj_store_member(e, box, offsetof(rxj_value, tensor.shape), spill_dims(e, value->dims));
    rxj_store_member(e, box, offsetof(rxj_value, tensor.strides), LLVMConstNull(e->ptr));
}

static void fill_box(rxj_host *h, rxj_held *value, LLVMValueRef box) {
    rxj_emitter *e = &h->e;
    if (value->box) {
        LLVMBuildMemCpy(e->b, box, 8, value->box, 8, rxj_i64(e, sizeof(rxj_value)));
        return;
    }
    rxj_store_member(e, box, offsetof(rxj_value, kind), rxj_i32(e, value->kind));
    rxj_store_member(e, box, offsetof(rxj_value, owner),
                     value->owner ? value->owner : LLVMConstNull(e->ptr));
    switch (value->kind) {
    case RXJ_INTEGER:
        rxj_store_member(e, box, offsetof(rxj_value, integer),
                         rxj_emit_int64(e, value->dims.at[0]));
        break;
    case RXJ_REAL:
        rxj_store_member(e, box, offsetof(rxj_value, real),
                         rxj_emit_expr(e, rxj_cast(h->c, RXJ_FLOAT64, value->dims.at[0])));
        break;
    case RXJ_CODE: rxj_store_member(e, box, offsetof(rxj_value, integer), value->data); break;
    case RXJ_TENSOR:
    case RXJ_STORAGE: fill_tensor(e, value, box); break;
    case RXJ_SHAPE:
        rxj_store_member(e, box, offsetof(rxj_value, shape.dims), spill_dims(e, value->dims));
        rxj_store_member(e, box, offsetof(rxj_value, shape.rank),
                         rxj_i64(e, (int64_t)value->dims.count));
        break;
    case RXJ_TUPLE:
    case RXJ_CLOSURE:
        rxj_store_member(e, box, offsetof(rxj_value, tuple.fields),
                         rxj_box_all(h, value->fields.at, value->fields.count));
        rxj_store_member(e, box, offsetof(rxj_value, tuple.count),
                         rxj_i64(e, (int64_t)value->fields.count));
        break;
    case RXJ_TEXT:
        rxj_store_member(e, box, offsetof(rxj_value, text),
                         rxj_global_text(e, value->dims.at[0]->text));
        break;
    default: break;
    }
}

LLVMValueRef rxj_box_all(rxj_host *h, rxj_held *const *values, size_t count) {
    LLVMValueRef boxes = rxj_stack_bytes(&h->e, (int64_t)(count * sizeof(rxj_value)), "box");
    for (size_t i = 0; i < count; i++)
        fill_box(h, values[i], rxj_address(&h->e, boxes, i * sizeof(rxj_value)));
    return boxes;
}

LLVMValueRef rxj_box(rxj_host *h, rxj_held *value) {
    return value->box ? value->box : rxj_box_all(h, &value, 1);
}

void rxj_store_value(rxj_host *h, rxj_held *value, LLVMValueRef to) {
    rxj_emitter *e = &h->e;
    rxj_try(e,
            rxj_call_extern(e, "rxj_rt_keep", e->i32, RXJ_VALUES(e->env, rxj_box(h, value), to)));
}

void rxj_release_values(rxj_emitter *e, LLVMValueRef first, size_t count) {
    rxj_call_extern(e, "rxj_rt_release", e->none, RXJ_VALUES(first, rxj_i64(e, (int64_t)count)));
}

rxj_held *rxj_closure(rxj_host *h, rxj_expr *global, rxj_exprs captured) {
    rxj_func *func = rxj_func_of(h->e.unit->program, global);
    if (!func)
        rxj_fail(h->c, global->loc, "only a Relax function of this module can be a value");
    struct rxj_held closure = {RXJ_CLOSURE, RXJ_VOID};
    RXJ_PUSH(h->c, closure.fields,
             rxj_new_held(h, (rxj_held){RXJ_CODE, .data = rxj_native_of(h, func)}));
    RXJ_EACH (value, captured)
        RXJ_PUSH(h->c, closure.fields, rxj_hold(h, value));
    return rxj_boxed(h, rxj_box(h, &closure));
}
