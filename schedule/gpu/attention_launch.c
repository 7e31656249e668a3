/* Attention as a launch. A block keeps its queries in shared memory, and each of the other tiles is
 * on its way while the block multiplies without it:
 *
 *   fetch the queries, and the first keys
 *   for each step over the keys that a mask leaves:
 *       wait; start to fetch the values
 *       scores = queries times keys
 *       top = max(top, scores); rescale the weights and the sums
 *       exponentials = exp(scores - top)                          into shared memory
 *       wait; start to fetch the next keys
 *       sums += exponentials times values
 *   out = value(top, weight, sums)
 *
 * A NaN or an infinity among the scores sticks in the top, and from there reaches only the weight.
 */
#include "schedule/gpu/attention_block.h"
#include "schedule/lower/lowering.h"

#include <math.h>

/* ---- Tiles ---- */

/* All slots of one side, from the depth `first` on. What passes through registers is not kept
 * there, since the sums need them; but a small tile is all asked for before any of it is awaited.
 */
static rxj_stmts fetch(const rxj_gemm_block *b, size_t side, rxj_expr *first) {
    enum { MOST_IN_FLIGHT = 64 }; /* elements of a thread */
    rxj_context *c = b->c;
    const rxj_gemm *gemm = b->gemm;
    int64_t in_slot =
                rxj_divide_up(gemm->sides[side].tile * gemm->step, b->thread->extent->integer),
            together = gemm->sides[side].copy.is_async ? 1 : rxj_max(MOST_IN_FLIGHT / in_slot, 1);
    rxj_stmts out = {0}, finish = {0};
    for (int64_t slot = 0; slot < gemm->slots; slot++) {
        rxj_gemm_fetch piece = rxj_fetch_tile(
            b, side, rxj_int(c, slot), rxj_fuse_index(c, rxj_int(c, slot), gemm->step, first));
        rxj_push_all(c, &out, piece.declarations);
        rxj_push_all(c, &out, piece.start);
        rxj_push_all(c, &finish, piece.finish);
        if ((slot + 1) % together == 0 || slot + 1 == gemm->slots) {
            rxj_push_all(c, &out, finish);
            finish = (rxj_stmts){0};
        }
    }
    return out;
}

static rxj_stmts fetch_keys(const rxj_attender *a, rxj_expr *first_key) {
    rxj_gemm_block b = a->scores;
    b.origin[RXJ_COLUMNS] = first_key;
    return fetch(&b, RXJ_COLUMNS, rxj_int(a->c, 0));
}

static void finish_copies(const rxj_attender *a, rxj_stmts *out) {
    const rxj_gemm_side *scores = a->scores.gemm->sides,
                        *values = &a->sums.gemm->sides[RXJ_COLUMNS];
    if (scores[RXJ_ROWS].copy.is_async || scores[RXJ_COLUMNS].copy.is_async ||
        values->copy.is_async) {
        RXJ_PUSH(a->c, *out, rxj_commit_copies(a->c));
        RXJ_PUSH(a->c, *out, rxj_await_copies(a->c, 0));
    }
}

static void wait_for_tiles(const rxj_attender *a, rxj_stmts *out) {
    finish_copies(a, out);
    RXJ_PUSH(a->c, *out, rxj_barrier(a->c, 0));
}

/* ---- One row of one step ---- */

static rxj_expr *named(rxj_context *c, const char *name, rxj_expr *value, rxj_stmts *out) {
    rxj_var *var = rxj_new_var(c, name, value->dtype);
    RXJ_PUSH(c, *out, rxj_let(c, var, value));
    return rxj_use(c, var);
}

static rxj_stmt *update(rxj_context *c, const char *reducer, rxj_expr *total, rxj_expr *term) {
    return rxj_store(
        c, total,
        rxj_combine(c, rxj_find_reducer(reducer), RXJ_EXPRS(total), RXJ_EXPRS(term)).at[0]);
}

void rxj_combine_neighbours(rxj_context *c, const char *reducer, rxj_expr *total, int64_t count,
                            rxj_stmts *out) {
    for (int64_t distance = 1; distance < count; distance *= 2) {
        rxj_expr *other =
            rxj_shuffle(c, "T.tvm_warp_shuffle_xor", total, distance, RXJ_WARP_THREADS);
        rxj_stmt *combine = update(c, reducer, total, named(c, "other", other, out));
        RXJ_PUSH(c, *out, combine);
    }
}

/* exp(x - top), but 0 for a NaN. */
static rxj_expr *relative_to_top(const rxj_attender *a, rxj_expr *x) {
    rxj_context *c = a->c;
    rxj_expr *power = rxj_apply(c, rxj_find_intrinsic("T.exp"), RXJ_EXPRS(rxj_sub(c, x, a->top)));
    return rxj_binary(c, RXJ_MAX, power, rxj_int(c, 0));
}

rxj_expr *rxj_held_score(const rxj_attender *a, rxj_expr *first_key, rxj_expr *product,
                         rxj_stmts *lets) {
    rxj_context *c = a->c;
    const rxj_gemm *gemm = a->scores.gemm;
    rxj_expr *origin[] = {a->scores.origin[RXJ_ROWS], first_key},
             *exists = rxj_number(c, RXJ_BOOL, 1);
    rxj_map values = {0};
    rxj_put(c, &values, gemm->total, product);
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        rxj_expr *at = rxj_add(c, origin[side], a->scorer.at[side]);
        rxj_put(c, &values, gemm->sides[side].index, at);
        exists =
            rxj_binary(c, RXJ_AND, exists, rxj_is_below(c, at, gemm->sides[side].index->extent));
    }
    rxj_expr *value =
        rxj_hoist_divisions(c, rxj_simplify(c, rxj_substitute(c, gemm->value, &values)), lets);
    return rxj_choose(c, RXJ_IF_THEN_ELSE, exists, value,
                      rxj_float(c, a->top->dtype, -(double)INFINITY));
}

/* Sets `score` for each of the thread's columns, and raises the top. */
static rxj_stmts score_row(const rxj_attender *a, rxj_expr *first_key, rxj_expr *score) {
    rxj_context *c = a->c;
    rxj_stmts body = {0};
    rxj_expr *value = rxj_held_score(a, first_key, a->scorer.sum, &body);
    RXJ_PUSH(c, body, rxj_store(c, score, value));
    RXJ_PUSH(c, body, update(c, "maximum", a->top, score));
    return rxj_unrolled_over(c, a->scorer.held[RXJ_COLUMNS], NULL, body);
}

static void rescale_row(const rxj_attender *a, rxj_expr *old_top, rxj_stmts *out) {
    rxj_context *c = a->c;
    rxj_expr *scale = named(c, "scale", relative_to_top(a, old_top), out);
    rxj_expr *sum =
        rxj_replace(c, a->summer.accumulator, a->summer.held[RXJ_ROWS], rxj_use(c, a->row));
    RXJ_PUSH(c, *out,
             rxj_store(c, a->weight,
                       rxj_add(c, rxj_mul(c, a->weight, scale), rxj_sub(c, a->top, a->top))));
    rxj_push_all(c, out,
                 rxj_unrolled_over(c, a->summer.held[RXJ_COLUMNS], NULL,
                                   rxj_one_stmt(c, update(c, "product", sum, scale))));
}

/* The exponentials are the rows' tile of the second product. */
static rxj_stmts publish_row(const rxj_attender *a, rxj_expr *exponential) {
    rxj_context *c = a->c;
    const rxj_gemm *sums = a->sums.gemm;
    rxj_var *held = a->scorer.held[RXJ_COLUMNS];
    int64_t width = rxj_column_run(a->scores.gemm);
    rxj_var *run = rxj_fixed_axis(c, "run", held->extent->integer / width);
    rxj_expr *first = rxj_mul(c, rxj_use(c, run), rxj_int(c, width)),
             *key = rxj_replace(c, a->scorer.at[RXJ_COLUMNS], held, first);
    rxj_expr *target =
        rxj_tile_elements(&a->sums, RXJ_ROWS, rxj_outer_index(c, key, sums->step),
                          a->scorer.at[RXJ_ROWS], rxj_inner_index(c, key, sums->step), width);
    rxj_expr *value = rxj_vector_of(c, rxj_cast(c, sums->operand, exponential), held, first, width);
    return rxj_unrolled_over(c, run, NULL, rxj_one_stmt(c, rxj_store(c, target, value)));
}

static rxj_stmts weigh_rows(const rxj_attender *a, rxj_expr *first_key) {
    rxj_context *c = a->c;
    rxj_var *held = a->scorer.held[RXJ_COLUMNS];
    rxj_stmts body = {0}, each = {0};
    rxj_buffer *scores = rxj_local_array(c, "scores", a->top->dtype, held->extent->integer, &body);
    rxj_expr *score = rxj_vector_at(c, scores, rxj_use(c, held), 1),
             *old_top = named(c, "old_top", a->top, &body);
    rxj_push_all(c, &body, score_row(a, first_key, score));
    rxj_combine_neighbours(c, "maximum", a->top, a->scorer.row_threads, &body);
    rescale_row(a, old_top, &body);
    RXJ_PUSH(c, each, rxj_store(c, score, relative_to_top(a, score)));
    RXJ_PUSH(c, each, update(c, "sum", a->weight, score));
    rxj_push_all(c, &body, rxj_unrolled_over(c, held, NULL, each));
    rxj_push_all(c, &body, publish_row(a, score));
    return rxj_unrolled_over(c, a->row, NULL, body);
}

/* ---- The block ---- */

/* The first key of the step `offset` past the beginning. Steps go on from the last to the first. */
static rxj_expr *key_at(const rxj_attender *a, rxj_key_steps steps, rxj_expr *offset,
                        rxj_stmts *lets) {
    rxj_context *c = a->c;
    rxj_expr *index = rxj_add(c, steps.begin, offset), *all = rxj_count_key_steps(a);
    if (a->plan->mask) {
        rxj_var *step = rxj_new_axis(c, "step", all);
        if (a->plan->mask->is_scanned)
            index = rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_LT, index, all), index,
                               rxj_sub(c, index, all));
        RXJ_PUSH(c, *lets, rxj_let(c, step, index));
        index = rxj_use(c, step);
    }
    return rxj_fuse_index(c, index, a->scores.gemm->sides[RXJ_COLUMNS].tile, rxj_int(c, 0));
}

static rxj_stmts fetch_step(const rxj_attender *a, rxj_key_steps steps, rxj_expr *offset) {
    rxj_stmts body = {0};
    rxj_expr *first = key_at(a, steps, offset, &body);
    rxj_push_all(a->c, &body, fetch_keys(a, first));
    return rxj_when(a->c, rxj_is_below(a->c, offset, steps.count), body);
}

static rxj_stmts take_steps(const rxj_attender *a, rxj_key_steps steps) {
    rxj_context *c = a->c;
    rxj_var *step = rxj_new_axis(c, "step", steps.count);
    rxj_stmts body = {0}, out = fetch_step(a, steps, rxj_int(c, 0));
    rxj_expr *first = key_at(a, steps, rxj_use(c, step), &body);
    wait_for_tiles(a, &body);
    rxj_push_all(c, &body, fetch(&a->sums, RXJ_COLUMNS, first));
    rxj_push_all(c, &body, a->scorer.start);
    RXJ_PUSH(c, body, rxj_loop_over(c, a->score_slot, a->scorer.step));
    rxj_push_all(c, &body, a->scorer.finish);
    rxj_push_all(c, &body, weigh_rows(a, first));
    wait_for_tiles(a, &body);
    rxj_push_all(c, &body, fetch_step(a, steps, rxj_add(c, rxj_use(c, step), rxj_int(c, 1))));
    RXJ_PUSH(c, body, rxj_loop_over(c, a->sum_slot, a->summer.step));
    RXJ_PUSH(c, out, rxj_loop_over(c, step, body));
    return out;
}

/* A low score counts for nothing only beside a high one. So the steps that a scan has passed over
 * come afterwards, if some row has found none. */
static rxj_stmts take_steps_twice(const rxj_attender *a, rxj_key_steps seen) {
    rxj_context *c = a->c;
    rxj_var *turn = rxj_fixed_axis(c, "turn", 2);
    rxj_expr *is_first = rxj_is_below(c, rxj_use(c, turn), rxj_int(c, 1)),
             *rest = rxj_sub(c, rxj_count_key_steps(a), seen.count), *none = rxj_int(c, 0);
    rxj_stmts body = {0};
    rxj_expr *is_needed = rxj_needs_hidden_steps(a, &body);
    rest = rxj_choose(c, RXJ_SELECT, is_needed, rest, none);
    rxj_key_steps steps = {
        rxj_add(c, seen.begin, rxj_mul(c, rxj_use(c, turn), seen.count)),
        named(c, "count", rxj_choose(c, RXJ_SELECT, is_first, seen.count, rest), &body)};
    rxj_push_all(c, &body, take_steps(a, steps));
    return rxj_one_stmt(c, rxj_loop_over(c, turn, body));
}

static void run_over_keys(const rxj_attender *a, rxj_stmts *out) {
    rxj_context *c = a->c;
    const rxj_mask_plan *mask = a->plan->mask;
    rxj_push_all(c, out, fetch(&a->scores, RXJ_ROWS, rxj_int(c, 0)));
    rxj_key_steps seen = rxj_find_seen_steps(a, out);
    rxj_push_all(c, out, (mask && mask->is_scanned ? take_steps_twice : take_steps)(a, seen));
    finish_copies(a, out); /* there may have been no step */
}

/* The thread's rows of one of the reducer's members. */
static rxj_expr *start_rows(const rxj_attender *a, size_t member, const char *name,
                            rxj_stmts *out) {
    rxj_context *c = a->c;
    rxj_expr *start = a->plan->f.stage.starts.at[member];
    rxj_expr *each =
        rxj_vector_at(c, rxj_local_array(c, name, start->dtype, a->row->extent->integer, out),
                      rxj_use(c, a->row), 1);
    rxj_push_all(c, out,
                 rxj_unrolled_over(c, a->row, NULL, rxj_one_stmt(c, rxj_store(c, each, start))));
    return each;
}

/* What is the same all along a row is written only with its first column. */
static rxj_stmts write_tile(const rxj_attender *a, rxj_expr *target, rxj_expr *value) {
    rxj_context *c = a->c;
    rxj_var *const *totals = a->plan->f.stage.totals.at;
    rxj_gemm gemm = *a->sums.gemm;
    rxj_gemm_block b = a->sums;
    value = rxj_replace(c, rxj_replace(c, value, totals[0], a->top), totals[1], a->weight);
    gemm.value = rxj_replace(c, value, a->row, rxj_use(c, a->summer.held[RXJ_ROWS]));
    gemm.target = target;
    if (!rxj_mentions(target, gemm.sides[RXJ_COLUMNS].index)) {
        gemm.sides[RXJ_COLUMNS].index = rxj_fixed_axis(c, "column", 1);
        gemm.store_width = 1;
    }
    b.gemm = &gemm;
    return rxj_write_gemm_tile(&b, &a->summer);
}

static void write_results(const rxj_attender *a, rxj_stmts *out) {
    rxj_context *c = a->c;
    rxj_exprs partials = a->plan->partials;
    rxj_stmts row = {0};
    rxj_combine_neighbours(c, "sum", a->weight, a->scorer.row_threads, &row);
    rxj_push_all(c, out, rxj_unrolled_over(c, a->row, NULL, row));
    rxj_push_all(c, out, a->summer.finish);
    for (size_t i = 0; i < partials.count; i++)
        rxj_push_all(c, out,
                     write_tile(a, partials.at[i], rxj_use(c, a->plan->f.stage.totals.at[i])));
    if (!partials.count)
        rxj_push_all(c, out, write_tile(a, a->sums.gemm->target, a->sums.gemm->value));
}

rxj_stmts rxj_attention_launch(rxj_gpu_plan *plan) {
    rxj_context *c = plan->f.c;
    rxj_var *thread = rxj_fixed_axis(c, "thread", plan->threads);
    rxj_stmts body = {0};
    rxj_attender a = {c, plan, .score_slot = rxj_fixed_axis(c, "slot", plan->scores->slots),
                      .sum_slot = rxj_fixed_axis(c, "slot", plan->gemm->slots)};
    a.scores = rxj_start_gemm_block(c, plan->scores, thread, &body);
    a.sums = rxj_start_gemm_block(c, plan->gemm, thread, &body);
    a.scorer = rxj_gemm_core_of(&a.scores, rxj_use(c, a.score_slot));
    a.summer = rxj_gemm_core_of(&a.sums, rxj_use(c, a.sum_slot));
    a.row = a.scorer.held[RXJ_ROWS];
    a.top = start_rows(&a, 0, "tops", &body);
    a.weight = start_rows(&a, 1, "weights", &body);
    rxj_push_all(c, &body, a.summer.start);
    run_over_keys(&a, &body);
    write_results(&a, &body);
    rxj_stmts launches = {0};
    if (plan->bounding)
        launches = rxj_when(c, plan->mask->is_bounded, rxj_build_for_gpu(plan->bounding));
    rxj_push_all(c, &launches, rxj_in_each_block(plan, thread, body));
    return launches;
}
