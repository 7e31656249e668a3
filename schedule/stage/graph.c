#include "schedule/stage/graph.h"

#include "planner/pass.h"
#include "planner/weight_sizes.h"

rxj_graph_node *rxj_add_node(rxj_graph *graph, rxj_stage stage, size_t position, rxj_loc origin) {
    rxj_graph_node *node = RXJ_NEW(graph->c, rxj_graph_node, stage, position, .origin = origin);
    RXJ_PUSH(graph->c, graph->nodes, node);
    rxj_put(graph->c, &graph->producers, stage.out, node);
    return node;
}

/* A reduction's node stands where its epilogue did, but its parts are for the reduction. */
static rxj_loc origin_of_term(const rxj_graph_node *node) {
    RXJ_EACH (absorbed, node->absorbed)
        if (absorbed->stage.term)
            return origin_of_term(absorbed);
    return node->origin;
}

rxj_graph_node *rxj_add_part(rxj_graph *graph, rxj_stage stage, const rxj_graph_node *whole) {
    stage.loc = whole->stage.loc;
    rxj_graph_node *part = rxj_add_node(graph, stage, whole->position, origin_of_term(whole));
    part->epoch = whole->epoch;
    return part;
}

void rxj_absorb(rxj_graph *graph, rxj_graph_node *reader, rxj_graph_node *producer) {
    reader->reads_mutable |= producer->reads_mutable;
    reader->may_quantize |= producer->may_quantize;
    RXJ_PUSH(graph->c, reader->absorbed, producer);
}

bool rxj_may_move(const rxj_graph_node *producer, const rxj_graph_node *reader) {
    return !producer->is_pinned && (!producer->is_fixed || reader->is_fixed) &&
           (!producer->reads_mutable || producer->epoch == reader->epoch);
}

rxj_exprs rxj_node_loads(rxj_context *c, const rxj_graph_node *node) {
    rxj_exprs loads = rxj_stage_loads(c, &node->stage);
    RXJ_EACH (load, node->also_reads)
        RXJ_PUSH(c, loads, load);
    return loads;
}

typedef struct search {
    const rxj_graph *graph;
    const rxj_graph_node *root;
    rxj_producer_filter *is_wanted;
    void *data;
    rxj_map found;
} search;

static bool has_only_found_readers(const search *s, const rxj_graph_node *node) {
    RXJ_EACH (reader, node->readers)
        if (reader != s->root && !rxj_get(&s->found, reader->stage.out))
            return false;
    return true;
}

/* A producer with several readers is found when the last of them has been. */
static void find_private(search *s, const rxj_graph_node *reader) {
    enum { MAX_FOUND = 32 };
    rxj_exprs loads = rxj_stage_loads(s->graph->c, &reader->stage);
    RXJ_EACH (load, loads) {
        rxj_graph_node *node = rxj_get(&s->graph->producers, load->buffer);
        if (!node || rxj_get(&s->found, load->buffer) || s->found.count == MAX_FOUND ||
            !rxj_may_move(node, s->root) || !has_only_found_readers(s, node) ||
            !s->is_wanted(node, reader, s->data))
            continue;
        rxj_put(s->graph->c, &s->found, load->buffer, node);
        find_private(s, node);
    }
}

rxj_map rxj_private_producers(const rxj_graph *graph, const rxj_graph_node *node,
                              rxj_producer_filter *is_wanted, void *data) {
    search s = {graph, node, is_wanted, data};
    find_private(&s, node);
    return s.found;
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

/* -1 if it is not known at bind time. */
static int64_t bytes_of(const rxj_graph *graph, rxj_buffer *buffer) {
    return rxj_bytes_at_bind_time(graph->c, rxj_tensor_type(graph->c, buffer->dtype, buffer->shape),
                                  &graph->weight_symbols);
}

void rxj_mark_fixed(rxj_graph *graph, rxj_graph_node *node) {
    rxj_context *c = graph->c;
    rxj_exprs loads = rxj_node_loads(c, node);
    rxj_map counted = {0};
    int64_t input_bytes = 0, bytes = bytes_of(graph, node->stage.out);
    node->is_fixed = graph->has_bind_step && !node->reads_mutable && bytes >= 0;
    RXJ_EACH (load, loads) {
        node->is_fixed &= rxj_is_fixed(graph, load->buffer);
        if (node->is_fixed && !rxj_get(&counted, load->buffer))
            input_bytes += bytes_of(graph, load->buffer);
        rxj_put(c, &counted, load->buffer, load);
    }
    node->is_fixed = node->is_fixed && !rxj_is_expansion(input_bytes, bytes);
    rxj_vars symbols = node->is_fixed ? rxj_stage_symbols(c, &node->stage) : (rxj_vars){0};
    RXJ_EACH (symbol, symbols)
        node->is_fixed &= rxj_get(&graph->weight_symbols, symbol) != NULL;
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
        rxj_exprs loads = rxj_node_loads(graph->c, node);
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
