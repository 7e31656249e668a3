#include "ops/writer.h"

#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/script/script.h"
#include "ir/walk.h"

typedef enum scope_kind { THEN, ELSE, LOOP_TEST, LOOP_BODY } scope_kind;

typedef struct rxj_written_scope {
    scope_kind kind;
    rxj_loc loc;
    rxj_bindings bindings;
    rxj_expr *condition;
    rxj_body before; /* the first arm, or what a loop's test needs */
    rxj_exprs start, state;
    rxj_vars params;
    uint32_t first_own_var;
} scope;

static rxj_expr *add_binding(rxj_writer *w, struct rxj_binding binding, const char *name,
                             rxj_type *type) {
    binding.loc = w->loc;
    binding.var = rxj_new_value(w->c, name, type, w->loc);
    RXJ_PUSH(w->c, *(w->scopes.count ? &RXJ_LAST(w->scopes)->bindings : &w->func->body.bindings),
             rxj_copy(w->c, &binding, sizeof binding));
    return rxj_use(w->c, binding.var);
}

static rxj_type *type_of(const rxj_writer *w, rxj_expr *value) {
    return rxj_without_values(w->c, rxj_type_of(w->c, w->program, value));
}

rxj_expr *rxj_write_match(rxj_writer *w, rxj_expr *tensor, rxj_exprs dims) {
    rxj_type *given = type_of(w, tensor), *wanted = rxj_tensor_type(w->c, given->dtype, dims);
    if (rxj_types_conflict(w->c, given, wanted))
        rxj_fail(w->c, w->loc, "%s cannot be %s", rxj_type_text(w->c, given),
                 rxj_type_text(w->c, wanted));
    if (rxj_type_includes(w->c, wanted, given))
        return tensor;
    return add_binding(w, (struct rxj_binding){RXJ_MATCH_CAST, .value = tensor},
                       tensor->kind == RXJ_VAR ? tensor->var->name : "constant", wanted);
}

/* Takes tuples apart, and gives each tensor the dims of its `pattern`, or else new symbols. */
static rxj_expr *with_dims(rxj_writer *w, rxj_expr *value, rxj_type *pattern) {
    rxj_context *c = w->c;
    rxj_type *type = value->var->type;
    rxj_exprs parts = {0};
    if (type->kind == RXJ_TUPLE_TYPE) {
        for (size_t i = 0; i < type->fields.count; i++) {
            struct rxj_binding field = {RXJ_BIND, .value = rxj_item(c, value, (int64_t)i)};
            RXJ_PUSH(c, parts,
                     with_dims(w, add_binding(w, field, value->var->name, type->fields.at[i]),
                               pattern->fields.at[i]));
        }
        return rxj_tuple(c, parts);
    }
    if (type->kind != RXJ_TENSOR_TYPE || type->has_dims || type->rank < 0)
        return value;
    while (!pattern->has_dims && (int64_t)parts.count < type->rank)
        RXJ_PUSH(c, parts, rxj_fresh_symbol(c, true));
    return rxj_write_match(w, value, pattern->has_dims ? pattern->dims : parts);
}

rxj_expr *rxj_write_value(rxj_writer *w, const char *name, rxj_expr *value) {
    rxj_type *type = type_of(w, value);
    w->func->is_impure |= rxj_is_op(value, RXJ_OP_CALL_PACKED) || rxj_is_op(value, RXJ_OP_ASSERT);
    struct rxj_binding binding = {RXJ_BIND, .value = rxj_at(w->c, w->loc, value)};
    return with_dims(w, add_binding(w, binding, name, type), type);
}

rxj_expr *rxj_write_operator(rxj_writer *w, const char *name, const char *operator_name,
                             rxj_exprs args, rxj_expr *keywords) {
    rxj_expr *call = rxj_operator_call(w->c, w->loc, operator_name, args, keywords);
    rxj_typing typing = rxj_type_operator(w->c, call);
    if (rxj_is_op(call, RXJ_OP_RESHAPE)) /* without its -1, as it would be read */
        call = rxj_with_args(w->c, call, RXJ_EXPRS(args.at[0], rxj_shape(w->c, typing.type->dims)));
    return with_dims(
        w, add_binding(w, (struct rxj_binding){RXJ_BIND, .value = call}, name, typing.type),
        typing.pattern);
}

rxj_exprs rxj_write_elements(rxj_writer *w, rxj_expr *tensor, bool are_sizes) {
    rxj_context *c = w->c;
    rxj_type *type = type_of(w, tensor);
    rxj_expr *count = rxj_product(c, type->dims);
    if (type->kind != RXJ_TENSOR_TYPE || !type->has_dims || rxj_is_float(type->dtype) ||
        count->kind != RXJ_INT || count->integer > RXJ_MAX_RANK)
        rxj_fail(c, w->loc, "the host reads a constant number of integers, up to %d, but not %s",
                 RXJ_MAX_RANK, rxj_type_text(c, type));
    if (type->rank != 1)
        tensor = rxj_write_operator(w, "vector", "flatten", RXJ_EXPRS(tensor), NULL);
    if (!rxj_is_integer(type->dtype))
        tensor = rxj_write_operator(w, "vector", "astype",
                                    RXJ_EXPRS(tensor, rxj_text_node(c, RXJ_STRING, "int64")), NULL);
    rxj_expr *shape = rxj_write_value(
        w, "elements", rxj_new_call(c, RXJ_OP_TENSOR_TO_SHAPE, RXJ_EXPRS(tensor), NULL));
    rxj_exprs symbols = {0};
    while ((int64_t)symbols.count < count->integer)
        RXJ_PUSH(c, symbols, rxj_fresh_symbol(c, are_sizes));
    add_binding(w, (struct rxj_binding){RXJ_MATCH_CAST, .value = shape}, "elements",
                type_of(w, rxj_shape(c, symbols)));
    return symbols;
}

rxj_expr *rxj_write_size(rxj_writer *w, rxj_expr *size) {
    rxj_expr *symbol = rxj_fresh_symbol(w->c, true);
    add_binding(w, (struct rxj_binding){RXJ_MATCH_CAST, .value = rxj_shape(w->c, RXJ_EXPRS(size))},
                "size", type_of(w, rxj_shape(w->c, RXJ_EXPRS(symbol))));
    return symbol;
}

void rxj_write_check(rxj_writer *w, rxj_expr *condition, const char *message, rxj_exprs values) {
    rxj_context *c = w->c;
    rxj_exprs args = {0};
    RXJ_PUSH(c, args, rxj_is_number(condition->dtype) ? rxj_simplify(c, condition) : condition);
    if (rxj_is_int(args.at[0], 1))
        return;
    RXJ_EACH (value, values)
        RXJ_PUSH(c, args, value);
    rxj_expr *format = rxj_text_node(c, RXJ_STRING, rxj_format(c, "%s", message));
    rxj_write_value(
        w, "_", rxj_with_keyword(c, rxj_new_call(c, RXJ_OP_ASSERT, args, NULL), "format", format));
}

/* ---- Branches ---- */

static scope *innermost(rxj_writer *w, scope_kind kind, const char *what) {
    if (!w->scopes.count || RXJ_LAST(w->scopes)->kind != kind)
        rxj_fail(w->c, w->loc, "%s is out of place", what);
    return RXJ_LAST(w->scopes);
}

static void go_on(scope *s, scope_kind kind, rxj_expr *result) {
    s->kind = kind;
    s->before = (rxj_body){s->bindings, result};
    s->bindings = (rxj_bindings){0};
}

void rxj_write_if(rxj_writer *w, rxj_expr *condition) {
    RXJ_PUSH(w->c, w->scopes, RXJ_NEW(w->c, scope, THEN, w->loc, .condition = condition));
}

void rxj_write_else(rxj_writer *w, rxj_exprs results) {
    go_on(innermost(w, THEN, "this else"), ELSE, rxj_tuple(w->c, results));
}

static void require_alike(const rxj_writer *w, const char *what, rxj_type *a, rxj_type *b) {
    bool alike = a->fields.count == b->fields.count;
    for (size_t i = 0; alike && i < a->fields.count; i++) {
        rxj_type *x = a->fields.at[i], *y = b->fields.at[i];
        alike = x->kind == y->kind && x->rank == y->rank && rxj_dtype_equal(x->dtype, y->dtype);
    }
    if (!alike)
        rxj_fail(w->c, w->loc, "%s must agree in ranks and dtypes, but are %s and %s", what,
                 rxj_type_text(w->c, a), rxj_type_text(w->c, b));
}

/* Keeps the dims in which the two agree. */
static rxj_type *merged_pattern(rxj_context *c, rxj_type *a, rxj_type *b) {
    struct rxj_type *merged = rxj_copy(c, a, sizeof *a);
    merged->dims = rxj_copy_exprs(c, a->dims);
    for (size_t i = 0; i < a->dims.count; i++)
        if (!b->has_dims || !rxj_prove_equal(c, a->dims.at[i], b->dims.at[i]))
            merged->dims.at[i] = rxj_fresh_symbol(c, true);
    merged->fields = (rxj_types){0};
    for (size_t i = 0; i < a->fields.count; i++)
        RXJ_PUSH(c, merged->fields, merged_pattern(c, a->fields.at[i], b->fields.at[i]));
    return merged;
}

rxj_exprs rxj_write_end_if(rxj_writer *w, rxj_exprs results) {
    rxj_context *c = w->c;
    const scope *s = innermost(w, ELSE, "this end of a branch");
    struct rxj_binding branch = {RXJ_BRANCH, .value = s->condition,
                                 .arms = {s->before, {s->bindings, rxj_tuple(c, results)}}};
    rxj_type *a = type_of(w, branch.arms[0].result), *b = type_of(w, branch.arms[1].result);
    w->scopes.count--;
    w->loc = s->loc;
    require_alike(w, "the results of a branch's arms", a, b);
    return with_dims(w, add_binding(w, branch, "chosen", rxj_common_type(c, a, b)),
                     merged_pattern(c, a, b))
        ->args;
}

/* ---- Loops ---- */

rxj_exprs rxj_write_loop(rxj_writer *w, rxj_exprs start, const bool *varies) {
    rxj_context *c = w->c;
    scope *s = RXJ_NEW(c, scope, LOOP_TEST, w->loc, .start = rxj_copy_exprs(c, start),
                       .first_own_var = c->var_count);
    RXJ_PUSH(c, w->scopes, s);
    for (size_t i = 0; i < start.count; i++) {
        rxj_type *type = type_of(w, start.at[i]);
        if (varies && varies[i] && type->kind == RXJ_TENSOR_TYPE)
            type = RXJ_NEW(c, struct rxj_type, RXJ_TENSOR_TYPE, type->dtype, type->rank);
        RXJ_PUSH(c, s->params, rxj_new_value(c, rxj_format(c, "state_%zu", i), type, w->loc));
        RXJ_PUSH(c, s->state, with_dims(w, rxj_use(c, RXJ_LAST(s->params)), type));
    }
    return s->state;
}

void rxj_write_while(rxj_writer *w, rxj_expr *condition) {
    scope *s = innermost(w, LOOP_TEST, "this test of a loop");
    s->condition = condition;
    go_on(s, LOOP_BODY, condition);
}

/* Gives `func` a parameter for each outer value that `used` has, and returns those values. The
 * symbols travel in one shape. */
static rxj_exprs capture(rxj_context *c, struct rxj_func *func, rxj_var_set *used,
                         uint32_t first_own_var) {
    rxj_exprs values = {0}, symbols = {0};
    for (size_t i = 0; i < used->vars.count; i++) {
        rxj_var *var = used->vars.at[i];
        if (var->id >= first_own_var)
            continue;
        RXJ_PUSH(c, *(var->type ? &values : &symbols), rxj_use(c, var));
        if (var->type) {
            rxj_walk_type(var->type, rxj_collect_var, used);
            RXJ_PUSH(c, func->params, var);
        }
    }
    if (symbols.count) {
        RXJ_PUSH(c, values, rxj_shape(c, symbols));
        RXJ_PUSH(c, func->params,
                 rxj_new_value(c, "symbols", rxj_type_of(c, NULL, RXJ_LAST(values)), func->loc));
    }
    return values;
}

static rxj_expr *call_loop(rxj_writer *w, rxj_func *loop, rxj_exprs state, rxj_exprs captured) {
    rxj_context *c = w->c;
    rxj_exprs operands = {0};
    RXJ_PUSH(c, operands, rxj_text_node(c, RXJ_GLOBAL, loop->name));
    RXJ_EACH (value, state)
        RXJ_PUSH(c, operands, value);
    RXJ_EACH (value, captured)
        RXJ_PUSH(c, operands, value);
    struct rxj_binding call = {RXJ_BIND, .value = rxj_new_call(c, RXJ_OP_CALL, operands, NULL)};
    return add_binding(w, call, "last", loop->result_type);
}

static struct rxj_func *new_loop_function(const rxj_writer *w, const scope *s) {
    static const char bounds[] = "tir_var_upper_bound";
    rxj_context *c = w->c;
    const char *name = rxj_format(c, "%s_loop_%zu", w->func->name, w->program->funcs.count);
    while (rxj_find(&w->program->funcs_by_name, name) ||
           rxj_find(&w->program->kernels_by_name, name))
        name = rxj_format(c, "%s_", name);
    return RXJ_NEW(c, struct rxj_func, .name = name, .loc = s->loc, .is_private = true,
                   .is_impure = w->func->is_impure, .params = s->params,
                   .result_type = type_of(w, rxj_tuple(c, rxj_uses(c, s->params))),
                   .attrs = rxj_with_attr(c, NULL, bounds, rxj_attr(w->func->attrs, bounds)));
}

rxj_exprs rxj_write_end_loop(rxj_writer *w, rxj_exprs next) {
    rxj_context *c = w->c;
    scope *s = innermost(w, LOOP_BODY, "this end of a loop");
    struct rxj_func *loop = new_loop_function(w, s);
    rxj_expr *state = rxj_tuple(c, rxj_uses(c, s->params));
    w->loc = s->loc;
    require_alike(w, "a loop's state and its next", loop->result_type,
                  type_of(w, rxj_tuple(c, next)));
    rxj_var_set used = {.c = c};
    rxj_walk_type(loop->result_type, rxj_collect_var, &used);
    rxj_walk_body(s->before, rxj_collect_var, &used);
    rxj_walk_body((rxj_body){s->bindings, rxj_tuple(c, next)}, rxj_collect_var, &used);
    rxj_exprs captured = capture(c, loop, &used, s->first_own_var);

    rxj_expr *again = call_loop(w, loop, next, captured);
    struct rxj_binding branch = {RXJ_BRANCH, .value = s->condition,
                                 .arms = {{s->bindings, again}, {.result = state}}};
    s->bindings = s->before.bindings;
    loop->body.result = add_binding(w, branch, "last", loop->result_type);
    loop->body.bindings = s->bindings;
    rxj_add_func(c, w->program, loop);
    w->scopes.count--;
    return with_dims(w, call_loop(w, loop, s->start, captured), loop->result_type)->args;
}
