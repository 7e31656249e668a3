/* Dissolves the thread loops into code that every thread runs.
 *
 *   for i in T.thread_binding(20, thread="threadIdx.x"): body
 * becomes, in a block of 32 threads,
 *   i = thread_x
 *   if i < 20: body
 */
#include "schedule/lower/lowering.h"

typedef struct binder {
    const rxj_lowering *l;
    rxj_place *place;
} binder;

static bool is_wider_loop(rxj_stmt *stmt, const void *data) {
    const binder *b = data;
    rxj_stmt *outer = b->place->stmt;
    return rxj_launch_dim(stmt) == rxj_launch_dim(outer) &&
           !rxj_prove_at_most(b->l->c, stmt->extent, outer->extent);
}

typedef struct finder {
    rxj_map varying;
    bool found;
} finder;

static bool find_varying(rxj_stmt *stmt, void *data) {
    finder *f = data;
    rxj_expr *operands[] = {stmt->extent, stmt->value, stmt->target};
    for (size_t i = 0; i < RXJ_COUNT(operands); i++) {
        bool has_effect = rxj_calls_with(operands[i], RXJ_DIVERGENT);
        f->found |= !has_effect && rxj_varies(&f->varying, operands[i]);
    }
    return true;
}

/* A loop inside another over the same dimension is shared out anew. It stands for one run in each
 * iteration of the outer loop, which is right only if those runs are all alike. */
static void require_alike(const binder *b, rxj_stmt *inner, rxj_place *outer) {
    rxj_var *axis = outer->stmt->var;
    finder f = {rxj_varying_with(b->l, outer->stmt->body, (rxj_vars){&axis, 1, 0}, "")};
    rxj_walk_stmts((rxj_stmts){&inner, 1, 0}, find_varying, &f);
    for (rxj_place *between = b->place; between != outer; between = between->outer)
        if (!rxj_is_allreduce(between->stmt))
            find_varying(between->stmt, &f);
    if (f.found)
        rxj_refuse_schedule(b->l->of, inner->loc,
                            "this loop over %s depends on %s, the index of another around it",
                            inner->name, axis->name);
}

static void bind(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data);

static void bind_loop(const binder *b, rxj_stmt *loop, size_t dim, rxj_stmts *out) {
    rxj_context *c = b->l->c;
    rxj_var *index = b->l->indices[dim];
    rxj_place *outer = rxj_loop_around(b->place, dim);
    if (outer && !rxj_is_int(loop->extent, 1))
        require_alike(b, loop, outer);
    binder inside = {b->l, rxj_inside(c, b->place, loop, false)};
    rxj_expr *value = rxj_spans(b->l, dim) ? rxj_use(c, index) : rxj_int(c, 0);
    rxj_stmts body = loop->body;
    if (!rxj_prove_at_most(c, index->extent, loop->extent))
        body = rxj_guard_around(c, rxj_binary(c, RXJ_LT, rxj_use(c, loop->var), loop->extent), body,
                                is_wider_loop, &inside);
    RXJ_PUSH(c, *out, rxj_let(c, loop->var, value));
    rxj_push_all(c, out,
                 rxj_under_pragma(c, loop->attrs, rxj_rewrite_stmts(c, body, bind, &inside)));
}

/* Whether this thread is the one that runs `stmt`, along the dimensions that have no loop here. */
static rxj_expr *is_runner(const binder *b, rxj_stmt *stmt) {
    rxj_context *c = b->l->c;
    rxj_expr *runs = rxj_number(c, RXJ_BOOL, 1);
    for (size_t dim = 0; dim < RXJ_LAUNCH_DIMS; dim++) {
        if (!rxj_spans(b->l, dim) || rxj_loop_around(b->place, dim))
            continue;
        if (rxj_runs_on_first_thread(stmt, dim))
            runs = rxj_binary(c, RXJ_AND, runs,
                              rxj_binary(c, RXJ_EQ, rxj_use(c, b->l->indices[dim]), rxj_int(c, 0)));
        else if (stmt->kind != RXJ_EVALUATE && rxj_calls(stmt->value, RXJ_ATOMIC))
            rxj_refuse_schedule(b->l->of, stmt->loc,
                                "this atomic gives a value to all of %s, but is outside its loop",
                                rxj_launch_dim_names[dim]);
    }
    return runs;
}

static void bind(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    const binder *b = data;
    size_t dim = rxj_launch_dim(stmt);
    if (dim < RXJ_LAUNCH_DIMS) {
        bind_loop(b, stmt, dim, out);
        return;
    }
    binder inside = {b->l, rxj_inside(c, b->place, stmt, false)};
    rxj_stmt *bound = rxj_rewrite_bodies(c, stmt, bind, &inside);
    rxj_push_all(c, out, rxj_when(c, is_runner(b, stmt), rxj_one_stmt(c, bound)));
}

rxj_stmts rxj_bind_threads(rxj_lowering *l, rxj_stmts body) {
    return rxj_rewrite_stmts(l->c, body, bind, &(binder){l, NULL});
}
