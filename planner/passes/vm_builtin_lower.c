/* VMBuiltinLower, or LowerRuntimeBuiltin: spells the remaining operators as TVM's runtime has them.
 *
 *   R.memory.alloc_storage, R.memory.alloc_tensor, R.memory.kill_*
 *   R.reshape, R.shape_of, R.make_closure, ...
 * become
 *   R.vm.alloc_storage, R.vm.alloc_tensor, R.vm.kill_object
 *   R.call_packed("vm.builtin.reshape", ...), ...
 */
#include "ir/infer.h"
#include "planner/rewriter.h"

static const char *const packed_names[RXJ_OP_KILL_OBJECT + 1] = {
    [RXJ_OP_RESHAPE] = "vm.builtin.reshape",
    [RXJ_OP_SHAPE_OF] = "vm.builtin.shape_of",
    [RXJ_OP_TENSOR_TO_SHAPE] = "vm.builtin.tensor_to_shape",
    [RXJ_OP_ZERO_OFFSET] = "vm.builtin.ensure_zero_offset",
    [RXJ_OP_MAKE_CLOSURE] = "vm.builtin.make_closure",
};

static rxj_expr *lower_to_packed(rxj_rewriter *w, rxj_binding *binding) {
    rxj_context *c = w->c;
    rxj_op op = binding->value->call->op;
    rxj_exprs given = rxj_emit_operands(w, binding->value), args = {0};
    if (packed_names[op])
        RXJ_PUSH(c, args, rxj_text_node(c, RXJ_STRING, packed_names[op]));
    RXJ_EACH (operand, given)
        RXJ_PUSH(c, args, operand);
    if (packed_names[op])
        return rxj_new_call(c, RXJ_OP_CALL_PACKED, args, binding->var->type);
    rxj_expr *name = rxj_text_node(c, RXJ_STRING, "vm.builtin.invoke_closure");
    return rxj_new_call(c, RXJ_OP_CALL_BUILTIN, RXJ_EXPRS(name, rxj_tuple(c, args)),
                        binding->var->type);
}

static rxj_expr *lower(rxj_rewriter *w, rxj_binding *binding) {
    rxj_context *c = w->c;
    rxj_expr *call = binding->value;
    rxj_expr *const *args = call->args.at;
    switch (call->call->op) {
    case RXJ_OP_STORAGE:
        return rxj_new_call(
            c, RXJ_OP_VM_STORAGE,
            RXJ_EXPRS(args[0], args[1], rxj_text_node(c, RXJ_DTYPE, "uint8"), args[2]), NULL);
    case RXJ_OP_TENSOR: return rxj_new_call(c, RXJ_OP_VM_TENSOR, call->args, NULL);
    case RXJ_OP_KILL_TENSOR:
    case RXJ_OP_KILL_STORAGE: return rxj_new_call(c, RXJ_OP_KILL_OBJECT, call->args, NULL);
    case RXJ_OP_INVOKE_CLOSURE: return lower_to_packed(w, binding);
    default: return packed_names[call->call->op] ? lower_to_packed(w, binding) : call;
    }
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_rebind(w, binding, binding->value->kind == RXJ_CALL ? lower(w, binding) : binding->value);
}

const rxj_program *rxj_vm_builtin_lower(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, NULL);
}
