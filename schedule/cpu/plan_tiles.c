/* Cuts a tiled stage's work into blocks and chunks, for the caches and for the cores. */
#include "ir/arith.h"
#include "schedule/cpu/packed.h"
#include "schedule/cpu/plan.h"
#include "schedule/stage/formula.h"

enum {
    TILES_PER_PANEL = 8,  /* of rows: so many hide the fetch of the next panel from memory */
    TILES_TO_WIDEN = 3,   /* of rows, that must share a panel which is decoded */
    TILES_TO_CONVERT = 8, /* or one that takes a mere cast */
    CAST_CYCLES = 2,
    SHORT_REDUCTION = 160, /* in steps: up to here, the start and the end of a tile show */
};

typedef struct sizes {
    int64_t row_tiles, column_tiles; /* in one block */
    int64_t steps; /* of the outermost reduce axis in one chunk; 0 if the reduction stays whole */
    bool widens;
} sizes;

typedef struct problem {
    const rxj_flat_stage *f;
    const rxj_stage *stage;
    const rxj_tile *tile;
    bool has_known_rows;
    int64_t row_tiles, column_tiles, element;
    double others; /* how often the whole of it is repeated, at least */
} problem;

/* The bytes that one row reads. The rows of a sliding window share theirs. */
static double row_bytes(const problem *p) {
    double elements = rxj_estimate_count(p->stage->reduce_axes),
           rows = rxj_estimate_count(p->tile->row_axes);
    rxj_exprs loads = rxj_loads_in(p->f->c, rxj_tile_product(p->stage, p->tile));
    RXJ_EACH (load, loads) {
        rxj_expr *size = load->buffer->shape.at[0];
        if (rxj_axes_in(p->f->c, p->tile->row_axes, load, true).count && size->kind == RXJ_INT &&
            p->has_known_rows && (double)size->integer / rows < elements)
            elements = (double)size->integer / rows + 1;
    }
    return elements * (double)p->element;
}

/* Symbolic rows may be far fewer than their bound, so they get small blocks if the cores need them.
 */
static int64_t rows_in_block(const problem *p, int64_t most, int64_t column_blocks) {
    double wanted = (double)RXJ_ENOUGH_BLOCKS / (p->others * (double)column_blocks);
    if (p->has_known_rows)
        return rxj_balanced_block_size(p->row_tiles, most, wanted);
    return wanted >= 2
               ? rxj_balanced_block_size(p->row_tiles, rxj_min(most, TILES_PER_PANEL), wanted)
               : rxj_max(rxj_min(most, p->row_tiles), 1);
}

/* The block's rows stay in the second-level cache while the panels stream past; or in the first,
 * if all the panels fit the second. */
static int64_t tiles_that_fit(const problem *p, bool *panels_fit) {
    const rxj_machine *machine = p->f->machine;
    double panels = rxj_estimate_count(p->stage->reduce_axes) * (double)p->element *
                    (double)rxj_estimate(p->tile->lane_axis->extent);
    *panels_fit = panels <= (double)machine->l2_bytes / 2;
    double room = (double)(*panels_fit ? machine->l1_bytes : machine->l2_bytes) / 2;
    return (int64_t)(room / row_bytes(p)) / p->tile->rows;
}

/* A chunk of one panel fills the first-level cache, and the block's share of the other factor half
 * of the second. No steps if the reduction cannot be cut so. */
static sizes in_chunks(const problem *p, bool widens) {
    const rxj_machine *machine = p->f->machine;
    rxj_tile tile = *p->tile;
    rxj_vars axes = p->stage->reduce_axes;
    rxj_expr *inner = rxj_product(p->f->c, rxj_exprs_from(rxj_extents(p->f->c, axes), 1));
    int64_t panel_room = rxj_min(machine->l1_bytes, RXJ_MAX_BLOCK_BYTES / 4),
            depth = panel_room / (rxj_tile_width(&tile) * p->element);
    if (inner->kind != RXJ_INT || inner->integer < 1 || inner->integer > depth)
        return (sizes){0};
    sizes b = {.steps = depth / inner->integer, .widens = widens};
    if (axes.at[0]->extent->kind == RXJ_INT)
        b.steps = rxj_balanced_block_size(rxj_estimate(axes.at[0]->extent), b.steps, 1);
    int64_t tiles =
        (RXJ_MAX_BLOCK_BYTES - panel_room) / (tile.rows * rxj_tile_width(&tile) * p->element);
    int64_t rows = machine->l2_bytes / 2 / (b.steps * inner->integer * p->element * tile.rows);
    rows = rxj_min(rxj_min(rows + 1, (int64_t)3 * TILES_PER_PANEL), tiles);
    b.row_tiles = p->has_known_rows ? rxj_balanced_block_size(p->row_tiles, rows, 1) : rows;
    double row_blocks = p->has_known_rows ? (double)rxj_divide_up(p->row_tiles, b.row_tiles) : 1;
    b.column_tiles =
        rxj_balanced_block_size(p->column_tiles, tiles / b.row_tiles,
                                (double)RXJ_ENOUGH_BLOCKS / 2 / (p->others * row_blocks));
    return b;
}

/* How many tiles of rows must share a panel for widening it to pay; 0 if none do. */
static int64_t tiles_to_widen(const rxj_stage *stage, const rxj_tile *tile) {
    rxj_expr *factor = rxj_panel_factor(stage, tile);
    if (!factor || factor->kind == RXJ_LOAD || tile->dot)
        return 0;
    return rxj_cycles(factor) > CAST_CYCLES ? TILES_TO_WIDEN : TILES_TO_CONVERT;
}

int64_t rxj_rows_to_stream(const rxj_stage *stage, const rxj_tile *tile) {
    int64_t tiles = tiles_to_widen(stage, tile);
    return tiles ? (tiles - 1) * tile->rows : RXJ_FEW_ROWS;
}

static sizes choose_sizes(const rxj_flat_stage *f, const rxj_tile *tile) {
    rxj_context *c = f->c;
    const rxj_stage *stage = &f->stage;
    if (!tile->row_axes.count)
        return (sizes){1, 1};
    if (tile->most_rows)
        return (sizes){rxj_divide_up(tile->most_rows, tile->rows), 1};
    rxj_expr *rows = rxj_row_count(c, tile), *factor = rxj_panel_factor(stage, tile);
    problem p = {f,
                 stage,
                 tile,
                 rows->kind == RXJ_INT,
                 rxj_divide_up(rxj_estimate(rows), tile->rows),
                 rxj_divide_up(rxj_estimate(tile->lane_axis->extent), rxj_tile_width(tile)),
                 rxj_dtype_bytes(stage->term->dtype),
                 (double)rxj_smallest(rxj_count_of(c, rxj_untiled_axes(c, stage, tile)))};
    bool panels_fit = false;
    int64_t fit = tiles_that_fit(&p, &panels_fit);
    int64_t sharers = tiles_to_widen(stage, tile);
    bool widens = sharers && p.row_tiles >= sharers;
    bool is_deep = factor && !panels_fit && fit < rxj_min(p.row_tiles, TILES_PER_PANEL);
    sizes chunked = widens || is_deep ? in_chunks(&p, widens) : (sizes){0};
    return chunked.steps ? chunked : (sizes){rows_in_block(&p, fit, p.column_tiles), 1};
}

static rxj_expr *tile_cycles(rxj_context *c, const rxj_stage *stage, const rxj_tile *tile) {
    int64_t count = tile->rows * tile->vectors;
    rxj_expr *finish = rxj_int(c, count * (rxj_cycles(stage->value) + 1));
    if (!stage->term)
        return finish;
    rxj_expr *step_cycles =
        rxj_int(c, tile->rows > 1 ? count / 2 : count * rxj_cycles(rxj_tile_product(stage, tile)));
    return rxj_add(c, rxj_mul(c, rxj_product(c, rxj_extents(c, stage->reduce_axes)), step_cycles),
                   finish);
}

/* The blocks of a symbolic count are made even when it is known, or the last could be one tile that
 * fetches every panel for itself. Returns their size. */
static rxj_expr *even_out(rxj_context *c, rxj_strips *rows) {
    rxj_expr *most = rows->member->extent;
    if (rows->count->kind == RXJ_INT || rxj_is_int(most, 1))
        return most;
    rxj_expr *blocks = rxj_binary(c, RXJ_MAX, rows->block->extent, rxj_int(c, 1));
    rxj_expr *size = rxj_simplify_index(c, rxj_ceil_div(c, rows->count, blocks));
    rows->first = rxj_mul(c, rxj_use(c, rows->block), size);
    rows->index = rxj_add(c, rows->first, rxj_use(c, rows->member));
    rows->count = rxj_binary(c, RXJ_MIN, rows->count, rxj_add(c, rows->first, size));
    return size;
}

/* There is always a chunk, so that the result is written. */
static rxj_blocking cut_up(const rxj_flat_stage *f, const rxj_tile *tile, sizes size) {
    rxj_context *c = f->c;
    rxj_expr *row_tiles = rxj_ceil_div(c, rxj_row_count(c, tile), rxj_int(c, tile->rows));
    rxj_expr *column_tiles =
        rxj_ceil_div(c, tile->lane_axis->extent, rxj_int(c, rxj_tile_width(tile)));
    rxj_blocking b = {
        rxj_strip_mine(c, "row_block", "row_tile", row_tiles, size.row_tiles),
        rxj_strip_mine(c, "column_block", "column_tile", column_tiles, size.column_tiles),
        .widens = size.widens};
    b.tiles_in_block = even_out(c, &b.rows);
    if (size.steps) {
        rxj_var *outer = f->stage.reduce_axes.at[0];
        rxj_expr *count = rxj_binary(c, RXJ_MAX, outer->extent, rxj_int(c, 1));
        b.steps = rxj_strip_mine(c, "chunk", outer->name, rxj_simplify_index(c, count), size.steps);
    }
    return b;
}

/* A step of a narrow panel is less than a cache line, so a run of steps shares its prefetches. */
static void cut_into_bursts(rxj_flat_stage *f, const rxj_tile *tile) {
    rxj_context *c = f->c;
    rxj_stage *stage = &f->stage;
    if (!tile->panel || tile->rows == 1 || tile->panel_width > tile->lanes)
        return;
    rxj_vars axes = rxj_axes_in(c, stage->reduce_axes, rxj_panel_load(stage, tile), true);
    if (!axes.count)
        return;
    rxj_var *whole = RXJ_LAST(axes);
    int64_t steps = whole->extent->kind == RXJ_INT ? whole->extent->integer : 0;
    if (steps <= RXJ_BURST_STEPS || steps % RXJ_BURST_STEPS)
        return;
    rxj_vars parts = rxj_one_axis(c, rxj_new_axis(c, "burst", rxj_int(c, steps / RXJ_BURST_STEPS)));
    RXJ_PUSH(c, parts, rxj_new_axis(c, whole->name, rxj_int(c, RXJ_BURST_STEPS)));
    rxj_expr *step = rxj_linearize(c, rxj_uses(c, parts), rxj_extents(c, parts));
    stage->term = rxj_simplify(c, rxj_replace(c, stage->term, whole, step));
    stage->reduce_axes = rxj_with_axis_replaced(c, stage->reduce_axes, whole, parts);
}

/* Several rows would share the product of a weight and its scale, and lack registers. */
struct rxj_cpu_plan *rxj_plan_tiles(rxj_flat_stage f, rxj_tile tile) {
    rxj_context *c = f.c;
    cut_into_bursts(&f, &tile);
    sizes size = choose_sizes(&f, &tile);
    struct rxj_cpu_plan *plan = RXJ_NEW(c, struct rxj_cpu_plan, RXJ_TILED_LOOPS, .f = f,
                                        .tile = tile, .blocking = cut_up(&f, &tile, size),
                                        .scales_once = tile.panel && !tile.dot && tile.rows == 1 &&
                                                       rxj_find_scale(c, &f.stage).scale);
    plan->moves_last_tile = tile.rows > 1 && rxj_max(rxj_bounds(rxj_row_count(c, &tile), NULL).low,
                                                     tile.least_rows) >= tile.rows;
    plan->rolls_epilogue =
        f.stage.term && tile.rows == 1 && tile.vectors > 2 && rxj_is_costly(f.stage.value);
    plan->unrolls_epilogue = f.stage.term && !size.steps && !rxj_is_costly(f.stage.value) &&
                             rxj_estimate_count(f.stage.reduce_axes) <= (double)SHORT_REDUCTION;
    rxj_vars outer = rxj_untiled_axes(c, &f.stage, &tile);
    if (tile.row_axes.count)
        RXJ_PUSH(c, outer, plan->blocking.rows.block);
    RXJ_PUSH(c, outer, plan->blocking.columns.block);
    plan->sharing.axes = outer;
    plan->cycles =
        rxj_mul(c, tile_cycles(c, &f.stage, &tile), rxj_int(c, size.row_tiles * size.column_tiles));
    return plan;
}
