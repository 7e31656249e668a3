/* The loops of a stage whose lanes run along a spatial axis:
 *
 *   for each other axis, block of rows and block of columns:       shared between cores
 *       for each chunk of the reduction:
 *           for each tile of columns in the block:
 *               widen its panel                                    if that is costly, and shared
 *               for each tile of rows in the block:
 *                   add the chunk's terms to the tile's totals     while the next panel is fetched
 *                   out = value(totals)                            after the last chunk
 *
 * Most stages need one chunk, and then a block has one tile of columns. A map has no sums. */
#include "ir/arith.h"
#include "schedule/cpu/loops.h"
#include "schedule/cpu/packed.h"
#include "schedule/cpu/register_tile.h"
#include "schedule/stage/formula.h"

typedef struct nest {
    rxj_context *c;
    rxj_cpu_plan *plan;
    rxj_flat_stage f;                /* whose reduction is that of one chunk */
    rxj_strips rows, columns, steps; /* of tiles, of tiles, and of the outermost reduce axis */
    rxj_expr *is_last_chunk;
} nest;

/* Makes the stage's reduction that of one chunk. */
static void cut_reduction(nest *n) {
    rxj_context *c = n->c;
    rxj_stage *stage = &n->f.stage;
    rxj_var *outer = stage->reduce_axes.at[0];
    rxj_expr *left = rxj_sub(c, outer->extent, n->steps.first);
    rxj_var *step = rxj_axis_within(c, outer->name, n->steps.member->extent, left);
    stage->term = rxj_replace(c, stage->term, outer, rxj_add(c, n->steps.first, rxj_use(c, step)));
    stage->reduce_axes.at = (rxj_var **)rxj_copy(c, (void *)stage->reduce_axes.at,
                                                 stage->reduce_axes.count * sizeof step);
    stage->reduce_axes.at[0] = step;
    n->is_last_chunk = rxj_simplify(c, rxj_binary(c, RXJ_LE, left, n->steps.member->extent));
}

/* ---- Panels ---- */

/* Where `load` starts to read for a tile of columns, at a value of the outermost reduce axis. */
static rxj_expr *panel_start(const nest *n, rxj_expr *load, rxj_expr *column_tile,
                             rxj_expr *first_step) {
    rxj_context *c = n->c;
    const rxj_stage *stage = &n->plan->f.stage;
    rxj_map values = {0};
    RXJ_EACH (axis, stage->reduce_axes)
        rxj_put(c, &values, axis, rxj_int(c, 0));
    rxj_put(c, &values, stage->reduce_axes.at[0], first_step);
    rxj_put(c, &values, n->plan->tile.lane_axis,
            rxj_mul(c, column_tile, rxj_int(c, rxj_tile_width(&n->plan->tile))));
    return rxj_simplify_index(c, rxj_substitute(c, load->args.at[0], &values));
}

/* The piece of the panels that the next pass over the block's rows reads. */
static rxj_expr *next_start(const nest *n, rxj_expr *load) {
    rxj_context *c = n->c;
    rxj_expr *one = rxj_int(c, 1), *zero = rxj_int(c, 0);
    rxj_expr *next_column = rxj_add(c, n->columns.index, one);
    if (!n->is_last_chunk)
        return panel_start(n, load, next_column, zero);
    rxj_expr *next_chunk = rxj_add(c, n->steps.first, n->steps.member->extent);
    rxj_expr *after_block =
        rxj_choose(c, RXJ_SELECT, n->is_last_chunk, panel_start(n, load, next_column, zero),
                   panel_start(n, load, n->columns.first, next_chunk));
    rxj_expr *ends_block = rxj_binary(c, RXJ_EQ, rxj_add(c, rxj_use(c, n->columns.member), one),
                                      n->columns.member->extent);
    return rxj_choose(c, RXJ_SELECT, ends_block, after_block,
                      panel_start(n, load, next_column, n->steps.first));
}

/* The elements from one tile of columns to the next. */
static rxj_expr *tile_stride(const nest *n, rxj_expr *load) {
    rxj_expr *zero = rxj_int(n->c, 0);
    return rxj_simplify_index(n->c, rxj_sub(n->c, panel_start(n, load, rxj_int(n->c, 1), zero),
                                            panel_start(n, load, zero, zero)));
}

static bool is_short(rxj_expr *elements, rxj_expr *load, int64_t most_bytes) {
    return elements->kind == RXJ_INT && elements->integer > 0 &&
           elements->integer <= most_bytes / rxj_dtype_bytes(load->dtype);
}

/* The next tile's scales and zero points, which are too few to be fetched as a stream. */
static void fetch_scales(const nest *n, rxj_stmts *out) {
    rxj_context *c = n->c;
    const rxj_tile *tile = &n->plan->tile;
    rxj_exprs loads = rxj_distinct_loads(c, n->plan->f.stage.term);
    RXJ_EACH (load, loads) {
        if (load->buffer->data == tile->panel || !rxj_has_plain_indices(load) ||
            rxj_axes_in(c, tile->row_axes, load, true).count ||
            load->buffer->shape.at[0]->kind != RXJ_INT)
            continue;
        rxj_expr *size = tile_stride(n, load);
        if (!is_short(size, load, n->f.machine->l1_bytes))
            continue;
        rxj_expr *per_line = rxj_int(c, RXJ_CACHE_LINE / rxj_dtype_bytes(load->dtype));
        rxj_var *line = rxj_new_axis(c, "line", rxj_ceil_div(c, size, per_line));
        rxj_expr *next = rxj_add(c, panel_start(n, load, n->columns.index, rxj_int(c, 0)), size);
        rxj_expr *at =
            rxj_binary(c, RXJ_MIN, rxj_add(c, next, rxj_mul(c, rxj_use(c, line), per_line)),
                       rxj_sub(c, load->buffer->shape.at[0], rxj_int(c, 1)));
        RXJ_PUSH(c, *out,
                 rxj_loop_over(
                     c, line,
                     rxj_one_stmt(c, rxj_will_load(c, rxj_load(c, load->buffer, RXJ_EXPRS(at))))));
    }
}

/* A little way into the piece that is being read, of the panel `offset` columns into the tile. A
 * short one would be half read before that helps, so there it is the same place in the next tile.
 */
static rxj_expr *leading_start(const nest *n, rxj_expr *load, int64_t offset) {
    rxj_context *c = n->c;
    const rxj_tile *tile = &n->plan->tile;
    rxj_expr *column = rxj_add(c, rxj_use(c, tile->lane_axis), rxj_int(c, offset));
    load = rxj_replace(c, load, tile->lane_axis, column);
    rxj_expr *step = n->is_last_chunk ? n->steps.first : rxj_int(c, 0);
    rxj_expr *lead = tile_stride(n, load);
    if (rxj_tile_width(tile) == tile->panel_width ||
        !is_short(lead, load, n->f.machine->l2_bytes / 4))
        lead = rxj_int(c, rxj_cpu_cost.lead_bytes / rxj_dtype_bytes(load->dtype));
    return rxj_add(c, panel_start(n, load, n->columns.index, step), lead);
}

/* Each tile of rows fetches its share of the next piece. A lone tile runs ahead of itself, but only
 * if it decodes: plain loads are dense enough to keep the memory busy. */
static void fetch_ahead(const nest *n, rxj_placed_tile *t, rxj_stmts *out) {
    rxj_context *c = n->c;
    rxj_expr *load = rxj_panel_load(&n->plan->f.stage, &n->plan->tile);
    bool is_alone = rxj_is_int(n->rows.member->extent, 1);
    if (!load || (is_alone &&
                  rxj_without_casts(rxj_panel_factor(&n->plan->f.stage, &n->plan->tile)) == load))
        return;
    rxj_vars axes = {0};
    for (size_t i = 0; i < n->f.stage.reduce_axes.count; i++)
        if (rxj_mentions(load, n->plan->f.stage.reduce_axes.at[i]))
            RXJ_PUSH(c, axes, n->f.stage.reduce_axes.at[i]);
    for (int64_t at = 0; at < rxj_tile_width(&t->tile); at += t->tile.panel_width) {
        rxj_expr *start = is_alone ? leading_start(n, load, at) : next_start(n, load);
        rxj_exprs share = rxj_panel_prefetches(t, load->buffer, start, axes, n->rows.member,
                                               n->plan->blocking.tiles_in_block, out);
        RXJ_EACH (element, share)
            RXJ_PUSH(c, t->upcoming, element);
    }
}

/* Works out the panel's factor for one tile of columns, and has the stage read the outcome. */
static rxj_stmts widen_panel(const nest *n, const rxj_placed_tile *t, rxj_flat_stage *reader) {
    rxj_context *c = n->c;
    rxj_stage *stage = &reader->stage;
    rxj_expr *factor = rxj_panel_factor(stage, &n->plan->tile),
             *width = rxj_int(c, rxj_tile_width(&n->plan->tile));
    rxj_exprs extents = rxj_extents(c, stage->reduce_axes);
    extents.at[0] = n->steps.member->extent;
    rxj_stmts out = {0}, body = {0};
    rxj_buffer *wide = rxj_local_array(c, "wide", factor->dtype,
                                       rxj_product(c, extents)->integer * width->integer, &out);
    rxj_expr *step = rxj_linearize(c, rxj_uses(c, stage->reduce_axes), extents);
    rxj_expr *column = rxj_binary(c, RXJ_FLOOR_MOD, rxj_use(c, n->plan->tile.lane_axis), width);
    rxj_expr *element = rxj_load(c, wide, RXJ_EXPRS(rxj_add(c, rxj_mul(c, step, width), column)));
    for (int64_t vector = 0; vector < t->tile.vectors; vector++)
        RXJ_PUSH(c, body,
                 rxj_store(c, rxj_in_vector(t, element, t->first_row, vector, NULL),
                           rxj_in_vector(t, factor, t->first_row, vector, NULL)));
    rxj_push_all(c, &out, rxj_serial_nest(c, stage->reduce_axes, body));
    stage->term = rxj_exchange(c, stage->term, factor, element);
    return out;
}

/* ---- The nest ---- */

/* All the block's rows, for one tile of columns. */
static rxj_stmts down_rows(const rxj_placed_tile *placed, const void *data) {
    const nest *n = data;
    rxj_context *c = n->c;
    rxj_flat_stage f = n->f;
    rxj_placed_tile t = *placed;
    rxj_stmts out = n->plan->blocking.widens ? widen_panel(n, placed, &f) : (rxj_stmts){0},
              body = {0};
    t.f = &f;
    if (t.tile.panel && !n->is_last_chunk)
        fetch_scales(n, &out);
    if (f.stage.term) {
        fetch_ahead(n, &t, &body);
        rxj_push_all(c, &body, rxj_sum_tile(&t));
    }
    rxj_stmts write = rxj_write_tile(&t);
    rxj_push_all(c, &body,
                 n->is_last_chunk ? rxj_branch(c, n->is_last_chunk, write, (rxj_stmts){0}) : write);
    rxj_push_all(c, &out, rxj_loop_over_strip(c, &n->rows, body));
    return out;
}

/* Between chunks, each tile of the block keeps totals of its own. */
static void place_totals(const nest *n, rxj_placed_tile *t, rxj_stmts *out) {
    rxj_context *c = n->c;
    int64_t size = t->tile.rows * t->tile.vectors, tiles = 1;
    rxj_expr *slot = rxj_int(c, 0);
    if (n->is_last_chunk) {
        tiles = n->rows.member->extent->integer * n->columns.member->extent->integer;
        slot = rxj_add(c, rxj_mul(c, rxj_use(c, n->columns.member), n->rows.member->extent),
                       rxj_use(c, n->rows.member));
        t->resumes = rxj_simplify(c, rxj_binary(c, RXJ_GT, n->steps.first, rxj_int(c, 0)));
    }
    rxj_buffer *totals = rxj_local_array(
        c, "totals", rxj_with_lanes(n->f.stage.term->dtype, t->tile.lanes), tiles * size, out);
    t->totals = rxj_load(c, totals, RXJ_EXPRS(rxj_mul(c, slot, rxj_int(c, size))));
}

static rxj_stmts compute_block(const nest *n) {
    rxj_context *c = n->c;
    rxj_placed_tile t =
        rxj_place_tile(n->plan, rxj_mul(c, n->rows.index, rxj_int(c, n->plan->tile.rows)));
    rxj_stmts out = {0};
    if (n->f.stage.term)
        place_totals(n, &t, &out);
    rxj_stmts body = rxj_loop_over_strip(c, &n->columns,
                                         rxj_emit_column_tile(t, n->columns.index, down_rows, n));
    rxj_push_all(c, &out,
                 n->is_last_chunk ? rxj_one_stmt(c, rxj_loop_over(c, n->steps.block, body)) : body);
    return out;
}

rxj_stmts rxj_tiled_loops(rxj_cpu_plan *plan) {
    const rxj_blocking *b = &plan->blocking;
    nest n = {plan->f.c, plan, plan->f, b->rows, b->columns, b->steps};
    if (b->steps.block)
        cut_reduction(&n);
    return compute_block(&n);
}
