/* Lanes are taken only where every access along them is one aligned vector. A thread that picked
 * its lanes one by one would use only a part of each sector that it asks for. */
#include "schedule/gpu/lanes.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/lower/vectorize.h"

enum { LONGEST_NEAR_STEP = 2 };

bool rxj_is_strided(rxj_context *c, rxj_expr *load, rxj_var *axis) {
    rxj_expr *index = load->args.at[0];
    if (!rxj_mentions(index, axis))
        return false;
    rxj_expr *step = rxj_simplify_index(c, rxj_sub(c, rxj_replace(c, index, axis, rxj_int(c, 1)),
                                                   rxj_replace(c, index, axis, rxj_int(c, 0))));
    rxj_interval range = rxj_bounds(step, NULL);
    return range.low < -LONGEST_NEAR_STEP || range.high > LONGEST_NEAR_STEP;
}

static bool is_multiple(rxj_context *c, rxj_expr *e, rxj_expr *factor) {
    return rxj_prove_equal(c, rxj_binary(c, RXJ_FLOOR_MOD, e, factor), rxj_int(c, 0));
}

/* Whether the lanes of `element` are one aligned vector. */
static bool is_vector(rxj_context *c, rxj_expr *element, rxj_var *lane) {
    rxj_expr *index = element->args.at[0], *stride = rxj_stride_of(c, index, lane);
    return stride && rxj_is_int(stride, 1) &&
           is_multiple(c, rxj_replace(c, index, lane, rxj_int(c, 0)), lane->extent);
}

/* An arm that only some lanes take cannot be read for all of them. */
static bool diverges(rxj_expr *e, rxj_var *lane) {
    return e->kind == RXJ_IF_THEN_ELSE && rxj_mentions(e->args.at[0], lane);
}

static bool reads_only_vectors(rxj_context *c, rxj_expr *e, rxj_var *lane, bool has_diverged) {
    if (e->kind == RXJ_LOAD)
        return !rxj_mentions(e, lane) || (!has_diverged && is_vector(c, e, lane));
    for (size_t i = 0; i < e->args.count; i++)
        if (!reads_only_vectors(c, e->args.at[i], lane, has_diverged || (i && diverges(e, lane))))
            return false;
    return true;
}

rxj_lane_split rxj_one_lane(rxj_context *c) {
    return (rxj_lane_split){.lane = rxj_new_axis(c, "lane", rxj_int(c, 1))};
}

rxj_lane_split rxj_split_lanes(rxj_context *c, rxj_expr *e, rxj_var *axis, int64_t most) {
    for (int64_t count = most; count > 1; count /= 2) {
        rxj_expr *lanes = rxj_int(c, count);
        rxj_expr *vectors = rxj_simplify_index(c, rxj_ceil_div(c, axis->extent, lanes));
        rxj_lane_split split = {axis, rxj_new_axis(c, "vector", vectors),
                                rxj_new_axis(c, "lane", lanes)};
        if (is_multiple(c, axis->extent, lanes) &&
            reads_only_vectors(c, rxj_in_lane(c, split, e), split.lane, false))
            return split;
    }
    return (rxj_lane_split){axis, axis, rxj_one_lane(c).lane};
}

int64_t rxj_lanes_in_vector(rxj_context *c, rxj_expr *e, rxj_var *axis) {
    rxj_exprs loads = rxj_loads_in(c, e);
    int64_t widest = 1;
    RXJ_EACH (load, loads)
        if (rxj_mentions(load, axis))
            widest = rxj_max(widest, rxj_dtype_bytes(load->dtype));
    return RXJ_VECTOR_BYTES / widest;
}

rxj_vars rxj_vector_axes(rxj_context *c, rxj_vars axes, rxj_lane_split split) {
    rxj_vars result = {0};
    RXJ_EACH (axis, axes)
        if (axis != split.axis)
            RXJ_PUSH(c, result, axis);
    if (split.axis)
        RXJ_PUSH(c, result, split.vector);
    return result;
}

rxj_expr *rxj_in_lane(rxj_context *c, rxj_lane_split split, rxj_expr *e) {
    if (rxj_lane_count(split) == 1)
        return rxj_simplify(c, rxj_replace(c, e, split.lane, rxj_int(c, 0)));
    rxj_expr *first = rxj_mul(c, rxj_use(c, split.vector), split.lane->extent);
    return rxj_simplify(c,
                        rxj_replace(c, e, split.axis, rxj_add(c, first, rxj_use(c, split.lane))));
}

rxj_stmts rxj_unrolled_nest(rxj_context *c, rxj_vars axes, rxj_stmts body) {
    for (size_t i = axes.count; i-- > 0;) {
        struct rxj_stmt *loop = rxj_loop_over(c, axes.at[i], body);
        loop->flavor = RXJ_UNROLLED;
        body = rxj_one_stmt(c, loop);
    }
    return body;
}

rxj_expr *rxj_in_lanes(rxj_context *c, rxj_lane_split split, rxj_expr *e) {
    e = rxj_in_lane(c, split, e);
    return rxj_lane_count(split) > 1 ? rxj_vectorize(c, e, (rxj_lanes){split.lane}) : e;
}

rxj_stmts rxj_store_lanes(rxj_context *c, rxj_lane_split split, rxj_expr *target, rxj_expr *value) {
    return rxj_one_stmt(
        c, rxj_store(c, rxj_in_lanes(c, split, target), rxj_in_lanes(c, split, value)));
}
