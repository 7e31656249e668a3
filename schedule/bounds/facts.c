#include "schedule/bounds/facts.h"

#include "ir/arith.h"
#include "ir/walk.h"

enum { MAX_VALUE_NODES = 256, MAX_ORDERINGS_TRIED = 32, MAX_SPLITS = 3 };

static rxj_expr *unknown_like(rxj_context *c, rxj_expr *e) {
    return rxj_use(c, rxj_new_var(c, "unknown", e->dtype));
}

/* Memory may change between a condition and what it guards, so no two loads are alike. */
static rxj_expr *forget_memory(rxj_context *c, rxj_expr *e, void *unused) {
    bool may_change = e->kind == RXJ_LOAD || rxj_is_intrinsic_with(e, RXJ_IMPURE) ||
                      rxj_is_intrinsic(e, RXJ_FOREIGN);
    return may_change ? unknown_like(c, e) : rxj_rewrite_args(c, e, forget_memory, unused);
}

rxj_expr *rxj_resolve(const rxj_facts *facts, rxj_expr *e) {
    return rxj_substitute(facts->c, forget_memory(facts->c, e, NULL), facts->values);
}

void rxj_learn_value(rxj_facts *facts, rxj_var *var, rxj_expr *value) {
    if (!rxj_is_number(var->dtype) || rxj_is_float(var->dtype))
        return;
    value = rxj_resolve(facts, value);
    rxj_put(facts->c, facts->values, var,
            rxj_node_count(value) <= MAX_VALUE_NODES ? value : unknown_like(facts->c, value));
}

static void learn_ordering(rxj_facts *facts, rxj_expr *low, int64_t gap, rxj_expr *high) {
    rxj_context *c = facts->c;
    low = rxj_cast(c, RXJ_INT64, low);
    high = rxj_cast(c, RXJ_INT64, high);
    size_t tried = 0;
    for (rxj_ordering *o = facts->orderings; o && tried++ < MAX_ORDERINGS_TRIED; o = o->outer)
        if (o->gap >= gap && rxj_compare(o->low, low) == 0 && rxj_compare(o->high, high) == 0)
            return; /* every proof would try it twice */
    facts->orderings = RXJ_NEW(c, struct rxj_ordering, low, high, gap, facts->orderings);
}

/* a // d * d <= a */
static bool learn_quotient(rxj_expr *e, void *data) {
    rxj_facts *facts = data;
    if (e->kind == RXJ_FLOOR_DIV && e->args.at[1]->kind == RXJ_INT && e->args.at[1]->integer > 0)
        learn_ordering(facts, rxj_mul(facts->c, e, e->args.at[1]), 0, e->args.at[0]);
    return true;
}

static void take_step(rxj_facts *facts, rxj_var *axis, rxj_expr *condition) {
    facts->path = RXJ_NEW(facts->c, struct rxj_step, axis, condition, facts->path);
}

void rxj_learn_loop(rxj_facts *facts, rxj_stmt *loop) {
    rxj_context *c = facts->c;
    rxj_expr *extent = rxj_simplify_index(c, rxj_resolve(facts, loop->extent));
    if (extent->kind == RXJ_MAX && rxj_is_int(extent->args.at[1], 0)) /* the same iterations */
        extent = extent->args.at[0];
    rxj_expr *step = rxj_use(c, rxj_new_axis(c, loop->var->name, extent));
    rxj_put(c, facts->values, loop->var,
            loop->min ? rxj_add(c, rxj_resolve(facts, loop->min), step) : step);
    take_step(facts, step->var, NULL);
    if (extent->kind != RXJ_INT)
        learn_ordering(facts, rxj_int(c, 0), 1, extent);
    rxj_walk(extent, learn_quotient, facts);
}

static void learn_condition(rxj_facts *facts, rxj_expr *e, bool holds) {
    if (e->kind == RXJ_NOT || e->kind == (holds ? RXJ_AND : RXJ_OR)) {
        RXJ_EACH (part, e->args)
            learn_condition(facts, part, holds != (e->kind == RXJ_NOT));
        return;
    }
    take_step(facts, NULL, holds ? e : rxj_not(facts->c, e));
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
    learn_condition(&facts, rxj_resolve(&facts, condition), holds);
    return facts;
}

rxj_facts rxj_at_unknown_times(rxj_facts facts) {
    take_step(&facts, NULL, unknown_like(facts.c, rxj_number(facts.c, RXJ_BOOL, 1)));
    return facts;
}

/* ---- Claims ---- */

static rxj_expr *in_lane(rxj_context *c, rxj_expr *e, void *lane) {
    rxj_expr *const *args = e->args.at;
    if (e->dtype.lanes == 1)
        return e;
    if (e->kind == RXJ_BROADCAST)
        return args[0];
    if (e->kind == RXJ_RAMP)
        return rxj_add(c, args[0], rxj_mul(c, args[1], rxj_use(c, lane)));
    if (e->kind == RXJ_VAR || rxj_is_intrinsic(e, RXJ_REINTERPRET))
        return unknown_like(c, rxj_number(c, rxj_with_lanes(e->dtype, 1), 0));
    return rxj_rewrite_args(c, e, in_lane, lane);
}

rxj_claim rxj_claim_of(rxj_facts facts, rxj_expr *index, rxj_expr *extent, rxj_expr *mask) {
    rxj_context *c = facts.c;
    int64_t lanes = mask ? mask->dtype.lanes : index->dtype.lanes;
    index = rxj_resolve(&facts, index);
    if (lanes > 1) {
        rxj_var *lane = rxj_new_axis(c, "lane", rxj_int(c, lanes));
        take_step(&facts, lane, NULL);
        index = in_lane(c, index, (void *)lane);
        mask = mask ? in_lane(c, rxj_resolve(&facts, mask), (void *)lane) : NULL;
    }
    return (rxj_claim){mask ? rxj_assuming(facts, mask, true) : facts,
                       rxj_cast(c, RXJ_INT64, index),
                       rxj_cast(c, RXJ_INT64, rxj_resolve(&facts, extent))};
}

static bool find_choice(rxj_expr *e, void *data) {
    rxj_expr **found = (rxj_expr **)data;
    if (!*found && (e->kind == RXJ_SELECT || e->kind == RXJ_IF_THEN_ELSE))
        *found = e;
    return !*found && e->dtype.code == kDLInt && e->kind != RXJ_INTRINSIC;
}

bool rxj_split_claim(rxj_claim claim, rxj_claim arms[2]) {
    rxj_expr *choice = NULL;
    rxj_walk(claim.index, find_choice, (void *)&choice);
    for (size_t i = 0; choice && i < 2; i++) {
        arms[i] = claim;
        arms[i].index = rxj_exchange(claim.facts.c, claim.index, choice, choice->args.at[i + 1]);
        learn_condition(&arms[i].facts, choice->args.at[0], i == 0);
    }
    return choice;
}

/* ---- Proofs ---- */

static rxj_expr *clamp(rxj_context *c, rxj_expr *e, void *data) {
    rxj_ordering *o = data;
    if (e->kind == RXJ_INT || e->dtype.code != kDLInt || e->dtype.lanes > 1)
        return e;
    rxj_expr *wide = rxj_cast(c, RXJ_INT64, e), *gap = rxj_int(c, o->gap);
    if (rxj_compare(wide, o->low) == 0)
        return rxj_cast(c, e->dtype, rxj_binary(c, RXJ_MIN, wide, rxj_sub(c, o->high, gap)));
    if (rxj_compare(wide, o->high) == 0)
        return rxj_cast(c, e->dtype, rxj_binary(c, RXJ_MAX, wide, rxj_add(c, o->low, gap)));
    return rxj_rewrite_args(c, e, clamp, data);
}

rxj_expr *rxj_clamp(rxj_context *c, rxj_expr *e, rxj_ordering *ordering) {
    return clamp(c, e, (void *)ordering);
}

rxj_expr *rxj_room_of(rxj_context *c, rxj_ordering *ordering) {
    return rxj_sub(c, rxj_sub(c, ordering->high, ordering->low), rxj_int(c, ordering->gap));
}

bool rxj_prove_nonnegative(const rxj_facts *facts, rxj_expr *resolved) {
    rxj_context *c = facts->c;
    if (rxj_prove_at_most(c, rxj_int(c, 0), resolved))
        return true;
    size_t tried = 0;
    for (rxj_ordering *o = facts->orderings; o && tried++ < MAX_ORDERINGS_TRIED; o = o->outer) {
        rxj_expr *clamped = rxj_clamp(c, resolved, o);
        if (rxj_prove_at_most(c, rxj_room_of(c, o), resolved) ||
            (clamped != resolved && rxj_prove_at_most(c, rxj_int(c, 0), clamped)))
            return true;
    }
    return false;
}

static bool prove_by_cases(rxj_claim claim, int splits) {
    rxj_context *c = claim.facts.c;
    rxj_expr *spare = rxj_sub(c, rxj_sub(c, claim.extent, rxj_int(c, 1)), claim.index);
    rxj_claim arms[2];
    if (rxj_prove_nonnegative(&claim.facts, claim.index) &&
        rxj_prove_nonnegative(&claim.facts, spare))
        return true;
    return splits && rxj_split_claim(claim, arms) && prove_by_cases(arms[0], splits - 1) &&
           prove_by_cases(arms[1], splits - 1);
}

bool rxj_prove_claim(rxj_claim claim) {
    rxj_context *c = claim.facts.c, before = *c;
    rxj_var *axis = claim.index->kind == RXJ_VAR ? claim.index->var : NULL;
    if (axis && axis->extent && rxj_compare(axis->extent, claim.extent) == 0)
        return true;
    bool holds = prove_by_cases(claim, MAX_SPLITS);
    rxj_trim(c, &before);
    return holds;
}

bool rxj_is_within(rxj_context *c, rxj_expr *index, rxj_expr *extent) {
    return rxj_prove_claim(rxj_claim_of((rxj_facts){c}, index, extent, NULL));
}
