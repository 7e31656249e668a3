/* Puts its value for each symbol that a match_cast defines from a known dim.
 *
 *   y = R.match_cast(x, R.Tensor((m,)))          x: R.Tensor((2 * n,))
 *   t = R.builtin.alloc_tensor(R.shape([m + 1]))
 * becomes
 *   y = R.match_cast(x, R.Tensor((n * 2,)))
 *   t = R.builtin.alloc_tensor(R.shape([n * 2 + 1]))
 *
 * TVM also folds a symbol that already has a value, and so loses the check that the two agree. */
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/plan.h"
#include "planner/rewriter.h"
#include "planner/tvm/passes.h"

/* A chain of symbols, each written out in the next, could grow exponentially. */
enum { MAX_NODES = 100 };

static void learn_symbols(rxj_rewriter *w, rxj_binding *cast) {
    rxj_map values = {0};
    rxj_var_set symbols = {.c = w->c};
    rxj_match_type(w->c, cast->var->type, rxj_type_of(w->c, NULL, cast->value), &values);
    rxj_walk_type(cast->var->type, rxj_collect_var, &symbols);
    RXJ_EACH (symbol, symbols.vars) {
        rxj_expr *value = rxj_get(&values, symbol);
        if (value && !symbol->type && !rxj_get(&w->symbols, symbol) &&
            rxj_node_count(value) <= MAX_NODES)
            rxj_put(w->c, &w->replaced, symbol, value);
    }
}

/* An arm that knows more than its branch is cast to the branch's type. */
static rxj_body with_type(rxj_rewriter *w, rxj_body arm, rxj_type *type) {
    if (rxj_same_type(rxj_resolve_type(w->c, rxj_type_of(w->c, w->from, arm.result), &w->symbols),
                      type))
        return arm;
    rxj_bindings outer = w->out;
    w->out = arm.bindings;
    arm.result = rxj_emit_match_cast(w, arm.result, type);
    arm.bindings = w->out;
    w->out = outer;
    return arm;
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    if (binding->kind == RXJ_MATCH_CAST) {
        learn_symbols(w, binding);
        binding = rxj_with_replacements(w, w->current);
    } else if (binding->kind == RXJ_BRANCH) {
        struct rxj_binding *branch = rxj_copy(w->c, binding, sizeof *binding);
        for (size_t i = 0; i < 2; i++)
            branch->arms[i] = with_type(w, binding->arms[i], binding->var->type);
        binding = branch;
    }
    rxj_keep(w, binding);
}

/* An arena relies on the bounds of symbols, which go by their names, so only tokens are folded. */
const rxj_program *rxj_fold_symbols(rxj_pass_context *p, const rxj_program *program) {
    if (p->config.planner != RXJ_TOKEN_PLANNER || rxj_arena_bytes(p->c, program))
        return program;
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, NULL);
}
