#include "schedule/gpu/optimise.h"

#include "schedule/stage/rewrites.h"

void rxj_optimise_for_gpu(rxj_graph *graph) {
    rxj_inline_views_and_chains(graph);
    rxj_inline_prologues(graph);
    rxj_gather_statistics(graph, NULL);
}
