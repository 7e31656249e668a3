/* The loops of a stage whose lanes run along a spatial axis:
 *
 *   for each other axis, block of rows, and tile of columns:       shared between cores
 *       for each tile of rows in the block:
 *           sums[rows][vectors] = identity                          in registers
 *           for each reduce axis: sums += term
 *           out = value(sums)
 *
 * A map is the case without sums. All row axes count as one, and rows past the last repeat it, so
 * rows have no edge case. Columns past the last whole tile are masked. */
#include "codegen/schedule/flat_stage.h"
#include "codegen/schedule/loops.h"
#include "codegen/schedule/tile.h"
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"

enum { MAX_UNROLLED_STEPS = 7, MAX_UNROLLED_TERMS = 96, ENOUGH_TILES = 16 };

/* One tile: where it starts, and how wide it is. */
typedef struct tiler {
    const rxj_flat_stage *f;
    rxj_context *c;
    rxj_tile tile;
    rxj_expr *row_count, *first_row, *first_column;
    rxj_var *lane;
    bool is_edge;
    rxj_exprs rows; /* the index of each */
    rxj_buffer *sums;
} tiler;

/* `e` in one row and one vector of the tile. */
static rxj_expr *place(const tiler *t, rxj_expr *e, rxj_expr *row, int64_t vector) {
    rxj_context *c = t->c;
    rxj_map values = {0};
    rxj_exprs digits = rxj_delinearize(c, row, rxj_extents(c, t->tile.row_axes));
    for (size_t i = 0; i < digits.count; i++)
        rxj_put(c, &values, t->tile.row_axes.at[i], digits.at[i]);
    rxj_expr *offset = rxj_add(c, rxj_int(c, vector * t->tile.lanes), rxj_use(c, t->lane));
    rxj_put(c, &values, t->tile.lane_axis, rxj_add(c, t->first_column, offset));
    return rxj_simplify(c, rxj_substitute(c, e, &values));
}

static rxj_lanes lanes_of(const tiler *t, int64_t vector) {
    rxj_context *c = t->c;
    rxj_var *axis = t->tile.lane_axis;
    rxj_expr *is_inside = rxj_binary(c, RXJ_LT, rxj_use(c, axis), axis->extent);
    return (rxj_lanes){t->lane, t->is_edge ? place(t, is_inside, rxj_int(c, 0), vector) : NULL};
}

/* A condition in `e` that is the same all over a tile of one row, as that of padding is. */
static rxj_expr *uniform_choice(const tiler *t, rxj_expr *e) {
    if (e->kind == RXJ_IF_THEN_ELSE) {
        rxj_expr *condition = e->args.at[0];
        bool is_uniform = !t->tile.row_axes.count && !rxj_mentions(condition, t->tile.lane_axis);
        return is_uniform ? e : NULL;
    }
    rxj_expr *found = NULL;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = uniform_choice(t, e->args.at[i]);
    return found;
}

static rxj_stmts update_sums(const tiler *t, rxj_expr *term) {
    rxj_stmts updates = {0};
    for (int64_t row = 0; row < t->tile.rows; row++) {
        for (int64_t vector = 0; vector < t->tile.vectors; vector++) {
            rxj_expr *sum = rxj_element(t->c, t->sums, row * t->tile.vectors + vector);
            rxj_expr *placed = place(t, term, t->rows.at[row], vector);
            RXJ_PUSH(t->c, updates,
                     rxj_accumulate(t->f, sum, rxj_vectorize(t->c, placed, lanes_of(t, vector))));
        }
    }
    return updates;
}

/* One step of the reduction, with a uniform condition tested once for the whole tile. */
static rxj_stmts step(const tiler *t, rxj_expr *term) {
    rxj_expr *choice = uniform_choice(t, term);
    if (!choice)
        return update_sums(t, term);
    return rxj_branch(t->c, choice->args.at[0],
                      update_sums(t, rxj_exchange(t->c, term, choice, choice->args.at[1])),
                      update_sums(t, rxj_exchange(t->c, term, choice, choice->args.at[2])));
}

/* A short innermost loop is written out, since its own overhead would show. */
static rxj_stmts reduce(const tiler *t) {
    rxj_context *c = t->c;
    rxj_vars axes = t->f->stage.reduce_axes;
    rxj_var *inner = RXJ_LAST(axes);
    rxj_expr *term = t->f->stage.term;
    int64_t steps = inner->extent->kind == RXJ_INT ? inner->extent->integer : INT64_MAX;
    if (steps > MAX_UNROLLED_STEPS || steps * t->tile.rows * t->tile.vectors > MAX_UNROLLED_TERMS)
        return rxj_serial_nest(c, axes, step(t, term));
    rxj_stmts body = {0};
    for (int64_t i = 0; i < steps; i++)
        rxj_push_all(c, &body,
                     step(t, rxj_simplify(c, rxj_replace(c, term, inner, rxj_int(c, i)))));
    axes.count--;
    return rxj_serial_nest(c, axes, body);
}

/* Writes one row, whose totals start at `first_total` of `totals`. */
static rxj_stmts write_row(const tiler *t, rxj_expr *row, rxj_buffer *totals,
                           rxj_expr *first_total) {
    rxj_context *c = t->c;
    const rxj_stage *stage = &t->f->stage;
    rxj_stmts stores = {0};
    for (int64_t vector = 0; vector < t->tile.vectors; vector++) {
        rxj_lanes lanes = lanes_of(t, vector);
        lanes.total = stage->total;
        if (totals)
            lanes.totals =
                rxj_load(c, totals, RXJ_EXPRS(rxj_add(c, first_total, rxj_int(c, vector))));
        RXJ_PUSH(c, stores,
                 rxj_store(c, rxj_vectorize(c, place(t, t->f->target, row, vector), lanes),
                           rxj_vectorize(c, place(t, stage->value, row, vector), lanes)));
    }
    return stores;
}

/* The epilogue is a loop over the rows, so that its code is there once. Registers cannot be
 * indexed, so it reads a copy of the sums. */
static void write_rows(const tiler *t, rxj_stmts *out) {
    rxj_context *c = t->c;
    int64_t count = t->tile.rows * t->tile.vectors;
    rxj_buffer *totals = rxj_local_array(c, "totals", t->sums->dtype, count, out);
    for (int64_t i = 0; i < count; i++)
        RXJ_PUSH(c, *out, rxj_store(c, rxj_element(c, totals, i), rxj_element(c, t->sums, i)));
    rxj_var *offset = rxj_new_axis(c, "offset", rxj_int(c, t->tile.rows)),
            *row = rxj_new_axis(c, "row", t->row_count);
    rxj_stmts body = rxj_one_stmt(c, rxj_let(c, row, rxj_add(c, t->first_row, rxj_use(c, offset))));
    rxj_push_all(c, &body,
                 write_row(t, rxj_use(c, row), totals,
                           rxj_mul(c, rxj_use(c, offset), rxj_int(c, t->tile.vectors))));
    struct rxj_stmt *loop = rxj_loop_over(c, offset, body);
    loop->extent = rxj_simplify_index(
        c, rxj_binary(c, RXJ_MIN, offset->extent, rxj_sub(c, t->row_count, t->first_row)));
    RXJ_PUSH(c, *out, loop);
}

static rxj_stmts compute_tile(tiler t) {
    rxj_context *c = t.c;
    const rxj_stage *stage = &t.f->stage;
    if (!stage->term)
        return write_row(&t, t.first_row, NULL, NULL);
    rxj_stmts out = {0};
    rxj_expr *last_row = rxj_sub(c, t.row_count, rxj_int(c, 1));
    for (int64_t i = 0; i < t.tile.rows; i++) {
        rxj_var *row = rxj_new_axis(c, "row", t.row_count);
        rxj_expr *index = rxj_binary(c, RXJ_MIN, rxj_add(c, t.first_row, rxj_int(c, i)), last_row);
        if (t.tile.row_axes.count)
            RXJ_PUSH(c, out, rxj_let(c, row, rxj_simplify_index(c, index)));
        RXJ_PUSH(c, t.rows, rxj_use(c, row));
    }
    int64_t count = t.tile.rows * t.tile.vectors;
    t.sums =
        rxj_local_array(c, "sums", rxj_with_lanes(stage->term->dtype, t.tile.lanes), count, &out);
    for (int64_t i = 0; i < count; i++)
        RXJ_PUSH(c, out,
                 rxj_store(c, rxj_element(c, t.sums, i),
                           rxj_identity(c, stage->combiner, stage->term->dtype)));
    rxj_push_all(c, &out, reduce(&t));
    if (t.rows.count == 1)
        rxj_push_all(c, &out, write_row(&t, t.rows.at[0], t.sums, rxj_int(c, 0)));
    else
        write_rows(&t, &out);
    return out;
}

/* The columns from the last whole tile to the end: one narrower tile, if their number is known. */
static rxj_stmts compute_edge(tiler t, rxj_expr *start) {
    rxj_context *c = t.c;
    rxj_expr *lanes = rxj_int(c, t.tile.lanes), *columns = t.tile.lane_axis->extent;
    rxj_expr *count =
        t.tile.vectors == 1
            ? rxj_int(c, 1)
            : rxj_simplify_index(c, rxj_ceil_div(c, rxj_sub(c, columns, start), lanes));
    t.is_edge = true;
    t.first_column = start;
    if (count->kind == RXJ_INT) {
        t.tile.vectors = count->integer;
        return t.tile.vectors > 0 ? compute_tile(t) : (rxj_stmts){0};
    }
    rxj_var *vector = rxj_new_axis(c, "vector", rxj_int(c, t.tile.vectors));
    t.tile.vectors = 1;
    t.first_column = rxj_add(c, start, rxj_mul(c, rxj_use(c, vector), lanes));
    struct rxj_stmt *loop = rxj_loop_over(c, vector, compute_tile(t));
    loop->extent = count;
    return rxj_one_stmt(c, loop);
}

static rxj_stmts compute_columns(tiler t, rxj_var *column_tile) {
    rxj_context *c = t.c;
    rxj_expr *width = rxj_int(c, t.tile.lanes * t.tile.vectors),
             *columns = t.tile.lane_axis->extent;
    rxj_expr *whole = rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_DIV, columns, width));
    rxj_expr *is_whole = rxj_simplify(c, rxj_binary(c, RXJ_LT, rxj_use(c, column_tile), whole));
    t.first_column = rxj_mul(c, rxj_use(c, column_tile), width);
    rxj_stmts none = {0};
    return rxj_branch(c, is_whole, rxj_is_int(is_whole, 0) ? none : compute_tile(t),
                      rxj_is_int(is_whole, 1) ? none : compute_edge(t, rxj_mul(c, whole, width)));
}

/* How many tiles of rows are run against one tile of columns before the next. The block's rows stay
 * in the second-level cache while the panel streams past; or in the first, if the whole panel fits
 * the second. */
static int64_t tiles_per_block(const tiler *t, double other_tiles) {
    const rxj_machine *machine = t->f->machine;
    const rxj_stage *stage = &t->f->stage;
    double element = (double)rxj_dtype_bytes(stage->term->dtype),
           rows = rxj_estimate_count(t->tile.row_axes);
    double row_bytes = rxj_estimate_count(stage->reduce_axes) * element;
    bool panel_fits = row_bytes * (double)rxj_estimate(t->tile.lane_axis->extent) <=
                      (double)machine->l2_bytes / 2;
    rxj_exprs loads = rxj_loads_in(t->c, stage->term);
    RXJ_EACH (load, loads) { /* the rows of a sliding window share their data */
        rxj_expr *size = load->buffer->shape.at[0];
        if (!rxj_mentions(load, t->tile.lane_axis) && size->kind == RXJ_INT &&
            t->row_count->kind == RXJ_INT && (double)size->integer * element / rows < row_bytes)
            row_bytes = (double)size->integer * element / rows + 1;
    }
    double room = (double)(panel_fits ? machine->l1_bytes : machine->l2_bytes) / 2;
    int64_t per_block = rxj_max((int64_t)(room / row_bytes) / t->tile.rows, 1);
    int64_t tiles = (rxj_estimate(t->row_count) + t->tile.rows - 1) / t->tile.rows;
    int64_t blocks =
        rxj_max((tiles + per_block - 1) / per_block, (int64_t)((double)ENOUGH_TILES / other_tiles));
    return t->row_count->kind == RXJ_INT || blocks > 1 ? (tiles + blocks - 1) / blocks : per_block;
}

static rxj_expr *tile_cycles(const tiler *t) {
    rxj_context *c = t->c;
    const rxj_stage *stage = &t->f->stage;
    int64_t count = t->tile.rows * t->tile.vectors;
    rxj_expr *finish = rxj_int(c, count * (rxj_cycles(stage->value) + 1));
    if (!stage->term)
        return finish;
    rxj_expr *step_cycles =
        rxj_int(c, t->tile.rows > 1 ? count / 2 : count * rxj_cycles(stage->term));
    return rxj_add(c, rxj_mul(c, rxj_product(c, rxj_extents(c, stage->reduce_axes)), step_cycles),
                   finish);
}

rxj_stmts rxj_tiled_loops(const rxj_flat_stage *f) {
    rxj_context *c = f->c;
    rxj_tile tile = f->stage.tile;
    tiler t = {f, c, tile, rxj_product(c, rxj_extents(c, tile.row_axes)), rxj_int(c, 0)};
    t.lane = rxj_new_axis(c, "lane", rxj_int(c, tile.lanes));
    rxj_vars outer = {0};
    RXJ_EACH (axis, f->stage.axes)
        if (axis != tile.lane_axis && rxj_index_of(tile.row_axes, axis) == tile.row_axes.count)
            RXJ_PUSH(c, outer, axis);
    rxj_expr *column_tiles =
        rxj_ceil_div(c, tile.lane_axis->extent, rxj_int(c, tile.lanes * tile.vectors));
    rxj_var *column_tile = rxj_new_axis(c, "column_tile", rxj_simplify_index(c, column_tiles));
    if (!tile.row_axes.count) {
        RXJ_PUSH(c, outer, column_tile);
        return rxj_parallel_nest(c, outer, compute_columns(t, column_tile), tile_cycles(&t));
    }
    rxj_expr *per_block =
        rxj_int(c, tiles_per_block(&t, rxj_estimate_count(outer) *
                                           (double)rxj_estimate(column_tile->extent)));
    rxj_expr *row_tiles = rxj_ceil_div(c, t.row_count, rxj_int(c, tile.rows));
    rxj_var *block =
        rxj_new_axis(c, "row_block", rxj_simplify_index(c, rxj_ceil_div(c, row_tiles, per_block)));
    rxj_var *row_tile = rxj_new_axis(c, "row_tile", per_block);
    rxj_expr *first_tile = rxj_mul(c, rxj_use(c, block), per_block);
    t.first_row = rxj_mul(c, rxj_add(c, first_tile, rxj_use(c, row_tile)), rxj_int(c, tile.rows));
    struct rxj_stmt *loop = rxj_loop_over(c, row_tile, compute_columns(t, column_tile));
    loop->extent =
        rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, per_block, rxj_sub(c, row_tiles, first_tile)));
    RXJ_PUSH(c, outer, block);
    RXJ_PUSH(c, outer, column_tile);
    return rxj_parallel_nest(c, outer, rxj_one_stmt(c, loop),
                             rxj_mul(c, tile_cycles(&t), per_block));
}
