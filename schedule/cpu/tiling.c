/* Gives a contraction its register tile: chooses the factor that is the panel, and its lane axis.
 */
#include "schedule/cpu/tiling.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/cpu/panel.h"
#include "schedule/cpu/tile.h"
#include "schedule/cpu/winograd.h"
#include "schedule/cpu/words.h"
#include "schedule/stage/contraction.h"
#include "schedule/stage/formula.h"

#include <math.h>

/* How many rows must share a panel for a tile to pay; and for a copy of a contiguous one to. */
static const double rows_to_tile = 4, rows_to_pack = 16;

typedef struct candidate {
    rxj_panel panel;
    rxj_tile tile;
    double score;
    const char *objection; /* if that is 0 */
} candidate;

/* A panel is one load, or any formula of weights, such as one that decodes them. Packing reads
 * each load everywhere, so none may need a guard. */
static bool can_be_panel(const rxj_graph *graph, const rxj_operand *operand) {
    return operand->load &&
           (!operand->has_decoder ||
            (rxj_reads_only_fixed(graph, operand->factor) && !rxj_may_fail(operand->factor)));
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
    return (steps / 2 + epilogue) / useful_lanes < steps / run + epilogue + rxj_cpu_cost.dot_cycles;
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

static candidate refused(const char *objection) {
    return (candidate){.objection = objection};
}

/* With lanes along `axis` of the panel. */
static candidate consider(rxj_panel p, const rxj_contraction *product, rxj_var *axis) {
    rxj_context *c = p.graph->c;
    const rxj_stage *stage = &p.node->stage;
    int64_t lanes = rxj_lanes_for(p.graph->machine, stage);
    if (repeats_elements(c, stage, p.load))
        return refused("packing a window would repeat its elements");
    p.is_fixed = rxj_is_fixed(p.graph, p.load->buffer);
    rxj_tile tile = {axis, rxj_fit_lanes(lanes, axis),
                     .row_axes = product->operands[1 - p.side].axes};
    if (!p.is_fixed && rxj_estimate_count(tile.row_axes) < rows_to_tile)
        return refused("too few rows would share a panel");
    bool is_shared = rxj_has_axis(product->batch, axis); /* as in a depthwise convolution */
    double useful = rxj_useful_lanes(tile.lanes, axis) / (double)lanes;
    if (is_shared)
        tile.row_axes = (rxj_vars){0};
    bool is_wide_enough =
        useful > 0.25 || (p.is_fixed && rxj_estimate_count(tile.row_axes) >= rows_to_tile &&
                          beats_dot(stage, useful * (double)lanes, lanes));
    if (tile.lanes == 1 || !is_wide_enough)
        return refused("too few columns would fill its lanes");
    if (is_shared && !all_contiguous(c, rxj_other_operand(&p), axis, tile.lanes))
        return refused("both factors run along the lanes, and one is not contiguous there");
    double busy = useful * share_of_products(&p, &tile);
    return (candidate){p, tile, busy * (p.is_fixed ? 2 : 1) * (is_shared ? 0.25 : 1)};
}

static candidate choose_panel(rxj_graph *graph, rxj_graph_node *node,
                              const rxj_contraction *product) {
    candidate best = refused("no factor is plain memory or a formula of weights");
    rxj_vars axes = node->stage.axes;
    RXJ_EACH (axis, axes) {
        for (size_t side = 0; side < 2; side++) {
            const rxj_operand *operand = &product->operands[side];
            if (!can_be_panel(graph, operand) || !rxj_mentions(operand->load, axis))
                continue;
            candidate next = consider((rxj_panel){graph, node, side, operand->load}, product, axis);
            /* A later axis is likelier to be contiguous in the output. */
            if (next.score * 1.2 >= best.score)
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

/* Weights that few rows share come at the speed of memory, which is highest for several streams.
 * Panels of one vector let each variant take as many as suit it. */
static void cut_into_panels(const rxj_panel *p) {
    rxj_tile *tile = p->tile;
    rxj_expr *rows = rxj_row_count(p->graph->c, tile);
    if (!p->is_fixed || rxj_mentions(rxj_other_operand(p), tile->lane_axis) ||
        rxj_smallest(rows) > RXJ_FEW_ROWS)
        return;
    tile->panel_width = tile->lanes;
    if (rxj_largest(rows) <= RXJ_FEW_ROWS)
        rxj_stream_panels(p->graph->machine, p->node->stage.term->dtype, tile);
}

static void use_panel(rxj_panel *p, rxj_tile tile) {
    rxj_context *c = p->graph->c;
    rxj_stage *stage = &p->node->stage;
    rxj_exprs streamed = rxj_loads_in(c, rxj_other_operand(p));
    double rows = rxj_estimate_count(rxj_axes_in(c, stage->axes, p->load, false));
    if (streamed.count)
        stage->reduce_axes = rxj_order_by_stride(c, stage->reduce_axes, streamed.at[0]);
    rxj_word_product words = rxj_choose_words(p, tile.lane_axis);
    tile.dot = words.instruction;
    tile.has_blocks = words.block > 0;
    rxj_size_tile(p->graph->machine, stage->term->dtype, &tile);
    rxj_cpu_layout *layout = RXJ_NEW(c, rxj_cpu_layout, tile);
    p->node->layout = layout;
    p->tile = &layout->tile;
    if (tile.dot) {
        p->tile->panel_width = rxj_tile_width(p->tile);
        cut_into_panels(p);
        rxj_fold_epilogue(p);
        rxj_use_words(p, &words);
        return;
    }
    stage->reduce_axes = sharers_last(p, stage->reduce_axes);
    rxj_winograd *winograd = rxj_choose_winograd(p);
    p->tile->panel_width = rxj_tile_width(p->tile);
    if (!winograd)
        cut_into_panels(p);
    if (p->is_fixed || rows >= rows_to_pack ||
        !rxj_is_contiguous(c, p->load, tile.lane_axis, tile.lanes))
        rxj_pack_panel(p);
    rxj_fold_epilogue(p);
    if (winograd)
        rxj_use_winograd(p, winograd);
    else if (tile.rows > 1 && rxj_estimate(tile.lane_axis->extent) > 2 * rxj_tile_width(&tile))
        rxj_widen_other_operand(p);
    layout->winograd = winograd;
}

/* Without a tile, lanes will run along the input's last reduce axis. Weights follow suit. */
static void prepare_dot(rxj_graph *graph, rxj_graph_node *node, const rxj_contraction *product) {
    rxj_context *c = graph->c;
    rxj_stage *stage = &node->stage;
    for (size_t side = 0; side < 2; side++) {
        rxj_panel p = {graph, node, side, product->operands[side].load, true};
        rxj_exprs inputs = rxj_loads_in(c, rxj_other_operand(&p));
        if (product->operands[side].has_decoder || !rxj_is_fixed(graph, p.load->buffer) ||
            !inputs.count || rxj_is_fixed(graph, inputs.at[0]->buffer) ||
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

/* Steps that share a word of weights, or a scale, get a loop of their own. */
void rxj_tile_contraction(rxj_graph *graph, rxj_graph_node *node) {
    rxj_context *c = graph->c;
    rxj_stage *stage = &node->stage;
    rxj_split_outputs(c, stage, RXJ_FLOOR_DIV);
    if (!rxj_is_contraction(stage))
        return;
    rxj_split_outputs(c, stage, RXJ_FLOOR_MOD);
    rxj_split_steps(c, stage, RXJ_FLOOR_DIV);
    rxj_split_steps(c, stage, RXJ_FLOOR_MOD);
    rxj_contraction product = rxj_analyse_contraction(c, stage);
    bool has_room = stage->axes.count + stage->reduce_axes.count + 1 < RXJ_MAX_RANK;
    candidate best = has_room ? choose_panel(graph, node, &product)
                              : refused("its packed panel would have too many dimensions");
    if (best.panel.node) {
        use_panel(&best.panel, best.tile);
        return;
    }
    rxj_decline(c, &node->declined, "a packed register tile", best.objection);
    if (has_room)
        prepare_dot(graph, node, &product);
}
