#include "planner/tvm/tokens_lifetimes.h"

/* The tensors that a value holds: one, or those of its fields. NULL holds none. */
typedef const struct holder {
    rxj_lifetime *tensor;
    RXJ_VEC(const struct holder *) fields;
    bool is_overlooked; /* by TVM */
} holder;

typedef struct tracer {
    rxj_context *c;
    const rxj_program *program;
    rxj_map holders; /* by variable */
    rxj_moments moments;
    size_t step, block, block_count;
} tracer;

typedef enum treatment { BORROWED, GIVEN_AWAY } treatment;

static holder *overlooked(tracer *t, holder *held) {
    return held ? RXJ_NEW(t->c, struct holder, held->tensor, held->fields, true) : NULL;
}

static holder *holder_of(tracer *t, rxj_expr *e) {
    if (e->kind == RXJ_VAR)
        return rxj_get(&t->holders, e->var);
    if (e->kind == RXJ_ITEM) {
        holder *tuple = holder_of(t, e->args.at[0]);
        if (!tuple || (size_t)e->integer >= tuple->fields.count)
            return tuple;
        holder *field = tuple->fields.at[e->integer];
        return tuple->is_overlooked ? overlooked(t, field) : field;
    }
    if (e->kind != RXJ_FIELDS && e->kind != RXJ_LIST && e->kind != RXJ_DICT)
        return NULL;
    struct holder *tuple = rxj_alloc(t->c, 1, sizeof *tuple);
    RXJ_EACH (field, e->args)
        RXJ_PUSH(t->c, tuple->fields, holder_of(t, field));
    return tuple;
}

static void use_tensor(tracer *t, rxj_lifetime *tensor, treatment how, bool is_overlooked) {
    size_t now = t->moments.count;
    RXJ_PUSH(t->c, t->moments, tensor);
    tensor->last_step = t->step;
    if (tensor->last_needed != SIZE_MAX)
        tensor->last_needed = how == GIVEN_AWAY ? SIZE_MAX : now;
    if (is_overlooked)
        return;
    tensor->last_counted = now;
    tensor->is_unplanned |= how == GIVEN_AWAY || tensor->block != t->block;
}

static void use_held(tracer *t, holder *held, treatment how, bool is_overlooked) {
    if (!held)
        return;
    is_overlooked |= held->is_overlooked;
    if (held->tensor)
        use_tensor(t, held->tensor, how, is_overlooked);
    RXJ_EACH (field, held->fields)
        use_held(t, field, how, is_overlooked);
}

static void use(tracer *t, rxj_expr *e, treatment how) {
    use_held(t, holder_of(t, e), how, false);
}

static holder *allocate(tracer *t, rxj_binding *binding) {
    rxj_lifetime *tensor =
        RXJ_NEW(t->c, rxj_lifetime, binding, t->block, t->step, t->step, t->moments.count);
    RXJ_PUSH(t->c, t->moments, tensor);
    return RXJ_NEW(t->c, struct holder, tensor);
}

static bool is_view(rxj_op op) {
    return op == RXJ_OP_RESHAPE || op == RXJ_OP_VIEW || op == RXJ_OP_ZERO_OFFSET;
}

static bool only_borrows(tracer *t, rxj_expr *call) {
    if (!rxj_is_op(call, RXJ_OP_CALL))
        return rxj_is_op(call, RXJ_OP_CALL_PACKED);
    return call->args.at[0]->kind == RXJ_EXTERN || rxj_kernel_of(t->program, call->args.at[0]);
}

/* TVM takes every packed function to borrow, but some of its builtins keep what they are given. */
static holder *trace_builtin(tracer *t, rxj_expr *call) {
    rxj_action action = rxj_action_of(t->c, call);
    if (is_view(action.op))
        return overlooked(t, holder_of(t, action.operands.at[0]));
    if (action.op == RXJ_OP_MAKE_CLOSURE ||
        (action.op == RXJ_OP_CALL && !rxj_kernel_of(t->program, action.operands.at[0])))
        use_held(t, holder_of(t, rxj_tuple(t->c, call->args)), GIVEN_AWAY, true);
    return NULL;
}

static holder *trace_call(tracer *t, rxj_binding *binding) {
    rxj_expr *call = binding->value;
    if (rxj_is_op(call, RXJ_OP_ALLOC))
        return allocate(t, binding);
    if (is_view(call->call->op))
        return holder_of(t, call->args.at[0]);
    bool borrows = only_borrows(t, call);
    RXJ_EACH (arg, call->args)
        use(t, arg, borrows ? BORROWED : GIVEN_AWAY);
    if (call->call->attrs)
        use(t, call->call->attrs, GIVEN_AWAY);
    return borrows ? trace_builtin(t, call) : NULL;
}

static void trace_body(tracer *t, rxj_body body);

static holder *trace_binding(tracer *t, rxj_binding *binding) {
    if (binding->kind == RXJ_MATCH_CAST)
        return overlooked(t, holder_of(t, binding->value));
    if (binding->kind == RXJ_BIND)
        return binding->value->kind == RXJ_CALL ? trace_call(t, binding)
                                                : holder_of(t, binding->value);
    use(t, binding->value, GIVEN_AWAY);
    trace_body(t, binding->arms[0]);
    trace_body(t, binding->arms[1]);
    return NULL;
}

static void trace_body(tracer *t, rxj_body body) {
    size_t outer = t->block;
    for (size_t i = 0; i < body.bindings.count; i++, t->step++) {
        rxj_binding *binding = body.bindings.at[i];
        if (i == 0 || binding->dataflow != body.bindings.at[i - 1]->dataflow)
            t->block = ++t->block_count;
        rxj_put(t->c, &t->holders, binding->var, trace_binding(t, binding));
    }
    use(t, body.result, GIVEN_AWAY);
    t->block = outer;
}

rxj_moments rxj_trace_tensors(rxj_context *c, const rxj_program *program, rxj_func *func) {
    tracer t = {c, program};
    RXJ_PUSH(c, t.moments, NULL);
    trace_body(&t, func->body);
    return t.moments;
}
