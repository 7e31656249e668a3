/* Works out, from the update that a reduction's block makes, how two partial results combine.
 *
 * Each target is either combined with a term by an associative operation, or selects between
 * itself and a term, by a condition on the targets and the terms, as in an argmax. */
#include "schedule/lower/lowering.h"
#include "schedule/stage/stage.h"

enum { MAX_UPDATE_NODES = 4096 };

void rxj_extend_reducer(rxj_context *c, rxj_comm_reducer *reducer, rxj_expr *identity) {
    RXJ_PUSH(c, reducer->left, rxj_new_var(c, "left", identity->dtype));
    RXJ_PUSH(c, reducer->right, rxj_new_var(c, "right", identity->dtype));
    RXJ_PUSH(c, reducer->identities, identity);
}

static rxj_expr *held(rxj_context *c, const char *name, rxj_expr *value, rxj_stmts *out) {
    rxj_var *var = rxj_new_var(c, name, value->dtype);
    RXJ_PUSH(c, *out, rxj_let(c, var, value));
    return rxj_use(c, var);
}

rxj_stmts rxj_fold_into(rxj_context *c, const rxj_comm_reducer *reducer, rxj_exprs totals,
                        rxj_exprs terms) {
    rxj_stmts out = {0};
    rxj_map values = {0};
    for (size_t i = 0; i < totals.count; i++) {
        rxj_put(c, &values, reducer->left.at[i], held(c, "so_far", totals.at[i], &out));
        rxj_put(c, &values, reducer->right.at[i], held(c, "term", terms.at[i], &out));
    }
    for (size_t i = 0; i < totals.count; i++)
        RXJ_PUSH(c, out,
                 rxj_store(c, totals.at[i], rxj_substitute(c, reducer->results.at[i], &values)));
    return out;
}

static _Noreturn void refuse(const rxj_lowering *l, rxj_loc loc) {
    rxj_refuse_schedule(l->of, loc,
                        "this is reduced across threads, but is no sum, product, minimum, maximum, "
                        "logical operation or selection from constant initial values");
}

static bool reads_any(rxj_expr *e, rxj_exprs targets) {
    RXJ_EACH (arg, e->args)
        if (reads_any(arg, targets))
            return true;
    RXJ_EACH (target, targets)
        if (rxj_compare(e, target) == 0)
            return true;
    return false;
}

/* The block's stores, in terms of the targets as they were before it. */
static rxj_stmts read_stores(const rxj_lowering *l, rxj_stmt *block, rxj_update *u) {
    rxj_context *c = l->c;
    rxj_stmts stores = {0};
    rxj_exprs stored = {0};
    rxj_map inlined = {0};
    RXJ_EACH (stmt, block->body)
        if (stmt->kind == RXJ_STORE)
            RXJ_PUSH(c, u->targets, stmt->target);
    RXJ_EACH (stmt, block->body) {
        if (stmt->kind != RXJ_LET && stmt->kind != RXJ_STORE)
            refuse(l, stmt->loc);
        rxj_expr *value = rxj_substitute(c, stmt->value, &inlined);
        if (rxj_node_count(value) > MAX_UPDATE_NODES || reads_any(stmt->value, stored))
            refuse(l, stmt->loc);
        if (stmt->kind == RXJ_LET && reads_any(value, u->targets))
            rxj_put(c, &inlined, stmt->var, value);
        else if (stmt->kind == RXJ_LET)
            RXJ_PUSH(c, u->lets, stmt);
        if (stmt->kind == RXJ_STORE) {
            RXJ_PUSH(c, stores, rxj_store(c, stmt->target, value));
            RXJ_PUSH(c, stored, stmt->target);
        }
    }
    return stores;
}

/* Without an init, the reduction goes on from what the target holds. */
static rxj_expr *start_of(rxj_stmt *block, rxj_expr *target) {
    RXJ_EACH (init, block->other)
        if (init->kind == RXJ_STORE && rxj_compare(init->target, target) == 0)
            return init->value;
    return target;
}

/* NULL unless `e` is an associative operation. */
static rxj_expr *identity_of(rxj_context *c, rxj_expr *e) {
    if (rxj_kind_is(e->kind, RXJ_ASSOCIATIVE))
        return rxj_identity(c, e->kind, e->dtype);
    if (rxj_is_intrinsic(e, RXJ_BIT_OR) || rxj_is_intrinsic(e, RXJ_BIT_XOR))
        return rxj_number(c, e->dtype, 0);
    return rxj_is_intrinsic(e, RXJ_BIT_AND) ? rxj_number(c, e->dtype, -1) : NULL;
}

static bool is_selection(rxj_expr *e) {
    return e->kind == RXJ_SELECT || e->kind == RXJ_IF_THEN_ELSE;
}

static bool is_closed(rxj_context *c, rxj_expr *e, const rxj_comm_reducer *reducer) {
    for (size_t i = 0; i < reducer->left.count; i++) {
        e = rxj_replace(c, e, reducer->left.at[i], reducer->identities.at[i]);
        e = rxj_replace(c, e, reducer->right.at[i], reducer->identities.at[i]);
    }
    return !rxj_contains(e, RXJ_VAR) && !rxj_contains(e, RXJ_LOAD);
}

/* Selecting the start again changes nothing, so it serves a selection as its identity. */
static void read_member(const rxj_lowering *l, rxj_stmt *block, rxj_update *u, rxj_stmt *store) {
    rxj_context *c = l->c;
    size_t i = u->terms.count;
    rxj_expr *target = store->target, *value = store->value, *start = start_of(block, target);
    rxj_expr *identity = is_selection(value) ? start : identity_of(c, value);
    if (!identity || !is_closed(c, identity, &u->reducer))
        refuse(l, store->loc);
    rxj_exprs args = rxj_copy_exprs(c, value->args);
    rxj_expr **pair = args.at + args.count - 2;
    bool is_second = rxj_compare(pair[1], target) == 0;
    if (rxj_compare(pair[is_second], target) != 0 || reads_any(pair[!is_second], u->targets))
        refuse(l, store->loc);
    RXJ_PUSH(c, u->starts, start);
    RXJ_PUSH(c, u->terms, pair[!is_second]);
    rxj_extend_reducer(c, &u->reducer, identity);
    pair[is_second] = rxj_use(c, u->reducer.left.at[i]);
    pair[!is_second] = rxj_use(c, u->reducer.right.at[i]);
    RXJ_PUSH(c, u->reducer.results, rxj_with_args(c, value, args));
}

/* A selection's condition may only compare the targets and the terms. */
static rxj_expr *over_operands(rxj_context *c, rxj_expr *e, void *update) {
    const rxj_update *u = update;
    for (size_t i = 0; i < u->targets.count; i++) {
        if (rxj_compare(e, u->targets.at[i]) == 0)
            return rxj_use(c, u->reducer.left.at[i]);
        if (rxj_compare(e, u->terms.at[i]) == 0)
            return rxj_use(c, u->reducer.right.at[i]);
    }
    return rxj_rewrite_args(c, e, over_operands, update);
}

rxj_update rxj_read_update(const rxj_lowering *l, rxj_stmt *block) {
    rxj_update u = {0};
    rxj_stmts stores = read_stores(l, block, &u);
    size_t started = 0;
    RXJ_EACH (store, stores) {
        read_member(l, block, &u, store);
        started += RXJ_LAST(u.starts) != store->target;
    }
    if (!stores.count || started != block->other.count)
        refuse(l, block->loc);
    for (size_t i = 0; i < stores.count; i++) {
        u.reducer.results.at[i] = over_operands(l->c, u.reducer.results.at[i], &u);
        if (!is_closed(l->c, u.reducer.results.at[i], &u.reducer))
            refuse(l, block->loc);
    }
    return u;
}
