#include "schedule/lower/vectorize.h"

#include "ir/arith.h"
#include "ir/walk.h"

typedef struct vectorizer {
    rxj_var *lane;
    rxj_vars totals;
    rxj_exprs partial;
    int64_t lanes;
    rxj_expr *mask;    /* a vector, or NULL */
    bool may_be_empty; /* the mask may be false in every lane */
} vectorizer;

static rxj_expr *vectorize(rxj_context *c, rxj_expr *e, void *data);

/* A scalar that must not be evaluated unless some lane needs it. */
static rxj_expr *if_any_lane(rxj_context *c, const vectorizer *v, rxj_expr *e) {
    if (!v->may_be_empty)
        return e;
    rxj_expr *any = rxj_apply(c, rxj_find_intrinsic("T.lanes_max"), RXJ_EXPRS(v->mask));
    return rxj_choose(c, RXJ_IF_THEN_ELSE, any, e, rxj_number(c, e->dtype, 0));
}

static bool has_total(rxj_expr *e, const vectorizer *v) {
    RXJ_EACH (total, v->totals)
        if (rxj_mentions(e, total))
            return true;
    return false;
}

static rxj_expr *vectorize_load(rxj_context *c, rxj_expr *e, vectorizer *v) {
    rxj_exprs args = rxj_copy_exprs(c, e->args);
    if (!args.count)
        return e;
    rxj_expr *index = RXJ_LAST(args);
    rxj_expr *stride = has_total(index, v) ? NULL : rxj_stride_of(c, index, v->lane);
    if (stride && !rxj_is_int(stride, 0)) {
        rxj_expr *base = rxj_simplify_index(c, rxj_replace(c, index, v->lane, rxj_int(c, 0)));
        index = rxj_ramp(c, vectorize(c, base, v), vectorize(c, stride, v), v->lanes);
    } else {
        index = vectorize(c, index, v);
    }
    RXJ_LAST(args) = index;
    if (index->dtype.lanes == 1)
        return if_any_lane(c, v, rxj_with_args(c, e, args));
    if (v->mask)
        RXJ_PUSH(c, args, v->mask);
    return rxj_with_args(c, e, args);
}

/* An ordering whose boundary falls between two vectors is the same in all lanes. */
static rxj_expr *uniform_ordering(rxj_context *c, rxj_expr *e, const vectorizer *v) {
    if (!rxj_kind_is(e->kind, RXJ_ORDERING) || !rxj_dtype_equal(e->args.at[0]->dtype, RXJ_INT64) ||
        !rxj_mentions(e, v->lane) || rxj_contains(e, RXJ_LOAD) || has_total(e, v))
        return e;
    bool is_less = e->kind == RXJ_LT || e->kind == RXJ_LE;
    rxj_expr *room = rxj_sub(c, e->args.at[is_less], e->args.at[!is_less]);
    room = rxj_sub(c, room, rxj_int(c, e->kind == RXJ_LT || e->kind == RXJ_GT));
    rxj_expr *vectors =
        rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_DIV, room, rxj_int(c, v->lanes)));
    return rxj_mentions(vectors, v->lane) ? e : rxj_binary(c, RXJ_GE, vectors, rxj_int(c, 0));
}

static rxj_expr *vectorize_arm(rxj_context *c, rxj_expr *arm, rxj_expr *condition, vectorizer v) {
    v.mask = v.mask ? rxj_binary(c, RXJ_AND, v.mask, condition) : condition;
    v.may_be_empty = true;
    return vectorize(c, arm, &v);
}

static rxj_expr *vectorize_choice(rxj_context *c, rxj_expr *e, vectorizer *v) {
    rxj_expr *condition = vectorize(c, e->args.at[0], v);
    if (condition->dtype.lanes == 1)
        return rxj_choose(c, RXJ_IF_THEN_ELSE, condition, vectorize(c, e->args.at[1], v),
                          vectorize(c, e->args.at[2], v));
    return rxj_choose(c, RXJ_SELECT, condition, vectorize_arm(c, e->args.at[1], condition, *v),
                      vectorize_arm(c, e->args.at[2], rxj_not(c, condition), *v));
}

/* Gives idle lanes an operand on which `e` cannot fault. */
static rxj_expr *protect(rxj_context *c, rxj_expr *e, const vectorizer *v, size_t operand,
                         int64_t harmless) {
    if (e->dtype.lanes == 1)
        return if_any_lane(c, v, e);
    rxj_exprs args = rxj_copy_exprs(c, e->args);
    args.at[operand] =
        rxj_choose(c, RXJ_SELECT, v->mask, args.at[operand], rxj_number(c, e->dtype, harmless));
    return rxj_with_args(c, e, args);
}

static rxj_expr *vectorize(rxj_context *c, rxj_expr *e, void *data) {
    vectorizer *v = data;
    if (e->kind == RXJ_VAR && e->var == v->lane)
        return rxj_ramp(c, rxj_int(c, 0), rxj_int(c, 1), v->lanes);
    for (size_t i = 0; e->kind == RXJ_VAR && i < v->totals.count; i++)
        if (e->var == v->totals.at[i])
            return v->partial.at[i];
    if (e->kind == RXJ_LOAD)
        return vectorize_load(c, e, v);
    if (e->kind == RXJ_IF_THEN_ELSE)
        return vectorize_choice(c, e, v);
    bool may_divide_by_zero = rxj_kind_is(e->kind, RXJ_DIVISION) && !rxj_is_float(e->dtype) &&
                              (e->args.at[1]->kind != RXJ_INT || !e->args.at[1]->integer);
    rxj_expr *vector = rxj_rewrite_args(c, uniform_ordering(c, e, v), vectorize, v);
    if (v->mask && may_divide_by_zero && vector->kind == e->kind)
        return protect(c, vector, v, 1, 1);
    if (!v->mask || !rxj_is_intrinsic(vector, RXJ_CHECKED_INDEX))
        return vector;
    vector = protect(c, vector, v, 0, 0);
    bool may_have_no_index = vector->dtype.lanes > 1 && rxj_bounds(e->args.at[1], NULL).low < 1;
    return may_have_no_index ? protect(c, vector, v, 1, 1) : vector;
}

rxj_expr *rxj_vectorize(rxj_context *c, rxj_expr *e, rxj_lanes lanes) {
    vectorizer v = {lanes.lane, lanes.totals, lanes.partial,
                    lanes.lane ? lanes.lane->extent->integer : 1};
    rxj_expr *mask = lanes.mask ? vectorize(c, lanes.mask, &v) : NULL;
    v.mask = mask && mask->dtype.lanes > 1 ? mask : NULL;
    return vectorize(c, e, &v);
}
