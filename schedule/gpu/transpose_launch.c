/* A map that reads along one axis and writes along another. A block takes a square of the two:
 *
 *   tile[down, across] = load          neighbouring threads along the axis that is read
 *   out = value(tile[across, down])    neighbouring threads along the axis that is written
 *
 * The tile's rows are padded by a bank, so that a column meets each bank once. */
#include "ir/arith.h"
#include "ir/nest.h"
#include "schedule/gpu/indices.h"
#include "schedule/gpu/launch.h"
#include "schedule/lower/loops.h"

enum { SIDE = RXJ_SQUARE_SIDE };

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

static side side_along(rxj_gpu_plan *plan, rxj_var *axis) {
    return (side){axis, plan->grid.at[rxj_index_of(plan->f.stage.axes, axis)],
                  rxj_fixed_axis(plan->f.c, "offset", SIDE)};
}

static void add_tile(transposer *t, rxj_expr *load) {
    rxj_context *c = t->c;
    int64_t pitch = SIDE + rxj_max(RXJ_BANK_BYTES / rxj_dtype_bytes(load->dtype), 1);
    struct rxj_buffer *tile =
        rxj_new_buffer(c, "square", load->dtype, RXJ_EXPRS(rxj_int(c, SIDE * pitch)));
    tile->scope = "shared";
    rxj_expr *row = rxj_mul(c, rxj_use(c, t->written.offset), rxj_int(c, pitch));
    rxj_expr *slot = rxj_load(c, tile, RXJ_EXPRS(rxj_add(c, row, rxj_use(c, t->read.offset))));
    RXJ_PUSH(c, t->tiles, rxj_declare(c, RXJ_ALLOC, tile));
    RXJ_PUSH(c, t->fills, rxj_store(c, slot, load));
}

static rxj_expr *read_through_tiles(rxj_context *c, rxj_expr *e, void *data) {
    transposer *t = data;

    RXJ_EACH (fill, t->fills)
        if (rxj_compare(fill->value, e) == 0)
            return fill->target;
    return rxj_rewrite_args(c, e, read_through_tiles, t);
}

/* Runs `stores` all over the square, with a warp's lanes along `across`. */
static rxj_stmts cover_square(const transposer *t, side across, side down, rxj_stmts stores) {
    rxj_context *c = t->c;
    rxj_var *pass = rxj_fixed_axis(c, "pass", SIDE / t->warp->extent->integer);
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

rxj_stmts rxj_transpose_launch(rxj_gpu_plan *plan) {
    const rxj_flat_stage *f = &plan->f;
    rxj_context *c = f->c;
    transposer t = {c, side_along(plan, plan->transpose.read),
                    side_along(plan, plan->transpose.written), rxj_fixed_axis(c, "lane", SIDE),
                    rxj_fixed_axis(c, "warp", plan->threads / SIDE)};
    RXJ_EACH (load, plan->transpose.loads)
        add_tile(&t, load);
    rxj_stmt *store = rxj_store(c, f->target, read_through_tiles(c, f->stage.value, &t));
    rxj_stmts body = cover_square(&t, t.read, t.written, t.fills);
    rxj_push_all(c, &body, cover_square(&t, t.written, t.read, rxj_one_stmt(c, store)));
    rxj_var *block = rxj_new_axis(c, "block", rxj_count_of(c, plan->grid));
    body = rxj_let_delinearized(c, plan->grid, rxj_use(c, block), body);
    body = rxj_thread_loop(c, RXJ_GRID_DIMS + 1, t.warp,
                           rxj_thread_loop(c, RXJ_GRID_DIMS, t.lane, body));
    rxj_push_all(c, &t.tiles, body);
    return rxj_lower_stage(f, rxj_thread_loop(c, 0, block, t.tiles));
}
