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

static rxj_buffer *new_ring(const rxj_gemm_block *b, size_t side, rxj_stmts *out) {
    rxj_context *c = b->c;
    struct rxj_buffer *ring = rxj_new_buffer(
        c, side == RXJ_ROWS ? "rows" : "columns", b->gemm->operand,
        RXJ_EXPRS(rxj_int(c, b->gemm->slots * b->gemm->sides[side].tile * b->gemm->step)));
    ring->scope = "shared";
    RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, ring));
    return ring;
}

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

static rxj_stmt *call(rxj_context *c, const char *name, rxj_exprs args) {
    return RXJ_STMT(c, RXJ_EVALUATE, .value = rxj_apply(c, rxj_find_intrinsic(name), args));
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
        RXJ_PUSH(c, body, call(c, "T.cp_async_wait", RXJ_EXPRS(rxj_int(c, lead->integer - 1))));
    RXJ_PUSH(c, body, rxj_barrier(c, 0));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_use(c, tick), start));
    if (has_copies)
        RXJ_PUSH(c, body, call(c, "T.cp_async_commit", RXJ_NO_EXPRS));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_sub(c, rxj_use(c, tick), lead), multiply));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_use(c, tick), finish));
    return rxj_loop_over(c, tick, body);
}

/* Adds what sums the block's part of the depth. */
static rxj_gemm_core sum_over_depth(rxj_gemm_block *b, rxj_stmts *out) {
    rxj_context *c = b->c;
    pipeline p = pipeline_of(c, b->gemm);
    for (size_t side = 0; side < RXJ_SIDES; side++)
        b->tiles[side] = new_ring(b, side, out);
    rxj_gemm_core core = (b->gemm->mma ? rxj_mma_core : rxj_fma_core)(b, p.slot);
    rxj_push_all(c, out, core.start);
    RXJ_PUSH(c, *out, main_loop(b, &p, core.step));
    rxj_push_all(c, out, core.finish);
    return core;
}

/* Applies the epilogue, and stores. */
static rxj_stmts write_tile(const rxj_gemm_block *b, const rxj_gemm_core *core) {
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
    rxj_gemm_block b = {c, plan->gemm, rxj_fixed_axis(c, "thread", plan->threads)};
    for (size_t i = 0; i < RXJ_SIDES; i++) {
        const rxj_gemm_side *side = &b.gemm->sides[i];
        b.origin[i] = rxj_mul(c, rxj_use(c, side->tiles), rxj_int(c, side->tile));
    }
    rxj_stmts body = {0};
    rxj_gemm_core core = sum_over_depth(&b, &body);
    rxj_push_all(c, &body, write_tile(&b, &core));
    return rxj_in_each_block(plan, b.thread, body);
}
