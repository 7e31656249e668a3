/* The costs by which a CPU's vector axis and register tile are chosen. */
#pragma once

#include "schedule/stage/stage.h"

enum {
    RXJ_CACHE_LINE = 64,
    RXJ_MAX_BLOCK_BYTES = 160 << 10, /* what a kernel may keep on each thread's stack */
    RXJ_ENOUGH_BLOCKS = 16,          /* to keep the cores evenly busy */
};

static inline int64_t rxj_divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/* The size of blocks of about one size, at most `most`, and at least `wanted` of them. */
static inline int64_t rxj_even_blocks(int64_t count, int64_t most, double wanted) {
    return rxj_divide_up(count, rxj_max(rxj_divide_up(count, rxj_max(most, 1)), (int64_t)wanted));
}

/* How many of the stage's elements fill one of the machine's vectors. */
int64_t rxj_lanes_for(const rxj_machine *machine, const rxj_stage *stage);

/* Fewer, where the axis is short. */
int64_t rxj_fit_lanes(int64_t lanes, rxj_var *axis);

/* The lanes that do useful work along `axis`, on average. */
double rxj_useful_lanes(int64_t lanes, rxj_var *axis);

/* Whether `lanes` neighbours along `axis`, from a multiple of `lanes` on, are neighbours in memory.
 */
bool rxj_is_contiguous(rxj_context *c, rxj_expr *load, rxj_var *axis, int64_t lanes);

/* Sets `rows` and `vectors`, given the rest. */
void rxj_size_tile(const rxj_machine *machine, rxj_tile *tile);

/* A rough count of the cycles that one evaluation takes, if its loads are contiguous. */
int64_t rxj_cycles(rxj_expr *e);

/* Whether storing it costs less than working it out again. */
bool rxj_is_costly(rxj_expr *e);

/* The cycles for a vector along `axis`: what is not contiguous is gathered a lane at a time. */
double rxj_vector_cycles(rxj_context *c, rxj_expr *e, rxj_var *axis, int64_t lanes);

/* The spatial or reduce axis along which the stage is cheapest to vectorise; NULL if none is. */
rxj_var *rxj_cheapest_axis(rxj_context *c, const rxj_stage *stage, rxj_expr *target, int64_t lanes);

/* The reduce axes, with those that step furthest through `load` outermost. */
rxj_vars rxj_order_by_stride(rxj_context *c, rxj_vars axes, rxj_expr *load);
