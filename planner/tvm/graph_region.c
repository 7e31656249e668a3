/* Both functions bind the same variables, so no use needs rewriting. */
#include "planner/tvm/graph_region.h"

#include "ir/infer.h"
#include "ir/walk.h"

static struct rxj_func *add_func(rxj_rewriter *w, const char *hint, rxj_bindings bindings,
                                 rxj_vars results) {
    rxj_context *c = w->c;
    struct rxj_func *func = RXJ_NEW(c, struct rxj_func, rxj_fresh_global(w, hint),
                                    bindings.at[0]->loc, .is_private = true);
    func->attrs = rxj_with_attr(c, NULL, "relax.force_pure", rxj_number(c, RXJ_BOOL, 1));
    func->body = (rxj_body){bindings, rxj_tuple(c, rxj_uses(c, results))};
    func->result_type = rxj_type_of(c, NULL, func->body.result);
    rxj_add_func(c, w->to, func);
    return func;
}

static rxj_expr *emit_builtin(rxj_rewriter *w, const char *name, const char *builtin,
                              rxj_func *callee, rxj_exprs more) {
    rxj_context *c = w->c;
    rxj_exprs operands = {0};
    RXJ_PUSH(c, operands, rxj_text_node(c, RXJ_GLOBAL, callee->name));
    RXJ_EACH (operand, more)
        RXJ_PUSH(c, operands, operand);
    rxj_exprs args = RXJ_EXPRS(rxj_text_node(c, RXJ_STRING, builtin), rxj_tuple(c, operands));
    return rxj_emit(w, name, rxj_new_call(c, RXJ_OP_CALL_BUILTIN, args, callee->result_type));
}

rxj_expr *rxj_outline_storages(rxj_rewriter *w, rxj_bindings storages, int64_t key) {
    rxj_vars results = {0};
    RXJ_EACH (storage, storages)
        RXJ_PUSH(w->c, results, storage->var);
    rxj_func *func = add_func(w, "cuda_graph_alloc", storages, results);
    return emit_builtin(w, "storages", RXJ_CACHED_ALLOC, func, RXJ_EXPRS(rxj_int(w->c, key)));
}

/* What the region uses but does not bind, and the symbols in the types of those. */
static rxj_vars free_vars(rxj_context *c, rxj_bindings region) {
    rxj_var_set met = {.c = c};
    RXJ_EACH (binding, region)
        rxj_include(&met, binding->var);
    rxj_walk_body((rxj_body){region}, rxj_collect_var, &met);
    for (size_t i = region.count; i < met.vars.count; i++)
        if (met.vars.at[i]->type)
            rxj_walk_type(met.vars.at[i]->type, rxj_collect_var, &met);
    return (rxj_vars){met.vars.at + region.count, met.vars.count - region.count};
}

/* Gives `func` its parameters, and returns the operands of run_or_capture that follow it. Symbols
 * travel in a shape, and each set of their values has a graph of its own. */
static rxj_exprs pass_free_vars(rxj_context *c, struct rxj_func *func, int64_t key) {
    rxj_exprs args = {0}, symbols = {0}, sizes = {0}, operands = {0};
    rxj_vars needed = free_vars(c, func->body.bindings);
    RXJ_EACH (var, needed) {
        RXJ_PUSH(c, *(var->type ? &args : &symbols), rxj_use(c, var));
        if (var->type)
            RXJ_PUSH(c, func->params, var);
        if (rxj_is_integer(var->dtype))
            RXJ_PUSH(c, sizes, rxj_use(c, var));
    }
    if (symbols.count) {
        RXJ_PUSH(c, args, rxj_shape(c, symbols));
        RXJ_PUSH(c, func->params,
                 rxj_new_value(c, "symbols", rxj_type_of(c, NULL, RXJ_LAST(args)), func->loc));
    }
    RXJ_PUSH(c, operands, rxj_tuple(c, args));
    RXJ_PUSH(c, operands, rxj_int(c, key));
    if (sizes.count)
        RXJ_PUSH(c, operands, rxj_shape(c, sizes));
    return operands;
}

void rxj_outline_region(rxj_rewriter *w, rxj_bindings region, rxj_vars outputs, int64_t key) {
    rxj_context *c = w->c;
    struct rxj_func *func =
        add_func(w, rxj_format(c, "%s_cuda_graph_capture", w->func->name), region, outputs);
    w->current = region.at[0];
    rxj_expr *results =
        emit_builtin(w, "captured", RXJ_RUN_OR_CAPTURE, func, pass_free_vars(c, func, key));
    for (size_t i = 0; i < outputs.count; i++)
        rxj_keep(w, RXJ_NEW(c, struct rxj_binding, RXJ_BIND, outputs.at[i]->loc, outputs.at[i],
                            rxj_item(c, results, (int64_t)i)));
}
