/* A function that calls itself last is a loop. Its code is one turn, which ends by giving the next
 * turn's arguments in the place of a result, and rxj_rt_loop runs one turn after another. So host
 * code still only jumps forwards, and a loop takes no more stack than one turn. */
#include "codegen/host/host.h"

typedef struct tail_call {
    bool follows_wait; /* its turn has surely given the host some data */
} tail_call;

static bool reads_data(rxj_binding *binding) {
    rxj_expr *value = binding->value;
    return binding->kind == RXJ_BRANCH ? value->kind == RXJ_VAR && value->var->type &&
                                             value->var->type->kind == RXJ_TENSOR_TYPE
                                       : rxj_is_op(value, RXJ_OP_TENSOR_TO_SHAPE);
}

static void find_in_body(rxj_host *h, rxj_func *func, rxj_body body, bool waits) {
    rxj_expr *result = body.result;
    RXJ_EACH (binding, body.bindings)
        waits |= reads_data(binding);
    for (size_t i = body.bindings.count; i-- > 0;) {
        rxj_binding *binding = body.bindings.at[i];
        if (rxj_is_kill(binding->value))
            continue;
        if (result->kind != RXJ_VAR || result->var != binding->var ||
            binding->kind == RXJ_MATCH_CAST)
            return;
        if (binding->kind == RXJ_BRANCH) {
            find_in_body(h, func, binding->arms[0], waits);
            find_in_body(h, func, binding->arms[1], waits);
            return;
        }
        result = binding->value;
        if (rxj_is_op(result, RXJ_OP_CALL) &&
            rxj_func_of(h->e.unit->program, result->args.at[0]) == func)
            rxj_put(h->c, &h->tail_calls, binding->var, RXJ_NEW(h->c, tail_call, waits));
    }
}

bool rxj_find_tail_calls(rxj_host *h, rxj_func *func) {
    find_in_body(h, func, func->body, false);
    return h->tail_calls.count;
}

/* On CUDA the queue must not grow with the turns. If they wait, the end of one joins the start of
 * the next in one graph. */
static void end_queue(rxj_emitter *e) {
    if (e->unit->device)
        rxj_emit_submit(e);
}

rxj_held *rxj_emit_tail_call(rxj_host *h, rxj_exprs args) {
    rxj_emitter *e = &h->e;
    LLVMValueRef result = LLVMGetParam(e->function, 3);
    const tail_call *call = rxj_get(&h->tail_calls, h->binding->var);
    if (!call->follows_wait)
        end_queue(e);
    rxj_store_value(h, rxj_hold(h, rxj_tuple(h->c, args)), result);
    rxj_store_member(e, result, offsetof(rxj_value, kind), rxj_i32(e, RXJ_NEXT_TURN));
    LLVMBuildBr(e->b, h->done);
    rxj_position_at(e, rxj_new_block(e, "never"));
    return rxj_boxed(h, result);
}

void rxj_emit_loop(rxj_host *h, LLVMValueRef turn) {
    rxj_emitter *e = &h->e;
    rxj_values operands = RXJ_VALUES(turn);
    for (unsigned i = 0; i < LLVMCountParams(e->function); i++)
        RXJ_PUSH(h->c, operands, LLVMGetParam(e->function, i));
    end_queue(e);
    LLVMBuildRet(e->b, rxj_call_extern(e, "rxj_rt_loop", e->i32, operands));
}
