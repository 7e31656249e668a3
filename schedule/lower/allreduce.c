/* Spells out allreduces.
 *
 * Neighbouring lanes that share a result combine by shuffles, in teams of a power of two. If a
 * result takes several teams, each leaves its part in shared memory; a tree halves those parts
 * until they are few, and every thread combines the rest. Parts meet in the order of the threads,
 * and all threads get the very same result. */
#include "schedule/lower/lowering.h"
#include "schedule/lower/serial.h"

enum { FEW_PARTS = 32 };

struct rxj_stmt *rxj_new_allreduce(rxj_lowering *l, rxj_loc loc, rxj_allreduce *allreduce,
                                   rxj_exprs terms) {
    rxj_context *c = l->c;
    RXJ_EACH (identity, allreduce->reducer.identities)
        RXJ_PUSH(c, allreduce->results, rxj_new_var(c, "total", identity->dtype));
    rxj_put(c, &l->allreduces, allreduce->results.at[0], allreduce);
    return RXJ_NEW(c, struct rxj_stmt, RXJ_ATTR, .loc = loc, .var = allreduce->results.at[0],
                   .value = rxj_number(c, RXJ_BOOL, 1), .target = rxj_tuple(c, terms));
}

rxj_stmts rxj_write_result(rxj_context *c, const rxj_allreduce *allreduce, rxj_expr *target,
                           rxj_expr *value) {
    rxj_stmts write = rxj_one_stmt(c, rxj_store(c, target, value));
    for (size_t dim = 0; !rxj_is_local(target->buffer) && dim < RXJ_LAUNCH_DIMS; dim++)
        if (allreduce->dims[dim])
            write = rxj_thread_loop(c, dim, rxj_new_axis(c, "first", rxj_int(c, 1)), write);
    return write;
}

/* A thread's position among `count`. */
typedef struct rank {
    rxj_expr *index, *count;
} rank;

typedef struct expander {
    rxj_context *c;
    const rxj_comm_reducer *reducer;
    rank thread;  /* in the block */
    rank member;  /* among those that share its result */
    rank group;   /* which of the block's results that is */
    int64_t team; /* how many lanes combine by shuffles */
    rxj_exprs sums;
    rxj_stmts *out;
} expander;

static rank widened(rxj_context *c, rank r, rxj_var *axis) {
    return (rank){rxj_add(c, r.index, rxj_mul(c, rxj_use(c, axis), r.count)),
                  rxj_mul(c, r.count, axis->extent)};
}

static void rank_threads(expander *x, const rxj_lowering *l, const rxj_allreduce *allreduce) {
    rxj_context *c = x->c;
    int64_t neighbours = 1;
    x->thread = x->member = x->group = (rank){rxj_int(c, 0), rxj_int(c, 1)};
    for (size_t dim = RXJ_GRID_DIMS; dim < RXJ_LAUNCH_DIMS; dim++) {
        if (!rxj_spans(l, dim))
            continue;
        rank *part = allreduce->dims[dim] ? &x->member : &x->group;
        *part = widened(c, *part, l->indices[dim]);
        x->thread = widened(c, x->thread, l->indices[dim]);
        if (rxj_is_int(x->group.count, 1) && x->member.count->kind == RXJ_INT)
            neighbours = x->member.count->integer;
    }
    x->team = rxj_min(neighbours & -neighbours, RXJ_WARP_THREADS);
}

static rxj_expr *by(const expander *x, rxj_expr_kind kind, rxj_expr *a, int64_t b) {
    return rxj_simplify_index(x->c, rxj_binary(x->c, kind, a, rxj_int(x->c, b)));
}

static rxj_expr *is_multiple(const expander *x, rxj_expr *a, int64_t b) {
    return rxj_binary(x->c, RXJ_EQ, by(x, RXJ_FLOOR_MOD, a, b), rxj_int(x->c, 0));
}

static rxj_exprs declare_tuple(const expander *x, const char *name, const char *scope,
                               rxj_exprs shape, rxj_exprs at) {
    rxj_exprs elements = {0};
    RXJ_EACH (identity, x->reducer->identities) {
        struct rxj_buffer *buffer = rxj_new_buffer(x->c, name, identity->dtype, shape);
        buffer->scope = scope;
        RXJ_PUSH(x->c, *x->out, rxj_declare(x->c, RXJ_ALLOC, buffer));
        RXJ_PUSH(x->c, elements, rxj_load(x->c, buffer, at));
    }
    return elements;
}

/* ---- Within a team ---- */

/* The lanes that this thread's warp has: a block's last warp may be short. */
static rxj_expr *warp_mask(const expander *x) {
    rxj_context *c = x->c;
    rxj_expr *all = rxj_number(c, RXJ_UINT32, -1);
    if (rxj_is_int(by(x, RXJ_FLOOR_MOD, x->thread.count, RXJ_WARP_THREADS), 0))
        return all;
    rxj_expr *first =
        rxj_sub(c, x->thread.index, by(x, RXJ_FLOOR_MOD, x->thread.index, RXJ_WARP_THREADS));
    rxj_expr *lanes =
        rxj_cast(c, RXJ_UINT32, rxj_simplify_index(c, rxj_sub(c, x->thread.count, first)));
    rxj_expr *absent = rxj_apply(c, rxj_find_intrinsic("T.shift_left"), RXJ_EXPRS(all, lanes));
    return rxj_apply(c, rxj_find_intrinsic("T.bitwise_not"), RXJ_EXPRS(absent));
}

static rxj_exprs shuffled(const expander *x, const char *intrinsic, int64_t lane) {
    rxj_context *c = x->c;
    rxj_exprs values = {0};
    RXJ_EACH (sum, x->sums)
        RXJ_PUSH(c, values,
                 rxj_apply(c, rxj_find_intrinsic(intrinsic),
                           RXJ_EXPRS(warp_mask(x), sum, rxj_number(c, RXJ_INT32, lane),
                                     rxj_number(c, RXJ_INT32, x->team),
                                     rxj_number(c, RXJ_INT32, RXJ_WARP_THREADS))));
    return values;
}

/* Only a team's first lane ends with its whole sum. */
static void combine_lanes(const expander *x) {
    for (int64_t distance = 1; distance < x->team; distance *= 2)
        rxj_push_all(x->c, x->out,
                     rxj_fold_into(x->c, x->reducer, x->sums,
                                   shuffled(x, "T.tvm_warp_shuffle_down", distance)));
}

/* ---- Between teams ---- */

static rxj_exprs slots_at(const expander *x, rxj_exprs slots, rxj_expr *part) {
    rxj_context *c = x->c;
    rxj_expr *index =
        rxj_simplify_index(c, rxj_add(c, rxj_mul(c, part, x->group.count), x->group.index));
    rxj_exprs moved = {0};
    RXJ_EACH (slot, slots)
        RXJ_PUSH(c, moved, rxj_load(c, slot->buffer, RXJ_EXPRS(index)));
    return moved;
}

static void run_then_wait(const expander *x, rxj_expr *condition, rxj_stmts stmts) {
    rxj_push_all(x->c, x->out, rxj_when(x->c, rxj_simplify(x->c, condition), stmts));
    RXJ_PUSH(x->c, *x->out, rxj_barrier(x->c, 0));
}

static int64_t at_most_a_block(rxj_expr *count) {
    return rxj_min(rxj_bounds(count, NULL).high, RXJ_MAX_BLOCK_THREADS);
}

/* `is_repeated` if the slots may still be read from the last time. */
static void combine_teams(const expander *x, rxj_exprs totals, bool is_repeated) {
    rxj_context *c = x->c;
    rxj_expr *part = by(x, RXJ_FLOOR_DIV, x->member.index, x->team);
    rxj_expr *parts = by(x, RXJ_FLOOR_DIV, x->member.count, x->team), *zero = rxj_int(c, 0);
    rxj_expr *teams = rxj_int(c, at_most_a_block(x->thread.count) / x->team);
    rxj_exprs slots = declare_tuple(x, "parts", "shared", RXJ_EXPRS(teams), RXJ_EXPRS(zero));
    rxj_exprs own = slots_at(x, slots, part);
    if (is_repeated)
        RXJ_PUSH(c, *x->out, rxj_barrier(c, 0));
    run_then_wait(x, is_multiple(x, x->member.index, x->team), rxj_store_all(c, own, x->sums));
    int64_t stride = 1;
    for (; at_most_a_block(parts) > FEW_PARTS * stride; stride *= 2) {
        rxj_expr *other = by(x, RXJ_ADD, part, stride);
        run_then_wait(x,
                      rxj_binary(c, RXJ_AND, is_multiple(x, x->member.index, 2 * stride * x->team),
                                 rxj_binary(c, RXJ_LT, other, parts)),
                      rxj_fold_into(c, x->reducer, own, slots_at(x, slots, other)));
    }
    rxj_var *next = rxj_new_axis(c, "part", by(x, RXJ_FLOOR_DIV, by(x, RXJ_SUB, parts, 1), stride));
    rxj_exprs rest =
        slots_at(x, slots, by(x, RXJ_MUL, by(x, RXJ_ADD, rxj_use(c, next), 1), stride));
    rxj_push_all(c, x->out, rxj_store_all(c, totals, slots_at(x, slots, zero)));
    RXJ_PUSH(c, *x->out, rxj_loop_over(c, next, rxj_fold_into(c, x->reducer, totals, rest)));
}

typedef struct walker {
    const rxj_lowering *l;
    bool is_repeated;
} walker;

static void expand_one(const walker *w, rxj_stmt *stmt, rxj_stmts *out) {
    rxj_context *c = w->l->c;
    const rxj_allreduce *allreduce = rxj_get(&w->l->allreduces, stmt->var);
    expander x = {c, &allreduce->reducer, .out = out};
    rank_threads(&x, w->l, allreduce);
    x.sums = declare_tuple(&x, "sum", "local", RXJ_NO_EXPRS, RXJ_NO_EXPRS);
    rxj_push_all(c, out,
                 rxj_branch(c, stmt->value, rxj_store_all(c, x.sums, stmt->target->args),
                            rxj_store_all(c, x.sums, x.reducer->identities)));
    combine_lanes(&x);
    rxj_exprs totals = x.sums;
    if (!rxj_is_int(x.member.count, x.team)) {
        totals = declare_tuple(&x, "whole", "local", RXJ_NO_EXPRS, RXJ_NO_EXPRS);
        combine_teams(&x, totals, w->is_repeated);
    } else if (x.team > 1) {
        totals = shuffled(&x, "T.tvm_warp_shuffle", 0);
    }
    for (size_t i = 0; i < totals.count; i++)
        RXJ_PUSH(c, *out, rxj_let(c, allreduce->results.at[i], totals.at[i]));
}

static void expand(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    walker inside = *(walker *)data;
    inside.is_repeated |= rxj_repeats(stmt);
    if (rxj_is_allreduce(stmt)) {
        expand_one(&inside, stmt, out);
        rxj_push_all(c, out, rxj_rewrite_stmts(c, stmt->body, expand, &inside));
    } else {
        RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, expand, &inside));
    }
}

rxj_stmts rxj_expand_allreduces(rxj_lowering *l, rxj_stmts body) {
    return rxj_rewrite_stmts(l->c, body, expand, &(walker){l, false});
}
