/* VMShapeLower: checks each upper bound that the plan relied on, as soon as its symbol has a value.
 *
 *   R.func_attr({"tir_var_upper_bound": {"n": 16}})
 * adds
 *   R.check_bound(n, 16)
 *
 * Shape arithmetic stays as expressions: native code keeps it in registers, and needs no heap. */
#include "ir/walk.h"
#include "planner/rewriter.h"

static bool find_checks(rxj_expr *e, void *checked) {
    if (rxj_is_op(e, RXJ_OP_CHECK_BOUND) && e->args.at[0]->kind == RXJ_VAR)
        rxj_include(checked, e->args.at[0]->var);
    return false;
}

static void check(rxj_rewriter *w, rxj_var *var, bool is_pattern) {
    rxj_var_set symbols = {.c = w->c}, *checked = w->data;
    if (var->type->kind == RXJ_SCALAR_TYPE && rxj_is_integer(var->dtype))
        rxj_include(&symbols, var);
    if (is_pattern)
        rxj_walk_type(var->type, rxj_collect_var, &symbols);
    RXJ_EACH (symbol, symbols.vars) {
        int64_t bound = rxj_upper_bound(w->func, symbol);
        if (bound < 0 || rxj_get(&checked->members, symbol))
            continue;
        rxj_emit(w, "_",
                 rxj_new_call(w->c, RXJ_OP_CHECK_BOUND,
                              RXJ_EXPRS(rxj_use(w->c, symbol), rxj_int(w->c, bound)), NULL));
        if (!w->current) /* one that a match_cast defines may be defined again in another arm */
            rxj_include(checked, symbol);
    }
}

static void begin(rxj_rewriter *w) {
    rxj_var_set *checked = w->data;
    *checked = (rxj_var_set){.c = w->c};
    rxj_walk_body(w->func->body, find_checks, checked);
    RXJ_EACH (param, w->func->params)
        check(w, param, true);
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_keep(w, binding);
    check(w, binding->var, binding->kind == RXJ_MATCH_CAST);
}

const rxj_program *rxj_vm_shape_lower(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){begin, rewrite, NULL},
                               &(rxj_var_set){0});
}
