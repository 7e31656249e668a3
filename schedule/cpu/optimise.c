/* Gives each temporary its stage's lane axis as its last dimension. Contractions choose that axis,
 * so convolutions come out channels-last; any other stage follows what it reads. */
#include "schedule/cpu/optimise.h"

#include "schedule/cpu/plan.h"
#include "schedule/cpu/tiling.h"
#include "schedule/stage/attention.h"
#include "schedule/stage/rewrites.h"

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
                elements += rxj_estimate_count(rxj_axes_in(c, axes, loads.at[i], true)) *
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
    rxj_exprs at = rxj_stage_indices(c, stage);
    relayout r = {stage->out, NULL, 0};
    while (r.moved + 1 < at.count && !rxj_mentions(at.at[r.moved], axis))
        r.moved++;
    if (r.moved + 1 >= at.count)
        return;
    r.to = rxj_new_buffer(c, r.from->name, r.from->dtype, with_last(c, r.from->shape, r.moved));
    stage->out = r.to;
    rxj_set_indices(c, stage, with_last(c, at, r.moved));
    rxj_put(c, &graph->producers, r.to, node);
    RXJ_EACH (reader, node->readers)
        rxj_rewrite_stage(c, &reader->stage, follow_relayout, &r);
}

static void choose_layouts(rxj_graph *graph) {
    rxj_graph_nodes given = graph->nodes;
    graph->nodes = (rxj_graph_nodes){0};
    RXJ_EACH (node, given) {
        rxj_tile_contraction(graph, node);
        const rxj_cpu_layout *layout = node->layout;
        rxj_var *axis = layout ? layout->tile.lane_axis : preferred_axis(graph, &node->stage);
        if (axis && !node->is_pinned)
            make_last(graph, node, axis);
        RXJ_PUSH(graph->c, graph->nodes, node);
    }
    rxj_connect(graph);
}

void rxj_optimise_for_cpu(rxj_graph *graph) {
    rxj_factor_out_scales(graph);
    rxj_inline_views_and_chains(graph);
    rxj_join_decoders(graph);
    if (rxj_merge_siblings(graph, RXJ_FEW_ROWS, RXJ_SHORT_STREAM_BYTES))
        rxj_inline_views_and_chains(graph);
    rxj_inline_prologues(graph);
    rxj_fuse_attention(graph, (rxj_head_limits){RXJ_MAX_HEAD_BYTES, RXJ_MAX_HEAD_BYTES});
    rxj_split_phases(graph);
    choose_layouts(graph);
    rxj_gather_statistics(graph, rxj_object_to_rows);
}
