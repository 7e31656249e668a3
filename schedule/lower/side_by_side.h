/* Independent launches as one, in which each has a range of the blocks. */
#pragma once

#include "ir/tir.h"

/* A copy of scheduled statements with `values` applied, which shares no variable or buffer that
 * they define. `values` maps variables and buffers as for rxj_substitute, and is added to. */
rxj_stmts rxj_clone_stmts(rxj_context *c, rxj_stmts stmts, rxj_map *values);

/* The same for the buffer of a parameter, which gets data of its own. */
rxj_buffer *rxj_clone_param(rxj_context *c, rxj_buffer *buffer, rxj_map *values);

/* The bodies of two scheduled kernels as one, if their first variants can share a launch. Where
 * other variants cannot, `a` runs and then `b`. */
bool rxj_run_side_by_side(rxj_context *c, rxj_stmts a, rxj_stmts b, rxj_stmts *out);
