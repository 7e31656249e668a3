/* Picks a stage's scheme, and its variants. */
#include "schedule/cpu/plan.h"

#include "ir/arith.h"
#include "schedule/cpu/packed.h"
#include "schedule/stage/attention.h"
#include "schedule/stage/formula.h"

enum {
    FEW_ROWS_IN_TILE = 4,
    MAX_PARTIAL_RESULTS = 4, /* of a dot product: more hide no more latency */
    PART_ALIGNMENT = 64,     /* of a split reduction, so that only its last part has an edge */
};

static struct rxj_cpu_plan *new_plan(rxj_cpu_scheme scheme, rxj_flat_stage f, rxj_vars axes,
                                     rxj_expr *cycles) {
    return RXJ_NEW(f.c, struct rxj_cpu_plan, scheme, .f = f, .sharing = {axes}, .cycles = cycles);
}

void rxj_share_plan(struct rxj_cpu_plan *plan) {
    plan->sharing = rxj_plan_sharing(plan->f.c, plan->sharing.axes, plan->cycles);
}

struct rxj_cpu_plan *rxj_plan_steps(const rxj_flat_stage *f, rxj_vars axes) {
    return new_plan(RXJ_STEPS, *f, axes, rxj_int(f->c, 0));
}

/* The cost of a step whose size depends on where it is, is that of its estimate. */
void rxj_add_step(struct rxj_cpu_plan *plan, const char *purpose, struct rxj_cpu_plan *step) {
    rxj_context *c = plan->f.c;
    rxj_expr *cycles = rxj_product(c, RXJ_EXPRS(rxj_count_of(c, step->sharing.axes), step->cycles));
    rxj_map at_start = {0};
    RXJ_EACH (axis, plan->sharing.axes)
        rxj_put(c, &at_start, axis, rxj_int(c, 0));
    cycles = rxj_contains(cycles, RXJ_LOAD) ? rxj_int(c, rxj_estimate(cycles))
                                            : rxj_substitute(c, cycles, &at_start);
    plan->cycles = rxj_simplify_index(c, rxj_add(c, plan->cycles, cycles));
    step->purpose = purpose;
    RXJ_PUSH(c, plan->steps, step);
}

/* ---- Nests ---- */

/* Of one element, or one vector of them, whose reduction takes `steps`. */
static rxj_expr *element_cycles(const rxj_flat_stage *f, rxj_expr *steps) {
    rxj_context *c = f->c;
    rxj_expr *finish = rxj_int(c, rxj_cycles(f->stage.value));
    if (!f->stage.term)
        return finish;
    return rxj_add(c, rxj_mul(c, steps, rxj_int(c, rxj_cycles(f->stage.term))), finish);
}

static rxj_expr *step_count(const rxj_flat_stage *f) {
    return rxj_product(f->c, rxj_extents(f->c, f->stage.reduce_axes));
}

struct rxj_cpu_plan *rxj_plan_dot(rxj_flat_stage f, rxj_var *axis, int64_t lanes) {
    rxj_context *c = f.c;
    rxj_expr *steps = rxj_ceil_div(c, step_count(&f), rxj_int(c, lanes));
    struct rxj_cpu_plan *plan = new_plan(RXJ_DOT_LOOPS, f, f.stage.axes,
                                         rxj_add(c, element_cycles(&f, steps), rxj_int(c, lanes)));
    int64_t most = MAX_PARTIAL_RESULTS / (int64_t)f.stage.totals.count;
    plan->tile =
        (rxj_tile){axis, lanes, .rows = 1,
                   .vectors = rxj_max(rxj_min(rxj_estimate(axis->extent) / lanes, most), 1)};
    return plan;
}

static struct rxj_cpu_plan *plan_vectors(rxj_flat_stage f, rxj_tile tile) {
    rxj_context *c = f.c;
    rxj_expr *vectors = rxj_ceil_div(c, tile.lane_axis->extent, rxj_int(c, tile.lanes));
    rxj_strips columns = rxj_strip_mine(c, "vector", "only", vectors, 1);
    rxj_vars outer = rxj_untiled_axes(c, &f.stage, &tile);
    RXJ_PUSH(c, outer, columns.block);
    struct rxj_cpu_plan *plan =
        new_plan(RXJ_VECTOR_LOOPS, f, outer, element_cycles(&f, step_count(&f)));
    plan->tile = tile;
    plan->blocking.columns = columns;
    return plan;
}

struct rxj_cpu_plan *rxj_plan_nest(rxj_flat_stage f) {
    rxj_context *c = f.c;
    rxj_stage *stage = &f.stage;
    rxj_exprs inner_loads = rxj_loads_in(c, stage->term);
    if (inner_loads.count && !rxj_order_matters(stage))
        stage->reduce_axes = rxj_order_by_stride(c, stage->reduce_axes, inner_loads.at[0]);
    stage->reduce_axes = rxj_join_axes(&f, stage->reduce_axes);
    stage->axes = rxj_join_axes(&f, stage->axes);
    int64_t lanes = rxj_lanes_for(f.machine, stage);
    rxj_var *axis = rxj_cheapest_axis(c, stage, f.target, lanes);
    if (!axis)
        return new_plan(RXJ_SCALAR_LOOPS, f, stage->axes, element_cycles(&f, step_count(&f)));
    if (rxj_has_axis(stage->reduce_axes, axis))
        return rxj_plan_dot(f, axis, rxj_fit_lanes(lanes, axis));
    rxj_tile tile = {axis, rxj_fit_lanes(lanes, axis), .rows = 1, .vectors = 1};
    if (stage->term && !rxj_is_plain_reduction(stage))
        return plan_vectors(f, tile);
    if (stage->term)
        rxj_size_tile(f.machine, stage->term->dtype, &tile);
    return rxj_plan_tiles(f, tile);
}

/* ---- Long reductions with few results ---- */

static bool gains_from_split(rxj_scheduler *s, rxj_cpu_plan *whole) {
    const rxj_stage *stage = &whole->f.stage;
    if (!stage->term ||
        rxj_largest(rxj_count_of(s->c, whole->sharing.axes)) * 2 >= RXJ_ENOUGH_BLOCKS ||
        rxj_largest(whole->cycles) < RXJ_ENOUGH_BLOCKS * rxj_cpu_cost.handoff_cycles / 4 ||
        rxj_largest(stage->reduce_axes.at[0]->extent) < RXJ_ENOUGH_BLOCKS)
        return false;
    return (!stage->is_scan && !rxj_order_matters(stage)) ||
           rxj_decline(s->c, &s->declined, "splitting the reduction between cores",
                       "its result depends on its order");
}

/* The parts are the same for any number of threads, and so is the result. */
static struct rxj_cpu_plan *split(rxj_scheduler *s, rxj_cpu_plan *whole) {
    rxj_context *c = s->c;
    const rxj_flat_stage *f = &whole->f;
    rxj_var *outer = f->stage.reduce_axes.at[0],
            *part = rxj_new_axis(c, "part", rxj_int(c, RXJ_ENOUGH_BLOCKS));
    int64_t unit = outer == whole->tile.lane_axis ? PART_ALIGNMENT : 1;
    rxj_expr *size = rxj_mul(
        c, rxj_ceil_div(c, outer->extent, rxj_int(c, unit * RXJ_ENOUGH_BLOCKS)), rxj_int(c, unit));
    rxj_expr *first = rxj_mul(c, rxj_use(c, part), size), *results = rxj_count_of(c, f->stage.axes);
    rxj_var *step = rxj_axis_within(c, outer->name, size, rxj_sub(c, outer->extent, first));
    rxj_expr *result = rxj_linearize(c, rxj_uses(c, f->stage.axes), rxj_extents(c, f->stage.axes));
    rxj_expr *slot = rxj_add(c, rxj_mul(c, rxj_use(c, part), results), result);
    rxj_exprs partials = {0};
    RXJ_EACH (total, f->stage.totals) {
        rxj_buffer *parts =
            rxj_new_scratch(s, "parts", total->dtype, rxj_mul(c, part->extent, results));
        RXJ_PUSH(c, partials, rxj_simplify(c, rxj_load(c, parts, RXJ_EXPRS(slot))));
    }

    rxj_flat_stage summed = *f, joined = *f;
    summed.stage.term =
        rxj_simplify(c, rxj_replace(c, f->stage.term, outer, rxj_add(c, first, rxj_use(c, step))));
    summed.stage.reduce_axes =
        rxj_concat_axes(c, rxj_one_axis(c, step),
                        rxj_axes_without(c, f->stage.reduce_axes, rxj_one_axis(c, outer)));
    summed.stage.value = rxj_from_members(c, rxj_uses(c, f->stage.totals));
    summed.target = rxj_from_members(c, partials);
    joined.stage.term = summed.target;
    joined.stage.reduce_axes = rxj_one_axis(c, part);

    struct rxj_cpu_plan *plan = rxj_plan_steps(f, rxj_one_axis(c, part)),
                        *join = rxj_plan_nest(joined);
    rxj_add_step(plan, "reduce one part", rxj_plan_nest(summed));
    join->purpose = "combine the parts";
    plan->then = join;
    return plan;
}

/* ---- Contractions ---- */

static struct rxj_cpu_plan *plan_winograd(rxj_scheduler *s, rxj_flat_stage f,
                                          const rxj_cpu_layout *layout) {
    rxj_context *c = s->c;
    const rxj_tile *tile = &layout->tile;
    rxj_winograd *w = rxj_copy(c, layout->winograd, sizeof *w);
    w->input = rxj_flatten(s, w->input);
    w->weight = rxj_flatten(s, w->weight);
    rxj_expr *column_tiles =
        rxj_ceil_div(c, tile->lane_axis->extent, rxj_int(c, rxj_tile_width(tile)));
    rxj_blocking blocking = {
        rxj_strip_mine(c, "patch_block", "patch", rxj_row_count(c, tile),
                       w->row_tiles * tile->rows),
        rxj_strip_mine(c, "column_block", "column_tile", column_tiles, w->column_tiles),
        rxj_strip_mine(c, "chunk", "channel", w->channel->extent, w->chunk)};
    rxj_vars outer = rxj_axes_without(c, rxj_untiled_axes(c, &f.stage, tile),
                                      (rxj_vars){w->outputs, RXJ_COUNT(w->outputs), 0});
    RXJ_PUSH(c, outer, blocking.columns.block);
    RXJ_PUSH(c, outer, blocking.rows.block);
    int64_t sums = (int64_t)RXJ_WINOGRAD_POINTS * RXJ_WINOGRAD_POINTS * w->row_tiles * tile->rows *
                   w->column_tiles * tile->vectors;
    struct rxj_cpu_plan *plan = new_plan(RXJ_WINOGRAD_LOOPS, f, outer,
                                         rxj_mul(c, w->channel->extent, rxj_int(c, sums / 2)));
    plan->tile = *tile;
    plan->blocking = blocking;
    plan->winograd = w;
    return plan;
}

/* A few rows would fill only part of a tile, and wait for their weights, so they have variants.
 * Blocks of integers take too long for idle rows to be hidden in that wait, and have one more.
 * Gives the tile that serves `least` rows. */
static rxj_tile tile_for_rows(const rxj_flat_stage *f, rxj_tile tile, int64_t least) {
    int64_t most = rxj_max(rxj_rows_to_stream(&f->stage, &tile), FEW_ROWS_IN_TILE);
    if (!tile.panel || tile.rows == 1 || least > most ||
        (least > 1 && (tile.is_streamed || rxj_panels_in(&tile) == 1)))
        return tile;
    tile.rows = least <= 1 ? 1 : least < FEW_ROWS_IN_TILE && tile.has_blocks ? 2 : FEW_ROWS_IN_TILE;
    tile.most_rows = tile.rows < FEW_ROWS_IN_TILE ? 2 * tile.rows - 1 : most;
    tile.row_axes = tile.rows == 1 ? (rxj_vars){0} : tile.row_axes;
    int64_t vectors = tile.vectors;
    rxj_stream_panels(f->machine, f->stage.term->dtype, &tile);
    /* Decoding takes the registers that fewer rows would leave for more vectors. */
    if (tile.rows == FEW_ROWS_IN_TILE &&
        rxj_without_casts(rxj_panel_factor(&f->stage, &tile))->kind != RXJ_LOAD)
        tile.vectors = rxj_min(tile.vectors, vectors);
    return tile;
}

static struct rxj_cpu_plan *shared_tiles(rxj_flat_stage f, rxj_tile tile) {
    struct rxj_cpu_plan *plan = rxj_plan_tiles(f, tile);
    rxj_share_plan(plan);
    return plan;
}

/* A term that tests the range of its weights, as rxj_use_words makes it. Either arm is right for
 * narrow ones, and only many rows gain from the first. */
static struct rxj_cpu_plan *plan_arms(rxj_flat_stage f, rxj_tile tile) {
    rxj_context *c = f.c;
    if (!tile.dot || f.stage.term->kind != RXJ_IF_THEN_ELSE)
        return shared_tiles(f, tile);
    rxj_expr *const *choice = f.stage.term->args.at;
    f.stage.term = choice[2];
    rxj_tile lower = tile; /* taking a word's planes apart needs registers */
    lower.rows -= tile.rows > FEW_ROWS_IN_TILE;
    struct rxj_cpu_plan *any = shared_tiles(f, lower);
    if (tile.most_rows)
        return any;
    rxj_var *plane = RXJ_LAST(f.stage.reduce_axes);
    f.stage.term = rxj_simplify(c, rxj_replace(c, choice[1], plane, rxj_int(c, 0)));
    f.stage.reduce_axes = rxj_axes_without(c, f.stage.reduce_axes, rxj_one_axis(c, plane));
    tile.dot = tile.dot->for_narrow;
    struct rxj_cpu_plan *narrow = shared_tiles(f, tile);
    narrow->when = choice[0];
    narrow->otherwise = any;
    return narrow;
}

static rxj_cpu_plan *plan_product(rxj_flat_stage f, rxj_tile many) {
    rxj_context *c = f.c;
    rxj_expr *count = rxj_row_count(c, &many);
    int64_t least = rxj_max(rxj_smallest(count), many.least_rows);
    rxj_tile tile = count->kind == RXJ_INT ? many : tile_for_rows(&f, many, least);
    struct rxj_cpu_plan *plan = plan_arms(f, tile);
    if (tile.most_rows && rxj_bounds(count, NULL).high > tile.most_rows) {
        plan->when = rxj_binary(c, RXJ_LE, count, rxj_int(c, tile.most_rows));
        many.least_rows = tile.most_rows + 1;
        plan->otherwise = plan_product(f, many);
    }
    return plan;
}

rxj_cpu_plan *rxj_plan_for_cpu(rxj_scheduler *s, const rxj_stage *stage,
                               const rxj_cpu_layout *layout) {
    if (rxj_is_attention(stage))
        return rxj_plan_attention(s, stage);
    struct rxj_cpu_plan *plan;
    if (rxj_has_statistics(stage)) {
        plan = rxj_plan_rows(s, stage);
    } else if (!layout) {
        plan = rxj_plan_nest(rxj_flatten_stage(s, stage));
        plan = gains_from_split(s, plan) ? split(s, plan) : plan;
    } else if (layout->winograd) {
        plan = plan_winograd(s, rxj_flatten_stage(s, stage), layout);
    } else {
        rxj_flat_stage f = rxj_flatten_stage(s, stage);
        f.stage.reduce_axes = rxj_join_axes(&f, f.stage.reduce_axes);
        return plan_product(f, layout->tile);
    }
    rxj_share_plan(plan);
    return plan;
}

/* ---- Writing in place ---- */

/* Every scheme stores an element once, right after it has worked out its value. */
static bool is_read_only_for_own_element(rxj_context *c, const rxj_stage *stage,
                                         rxj_buffer *input) {
    rxj_stage reduction = *stage;
    reduction.value = rxj_int(c, 0);
    return !rxj_reads(c, rxj_tuple(c, rxj_stage_loads(c, &reduction)), input, NULL) &&
           rxj_reads_in_step(c, stage->value, input, rxj_stage_target(c, stage));
}

rxj_vars rxj_overwritable_on_cpu(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs loads = rxj_stage_loads(c, stage);
    rxj_vars seen = {0}, overwritable = {0};
    RXJ_EACH (load, loads) {
        rxj_buffer *input = load->buffer;
        if (rxj_has_axis(seen, input->data) || !rxj_dtype_equal(input->dtype, stage->out->dtype))
            continue;
        RXJ_PUSH(c, seen, input->data);
        if ((rxj_has_statistics(stage) ? rxj_rows_may_overwrite
                                       : is_read_only_for_own_element)(c, stage, input))
            RXJ_PUSH(c, overwritable, input->data);
    }
    return overwritable;
}
