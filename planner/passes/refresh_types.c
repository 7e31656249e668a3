/* The step that ends a pass which may change what is known of a value.
 *
 *   y: R.Tensor(ndim=1) = x                      x: R.Tensor((4,))
 *   pair: R.Tuple(R.Tensor(ndim=1)) = (y,)
 * becomes, once the pass has put x for y,
 *   pair: R.Tuple(R.Tensor((4,))) = (x,)
 */
#include "ir/infer.h"
#include "planner/rewriter.h"

typedef struct refresher {
    const rxj_program *before;
    rxj_visibility visibility;
    rxj_map earlier; /* by variable, its binding before the pass */
} refresher;

static void note_bindings(rxj_context *c, rxj_body body, rxj_map *earlier) {
    RXJ_EACH (binding, body.bindings) {
        rxj_put(c, earlier, binding->var, binding);
        note_bindings(c, binding->arms[0], earlier);
        note_bindings(c, binding->arms[1], earlier);
    }
}

static void begin(rxj_rewriter *w) {
    refresher *r = w->data;
    rxj_func *func = rxj_find(&r->before->funcs_by_name, w->func->name);
    r->earlier = (rxj_map){0};
    note_bindings(w->c, func->body, &r->earlier);
}

static rxj_type *type_of(rxj_rewriter *w, rxj_expr *e) {
    return rxj_without_values(w->c, rxj_type_of(w->c, w->from, e));
}

/* Without the symbols that the body defines for itself. */
static rxj_type *type_of_body(rxj_rewriter *w, rxj_body body) {
    return rxj_resolve_type(w->c, type_of(w, body.result), &w->symbols);
}

static rxj_type *inferred(rxj_rewriter *w, rxj_binding *binding) {
    if (binding->kind != RXJ_BRANCH)
        return type_of(w, binding->value);
    return rxj_common_type(w->c, type_of_body(w, binding->arms[0]),
                           type_of_body(w, binding->arms[1]));
}

static rxj_type *on_device(rxj_context *c, rxj_type *type, const char *device) {
    if (!device && !type->device && !type->fields.count)
        return type;
    struct rxj_type *copy = rxj_copy(c, type, sizeof *type);
    copy->device = type->kind == RXJ_TENSOR_TYPE ? device : NULL;
    copy->fields = (rxj_types){0};
    RXJ_EACH (field, type->fields)
        RXJ_PUSH(c, copy->fields, on_device(c, field, device));
    return copy;
}

/* An operator that we do not know leaves its result where its operands are. */
static rxj_type *following_operands(rxj_rewriter *w, rxj_binding *binding) {
    rxj_type *type = binding->var->type;
    if (!rxj_is_op(binding->value, RXJ_OP_UNKNOWN) ||
        rxj_attr(binding->value->call->attrs, "dst_vdevice"))
        return type;
    RXJ_EACH (operand, binding->value->args) {
        rxj_type *given = type_of(w, operand);
        const char *device = given->fields.count ? given->fields.at[0]->device : given->device;
        if (device)
            return on_device(w->c, type, device);
    }
    return on_device(w->c, type, NULL);
}

static rxj_type *fresh_type(rxj_rewriter *w, rxj_binding *binding, rxj_binding *earlier) {
    const refresher *r = w->data;
    rxj_context *c = w->c;
    /* An annotation that says more than we can infer stays. */
    if (!rxj_type_includes(c, on_device(c, earlier->var->type, NULL), inferred(w, earlier)))
        return following_operands(w, binding);
    rxj_type *type = inferred(w, binding);
    if (r->visibility == RXJ_SEES_BODY && binding->kind == RXJ_BRANCH)
        return rxj_resolve_type(c, type, NULL);
    rxj_expr *call = binding->value;
    if (r->visibility != RXJ_SEES_MODULE ||
        !(rxj_is_op(call, RXJ_OP_ALLOC) || rxj_is_op(call, RXJ_OP_TENSOR)))
        return type;
    rxj_expr *index = call->args.at[rxj_is_op(call, RXJ_OP_ALLOC) ? 2 : 4];
    return on_device(c, type, rxj_device_at(c, w->from, index).name);
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    const refresher *r = w->data;
    rxj_binding *earlier = rxj_get(&r->earlier, w->current->var);
    bool is_unchanged = earlier && binding->kind == RXJ_BIND && binding->value == earlier->value;
    rxj_type *old = binding->var->type;
    rxj_type *type = is_unchanged || binding->kind == RXJ_MATCH_CAST
                         ? old
                         : fresh_type(w, binding, earlier ? earlier : binding);
    rxj_retype(w, binding, rxj_same_type(type, old) ? old : type);
}

/* A function's result type is never made wider. */
static void end(rxj_rewriter *w) {
    rxj_type *type = type_of_body(w, w->func->body);
    if (!rxj_type_includes(w->c, type, w->func->result_type))
        w->func->result_type = type;
}

const rxj_program *rxj_refresh_types(rxj_context *c, const rxj_program *before,
                                     const rxj_program *after, rxj_visibility visibility) {
    return rxj_rewrite_program(c, after, (rxj_rewrite){begin, rewrite, NULL, end},
                               &(refresher){before, visibility});
}
