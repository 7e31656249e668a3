/* Building expressions. */
#include "ir/expr.h"

#include <stdlib.h>

enum { MAX_LANES = 256 };
enum { OPERATION = RXJ_NUMERIC | RXJ_BINARY };

const unsigned rxj_kind_traits[] = {
    [RXJ_INT] = RXJ_NUMERIC,
    [RXJ_FLOAT] = RXJ_NUMERIC,
    [RXJ_VAR] = RXJ_NUMERIC,
    [RXJ_ADD] = OPERATION | RXJ_POLYNOMIAL | RXJ_ASSOCIATIVE,
    [RXJ_SUB] = OPERATION | RXJ_POLYNOMIAL,
    [RXJ_MUL] = OPERATION | RXJ_POLYNOMIAL | RXJ_ASSOCIATIVE,
    [RXJ_DIV] = OPERATION | RXJ_DIVISION,
    [RXJ_MOD] = OPERATION | RXJ_DIVISION,
    [RXJ_FLOOR_DIV] = OPERATION | RXJ_DIVISION,
    [RXJ_FLOOR_MOD] = OPERATION | RXJ_DIVISION,
    [RXJ_MIN] = OPERATION | RXJ_ASSOCIATIVE,
    [RXJ_MAX] = OPERATION | RXJ_ASSOCIATIVE,
    [RXJ_AND] = OPERATION | RXJ_ASSOCIATIVE,
    [RXJ_OR] = OPERATION | RXJ_ASSOCIATIVE,
    [RXJ_EQ] = OPERATION | RXJ_COMPARISON,
    [RXJ_NE] = OPERATION | RXJ_COMPARISON,
    [RXJ_LT] = OPERATION | RXJ_COMPARISON | RXJ_ORDERING,
    [RXJ_LE] = OPERATION | RXJ_COMPARISON | RXJ_ORDERING,
    [RXJ_GT] = OPERATION | RXJ_COMPARISON | RXJ_ORDERING,
    [RXJ_GE] = OPERATION | RXJ_COMPARISON | RXJ_ORDERING,
    [RXJ_NOT] = RXJ_NUMERIC,
    [RXJ_CAST] = RXJ_NUMERIC,
    [RXJ_SELECT] = RXJ_NUMERIC,
    [RXJ_IF_THEN_ELSE] = RXJ_NUMERIC,
    [RXJ_LOAD] = RXJ_NUMERIC,
    [RXJ_INTRINSIC] = RXJ_NUMERIC,
    [RXJ_RAMP] = RXJ_NUMERIC,
    [RXJ_BROADCAST] = RXJ_NUMERIC,
    [RXJ_SLICE] = 0,
    [RXJ_STRING] = 0,
    [RXJ_DTYPE] = 0,
    [RXJ_EXTERN] = 0,
    [RXJ_GLOBAL] = 0,
    [RXJ_NULL] = 0,
    [RXJ_LIST] = 0,
    [RXJ_DICT] = 0,
    [RXJ_FIELDS] = 0,
    [RXJ_ITEM] = 0,
    [RXJ_DIMS] = 0,
    [RXJ_CONSTANT] = 0,
    [RXJ_CALL] = 0,
};

const char *rxj_dtype_text(rxj_context *c, DLDataType dtype) {
    if (!rxj_is_number(dtype))
        return dtype.bits ? "handle" : "void";
    const char *name = rxj_dtype_name(rxj_with_lanes(dtype, 1));
    return dtype.lanes == 1 ? name : rxj_format(c, "%sx%d", name, dtype.lanes);
}

bool rxj_dtype_parse(const char *text, DLDataType *out) {
    if (rxj_is_one_of(text, "handle void") || !*text) {
        *out = rxj_is(text, "handle") ? RXJ_HANDLE : RXJ_VOID;
        return true;
    }
    char element[16] = "", *end = "";
    size_t size = strcspn(text, "x");
    long lanes = text[size] ? strtol(text + size + 1, &end, 10) : 1;
    if (size >= sizeof element || *end || lanes < 1 || lanes > MAX_LANES)
        return false;
    memcpy(element, text, size);
    if (!rxj_dtype_find(element, RXJ_SPELLING_TVM, out))
        return false;
    out->lanes = (uint16_t)lanes;
    return true;
}

struct rxj_var *rxj_new_var(rxj_context *c, const char *name, DLDataType dtype) {
    return RXJ_NEW(c, struct rxj_var, .name = name, .id = c->var_count++, .dtype = dtype);
}

rxj_var *rxj_new_axis(rxj_context *c, const char *name, rxj_expr *extent) {
    struct rxj_var *axis = rxj_new_var(c, name, RXJ_INT64);
    axis->extent = rxj_cast(c, RXJ_INT64, extent);
    return axis;
}

struct rxj_buffer *rxj_new_buffer(rxj_context *c, const char *name, DLDataType dtype,
                                  rxj_exprs shape) {
    return RXJ_NEW(c, struct rxj_buffer, .name = name, .dtype = dtype,
                   .shape = rxj_copy_exprs(c, shape), .scope = "global",
                   .data = rxj_new_var(c, name, RXJ_HANDLE));
}

rxj_exprs rxj_copy_exprs(rxj_context *c, rxj_exprs exprs) {
    if (!exprs.count)
        return RXJ_NO_EXPRS;
    void *items = rxj_copy(c, (void *)exprs.at, exprs.count * sizeof(rxj_expr *));
    return (rxj_exprs){(rxj_expr **)items, exprs.count, 0};
}

rxj_exprs rxj_exprs_from(rxj_exprs exprs, size_t first) {
    return first < exprs.count ? (rxj_exprs){exprs.at + first, exprs.count - first, 0}
                               : RXJ_NO_EXPRS;
}

struct rxj_expr *rxj_node(rxj_context *c, rxj_expr_kind kind, DLDataType dtype, rxj_exprs args) {
    struct rxj_expr *e =
        RXJ_NEW(c, struct rxj_expr, .kind = kind, .dtype = dtype, .args = rxj_copy_exprs(c, args));
    for (size_t i = 0; !e->loc && i < args.count; i++)
        e->loc = args.at[i]->loc;
    return e;
}

rxj_expr *rxj_at(rxj_context *c, rxj_loc loc, rxj_expr *e) {
    if (e->loc == loc)
        return e;
    struct rxj_expr *placed = rxj_copy(c, e, sizeof *e);
    placed->loc = loc;
    return placed;
}

rxj_expr *rxj_number(rxj_context *c, DLDataType dtype, int64_t value) {
    if (dtype.lanes > 1)
        return rxj_broadcast(c, rxj_number(c, rxj_with_lanes(dtype, 1), value), dtype.lanes);
    if (rxj_is_float(dtype))
        return rxj_float(c, dtype, (double)value);
    unsigned spare = (64U - dtype.bits) % 64;
    uint64_t top = (uint64_t)value << spare;
    struct rxj_expr *e = rxj_node(c, RXJ_INT, dtype, RXJ_NO_EXPRS);
    if (rxj_is_bool(dtype))
        e->integer = value != 0;
    else
        e->integer = dtype.code == kDLInt ? (int64_t)top >> spare : (int64_t)(top >> spare);
    return e;
}

rxj_expr *rxj_int(rxj_context *c, int64_t value) {
    return rxj_number(c, RXJ_INT64, value);
}

rxj_expr *rxj_extreme_int(rxj_context *c, DLDataType dtype, bool is_max) {
    uint64_t least = dtype.code == kDLInt ? UINT64_C(1) << (dtype.bits - 1) : 0;
    return rxj_number(c, dtype, (int64_t)(is_max ? least - 1 : least));
}

rxj_expr *rxj_float(rxj_context *c, DLDataType dtype, double value) {
    struct rxj_expr *e = rxj_node(c, RXJ_FLOAT, rxj_with_lanes(dtype, 1), RXJ_NO_EXPRS);
    e->real = value;
    return rxj_broadcast(c, e, dtype.lanes);
}

rxj_expr *rxj_text_node(rxj_context *c, rxj_expr_kind kind, const char *text) {
    struct rxj_expr *e = rxj_node(c, kind, RXJ_VOID, RXJ_NO_EXPRS);
    e->text = text;
    return e;
}

rxj_expr *rxj_use(rxj_context *c, rxj_var *var) {
    struct rxj_expr *e = rxj_node(c, RXJ_VAR, var->dtype, RXJ_NO_EXPRS);
    e->var = var;
    return e;
}

rxj_exprs rxj_uses(rxj_context *c, rxj_vars vars) {
    rxj_exprs uses = {0};
    RXJ_EACH (var, vars)
        RXJ_PUSH(c, uses, rxj_use(c, var));
    return uses;
}

rxj_expr *rxj_broadcast(rxj_context *c, rxj_expr *a, int64_t lanes) {
    if (a->dtype.lanes == lanes)
        return a;
    if (a->dtype.lanes != 1 || lanes < 1 || lanes > MAX_LANES)
        rxj_fail(c, a->loc, "cannot make %lld lanes out of %d", (long long)lanes, a->dtype.lanes);
    return rxj_node(c, RXJ_BROADCAST, rxj_with_lanes(a->dtype, lanes), RXJ_EXPRS(a));
}

rxj_expr *rxj_ramp(rxj_context *c, rxj_expr *base, rxj_expr *stride, int64_t lanes) {
    if (!rxj_is_integer(base->dtype) || base->dtype.lanes != 1 || lanes < 2 || lanes > MAX_LANES)
        rxj_fail(c, base->loc, "a ramp has a scalar integer base, and 2 to %d lanes", MAX_LANES);
    stride = rxj_cast(c, base->dtype, stride);
    return rxj_node(c, RXJ_RAMP, rxj_with_lanes(base->dtype, lanes), RXJ_EXPRS(base, stride));
}

static void require_scalar_kind(rxj_context *c, rxj_expr *e) {
    bool is_relax_value = e->kind == RXJ_VAR && e->var->type && !rxj_is_number(e->dtype);
    if (!rxj_kind_is(e->kind, RXJ_NUMERIC) || is_relax_value)
        rxj_fail(c, e->loc, "expected a number");
}

rxj_expr *rxj_cast(rxj_context *c, DLDataType dtype, rxj_expr *a) {
    require_scalar_kind(c, a);
    if (a->dtype.lanes != dtype.lanes)
        return rxj_broadcast(c, rxj_cast(c, rxj_with_lanes(dtype, a->dtype.lanes), a), dtype.lanes);
    if (rxj_dtype_equal(a->dtype, dtype))
        return a;
    bool is_huge = a->kind == RXJ_INT && a->dtype.code == kDLUInt && a->integer < 0;
    if (a->kind == RXJ_INT && !is_huge && rxj_is_number(dtype))
        return rxj_at(c, a->loc, rxj_number(c, dtype, a->integer));
    if (a->kind == RXJ_FLOAT && rxj_is_float(dtype) && a->dtype.bits > 16)
        return rxj_at(c, a->loc, rxj_float(c, dtype, a->real));
    return rxj_node(c, RXJ_CAST, dtype, RXJ_EXPRS(a));
}

static DLDataType common_element(DLDataType a, DLDataType b) {
    if (!rxj_is_number(a) || !rxj_is_number(b))
        return rxj_is_number(a) ? a : b;
    if (rxj_is_float(a) != rxj_is_float(b))
        return rxj_is_float(a) ? a : b;
    if (rxj_is_bool(a) || rxj_is_bool(b))
        return rxj_is_bool(a) ? b : a;
    if (a.bits != b.bits)
        return a.bits > b.bits ? a : b;
    return a.code == kDLUInt || a.code == kDLFloat ? a : b;
}

static DLDataType common_type(DLDataType a, DLDataType b) {
    return rxj_with_lanes(common_element(a, b), rxj_max(a.lanes, b.lanes));
}

static int64_t fold_division(rxj_expr_kind kind, int64_t a, int64_t b) {
    int64_t quotient = a / b, remainder = a % b;
    if ((kind == RXJ_FLOOR_DIV || kind == RXJ_FLOOR_MOD) && remainder &&
        (remainder < 0) != (b < 0)) {
        quotient--;
        remainder += b;
    }
    return kind == RXJ_DIV || kind == RXJ_FLOOR_DIV ? quotient : remainder;
}

/* False if the result is left to run time: an overflow, or a division by zero. */
static bool fold(rxj_expr_kind kind, int64_t a, int64_t b, int64_t *out) {
    switch (kind) {
    case RXJ_ADD: return !__builtin_add_overflow(a, b, out);
    case RXJ_SUB: return !__builtin_sub_overflow(a, b, out);
    case RXJ_MUL: return !__builtin_mul_overflow(a, b, out);
    case RXJ_MIN: *out = rxj_min(a, b); return true;
    case RXJ_MAX: *out = rxj_max(a, b); return true;
    case RXJ_AND: *out = a && b; return true;
    case RXJ_OR: *out = a || b; return true;
    case RXJ_EQ: *out = a == b; return true;
    case RXJ_NE: *out = a != b; return true;
    case RXJ_LT: *out = a < b; return true;
    case RXJ_LE: *out = a <= b; return true;
    case RXJ_GT: *out = a > b; return true;
    case RXJ_GE: *out = a >= b; return true;
    default:
        if (b == 0 || (a == INT64_MIN && b == -1))
            return false;
        *out = fold_division(kind, a, b);
        return true;
    }
}

/* The result, if one operand makes the operation trivial. */
static rxj_expr *identity(rxj_expr_kind kind, rxj_expr *a, rxj_expr *b) {
    switch (kind) {
    case RXJ_ADD: return rxj_is_int(a, 0) ? b : rxj_is_int(b, 0) ? a : NULL;
    case RXJ_SUB: return rxj_is_int(b, 0) ? a : NULL;
    case RXJ_OR:
        return rxj_is_int(a, 0) || rxj_is_int(b, 1)   ? b
               : rxj_is_int(b, 0) || rxj_is_int(a, 1) ? a
                                                      : NULL;
    case RXJ_AND:
    case RXJ_MUL:
        return rxj_is_int(a, 1) || rxj_is_int(b, 0)   ? b
               : rxj_is_int(b, 1) || rxj_is_int(a, 0) ? a
                                                      : NULL;
    case RXJ_DIV:
    case RXJ_FLOOR_DIV: return rxj_is_int(b, 1) ? a : NULL;
    default: return NULL;
    }
}

rxj_expr *rxj_binary(rxj_context *c, rxj_expr_kind kind, rxj_expr *a, rxj_expr *b) {
    DLDataType dtype = common_type(a->dtype, b->dtype);
    if (kind == RXJ_AND || kind == RXJ_OR)
        dtype = rxj_with_lanes(RXJ_BOOL, dtype.lanes);
    a = rxj_cast(c, dtype, a);
    b = rxj_cast(c, dtype, b);
    DLDataType result = rxj_is_comparison(kind) ? rxj_with_lanes(RXJ_BOOL, dtype.lanes) : dtype;
    int64_t value = 0;
    if (a->kind == RXJ_INT && b->kind == RXJ_INT &&
        (dtype.code != kDLUInt || (a->integer >= 0 && b->integer >= 0)) &&
        fold(kind, a->integer, b->integer, &value))
        return rxj_number(c, result, value);
    rxj_expr *trivial = identity(kind, a, b);
    return trivial ? trivial : rxj_node(c, kind, result, RXJ_EXPRS(a, b));
}

static rxj_expr *as_condition(rxj_context *c, rxj_expr *a) {
    return rxj_cast(c, rxj_with_lanes(RXJ_BOOL, a->dtype.lanes), a);
}

rxj_expr *rxj_not(rxj_context *c, rxj_expr *a) {
    a = as_condition(c, a);
    return a->kind == RXJ_INT ? rxj_number(c, RXJ_BOOL, !a->integer)
                              : rxj_node(c, RXJ_NOT, a->dtype, RXJ_EXPRS(a));
}

rxj_expr *rxj_choose(rxj_context *c, rxj_expr_kind kind, rxj_expr *condition, rxj_expr *a,
                     rxj_expr *b) {
    condition = as_condition(c, condition);
    DLDataType dtype = common_type(a->dtype, b->dtype);
    if (condition->dtype.lanes > 1)
        dtype.lanes = condition->dtype.lanes;
    a = rxj_cast(c, dtype, a);
    b = rxj_cast(c, dtype, b);
    if (condition->kind == RXJ_INT)
        return condition->integer ? a : b;
    return rxj_node(c, kind, dtype, RXJ_EXPRS(condition, a, b));
}

/* Of an intrinsic whose operands keep their own types. */
static DLDataType declared_type(rxj_intrinsic_id id, rxj_exprs args) {
    DLDataType named = RXJ_VOID;
    switch (id) {
    case RXJ_NAMED_CALL: return rxj_dtype_parse(args.at[0]->text, &named) ? named : RXJ_VOID;
    case RXJ_ADDRESS: return RXJ_HANDLE;
    case RXJ_ATOMIC:
    case RXJ_SHUFFLE: return args.at[1]->dtype;
    case RXJ_ACTIVE_MASK: return RXJ_UINT32;
    case RXJ_LIBRARY_MATMUL: return RXJ_BOOL;
    case RXJ_TO_TF32: return RXJ_FLOAT32;
    default: return RXJ_VOID;
    }
}

static rxj_expr *on_words(rxj_context *c, struct rxj_expr *e) {
    rxj_intrinsic_id id = e->intrinsic->id;
    int64_t lanes = 1;
    RXJ_EACH (arg, e->args)
        lanes = rxj_max(lanes, arg->dtype.lanes);
    e->dtype = rxj_with_lanes(id == RXJ_DOT_BF16 ? RXJ_FLOAT32 : RXJ_INT32, lanes);
    DLDataType word = rxj_with_lanes(id == RXJ_WIDEN_PAIR ? RXJ_INT16 : RXJ_INT32, lanes);
    for (size_t i = 0; i < e->args.count; i++)
        e->args.at[i] = rxj_cast(c, i < 2 ? word : e->dtype, e->args.at[i]);
    return e;
}

rxj_expr *rxj_reinterpret(rxj_context *c, DLDataType dtype, rxj_expr *a) {
    struct rxj_expr *e = rxj_node(c, RXJ_INTRINSIC, dtype, RXJ_EXPRS(a));
    e->intrinsic = rxj_find_intrinsic("T.reinterpret");
    return e;
}

rxj_expr *rxj_apply(rxj_context *c, const rxj_intrinsic *intrinsic, rxj_exprs args) {
    struct rxj_expr *e = rxj_node(c, RXJ_INTRINSIC, RXJ_VOID, args);
    e->intrinsic = intrinsic;
    rxj_intrinsic_id id = intrinsic->id;
    if (intrinsic->traits & RXJ_ON_WORDS)
        return on_words(c, e);
    e->dtype = declared_type(id, args);
    if (!(intrinsic->traits & RXJ_PROMOTES) || !args.count)
        return e;
    size_t operands = id == RXJ_CHECKED_INDEX ? 2 : args.count;
    for (size_t i = 0; i < operands; i++)
        e->dtype = common_type(e->dtype, args.at[i]->dtype);
    if ((intrinsic->traits & RXJ_ON_FLOATS) && !rxj_is_float(e->dtype))
        e->dtype = rxj_with_lanes(RXJ_FLOAT32, e->dtype.lanes);
    if ((intrinsic->traits & RXJ_ON_INTEGERS) && rxj_is_float(e->dtype))
        rxj_fail(c, e->loc, "%s takes integers", intrinsic->name);
    for (size_t i = 0; i < operands; i++)
        e->args.at[i] = rxj_cast(c, e->dtype, args.at[i]);
    if (id == RXJ_IS_NAN)
        e->dtype = rxj_with_lanes(RXJ_BOOL, e->dtype.lanes);
    if (intrinsic->traits & RXJ_GIVES_SCALAR)
        e->dtype.lanes = 1;
    return e;
}

rxj_expr *rxj_load(rxj_context *c, rxj_buffer *buffer, rxj_exprs indices) {
    size_t rank = buffer->shape.count;
    int64_t lanes = rank && indices.count >= rank ? indices.at[rank - 1]->dtype.lanes : 1;
    if (lanes > 1 && !rxj_is_number(buffer->dtype))
        rxj_fail(c, indices.at[rank - 1]->loc, "a vector access needs a buffer of numbers");
    if (lanes > 1 && buffer->dtype.lanes * lanes > MAX_LANES)
        rxj_fail(c, indices.at[rank - 1]->loc, "this access has more lanes than the limit of %d",
                 MAX_LANES);
    struct rxj_expr *e =
        rxj_node(c, RXJ_LOAD, rxj_with_lanes(buffer->dtype, buffer->dtype.lanes * lanes), indices);
    e->buffer = buffer;
    return e;
}

rxj_expr *rxj_add(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    return rxj_binary(c, RXJ_ADD, a, b);
}

rxj_expr *rxj_sub(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    return rxj_binary(c, RXJ_SUB, a, b);
}

rxj_expr *rxj_mul(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    return rxj_binary(c, RXJ_MUL, a, b);
}

rxj_expr *rxj_ceil_div(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    rxj_expr *slack = rxj_sub(c, b, rxj_number(c, b->dtype, 1));
    return rxj_binary(c, RXJ_FLOOR_DIV, rxj_add(c, a, slack), b);
}

rxj_expr *rxj_product(rxj_context *c, rxj_exprs factors) {
    rxj_expr *product = rxj_int(c, 1);
    RXJ_EACH (factor, factors) {
        bool constant = product->kind == RXJ_INT && factor->kind == RXJ_INT;
        product = rxj_mul(c, product, rxj_cast(c, RXJ_INT64, factor));
        if (constant && product->kind != RXJ_INT)
            product = rxj_int(c, INT64_MAX);
    }
    return product;
}

rxj_expr *rxj_attr(rxj_expr *dict, const char *key) {
    for (size_t i = 0; dict && dict->kind == RXJ_DICT && i < dict->args.count; i += 2)
        if (rxj_is(dict->args.at[i]->text, key))
            return dict->args.at[i + 1];
    return NULL;
}

bool rxj_attr_is_true(rxj_expr *dict, const char *key) {
    rxj_expr *value = rxj_attr(dict, key);
    return value && value->kind == RXJ_INT && value->integer;
}

/* Keys stay sorted, so equal dicts have equal nodes. */
rxj_expr *rxj_with_attr(rxj_context *c, rxj_expr *dict, const char *key, rxj_expr *value) {
    rxj_exprs old = dict ? dict->args : RXJ_NO_EXPRS, items = {0};
    size_t i = 0;
    for (; i < old.count && (i % 2 || strcmp(old.at[i]->text, key) < 0); i++)
        RXJ_PUSH(c, items, old.at[i]);
    if (i < old.count && rxj_is(old.at[i]->text, key))
        i += 2;
    if (value) {
        RXJ_PUSH(c, items, rxj_text_node(c, RXJ_STRING, key));
        RXJ_PUSH(c, items, value);
    }
    for (; i < old.count; i++)
        RXJ_PUSH(c, items, old.at[i]);
    return items.count ? rxj_node(c, RXJ_DICT, RXJ_VOID, items) : NULL;
}
