/* A stage defines each element of one buffer:
 *
 *   total = the `combiner` of `term` over `reduce_axes`     only in a reduction
 *   out[axes] = value
 *
 * A map has no term. A contraction is a reduction that sums products.
 *
 * A map may have statistics: reductions over each of its rows, which it works out first.
 * Their axes are the map's row axes, and each one's buffer is a local of one element. */
#pragma once

#include "schedule/schedule.h"

/* `rows` by `vectors` accumulators, with `lane_axis` across the lanes. */
typedef struct rxj_tile {
    rxj_var *lane_axis; /* NULL until one is chosen */
    int64_t lanes, rows, vectors;
    rxj_vars row_axes; /* along which one factor is reused */
    rxj_var *panel;    /* the data that this factor was packed into, if it was */
} rxj_tile;

static inline int64_t rxj_tile_width(const rxj_tile *tile) {
    return tile->lanes * tile->vectors;
}

typedef RXJ_VEC(struct rxj_stage) rxj_stages;

typedef struct rxj_stage {
    const char *name;
    rxj_loc loc;
    rxj_buffer *out;
    rxj_vars axes; /* one for each dimension */
    rxj_exprs at; /* the indices in `out`, once choosing a layout has made them other than `axes` */
    rxj_expr *value;
    rxj_vars reduce_axes;
    rxj_expr_kind combiner;
    rxj_expr *term;
    rxj_var *total;
    rxj_expr *start; /* a constant, for a minimum or maximum of floats; else NULL */
    rxj_tile tile;
    const struct rxj_winograd *winograd; /* or NULL */
    bool skips_zeros; /* where a guard on its first factor fails, the term may be left out */
    rxj_stages statistics;
} rxj_stage;

static inline bool rxj_is_contraction(const rxj_stage *stage) {
    return stage->term && stage->combiner == RXJ_ADD && stage->term->kind == RXJ_MUL;
}

/* A map over `out` whose value is still to be set. */
rxj_stage rxj_new_stage(rxj_context *c, const char *name, rxj_buffer *out);

/* Adds the stages that `stmt` amounts to, or returns false. A map may read the element that it
 * writes. `values` is as for rxj_read_nest. */
bool rxj_read_stages(rxj_context *c, rxj_stmt *stmt, const char *name, rxj_map *values,
                     rxj_stages *out);

/* The same for a whole kernel, in which each buffer is written once, before it is read. Its
 * temporaries are given new buffers. */
bool rxj_read_kernel_stages(rxj_context *c, rxj_kernel *kernel, rxj_map *values, rxj_stages *out);

/* Whether `e` loads from the data of `buffer`, other than the element `except`, which may be NULL.
 */
bool rxj_reads(rxj_context *c, rxj_expr *e, rxj_buffer *buffer, rxj_expr *except);

/* What it reads from memory: in its statistics, then in its term, then in its value. */
rxj_exprs rxj_stage_loads(rxj_context *c, const rxj_stage *stage);

/* The symbols that its terms, values and reduce axes mention. */
rxj_vars rxj_stage_symbols(rxj_context *c, const rxj_stage *stage);

/* `e`, which is in terms of the producer's axes, at the indices of `load`. */
rxj_expr *rxj_instantiate(rxj_context *c, const rxj_stage *producer, rxj_expr *e, rxj_expr *load);

/* Its indices in `out`. Setting them also orders the axes, and so the loops, as they come there. */
rxj_exprs rxj_stage_indices(rxj_context *c, const rxj_stage *stage);
void rxj_set_indices(rxj_context *c, rxj_stage *stage, rxj_exprs at);

/* The element that the stage writes. */
rxj_expr *rxj_stage_target(rxj_context *c, const rxj_stage *stage);

/* The stage with a symbol wherever a constant index picks one of a tensor's slices. `positions`
 * gets the symbols' values. */
rxj_stage rxj_name_slices(rxj_context *c, const rxj_stage *given, rxj_map *positions);

rxj_expr *rxj_identity(rxj_context *c, rxj_expr_kind combiner, DLDataType dtype);

/* The value with which each partial result of a reduction starts. */
rxj_expr *rxj_start_of(rxj_context *c, const rxj_stage *stage, DLDataType dtype);

/* A constant's value, or a guess for a symbolic size. For costs only. */
int64_t rxj_estimate(rxj_expr *size);
double rxj_estimate_count(rxj_vars axes);
double rxj_estimate_elements(rxj_buffer *buffer);

rxj_exprs rxj_extents(rxj_context *c, rxj_vars axes);

/* The axes that take more than one value. */
rxj_vars rxj_varying(rxj_context *c, rxj_vars axes);

/* Those of them that `e` mentions, or those that it does not. */
rxj_vars rxj_axes_in(rxj_context *c, rxj_vars axes, rxj_expr *e, bool mentioned);

/* Whether `load` meets elements again as its own axes move, as a convolution's window does. */
bool rxj_has_window(rxj_context *c, const rxj_stage *stage, rxj_expr *load);

/* The loads in `e`, without those that equal an earlier one. */
rxj_exprs rxj_distinct_loads(rxj_context *c, rxj_expr *e);

/* Whether none of its indices comes from data. */
bool rxj_has_plain_indices(rxj_expr *load);

/* Whether it has a guard, or an integer division by what could be 0. */
bool rxj_may_fail(rxj_expr *e);

/* A load under a condition on the axes, or else a constant. */
bool rxj_is_padding(rxj_expr *value);

/* Whether putting `values` for its axes provably leaves `e` as it is. */
bool rxj_is_invariant(rxj_context *c, rxj_expr *e, const rxj_map *values);

/* `e` with `to` wherever something equal to `from` stands. */
rxj_expr *rxj_exchange_equals(rxj_context *c, rxj_expr *e, rxj_expr *from, rxj_expr *to);
