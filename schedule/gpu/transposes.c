/* A map that reads along one axis and writes along another. A block takes a square of the two:
 *
 *   tile[down, across] = load          neighbouring threads along the axis that is read
 *   out = value(tile[across, down])    neighbouring threads along the axis that is written
 *
 * The tile's rows are padded by a bank, so that a column meets each bank once. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/gpu/gpu.h"
#include "schedule/gpu/lanes.h"
#include "schedule/lower/loops.h"

enum { SIDE = RXJ_WARP_THREADS, WARPS = 8, SHORTEST_SIDE = 8, MAX_TILES = 4, BANK_BYTES = 4 };

/* One axis of the square: axis = tile * SIDE + offset. */
typedef struct side {
    rxj_var *axis, *tile, *offset;
} side;

typedef struct transposer {
    rxj_context *c;
    side read, written;
    rxj_var *lane, *warp;
    rxj_stmts tiles, fills;
} transposer;

static side side_along(rxj_context *c, rxj_var *axis) {
    rxj_expr *tiles = rxj_simplify_index(c, rxj_ceil_div(c, axis->extent, rxj_int(c, SIDE)));
    return (side){axis, rxj_new_axis(c, "tile", tiles),
                  rxj_new_axis(c, "offset", rxj_int(c, SIDE))};
}

static rxj_expr *tile_for(transposer *t, rxj_expr *load) {
    rxj_context *c = t->c;
    int64_t pitch = SIDE + rxj_max(BANK_BYTES / rxj_dtype_bytes(load->dtype), 1);
    struct rxj_buffer *tile =
        rxj_new_buffer(c, "square", load->dtype, RXJ_EXPRS(rxj_int(c, SIDE * pitch)));
    tile->scope = "shared";
    rxj_expr *row = rxj_mul(c, rxj_use(c, t->written.offset), rxj_int(c, pitch));
    rxj_expr *slot = rxj_load(c, tile, RXJ_EXPRS(rxj_add(c, row, rxj_use(c, t->read.offset))));
    RXJ_PUSH(c, t->tiles, rxj_declare(c, RXJ_ALLOC, tile));
    RXJ_PUSH(c, t->fills, rxj_store(c, slot, load));
    return slot;
}

/* A load in an arm stays there, since it may be out of range elsewhere. */
static rxj_expr *read_through_tiles(rxj_context *c, rxj_expr *e, void *data) {
    transposer *t = data;
    if (e->kind == RXJ_IF_THEN_ELSE)
        return e;
    if (e->kind != RXJ_LOAD)
        return rxj_rewrite_args(c, e, read_through_tiles, t);
    RXJ_EACH (fill, t->fills)
        if (rxj_compare(fill->value, e) == 0)
            return fill->target;
    bool gains = rxj_is_strided(c, e, t->written.axis) && rxj_mentions(e, t->read.axis) &&
                 !rxj_is_strided(c, e, t->read.axis);
    return gains && t->tiles.count < MAX_TILES ? tile_for(t, e) : e;
}

/* Runs `stores` all over the square, with a warp's lanes along `across`. */
static rxj_stmts cover_square(const transposer *t, side across, side down, rxj_stmts stores) {
    rxj_context *c = t->c;
    rxj_var *pass = rxj_new_axis(c, "pass", rxj_int(c, SIDE / WARPS));
    rxj_expr *row = rxj_add(c, rxj_mul(c, rxj_use(c, pass), t->warp->extent), rxj_use(c, t->warp));
    rxj_expr *offsets[] = {rxj_use(c, t->lane), row}, *is_inside = rxj_number(c, RXJ_BOOL, 1);
    side sides[] = {across, down};
    rxj_map places = {0};
    for (size_t i = 0; i < RXJ_COUNT(sides); i++) {
        rxj_expr *index =
            rxj_add(c, rxj_mul(c, rxj_use(c, sides[i].tile), rxj_int(c, SIDE)), offsets[i]);
        rxj_put(c, &places, sides[i].offset, offsets[i]);
        rxj_put(c, &places, sides[i].axis, index);
        is_inside =
            rxj_binary(c, RXJ_AND, is_inside, rxj_binary(c, RXJ_LT, index, sides[i].axis->extent));
    }
    rxj_stmts placed = {0};
    RXJ_EACH (store, stores)
        RXJ_PUSH(c, placed,
                 rxj_store(c, rxj_simplify(c, rxj_substitute(c, store->target, &places)),
                           rxj_simplify(c, rxj_substitute(c, store->value, &places))));
    return rxj_unrolled_nest(c, (rxj_vars){&pass, 1, 0},
                             rxj_branch(c, rxj_simplify(c, is_inside), placed, (rxj_stmts){0}));
}

static rxj_stmts launch_squares(const rxj_flat_stage *f, transposer *t, rxj_expr *value) {
    rxj_context *c = f->c;
    rxj_vars squares = {0};
    RXJ_EACH (axis, f->stage.axes)
        RXJ_PUSH(c, squares,
                 axis == t->read.axis      ? t->read.tile
                 : axis == t->written.axis ? t->written.tile
                                           : axis);
    rxj_var *block = rxj_new_axis(c, "block", rxj_count_of(c, squares));
    rxj_stmts body = cover_square(t, t->read, t->written, t->fills);
    rxj_push_all(
        c, &body,
        cover_square(t, t->written, t->read, rxj_one_stmt(c, rxj_store(c, f->target, value))));
    body = rxj_let_delinearized(c, squares, rxj_use(c, block), body);
    rxj_push_all(c, &t->tiles,
                 rxj_thread_loop(c, RXJ_GRID_DIMS + 1, t->warp,
                                 rxj_thread_loop(c, RXJ_GRID_DIMS, t->lane, body)));
    return rxj_lower_stage(f, rxj_thread_loop(c, 0, block, t->tiles));
}

static bool is_long(rxj_var *axis) {
    return rxj_estimate(axis->extent) >= SHORTEST_SIDE;
}

bool rxj_schedule_transpose(const rxj_flat_stage *f, rxj_stmts *out) {
    rxj_context *c = f->c;
    rxj_vars axes = f->stage.axes;
    for (size_t i = 0; i + 1 < axes.count; i++) {
        if (!is_long(axes.at[i]) || !is_long(RXJ_LAST(axes)))
            continue;
        transposer t = {c, side_along(c, axes.at[i]), side_along(c, RXJ_LAST(axes)),
                        rxj_new_axis(c, "lane", rxj_int(c, SIDE)),
                        rxj_new_axis(c, "warp", rxj_int(c, WARPS))};
        rxj_expr *value = read_through_tiles(c, f->stage.value, &t);
        if (t.tiles.count) {
            *out = launch_squares(f, &t, value);
            return true;
        }
    }
    return false;
}
