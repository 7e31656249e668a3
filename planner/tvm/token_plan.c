/* TVM's tokens as an rxj_plan, for reports and for the memory limit. */
#include "planner/arena.h"
#include "planner/tvm/tokens.h"

static int64_t line_up_tokens(rxj_context *c, rxj_func_plan *plan, const rxj_program *program) {
    rxj_token_plan found = rxj_plan_tokens(c, program, plan->func);
    int64_t size = 0, *starts = rxj_alloc(c, found.tokens.count, sizeof *starts);
    RXJ_EACH (token, found.tokens) {
        starts[token->number] = size;
        if (token->bytes->kind == RXJ_INT)
            size += rxj_round_up(rxj_max(token->bytes->integer, 0), RXJ_ALIGNMENT);
    }
    rxj_map start_of = {0};
    RXJ_EACH (tensor, found.tensors)
        if (tensor.token && tensor.token->bytes->kind == RXJ_INT)
            rxj_put(c, &start_of, tensor.binding->var, &starts[tensor.token->number]);
    for (size_t i = 0; i < plan->buffers.count; i++) {
        rxj_planned *buffer = &plan->buffers.at[i];
        const int64_t *start = rxj_get(&start_of, buffer->var);
        buffer->offset = start ? *start : 0;
        if (start && buffer->placement == RXJ_DYNAMIC && buffer->bytes >= 0) {
            buffer->placement = RXJ_IN_ARENA;
        } else if (!start && rxj_is_in_arena(buffer)) {
            buffer->placement = RXJ_DYNAMIC;
            buffer->why_dynamic = "TVM's algorithm gives it no storage of a constant size";
        }
    }
    return size;
}

static void lay_out(rxj_context *c, rxj_frame *frame, const rxj_program *program,
                    const rxj_config *config) {
    (void)config;
    int64_t size = line_up_tokens(c, &frame->plan, program);
    rxj_measure_frame(c, frame, size);
    /* A token is not lent to a callee, even while it is free. */
    for (size_t call = 0; !frame->is_recursive && call < frame->liveness->calls.count; call++)
        frame->kept[call].packed = size;
}

rxj_plan *rxj_describe_tokens(rxj_context *c, const rxj_program *program,
                              const rxj_config *config) {
    return rxj_make_plan_with(c, program, config, lay_out);
}
