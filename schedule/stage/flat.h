/* A stage over one-dimensional views of its buffers, which is what the loop builders work from. */
#pragma once

#include "schedule/lower/vectorize.h"
#include "schedule/stage/graph.h"

typedef struct rxj_flat_stage {
    rxj_context *c;
    const rxj_machine *machine;
    rxj_stage stage; /* without the axes of extent 1 */
    rxj_expr *target;
    rxj_expr *copy; /* where rxj_dot_loops also stores each term, or NULL */
    bool is_nested; /* in a loop that is already shared between cores */
} rxj_flat_stage;

rxj_flat_stage rxj_flatten_stage(rxj_scheduler *s, const rxj_stage *stage);

/* Makes one long axis of neighbours in `axes` that run through memory together. */
rxj_vars rxj_join_axes(rxj_flat_stage *f, rxj_vars axes);

/* A small array that is meant to live in registers, or failing that on the stack. */
rxj_buffer *rxj_local_array(rxj_context *c, const char *name, DLDataType dtype, int64_t count,
                            rxj_stmts *out);
rxj_expr *rxj_element(rxj_context *c, rxj_buffer *array, int64_t index);

/* `sum` = `sum` combined with `term`. */
rxj_stmt *rxj_accumulate(const rxj_flat_stage *f, rxj_expr *sum, rxj_expr *term);

/* The whole stage for one element, with its reduction in the written order. */
rxj_stmts rxj_scalar_body(const rxj_flat_stage *f);

/* Whether a NaN makes the result depend on the order of the reduction. */
bool rxj_order_matters(const rxj_stage *stage);

/* The nest over `axes`, shared between cores if that pays. `cycles` is the cost of `body`. */
rxj_stmts rxj_outer_loops(const rxj_flat_stage *f, rxj_vars axes, rxj_stmts body, rxj_expr *cycles);

/* Scalar loops, or one of the next two. */
rxj_stmts rxj_cpu_loops(rxj_flat_stage *f);

/* Lanes along a spatial axis, which the stage's tile names. */
rxj_stmts rxj_tiled_loops(const rxj_flat_stage *f);

/* Lanes along the reduce axis `axis`, combined at the end. */
rxj_stmts rxj_dot_loops(const rxj_flat_stage *f, rxj_var *axis, int64_t lanes);

/* A map with statistics, one row after another. */
rxj_stmts rxj_row_loops(rxj_scheduler *s, const rxj_stage *stage);
