/* A node of a graph as an R.call_tir of a scheduled kernel. */
#pragma once

#include "planner/rewriter.h"
#include "schedule/stage/graph.h"

typedef struct rxj_stage_caller {
    const rxj_pass_context *p;
    rxj_table kernels; /* by rxj_schedule_key: layers repeat, and are scheduled once */
} rxj_stage_caller;

/* `values` gives the Relax value of each buffer that it reads, and of each symbol that stands for
 * another. */
rxj_expr *rxj_call_stage(rxj_stage_caller *caller, rxj_rewriter *w, const rxj_graph_node *node,
                         const rxj_map *values);
