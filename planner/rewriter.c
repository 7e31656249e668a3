#include "planner/rewriter.h"

#include "ir/equal.h"
#include "ir/infer.h"

void rxj_keep(rxj_rewriter *w, rxj_binding *binding) {
    RXJ_PUSH(w->c, w->out, binding);
}

void rxj_rebind(rxj_rewriter *w, rxj_binding *binding, rxj_expr *value) {
    struct rxj_binding *copy = rxj_copy(w->c, binding, sizeof *binding);
    copy->value = value;
    rxj_keep(w, copy);
}

static rxj_expr *emit(rxj_rewriter *w, rxj_binding_kind kind, const char *name, rxj_expr *value,
                      rxj_type *type) {
    rxj_loc loc = w->current ? w->current->loc : w->func->loc;
    rxj_var *var = rxj_new_value(w->c, name, type, loc);
    rxj_keep(w, RXJ_NEW(w->c, struct rxj_binding, kind, loc, var, value,
                        .dataflow = w->current ? w->current->dataflow : 0));
    return rxj_use(w->c, var);
}

rxj_expr *rxj_emit(rxj_rewriter *w, const char *name, rxj_expr *value) {
    return emit(w, RXJ_BIND, name, value, rxj_type_of(w->c, w->to, value));
}

rxj_expr *rxj_emit_match_cast(rxj_rewriter *w, rxj_expr *value, rxj_type *type) {
    return emit(w, RXJ_MATCH_CAST, value->kind == RXJ_VAR ? value->var->name : "cast", value, type);
}

rxj_expr *rxj_emit_alloc(rxj_rewriter *w, const char *name, rxj_type *type, const char *scope) {
    rxj_context *c = w->c;
    rxj_exprs args = RXJ_EXPRS(rxj_shape(c, type->dims),
                               rxj_text_node(c, RXJ_DTYPE, rxj_dtype_text(c, type->dtype)),
                               rxj_int(c, 0), rxj_text_node(c, RXJ_STRING, scope));
    return emit(w, RXJ_BIND, name, rxj_new_call(c, RXJ_OP_ALLOC, args, NULL), type);
}

rxj_exprs rxj_emit_operands(rxj_rewriter *w, rxj_expr *call) {
    rxj_exprs operands = rxj_copy_exprs(w->c, rxj_action_of(w->c, call).operands);
    for (size_t i = 0; i < operands.count; i++)
        if (operands.at[i]->kind == RXJ_ITEM)
            operands.at[i] = rxj_emit(w, "field", operands.at[i]);
    return operands;
}

const char *rxj_fresh_global(rxj_rewriter *w, const char *hint) {
    size_t *count = rxj_find(&w->name_counts, hint);
    if (!count) {
        count = rxj_alloc(w->c, 1, sizeof *count);
        rxj_enter(w->c, &w->name_counts, hint, count);
    }
    const char *name = hint;
    while (rxj_find(&w->to->kernels_by_name, name) || rxj_find(&w->to->funcs_by_name, name) ||
           rxj_find(&w->from->funcs_by_name, name))
        name = rxj_format(w->c, "%s_%zu", hint, ++*count);
    return name;
}

rxj_expr *rxj_intern_kernel(rxj_rewriter *w, struct rxj_kernel *kernel) {
    typedef struct chain {
        rxj_kernel *kernel;
        const struct chain *next;
    } chain;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map never looks behind its keys */
    const void *key = (const void *)(uintptr_t)(rxj_hash_kernel(kernel) | 1);
    const chain *alike = rxj_get(&w->kernels_by_hash, key);
    for (const chain *link = alike; link; link = link->next)
        if (link->kernel->is_disjoint == kernel->is_disjoint &&
            rxj_kernels_equal(w->c, link->kernel, kernel))
            return rxj_text_node(w->c, RXJ_GLOBAL, link->kernel->name);
    kernel->title = rxj_title_of(kernel);
    kernel->name = rxj_fresh_global(w, kernel->title);
    rxj_put(w->c, &w->kernels_by_hash, key, RXJ_NEW(w->c, chain, kernel, alike));
    rxj_add_kernel(w->c, w->to, kernel);
    return rxj_text_node(w->c, RXJ_GLOBAL, kernel->name);
}

rxj_exprs rxj_fresh_dims(rxj_context *c, size_t rank) {
    rxj_exprs dims = {0};
    for (size_t d = 0; d < rank; d++) {
        struct rxj_var *dim = rxj_new_var(c, rxj_format(c, "dim_%u", c->var_count), RXJ_INT64);
        dim->is_size = true;
        RXJ_PUSH(c, dims, rxj_use(c, dim));
    }
    return dims;
}

/* Goes on from what is in `w->out`. */
static rxj_body rewrite_body(rxj_rewriter *w, rxj_rewrite rewrite, rxj_body body) {
    RXJ_EACH (binding, body.bindings) {
        if (binding->kind == RXJ_BRANCH) {
            struct rxj_binding *branch = rxj_copy(w->c, binding, sizeof *binding);
            rxj_bindings outer = w->out;
            for (size_t i = 0; i < 2; i++) {
                w->out = (rxj_bindings){0};
                branch->arms[i] = rewrite_body(w, rewrite, binding->arms[i]);
            }
            w->out = outer;
            binding = branch;
        }
        w->current = binding;
        (rewrite.binding ? rewrite.binding : rxj_keep)(w, binding);
    }
    body.bindings = w->out;
    w->out = (rxj_bindings){0};
    w->current = NULL;
    return rewrite.body ? rewrite.body(w, body) : body;
}

const rxj_program *rxj_rewrite_program(rxj_context *c, const rxj_program *program,
                                       rxj_rewrite rewrite, void *data) {
    rxj_rewriter w = {c, program, rxj_new_program(c, program), .data = data};
    RXJ_EACH (kernel, program->kernels)
        rxj_add_kernel(c, w.to, kernel);
    RXJ_EACH (func, program->funcs) {
        w.old_func = func;
        w.func = rxj_copy(c, func, sizeof *func);
        w.out = (rxj_bindings){0};
        w.current = NULL;
        if (rewrite.begin)
            rewrite.begin(&w);
        w.func->body = rewrite_body(&w, rewrite, w.func->body);
        rxj_add_func(c, w.to, w.func);
    }
    return w.to;
}
