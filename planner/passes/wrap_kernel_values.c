/* WrapKernelValues: a prim func that is passed as a value gets a Relax function that calls it.
 * Later passes then see an ordinary call, and whoever gets the value gets a closure.
 *
 *   R.call_packed("f", cls.copy)
 * becomes
 *   R.call_packed("f", cls.call_copy)        def call_copy(a, b): cls.copy(a, b)
 */
#include "planner/passes/wrap_kernel_values.h"

#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/rewriter.h"

typedef struct wrapper {
    rxj_rewriter *w;
    rxj_map *made;    /* by kernel: its function's name */
    rxj_expr *callee; /* of the current binding, if that calls a kernel */
} wrapper;

/* Symbolic dims are free here. The call checks them against each other. */
static rxj_type *type_for(rxj_context *c, rxj_kernel_param param) {
    if (!param.buffer)
        return rxj_without_values(c, rxj_param_type(c, param));
    rxj_exprs dims = rxj_fresh_dims(c, param.buffer->shape.count);
    for (size_t d = 0; d < dims.count; d++)
        if (param.buffer->shape.at[d]->kind == RXJ_INT)
            dims.at[d] = rxj_int(c, param.buffer->shape.at[d]->integer);
    return rxj_tensor_type(c, param.buffer->dtype, dims);
}

static rxj_expr *add_function(rxj_rewriter *w, rxj_expr *global, rxj_kernel *kernel) {
    rxj_context *c = w->c;
    struct rxj_func *func =
        RXJ_NEW(c, struct rxj_func, rxj_fresh_global(w, rxj_format(c, "call_%s", kernel->name)),
                kernel->loc, .is_private = true, .is_impure = true, .result_type = &rxj_unit_type);
    rxj_exprs operands = rxj_copy_exprs(c, RXJ_EXPRS(global));
    RXJ_EACH (param, kernel->params) {
        const char *name = param.buffer ? param.buffer->name : param.scalar->name;
        RXJ_PUSH(c, func->params, rxj_new_value(c, name, type_for(c, param), kernel->loc));
        RXJ_PUSH(c, operands, rxj_use(c, RXJ_LAST(func->params)));
    }
    RXJ_PUSH(c, func->body.bindings,
             RXJ_NEW(c, struct rxj_binding, RXJ_BIND, kernel->loc,
                     rxj_new_value(c, "_", &rxj_unit_type, kernel->loc),
                     rxj_new_call(c, RXJ_OP_CALL, operands, NULL)));
    func->body.result = rxj_tuple(c, RXJ_NO_EXPRS);
    rxj_add_func(c, w->to, func);
    return rxj_text_node(c, RXJ_GLOBAL, func->name);
}

static rxj_expr *wrap(rxj_context *c, rxj_expr *e, void *data) {
    const wrapper *state = data;
    if (rxj_is_number(e->dtype) || e == state->callee)
        return e;
    rxj_kernel *kernel = rxj_kernel_of(state->w->from, e);
    if (!kernel)
        return rxj_rewrite_args(c, e, wrap, data);
    if (!rxj_get(state->made, kernel))
        rxj_put(c, state->made, kernel, add_function(state->w, e, kernel));
    return rxj_get(state->made, kernel);
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_action action = rxj_action_of(w->c, binding->value);
    wrapper state = {w, w->data, action.operands.count ? action.operands.at[0] : NULL};
    rxj_rebind(w, binding, wrap(w->c, binding->value, &state));
}

const rxj_program *rxj_wrap_kernel_values(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, &(rxj_map){0});
}
