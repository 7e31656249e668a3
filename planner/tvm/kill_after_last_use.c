/* KillAfterLastUse: folds symbols and aliases, and then drops each variable's reference after its
 * last use.
 *
 *   y = t
 *   cls.f(y, u)
 * becomes
 *   cls.f(t, u)
 *   R.memory.kill_tensor(t)
 *
 * It is about names, not memory: a kill frees nothing that another variable still refers to. As in
 * TVM, a body kills nothing from its first branch on, and a variable that is never used stays. */
#include "ir/walk.h"
#include "planner/rewriter.h"
#include "planner/tvm/passes.h"

/* In the order in which one binding's kills are written. */
static const rxj_op kills[] = {RXJ_OP_KILL_TENSOR, RXJ_OP_KILL_STORAGE, RXJ_OP_KILL_OBJECT};

static bool find_kills(rxj_expr *e, void *killed) {
    if (rxj_is_kill(e))
        rxj_walk(e, rxj_collect_var, killed);
    return false;
}

static void begin(rxj_rewriter *w) {
    rxj_var_set *killed = w->data;
    *killed = (rxj_var_set){.c = w->c};
    rxj_walk_body(w->func->body, find_kills, killed);
}

/* RXJ_OP_UNKNOWN if the variable holds no reference. */
static rxj_op kill_for(rxj_binding *binding) {
    if (rxj_is_op(binding->value, RXJ_OP_STORAGE) || rxj_is_op(binding->value, RXJ_OP_VM_STORAGE))
        return RXJ_OP_KILL_STORAGE;
    if (binding->kind == RXJ_BIND && binding->value->kind == RXJ_CONSTANT)
        return RXJ_OP_UNKNOWN;
    switch (binding->var->type->kind) {
    case RXJ_TENSOR_TYPE: return RXJ_OP_KILL_TENSOR;
    case RXJ_ANY_TYPE:
    case RXJ_TUPLE_TYPE: return RXJ_OP_KILL_OBJECT;
    default: return RXJ_OP_UNKNOWN;
    }
}

typedef struct use_finder {
    rxj_context *c;
    rxj_map last_uses; /* by variable, an entry of `dying` */
    rxj_bindings *here;
} use_finder;

static bool note_use(rxj_expr *e, void *data) {
    use_finder *finder = data;
    if (e->kind == RXJ_VAR)
        rxj_put(finder->c, &finder->last_uses, e->var, finder->here);
    return true;
}

/* For each binding, the bindings of this body whose variables it is the last to use. */
static rxj_bindings *find_dying(rxj_context *c, rxj_body body, const rxj_var_set *killed) {
    rxj_bindings *dying = rxj_alloc(c, body.bindings.count + 1, sizeof *dying);
    use_finder finder = {c};
    for (size_t i = 0; i < body.bindings.count; i++) {
        finder.here = &dying[i + rxj_is_nested(body.bindings, i)];
        rxj_walk_binding(body.bindings.at[i], note_use, &finder);
    }
    finder.here = &dying[body.bindings.count];
    rxj_walk(body.result, note_use, &finder);
    RXJ_EACH (binding, body.bindings) {
        rxj_bindings *last = rxj_get(&finder.last_uses, binding->var);
        if (last && !binding->is_nested && !rxj_get(&killed->members, binding->var))
            RXJ_PUSH(c, *last, binding);
    }
    return dying;
}

static void emit_kills(rxj_rewriter *w, rxj_bindings dying) {
    for (size_t i = 0; i < RXJ_COUNT(kills); i++)
        RXJ_EACH (binding, dying)
            if (kill_for(binding) == kills[i])
                rxj_emit(
                    w, "_",
                    rxj_new_call(w->c, kills[i], RXJ_EXPRS(rxj_use(w->c, binding->var)), NULL));
}

static rxj_body insert_kills(rxj_rewriter *w, rxj_body body) {
    const rxj_bindings *dying = find_dying(w->c, body, w->data);
    bool has_branched = false;
    for (size_t i = 0; i < body.bindings.count; i++) {
        w->current = body.bindings.at[i];
        has_branched |= w->current->kind == RXJ_BRANCH;
        rxj_keep(w, w->current);
        if (!has_branched)
            emit_kills(w, dying[i]);
    }
    return (rxj_body){w->out, body.result};
}

const rxj_program *rxj_kill_after_last_use(rxj_pass_context *p, const rxj_program *program) {
    program = rxj_fold_aliases_in(p, program, rxj_fold_symbols(p, program));
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){begin, NULL, insert_kills},
                               &(rxj_var_set){0});
}
