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

/* The position of `var` in `vars`, or `vars.count`. */
size_t rxj_index_of(rxj_vars vars, rxj_var *var);

/* The data of every buffer that `stmts` may write, each mapped to itself. */
rxj_map rxj_written_data(rxj_context *c, rxj_stmts stmts);
