/* Stages that feed each other: those of one kernel, or of all the kernels that a function calls. */
#pragma once

#include "schedule/stage/stage.h"

typedef RXJ_VEC(struct rxj_graph_node *) rxj_graph_nodes;

typedef struct rxj_graph_node {
    rxj_stage stage;
    size_t position;  /* for the graph's owner; a node that is added later takes its reader's */
    bool is_pinned;   /* something outside reads its buffer, as it is declared */
    bool is_anchored; /* it reads what may change, so it stays where it is */
    bool is_fixed;    /* it depends only on weights, and will be hoisted */
    rxj_graph_nodes readers;
    struct rxj_graph_node *merged_into;
} rxj_graph_node;

typedef struct rxj_graph {
    rxj_context *c;
    const rxj_machine *machine;
    rxj_graph_nodes nodes; /* producers first */
    rxj_map producers;     /* by buffer */
    rxj_map weights;       /* the buffers from outside that are known at bind time */
    bool has_bind_step;
} rxj_graph;

rxj_graph_node *rxj_add_node(rxj_graph *graph, rxj_stage stage, size_t position);

/* Drops the nodes that nothing needs, and works out `readers` and `is_fixed` for the others. */
void rxj_connect(rxj_graph *graph);

bool rxj_is_fixed(const rxj_graph *graph, rxj_buffer *buffer);
bool rxj_reads_only_fixed(const rxj_graph *graph, rxj_expr *e);

/* Sets `is_fixed`, given that the node's producers have it set. */
void rxj_mark_fixed(rxj_graph *graph, rxj_graph_node *node);

/* Puts the definitions of stages into their readers, where that saves work. */
void rxj_inline_stages(rxj_graph *graph);

/* Has contractions work out their quantised weights themselves. A part of rxj_inline_stages. */
void rxj_join_decoders(rxj_graph *graph);

/* Has transposed convolutions skip the zeros that their inputs are spread out with. */
void rxj_split_phases(rxj_graph *graph);

/* Does nothing unless the node is a contraction that a tile suits. May add a node that packs. */
void rxj_tile_contraction(rxj_graph *graph, rxj_graph_node *node);

/* For a CPU: gives contractions their tiles and packed operands, and temporaries their layouts. */
void rxj_choose_layouts(rxj_graph *graph);

/* Gives maps the reductions over their own rows, so that a softmax or a norm is one stage. On a
 * CPU it follows the choice of layouts. */
void rxj_gather_statistics(rxj_graph *graph);

/* Inlines, and then prepares the stages for the machine's schedules. */
void rxj_optimise(rxj_graph *graph);

/* The loops of a stage on the machine. What they need declared beforehand goes to `declarations`.
 */
typedef struct rxj_scheduler {
    rxj_context *c;
    const rxj_machine *machine;
    rxj_map flat_views; /* by buffer */
    rxj_stmts declarations;
    rxj_vars overwritable; /* as in a kernel, for the stage that was scheduled */
} rxj_scheduler;

rxj_stmts rxj_schedule_stage(rxj_scheduler *s, const rxj_stage *stage);

/* A private kernel of the declarations and `body`, without parameters yet. */
struct rxj_kernel *rxj_finish_kernel(rxj_scheduler *s, const char *name, rxj_loc loc,
                                     rxj_stmts body);
