/* A factor's tile in shared memory, and how it gets there.
 *
 * A tile lies as its factor does, in lines along the depth or across it, so a copy transposes
 * nothing. If threads read down the lines, each line has its chunks in another order, so that those
 * which are read together are in different banks. */
#include "schedule/gpu/gemm_block.h"

rxj_gemm_block rxj_start_gemm_block(rxj_context *c, const rxj_gemm *gemm, rxj_var *thread,
                                    rxj_stmts *out) {
    rxj_gemm_block b = {c, gemm, thread};
    for (size_t i = 0; i < RXJ_SIDES; i++) {
        const rxj_gemm_side *side = &gemm->sides[i];
        struct rxj_buffer *ring =
            rxj_new_buffer(c, i == RXJ_ROWS ? "rows" : "columns", gemm->operand,
                           RXJ_EXPRS(rxj_int(c, gemm->slots * side->tile * gemm->step)));
        ring->scope = "shared";
        RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, ring));
        b.tiles[i] = ring;
        b.origin[i] =
            side->tiles ? rxj_mul(c, rxj_use(c, side->tiles), rxj_int(c, side->tile)) : NULL;
    }
    return b;
}

static int64_t line_length(const rxj_gemm_block *b, size_t side) {
    return b->gemm->sides[side].lies_along_depth ? b->gemm->step : b->gemm->sides[side].tile;
}

static int64_t line_count(const rxj_gemm_block *b, size_t side) {
    return b->gemm->sides[side].tile * b->gemm->step / line_length(b, side);
}

static rxj_expr *swizzled(const rxj_gemm_block *b, size_t side, rxj_expr *line, rxj_expr *place) {
    rxj_context *c = b->c;
    bool along_depth = b->gemm->sides[side].lies_along_depth;
    if (!along_depth && !b->gemm->mma)
        return place;
    /* Eight lines give a chunk each; or, for TF32 across the depth, four lines give two. */
    int64_t piece = rxj_chunk_of(b->gemm) * (!along_depth && b->gemm->operand.bits == 32 ? 2 : 1);
    int64_t in_line = line_length(b, side) / piece;
    int64_t in_banks = RXJ_LINE_BYTES / (piece * b->gemm->operand.bits / 8);
    rxj_expr *key = rxj_inner_index(c, rxj_outer_index(c, line, rxj_max(in_banks / in_line, 1)),
                                    rxj_min(in_line, in_banks));
    if (!b->gemm->sides[side]
             .copy.width) /* a warp works it out, and stores two chunks of each line */
        key = rxj_fuse_index(c, rxj_inner_index(c, key, 2), 2, rxj_outer_index(c, key, 2));
    rxj_expr *moved = rxj_apply(c, rxj_find_intrinsic("T.bitwise_xor"),
                                RXJ_EXPRS(rxj_outer_index(c, place, piece), key));
    return rxj_fuse_index(c, moved, piece, rxj_inner_index(c, place, piece));
}

static rxj_expr *elements_in_line(const rxj_gemm_block *b, size_t side, rxj_expr *slot,
                                  rxj_expr *line, rxj_expr *place, int64_t width) {
    rxj_context *c = b->c;
    rxj_expr *first = rxj_fuse_index(c, rxj_fuse_index(c, slot, line_count(b, side), line),
                                     line_length(b, side), swizzled(b, side, line, place));
    return rxj_vector_at(c, b->tiles[side], first, width);
}

rxj_expr *rxj_tile_elements(const rxj_gemm_block *b, size_t side, rxj_expr *slot, rxj_expr *index,
                            rxj_expr *depth, int64_t width) {
    return b->gemm->sides[side].lies_along_depth
               ? elements_in_line(b, side, slot, index, depth, width)
               : elements_in_line(b, side, slot, depth, index, width);
}

/* A thread's share of a tile: for each `pass` and `turn`, a run at `place` in `line`. */
typedef struct share {
    rxj_var *pass, *turn;
    rxj_expr *line, *place;
    rxj_expr *value, *exists; /* where the run does not exist, the tile has zeros */
    rxj_stmts lets;           /* which those two need */
} share;

static rxj_expr *simplify_runs(rxj_context *c, rxj_expr *e, void *unused) {

    if (e->kind == RXJ_RAMP)
        return rxj_ramp(c, rxj_simplify_index(c, e->args.at[0]), e->args.at[1], e->dtype.lanes);
    return e->dtype.lanes > 1 ? rxj_rewrite_args(c, e, simplify_runs, unused) : rxj_simplify(c, e);
}

/* Neighbouring threads take neighbouring runs. */
static share share_out(const rxj_gemm_block *b, size_t side, rxj_expr *first) {
    rxj_context *c = b->c;
    const rxj_gemm_side *from = &b->gemm->sides[side];
    int64_t width = from->copy.width, runs = line_length(b, side) / width,
            across = rxj_min(runs, RXJ_WARP_THREADS), down = b->thread->extent->integer / across;
    rxj_expr *thread = rxj_use(c, b->thread);
    share s = {rxj_fixed_axis(c, "pass", rxj_max(line_count(b, side) / down, 1)),
               rxj_fixed_axis(c, "turn", runs / across)};
    rxj_expr *run =
        rxj_fuse_index(c, rxj_use(c, s.turn), across, rxj_inner_index(c, thread, across));
    s.line = rxj_fuse_index(c, rxj_use(c, s.pass), down, rxj_outer_index(c, thread, across));
    s.place = rxj_fuse_index(c, run, width, rxj_int(c, 0));

    size_t fast = from->lies_along_depth, slow = !fast;
    rxj_var *axes[] = {from->index, b->gemm->depth};
    rxj_expr *at[] = {b->origin[side], first};
    at[fast] = rxj_add(c, at[fast], s.place);
    at[slow] = rxj_add(c, at[slow], s.line);
    s.exists = rxj_binary(c, RXJ_AND, rxj_is_below(c, at[0], axes[0]->extent),
                          rxj_is_below(c, at[1], axes[1]->extent));
    rxj_map places = {0};
    rxj_put(c, &places, axes[slow], at[slow]);
    rxj_put(c, &places, from->copy.run, rxj_outer_index(c, at[fast], width));
    s.exists = rxj_binary(c, RXJ_AND, s.exists,
                          rxj_simplify(c, rxj_substitute(c, from->copy.exists, &places)));
    s.exists = rxj_hoist_divisions(c, s.exists, &s.lets);
    s.value = rxj_hoist_divisions(
        c, simplify_runs(c, rxj_substitute(c, from->copy.value, &places), NULL), &s.lets);
    return s;
}

static rxj_stmts for_each_run(const rxj_gemm_block *b, size_t side, const share *s, rxj_stmts lets,
                              rxj_stmt *stmt) {
    rxj_context *c = b->c;
    rxj_expr *has_line = rxj_is_below(c, s->line, rxj_int(c, line_count(b, side)));
    RXJ_PUSH(c, lets, stmt);
    return rxj_unrolled_over(c, s->pass, s->turn, rxj_branch(c, has_line, lets, (rxj_stmts){0}));
}

/* What is only widened is held as it comes, so that starting waits for no load. */
static rxj_gemm_fetch through_registers(const rxj_gemm_block *b, size_t side, const share *s,
                                        rxj_expr *target) {
    rxj_context *c = b->c;
    rxj_gemm_fetch fetch = {0};
    int64_t width = target->dtype.lanes, turns = s->turn->extent->integer;
    rxj_expr *narrow = rxj_unwidened(s->value);
    narrow = narrow->kind == RXJ_LOAD ? narrow : s->value;
    DLDataType dtype = rxj_with_lanes(narrow->dtype, 1);
    rxj_buffer *fetched = rxj_local_array(
        c, "fetched", dtype, s->pass->extent->integer * turns * width, &fetch.declarations);
    rxj_expr *run = rxj_fuse_index(c, rxj_use(c, s->pass), turns, rxj_use(c, s->turn));
    rxj_expr *held = rxj_vector_at(c, fetched, rxj_fuse_index(c, run, width, rxj_int(c, 0)), width);
    rxj_expr *value = rxj_choose(c, RXJ_IF_THEN_ELSE, s->exists, narrow, rxj_number(c, dtype, 0));
    fetch.start = for_each_run(b, side, s, s->lets, rxj_store(c, held, value));
    fetch.finish = for_each_run(b, side, s, (rxj_stmts){0},
                                rxj_store(c, target, rxj_cast(c, target->dtype, held)));
    return fetch;
}

static rxj_expr *first_of(rxj_context *c, rxj_expr *run) {
    rxj_expr *index = run->args.at[0];
    return rxj_vector_at(c, run->buffer, index->kind == RXJ_RAMP ? index->args.at[0] : index, 1);
}

rxj_gemm_fetch rxj_fetch_tile(const rxj_gemm_block *b, size_t side, rxj_expr *slot,
                              rxj_expr *first) {
    rxj_context *c = b->c;
    share s = share_out(b, side, first);
    rxj_expr *target = elements_in_line(b, side, slot, s.line, s.place, s.value->dtype.lanes);
    if (!b->gemm->sides[side].copy.is_async)
        return through_registers(b, side, &s, target);
    rxj_stmt *copy =
        rxj_matrix_call(c, 0, "T.cp_async", RXJ_EXPRS(first_of(c, target), first_of(c, s.value)),
                        RXJ_EXPRS(rxj_int(c, rxj_dtype_bytes(s.value->dtype)), s.exists));
    return (rxj_gemm_fetch){.start = for_each_run(b, side, &s, s.lets, copy)};
}

static rxj_stmt *call(rxj_context *c, const char *name, rxj_exprs args) {
    return RXJ_STMT(c, RXJ_EVALUATE, .value = rxj_apply(c, rxj_find_intrinsic(name), args));
}

rxj_stmt *rxj_commit_copies(rxj_context *c) {
    return call(c, "T.cp_async_commit", RXJ_NO_EXPRS);
}

rxj_stmt *rxj_await_copies(rxj_context *c, int64_t pending) {
    return call(c, "T.cp_async_wait", RXJ_EXPRS(rxj_int(c, pending)));
}
