/* Many queries lie along the lanes. The maximum and the sum of a row then need no shuffles, and
 * keys and values are only ever broadcast, so any head size fills the vectors. */
#include "schedule/bounds/checks.h"
#include "schedule/cpu/attention_steps.h"
#include "schedule/lower/serial.h"
#include "schedule/stage/formula.h"

enum {
    MAX_KEYS = 132,   /* in a block for many */
    WHOLE_TILES = 12, /* of keys, whether those have 3, 4 or 6 rows */
    MAX_TILE_VECTORS = 4,
};

typedef struct sizes {
    int64_t width; /* queries in a tile */
    int64_t tiles; /* in a task, which share each block of keys */
    int64_t keys;  /* in a block */
    int64_t pitch; /* of a block's values: a line more than they need, to fall into other sets */
    bool copies_keys;
} sizes;

/* For one key and one tile. */
static double tile_cycles(const planner *p, int64_t width) {
    rxj_context *c = p->c;
    rxj_var *slot = rxj_new_axis(c, "query", rxj_int(c, width));
    rxj_tile scores = {slot, p->lanes,
                       .row_axes = one(p, rxj_new_axis(c, "key", rxj_int(c, MAX_KEYS)))},
             sums = {slot, p->lanes, .row_axes = p->a.columns};
    return rxj_size_tile(p->s->machine, p->dtype, &scores) * rxj_estimate_count(p->a.depth) /
               (double)MAX_KEYS +
           rxj_size_tile(p->s->machine, p->dtype, &sums);
}

static bool are_keys_ready(const planner *p) {
    const rxj_attention *a = &p->a;
    return a->key->kind == RXJ_LOAD && a->depth.count == 1 &&
           rxj_is_contiguous(p->c, a->key, a->depth.at[0], rxj_estimate(a->depth.at[0]->extent));
}

/* Up to half the stack goes to a block of keys, and the rest to the tiles. A symbolic number of
 * queries may be small, so its tiles are narrow. */
static sizes choose_sizes(const planner *p, rxj_var *queries, rxj_vars outer) {
    int64_t depth = (int64_t)rxj_estimate_count(p->a.depth),
            columns = (int64_t)rxj_estimate_count(p->a.columns),
            count = rxj_estimate(queries->extent), element = rxj_dtype_bytes(p->dtype),
            room = RXJ_MAX_BLOCK_BYTES / 2 / element,
            most = (queries->extent->kind == RXJ_INT ? MAX_TILE_VECTORS : 2) * p->lanes;
    sizes best = {p->lanes, .pitch = columns + RXJ_CACHE_LINE / element,
                  .copies_keys = !are_keys_ready(p)};
    for (int64_t width = 2 * p->lanes; width <= most && width * (depth + columns) <= room;
         width += p->lanes)
        if ((double)rxj_divide_up(count, width) * tile_cycles(p, width) <
            (double)rxj_divide_up(count, best.width) * tile_cycles(p, best.width))
            best.width = width;
    int64_t for_a_key = (best.copies_keys ? depth : 0) + best.pitch + best.width;
    best.keys = rxj_min(room / for_a_key / WHOLE_TILES * WHOLE_TILES, MAX_KEYS);
    best.keys = rxj_min(best.keys, rxj_bounds(p->a.keys->extent, NULL).high);
    room = 2 * room - best.keys * for_a_key;
    best.tiles = rxj_balanced_block_size(
        rxj_divide_up(count, best.width), room / (best.width * (depth + columns + 3)),
        (double)RXJ_ENOUGH_BLOCKS / (double)rxj_smallest(rxj_count_of(p->c, outer)));
    return best;
}

/* A bound on the size of each batch's keys, which is NaN if a key or a value is not finite. */
static struct rxj_cpu_plan *plan_key_bounds(const planner *p, rxj_expr *bound) {
    rxj_context *c = p->c;
    const rxj_attention *a = &p->a;
    struct rxj_cpu_plan *plan = rxj_plan_steps(&p->whole, a->batch);
    rxj_vars none = {0};
    rxj_add_step(plan, NULL,
                 rxj_plan_nest(rxj_reduction_step(
                     p, none, bound, "maximum", both(p, one(p, a->keys), a->depth),
                     call(p, "T.fabs", rxj_hoist_loads(c, a->key, a->rows)))));
    rxj_flat_stage f =
        rxj_reduction_step(p, none, bound, "sum", both(p, one(p, a->keys), a->columns),
                           rxj_mul(c, rxj_hoist_loads(c, a->value, a->rows), rxj_int(c, 0)));
    f.stage.value = rxj_add(c, bound, f.stage.value);
    rxj_add_step(plan, NULL, rxj_plan_nest(f));
    plan->purpose = "bound the keys";
    rxj_share_plan(plan);
    return plan;
}

/* No product is further from 0 than `reach`, so the two ends tell whether any score can count. */
static rxj_expr *is_hidden(const planner *p, rxj_expr *score, rxj_expr *reach) {
    rxj_context *c = p->c;
    rxj_expr *zero = rxj_number(c, p->dtype, 0), *ends[] = {reach, rxj_sub(c, zero, reach)};
    rxj_expr *hidden = rxj_binary(c, RXJ_EQ, rxj_mul(c, reach, zero), zero);
    for (size_t i = 0; i < RXJ_COUNT(ends); i++)
        hidden = rxj_binary(c, RXJ_AND, hidden,
                            rxj_binary(c, RXJ_LE, rxj_replace(c, score, p->a.product, ends[i]),
                                       rxj_int(c, RXJ_HIDDEN_SCORE)));
    return hidden;
}

static void plan_blocks(const planner *p, struct rxj_cpu_plan *plan, rxj_attention_blocks *b,
                        sizes size, const running *r, rxj_expr *query, rxj_expr *formula) {
    rxj_context *c = p->c;
    const rxj_attention *a = &p->a;
    rxj_expr *most = rxj_int(c, size.keys);
    rxj_var *copied = rxj_axis_within(c, "key", most, rxj_sub(c, a->keys->extent, b->keys.first));
    rxj_expr *index = rxj_add(c, b->keys.first, rxj_use(c, copied));
    rxj_vars head = both(p, one(p, copied), a->depth), row = both(p, one(p, copied), a->columns);
    rxj_expr *source = at(p, a->key, a->keys, index),
             *key = size.copies_keys ? rxj_step_array(p, plan, "keys", head) : source;
    RXJ_PUSH(c, plan->locals, rxj_new_local(c, "values", p->dtype, size.keys * size.pitch));
    rxj_expr *column = rxj_linearize(c, rxj_uses(c, a->columns), rxj_extents(c, a->columns));
    rxj_expr *value = rxj_load(
        c, RXJ_LAST(plan->locals),
        RXJ_EXPRS(rxj_add(c, rxj_mul(c, rxj_use(c, copied), rxj_int(c, size.pitch)), column)));
    struct rxj_cpu_plan *copy = rxj_plan_steps(&p->whole, (rxj_vars){0}),
                        *update = rxj_plan_steps(&p->whole, (rxj_vars){0});
    if (size.copies_keys)
        rxj_add_step(copy, NULL, rxj_plan_nest(rxj_map_step(p, head, key, source)));
    rxj_add_step(copy, NULL,
                 rxj_plan_nest(rxj_map_step(p, row, value, at(p, a->value, a->keys, index))));

    rxj_var *seen = copied;
    if (b->hidden) {
        b->first_seen = rxj_new_axis(c, "first_seen", most);
        b->unseen = rxj_new_axis(c, "unseen", most);
        seen = rxj_new_axis(c, "key", rxj_sub(c, most, rxj_use(c, b->unseen)));
    }
    rxj_expr *place =
        b->hidden ? rxj_add(c, rxj_use(c, b->first_seen), rxj_use(c, seen)) : rxj_use(c, seen);
    rxj_vars all = both(p, one(p, seen), r->rows);
    rxj_expr *score = rxj_step_array(p, update, "scores", all);
    rxj_flat_stage f = rxj_reduction_step(p, all, score, "sum", a->depth,
                                          rxj_mul(c, at(p, key, copied, place), query));
    f.stage.value = at(p, rxj_replace(c, formula, a->product, f.stage.value), a->keys,
                       rxj_add(c, b->keys.first, place));
    rxj_add_step(update, "queries times keys", rxj_tile_step(p, f, r->lane_axis, one(p, seen)));
    f = rxj_add_key_block(p, update, r, seen, score, at(p, value, copied, place));
    rxj_add_step(update, "exponentials times values",
                 rxj_tile_step(p, f, r->lane_axis, a->columns));
    b->copy = copy;
    b->update = update;
}

struct rxj_cpu_plan *rxj_plan_many_queries(const planner *p, rxj_var *queries) {
    rxj_context *c = p->c;
    const rxj_attention *a = &p->a;
    rxj_vars outer = both(p, a->batch, rxj_axes_without(c, a->rows, one(p, queries)));
    sizes size = choose_sizes(p, queries, outer);
    rxj_expr *width = rxj_int(c, size.width);
    rxj_attention_blocks *b =
        RXJ_NEW(c, rxj_attention_blocks,
                rxj_strip_mine(c, "query_block", "tile", rxj_ceil_div(c, queries->extent, width),
                               size.tiles),
                rxj_strip_mine(c, "key_block", "key", a->keys->extent, size.keys),
                .slot = rxj_new_axis(c, "query", width), .key = a->keys, .lanes = p->lanes);
    struct rxj_cpu_plan *plan = rxj_plan_steps(&p->whole, both(p, outer, one(p, b->tiles.block)));
    rxj_expr *first = rxj_mul(c, b->tiles.index, width);
    rxj_expr *index = rxj_binary(c, RXJ_MIN, rxj_add(c, first, rxj_use(c, b->slot)),
                                 rxj_sub(c, queries->extent, rxj_int(c, 1)));
    rxj_vars tile = one(p, b->tiles.member), slot = one(p, b->slot), head = both(p, a->depth, slot);
    running r = {slot, rxj_step_array(p, plan, "top", both(p, tile, slot)),
                 rxj_step_array(p, plan, "weight", both(p, tile, slot)),
                 rxj_step_array(p, plan, "sum", both(p, tile, both(p, a->columns, slot))), b->slot};
    rxj_expr *query = rxj_step_array(p, plan, "queries", both(p, tile, head)),
             *formula = at(p, a->score, queries, index), *bound = NULL;

    struct rxj_cpu_plan *load = rxj_plan_steps(&p->whole, (rxj_vars){0}),
                        *start = rxj_plan_steps(&p->whole, (rxj_vars){0});
    rxj_add_step(load, NULL,
                 rxj_plan_nest(rxj_map_step(p, both(p, slot, a->depth), query,
                                            at(p, a->query, queries, index))));
    rxj_start_rows(p, start, &r);
    if (rxj_may_hide_keys(a)) {
        bound = rxj_step_scratch(p, "key_bound", a->batch);
        rxj_expr *reach = rxj_step_array(p, plan, "reach", both(p, tile, slot));
        rxj_flat_stage f =
            rxj_reduction_step(p, slot, reach, "sum", a->depth, call(p, "T.fabs", query));
        f.stage.value = rxj_mul(c, rxj_mul(c, f.stage.value, bound), rxj_int(c, 2));
        rxj_add_step(load, NULL, rxj_plan_row_step(p, &r, f));
        b->hidden = is_hidden(p, formula, reach);
        b->top = r.top;
    }
    plan_blocks(p, plan, b, size, &r, query, formula);

    rxj_var *real = rxj_axis_within(c, "query", width, rxj_sub(c, queries->extent, first));
    rxj_map values = {0};
    rxj_put(c, &values, queries, rxj_add(c, first, rxj_use(c, real)));
    rxj_put(c, &values, b->slot, rxj_use(c, real));
    rxj_flat_stage result = rxj_finish_rows(p, both(p, one(p, real), a->columns), &r);
    b->load = load;
    b->start = start;
    b->write = rxj_plan_nest(rxj_substitute_in_flat(&result, &values));

    plan->scheme = RXJ_ATTENTION_LOOPS;
    plan->attention = b;
    plan->purpose = "attention with lanes along the queries";
    plan->cycles =
        rxj_mul(c, a->keys->extent, rxj_int(c, size.tiles * (int64_t)tile_cycles(p, size.width)));
    rxj_share_plan(plan);
    if (!bound)
        return plan;
    struct rxj_cpu_plan *bounds = plan_key_bounds(p, bound);
    bounds->then = plan;
    return bounds;
}
