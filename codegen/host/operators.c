/* Calls of kernels, functions and closures; the small operators; and the refusal of all others. */
#include "codegen/host/host.h"
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/script/script.h"
#include "ir/walk.h"
#include "runtime/packed/packed.h"
#include "schedule/stage/work.h"

static rxj_held *unit(rxj_host *h) {
    return rxj_new_held(h, (rxj_held){RXJ_TUPLE, RXJ_VOID});
}

/* ---- Kernels ---- */

/* Checks the arguments, and gives each of the kernel's inputs its expression or its address. */
static void pass_arguments(rxj_host *h, rxj_kernel *kernel, rxj_exprs args, rxj_map *symbols,
                           rxj_map *addresses) {
    rxj_context *c = h->c;
    rxj_types types = {0};
    for (size_t i = 0; i < args.count; i++) {
        rxj_kernel_param param = kernel->params.at[i];
        struct rxj_type wanted = *rxj_param_type(c, param);
        wanted.has_dims = false;
        wanted.dims = RXJ_NO_EXPRS;
        rxj_held *arg = rxj_match_operand(h, rxj_hold(h, args.at[i]), &wanted);
        rxj_put(c, addresses, param.buffer ? param.buffer->data : param.scalar, arg->data);
        RXJ_PUSH(c, types,
                 param.buffer                     ? rxj_tensor_type(c, arg->dtype, arg->dims)
                 : wanted.kind == RXJ_SCALAR_TYPE ? rxj_type_of(c, NULL, arg->dims.at[0])
                                                  : &rxj_any_type);
    }
    if (kernel->is_disjoint)
        rxj_copy_overlapping(h, kernel, args, types, addresses);
    if (rxj_match_kernel(c, kernel, types, symbols))
        return;
    for (size_t i = 0; i < args.count; i++) {
        rxj_buffer *buffer = kernel->params.at[i].buffer;
        for (size_t d = 0; buffer && d < buffer->shape.count; d++)
            rxj_require_equal(
                h, types.at[i]->dims.at[d], rxj_substitute(c, buffer->shape.at[d], symbols),
                rxj_here(h),
                rxj_format(c, "dimension %zu of %s in %s", d, buffer->name, rxj_title_of(kernel)));
    }
}

static void record(rxj_emitter *e, rxj_kernel *kernel, const rxj_map *symbols, LLVMValueRef timer,
                   LLVMValueRef start) {
    rxj_call_extern(e, "rxj_rt_record", e->none, RXJ_VALUES(e->env, timer, start));
    rxj_expr *work = rxj_substitute(e->c, rxj_attr(kernel->attrs, RXJ_WORK_ATTR), symbols);
    if (work)
        rxj_call_extern(e, "rxj_rt_record_work", e->none,
                        RXJ_VALUES(e->env, timer, rxj_emit_int64(e, work->args.at[0]),
                                   rxj_emit_int64(e, work->args.at[1])));
}

static rxj_held *call_kernel(rxj_host *h, rxj_kernel *kernel, rxj_exprs args) {
    rxj_emitter *e = &h->e;
    const rxj_compiled_kernel *compiled = rxj_compile_kernel(e->unit, kernel);
    rxj_map symbols = {0}, addresses = {0};
    pass_arguments(h, kernel, args, &symbols, &addresses);
    rxj_values values = RXJ_VALUES(e->env);
    RXJ_EACH (input, compiled->inputs) {
        LLVMValueRef address = rxj_get(&addresses, input);
        RXJ_PUSH(h->c, values,
                 rxj_is_number(input->dtype)
                     ? rxj_emit_expr(e, rxj_substitute(h->c, rxj_use(h->c, input), &symbols))
                 : address ? address
                           : LLVMConstNull(e->ptr));
    }
    bool on_cuda = e->unit->device != NULL;

    LLVMValueRef start =
        e->unit->profiles ? rxj_call_extern(e, "rxj_rt_clock", e->i64, (rxj_values){0}) : NULL;
    LLVMValueRef status = rxj_call_function(e, compiled->function, values);
    if (on_cuda)
        rxj_try(e, status);
    if (on_cuda && start)
        rxj_emit_wait(e);
    if (start)
        record(e, kernel, &symbols, rxj_i64(e, compiled->timer), start);
    if (compiled->can_fault && !on_cuda) /* there, the next wait looks */
        rxj_try(e, rxj_call_extern(e, "rxj_rt_check_fault", e->i32, RXJ_VALUES(e->env)));
    return unit(h);
}

/* ---- Functions ---- */

/* All operands but the callee. */
static LLVMValueRef box_arguments(rxj_host *h, rxj_exprs operands) {
    RXJ_VEC(rxj_held *) args = {0};
    for (size_t i = 1; i < operands.count; i++)
        RXJ_PUSH(h->c, args, rxj_hold(h, operands.at[i]));
    return rxj_box_all(h, args.at, args.count);
}

static rxj_held *emit_any_call(rxj_host *h, rxj_exprs operands) {
    rxj_emitter *e = &h->e;
    rxj_expr *callee = operands.at[0];
    rxj_kernel *kernel = rxj_kernel_of(e->unit->program, callee);
    rxj_func *func = rxj_func_of(e->unit->program, callee);
    if (kernel)
        return call_kernel(h, kernel, rxj_exprs_from(operands, 1));
    if (rxj_get(&h->tail_calls, h->binding->var))
        return rxj_emit_tail_call(h, rxj_exprs_from(operands, 1));
    LLVMValueRef boxes = box_arguments(h, operands),
                 count = rxj_i64(e, (int64_t)operands.count - 1), slot = rxj_slot(h);
    rxj_try_at(e, rxj_call_extern(e, "rxj_rt_check_stack", e->i32, RXJ_VALUES(e->env)),
               rxj_format(h->c, "%s: in %s", rxj_here(h), e->name));
    if (func) {
        rxj_try(e, rxj_call_function(e, rxj_native_of(h, func),
                                     RXJ_VALUES(e->env, boxes, count, slot)));
        return rxj_boxed(h, slot);
    }
    LLVMValueRef closure = rxj_box(h, rxj_hold(h, callee));
    rxj_expect_kind(h, closure, RXJ_CLOSURE);
    rxj_try(e, rxj_call_extern(e, "rxj_rt_invoke", e->i32,
                               RXJ_VALUES(e->env, closure, boxes, count, slot)));
    return rxj_boxed(h, slot);
}

static int64_t packed_index(rxj_unit *unit, const char *name) {
    size_t index = 0;
    while (index < unit->packed.count && !rxj_is(unit->packed.at[index], name))
        index++;
    if (index == unit->packed.count)
        RXJ_PUSH(unit->c, unit->packed, name);
    return (int64_t)index;
}

/* One that returns nothing has the type of an empty tuple. */
static rxj_held *emit_packed_call(rxj_host *h, rxj_exprs operands) {
    rxj_emitter *e = &h->e;
    const char *name = operands.at[0]->text;
    bool is_hosts = rxj_find(&e->unit->host_functions, name);
    const rxj_builtin *builtin = is_hosts ? NULL : rxj_find_builtin(name);
    rxj_loc loc = h->binding->value->loc ? h->binding->value->loc : h->binding->loc;
    if (!is_hosts && rxj_refused_feature(name))
        rxj_fail(h->c, loc, "%s: %s is not supported", name, rxj_refused_feature(name));
    if (!is_hosts && !builtin)
        rxj_fail(h->c, loc,
                 "the packed function \"%s\" is not known\n"
                 "note: a host can give it with rxj_config_add_function",
                 name);
    bool enqueues = e->unit->device && is_hosts && rxj_find(&e->unit->enqueuers, name);
    if (e->unit->device && !enqueues && !(builtin && builtin->traits & RXJ_NEEDS_NO_WAIT))
        rxj_emit_wait(e);
    LLVMValueRef where = rxj_global_text(e, rxj_format(h->c, "%s: %s", rxj_here(h), name));
    rxj_try(e, rxj_call_extern(e, enqueues ? "rxj_rt_queue_packed" : "rxj_rt_packed", e->i32,
                               RXJ_VALUES(e->env, rxj_i64(e, packed_index(e->unit, name)), where,
                                          box_arguments(h, operands),
                                          rxj_i64(e, (int64_t)operands.count - 1), rxj_slot(h))));
    rxj_type *type = h->binding->var->type;
    return type->kind == RXJ_TUPLE_TYPE && !type->fields.count ? unit(h)
                                                               : rxj_boxed(h, rxj_slot(h));
}

static bool is_region(rxj_expr *call) {
    rxj_expr *callee = call->args.count ? call->args.at[0] : call;
    return (callee->kind == RXJ_STRING || callee->kind == RXJ_EXTERN) &&
           rxj_is(callee->text, "vm.builtin.cuda_graph.run_or_capture");
}

/* Its graph follows any change of shape, so the key that TVM gives it is not needed. */
static rxj_held *emit_region(rxj_host *h, rxj_exprs operands) {
    rxj_begin_region(&h->e);
    rxj_held *result = emit_any_call(h, operands);
    rxj_end_region(&h->e);
    return result;
}

static rxj_held *emit_make_closure(rxj_host *h, rxj_exprs operands) {
    return rxj_closure(h, operands.at[0], rxj_exprs_from(operands, 1));
}

/* ---- Shapes and checks ---- */

static rxj_held *emit_shape_of(rxj_host *h, rxj_exprs operands) {
    rxj_emitter *e = &h->e;
    rxj_held *tensor = rxj_match_operand(h, rxj_hold(h, operands.at[0]),
                                         &(rxj_type){RXJ_TENSOR_TYPE, RXJ_VOID, -1});
    if (tensor->kind == RXJ_TENSOR)
        return rxj_new_held(h, (rxj_held){RXJ_SHAPE, RXJ_VOID, tensor->dims});
    LLVMValueRef box = rxj_box(h, rxj_new_held(h, (rxj_held){RXJ_SHAPE, RXJ_VOID}));
    LLVMValueRef rank = rxj_load_member(e, e->i32, tensor->box, offsetof(rxj_value, tensor.ndim));
    rxj_store_member(e, box, offsetof(rxj_value, shape.rank),
                     LLVMBuildSExt(e->b, rank, e->i64, ""));
    rxj_store_member(e, box, offsetof(rxj_value, shape.dims),
                     rxj_load_member(e, e->ptr, tensor->box, offsetof(rxj_value, tensor.shape)));
    rxj_store_value(h, rxj_boxed(h, box), rxj_slot(h));
    return rxj_boxed(h, rxj_slot(h));
}

/* The first `count` elements, as scalars. */
static rxj_exprs read_elements(rxj_host *h, rxj_held *tensor, int64_t count) {
    rxj_emitter *e = &h->e;
    int64_t width = rxj_dtype_bytes(tensor->dtype);
    LLVMValueRef data = rxj_read_data(e, tensor->data, count * width);
    rxj_exprs elements = {0};
    for (int64_t i = 0; i < count; i++) {
        LLVMValueRef element =
            rxj_load_member(e, rxj_memory_type(e, tensor->dtype), data, (size_t)(i * width));
        RXJ_PUSH(h->c, elements,
                 rxj_name_value(h, "element", tensor->dtype,
                                rxj_from_memory(e, tensor->dtype, element), false));
    }
    return elements;
}

static rxj_held *emit_tensor_to_shape(rxj_host *h, rxj_exprs operands) {
    rxj_held *tensor = rxj_operand(h, operands.at[0], RXJ_TENSOR_TYPE);
    rxj_expr *rank = tensor->dims.count == 1 ? tensor->dims.at[0] : NULL;
    if (!rank || rank->kind != RXJ_INT || rank->integer > RXJ_MAX_RANK ||
        !rxj_is_integer(tensor->dtype))
        rxj_fail(h->c, h->binding->loc,
                 "a shape is made from a vector of up to %d integers, of a constant length",
                 RXJ_MAX_RANK);
    return rxj_hold(h, rxj_shape(h->c, read_elements(h, tensor, rank->integer)));
}

LLVMValueRef rxj_emit_condition(rxj_host *h, rxj_expr *e) {
    rxj_held *value = rxj_hold(h, e);
    if (value->kind == RXJ_INTEGER)
        return rxj_emit_expr(&h->e, rxj_cast(h->c, RXJ_BOOL, value->dims.at[0]));
    if (value->kind == RXJ_BOXED)
        value = rxj_match_operand(h, value, rxj_tensor_type(h->c, RXJ_BOOL, RXJ_NO_EXPRS));
    else
        value = rxj_operand(h, e, RXJ_TENSOR_TYPE);
    rxj_require_equal(h, rxj_product(h->c, value->dims), rxj_int(h->c, 1), rxj_here(h),
                      "the size of a condition");
    return rxj_emit_expr(&h->e, rxj_cast(h->c, RXJ_BOOL, read_elements(h, value, 1).at[0]));
}

/* The format's first two "{}" show their arguments, where those are integers. */
static rxj_held *emit_assert(rxj_host *h, rxj_exprs operands) {
    rxj_expr *format = rxj_attr(h->binding->value->call->attrs, "format");
    rxj_exprs args = rxj_exprs_from(operands, 1);
    if (!format && args.count && args.at[0]->kind == RXJ_STRING) {
        format = args.at[0];
        args = rxj_exprs_from(args, 1);
    }
    rxj_string message = {0};
    rxj_append(h->c, &message, "an assertion failed");
    const char *rest = format && format->kind == RXJ_STRING ? format->text : "";
    rxj_append(h->c, &message, *rest ? ": " : "");
    LLVMValueRef shown[2] = {0};
    for (size_t i = 0, count = 0; strstr(rest, "{}"); i++) {
        rxj_held *arg = i < args.count ? rxj_hold(h, args.at[i]) : NULL;
        bool is_shown = arg && arg->kind == RXJ_INTEGER && count < RXJ_COUNT(shown);
        if (is_shown)
            shown[count++] = rxj_emit_int64(&h->e, arg->dims.at[0]);
        rxj_appendf(h->c, &message, "%.*s%s", (int)(strstr(rest, "{}") - rest), rest,
                    is_shown ? "{}"
                    : arg    ? rxj_expr_text(h->c, args.at[i])
                             : "?");
        rest = strstr(rest, "{}") + 2;
    }
    rxj_append(h->c, &message, rest);
    rxj_require(&h->e, rxj_emit_condition(h, operands.at[0]), rxj_here(h), message.at, shown[0],
                shown[1]);
    return unit(h);
}

static rxj_held *emit_check_bound(rxj_host *h, rxj_exprs operands) {
    rxj_emitter *e = &h->e;
    rxj_expr *symbol = operands.at[0], *bound = operands.at[1];
    if (symbol->kind != RXJ_VAR || !rxj_is_integer(symbol->dtype) || bound->kind != RXJ_INT)
        rxj_fail(h->c, h->binding->loc, "R.check_bound takes a symbol and a constant");
    LLVMValueRef value = rxj_emit_int64(e, symbol), most = rxj_emit_int64(e, bound);
    rxj_require(e, LLVMBuildICmp(e->b, LLVMIntSLE, value, most, ""), e->name,
                rxj_format(h->c, "%s is {}, above its upper bound of {}", symbol->var->name), value,
                most);
    rxj_put(h->c, &e->limits, symbol->var, bound);
    return unit(h);
}

static rxj_held *emit_identity(rxj_host *h, rxj_exprs operands) {
    return rxj_hold(h, operands.at[0]);
}

static rxj_held *emit_null(rxj_host *h, rxj_exprs operands) {
    (void)operands;
    return rxj_new_held(h, (rxj_held){RXJ_NONE, RXJ_VOID});
}

static rxj_held *emit_kill(rxj_host *h, rxj_exprs operands) {
    (void)operands;
    return unit(h);
}

static rxj_operator *const operators[RXJ_OP_COUNT] = {
    [RXJ_OP_CALL] = emit_any_call,
    [RXJ_OP_CALL_PACKED] = emit_packed_call,
    [RXJ_OP_MAKE_CLOSURE] = emit_make_closure,
    [RXJ_OP_RESHAPE] = rxj_emit_reshape,
    [RXJ_OP_VIEW] = rxj_emit_view,
    [RXJ_OP_ZERO_OFFSET] = emit_identity,
    [RXJ_OP_STOP_LIFTING] = emit_identity,
    [RXJ_OP_SHAPE_OF] = emit_shape_of,
    [RXJ_OP_TENSOR_TO_SHAPE] = emit_tensor_to_shape,
    [RXJ_OP_SHAPE_TO_TENSOR] = rxj_emit_shape_to_tensor,
    [RXJ_OP_NULL] = emit_null,
    [RXJ_OP_ASSERT] = emit_assert,
    [RXJ_OP_CHECK_BOUND] = emit_check_bound,
    [RXJ_OP_STORAGE] = rxj_emit_storage,
    [RXJ_OP_TENSOR] = rxj_emit_tensor,
    [RXJ_OP_KILL_OBJECT] = emit_kill,
};

rxj_held *rxj_emit_call(rxj_host *h, rxj_expr *call) {
    rxj_action action = rxj_action_of(h->c, call);
    rxj_loc loc = call->loc ? call->loc : h->binding->loc;
    const char *name = call->call->name;
    if (h->e.unit->device && is_region(call))
        return emit_region(h, action.operands);
    if (operators[action.op])
        return operators[action.op](h, action.operands);
    rxj_fail(h->c, loc, "%s is not supported", name);
}
