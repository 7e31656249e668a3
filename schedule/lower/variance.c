/* Finds the values that may differ between threads. Other memory than that of `scopes` is taken to
 * hold the same for all that read one element, as it does if there is no race. */
#include "schedule/lower/lowering.h"

typedef struct tracer {
    const rxj_lowering *l;
    rxj_vars sources;
    const char *scopes;
    rxj_map varying;
} tracer;

bool rxj_varies(const rxj_map *varying, rxj_expr *e) {
    if (!e)
        return false;
    RXJ_EACH (arg, e->args)
        if (rxj_varies(varying, arg))
            return true;
    if (e->kind == RXJ_LOAD)
        return rxj_get(varying, e->buffer->data) || rxj_get(varying, e->buffer);
    if (e->kind == RXJ_INTRINSIC)
        return rxj_is_intrinsic_with(e, RXJ_DIVERGENT);
    return e->kind == RXJ_VAR && rxj_get(varying, e->var);
}

/* Whether only some threads may take a break or a continue of the loop around `stmts`. */
static bool jumps_divergently(const rxj_map *varying, rxj_stmts stmts, bool is_uneven) {
    RXJ_EACH (stmt, stmts) {
        bool inside = is_uneven || rxj_varies(varying, stmt->value);
        if (stmt->kind == RXJ_FOR || stmt->kind == RXJ_WHILE)
            continue;
        if ((is_uneven && rxj_calls_with(stmt->value, RXJ_JUMPS)) ||
            jumps_divergently(varying, stmt->body, inside) ||
            jumps_divergently(varying, stmt->other, inside))
            return true;
    }
    return false;
}

bool rxj_jumps_out(rxj_stmts body) {
    return jumps_divergently(NULL, body, true);
}

static bool layout_varies(const rxj_map *varying, rxj_buffer *buffer) {
    bool varies = rxj_varies(varying, buffer->offset);
    RXJ_EACH (dim, buffer->shape)
        varies |= rxj_varies(varying, dim);
    RXJ_EACH (stride, buffer->strides)
        varies |= rxj_varies(varying, stride);
    return varies;
}

bool rxj_diverges(const rxj_map *varying, rxj_stmt *stmt) {
    bool is_loop = stmt->kind == RXJ_FOR || stmt->kind == RXJ_WHILE;
    return rxj_varies(varying, stmt->extent) || rxj_varies(varying, stmt->value) ||
           rxj_varies(varying, stmt->target) ||
           (stmt->buffer && layout_varies(varying, stmt->buffer)) ||
           (is_loop && jumps_divergently(varying, stmt->body, false));
}

static void mark(tracer *t, const void *name) {
    rxj_put(t->l->c, &t->varying, name, name);
}

/* The results are the same in the threads that share them. */
static void trace_allreduce(tracer *t, rxj_stmt *stmt) {
    const rxj_allreduce *allreduce = rxj_get(&t->l->allreduces, stmt->var);
    size_t reduced = 0;
    RXJ_EACH (source, t->sources)
        for (size_t dim = 0; dim < RXJ_LAUNCH_DIMS; dim++)
            reduced += allreduce->dims[dim] && t->l->indices[dim] == source;
    RXJ_EACH (result, allreduce->results)
        if (reduced < t->sources.count)
            mark(t, result);
}

/* Each lane gets its own part of a matrix. */
static void trace_matrix_call(tracer *t, rxj_expr *call) {
    rxj_buffer *written = rxj_pointee(call->args.at[0])->buffer;
    if (rxj_is_one_of(written->scope, t->scopes))
        mark(t, written->data);
}

/* Whether `e` gives one lane's value to all the sources, which are a block's threads. */
static bool is_broadcast(const tracer *t, rxj_expr *e) {
    if (!e || !rxj_is_intrinsic(e, RXJ_SHUFFLE) || !rxj_is(e->intrinsic->c_name, "idx"))
        return false;
    rxj_exprs extents = {0};
    bool is_of_threads = false;
    for (size_t dim = RXJ_GRID_DIMS; dim < RXJ_LAUNCH_DIMS; dim++) {
        RXJ_PUSH(t->l->c, extents, t->l->indices[dim]->extent);
        is_of_threads |= t->l->indices[dim] == t->sources.at[0];
    }
    return is_of_threads && e->args.at[2]->kind == RXJ_INT && e->args.at[3]->kind == RXJ_INT &&
           rxj_bounds(rxj_product(t->l->c, extents), NULL).high <= e->args.at[3]->integer;
}

/* `is_uneven` if only some threads get here. */
static void trace(tracer *t, rxj_stmts stmts, bool is_uneven) {
    RXJ_EACH (stmt, stmts) {
        bool acts = is_broadcast(t, stmt->value) ? rxj_varies(&t->varying, stmt->target)
                                                 : rxj_diverges(&t->varying, stmt);
        if (stmt->kind == RXJ_LET && (acts || (is_uneven && rxj_contains(stmt->value, RXJ_LOAD))))
            mark(t, stmt->var);
        if (stmt->kind == RXJ_DECLARE && acts)
            mark(t, stmt->buffer);
        if (stmt->kind == RXJ_STORE && (acts || is_uneven) &&
            rxj_is_one_of(stmt->target->buffer->scope, t->scopes))
            mark(t, stmt->target->buffer->data);
        if (stmt->kind == RXJ_EVALUATE && rxj_is_matrix_call(stmt->value))
            trace_matrix_call(t, stmt->value);
        if (rxj_is_allreduce(stmt))
            trace_allreduce(t, stmt);
        bool inside = is_uneven || (acts && !rxj_is_allreduce(stmt));
        trace(t, stmt->body, inside);
        trace(t, stmt->other, inside);
    }
}

rxj_map rxj_varying_with(const rxj_lowering *l, rxj_stmts stmts, rxj_vars sources,
                         const char *scopes) {
    tracer t = {l, sources, scopes};
    RXJ_EACH (source, sources)
        mark(&t, source);
    for (size_t known = 0; known < t.varying.count;) {
        known = t.varying.count;
        trace(&t, stmts, false);
    }
    return t.varying;
}
