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
#include "schedule/gpu/gemm_parts.h"
#include "schedule/gpu/gpu.h"
#include "schedule/lower/lowering.h"

static rxj_buffer *new_ring(const rxj_gemm_block *b, size_t side, int64_t slots, rxj_stmts *out) {
    rxj_context *c = b->c;
    struct rxj_buffer *ring =
        rxj_new_buffer(c, side == RXJ_ROWS ? "rows" : "columns", b->plan.operand,
                       RXJ_EXPRS(rxj_int(c, slots * b->plan.tile[side] * b->plan.depth)));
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
    rxj_expr *first,
        *slot;       /* of that step: the depth at which it starts, and its place in a ring */
    int64_t lead;    /* how many steps the fetches are ahead */
    bool has_copies; /* in the background */
} pipeline;

/* Registers have room for only one step's tiles, but copies in the background need none. */
static pipeline plan_pipeline(const rxj_gemm_block *b, rxj_var *split) {
    rxj_context *c = b->c;
    rxj_expr *steps = rxj_simplify_index(
        c, rxj_ceil_div(c, b->gemm.depth->extent, rxj_int(c, b->plan.depth * b->plan.splits)));
    pipeline p = {rxj_new_axis(c, "step", steps)};
    p.first = rxj_mul(c, rxj_add(c, rxj_mul(c, rxj_use(c, split), steps), rxj_use(c, p.step)),
                      rxj_int(c, b->plan.depth));
    bool rows = rxj_fetches_in_background(b, RXJ_ROWS, p.first),
         columns = rxj_fetches_in_background(b, RXJ_COLUMNS, p.first);
    p.lead = rows && columns ? 2 : 1;
    p.slot = rxj_inner_index(c, rxj_use(c, p.step), p.lead + 1);
    p.has_copies = rows || columns;
    return p;
}

static rxj_stmt *call(rxj_context *c, const char *name, rxj_exprs args) {
    return RXJ_STMT(c, RXJ_EVALUATE, .value = rxj_apply(c, rxj_find_intrinsic(name), args));
}

/* Each tick commits one group of copies, if only an empty one, so that groups count steps. */
static rxj_stmt *main_loop(const rxj_gemm_block *b, const pipeline *p, rxj_stmts multiply) {
    rxj_context *c = b->c;
    rxj_expr *lead = rxj_int(c, p->lead);
    rxj_var *tick = rxj_new_axis(c, "tick", rxj_add(c, p->step->extent, lead));
    rxj_stmts body = {0}, start = {0}, finish = {0};
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        rxj_gemm_fetch fetch = rxj_fetch_tile(b, side, p->slot, p->first);
        rxj_push_all(c, &body, fetch.declarations);
        rxj_push_all(c, &start, fetch.start);
        rxj_push_all(c, &finish, fetch.finish);
    }
    if (p->has_copies)
        RXJ_PUSH(c, body, call(c, "T.cp_async_wait", RXJ_EXPRS(rxj_int(c, p->lead - 1))));
    RXJ_PUSH(c, body, rxj_barrier(c, 0));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_use(c, tick), start));
    if (p->has_copies)
        RXJ_PUSH(c, body, call(c, "T.cp_async_commit", RXJ_NO_EXPRS));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_sub(c, rxj_use(c, tick), lead), multiply));
    rxj_push_all(c, &body, in_step(c, p->step, rxj_use(c, tick), finish));
    return rxj_loop_over(c, tick, body);
}

/* Adds what sums the part `split` of the depth. */
static rxj_gemm_core sum_over_depth(rxj_gemm_block *b, rxj_var *split, rxj_stmts *out) {
    rxj_context *c = b->c;
    pipeline p = plan_pipeline(b, split);
    for (size_t side = 0; side < RXJ_SIDES; side++)
        b->tiles[side] = new_ring(b, side, p.lead + 1, out);
    rxj_gemm_core core = (b->plan.has_tensor_cores ? rxj_mma_core : rxj_fma_core)(b, p.slot);
    rxj_push_all(c, out, core.start);
    RXJ_PUSH(c, *out, main_loop(b, &p, core.step));
    rxj_push_all(c, out, core.finish);
    return core;
}

/* Applies the epilogue and stores, `width` columns at a time. Gives nothing if it cannot. */
static rxj_stmts write_runs(const rxj_gemm_block *b, const rxj_gemm_core *core, int64_t width) {
    rxj_context *c = b->c;
    const rxj_gemm *gemm = &b->gemm;
    rxj_var *held = core->held[RXJ_COLUMNS],
            *run = rxj_gemm_axis(c, "run", held->extent->integer / width);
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
    rxj_expr *target = rxj_vectorize_aligned(c, rxj_substitute(c, gemm->target, &values), held,
                                             first, width),
             *value = rxj_vectorize_aligned(c, rxj_substitute(c, gemm->value, &values), held, first,
                                            width);
    if (!target || !value || !rxj_is_multiple(c, gemm->sides[RXJ_COLUMNS].index->extent, width))
        return (rxj_stmts){0};
    rxj_stmts body = {0};
    target = rxj_hoist_divisions(c, target, &body);
    value = rxj_hoist_divisions(c, value, &body);
    rxj_push_all(c, &body, rxj_when(c, exists, rxj_one_stmt(c, rxj_store(c, target, value))));
    return rxj_unrolled_over(c, core->held[RXJ_ROWS], run, body);
}

static rxj_stmts write_tile(const rxj_gemm_block *b, const rxj_gemm_core *core) {
    rxj_stmts writes = {0};
    for (int64_t width = core->run; !writes.count; width /= 2)
        writes = write_runs(b, core, width);
    return writes;
}

/* All blocks are along x, which alone has room for any number of them. */
static rxj_stmts launch(rxj_gemm_block *b, rxj_var *split) {
    rxj_context *c = b->c;
    rxj_vars grid = {0};
    RXJ_PUSH(c, grid, split);
    RXJ_EACH (axis, b->gemm.batch)
        RXJ_PUSH(c, grid, axis);
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        rxj_expr *size = rxj_int(c, b->plan.tile[side]);
        rxj_expr *tiles = rxj_ceil_div(c, b->gemm.sides[side].index->extent, size);
        RXJ_PUSH(c, grid, rxj_new_axis(c, "tile", rxj_simplify_index(c, tiles)));
        b->origin[side] = rxj_mul(c, rxj_use(c, RXJ_LAST(grid)), size);
    }
    rxj_exprs extents = rxj_extents(c, grid);
    rxj_var *block = rxj_new_axis(c, "block", rxj_simplify_index(c, rxj_product(c, extents)));
    rxj_exprs digits = rxj_delinearize(c, rxj_use(c, block), extents);
    rxj_stmts body = {0};
    for (size_t i = 0; i < grid.count; i++)
        RXJ_PUSH(c, body, rxj_let(c, grid.at[i], digits.at[i]));
    b->thread = rxj_gemm_axis(
        c, "thread", (b->plan.has_tensor_cores ? rxj_mma_threads : rxj_fma_threads)(&b->plan));
    rxj_gemm_core core = sum_over_depth(b, split, &body);
    rxj_push_all(c, &body, write_tile(b, &core));
    return rxj_thread_loop(c, 0, block, rxj_thread_loop(c, RXJ_GRID_DIMS, b->thread, body));
}

/* Makes `gemm` write partial sums, and returns the stage that adds them and has the epilogue. */
static rxj_stage split_sum(rxj_scheduler *s, const rxj_stage *stage, rxj_gemm *gemm,
                           rxj_var *split) {
    rxj_context *c = s->c;
    rxj_expr *count = rxj_product(c, gemm->target->buffer->shape);
    rxj_buffer *partial =
        rxj_new_scratch(s, "partial", gemm->total->dtype, rxj_mul(c, split->extent, count));
    rxj_expr *part = rxj_mul(c, rxj_use(c, split), count);
    gemm->target = rxj_load(c, partial, RXJ_EXPRS(rxj_add(c, part, gemm->target->args.at[0])));
    gemm->value = rxj_use(c, gemm->total);

    rxj_stage join = *stage;
    rxj_expr *element = rxj_flat_index(c, rxj_stage_target(c, stage));
    join.reduce_axes = (rxj_vars){0};
    RXJ_PUSH(c, join.reduce_axes, split);
    join.term = rxj_load(c, partial, RXJ_EXPRS(rxj_add(c, part, element)));
    return join;
}

bool rxj_schedule_gemm(rxj_scheduler *s, const rxj_stage *stage, rxj_stmts *out) {
    rxj_context *c = s->c;
    rxj_gemm_block b = {c, s->machine};
    if (!rxj_read_gemm(s, stage, &b.gemm))
        return false;
    b.plan = rxj_plan_gemm(c, s->machine, &b.gemm);
    rxj_var *split = rxj_gemm_axis(c, "split", b.plan.splits);
    rxj_stage join = b.plan.splits > 1 ? split_sum(s, stage, &b.gemm, split) : (rxj_stage){0};
    rxj_push_all(c, out, launch(&b, split));
    if (join.out)
        rxj_push_all(c, out, rxj_schedule_for_cuda(s, &join));
    return true;
}
