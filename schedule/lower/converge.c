/* Brings every thread of a block to each barrier and allreduce.
 *
 *   if p: a; barrier; b
 * becomes, if `p` differs between threads,
 *   if p: a
 *   barrier
 *   if p: b
 */
#include "schedule/lower/lowering.h"

enum { MAX_PADDED_ITERATIONS = 1024 };

rxj_stmts rxj_when(rxj_context *c, rxj_expr *condition, rxj_stmts body) {
    return body.count ? rxj_branch(c, condition, body, (rxj_stmts){0}) : body;
}

rxj_stmt *rxj_barrier(rxj_context *c, rxj_loc loc) {
    rxj_expr *call = rxj_apply(c, rxj_find_intrinsic("T.cuda.cta_sync"), RXJ_NO_EXPRS);
    return RXJ_STMT(c, RXJ_EVALUATE, .loc = loc, .value = rxj_at(c, loc, call));
}

void rxj_push_conjuncts(rxj_context *c, rxj_exprs *onto, rxj_expr *condition) {
    if (condition->kind != RXJ_AND) {
        RXJ_PUSH(c, *onto, condition);
        return;
    }
    RXJ_EACH (operand, condition->args)
        rxj_push_conjuncts(c, onto, operand);
}

static bool holds_exempt(rxj_stmts stmts, rxj_exemption *exempt, const void *data) {
    RXJ_EACH (stmt, stmts)
        if (exempt(stmt, data) || holds_exempt(stmt->body, exempt, data) ||
            holds_exempt(stmt->other, exempt, data))
            return true;
    return false;
}

/* What leaves a guard must still read, and may still fault, only where the guard held. */
static rxj_expr *only_if(rxj_context *c, rxj_expr *e, void *condition) {
    if (!rxj_contains(e, RXJ_LOAD) && !rxj_contains(e, RXJ_INTRINSIC))
        return e;
    return rxj_choose(c, RXJ_IF_THEN_ELSE, condition, e, rxj_number(c, e->dtype, 0));
}

static rxj_stmt *lift_out(rxj_context *c, rxj_expr *condition, rxj_stmt *stmt,
                          rxj_exemption *exempt, const void *data) {
    bool is_allreduce = rxj_is_allreduce(stmt);
    if (stmt->kind == RXJ_DECLARE || (exempt(stmt, data) && !is_allreduce))
        return stmt;
    struct rxj_stmt *lifted = is_allreduce
                                  ? rxj_copy(c, stmt, sizeof *stmt)
                                  : rxj_rewrite_operands(c, stmt, only_if, (void *)condition);
    if (is_allreduce || stmt->kind == RXJ_WHILE)
        lifted->value =
            rxj_choose(c, RXJ_IF_THEN_ELSE, condition, stmt->value, rxj_number(c, RXJ_BOOL, 0));
    lifted->body = rxj_guard_around(c, condition, stmt->body, exempt, data);
    lifted->other = rxj_guard_around(c, condition, stmt->other, exempt, data);
    return lifted;
}

rxj_stmts rxj_guard_around(rxj_context *c, rxj_expr *condition, rxj_stmts body,
                           rxj_exemption *exempt, const void *data) {
    rxj_stmts out = {0}, guarded = {0};
    for (size_t i = 0; i < body.count; i++) {
        rxj_stmt *stmt = body.at[i];
        bool binds = stmt->kind == RXJ_LET || stmt->kind == RXJ_DECLARE;
        if (!holds_exempt((rxj_stmts){body.at + i, binds ? body.count - i : 1, 0}, exempt, data)) {
            RXJ_PUSH(c, guarded, stmt);
            continue;
        }
        rxj_push_all(c, &out, rxj_when(c, condition, guarded));
        guarded = (rxj_stmts){0};
        RXJ_PUSH(c, out, lift_out(c, condition, stmt, exempt, data));
    }
    rxj_push_all(c, &out, rxj_when(c, condition, guarded));
    return out;
}

typedef struct converger {
    const rxj_lowering *l;
    rxj_map varying;
} converger;

static bool is_collective(rxj_stmt *stmt, const void *unused) {
    (void)unused;
    return rxj_is_collective(stmt);
}

static void converge(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data);

static void split_branch(rxj_context *c, rxj_stmt *branch, rxj_stmts *out, converger *v) {
    rxj_var *is_taken = rxj_new_var(c, "is_taken", RXJ_BOOL);
    rxj_expr *condition = rxj_use(c, is_taken);
    rxj_put(c, &v->varying, is_taken, is_taken);
    RXJ_PUSH(c, *out, rxj_let(c, is_taken, branch->value));
    rxj_stmts arms = rxj_guard_around(c, condition, branch->body, is_collective, NULL);
    rxj_push_all(c, &arms,
                 rxj_guard_around(c, rxj_not(c, condition), branch->other, is_collective, NULL));
    rxj_push_all(c, out, rxj_rewrite_stmts(c, arms, converge, v));
}

/* Every thread runs the most iterations that any can have, and idles through the spare ones. */
static rxj_stmt *pad_loop(const converger *v, rxj_stmt *loop) {
    rxj_context *c = v->l->c;
    int64_t most = loop->kind == RXJ_FOR ? rxj_bounds(loop->extent, NULL).high : INT64_MAX;
    if (most > MAX_PADDED_ITERATIONS || rxj_contains(loop->extent, RXJ_LOAD) ||
        rxj_jumps_out(loop->body))
        rxj_refuse_schedule(v->l->of, loop->loc,
                            "its threads wait for each other in this loop, but may not all run it "
                            "equally often");
    rxj_var *step = rxj_new_axis(c, "step", rxj_int(c, most));
    rxj_stmts body = rxj_one_stmt(c, rxj_let(c, loop->var, rxj_use(c, step)));
    rxj_push_all(c, &body, loop->body);
    return rxj_loop_over(c, step,
                         rxj_when(c, rxj_binary(c, RXJ_LT, rxj_use(c, step), loop->extent), body));
}

static void converge(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    converger *v = data;
    if (!rxj_any_stmt((rxj_stmts){&stmt, 1, 0}, rxj_is_collective)) {
        RXJ_PUSH(c, *out, stmt);
        return;
    }
    bool is_uneven = !rxj_is_collective(stmt) && rxj_diverges(&v->varying, stmt);
    if (is_uneven && stmt->kind == RXJ_IF)
        split_branch(c, stmt, out, v);
    else
        RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, is_uneven ? pad_loop(v, stmt) : stmt, converge, v));
}

rxj_stmts rxj_converge(rxj_lowering *l, rxj_stmts body) {
    rxj_vars threads = {0};
    for (size_t dim = RXJ_GRID_DIMS; dim < RXJ_LAUNCH_DIMS; dim++)
        if (rxj_spans(l, dim))
            RXJ_PUSH(l->c, threads, l->indices[dim]);
    converger v = {l, rxj_varying_with(l, body, threads, "local")};
    return threads.count ? rxj_rewrite_stmts(l->c, body, converge, &v) : body;
}
