/* InlinePackedKernels: a kernel that only hands its arguments to a packed function, as TVM's sorts
 * do, gives way to a call of that function from the host.
 *
 *   cls.sort(x, y)        def sort(a, b): T.call_packed("f", T.tvm_stack_make_array(a.data, ...),
 * ...) becomes R.call_packed("f", x, y, ...)
 */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/rewriter.h"

static bool calls(rxj_expr *e, const char *intrinsic) {
    return e->kind == RXJ_INTRINSIC && rxj_is(e->intrinsic->name, intrinsic);
}

/* The T.call_packed that is all of `body`, or NULL. */
static rxj_expr *only_call(rxj_stmts body) {
    while (body.count == 1 && !body.at[0]->other.count &&
           (body.at[0]->kind == RXJ_ATTR || (body.at[0]->kind == RXJ_BLOCK && !body.at[0]->value)))
        body = body.at[0]->body;
    rxj_expr *call = body.count == 1 && body.at[0]->kind == RXJ_EVALUATE ? body.at[0]->value : NULL;
    return call && calls(call, "T.call_packed") && call->args.count &&
                   call->args.at[0]->kind == RXJ_STRING
               ? call
               : NULL;
}

/* The array's operands are its data, shape, strides, rank, a zero of its dtype, and its offset. */
static bool is_whole(rxj_context *c, rxj_expr *array, rxj_buffer *buffer) {
    rxj_expr *const *at = array->args.at;
    bool whole = buffer && array->args.count == 6 && at[0]->kind == RXJ_VAR &&
                 at[0]->var == buffer->data && calls(at[1], "T.tvm_stack_make_shape") &&
                 at[1]->args.count == buffer->shape.count && rxj_is_int(at[2], 0) &&
                 rxj_dtype_equal(at[4]->dtype, buffer->dtype) && rxj_is_int(at[5], 0);
    for (size_t d = 0; whole && d < buffer->shape.count; d++)
        whole = rxj_prove_equal(c, at[1]->args.at[d], buffer->shape.at[d]);
    return whole;
}

/* NULL if the host has no such value. */
static rxj_expr *operand_for(rxj_context *c, rxj_expr *arg, rxj_kernel *kernel, rxj_exprs given,
                             const rxj_map *symbols) {
    if (arg->kind == RXJ_STRING)
        return arg;
    for (size_t i = 0; calls(arg, "T.tvm_stack_make_array") && i < kernel->params.count; i++)
        if (is_whole(c, arg, kernel->params.at[i].buffer))
            return given.at[i];
    if (!rxj_is_number(arg->dtype) || rxj_contains(arg, RXJ_LOAD) ||
        rxj_contains(arg, RXJ_INTRINSIC))
        return NULL;
    rxj_type *scalar = rxj_resolve_type(c, rxj_type_of(c, NULL, arg), symbols);
    return scalar->has_dims ? scalar->dims.at[0] : NULL;
}

static rxj_expr *inlined(rxj_context *c, rxj_expr *call, rxj_kernel *kernel) {
    rxj_expr *packed = only_call(kernel->body);
    if (!packed)
        return call;
    rxj_map symbols = {0};
    rxj_exprs operands = {0};
    rxj_match_kernel(c, kernel, rxj_kernel_arg_types(c, call), &symbols);
    RXJ_EACH (arg, packed->args) {
        RXJ_PUSH(c, operands, operand_for(c, arg, kernel, rxj_exprs_from(call->args, 1), &symbols));
        if (!RXJ_LAST(operands))
            return call;
    }
    return rxj_at(c, packed->loc, rxj_new_call(c, RXJ_OP_CALL_PACKED, operands, &rxj_unit_type));
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_expr *call = binding->value;
    rxj_kernel *kernel =
        rxj_is_op(call, RXJ_OP_CALL) ? rxj_kernel_of(w->from, call->args.at[0]) : NULL;
    rxj_rebind(w, binding, kernel ? inlined(w->c, call, kernel) : call);
}

const rxj_program *rxj_inline_packed_kernels(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, NULL);
}
