/* What the two plans for attention share. Each step on a block of keys is an ordinary stage over
 * arrays on the stack, with a plan of its own. */
#pragma once

#include "ir/arith.h"
#include "schedule/cpu/plan.h"
#include "schedule/stage/attention.h"

enum {
    MAX_FEW_ROWS = 32,    /* that share one reading of the keys */
    KEYS_OF_A_PART = 256, /* fewer are not worth combining afterwards */
};

typedef struct planner {
    rxj_context *c;
    rxj_scheduler *s;
    rxj_flat_stage whole;
    rxj_attention a; /* over flat buffers */
    DLDataType dtype;
    int64_t lanes;
} planner;

static inline rxj_expr *call(const planner *p, const char *name, rxj_expr *x) {
    return rxj_apply(p->c, rxj_find_intrinsic(name), RXJ_EXPRS(x));
}

static inline rxj_expr *at(const planner *p, rxj_expr *e, rxj_var *axis, rxj_expr *index) {
    return axis ? rxj_simplify(p->c, rxj_replace(p->c, e, axis, index)) : e;
}

static inline rxj_vars both(const planner *p, rxj_vars first, rxj_vars second) {
    return rxj_concat_axes(p->c, first, second);
}

static inline rxj_vars one(const planner *p, rxj_var *axis) {
    return rxj_one_axis(p->c, axis);
}

/* ---- Steps ---- */

/* The element at `axes` of a new array, which has room for their largest extents. */
rxj_expr *rxj_step_array(const planner *p, struct rxj_cpu_plan *owner, const char *name,
                         rxj_vars axes);

rxj_expr *rxj_step_scratch(const planner *p, const char *name, rxj_vars axes);

rxj_flat_stage rxj_map_step(const planner *p, rxj_vars axes, rxj_expr *target, rxj_expr *value);

/* Its value is its total, until that is changed. */
rxj_flat_stage rxj_reduction_step(const planner *p, rxj_vars axes, rxj_expr *target,
                                  const char *reducer, rxj_vars over, rxj_expr *term);

struct rxj_cpu_plan *rxj_tile_step(const planner *p, rxj_flat_stage f, rxj_var *lane_axis,
                                   rxj_vars row_axes);

/* ---- One block of keys ---- */

/* The members of softmax_sum, for the rows of a task. */
typedef struct running {
    rxj_vars rows;
    rxj_expr *top, *weight, *sum;
    rxj_var *lane_axis; /* among the rows, or NULL to leave that to each step */
} running;

struct rxj_cpu_plan *rxj_plan_row_step(const planner *p, const running *r, rxj_flat_stage f);

void rxj_start_rows(const planner *p, struct rxj_cpu_plan *plan, const running *r);

/* Turns the scores into exponentials, and returns the stage that adds the block to the sums. A NaN
 * or an infinity among the scores sticks in the top, and from there reaches only the weight. */
rxj_flat_stage rxj_add_key_block(const planner *p, struct rxj_cpu_plan *plan, const running *r,
                                 rxj_var *key, rxj_expr *score, rxj_expr *value);

/* The whole stage's value, for `axes`. */
rxj_flat_stage rxj_finish_rows(const planner *p, rxj_vars axes, const running *r);

/* ---- The plans (attention_few.c, attention_many.c) ---- */

struct rxj_cpu_plan *rxj_plan_few_queries(const planner *p);

/* The slots past the last query repeat it. */
struct rxj_cpu_plan *rxj_plan_many_queries(const planner *p, rxj_var *queries);
