/* StaticPlanBlockMemory as TVM has it: puts each tensor that has a token at the start of that
 * token's storage.
 *
 *   t = R.builtin.alloc_tensor(shape, dtype)
 * becomes
 *   s = R.memory.alloc_storage(bytes)    unless the token's storage is already in scope
 *   t = R.memory.alloc_tensor(s, 0, shape, dtype)
 */
#include "ir/infer.h"
#include "planner/memory_limit.h"
#include "planner/plan_check.h"
#include "planner/rewriter.h"
#include "planner/tvm/passes.h"
#include "planner/tvm/tokens.h"
#include "planner/tvm/tokens_sizes.h"

/* Asks that results of a symbolic shape get storages of their worst-case size. */
#define PLAN_RESULTS_ATTR "relax.memory_plan_dynamic_func_output"

typedef struct placer {
    rxj_map tokens;   /* by variable */
    rxj_map storages; /* by token, while in scope */
    rxj_map owners;   /* by storage variable, its token */
    bool plans_results;
    rxj_symbol_ranges ranges;
} placer;

static void begin(rxj_rewriter *w) {
    placer *p = w->data;
    *p = (placer){.plans_results = rxj_attr_is_true(w->func->attrs, PLAN_RESULTS_ATTR),
                  .ranges = rxj_ranges_of(w->c, w->old_func)};
    if (p->plans_results)
        w->func->attrs = rxj_with_attr(w->c, w->func->attrs, PLAN_RESULTS_ATTR, NULL);
    rxj_token_plan plan = rxj_plan_tokens(w->c, w->from, w->old_func);
    RXJ_EACH (tensor, plan.tensors)
        rxj_put(w->c, &p->tokens, tensor.binding->var, tensor.token);
}

static rxj_expr *emit_storage(rxj_rewriter *w, rxj_expr *alloc, rxj_expr *bytes, rxj_expr *scope) {
    rxj_exprs args =
        RXJ_EXPRS(rxj_shape(w->c, RXJ_EXPRS(bytes)), alloc->args.at[2], scope, alloc->args.at[1]);
    return rxj_emit(w, "storage", rxj_new_call(w->c, RXJ_OP_STORAGE, args, NULL));
}

static rxj_expr *token_storage(rxj_rewriter *w, rxj_expr *alloc, const rxj_token *token) {
    placer *p = w->data;
    rxj_expr *storage = rxj_get(&p->storages, token);
    if (storage)
        return storage;
    storage = emit_storage(w, alloc, token->bytes, token->scope);
    rxj_put(w->c, &p->storages, token, storage);
    rxj_put(w->c, &p->owners, storage->var, token);
    return storage;
}

/* NULL if the size is constant, or has no worst case that could be allocated. */
static rxj_expr *result_storage(rxj_rewriter *w, rxj_expr *alloc, rxj_type *type) {
    placer *p = w->data;
    rxj_expr *bytes = rxj_type_bytes(w->c, type);
    if (!bytes || bytes->kind == RXJ_INT)
        return NULL;
    rxj_exprs factors = rxj_worst_dims(&p->ranges, type->dims);
    RXJ_PUSH(w->c, factors, rxj_int(w->c, rxj_dtype_bytes(type->dtype)));
    bytes = rxj_product(w->c, factors);
    if (bytes->kind == RXJ_INT && bytes->integer > RXJ_MAX_BYTES)
        return NULL;
    return emit_storage(w, alloc, bytes, alloc->args.at[3]);
}

static rxj_expr *place(rxj_rewriter *w, rxj_binding *binding) {
    placer *p = w->data;
    rxj_context *c = w->c;
    rxj_expr *alloc = binding->value;
    rxj_type *type = rxj_type_of(c, NULL, alloc);
    const rxj_token *token = rxj_get(&p->tokens, binding->var);
    rxj_expr *storage = token              ? token_storage(w, alloc, token)
                        : p->plans_results ? result_storage(w, alloc, type)
                                           : NULL;
    if (!storage)
        return alloc;
    rxj_exprs args = RXJ_EXPRS(storage, rxj_int(c, 0), rxj_shape(c, type->dims), alloc->args.at[1],
                               alloc->args.at[2]);
    return rxj_new_call(c, RXJ_OP_TENSOR, args, NULL);
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_rebind(w, binding,
               rxj_is_op(binding->value, RXJ_OP_ALLOC) ? place(w, binding) : binding->value);
}

/* A token that is used again after the arm that first used it needs a storage again. */
static rxj_body leave_scope(rxj_rewriter *w, rxj_body body) {
    placer *p = w->data;
    RXJ_EACH (binding, body.bindings)
        if (rxj_get(&p->owners, binding->var))
            rxj_put(w->c, &p->storages, rxj_get(&p->owners, binding->var), NULL);
    return body;
}

const rxj_program *rxj_place_in_tokens(rxj_pass_context *p, const rxj_program *program) {
    rxj_context *c = p->c;
    if (p->config.memory_limit >= 0)
        rxj_enforce_memory_limit(c, program, rxj_describe_tokens(c, program, &p->config),
                                 p->config.memory_limit);
    const rxj_program *made =
        rxj_rewrite_program(c, program, (rxj_rewrite){begin, rewrite, leave_scope}, &(placer){0});
    made = rxj_refresh_types(c, program, made, RXJ_SEES_MODULE);
    if (p->config.verify)
        rxj_check_plan(c, program, made, true);
    return made;
}
