/* Puts a barrier between any two statements in which different threads of a block may touch one
 * element, at least one of them writing it: also from one iteration of a loop to the next, and
 * between what one store reads and what it writes. Each
 * stands as late and as far out as it can.
 *
 * A thread loop promises that its iterations do not meet in global memory, so there only what
 * comes before and after the loop is ordered. Blocks cannot wait for each other at all. */
#include "schedule/lower/lowering.h"

enum { UNPINNED = -1 };

/* Some statements, and what they may touch before their first barrier and after their last. */
typedef struct span {
    rxj_stmts stmts;
    rxj_touches head, tail;
    bool always_waits;
} span;

/* ---- Conflicts ---- */

/* The one index along `dim` that makes the touch, or UNPINNED. */
static int64_t pin_of(rxj_context *c, rxj_touch touch, size_t dim) {
    rxj_place *loop = rxj_loop_around(touch.place, dim);
    if (!loop)
        return rxj_runs_on_first_thread(touch.stmt, dim) ? 0 : UNPINNED;
    rxj_exprs tests = {0};
    for (rxj_place *at = touch.place; at && at != loop; at = at->outer)
        if (at->stmt->kind == RXJ_IF && !at->is_else)
            rxj_push_conjuncts(c, &tests, at->stmt->value);
    RXJ_EACH (test, tests)
        if (test->kind == RXJ_EQ && test->args.at[0]->kind == RXJ_VAR &&
            test->args.at[0]->var == loop->stmt->var && test->args.at[1]->kind == RXJ_INT)
            return test->args.at[1]->integer;
    return rxj_is_int(loop->stmt->extent, 1) ? 0 : UNPINNED;
}

static bool are_apart(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    if (a->dtype.lanes > 1 || b->dtype.lanes > 1 || a->dtype.bits != b->dtype.bits)
        return false;
    rxj_interval x = rxj_bounds(rxj_flat_index(c, a), NULL),
                 y = rxj_bounds(rxj_flat_index(c, b), NULL);
    return x.high < y.low || y.high < x.low;
}

static bool may_clash(rxj_touch a, rxj_touch b) {
    return a.element->buffer->data == b.element->buffer->data && !rxj_is_local(a.element->buffer) &&
           (a.kind != b.kind || a.kind == RXJ_WRITES);
}

/* Whether the two may come from different indices along `dim`. They are in different iterations of
 * the loop at depth `carrier`, or else that is SIZE_MAX. */
static bool may_cross(const rxj_lowering *l, rxj_touch a, rxj_touch b, size_t dim, size_t carrier) {
    rxj_place *first = rxj_loop_around(a.place, dim), *second = rxj_loop_around(b.place, dim);
    bool is_one_run = first && second && first->stmt == second->stmt && first->depth < carrier;
    bool is_promised = !rxj_is_shared(a.element->buffer) || (a.stmt == b.stmt && a.kind == b.kind);
    bool is_one_warp = dim == RXJ_GRID_DIMS && !first && a.stmt == b.stmt && a.corner;
    if (!rxj_spans(l, dim) || (is_one_run && is_promised) || is_one_warp)
        return false;
    int64_t pin = pin_of(l->c, a, dim);
    return (pin == UNPINNED || pin != pin_of(l->c, b, dim)) &&
           !rxj_owned_along(l->c, (rxj_touches){(rxj_touch[]){a, b}, 2, 0}, dim) &&
           !are_apart(l->c, a.element, b.element);
}

/* Whether each iteration of the loop at depth `carrier` has elements of its own. */
static bool iterations_are_apart(rxj_context *c, rxj_touch a, rxj_touch b, size_t carrier) {
    rxj_place *loop = a.place;
    while (loop && loop->depth != carrier)
        loop = loop->outer;
    return loop && loop->stmt->kind == RXJ_FOR &&
           rxj_owned_by(c, (rxj_touches){(rxj_touch[]){a, b}, 2, 0}, loop->stmt->var);
}

static bool conflict(const rxj_lowering *l, rxj_touches earlier, rxj_touches later,
                     size_t carrier) {
    RXJ_EACH (a, earlier)
        RXJ_EACH (b, later)
            for (size_t dim = RXJ_GRID_DIMS; may_clash(a, b) && dim < RXJ_LAUNCH_DIMS; dim++)
                if (may_cross(l, a, b, dim, carrier) && !iterations_are_apart(l->c, a, b, carrier))
                    return true;
    return false;
}

static void require_independent_blocks(const rxj_lowering *l, rxj_touches all) {
    RXJ_EACH (a, all) {
        size_t carrier = SIZE_MAX;
        for (rxj_place *at = a.place; at; at = at->outer)
            carrier = rxj_repeats(at->stmt) ? at->depth : carrier;
        RXJ_EACH (b, all)
            for (size_t dim = 0; may_clash(a, b) && dim < RXJ_GRID_DIMS; dim++)
                if (!rxj_is_shared(a.element->buffer) && may_cross(l, a, b, dim, carrier))
                    rxj_refuse_schedule(
                        l->of, b.element->loc,
                        "within one launch, a block may need what another does to %s",
                        b.element->buffer->name);
    }
}

/* ---- Placement ---- */

static rxj_touches joined(rxj_context *c, rxj_touches a, rxj_touches b) {
    a.capacity = 0;
    RXJ_EACH (touch, b)
        RXJ_PUSH(c, a, touch);
    return a;
}

static span order_one(const rxj_lowering *l, rxj_stmt *stmt, rxj_place *place);

/* `first` is touched just before `stmts`, and counts as theirs. */
static span order(const rxj_lowering *l, rxj_touches first, rxj_stmts stmts, rxj_place *place) {
    rxj_context *c = l->c;
    span all = {.head = first, .tail = first};
    RXJ_EACH (stmt, stmts) {
        span next = order_one(l, stmt, place);
        bool must_wait = conflict(l, all.tail, next.head, SIZE_MAX);
        if (must_wait)
            RXJ_PUSH(c, all.stmts, rxj_barrier(c, stmt->loc));
        else if (!all.always_waits)
            all.head = joined(c, all.head, next.head);
        all.tail = must_wait || next.always_waits ? next.tail : joined(c, all.tail, next.tail);
        all.always_waits |= must_wait || next.always_waits;
        rxj_push_all(c, &all.stmts, next.stmts);
    }
    return all;
}

/* A while's condition moves behind the barrier, since it too is read in each iteration. */
static void wait_first(rxj_context *c, struct rxj_stmt *loop) {
    rxj_stmts body = rxj_one_stmt(c, rxj_barrier(c, loop->loc));
    if (loop->kind == RXJ_WHILE) {
        rxj_expr *leave = rxj_apply(c, rxj_find_intrinsic("T.break_loop"), RXJ_NO_EXPRS);
        rxj_push_all(c, &body,
                     rxj_when(c, rxj_not(c, loop->value),
                              rxj_one_stmt(c, RXJ_STMT(c, RXJ_EVALUATE, .value = leave))));
        loop->value = rxj_number(c, RXJ_BOOL, 1);
    }
    rxj_push_all(c, &body, loop->body);
    loop->body = body;
}

/* `body` is that of `loop` at `inside`, for one iteration. */
static span order_iterations(const rxj_lowering *l, struct rxj_stmt *loop, span body,
                             rxj_place *inside) {
    rxj_context *c = l->c;
    rxj_touches tested = rxj_own_touches(c, inside->stmt, inside->outer);
    bool jumps = rxj_jumps_out(loop->body);
    if (jumps)
        body.tail = rxj_touches_in(c, inside->stmt->body, inside);
    if (rxj_repeats(loop) && conflict(l, body.tail, body.head, inside->depth)) {
        wait_first(c, loop);
        body.head = (rxj_touches){0};
        body.always_waits = true;
    }
    body.tail = joined(c, body.tail, tested);
    body.always_waits &= loop->kind == RXJ_FOR && !jumps && rxj_bounds(loop->extent, NULL).low > 0;
    return body;
}

/* Whether a store may overwrite what another thread is still to read for the same store. */
static bool overtakes_itself(const rxj_lowering *l, rxj_stmt *store, rxj_touches own) {
    rxj_touches others = {0}, write = {&RXJ_LAST(own), 1, 0};
    RXJ_EACH (touch, own)
        if (rxj_compare(touch.element, store->target) != 0)
            RXJ_PUSH(l->c, others, touch);
    return store->value->kind != RXJ_VAR && conflict(l, others, write, SIZE_MAX);
}

static rxj_stmts read_then_store(rxj_context *c, rxj_stmt *store) {
    rxj_var *value = rxj_new_var(c, "value", store->value->dtype);
    rxj_stmts both = rxj_one_stmt(c, rxj_let(c, value, store->value));
    RXJ_PUSH(c, both, rxj_store(c, store->target, rxj_use(c, value)));
    return both;
}

static span order_one(const rxj_lowering *l, rxj_stmt *stmt, rxj_place *place) {
    rxj_context *c = l->c;
    rxj_touches own = rxj_own_touches(c, stmt, place);
    if (stmt->kind == RXJ_STORE && overtakes_itself(l, stmt, own))
        return order(l, (rxj_touches){0}, read_then_store(c, stmt), place);
    rxj_place *inside = rxj_inside(c, place, stmt, false);
    struct rxj_stmt *ordered = rxj_copy(c, stmt, sizeof *stmt);
    span all = order(l, own, stmt->body, inside);
    ordered->body = all.stmts;
    if (stmt->kind == RXJ_IF) {
        span other = order(l, own, stmt->other, rxj_inside(c, place, stmt, true));
        ordered->other = other.stmts;
        all = (span){.head = joined(c, all.head, other.head),
                     .tail = joined(c, all.tail, other.tail),
                     .always_waits = all.always_waits && other.always_waits};
    } else if (stmt->kind == RXJ_FOR || stmt->kind == RXJ_WHILE) {
        all = order_iterations(l, ordered, all, inside);
    }
    all.always_waits |= rxj_is_barrier(stmt);
    all.stmts = rxj_one_stmt(c, ordered);
    return all;
}

rxj_stmts rxj_insert_barriers(rxj_lowering *l, rxj_stmts body) {
    require_independent_blocks(l, rxj_touches_in(l->c, body, NULL));
    return l->orders_itself ? body : order(l, (rxj_touches){0}, body, NULL).stmts;
}
