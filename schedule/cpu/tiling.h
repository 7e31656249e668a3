#pragma once

#include "schedule/stage/graph.h"

/* Gives the node its layout if it is a contraction that a tile suits. May add nodes that pack. */
void rxj_tile_contraction(rxj_graph *graph, rxj_graph_node *node);
