/* A product of two dequantised tensors is a product of their integers:
 *
 *   y[i, j] = sum((float(a[i, k] - za) * sa) * (float(b[k, j] - zb[j]) * sb[j]))
 * becomes
 *   y[i, j] = float(sum((a[i, k] - za) * (b[k, j] - zb[j]))) * (sa * sb[j])
 *
 * which rounds twice, and not at each step. */
#include "schedule/stage/contraction.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/integers.h"
#include "schedule/stage/rewrites.h"

enum { MAX_MAPS = 8, MIN_DEPTH = 8 };

typedef struct unscaler {
    rxj_graph *graph;
    const rxj_graph_node *reader;
    rxj_map maps; /* by a map's buffer: an rxj_scaled, whose integer is an element of a new map */
} unscaler;

static bool has_only_float32(rxj_expr *e) {
    if (e->kind == RXJ_LOAD || !rxj_is_float(e->dtype))
        return true;
    RXJ_EACH (arg, e->args)
        if (!has_only_float32(arg))
            return false;
    return e->dtype.bits == 32;
}

static rxj_scaled unscale(unscaler *u, rxj_expr *e, int depth);

/* Views and padding stay maps of their own, for inlining to judge. */
static rxj_scaled unscale_map(unscaler *u, const rxj_stage *map, int depth) {
    rxj_context *c = u->graph->c;
    const rxj_scaled *known = rxj_get(&u->maps, map->out);
    if (known)
        return *known;
    rxj_scaled found = unscale(u, map->value, depth + 1);
    if (found.integer) {
        rxj_stage steps = *map;
        steps.out = rxj_new_buffer(c, map->out->name, RXJ_INT16, map->out->shape);
        steps.value = rxj_cast(c, RXJ_INT16, found.integer);
        found.integer = rxj_stage_target(c, &rxj_add_part(u->graph, steps, u->reader)->stage);
    }
    rxj_put(c, &u->maps, map->out, rxj_copy(c, &found, sizeof found));
    return found;
}

static rxj_scaled unscale(unscaler *u, rxj_expr *e, int depth) {
    rxj_context *c = u->graph->c;
    const rxj_graph_node *node = rxj_definer_of(u->graph, e);
    rxj_expr *const *args = e->args.at;
    rxj_scaled found = {0};
    if (node && !node->stage.term && depth < MAX_MAPS) {
        found = unscale_map(u, &node->stage, depth);
        return found.integer ? (rxj_scaled){rxj_load(c, found.integer->buffer, e->args), NULL,
                                            rxj_instantiate(c, &node->stage, found.scale, e)}
                             : found;
    }
    if (e->kind == RXJ_IF_THEN_ELSE && args[2]->kind == RXJ_FLOAT && args[2]->real == 0) {
        found = unscale(u, args[1], depth);
        if (found.integer)
            found.integer = rxj_choose(c, RXJ_IF_THEN_ELSE, args[0], found.integer,
                                       rxj_number(c, found.integer->dtype, 0));
        return found;
    }
    if (e->kind == RXJ_MUL && has_only_float32(rxj_expand_maps(u->graph, e)))
        found = rxj_read_scaled(u->graph, e);
    bool has_bytes = found.integer && !found.zero &&
                     rxj_zero_point_for(u->graph, found.integer, (rxj_interval){0, UINT8_MAX});
    rxj_interval range = has_bytes ? rxj_integer_range(u->graph, found.integer) : (rxj_interval){0};
    return has_bytes && range.low >= INT16_MIN && range.high <= INT16_MAX ? found : (rxj_scaled){0};
}

/* A depthwise convolution, or one over a few colours, is faster in floats. */
static bool is_deep(rxj_context *c, const rxj_stage *stage) {
    rxj_contraction product = rxj_analyse_contraction(c, stage);
    for (size_t side = 0; side < 2; side++) {
        rxj_expr *load = product.operands[side].load;
        if (!load || (rxj_has_window(c, stage, load) && !product.operands[1 - side].axes.count))
            return false;
    }
    RXJ_EACH (axis, stage->reduce_axes)
        if (rxj_estimate(axis->extent) >= MIN_DEPTH)
            return true;
    return false;
}

static void factor_out(unscaler *u, rxj_graph_node *node) {
    rxj_context *c = u->graph->c;
    rxj_stage *stage = &node->stage;
    rxj_expr *term = rxj_number(c, RXJ_INT32, 1), *scale = NULL;
    double most = (double)rxj_largest(rxj_count_of(c, stage->reduce_axes));
    RXJ_EACH (factor, stage->term->args) {
        rxj_scaled found = unscale(u, factor, 0);
        if (!found.integer || rxj_axes_in(c, stage->reduce_axes, found.scale, true).count ||
            !rxj_needs_no_guard(c, found.scale))
            return;
        rxj_interval range = rxj_integer_range(u->graph, found.integer);
        most *= (double)rxj_max(-range.low, range.high);
        term = rxj_mul(c, term, rxj_cast(c, RXJ_INT32, found.integer));
        scale = scale ? rxj_mul(c, scale, found.scale) : found.scale;
    }
    if (most > INT32_MAX) {
        rxj_decline(c, &node->declined, "summing integers", "their sum might overflow 32 bits");
        return;
    }
    rxj_change_sum(c, stage, term);
    rxj_expr *total = rxj_use(c, stage->totals.at[0]);
    stage->value = rxj_replace_subexpr(c, stage->value, rxj_cast(c, RXJ_FLOAT32, total),
                                       rxj_mul(c, rxj_cast(c, RXJ_FLOAT32, total), scale));
}

void rxj_factor_out_scales(rxj_graph *graph) {
    unscaler u = {graph};
    rxj_graph_nodes given = graph->nodes;
    graph->nodes = (rxj_graph_nodes){0};
    RXJ_EACH (node, given) {
        u.reader = node;
        if (rxj_is_contraction(&node->stage) && !node->reads_mutable &&
            rxj_dtype_equal(node->stage.term->dtype, RXJ_FLOAT32) &&
            is_deep(graph->c, &node->stage))
            factor_out(&u, node);
        RXJ_PUSH(graph->c, graph->nodes, node);
    }
    rxj_connect(graph);
}
