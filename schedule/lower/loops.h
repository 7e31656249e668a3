/* Splitting loops and fusing them. */
#pragma once

#include "ir/tir.h"
#include "schedule/stage/axes.h"

/* `body`, with `axes` defined by delinearising `index`. */
rxj_stmts rxj_let_delinearized(rxj_context *c, rxj_vars axes, rxj_expr *index, rxj_stmts body);

/* A loop over `axis` that stops early at `limit`. */
rxj_stmt *rxj_loop_within(rxj_context *c, rxj_var *axis, rxj_expr *limit, rxj_stmts body);

/* An axis over a piece of at most `most`, where only `left` remain. That may be less than 0. */
rxj_var *rxj_axis_within(rxj_context *c, const char *name, rxj_expr *most, rxj_expr *left);

/* A strip-mined range of `count`: index = first + member, where `first` is the block's. */
typedef struct rxj_strips {
    rxj_var *block, *member;
    rxj_expr *first, *index, *count;
} rxj_strips;

rxj_strips rxj_strip_mine(rxj_context *c, const char *block, const char *member, rxj_expr *count,
                          int64_t per_block);

/* A loop over one block, of which the last may be short. */
rxj_stmts rxj_loop_over_strip(rxj_context *c, const rxj_strips *range, rxj_stmts body);

/* One GPU thread for each iteration, in blocks of `threads`; and a good number of those. */
rxj_stmts rxj_thread_nest(rxj_context *c, rxj_vars axes, int64_t threads, rxj_stmts body);
int64_t rxj_block_threads_for(rxj_expr *iterations);
