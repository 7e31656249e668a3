/* Running a definition, for its type or for its kernels. */
#include "ops/operator.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "ops/define/steps.h"

rxj_expr *rxj_operator_call(rxj_context *c, rxj_loc loc, const char *name, rxj_exprs args,
                            rxj_expr *keywords) {
    if (!rxj_find_operator(name))
        rxj_fail(c, loc, "there is no operator R.%s", name);
    const char *whole = rxj_format(c, "R.%s", name);
    struct rxj_expr *call = rxj_node(c, RXJ_CALL, RXJ_VOID, args);
    call->loc = loc;
    call->call =
        RXJ_NEW(c, rxj_call_info, .op = rxj_find_op(whole), .name = whole, .attrs = keywords);
    bool has_shape =
        args.count == 2 && (args.at[1]->kind == RXJ_LIST || args.at[1]->kind == RXJ_FIELDS ||
                            args.at[1]->kind == RXJ_DIMS);
    if (rxj_is_op(call, RXJ_OP_RESHAPE) && !has_shape) /* the host's own operator, so stricter */
        rxj_fail(c, loc, "R.reshape takes a tensor and a list of sizes, by position");
    if (rxj_is_op(call, RXJ_OP_RESHAPE))
        call->args.at[1] = rxj_shape(c, args.at[1]->args);
    return call;
}

static rxj_definition *run_row(rxj_context *c, rxj_operator_row *row, rxj_expr *call,
                               const rxj_site *site) {
    rxj_definition *d = RXJ_NEW(c, rxj_definition, .c = c, .row = row, .site = site);
    d->steps = RXJ_NEW(c, struct rxj_steps, .loc = call->loc, .first_own_var = c->var_count);
    rxj_sort_operands(d, call);
    rxj_buffer *result = d->row->define(d);
    if (result)
        RXJ_PUSH(c, d->steps->results, result);
    rxj_refuse_unread(d);
    return d;
}

rxj_definition *rxj_run_definition(rxj_context *c, rxj_expr *call, const rxj_site *site) {
    return run_row(c, rxj_operator_of(call), call, site);
}

static bool gives_tuple(const rxj_definition *d) {
    return d->steps->results.count != 1 || d->row->traits & RXJ_GIVES_TUPLE;
}

static bool is_known_outside(const rxj_definition *d, rxj_expr *dim) {
    RXJ_EACH (arg, dim->args)
        if (!is_known_outside(d, arg))
            return false;
    return dim->kind != RXJ_VAR || dim->var->id < d->steps->first_own_var;
}

/* `named` has dims and their symbols in turn, so that equal dims get one symbol. */
static rxj_expr *symbol_for(rxj_context *c, rxj_expr *dim, rxj_exprs *named) {
    for (size_t i = 0; i < named->count; i += 2)
        if (rxj_compare(named->at[i], dim) == 0)
            return named->at[i + 1];
    RXJ_PUSH(c, *named, dim);
    RXJ_PUSH(c, *named, rxj_fresh_symbol(c, true));
    return RXJ_LAST(*named);
}

static rxj_typing type_result(const rxj_definition *d, rxj_buffer *result, rxj_exprs *named) {
    rxj_context *c = d->c;
    rxj_exprs dims = {0};
    bool is_known = true;
    RXJ_EACH (dim, result->shape) {
        RXJ_PUSH(c, dims, is_known_outside(d, dim) ? dim : symbol_for(c, dim, named));
        is_known &= RXJ_LAST(dims) == dim;
    }
    rxj_type *pattern = rxj_tensor_type(c, result->dtype, dims);
    return (rxj_typing){
        is_known ? pattern
                 : RXJ_NEW(c, struct rxj_type, RXJ_TENSOR_TYPE, result->dtype, pattern->rank),
        pattern};
}

rxj_typing rxj_type_operator(rxj_context *c, rxj_expr *call) {
    const rxj_definition *d = rxj_run_definition(c, call, NULL);
    rxj_types types = {0}, patterns = {0};
    rxj_exprs named = {0};
    RXJ_EACH (result, d->steps->results) {
        rxj_typing typing = type_result(d, result, &named);
        if (!gives_tuple(d))
            return typing;
        RXJ_PUSH(c, types, typing.type);
        RXJ_PUSH(c, patterns, typing.pattern);
    }
    return (rxj_typing){rxj_tuple_type(c, types), rxj_tuple_type(c, patterns)};
}

typedef struct guess {
    rxj_expr *call;
    rxj_type *type;
} guess;

static void make_guess(rxj_context *c, void *data) {
    guess *g = data;
    g->type = rxj_type_operator(c, g->call).type;
}

rxj_type *rxj_guess_operator_type(rxj_context *c, rxj_expr *call) {
    guess g = {call, &rxj_any_type};
    if (rxj_operator_of(call))
        rxj_attempt(c, make_guess, &g);
    return g.type;
}

static rxj_body body_of(rxj_definition *d) {
    rxj_context *c = d->c;
    RXJ_EACH (result, d->steps->results)
        rxj_value_of(d, result);
    rxj_bindings bindings = rxj_bind_steps(d);
    if (!gives_tuple(d))
        return (rxj_body){bindings, rxj_value_of(d, d->steps->results.at[0])};
    rxj_exprs values = {0};
    RXJ_EACH (result, d->steps->results)
        RXJ_PUSH(c, values, rxj_value_of(d, result));
    return (rxj_body){bindings, rxj_tuple(c, values)};
}

rxj_body rxj_legalize_operator(rxj_context *c, rxj_expr *call, const rxj_site *site) {
    return body_of(rxj_run_definition(c, call, site));
}

rxj_body rxj_legalize_row(rxj_context *c, rxj_operator_row *row, rxj_loc loc, rxj_exprs args,
                          const rxj_site *site) {
    struct rxj_expr *call = rxj_node(c, RXJ_CALL, RXJ_VOID, args);
    call->loc = loc;
    call->call = RXJ_NEW(c, rxj_call_info, .op = RXJ_OP_UNKNOWN, .name = row->name);
    return body_of(run_row(c, row, call, site));
}
