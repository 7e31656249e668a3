#include "schedule/cpu/register_tile.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/cpu/packed.h"

enum { MAX_UNROLLED_STEPS = 8, MAX_UNROLLED_TERMS = 96 };

/* The values of the tile's axes in one vector. */
static rxj_map place(const rxj_placed_tile *t, rxj_expr *row, int64_t vector, rxj_lanes *lanes) {
    rxj_context *c = t->f->c;
    *lanes = (rxj_lanes){rxj_new_axis(c, "lane", rxj_int(c, t->tile.lanes))};
    rxj_expr *offset = rxj_add(c, rxj_int(c, vector * t->tile.lanes), rxj_use(c, lanes->lane));
    rxj_expr *column = rxj_add(c, t->first_column, offset);
    if (t->is_edge)
        lanes->mask = rxj_simplify(c, rxj_binary(c, RXJ_LT, column, t->tile.lane_axis->extent));
    rxj_map values = {0};
    rxj_exprs digits = rxj_delinearize(c, row, rxj_extents(c, t->tile.row_axes));
    for (size_t i = 0; i < digits.count; i++)
        rxj_put(c, &values, t->tile.row_axes.at[i], digits.at[i]);
    rxj_put(c, &values, t->tile.lane_axis, column);
    return values;
}

rxj_expr *rxj_in_vector(const rxj_placed_tile *t, rxj_expr *e, rxj_expr *row, int64_t vector,
                        rxj_expr *totals) {
    rxj_context *c = t->f->c;
    rxj_lanes lanes;
    rxj_map values = place(t, row, vector, &lanes);
    if (totals) {
        lanes.totals = t->f->stage.totals;
        lanes.partial = (rxj_exprs){&totals, 1, 0};
    }
    return rxj_vectorize(c, rxj_simplify(c, rxj_substitute(c, e, &values)), lanes);
}

rxj_flat_stage rxj_stage_in_vector(const rxj_placed_tile *t, rxj_expr *row, int64_t vector,
                                   rxj_lanes *lanes) {
    rxj_map values = place(t, row, vector, lanes);
    return rxj_substitute_in_flat(t->f, &values);
}

rxj_expr *rxj_any_not_finite(rxj_context *c, rxj_exprs vectors) {
    rxj_expr *sum = NULL;
    RXJ_EACH (vector, vectors)
        sum = sum ? rxj_add(c, sum, vector) : vector;
    rxj_expr *is_nan =
        rxj_apply(c, rxj_find_intrinsic("T.isnan"), RXJ_EXPRS(rxj_mul(c, sum, rxj_int(c, 0))));
    return rxj_apply(c, rxj_find_intrinsic("T.lanes_max"), RXJ_EXPRS(is_nan));
}

rxj_stmt *rxj_will_load(rxj_context *c, rxj_expr *element) {
    rxj_exprs args = RXJ_EXPRS(rxj_simplify(c, element));
    return RXJ_STMT(c, RXJ_EVALUATE,
                    .value = rxj_apply(c, rxj_find_intrinsic("T.will_load"), args));
}

rxj_exprs rxj_panel_prefetches(const rxj_placed_tile *t, rxj_buffer *panel, rxj_expr *start,
                               rxj_vars axes, rxj_var *sharer, rxj_expr *sharers, rxj_stmts *out) {
    rxj_context *c = t->f->c;
    int64_t width = t->plan->tile.panel_width,
            line = RXJ_CACHE_LINE / rxj_dtype_bytes(panel->dtype),
            most = rxj_round_up(rxj_divide_up(width, sharer->extent->integer), line);
    rxj_expr *even =
        rxj_ceil_div(c, rxj_int(c, width), rxj_binary(c, RXJ_MAX, sharers, rxj_int(c, 1)));
    rxj_expr *stride = rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, even, rxj_int(c, most)));
    rxj_exprs extents = rxj_extents(c, axes), elements = {0};
    rxj_expr *share = rxj_mul(c, rxj_product(c, extents), stride);
    rxj_var *ahead = rxj_new_var(c, "ahead", RXJ_INT64);
    rxj_expr *own = rxj_add(c, start, rxj_mul(c, rxj_use(c, sharer), share));
    RXJ_PUSH(c, *out,
             rxj_let(c, ahead,
                     rxj_simplify_index(
                         c, rxj_binary(c, RXJ_MIN, own, rxj_sub(c, panel->shape.at[0], share)))));
    rxj_expr *step = rxj_mul(c, rxj_linearize(c, rxj_uses(c, axes), extents), stride);
    for (int64_t at = 0; at < most; at += line)
        RXJ_PUSH(
            c, elements,
            rxj_load(c, panel,
                     RXJ_EXPRS(rxj_add(c, rxj_add(c, rxj_use(c, ahead), step), rxj_int(c, at)))));
    return elements;
}

static rxj_expr *total_at(const rxj_placed_tile *t, rxj_expr *row, int64_t vector) {
    rxj_context *c = t->f->c;
    rxj_expr *offset =
        rxj_add(c, rxj_mul(c, row, rxj_int(c, t->plan->tile.vectors)), rxj_int(c, vector));
    return rxj_load(c, t->totals->buffer,
                    RXJ_EXPRS(rxj_simplify_index(c, rxj_add(c, t->totals->args.at[0], offset))));
}

/* The last tile moves up, over rows of the one before, if that keeps it inside. Its rows are then
 * at constant distances, as those of any other are. */
static rxj_expr *first_summed_row(const rxj_placed_tile *t) {
    rxj_context *c = t->f->c;
    rxj_expr *highest = rxj_sub(c, rxj_row_count(c, &t->tile), rxj_int(c, t->tile.rows));
    if (!t->plan->unrolls_epilogue || rxj_bounds(highest, NULL).low < 0)
        return t->first_row;
    return rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, t->first_row, highest));
}

/* ---- The sums ---- */

typedef struct summer {
    const rxj_placed_tile *t;
    rxj_context *c;
    rxj_exprs rows; /* the index of each */
    rxj_buffer *sums;
    rxj_exprs digits; /* in turn: a division of a row by a symbolic extent, and its name */
} summer;

/* A division by a symbol is tested for 0, which keeps LLVM from moving it out of a loop. */
static void name_digits(summer *s, rxj_expr *e, rxj_stmts *out) {
    RXJ_EACH (arg, e->args)
        name_digits(s, arg, out);
    if (!rxj_kind_is(e->kind, RXJ_DIVISION) || e->args.at[1]->kind == RXJ_INT)
        return;
    rxj_var *digit = rxj_new_var(s->c, "digit", RXJ_INT64);
    RXJ_PUSH(s->c, *out, rxj_let(s->c, digit, e));
    RXJ_PUSH(s->c, s->digits, e);
    RXJ_PUSH(s->c, s->digits, rxj_use(s->c, digit));
}

static rxj_expr *with_named_digits(rxj_context *c, rxj_expr *e, void *digits) {
    const rxj_exprs *named = digits;
    for (size_t i = 0; rxj_kind_is(e->kind, RXJ_DIVISION) && i < named->count; i += 2)
        if (rxj_compare(e, named->at[i]) == 0)
            return named->at[i + 1];
    return named->count ? rxj_rewrite_args(c, e, with_named_digits, digits) : e;
}

/* A condition in `e` that is the same all over the tile, as that of padding is for one row. */
static rxj_expr *uniform_choice(const summer *s, rxj_expr *e) {
    if (e->kind == RXJ_IF_THEN_ELSE) {
        rxj_expr *condition = e->args.at[0];
        bool varies = rxj_axes_in(s->c, s->t->tile.row_axes, condition, true).count ||
                      rxj_mentions(condition, s->t->tile.lane_axis);
        return varies ? NULL : e;
    }
    rxj_expr *found = NULL;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = uniform_choice(s, e->args.at[i]);
    return found;
}

/* A dot instruction takes the sum as an operand. */
static void add_term(const summer *s, rxj_expr *sum, rxj_expr *term, rxj_stmts *out) {
    if (!s->t->tile.dot) {
        rxj_accumulate(s->t->f, RXJ_EXPRS(sum), RXJ_EXPRS(term), out);
        return;
    }
    const rxj_intrinsic *dot =
        s->t->tile.dot->in_halves ? rxj_find_intrinsic("T.dot4_u8_halves") : term->intrinsic;
    rxj_exprs operands = RXJ_EXPRS(term->args.at[0], term->args.at[1], sum);
    RXJ_PUSH(s->c, *out, rxj_store(s->c, sum, rxj_apply(s->c, dot, operands)));
}

static rxj_stmts update_sums(const summer *s, rxj_expr *term) {
    rxj_stmts updates = {0};
    RXJ_EACH (row, s->rows) {
        int64_t first = (row_at - s->rows.at) * s->t->tile.vectors;
        for (int64_t vector = 0; vector < s->t->tile.vectors; vector++)
            add_term(s, rxj_element(s->c, s->sums, first + vector),
                     with_named_digits(s->c, rxj_in_vector(s->t, term, row, vector, NULL),
                                       (void *)&s->digits),
                     &updates);
    }
    return updates;
}

/* One step of the reduction, with a uniform condition tested once for the whole tile. */
static rxj_stmts step(const summer *s, rxj_expr *term) {
    rxj_expr *choice = uniform_choice(s, term);
    if (!choice)
        return update_sums(s, term);
    return rxj_branch(s->c, choice->args.at[0],
                      update_sums(s, rxj_exchange(s->c, term, choice, choice->args.at[1])),
                      update_sums(s, rxj_exchange(s->c, term, choice, choice->args.at[2])));
}

/* For one pass of the innermost loop, which is the first step of `unrolled` if that is given. */
static rxj_stmts prefetch(const summer *s, rxj_var *unrolled) {
    rxj_context *c = s->c;
    rxj_stmts hints = {0};
    RXJ_EACH (element, s->t->upcoming) {
        RXJ_PUSH(c, hints,
                 rxj_will_load(c, unrolled ? rxj_replace(c, element, unrolled, rxj_int(c, 0))
                                           : element));
    }
    return hints;
}

/* A short one is written out, since its own overhead would show and its steps may decode one word.
 * Rows of plain products hide that overhead, and would spill what neighbouring steps share. */
static rxj_stmts inner_loop(const summer *s, rxj_expr *term) {
    rxj_context *c = s->c;
    rxj_var *inner = RXJ_LAST(s->t->f->stage.reduce_axes);
    int64_t steps = inner->extent->kind == RXJ_INT ? inner->extent->integer : INT64_MAX;
    rxj_expr *factor = rxj_panel_factor(&s->t->f->stage, &s->t->tile);
    bool is_plain = s->t->tile.rows > 1 && (!factor || factor->kind == RXJ_LOAD);
    bool unrolls = !is_plain && steps <= MAX_UNROLLED_STEPS &&
                   steps * s->t->tile.rows * s->t->tile.vectors <= MAX_UNROLLED_TERMS;
    rxj_stmts body = prefetch(s, unrolls ? inner : NULL);
    for (int64_t i = 0; i < (unrolls ? steps : 1); i++)
        rxj_push_all(
            c, &body,
            step(s, unrolls ? rxj_simplify(c, rxj_replace(c, term, inner, rxj_int(c, i))) : term));
    return unrolls ? body : rxj_one_stmt(c, rxj_loop_over(c, inner, body));
}

/* An infinity for a scale so large that its product with a weight might overflow. */
static rxj_expr *unless_huge(rxj_context *c, rxj_expr *scale) {
    double headroom = scale->dtype.bits > 32 ? 0x1p996 : 0x1p100;
    DLDataType dtype = rxj_with_lanes(scale->dtype, 1);
    return rxj_mul(c, rxj_mul(c, scale, rxj_float(c, dtype, headroom)),
                   rxj_float(c, dtype, 1 / headroom));
}

/* The steps that share a scale have sums of their own, which are multiplied once. */
static rxj_stmts reduce_scaled(const summer *s) {
    rxj_context *c = s->c;
    rxj_scaled_term by = rxj_find_scale(c, &s->t->f->stage);
    rxj_vars axes = s->t->f->stage.reduce_axes;
    rxj_stmts body = {0}, finish = {0};
    summer group = *s;
    group.sums = rxj_local_array(c, "unscaled", s->sums->dtype, s->t->tile.vectors, &body);
    for (int64_t i = 0; i < s->t->tile.vectors; i++) {
        rxj_expr *sum = rxj_element(c, group.sums, i),
                 *scale = rxj_in_vector(s->t, unless_huge(c, by.scale), s->t->first_row, i, NULL);
        RXJ_PUSH(c, body, rxj_store(c, sum, rxj_int(c, 0)));
        rxj_accumulate(s->t->f, RXJ_EXPRS(rxj_element(c, s->sums, i)),
                       RXJ_EXPRS(rxj_mul(c, sum, scale)), &finish);
    }
    rxj_vars middle = {axes.at + by.depth, axes.count - by.depth - 1, 0};
    rxj_push_all(c, &body, rxj_serial_nest(c, middle, inner_loop(&group, by.term)));
    rxj_push_all(c, &body, finish);
    return rxj_serial_nest(c, (rxj_vars){axes.at, by.depth, 0}, body);
}

/* The term at a block's first step, with the block's whole sum in the place of its dot product. */
static rxj_stmts scale_block(const summer *s, rxj_buffer *block_sums, rxj_vars steps) {
    rxj_context *c = s->c;
    const rxj_stage *stage = &s->t->f->stage;
    rxj_expr *sum = rxj_use(c, stage->totals.at[0]),
             *both_halves = rxj_number(c, RXJ_INT32, 0x10001);
    rxj_expr *term = rxj_exchange(c, stage->term, rxj_tile_product(stage, &s->t->tile), sum);
    RXJ_EACH (axis, steps)
        term = rxj_replace(c, term, axis, rxj_int(c, 0));
    rxj_stmts out = {0};
    int64_t i = 0;
    RXJ_EACH (row, s->rows) {
        for (int64_t vector = 0; vector < s->t->tile.vectors; vector++, i++) {
            sum = rxj_element(c, block_sums, i);
            if (s->t->tile.dot->in_halves)
                sum = rxj_apply(c, rxj_find_intrinsic("T.dot2_i16"),
                                RXJ_EXPRS(sum, both_halves, rxj_int(c, 0)));
            sum = rxj_in_vector(s->t, term, row, vector, rxj_cast(c, s->sums->dtype, sum));
            rxj_accumulate(s->t->f, RXJ_EXPRS(rxj_element(c, s->sums, i)), RXJ_EXPRS(sum), &out);
        }
    }
    return out;
}

/* The steps that share their scales are summed as integers. */
static rxj_stmts reduce_in_blocks(const summer *s, rxj_expr *dot) {
    rxj_context *c = s->c;
    const rxj_stage *stage = &s->t->f->stage;
    rxj_expr *scales =
        rxj_tuple(c, rxj_loads_in(c, rxj_exchange(c, stage->term, dot, rxj_int(c, 0))));
    rxj_vars axes = stage->reduce_axes;
    size_t depth = axes.count - 1;
    while (depth && !rxj_mentions(scales, axes.at[depth - 1]))
        depth--;
    rxj_vars steps = {axes.at + depth, axes.count - depth, 0};
    int64_t count = s->t->tile.rows * s->t->tile.vectors;
    rxj_stmts body = {0};
    summer block = *s;
    block.sums =
        rxj_local_array(c, "dots", rxj_with_lanes(RXJ_INT32, s->t->tile.lanes), count, &body);
    for (int64_t i = 0; i < count; i++)
        RXJ_PUSH(c, body, rxj_store(c, rxj_element(c, block.sums, i), rxj_int(c, 0)));
    rxj_push_all(
        c, &body,
        rxj_serial_nest(c, (rxj_vars){steps.at, steps.count - 1, 0}, inner_loop(&block, dot)));
    rxj_push_all(c, &body, scale_block(s, block.sums, steps));
    return rxj_serial_nest(c, (rxj_vars){axes.at, depth, 0}, body);
}

static rxj_stmts reduce(const summer *s) {
    rxj_context *c = s->c;
    const rxj_stage *stage = &s->t->f->stage;
    if (s->t->tile.has_blocks)
        return reduce_in_blocks(s, rxj_tile_product(stage, &s->t->tile));
    rxj_vars outer = {stage->reduce_axes.at, stage->reduce_axes.count - 1, 0};
    rxj_expr *guard = stage->term->args.count ? stage->term->args.at[0] : NULL;
    bool skips = stage->skips_zeros && guard && guard->kind == RXJ_IF_THEN_ELSE &&
                 uniform_choice(s, guard) &&
                 !rxj_mentions(guard->args.at[0], RXJ_LAST(stage->reduce_axes));
    if (!skips)
        return rxj_serial_nest(c, outer, inner_loop(s, stage->term));
    rxj_stmts body = inner_loop(s, rxj_exchange(c, stage->term, guard, guard->args.at[1]));
    return rxj_serial_nest(c, outer, rxj_branch(c, guard->args.at[0], body, (rxj_stmts){0}));
}

static void name_rows(summer *s, rxj_stmts *out) {
    rxj_context *c = s->c;
    rxj_expr *first = first_summed_row(s->t);
    rxj_expr *count = rxj_row_count(c, &s->t->tile), *last = rxj_sub(c, count, rxj_int(c, 1));
    for (int64_t i = 0; i < s->t->tile.rows; i++) {
        rxj_expr *index =
            rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, rxj_add(c, first, rxj_int(c, i)), last));
        if (first != s->t->first_row) {
            index = rxj_add(c, first, rxj_int(c, i));
        } else if (rxj_contains(index, RXJ_MIN)) {
            rxj_var *row = rxj_new_axis(c, "row", count);
            RXJ_PUSH(c, *out, rxj_let(c, row, index));
            index = rxj_use(c, row);
        }
        RXJ_PUSH(c, s->rows, index);
        rxj_exprs digits = rxj_delinearize(c, index, rxj_extents(c, s->t->tile.row_axes));
        RXJ_EACH (digit, digits)
            name_digits(s, digit, out);
    }
}

rxj_stmts rxj_sum_tile(const rxj_placed_tile *t) {
    rxj_context *c = t->f->c;
    const rxj_stage *stage = &t->f->stage;
    rxj_stmts out = {0}, clear = {0}, restore = {0}, save = {0};
    rxj_exprs sums = {0};
    summer s = {t, c};
    name_rows(&s, &out);
    int64_t count = t->tile.rows * t->tile.vectors;
    s.sums = rxj_local_array(c, "sums", t->totals->dtype, count, &out);
    for (int64_t i = 0; i < count; i++) {
        rxj_expr *sum = rxj_element(c, s.sums, i),
                 *total = total_at(t, rxj_int(c, i / t->tile.vectors), i % t->tile.vectors);
        RXJ_PUSH(c, sums, sum);
        RXJ_PUSH(c, clear, rxj_store(c, sum, stage->starts.at[0]));
        RXJ_PUSH(c, restore, rxj_store(c, sum, total));
        RXJ_PUSH(c, save, rxj_store(c, total, sum));
    }
    rxj_stmts start = t->resumes ? rxj_branch(c, t->resumes, restore, clear) : clear, plain = {0};
    rxj_push_all(c, &plain, start);
    rxj_push_all(c, &plain, reduce(&s));
    /* Only the written order tells an infinity from a NaN, and an overflow from neither. */
    if (t->plan->scales_once) {
        rxj_push_all(c, &out, start);
        rxj_push_all(c, &out, reduce_scaled(&s));
        plain = rxj_branch(c, rxj_any_not_finite(c, sums), plain, (rxj_stmts){0});
    }
    rxj_push_all(c, &out, plain);
    rxj_push_all(c, &out, save);
    return out;
}

/* ---- The epilogue ---- */

static rxj_stmts write_value(const rxj_placed_tile *t, rxj_expr *value, rxj_expr *row,
                             rxj_expr *offset) {
    rxj_context *c = t->f->c;
    rxj_stmts out = {0};
    for (int64_t vector = 0; vector < t->tile.vectors; vector++) {
        rxj_expr *totals = t->totals ? total_at(t, offset, vector) : NULL;
        RXJ_PUSH(c, out,
                 rxj_store(c, rxj_in_vector(t, t->f->target, row, vector, NULL),
                           rxj_in_vector(t, value, row, vector, totals)));
    }
    return out;
}

/* Whether `condition` holds between any two values of `axis` for which it does. */
static bool is_convex(rxj_context *c, rxj_expr *condition, rxj_var *axis) {
    rxj_expr *const *sides = condition->args.at;
    if (condition->kind == RXJ_AND)
        return is_convex(c, sides[0], axis) && is_convex(c, sides[1], axis);
    if (rxj_contains(condition, RXJ_LOAD))
        return false;
    return !rxj_mentions(condition, axis) ||
           (rxj_is_comparison(condition->kind) && condition->kind != RXJ_NE &&
            rxj_dtype_equal(sides[0]->dtype, RXJ_INT64) &&
            rxj_stride_of(c, rxj_sub(c, sides[0], sides[1]), axis));
}

/* Away from the border of a padded copy, no lane needs a mask. */
static rxj_stmts write_row(const rxj_placed_tile *t, rxj_expr *row, rxj_expr *offset) {
    rxj_context *c = t->f->c;
    rxj_expr *value = t->f->stage.value,
             *inside = value->kind == RXJ_IF_THEN_ELSE ? value->args.at[0] : NULL;
    rxj_var *axis = t->tile.lane_axis;
    rxj_stmts masked = write_value(t, value, row, offset);
    if (t->totals || t->is_edge || !inside || !rxj_mentions(inside, axis) ||
        !is_convex(c, inside, axis))
        return masked;
    rxj_expr *last = rxj_add(c, t->first_column, rxj_int(c, rxj_tile_width(&t->tile) - 1));
    rxj_expr *at_ends = rxj_binary(c, RXJ_AND, rxj_replace(c, inside, axis, t->first_column),
                                   rxj_replace(c, inside, axis, last));
    return rxj_branch(c, rxj_simplify(c, at_ends), write_value(t, value->args.at[1], row, offset),
                      masked);
}

/* The totals then stay in registers. */
static rxj_stmts write_unrolled(const rxj_placed_tile *t) {
    rxj_context *c = t->f->c;
    rxj_expr *count = rxj_row_count(c, &t->tile), *first = first_summed_row(t);
    rxj_stmts out = {0};
    for (int64_t i = 0; i < t->tile.rows; i++) {
        rxj_expr *row = rxj_add(c, first, rxj_int(c, i));
        rxj_expr *is_own = first != t->first_row ? rxj_binary(c, RXJ_GE, row, t->first_row)
                           : i                   ? rxj_binary(c, RXJ_LT, row, count)
                                                 : rxj_number(c, RXJ_BOOL, 1);
        rxj_stmts body = write_row(t, row, rxj_int(c, i));
        rxj_push_all(c, &out, rxj_branch(c, rxj_simplify(c, is_own), body, (rxj_stmts){0}));
    }
    return out;
}

/* Else a loop over the rows, so that the code is there once. */
rxj_stmts rxj_write_tile(const rxj_placed_tile *t) {
    rxj_context *c = t->f->c;
    rxj_stmts body = {0};
    if (t->tile.rows == 1 || t->plan->unrolls_epilogue)
        return write_unrolled(t);
    rxj_var *offset = rxj_new_axis(c, "offset", rxj_int(c, t->tile.rows)),
            *row = rxj_new_axis(c, "row", rxj_row_count(c, &t->tile));
    RXJ_PUSH(c, body, rxj_let(c, row, rxj_add(c, t->first_row, rxj_use(c, offset))));
    rxj_push_all(c, &body, write_row(t, rxj_use(c, row), rxj_use(c, offset)));
    return rxj_one_stmt(c, rxj_loop_within(c, offset, rxj_sub(c, row->extent, t->first_row), body));
}

/* ---- Edges ---- */

/* The columns from the last whole tile to the end: one narrower tile, if their number is known. */
static rxj_stmts edge(rxj_placed_tile t, rxj_expr *start, rxj_tile_emitter *emit,
                      const void *data) {
    rxj_context *c = t.f->c;
    rxj_expr *lanes = rxj_int(c, t.tile.lanes), *columns = t.tile.lane_axis->extent;
    rxj_expr *count =
        t.tile.vectors == 1
            ? rxj_int(c, 1)
            : rxj_simplify_index(c, rxj_ceil_div(c, rxj_sub(c, columns, start), lanes));
    t.is_edge = true;
    t.first_column = start;
    if (count->kind == RXJ_INT) {
        t.tile.vectors = count->integer;
        return t.tile.vectors > 0 ? emit(&t, data) : (rxj_stmts){0};
    }
    rxj_var *vector = rxj_new_axis(c, "vector", rxj_int(c, t.tile.vectors));
    t.tile.vectors = 1;
    t.first_column = rxj_add(c, start, rxj_mul(c, rxj_use(c, vector), lanes));
    if (t.totals)
        t.totals = rxj_load(c, t.totals->buffer,
                            RXJ_EXPRS(rxj_add(c, t.totals->args.at[0], rxj_use(c, vector))));
    return rxj_one_stmt(c, rxj_loop_within(c, vector, count, emit(&t, data)));
}

rxj_stmts rxj_emit_column_tile(rxj_placed_tile t, rxj_expr *column_tile, rxj_tile_emitter *emit,
                               const void *data) {
    rxj_context *c = t.f->c;
    rxj_expr *width = rxj_int(c, rxj_tile_width(&t.tile));
    rxj_expr *whole =
        rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_DIV, t.tile.lane_axis->extent, width));
    rxj_expr *is_whole = rxj_simplify(c, rxj_binary(c, RXJ_LT, column_tile, whole));
    t.first_column = rxj_mul(c, column_tile, width);
    rxj_stmts none = {0};
    return rxj_branch(c, is_whole, rxj_is_int(is_whole, 0) ? none : emit(&t, data),
                      rxj_is_int(is_whole, 1) ? none
                                              : edge(t, rxj_mul(c, whole, width), emit, data));
}
