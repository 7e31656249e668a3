#include "schedule/gpu/optimise.h"

#include "schedule/gpu/plan.h"
#include "schedule/stage/attention.h"
#include "schedule/stage/rewrites.h"

void rxj_optimise_for_gpu(rxj_graph *graph) {
    rxj_inline_views_and_chains(graph);
    rxj_join_decoders(graph);
    rxj_inline_prologues(graph);
    int64_t key_bytes = rxj_max_gpu_key_bytes(graph->machine);
    rxj_fuse_attention(graph, (rxj_head_limits){.key = key_bytes, .both = 2 * key_bytes});
    rxj_gather_statistics(graph, NULL);
    rxj_choose_folds(graph);
}
