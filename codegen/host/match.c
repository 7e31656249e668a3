/* Checks values against types, and takes them out of their boxes. */
#include "codegen/host/host.h"
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/script/script.h"

/* A dim that must equal an expression, which may use symbols that a later value defines. */
typedef struct obligation {
    rxj_expr *actual, *wanted;
    const char *where, *what;
} obligation;

typedef RXJ_VEC(obligation) obligations;

rxj_expr *rxj_name_value(rxj_host *h, const char *name, DLDataType dtype, LLVMValueRef value,
                         bool is_size) {
    struct rxj_var *symbol = rxj_new_var(h->c, name, dtype);
    symbol->is_size = is_size;
    rxj_set_value(&h->e, symbol, value);
    return rxj_use(h->c, symbol);
}

void rxj_require_equal(rxj_host *h, rxj_expr *actual, rxj_expr *wanted, const char *where,
                       const char *what) {
    rxj_emitter *e = &h->e;
    if (!rxj_is_integer(actual->dtype) || !rxj_is_integer(wanted->dtype) ||
        rxj_prove_equal(h->c, actual, wanted))
        return;
    LLVMValueRef is = rxj_emit_int64(e, actual), should = rxj_emit_int64(e, wanted);
    const char *formula =
        wanted->kind == RXJ_INT ? "" : rxj_format(h->c, "%s = ", rxj_expr_text(h->c, wanted));
    rxj_require(e, LLVMBuildICmp(e->b, LLVMIntEQ, is, should, ""), where,
                rxj_format(h->c, "%s should be %s{}, but is {}", what, formula), should, is);
}

static void expect(rxj_host *h, LLVMValueRef box, const char *where, int32_t kind, rxj_type *type) {
    rxj_emitter *e = &h->e;
    bool has_dtype = kind == RXJ_TENSOR && rxj_is_number(type->dtype);
    int64_t count = type->kind == RXJ_TUPLE_TYPE ? (int64_t)type->fields.count : type->rank;
    size_t rank = kind == RXJ_TUPLE ? 0 : (size_t)rxj_max(count, 0),
           bytes = sizeof(rxj_expectation) + rank * sizeof(int64_t);
    rxj_expectation *expected = rxj_alloc(h->c, 1, bytes);
    *expected = (rxj_expectation){kind, has_dtype ? type->dtype.code : -1, type->dtype.bits, count};
    for (size_t d = 0; d < rank; d++)
        expected->dims[d] =
            type->has_dims && type->dims.at[d]->kind == RXJ_INT ? type->dims.at[d]->integer : -1;
    rxj_try(e, rxj_call_extern(e, "rxj_rt_expect", e->i32,
                               RXJ_VALUES(e->env, rxj_global_text(e, where), box,
                                          rxj_global_data(e, "expected", expected, bytes, 8))));
}

void rxj_expect_kind(rxj_host *h, LLVMValueRef box, int32_t kind) {
    expect(h, box, rxj_here(h), kind, &rxj_any_type);
}

static int32_t kind_of(rxj_type *type) {
    static const int32_t kinds[] = {[RXJ_ANY_TYPE] = RXJ_BOXED,   [RXJ_TENSOR_TYPE] = RXJ_TENSOR,
                                    [RXJ_SHAPE_TYPE] = RXJ_SHAPE, [RXJ_SCALAR_TYPE] = RXJ_INTEGER,
                                    [RXJ_TUPLE_TYPE] = RXJ_TUPLE, [RXJ_FUNCTION_TYPE] = RXJ_BOXED};
    return type->kind == RXJ_SCALAR_TYPE && rxj_is_float(type->dtype) ? RXJ_REAL
                                                                      : kinds[type->kind];
}

/* The dims that rxj_rt_expect has not already pinned down are read. */
static rxj_exprs read_dims(rxj_host *h, LLVMValueRef box, size_t member, rxj_type *type) {
    rxj_emitter *e = &h->e;
    rxj_exprs dims = {0};
    LLVMValueRef array = NULL;
    for (size_t d = 0; d < (size_t)type->rank; d++) {
        bool is_known =
            type->has_dims && type->dims.at[d]->kind == RXJ_INT && type->dims.at[d]->integer >= 0;
        if (!is_known && !array)
            array = rxj_load_member(e, e->ptr, box, member);
        RXJ_PUSH(h->c, dims,
                 is_known ? type->dims.at[d]
                          : rxj_name_value(h, "dim", RXJ_INT64,
                                           rxj_load_member(e, e->i64, array, d * sizeof(int64_t)),
                                           type->kind == RXJ_TENSOR_TYPE));
    }
    return dims;
}

static rxj_held *unbox(rxj_host *h, LLVMValueRef box, rxj_type *type, const char *what) {
    rxj_emitter *e = &h->e;
    struct rxj_held value = {kind_of(type), type->dtype, .box = box};
    expect(h, box, what, value.kind, type);
    if (type->kind == RXJ_SCALAR_TYPE) {
        value.dtype = value.kind == RXJ_REAL ? RXJ_FLOAT64 : RXJ_INT64;
        LLVMValueRef number = rxj_load_member(e, rxj_register_type(e, value.dtype), box,
                                              offsetof(rxj_value, integer));
        RXJ_PUSH(h->c, value.dims, rxj_name_value(h, "number", value.dtype, number, false));
    } else if (type->kind == RXJ_TUPLE_TYPE) {
        LLVMValueRef fields = rxj_load_member(e, e->ptr, box, offsetof(rxj_value, tuple.fields));
        for (size_t i = 0; i < type->fields.count; i++)
            RXJ_PUSH(h->c, value.fields,
                     rxj_boxed(h, rxj_address(e, fields, i * sizeof(rxj_value))));
    } else if (type->rank < 0) {
        return rxj_boxed(h, box);
    } else if (type->kind == RXJ_SHAPE_TYPE) {
        value.dims = read_dims(h, box, offsetof(rxj_value, shape.dims), type);
    } else {
        LLVMValueRef offset =
            rxj_load_member(e, e->i64, box, offsetof(rxj_value, tensor.byte_offset));
        value.dims = read_dims(h, box, offsetof(rxj_value, tensor.shape), type);
        value.owner = rxj_load_member(e, e->ptr, box, offsetof(rxj_value, owner));
        value.data = LLVMBuildGEP2(
            e->b, LLVMInt8TypeInContext(e->unit->llvm),
            rxj_load_member(e, e->ptr, box, offsetof(rxj_value, tensor.data)), &offset, 1, "");
    }
    return rxj_new_held(h, value);
}

static bool fits(rxj_held *value, rxj_type *type) {
    if (type->kind == RXJ_SCALAR_TYPE)
        return value->kind == RXJ_INTEGER || value->kind == kind_of(type);
    return value->kind == kind_of(type) && value->fields.count == type->fields.count &&
           (type->rank < 0 || (size_t)type->rank == value->dims.count) &&
           (!rxj_is_number(type->dtype) || rxj_dtype_equal(type->dtype, value->dtype));
}

static rxj_expr *convert_scalar(rxj_host *h, rxj_expr *number, DLDataType dtype, const char *what) {
    rxj_emitter *e = &h->e;
    rxj_expr *converted = rxj_cast(h->c, dtype, number);
    if (rxj_is_integer(dtype) && dtype.bits < 64) {
        LLVMValueRef given = rxj_emit_int64(e, number);
        rxj_require(e, LLVMBuildICmp(e->b, LLVMIntEQ, rxj_emit_int64(e, converted), given, ""),
                    what, rxj_format(h->c, "{} does not fit %s", rxj_dtype_name(dtype)), given,
                    NULL);
    }
    return converted;
}

static rxj_expr *match_dim(rxj_host *h, rxj_expr *actual, rxj_expr *wanted, obligation note,
                           obligations *later) {
    rxj_emitter *e = &h->e;
    if (wanted->kind != RXJ_VAR || wanted->var->type || rxj_get(&e->values, wanted->var)) {
        RXJ_PUSH(h->c, *later, {actual, wanted, note.where, note.what});
        return wanted;
    }
    LLVMValueRef value = rxj_emit_expr(e, rxj_cast(h->c, wanted->dtype, actual));
    rxj_set_value(e, wanted->var, value);
    RXJ_PUSH(h->c, h->symbols, wanted->var);
    if (wanted->var->is_size && rxj_bounds(actual, NULL).low < 0)
        rxj_require(e, LLVMBuildICmp(e->b, LLVMIntSGE, value, LLVMConstNull(LLVMTypeOf(value)), ""),
                    note.where, rxj_format(h->c, "%s is a size, but is {}", wanted->var->name),
                    rxj_emit_int64(e, actual), NULL);
    return wanted;
}

static rxj_held *match(rxj_host *h, rxj_held *given, rxj_type *type, const char *what,
                       obligations *later) {
    if (kind_of(type) == RXJ_BOXED)
        return given;
    if (!fits(given, type) && given->box)
        given = unbox(h, given->box, type, what);
    if (given->kind == RXJ_BOXED)
        return given;
    if (!fits(given, type))
        rxj_fail(h->c, h->binding ? h->binding->loc : 0, "expected %s, found %s of another type",
                 rxj_type_text(h->c, type), rxj_kind_name(given->kind));
    struct rxj_held *value = (struct rxj_held *)rxj_new_held(h, *given);
    if (type->kind == RXJ_SCALAR_TYPE)
        *value = (rxj_held){kind_of(type), type->dtype,
                            rxj_copy_exprs(h->c, RXJ_EXPRS(convert_scalar(h, given->dims.at[0],
                                                                          type->dtype, what)))};
    for (size_t d = 0; d < type->dims.count; d++) {
        const char *part =
            type->kind == RXJ_SCALAR_TYPE ? "the value" : rxj_format(h->c, "dimension %zu", d);
        value->dims.at[d] = match_dim(h, value->dims.at[d], type->dims.at[d],
                                      (obligation){.where = what, .what = part}, later);
    }
    value->fields.count = value->fields.capacity = 0;
    for (size_t i = 0; i < type->fields.count; i++)
        RXJ_PUSH(h->c, value->fields,
                 match(h, given->fields.at[i], type->fields.at[i],
                       rxj_format(h->c, "%s.%zu", what, i), later));
    return value;
}

static void define_scalar(rxj_host *h, rxj_pattern *pattern) {
    rxj_emitter *e = &h->e;
    rxj_var *var = pattern->var;
    rxj_set_value(e, var, rxj_emit_expr(e, pattern->value->dims.at[0]));
    if (var->is_size) {
        LLVMValueRef size = rxj_emit_int64(e, pattern->value->dims.at[0]);
        rxj_require(e, LLVMBuildICmp(e->b, LLVMIntSGE, size, rxj_i64(e, 0), ""), pattern->what,
                    "a size cannot be {}", size, NULL);
    }
    pattern->value = rxj_new_held(
        h, (rxj_held){pattern->value->kind, var->dtype, RXJ_EXPRS(rxj_use(h->c, var))});
}

void rxj_match(rxj_host *h, rxj_pattern *patterns, size_t count) {
    obligations later = {0};
    for (size_t i = 0; i < count; i++)
        patterns[i].value = match(h, patterns[i].value, patterns[i].type, patterns[i].what, &later);
    /* A scalar parameter may be a dimension of another. */
    for (size_t i = 0; i < count; i++)
        if (patterns[i].var && patterns[i].type->kind == RXJ_SCALAR_TYPE)
            define_scalar(h, &patterns[i]);
    RXJ_EACH (owed, later)
        rxj_require_equal(h, owed.actual, owed.wanted, owed.where, owed.what);
}

rxj_held *rxj_match_operand(rxj_host *h, rxj_held *value, rxj_type *type) {
    rxj_pattern pattern = {value, type, rxj_here(h)};
    rxj_match(h, &pattern, 1);
    return pattern.value;
}

rxj_held *rxj_operand(rxj_host *h, rxj_expr *e, rxj_type_kind kind) {
    rxj_type type = {kind, kind == RXJ_SCALAR_TYPE ? RXJ_INT64 : RXJ_VOID, -1};
    rxj_held *value = rxj_match_operand(h, rxj_hold(h, e), &type);
    if (value->kind == RXJ_BOXED || (kind == RXJ_TENSOR_TYPE && !rxj_is_number(value->dtype)))
        rxj_fail(
            h->c, e->loc ? e->loc : h->binding->loc,
            "this operand's rank or dtype is not known\nnote: give it a type with R.match_cast");
    return value;
}
