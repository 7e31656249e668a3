/* The axis that a CPU's lanes run along, and the size of a register tile. */
#pragma once

#include "schedule/cpu/costs.h"
#include "schedule/machine.h"
#include "schedule/stage/stage.h"

/* `rows` by `vectors` accumulators, with `lane_axis` across the lanes. */
typedef struct rxj_tile {
    rxj_var *lane_axis;
    int64_t lanes, rows, vectors;
    rxj_vars row_axes;   /* along which one factor is reused */
    rxj_var *panel;      /* the data that this factor was packed into, if it was */
    int64_t panel_width; /* in columns. A tile that is wider reads several panels side by side. */
    bool is_streamed;    /* it takes those far apart, so that the next tile continues each */
    int64_t least_rows, most_rows; /* of the stage, in a variant that serves only so many; or 0 */
    const rxj_multiply_add *dot;   /* the instruction, if the factors are words */
    bool has_blocks;               /* of steps, which have sums of their own */
} rxj_tile;

static inline int64_t rxj_tile_width(const rxj_tile *tile) {
    return tile->lanes * tile->vectors;
}

/* How many it reads side by side. */
static inline int64_t rxj_panels_in(const rxj_tile *tile) {
    return rxj_divide_up(rxj_tile_width(tile), tile->panel_width);
}

/* The size of blocks of about one size, at most `most`, and at least `wanted` of them. */
static inline int64_t rxj_balanced_block_size(int64_t count, int64_t most, double wanted) {
    return rxj_divide_up(count, rxj_max(rxj_divide_up(count, rxj_max(most, 1)), (int64_t)wanted));
}

rxj_expr *rxj_row_count(rxj_context *c, const rxj_tile *tile);

/* The spatial axes that are neither rows nor columns. */
rxj_vars rxj_untiled_axes(rxj_context *c, const rxj_stage *stage, const rxj_tile *tile);

/* How many of the stage's elements fill one of the machine's vectors. */
int64_t rxj_lanes_for(const rxj_machine *machine, const rxj_stage *stage);

/* Fewer, where the axis is short. */
int64_t rxj_fit_lanes(int64_t lanes, rxj_var *axis);

/* The lanes that do useful work along `axis`, on average. */
double rxj_useful_lanes(int64_t lanes, rxj_var *axis);

/* Whether `lanes` neighbours along `axis`, from a multiple of `lanes` on, are neighbours in memory.
 */
bool rxj_is_contiguous(rxj_context *c, rxj_expr *load, rxj_var *axis, int64_t lanes);

/* Sets `rows` and `vectors` for sums of this dtype, given the rest. Returns the cycles that all the
 * tiles take for one step of the reduction. */
double rxj_size_tile(const rxj_machine *machine, DLDataType sum, rxj_tile *tile);

/* Gives a tile of packed panels as many of them as suit its rows, and has it stream them. */
void rxj_stream_panels(const rxj_machine *machine, DLDataType sum, rxj_tile *tile);

/* The cycles for a vector along `axis`: what is not contiguous is gathered a lane at a time. */
double rxj_vector_cycles(rxj_context *c, rxj_expr *e, rxj_var *axis, int64_t lanes);

/* The spatial or reduce axis along which the stage is cheapest to vectorise; NULL if none is. */
rxj_var *rxj_cheapest_axis(rxj_context *c, const rxj_stage *stage, rxj_expr *target, int64_t lanes);
