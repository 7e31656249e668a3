#include "schedule/lower/loops.h"

#include "ir/arith.h"
#include "schedule/stage/stage.h"

enum {
    CYCLES_WORTH_A_THREAD =
        6000, /* waking one that spins, and its cold caches, cost about as much */
    ENOUGH_TASKS = 256,
    BLOCK_THREADS = 256,
};

rxj_stmts rxj_with_digits(rxj_context *c, rxj_vars axes, rxj_expr *index, rxj_stmts body) {
    rxj_exprs digits = rxj_delinearize(c, index, rxj_extents(c, axes));
    rxj_stmts all = {0};
    for (size_t i = 0; i < axes.count; i++)
        RXJ_PUSH(c, all, rxj_let(c, axes.at[i], digits.at[i]));
    rxj_push_all(c, &all, body);
    return all;
}

rxj_stmt *rxj_loop_within(rxj_context *c, rxj_var *axis, rxj_expr *limit, rxj_stmts body) {
    struct rxj_stmt *loop = rxj_loop_over(c, axis, body);
    loop->extent = rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, axis->extent, limit));
    return loop;
}

rxj_cut rxj_cut_up(rxj_context *c, const char *block, const char *member, rxj_expr *count,
                   int64_t per_block) {
    rxj_expr *size = rxj_int(c, per_block);
    rxj_cut made = {rxj_new_axis(c, block, rxj_simplify_index(c, rxj_ceil_div(c, count, size))),
                    rxj_new_axis(c, member, size), .count = count};
    made.first = rxj_simplify_index(c, rxj_mul(c, rxj_use(c, made.block), size));
    made.index = rxj_simplify_index(c, rxj_add(c, made.first, rxj_use(c, made.member)));
    return made;
}

rxj_stmts rxj_for_members(rxj_context *c, const rxj_cut *range, rxj_stmts body) {
    if (rxj_is_int(range->member->extent, 1))
        return body;
    return rxj_one_stmt(
        c, rxj_loop_within(c, range->member, rxj_sub(c, range->count, range->first), body));
}

/* Enough of the outer axes to keep every core busy. A symbolic extent may turn out to be 1. */
static size_t count_shared_axes(rxj_vars axes) {
    size_t count = 0;
    for (int64_t tasks = 1; count < axes.count && tasks < ENOUGH_TASKS; count++)
        if (axes.at[count]->extent->kind == RXJ_INT)
            tasks *= rxj_estimate(axes.at[count]->extent);
    return count;
}

rxj_expr *rxj_count_of(rxj_context *c, rxj_vars axes) {
    rxj_exprs extents = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, extents,
                 rxj_simplify_index(c, rxj_binary(c, RXJ_MAX, axis->extent, rxj_int(c, 0))));
    return rxj_product(c, extents);
}

rxj_stmts rxj_parallel_nest(rxj_context *c, rxj_vars axes, rxj_stmts body, rxj_expr *cycles) {
    if (!axes.count) /* what the body declares must not be taken for the kernel's scratch */
        return rxj_one_stmt(c, rxj_loop_over(c, rxj_new_axis(c, "once", rxj_int(c, 1)), body));
    rxj_expr *all_cycles = rxj_product(c, RXJ_EXPRS(rxj_count_of(c, axes), cycles));
    if (!rxj_varying(c, axes).count ||
        rxj_bounds(all_cycles, NULL).high < (int64_t)2 * CYCLES_WORTH_A_THREAD)
        return rxj_serial_nest(c, axes, body);
    rxj_vars outer = {axes.at, count_shared_axes(axes), 0};
    rxj_vars inner = {axes.at + outer.count, axes.count - outer.count, 0};
    rxj_var *task =
        outer.count == 1 ? outer.at[0] : rxj_new_axis(c, "task", rxj_count_of(c, outer));
    body = rxj_serial_nest(c, inner, body);
    struct rxj_stmt *loop = rxj_loop_over(
        c, task, outer.count == 1 ? body : rxj_with_digits(c, outer, rxj_use(c, task), body));
    rxj_expr *task_cycles = rxj_binary(
        c, RXJ_MAX, rxj_product(c, RXJ_EXPRS(rxj_count_of(c, inner), cycles)), rxj_int(c, 1));
    rxj_expr *grain =
        rxj_add(c, rxj_binary(c, RXJ_FLOOR_DIV, rxj_int(c, CYCLES_WORTH_A_THREAD), task_cycles),
                rxj_int(c, 1));
    loop->flavor = RXJ_PARALLEL;
    loop->attrs = rxj_with_attr(c, NULL, RXJ_GRAIN_ATTR, grain);
    return rxj_one_stmt(c, loop);
}

rxj_stmts rxj_thread_nest(rxj_context *c, rxj_vars axes, rxj_stmts body) {
    rxj_expr *count = rxj_count_of(c, axes);
    int64_t most = rxj_max(rxj_min(rxj_bounds(count, NULL).high, BLOCK_THREADS), 1);
    rxj_expr *threads =
        rxj_int(c, most < RXJ_WARP_THREADS ? most : rxj_round_up(most, RXJ_WARP_THREADS));
    rxj_var *block =
        rxj_new_axis(c, "block", rxj_simplify_index(c, rxj_ceil_div(c, count, threads)));
    rxj_var *thread = rxj_new_axis(c, "thread", threads),
            *element = rxj_new_axis(c, "element", count);
    rxj_expr *index = rxj_add(c, rxj_mul(c, rxj_use(c, block), threads), rxj_use(c, thread));
    rxj_stmts inside = rxj_one_stmt(c, rxj_let(c, element, index));
    rxj_push_all(c, &inside, rxj_with_digits(c, axes, rxj_use(c, element), body));
    body =
        rxj_branch(c, rxj_simplify(c, rxj_binary(c, RXJ_LT, index, count)), inside, (rxj_stmts){0});
    return rxj_thread_loop(c, 0, block, rxj_thread_loop(c, RXJ_GRID_DIMS, thread, body));
}
