/* Finds the tiles of keys that a block runs over. */
#include "schedule/gpu/attention_block.h"
#include "schedule/lower/lowering.h"

static rxj_expr *new_variable(rxj_context *c, const char *name, rxj_expr *value, rxj_stmts *out) {
    rxj_expr *variable = rxj_element(c, rxj_local_array(c, name, value->dtype, 1, out), 0);
    RXJ_PUSH(c, *out, rxj_store(c, variable, value));
    return variable;
}

static rxj_stmts assign(rxj_context *c, rxj_expr *variable, rxj_expr *value) {
    return rxj_one_stmt(c, rxj_store(c, variable, value));
}

static rxj_stmts fold(rxj_context *c, const char *reducer, rxj_expr *total, rxj_expr *term) {
    rxj_var *named = rxj_new_var(c, "term", total->dtype);
    rxj_stmts out = rxj_one_stmt(c, rxj_let(c, named, rxj_cast(c, total->dtype, term)));
    rxj_exprs combined =
        rxj_combine(c, rxj_find_reducer(reducer), RXJ_EXPRS(total), RXJ_EXPRS(rxj_use(c, named)));
    RXJ_PUSH(c, out, rxj_store(c, total, combined.at[0]));
    return out;
}

/* Gives each of the block's threads the combination of their `total`. */
static void across_block(const rxj_attender *a, const char *reducer, rxj_expr *total,
                         rxj_stmts *out) {
    rxj_context *c = a->c;
    rxj_var *warp = rxj_fixed_axis(c, "warp", a->plan->threads / RXJ_WARP_THREADS);
    rxj_combine_neighbours(c, reducer, total, RXJ_WARP_THREADS, out);
    if (warp->extent->integer == 1)
        return;
    struct rxj_buffer *parts = rxj_new_buffer(c, "parts", total->dtype, RXJ_EXPRS(warp->extent));
    rxj_expr *thread = rxj_use(c, a->scores.thread),
             *is_first =
                 rxj_is_below(c, rxj_inner_index(c, thread, RXJ_WARP_THREADS), rxj_int(c, 1));
    parts->scope = "shared";
    RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, parts));
    rxj_expr *own = rxj_vector_at(c, parts, rxj_outer_index(c, thread, RXJ_WARP_THREADS), 1);
    rxj_push_all(c, out, rxj_when(c, is_first, assign(c, own, total)));
    RXJ_PUSH(c, *out, rxj_barrier(c, 0));
    rxj_push_all(
        c, out,
        rxj_unrolled_over(c, warp, NULL,
                          fold(c, reducer, total, rxj_vector_at(c, parts, rxj_use(c, warp), 1))));
    RXJ_PUSH(c, *out, rxj_barrier(c, 0));
}

static rxj_expr *is_finite(rxj_context *c, rxj_expr *x) {
    rxj_expr *zero = rxj_number(c, x->dtype, 0);
    return rxj_binary(c, RXJ_EQ, rxj_mul(c, x, zero), zero);
}

static const rxj_gemm_side *side_of(const rxj_attender *a, size_t side) {
    return &a->scores.gemm->sides[side];
}

rxj_expr *rxj_count_key_steps(const rxj_attender *a) {
    const rxj_gemm_side *keys = side_of(a, RXJ_COLUMNS);
    return rxj_blocks_of(a->c, "step", keys->index->extent, keys->tile)->extent;
}

/* `body`, for the row at `offset` in the tile, if there is one. */
static rxj_stmts in_row(const rxj_attender *a, rxj_expr *offset, rxj_stmts body) {
    rxj_context *c = a->c;
    const rxj_gemm_side *rows = side_of(a, RXJ_ROWS);
    rxj_expr *row = rxj_add(c, a->scores.origin[RXJ_ROWS], offset);
    rxj_stmts all = rxj_one_stmt(c, rxj_let(c, rows->index, row));
    rxj_push_all(c, &all, body);
    return rxj_when(c,
                    rxj_binary(c, RXJ_AND, rxj_is_below(c, offset, rxj_int(c, rows->tile)),
                               rxj_is_below(c, row, rows->index->extent)),
                    all);
}

/* ---- By the mask's formula ---- */

/* The least or the greatest `key` of the tile's rows. Each warp works it out for itself. */
static rxj_expr *over_rows(const rxj_attender *a, const char *reducer, rxj_expr *start,
                           rxj_expr *key, rxj_stmts *out) {
    rxj_context *c = a->c;
    rxj_var *turn =
        rxj_fixed_axis(c, "turn", rxj_divide_up(side_of(a, RXJ_ROWS)->tile, RXJ_WARP_THREADS));
    rxj_expr *lane = rxj_inner_index(c, rxj_use(c, a->scores.thread), RXJ_WARP_THREADS),
             *offset = rxj_fuse_index(c, rxj_use(c, turn), RXJ_WARP_THREADS, lane),
             *extreme = new_variable(c, "key", start, out);
    rxj_push_all(
        c, out,
        rxj_unrolled_over(c, turn, NULL, in_row(a, offset, fold(c, reducer, extreme, key))));
    rxj_combine_neighbours(c, reducer, extreme, RXJ_WARP_THREADS, out);
    return extreme;
}

static rxj_stmts read_formula(const rxj_attender *a, rxj_expr *begin, rxj_expr *end) {
    rxj_context *c = a->c;
    const rxj_mask_plan *mask = a->plan->mask;
    const rxj_gemm_side *keys = side_of(a, RXJ_COLUMNS);
    rxj_expr *tile = rxj_int(c, keys->tile), *one = rxj_int(c, 1);
    rxj_stmts out = {0};
    if (mask->first) {
        rxj_expr *first = over_rows(a, "min", keys->index->extent, mask->first, &out);
        first = rxj_binary(c, RXJ_MAX, first, rxj_int(c, 0));
        RXJ_PUSH(c, out, rxj_store(c, begin, rxj_binary(c, RXJ_FLOOR_DIV, first, tile)));
    }
    if (mask->last) {
        rxj_expr *last = over_rows(a, "max", rxj_int(c, -1), mask->last, &out);
        last = rxj_binary(c, RXJ_MIN, last, rxj_sub(c, keys->index->extent, one));
        RXJ_PUSH(c, out,
                 rxj_store(c, end, rxj_add(c, rxj_binary(c, RXJ_FLOOR_DIV, last, tile), one)));
    }
    return rxj_when(c, rxj_is_below(c, rxj_int(c, 0), keys->index->extent), out);
}

/* ---- By scanning it ---- */

/* No product of the tile's queries is further from 0. */
static rxj_expr *find_reach(const rxj_attender *a, rxj_stmts *out) {
    rxj_context *c = a->c;
    const rxj_gemm *gemm = a->scores.gemm;
    const rxj_gemm_side *rows = side_of(a, RXJ_ROWS);
    int64_t depth = gemm->depth->extent->integer;
    rxj_var *turn = rxj_fixed_axis(c, "turn", rxj_divide_up(rows->tile * depth, a->plan->threads));
    rxj_expr *element = rxj_fuse_index(c, rxj_use(c, turn), a->plan->threads,
                                       rxj_use(c, a->scores.thread)),
             *query = rxj_replace(c, rows->factor, gemm->depth, rxj_inner_index(c, element, depth)),
             *bound = a->plan->mask->bound,
             *reach = new_variable(c, "reach", rxj_number(c, bound->dtype, 0), out);
    rxj_stmts grow =
        fold(c, "maximum", reach, rxj_apply(c, rxj_find_intrinsic("T.fabs"), RXJ_EXPRS(query)));
    RXJ_PUSH(c, *out, rxj_loop_over(c, turn, in_row(a, rxj_outer_index(c, element, depth), grow)));
    across_block(a, "maximum", reach, out);
    RXJ_PUSH(c, *out,
             rxj_store(c, reach, rxj_mul(c, rxj_mul(c, reach, bound), rxj_int(c, 2 * depth))));
    return reach;
}

/* Moves `edge` by `direction` for as long as the thread's scores in the step there are all low. A
 * score lies between those of the least and of the greatest product. */
static void pass_hidden(const rxj_attender *a, rxj_expr *edge, int64_t direction,
                        rxj_expr *has_step, rxj_expr *reach, rxj_stmts *out) {
    rxj_context *c = a->c;
    rxj_var *step = rxj_new_axis(c, "step", rxj_count_key_steps(a));
    rxj_expr *is_hidden = new_variable(c, "is_hidden", rxj_number(c, RXJ_BOOL, 1), out),
             *first = rxj_mul(c, rxj_use(c, step), rxj_int(c, side_of(a, RXJ_COLUMNS)->tile)),
             *ends[] = {reach, rxj_sub(c, rxj_number(c, reach->dtype, 0), reach)};
    rxj_stmts each = {0},
              body = rxj_one_stmt(
                  c, rxj_let(c, step, rxj_add(c, edge, rxj_int(c, rxj_min(direction, 0)))));
    for (size_t i = 0; i < RXJ_COUNT(ends); i++) {
        rxj_expr *score = rxj_held_score(a, first, ends[i], &each);
        rxj_push_all(
            c, &each,
            fold(c, "all", is_hidden, rxj_binary(c, RXJ_LE, score, rxj_int(c, RXJ_LOW_SCORE))));
    }
    rxj_push_all(c, &body, rxj_unrolled_over(c, a->row, a->scorer.held[RXJ_COLUMNS], each));
    rxj_push_all(c, &body,
                 rxj_when(c, is_hidden, assign(c, edge, rxj_add(c, edge, rxj_int(c, direction)))));
    RXJ_PUSH(
        c, *out,
        RXJ_STMT(c, RXJ_WHILE, .value = rxj_binary(c, RXJ_AND, is_hidden, has_step), .body = body));
}

static rxj_stmts scan(const rxj_attender *a, rxj_expr *begin, rxj_expr *end) {
    rxj_context *c = a->c;
    rxj_stmts out = {0}, narrow = {0};
    rxj_expr *reach = find_reach(a, &out);
    pass_hidden(a, end, -1, rxj_binary(c, RXJ_LT, rxj_int(c, 0), end), reach, &narrow);
    pass_hidden(a, begin, 1, rxj_binary(c, RXJ_LT, begin, end), reach, &narrow);
    rxj_push_all(
        c, &narrow,
        rxj_when(c, rxj_binary(c, RXJ_EQ, begin, end), assign(c, begin, rxj_count_key_steps(a))));
    rxj_push_all(c, &out, rxj_when(c, is_finite(c, reach), narrow));
    across_block(a, "min", begin, &out);
    across_block(a, "max", end, &out);
    return out;
}

rxj_expr *rxj_needs_hidden_steps(const rxj_attender *a, rxj_stmts *out) {
    rxj_context *c = a->c;
    rxj_expr *is_needed = new_variable(c, "is_needed", rxj_number(c, RXJ_INT32, 0), out),
             *is_low = rxj_not(c, rxj_binary(c, RXJ_GE, a->top, rxj_int(c, RXJ_LOW_SCORE / 2)));
    rxj_push_all(
        c, out,
        rxj_unrolled_over(c, a->row, NULL,
                          in_row(a, a->scorer.at[RXJ_ROWS], fold(c, "max", is_needed, is_low))));
    across_block(a, "max", is_needed, out);
    return rxj_binary(c, RXJ_NE, is_needed, rxj_number(c, RXJ_INT32, 0));
}

/* ---- The block's part ---- */

static rxj_expr *named_size(rxj_context *c, const char *name, rxj_expr *value, rxj_stmts *out) {
    struct rxj_var *var = rxj_new_var(c, name, RXJ_INT64);
    var->is_size = true;
    RXJ_PUSH(c, *out, rxj_let(c, var, rxj_binary(c, RXJ_MAX, value, rxj_int(c, 0))));
    return rxj_use(c, var);
}

rxj_key_steps rxj_find_seen_steps(const rxj_attender *a, rxj_stmts *out) {
    rxj_context *c = a->c;
    const rxj_mask_plan *mask = a->plan->mask;
    const rxj_gemm_side *keys = side_of(a, RXJ_COLUMNS);
    rxj_expr *part = rxj_use(c, a->plan->part), *parts = a->plan->part->extent;
    if (!mask) {
        rxj_expr *share =
            rxj_blocks_of(c, "step", keys->index->extent, keys->tile * parts->integer)->extent;
        return (rxj_key_steps){rxj_mul(c, part, share), share};
    }
    rxj_expr *begin = new_variable(c, "begin", rxj_int(c, 0), out),
             *end = new_variable(c, "end", rxj_count_key_steps(a), out);
    rxj_stmts narrow = (mask->is_scanned ? scan : read_formula)(a, begin, end);
    if (mask->bound)
        narrow = rxj_when(c, mask->is_bounded, rxj_when(c, is_finite(c, mask->bound), narrow));
    rxj_push_all(c, out, narrow);
    rxj_expr *seen = named_size(c, "seen", rxj_sub(c, end, begin), out),
             *share = rxj_simplify_index(c, rxj_ceil_div(c, seen, parts)),
             *before = rxj_mul(c, part, share);
    return (rxj_key_steps){
        named_size(c, "first_step", rxj_add(c, begin, before), out),
        named_size(c, "steps", rxj_binary(c, RXJ_MIN, share, rxj_sub(c, seen, before)), out)};
}
