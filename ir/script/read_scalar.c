/* Reads TIR's operators, intrinsics and loads. */
#include "ir/arith.h"
#include "ir/constant.h"
#include "ir/script/chains.h"
#include "ir/script/notation.h"
#include "ir/script/reader.h"

#include <math.h>

static const struct {
    const char *spelling, *intrinsic;
} synonyms[] = {
    {"&", "T.bitwise_and"}, {"|", "T.bitwise_or"},  {"^", "T.bitwise_xor"},
    {"~", "T.bitwise_not"}, {"<<", "T.shift_left"}, {">>", "T.shift_right"},
    {"**", "T.pow"},        {"T.power", "T.pow"},   {"T.abs", "T.fabs"},
};

static const rxj_intrinsic *intrinsic_spelled(const char *spelling) {
    for (size_t i = 0; i < RXJ_COUNT(synonyms); i++)
        if (rxj_is(synonyms[i].spelling, spelling))
            return rxj_find_intrinsic(synonyms[i].intrinsic);
    return rxj_find_intrinsic(spelling);
}

rxj_expr *rxj_foreign(rxj_context *c, const char *name, DLDataType dtype, rxj_exprs args) {
    struct rxj_expr *e = rxj_node(c, RXJ_INTRINSIC, dtype, args);
    e->intrinsic = RXJ_NEW(c, rxj_intrinsic, name, RXJ_FOREIGN);
    return e;
}

static bool is_tensor(rxj_expr *e) {
    return !rxj_is_number(e->dtype) &&
           (e->kind == RXJ_CONSTANT || (e->kind == RXJ_VAR && e->var->type));
}

static rxj_expr *tensor_operator(rxj_reader *r, const char *name, rxj_exprs args) {
    struct rxj_expr *call = rxj_node(r->c, RXJ_CALL, RXJ_VOID, args);
    call->call = RXJ_NEW(r->c, rxj_call_info, .op = RXJ_OP_UNKNOWN, .name = name);
    return call;
}

static rxj_expr *read_unary(rxj_reader *r, rxj_syntax *node, rxj_expr *a) {
    switch (*node->text) {
    case '+': return a;
    case '~': return rxj_apply(r->c, intrinsic_spelled("~"), RXJ_EXPRS(a));
    case '-':
        if (is_tensor(a))
            return tensor_operator(r, "R.negative", RXJ_EXPRS(a));
        return rxj_mul(r->c, a,
                       rxj_number(r->c, rxj_is_number(a->dtype) ? a->dtype : RXJ_INT32, -1));
    default: return rxj_not(r->c, a);
    }
}

/* In bit operations and tests of equality, TVM gives a bare literal the other operand's dtype.
 * Elsewhere it stays an int32 or a float32, and may widen the other. */
static rxj_expr *adopt_dtype(rxj_reader *r, rxj_syntax *node, rxj_expr *e, rxj_expr *other) {
    DLDataType dtype = rxj_with_lanes(other->dtype, 1);
    bool is_alike = e->kind == RXJ_FLOAT ? rxj_is_float(dtype) : rxj_is_integer(dtype);
    if (!is_alike || other->kind == e->kind || !rxj_read_literal(r, node))
        return e;
    rxj_expr *adopted = rxj_cast(r->c, dtype, e);
    return e->kind == RXJ_FLOAT || rxj_is_int(adopted, e->integer) ? adopted : e;
}

rxj_expr *rxj_read_operator(rxj_reader *r, rxj_syntax *node) {
    rxj_expr *a = rxj_as_operand(r, rxj_read_value(r, node->head));
    if (node->kind == RXJ_PY_UNARY)
        return read_unary(r, node, a);
    rxj_expr *b = rxj_as_operand(r, rxj_read_value(r, node->value));
    if (node->kind == RXJ_PY_CONDITION)
        return rxj_choose(r->c, RXJ_IF_THEN_ELSE, rxj_read_value(r, node->note), a, b);
    if (rxj_is_one_of(node->text, "& | ^ << >> == !=")) {
        a = adopt_dtype(r, node->head, a, b);
        b = adopt_dtype(r, node->value, b, a);
    }
    for (rxj_expr_kind kind = 0; kind < RXJ_COUNT(rxj_notations); kind++) {
        const rxj_notation *notation = &rxj_notations[kind];
        if (!rxj_is_binary(kind) || !rxj_is(notation->symbol, node->text))
            continue;
        if (notation->relax && (is_tensor(a) || is_tensor(b)))
            return tensor_operator(r, notation->relax, RXJ_EXPRS(a, b));
        if (kind == RXJ_DIV && rxj_is_integer(a->dtype) && rxj_is_integer(b->dtype))
            rxj_fail(r->c, node->loc, "/ between integers is ambiguous\nnote: write // or T.Div");
        return rxj_binary(r->c, kind, a, b);
    }
    return rxj_apply(r->c, intrinsic_spelled(node->text), RXJ_EXPRS(a, b));
}

rxj_expr *rxj_read_astype(rxj_reader *r, rxj_syntax *call) {
    rxj_syntax *name = NULL;
    rxj_sort_arguments(r, call, "dtype", &name);
    rxj_expr *value = rxj_as_operand(r, rxj_read_value(r, call->head->head));
    if (is_tensor(value))
        return tensor_operator(r, "R.astype", RXJ_EXPRS(value, rxj_read_value(r, name)));
    return rxj_cast(r->c, rxj_read_dtype(r, name), value);
}

/* The positional arguments of an intrinsic, and the `dtype=` of the 2023 spelling. */
typedef struct call_args {
    rxj_exprs values;
    DLDataType dtype;
} call_args;

static call_args read_arguments(rxj_reader *r, rxj_syntax *call) {
    call_args args = {.dtype = RXJ_VOID};
    rxj_syntaxes items = rxj_spread(r, call->items);
    RXJ_EACH (item, items) {
        if (item->kind != RXJ_PY_KEYWORD)
            RXJ_PUSH(r->scratch, args.values, rxj_read_value(r, item));
        else if (rxj_is(item->text, "dtype"))
            args.dtype = rxj_read_dtype(r, item->head);
        else
            RXJ_PUSH(r->scratch, args.values,
                     rxj_with_attr(r->c, NULL, rxj_format(r->c, "=%s", item->text),
                                   rxj_read_attr(r, item->head)));
    }
    return args;
}

static rxj_expr *const *require_arity(rxj_reader *r, rxj_syntax *call, rxj_exprs args,
                                      size_t arity) {
    if (args.count != arity)
        rxj_fail(r->c, call->loc, "expected %zu arguments, found %zu", arity, args.count);
    return args.at;
}

static rxj_expr *extreme_value(rxj_context *c, DLDataType dtype, bool is_max) {
    if (rxj_is_float(dtype)) {
        double most = rxj_float_from_bits(dtype, rxj_float_to_bits(dtype, (double)INFINITY) - 1);
        return rxj_float(c, dtype, is_max ? most : -most);
    }
    return rxj_extreme_int(c, dtype, is_max);
}

static rxj_expr *read_extreme(rxj_reader *r, rxj_syntax *call, const char *path) {
    rxj_syntax *name = NULL;
    rxj_sort_arguments(r, call, "dtype", &name);
    DLDataType dtype = rxj_read_dtype(r, name);
    bool is_infinity = rxj_is(path, "T.infinity");
    if (!rxj_is_number(dtype) || (is_infinity && !rxj_is_float(dtype)))
        rxj_fail(r->c, name->loc, "this dtype has no such value");
    return is_infinity ? rxj_float(r->c, dtype, (double)INFINITY)
                       : extreme_value(r->c, dtype, rxj_is(path, "T.max_value"));
}

static rxj_expr *reinterpret(rxj_context *c, rxj_loc loc, DLDataType dtype, rxj_expr *value) {
    if (rxj_is_number(dtype) && rxj_is_number(value->dtype) &&
        (rxj_dtype_bytes(dtype) != rxj_dtype_bytes(value->dtype) || rxj_is_bool(dtype) ||
         rxj_is_bool(value->dtype)))
        rxj_fail(c, loc, "T.reinterpret needs two numeric types of one size");
    return rxj_reinterpret(c, dtype, value);
}

/* The forms that take a value and a dtype, in either order. */
static rxj_expr *read_conversion(rxj_reader *r, rxj_syntax *call, const char *path) {
    rxj_syntaxes items = call->items;
    bool value_first = rxj_is_one_of(path, "T.cast T.const") ||
                       (items.count && RXJ_LAST(items)->kind == RXJ_PY_KEYWORD &&
                        rxj_is(RXJ_LAST(items)->text, "dtype"));
    rxj_syntax *args[2];
    rxj_sort_arguments(r, call, value_first ? "value dtype" : "dtype value", args);
    DLDataType dtype = rxj_read_dtype(r, args[value_first]);
    if (rxj_is_one_of(path, "T.const T.IntImm T.FloatImm"))
        return rxj_read_number(r, args[!value_first], dtype);
    rxj_expr *value = rxj_read_value(r, args[!value_first]);
    return rxj_is(path, "T.reinterpret") ? reinterpret(r->c, call->loc, dtype, value)
                                         : rxj_cast(r->c, dtype, value);
}

/* The forms that name a dtype. NULL for any other. */
static rxj_expr *read_typed_call(rxj_reader *r, rxj_syntax *call, const char *path) {
    DLDataType dtype;
    if (rxj_path_is_dtype(path, &dtype) && rxj_is_number(dtype)) {
        rxj_syntax *value = NULL;
        rxj_sort_arguments(r, call, "value", &value);
        return rxj_read_number(r, value, dtype);
    }
    if (rxj_is_one_of(path, "T.min_value T.max_value T.infinity"))
        return read_extreme(r, call, path);
    if (rxj_is_one_of(path, "T.cast T.const T.Cast T.IntImm T.FloatImm T.reinterpret"))
        return read_conversion(r, call, path);
    return NULL;
}

static int64_t lane_count(rxj_reader *r, rxj_expr *lanes) {
    if (lanes->kind != RXJ_INT)
        rxj_fail(r->c, lanes->loc, "the number of lanes must be a constant");
    return lanes->integer;
}

static rxj_expr *read_choice(rxj_reader *r, rxj_syntax *call, rxj_expr_kind kind, rxj_exprs args) {
    if (rxj_is(call->text, RXJ_CHAIN))
        return rxj_balance_chain(r->c, kind, args);
    rxj_expr *const *a = require_arity(r, call, args, 3);
    return rxj_choose(r->c, kind, a[0], a[1], a[2]);
}

/* The forms that are nodes of their own, or short for several. NULL for any other. */
static rxj_expr *read_node_call(rxj_reader *r, rxj_syntax *call, const char *path, rxj_exprs args) {
    rxj_context *c = r->c;
    rxj_expr *const *a = NULL;
    for (rxj_expr_kind kind = 0; kind < RXJ_COUNT(rxj_notations); kind++) {
        if (!rxj_is_binary(kind) || !rxj_is_one_of(path, rxj_notations[kind].calls))
            continue;
        a = require_arity(r, call, args,
                          rxj_is_one_of(path, "T.all T.any") && args.count ? args.count : 2);
        rxj_expr *result = a[0];
        for (size_t i = 1; i < args.count; i++)
            result = rxj_binary(c, kind, result, a[i]);
        return result;
    }
    if (rxj_is_one_of(path, "T.Select T.if_then_else"))
        return read_choice(r, call, rxj_is(path, "T.Select") ? RXJ_SELECT : RXJ_IF_THEN_ELSE, args);
    if (rxj_is_one_of(path, "T.Ramp T.ramp")) {
        a = require_arity(r, call, args, 3);
        return rxj_ramp(c, a[0], a[1], lane_count(r, a[2]));
    }
    if (rxj_is_one_of(path, "T.Broadcast T.broadcast T.ceildiv")) {
        a = require_arity(r, call, args, 2);
        return rxj_is(path, "T.ceildiv")
                   ? rxj_ceil_div(c, a[0], a[1])
                   : rxj_broadcast(c, rxj_cast(c, a[0]->dtype, a[0]), lane_count(r, a[1]));
    }
    if (!rxj_is_one_of(path, "T.Not T.likely T.tvm_thread_invariant T.meta_var T.isinf T.isfinite"))
        return NULL;
    a = require_arity(r, call, args, 1);
    if (!rxj_starts_with(path, "T.is"))
        return rxj_is(path, "T.Not") ? rxj_not(c, a[0]) : a[0];
    return rxj_binary(
        c, rxj_is(path, "T.isinf") ? RXJ_EQ : RXJ_LT,
        rxj_apply(c, rxj_find_intrinsic("T.fabs"), args),
        rxj_float(c, rxj_is_float(a[0]->dtype) ? a[0]->dtype : RXJ_FLOAT32, (double)INFINITY));
}

/* `T.Let(body, where={name: value})`, with the value put in its place. */
static rxj_expr *read_let(rxj_reader *r, rxj_syntax *call) {
    rxj_syntax *args[2];
    rxj_sort_arguments(r, call, "expr where", args);
    if (args[1]->kind != RXJ_PY_DICT || args[1]->items.count != 2)
        rxj_fail(r->c, args[1]->loc, "expected a dict of one name and its value");
    size_t mark = r->shadowed.count;
    rxj_expr *value = rxj_read_value(r, args[1]->items.at[1]);
    rxj_define(r, rxj_name_of(r, args[1]->items.at[0]), (rxj_meaning){.value = value});
    rxj_expr *body = rxj_read_value(r, args[0]);
    rxj_leave_scope(r, mark);
    return rxj_limit_expr(r, call->loc, body);
}

/* TVM prints a uint64 of 2^63 or more as its halves. */
static rxj_expr *read_large_uint(rxj_reader *r, rxj_syntax *call) {
    rxj_syntax *args[2];
    rxj_sort_arguments(r, call, "low high", args);
    uint64_t low = (uint32_t)rxj_read_integer(r, args[0]);
    uint64_t high = (uint32_t)rxj_read_integer(r, args[1]);
    return rxj_number(r->c, (DLDataType){kDLUInt, 64, 1}, (int64_t)(high << 32 | low));
}

static rxj_expr *apply_known(rxj_reader *r, rxj_syntax *call, const rxj_intrinsic *known,
                             rxj_exprs args) {
    rxj_expr *const *a = require_arity(r, call, args, known->arity);
    if (known->id == RXJ_CHECKED_INDEX && a[2]->kind != RXJ_STRING)
        rxj_fail(r->c, call->loc, "the last argument must be a string");
    if ((known->traits & RXJ_ON_INTEGERS) && args.count == 2)
        for (size_t i = 0; i < 2; i++)
            args.at[i] = adopt_dtype(r, call->items.at[i], a[i], a[1 - i]);
    if (known->id == RXJ_IS_NAN && rxj_is_integer(a[0]->dtype))
        return rxj_number(r->c, rxj_with_lanes(RXJ_BOOL, a[0]->dtype.lanes), false);
    bool rounds = rxj_is_one_of(known->c_name, "floor ceil trunc nearbyint");
    return rounds && rxj_is_integer(a[0]->dtype) ? a[0] : rxj_apply(r->c, known, args);
}

/* `buffer.ptr_to(indices)` and `buffer.access_ptr(...)`. NULL for any other call. */
static rxj_expr *read_pointer(rxj_reader *r, rxj_syntax *call) {
    const rxj_meaning *owner =
        call->head->kind == RXJ_PY_MEMBER ? rxj_lookup(r, call->head->head) : NULL;
    if (!owner || !owner->buffer || !rxj_is_one_of(call->head->text, "ptr_to access_ptr"))
        return NULL;
    rxj_syntax *args[5];
    rxj_expr *element = NULL;
    if (rxj_is(call->head->text, "ptr_to")) {
        rxj_sort_arguments(r, call, "indices", args);
        element = rxj_read_masked(r, owner->buffer, args[0], NULL);
    } else {
        rxj_sort_arguments(r, call, "access_mask ptr_type= content_lanes= offset= extent=", args);
        if (owner->buffer->strides.count)
            return NULL;
        rxj_expr *offset = args[3] ? rxj_read_dim(r, args[3]) : rxj_int(r->c, 0);
        element =
            rxj_load(r->c, owner->buffer, rxj_delinearize(r->c, offset, owner->buffer->shape));
    }
    return rxj_apply(r->c, rxj_find_intrinsic("T.address_of"), RXJ_EXPRS(element));
}

/* The 2023 spelling gives the dtype last, and stays foreign. */
static bool starts_with_dtype(rxj_exprs args) {
    DLDataType dtype;
    return args.count && args.at[0]->kind == RXJ_STRING &&
           rxj_dtype_parse(args.at[0]->text, &dtype);
}

rxj_expr *rxj_read_tir_call(rxj_reader *r, rxj_syntax *call, const char *path) {
    if (rxj_is(path, "T.Let"))
        return read_let(r, call);
    if (rxj_is(path, "T.large_uint_imm"))
        return read_large_uint(r, call);
    rxj_expr *e = read_typed_call(r, call, path);
    e = e ? e : read_pointer(r, call);
    if (e)
        return e;
    call_args args = read_arguments(r, call);
    e = read_node_call(r, call, path, args.values);
    if (e)
        return e;
    const rxj_intrinsic *known = intrinsic_spelled(path);
    if (known && known->id != RXJ_NAMED_CALL)
        return apply_known(r, call, known, args.values);
    if (!known || !starts_with_dtype(args.values))
        return rxj_foreign(r->c, rxj_format(r->c, "%s", path), args.dtype, args.values);
    if (!rxj_dtype_equal(args.dtype, RXJ_VOID))
        rxj_fail(r->c, call->loc, "the argument 'dtype' is repeated");
    return rxj_apply(r->c, known, args.values);
}

static rxj_expr *read_slice(rxj_reader *r, rxj_syntax *slice, rxj_expr *dim) {
    rxj_context *c = r->c;
    rxj_expr *start = slice->head ? rxj_read_dim(r, slice->head) : rxj_number(c, dim->dtype, 0);
    rxj_expr *stop = slice->note ? rxj_read_dim(r, slice->note) : dim;
    if (r->in_region)
        return rxj_node(c, RXJ_SLICE, RXJ_VOID, RXJ_EXPRS(start, stop));
    rxj_expr *step = slice->value ? rxj_read_dim(r, slice->value) : rxj_int(c, 1);
    int64_t lanes = lane_count(
        r, rxj_at(c, slice->loc,
                  rxj_simplify_index(c, rxj_ceil_div(c, rxj_sub(c, stop, start), step))));
    return lanes == 1 ? start : rxj_ramp(c, start, step, lanes);
}

rxj_expr *rxj_read_access(rxj_reader *r, rxj_buffer *buffer, rxj_syntaxes indices, rxj_loc loc) {
    if (indices.count == 1 && rxj_names_a_list(r, indices.at[0]))
        indices = rxj_elements_of(r, indices.at[0]);
    indices = rxj_spread(r, indices);
    if (indices.count != buffer->shape.count)
        rxj_fail(r->c, loc, "%s has %zu dimensions, but is given %zu indices", buffer->name,
                 buffer->shape.count, indices.count);
    rxj_exprs values = {0};
    RXJ_EACH (index, indices)
        RXJ_PUSH(r->scratch, values,
                 index->kind == RXJ_PY_SLICE ? read_slice(r, index, buffer->shape.at[values.count])
                                             : rxj_read_value(r, index));
    return rxj_at(r->c, loc, rxj_load(r->c, buffer, values));
}

rxj_expr *rxj_read_masked(rxj_reader *r, rxj_buffer *buffer, rxj_syntax *indices,
                          rxj_syntax *mask) {
    rxj_expr *access = rxj_read_access(r, buffer, rxj_items_of(r, indices), indices->loc);
    rxj_exprs args = access->args;
    if (mask)
        RXJ_PUSH(r->scratch, args, rxj_read_value(r, mask));
    return rxj_at(r->c, indices->loc, rxj_load(r->c, buffer, args));
}
