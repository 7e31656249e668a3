/* Statements that are no stage keep their written order, and are only made plain. */
#pragma once

#include "ir/tir.h"
#include "schedule/machine.h"

/* Removes blocks and matched buffers, and makes each loop run an axis from 0. */
typedef struct rxj_unblocker {
    rxj_context *c;
    rxj_map values;    /* as for rxj_substitute */
    rxj_map matches;   /* a matched buffer to its declaration */
    rxj_map symbols;   /* the variables that have a value at the kernel's start */
    rxj_stmts hoisted; /* allocations that are too large for the stack */
    rxj_stmts loops;   /* the enclosing ones, made plain but for their bodies */
    rxj_map held;      /* a let's variable to its value */
    rxj_map from_data; /* the variables whose values or ranges come from memory */
    rxj_map paddings;  /* a buffer's data to what "buffer_dim_align" asks of it */
    size_t depth;
    bool keeps_schedule; /* for a GPU: loops' flavors, attributes, and where buffers are declared */
} rxj_unblocker;

/* A reduction across threads is left in an RXJ_BLOCK, whose `value` is a tuple of the axes of the
 * loops that it reduces over. With `keeps_schedule`, its init is `other`, apart from its body. */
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
rxj_vars rxj_peel_parallel_loops(rxj_context *c, rxj_stmts *body);

/* A rough cost of running `stmts` once. */
int64_t rxj_written_cycles(rxj_stmts stmts);

/* Turns a GPU's thread loops into ordinary ones, or refuses if that could change the result. */
rxj_stmts rxj_serialise_threads(rxj_context *c, rxj_kernel *kernel, rxj_stmts body);
