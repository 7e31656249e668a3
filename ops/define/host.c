/* What the host does for an operator: checking shapes, and reading sizes from data. */
#include "ir/constant.h"
#include "ir/infer.h"
#include "ir/script/script.h"
#include "ir/walk.h"
#include "ops/define/steps.h"

void rxj_reject(rxj_definition *d, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *message = rxj_format_list(d->c, format, args);
    va_end(args);
    rxj_fail(d->c, d->steps->loc, "R.%s: %s", d->row->name, message);
}

static rxj_expr *add_binding(rxj_definition *d, rxj_binding_kind kind, const char *name,
                             rxj_expr *value, rxj_type *type) {
    rxj_context *c = d->c;
    rxj_loc loc = d->steps->loc;
    rxj_var *var = rxj_new_value(c, name, type, loc);
    rxj_current_step(d, RXJ_HOST_STEP)->binding =
        RXJ_NEW(c, struct rxj_binding, kind, loc, var, rxj_at(c, loc, value));
    return rxj_use(c, var);
}

rxj_expr *rxj_host_call(rxj_definition *d, rxj_expr *call) {
    return add_binding(d, RXJ_BIND, rxj_short_name(d), call, rxj_type_of(d->c, NULL, call));
}

void rxj_host_bindings(rxj_definition *d, rxj_bindings bindings) {
    RXJ_EACH (binding, bindings)
        rxj_current_step(d, RXJ_HOST_STEP)->binding = binding;
}

rxj_loc rxj_call_place(const rxj_definition *d) {
    return d->steps->loc;
}

void rxj_ensure(rxj_definition *d, rxj_expr *condition, const char *message, rxj_exprs values) {
    rxj_context *c = d->c;
    condition = rxj_simplify(c, condition);
    if (rxj_is_int(condition, 0)) {
        RXJ_EACH (value, values) {
            const char *gap = strstr(message, "{}");
            message = rxj_format(c, "%.*s%s%s", (int)(gap - message), message,
                                 rxj_expr_text(c, value), gap + strlen("{}"));
        }
        rxj_reject(d, "%s", message);
    }
    if (rxj_is_int(condition, 1) || !d->site)
        return;
    rxj_expr *check =
        rxj_new_call(c, RXJ_OP_ASSERT, rxj_list_join(d, RXJ_EXPRS(condition), values), NULL);
    rxj_expr *format =
        rxj_text_node(c, RXJ_STRING, rxj_format(c, "R.%s: %s", d->row->name, message));
    rxj_host_call(d, rxj_with_keyword(c, check, "format", format));
}

void rxj_ensure_at_least(rxj_definition *d, const char *what, rxj_exprs values, int64_t least) {
    rxj_context *c = d->c;
    RXJ_EACH (value, values)
        if (rxj_bounds(value, NULL).low < least)
            rxj_ensure(d, rxj_binary(c, RXJ_GE, value, rxj_int(c, least)),
                       rxj_format(c, "%s must be at least %lld, but is {}", what, (long long)least),
                       RXJ_EXPRS(value));
}

static rxj_buffer *stand_for(rxj_definition *d, const char *name, rxj_expr *value, rxj_type *type) {
    struct rxj_buffer *tensor = rxj_new_buffer(d->c, name, type->dtype, type->dims);
    tensor->loc = d->steps->loc;
    rxj_put(d->c, &d->steps->notes, tensor, RXJ_NEW(d->c, rxj_tensor_note, value));
    return tensor;
}

static rxj_buffer *matched(rxj_definition *d, const char *name, rxj_expr *value, DLDataType dtype,
                           rxj_exprs shape) {
    rxj_type *type = rxj_tensor_type(d->c, dtype, shape);
    return stand_for(d, name, add_binding(d, RXJ_MATCH_CAST, name, value, type), type);
}

static rxj_exprs fresh_symbols(rxj_context *c, int64_t count, bool are_sizes) {
    rxj_exprs symbols = {0};
    while ((int64_t)symbols.count < count)
        RXJ_PUSH(c, symbols, rxj_fresh_symbol(c, are_sizes));
    return symbols;
}

rxj_buffer *rxj_tensor_of(rxj_definition *d, const char *name, rxj_expr *value) {
    rxj_context *c = d->c;
    rxj_type *type = rxj_type_of(c, NULL, value);
    if (type->kind == RXJ_SCALAR_TYPE)
        return rxj_compute(d, RXJ_NO_EXPRS, value);
    if (type->kind != RXJ_TENSOR_TYPE && (type->kind != RXJ_ANY_TYPE || value->kind != RXJ_VAR))
        rxj_reject(d, "%s must be a tensor", name);
    if (type->rank < 0 || !rxj_is_number(type->dtype) || type->dtype.lanes != 1)
        rxj_reject(d,
                   "the rank or the dtype of %s is not known\n"
                   "note: give it a type with R.match_cast",
                   name);
    if (value->kind == RXJ_ITEM)
        value = add_binding(d, RXJ_BIND, name, value, type);
    return type->has_dims
               ? stand_for(d, name, value, type)
               : matched(d, name, value, type->dtype, fresh_symbols(c, type->rank, true));
}

rxj_buffer *rxj_conform(rxj_definition *d, rxj_buffer *tensor, rxj_exprs shape) {
    rxj_context *c = d->c;
    if (tensor->shape.count != shape.count)
        rxj_reject(d, "%s must have %zu dimensions, but has %zu", tensor->name, shape.count,
                   tensor->shape.count);
    rxj_exprs dims = rxj_copy_exprs(c, tensor->shape);
    bool is_proved = true;
    for (size_t i = 0; i < shape.count; i++) {
        if (!shape.at[i] || rxj_prove_equal(c, dims.at[i], shape.at[i]))
            continue;
        rxj_ensure(d, rxj_binary(c, RXJ_EQ, dims.at[i], shape.at[i]),
                   rxj_format(c, "dimension %zu of %s is {}, but must be {}", i, tensor->name),
                   RXJ_EXPRS(dims.at[i], shape.at[i]));
        dims.at[i] = shape.at[i];
        is_proved = false;
    }
    return is_proved ? tensor
                     : matched(d, tensor->name, rxj_value_of(d, tensor), tensor->dtype, dims);
}

rxj_expr *rxj_unify(rxj_definition *d, rxj_buffer **a, size_t i, rxj_buffer **b, size_t j) {
    if ((*b)->shape.at[j]->kind == RXJ_INT && (*a)->shape.at[i]->kind != RXJ_INT)
        return rxj_unify(d, b, j, a, i);
    *b = rxj_conform(d, *b, rxj_list_with(d, (*b)->shape, j, (*a)->shape.at[i]));
    return (*a)->shape.at[i];
}

void rxj_ensure_same_dtype(rxj_definition *d, rxj_buffer *a, rxj_buffer *b) {
    if (!rxj_dtype_equal(a->dtype, b->dtype))
        rxj_reject(d, "%s is %s, but %s is %s\nnote: convert one with R.astype", a->name,
                   rxj_dtype_name(a->dtype), b->name, rxj_dtype_name(b->dtype));
}

/* Whether `whole` is `part`, or what broadcasting it with other dims gave. */
static bool covers(rxj_context *c, rxj_expr *whole, rxj_expr *part) {
    if (rxj_is_int(part, 1) || rxj_prove_equal(c, whole, part))
        return true;
    rxj_expr *test = whole->kind == RXJ_SELECT ? whole->args.at[0] : NULL;
    return test && test->kind == RXJ_EQ && rxj_is_int(test->args.at[1], 1) &&
           rxj_compare(test->args.at[0], whole->args.at[2]) == 0 &&
           (covers(c, whole->args.at[1], part) || covers(c, whole->args.at[2], part));
}

/* As min(n, 512) is 1 if n is. */
static bool is_one_with(rxj_context *c, rxj_expr *dim, rxj_expr *symbol) {
    return symbol->kind == RXJ_VAR &&
           rxj_is_int(rxj_simplify_index(c, rxj_replace(c, dim, symbol->var, rxj_int(c, 1))), 1);
}

rxj_expr *rxj_broadcast_dim(rxj_definition *d, rxj_expr *a, rxj_expr *b) {
    rxj_context *c = d->c;
    if (covers(c, a, b))
        return a;
    if (covers(c, b, a))
        return b;
    if (rxj_prove_unequal(c, a, rxj_int(c, 1)) || is_one_with(c, b, a))
        return a;
    if (rxj_prove_unequal(c, b, rxj_int(c, 1)) || is_one_with(c, a, b))
        return b;
    /* The test repeats a dim, so it is of the one that is not already a choice. */
    return a->kind == RXJ_SELECT ? RXJ_FORMULA(d, "select(b == 1, a, b)", b, a)
                                 : RXJ_FORMULA(d, "select(a == 1, b, a)", a, b);
}

static rxj_expr *broadcast_dims(rxj_definition *d, rxj_expr *a, rxj_expr *b) {
    if (!covers(d->c, a, b) && !covers(d->c, b, a))
        rxj_ensure(d, RXJ_FORMULA(d, "a == b or a == 1 or b == 1", a, b),
                   "dimensions of {} and {} do not broadcast", RXJ_EXPRS(a, b));
    return rxj_broadcast_dim(d, a, b);
}

rxj_exprs rxj_broadcast_shapes(rxj_definition *d, rxj_exprs a, rxj_exprs b) {
    if (a.count < b.count)
        return rxj_broadcast_shapes(d, b, a);
    rxj_exprs shape = rxj_copy_exprs(d->c, a);
    for (size_t i = 1; i <= b.count; i++)
        shape.at[a.count - i] = broadcast_dims(d, a.at[a.count - i], b.at[b.count - i]);
    return shape;
}

void rxj_ensure_broadcasts(rxj_definition *d, rxj_buffer *tensor, rxj_exprs shape) {
    rxj_context *c = d->c;
    if (tensor->shape.count > shape.count)
        rxj_reject(d, "%s has %zu dimensions, and cannot be broadcast to %zu", tensor->name,
                   tensor->shape.count, shape.count);
    for (size_t i = 1; i <= tensor->shape.count; i++) {
        rxj_expr *from = tensor->shape.at[tensor->shape.count - i], *to = shape.at[shape.count - i];
        if (!covers(c, to, from))
            rxj_ensure(d, RXJ_FORMULA(d, "a == b or a == 1", from, to),
                       rxj_format(c, "a dimension of %s is {}, and cannot be broadcast to {}",
                                  tensor->name),
                       RXJ_EXPRS(from, to));
    }
}

rxj_exprs rxj_read_on_host(rxj_definition *d, rxj_buffer *tensor, bool are_sizes) {
    rxj_context *c = d->c;
    rxj_expr *count = rxj_product(c, tensor->shape);
    if (count->kind != RXJ_INT || count->integer > RXJ_MAX_RANK || rxj_is_float(tensor->dtype))
        rxj_reject(d, "%s must be up to %d integers, and their number must be a constant",
                   tensor->name, RXJ_MAX_RANK);
    if (!count->integer)
        return RXJ_NO_EXPRS;
    tensor = rxj_flattened(d, tensor);
    rxj_expr *vector = rxj_value_of(d, rxj_converted(d, tensor, RXJ_INT64));
    rxj_expr *shape =
        rxj_host_call(d, rxj_new_call(c, RXJ_OP_TENSOR_TO_SHAPE, RXJ_EXPRS(vector), NULL));
    rxj_exprs symbols = fresh_symbols(c, count->integer, are_sizes);
    add_binding(d, RXJ_MATCH_CAST, tensor->name, shape,
                rxj_type_of(c, NULL, rxj_shape(c, symbols)));
    return symbols;
}
