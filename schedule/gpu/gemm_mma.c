/* Multiplies tiles on tensor cores. A warp sums up to 64 by 32 elements, in squares of 16 by 16.
 *
 * A fragment is what a warp holds of 16 rows or columns for two chunks of depth: four matrices of 8
 * by one chunk, with a word of each in every lane. Of each matrix, lane l has word l % 4 of the row
 * or column l // 4. */
#include "schedule/gpu/gemm_block.h"

enum { SQUARE = RXJ_MMA_SQUARE, HALF = 8, MATRICES = 4, QUAD = 4 };

/* What one lane has of the sums of one instruction, which covers half a square. */
enum { SUMS = RXJ_MMA_RUN };

typedef struct warp {
    const rxj_gemm_block *b;
    rxj_expr *slot, *lane;
    rxj_var *square[RXJ_SIDES];  /* among its own */
    rxj_expr *origin[RXJ_SIDES]; /* its first row and column in the tile */
} warp;

static rxj_expr *element(rxj_context *c, rxj_buffer *array, rxj_expr *major, int64_t base,
                         rxj_expr *minor) {
    return rxj_vector_at(c, array, rxj_fuse_index(c, major, base, minor), 1);
}

/* ---- Fragments ---- */

/* The element at `index` and `depth` in one of a fragment's matrices. They come in the order in
 * which an instruction takes them: for rows by depth first, and for columns by half first. */
static rxj_expr *in_matrix(const warp *w, size_t side, rxj_expr *first, rxj_expr *matrix,
                           rxj_expr *index, rxj_expr *depth) {
    rxj_context *c = w->b->c;
    rxj_expr *low = rxj_inner_index(c, matrix, 2), *high = rxj_outer_index(c, matrix, 2);
    index = rxj_fuse_index(c, side == RXJ_ROWS ? low : high, HALF, index);
    index = rxj_fuse_index(c, rxj_use(c, w->square[side]), SQUARE, index);
    depth = rxj_fuse_index(c, side == RXJ_ROWS ? high : low, rxj_chunk_of(w->b->gemm), depth);
    return rxj_tile_elements(w->b, side, w->slot, rxj_add(c, w->origin[side], index),
                             rxj_add(c, first, depth), 1);
}

/* Each lane names one line of a matrix. */
static rxj_stmts load_matrices(const warp *w, size_t side, rxj_expr *first, rxj_expr *into) {
    rxj_context *c = w->b->c;
    bool along_depth = w->b->gemm->sides[side].lies_along_depth;
    rxj_expr *line = rxj_inner_index(c, w->lane, HALF), *zero = rxj_int(c, 0);
    rxj_expr *from = in_matrix(w, side, first, rxj_outer_index(c, w->lane, HALF),
                               along_depth ? line : zero, along_depth ? zero : line);
    return rxj_one_stmt(c, rxj_matrix_call(c, 0, along_depth ? "T.ldmatrix" : "T.ldmatrix_trans",
                                           RXJ_EXPRS(into, from), RXJ_EXPRS(rxj_int(c, MATRICES))));
}

/* ldmatrix transposes only 16-bit elements, so across the depth each lane reads its own words. */
static rxj_stmts load_and_round(const warp *w, size_t side, rxj_expr *first, rxj_expr *into) {
    rxj_context *c = w->b->c;
    rxj_var *matrix = rxj_fixed_axis(c, "matrix", MATRICES);
    rxj_expr *word = element(c, into->buffer, into->args.at[0], 1, rxj_use(c, matrix)),
             *from = word;
    rxj_stmts body = {0};
    if (w->b->gemm->sides[side].lies_along_depth)
        body = load_matrices(w, side, first, into);
    else
        from = in_matrix(w, side, first, rxj_use(c, matrix), rxj_outer_index(c, w->lane, QUAD),
                         rxj_inner_index(c, w->lane, QUAD));
    rxj_stmt *round = rxj_store(
        c, word, rxj_apply(c, rxj_find_intrinsic(w->b->gemm->mma->rounding), RXJ_EXPRS(from)));
    rxj_push_all(c, &body, rxj_unrolled_over(c, matrix, NULL, rxj_one_stmt(c, round)));
    return body;
}

/* Loads a fragment for each of the warp's squares along `side`, for the depth from `first` on. */
static rxj_buffer *load_fragments(const warp *w, size_t side, rxj_expr *first, rxj_stmts *out) {
    rxj_context *c = w->b->c;
    const rxj_gemm *gemm = w->b->gemm;
    rxj_var *square = w->square[side];
    int64_t size = rxj_chunk_of(gemm); /* four words */
    rxj_buffer *fragments =
        rxj_local_array(c, "fragments", gemm->operand, square->extent->integer * size, out);
    rxj_expr *into = element(c, fragments, rxj_use(c, square), size, rxj_int(c, 0));
    rxj_stmts load = (gemm->mma->rounding ? load_and_round : load_matrices)(w, side, first, into);
    rxj_push_all(c, out, rxj_unrolled_over(c, square, NULL, load));
    return fragments;
}

/* ---- Sums ---- */

/* Sum `i` of the lane, in one half of the current square. */
static rxj_expr *sum_in_half(const warp *w, rxj_buffer *sums, rxj_expr *half, rxj_expr *i) {
    rxj_context *c = w->b->c;
    rxj_var *across = w->square[RXJ_COLUMNS];
    rxj_expr *square = rxj_fuse_index(c, rxj_use(c, w->square[RXJ_ROWS]), across->extent->integer,
                                      rxj_use(c, across));
    return element(c, sums, rxj_fuse_index(c, square, 2, half), SUMS, i);
}

static rxj_stmts for_each_square(const warp *w, rxj_stmts body) {
    return rxj_unrolled_over(w->b->c, w->square[RXJ_ROWS], w->square[RXJ_COLUMNS], body);
}

/* An instruction takes both chunks of a fragment's depth, or one at a time. */
static rxj_stmts multiply(const warp *w, rxj_buffer *sums, rxj_expr *first) {
    rxj_context *c = w->b->c;
    rxj_mma *mma = w->b->gemm->mma;
    int64_t size = rxj_chunk_of(w->b->gemm), turns = 2 * size / mma->depth;
    rxj_stmts body = {0};
    rxj_buffer *rows = load_fragments(w, RXJ_ROWS, first, &body),
               *columns = load_fragments(w, RXJ_COLUMNS, first, &body);
    rxj_var *turn = rxj_fixed_axis(c, "turn", turns), *half = rxj_fixed_axis(c, "half", 2);
    rxj_expr *a_at = rxj_mul(c, rxj_use(c, turn), rxj_int(c, size / 2));
    rxj_expr *b_at = rxj_fuse_index(c, rxj_use(c, half), size / 2, rxj_outer_index(c, a_at, 2));
    rxj_stmt *product = rxj_matrix_call(
        c, 0, mma->intrinsic,
        RXJ_EXPRS(sum_in_half(w, sums, rxj_use(c, half), rxj_int(c, 0)),
                  element(c, rows, rxj_use(c, w->square[RXJ_ROWS]), size, a_at),
                  element(c, columns, rxj_use(c, w->square[RXJ_COLUMNS]), size, b_at)),
        RXJ_NO_EXPRS);
    rxj_stmts halves = rxj_unrolled_over(c, half, NULL, rxj_one_stmt(c, product));
    rxj_push_all(c, &body, rxj_unrolled_over(c, turn, NULL, for_each_square(w, halves)));
    return body;
}

/* In two rows of a square, a lane has two columns of each half. It trades with its neighbour for
 * four columns of one half, so that a quad's store fills a sector even with 16-bit elements. */
static void trade_halves(const warp *w, rxj_buffer *sums, rxj_gemm_core *core) {
    rxj_context *c = w->b->c;
    int64_t rows = core->held[RXJ_ROWS]->extent->integer,
            columns = core->held[RXJ_COLUMNS]->extent->integer;
    rxj_buffer *totals = rxj_local_array(c, "totals", sums->dtype, rows * columns, &core->finish);
    rxj_var *axis = rxj_fixed_axis(c, "i", SUMS), *traded = rxj_new_var(c, "traded", sums->dtype);
    rxj_expr *i = rxj_use(c, axis), *given = rxj_use(c, traded);
    rxj_expr *left = sum_in_half(w, sums, rxj_int(c, 0), i),
             *right = sum_in_half(w, sums, rxj_int(c, 1), i);
    rxj_expr *is_even = rxj_binary(c, RXJ_EQ, rxj_inner_index(c, w->lane, 2), rxj_int(c, 0));
    rxj_expr *row = rxj_fuse_index(c, rxj_use(c, w->square[RXJ_ROWS]), 2, rxj_outer_index(c, i, 2));
    rxj_expr *column =
        rxj_fuse_index(c, rxj_use(c, w->square[RXJ_COLUMNS]), SUMS, rxj_inner_index(c, i, 2));
    rxj_stmts body =
        rxj_one_stmt(c, rxj_let(c, traded,
                                rxj_shuffle(c, "T.tvm_warp_shuffle_xor",
                                            rxj_choose(c, RXJ_SELECT, is_even, right, left), 1,
                                            RXJ_WARP_THREADS)));
    RXJ_PUSH(c, body,
             rxj_store(c, element(c, totals, row, columns, column),
                       rxj_choose(c, RXJ_SELECT, is_even, left, given)));
    RXJ_PUSH(c, body,
             rxj_store(c, element(c, totals, row, columns, rxj_add(c, column, rxj_int(c, 2))),
                       rxj_choose(c, RXJ_SELECT, is_even, given, right)));
    rxj_push_all(c, &core->finish, for_each_square(w, rxj_unrolled_over(c, axis, NULL, body)));
    core->sum = element(c, totals, rxj_use(c, core->held[RXJ_ROWS]), columns,
                        rxj_use(c, core->held[RXJ_COLUMNS]));
}

/* Where a lane's totals belong, after the trade. */
static void place_totals(const warp *w, rxj_gemm_core *core) {
    rxj_context *c = w->b->c;
    core->held[RXJ_ROWS] = rxj_fixed_axis(c, "held", w->square[RXJ_ROWS]->extent->integer * 2);
    core->held[RXJ_COLUMNS] =
        rxj_fixed_axis(c, "held", w->square[RXJ_COLUMNS]->extent->integer * SUMS);
    rxj_expr *held = rxj_use(c, core->held[RXJ_COLUMNS]);
    rxj_expr *half =
        rxj_fuse_index(c, rxj_outer_index(c, held, SUMS), 2, rxj_inner_index(c, w->lane, 2));
    rxj_expr *run =
        rxj_fuse_index(c, half, 2, rxj_outer_index(c, rxj_inner_index(c, w->lane, QUAD), 2));
    rxj_expr *row = rxj_fuse_index(c, rxj_use(c, core->held[RXJ_ROWS]), HALF,
                                   rxj_outer_index(c, w->lane, QUAD));
    core->at[RXJ_ROWS] = rxj_add(c, w->origin[RXJ_ROWS], row);
    core->at[RXJ_COLUMNS] = rxj_add(c, w->origin[RXJ_COLUMNS],
                                    rxj_fuse_index(c, run, SUMS, rxj_inner_index(c, held, SUMS)));
}

static rxj_expr *accumulator_at(const warp *w, rxj_buffer *sums, const rxj_gemm_core *core) {
    rxj_context *c = w->b->c;
    rxj_expr *row = rxj_use(c, core->held[RXJ_ROWS]), *column = rxj_use(c, core->held[RXJ_COLUMNS]);
    rxj_expr *sum = sum_in_half(
        w, sums, rxj_outer_index(c, rxj_inner_index(c, column, SUMS), 2),
        rxj_fuse_index(c, rxj_inner_index(c, row, 2), 2, rxj_inner_index(c, column, 2)));
    sum = rxj_replace(c, sum, w->square[RXJ_ROWS], rxj_outer_index(c, row, 2));
    return rxj_replace(c, sum, w->square[RXJ_COLUMNS], rxj_outer_index(c, column, SUMS));
}

static warp this_warp(const rxj_gemm_block *b, rxj_expr *slot) {
    rxj_context *c = b->c;
    rxj_expr *thread = rxj_use(c, b->thread), *index = rxj_outer_index(c, thread, RXJ_WARP_THREADS);
    warp w = {b, slot, rxj_inner_index(c, thread, RXJ_WARP_THREADS)};
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        int64_t extent = b->gemm->sides[side].share;
        rxj_expr *at = (side == RXJ_ROWS ? rxj_outer_index : rxj_inner_index)(
            c, index, rxj_shares_along(b->gemm, RXJ_COLUMNS));
        w.square[side] = rxj_fixed_axis(c, "square", extent / SQUARE);
        w.origin[side] = rxj_mul(c, at, rxj_int(c, extent));
    }
    return w;
}

rxj_gemm_core rxj_mma_core(const rxj_gemm_block *b, rxj_expr *slot) {
    rxj_context *c = b->c;
    rxj_gemm_core core = {.row_threads = QUAD};
    warp w = this_warp(b, slot);
    int64_t depth = 2 * rxj_chunk_of(b->gemm), count = b->gemm->sides[RXJ_ROWS].tile *
                                                       b->gemm->sides[RXJ_COLUMNS].tile /
                                                       b->thread->extent->integer;
    rxj_buffer *sums = rxj_new_sums(c, b->gemm->sum, count, &core.start);
    rxj_var *part = rxj_fixed_axis(c, "part", b->gemm->step / depth);
    core.step = rxj_unrolled_over(
        c, part, NULL, multiply(&w, sums, rxj_mul(c, rxj_use(c, part), rxj_int(c, depth))));
    place_totals(&w, &core);
    core.accumulator = accumulator_at(&w, sums, &core);
    trade_halves(&w, sums, &core);
    return core;
}
