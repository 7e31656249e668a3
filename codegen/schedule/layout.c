/* Chooses where the data of a CPU's vectors lies.
 *
 * A contraction runs its lanes along an axis of one factor, the panel, and reuses each vector of it
 * for several rows of the other. The panel is copied into the order in which the tile reads it,
 *
 *   packed[other axes..., column // width, reduce axes..., column % width]
 *
 * which for weights happens once, at bind time. Each temporary then gets its stage's lane axis as
 * its last dimension, so convolutions come out channels-last, and their neighbours follow. */
#include "codegen/schedule/graph.h"
#include "codegen/schedule/tile.h"
#include "ir/arith.h"
#include "ir/walk.h"

/* How many rows must share a panel for a tile to pay; and for a copy of a contiguous one to. */
static const double rows_to_tile = 4, rows_to_pack = 16;

typedef struct panel {
    rxj_expr *load, *other; /* `other` is the whole other factor */
    rxj_tile tile;
    bool is_fixed;
    double score;
} panel;

static rxj_expr *load_under_casts(rxj_expr *e) {
    while (e->kind == RXJ_CAST)
        e = e->args.at[0];
    return e->kind == RXJ_LOAD && !rxj_contains(&(rxj_expr){.args = e->args}, RXJ_LOAD) ? e : NULL;
}

static rxj_vars axes_in(rxj_context *c, rxj_vars axes, rxj_expr *e, bool mentioned) {
    rxj_vars found = {0}, varying = rxj_varying(c, axes);
    RXJ_EACH (axis, varying)
        if (rxj_mentions(e, axis) == mentioned)
            RXJ_PUSH(c, found, axis);
    return found;
}

static bool all_contiguous(rxj_context *c, rxj_expr *e, rxj_var *axis, int64_t lanes) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        if (rxj_mentions(load, axis) && !rxj_is_contiguous(c, load, axis, lanes))
            return false;
    return true;
}

/* Gives a score of 0 if lanes along `axis` of this factor would not do. */
static panel consider(rxj_graph *graph, const rxj_stage *stage, size_t factor, rxj_var *axis) {
    rxj_context *c = graph->c;
    int64_t lanes = rxj_lanes_for(graph->machine, stage);
    panel p = {load_under_casts(stage->term->args.at[factor]), stage->term->args.at[1 - factor]};
    if (!p.load || !rxj_mentions(p.load, axis) || rxj_has_window(stage, p.load) ||
        stage->axes.count + stage->reduce_axes.count >= RXJ_MAX_RANK)
        return p;
    p.is_fixed = rxj_is_fixed(graph, p.load->buffer);
    p.tile = (rxj_tile){axis, rxj_fit_lanes(lanes, axis),
                        .row_axes = axes_in(c, stage->axes, p.load, false)};
    bool is_shared = rxj_mentions(p.other, axis); /* as in a depthwise convolution */
    bool pays = p.is_fixed || rxj_estimate_count(p.tile.row_axes) >= rows_to_tile;
    double useful = rxj_useful_lanes(p.tile.lanes, axis) / (double)lanes;
    if (is_shared)
        p.tile.row_axes = (rxj_vars){0};
    if (pays && p.tile.lanes > 1 && useful > 0.25 &&
        (!is_shared || all_contiguous(c, p.other, axis, p.tile.lanes)))
        p.score = useful * (p.is_fixed ? 2 : 1) * (is_shared ? 0.25 : 1);
    return p;
}

static panel choose_panel(rxj_graph *graph, const rxj_stage *stage) {
    panel best = {0};
    if (!stage->term || stage->combiner != RXJ_ADD || stage->term->kind != RXJ_MUL)
        return best;
    RXJ_EACH (axis, stage->axes) {
        for (size_t factor = 0; factor < 2; factor++) {
            panel candidate = consider(graph, stage, factor, axis);
            /* A later axis is likelier to be contiguous in the output. */
            if (candidate.score > 0 && candidate.score * 1.2 >= best.score)
                best = candidate;
        }
    }
    return best;
}

typedef struct exchange {
    rxj_expr *from, *to;
} exchange;

static rxj_expr *exchange_load(rxj_context *c, rxj_expr *e, void *data) {
    const exchange *x = data;
    return e == x->from ? x->to : rxj_rewrite_args(c, e, exchange_load, data);
}

static void pack(rxj_graph *graph, rxj_graph_node *node, const panel *p) {
    rxj_context *c = graph->c;
    rxj_stage *stage = &node->stage;
    rxj_var *column = p->tile.lane_axis;
    rxj_expr *width = rxj_int(c, p->tile.lanes * p->tile.vectors);
    rxj_vars outer = axes_in(c, stage->axes, p->load, true),
             inner = axes_in(c, stage->reduce_axes, p->load, true);
    rxj_exprs shape = {0}, indices = {0};
    RXJ_EACH (axis, outer) {
        if (axis != column) {
            RXJ_PUSH(c, shape, axis->extent);
            RXJ_PUSH(c, indices, rxj_use(c, axis));
        }
    }
    RXJ_PUSH(c, shape, rxj_simplify_index(c, rxj_ceil_div(c, column->extent, width)));
    RXJ_PUSH(c, indices, rxj_binary(c, RXJ_FLOOR_DIV, rxj_use(c, column), width));
    RXJ_EACH (axis, inner) {
        RXJ_PUSH(c, shape, axis->extent);
        RXJ_PUSH(c, indices, rxj_use(c, axis));
    }
    RXJ_PUSH(c, shape, width);
    RXJ_PUSH(c, indices, rxj_binary(c, RXJ_FLOOR_MOD, rxj_use(c, column), width));

    rxj_buffer *source = p->load->buffer;
    rxj_stage copy = rxj_new_stage(
        c, "pack",
        rxj_new_buffer(c, rxj_format(c, "%s_packed", source->name), source->dtype, shape));
    rxj_exprs at = rxj_uses(c, copy.axes);
    rxj_expr *at_column = rxj_add(c, rxj_mul(c, at.at[outer.count - 1], width), RXJ_LAST(at));
    rxj_map values = {0};
    for (size_t d = 0; d < indices.count; d++)
        if (indices.at[d]->kind == RXJ_VAR)
            rxj_put(c, &values, indices.at[d]->var, at.at[d]);
    rxj_put(c, &values, column, at_column);
    copy.loc = stage->loc;
    copy.value = rxj_simplify(
        c, rxj_choose(c, RXJ_IF_THEN_ELSE, rxj_binary(c, RXJ_LT, at_column, column->extent),
                      rxj_substitute(c, p->load, &values), rxj_number(c, source->dtype, 0)));
    rxj_graph_node *packer = rxj_add_node(graph, copy, node->position);
    packer->is_anchored = node->is_anchored && !p->is_fixed;
    rxj_mark_fixed(graph, packer);
    stage->term =
        exchange_load(c, stage->term, &(exchange){p->load, rxj_load(c, copy.out, indices)});
}

static void tile_contraction(rxj_graph *graph, rxj_graph_node *node, panel p) {
    rxj_context *c = graph->c;
    rxj_stage *stage = &node->stage;
    rxj_exprs streamed = rxj_loads_in(c, p.other);
    double rows = rxj_estimate_count(axes_in(c, stage->axes, p.load, false));
    rxj_size_tile(graph->machine, &p.tile);
    stage->tile = p.tile;
    if (streamed.count)
        stage->reduce_axes = rxj_order_by_stride(c, stage->reduce_axes, streamed.at[0]);
    if (p.is_fixed || rows >= rows_to_pack ||
        !rxj_is_contiguous(c, p.load, p.tile.lane_axis, p.tile.lanes))
        pack(graph, node, &p);
}

/* The axis along which most of the stage's reading is contiguous; NULL if none is. */
static rxj_var *preferred_axis(rxj_graph *graph, const rxj_stage *stage) {
    rxj_context *c = graph->c;
    rxj_vars axes = rxj_varying(c, stage->axes);
    rxj_exprs loads = rxj_stage_loads(c, stage);
    size_t in_term = rxj_loads_in(c, stage->term).count;
    int64_t lanes = rxj_lanes_for(graph->machine, stage);
    rxj_var *best = NULL;
    double most = 0;
    RXJ_EACH (axis, axes) {
        double elements = 0;
        for (size_t i = 0; i < loads.count; i++)
            if (rxj_mentions(loads.at[i], axis) && rxj_is_contiguous(c, loads.at[i], axis, lanes))
                elements += rxj_estimate_count(axes_in(c, axes, loads.at[i], true)) *
                            (i < in_term ? rxj_estimate_count(stage->reduce_axes) : 1);
        if (elements > 0 && elements >= most) {
            most = elements;
            best = axis;
        }
    }
    /* A small operand, such as a bias, is not worth turning the whole output for. */
    return most * (double)lanes >= rxj_estimate_count(axes) ? best : NULL;
}

static rxj_exprs with_last(rxj_context *c, rxj_exprs items, size_t moved) {
    rxj_exprs order = {0};
    for (size_t d = 0; d < items.count; d++)
        if (d != moved)
            RXJ_PUSH(c, order, items.at[d]);
    RXJ_PUSH(c, order, items.at[moved]);
    return order;
}

typedef struct relayout {
    rxj_buffer *from, *to;
    size_t moved;
} relayout;

static rxj_expr *follow_relayout(rxj_context *c, rxj_expr *e, void *data) {
    const relayout *r = data;
    e = rxj_rewrite_args(c, e, follow_relayout, data);
    bool is_moved = e->kind == RXJ_LOAD && e->buffer == r->from;
    return is_moved ? rxj_at(c, e->loc, rxj_load(c, r->to, with_last(c, e->args, r->moved))) : e;
}

static void make_last(rxj_graph *graph, rxj_graph_node *node, rxj_var *axis) {
    rxj_context *c = graph->c;
    rxj_stage *stage = &node->stage;
    relayout r = {stage->out, NULL, 0};
    while (stage->axes.at[r.moved] != axis)
        r.moved++;
    r.to = rxj_new_buffer(c, r.from->name, r.from->dtype, with_last(c, r.from->shape, r.moved));
    rxj_exprs axes = with_last(c, rxj_uses(c, stage->axes), r.moved);
    stage->out = r.to;
    stage->axes = (rxj_vars){0};
    RXJ_EACH (use, axes)
        RXJ_PUSH(c, stage->axes, use->var);
    rxj_put(c, &graph->producers, r.to, node);
    RXJ_EACH (reader, node->readers) {
        reader->stage.value = follow_relayout(c, reader->stage.value, &r);
        if (reader->stage.term)
            reader->stage.term = follow_relayout(c, reader->stage.term, &r);
    }
}

void rxj_choose_layouts(rxj_graph *graph) {
    rxj_graph_nodes given = graph->nodes;
    graph->nodes = (rxj_graph_nodes){0};
    RXJ_EACH (node, given) {
        panel p = choose_panel(graph, &node->stage);
        if (p.score > 0)
            tile_contraction(graph, node, p);
        rxj_var *axis = p.score > 0 ? p.tile.lane_axis : preferred_axis(graph, &node->stage);
        if (axis && !node->is_pinned && axis != RXJ_LAST(node->stage.axes))
            make_last(graph, node, axis);
        RXJ_PUSH(graph->c, graph->nodes, node);
    }
}
