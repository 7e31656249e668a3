/* Gives a contraction its register tile: chooses the factor that is the panel, and its lane axis.
 */
#include "schedule/cpu/tiling.h"

#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/cpu/panel.h"
#include "schedule/cpu/tile.h"
#include "schedule/cpu/winograd.h"

#include <math.h>

/* How many rows must share a panel for a tile to pay; and for a copy of a contiguous one to. */
static const double rows_to_tile = 4, rows_to_pack = 16;

/* To start a dot product, and to add up its lanes. */
static const double dot_cycles = 10;

typedef struct candidate {
    rxj_panel panel;
    rxj_tile tile;
    double score;
} candidate;

/* A panel is one load, or any formula of weights, such as one that decodes them. Packing reads
 * each load everywhere, so none may need a guard. */
static rxj_expr *main_load(const rxj_graph *graph, rxj_expr *factor) {
    bool is_bare = rxj_without_casts(factor)->kind == RXJ_LOAD &&
                   rxj_has_plain_indices(rxj_without_casts(factor));
    if (!is_bare && (!rxj_reads_only_fixed(graph, factor) || rxj_may_fail(factor)))
        return NULL;
    rxj_exprs loads = rxj_loads_in(graph->c, factor);
    rxj_expr *largest = NULL;
    RXJ_EACH (load, loads)
        if (rxj_has_plain_indices(load) && (!largest || rxj_estimate_elements(load->buffer) >
                                                            rxj_estimate_elements(largest->buffer)))
            largest = load;
    return largest;
}

static bool all_contiguous(rxj_context *c, rxj_expr *e, rxj_var *axis, int64_t lanes) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        if (rxj_mentions(load, axis) && !rxj_is_contiguous(c, load, axis, lanes))
            return false;
    return true;
}

/* Whether a packed copy would hold elements many times over, as that of a sliding window would. */
static bool repeats_elements(rxj_context *c, const rxj_stage *stage, rxj_expr *load) {
    double copied = rxj_estimate_count(rxj_axes_in(c, stage->axes, load, true)) *
                    rxj_estimate_count(rxj_axes_in(c, stage->reduce_axes, load, true));
    return rxj_has_window(c, stage, load) && copied >= 2 * rxj_estimate_elements(load->buffer);
}

/* Whether a tile that fills few lanes is still faster than lanes along the reduction would be. */
static bool beats_dot(const rxj_stage *stage, double useful_lanes, int64_t lanes) {
    double steps = rxj_estimate_count(stage->reduce_axes), run = 1;
    RXJ_EACH (axis, stage->reduce_axes)
        run = fmax(run, rxj_useful_lanes(lanes, axis));
    double epilogue = (double)rxj_cycles(stage->value);
    return (steps / 2 + epilogue) / useful_lanes < steps / run + epilogue + dot_cycles;
}

/* The share of a tile's time that goes to products. A panel that must be gathered on each call
 * leaves little, unless many rows use it. */
static double share_of_products(const rxj_panel *p, const rxj_tile *tile) {
    rxj_context *c = p->graph->c;
    if (p->is_fixed || rxj_is_contiguous(c, p->load, tile->lane_axis, tile->lanes))
        return 1;
    double products = rxj_estimate_count(tile->row_axes) / 2;
    return products / (products + rxj_vector_cycles(c, p->load, tile->lane_axis, tile->lanes));
}

/* Gives a score of 0 if lanes along `axis` of the panel would not do. */
static candidate consider(rxj_panel p, rxj_var *axis) {
    rxj_context *c = p.graph->c;
    const rxj_stage *stage = &p.node->stage;
    int64_t lanes = rxj_lanes_for(p.graph->machine, stage);
    if (!p.load || !rxj_mentions(p.load, axis) || repeats_elements(c, stage, p.load))
        return (candidate){0};
    p.is_fixed = rxj_is_fixed(p.graph, p.load->buffer);
    rxj_tile tile = {axis, rxj_fit_lanes(lanes, axis),
                     .row_axes = rxj_axes_in(c, stage->axes, rxj_panel_operand(&p), false)};
    bool is_shared = rxj_mentions(rxj_other_operand(&p), axis); /* as in a depthwise convolution */
    bool pays = p.is_fixed || rxj_estimate_count(tile.row_axes) >= rows_to_tile;
    double useful = rxj_useful_lanes(tile.lanes, axis) / (double)lanes;
    if (is_shared)
        tile.row_axes = (rxj_vars){0};
    bool is_wide_enough =
        useful > 0.25 || (p.is_fixed && rxj_estimate_count(tile.row_axes) >= rows_to_tile &&
                          beats_dot(stage, useful * (double)lanes, lanes));
    if (!pays || tile.lanes == 1 || !is_wide_enough ||
        (is_shared && !all_contiguous(c, rxj_other_operand(&p), axis, tile.lanes)))
        return (candidate){0};
    double busy = useful * share_of_products(&p, &tile);
    return (candidate){p, tile, busy * (p.is_fixed ? 2 : 1) * (is_shared ? 0.25 : 1)};
}

static candidate choose_panel(rxj_graph *graph, rxj_graph_node *node) {
    candidate best = {0};
    RXJ_EACH (axis, node->stage.axes) {
        for (size_t side = 0; side < 2; side++) {
            rxj_expr *load = main_load(graph, node->stage.term->args.at[side]);
            candidate next = consider((rxj_panel){graph, node, side, load}, axis);
            /* A later axis is likelier to be contiguous in the output. */
            if (next.score > 0 && next.score * 1.2 >= best.score)
                best = next;
        }
    }
    return best;
}

/* The steps that share an element of the panel come innermost, where they can be unrolled. */
static rxj_vars sharers_last(const rxj_panel *p, rxj_vars axes) {
    rxj_context *c = p->graph->c;
    rxj_vars order = {0}, sharers = {0};
    RXJ_EACH (axis, axes) {
        if (!rxj_mentions(p->load, axis) && rxj_mentions(rxj_panel_operand(p), axis))
            RXJ_PUSH(c, sharers, axis);
        else
            RXJ_PUSH(c, order, axis);
    }
    RXJ_EACH (axis, sharers)
        RXJ_PUSH(c, order, axis);
    return order;
}

static void use_panel(const rxj_panel *p, rxj_tile tile) {
    rxj_context *c = p->graph->c;
    rxj_stage *stage = &p->node->stage;
    rxj_exprs streamed = rxj_loads_in(c, rxj_other_operand(p));
    double rows = rxj_estimate_count(rxj_axes_in(c, stage->axes, p->load, false));
    rxj_size_tile(p->graph->machine, &tile);
    stage->tile = tile;
    if (streamed.count)
        stage->reduce_axes = rxj_order_by_stride(c, stage->reduce_axes, streamed.at[0]);
    stage->reduce_axes = sharers_last(p, stage->reduce_axes);
    const rxj_winograd *winograd = rxj_plan_winograd(p);
    if (p->is_fixed || rows >= rows_to_pack ||
        !rxj_is_contiguous(c, p->load, tile.lane_axis, tile.lanes))
        rxj_pack_panel(p, rxj_fold_epilogue(p));
    if (winograd)
        rxj_use_winograd(p, winograd);
}

/* Without a tile, lanes will run along the input's last reduce axis. Weights follow suit. */
static void prepare_dot(rxj_graph *graph, rxj_graph_node *node) {
    rxj_context *c = graph->c;
    rxj_stage *stage = &node->stage;
    for (size_t side = 0; side < 2; side++) {
        rxj_panel p = {graph, node, side, rxj_without_casts(stage->term->args.at[side]), true};
        rxj_exprs inputs = rxj_loads_in(c, rxj_other_operand(&p));
        if (p.load->kind != RXJ_LOAD || !rxj_is_fixed(graph, p.load->buffer) || !inputs.count ||
            rxj_is_fixed(graph, inputs.at[0]->buffer) || !rxj_has_plain_indices(p.load) ||
            repeats_elements(c, stage, p.load))
            continue;
        rxj_vars order = rxj_order_by_stride(c, stage->reduce_axes, inputs.at[0]),
                 varying = rxj_axes_in(c, order, p.load, true);
        int64_t lanes = rxj_lanes_for(graph->machine, stage);
        if (!varying.count || rxj_is_contiguous(c, p.load, RXJ_LAST(varying), lanes) ||
            !rxj_is_contiguous(c, inputs.at[0], RXJ_LAST(varying), lanes))
            continue;
        stage->reduce_axes = order;
        stage->term = rxj_exchange(c, stage->term, p.load, rxj_tabulate(&p, "pack", p.load));
    }
}

/* Finds `axis // size` or `axis % size`, as `kind` says, for a size that divides the axis. */
static rxj_expr *find_group(rxj_expr *e, rxj_expr_kind kind, rxj_vars axes) {
    rxj_var *axis = e->kind == kind && e->args.at[0]->kind == RXJ_VAR ? e->args.at[0]->var : NULL;
    if (axis && rxj_index_of(axes, axis) < axes.count) {
        rxj_expr *size = e->args.at[1];
        bool divides = size->kind == RXJ_INT && size->integer > 1 &&
                       axis->extent->kind == RXJ_INT && axis->extent->integer % size->integer == 0;
        return divides ? e : NULL;
    }
    rxj_expr *found = NULL;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = find_group(e->args.at[i], kind, axes);
    return found;
}

/* Puts group * size + member for the axis of `quotient`, and returns those two. */
static rxj_vars split_axis(rxj_context *c, rxj_stage *stage, rxj_expr *quotient, rxj_map *split) {
    rxj_var *whole = quotient->args.at[0]->var;
    rxj_expr *size = quotient->args.at[1];
    rxj_vars parts = {0};
    RXJ_PUSH(c, parts, rxj_new_axis(c, "group", rxj_binary(c, RXJ_FLOOR_DIV, whole->extent, size)));
    RXJ_PUSH(c, parts, rxj_new_axis(c, "member", size));
    rxj_put(c, split, whole,
            rxj_add(c, rxj_mul(c, rxj_use(c, parts.at[0]), size), rxj_use(c, parts.at[1])));
    stage->term = rxj_simplify(c, rxj_substitute(c, stage->term, split));
    return parts;
}

static void split_outputs(rxj_context *c, rxj_stage *stage, rxj_expr_kind kind) {
    rxj_expr *quotient = stage->term ? find_group(stage->term, kind, stage->axes) : NULL;
    if (!quotient)
        return;
    rxj_map split = {0};
    split_axis(c, stage, quotient, &split);
    rxj_set_indices(c, stage, rxj_substitute_all(c, rxj_stage_indices(c, stage), &split));
    stage->value = rxj_simplify(c, rxj_substitute(c, stage->value, &split));
}

void rxj_split_groups(rxj_context *c, rxj_stage *stage) {
    split_outputs(c, stage, RXJ_FLOOR_DIV);
}

/* Steps that share a word of weights, or a scale, get a loop of their own. */
static void split_steps(rxj_context *c, rxj_stage *stage, rxj_expr_kind kind) {
    for (rxj_expr *quotient; (quotient = find_group(stage->term, kind, stage->reduce_axes));) {
        rxj_vars parts = split_axis(c, stage, quotient, &(rxj_map){0}), axes = {0};
        RXJ_EACH (axis, stage->reduce_axes) {
            bool is_split = axis == quotient->args.at[0]->var;
            RXJ_PUSH(c, axes, is_split ? parts.at[0] : axis);
            if (is_split)
                RXJ_PUSH(c, axes, parts.at[1]);
        }
        stage->reduce_axes = axes;
    }
}

void rxj_tile_contraction(rxj_graph *graph, rxj_graph_node *node) {
    rxj_stage *stage = &node->stage;
    rxj_split_groups(graph->c, stage);
    if (!rxj_is_contraction(stage))
        return;
    split_outputs(graph->c, stage, RXJ_FLOOR_MOD);
    split_steps(graph->c, stage, RXJ_FLOOR_DIV);
    split_steps(graph->c, stage, RXJ_FLOOR_MOD);
    if (stage->axes.count + stage->reduce_axes.count + 1 >= RXJ_MAX_RANK)
        return;
    candidate best = choose_panel(graph, node);
    if (best.panel.node)
        use_panel(&best.panel, best.tile);
    else
        prepare_dot(graph, node);
}
