/* A kernel that is no stage, such as a scatter, works out a map that only it reads. */
#pragma once

#include "planner/rewriter.h"
#include "schedule/stage/graph.h"

/* `call`, an R.call_tir or an R.call_tir_inplace, with the node's definition in the place of its
 * argument `index`. `values` is as for rxj_call_stage. */
rxj_expr *rxj_feed_kernel(rxj_rewriter *w, rxj_expr *call, size_t index, const rxj_graph_node *node,
                          const rxj_map *values);

/* Whether that is right, and computes no element again and again. */
bool rxj_can_feed_kernel(rxj_rewriter *w, rxj_expr *call, size_t index, const rxj_graph_node *node);
