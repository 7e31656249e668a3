/* The reduction of one register tile. */
#include "schedule/cpu/register_tile.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/cpu/fields.h"

enum { MAX_UNROLLED_STEPS = 8, MAX_UNROLLED_TERMS = 96 };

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

/* The hints that move with `axis`, and with no axis inside it. */
static rxj_stmts prefetch(const summer *s, rxj_var *axis, rxj_expr *position) {
    rxj_context *c = s->c;
    rxj_stmts hints = {0};
    RXJ_EACH (element, s->t->upcoming) {
        rxj_vars used = rxj_axes_in(c, s->t->f->stage.reduce_axes, element, true);
        if (used.count && RXJ_LAST(used) == axis)
            RXJ_PUSH(c, hints, rxj_will_load(c, rxj_replace(c, element, axis, position)));
    }
    return hints;
}

/* Loops over some of the reduce axes. */
static rxj_stmts over_steps(const summer *s, rxj_vars axes, rxj_stmts body) {
    for (size_t i = axes.count; i-- > 0;) {
        rxj_stmts pass = prefetch(s, axes.at[i], rxj_use(s->c, axes.at[i]));
        rxj_push_all(s->c, &pass, body);
        body = rxj_one_stmt(s->c, rxj_loop_over(s->c, axes.at[i], pass));
    }
    return body;
}

/* A short one is written out, since its own overhead would show and its steps may decode one word.
 * Rows of plain products hide that overhead, and would spill what neighbouring steps share,
 * unless the tile is one vector wide and has no other loop. */
static rxj_stmts inner_loop(const summer *s, rxj_expr *term) {
    rxj_context *c = s->c;
    rxj_var *inner = RXJ_LAST(s->t->f->stage.reduce_axes);
    int64_t steps = inner->extent->kind == RXJ_INT ? inner->extent->integer : INT64_MAX;
    rxj_expr *factor = rxj_panel_factor(&s->t->f->stage, &s->t->tile);
    bool is_slight = s->t->tile.vectors == 1 && s->t->f->stage.reduce_axes.count == 1;
    bool is_plain = s->t->tile.rows > 1 && !is_slight && (!factor || factor->kind == RXJ_LOAD);
    bool unrolls = !is_plain && steps <= MAX_UNROLLED_STEPS &&
                   steps * s->t->tile.rows * s->t->tile.vectors <= MAX_UNROLLED_TERMS;
    if (!unrolls)
        return over_steps(s, rxj_one_axis(c, inner), step(s, term));
    rxj_stmts body = prefetch(s, inner, rxj_int(c, 0));
    for (int64_t i = 0; i < steps; i++)
        rxj_push_all(c, &body,
                     step(s, rxj_simplify(c, rxj_replace(c, term, inner, rxj_int(c, i)))));
    return body;
}

/* An infinity for a scale so large that its product with a weight might overflow. */
static rxj_expr *unless_huge(rxj_context *c, rxj_expr *scale) {
    DLDataType stored = scale->kind == RXJ_CAST ? scale->args.at[0]->dtype : scale->dtype;
    if (stored.code == kDLFloat && stored.bits == 16)
        return scale;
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
    rxj_field_sum fields = rxj_mask_in_place(s->t, by, &body);
    summer group = *s;
    group.sums = rxj_local_array(c, "unscaled", s->sums->dtype, s->t->tile.vectors, &body);
    for (int64_t i = 0; i < s->t->tile.vectors; i++) {
        rxj_expr *sum = rxj_element(c, group.sums, i),
                 *scale = rxj_in_vector(s->t, unless_huge(c, by.scale), s->t->first_row, i, NULL);
        RXJ_PUSH(c, body, rxj_store(c, sum, rxj_int(c, 0)));
        if (fields.factor)
            sum = rxj_add(c, rxj_mul(c, sum, fields.factor),
                          rxj_in_vector(s->t, fields.offset, s->t->first_row, i, NULL));
        rxj_accumulate(s->t->f, RXJ_EXPRS(rxj_element(c, s->sums, i)),
                       RXJ_EXPRS(rxj_mul(c, sum, scale)), &finish);
    }
    rxj_vars middle = {axes.at + by.depth, axes.count - by.depth - 1, 0};
    rxj_push_all(c, &body, over_steps(s, middle, inner_loop(&group, fields.term)));
    rxj_push_all(c, &body, finish);
    return over_steps(s, (rxj_vars){axes.at, by.depth, 0}, body);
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
    rxj_push_all(c, &body,
                 over_steps(s, (rxj_vars){steps.at, steps.count - 1, 0}, inner_loop(&block, dot)));
    rxj_push_all(c, &body, scale_block(s, block.sums, steps));
    return over_steps(s, (rxj_vars){axes.at, depth, 0}, body);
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
        return over_steps(s, outer, inner_loop(s, stage->term));
    rxj_stmts body = inner_loop(s, rxj_exchange(c, stage->term, guard, guard->args.at[1]));
    return over_steps(s, outer, rxj_branch(c, guard->args.at[0], body, (rxj_stmts){0}));
}

static void name_rows(summer *s, rxj_stmts *out) {
    rxj_context *c = s->c;
    rxj_expr *first = rxj_first_summed_row(s->t);
    rxj_expr *count = rxj_row_count(c, &s->t->tile), *last = rxj_sub(c, count, rxj_int(c, 1));
    if (s->t->plan->moves_last_tile && count->kind != RXJ_INT) {
        rxj_var *top = rxj_new_axis(c, "top", count);
        RXJ_PUSH(c, *out, rxj_let(c, top, first));
        first = rxj_use(c, top);
    }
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
                 *total = rxj_tile_total(t, rxj_int(c, i / t->tile.vectors), i % t->tile.vectors);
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
