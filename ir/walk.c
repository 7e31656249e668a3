#include "ir/walk.h"

void rxj_walk(rxj_expr *e, rxj_expr_visitor *visit, void *data) {
    if (!e || !visit(e, data))
        return;
    RXJ_EACH (arg, e->args)
        rxj_walk(arg, visit, data);
    if (e->kind == RXJ_CALL)
        rxj_walk(e->call->attrs, visit, data);
}

void rxj_walk_stmts(rxj_stmts stmts, rxj_stmt_visitor *visit, void *data) {
    RXJ_EACH (stmt, stmts) {
        if (visit(stmt, data)) {
            rxj_walk_stmts(stmt->other, visit, data);
            rxj_walk_stmts(stmt->body, visit, data);
        }
    }
}

void rxj_walk_operands(rxj_stmt *stmt, rxj_expr_visitor *visit, void *data) {
    rxj_expr *operands[] = {stmt->min, stmt->extent, stmt->value, stmt->target, stmt->attrs};
    for (size_t i = 0; i < RXJ_COUNT(operands); i++)
        rxj_walk(operands[i], visit, data);
    if (!stmt->buffer)
        return;
    RXJ_EACH (dim, stmt->buffer->shape)
        rxj_walk(dim, visit, data);
    RXJ_EACH (stride, stmt->buffer->strides)
        rxj_walk(stride, visit, data);
    rxj_walk(stmt->buffer->offset, visit, data);
}

void rxj_walk_all(rxj_stmts stmts, rxj_expr_visitor *visit, void *data) {
    RXJ_EACH (stmt, stmts) {
        rxj_walk_operands(stmt, visit, data);
        rxj_walk_all(stmt->other, visit, data);
        rxj_walk_all(stmt->body, visit, data);
    }
}

void rxj_walk_type(rxj_type *type, rxj_expr_visitor *visit, void *data) {
    if (type->kind == RXJ_FUNCTION_TYPE) /* its symbols are its own */
        return;
    RXJ_EACH (dim, type->dims)
        rxj_walk(dim, visit, data);
    RXJ_EACH (field, type->fields)
        rxj_walk_type(field, visit, data);
}

void rxj_walk_binding(rxj_binding *binding, rxj_expr_visitor *visit, void *data) {
    rxj_walk(binding->value, visit, data);
    if (binding->value->kind == RXJ_CALL)
        RXJ_EACH (type, binding->value->call->type_args)
            rxj_walk_type(type, visit, data);
    rxj_walk_body(binding->arms[0], visit, data);
    rxj_walk_body(binding->arms[1], visit, data);
    rxj_walk_type(binding->var->type, visit, data);
}

void rxj_walk_body(rxj_body body, rxj_expr_visitor *visit, void *data) {
    RXJ_EACH (binding, body.bindings)
        rxj_walk_binding(binding, visit, data);
    rxj_walk(body.result, visit, data);
}

void rxj_include(rxj_var_set *set, rxj_var *var) {
    if (rxj_get(&set->members, var))
        return;
    rxj_put(set->c, &set->members, var, var);
    RXJ_PUSH(set->c, set->vars, var);
}

bool rxj_collect_var(rxj_expr *e, void *set) {
    if (e->kind == RXJ_VAR)
        rxj_include(set, e->var);
    return true;
}

bool rxj_mentions(rxj_expr *e, rxj_var *var) {
    RXJ_EACH (arg, e->args)
        if (rxj_mentions(arg, var))
            return true;
    return e->kind == RXJ_VAR && e->var == var;
}

bool rxj_contains(rxj_expr *e, rxj_expr_kind kind) {
    RXJ_EACH (arg, e->args)
        if (rxj_contains(arg, kind))
            return true;
    return e->kind == kind;
}

typedef struct call_finder {
    rxj_intrinsic_id id;
    unsigned traits; /* if there are any, they decide */
    bool found;
} call_finder;

static bool find_call(rxj_expr *e, void *data) {
    call_finder *f = data;
    f->found |= f->traits ? rxj_is_intrinsic_with(e, f->traits) : rxj_is_intrinsic(e, f->id);
    return !f->found;
}

bool rxj_calls(rxj_expr *e, rxj_intrinsic_id id) {
    call_finder f = {.id = id};
    rxj_walk(e, find_call, &f);
    return f.found;
}

bool rxj_calls_with(rxj_expr *e, unsigned traits) {
    call_finder f = {.traits = traits};
    rxj_walk(e, find_call, &f);
    return f.found;
}

bool rxj_any_calls(rxj_stmts stmts, rxj_intrinsic_id id) {
    call_finder f = {.id = id};
    rxj_walk_all(stmts, find_call, &f);
    return f.found;
}

bool rxj_any_calls_with(rxj_stmts stmts, unsigned traits) {
    call_finder f = {.traits = traits};
    rxj_walk_all(stmts, find_call, &f);
    return f.found;
}

bool rxj_any_stmt(rxj_stmts stmts, bool (*holds)(rxj_stmt *)) {
    RXJ_EACH (stmt, stmts)
        if (holds(stmt) || rxj_any_stmt(stmt->body, holds) || rxj_any_stmt(stmt->other, holds))
            return true;
    return false;
}

size_t rxj_node_count(rxj_expr *e) {
    size_t count = 1;
    RXJ_EACH (arg, e->args)
        count += rxj_node_count(arg);
    return count;
}

static void collect_loads(rxj_context *c, rxj_expr *e, rxj_exprs *loads) {
    if (e->kind == RXJ_LOAD)
        RXJ_PUSH(c, *loads, e);
    RXJ_EACH (arg, e->args)
        collect_loads(c, arg, loads);
}

rxj_exprs rxj_loads_in(rxj_context *c, rxj_expr *e) {
    rxj_exprs loads = {0};
    if (e)
        collect_loads(c, e, &loads);
    return loads;
}

static rxj_expr *rebuild(rxj_context *c, rxj_expr *e, rxj_exprs args) {
    if (rxj_is_binary(e->kind))
        return rxj_binary(c, e->kind, args.at[0], args.at[1]);
    DLDataType dtype = rxj_with_lanes(e->dtype, args.at[0]->dtype.lanes);
    switch (e->kind) {
    case RXJ_NOT: return rxj_not(c, args.at[0]);
    case RXJ_CAST: return rxj_cast(c, dtype, args.at[0]);
    case RXJ_SELECT:
    case RXJ_IF_THEN_ELSE: return rxj_choose(c, e->kind, args.at[0], args.at[1], args.at[2]);
    case RXJ_LOAD: return rxj_load(c, e->buffer, args);
    case RXJ_RAMP: return rxj_ramp(c, args.at[0], args.at[1], e->dtype.lanes);
    case RXJ_BROADCAST: return rxj_broadcast(c, args.at[0], e->dtype.lanes);
    default: break;
    }
    bool typed_by_operands = e->kind == RXJ_INTRINSIC && e->intrinsic->id != RXJ_FOREIGN &&
                             e->intrinsic->id != RXJ_REINTERPRET;
    if (typed_by_operands)
        return rxj_apply(c, e->intrinsic, args);
    struct rxj_expr *copy = rxj_copy(c, e, sizeof *e);
    copy->args = rxj_copy_exprs(c, args);
    if (rxj_is_intrinsic(e, RXJ_REINTERPRET))
        copy->dtype.lanes = (uint16_t)(e->dtype.lanes * dtype.lanes / e->args.at[0]->dtype.lanes);
    return copy;
}

rxj_expr *rxj_with_args(rxj_context *c, rxj_expr *e, rxj_exprs args) {
    bool same = args.count == e->args.count;
    for (size_t i = 0; same && i < args.count; i++)
        same = args.at[i] == e->args.at[i];
    return same || !args.count ? e : rxj_at(c, e->loc, rebuild(c, e, args));
}

rxj_expr *rxj_rewrite_args(rxj_context *c, rxj_expr *e, rxj_expr_rewriter *rewrite, void *data) {
    rxj_exprs args = e->args;
    for (size_t i = 0; i < args.count; i++) {
        rxj_expr *arg = rewrite(c, args.at[i], data);
        if (arg != args.at[i] && args.at == e->args.at)
            args = rxj_copy_exprs(c, args);
        if (arg != args.at[i])
            args.at[i] = arg;
    }
    return rxj_with_args(c, e, args);
}

rxj_stmts rxj_rewrite_stmts(rxj_context *c, rxj_stmts stmts, rxj_stmt_rewriter *rewrite,
                            void *data) {
    rxj_stmts out = {0};
    RXJ_EACH (stmt, stmts)
        rewrite(c, stmt, &out, data);
    return out;
}

struct rxj_stmt *rxj_rewrite_bodies(rxj_context *c, rxj_stmt *stmt, rxj_stmt_rewriter *rewrite,
                                    void *data) {
    struct rxj_stmt *copy = rxj_copy(c, stmt, sizeof *stmt);
    copy->other = rxj_rewrite_stmts(c, stmt->other, rewrite, data);
    copy->body = rxj_rewrite_stmts(c, stmt->body, rewrite, data);
    return copy;
}

struct rxj_stmt *rxj_rewrite_operands(rxj_context *c, rxj_stmt *stmt, rxj_expr_rewriter *rewrite,
                                      void *data) {
    struct rxj_stmt *copy = rxj_copy(c, stmt, sizeof *stmt);
    rxj_expr **operands[] = {&copy->min, &copy->extent, &copy->value, &copy->target};
    for (size_t i = 0; i < RXJ_COUNT(operands); i++)
        if (*operands[i])
            *operands[i] = rewrite(c, *operands[i], data);
    return copy;
}

static rxj_expr *substitute(rxj_context *c, rxj_expr *e, void *values) {
    if (e->kind == RXJ_VAR) {
        rxj_expr *value = rxj_get(values, e->var);
        return !value ? e : rxj_is_number(e->dtype) ? rxj_cast(c, e->dtype, value) : value;
    }
    rxj_buffer *buffer = e->kind == RXJ_LOAD ? rxj_get(values, e->buffer) : NULL;
    e = rxj_rewrite_args(c, e, substitute, values);
    if (e->kind == RXJ_CALL && e->call->attrs) {
        rxj_call_info *info = rxj_copy(c, e->call, sizeof *info);
        struct rxj_expr *call = rxj_copy(c, e, sizeof *e);
        info->attrs = substitute(c, info->attrs, values);
        call->call = info;
        return call;
    }
    return buffer ? rxj_at(c, e->loc, rxj_load(c, buffer, e->args)) : e;
}

rxj_expr *rxj_substitute(rxj_context *c, rxj_expr *e, const rxj_map *values) {
    return e ? substitute(c, e, (void *)values) : NULL;
}

rxj_exprs rxj_substitute_all(rxj_context *c, rxj_exprs exprs, const rxj_map *values) {
    rxj_exprs out = {0};
    RXJ_EACH (e, exprs)
        RXJ_PUSH(c, out, rxj_substitute(c, e, values));
    return out;
}

rxj_expr *rxj_replace(rxj_context *c, rxj_expr *e, rxj_var *var, rxj_expr *value) {
    rxj_map values = {0};
    rxj_put(c, &values, var, value);
    return rxj_substitute(c, e, &values);
}

typedef struct swap {
    rxj_expr *from, *to;
} swap;

static rxj_expr *exchange(rxj_context *c, rxj_expr *e, void *data) {
    const swap *s = data;
    return e == s->from ? s->to : rxj_rewrite_args(c, e, exchange, data);
}

rxj_expr *rxj_exchange(rxj_context *c, rxj_expr *e, rxj_expr *from, rxj_expr *to) {
    return exchange(c, e, &(swap){from, to});
}

static void find_allocations(rxj_context *c, rxj_stmts stmts, rxj_buffers *found) {
    RXJ_EACH (stmt, stmts) {
        if (rxj_is_allocation(stmt))
            RXJ_PUSH(c, *found, stmt->buffer);
        find_allocations(c, stmt->body, found);
        find_allocations(c, stmt->other, found);
    }
}

rxj_buffers rxj_allocations_in(rxj_context *c, rxj_stmts stmts) {
    rxj_buffers found = {0};
    find_allocations(c, stmts, &found);
    return found;
}
