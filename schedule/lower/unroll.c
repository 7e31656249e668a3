/* Decides which loops are unrolled: those that ask for it, those that are short enough for a
 * pragma around them, and short ones that would keep a local buffer out of registers. Any other
 * becomes serial, and no loop keeps its annotations. */
#include "schedule/lower/lowering.h"

#define PRAGMA "pragma_auto_unroll_max_step"

/* Past this, unrolling would only slow compiling down. */
enum { MAX_STEPS = 4096, MAX_STEPS_FOR_REGISTERS = 256 };

rxj_stmts rxj_under_pragma(rxj_context *c, rxj_expr *attrs, rxj_stmts body) {
    if (!rxj_attr(attrs, PRAGMA) || rxj_jumps_out(body))
        return body;
    struct rxj_stmt *once = rxj_loop_over(c, rxj_new_axis(c, "once", rxj_int(c, 1)), body);
    once->attrs = attrs;
    return rxj_one_stmt(c, once);
}

/* How many statements `stmts` would be if all their loops were unrolled. */
static int64_t steps_of(rxj_stmts stmts) {
    int64_t steps = 0;
    RXJ_EACH (stmt, stmts) {
        int64_t times = stmt->kind == RXJ_WHILE ? MAX_STEPS + 1 : 1;
        if (stmt->kind == RXJ_FOR)
            times =
                stmt->extent->kind == RXJ_INT ? rxj_max(stmt->extent->integer, 1) : MAX_STEPS + 1;
        int64_t inside = steps_of(stmt->body) + steps_of(stmt->other);
        if (stmt->kind != RXJ_LET && stmt->kind != RXJ_DECLARE)
            steps += rxj_min(times, MAX_STEPS + 1) * rxj_max(inside, 1);
    }
    return rxj_min(steps, MAX_STEPS + 1);
}

static bool indexes_local(rxj_context *c, rxj_stmt *loop) {
    rxj_touches touches = rxj_touches_in(c, loop->body, NULL);
    RXJ_EACH (touch, touches)
        if (rxj_is_local(touch.element->buffer) && rxj_mentions(touch.element, loop->var))
            return true;
    return false;
}

static bool is_unrolled(rxj_context *c, rxj_stmt *loop, int64_t budget) {
    int64_t steps = steps_of((rxj_stmts){&loop, 1, 0});
    if (steps > MAX_STEPS || rxj_attr_is_true(loop->attrs, "disable_unroll") ||
        rxj_jumps_out(loop->body))
        return false;
    return loop->flavor != RXJ_SERIAL || rxj_attr_is_true(loop->attrs, "pragma_unroll") ||
           steps <= budget || (steps <= MAX_STEPS_FOR_REGISTERS && indexes_local(c, loop));
}

static void unroll(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *outer_budget) {
    rxj_expr *pragma = rxj_attr(stmt->attrs, PRAGMA);
    int64_t budget = pragma && pragma->kind == RXJ_INT ? pragma->integer : *(int64_t *)outer_budget;
    struct rxj_stmt *decided = rxj_rewrite_bodies(c, stmt, unroll, &budget);
    if (stmt->kind == RXJ_FOR) {
        decided->flavor = is_unrolled(c, stmt, budget) ? RXJ_UNROLLED : RXJ_SERIAL;
        decided->attrs = NULL;
    }
    RXJ_PUSH(c, *out, decided);
}

rxj_stmts rxj_unroll_loops(rxj_lowering *l, rxj_stmts body) {
    return rxj_rewrite_stmts(l->c, body, unroll, &(int64_t){0});
}
