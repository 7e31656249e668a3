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

/* Where `load` starts to read for one panel of a tile of columns, at a value of the outermost
 * reduce axis. */
static rxj_expr *panel_start(const nest *n, rxj_expr *load, rxj_expr *column_tile, int64_t panel,
                             rxj_expr *first_step) {
    rxj_context *c = n->c;
    const rxj_stage *stage = &n->plan->f.stage;
    rxj_map values = {0};
    RXJ_EACH (axis, stage->reduce_axes)
        rxj_put(c, &values, axis, rxj_int(c, 0));
    rxj_put(c, &values, stage->reduce_axes.at[0], first_step);
    rxj_put(c, &values, n->plan->tile.lane_axis,
            rxj_panel_column(c, &n->plan->tile, column_tile, panel));
    return rxj_simplify_index(c, rxj_substitute(c, load->args.at[0], &values));
}

/* The piece that follows a panel's in the next pass over the block's rows. */
static rxj_expr *next_start(const nest *n, rxj_expr *load, int64_t panel) {
    rxj_context *c = n->c;
    rxj_expr *one = rxj_int(c, 1), *zero = rxj_int(c, 0);
    rxj_expr *next_column = rxj_add(c, n->columns.index, one);
    if (!n->is_last_chunk)
        return panel_start(n, load, next_column, panel, zero);
    rxj_expr *next_chunk = rxj_add(c, n->steps.first, n->steps.member->extent);
    rxj_expr *after_block =
        rxj_choose(c, RXJ_SELECT, n->is_last_chunk, panel_start(n, load, next_column, panel, zero),
                   panel_start(n, load, n->columns.first, panel, next_chunk));
    rxj_expr *ends_block = rxj_binary(c, RXJ_EQ, rxj_add(c, rxj_use(c, n->columns.member), one),
                                      n->columns.member->extent);
    return rxj_choose(c, RXJ_SELECT, ends_block, after_block,
                      panel_start(n, load, next_column, panel, n->steps.first));
}

/* The next tile's scales and zero points, which are too few to be fetched as a stream. */
static void fetch_scales(const nest *n, int64_t panel, rxj_stmts *out) {
    rxj_context *c = n->c;
    const rxj_tile *tile = &n->plan->tile;
    rxj_exprs loads = rxj_distinct_loads(c, n->plan->f.stage.term);
    rxj_expr *zero = rxj_int(c, 0);
    RXJ_EACH (load, loads) {
        if (load->buffer->data == tile->panel || !rxj_has_plain_indices(load) ||
            rxj_axes_in(c, tile->row_axes, load, true).count ||
            load->buffer->shape.at[0]->kind != RXJ_INT)
            continue;
        int64_t bytes = rxj_dtype_bytes(load->dtype);
        rxj_expr *size =
            rxj_simplify_index(c, rxj_sub(c, panel_start(n, load, rxj_int(c, 1), 0, zero),
                                          panel_start(n, load, zero, 0, zero)));
        if (size->kind != RXJ_INT || size->integer <= 0 ||
            size->integer > n->f.machine->l1_bytes / bytes)
            continue;
        rxj_expr *per_line = rxj_int(c, RXJ_CACHE_LINE / bytes);
        rxj_var *line = rxj_new_axis(c, "line", rxj_ceil_div(c, size, per_line));
        rxj_expr *at =
            rxj_add(c, next_start(n, load, panel), rxj_mul(c, rxj_use(c, line), per_line));
        RXJ_PUSH(c, *out,
                 rxj_loop_over(
                     c, line,
                     rxj_one_stmt(c, rxj_will_load(c, rxj_load(c, load->buffer, RXJ_EXPRS(at))))));
    }
}

/* Each tile of rows fetches its share of the next pieces. */
static void fetch_ahead(const nest *n, rxj_placed_tile *t, rxj_stmts *out) {
    rxj_context *c = n->c;
    rxj_expr *load = rxj_panel_load(&n->plan->f.stage, &n->plan->tile);
    if (!load)
        return;
    rxj_vars axes = rxj_axes_in(c, n->plan->f.stage.reduce_axes, load, true);
    if (rxj_has_axis(axes, n->plan->f.stage.reduce_axes.at[0]))
        axes.at[0] = n->f.stage.reduce_axes.at[0];
    for (int64_t panel = 0; panel < rxj_panels_in(&t->tile); panel++) {
        rxj_exprs share =
            rxj_panel_prefetches(t, load->buffer, next_start(n, load, panel), axes, n->rows.member,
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
    bool fetches = t.tile.panel && !rxj_is_int(n->rows.member->extent, 1);
    int64_t streams = t.tile.is_streamed ? rxj_panels_in(&t.tile) : 1;
    for (int64_t i = 0; fetches && !n->is_last_chunk && i < streams; i++)
        fetch_scales(n, i, &out);
    if (f.stage.term) {
        if (fetches)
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
