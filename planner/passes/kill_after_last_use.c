/* KillAfterLastUse: drops the bindings that only rename, and then each variable's reference after
 * its last use.
 *
 *   y = t
 *   cls.f(y, u)
 * becomes
 *   cls.f(t, u)
 *   R.memory.kill_tensor(t)
 *
 * It is about names, not memory: a kill frees nothing that another variable still refers to. */
#include "ir/walk.h"
#include "planner/rewriter.h"

typedef struct killer {
    rxj_var_set killed; /* by the module itself */
    rxj_map renamed;
} killer;

static bool find_kills(rxj_expr *e, void *killed) {
    if (rxj_is_kill(e))
        rxj_walk(e, rxj_collect_var, killed);
    return false;
}

static void begin(rxj_rewriter *w) {
    killer *k = w->data;
    *k = (killer){.killed.c = w->c};
    rxj_walk_body(w->func->body, find_kills, &k->killed);
}

/* Whether nothing is lost if the variable's uses name its source instead. */
static bool only_renames(const killer *k, rxj_binding *binding) {
    rxj_var *var = binding->var,
            *source = binding->value->kind == RXJ_VAR ? binding->value->var : NULL;
    return binding->kind == RXJ_BIND && !binding->is_output && source && source->type &&
           source->type->kind == var->type->kind && var->type->kind != RXJ_SCALAR_TYPE &&
           (source->type->has_dims || !var->type->has_dims) && !rxj_get(&k->killed.members, var) &&
           !rxj_get(&k->killed.members, source);
}

static void canonicalise(rxj_rewriter *w, rxj_binding *binding) {
    killer *k = w->data;
    rxj_expr *value = rxj_substitute(w->c, binding->value, &k->renamed);
    if (only_renames(k, binding))
        rxj_put(w->c, &k->renamed, binding->var, value);
    else
        rxj_rebind(w, binding, value);
}

/* RXJ_OP_UNKNOWN if the variable holds no reference. */
static rxj_op kill_for(rxj_binding *binding) {
    rxj_type *type = binding->var->type;
    if (binding->value->kind == RXJ_CONSTANT && binding->kind != RXJ_BRANCH)
        return RXJ_OP_UNKNOWN;
    if (rxj_is_op(binding->value, RXJ_OP_STORAGE) || rxj_is_op(binding->value, RXJ_OP_VM_STORAGE))
        return RXJ_OP_KILL_STORAGE;
    if (type->kind == RXJ_TENSOR_TYPE)
        return RXJ_OP_KILL_TENSOR;
    bool is_plain =
        type->kind == RXJ_SCALAR_TYPE || (type->kind == RXJ_TUPLE_TYPE && !type->fields.count);
    return is_plain ? RXJ_OP_UNKNOWN : RXJ_OP_KILL_OBJECT;
}

static rxj_body insert_kills(rxj_rewriter *w, rxj_body body) {
    killer *k = w->data;
    rxj_context *c = w->c;
    body.result = rxj_substitute(c, body.result, &k->renamed);
    /* Going backwards, each variable is first met at its last use. */
    rxj_var_set met = {.c = c};
    rxj_map defined = {0};
    size_t count = body.bindings.count, *met_after = rxj_alloc(c, count + 1, sizeof *met_after);
    rxj_walk(body.result, rxj_collect_var, &met);
    met_after[count] = met.vars.count;
    for (size_t i = count; i-- > 0;) {
        rxj_walk_binding(body.bindings.at[i], rxj_collect_var, &met);
        rxj_include(&met, body.bindings.at[i]->var);
        rxj_put(c, &defined, body.bindings.at[i]->var, body.bindings.at[i]);
        met_after[i] = met.vars.count;
    }
    for (size_t i = 0; i < count; i++) {
        w->current = body.bindings.at[i];
        rxj_keep(w, w->current);
        for (size_t j = met_after[i + 1]; j < met_after[i] && !w->current->dataflow; j++) {
            rxj_binding *dying = rxj_get(&defined, met.vars.at[j]);
            rxj_op op = dying && !rxj_get(&k->killed.members, dying->var) ? kill_for(dying)
                                                                          : RXJ_OP_UNKNOWN;
            if (op != RXJ_OP_UNKNOWN)
                rxj_emit(w, "_", rxj_new_call(c, op, RXJ_EXPRS(rxj_use(c, dying->var)), NULL));
        }
    }
    return (rxj_body){w->out, body.result};
}

const rxj_program *rxj_kill_after_last_use(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){begin, canonicalise, insert_kills},
                               &(killer){0});
}
