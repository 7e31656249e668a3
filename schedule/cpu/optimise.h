#pragma once

#include "schedule/stage/graph.h"

/* Fuses the stages, and gives contractions their tiles and temporaries their layouts. */
void rxj_optimise_for_cpu(rxj_graph *graph);
