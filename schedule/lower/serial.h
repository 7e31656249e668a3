/* A stage's statements for one element, or one vector of them, in the written order. */
#pragma once

#include "schedule/lower/vectorize.h"
#include "schedule/stage/flat.h"

/* A small array that is meant to live in registers, or failing that on the stack. */
rxj_buffer *rxj_new_local(rxj_context *c, const char *name, DLDataType dtype, int64_t count);
rxj_buffer *rxj_local_array(rxj_context *c, const char *name, DLDataType dtype, int64_t count,
                            rxj_stmts *out);
rxj_expr *rxj_element(rxj_context *c, rxj_buffer *array, int64_t index);

/* Declares a partial result with `lanes` in each member, and sets it to the stage's start. */
rxj_exprs rxj_start_partial(const rxj_flat_stage *f, int64_t lanes, rxj_stmts *out);

rxj_stmts rxj_store_all(rxj_context *c, rxj_exprs targets, rxj_exprs values);

/* Puts variables for the operands, if the reducer's formula would repeat them. */
void rxj_name_operands(rxj_context *c, rxj_reducer *reducer, rxj_exprs *so_far, rxj_exprs *terms,
                       rxj_stmts *out);

/* `partial` = `partial` combined with `terms`. */
void rxj_accumulate(const rxj_flat_stage *f, rxj_exprs partial, rxj_exprs terms, rxj_stmts *out);

/* Stores the stage's value, with `partial` for its totals. It and the target may be tuples. */
rxj_stmts rxj_store_result(const rxj_flat_stage *f, rxj_lanes lanes, rxj_exprs partial);

/* Runs the reduction, which may be a scan, and returns its result. */
rxj_exprs rxj_reduce_serially(const rxj_flat_stage *f, rxj_lanes lanes, rxj_stmts *out);

/* The whole stage. */
rxj_stmts rxj_serial_body(const rxj_flat_stage *f, rxj_lanes lanes);
