#include "planner/liveness.h"

#include "ir/nest.h"
#include "ir/walk.h"
#include "runtime/packed/packed.h"

/* Past this depth of calls, a callee is taken to do anything with its arguments. */
enum { MAX_CALL_DEPTH = 64 };

enum { MAX_UNBUNDLED = 32 };

struct rxj_analysis {
    rxj_context *c;
    const rxj_program *program;
    rxj_map finished, started; /* by function */
    rxj_map called, captured;  /* by function */
    rxj_map written;           /* kernel to the data that it writes */
    size_t depth;
};

typedef const struct alias {
    rxj_roots roots; /* its fields' too */
    RXJ_VEC(const struct alias *) fields;
} alias;

typedef struct bundle {
    rxj_root root;
    rxj_roots parts;
} bundle;

typedef struct analyser {
    rxj_context *c;
    rxj_analysis *module;
    rxj_liveness *found;
    RXJ_VEC(bundle *) bundles; /* each after its parts */
    rxj_root *assumed;         /* what a call of the function itself does with each parameter */
    bool calls_itself;
} analyser;

static alias nothing = {0};

static void treat(rxj_root *root, rxj_root treatment) {
    root->last = treatment.last > root->last ? treatment.last : root->last;
    root->is_returned |= treatment.is_returned;
    root->escapes |= treatment.escapes;
    root->is_mutated |= treatment.is_mutated;
    root->is_written |= treatment.is_mutated;
    root->writer = root->writer ? root->writer : treatment.writer;
}

/* ---- Sets of roots ---- */

static rxj_root *new_bundle(analyser *a, rxj_roots parts) {
    bundle *made = RXJ_NEW(a->c, bundle, {.binding = parts.at[0]->binding}, parts);
    rxj_root *root = &made->root;
    root->least = parts.at[0]->least;
    root->is_bundled = true;
    RXJ_EACH (part, parts) {
        root->most = part->most > root->most ? part->most : root->most;
        root->binding = part->binding ? root->binding : NULL;
        part->is_bundled = true;
    }
    RXJ_PUSH(a->c, a->bundles, made);
    return root;
}

/* Both are ordered by `least`. A root may be left in twice, if a bundle starts with it. */
static rxj_roots merge(analyser *a, rxj_roots x, rxj_roots y) {
    if (!x.count || !y.count)
        return x.count ? x : y;
    rxj_roots all = {(rxj_root **)rxj_alloc(a->c, x.count + y.count, sizeof(rxj_root *))};
    for (size_t i = 0, j = 0; i < x.count || j < y.count;) {
        bool from_x = j == y.count || (i < x.count && x.at[i]->least <= y.at[j]->least);
        rxj_root *root = from_x ? x.at[i++] : y.at[j++];
        if (!all.count || RXJ_LAST(all) != root)
            all.at[all.count++] = root;
    }
    if (all.count <= MAX_UNBUNDLED)
        return all;
    size_t half = all.count / 2;
    rxj_roots two = {0};
    RXJ_PUSH(a->c, two, new_bundle(a, (rxj_roots){all.at, half}));
    RXJ_PUSH(a->c, two, new_bundle(a, (rxj_roots){all.at + half, all.count - half}));
    return two;
}

/* What was done to a bundle was done to its parts. */
static void hand_down(const analyser *a) {
    for (size_t i = a->bundles.count; i-- > 0;)
        RXJ_EACH (part, a->bundles.at[i]->parts)
            treat(part, a->bundles.at[i]->root);
}

static void sum_up(const analyser *a) {
    RXJ_EACH (whole, a->bundles)
        RXJ_EACH (part, whole->parts)
            treat(&whole->root, *part);
}

static rxj_roots merge_fields(analyser *a, alias *const *fields, size_t count) {
    if (count < 2)
        return count ? fields[0]->roots : (rxj_roots){0};
    rxj_roots first = merge_fields(a, fields, count / 2);
    return merge(a, first, merge_fields(a, fields + count / 2, count - count / 2));
}

static alias *either(analyser *a, alias *x, alias *y) {
    struct alias *both = RXJ_NEW(a->c, struct alias, merge(a, x->roots, y->roots));
    for (size_t i = 0; x->fields.count == y->fields.count && i < x->fields.count; i++)
        RXJ_PUSH(a->c, both->fields, either(a, x->fields.at[i], y->fields.at[i]));
    return both;
}

/* ---- Bindings ---- */

static alias *known_alias(const rxj_liveness *liveness, rxj_expr *e) {
    if (e->kind == RXJ_ITEM) {
        alias *tuple = known_alias(liveness, e->args.at[0]);
        return (size_t)e->integer < tuple->fields.count ? tuple->fields.at[e->integer] : tuple;
    }
    alias *found = e->kind == RXJ_VAR ? rxj_get(&liveness->aliases, e->var) : NULL;
    return found ? found : &nothing;
}

static alias *alias_of(analyser *a, rxj_expr *e) {
    if (e->kind == RXJ_ITEM && e->args.at[0]->kind == RXJ_FIELDS)
        return alias_of(a, e->args.at[0]->args.at[e->integer]);
    if (e->kind != RXJ_FIELDS && e->kind != RXJ_LIST && e->kind != RXJ_DICT)
        return known_alias(a->found, e);
    struct alias *tuple = rxj_alloc(a->c, 1, sizeof *tuple);
    RXJ_EACH (field, e->args)
        RXJ_PUSH(a->c, tuple->fields, alias_of(a, field));
    tuple->roots = merge_fields(a, tuple->fields.at, tuple->fields.count);
    return tuple;
}

/* Keeps `e` alive up to the current step, and adds the flags of `treatment` to its roots. */
static alias *use(analyser *a, rxj_expr *e, rxj_root treatment) {
    alias *used = alias_of(a, e);
    treatment.last = a->found->step_count;
    RXJ_EACH (root, used->roots)
        treat(root, treatment);
    return used;
}

static alias *borrow(analyser *a, rxj_expr *e) {
    return use(a, e, (rxj_root){0});
}

static alias *new_root(analyser *a, rxj_var *var, rxj_binding *binding) {
    size_t step = a->found->step_count, position = a->found->roots.count;
    rxj_root *root =
        RXJ_NEW(a->c, rxj_root, var, binding, step, step, .least = position, .most = position);
    struct alias *own = rxj_alloc(a->c, 1, sizeof *own);
    RXJ_PUSH(a->c, a->found->roots, root);
    RXJ_PUSH(a->c, own->roots, root);
    return own;
}

static alias *call_kernel(analyser *a, rxj_binding *binding, rxj_kernel *kernel,
                          rxj_action action) {
    alias *result = action.op == RXJ_OP_CALL ? &nothing : new_root(a, binding->var, binding);
    for (size_t i = 1; i < action.operands.count; i++) {
        bool is_written = rxj_kernel_writes(a->module, kernel, i - 1);
        alias *arg =
            use(a, action.operands.at[i],
                (rxj_root){.is_mutated = is_written, .writer = is_written ? kernel : NULL});
        if (action.op == RXJ_OP_CALL_TIR_INPLACE)
            result = either(a, result, arg);
    }
    return result;
}

/* NULL while it is not known what the callee does. */
static const rxj_liveness *summary_of(rxj_analysis *module, rxj_func *callee) {
    bool is_open = callee && !rxj_get(&module->finished, callee) &&
                   (rxj_get(&module->started, callee) || module->depth >= MAX_CALL_DEPTH);
    return !callee || is_open ? NULL : rxj_liveness_of(module, callee);
}

static alias *call_func(analyser *a, rxj_binding *binding, rxj_exprs operands) {
    rxj_func *callee = rxj_func_of(a->module->program, operands.at[0]);
    const rxj_liveness *summary = summary_of(a->module, callee);
    bool is_itself = callee == a->found->func;
    a->calls_itself |= is_itself;
    alias *result = new_root(a, binding->var, binding);
    RXJ_PUSH(a->c, a->found->calls, {a->found->step_count, callee, result->roots.at[0]});
    for (size_t i = 0; i < operands.count; i++) {
        rxj_root inside = is_itself && i ? a->assumed[i - 1]
                          : summary && i ? *summary->roots.at[i - 1]
                                         : (rxj_root){.is_returned = true, .is_written = true};
        alias *arg = use(a, operands.at[i],
                         (rxj_root){.escapes = inside.escapes, .is_mutated = inside.is_written});
        if (inside.is_returned)
            result = either(a, result, arg);
    }
    return result;
}

/* A builtin that calls back may reach any closure, whose tensors are in the arena too. */
static alias *call_packed(analyser *a, rxj_binding *binding, rxj_expr *operands) {
    const rxj_builtin *builtin = rxj_find_builtin(operands->args.at[0]->text);
    alias *result = new_root(a, binding->var, binding);
    if (builtin && builtin->traits & RXJ_CALLS_BACK)
        RXJ_PUSH(a->c, a->found->calls, {a->found->step_count, NULL, result->roots.at[0]});
    return either(a, result, use(a, operands, (rxj_root){.is_mutated = true}));
}

static bool is_arena(alias *storage, rxj_context *c) {
    rxj_binding *binding = storage->roots.count == 1 ? storage->roots.at[0]->binding : NULL;
    if (!binding)
        return false;
    rxj_action action = rxj_action_of(c, binding->value);
    return action.op == RXJ_OP_STORAGE && rxj_is_arena_scope(action.operands.at[2]);
}

static alias *analyse_call(analyser *a, rxj_binding *binding) {
    rxj_action action = rxj_action_of(a->c, binding->value);
    rxj_expr *all = rxj_tuple(a->c, action.operands);
    rxj_kernel *kernel =
        action.operands.count ? rxj_kernel_of(a->module->program, action.operands.at[0]) : NULL;
    switch (action.op) {
    case RXJ_OP_KILL_OBJECT: return &nothing;
    case RXJ_OP_CALL:
    case RXJ_OP_CALL_TIR:
    case RXJ_OP_CALL_TIR_INPLACE:
        return kernel ? call_kernel(a, binding, kernel, action)
                      : call_func(a, binding, action.operands);
    case RXJ_OP_TENSOR: /* the plan keeps the arena's tensors apart */
        if (is_arena(borrow(a, all)->fields.at[0], a->c))
            return new_root(a, binding->var, binding);
        return alias_of(a, action.operands.at[0]);
    case RXJ_OP_RESHAPE:
    case RXJ_OP_VIEW:
    case RXJ_OP_ZERO_OFFSET:
    case RXJ_OP_STOP_LIFTING: return borrow(a, all)->fields.at[0];
    case RXJ_OP_MAKE_CLOSURE: return either(a, new_root(a, binding->var, binding), borrow(a, all));
    case RXJ_OP_CALL_PACKED: return call_packed(a, binding, all);
    case RXJ_OP_UNKNOWN:
        if (binding->value->call->attrs)
            all = rxj_tuple(a->c, RXJ_EXPRS(all, binding->value->call->attrs));
        use(a, all, (rxj_root){.escapes = true});
        return new_root(a, binding->var, binding);
    default: borrow(a, all); return new_root(a, binding->var, binding);
    }
}

static void analyse_bindings(analyser *a, rxj_bindings bindings);

static alias *analyse_branch(analyser *a, rxj_binding *branch) {
    size_t start = a->found->step_count;
    borrow(a, branch->value);
    analyse_bindings(a, branch->arms[0].bindings);
    size_t middle = a->found->step_count;
    alias *first = borrow(a, branch->arms[0].result);
    analyse_bindings(a, branch->arms[1].bindings);
    alias *result = either(a, first, borrow(a, branch->arms[1].result));
    RXJ_PUSH(a->c, a->found->forks, {{start, middle}, a->found->step_count});
    return either(a, new_root(a, branch->var, branch), result);
}

static alias *analyse_binding(analyser *a, rxj_binding *binding) {
    rxj_expr *value = binding->value;
    if (binding->kind == RXJ_BRANCH)
        return analyse_branch(a, binding);
    if (value->kind == RXJ_CALL)
        return analyse_call(a, binding);
    if (value->kind == RXJ_CONSTANT)
        return new_root(a, binding->var, binding);
    return binding->kind == RXJ_MATCH_CAST || value->kind == RXJ_ITEM ? borrow(a, value)
                                                                      : alias_of(a, value);
}

static void analyse_bindings(analyser *a, rxj_bindings bindings) {
    RXJ_EACH (binding, bindings) {
        rxj_put(a->c, &a->found->aliases, binding->var, analyse_binding(a, binding));
        a->found->step_count++;
    }
}

/* A caller may pass one tensor as two inputs. Weights are the instance's own copies. */
static void spread_mutation(rxj_liveness *found) {
    size_t count = found->is_called ? found->func->params.count : rxj_input_count(found->func);
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= found->roots.at[i]->is_mutated;
    for (size_t i = 0; i < count; i++)
        found->roots.at[i]->is_mutated = any;
}

/* Returns whether the function does more with a parameter than was assumed. */
static bool assume_what_was_found(const analyser *a) {
    bool has_grown = false;
    for (size_t i = 0; a->calls_itself && i < a->found->func->params.count; i++) {
        const rxj_root *found = a->found->roots.at[i], *assumed = &a->assumed[i];
        has_grown |= found->is_returned != assumed->is_returned ||
                     found->escapes != assumed->escapes || found->is_written != assumed->is_written;
        a->assumed[i] = *found;
    }
    return has_grown;
}

/* A call of the function itself is first taken to do nothing, and then what the last round found.
 * So a weight that a loop only hands from turn to turn is neither written nor returned. */
const rxj_liveness *rxj_liveness_of(rxj_analysis *analysis, rxj_func *func) {
    rxj_context *c = analysis->c;
    rxj_liveness *found = rxj_get(&analysis->finished, func);
    if (found)
        return found;
    rxj_put(c, &analysis->started, func, func);
    analysis->depth++;
    analyser a = {.assumed = rxj_alloc(c, func->params.count, sizeof(rxj_root))};
    do {
        found = RXJ_NEW(c, rxj_liveness, func, rxj_get(&analysis->called, func) != NULL,
                        rxj_get(&analysis->captured, func) != NULL);
        a = (analyser){c, analysis, found, .assumed = a.assumed};
        RXJ_EACH (param, func->params)
            rxj_put(c, &found->aliases, param, new_root(&a, param, NULL));
        analyse_bindings(&a, func->body.bindings);
        use(&a, func->body.result, (rxj_root){.is_returned = true});
        hand_down(&a);
    } while (assume_what_was_found(&a));
    spread_mutation(found);
    sum_up(&a);
    analysis->depth--;
    rxj_put(c, &analysis->finished, func, found);
    return found;
}

static bool note_reference(rxj_expr *e, void *data) {
    rxj_analysis *analysis = data;
    rxj_context *c = analysis->c;
    rxj_action action = rxj_action_of(c, e);
    bool is_direct = action.op == RXJ_OP_CALL && action.operands.at[0]->kind == RXJ_GLOBAL;
    rxj_func *func = rxj_func_of(analysis->program, is_direct ? action.operands.at[0] : e);
    if (func)
        rxj_put(c, &analysis->called, func, func);
    if (func && !is_direct)
        rxj_put(c, &analysis->captured, func, func);
    for (size_t i = 1; is_direct && i < action.operands.count; i++)
        rxj_walk(action.operands.at[i], note_reference, analysis);
    return !is_direct;
}

rxj_analysis *rxj_analyse(rxj_context *c, const rxj_program *program) {
    rxj_analysis *analysis = RXJ_NEW(c, rxj_analysis, c, program);
    RXJ_EACH (func, program->funcs)
        rxj_walk_body(func->body, note_reference, analysis);
    return analysis;
}

bool rxj_kernel_writes(rxj_analysis *analysis, rxj_kernel *kernel, size_t index) {
    rxj_map *written = rxj_get(&analysis->written, kernel);
    if (!written) {
        written = rxj_alloc(analysis->c, 1, sizeof *written);
        *written = rxj_written_data(analysis->c, kernel->body);
        rxj_put(analysis->c, &analysis->written, kernel, written);
    }
    rxj_kernel_param param = kernel->params.at[index];
    return rxj_get(written, param.buffer ? param.buffer->data : param.scalar);
}

rxj_roots rxj_roots_of(const rxj_liveness *liveness, rxj_expr *e) {
    return known_alias(liveness, e)->roots;
}

bool rxj_roots_meet(const rxj_root *a, const rxj_root *b) {
    return a == b || (a->is_bundled && b->is_bundled && a->least <= b->most && b->least <= a->most);
}

size_t rxj_first_call_after(const rxj_liveness *liveness, size_t step) {
    size_t low = 0, high = liveness->calls.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (liveness->calls.at[middle].step <= step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool rxj_is_stable(const rxj_liveness *liveness, rxj_expr *e) {
    rxj_roots roots = rxj_roots_of(liveness, e);
    RXJ_EACH (root, roots)
        if (root->is_mutated || root->escapes || (root->is_returned && liveness->is_called))
            return false;
    return true;
}
