/*   for block < m: for thread < 256: A
 *   for block < n: for thread < 256: B
 * becomes
 *   for block < m + n: for thread < 256:
 *       if block < m: A
 *       else: B, for block - m
 *
 * A block runs only one arm, so their barriers stay, and their shared buffers overlap. */
#include "schedule/lower/side_by_side.h"

#include "schedule/lower/loops.h"
#include "schedule/lower/lowering.h"

enum { MAX_SHARED_BYTES = 48 << 10 };

/* ---- Copies ---- */

static rxj_expr *substituted(rxj_context *c, rxj_expr *e, void *values) {
    return rxj_substitute(c, e, values);
}

static rxj_var *clone_var(rxj_context *c, rxj_var *var, rxj_map *values) {
    struct rxj_var *copy = rxj_new_var(c, var->name, var->dtype);
    copy->loc = var->loc;
    copy->is_size = var->is_size;
    copy->extent = rxj_substitute(c, var->extent, values);
    rxj_put(c, values, var, rxj_use(c, copy));
    return copy;
}

static rxj_buffer *clone_view(rxj_context *c, rxj_buffer *buffer, rxj_map *values) {
    struct rxj_buffer *copy = rxj_copy(c, buffer, sizeof *buffer);
    copy->shape = rxj_substitute_all(c, buffer->shape, values);
    copy->strides = rxj_substitute_all(c, buffer->strides, values);
    copy->offset = rxj_substitute(c, buffer->offset, values);
    copy->data = rxj_substitute(c, rxj_use(c, buffer->data), values)->var;
    rxj_put(c, values, buffer, copy);
    return copy;
}

rxj_buffer *rxj_clone_param(rxj_context *c, rxj_buffer *buffer, rxj_map *values) {
    clone_var(c, buffer->data, values);
    return clone_view(c, buffer, values);
}

static void clone(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *values) {
    struct rxj_stmt *copy = rxj_rewrite_operands(c, stmt, substituted, values);
    if (stmt->var)
        copy->var = clone_var(c, stmt->var, values);
    if (stmt->buffer)
        copy->buffer =
            (stmt->flavor == RXJ_VIEW ? clone_view : rxj_clone_param)(c, stmt->buffer, values);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, copy, clone, values));
}

rxj_stmts rxj_clone_stmts(rxj_context *c, rxj_stmts stmts, rxj_map *values) {
    return rxj_rewrite_stmts(c, stmts, clone, values);
}

/* ---- Shared memory ---- */

typedef struct slot {
    DLDataType dtype;
    int64_t count;
    rxj_var *data;
    bool is_taken; /* by the present arm */
} slot;

typedef struct pool {
    RXJ_VEC(slot) slots;
    rxj_map values;
    bool has_failed;
} pool;

static slot *take_slot(rxj_context *c, pool *p, DLDataType dtype) {
    for (size_t i = 0; i < p->slots.count; i++)
        if (!p->slots.at[i].is_taken && rxj_dtype_equal(p->slots.at[i].dtype, dtype))
            return &p->slots.at[i];
    RXJ_PUSH(c, p->slots, {dtype, 0, rxj_new_var(c, "shared", RXJ_HANDLE)});
    return &RXJ_LAST(p->slots);
}

static void move_to_pool(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    pool *p = data;
    struct rxj_stmt *copy = rxj_rewrite_operands(c, stmt, substituted, &p->values);
    if (rxj_is_allocation(stmt) && rxj_is_shared(stmt->buffer)) {
        rxj_expr *count = rxj_product(c, stmt->buffer->shape);
        slot *s = take_slot(c, p, stmt->buffer->dtype);
        p->has_failed |= count->kind != RXJ_INT;
        s->count = rxj_max(s->count, count->kind == RXJ_INT ? count->integer : 0);
        s->is_taken = true;
        rxj_put(c, &p->values, stmt->buffer->data, rxj_use(c, s->data));
        copy->flavor = RXJ_VIEW;
    }
    if (stmt->buffer && copy->flavor == RXJ_VIEW)
        copy->buffer = clone_view(c, stmt->buffer, &p->values);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, copy, move_to_pool, p));
}

static rxj_stmts in_pool(rxj_context *c, pool *p, rxj_stmts arm) {
    for (size_t i = 0; i < p->slots.count; i++)
        p->slots.at[i].is_taken = false;
    return rxj_rewrite_stmts(c, arm, move_to_pool, p);
}

static bool declare_pool(rxj_context *c, const pool *p, rxj_stmts *out) {
    int64_t bytes = 0;
    RXJ_EACH (s, p->slots) {
        struct rxj_buffer *buffer =
            rxj_new_buffer(c, "shared", s.dtype, RXJ_EXPRS(rxj_int(c, s.count)));
        buffer->scope = "shared";
        buffer->data = s.data;
        RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, buffer));
        bytes += rxj_round_up(s.count * rxj_dtype_bytes(s.dtype), RXJ_WARP_THREADS);
    }
    return !p->has_failed && bytes <= MAX_SHARED_BYTES;
}

/* ---- Launches ---- */

typedef struct launch {
    rxj_vars grid, block; /* with x last */
    rxj_expr *blocks, *threads, *attrs;
    rxj_stmts body;
    bool is_collective;
} launch;

static launch read_launch(rxj_context *c, rxj_stmt *nest) {
    rxj_var *indices[RXJ_LAUNCH_DIMS] = {0};
    launch l = {.attrs = nest->attrs, .body = rxj_one_stmt(c, nest)};
    for (; l.body.count == 1 && rxj_is_thread_loop(l.body.at[0]); l.body = l.body.at[0]->body)
        indices[rxj_launch_dim(l.body.at[0])] = l.body.at[0]->var;
    rxj_exprs counts = {0};
    for (size_t dim = RXJ_LAUNCH_DIMS; dim-- > 0;) {
        if (indices[dim])
            RXJ_PUSH(c, *(dim < RXJ_GRID_DIMS ? &l.grid : &l.block), indices[dim]);
        if (indices[dim] && dim < RXJ_GRID_DIMS)
            RXJ_PUSH(c, counts, rxj_binary(c, RXJ_MAX, indices[dim]->extent, rxj_int(c, 0)));
    }
    l.blocks = rxj_simplify_index(c, rxj_product(c, counts));
    l.threads = rxj_count_of(c, l.block);
    l.is_collective = rxj_any_calls_with(l.body, RXJ_COLLECTIVE);
    return l;
}

/* Tiles of matrices take long enough to make a launch's own cost small. Threads that wait for each
 * other must all be there, and go on after a fault, where others return. */
static bool can_share(const launch *a, const launch *b) {
    return a->threads->kind == RXJ_INT && b->threads->kind == RXJ_INT &&
           a->is_collective == b->is_collective &&
           (!a->is_collective || a->threads->integer == b->threads->integer) &&
           !rxj_any_calls_with(a->body, RXJ_ON_MATRICES) &&
           !rxj_any_calls_with(b->body, RXJ_ON_MATRICES);
}

static rxj_stmts with_digits(rxj_context *c, rxj_vars digits, const char *name, rxj_expr *index,
                             rxj_stmts body) {
    rxj_var *whole = rxj_new_axis(c, name, rxj_count_of(c, digits));
    rxj_stmts all = rxj_one_stmt(c, rxj_let(c, whole, index));
    rxj_push_all(c, &all, rxj_let_delinearized(c, digits, rxj_use(c, whole), body));
    return all;
}

static rxj_stmts arm_of(rxj_context *c, pool *p, const launch *l, rxj_expr *block,
                        rxj_expr *thread) {
    rxj_stmts body = with_digits(c, l->block, "thread", thread, in_pool(c, p, l->body));
    return rxj_when(c, rxj_simplify(c, rxj_binary(c, RXJ_LT, thread, l->threads)),
                    with_digits(c, l->grid, "block", block, body));
}

static bool share_launch(rxj_context *c, rxj_stmt *first, rxj_stmt *second, rxj_stmts *out) {
    launch a = read_launch(c, first), b = read_launch(c, second);
    if (!can_share(&a, &b))
        return false;
    rxj_var *blocks =
                rxj_new_axis(c, "block", rxj_simplify_index(c, rxj_add(c, a.blocks, b.blocks))),
            *threads = rxj_new_axis(c, "thread",
                                    rxj_int(c, rxj_max(a.threads->integer, b.threads->integer)));
    rxj_expr *block = rxj_use(c, blocks), *thread = rxj_use(c, threads);
    pool p = {0};
    rxj_stmts body = {0}, then = arm_of(c, &p, &a, block, thread),
              otherwise = arm_of(c, &p, &b, rxj_sub(c, block, a.blocks), thread);
    if (!declare_pool(c, &p, &body))
        return false;
    rxj_push_all(c, &body, rxj_branch(c, rxj_binary(c, RXJ_LT, block, a.blocks), then, otherwise));
    struct rxj_stmt *nest = (struct rxj_stmt *)rxj_thread_loop(
                                c, 0, blocks, rxj_thread_loop(c, RXJ_GRID_DIMS, threads, body))
                                .at[0];
    nest->attrs = b.attrs ? a.attrs : NULL;
    RXJ_PUSH(c, *out, nest);
    return true;
}

/* ---- The host's part ---- */

/* Whether all but the last only declare, or check sizes. */
static bool launches_last(rxj_context *c, rxj_stmts stmts) {
    for (size_t i = 0; i + 1 < stmts.count; i++)
        if (rxj_any_stmt(rxj_one_stmt(c, stmts.at[i]), rxj_is_thread_loop) ||
            rxj_any_calls(rxj_one_stmt(c, stmts.at[i]), RXJ_LIBRARY_MATMUL))
            return false;
    return stmts.count > 0;
}

static bool share_variants(rxj_context *c, rxj_stmt *a, rxj_stmt *b, rxj_stmts *out) {
    rxj_stmts then = {0}, otherwise = {0};
    if (a->kind != RXJ_IF || b->kind != RXJ_IF || rxj_calls_with(a->value, RXJ_IMPURE) ||
        rxj_compare(a->value, b->value) != 0 || !rxj_run_side_by_side(c, a->body, b->body, &then))
        return false;
    if (!rxj_run_side_by_side(c, a->other, b->other, &otherwise)) {
        rxj_push_all(c, &otherwise, a->other);
        rxj_push_all(c, &otherwise, b->other);
    }
    rxj_push_all(c, out, rxj_branch(c, a->value, then, otherwise));
    return true;
}

bool rxj_run_side_by_side(rxj_context *c, rxj_stmts a, rxj_stmts b, rxj_stmts *out) {
    if (!launches_last(c, a) || !launches_last(c, b))
        return false;
    rxj_stmts all = {0};
    rxj_stmt *first = RXJ_LAST(a), *second = RXJ_LAST(b);
    rxj_push_all(c, &all, (rxj_stmts){a.at, a.count - 1, 0});
    rxj_push_all(c, &all, (rxj_stmts){b.at, b.count - 1, 0});
    bool are_launches = rxj_is_thread_loop(first) && rxj_is_thread_loop(second);
    if (!(are_launches ? share_launch : share_variants)(c, first, second, &all))
        return false;
    *out = all;
    return true;
}
