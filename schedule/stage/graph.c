#include "schedule/stage/graph.h"

#include "ir/walk.h"

rxj_graph_node *rxj_add_node(rxj_graph *graph, rxj_stage stage, size_t position) {
    rxj_graph_node *node = RXJ_NEW(graph->c, rxj_graph_node, stage, position);
    RXJ_PUSH(graph->c, graph->nodes, node);
    rxj_put(graph->c, &graph->producers, stage.out, node);
    return node;
}

bool rxj_is_fixed(const rxj_graph *graph, rxj_buffer *buffer) {
    const rxj_graph_node *producer = rxj_get(&graph->producers, buffer);
    return producer ? producer->is_fixed : rxj_get(&graph->weights, buffer) != NULL;
}

bool rxj_reads_only_fixed(const rxj_graph *graph, rxj_expr *e) {
    rxj_exprs loads = rxj_loads_in(graph->c, e);
    RXJ_EACH (load, loads)
        if (!rxj_is_fixed(graph, load->buffer))
            return false;
    return true;
}

/* -1 if it is symbolic. */
static int64_t bytes_of(rxj_context *c, rxj_buffer *buffer) {
    rxj_expr *bytes = rxj_type_bytes(c, rxj_tensor_type(c, buffer->dtype, buffer->shape));
    return bytes->kind == RXJ_INT ? rxj_min(bytes->integer, RXJ_MAX_BYTES) : -1;
}

void rxj_mark_fixed(rxj_graph *graph, rxj_graph_node *node) {
    rxj_context *c = graph->c;
    rxj_exprs loads = rxj_stage_loads(c, &node->stage);
    rxj_map counted = {0};
    int64_t input_bytes = 0, bytes = bytes_of(c, node->stage.out);
    node->is_fixed = graph->has_bind_step && !node->is_anchored && bytes >= 0;
    RXJ_EACH (load, loads) {
        node->is_fixed &= rxj_is_fixed(graph, load->buffer);
        if (node->is_fixed && !rxj_get(&counted, load->buffer))
            input_bytes += bytes_of(c, load->buffer);
        rxj_put(c, &counted, load->buffer, load);
    }
    node->is_fixed = node->is_fixed && !rxj_is_expansion(input_bytes, bytes) &&
                     !rxj_stage_symbols(c, &node->stage).count;
}

void rxj_connect(rxj_graph *graph) {
    RXJ_EACH (node, graph->nodes)
        node->readers.count = 0;
    size_t first_kept = graph->nodes.count;
    for (size_t i = graph->nodes.count; i-- > 0;) {
        rxj_graph_node *node = graph->nodes.at[i];
        if (!node->is_pinned && !node->readers.count)
            continue;
        graph->nodes.at[--first_kept] = node;
        rxj_exprs loads = rxj_stage_loads(graph->c, &node->stage);
        RXJ_EACH (load, loads) {
            rxj_graph_node *producer = rxj_get(&graph->producers, load->buffer);
            if (producer && (!producer->readers.count || RXJ_LAST(producer->readers) != node))
                RXJ_PUSH(graph->c, producer->readers, node);
        }
    }
    if (first_kept) {
        graph->nodes.at += first_kept;
        graph->nodes.count -= first_kept;
        graph->nodes.capacity = 0;
    }
    RXJ_EACH (node, graph->nodes)
        rxj_mark_fixed(graph, node);
}

void rxj_optimise(rxj_graph *graph) {
    rxj_inline_stages(graph);
    if (!graph->machine->is_gpu) {
        rxj_split_phases(graph);
        rxj_choose_layouts(graph);
    }
    rxj_gather_statistics(graph);
}
