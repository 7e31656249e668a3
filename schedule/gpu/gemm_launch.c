/* A matrix product as a launch. A block owns one tile of the output, and walks the depth in steps,
 * with the factors' tiles for the steps to come already on their way into shared memory:
 *
 *   for tick in range(steps + lead):
 *       wait for step tick - lead, and then for the other threads
 *       start to fetch step tick
 *       multiply step tick - lead
 *       finish the fetch
 *   out = epilogue(sums)
 *
 * The barrier both publishes the slot that is multiplied and frees the one that is filled. If the
 * sum is split, blocks write partial sums, which a second launch adds in a fixed order. */
#include "schedule/gpu/gemm_block.h"
#include "schedule/gpu/launch.h"
#include "schedule/lower/lowering.h"

/* `body`, with `step` set to `value`, if there is such a step. */
static rxj_stmts in_step(rxj_context *c, rxj_var *step, rxj_expr *value, rxj_stmts body) {
    rxj_stmts all = rxj_one_stmt(c, rxj_let(c, step, value));
    rxj_push_all(c, &all, body);
    rxj_expr *exists = rxj_binary(c, RXJ_AND, rxj_is_below(c, rxj_int(c, -1), value),
                                  rxj_is_below(c, value, step->extent));
    return body.count ? rxj_when(c, exists, all) : body;
}

/* The steps of one block. */
typedef struct pipeline {
    rxj_var *step;
    rxj_expr *first; /* the depth at which that step starts */
    rxj_expr *slot;  /* its place in a ring */
} pipeline;

static pipeline pipeline_of(rxj_context *c, const rxj_gemm *gemm) {
    rxj_var *step =
        rxj_blocks_of(c, "step", gemm->depth->extent, gemm->step * gemm->split->extent->integer);
    rxj_expr *index =
        rxj_add(c, rxj_mul(c, rxj_use(c, gemm->split), step->extent), rxj_use(c, step));
    return (pipeline){step, rxj_mul(c, index, rxj_int(c, gemm->step)),
                      rxj_inner_index(c, rxj_use(c, step), gemm->slots)};
}

/* Each tick commits one group of copies, if only an empty one, so that groups count steps. */
static rxj_stmt *main_loop(const rxj_gemm_block *b, const pipeline *p, rxj_stmts multiply) {
    rxj_context *c = b->c;
    rxj_expr *lead = rxj_int(c, b->gemm->slots - 1);
    bool has_copies = false;
    rxj_var *tick = rxj_new_axis(c, "tick", rxj_add(c, p->step->extent, lead));
    rxj_stmts body = {0}, start = {0}, finish = {0};
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        rxj_gemm_fetch fetch = rxj_fetch_tile(b, side, p->slot, p->first);
        rxj_push_all(c, &body, fetch.declarations);
        rxj_push_all(c, &start, fetch.start);
        rxj_push_all(c, &finish, fetch.finish);
        has_copies |= b->gemm->sides[side].copy.is_async;
    }
    if (has_copies)
        RXJ_PUSH(c, body, rxj_await_copies(c, lead->integer - 1));
    RXJ_PUSH(c, body, rxj_barrier(c, 0));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_use(c, tick), start));
    if (has_copies)
        RXJ_PUSH(c, body, rxj_commit_copies(c));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_sub(c, rxj_use(c, tick), lead), multiply));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_use(c, tick), finish));
    return rxj_loop_over(c, tick, body);
}

rxj_stmts rxj_write_gemm_tile(const rxj_gemm_block *b, const rxj_gemm_core *core) {
    rxj_context *c = b->c;
    const rxj_gemm *gemm = b->gemm;
    int64_t width = gemm->store_width;
    rxj_var *held = core->held[RXJ_COLUMNS],
            *run = rxj_fixed_axis(c, "run", held->extent->integer / width);
    rxj_expr *first = rxj_mul(c, rxj_use(c, run), rxj_int(c, width)),
             *exists = rxj_number(c, RXJ_BOOL, 1);
    rxj_map values = {0};
    rxj_put(c, &values, gemm->total, rxj_cast(c, gemm->total->dtype, core->sum));
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        rxj_var *index = gemm->sides[side].index;
        rxj_expr *at = rxj_add(c, b->origin[side], core->at[side]);
        rxj_put(c, &values, index, at);
        exists = rxj_binary(c, RXJ_AND, exists,
                            rxj_is_below(c, rxj_replace(c, at, held, first), index->extent));
    }
    rxj_expr *target =
                 rxj_vector_of(c, rxj_substitute(c, gemm->target, &values), held, first, width),
             *value = rxj_vector_of(c, rxj_substitute(c, gemm->value, &values), held, first, width);
    rxj_stmts body = {0};
    target = rxj_hoist_divisions(c, target, &body);
    value = rxj_hoist_divisions(c, value, &body);
    rxj_push_all(c, &body, rxj_when(c, exists, rxj_one_stmt(c, rxj_store(c, target, value))));
    return rxj_unrolled_over(c, core->held[RXJ_ROWS], run, body);
}

rxj_stmts rxj_gemm_launch(rxj_gpu_plan *plan) {
    rxj_context *c = plan->f.c;
    rxj_stmts body = {0};
    rxj_gemm_block b =
        rxj_start_gemm_block(c, plan->gemm, rxj_fixed_axis(c, "thread", plan->threads), &body);
    pipeline p = pipeline_of(c, b.gemm);
    rxj_gemm_core core = rxj_gemm_core_of(&b, p.slot);
    rxj_push_all(c, &body, core.start);
    RXJ_PUSH(c, body, main_loop(&b, &p, core.step));
    rxj_push_all(c, &body, core.finish);
    rxj_push_all(c, &body, rxj_write_gemm_tile(&b, &core));
    return rxj_in_each_block(plan, b.thread, body);
}
