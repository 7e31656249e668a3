#include "schedule/stage_calls.h"

#include "schedule/cpu/plan.h"
#include "schedule/kernel_maker.h"
#include "schedule/stage/slices.h"
#include "schedule/stage/work.h"

static rxj_vars symbols_of(rxj_context *c, const rxj_stage *stage, rxj_buffers inputs) {
    rxj_var_set used = {.c = c};
    rxj_vars symbols = {0};
    RXJ_EACH (input, inputs)
        rxj_walk(rxj_tuple(c, input->shape), rxj_collect_var, &used);
    rxj_walk(rxj_tuple(c, stage->out->shape), rxj_collect_var, &used);
    rxj_walk(rxj_tuple(c, rxj_uses(c, rxj_stage_symbols(c, stage))), rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (!var->extent)
            RXJ_PUSH(c, symbols, var);
    return symbols;
}

static rxj_buffers inputs_of(rxj_context *c, const rxj_graph_node *node) {
    rxj_exprs loads = rxj_node_loads(c, node);
    rxj_buffers inputs = {0};
    rxj_map seen = {0};
    RXJ_EACH (load, loads) {
        if (!rxj_get(&seen, load->buffer))
            RXJ_PUSH(c, inputs, load->buffer);
        rxj_put(c, &seen, load->buffer, load);
    }
    return inputs;
}

static struct rxj_kernel *schedule(const rxj_pass_context *p, const rxj_graph_node *node,
                                   rxj_buffers inputs, rxj_vars symbols) {
    rxj_context *c = p->c;
    const rxj_stage *stage = &node->stage;
    rxj_kernel_maker m = rxj_new_kernel_maker(p);
    struct rxj_kernel *kernel =
        rxj_finish_kernel(&m, stage->name, stage->loc, rxj_schedule_stage(&m, stage, node->layout));
    RXJ_EACH (input, inputs)
        RXJ_PUSH(c, kernel->params, {input, NULL});
    RXJ_EACH (symbol, symbols)
        RXJ_PUSH(c, kernel->params, {NULL, symbol});
    RXJ_PUSH(c, kernel->params, {stage->out, NULL});
    kernel->is_disjoint = true;
    if (!p->machine->is_gpu)
        kernel->overwritable = rxj_overwritable_on_cpu(c, stage);
    if (p->config.profile)
        rxj_note_stage_work(c, kernel, stage);
    return kernel;
}

static rxj_kernel *kernel_for(rxj_stage_caller *caller, rxj_rewriter *w, const rxj_graph_node *node,
                              rxj_buffers inputs, rxj_vars symbols) {
    rxj_context *c = w->c, before = *c;
    const char *key = rxj_schedule_key(c, caller->p->machine, &node->stage, node->layout);
    rxj_kernel *kernel = rxj_find(&caller->kernels, key);
    if (kernel) {
        rxj_rewind(c, &before);
        return kernel;
    }
    kernel = rxj_kernel_of(w->to, rxj_intern_kernel(w, schedule(caller->p, node, inputs, symbols)));
    rxj_enter(c, &caller->kernels, key, kernel);
    return kernel;
}

/* A GPU's kernel keeps its constant indices, which prove that 32 bits will do. */
rxj_expr *rxj_call_stage(rxj_stage_caller *caller, rxj_rewriter *w, const rxj_graph_node *node,
                         const rxj_map *values) {
    rxj_context *c = w->c;
    rxj_map positions = {0};
    rxj_graph_node general = *node;
    if (!caller->p->machine->is_gpu && !node->is_fixed && !node->also_reads.count)
        general.stage = rxj_parameterise_slices(c, &node->stage, &positions);
    rxj_buffers inputs = inputs_of(c, &general);
    rxj_vars symbols = symbols_of(c, &general.stage, inputs);
    rxj_kernel *kernel = kernel_for(caller, w, &general, inputs, symbols);
    if (kernel->report) {
        rxj_call_report *call =
            rxj_report_call(c, caller->p->reports, kernel->report, w->current->loc);
        rxj_report_node(c, &call->lines, &call->declined, node);
    }
    rxj_exprs args = {0};
    RXJ_EACH (input, inputs)
        RXJ_PUSH(c, args, rxj_get(values, input));
    RXJ_EACH (symbol, symbols)
        RXJ_PUSH(c, args,
                 rxj_substitute(c, rxj_use(c, symbol),
                                rxj_get(&positions, symbol) ? &positions : values));
    rxj_buffer *out = node->stage.out;
    return rxj_new_call(c, RXJ_OP_CALL_TIR,
                        RXJ_EXPRS(rxj_text_node(c, RXJ_GLOBAL, kernel->name), rxj_tuple(c, args)),
                        rxj_tensor_type(c, out->dtype, rxj_substitute_all(c, out->shape, values)));
}
