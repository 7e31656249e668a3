#pragma once

#include "schedule/stage/graph.h"

/* Fuses the stages, as far as a GPU has plans for what that makes. */
void rxj_optimise_for_gpu(rxj_graph *graph);
