/* LegalizeOps: puts each operator's definition in the place of its call.
 *
 *   y = R.nn.relu(x)
 * becomes
 *   y = R.call_tir(cls.relu, (x,), out_ty=R.Tensor(shape, dtype))
 */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "ops/operator.h"
#include "planner/rewriter.h"

static rxj_expr *add_kernel(struct rxj_kernel *kernel, void *rewriter) {
    return rxj_intern_kernel(rewriter, kernel);
}

static bool is_checked(const rxj_rewriter *w, rxj_expr *check) {
    for (size_t i = w->out.count; i-- > 0;) {
        rxj_expr *earlier = w->out.at[i]->value;
        if (rxj_is_op(earlier, RXJ_OP_ASSERT) && rxj_is_number(earlier->args.at[0]->dtype) &&
            rxj_compare(earlier->args.at[0], check->args.at[0]) == 0)
            return true;
    }
    return false;
}

/* Whether `made` says all that `written` does, devices aside. */
static bool implies(rxj_context *c, rxj_type *made, rxj_type *written) {
    struct rxj_type plain = *written;
    plain.device = NULL;
    if (made->kind != RXJ_TUPLE_TYPE || written->kind != RXJ_TUPLE_TYPE)
        return rxj_type_includes(c, &plain, made);
    bool holds = made->fields.count == written->fields.count;
    for (size_t i = 0; holds && i < made->fields.count; i++)
        holds = implies(c, made->fields.at[i], written->fields.at[i]);
    return holds;
}

/* Adds the steps, and returns the last if it binds the result. */
static struct rxj_binding *add_steps(rxj_rewriter *w, rxj_binding *binding, rxj_body body) {
    struct rxj_binding *last = NULL;
    RXJ_EACH (step, body.bindings) {
        if (rxj_is_op(step->value, RXJ_OP_ASSERT) && is_checked(w, step->value))
            continue;
        last = rxj_copy(w->c, step, sizeof *step);
        last->dataflow = binding->dataflow;
        rxj_keep(w, last);
    }
    return last && body.result->kind == RXJ_VAR && body.result->var == last->var ? last : NULL;
}

static void legalize(rxj_rewriter *w, rxj_binding *binding) {
    rxj_context *c = w->c;
    if (binding->kind != RXJ_BIND || !rxj_operator_of(binding->value)) {
        rxj_keep(w, binding);
        return;
    }
    rxj_expr *call = binding->value;
    const rxj_config *config = w->data;
    rxj_site site = {add_kernel, w, w->to, w->func, config->for_cuda};
    rxj_body body =
        rxj_legalize_operator(c, call->loc ? call : rxj_at(c, binding->loc, call), &site);
    struct rxj_binding *result = add_steps(w, binding, body);
    rxj_type *made = rxj_type_of(c, NULL, body.result);
    bool is_implied = implies(c, made, binding->var->type);
    if (!result || !is_implied) {
        result = rxj_copy(c, binding, sizeof *binding);
        result->kind = is_implied ? RXJ_BIND : RXJ_MATCH_CAST;
        result->value = body.result;
        rxj_keep(w, result);
    }
    result->is_output = binding->is_output;
    result->var = rxj_same_type(made, binding->var->type) || !is_implied
                      ? binding->var
                      : rxj_new_value(c, binding->var->name, made, binding->var->loc);
    if (result->var != binding->var)
        rxj_forward(w, rxj_use(c, result->var));
}

/* R.reshape alone is no sign of a module with operators: lowered ones have it, as a view. */
static bool find_operator(rxj_expr *e, void *found) {
    if (rxj_is_op(e, RXJ_OP_RESHAPE))
        RXJ_EACH (dim, e->args.at[1]->args)
            *(bool *)found |= rxj_is_int(dim, -1);
    else
        *(bool *)found |= rxj_operator_of(e) != NULL;
    return false;
}

static bool has_operators(const rxj_program *program) {
    bool found = false;
    RXJ_EACH (func, program->funcs)
        rxj_walk_body(func->body, find_operator, &found);
    return found;
}

/* A definition may add a loop, as a function with operators of its own. */
const rxj_program *rxj_legalize_ops(rxj_pass_context *p, const rxj_program *program) {
    for (size_t count = 0; count < program->funcs.count && has_operators(program);) {
        count = program->funcs.count;
        program =
            rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = legalize}, &p->config);
    }
    return program;
}
