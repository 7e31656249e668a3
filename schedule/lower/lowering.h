/* The steps that lower one launch, in the order in which they run, and the tools that they share.
 *
 * Until rxj_bind_threads, thread loops stand where they were written, and mean this. All loops over
 * one dimension run in the same threads, from index 0. What follows a loop sees all that it did.
 * Outside the loops over a dimension, each thread keeps its own `local` buffers up to date, and
 * only thread 0 writes anything else. */
#pragma once

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/lower/lower.h"

typedef struct rxj_lowering {
    rxj_context *c;
    const rxj_gpu_kernel *of;
    rxj_var *indices[RXJ_LAUNCH_DIMS]; /* of the running thread, with the launch's extents */
    rxj_map allreduces;                /* by their statements' `var` */
    bool orders_itself; /* its barriers and its shared buffers stay as they are written */
} rxj_lowering;

/* ---- One launch (launch.c) ---- */

rxj_stmts rxj_lower_launch(const rxj_gpu_kernel *k, rxj_stmts body);

_Noreturn void rxj_refuse_schedule(const rxj_gpu_kernel *k, rxj_loc loc, const char *format, ...)
    RXJ_PRINTF(3, 4);

/* Whether the launch may have more than one index along `dim`. */
static inline bool rxj_spans(const rxj_lowering *l, size_t dim) {
    return !rxj_is_int(l->indices[dim]->extent, 1);
}

/* ---- Its steps, a file each ---- */

typedef rxj_stmts rxj_lowering_step(rxj_lowering *l, rxj_stmts body);

rxj_lowering_step rxj_check_matrix_calls, rxj_read_allreduces, rxj_split_reductions,
    rxj_compact_buffers, rxj_interleave_vthreads, rxj_insert_barriers, rxj_overlay_shared,
    rxj_bind_threads, rxj_converge, rxj_expand_allreduces, rxj_vectorize_loops, rxj_unroll_loops;

/* ---- Before blocks are removed (fragments.c) ---- */

rxj_stmts rxj_distribute_fragments(rxj_context *c, rxj_buffers params, rxj_stmts body);

/* ---- Reductions across threads (reducer.c, allreduce.c) ---- */

/* `results` combine the tuples `left` and `right`. */
typedef struct rxj_comm_reducer {
    rxj_vars left, right;
    rxj_exprs results, identities;
} rxj_comm_reducer;

/* Adds a member to the reducer's tuple, all but its result. */
void rxj_extend_reducer(rxj_context *c, rxj_comm_reducer *reducer, rxj_expr *identity);

/* Sets `totals`, which are elements, to the combination of themselves and `terms`. */
rxj_stmts rxj_fold_into(rxj_context *c, const rxj_comm_reducer *reducer, rxj_exprs totals,
                        rxj_exprs terms);

/* What a reduction's block does: targets = starts, and then targets = reducer(targets, terms). */
typedef struct rxj_update {
    rxj_comm_reducer reducer;
    rxj_stmts lets; /* which the terms need */
    rxj_exprs targets, starts, terms;
} rxj_update;

rxj_update rxj_read_update(const rxj_lowering *l, rxj_stmt *block);

/* Each thread gets the combination over the threads that differ from it only along `dims`. */
typedef struct rxj_allreduce {
    rxj_comm_reducer reducer;
    bool dims[RXJ_LAUNCH_DIMS];
    rxj_vars results;
} rxj_allreduce;

/* An RXJ_ATTR. The threads in which its `value` holds contribute the tuple `target`, and in its
 * body the results have their values. */
struct rxj_stmt *rxj_new_allreduce(rxj_lowering *l, rxj_loc loc, rxj_allreduce *allreduce,
                                   rxj_exprs terms);

/* Each thread gets a local result. Any other is written by the first of those that share it. */
rxj_stmts rxj_write_result(rxj_context *c, const rxj_allreduce *allreduce, rxj_expr *target,
                           rxj_expr *value);

static inline bool rxj_is_allreduce(rxj_stmt *stmt) {
    return stmt->kind == RXJ_ATTR;
}

/* ---- Who touches what (touches.c) ---- */

/* The statements around one, innermost first. NULL is the launch's top level. */
typedef const struct rxj_place {
    const struct rxj_place *outer;
    rxj_stmt *stmt;
    bool is_else;
    size_t depth; /* from 1 */
} rxj_place;

rxj_place *rxj_inside(rxj_context *c, rxj_place *outer, rxj_stmt *stmt, bool is_else);

/* The place that the innermost loop over `dim` makes, or NULL. */
rxj_place *rxj_loop_around(rxj_place *place, size_t dim);

/* Whether one thread may run the body of `stmt` more than once. */
bool rxj_repeats(rxj_stmt *stmt);

typedef enum rxj_touch_kind { RXJ_READS, RXJ_WRITES, RXJ_UPDATES_ATOMICALLY } rxj_touch_kind;

typedef struct rxj_touch {
    rxj_touch_kind kind;
    rxj_expr *element;
    rxj_stmt *stmt;
    rxj_place *place;
    rxj_expr *corner; /* of a matrix call's operand; `element` then ranges over its footprint */
} rxj_touch;

typedef RXJ_VEC(rxj_touch) rxj_touches;

/* In the order in which they are written. The first leaves out the statement's bodies. */
rxj_touches rxj_own_touches(rxj_context *c, rxj_stmt *stmt, rxj_place *place);
rxj_touches rxj_touches_in(rxj_context *c, rxj_stmts stmts, rxj_place *place);

rxj_touches rxj_touches_of(rxj_context *c, rxj_touches all, rxj_var *data, bool only_writes);

/* As rxj_is_owned: by `axis`, or by the innermost loop over `dim` around each. */
bool rxj_owned_by(rxj_context *c, rxj_touches touches, rxj_var *axis);
bool rxj_owned_along(rxj_context *c, rxj_touches touches, size_t dim);

/* Whether only index 0 runs `stmt`, where no loop over `dim` is around it. */
bool rxj_runs_on_first_thread(rxj_stmt *stmt, size_t dim);

/* Gives the allocation of `from` and each of its elements to `to`. */
typedef rxj_exprs rxj_index_mapper(rxj_expr *element, rxj_place *place, void *data);
rxj_stmts rxj_move_buffer(rxj_context *c, rxj_stmts stmts, rxj_buffer *from, rxj_buffer *to,
                          rxj_index_mapper *map, void *data);

/* ---- What differs between threads (variance.c) ---- */

/* The variables, and the data of the buffers in `scopes`, whose values may depend on `sources`. */
rxj_map rxj_varying_with(const rxj_lowering *l, rxj_stmts stmts, rxj_vars sources,
                         const char *scopes);

/* `e` may be NULL. What an atomic or a shuffle gives always varies. */
bool rxj_varies(const rxj_map *varying, rxj_expr *e);

/* Whether the statement's own operands vary, or when a loop is left. */
bool rxj_diverges(const rxj_map *varying, rxj_stmt *stmt);

/* Whether `body` has a break or a continue of the loop around it. */
bool rxj_jumps_out(rxj_stmts body);

/* ---- Guards and barriers (converge.c) ---- */

/* `if condition: body`, but for the statements that are `exempt`, which run in any case.
 * `condition` reads no memory. */
typedef bool rxj_exemption(rxj_stmt *stmt, const void *data);
rxj_stmts rxj_guard_around(rxj_context *c, rxj_expr *condition, rxj_stmts body,
                           rxj_exemption *exempt, const void *data);

rxj_stmts rxj_when(rxj_context *c, rxj_expr *condition, rxj_stmts body);
rxj_stmt *rxj_barrier(rxj_context *c, rxj_loc loc);

static inline bool rxj_is_barrier(rxj_stmt *stmt) {
    return stmt->kind == RXJ_EVALUATE && rxj_is_intrinsic(stmt->value, RXJ_BARRIER);
}

/* Whether all of a block's threads must reach `stmt`. */
static inline bool rxj_is_collective(rxj_stmt *stmt) {
    return rxj_is_barrier(stmt) || rxj_is_allreduce(stmt);
}

/* Adds the operands of `condition`'s conjunctions. */
void rxj_push_conjuncts(rxj_context *c, rxj_exprs *onto, rxj_expr *condition);
