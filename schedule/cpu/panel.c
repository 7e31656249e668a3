/* Copies what a panel loads into the order in which the tile reads it,
 *
 *   packed[other axes..., column // width, reduce axes..., column % width]
 *
 * which for weights happens once, at bind time. Each load keeps its dtype, so quantised weights and
 * their scales are packed apart, and stay small. */
#include "schedule/cpu/panel.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/formula.h"

enum { MOST_UNREAD = 4 }; /* elements that are widened, for each that is read */

rxj_expr *rxj_add_producer(const rxj_panel *p, rxj_stage stage, rxj_exprs indices) {
    rxj_graph_node *feeder = rxj_add_part(p->graph, stage, p->node);
    feeder->reads_mutable = p->node->reads_mutable && !p->is_fixed;
    rxj_mark_fixed(p->graph, feeder);
    return rxj_load(p->graph->c, stage.out, indices);
}

rxj_expr *rxj_tabulate(const rxj_panel *p, const char *name, rxj_expr *e) {
    rxj_context *c = p->graph->c;
    const rxj_vars kinds[] = {p->node->stage.axes, p->node->stage.reduce_axes};
    rxj_vars axes = {0};
    rxj_map values = {0};
    for (size_t i = 0; i < RXJ_COUNT(kinds); i++) {
        RXJ_EACH (axis, kinds[i]) {
            rxj_put(c, &values, axis, rxj_int(c, 0));
            if (rxj_mentions(e, axis) && !rxj_is_int(axis->extent, 1))
                RXJ_PUSH(c, axes, axis);
        }
    }
    rxj_stage table =
        rxj_new_stage(c, name, rxj_new_buffer(c, name, e->dtype, rxj_extents(c, axes)));
    for (size_t d = 0; d < axes.count; d++)
        rxj_put(c, &values, axes.at[d], rxj_use(c, table.axes.at[d]));
    table.value = rxj_substitute(c, rxj_hoist_loads(c, e, p->node->stage.axes), &values);
    return rxj_add_producer(p, table, rxj_uses(c, axes));
}

typedef struct layout {
    rxj_exprs shape, indices;
} layout;

static void add_dim(rxj_context *c, layout *l, rxj_expr *extent, rxj_expr *index) {
    RXJ_PUSH(c, l->shape, rxj_simplify_index(c, extent));
    RXJ_PUSH(c, l->indices, index);
}

rxj_expr *rxj_pack_formula(const rxj_panel *p, const char *name, rxj_expr *e) {
    rxj_context *c = p->graph->c;
    const rxj_stage *stage = &p->node->stage;
    rxj_var *column = p->tile->lane_axis;
    rxj_expr *width = rxj_int(c, p->tile->panel_width);
    rxj_vars outer = rxj_axes_in(c, stage->axes, e, true),
             inner = rxj_axes_in(c, stage->reduce_axes, e, true);
    layout l = {0};
    RXJ_EACH (axis, outer)
        if (axis != column)
            add_dim(c, &l, axis->extent, rxj_use(c, axis));
    add_dim(c, &l, rxj_ceil_div(c, column->extent, width),
            rxj_binary(c, RXJ_FLOOR_DIV, rxj_use(c, column), width));
    RXJ_EACH (axis, inner)
        add_dim(c, &l, axis->extent, rxj_use(c, axis));
    add_dim(c, &l, width, rxj_binary(c, RXJ_FLOOR_MOD, rxj_use(c, column), width));

    name = rxj_format(c, "%s_packed", name);
    rxj_stage copy = rxj_new_stage(c, "pack", rxj_new_buffer(c, name, e->dtype, l.shape));
    rxj_exprs at = rxj_uses(c, copy.axes);
    rxj_expr *at_column = rxj_add(c, rxj_mul(c, at.at[outer.count - 1], width), RXJ_LAST(at));
    rxj_map values = {0};
    for (size_t d = 0; d < l.indices.count; d++)
        if (l.indices.at[d]->kind == RXJ_VAR)
            rxj_put(c, &values, l.indices.at[d]->var, at.at[d]);
    rxj_put(c, &values, column, at_column);
    rxj_expr *element = rxj_substitute(c, rxj_hoist_loads(c, e, stage->axes), &values);
    copy.value = rxj_simplify(c, rxj_choose(c, RXJ_IF_THEN_ELSE,
                                            rxj_binary(c, RXJ_LT, at_column, column->extent),
                                            element, rxj_number(c, e->dtype, 0)));
    return rxj_add_producer(p, copy, l.indices);
}

/* Neighbouring columns that share an element, as those of one word do, would each get a copy. */
static bool has_element_for_each_column(const rxj_panel *p, rxj_expr *load) {
    rxj_context *c = p->graph->c;
    rxj_var *column = p->tile->lane_axis;
    return rxj_has_plain_indices(load) && rxj_mentions(load, column) &&
           rxj_stride_of(c, rxj_flat_index(c, load), column);
}

rxj_expr *rxj_pack_loads(const rxj_panel *p, rxj_expr *e) {
    rxj_exprs loads = rxj_distinct_loads(p->graph->c, e);
    RXJ_EACH (load, loads)
        if (has_element_for_each_column(p, load))
            e = rxj_replace_subexpr(p->graph->c, e, load,
                                    rxj_pack_formula(p, load->buffer->name, load));
    return e;
}

void rxj_pack_panel(const rxj_panel *p) {
    rxj_context *c = p->graph->c;
    rxj_stage *stage = &p->node->stage;
    rxj_expr *factor = rxj_panel_operand(p);
    rxj_exprs loads = rxj_distinct_loads(c, factor),
              operands = rxj_copy_exprs(c, stage->term->args);
    RXJ_EACH (load, loads) {
        if (load != rxj_without_casts(factor) && !has_element_for_each_column(p, load))
            continue;
        rxj_expr *packed = rxj_pack_formula(p, load->buffer->name, load);
        operands.at[p->side] = rxj_replace_subexpr(c, operands.at[p->side], load, packed);
        if (load == p->load)
            p->tile->panel = packed->buffer->data;
    }
    stage->term = rxj_with_args(c, stage->term, operands);
}

/* ---- The other factor ---- */

static rxj_expr *widen_loads(rxj_context *c, rxj_expr *e, void *data) {
    const rxj_panel *p = data;
    rxj_expr *load = e->kind == RXJ_CAST ? e->args.at[0] : NULL;
    if (!load || load->kind != RXJ_LOAD)
        return e->kind == RXJ_LOAD ? e : rxj_rewrite_args(c, e, widen_loads, data);
    const rxj_stage *stage = &p->node->stage;
    rxj_vars axes = rxj_concat_axes(c, stage->axes, stage->reduce_axes);
    if (rxj_is_fixed(p->graph, load->buffer) || !rxj_has_plain_indices(load) ||
        rxj_estimate_elements(load->buffer) >
            (double)MOST_UNREAD * rxj_estimate_count(rxj_axes_in(c, axes, load, true)))
        return e;
    const char *name = rxj_format(c, "%s_wide", load->buffer->name);
    rxj_stage wide =
        rxj_new_stage(c, "widen", rxj_new_buffer(c, name, e->dtype, load->buffer->shape));
    wide.value = rxj_cast(c, e->dtype, rxj_load(c, load->buffer, rxj_uses(c, wide.axes)));
    return rxj_at(c, load->loc, rxj_add_producer(p, wide, load->args));
}

void rxj_widen_other_operand(const rxj_panel *p) {
    rxj_context *c = p->graph->c;
    rxj_stage *stage = &p->node->stage;
    rxj_panel other = *p;
    other.is_fixed = false;
    rxj_exprs operands = rxj_copy_exprs(c, stage->term->args);
    operands.at[1 - p->side] = widen_loads(c, rxj_other_operand(p), &other);
    stage->term = rxj_with_args(c, stage->term, operands);
}
