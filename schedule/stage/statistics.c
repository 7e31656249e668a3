/* Gives a map the reductions over its own rows that nothing else needs.
 *
 *   top[i] = max over k of x[i, k]
 *   e[i, j] = exp(x[i, j] - top[i])
 *   sum[i] = sum over k of e[i, k]
 *   y[i, j] = e[i, j] / sum[i]
 * becomes one stage, with the statistics `top` and `sum`:
 *   y[i, j] = exp(x[i, j] - top) / sum
 *
 * The maps in between are computed again at each use, where that costs less than storing them. */
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/rewrites.h"

enum {
    MAX_NODES = 600,
    FEW_ROWS = 32,
    LONG_ROW = 1 << 16, /* a few such rows are better split between threads than fused */
};

typedef struct gatherer {
    rxj_graph *graph;
    rxj_row_objection *objection;
    rxj_graph_node *map;
    rxj_vars rows;
    rxj_expr *row_count, *column_count;
    rxj_map members; /* the buffers that only the map needs, to their nodes */
    rxj_graph_nodes taken;
    rxj_stages statistics;
    rxj_exprs loads; /* which each statistic stands for */
    size_t nodes;
    bool has_failed;
} gatherer;

static rxj_expr *size_of(rxj_context *c, rxj_vars axes) {
    return rxj_product(c, rxj_extents(c, axes));
}

static bool has_shape_of_member(const gatherer *g, const rxj_stage *stage) {
    rxj_context *c = g->graph->c;
    rxj_expr *size = size_of(c, stage->axes);
    if (stage->term)
        return rxj_is_plain_reduction(stage) && !stage->inner.count &&
               rxj_prove_equal(c, size, g->row_count) &&
               rxj_prove_equal(c, size_of(c, stage->reduce_axes), g->column_count);
    return !stage->inner.count && (rxj_prove_equal(c, size, g->row_count) ||
                                   rxj_prove_equal(c, size, size_of(c, g->map->stage.axes)));
}

static bool can_move_into_map(const rxj_graph_node *node, const rxj_graph_node *reader,
                              void *data) {
    (void)reader;
    const gatherer *g = data;
    bool is_per_row =
        !node->stage.term &&
        rxj_prove_equal(g->graph->c, size_of(g->graph->c, node->stage.axes), g->row_count);
    return has_shape_of_member(g, &node->stage) &&
           (is_per_row || !g->objection || !g->objection(g->graph, node, (rxj_vars){0}));
}

/* Whether `load` is one element for each row, and may be read whatever guards it. */
static bool belongs_to_row(const gatherer *g, rxj_expr *load) {
    rxj_context *c = g->graph->c;
    rxj_var_set used = {.c = c};
    rxj_walk(load, rxj_collect_var, &used);
    for (size_t d = 0; d < load->args.count; d++)
        if (rxj_contains(load->args.at[d], RXJ_LOAD) ||
            !rxj_prove_within(c, load->args.at[d], load->buffer->shape.at[d]))
            return false;
    RXJ_EACH (var, used.vars)
        if (var->extent && rxj_index_of(g->rows, var) == g->rows.count)
            return false;
    return true;
}

static rxj_expr *absorb(rxj_context *c, rxj_expr *e, void *data);

static rxj_expr *statistic_for(gatherer *g, const rxj_stage *reduction, rxj_expr *load) {
    rxj_context *c = g->graph->c;
    for (size_t i = 0; i < g->loads.count; i++)
        if (rxj_compare(g->loads.at[i], load) == 0)
            return rxj_stage_target(c, &g->statistics.at[i]);
    g->has_failed |= !belongs_to_row(g, load);
    rxj_stage statistic = *reduction;
    statistic.term = absorb(c, rxj_instantiate(c, reduction, reduction->term, load), g);
    statistic.value = absorb(c, rxj_instantiate(c, reduction, reduction->value, load), g);
    rxj_expr *local = rxj_make_inner(c, &statistic, g->rows);
    RXJ_PUSH(c, g->statistics, statistic);
    RXJ_PUSH(c, g->loads, load);
    return local;
}

static rxj_expr *absorb(rxj_context *c, rxj_expr *e, void *data) {
    gatherer *g = data;
    g->has_failed |= ++g->nodes > MAX_NODES;
    if (g->has_failed)
        return e;
    rxj_graph_node *node = e->kind == RXJ_LOAD ? rxj_get(&g->members, e->buffer) : NULL;
    if (!node)
        return rxj_rewrite_args(c, e, absorb, g);
    /* An index that comes from data is checked by the load that would go. */
    g->has_failed |= !rxj_has_plain_indices(e);
    const rxj_stage *stage = &node->stage;
    RXJ_PUSH(c, g->taken, node);
    return stage->term ? statistic_for(g, stage, e)
                       : absorb(c, rxj_instantiate(c, stage, stage->value, e), g);
}

/* Tries the rows that `load`, in the map, has one element for. */
static bool gather(rxj_graph *graph, rxj_row_objection *objection, rxj_graph_node *map,
                   rxj_expr *load) {
    rxj_context *c = graph->c;
    rxj_vars rows = rxj_axes_in(c, map->stage.axes, load, true);
    rxj_vars columns = rxj_axes_in(c, map->stage.axes, load, false);
    if (!columns.count)
        return false;
    gatherer g = {graph, objection, map, rows, size_of(c, rows), size_of(c, columns)};
    g.members = rxj_private_producers(graph, map, can_move_into_map, &g);
    rxj_expr *value = absorb(c, map->stage.value, &g);
    if (g.has_failed || !g.statistics.count)
        return false;
    const char *why = objection ? objection(graph, map, columns) : NULL;
    if (rxj_estimate_count(rows) < (double)FEW_ROWS &&
        rxj_estimate_count(columns) > (double)LONG_ROW)
        why = "a few long rows are better shared between threads";
    if (why)
        return rxj_decline(c, &map->declined, "fusing the reductions over its rows", why);
    for (size_t i = 0; i < g.statistics.count; i++) {
        g.statistics.at[i].term = rxj_guard_checks(c, g.statistics.at[i].term);
        g.statistics.at[i].value = rxj_guard_checks(c, g.statistics.at[i].value);
    }
    map->stage.value = rxj_guard_checks(c, value);
    map->stage.inner = g.statistics;
    RXJ_EACH (node, g.taken)
        rxj_absorb(graph, map, node);
    return true;
}

/* Backwards, so that the last map of a chain takes all of it. */
void rxj_gather_statistics(rxj_graph *graph, rxj_row_objection *objection) {
    for (size_t i = graph->nodes.count; i-- > 0;) {
        const rxj_stage *stage = &graph->nodes.at[i]->stage;
        rxj_exprs loads = stage->term ? RXJ_NO_EXPRS : rxj_loads_in(graph->c, stage->value);
        RXJ_EACH (load, loads)
            if (rxj_get(&graph->producers, load->buffer) &&
                gather(graph, objection, graph->nodes.at[i], load))
                break;
    }
    rxj_connect(graph);
}
