/* A contraction's panel is the factor along which its lanes run. Each vector of it is reused for
 * several rows of the other factor. */
#pragma once

#include "schedule/cpu/layout.h"

typedef struct rxj_panel {
    rxj_graph *graph;
    rxj_graph_node *node;
    size_t side;    /* which operand of the term it is */
    rxj_expr *load; /* the largest in it */
    bool is_fixed;
    rxj_tile *tile; /* once it has been chosen */
} rxj_panel;

static inline rxj_expr *rxj_panel_operand(const rxj_panel *p) {
    return p->node->stage.term->args.at[p->side];
}

static inline rxj_expr *rxj_other_operand(const rxj_panel *p) {
    return p->node->stage.term->args.at[1 - p->side];
}

/* Adds a stage that the contraction is to read, and returns its element at `indices`. */
rxj_expr *rxj_add_producer(const rxj_panel *p, rxj_stage stage, rxj_exprs indices);

/* `e` as a load from a table of its values, whose dimensions are the axes that it mentions. */
rxj_expr *rxj_tabulate(const rxj_panel *p, const char *name, rxj_expr *e);

/* Has the epilogue read tables in the place of costly steps that depend on weights alone. */
void rxj_fold_epilogue(const rxj_panel *p);

/* `e`, or each load in it that runs along the columns, as an element of a copy in the tile's order.
 */
rxj_expr *rxj_pack_formula(const rxj_panel *p, const char *name, rxj_expr *e);
rxj_expr *rxj_pack_loads(const rxj_panel *p, rxj_expr *e);

/* Has the term read copies in the tile's order. */
void rxj_pack_panel(const rxj_panel *p);

/* The other factor is read one element at a time, and a conversion of one costs what a vector's
 * does. So this has a narrow input converted first, in vectors. */
void rxj_widen_other_operand(const rxj_panel *p);
