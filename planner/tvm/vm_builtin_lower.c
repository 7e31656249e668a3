/* VMBuiltinLower, or LowerRuntimeBuiltin: spells the remaining operators as TVM's runtime has them.
 *
 *   R.memory.alloc_storage, R.memory.alloc_tensor, R.memory.kill_*
 *   R.reshape, R.shape_of, R.make_closure, ...
 * become
 *   R.vm.alloc_storage, R.vm.alloc_tensor, R.vm.kill_object
 *   R.call_packed("vm.builtin.reshape", ...), ...
 */
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/rewriter.h"
#include "planner/tvm/passes.h"

static const char *const packed_names[RXJ_OP_COUNT] = {
    [RXJ_OP_RESHAPE] = "vm.builtin.reshape",
    [RXJ_OP_SHAPE_OF] = "vm.builtin.shape_of",
    [RXJ_OP_TENSOR_TO_SHAPE] = "vm.builtin.tensor_to_shape",
    [RXJ_OP_ZERO_OFFSET] = "vm.builtin.ensure_zero_offset",
    [RXJ_OP_MAKE_CLOSURE] = "vm.builtin.make_closure",
};

static const struct {
    const char *kinds;
    int type; /* a DLDeviceType, of which older headers lack the last two */
} device_types[] = {
    {"llvm c", kDLCPU},  {"cuda nvptx", kDLCUDA}, {"opencl", kDLOpenCL}, {"vulkan", kDLVulkan},
    {"metal", kDLMetal}, {"rocm", kDLROCM},       {"webgpu", 15},        {"hexagon", 16},
};

static rxj_expr *packed(rxj_context *c, const char *name, rxj_exprs operands, rxj_type *result) {
    rxj_exprs args = {0};
    RXJ_PUSH(c, args, rxj_text_node(c, RXJ_STRING, name));
    RXJ_EACH (operand, operands)
        RXJ_PUSH(c, args, operand);
    return rxj_new_call(c, RXJ_OP_CALL_PACKED, args, result);
}

/* Collects the variables whose type matters to a binding: all but those that are only passed on. */
static void find_inspected(rxj_context *c, rxj_body body, rxj_var_set *inspected) {
    for (size_t i = body.bindings.count; i-- > 0;) {
        rxj_binding *binding = body.bindings.at[i];
        rxj_op op = rxj_action_of(c, binding->value).op;
        bool passes_on =
            binding->value->kind == RXJ_CALL
                ? op == RXJ_OP_CALL || op == RXJ_OP_CALL_PACKED || op == RXJ_OP_MAKE_CLOSURE ||
                      op == RXJ_OP_KILL_OBJECT
                : binding->kind == RXJ_MATCH_CAST || !rxj_get(&inspected->members, binding->var);
        if (!passes_on || binding->kind == RXJ_BRANCH)
            rxj_walk(binding->value, rxj_collect_var, inspected);
        for (size_t arm = 0; arm < 2; arm++) {
            if (rxj_get(&inspected->members, binding->var))
                rxj_walk(binding->arms[arm].result, rxj_collect_var, inspected);
            find_inspected(c, binding->arms[arm], inspected);
        }
    }
}

static void begin(rxj_rewriter *w) {
    rxj_var_set *inspected = w->data;
    *inspected = (rxj_var_set){.c = w->c};
    find_inspected(w->c, w->func->body, inspected);
}

/* TVM forgets the result's type, and then fails on any operator that needs it. */
static rxj_expr *lower_invocation(rxj_rewriter *w, rxj_binding *binding) {
    const rxj_var_set *inspected = w->data;
    rxj_expr *name = rxj_text_node(w->c, RXJ_STRING, "vm.builtin.invoke_closure");
    rxj_expr *args = rxj_tuple(w->c, rxj_emit_operands(w, binding->value));
    return rxj_new_call(w->c, RXJ_OP_CALL_BUILTIN, RXJ_EXPRS(name, args),
                        rxj_get(&inspected->members, binding->var) ? binding->var->type
                                                                   : &rxj_any_type);
}

static bool is_omitted(rxj_expr *operand) {
    return operand->kind == RXJ_FIELDS && !operand->args.count;
}

/* The packed function needs every operand, so a view of an unknown shape or dtype stays. */
static rxj_expr *lower_view(rxj_context *c, rxj_expr *call) {
    rxj_expr *const *given = rxj_action_of(c, call).operands.at;
    rxj_type *data = rxj_type_of(c, NULL, given[0]);
    if (is_omitted(given[1]) && is_omitted(given[2]) && is_omitted(given[3]))
        return given[0];
    if ((is_omitted(given[1]) && !data->has_dims) ||
        (is_omitted(given[2]) && !rxj_is_number(data->dtype)))
        return call;
    rxj_exprs operands =
        RXJ_EXPRS(given[0], is_omitted(given[1]) ? rxj_shape(c, data->dims) : given[1],
                  is_omitted(given[2]) ? rxj_text_node(c, RXJ_DTYPE, rxj_dtype_text(c, data->dtype))
                                       : given[2],
                  is_omitted(given[3]) ? rxj_int(c, 0) : given[3]);
    return packed(c, "runtime.TVMTensorCreateView", operands, NULL);
}

static rxj_expr *lower_copy(rxj_rewriter *w, rxj_binding *binding) {
    rxj_context *c = w->c;
    rxj_expr *call = binding->value, *name = rxj_attr(call->call->attrs, "dst_vdevice");
    if (call->args.count != 1 || !name || name->kind != RXJ_STRING)
        return call;
    rxj_device device = rxj_device_named(c, w->from, name->text);
    for (size_t i = 0; device.kind && i < RXJ_COUNT(device_types); i++) {
        if (!rxj_is_one_of(device.kind, device_types[i].kinds))
            continue;
        rxj_exprs operands =
            RXJ_EXPRS(call->args.at[0], rxj_int(c, device_types[i].type), rxj_int(c, device.id),
                      rxj_text_node(c, RXJ_STRING, device.scope));
        rxj_expr *copy = packed(c, "vm.builtin.to_device", operands, binding->var->type);
        return rxj_with_keyword(c, rxj_with_keyword(c, copy, "dst_vdevice", device.written),
                                "attrs_type_key",
                                rxj_text_node(c, RXJ_STRING, "relax.attrs.ToVDeviceAttrs"));
    }
    return call;
}

/* Those that TVM runs and we do not. */
static rxj_expr *lower_foreign(rxj_rewriter *w, rxj_binding *binding) {
    rxj_expr *call = binding->value;
    if (rxj_is(call->call->name, "R.call_py_func"))
        return packed(w->c, "vm.builtin.call_py_func", RXJ_EXPRS(rxj_tuple(w->c, call->args)),
                      binding->var->type);
    return rxj_is(call->call->name, "R.to_vdevice") ? lower_copy(w, binding) : call;
}

static rxj_expr *lower_to_packed(rxj_rewriter *w, rxj_binding *binding) {
    rxj_expr *call = binding->value;
    rxj_op op = call->call->op;
    if (packed_names[op])
        return packed(w->c, packed_names[op], rxj_emit_operands(w, call),
                      op == RXJ_OP_MAKE_CLOSURE ? &rxj_any_type : binding->var->type);
    switch (op) {
    case RXJ_OP_VIEW: return lower_view(w->c, call);
    case RXJ_OP_INVOKE_CLOSURE: return lower_invocation(w, binding);
    case RXJ_OP_UNKNOWN: return lower_foreign(w, binding);
    default: return call;
    }
}

static rxj_expr *lower_memory(rxj_context *c, rxj_expr *call) {
    rxj_expr *const *args = call->args.at;
    switch (call->call->op) {
    case RXJ_OP_STORAGE:
        return rxj_new_call(
            c, RXJ_OP_VM_STORAGE,
            RXJ_EXPRS(args[0], args[1], rxj_text_node(c, RXJ_DTYPE, "uint8"), args[2]), NULL);
    case RXJ_OP_TENSOR: return rxj_new_call(c, RXJ_OP_VM_TENSOR, call->args, NULL);
    case RXJ_OP_KILL_TENSOR:
    case RXJ_OP_KILL_STORAGE: return rxj_new_call(c, RXJ_OP_KILL_OBJECT, call->args, NULL);
    default: return call;
    }
}

static void rewrite_memory(rxj_rewriter *w, rxj_binding *binding) {
    rxj_expr *value = binding->value;
    rxj_rebind(w, binding, value->kind == RXJ_CALL ? lower_memory(w->c, value) : value);
}

static void rewrite_others(rxj_rewriter *w, rxj_binding *binding) {
    rxj_expr *value = binding->value;
    rxj_rebind(w, binding, value->kind == RXJ_CALL ? lower_to_packed(w, binding) : value);
}

/* The memory operators go first, since a packed call spells out a type that may follow from theirs.
 */
const rxj_program *rxj_vm_builtin_lower(rxj_pass_context *p, const rxj_program *program) {
    const rxj_rewrite steps[] = {{NULL, rewrite_memory}, {begin, rewrite_others}};
    for (size_t i = 0; i < RXJ_COUNT(steps); i++) {
        const rxj_program *made = rxj_rewrite_program(p->c, program, steps[i], &(rxj_var_set){0});
        program = rxj_refresh_types(p->c, program, made, RXJ_SEES_FUNCTION);
    }
    return program;
}
