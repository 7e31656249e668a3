/* With few rows a launch takes longer than a norm does, so the products that read a norm each work
 * it out again. And a product that only scales another of the same input, as a gate does, runs in
 * that one's launch. With many rows neither pays, so all these stages keep their kernels. */
#include "schedule/gpu/matvec.h"

static rxj_folds *folds_of(rxj_graph *graph, rxj_graph_node *node) {
    if (!node->layout)
        node->layout = rxj_alloc(graph->c, 1, sizeof(rxj_folds));
    return (rxj_folds *)node->layout;
}

typedef bool folding(rxj_scheduler *s, rxj_matvec *m, const rxj_stage *producer);

/* The condition under which each of the node's readers can `fold` it in, or NULL. */
static rxj_expr *when_folded(const rxj_graph *graph, const rxj_graph_node *node, folding *fold) {
    rxj_scheduler s = {graph->c, graph->machine};
    rxj_expr *when = NULL;
    if (rxj_stage_symbols(graph->c, &node->stage).count)
        return NULL;
    RXJ_EACH (reader, node->readers) {
        rxj_matvec *m = rxj_is_contraction(&reader->stage) && rxj_may_move(node, reader)
                            ? rxj_read_matvec(&s, &reader->stage)
                            : NULL;
        if (!m || !fold(&s, m, &node->stage))
            return NULL;
        when = rxj_has_few_rows(graph->c, m);
    }
    return when;
}

static void fold_into(rxj_graph *graph, rxj_graph_node *reader, rxj_graph_node *node) {
    rxj_exprs loads = rxj_stage_loads(graph->c, &node->stage);
    RXJ_EACH (load, loads)
        RXJ_PUSH(graph->c, reader->also_reads, load);
    reader->reads_mutable |= node->reads_mutable;
}

static void choose_norm(rxj_graph *graph, rxj_graph_node *node) {
    RXJ_EACH (reader, node->readers)
        if (reader->layout && folds_of(graph, reader)->norm)
            return;
    rxj_expr *when = when_folded(graph, node, rxj_fold_norm);
    if (!when)
        return;
    folds_of(graph, node)->is_folded = when;
    RXJ_EACH (reader, node->readers) {
        folds_of(graph, reader)->norm = &node->stage;
        fold_into(graph, reader, node);
    }
}

static bool has_partner(const rxj_graph_node *node) {
    return node->layout && ((const rxj_folds *)node->layout)->partner;
}

/* The two have the same input, so they have the same norm if they have one. */
static void choose_partner(rxj_graph *graph, rxj_graph_node *node) {
    rxj_graph_node *reader = node->readers.at[0];
    rxj_expr *when = has_partner(node) || has_partner(reader)
                         ? NULL
                         : when_folded(graph, node, rxj_fold_partner);
    if (!when)
        return;
    folds_of(graph, node)->is_folded = when;
    folds_of(graph, reader)->partner = &node->stage;
    fold_into(graph, reader, node);
}

void rxj_choose_folds(rxj_graph *graph) {
    RXJ_EACH (node, graph->nodes) {
        if (rxj_has_statistics(&node->stage))
            choose_norm(graph, node);
        else if (rxj_is_contraction(&node->stage) && node->readers.count == 1)
            choose_partner(graph, node);
    }
    rxj_connect(graph);
}
