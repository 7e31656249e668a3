/* How a stage's loads move through memory, and threads that take several neighbours at once. */
#pragma once

#include "schedule/gpu/costs.h"
#include "schedule/stage/stage.h"

/* Whether threads that are neighbours along `axis` would each need a sector of their own for
 * `load`, which is flat. */
bool rxj_is_strided(rxj_context *c, rxj_expr *load, rxj_var *axis);

/* axis = vector * lanes + lane. With one lane, `vector` is the axis itself. */
typedef struct rxj_lane_split {
    rxj_var *axis, *vector, *lane;
} rxj_lane_split;

static inline int64_t rxj_lane_count(rxj_lane_split split) {
    return split.lane->extent->integer;
}

/* A split that leaves every axis as it is. */
rxj_lane_split rxj_one_lane(rxj_context *c);

/* The most lanes, up to `most`, that divide `axis` and read all of `e` in aligned vectors. */
rxj_lane_split rxj_split_lanes(rxj_context *c, rxj_expr *e, rxj_var *axis, int64_t most);

/* How many of the widest elements that `e` reads along `axis` make a vector. */
int64_t rxj_lanes_in_vector(rxj_context *c, rxj_expr *e, rxj_var *axis);

/* `axes` without the split one, and then its `vector`. */
rxj_vars rxj_vector_axes(rxj_context *c, rxj_vars axes, rxj_lane_split split);

/* `e` in terms of the vector and the lane. */
rxj_expr *rxj_in_lane(rxj_context *c, rxj_lane_split split, rxj_expr *e);

/* `e` for all lanes at once. What is the same in all stays a scalar. */
rxj_expr *rxj_in_lanes(rxj_context *c, rxj_lane_split split, rxj_expr *e);

/* target = value, for all lanes in one store. */
rxj_stmts rxj_store_lanes(rxj_context *c, rxj_lane_split split, rxj_expr *target, rxj_expr *value);

rxj_stmts rxj_unrolled_nest(rxj_context *c, rxj_vars axes, rxj_stmts body);
