/* Interleaves virtual threads: one real thread takes each statement for all of them in turn, and
 * does only once what is the same for all, such as fetching a tile.
 *
 *   for v in T.thread_binding(2, thread="vthread.x"): fetch; sum[i] += f(v)
 * becomes
 *   fetch
 *   for v in T.unroll(2): sum[v, i] += f(v)
 */
#include "schedule/lower/lowering.h"

enum { MAX_VIRTUAL_THREADS = 1024 };

typedef struct weaver {
    rxj_lowering *l;
    rxj_stmt *loop;
    rxj_map varying;
    rxj_map lets; /* a variable that varies, to the element that holds it */
} weaver;

static bool is_vthread(rxj_stmt *stmt) {
    return rxj_is_thread_loop(stmt) && rxj_launch_dim(stmt) == RXJ_LAUNCH_DIMS;
}

static bool find_vthread(rxj_stmt *stmt, void *found) {
    if (is_vthread(stmt))
        *(rxj_stmt **)found = stmt;
    return true;
}

/* The last one has no other inside it. */
static rxj_stmt *last_vthread(rxj_stmts stmts) {
    rxj_stmt *found = NULL;
    rxj_walk_stmts(stmts, find_vthread, (void *)&found);
    return found;
}

static rxj_exprs with_first(rxj_context *c, rxj_expr *first, rxj_exprs rest) {
    rxj_exprs all = rxj_copy_exprs(c, RXJ_EXPRS(first));
    RXJ_EACH (e, rest)
        RXJ_PUSH(c, all, e);
    return all;
}

static rxj_exprs index_in_copy(rxj_expr *element, rxj_place *place, void *data) {
    const weaver *w = data;
    (void)place;
    return with_first(w->l->c, rxj_use(w->l->c, w->loop->var), element->args);
}

/* Gives each virtual thread a copy of `buffer`, unless they keep to their own elements. */
static rxj_stmts copy_buffer(weaver *w, rxj_stmts body, rxj_buffer *buffer) {
    rxj_context *c = w->l->c;
    rxj_touches all = rxj_touches_of(c, rxj_touches_in(c, body, NULL), buffer->data, false);
    rxj_touches inside =
        rxj_touches_of(c, rxj_touches_in(c, w->loop->body, NULL), buffer->data, false);
    if (rxj_owned_by(c, rxj_touches_of(c, inside, buffer->data, true), w->loop->var))
        return body;
    bool can_copy = inside.count == all.count;
    RXJ_EACH (touch, inside)
        can_copy &= touch.element->buffer == buffer;
    if (!can_copy)
        rxj_refuse_schedule(
            w->l->of, w->loop->loc,
            "each virtual thread would need a copy of %s that outlasts its loop or has views",
            buffer->name);
    struct rxj_buffer *copies = rxj_copy(c, buffer, sizeof *buffer);
    copies->shape = with_first(c, w->loop->extent, buffer->shape);
    return rxj_move_buffer(c, body, buffer, copies, index_in_copy, w);
}

static rxj_expr *use_held(rxj_context *c, rxj_expr *e, void *lets) {
    return rxj_substitute(c, e, lets);
}

static void use_held_in(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *lets) {
    stmt = rxj_rewrite_operands(c, stmt, use_held, lets);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, use_held_in, lets));
}

static rxj_stmt *for_each_vthread(weaver *w, rxj_stmt *stmt) {
    rxj_context *c = w->l->c;
    rxj_stmts alone = {&stmt, 1, 0};
    if (rxj_any_stmt(alone, rxj_is_barrier) || stmt->kind == RXJ_DECLARE)
        rxj_refuse_schedule(w->l->of, stmt->loc, "%s cannot depend on a virtual thread",
                            stmt->kind == RXJ_DECLARE ? "a view" : "what encloses a barrier");
    struct rxj_stmt *loop =
        rxj_loop_over(c, w->loop->var, rxj_rewrite_stmts(c, alone, use_held_in, &w->lets));
    loop->flavor = RXJ_UNROLLED;
    return loop;
}

static void hold_let(weaver *w, rxj_stmt *let, rxj_stmts *out) {
    rxj_context *c = w->l->c;
    struct rxj_buffer *values =
        rxj_new_buffer(c, let->var->name, let->var->dtype, RXJ_EXPRS(w->loop->extent));
    values->scope = "local";
    rxj_expr *own = rxj_load(c, values, RXJ_EXPRS(rxj_use(c, w->loop->var)));
    RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, values));
    RXJ_PUSH(c, *out, for_each_vthread(w, rxj_store(c, own, let->value)));
    rxj_put(c, &w->lets, let->var, own);
}

static bool varies_within(const weaver *w, rxj_stmt *stmt) {
    bool varies = rxj_diverges(&w->varying, stmt);
    RXJ_EACH (inner, stmt->body)
        varies = varies || varies_within(w, inner);
    return varies;
}

static void weave(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    weaver *w = data;
    bool is_vector = stmt->kind == RXJ_FOR && stmt->flavor == RXJ_VECTORIZED;
    bool varies = rxj_is_allreduce(stmt) || (is_vector && varies_within(w, stmt)) ||
                  rxj_diverges(&w->varying, stmt);
    if (stmt->kind == RXJ_LET && rxj_get(&w->varying, stmt->var))
        hold_let(w, stmt, out);
    else
        RXJ_PUSH(c, *out,
                 varies ? for_each_vthread(w, stmt) : rxj_rewrite_bodies(c, stmt, weave, w));
}

static void dissolve(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    weaver *w = data;
    if (!is_vthread(stmt) || stmt->var != w->loop->var) {
        RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, dissolve, w));
    } else if (rxj_is_int(stmt->extent, 1)) {
        RXJ_PUSH(c, *out, rxj_let(c, stmt->var, rxj_int(c, 0)));
        rxj_push_all(c, out, stmt->body);
    } else {
        rxj_push_all(c, out, rxj_rewrite_stmts(c, stmt->body, weave, w));
    }
}

static rxj_stmts interleave(rxj_lowering *l, rxj_stmts body, rxj_stmt *loop) {
    rxj_var *axis = loop->var;
    weaver w = {l, loop};
    if (rxj_bounds(loop->extent, NULL).low < 1 || loop->extent->kind != RXJ_INT ||
        loop->extent->integer > MAX_VIRTUAL_THREADS)
        rxj_refuse_schedule(l->of, loop->loc, "the extent of %s must be a constant from 1 to %d",
                            loop->name, MAX_VIRTUAL_THREADS);
    if (loop->extent->integer > 1)
        w.varying =
            rxj_varying_with(l, loop->body, (rxj_vars){&axis, 1, 0}, "local shared shared.dyn");
    rxj_buffers buffers = rxj_allocations_in(l->c, body);
    RXJ_EACH (buffer, buffers) {
        if (rxj_get(&w.varying, buffer->data))
            body = copy_buffer(&w, body, buffer);
    }
    return rxj_rewrite_stmts(l->c, body, dissolve, &w);
}

rxj_stmts rxj_interleave_vthreads(rxj_lowering *l, rxj_stmts body) {
    for (rxj_stmt *loop = last_vthread(body); loop; loop = last_vthread(body))
        body = interleave(l, body, loop);
    return body;
}
