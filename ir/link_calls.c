/* Calls from one linked module into another.
 *
 * Only an entry point has a bind step. So a callee whose weights are left out is inlined, and they
 * become the caller's: they are then packed once, as they would have been in the callee. */
#include "ir/clone.h"
#include "ir/infer.h"
#include "ir/link.h"
#include "ir/script/script.h"
#include "ir/walk.h"

typedef struct resolver {
    rxj_context *c;
    const rxj_program *program;
    const rxj_table *exports;
    rxj_map callers; /* by function, from when its turn begins */
    size_t depth;
} resolver;

typedef struct caller {
    resolver *r;
    struct rxj_func *func; /* the new one */
    rxj_bindings out;      /* of the body that is being rebuilt */
    rxj_map cloners;       /* by callee: one that has copied its weights */
    rxj_exprs attached;    /* the tensors of the weights that have them */
    rxj_loc takes_weights_at;
} caller;

enum { MOST_DEPTH = 200 };

static caller *resolve(resolver *r, rxj_func *old);

static const rxj_export *export_named_by(const resolver *r, rxj_expr *e) {
    if (e->kind != RXJ_CALL || !e->args.count)
        return NULL;
    rxj_expr *name = e->args.at[0];
    bool is_packed = rxj_op_is(e->call->op, RXJ_NAMES_PACKED) || e->call->op == RXJ_OP_CALL;
    return is_packed && (name->kind == RXJ_EXTERN || name->kind == RXJ_STRING)
               ? rxj_find(r->exports, name->text)
               : NULL;
}

/* ---- Emitting ---- */

static void emit(caller *k, rxj_binding_kind kind, rxj_var *var, rxj_expr *value, rxj_loc loc) {
    RXJ_PUSH(k->r->c, k->out, RXJ_NEW(k->r->c, struct rxj_binding, kind, loc, var, value));
}

/* With a check, unless the value's type says enough. */
static void emit_as(caller *k, rxj_var *var, rxj_expr *value, rxj_loc loc, const char *what) {
    rxj_context *c = k->r->c;
    rxj_type *given = rxj_type_of(c, NULL, value);
    if (rxj_types_conflict(c, var->type, given))
        rxj_fail(c, loc, "%s is %s, but must be %s", what, rxj_type_text(c, given),
                 rxj_type_text(c, var->type));
    emit(k, rxj_type_includes(c, var->type, given) ? RXJ_BIND : RXJ_MATCH_CAST, var, value, loc);
}

/* ---- Inlining ---- */

static void take_bounds(caller *k, rxj_func *callee, const char *prefix) {
    rxj_context *c = k->r->c;
    rxj_expr *theirs = rxj_attr(callee->attrs, "tir_var_upper_bound"),
             *bounds = rxj_attr(k->func->attrs, "tir_var_upper_bound");
    for (size_t i = 0; theirs && i < theirs->args.count; i += 2)
        bounds = rxj_with_attr(c, bounds, rxj_format(c, "%s%s", prefix, theirs->args.at[i]->text),
                               theirs->args.at[i + 1]);
    k->func->attrs = rxj_with_attr(c, k->func->attrs, "tir_var_upper_bound", bounds);
}

static void take_attached(caller *k, rxj_func *from) {
    rxj_expr *tensors = rxj_attr(from->attrs, "params");
    for (size_t i = 0; tensors && i < tensors->args.count; i++)
        RXJ_PUSH(k->r->c, k->attached, tensors->args.at[i]);
}

/* Calls of one callee share its weights, and the symbols in their types. */
static const rxj_cloner *take_weights(caller *k, rxj_func *callee) {
    rxj_context *c = k->r->c;
    rxj_cloner *cloner = rxj_get(&k->cloners, callee);
    if (cloner)
        return cloner;
    cloner = RXJ_NEW(c, rxj_cloner, c, .symbol_prefix = rxj_format(c, "%s_", callee->name));
    rxj_put(c, &k->cloners, callee, cloner);
    k->func->attrs = rxj_with_attr(c, k->func->attrs, "num_input",
                                   rxj_int(c, (int64_t)rxj_input_count(k->func)));
    for (size_t i = rxj_input_count(callee); i < callee->params.count; i++) {
        struct rxj_var *weight = (struct rxj_var *)rxj_clone_var(cloner, callee->params.at[i]);
        weight->name = rxj_format(c, "%s.%s", callee->name, weight->name);
        RXJ_PUSH(c, k->func->params, weight);
    }
    take_attached(k, callee);
    take_bounds(k, callee, cloner->symbol_prefix);
    return cloner;
}

static rxj_expr *emit_inline(caller *k, rxj_func *callee, rxj_exprs args, rxj_loc loc) {
    rxj_context *c = k->r->c;
    rxj_cloner cloner = *take_weights(k, callee);
    cloner.copies = rxj_copy_map(c, &cloner.copies);
    k->takes_weights_at = loc;
    for (size_t i = 0; i < args.count; i++) {
        rxj_var *param = rxj_clone_var(&cloner, callee->params.at[i]);
        emit_as(k, param, args.at[i], loc, rxj_format(c, "%s of %s", param->name, callee->name));
    }
    rxj_body body = rxj_clone_body(&cloner, callee->body);
    RXJ_EACH (binding, body.bindings)
        RXJ_PUSH(c, k->out, binding);
    return body.result;
}

/* ---- Calls ---- */

static rxj_expr *call_of(rxj_context *c, rxj_expr *old, rxj_op op, const char *callee) {
    struct rxj_expr *call = rxj_copy(c, old, sizeof *old);
    call->args = rxj_copy_exprs(c, old->args);
    call->args.at[0] = rxj_at(c, old->loc, rxj_text_node(c, RXJ_GLOBAL, callee));
    call->call = RXJ_NEW(c, rxj_call_info, op, rxj_op_info_of(op)->name);
    return call;
}

static rxj_expr *emit_call(caller *k, rxj_func *callee, rxj_binding *binding) {
    rxj_context *c = k->r->c;
    rxj_expr *call = call_of(c, binding->value, RXJ_OP_CALL, callee->name);
    rxj_var *result =
        rxj_new_value(c, callee->name, rxj_type_of(c, k->r->program, call), binding->loc);
    emit(k, RXJ_BIND, result, call, binding->loc);
    return rxj_use(c, result);
}

static void link_to_func(caller *k, const rxj_export *to, rxj_binding *binding) {
    rxj_context *c = k->r->c;
    rxj_op op = binding->value->call->op;
    rxj_exprs args = rxj_exprs_from(binding->value->args, 1);
    if (op != RXJ_OP_CALL && op != RXJ_OP_CALL_PACKED && op != RXJ_OP_CALL_PURE_PACKED)
        rxj_fail(c, binding->loc, "%s is a Relax function, so it takes R.call_pure_packed, not %s",
                 to->symbol, binding->value->call->name);
    if (op == RXJ_OP_CALL_PURE_PACKED && to->func->is_impure)
        rxj_fail(c, binding->loc, "%s is not pure, so it takes R.call_packed", to->symbol);
    const caller *callee = resolve(k->r, to->func);
    bool lacks_weights = args.count < callee->func->params.count;
    if (lacks_weights && !callee->func->body.result)
        rxj_fail(c, binding->loc, "%s calls itself, so it must be given its weights", to->symbol);
    rxj_expr *result = lacks_weights && args.count == rxj_input_count(callee->func)
                           ? emit_inline(k, callee->func, args, binding->loc)
                           : emit_call(k, to->func, binding);
    emit_as(k, binding->var, result, binding->loc, rxj_format(c, "the result of %s", to->symbol));
}

static void link_to_kernel(caller *k, const rxj_export *to, rxj_binding *binding) {
    rxj_context *c = k->r->c;
    const rxj_call_info *old = binding->value->call;
    if (!to->kernel)
        rxj_fail(c, binding->loc,
                 "two of the modules have a prim func named %s\nnote: give them names of their own",
                 to->symbol);
    if (old->op != RXJ_OP_CALL_DPS_PACKED)
        rxj_fail(c, binding->loc, "%s is a prim func, so it takes R.call_dps_packed", to->symbol);
    rxj_expr *call = call_of(c, binding->value, RXJ_OP_CALL_TIR, to->kernel->name);
    ((rxj_call_info *)call->call)->type_args = old->type_args;
    emit(k, binding->kind, binding->var, call, binding->loc);
}

/* ---- Functions ---- */

/* Dataflow blocks go, since an inlined function may branch. */
static rxj_body resolve_body(caller *k, rxj_body body) {
    rxj_context *c = k->r->c;
    rxj_bindings outer = k->out;
    k->out = (rxj_bindings){0};
    RXJ_EACH (binding, body.bindings) {
        const rxj_export *to = export_named_by(k->r, binding->value);
        if (to) {
            (to->func ? link_to_func : link_to_kernel)(k, to, binding);
            continue;
        }
        struct rxj_binding *kept = rxj_copy(c, binding, sizeof *binding);
        kept->dataflow = 0;
        kept->is_output = false;
        for (size_t i = 0; kept->kind == RXJ_BRANCH && i < RXJ_COUNT(kept->arms); i++)
            kept->arms[i] = resolve_body(k, kept->arms[i]);
        RXJ_PUSH(c, k->out, kept);
    }
    body.bindings = k->out;
    k->out = outer;
    return body;
}

/* Its function has no body until this returns. */
static caller *resolve(resolver *r, rxj_func *old) {
    rxj_context *c = r->c;
    caller *k = rxj_get(&r->callers, old);
    if (k)
        return k;
    if (++r->depth > MOST_DEPTH)
        rxj_fail(c, old->loc, "calls between the modules are nested more deeply than %d",
                 MOST_DEPTH);
    k = RXJ_NEW(c, caller, r, rxj_copy(c, old, sizeof *old));
    rxj_put(c, &r->callers, old, k);
    k->func->params.capacity = 0;
    k->func->body = (rxj_body){0};
    take_attached(k, old);
    k->func->body = resolve_body(k, old->body);
    bool has_all = k->attached.count == k->func->params.count - rxj_input_count(k->func);
    if (k->takes_weights_at)
        k->func->attrs =
            rxj_with_attr(c, k->func->attrs, "params",
                          has_all ? rxj_node(c, RXJ_LIST, RXJ_VOID, k->attached) : NULL);
    r->depth--;
    return k;
}

static bool refuse_call_without_weights(rxj_expr *e, void *data) {
    resolver *r = data;
    rxj_func *old = rxj_func_of(r->program, e);
    const caller *callee = old ? rxj_get(&r->callers, old) : NULL;
    if (callee && callee->takes_weights_at)
        rxj_fail(r->c, callee->takes_weights_at,
                 "%s is called at %s, so it cannot take over the weights that this call leaves out",
                 old->name, rxj_where(r->c, e->loc));
    return true;
}

const rxj_program *rxj_resolve_calls(rxj_context *c, const rxj_program *program,
                                     const rxj_table *exports) {
    resolver r = {c, program, exports};
    rxj_program *resolved = rxj_new_program(c, program);
    RXJ_EACH (kernel, program->kernels)
        rxj_add_kernel(c, resolved, kernel);
    RXJ_EACH (func, program->funcs)
        rxj_add_func(c, resolved, resolve(&r, func)->func);
    RXJ_EACH (func, resolved->funcs)
        rxj_walk_body(func->body, refuse_call_without_weights, &r);
    return resolved;
}
