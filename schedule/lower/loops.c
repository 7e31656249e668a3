#include "schedule/lower/loops.h"

#include "ir/arith.h"

enum { BLOCK_THREADS = 256 };

rxj_stmts rxj_let_delinearized(rxj_context *c, rxj_vars axes, rxj_expr *index, rxj_stmts body) {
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

rxj_var *rxj_axis_within(rxj_context *c, const char *name, rxj_expr *most, rxj_expr *left) {
    return rxj_new_axis(c, name, rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, most, left)));
}

rxj_strips rxj_strip_mine(rxj_context *c, const char *block, const char *member, rxj_expr *count,
                          int64_t per_block) {
    rxj_expr *size = rxj_int(c, per_block);
    rxj_strips made = {rxj_new_axis(c, block, rxj_simplify_index(c, rxj_ceil_div(c, count, size))),
                       rxj_new_axis(c, member, size), .count = count};
    made.first = rxj_simplify_index(c, rxj_mul(c, rxj_use(c, made.block), size));
    made.index = rxj_simplify_index(c, rxj_add(c, made.first, rxj_use(c, made.member)));
    return made;
}

rxj_stmts rxj_loop_over_strip(rxj_context *c, const rxj_strips *range, rxj_stmts body) {
    if (rxj_is_int(range->member->extent, 1))
        return body;
    return rxj_one_stmt(
        c, rxj_loop_within(c, range->member, rxj_sub(c, range->count, range->first), body));
}

int64_t rxj_block_threads_for(rxj_expr *iterations) {
    int64_t most = rxj_max(rxj_min(rxj_bounds(iterations, NULL).high, BLOCK_THREADS), 1);
    return most < RXJ_WARP_THREADS ? most : rxj_round_up(most, RXJ_WARP_THREADS);
}

rxj_stmts rxj_thread_nest(rxj_context *c, rxj_vars axes, int64_t threads, rxj_stmts body) {
    rxj_expr *count = rxj_count_of(c, axes), *size = rxj_int(c, threads);
    rxj_var *block = rxj_new_axis(c, "block", rxj_simplify_index(c, rxj_ceil_div(c, count, size)));
    rxj_var *thread = rxj_new_axis(c, "thread", size), *element = rxj_new_axis(c, "element", count);
    rxj_expr *index = rxj_add(c, rxj_mul(c, rxj_use(c, block), size), rxj_use(c, thread));
    rxj_stmts inside = rxj_one_stmt(c, rxj_let(c, element, index));
    rxj_push_all(c, &inside, rxj_let_delinearized(c, axes, rxj_use(c, element), body));
    body =
        rxj_branch(c, rxj_simplify(c, rxj_binary(c, RXJ_LT, index, count)), inside, (rxj_stmts){0});
    return rxj_thread_loop(c, 0, block, rxj_thread_loop(c, RXJ_GRID_DIMS, thread, body));
}
