#include "planner/tvm/graph_statics.h"

#include "ir/walk.h"

typedef struct finder {
    rxj_context *c;
    const rxj_program *program;
    const rxj_liveness *liveness;
    bool is_recursive;
    rxj_var_set used, statics;
    bool all_static; /* of what was last walked */
    rxj_statics found;
} finder;

/* A call through a closure is taken to lead anywhere. */
static bool may_call_itself(const rxj_caller *caller) {
    return caller->liveness->is_called && (caller->is_recursive || caller->reaches_a_closure);
}

/* A caller within the module may pass anything as a weight. */
static void include_parameters(finder *f, rxj_func *func) {
    size_t inputs = f->liveness->is_called ? func->params.count : rxj_input_count(func);
    rxj_var_set symbols = {.c = f->c};
    for (size_t i = 0; i < func->params.count; i++) {
        rxj_var *param = func->params.at[i];
        rxj_var_set *set = i < inputs ? &symbols : &f->statics;
        if (i >= inputs || rxj_is_integer(param->dtype))
            rxj_include(set, param);
        rxj_walk_type(param->type, rxj_collect_var, set);
    }
    RXJ_EACH (symbol, symbols.vars)
        if (rxj_lists_symbol(func, "relax.rewrite_cuda_graph.capture_symbolic_vars", symbol))
            rxj_include(&f->statics, symbol);
}

static bool check_static(rxj_expr *e, void *data) {
    finder *f = data;
    if (e->kind == RXJ_VAR)
        f->all_static &= rxj_get(&f->statics.members, e->var) != NULL;
    if (e->kind == RXJ_GLOBAL)
        f->all_static &= rxj_kernel_of(f->program, e) != NULL;
    return f->all_static;
}

static bool has_static_operands(finder *f, rxj_binding *binding) {
    f->all_static = true;
    rxj_walk_binding(binding, check_static, f);
    return f->all_static;
}

/* Two activations of a function would share a cached storage, and two calls a cached result. The
 * arena is planned with both in mind. */
static bool can_cache(finder *f, rxj_binding *storage, rxj_exprs operands) {
    rxj_var_set vars = {.c = f->c};
    rxj_walk(storage->value, rxj_collect_var, &vars);
    if (vars.vars.count || rxj_is_arena_scope(operands.at[2]))
        return !vars.vars.count;
    rxj_roots roots = rxj_roots_of(f->liveness, rxj_use(f->c, storage->var));
    RXJ_EACH (root, roots)
        if (root->is_returned || root->escapes)
            return false;
    return !f->is_recursive;
}

/* A library's function that writes into its arguments is a kernel too, but none of TVM's own is. */
static bool is_launch(finder *f, rxj_binding *binding, rxj_action action) {
    if (action.op == RXJ_OP_CALL)
        return rxj_kernel_of(f->program, action.operands.at[0]);
    if (action.op != RXJ_OP_CALL_PACKED || rxj_is_op(binding->value, RXJ_OP_CALL_BUILTIN))
        return false;
    const char *name = action.operands.at[0]->text;
    return action.operands.count > 1 && !rxj_get(&f->used.members, binding->var) &&
           !rxj_starts_with(name, "vm.builtin.") && !rxj_starts_with(name, "relax.run.") &&
           !rxj_starts_with(name, "runtime.");
}

static rxj_graph_role find_role(finder *f, rxj_binding *binding) {
    if (binding->kind == RXJ_BRANCH || binding->dataflow)
        return RXJ_FIXED;
    rxj_action action = rxj_action_of(f->c, binding->value);
    bool is_static = has_static_operands(f, binding);
    if (binding->kind == RXJ_MATCH_CAST) /* its check must come before the kernels that follow */
        return is_static ? RXJ_STATIC : RXJ_FIXED;
    if (binding->value->kind != RXJ_CALL) /* a scalar may be a dim in the types of outputs */
        return is_static && !rxj_is_number(binding->var->dtype) ? RXJ_STATIC : RXJ_MOVABLE;
    switch (action.op) {
    case RXJ_OP_STORAGE:
        if (!can_cache(f, binding, action.operands))
            return RXJ_MOVABLE;
        RXJ_PUSH(f->c, f->found.storages, binding);
        return RXJ_STATIC;
    case RXJ_OP_TENSOR:
    case RXJ_OP_RESHAPE:
    case RXJ_OP_VIEW:
    case RXJ_OP_STOP_LIFTING:
    case RXJ_OP_SHAPE_OF: return is_static ? RXJ_STATIC : RXJ_MOVABLE;
    case RXJ_OP_ALLOC:
    case RXJ_OP_NULL:
    case RXJ_OP_KILL_OBJECT: return RXJ_MOVABLE;
    default: return is_static && is_launch(f, binding, action) ? RXJ_LAUNCH : RXJ_FIXED;
    }
}

static void find_roles(finder *f, rxj_body body) {
    RXJ_EACH (binding, body.bindings) {
        rxj_graph_role role = find_role(f, binding);
        rxj_put(f->c, &f->found.roles, binding->var, rxj_copy(f->c, &role, sizeof role));
        if (role == RXJ_STATIC)
            rxj_include(&f->statics, binding->var);
        /* Early TVM renamed what it had killed, and such a name must not be passed to a region. */
        if (rxj_is_kill(binding->value) && binding->value->args.at[0]->kind == RXJ_VAR)
            rxj_put(f->c, &f->statics.members, binding->value->args.at[0]->var, NULL);
        find_roles(f, binding->arms[0]);
        find_roles(f, binding->arms[1]);
    }
}

rxj_statics rxj_find_statics(rxj_context *c, const rxj_program *program, const rxj_caller *caller) {
    rxj_func *func = caller->liveness->func;
    finder f = {c, program, caller->liveness, may_call_itself(caller), {.c = c}, {.c = c}};
    rxj_walk_body(func->body, rxj_collect_var, &f.used);
    include_parameters(&f, func);
    find_roles(&f, func->body);
    return f.found;
}

rxj_graph_role rxj_role_of(const rxj_statics *statics, rxj_binding *binding) {
    const rxj_graph_role *role = rxj_get(&statics->roles, binding->var);
    return role ? *role : RXJ_FIXED;
}
