/* LiftScratch: the buffers that a kernel allocates at its top level become arguments, so that they
 * are planned like any tensor.
 *
 *   cls.f(x, y)              def f(x, y): tmp = T.alloc_buffer(shape)
 * becomes
 *   tmp = R.builtin.alloc_tensor(shape)
 *   cls.f(x, y, tmp)         def f(x, y, tmp):
 */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/rewriter.h"

static bool is_scratch(rxj_stmt *stmt) {
    return stmt->kind == RXJ_DECLARE &&
           (stmt->flavor == RXJ_ALLOC || stmt->flavor == RXJ_BLOCK_ALLOC);
}

/* A tensor's elements are scalars, so a buffer of vectors becomes a view of one. */
static rxj_buffer *as_tensor(rxj_context *c, rxj_buffer *scratch, rxj_stmts *body) {
    if (scratch->dtype.lanes == 1)
        return scratch;
    rxj_expr *count = rxj_mul(c, rxj_product(c, scratch->shape), rxj_int(c, scratch->dtype.lanes));
    struct rxj_buffer *tensor =
        rxj_new_buffer(c, scratch->name, rxj_with_lanes(scratch->dtype, 1), RXJ_EXPRS(count));
    tensor->loc = scratch->loc;
    tensor->scope = scratch->scope;
    tensor->data = scratch->data;
    RXJ_PUSH(c, *body, rxj_declare(c, RXJ_VIEW, scratch));
    return tensor;
}

/* NULL if it has no scratch. */
static struct rxj_kernel *without_scratch(rxj_context *c, rxj_kernel *kernel) {
    struct rxj_kernel *lifted = rxj_copy(c, kernel, sizeof *kernel);
    lifted->params.capacity = 0;
    lifted->body = (rxj_stmts){0};
    RXJ_EACH (stmt, kernel->body) {
        if (is_scratch(stmt))
            RXJ_PUSH(c, lifted->params, {as_tensor(c, stmt->buffer, &lifted->body), NULL});
        else
            RXJ_PUSH(c, lifted->body, stmt);
    }
    return lifted->params.count > kernel->params.count ? lifted : NULL;
}

/* Gives names to the dims that the argument's type lacks. */
static rxj_expr *with_known_dims(rxj_rewriter *w, rxj_kernel_param param, rxj_expr *arg) {
    rxj_type *type = rxj_type_of(w->c, NULL, arg);
    if (type->has_dims || (!param.buffer && !rxj_is_number(param.scalar->dtype)))
        return arg;
    if (!param.buffer)
        return rxj_emit_match_cast(w, arg,
                                   rxj_resolve_type(w->c, rxj_param_type(w->c, param), NULL));
    rxj_exprs dims = rxj_fresh_dims(w->c, param.buffer->shape.count);
    return rxj_emit_match_cast(w, arg, rxj_tensor_type(w->c, param.buffer->dtype, dims));
}

/* A kernel's 32-bit symbol stands for a dim that fits it. Its type is no bound to plan for. */
static rxj_expr *without_narrowing(rxj_context *c, rxj_expr *e, void *unused) {
    rxj_expr *inner = e->kind == RXJ_CAST ? e->args.at[0] : e;
    if (inner->kind == RXJ_VAR && inner->var->is_size && inner->dtype.bits > e->dtype.bits &&
        rxj_is_integer(e->dtype))
        return inner;
    return rxj_rewrite_args(c, e, without_narrowing, unused);
}

static rxj_expr *lift(rxj_rewriter *w, rxj_kernel *kernel, struct rxj_kernel *lifted,
                      rxj_exprs given) {
    rxj_context *c = w->c;
    rxj_exprs operands = {0};
    rxj_types types = {0};
    RXJ_PUSH(c, operands, rxj_intern_kernel(w, lifted));
    for (size_t i = 0; i < kernel->params.count; i++) {
        RXJ_PUSH(c, operands, with_known_dims(w, kernel->params.at[i], given.at[i + 1]));
        RXJ_PUSH(c, types, rxj_type_of(c, NULL, RXJ_LAST(operands)));
    }
    rxj_map values = {0};
    rxj_match_kernel(c, kernel, types, &values);
    for (size_t i = kernel->params.count; i < lifted->params.count; i++) {
        rxj_buffer *scratch = lifted->params.at[i].buffer;
        rxj_type *type = rxj_resolve_type(c, rxj_param_type(c, lifted->params.at[i]), &values);
        if (!type->has_dims || rxj_contains(rxj_tuple(c, type->dims), RXJ_LOAD))
            rxj_fail(c, scratch->loc, "the size of %s must follow from its kernel's arguments",
                     scratch->name);
        type = rxj_tensor_type(c, type->dtype,
                               without_narrowing(c, rxj_tuple(c, type->dims), NULL)->args);
        RXJ_PUSH(c, operands, rxj_emit_alloc(w, scratch->name, type, RXJ_SCRATCH_SCOPE));
    }
    return rxj_new_call(c, RXJ_OP_CALL, operands, NULL);
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_expr *call = binding->value;
    rxj_kernel *kernel =
        rxj_is_op(call, RXJ_OP_CALL) ? rxj_kernel_of(w->from, call->args.at[0]) : NULL;
    struct rxj_kernel *lifted = kernel ? without_scratch(w->c, kernel) : NULL;
    rxj_rebind(w, binding, lifted ? lift(w, kernel, lifted, call->args) : call);
}

const rxj_program *rxj_lift_scratch(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, NULL);
}
