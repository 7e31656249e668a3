/* The loops of a Winograd convolution. The points stay on the thread's stack, so they take nothing
 * from the arena:
 *
 *   for each other axis, block of columns and block of patches:     shared between cores
 *       for each chunk of the channels:
 *           points = transform(patches)
 *           for each tile of columns, point and tile of patches:
 *               totals += points times weights                      a register tile
 *       out = value(transform(totals))                  or the direct sum, if that is not finite
 */
#include "ir/arith.h"
#include "schedule/cpu/loops.h"
#include "schedule/cpu/register_tile.h"

enum {
    SIDE = RXJ_WINOGRAD_POINTS,
    ALL_POINTS = SIDE * SIDE,
    ALL_OUTPUTS = RXJ_WINOGRAD_OUTPUTS * RXJ_WINOGRAD_OUTPUTS,
};

typedef struct nest {
    rxj_context *c;
    rxj_cpu_plan *plan;
    const rxj_winograd *w;
    rxj_strips patches, columns, channels; /* `columns` counts tiles */
    rxj_expr *row_tiles;                   /* in this block */
    rxj_buffer *points, *totals;
    int64_t points_apart, totals_apart; /* from one point to the next */
} nest;

/* ---- The transforms ---- */

/* Replaces the first items of a line of SIDE values, which are `step` apart. */
typedef void transform(rxj_context *c, rxj_expr **line, size_t step);

static void to_points(rxj_context *c, rxj_expr **line, size_t step) {
    rxj_expr *d0 = line[0], *d1 = line[step], *d2 = line[2 * step], *d3 = line[3 * step];
    line[0] = rxj_sub(c, d0, d2);
    line[step] = rxj_add(c, d1, d2);
    line[2 * step] = rxj_sub(c, d2, d1);
    line[3 * step] = rxj_sub(c, d1, d3);
}

static void to_outputs(rxj_context *c, rxj_expr **line, size_t step) {
    rxj_expr *m0 = line[0], *m1 = line[step], *m2 = line[2 * step], *m3 = line[3 * step];
    line[0] = rxj_add(c, rxj_add(c, m0, m1), m2);
    line[step] = rxj_sub(c, rxj_sub(c, m1, m2), m3);
}

static void name_all(rxj_context *c, rxj_expr **values, size_t count, rxj_stmts *out) {
    for (size_t i = 0; i < count; i++) {
        rxj_var *var = rxj_new_var(c, "v", values[i]->dtype);
        RXJ_PUSH(c, *out, rxj_let(c, var, values[i]));
        values[i] = rxj_use(c, var);
    }
}

/* Along the rows, of which `kept` items are left, and then along those columns. */
static void both_ways(rxj_context *c, transform *apply, size_t kept, rxj_expr **square,
                      rxj_stmts *out) {
    for (size_t row = 0; row < SIDE; row++) {
        name_all(c, square + row * SIDE, SIDE, out);
        apply(c, square + row * SIDE, 1);
        name_all(c, square + row * SIDE, kept, out);
    }
    for (size_t column = 0; column < kept; column++)
        apply(c, square + column, SIDE);
}

static rxj_expr *at_point(const nest *n, rxj_expr *e, rxj_expr *point) {
    rxj_context *c = n->c;
    e = rxj_replace(c, e, n->w->points[0], rxj_binary(c, RXJ_FLOOR_DIV, point, rxj_int(c, SIDE)));
    return rxj_replace(c, e, n->w->points[1],
                       rxj_binary(c, RXJ_FLOOR_MOD, point, rxj_int(c, SIDE)));
}

static rxj_expr *point_at(const nest *n, rxj_expr *point, rxj_expr *patch, rxj_expr *channel) {
    rxj_context *c = n->c;
    rxj_expr *row = rxj_add(c, rxj_mul(c, point, rxj_int(c, n->points_apart)),
                            rxj_mul(c, patch, rxj_int(c, n->w->chunk)));
    return rxj_load(c, n->points, RXJ_EXPRS(rxj_add(c, row, channel)));
}

static rxj_expr *total_at(const nest *n, const rxj_placed_tile *t, rxj_expr *point,
                          rxj_expr *patch) {
    rxj_context *c = n->c;
    rxj_expr *offset = rxj_add(c, rxj_mul(c, point, rxj_int(c, n->totals_apart)),
                               rxj_mul(c, patch, rxj_int(c, n->plan->tile.vectors)));
    return rxj_load(c, n->totals,
                    RXJ_EXPRS(rxj_simplify_index(c, rxj_add(c, t->totals->args.at[0], offset))));
}

/* Patches past the last repeat it, to fill the last tile of rows. */
static rxj_stmt *transform_patches(const nest *n) {
    rxj_context *c = n->c;
    const rxj_tile *tile = &n->plan->tile;
    rxj_var *vector = rxj_new_axis(c, "vector", rxj_int(c, n->w->chunk / tile->lanes));
    rxj_lanes lanes = {rxj_new_axis(c, "lane", rxj_int(c, tile->lanes))};
    rxj_expr *channel =
        rxj_add(c, rxj_mul(c, rxj_use(c, vector), lanes.lane->extent), rxj_use(c, lanes.lane));
    rxj_expr *input =
        rxj_replace(c, n->w->input, n->w->channel, rxj_add(c, n->channels.first, channel));
    rxj_expr *square[ALL_POINTS];
    rxj_stmts body = {0};
    for (int64_t i = 0; i < ALL_POINTS; i++)
        square[i] = rxj_vectorize(c, rxj_simplify(c, at_point(n, input, rxj_int(c, i))), lanes);
    both_ways(c, to_points, SIDE, square, &body);
    for (int64_t i = 0; i < ALL_POINTS; i++) {
        rxj_expr *target = point_at(n, rxj_int(c, i), rxj_use(c, n->patches.member), channel);
        RXJ_PUSH(c, body, rxj_store(c, rxj_vectorize(c, target, lanes), square[i]));
    }
    rxj_expr *patch =
        rxj_binary(c, RXJ_MIN, n->patches.index, rxj_sub(c, n->patches.count, rxj_int(c, 1)));
    body = rxj_let_delinearized(c, tile->row_axes, patch,
                                rxj_one_stmt(c, rxj_loop_over(c, vector, body)));
    return rxj_loop_within(c, n->patches.member, rxj_mul(c, n->row_tiles, rxj_int(c, tile->rows)),
                           body);
}

/* The stage at the patch's output number `output`. Gives the condition that there is one. */
static rxj_flat_stage at_output(const nest *n, rxj_expr *output, rxj_expr **exists) {
    rxj_context *c = n->c;
    rxj_expr *side = rxj_int(c, RXJ_WINOGRAD_OUTPUTS);
    rxj_exprs offsets = rxj_delinearize(c, output, RXJ_EXPRS(side, side));
    rxj_map values = {0};
    *exists = rxj_number(c, RXJ_BOOL, 1);
    for (size_t d = 0; d < 2; d++) {
        rxj_expr *at = rxj_add(c, rxj_mul(c, rxj_use(c, n->w->patches[d]), side), offsets.at[d]);
        rxj_expr *is_inside = rxj_simplify(c, rxj_binary(c, RXJ_LT, at, n->w->outputs[d]->extent));
        *exists = rxj_binary(c, RXJ_AND, *exists, is_inside);
        rxj_put(c, &values, n->w->outputs[d], at);
    }
    rxj_flat_stage f = n->plan->f;
    f.target = rxj_substitute(c, f.target, &values);
    f.stage.term = rxj_substitute(c, f.stage.term, &values);
    f.stage.value = rxj_substitute(c, f.stage.value, &values);
    return f;
}

/* The transforms subtract inputs from each other, so they make NaNs of an infinity. */
static rxj_stmts sum_directly(const nest *n, rxj_placed_tile t, rxj_buffer *sums) {
    rxj_context *c = n->c;
    rxj_var *output = rxj_new_axis(c, "output", rxj_int(c, ALL_OUTPUTS));
    rxj_expr *exists = NULL;
    rxj_flat_stage f = at_output(n, rxj_use(c, output), &exists);
    rxj_lanes lanes;
    t.f = &f;
    f = rxj_stage_in_vector(&t, t.first_row, 0, &lanes);
    rxj_stmts body = {0};
    rxj_expr *sum = rxj_reduce_serially(&f, lanes, &body).at[0];
    RXJ_PUSH(c, body, rxj_store(c, rxj_load(c, sums, RXJ_EXPRS(rxj_use(c, output))), sum));
    return rxj_one_stmt(c, rxj_loop_over(c, output, rxj_branch(c, exists, body, (rxj_stmts){0})));
}

/* For one vector of columns at a time, so that the code is there once. */
static rxj_stmts write_outputs(const rxj_placed_tile *placed, const void *data) {
    const nest *n = data;
    rxj_context *c = n->c;
    rxj_var *vector = rxj_new_axis(c, "vector", rxj_int(c, placed->tile.vectors));
    rxj_placed_tile t = rxj_narrow_tile(*placed, rxj_use(c, vector));
    rxj_expr *square[ALL_POINTS];
    rxj_stmts body = {0}, none = {0};
    for (int64_t i = 0; i < ALL_POINTS; i++)
        square[i] = total_at(n, &t, rxj_int(c, i), rxj_use(c, n->patches.member));
    both_ways(c, to_outputs, RXJ_WINOGRAD_OUTPUTS, square, &body);
    rxj_buffer *array = rxj_local_array(c, "outputs", n->totals->dtype, ALL_OUTPUTS, &body);
    rxj_exprs sums = {0};
    for (int64_t i = 0; i < ALL_OUTPUTS; i++) {
        RXJ_PUSH(c, sums, rxj_element(c, array, i));
        RXJ_PUSH(c, body,
                 rxj_store(c, RXJ_LAST(sums),
                           square[i / RXJ_WINOGRAD_OUTPUTS * SIDE + i % RXJ_WINOGRAD_OUTPUTS]));
    }

    t.tile = (rxj_tile){t.tile.lane_axis, t.tile.lanes, .rows = 1, .vectors = 1};
    rxj_push_all(c, &body,
                 rxj_branch(c, rxj_any_not_finite(c, sums), sum_directly(n, t, array), none));
    for (int64_t i = 0; i < ALL_OUTPUTS; i++) {
        rxj_expr *exists = NULL;
        rxj_flat_stage f = at_output(n, rxj_int(c, i), &exists);
        rxj_stmt *store = rxj_store(c, rxj_in_vector(&t, f.target, t.first_row, 0, NULL),
                                    rxj_in_vector(&t, f.stage.value, t.first_row, 0, sums.at[i]));
        rxj_push_all(c, &body, rxj_branch(c, exists, rxj_one_stmt(c, store), none));
    }
    body = rxj_let_delinearized(c, n->plan->tile.row_axes, n->patches.index,
                                rxj_one_stmt(c, rxj_loop_over(c, vector, body)));
    return rxj_loop_over_strip(c, &n->patches, body);
}

/* ---- The products ---- */

/* While one point's weights are used, the next one's are fetched. */
static rxj_stmts multiply(const rxj_placed_tile *placed, const void *data) {
    const nest *n = data;
    rxj_context *c = n->c;
    rxj_var *point = rxj_new_axis(c, "point", rxj_int(c, ALL_POINTS)), *patch = n->patches.member,
            *row_tile = rxj_new_axis(c, "row_tile", rxj_int(c, n->w->row_tiles)),
            *channel = n->channels.member;
    rxj_expr *weight =
        rxj_simplify(c, at_point(n, rxj_replace(c, n->w->weight, n->w->channel, n->channels.index),
                                 rxj_use(c, point)));
    rxj_flat_stage product = n->plan->f;
    product.stage.skips_zeros = false;
    product.stage.term =
        rxj_mul(c, point_at(n, rxj_use(c, point), rxj_use(c, patch), rxj_use(c, channel)), weight);
    product.stage.reduce_axes = (rxj_vars){&channel, 1, 0};
    rxj_placed_tile t = *placed;
    t.f = &product;
    t.tile.row_axes = (rxj_vars){&patch, 1, 0};
    t.first_row = rxj_mul(c, rxj_use(c, row_tile), rxj_int(c, t.tile.rows));
    t.totals = total_at(n, placed, rxj_use(c, point), t.first_row);
    t.resumes = rxj_simplify(c, rxj_binary(c, RXJ_GT, n->channels.first, rxj_int(c, 0)));

    rxj_expr *next = rxj_replace(c, weight->args.at[0], channel, channel->extent);
    next = rxj_replace(c, next, t.tile.lane_axis, t.first_column);
    rxj_stmts body = {0};
    t.upcoming = rxj_panel_prefetches(&t, weight->buffer, next, product.stage.reduce_axes, row_tile,
                                      row_tile->extent, &body);
    rxj_push_all(c, &body, rxj_sum_tile(&t));
    body = rxj_one_stmt(c, rxj_loop_within(c, row_tile, n->row_tiles, body));
    return rxj_one_stmt(c, rxj_loop_over(c, point, body));
}

/* ---- The nest ---- */

static rxj_stmts for_column_tiles(const nest *n, rxj_tile_emitter *emit) {
    rxj_context *c = n->c;
    rxj_expr *first =
        rxj_mul(c, rxj_use(c, n->columns.member), rxj_int(c, ALL_POINTS * n->totals_apart));
    rxj_placed_tile t = rxj_place_tile(n->plan, rxj_int(c, 0));
    t.totals = rxj_load(c, n->totals, RXJ_EXPRS(first));
    return rxj_loop_over_strip(c, &n->columns, rxj_emit_column_tile(t, n->columns.index, emit, n));
}

/* Points lie a cache line further apart than they need, so that they fall into different sets. */
static rxj_stmts compute_block(nest *n) {
    rxj_context *c = n->c;
    const rxj_tile *tile = &n->plan->tile;
    int64_t patches = n->patches.member->extent->integer,
            line = RXJ_CACHE_LINE / (int64_t)sizeof(float);
    rxj_stmts out = {0}, chunk = {0};
    n->points_apart = patches * n->w->chunk + line;
    n->totals_apart = patches * tile->vectors + rxj_divide_up(line, tile->lanes);
    n->points = rxj_local_array(c, "points", RXJ_FLOAT32, ALL_POINTS * n->points_apart, &out);
    n->totals = rxj_local_array(c, "totals", rxj_with_lanes(RXJ_FLOAT32, tile->lanes),
                                n->w->column_tiles * ALL_POINTS * n->totals_apart, &out);
    n->row_tiles =
        rxj_ceil_div(c, rxj_sub(c, n->patches.count, n->patches.first), rxj_int(c, tile->rows));
    RXJ_PUSH(c, chunk, transform_patches(n));
    rxj_push_all(c, &chunk, for_column_tiles(n, multiply));
    RXJ_PUSH(c, out, rxj_loop_over(c, n->channels.block, chunk));
    rxj_push_all(c, &out, for_column_tiles(n, write_outputs));
    return out;
}

rxj_stmts rxj_winograd_loops(rxj_cpu_plan *plan) {
    const rxj_blocking *b = &plan->blocking;
    nest n = {plan->f.c, plan, plan->winograd, b->rows, b->columns, b->steps};
    return compute_block(&n);
}
