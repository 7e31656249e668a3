/* Makes a vectorised loop one store of a vector, if all its accesses are contiguous or the same in
 * each lane. A GPU gains only from wide accesses, so any other such loop is left to be unrolled.
 *
 *   for l in T.vectorized(4): if i + l < n: b[i + l] = a[i + l]
 * becomes
 *   if i + 3 < n and ...: b[i:i + 4] = a[i:i + 4]
 *   else: the loop
 */
#include "schedule/lower/lowering.h"
#include "schedule/lower/vectorize.h"

enum { MAX_LANES = 16 };

static bool is_plain(rxj_expr *e, rxj_var *lane) {
    RXJ_EACH (arg, e->args)
        if (!is_plain(arg, lane) ||
            (e->kind == RXJ_LOAD && arg_at != &RXJ_LAST(e->args) && rxj_mentions(arg, lane)))
            return false;
    if (e->kind == RXJ_INTRINSIC && !rxj_is_intrinsic_with(e, RXJ_LANEWISE))
        return false;
    return e->dtype.lanes == 1 && rxj_is_number(e->dtype);
}

static bool is_contiguous(rxj_expr *vector) {
    rxj_expr *last = RXJ_LAST(vector->args);
    return last->kind == RXJ_RAMP && rxj_is_int(last->args.at[1], 1);
}

/* NULL if it is not worth it, or if a lane may read what another writes. */
static rxj_stmt *vector_store(rxj_context *c, rxj_stmt *store, rxj_var *lane) {
    rxj_expr *both = rxj_tuple(c, RXJ_EXPRS(store->target, store->value));
    if (!is_plain(store->target, lane) || !is_plain(store->value, lane))
        return NULL;
    rxj_exprs loads = rxj_loads_in(c, both);
    RXJ_EACH (load, loads)
        if (load->buffer->data == store->target->buffer->data &&
            rxj_compare(load, store->target) != 0)
            return NULL;
    rxj_expr *target = rxj_vectorize(c, store->target, (rxj_lanes){.lane = lane});
    rxj_expr *value = rxj_vectorize(c, store->value, (rxj_lanes){.lane = lane});
    bool reaches_memory = false;
    loads = rxj_loads_in(c, rxj_tuple(c, RXJ_EXPRS(target, value)));
    RXJ_EACH (load, loads) {
        if (load->dtype.lanes > 1 && !is_contiguous(load))
            return NULL;
        reaches_memory |= load->dtype.lanes > 1 && !rxj_is_local(load->buffer);
    }
    return reaches_memory && target->dtype.lanes > 1 ? rxj_store(c, target, value) : NULL;
}

static rxj_expr *in_all_lanes(rxj_context *c, rxj_expr *condition, rxj_var *lane) {
    rxj_expr *all = rxj_number(c, RXJ_BOOL, 1);
    for (int64_t i = 0; i < lane->extent->integer; i++)
        all = rxj_binary(c, RXJ_AND, all, rxj_replace(c, condition, lane, rxj_int(c, i)));
    return all;
}

static rxj_stmts vectorize_loop(rxj_context *c, rxj_stmt *loop) {
    rxj_stmts as_loop = rxj_one_stmt(c, loop);
    rxj_expr *condition = rxj_number(c, RXJ_BOOL, 1);
    rxj_stmt *inner = loop;
    while (inner->body.count == 1 && !inner->other.count) {
        inner = inner->body.at[0];
        if (inner->kind != RXJ_IF || rxj_contains(inner->value, RXJ_LOAD) ||
            !is_plain(inner->value, loop->var))
            break;
        condition = rxj_binary(c, RXJ_AND, condition, inner->value);
    }
    rxj_stmt *store = inner->kind == RXJ_STORE ? vector_store(c, inner, loop->var) : NULL;
    if (!store)
        return as_loop;
    if (!rxj_mentions(condition, loop->var))
        return rxj_when(c, condition, rxj_one_stmt(c, store));
    struct rxj_stmt *ragged = rxj_copy(c, loop, sizeof *loop);
    ragged->flavor = RXJ_UNROLLED;
    return rxj_branch(c, in_all_lanes(c, condition, loop->var), rxj_one_stmt(c, store),
                      rxj_one_stmt(c, ragged));
}

static void vectorize(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *unused) {
    stmt = rxj_rewrite_bodies(c, stmt, vectorize, unused);
    bool is_vector = stmt->kind == RXJ_FOR && stmt->flavor == RXJ_VECTORIZED &&
                     stmt->extent->kind == RXJ_INT && stmt->extent->integer > 1 &&
                     stmt->extent->integer <= MAX_LANES;
    rxj_push_all(c, out, is_vector ? vectorize_loop(c, stmt) : rxj_one_stmt(c, stmt));
}

rxj_stmts rxj_vectorize_loops(rxj_lowering *l, rxj_stmts body) {
    return rxj_rewrite_stmts(l->c, body, vectorize, NULL);
}
