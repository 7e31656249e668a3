/* What is the same on every call of a function, so that a graph may hold on to it: its weights, its
 * constants, its storages of a constant size that no result lives in, and what is made of those
 * alone. A symbol counts if a weight defines it, or capture_symbolic_vars names it. */
#pragma once

#include "planner/call_graph.h"

typedef enum rxj_graph_role {
    RXJ_FIXED,   /* has an effect that a replay would lose, or touches memory that is not static */
    RXJ_MOVABLE, /* is not static, but can wait until after a region */
    RXJ_STATIC,  /* names static memory, and does nothing else */
    RXJ_LAUNCH,  /* a kernel call on static operands */
} rxj_graph_role;

typedef struct rxj_statics {
    rxj_bindings storages;
    rxj_map roles; /* by variable */
} rxj_statics;

rxj_statics rxj_find_statics(rxj_context *c, const rxj_program *program, const rxj_caller *caller);

rxj_graph_role rxj_role_of(const rxj_statics *statics, rxj_binding *binding);
