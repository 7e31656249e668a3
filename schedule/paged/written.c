#include "schedule/paged/written.h"

#include "ir/walk.h"
#include "schedule/lower/lowering.h"
#include "schedule/stage/axes.h"

/* ---- Scalars ---- */

typedef struct scalars {
    rxj_map buffers;
    bool has_changed;
} scalars;

static rxj_expr *index_at_zero(rxj_context *c, rxj_expr *e, void *data) {
    scalars *s = data;
    if (e->kind != RXJ_LOAD || !rxj_get(&s->buffers, e->buffer) || e->args.count != 1 ||
        e->args.at[0]->kind != RXJ_VAR)
        return rxj_rewrite_args(c, e, index_at_zero, s);
    s->has_changed = true;
    return rxj_with_args(c, e, RXJ_EXPRS(rxj_number(c, e->args.at[0]->dtype, 0)));
}

static void rewrite_scalars(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    scalars *s = data;
    if (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_BLOCK_ALLOC &&
        stmt->buffer->shape.count == 1 && rxj_is_int(stmt->buffer->shape.at[0], 1))
        rxj_put(c, &s->buffers, stmt->buffer, stmt);
    struct rxj_stmt *copy = rxj_rewrite_bodies(c, stmt, rewrite_scalars, s);
    if (stmt->kind == RXJ_STORE)
        copy->value = index_at_zero(c, stmt->value, s);
    RXJ_PUSH(c, *out, copy);
}

struct rxj_kernel *rxj_index_scalars_at_zero(rxj_context *c, rxj_kernel *kernel) {
    scalars s = {0};
    struct rxj_kernel *copy = rxj_copy(c, kernel, sizeof *kernel);
    copy->body = rxj_rewrite_stmts(c, kernel->body, rewrite_scalars, &s);
    return s.has_changed ? copy : NULL;
}

/* ---- The merge ---- */

typedef struct merger {
    rxj_buffer *log_sums;
    rxj_vars blocks, threads; /* of the loops around */
    bool has_changed;
} merger;

/* Holds in one of the threads that store to `target`. NULL unless just their indices choose it. */
static rxj_expr *is_first_writer(rxj_context *c, const merger *m, rxj_expr *target) {
    rxj_var_set used = {.c = c};
    rxj_walk(target, rxj_collect_var, &used);
    if (rxj_axes_without(c, used.vars, rxj_concat_axes(c, m->blocks, m->threads)).count)
        return NULL;
    rxj_expr *is_first = NULL;
    rxj_vars others = rxj_axes_without(c, m->threads, used.vars);
    RXJ_EACH (thread, others) {
        rxj_expr *test = rxj_binary(c, RXJ_EQ, rxj_use(c, thread), rxj_number(c, thread->dtype, 0));
        is_first = is_first ? rxj_binary(c, RXJ_AND, is_first, test) : test;
    }
    return is_first;
}

static void order_stores(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    merger *m = data, inner = *m;
    rxj_expr *is_first = stmt->kind == RXJ_STORE && stmt->target->buffer == m->log_sums
                             ? is_first_writer(c, m, stmt->target)
                             : NULL;
    if (is_first) {
        RXJ_PUSH(c, *out, rxj_barrier(c, stmt->loc));
        rxj_push_all(c, out, rxj_when(c, is_first, rxj_one_stmt(c, stmt)));
        m->has_changed = true;
        return;
    }
    if (rxj_launch_dim(stmt) < RXJ_LAUNCH_DIMS) {
        rxj_vars *loops = rxj_launch_dim(stmt) < RXJ_GRID_DIMS ? &inner.blocks : &inner.threads;
        *loops = rxj_concat_axes(c, *loops, rxj_one_axis(c, stmt->var));
    }
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, order_stores, &inner));
    m->has_changed = inner.has_changed;
}

struct rxj_kernel *rxj_wait_before_merging(rxj_context *c, rxj_kernel *merge) {
    merger m = {merge->params.count > 1 ? merge->params.at[1].buffer : NULL};
    struct rxj_kernel *copy = rxj_copy(c, merge, sizeof *merge);
    copy->body = rxj_rewrite_stmts(c, merge->body, order_stores, &m);
    return m.has_changed ? copy : NULL;
}
