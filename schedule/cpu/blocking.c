#include "schedule/cpu/blocking.h"

#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/cpu/tile.h"

enum {
    TILES_PER_PANEL = 8, /* of rows: so many hide the fetch of the next panel from memory */
    TILES_TO_WIDEN = 3,
    WIDENING_CYCLES = 2, /* a mere cast costs less, and is repeated */
};

rxj_vars rxj_untiled_axes(rxj_context *c, const rxj_stage *stage) {
    rxj_vars others = {0}, rows = stage->tile.row_axes;
    RXJ_EACH (axis, stage->axes)
        if (axis != stage->tile.lane_axis && rxj_index_of(rows, axis) == rows.count)
            RXJ_PUSH(c, others, axis);
    return others;
}

static rxj_expr *load_of(rxj_expr *e, rxj_var *data) {
    rxj_expr *found = e->kind == RXJ_LOAD && e->buffer->data == data ? e : NULL;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = load_of(e->args.at[i], data);
    return found;
}

rxj_expr *rxj_panel_load(const rxj_flat_stage *f) {
    return f->stage.tile.panel ? load_of(f->stage.term, f->stage.tile.panel) : NULL;
}

rxj_expr *rxj_panel_factor(const rxj_stage *stage) {
    for (size_t i = 0; stage->tile.panel && i < stage->term->args.count; i++)
        if (load_of(stage->term->args.at[i], stage->tile.panel))
            return stage->term->args.at[i];
    return NULL;
}

rxj_exprs rxj_share_of_panel(const rxj_placed_tile *t, rxj_buffer *panel, rxj_expr *start,
                             rxj_vars axes, rxj_var *sharer, rxj_stmts *out) {
    rxj_context *c = t->f->c;
    int64_t stride = rxj_divide_up(rxj_tile_width(&t->f->stage.tile), sharer->extent->integer);
    rxj_exprs extents = rxj_extents(c, axes), elements = {0};
    rxj_expr *share = rxj_mul(c, rxj_product(c, extents), rxj_int(c, stride));
    rxj_var *ahead = rxj_new_var(c, "ahead", RXJ_INT64);
    rxj_expr *own = rxj_add(c, start, rxj_mul(c, rxj_use(c, sharer), share));
    RXJ_PUSH(c, *out,
             rxj_let(c, ahead,
                     rxj_simplify_index(
                         c, rxj_binary(c, RXJ_MIN, own, rxj_sub(c, panel->shape.at[0], share)))));
    rxj_expr *step = rxj_mul(c, rxj_linearize(c, rxj_uses(c, axes), extents), rxj_int(c, stride));
    for (int64_t at = 0; at < stride; at += RXJ_CACHE_LINE / rxj_dtype_bytes(panel->dtype))
        RXJ_PUSH(
            c, elements,
            rxj_load(c, panel,
                     RXJ_EXPRS(rxj_add(c, rxj_add(c, rxj_use(c, ahead), step), rxj_int(c, at)))));
    return elements;
}

/* ---- Sizes ---- */

typedef struct problem {
    const rxj_flat_stage *f;
    const rxj_stage *stage;
    bool has_known_rows;
    int64_t row_tiles, column_tiles, element;
    double others; /* how often the whole of it is repeated */
} problem;

/* The bytes that one row reads. The rows of a sliding window share theirs. */
static double row_bytes(const problem *p) {
    double elements = rxj_estimate_count(p->stage->reduce_axes),
           rows = rxj_estimate_count(p->stage->tile.row_axes);
    rxj_exprs loads = rxj_loads_in(p->f->c, p->stage->term);
    RXJ_EACH (load, loads) {
        rxj_expr *size = load->buffer->shape.at[0];
        if (rxj_axes_in(p->f->c, p->stage->tile.row_axes, load, true).count &&
            size->kind == RXJ_INT && p->has_known_rows && (double)size->integer / rows < elements)
            elements = (double)size->integer / rows + 1;
    }
    return elements * (double)p->element;
}

static int64_t rows_in_block(const problem *p, int64_t most, int64_t column_blocks) {
    double wanted = (double)RXJ_ENOUGH_BLOCKS / (p->others * (double)column_blocks);
    return p->has_known_rows || wanted >= 2 ? rxj_even_blocks(p->row_tiles, most, wanted)
                                            : rxj_max(most, 1);
}

/* The block's rows stay in the second-level cache while the panels stream past; or in the first,
 * if all the panels fit the second. */
static int64_t tiles_that_fit(const problem *p, bool *panels_fit) {
    const rxj_machine *machine = p->f->machine;
    double panels = rxj_estimate_count(p->stage->reduce_axes) * (double)p->element *
                    (double)rxj_estimate(p->stage->tile.lane_axis->extent);
    *panels_fit = panels <= (double)machine->l2_bytes / 2;
    double room = (double)(*panels_fit ? machine->l1_bytes : machine->l2_bytes) / 2;
    return (int64_t)(room / row_bytes(p)) / p->stage->tile.rows;
}

/* A chunk of one panel fills the first-level cache, and the block's share of the other factor half
 * of the second. No steps if the reduction cannot be cut so. */
static rxj_blocking in_chunks(const problem *p, bool widens) {
    const rxj_machine *machine = p->f->machine;
    rxj_tile tile = p->stage->tile;
    rxj_vars axes = p->stage->reduce_axes;
    rxj_expr *inner = rxj_product(p->f->c, rxj_exprs_from(rxj_extents(p->f->c, axes), 1));
    int64_t panel_room = rxj_min(machine->l1_bytes, RXJ_MAX_BLOCK_BYTES / 4),
            depth = panel_room / (rxj_tile_width(&tile) * p->element);
    if (inner->kind != RXJ_INT || inner->integer < 1 || inner->integer > depth)
        return (rxj_blocking){0};
    rxj_blocking b = {.steps = depth / inner->integer, .widens = widens};
    if (axes.at[0]->extent->kind == RXJ_INT)
        b.steps = rxj_even_blocks(rxj_estimate(axes.at[0]->extent), b.steps, 1);
    int64_t tiles =
        (RXJ_MAX_BLOCK_BYTES - panel_room) / (tile.rows * rxj_tile_width(&tile) * p->element);
    int64_t rows = machine->l2_bytes / 2 / (b.steps * inner->integer * p->element * tile.rows);
    rows = rxj_min(rxj_min(rows + 1, (int64_t)3 * TILES_PER_PANEL), tiles);
    b.row_tiles = p->has_known_rows ? rxj_even_blocks(p->row_tiles, rows, 1) : rows;
    double row_blocks = (double)rxj_divide_up(p->row_tiles, b.row_tiles);
    b.column_tiles = rxj_even_blocks(p->column_tiles, tiles / b.row_tiles,
                                     (double)RXJ_ENOUGH_BLOCKS / 2 / (p->others * row_blocks));
    return b;
}

rxj_blocking rxj_choose_blocking(const rxj_flat_stage *f) {
    rxj_context *c = f->c;
    const rxj_stage *stage = &f->stage;
    if (!stage->tile.row_axes.count)
        return (rxj_blocking){1, 1};
    rxj_expr *rows = rxj_row_count(c, &stage->tile), *factor = rxj_panel_factor(stage);
    problem p = {
        f,
        stage,
        rows->kind == RXJ_INT,
        rxj_divide_up(rxj_estimate(rows), stage->tile.rows),
        rxj_divide_up(rxj_estimate(stage->tile.lane_axis->extent), rxj_tile_width(&stage->tile)),
        rxj_dtype_bytes(stage->term->dtype),
        rxj_estimate_count(rxj_untiled_axes(c, stage))};
    bool panels_fit = false;
    int64_t fit = tiles_that_fit(&p, &panels_fit);
    bool widens = factor && rxj_cycles(factor) > WIDENING_CYCLES && p.row_tiles >= TILES_TO_WIDEN;
    bool is_deep = factor && !panels_fit && fit < rxj_min(p.row_tiles, TILES_PER_PANEL);
    rxj_blocking chunked = widens || is_deep ? in_chunks(&p, widens) : (rxj_blocking){0};
    return chunked.steps ? chunked : (rxj_blocking){rows_in_block(&p, fit, p.column_tiles), 1};
}
