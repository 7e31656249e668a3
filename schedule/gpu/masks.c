#include "schedule/gpu/masks.h"

#include "ir/arith.h"
#include "schedule/bounds/checks.h"
#include "schedule/gpu/indices.h"
#include "schedule/stage/formula.h"

#include <math.h>

enum { KEYS_WORTH_A_LAUNCH = 256 };

/* ---- What a formula says ---- */

/* The keys outside it are hidden. Either end may be NULL. */
typedef struct window {
    rxj_expr *first, *last;
} window;

static rxj_expr *tighter(rxj_context *c, rxj_expr_kind kind, rxj_expr *a, rxj_expr *b) {
    return a && b ? rxj_binary(c, kind, a, b) : a ? a : b;
}

static window both(rxj_context *c, window a, window b) {
    return (window){tighter(c, RXJ_MAX, a.first, b.first), tighter(c, RXJ_MIN, a.last, b.last)};
}

static window either(rxj_context *c, window a, window b) {
    return (window){a.first && b.first ? rxj_binary(c, RXJ_MIN, a.first, b.first) : NULL,
                    a.last && b.last ? rxj_binary(c, RXJ_MAX, a.last, b.last) : NULL};
}

/* Whether working out `e` always reads `load`. */
static bool always_reads(rxj_expr *e, rxj_expr *load) {
    if (e->kind == RXJ_LOAD && rxj_compare(e, load) == 0)
        return true;
    for (size_t i = 0; i < (rxj_is_choice(e) ? 1 : e->args.count); i++)
        if (always_reads(e->args.at[i], load))
            return true;
    return false;
}

static bool is_in_range(rxj_context *c, rxj_expr *load) {
    for (size_t d = 0; d < load->args.count; d++)
        if (!rxj_prove_within(c, load->args.at[d], load->buffer->shape.at[d]))
            return false;
    return true;
}

/* Whether `e`, a part of the score, may be worked out for any row that has a key. */
static bool needs_no_guard(rxj_context *c, const rxj_attention *a, rxj_expr *e) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        if (!rxj_has_plain_indices(load) || !(always_reads(a->score, load) || is_in_range(c, load)))
            return false;
    return !rxj_may_fail(e);
}

/* Where low + gap <= high. */
static window where_at_most(rxj_context *c, rxj_expr *low, int64_t gap, rxj_expr *high,
                            const rxj_attention *a) {
    if (!rxj_dtype_equal(low->dtype, RXJ_INT64))
        return (window){0};
    rxj_expr *room = rxj_sub(c, rxj_sub(c, high, low), rxj_int(c, gap)),
             *stride = rxj_stride_of(c, room, a->keys),
             *rest = rxj_simplify_index(c, rxj_replace(c, room, a->keys, rxj_int(c, 0)));
    if (!stride || !needs_no_guard(c, a, rest))
        return (window){0};
    if (rxj_is_int(stride, 1))
        return (window){.first = rxj_simplify_index(c, rxj_sub(c, rxj_int(c, 0), rest))};
    return (window){.last = rxj_is_int(stride, -1) ? rest : NULL};
}

/* Where `condition` is `wanted`. */
static window where(rxj_context *c, rxj_expr *condition, bool wanted, const rxj_attention *a) {
    rxj_expr *const *args = condition->args.at;
    rxj_expr_kind kind = condition->kind;
    bool is_and = kind == RXJ_AND || rxj_is_intrinsic(condition, RXJ_BIT_AND);
    if (kind == RXJ_NOT)
        return where(c, args[0], !wanted, a);
    if (is_and || kind == RXJ_OR || rxj_is_intrinsic(condition, RXJ_BIT_OR))
        return (is_and == wanted ? both : either)(c, where(c, args[0], wanted, a),
                                                  where(c, args[1], wanted, a));
    if (kind == (wanted ? RXJ_EQ : RXJ_NE))
        return both(c, where_at_most(c, args[0], 0, args[1], a),
                    where_at_most(c, args[1], 0, args[0], a));
    if (!rxj_kind_is(kind, RXJ_ORDERING))
        return (window){0};
    bool is_less = (kind == RXJ_LT || kind == RXJ_LE) == wanted,
         is_strict = (kind == RXJ_LT || kind == RXJ_GT) == wanted;
    return where_at_most(c, args[!is_less], is_strict, args[is_less], a);
}

static bool is_minus_infinity(rxj_expr *e) {
    if (e->kind == RXJ_CAST && rxj_is_float(e->dtype))
        return is_minus_infinity(e->args.at[0]);
    return e->kind == RXJ_FLOAT && e->real == -(double)INFINITY;
}

/* Outside it the score is -inf; or, `through_sums`, it has such a term. */
static window window_of(rxj_context *c, rxj_expr *score, const rxj_attention *a,
                        bool through_sums) {
    rxj_expr *const *args = score->args.at;
    if (!rxj_is_float(score->dtype))
        return (window){0};
    if (score->kind == RXJ_CAST)
        return window_of(c, args[0], a, through_sums);
    if (score->kind == RXJ_ADD && through_sums)
        return both(c, window_of(c, args[0], a, true), window_of(c, args[1], a, true));
    for (size_t arm = 1; arm < 3 && (score->kind == RXJ_SELECT || score->kind == RXJ_IF_THEN_ELSE);
         arm++)
        if (is_minus_infinity(args[arm]))
            return both(c, where(c, args[0], arm == 2, a),
                        window_of(c, args[3 - arm], a, through_sums));
    return (window){0};
}

/* ---- The bound ---- */

/* The magnitude of `vector` at `index`, where the shorter head repeats its last element. */
static rxj_expr *magnitude(rxj_context *c, rxj_expr *vector, rxj_vars head, rxj_var *index) {
    rxj_expr *last = rxj_sub(c, rxj_count_of(c, head), rxj_int(c, 1));
    rxj_exprs digits =
        rxj_delinearize(c, rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, rxj_use(c, index), last)),
                        rxj_extents(c, head));
    rxj_map values = {0};
    for (size_t i = 0; i < head.count; i++)
        rxj_put(c, &values, head.at[i], digits.at[i]);
    return rxj_apply(c, rxj_find_intrinsic("T.fabs"),
                     RXJ_EXPRS(rxj_over_fused(c, vector, &values)));
}

static void plan_bound(rxj_scheduler *s, const rxj_stage *stage, const rxj_attention *a,
                       rxj_mask_plan *mask) {
    rxj_context *c = s->c;
    rxj_reducer *maximum = rxj_find_reducer("maximum");
    rxj_var *index = rxj_fixed_axis(
        c, "i", rxj_max(rxj_count_of(c, a->depth)->integer, rxj_count_of(c, a->columns)->integer));
    rxj_expr *term = rxj_combine(c, maximum, RXJ_EXPRS(magnitude(c, a->key, a->depth, index)),
                                 RXJ_EXPRS(magnitude(c, a->value, a->columns, index)))
                         .at[0];
    rxj_stage largest = {stage->name, stage->loc,
                         rxj_new_scratch(s, "bound", term->dtype, rxj_count_of(c, a->batch)),
                         a->batch};
    RXJ_PUSH(c, largest.at, rxj_linearize(c, rxj_uses(c, a->batch), rxj_extents(c, a->batch)));
    rxj_set_reduction(c, &largest, maximum,
                      rxj_concat_axes(c, rxj_one_axis(c, a->keys), rxj_one_axis(c, index)), term,
                      RXJ_EXPRS(rxj_number(c, term->dtype, 0)));
    rxj_flat_stage flat = rxj_flatten_stage(s, &largest);
    mask->largest = rxj_copy(c, &flat, sizeof flat);
    mask->bound = rxj_stage_target(c, &largest);
    mask->is_bounded = rxj_binary(
        c, RXJ_AND, rxj_is_below(c, rxj_int(c, KEYS_WORTH_A_LAUNCH - 1), a->keys->extent),
        rxj_is_below(c, rxj_int(c, 0), rxj_count_of(c, a->rows)));
}

const rxj_mask_plan *rxj_plan_mask(rxj_scheduler *s, const rxj_stage *stage, const rxj_attention *a,
                                   const rxj_map *fused, bool has_few_rows) {
    rxj_context *c = s->c;
    window seen = window_of(c, a->score, a, stage->skips_zeros);
    rxj_mask_plan *mask = RXJ_NEW(c, rxj_mask_plan, .is_scanned = !seen.first && !seen.last);
    if (mask->is_scanned && !rxj_may_hide_keys(a))
        return NULL;
    mask->first = seen.first ? rxj_over_fused(c, rxj_flatten(s, seen.first), fused) : NULL;
    mask->last = seen.last ? rxj_over_fused(c, rxj_flatten(s, seen.last), fused) : NULL;
    if (stage->skips_zeros && !mask->is_scanned)
        return mask;
    if (has_few_rows || rxj_largest(a->keys->extent) < KEYS_WORTH_A_LAUNCH ||
        rxj_count_of(c, a->depth)->integer < 1) {
        rxj_decline(c, &s->declined, "skipping hidden keys",
                    "with so few queries or keys, seeing that they are finite would cost as much");
        return NULL;
    }
    plan_bound(s, stage, a, mask);
    return mask;
}
