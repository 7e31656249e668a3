#include "schedule/bounds/facts.h"

#include "ir/arith.h"
#include "ir/walk.h"

enum { MAX_VALUE_NODES = 256, MAX_ORDERINGS_TRIED = 32 };

/* low + gap <= high. The innermost comes first. */
typedef struct rxj_ordering {
    rxj_expr *low, *high;
    int64_t gap;
    const struct rxj_ordering *outer;
} ordering;

static rxj_expr *unknown_like(rxj_context *c, rxj_expr *e) {
    return rxj_use(c, rxj_new_var(c, "unknown", e->dtype));
}

/* Memory may change between a condition and what it guards, so no two loads are alike. */
static rxj_expr *forget_memory(rxj_context *c, rxj_expr *e, void *unused) {
    bool may_change = e->kind == RXJ_LOAD || rxj_is_intrinsic_with(e, RXJ_IMPURE) ||
                      rxj_is_intrinsic(e, RXJ_FOREIGN);
    return may_change ? unknown_like(c, e) : rxj_rewrite_args(c, e, forget_memory, unused);
}

static rxj_expr *resolve(const rxj_facts *facts, rxj_expr *e) {
    return rxj_substitute(facts->c, forget_memory(facts->c, e, NULL), facts->values);
}

void rxj_learn_value(rxj_facts *facts, rxj_var *var, rxj_expr *value) {
    if (!rxj_is_number(var->dtype) || rxj_is_float(var->dtype))
        return;
    value = resolve(facts, value);
    if (rxj_node_count(value) <= MAX_VALUE_NODES)
        rxj_put(facts->c, facts->values, var, value);
}

static void learn_ordering(rxj_facts *facts, rxj_expr *low, int64_t gap, rxj_expr *high) {
    rxj_context *c = facts->c;
    facts->orderings = RXJ_NEW(c, ordering, rxj_cast(c, RXJ_INT64, low),
                               rxj_cast(c, RXJ_INT64, high), gap, facts->orderings);
}

/* a // d * d <= a */
static bool learn_quotient(rxj_expr *e, void *data) {
    rxj_facts *facts = data;
    if (e->kind == RXJ_FLOOR_DIV && e->args.at[1]->kind == RXJ_INT && e->args.at[1]->integer > 0)
        learn_ordering(facts, rxj_mul(facts->c, e, e->args.at[1]), 0, e->args.at[0]);
    return true;
}

void rxj_learn_loop(rxj_facts *facts, rxj_stmt *loop) {
    rxj_context *c = facts->c;
    rxj_expr *extent = rxj_simplify_index(c, resolve(facts, loop->extent));
    rxj_expr *step = rxj_use(c, rxj_new_axis(c, loop->var->name, extent));
    rxj_put(c, facts->values, loop->var,
            loop->min ? rxj_add(c, resolve(facts, loop->min), step) : step);
    if (extent->kind != RXJ_INT)
        learn_ordering(facts, rxj_int(c, 0), 1, extent);
    rxj_walk(extent, learn_quotient, facts);
}

static void learn_condition(rxj_facts *facts, rxj_expr *e, bool holds) {
    if (e->kind == RXJ_NOT)
        learn_condition(facts, e->args.at[0], !holds);
    if (e->kind == (holds ? RXJ_AND : RXJ_OR))
        RXJ_EACH (part, e->args)
            learn_condition(facts, part, holds);
    if (!rxj_is_comparison(e->kind) || e->args.at[0]->dtype.code != kDLInt)
        return;
    rxj_expr *a = e->args.at[0], *b = e->args.at[1];
    if (e->kind == (holds ? RXJ_EQ : RXJ_NE)) {
        learn_ordering(facts, a, 0, b);
        learn_ordering(facts, b, 0, a);
    } else if (rxj_kind_is(e->kind, RXJ_ORDERING)) {
        bool rises = (e->kind == RXJ_LT || e->kind == RXJ_LE) == holds;
        bool is_strict = (e->kind == RXJ_LT || e->kind == RXJ_GT) == holds;
        learn_ordering(facts, rises ? a : b, is_strict, rises ? b : a);
    } else if (rxj_prove_at_most(facts->c, b, a)) {
        learn_ordering(facts, b, 1, a);
    } else if (rxj_prove_at_most(facts->c, a, b)) {
        learn_ordering(facts, a, 1, b);
    }
}

rxj_facts rxj_assuming(rxj_facts facts, rxj_expr *condition, bool holds) {
    learn_condition(&facts, resolve(&facts, condition), holds);
    return facts;
}

/* ---- Proofs ---- */

/* Puts min(low, high - gap) for `low`, and the like for `high`. That changes no value, and shows
 * the bound to the prover even inside a division. */
static rxj_expr *clamp(rxj_context *c, rxj_expr *e, void *data) {
    const ordering *o = data;
    if (e->kind == RXJ_INT || e->dtype.code != kDLInt)
        return e;
    rxj_expr *wide = rxj_cast(c, RXJ_INT64, e), *gap = rxj_int(c, o->gap);
    if (rxj_compare(wide, o->low) == 0)
        return rxj_cast(c, e->dtype, rxj_binary(c, RXJ_MIN, wide, rxj_sub(c, o->high, gap)));
    if (rxj_compare(wide, o->high) == 0)
        return rxj_cast(c, e->dtype, rxj_binary(c, RXJ_MAX, wide, rxj_add(c, o->low, gap)));
    return rxj_rewrite_args(c, e, clamp, data);
}

static bool is_nonnegative(const rxj_facts *facts, rxj_expr *e) {
    rxj_context *c = facts->c;
    if (rxj_prove_at_most(c, rxj_int(c, 0), e))
        return true;
    size_t tried = 0;
    for (const ordering *o = facts->orderings; o && tried++ < MAX_ORDERINGS_TRIED; o = o->outer) {
        rxj_expr *room = rxj_sub(c, rxj_sub(c, o->high, o->low), rxj_int(c, o->gap));
        rxj_expr *clamped = clamp(c, e, (void *)o);
        if (rxj_prove_at_most(c, room, e) ||
            (clamped != e && rxj_prove_at_most(c, rxj_int(c, 0), clamped)))
            return true;
    }
    return false;
}

bool rxj_is_within(rxj_facts facts, rxj_expr *index, rxj_expr *extent) {
    rxj_context *c = facts.c;
    rxj_expr *const *args = index->args.at;
    if (index->kind == RXJ_RAMP) {
        rxj_expr *span = rxj_mul(c, args[1], rxj_int(c, index->dtype.lanes - 1));
        return rxj_is_within(facts, args[0], extent) &&
               rxj_is_within(facts, rxj_add(c, args[0], span), extent);
    }
    if (index->dtype.lanes > 1)
        return index->kind == RXJ_BROADCAST && rxj_is_within(facts, args[0], extent);
    index = rxj_cast(c, RXJ_INT64, resolve(&facts, index));
    rxj_expr *last = rxj_sub(c, rxj_cast(c, RXJ_INT64, resolve(&facts, extent)), rxj_int(c, 1));
    return is_nonnegative(&facts, index) && is_nonnegative(&facts, rxj_sub(c, last, index));
}
