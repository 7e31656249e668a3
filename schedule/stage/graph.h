/* Stages that feed each other: those of one kernel, or of all the kernels that a function calls. */
#pragma once

#include "schedule/machine.h"
#include "schedule/stage/notes.h"
#include "schedule/stage/stage.h"

typedef RXJ_VEC(struct rxj_graph_node *) rxj_graph_nodes;

typedef struct rxj_graph_node {
    rxj_stage stage;
    size_t position;    /* for the graph's owner; a node that is added later takes its reader's */
    size_t epoch;       /* nothing outside writes between two nodes of one epoch */
    bool is_pinned;     /* something outside reads its buffer, as it is declared */
    bool reads_mutable; /* it reads what may change, so it stays in its epoch */
    bool is_fixed;      /* it depends only on weights, and will be hoisted */
    bool may_quantize;  /* it has the sum of a kernel with RXJ_QUANTIZE_ATTR */
    rxj_graph_nodes readers;
    struct rxj_graph_node *merged_into;

    /* What the target chose while it could still change the graph, or NULL. Only it looks inside.
     */
    const void *layout;
    rxj_exprs also_reads; /* loads that this adds to the stage's own */

    rxj_loc origin;           /* the binding or the statement that it was read from */
    rxj_graph_nodes absorbed; /* whose definitions have gone into its own */
    rxj_notes declined;
} rxj_graph_node;

typedef struct rxj_graph {
    rxj_context *c;
    const rxj_machine *machine;
    rxj_graph_nodes nodes; /* producers first */
    rxj_map producers;     /* by buffer */
    rxj_map weights;       /* the buffers from outside that are known at bind time */
    rxj_map given;         /* those from outside that exist before the first position */
    bool has_bind_step;
    rxj_map weight_symbols; /* which are known then too */
} rxj_graph;

rxj_graph_node *rxj_add_node(rxj_graph *graph, rxj_stage stage, size_t position, rxj_loc origin);

/* A node that does a part of the work of `whole`, and so stands where that does. */
rxj_graph_node *rxj_add_part(rxj_graph *graph, rxj_stage stage, const rxj_graph_node *whole);

/* Notes that the definition of `producer` has gone into that of `reader`. */
void rxj_absorb(rxj_graph *graph, rxj_graph_node *reader, rxj_graph_node *producer);

/* Whether the definition of `producer` may be evaluated where `reader` stands. */
bool rxj_may_move(const rxj_graph_node *producer, const rxj_graph_node *reader);

/* The producers that could move into `node`, since nothing else needs them, by buffer. They are
 * found by working back through those that `is_wanted` of one of their readers. */
typedef bool rxj_producer_filter(const rxj_graph_node *producer, const rxj_graph_node *reader,
                                 void *data);
rxj_map rxj_private_producers(const rxj_graph *graph, const rxj_graph_node *node,
                              rxj_producer_filter *is_wanted, void *data);

rxj_exprs rxj_node_loads(rxj_context *c, const rxj_graph_node *node);

/* Drops the nodes that nothing needs, and works out `readers` and `is_fixed` for the others. */
void rxj_connect(rxj_graph *graph);

bool rxj_is_fixed(const rxj_graph *graph, rxj_buffer *buffer);
bool rxj_reads_only_fixed(const rxj_graph *graph, rxj_expr *e);

/* Sets `is_fixed`, given that the node's producers have it set. */
void rxj_mark_fixed(rxj_graph *graph, rxj_graph_node *node);
