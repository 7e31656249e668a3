/* Finds the convolutions that gain from Winograd's method, and transforms their weights. */
#include "schedule/cpu/winograd.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/stage/formula.h"

#include <math.h>

enum { ALL_POINTS = RXJ_WINOGRAD_POINTS * RXJ_WINOGRAD_POINTS, MAX_CHUNK = 64, MAX_ROW_TILES = 3 };

static const double worthwhile = 0.85;

/* ---- Recognising ---- */

/* The row axis that the other factor sees only as its sum with `tap`; NULL if there is none. */
static rxj_var *slides_with(const rxj_panel *p, rxj_var *tap) {
    rxj_context *c = p->graph->c;
    RXJ_EACH (axis, p->tile->row_axes) {
        rxj_map summed = {0};
        rxj_put(c, &summed, axis, rxj_add(c, rxj_use(c, axis), rxj_use(c, tap)));
        rxj_put(c, &summed, tap, rxj_int(c, 0));
        if (rxj_is_invariant(c, rxj_other_operand(p), &summed))
            return axis;
    }
    return NULL;
}

static bool read_axes(const rxj_panel *p, rxj_winograd *w) {
    rxj_vars axes = rxj_varying(p->graph->c, p->node->stage.reduce_axes);
    size_t found = 0;
    RXJ_EACH (axis, axes) {
        rxj_var *output = rxj_is_int(axis->extent, RXJ_WINOGRAD_TAPS) ? slides_with(p, axis) : NULL;
        if (output && found < 2) {
            w->outputs[found] = output;
            w->taps[found++] = axis;
        } else {
            w->channel = axis;
        }
    }
    return axes.count == 3 && found == 2 && w->outputs[0] != w->outputs[1] &&
           w->channel->extent->kind == RXJ_INT;
}

/* Each element is read only once for each block of columns, so padding needs no copy. */
static rxj_expr *with_padding_inlined(const rxj_panel *p, rxj_expr *e) {
    const rxj_graph_node *producer = e->kind == RXJ_LOAD && rxj_has_plain_indices(e)
                                         ? rxj_get(&p->graph->producers, e->buffer)
                                         : NULL;
    bool inlines = producer && !producer->reads_mutable && !producer->stage.term &&
                   rxj_is_padding(producer->stage.value);
    return inlines ? rxj_instantiate(p->graph->c, &producer->stage, producer->stage.value, e) : e;
}

/* The last patch of an odd extent reaches past the input. */
static void cut_into_patches(const rxj_panel *p, rxj_winograd *w) {
    rxj_context *c = p->graph->c;
    rxj_expr *step = rxj_int(c, RXJ_WINOGRAD_OUTPUTS), *is_inside = rxj_number(c, RXJ_BOOL, 1);
    rxj_map values = {0};
    for (size_t d = 0; d < 2; d++) {
        rxj_expr *extent = w->outputs[d]->extent;
        w->patches[d] =
            rxj_new_axis(c, "patch", rxj_simplify_index(c, rxj_ceil_div(c, extent, step)));
        w->points[d] = rxj_new_axis(c, "point", rxj_int(c, RXJ_WINOGRAD_POINTS));
        rxj_expr *at =
            rxj_add(c, rxj_mul(c, rxj_use(c, w->patches[d]), step), rxj_use(c, w->points[d]));
        rxj_expr *end = rxj_add(c, extent, rxj_int(c, RXJ_WINOGRAD_TAPS - 1));
        is_inside = rxj_binary(c, RXJ_AND, is_inside, rxj_binary(c, RXJ_LT, at, end));
        rxj_put(c, &values, w->outputs[d], at);
        rxj_put(c, &values, w->taps[d], rxj_int(c, 0));
    }
    rxj_expr *element = rxj_substitute(c, rxj_other_operand(p), &values);
    w->input =
        rxj_simplify(c, rxj_choose(c, RXJ_IF_THEN_ELSE, is_inside, with_padding_inlined(p, element),
                                   rxj_number(c, element->dtype, 0)));
}

/* ---- Sizes and costs ---- */

static rxj_tile tile_of_patches(const rxj_panel *p, const rxj_winograd *w) {
    rxj_tile tile = *p->tile;
    tile.row_axes = (rxj_vars){0};
    RXJ_EACH (axis, p->tile->row_axes)
        RXJ_PUSH(p->graph->c, tile.row_axes,
                 axis == w->outputs[0]   ? w->patches[0]
                 : axis == w->outputs[1] ? w->patches[1]
                                         : axis);
    rxj_size_tile(p->graph->machine, RXJ_FLOAT32, &tile);
    return tile;
}

/* A block keeps the points of a chunk of its patches, and those of its sums, on the stack. */
static bool size_blocks(rxj_winograd *w, const rxj_tile *tile) {
    int64_t channels = w->channel->extent->integer, width = rxj_tile_width(tile);
    for (int64_t chunk = tile->lanes; chunk <= rxj_min(channels, MAX_CHUNK); chunk += tile->lanes)
        if (channels % chunk == 0)
            w->chunk = chunk;
    int64_t room = (RXJ_MAX_BLOCK_BYTES / ALL_POINTS - RXJ_CACHE_LINE * (MAX_CHUNK / 8)) /
                   (int64_t)sizeof(float) / tile->rows;
    int64_t row_tiles =
        (int64_t)ceil(fmin(rxj_estimate_count(tile->row_axes), INT32_MAX) / (double)tile->rows);
    w->row_tiles =
        rxj_balanced_block_size(row_tiles, rxj_min(MAX_ROW_TILES, room / (w->chunk + width)), 1);
    w->column_tiles = rxj_balanced_block_size(
        rxj_divide_up(rxj_estimate(tile->lane_axis->extent), width),
        rxj_min(room / w->row_tiles - w->chunk, (int64_t)2 * MAX_CHUNK) / width,
        (double)RXJ_ENOUGH_BLOCKS / 2 / (double)rxj_divide_up(row_tiles, w->row_tiles));
    return w->chunk > 0;
}

/* Both are counted for one vector of weights at one tap or point. */
static bool gains(const rxj_panel *p, const rxj_winograd *w, const rxj_tile *tile) {
    rxj_context *c = p->graph->c;
    double rows = rxj_estimate_count(p->tile->row_axes), patches = rows;
    for (size_t d = 0; d < 2; d++) {
        double extent = (double)rxj_estimate(w->outputs[d]->extent);
        patches *= ceil(extent / (double)RXJ_WINOGRAD_OUTPUTS) / extent;
    }
    double direct = fmax(rows / 2, rxj_cpu_cost.fetch_cycles);
    double products = fmax(patches / 2 * (1 + 4 / (double)w->chunk), rxj_cpu_cost.fetch_cycles);
    double inputs =
        (rxj_cpu_cost.transform_cycles +
         (double)ALL_POINTS * rxj_vector_cycles(c, w->input, w->channel, tile->lanes) / 2) /
        (double)(w->column_tiles * rxj_tile_width(tile));
    double outputs = rxj_cpu_cost.transform_cycles / (double)w->channel->extent->integer;
    return (double)ALL_POINTS * products + patches * (inputs + outputs) <
           worthwhile * (double)(RXJ_WINOGRAD_TAPS * RXJ_WINOGRAD_TAPS) * direct;
}

/* Otherwise they would be transformed on every call. */
static bool stays_hoisted(const rxj_panel *p, const rxj_tile *tile) {
    rxj_vars axes = rxj_axes_in(p->graph->c, p->node->stage.axes, p->load, true);
    RXJ_EACH (axis, axes)
        if (axis->extent->kind != RXJ_INT)
            return false;
    return tile->lane_axis->extent->integer * 2 >= rxj_tile_width(tile);
}

static const char *objection(const rxj_panel *p, rxj_winograd *w, rxj_tile *tile) {
    if (p->graph->machine->forbids_winograd)
        return "relaxjit.winograd is false";
    if (!p->is_fixed || rxj_panel_operand(p) != p->load ||
        !rxj_dtype_equal(p->load->dtype, RXJ_FLOAT32))
        return "it needs plain float32 weights that are bound";
    cut_into_patches(p, w);
    *tile = tile_of_patches(p, w);
    if (!size_blocks(w, tile))
        return "the channels are no whole vectors";
    return stays_hoisted(p, tile) && gains(p, w, tile) ? NULL : "it would gain too little";
}

rxj_winograd *rxj_choose_winograd(const rxj_panel *p) {
    rxj_winograd w = {0};
    rxj_tile tile = {0};
    if (!read_axes(p, &w))
        return NULL;
    const char *why = objection(p, &w, &tile);
    if (why) {
        rxj_decline(p->graph->c, &p->node->declined, "Winograd's method", why);
        return NULL;
    }
    *p->tile = tile;
    return rxj_copy(p->graph->c, &w, sizeof w);
}

/* ---- The weights ---- */

static rxj_expr *equals(rxj_context *c, rxj_var *var, int64_t value) {
    return rxj_binary(c, RXJ_EQ, rxj_use(c, var), rxj_int(c, value));
}

/* g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2 */
static rxj_expr *coefficient(rxj_context *c, rxj_var *point, rxj_var *tap) {
    rxj_expr *is_negative = rxj_binary(c, RXJ_AND, equals(c, point, 2), equals(c, tap, 1));
    rxj_expr *half = rxj_choose(c, RXJ_SELECT, is_negative, rxj_float(c, RXJ_FLOAT32, -0.5),
                                rxj_float(c, RXJ_FLOAT32, 0.5));
    rxj_expr *later = rxj_choose(c, RXJ_SELECT, equals(c, point, 3),
                                 rxj_cast(c, RXJ_FLOAT32, equals(c, tap, 2)), half);
    return rxj_choose(c, RXJ_SELECT, equals(c, point, 0),
                      rxj_cast(c, RXJ_FLOAT32, equals(c, tap, 0)), later);
}

/* The packed panel has the dimensions of its tile, then the reduce axes, then the tile's width.
 * Here the reduce axes become channel // chunk, both points, and channel % chunk. The stage stays
 * the direct sum, which is what outputs that are not finite are worked out by. */
void rxj_use_winograd(const rxj_panel *p, rxj_winograd *w) {
    rxj_context *c = p->graph->c;
    rxj_stage *stage = &p->node->stage;
    rxj_expr *packed = rxj_panel_operand(p), *chunk = rxj_int(c, w->chunk),
             *channel = rxj_use(c, w->channel);
    size_t outer = packed->args.count - 4;
    rxj_exprs shape = rxj_copy_exprs(c, (rxj_exprs){packed->buffer->shape.at, outer, 0}),
              indices = rxj_copy_exprs(c, (rxj_exprs){packed->args.at, outer, 0});
    rxj_expr *const inner[][2] = {
        {rxj_binary(c, RXJ_FLOOR_DIV, w->channel->extent, chunk),
         rxj_binary(c, RXJ_FLOOR_DIV, channel, chunk)},
        {w->points[0]->extent, rxj_use(c, w->points[0])},
        {w->points[1]->extent, rxj_use(c, w->points[1])},
        {chunk, rxj_binary(c, RXJ_FLOOR_MOD, channel, chunk)},
        {RXJ_LAST(packed->buffer->shape), RXJ_LAST(packed->args)},
    };
    for (size_t d = 0; d < RXJ_COUNT(inner); d++) {
        RXJ_PUSH(c, shape, inner[d][0]);
        RXJ_PUSH(c, indices, inner[d][1]);
    }
    rxj_stage points =
        rxj_new_stage(c, "winograd", rxj_new_buffer(c, packed->buffer->name, packed->dtype, shape));
    rxj_var *const *axes = points.axes.at + outer;
    rxj_exprs at = rxj_copy_exprs(c, packed->args);
    for (size_t d = 0; d < outer; d++)
        at.at[d] = rxj_use(c, points.axes.at[d]);
    RXJ_LAST(at) = rxj_use(c, axes[4]);
    rxj_expr *weight =
        rxj_replace(c, rxj_load(c, packed->buffer, at), w->channel,
                    rxj_add(c, rxj_mul(c, rxj_use(c, axes[0]), chunk), rxj_use(c, axes[3])));
    rxj_expr *coefficients =
        rxj_mul(c, coefficient(c, axes[1], w->taps[0]), coefficient(c, axes[2], w->taps[1]));
    rxj_set_reduction(c, &points, rxj_find_reducer("sum"), (rxj_vars){w->taps, 2, 0},
                      rxj_mul(c, coefficients, weight), RXJ_NO_EXPRS);
    w->weight = rxj_add_producer(p, points, indices);
    RXJ_PUSH(c, p->node->also_reads, w->weight);
    rxj_expr *input = rxj_other_operand(p);
    stage->term = rxj_exchange(c, stage->term, input, with_padding_inlined(p, input));
}
