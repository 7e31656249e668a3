#include "schedule/bounds/ranges.h"

#include "ir/arith.h"
#include "ir/walk.h"

enum { MAX_BOUND_NODES = 200, MAX_ORDERINGS_USED = 4 };

/* Inclusive. NULL stands for no bound. */
typedef struct range {
    rxj_expr *low, *high;
} range;

typedef struct ranger {
    rxj_context *c;
    rxj_expr *proviso; /* without which the ranges so far do not hold */
} ranger;

bool rxj_mentions_axis(rxj_expr *e) {
    RXJ_EACH (arg, e->args)
        if (rxj_mentions_axis(arg))
            return true;
    return e->kind == RXJ_VAR && e->var->extent;
}

static rxj_expr *without_zero_divisors(rxj_context *c, rxj_expr *e, void *unused) {
    e = rxj_rewrite_args(c, e, without_zero_divisors, unused);
    if (!rxj_kind_is(e->kind, RXJ_DIVISION))
        return e;
    rxj_expr *divisor = e->args.at[1], *one = rxj_number(c, divisor->dtype, 1);
    rxj_interval known = rxj_bounds(divisor, NULL);
    if (known.low > 0 || known.high < 0)
        return e;
    rxj_expr *is_zero = rxj_binary(c, RXJ_EQ, divisor, rxj_number(c, divisor->dtype, 0));
    divisor = known.low == 0 ? rxj_binary(c, RXJ_MAX, divisor, one)
                             : rxj_choose(c, RXJ_SELECT, is_zero, one, divisor);
    return rxj_binary(c, e->kind, e->args.at[0], divisor);
}

rxj_expr *rxj_without_zero_divisors(rxj_context *c, rxj_expr *e) {
    return without_zero_divisors(c, e, NULL);
}

/* ---- Ranges ---- */

static rxj_expr *combine(rxj_context *c, rxj_expr_kind kind, rxj_expr *a, rxj_expr *b) {
    rxj_expr *both = a && b ? rxj_binary(c, kind, a, b) : NULL;
    return both && rxj_node_count(both) <= MAX_BOUND_NODES ? both : NULL;
}

static range hull(rxj_context *c, range a, range b) {
    return (range){combine(c, RXJ_MIN, a.low, b.low), combine(c, RXJ_MAX, a.high, b.high)};
}

static range constant_range(rxj_context *c, rxj_expr *e) {
    rxj_interval known = rxj_bounds(e, NULL);
    return (range){known.low > INT64_MIN ? rxj_int(c, known.low) : NULL,
                   known.high < INT64_MAX ? rxj_int(c, known.high) : NULL};
}

/* Of `a` times or over `factor`, whose sign may be unknown. */
static range scaled(rxj_context *c, rxj_expr_kind kind, range a, rxj_expr *factor) {
    if (!factor)
        return (range){0};
    rxj_expr *first = combine(c, kind, a.low, factor), *last = combine(c, kind, a.high, factor);
    rxj_interval sign = rxj_bounds(factor, NULL);
    if (sign.low >= 0 || sign.high <= 0)
        return sign.low >= 0 ? (range){first, last} : (range){last, first};
    return hull(c, (range){first, first}, (range){last, last});
}

static range product(rxj_context *c, rxj_expr *e, range a, range b) {
    if (rxj_bounds(e->args.at[0], NULL).low >= 0 && rxj_bounds(e->args.at[1], NULL).low >= 0)
        return (range){combine(c, RXJ_MUL, a.low, b.low), combine(c, RXJ_MUL, a.high, b.high)};
    if (a.low == a.high || b.low == b.high)
        return b.low == b.high ? scaled(c, RXJ_MUL, a, b.low) : scaled(c, RXJ_MUL, b, a.low);
    return hull(c, scaled(c, RXJ_MUL, a, b.low), scaled(c, RXJ_MUL, a, b.high));
}

/* A remainder rises with the dividend for as long as the quotient stays the same. */
static range floor_remainder(ranger *r, range a, rxj_expr *divisor) {
    rxj_context *c = r->c;
    range whole = {rxj_int(c, 0), rxj_sub(c, divisor, rxj_int(c, 1))};
    r->proviso = rxj_binary(c, RXJ_AND, r->proviso, rxj_binary(c, RXJ_GE, divisor, rxj_int(c, 1)));
    rxj_expr *in_one_turn = combine(c, RXJ_EQ, combine(c, RXJ_FLOOR_DIV, a.low, divisor),
                                    combine(c, RXJ_FLOOR_DIV, a.high, divisor));
    if (!in_one_turn)
        return whole;
    return (range){rxj_choose(c, RXJ_SELECT, in_one_turn,
                              rxj_binary(c, RXJ_FLOOR_MOD, a.low, divisor), whole.low),
                   rxj_choose(c, RXJ_SELECT, in_one_turn,
                              rxj_binary(c, RXJ_FLOOR_MOD, a.high, divisor), whole.high)};
}

/* The nearer of two bounds that both hold, of which one is enough. */
static rxj_expr *tighter(rxj_context *c, rxj_expr_kind kind, rxj_expr *a, rxj_expr *b) {
    return a && b ? combine(c, kind, a, b) : a ? a : b;
}

static range range_of(ranger *r, rxj_expr *e);

static range range_of_binary(ranger *r, rxj_expr *e) {
    rxj_context *c = r->c;
    range a = range_of(r, e->args.at[0]), b = range_of(r, e->args.at[1]);
    switch (e->kind) {
    case RXJ_ADD:
        return (range){combine(c, RXJ_ADD, a.low, b.low), combine(c, RXJ_ADD, a.high, b.high)};
    case RXJ_SUB:
        return (range){combine(c, RXJ_SUB, a.low, b.high), combine(c, RXJ_SUB, a.high, b.low)};
    case RXJ_MUL: return product(c, e, a, b);
    case RXJ_MIN:
        return (range){combine(c, RXJ_MIN, a.low, b.low), tighter(c, RXJ_MIN, a.high, b.high)};
    case RXJ_MAX:
        return (range){tighter(c, RXJ_MAX, a.low, b.low), combine(c, RXJ_MAX, a.high, b.high)};
    default: break;
    }
    if (rxj_mentions_axis(e->args.at[1]) || e->kind == RXJ_MOD)
        return constant_range(c, e);
    return e->kind == RXJ_FLOOR_MOD ? floor_remainder(r, a, b.low) : scaled(c, e->kind, a, b.low);
}

static range range_of(ranger *r, rxj_expr *e) {
    rxj_context *c = r->c;
    if (!rxj_mentions_axis(e))
        return (range){e, e};
    if (e->kind == RXJ_VAR)
        return (range){rxj_int(c, 0),
                       combine(c, RXJ_SUB, range_of(r, e->var->extent).high, rxj_int(c, 1))};
    if (!rxj_dtype_equal(e->dtype, RXJ_INT64))
        return constant_range(c, e);
    if (e->kind == RXJ_SELECT || e->kind == RXJ_IF_THEN_ELSE)
        return hull(c, range_of(r, e->args.at[1]), range_of(r, e->args.at[2]));
    return rxj_is_binary(e->kind) ? range_of_binary(r, e) : constant_range(c, e);
}

/* ---- Conditions ---- */

/* From the least value that `e` takes in its loops. */
static rxj_expr *stays_nonnegative(const rxj_facts *facts, rxj_expr *e) {
    rxj_context *c = facts->c;
    ranger r = {c, rxj_number(c, RXJ_BOOL, 1)};
    rxj_expr *least = range_of(&r, rxj_simplify_index(c, e)).low;
    if (!least)
        return rxj_number(c, RXJ_BOOL, 0);
    least = rxj_simplify_index(c, least);
    if (rxj_prove_nonnegative(facts, least))
        return rxj_simplify(c, r.proviso);
    return rxj_simplify(
        c, rxj_binary(c, RXJ_AND, r.proviso, rxj_binary(c, RXJ_GE, least, rxj_int(c, 0))));
}

static bool shares_axis(rxj_expr *a, rxj_expr *b) {
    RXJ_EACH (arg, a->args)
        if (shares_axis(arg, b))
            return true;
    return a->kind == RXJ_VAR && a->var->extent && rxj_mentions(b, a->var);
}

/* A guard may bound a part of `e`, or all of its varying terms. */
static rxj_expr *nonnegative_if(const rxj_facts *facts, rxj_expr *e) {
    rxj_context *c = facts->c;
    if (rxj_prove_nonnegative(facts, e))
        return rxj_number(c, RXJ_BOOL, 1);
    rxj_expr *either = rxj_number(c, RXJ_BOOL, 0), *clamped = e;
    size_t used = 0;
    for (rxj_ordering *o = facts->orderings; o && used < MAX_ORDERINGS_USED; o = o->outer) {
        rxj_expr *room = rxj_room_of(c, o), *before = clamped;
        if (!shares_axis(room, e))
            continue;
        used++;
        clamped = rxj_clamp(c, clamped, o);
        rxj_expr *less = rxj_simplify_index(c, rxj_sub(c, e, room));
        if (clamped == before && !shares_axis(room, less))
            either = rxj_binary(c, RXJ_OR, either, stays_nonnegative(facts, less));
    }
    if (clamped != e)
        either = rxj_binary(c, RXJ_OR, stays_nonnegative(facts, clamped), either);
    return rxj_binary(c, RXJ_OR, stays_nonnegative(facts, e), either);
}

rxj_expr *rxj_sufficient_condition(rxj_claim claim) {
    rxj_context *c = claim.facts.c;
    rxj_expr *spare = rxj_sub(c, rxj_sub(c, claim.extent, rxj_int(c, 1)), claim.index);
    return rxj_without_zero_divisors(c, rxj_binary(c, RXJ_AND,
                                                   nonnegative_if(&claim.facts, claim.index),
                                                   nonnegative_if(&claim.facts, spare)));
}
