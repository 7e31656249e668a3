/* A perfect nest of loops around some stores, with its blocks and lets resolved. */
#pragma once

#include "ir/tir.h"

typedef struct rxj_nest {
    rxj_vars axes;        /* one for each loop that runs more than once, outermost first */
    rxj_vars reduce_axes; /* those among them that `inits` are run at the start of */
    rxj_stmts inits, stores;
} rxj_nest;

/* False if `stmt` is anything else. `values` is applied as by rxj_substitute, and is added to.
 * Every store's operands are as they were before the first store. */
bool rxj_read_nest(rxj_context *c, rxj_stmt *stmt, rxj_map *values, rxj_nest *out);

/* Putting lets in place can double an expression with each one. */
enum { RXJ_MAX_LET_NODES = 512 };

/* What the perfectly nested loops and blocks around `stmts` hold. `axes` gets those of the loops,
 * and `values` is as above. */
rxj_stmts rxj_enter_loops(rxj_context *c, rxj_stmts stmts, rxj_map *values, rxj_vars *axes);

/* The position of `var` in `vars`, or `vars.count`. */
size_t rxj_index_of(rxj_vars vars, rxj_var *var);

/* The data of every buffer that `stmts` may write, each mapped to itself. */
rxj_map rxj_written_data(rxj_context *c, rxj_stmts stmts);
