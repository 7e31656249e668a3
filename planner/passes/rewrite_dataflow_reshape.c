/* RewriteDataflowReshape: a kernel that only copies elements in their order needs no memory.
 *
 *   y = R.call_tir(cls.reshape, (x,), out_ty=R.Tensor(shape))
 * becomes, inside a dataflow block and unless it is an output,
 *   y = R.reshape(x, shape)
 */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/nest.h"
#include "planner/liveness.h"
#include "planner/rewriter.h"

/* Whether the loops of `nest` reach each element of `target` once. */
static bool covers(rxj_context *c, const rxj_nest *nest, rxj_expr *target) {
    rxj_exprs extents = {0};
    RXJ_EACH (axis, nest->axes)
        RXJ_PUSH(c, extents, axis->extent);
    return rxj_prove_equal(c, rxj_product(c, extents), rxj_product(c, target->buffer->shape)) &&
           rxj_prove_equal(c, rxj_flat_index(c, target),
                           rxj_linearize(c, rxj_uses(c, nest->axes), extents));
}

/* The input that `kernel` reshapes into its last parameter, or SIZE_MAX. */
static size_t reshaped_input(rxj_context *c, rxj_kernel *kernel) {
    rxj_nest nest;
    if (kernel->body.count != 1 || !rxj_read_nest(c, kernel->body.at[0], &(rxj_map){0}, &nest) ||
        nest.inits.count || nest.stores.count != 1)
        return SIZE_MAX;
    rxj_expr *target = nest.stores.at[0]->target, *source = nest.stores.at[0]->value;
    if (source->kind != RXJ_LOAD || source->dtype.lanes != 1 || rxj_mask_of(source) ||
        target->buffer != RXJ_LAST(kernel->params).buffer || !covers(c, &nest, target) ||
        !covers(c, &nest, source))
        return SIZE_MAX;
    for (size_t i = 0; i + 1 < kernel->params.count; i++)
        if (kernel->params.at[i].buffer == source->buffer)
            return i;
    return SIZE_MAX;
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_context *c = w->c;
    rxj_expr *call = binding->value;
    bool is_candidate = binding->dataflow && !binding->is_output &&
                        rxj_is_op(call, RXJ_OP_CALL_TIR) &&
                        rxj_type_of(c, NULL, call)->kind == RXJ_TENSOR_TYPE;
    rxj_kernel *kernel = is_candidate ? rxj_kernel_of(w->from, call->args.at[0]) : NULL;
    size_t index = kernel ? reshaped_input(c, kernel) : SIZE_MAX;
    if (index != SIZE_MAX &&
        rxj_match_kernel(c, kernel, rxj_kernel_arg_types(c, call), &(rxj_map){0})) {
        const rxj_liveness *liveness = rxj_liveness_of(w->data, w->old_func);
        rxj_expr *input = rxj_action_of(c, call).operands.at[index + 1];
        rxj_expr *shape = rxj_shape(c, rxj_type_of(c, NULL, call)->dims);
        if (input->kind != RXJ_ITEM && rxj_is_stable(liveness, input) &&
            rxj_is_stable(liveness, rxj_use(c, binding->var)))
            call = rxj_new_call(c, RXJ_OP_RESHAPE, RXJ_EXPRS(input, shape), NULL);
    }
    rxj_rebind(w, binding, call);
}

const rxj_program *rxj_rewrite_dataflow_reshape(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite},
                               rxj_analyse(p->c, program));
}
