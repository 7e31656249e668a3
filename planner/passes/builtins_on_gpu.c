/* AddSamplers: for a GPU, a module gets the functions by which the sampling builtins run there. It
 * gets those that it calls, and all of them if it makes a paged cache or an RNN's state, since its
 * host then samples too.
 *
 * DispatchSorts: for a GPU, a call of one of TVM's packed sorts becomes kernels, if its tensors'
 * types, its axis and its direction are known. So does one of its nonzero.
 *
 *   R.call_packed("tvm.contrib.sort.sort", x, out, -1, True)
 * becomes
 *   R.call_tir_inplace(cls.sort, (x, out), inplace_indices=[1], ...)
 */
#include "planner/passes/builtins_on_gpu.h"

#include "ir/walk.h"
#include "ops/gpu/builtins.h"
#include "ops/operator.h"
#include "planner/rewriter.h"
#include "runtime/packed/samplers.h"

static rxj_expr *add_kernel(struct rxj_kernel *kernel, void *rewriter) {
    return rxj_intern_kernel(rewriter, kernel);
}

static rxj_body legalized(rxj_rewriter *w, rxj_operator_row *row, rxj_exprs args) {
    return rxj_legalize_row(w->c, row, w->current->loc, args,
                            &(rxj_site){add_kernel, w, w->to, w->func, true});
}

/* NULL unless the binding calls a packed function that the host leaves to the runtime. */
static const char *builtin_called(const rxj_rewriter *w, rxj_action action) {
    const rxj_config *config = w->data;
    if (action.op != RXJ_OP_CALL_PACKED)
        return NULL;
    const char *name = action.operands.at[0]->text;
    RXJ_EACH (given, config->functions)
        if (rxj_is(given.name, name))
            return NULL;
    return name;
}

/* ---- AddSamplers ---- */

bool rxj_is_helper(rxj_func *func) {
    rxj_expr *symbol = rxj_attr(func->attrs, "global_symbol");
    return symbol && symbol->kind == RXJ_STRING && rxj_starts_with(symbol->text, RXJ_HELPER_PREFIX);
}

static rxj_type *type_for(rxj_context *c, char letter) {
    if (letter == 'R')
        return RXJ_NEW(c, struct rxj_type, RXJ_SCALAR_TYPE, RXJ_FLOAT64);
    return rxj_tensor_type(c, letter == 'I' ? RXJ_INT32 : RXJ_FLOAT32,
                           rxj_fresh_dims(c, letter == 'M' ? 2 : 1));
}

static bool has_sampler(const rxj_program *program, const rxj_sampler *sampler) {
    RXJ_EACH (func, program->funcs)
        if (rxj_is_helper(func) &&
            rxj_is(rxj_attr(func->attrs, "global_symbol")->text, sampler->symbol))
            return true;
    return false;
}

static void add_sampler(rxj_rewriter *w, const rxj_sampler *sampler) {
    rxj_context *c = w->c;
    rxj_loc loc = w->current->loc;
    struct rxj_func *func = RXJ_NEW(c, struct rxj_func, .loc = loc, .is_impure = true);
    char *names = rxj_format(c, "%s", sampler->row.parameters);
    for (const char *letter = sampler->parameters; *letter; letter++)
        RXJ_PUSH(c, func->params, rxj_new_value(c, strsep(&names, " "), type_for(c, *letter), loc));
    func->attrs =
        rxj_with_attr(c, NULL, "global_symbol", rxj_text_node(c, RXJ_STRING, sampler->symbol));
    func->body = legalized(w, &sampler->row, rxj_uses(c, func->params));
    func->result_type = func->body.result->var->type;
    func->name = rxj_fresh_global(w, rxj_format(c, "builtin_%s", sampler->row.name));
    rxj_add_func(c, w->to, func);
}

static void add_for_call(rxj_rewriter *w, rxj_binding *binding) {
    static const char prefix[] = "vm.builtin.";
    const char *name = builtin_called(w, rxj_action_of(w->c, binding->value));
    rxj_keep(w, binding);
    if (!name || !rxj_starts_with(name, prefix))
        return;
    name += strlen(prefix);
    bool needs_all = rxj_is_one_of(name, "paged_attention_kv_cache_create rnn_state_create");
    for (const rxj_sampler *sampler = rxj_samplers; sampler->symbol; sampler++)
        if ((needs_all || rxj_is_one_of(name, sampler->builtins)) &&
            !has_sampler(w->from, sampler) && !has_sampler(w->to, sampler))
            add_sampler(w, sampler);
}

/* The loader wants them last. */
static const rxj_program *with_helpers_last(rxj_context *c, const rxj_program *program) {
    rxj_program *sorted = rxj_new_program(c, program);
    RXJ_EACH (kernel, program->kernels)
        rxj_add_kernel(c, sorted, kernel);
    for (int is_helper = 0; is_helper < 2; is_helper++)
        RXJ_EACH (func, program->funcs)
            if (rxj_is_helper(func) == is_helper)
                rxj_add_func(c, sorted, func);
    return sorted;
}

const rxj_program *rxj_add_samplers(rxj_pass_context *p, const rxj_program *program) {
    rxj_rewrite rewrite = {.binding = add_for_call};
    return with_helpers_last(p->c, rxj_rewrite_program(p->c, program, rewrite, &p->config));
}

/* ---- DispatchSorts ---- */

typedef struct dispatch {
    rxj_rewriter *w;
    rxj_operator_row *row;
    rxj_exprs args;
    rxj_body body;
} dispatch;

/* In the order of rxj_sort_into_row; none if they are not those of a sort. */
static rxj_exprs sort_arguments(rxj_context *c, const char *name, rxj_exprs given) {
    rxj_expr *none = rxj_node(c, RXJ_NULL, RXJ_VOID, RXJ_NO_EXPRS), *const *at = given.at;
    bool is_sort = rxj_is(name, "tvm.contrib.sort.sort");
    if ((is_sort || rxj_is(name, "tvm.contrib.sort.argsort")) && given.count == 4)
        return rxj_copy_exprs(c, RXJ_EXPRS(at[0], is_sort ? at[1] : none, is_sort ? none : at[1],
                                           at[2], at[3], rxj_int(c, 0)));
    if (!rxj_is(name, "tvm.contrib.sort.topk") || given.count < 6 || given.count > 7)
        return RXJ_NO_EXPRS;
    rxj_expr *const *last = at + given.count - 5; /* output, k, axis, outputs' names, ascends */
    const char *outputs = last[3]->kind == RXJ_STRING ? last[3]->text : "";
    if (!rxj_is_one_of(outputs, given.count == 7 ? "both" : "values indices"))
        return RXJ_NO_EXPRS;
    return rxj_copy_exprs(c, RXJ_EXPRS(at[0], rxj_is(outputs, "indices") ? none : at[1],
                                       rxj_is(outputs, "values") ? none : last[0], last[2], last[4],
                                       last[1]));
}

static void try_kernels(rxj_context *c, void *data) {
    (void)c;
    dispatch *d = data;
    d->body = legalized(d->w, d->row, d->args);
}

/* What the definition refuses is left to the runtime, which can do more and says what is wrong. */
static void dispatch_call(rxj_rewriter *w, rxj_binding *binding) {
    rxj_action action = rxj_action_of(w->c, binding->value);
    const char *name = builtin_called(w, action);
    bool is_nonzero = rxj_is(name, "relax.run.nonzero");
    dispatch d = {w, is_nonzero ? rxj_find_operator("nonzero") : &rxj_sort_into_row};
    if (name)
        d.args = rxj_exprs_from(action.operands, 1);
    d.args = is_nonzero ? d.args : sort_arguments(w->c, name, d.args);
    if (d.args.count)
        rxj_attempt(w->c, try_kernels, &d);
    if (!d.body.result) {
        rxj_keep(w, binding);
        return;
    }
    RXJ_EACH (step, d.body.bindings)
        rxj_keep(w, step);
    struct rxj_binding *result = rxj_copy(w->c, binding, sizeof *binding);
    result->kind = RXJ_MATCH_CAST;
    result->value = is_nonzero ? d.body.result : rxj_tuple(w->c, RXJ_NO_EXPRS);
    rxj_keep(w, result);
}

const rxj_program *rxj_dispatch_sorts(rxj_pass_context *p, const rxj_program *program) {
    const rxj_program *made =
        rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = dispatch_call}, &p->config);
    return made->kernels.count > program->kernels.count ? made : program;
}
