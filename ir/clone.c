#include "ir/clone.h"

/* Gives `vec` items of its own, each through `clone`. */
#define CLONE_ALL(k, vec, clone)                                                                   \
    do {                                                                                           \
        __typeof__(vec) items = (vec);                                                             \
        (vec) = (__typeof__(vec)){0};                                                              \
        RXJ_EACH (item, items)                                                                     \
            RXJ_PUSH((k)->c, vec, clone(k, item));                                                 \
    } while (0)

/* The shallow copy that stands for `node` from now on. */
static void *begin(rxj_cloner *k, const void *node, size_t size) {
    void *copy = rxj_copy(k->c, node, size);
    rxj_put(k->c, &k->copies, node, copy);
    return copy;
}

static bool is_done(const rxj_cloner *k, const void *node) {
    return !node || rxj_get(&k->copies, node);
}

static const void *copy_of(const rxj_cloner *k, const void *node) {
    return node ? rxj_get(&k->copies, node) : NULL;
}

static const char *global_name(const rxj_cloner *k, const char *name) {
    const char *renamed = k->globals ? rxj_find(k->globals, name) : NULL;
    return renamed ? renamed : name;
}

/* ---- Expressions ---- */

rxj_type *rxj_clone_type(rxj_cloner *k, rxj_type *type) {
    if (type == &rxj_null_type)
        return type;
    if (is_done(k, type))
        return copy_of(k, type);
    struct rxj_type *copy = begin(k, type, sizeof *type);
    CLONE_ALL(k, copy->dims, rxj_clone_expr);
    CLONE_ALL(k, copy->fields, rxj_clone_type);
    copy->result = rxj_clone_type(k, type->result);
    return copy;
}

rxj_var *rxj_clone_var(rxj_cloner *k, rxj_var *var) {
    if (is_done(k, var))
        return copy_of(k, var);
    struct rxj_var *copy = begin(k, var, sizeof *var);
    copy->id = rxj_new_var(k->c, "", var->dtype)->id;
    copy->loc = rxj_shifted(k->shift, var->loc);
    if (k->symbol_prefix && !var->type)
        copy->name = rxj_format(k->c, "%s%s", k->symbol_prefix, var->name);
    copy->type = rxj_clone_type(k, var->type);
    copy->extent = rxj_clone_expr(k, var->extent);
    return copy;
}

static rxj_buffer *clone_buffer(rxj_cloner *k, rxj_buffer *buffer) {
    if (is_done(k, buffer))
        return copy_of(k, buffer);
    struct rxj_buffer *copy = begin(k, buffer, sizeof *buffer);
    copy->loc = rxj_shifted(k->shift, buffer->loc);
    CLONE_ALL(k, copy->shape, rxj_clone_expr);
    CLONE_ALL(k, copy->strides, rxj_clone_expr);
    copy->offset = rxj_clone_expr(k, buffer->offset);
    copy->data = rxj_clone_var(k, buffer->data);
    copy->hints = rxj_clone_expr(k, buffer->hints);
    return copy;
}

static const rxj_call_info *clone_call(rxj_cloner *k, const rxj_call_info *call) {
    rxj_call_info *copy = rxj_copy(k->c, call, sizeof *call);
    copy->attrs = rxj_clone_expr(k, call->attrs);
    CLONE_ALL(k, copy->type_args, rxj_clone_type);
    return copy;
}

rxj_expr *rxj_clone_expr(rxj_cloner *k, rxj_expr *e) {
    if (is_done(k, e))
        return copy_of(k, e);
    struct rxj_expr *copy = begin(k, e, sizeof *e);
    copy->loc = rxj_shifted(k->shift, e->loc);
    CLONE_ALL(k, copy->args, rxj_clone_expr);
    switch (e->kind) {
    case RXJ_VAR: copy->var = rxj_clone_var(k, e->var); break;
    case RXJ_LOAD: copy->buffer = clone_buffer(k, e->buffer); break;
    case RXJ_GLOBAL: copy->text = global_name(k, e->text); break;
    case RXJ_CALL: copy->call = clone_call(k, e->call); break;
    default: break;
    }
    return copy;
}

/* ---- Prim funcs ---- */

static rxj_stmt *clone_stmt(rxj_cloner *k, rxj_stmt *stmt) {
    struct rxj_stmt *copy = rxj_copy(k->c, stmt, sizeof *stmt);
    rxj_expr **operands[] = {&copy->target, &copy->value, &copy->min, &copy->extent, &copy->attrs};
    copy->loc = rxj_shifted(k->shift, stmt->loc);
    copy->var = rxj_clone_var(k, stmt->var);
    copy->buffer = clone_buffer(k, stmt->buffer);
    for (size_t i = 0; i < RXJ_COUNT(operands); i++)
        *operands[i] = rxj_clone_expr(k, *operands[i]);
    CLONE_ALL(k, copy->other, clone_stmt);
    CLONE_ALL(k, copy->body, clone_stmt);
    return copy;
}

static rxj_kernel_param clone_param(rxj_cloner *k, rxj_kernel_param param) {
    return (rxj_kernel_param){clone_buffer(k, param.buffer), rxj_clone_var(k, param.scalar)};
}

struct rxj_kernel *rxj_clone_kernel(rxj_cloner *k, rxj_kernel *kernel) {
    struct rxj_kernel *copy = rxj_copy(k->c, kernel, sizeof *kernel);
    copy->name = global_name(k, kernel->name);
    copy->loc = rxj_shifted(k->shift, kernel->loc);
    CLONE_ALL(k, copy->params, clone_param);
    copy->attrs = rxj_clone_expr(k, kernel->attrs);
    CLONE_ALL(k, copy->body, clone_stmt);
    CLONE_ALL(k, copy->overwritable, rxj_clone_var);
    copy->report = NULL;
    return copy;
}

/* ---- Relax functions ---- */

static rxj_binding *clone_binding(rxj_cloner *k, rxj_binding *binding) {
    struct rxj_binding *copy = rxj_copy(k->c, binding, sizeof *binding);
    copy->loc = rxj_shifted(k->shift, binding->loc);
    copy->value = rxj_clone_expr(k, binding->value);
    for (size_t i = 0; i < RXJ_COUNT(copy->arms); i++)
        copy->arms[i] = rxj_clone_body(k, binding->arms[i]);
    copy->var = rxj_clone_var(k, binding->var);
    return copy;
}

rxj_body rxj_clone_body(rxj_cloner *k, rxj_body body) {
    CLONE_ALL(k, body.bindings, clone_binding);
    body.result = rxj_clone_expr(k, body.result);
    return body;
}

struct rxj_func *rxj_clone_func(rxj_cloner *k, rxj_func *func) {
    struct rxj_func *copy = rxj_copy(k->c, func, sizeof *func);
    copy->name = global_name(k, func->name);
    copy->loc = rxj_shifted(k->shift, func->loc);
    CLONE_ALL(k, copy->params, rxj_clone_var);
    copy->attrs = rxj_clone_expr(k, func->attrs);
    copy->body = rxj_clone_body(k, func->body);
    copy->result_type = rxj_clone_type(k, func->result_type);
    return copy;
}
