#include "schedule/cpu/register_tile.h"

#include "ir/arith.h"
#include "ir/walk.h"

static rxj_expr *first_column_of(const rxj_placed_tile *t, rxj_expr *vector) {
    rxj_context *c = t->f->c;
    rxj_expr *start = t->first_column;
    if (t->spacing) {
        rxj_expr *in_panel = rxj_int(c, t->tile.panel_width / t->tile.lanes);
        start = rxj_add(c, start,
                        rxj_mul(c, rxj_binary(c, RXJ_FLOOR_DIV, vector, in_panel), t->spacing));
        vector = rxj_binary(c, RXJ_FLOOR_MOD, vector, in_panel);
    }
    return rxj_add(c, start, rxj_mul(c, vector, rxj_int(c, t->tile.lanes)));
}

rxj_placed_tile rxj_narrow_tile(rxj_placed_tile t, rxj_expr *vector) {
    rxj_context *c = t.f->c;
    t.first_column = first_column_of(&t, vector);
    t.spacing = NULL;
    t.tile.vectors = 1;
    if (t.totals)
        t.totals =
            rxj_load(c, t.totals->buffer, RXJ_EXPRS(rxj_add(c, t.totals->args.at[0], vector)));
    return t;
}

/* The values of the tile's axes in one vector. */
static rxj_map place(const rxj_placed_tile *t, rxj_expr *row, int64_t vector, rxj_lanes *lanes) {
    rxj_context *c = t->f->c;
    *lanes = (rxj_lanes){rxj_new_axis(c, "lane", rxj_int(c, t->tile.lanes))};
    rxj_expr *column = rxj_add(c, first_column_of(t, rxj_int(c, vector)), rxj_use(c, lanes->lane));
    if (t->is_edge)
        lanes->mask = rxj_simplify(c, rxj_binary(c, RXJ_LT, column, t->tile.lane_axis->extent));
    rxj_map values = {0};
    rxj_exprs digits = rxj_delinearize(c, row, rxj_extents(c, t->tile.row_axes));
    for (size_t i = 0; i < digits.count; i++)
        rxj_put(c, &values, t->tile.row_axes.at[i], digits.at[i]);
    rxj_put(c, &values, t->tile.lane_axis, column);
    return values;
}

rxj_expr *rxj_in_vector(const rxj_placed_tile *t, rxj_expr *e, rxj_expr *row, int64_t vector,
                        rxj_expr *totals) {
    rxj_context *c = t->f->c;
    rxj_lanes lanes;
    rxj_map values = place(t, row, vector, &lanes);
    if (totals) {
        lanes.totals = t->f->stage.totals;
        lanes.partial = (rxj_exprs){&totals, 1, 0};
    }
    return rxj_vectorize(c, rxj_simplify(c, rxj_substitute(c, e, &values)), lanes);
}

rxj_flat_stage rxj_stage_in_vector(const rxj_placed_tile *t, rxj_expr *row, int64_t vector,
                                   rxj_lanes *lanes) {
    rxj_map values = place(t, row, vector, lanes);
    return rxj_substitute_in_flat(t->f, &values);
}

rxj_expr *rxj_any_not_finite(rxj_context *c, rxj_exprs vectors) {
    rxj_expr *sum = NULL;
    RXJ_EACH (vector, vectors)
        sum = sum ? rxj_add(c, sum, vector) : vector;
    rxj_expr *is_nan =
        rxj_apply(c, rxj_find_intrinsic("T.isnan"), RXJ_EXPRS(rxj_mul(c, sum, rxj_int(c, 0))));
    return rxj_apply(c, rxj_find_intrinsic("T.lanes_max"), RXJ_EXPRS(is_nan));
}

rxj_stmt *rxj_will_load(rxj_context *c, rxj_expr *element) {
    rxj_exprs args = RXJ_EXPRS(rxj_simplify(c, element));
    return RXJ_STMT(c, RXJ_EVALUATE,
                    .value = rxj_apply(c, rxj_find_intrinsic("T.will_load"), args));
}

/* The innermost steps, if they are few, share one burst of prefetches. Leaves the other axes. */
static int64_t take_burst(rxj_vars *axes) {
    int64_t steps = 1;
    for (; axes->count > 1; axes->count--) {
        rxj_expr *extent = RXJ_LAST(*axes)->extent;
        if (extent->kind != RXJ_INT || extent->integer > RXJ_BURST_STEPS / steps)
            break;
        steps *= rxj_max(extent->integer, 1);
    }
    return steps;
}

/* Those past the end of the panels are harmless. */
rxj_exprs rxj_panel_prefetches(const rxj_placed_tile *t, rxj_buffer *panel, rxj_expr *start,
                               rxj_vars axes, rxj_var *sharer, rxj_expr *sharers, rxj_stmts *out) {
    rxj_context *c = t->f->c;
    const rxj_tile *tile = &t->plan->tile;
    int64_t fewest = sharer->extent->integer;
    if (tile->least_rows)
        fewest = rxj_min(fewest, rxj_divide_up(tile->least_rows, tile->rows));
    int64_t width = tile->panel_width * take_burst(&axes),
            line = RXJ_CACHE_LINE / rxj_dtype_bytes(panel->dtype),
            most = rxj_round_up(rxj_divide_up(width, fewest), line);
    rxj_expr *even =
        rxj_ceil_div(c, rxj_int(c, width), rxj_binary(c, RXJ_MAX, sharers, rxj_int(c, 1)));
    rxj_expr *stride = rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, even, rxj_int(c, most)));
    if (stride->kind != RXJ_INT) {
        rxj_var *named = rxj_new_var(c, "stride", RXJ_INT64);
        RXJ_PUSH(c, *out, rxj_let(c, named, stride));
        stride = rxj_use(c, named);
    }
    rxj_exprs extents = rxj_extents(c, axes), elements = {0};
    rxj_expr *share = rxj_mul(c, rxj_product(c, extents), stride);
    rxj_var *ahead = rxj_new_var(c, "ahead", RXJ_INT64);
    RXJ_PUSH(
        c, *out,
        rxj_let(c, ahead,
                rxj_simplify_index(c, rxj_add(c, start, rxj_mul(c, rxj_use(c, sharer), share)))));
    rxj_expr *step = rxj_mul(c, rxj_linearize(c, rxj_uses(c, axes), extents), stride);
    for (int64_t at = 0; at < most; at += line)
        RXJ_PUSH(
            c, elements,
            rxj_load(c, panel,
                     RXJ_EXPRS(rxj_add(c, rxj_add(c, rxj_use(c, ahead), step), rxj_int(c, at)))));
    return elements;
}

rxj_expr *rxj_tile_total(const rxj_placed_tile *t, rxj_expr *row, int64_t vector) {
    rxj_context *c = t->f->c;
    rxj_expr *offset =
        rxj_add(c, rxj_mul(c, row, rxj_int(c, t->plan->tile.vectors)), rxj_int(c, vector));
    return rxj_load(c, t->totals->buffer,
                    RXJ_EXPRS(rxj_simplify_index(c, rxj_add(c, t->totals->args.at[0], offset))));
}

rxj_expr *rxj_first_summed_row(const rxj_placed_tile *t) {
    rxj_context *c = t->f->c;
    rxj_expr *highest = rxj_sub(c, rxj_row_count(c, &t->tile), rxj_int(c, t->tile.rows));
    if (!t->plan->moves_last_tile)
        return t->first_row;
    return rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, t->first_row, highest));
}

/* ---- Edges ---- */

/* The columns from the last whole tile to the end: one narrower tile, if their number is known. */
static rxj_stmts edge(rxj_placed_tile t, rxj_expr *start, rxj_tile_emitter *emit,
                      const void *data) {
    rxj_context *c = t.f->c;
    rxj_expr *lanes = rxj_int(c, t.tile.lanes), *columns = t.tile.lane_axis->extent;
    rxj_expr *count =
        t.tile.vectors == 1
            ? rxj_int(c, 1)
            : rxj_simplify_index(c, rxj_ceil_div(c, rxj_sub(c, columns, start), lanes));
    t.is_edge = true;
    t.first_column = start;
    if (count->kind == RXJ_INT) {
        t.tile.vectors = count->integer;
        return t.tile.vectors > 0 ? emit(&t, data) : (rxj_stmts){0};
    }
    rxj_var *vector = rxj_new_axis(c, "vector", rxj_int(c, t.tile.vectors));
    t = rxj_narrow_tile(t, rxj_use(c, vector));
    return rxj_one_stmt(c, rxj_loop_within(c, vector, count, emit(&t, data)));
}

static rxj_expr *whole_tiles(rxj_context *c, const rxj_tile *tile) {
    return rxj_simplify_index(
        c, rxj_binary(c, RXJ_FLOOR_DIV, tile->lane_axis->extent, rxj_int(c, rxj_tile_width(tile))));
}

rxj_expr *rxj_panel_column(rxj_context *c, const rxj_tile *tile, rxj_expr *column_tile,
                           int64_t panel) {
    if (!tile->is_streamed)
        return rxj_add(c, rxj_mul(c, column_tile, rxj_int(c, rxj_tile_width(tile))),
                       rxj_int(c, panel * tile->panel_width));
    rxj_expr *index = rxj_add(c, rxj_mul(c, whole_tiles(c, tile), rxj_int(c, panel)), column_tile);
    return rxj_mul(c, index, rxj_int(c, tile->panel_width));
}

rxj_stmts rxj_emit_column_tile(rxj_placed_tile t, rxj_expr *column_tile, rxj_tile_emitter *emit,
                               const void *data) {
    rxj_context *c = t.f->c;
    rxj_expr *width = rxj_int(c, rxj_tile_width(&t.tile)), *whole = whole_tiles(c, &t.tile);
    rxj_expr *is_whole = rxj_simplify(c, rxj_binary(c, RXJ_LT, column_tile, whole));
    rxj_placed_tile inside = t;
    inside.first_column = rxj_panel_column(c, &t.tile, column_tile, 0);
    inside.spacing = t.tile.is_streamed ? rxj_panel_column(c, &t.tile, rxj_int(c, 0), 1) : NULL;
    rxj_stmts none = {0};
    return rxj_branch(c, is_whole, rxj_is_int(is_whole, 0) ? none : emit(&inside, data),
                      rxj_is_int(is_whole, 1) ? none
                                              : edge(t, rxj_mul(c, whole, width), emit, data));
}
