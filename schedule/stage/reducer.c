#include "schedule/stage/reducer.h"

#include "ir/arith.h"
#include "ir/walk.h"

#include <math.h>

/* ---- Formulas ---- */

static void by_operator(rxj_context *c, rxj_reducer *row, rxj_expr *const *a, rxj_expr *const *b,
                        rxj_expr **out) {
    out[0] = row->intrinsic
                 ? rxj_apply(c, rxj_find_intrinsic(row->intrinsic), RXJ_EXPRS(a[0], b[0]))
                 : rxj_binary(c, row->root, a[0], b[0]);
}

/* a if a > b or a != a else b */
static void keeping_nans(rxj_context *c, rxj_reducer *row, rxj_expr *const *a, rxj_expr *const *b,
                         rxj_expr **out) {
    rxj_expr *stays = rxj_binary(c, RXJ_OR, rxj_binary(c, row->prefers, a[0], b[0]),
                                 rxj_binary(c, RXJ_NE, a[0], a[0]));
    out[0] = rxj_choose(c, RXJ_SELECT, stays, a[0], b[0]);
}

/* (index, value), as TVM writes it. */
static void with_index(rxj_context *c, rxj_reducer *row, rxj_expr *const *a, rxj_expr *const *b,
                       rxj_expr **out) {
    rxj_expr *wins = rxj_binary(c, row->prefers, a[1], b[1]);
    rxj_expr *wins_tie = rxj_binary(c, RXJ_AND, rxj_binary(c, RXJ_EQ, a[1], b[1]),
                                    rxj_binary(c, row->ties, a[0], b[0]));
    out[0] = rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_OR, wins, wins_tie), a[0], b[0]);
    out[1] = rxj_choose(c, RXJ_SELECT, wins, a[1], b[1]);
}

/* The same where a NaN beats any number, and the value always goes with its index. */
static void with_index_of_nans(rxj_context *c, rxj_reducer *row, rxj_expr *const *a,
                               rxj_expr *const *b, rxj_expr **out) {
    with_index(c, row, a, b, out);
    rxj_expr *stays = out[0]->args.at[0];
    if (rxj_is_float(a[1]->dtype)) {
        rxj_expr *beats_b = rxj_binary(c, RXJ_OR, rxj_binary(c, RXJ_EQ, b[1], b[1]),
                                       rxj_binary(c, row->ties, a[0], b[0]));
        stays = rxj_binary(c, RXJ_OR, stays,
                           rxj_binary(c, RXJ_AND, rxj_binary(c, RXJ_NE, a[1], a[1]), beats_b));
    }
    for (size_t i = 0; i < 2; i++)
        out[i] = rxj_choose(c, RXJ_SELECT, stays, a[i], b[i]);
}

/* (top, weight, sum), where the last two are relative to exp(top). A NaN among the tops marks only
 * the weight, so the sum is finite as long as its terms are. */
static void rescaling(rxj_context *c, rxj_reducer *row, rxj_expr *const *a, rxj_expr *const *b,
                      rxj_expr **out) {
    out[0] = rxj_binary(c, row->root, a[0], b[0]);
    rxj_expr *const *sides[] = {a, b};
    for (size_t i = 0; i < RXJ_COUNT(sides); i++) {
        rxj_expr *scale =
            rxj_apply(c, rxj_find_intrinsic("T.exp"), RXJ_EXPRS(rxj_sub(c, sides[i][0], out[0])));
        rxj_expr *weight = rxj_mul(c, sides[i][1], scale),
                 *sum = rxj_mul(c, sides[i][2], rxj_binary(c, RXJ_MAX, scale, rxj_int(c, 0)));
        out[1] = i ? rxj_add(c, out[1], weight) : weight;
        out[2] = i ? rxj_add(c, out[2], sum) : sum;
    }
}

/* ---- The table ---- */

#define OPERATOR(kind) .members = 1, .combine = by_operator, .root = (kind)
#define BITWISE(name) OPERATOR(RXJ_INTRINSIC), .intrinsic = (name), .traits = RXJ_TAKES_INTEGERS
#define KEEPING_NANS(kind)                                                                         \
    .members = 1, .combine = keeping_nans, .root = RXJ_SELECT, .prefers = (kind),                  \
    .traits = RXJ_IDEMPOTENT | RXJ_TAKES_FLOATS
#define WITH_INDEX(kind)                                                                           \
    .members = 2, .combine = with_index, .root = RXJ_SELECT, .prefers = (kind), .traits = EXTREME
#define WITH_INDEX_OF_NANS(kind)                                                                   \
    .members = 2, .combine = with_index_of_nans, .root = RXJ_SELECT, .prefers = (kind),            \
    .traits = RXJ_IDEMPOTENT

enum { EXTREME = RXJ_IDEMPOTENT | RXJ_NANS_ORDER };

static rxj_reducer reducers[] = {
    {.name = "sum", OPERATOR(RXJ_ADD), .traits = RXJ_WIDENS, .over_lanes = "T.lanes_add"},
    {.name = "product", OPERATOR(RXJ_MUL), .over_lanes = "T.lanes_mul"},
    {.name = "min", OPERATOR(RXJ_MIN), .traits = EXTREME, .over_lanes = "T.lanes_min"},
    {.name = "max", OPERATOR(RXJ_MAX), .traits = EXTREME, .over_lanes = "T.lanes_max"},
    {.name = "all", OPERATOR(RXJ_AND), .traits = RXJ_IDEMPOTENT, .over_lanes = "T.lanes_min"},
    {.name = "any", OPERATOR(RXJ_OR), .traits = RXJ_IDEMPOTENT, .over_lanes = "T.lanes_max"},
    {.name = "bitwise_or", BITWISE("T.bitwise_or")},
    {.name = "bitwise_xor", BITWISE("T.bitwise_xor")},
    {.name = "minimum", KEEPING_NANS(RXJ_LT)},
    {.name = "maximum", KEEPING_NANS(RXJ_GT)},
    {.name = "argmin", WITH_INDEX(RXJ_LT), .ties = RXJ_LT},
    {.name = "argmax", WITH_INDEX(RXJ_GT), .ties = RXJ_LT},
    {.name = "last_argmin", WITH_INDEX(RXJ_LT), .ties = RXJ_GT},
    {.name = "last_argmax", WITH_INDEX(RXJ_GT), .ties = RXJ_GT},
    {.name = "argminimum", WITH_INDEX_OF_NANS(RXJ_LT), .ties = RXJ_LT},
    {.name = "argmaximum", WITH_INDEX_OF_NANS(RXJ_GT), .ties = RXJ_LT},
    {.name = "last_argminimum", WITH_INDEX_OF_NANS(RXJ_LT), .ties = RXJ_GT},
    {.name = "last_argmaximum", WITH_INDEX_OF_NANS(RXJ_GT), .ties = RXJ_GT},
    {.name = "softmax_sum",
     .members = 3,
     .combine = rescaling,
     .root = RXJ_MAX,
     .traits = RXJ_TAKES_FLOATS},
};

rxj_reducer *rxj_reducer_at(size_t index) {
    return index < RXJ_COUNT(reducers) ? &reducers[index] : NULL;
}

rxj_reducer *rxj_find_reducer(const char *name) {
    for (size_t i = 0; i < RXJ_COUNT(reducers); i++)
        if (rxj_is(reducers[i].name, name))
            return &reducers[i];
    return NULL;
}

rxj_exprs rxj_combine(rxj_context *c, rxj_reducer *reducer, rxj_exprs a, rxj_exprs b) {
    rxj_exprs combined = rxj_copy_exprs(c, a);
    reducer->combine(c, reducer, a.at, b.at, combined.at);
    return combined;
}

rxj_expr *rxj_identity(rxj_context *c, rxj_expr_kind kind, DLDataType dtype) {
    if (kind != RXJ_MIN && kind != RXJ_MAX)
        return rxj_number(c, dtype, kind == RXJ_MUL || kind == RXJ_AND);
    if (rxj_is_float(dtype))
        return rxj_float(c, dtype, kind == RXJ_MIN ? (double)INFINITY : -(double)INFINITY);
    return rxj_extreme_int(c, dtype, kind == RXJ_MIN);
}

rxj_expr *rxj_reducer_identity(rxj_context *c, rxj_reducer *reducer, DLDataType dtype) {
    return reducer->combine == by_operator ? rxj_identity(c, reducer->root, dtype) : NULL;
}

rxj_exprs rxj_members_of(rxj_context *c, rxj_expr *e) {
    return rxj_copy_exprs(c, e->kind == RXJ_FIELDS ? e->args : RXJ_EXPRS(e));
}

rxj_expr *rxj_from_members(rxj_context *c, rxj_exprs members) {
    return members.count == 1 ? members.at[0] : rxj_tuple(c, members);
}

/* ---- Recognising ---- */

/* The minimum of floats does not: its second operand is what a NaN gives. */
static bool commutes(rxj_expr *e) {
    if (e->kind == RXJ_MIN || e->kind == RXJ_MAX)
        return !rxj_is_float(e->dtype);
    return rxj_kind_is(e->kind, RXJ_ASSOCIATIVE) || e->kind == RXJ_EQ ||
           rxj_is_intrinsic(e, RXJ_BIT_OR) || rxj_is_intrinsic(e, RXJ_BIT_XOR);
}

/* Each variable of `pattern` outside its loads stands for one expression, which `found` gets. */
static bool unify(rxj_context *c, rxj_expr *pattern, rxj_expr *e, rxj_map *found) {
    if (!rxj_dtype_equal(pattern->dtype, e->dtype))
        return false;
    if (pattern->kind == RXJ_VAR && !rxj_get(found, pattern->var))
        rxj_put(c, found, pattern->var, e);
    if (pattern->kind == RXJ_VAR)
        return rxj_compare(rxj_get(found, pattern->var), e) == 0;
    if (pattern->kind == RXJ_LOAD || !pattern->args.count)
        return rxj_compare(pattern, e) == 0;
    if (pattern->kind != e->kind ||
        (e->kind == RXJ_INTRINSIC && e->intrinsic != pattern->intrinsic))
        return false;
    for (size_t swapped = 0; swapped <= commutes(e); swapped++) {
        rxj_map tried = rxj_copy_map(c, found);
        size_t i = 0;
        while (i < e->args.count && unify(c, pattern->args.at[i], e->args.at[i ^ swapped], &tried))
            i++;
        if (i == e->args.count) {
            *found = tried;
            return true;
        }
    }
    return false;
}

static bool takes(rxj_reducer *row, rxj_exprs totals) {
    RXJ_EACH (total, totals)
        if (row->traits & (rxj_is_float(total->dtype) ? RXJ_TAKES_INTEGERS : RXJ_TAKES_FLOATS))
            return false;
    return row->members == totals.count;
}

rxj_reducer *rxj_match_reducer(rxj_context *c, rxj_exprs totals, rxj_exprs updates,
                               rxj_exprs *terms) {
    rxj_exprs unknowns = {0};
    RXJ_EACH (total, totals)
        RXJ_PUSH(c, unknowns, rxj_use(c, rxj_new_var(c, "term", total->dtype)));
    for (rxj_reducer *row = reducers; row < reducers + RXJ_COUNT(reducers); row++) {
        rxj_map found = {0};
        if (row->root == updates.at[0]->kind && takes(row, totals) &&
            unify(c, rxj_tuple(c, rxj_combine(c, row, totals, unknowns)), rxj_tuple(c, updates),
                  &found)) {
            *terms = rxj_substitute_all(c, unknowns, &found);
            return row;
        }
    }
    return NULL;
}
