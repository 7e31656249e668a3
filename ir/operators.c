/* The Relax operators and the packed functions that are ours to run. */
#include "ir/infer.h"

static const rxj_op_info operators[RXJ_OP_COUNT] = {
    [RXJ_OP_UNKNOWN] = {.name = "", .parameters = "*", .traits = RXJ_TAKES_TYPES},
    [RXJ_OP_CALL] = {.name = "", .parameters = "*", .traits = RXJ_TAKES_TYPES},
    [RXJ_OP_CALL_TIR] = {.name = "R.call_tir",
                         .parameters = "func|gvar args",
                         .traits = RXJ_TAKES_TYPES},
    [RXJ_OP_CALL_TIR_INPLACE] = {.name = "R.call_tir_inplace",
                                 .parameters = "func|gvar args",
                                 .traits = RXJ_TAKES_TYPES},
    [RXJ_OP_CALL_PACKED] = {.name = "R.call_packed",
                            .parameters = "func *",
                            .traits = RXJ_TAKES_TYPES | RXJ_NAMES_PACKED},
    [RXJ_OP_CALL_PURE_PACKED] = {.name = "R.call_pure_packed",
                                 .parameters = "func *",
                                 .traits = RXJ_TAKES_TYPES | RXJ_NAMES_PACKED},
    [RXJ_OP_CALL_INPLACE_PACKED] = {.name = "R.call_inplace_packed",
                                    .parameters = "func *",
                                    .traits = RXJ_TAKES_TYPES | RXJ_NAMES_PACKED},
    [RXJ_OP_CALL_DPS_PACKED] = {.name = "R.call_dps_packed",
                                .parameters = "func args",
                                .traits = RXJ_TAKES_TYPES | RXJ_NAMES_PACKED},
    [RXJ_OP_CALL_BUILTIN] = {.name = "R.call_builtin_with_ctx",
                             .parameters = "func args",
                             .traits = RXJ_TAKES_TYPES | RXJ_NAMES_PACKED},
    [RXJ_OP_MAKE_CLOSURE] = {.name = "R.make_closure",
                             .parameters = "func args",
                             .traits = RXJ_TAKES_TYPES},
    [RXJ_OP_INVOKE_CLOSURE] = {.name = "R.invoke_closure",
                               .parameters = "closure args",
                               .traits = RXJ_TAKES_TYPES},
    [RXJ_OP_INVOKE_PURE_CLOSURE] = {.name = "R.invoke_pure_closure",
                                    .parameters = "closure args",
                                    .traits = RXJ_TAKES_TYPES},
    [RXJ_OP_RESHAPE] = {.name = "R.reshape", .parameters = "x shape"},
    [RXJ_OP_VIEW] = {.name = "R.memory.view",
                     .parameters = "data shape=() dtype=() relative_byte_offset=()"},
    [RXJ_OP_ZERO_OFFSET] = {.name = "R.memory.ensure_zero_offset", .parameters = "data"},
    [RXJ_OP_STOP_LIFTING] = {.name = "R.builtin.stop_lift_params", .parameters = "x"},
    [RXJ_OP_SHAPE_OF] = {.name = "R.shape_of", .parameters = "expr"},
    [RXJ_OP_TENSOR_TO_SHAPE] = {.name = "R.tensor_to_shape", .parameters = "expr"},
    [RXJ_OP_SHAPE_TO_TENSOR] = {.name = "R.shape_to_tensor", .parameters = "expr"},
    [RXJ_OP_NULL] = {.name = "R.null_value", .parameters = ""},
    [RXJ_OP_ASSERT] = {.name = "R.assert_op", .parameters = "condition *"},
    [RXJ_OP_CHECK_BOUND] = {.name = "R.check_bound", .parameters = "value bound"},
    [RXJ_OP_ALLOC] = {.name = "R.builtin.alloc_tensor",
                      .parameters = "shape dtype runtime_device_index=0 storage_scope=global"},
    [RXJ_OP_STORAGE] = {.name = "R.memory.alloc_storage",
                        .parameters = "shape|size virtual_device_index storage_scope dtype"},
    [RXJ_OP_TENSOR] = {.name = "R.memory.alloc_tensor",
                       .parameters =
                           "storage offset shape dtype runtime_device_ind|runtime_device_index=0"},
    [RXJ_OP_VM_STORAGE] = {.name = "R.vm.alloc_storage",
                           .parameters =
                               "shape|size runtime_device_index dtype storage_scope=global"},
    [RXJ_OP_VM_TENSOR] =
        {.name = "R.vm.alloc_tensor",
         .parameters = "storage offset shape dtype runtime_device_ind|runtime_device_index=0"},
    [RXJ_OP_KILL_TENSOR] = {.name = "R.memory.kill_tensor",
                            .parameters = "tensor",
                            .traits = RXJ_KILLS},
    [RXJ_OP_KILL_STORAGE] = {.name = "R.memory.kill_storage",
                             .parameters = "storage",
                             .traits = RXJ_KILLS},
    [RXJ_OP_KILL_OBJECT] = {.name = "R.vm.kill_object", .parameters = "obj", .traits = RXJ_KILLS},
};

/* `operands` is how many it needs; `spread` the one among them that is a tuple of arguments. */
static const struct builtin {
    const char *name;
    rxj_op op;
    size_t operands;
    enum { EXACTLY, OR_MORE, SPREAD_LAST, IGNORE_REST } form;
} builtins[] = {
    {"vm.builtin.reshape", RXJ_OP_RESHAPE, 2, EXACTLY},
    {"vm.builtin.shape_of", RXJ_OP_SHAPE_OF, 1, EXACTLY},
    {"vm.builtin.tensor_to_shape", RXJ_OP_TENSOR_TO_SHAPE, 1, EXACTLY},
    {"relax.run.shape_to_tensor", RXJ_OP_SHAPE_TO_TENSOR, 1, EXACTLY},
    {"vm.builtin.shape_to_tensor", RXJ_OP_SHAPE_TO_TENSOR, 1, EXACTLY},
    {"vm.builtin.ensure_zero_offset", RXJ_OP_ZERO_OFFSET, 1, EXACTLY},
    {"vm.builtin.null_value", RXJ_OP_NULL, 0, EXACTLY},
    {"runtime.TVMTensorCreateView", RXJ_OP_VIEW, 4, EXACTLY},
    {"runtime.TVMArrayCreateView", RXJ_OP_VIEW, 4, EXACTLY},
    {"relax.run.assert_op", RXJ_OP_ASSERT, 1, OR_MORE},
    {"vm.builtin.make_closure", RXJ_OP_MAKE_CLOSURE, 1, OR_MORE},
    {"vm.builtin.invoke_closure", RXJ_OP_CALL, 1, OR_MORE},
    {"vm.builtin.cuda_graph.get_cached_alloc", RXJ_OP_CALL, 1, IGNORE_REST},
    {"vm.builtin.cuda_graph.run_or_capture", RXJ_OP_CALL, 2, SPREAD_LAST},
};

const rxj_op_info *rxj_op_info_of(rxj_op op) {
    return &operators[op];
}

rxj_op rxj_find_op(const char *name) {
    for (size_t op = 0; op < RXJ_COUNT(operators); op++)
        if (rxj_is(operators[op].name, name))
            return (rxj_op)op;
    return RXJ_OP_UNKNOWN;
}

/* The first of `args`, followed by the fields of the second. */
static rxj_exprs spread(rxj_context *c, rxj_exprs args) {
    rxj_exprs operands = {0};
    rxj_expr *tuple = args.at[1];
    rxj_type *type = rxj_type_of(c, NULL, tuple);
    if (type->kind != RXJ_TUPLE_TYPE)
        rxj_fail(c, tuple->loc, "expected a tuple of arguments");
    RXJ_PUSH(c, operands, args.at[0]);
    for (size_t i = 0; i < type->fields.count; i++)
        RXJ_PUSH(c, operands,
                 tuple->kind == RXJ_FIELDS ? tuple->args.at[i] : rxj_item(c, tuple, (int64_t)i));
    return operands;
}

static rxj_action packed_action(rxj_context *c, rxj_exprs operands) {
    rxj_expr *callee = operands.at[0];
    rxj_exprs args = rxj_exprs_from(operands, 1);
    if (callee->kind != RXJ_STRING && callee->kind != RXJ_EXTERN)
        return (rxj_action){RXJ_OP_CALL, operands};
    for (const struct builtin *row = builtins; row < builtins + RXJ_COUNT(builtins); row++) {
        if (!rxj_is(row->name, callee->text))
            continue;
        if (args.count < row->operands || (row->form == EXACTLY && args.count > row->operands))
            rxj_fail(c, callee->loc, "%s takes %zu arguments, not %zu", row->name, row->operands,
                     args.count);
        if (row->form == IGNORE_REST)
            args.count = row->operands;
        return (rxj_action){row->op, row->form == SPREAD_LAST ? spread(c, args) : args};
    }
    return (rxj_action){RXJ_OP_CALL_PACKED, operands};
}

/* What a view leaves as it is, TVM prints as an empty tuple or as a null value. */
static rxj_exprs without_nulls(rxj_context *c, rxj_exprs args) {
    args = rxj_copy_exprs(c, args);
    for (size_t i = 1; i < args.count; i++)
        if (args.at[i]->kind == RXJ_VAR && args.at[i]->var->type == &rxj_null_type)
            args.at[i] = rxj_tuple(c, RXJ_NO_EXPRS);
    return args;
}

static rxj_action assertion_action(rxj_expr *call) {
    rxj_expr *format = rxj_attr(call->call->attrs, "format"), *condition = call->args.at[0];
    bool checks_bound = format && format->kind == RXJ_STRING &&
                        rxj_is(format->text, RXJ_BOUND_FORMAT) && condition->kind == RXJ_LE &&
                        condition->args.at[0]->kind == RXJ_VAR &&
                        condition->args.at[1]->kind == RXJ_INT;
    return checks_bound ? (rxj_action){RXJ_OP_CHECK_BOUND, condition->args}
                        : (rxj_action){RXJ_OP_ASSERT, call->args};
}

rxj_action rxj_action_of(rxj_context *c, rxj_expr *e) {
    if (e->kind != RXJ_CALL)
        return (rxj_action){RXJ_OP_UNKNOWN};
    rxj_op op = e->call->op;
    rxj_exprs args = e->args;
    switch (op) {
    case RXJ_OP_CALL:
    case RXJ_OP_CALL_PACKED:
    case RXJ_OP_CALL_PURE_PACKED:
    case RXJ_OP_CALL_INPLACE_PACKED: return packed_action(c, args);
    case RXJ_OP_CALL_BUILTIN: return packed_action(c, spread(c, args));
    case RXJ_OP_CALL_TIR:
    case RXJ_OP_CALL_TIR_INPLACE:
    case RXJ_OP_CALL_DPS_PACKED:
    case RXJ_OP_MAKE_CLOSURE: return (rxj_action){op, spread(c, args)};
    case RXJ_OP_INVOKE_CLOSURE:
    case RXJ_OP_INVOKE_PURE_CLOSURE: return (rxj_action){RXJ_OP_CALL, spread(c, args)};
    case RXJ_OP_ASSERT: return assertion_action(e);
    case RXJ_OP_VIEW: return (rxj_action){op, without_nulls(c, args)};
    case RXJ_OP_VM_STORAGE:
        return (rxj_action){RXJ_OP_STORAGE, rxj_copy_exprs(c, RXJ_EXPRS(args.at[0], args.at[1],
                                                                        args.at[3], args.at[2]))};
    case RXJ_OP_VM_TENSOR: return (rxj_action){RXJ_OP_TENSOR, args};
    case RXJ_OP_KILL_TENSOR:
    case RXJ_OP_KILL_STORAGE: return (rxj_action){RXJ_OP_KILL_OBJECT, args};
    default: return (rxj_action){op, args};
    }
}
