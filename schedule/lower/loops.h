/* Loop nests whose iterations are independent, spread over a CPU's cores or a GPU's threads. */
#pragma once

#include "schedule/schedule.h"

/* How many iterations a nest over `axes` has. */
rxj_expr *rxj_count_of(rxj_context *c, rxj_vars axes);

/* `body`, with `axes` defined as the digits of `index`. */
rxj_stmts rxj_with_digits(rxj_context *c, rxj_vars axes, rxj_expr *index, rxj_stmts body);

/* A loop over `axis` that stops early at `limit`. */
rxj_stmt *rxj_loop_within(rxj_context *c, rxj_var *axis, rxj_expr *limit, rxj_stmts body);

/* A range of `count` cut into blocks: index = first + member, where `first` is the block's. */
typedef struct rxj_cut {
    rxj_var *block, *member;
    rxj_expr *first, *index, *count;
} rxj_cut;

rxj_cut rxj_cut_up(rxj_context *c, const char *block, const char *member, rxj_expr *count,
                   int64_t per_block);

/* A loop over one block, of which the last may be short. */
rxj_stmts rxj_for_members(rxj_context *c, const rxj_cut *range, rxj_stmts body);

/* The outer loops become one T.parallel, unless the whole is too little work to share.
 * `cycles` is the cost of one run of `body`. */
rxj_stmts rxj_parallel_nest(rxj_context *c, rxj_vars axes, rxj_stmts body, rxj_expr *cycles);

/* One GPU thread for each iteration. */
rxj_stmts rxj_thread_nest(rxj_context *c, rxj_vars axes, rxj_stmts body);
