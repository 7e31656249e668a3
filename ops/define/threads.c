#include "ops/define/threads.h"

#include "ops/define/steps.h"

enum { BLOCK_THREADS = 256 };

static rxj_expr *count_of(rxj_context *c, rxj_vars axes) {
    rxj_expr *count = rxj_int(c, 1);
    RXJ_EACH (axis, axes)
        count = rxj_mul(c, count, axis->extent);
    return rxj_simplify_index(c, count);
}

/* `body`, with `axes` at the digits of `index`. */
static rxj_stmts at_index(rxj_context *c, rxj_vars axes, rxj_expr *index, rxj_stmts body) {
    rxj_exprs shape = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, shape, axis->extent);
    rxj_exprs digits = rxj_delinearize(c, index, shape);
    rxj_stmts all = {0};
    for (size_t i = 0; i < axes.count; i++)
        RXJ_PUSH(c, all, rxj_let(c, axes.at[i], digits.at[i]));
    rxj_push_all(c, &all, body);
    return all;
}

/* The indices of `axes` in strips, of which a block's threads take one at a time. */
typedef struct strips {
    rxj_var *strip, *thread;
    rxj_stmts body;
} strips;

static strips in_strips(rxj_context *c, rxj_vars axes, rxj_stmts body) {
    rxj_expr *count = count_of(c, axes), *size = rxj_int(c, BLOCK_THREADS);
    strips s = {rxj_new_axis(c, "strip", rxj_simplify_index(c, rxj_ceil_div(c, count, size))),
                rxj_new_axis(c, "thread", size)};
    rxj_expr *index = rxj_add(c, rxj_mul(c, rxj_use(c, s.strip), size), rxj_use(c, s.thread));
    s.body = rxj_branch(c, rxj_binary(c, RXJ_LT, index, count), at_index(c, axes, index, body),
                        (rxj_stmts){0});
    return s;
}

static rxj_stmts nest_of_threads(rxj_context *c, rxj_vars axes, rxj_stmts body) {
    strips s = in_strips(c, axes, body);
    return rxj_thread_loop(c, 0, s.strip, rxj_thread_loop(c, RXJ_GRID_DIMS, s.thread, s.body));
}

static rxj_stmts nest_of_blocks(rxj_context *c, rxj_vars axes, rxj_stmts body) {
    rxj_var *block = rxj_new_axis(c, "block", count_of(c, axes));
    return rxj_thread_loop(c, 0, block, at_index(c, axes, rxj_use(c, block), body));
}

static rxj_stmts nest_of_members(rxj_context *c, rxj_vars axes, rxj_stmts body) {
    strips s = in_strips(c, axes, body);
    return rxj_thread_loop(c, RXJ_GRID_DIMS, s.thread,
                           rxj_one_stmt(c, rxj_loop_over(c, s.strip, s.body)));
}

static rxj_exprs open_as(rxj_definition *d, rxj_exprs shape, rxj_nest_maker *nest) {
    rxj_exprs at = rxj_for_all(d, shape);
    if (rxj_is_on_gpu(d))
        RXJ_LAST(d->steps->open).nest = nest;
    return at;
}

rxj_exprs rxj_for_threads(rxj_definition *d, rxj_exprs shape) {
    return open_as(d, shape, nest_of_threads);
}

rxj_exprs rxj_for_blocks(rxj_definition *d, rxj_exprs shape) {
    return open_as(d, shape, nest_of_blocks);
}

rxj_exprs rxj_for_members(rxj_definition *d, rxj_exprs shape) {
    return open_as(d, shape, nest_of_members);
}

void rxj_add_atomically(rxj_definition *d, rxj_expr *target, rxj_expr *value) {
    rxj_expr *call = RXJ_FORMULA(d, "atomic_add(address_of(target), value)", target,
                                 rxj_cast(d->c, target->dtype, value));
    rxj_add_statement(d, (struct rxj_stmt){RXJ_EVALUATE, .value = call});
}

void rxj_fault_unless(rxj_definition *d, rxj_expr *condition, const char *message) {
    rxj_add_statement(d, (struct rxj_stmt){RXJ_ASSERT, .name = message, .value = condition});
}

void rxj_mark_loops(rxj_definition *d, const char *attr) {
    rxj_current_step(d, RXJ_LOOPS_STEP);
    rxj_mark_kernel(d, attr);
}

void rxj_next_kernel(rxj_definition *d) {
    RXJ_PUSH(d->c, d->steps->list, RXJ_NEW(d->c, rxj_definition_step, RXJ_LOOPS_STEP));
}
