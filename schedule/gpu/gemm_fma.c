/* Multiplies tiles with plain multiply-adds. A thread sums up to 8 by 8 elements, and reads shared
 * memory only in whole chunks. Neighbouring threads read neighbouring chunks of a line, or the same
 * chunk of neighbouring lines. */
#include "schedule/gpu/gemm_block.h"

/* The row or the column in the tile, for the one that the thread holds at `held`. */
static rxj_expr *position(const rxj_gemm_block *b, size_t side, rxj_expr *held) {
    rxj_context *c = b->c;
    int64_t run = rxj_fma_run(b->gemm, side), across = rxj_shares_along(b->gemm, RXJ_COLUMNS);
    rxj_expr *thread =
        (side == RXJ_ROWS ? rxj_outer_index : rxj_inner_index)(c, rxj_use(c, b->thread), across);
    rxj_expr *runs =
        rxj_fuse_index(c, rxj_outer_index(c, held, run), rxj_shares_along(b->gemm, side), thread);
    return rxj_fuse_index(c, runs, run, rxj_inner_index(c, held, run));
}

/* Reads all that the thread needs of one side for a chunk's worth of depth, from `first` on.
 * Returns the register for `held` and `k`. */
static rxj_expr *read_fragment(const rxj_gemm_block *b, size_t side, rxj_expr *slot,
                               rxj_expr *first, rxj_var *held, rxj_var *k, rxj_stmts *out) {
    rxj_context *c = b->c;
    int64_t chunk = rxj_chunk_of(b->gemm), count = held->extent->integer;
    bool along_depth = b->gemm->sides[side].lies_along_depth;
    rxj_buffer *fragment = rxj_local_array(c, "fragment", b->gemm->operand, count * chunk, out);
    rxj_var *i = rxj_fixed_axis(c, "i", count);
    rxj_expr *at = rxj_mul(c, rxj_use(c, i), rxj_int(c, chunk));
    rxj_expr *index = along_depth ? rxj_use(c, i) : rxj_inner_index(c, at, count);
    rxj_expr *depth = along_depth ? first : rxj_add(c, first, rxj_outer_index(c, at, count));
    rxj_stmt *read =
        rxj_store(c, rxj_vector_at(c, fragment, at, chunk),
                  rxj_tile_elements(b, side, slot, position(b, side, index), depth, chunk));
    rxj_push_all(c, out, rxj_unrolled_over(c, i, NULL, rxj_one_stmt(c, read)));
    at = along_depth ? rxj_fuse_index(c, rxj_use(c, held), chunk, rxj_use(c, k))
                     : rxj_fuse_index(c, rxj_use(c, k), count, rxj_use(c, held));
    return rxj_vector_at(c, fragment, at, 1);
}

rxj_gemm_core rxj_fma_core(const rxj_gemm_block *b, rxj_expr *slot) {
    rxj_context *c = b->c;
    rxj_gemm_core core = {.row_threads = rxj_shares_along(b->gemm, RXJ_COLUMNS)};
    int64_t chunk = rxj_chunk_of(b->gemm), counts[RXJ_SIDES];
    rxj_var *part = rxj_fixed_axis(c, "part", b->gemm->step / chunk),
            *k = rxj_fixed_axis(c, "k", chunk);
    rxj_expr *first = rxj_mul(c, rxj_use(c, part), rxj_int(c, chunk)), *factors[RXJ_SIDES];
    rxj_stmts body = {0};
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        counts[side] = b->gemm->sides[side].share;
        core.held[side] = rxj_fixed_axis(c, "held", counts[side]);
        core.at[side] = position(b, side, rxj_use(c, core.held[side]));
        factors[side] = read_fragment(b, side, slot, first, core.held[side], k, &body);
    }
    rxj_var *row = core.held[RXJ_ROWS], *column = core.held[RXJ_COLUMNS];
    rxj_buffer *sums =
        rxj_new_sums(c, b->gemm->sum, counts[RXJ_ROWS] * counts[RXJ_COLUMNS], &core.start);
    core.sum = core.accumulator = rxj_vector_at(
        c, sums, rxj_fuse_index(c, rxj_use(c, row), counts[RXJ_COLUMNS], rxj_use(c, column)), 1);
    rxj_stmt *update = rxj_store(
        c, core.sum, rxj_add(c, core.sum, rxj_mul(c, factors[RXJ_ROWS], factors[RXJ_COLUMNS])));
    rxj_stmts outer_product = rxj_unrolled_over(c, row, column, rxj_one_stmt(c, update));
    rxj_push_all(c, &body, rxj_unrolled_over(c, k, NULL, outer_product));
    core.step = rxj_unrolled_over(c, part, NULL, body);
    return core;
}
