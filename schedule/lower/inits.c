/* Moves what only a loop's first iteration does in front of the loop, so that a reduction neither
 * tests for its start in each iteration, nor loads a sum that it has not begun.
 *
 *   for k in range(n): if k == 0: out[i] = 0; out[i] += a[i, k]
 * becomes
 *   if n > 0: out[i] = 0
 *   for k in range(n): out[i] += a[i, k]
 */
#include "schedule/lower/lowering.h"

static bool is_init(rxj_context *c, rxj_stmt *stmt, rxj_var *axis) {
    if (stmt->kind != RXJ_IF || stmt->other.count || rxj_contains(stmt->value, RXJ_LOAD) ||
        rxj_contains(stmt->value, RXJ_INTRINSIC))
        return false;
    RXJ_EACH (store, stmt->body)
        if (store->kind != RXJ_STORE || rxj_mentions(store->target, axis) ||
            rxj_mentions(store->value, axis))
            return false;
    rxj_expr *later =
        rxj_replace(c, stmt->value, axis, rxj_add(c, rxj_use(c, axis), rxj_int(c, 1)));
    return rxj_is_int(rxj_simplify(c, later), 0);
}

static void hoist(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *unused) {
    struct rxj_stmt *loop = rxj_rewrite_bodies(c, stmt, hoist, unused);
    bool is_serial = loop->kind == RXJ_FOR && !rxj_is_thread_loop(loop);
    if (is_serial && loop->body.count > 1 && is_init(c, loop->body.at[0], loop->var)) {
        rxj_stmt *init = loop->body.at[0];
        rxj_expr *runs = rxj_binary(c, RXJ_AND, rxj_binary(c, RXJ_GT, loop->extent, rxj_int(c, 0)),
                                    rxj_replace(c, init->value, loop->var, rxj_int(c, 0)));
        rxj_push_all(c, out, rxj_when(c, rxj_simplify(c, runs), init->body));
        loop->body = (rxj_stmts){loop->body.at + 1, loop->body.count - 1, 0};
    }
    RXJ_PUSH(c, *out, loop);
}

rxj_stmts rxj_hoist_inits(rxj_context *c, rxj_stmts body) {
    return rxj_rewrite_stmts(c, body, hoist, NULL);
}
