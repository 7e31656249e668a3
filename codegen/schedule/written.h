/* Statements that are no stage keep their written order, and are only made plain. */
#pragma once

#include "codegen/schedule/schedule.h"

/* Removes blocks and matched buffers, and makes each loop run an axis from 0. */
typedef struct rxj_unblocker {
    rxj_context *c;
    rxj_map values;    /* as for rxj_substitute */
    rxj_map matches;   /* a matched buffer to its declaration */
    rxj_map symbols;   /* the variables that have a value at the kernel's start */
    rxj_stmts hoisted; /* allocations that are too large for the stack */
    rxj_vars threads;  /* the axes of the enclosing thread loops */
    size_t depth;
} rxj_unblocker;

/* A reduction across threads is left in an RXJ_ATTR whose value is that thread's axis. */
void rxj_unblock(rxj_unblocker *u, rxj_stmt *stmt, rxj_stmts *out);

/* A load or a store, and the axis of the loop that is in question there. */
typedef struct rxj_access {
    rxj_expr *element;
    rxj_var *axis;
} rxj_access;

typedef RXJ_VEC(rxj_access) rxj_accesses;

/* Whether the element alone tells the value of the axis, in the same way for each access. Then
 * no two iterations touch one element. */
bool rxj_is_owned(rxj_context *c, rxj_accesses accesses);

/* Takes off the outer loops of `*body` whose iterations are proved independent, and returns their
 * axes. */
rxj_vars rxj_peel_independent(rxj_context *c, rxj_stmts *body);

/* A rough cost of running `stmts` once. */
int64_t rxj_written_cycles(rxj_stmts stmts);

/* Turns a GPU's thread loops into ordinary ones, or refuses if that could change the result. */
rxj_stmts rxj_serialise_threads(rxj_context *c, rxj_kernel *kernel, rxj_stmts body);

/* Refuses thread loops that need more than their indices to run on a GPU. */
void rxj_require_plain_threads(rxj_context *c, rxj_kernel *kernel, rxj_stmts body);

bool rxj_has_thread_loop(rxj_stmts stmts);
