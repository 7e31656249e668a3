/* Attention runs over the keys in blocks, and rescales its sums whenever a row's top score rises.
 * Each step on a block is an ordinary stage over arrays on the stack, with a plan of its own.
 *
 * Many queries lie along the lanes. The maximum and the sum of a row then need no shuffles, and
 * keys and values are only ever broadcast, so any head size fills the vectors. A few queries cannot
 * fill them: their lanes run along the head, and cores take parts of the keys. */
#include "ir/arith.h"
#include "schedule/bounds/checks.h"
#include "schedule/cpu/plan.h"
#include "schedule/lower/serial.h"
#include "schedule/stage/attention.h"
#include "schedule/stage/formula.h"

enum {
    FEW_QUERIES = 8,
    MAX_FEW_ROWS = 32, /* that share one reading of the keys */
    FEW_KEYS = 64,     /* in a block for those, which is read twice and so must stay in the cache */
    MAX_KEYS = 132,    /* in a block for many */
    KEYS_OF_A_PART = 256, /* fewer are not worth combining afterwards */
    WHOLE_TILES = 12,     /* of keys, whether those have 3, 4 or 6 rows */
    MAX_TILE_VECTORS = 4,
    KEYS_AHEAD = 32, /* that are asked for, where a table says where each is */
};

typedef struct planner {
    rxj_context *c;
    rxj_scheduler *s;
    rxj_flat_stage whole;
    rxj_attention a; /* over flat buffers */
    DLDataType dtype;
    int64_t lanes;
} planner;

/* ---- Steps ---- */

/* The element at `axes` of a new array, which has room for their largest extents. */
static rxj_expr *new_array(const planner *p, struct rxj_cpu_plan *owner, const char *name,
                           rxj_vars axes) {
    rxj_context *c = p->c;
    rxj_exprs extents = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, extents, rxj_int(c, rxj_bounds(axis->extent, NULL).high));
    RXJ_PUSH(c, owner->locals, rxj_new_local(c, name, p->dtype, rxj_product(c, extents)->integer));
    return rxj_load(c, RXJ_LAST(owner->locals),
                    RXJ_EXPRS(rxj_linearize(c, rxj_uses(c, axes), extents)));
}

static rxj_expr *new_scratch(const planner *p, const char *name, rxj_vars axes) {
    rxj_context *c = p->c;
    return rxj_load(c, rxj_new_scratch(p->s, name, p->dtype, rxj_count_of(c, axes)),
                    RXJ_EXPRS(rxj_linearize(c, rxj_uses(c, axes), rxj_extents(c, axes))));
}

static rxj_flat_stage map(const planner *p, rxj_vars axes, rxj_expr *target, rxj_expr *value) {
    rxj_stage stage = {p->whole.stage.name,     p->whole.stage.loc, target->buffer,
                       rxj_varying(p->c, axes), target->args,       rxj_simplify(p->c, value)};
    return (rxj_flat_stage){p->c, p->s->machine, stage, rxj_simplify(p->c, target)};
}

/* Its value is its total, until that is changed. */
static rxj_flat_stage reduction(const planner *p, rxj_vars axes, rxj_expr *target,
                                const char *reducer, rxj_vars over, rxj_expr *term) {
    rxj_context *c = p->c;
    rxj_flat_stage f = map(p, axes, target, term);
    rxj_expr *start =
        rxj_is(reducer, "sum") ? rxj_number(c, p->dtype, 0) : p->whole.stage.starts.at[0];
    rxj_set_reduction(c, &f.stage, rxj_find_reducer(reducer), over, f.stage.value,
                      RXJ_EXPRS(start));
    return f;
}

static rxj_expr *call(const planner *p, const char *name, rxj_expr *x) {
    return rxj_apply(p->c, rxj_find_intrinsic(name), RXJ_EXPRS(x));
}

static rxj_expr *at(const planner *p, rxj_expr *e, rxj_var *axis, rxj_expr *index) {
    return axis ? rxj_simplify(p->c, rxj_replace(p->c, e, axis, index)) : e;
}

static rxj_vars both(const planner *p, rxj_vars first, rxj_vars second) {
    return rxj_concat_axes(p->c, first, second);
}

static rxj_vars one(const planner *p, rxj_var *axis) {
    return rxj_one_axis(p->c, axis);
}

static struct rxj_cpu_plan *in_tiles(const planner *p, rxj_flat_stage f, rxj_var *lane_axis,
                                     rxj_vars row_axes) {
    rxj_tile tile = {lane_axis, rxj_fit_lanes(p->lanes, lane_axis),
                     .row_axes = rxj_varying(p->c, row_axes)};
    rxj_size_tile(p->s->machine, p->dtype, &tile);
    return rxj_plan_tiles(f, tile);
}

/* ---- One block of keys ---- */

/* The members of softmax_sum, for the rows of a task. */
typedef struct running {
    rxj_vars rows;
    rxj_expr *top, *weight, *sum;
    rxj_var *lane_axis; /* among the rows, or NULL to leave that to each step */
} running;

static struct rxj_cpu_plan *plan_step(const planner *p, const running *r, rxj_flat_stage f) {
    return r->lane_axis ? in_tiles(p, f, r->lane_axis, (rxj_vars){0}) : rxj_plan_nest(f);
}

static void start_rows(const planner *p, struct rxj_cpu_plan *plan, const running *r) {
    rxj_expr *const *starts = p->whole.stage.starts.at;
    rxj_add_step(plan, NULL, rxj_plan_nest(map(p, r->rows, r->top, starts[0])));
    rxj_add_step(plan, NULL, rxj_plan_nest(map(p, r->rows, r->weight, starts[1])));
    rxj_add_step(plan, NULL,
                 rxj_plan_nest(map(p, both(p, r->rows, p->a.columns), r->sum, starts[2])));
}

/* Turns the scores into exponentials, and returns the stage that adds the block to the sums. A NaN
 * or an infinity among the scores sticks in the top, and from there reaches only the weight. */
static rxj_flat_stage add_block(const planner *p, struct rxj_cpu_plan *plan, const running *r,
                                rxj_var *key, rxj_expr *score, rxj_expr *value) {
    rxj_context *c = p->c;
    rxj_expr *top = new_array(p, plan, "new_top", r->rows),
             *scale = new_array(p, plan, "scale", r->rows);
    rxj_flat_stage f = reduction(p, r->rows, top, "maximum", one(p, key), score);
    f.stage.value =
        rxj_combine(c, f.stage.reducer, RXJ_EXPRS(r->top), RXJ_EXPRS(f.stage.value)).at[0];
    rxj_add_step(plan, NULL, plan_step(p, r, f));
    rxj_expr *shrinks = call(p, "T.decay", rxj_sub(c, r->top, top));
    rxj_add_step(plan, NULL, plan_step(p, r, map(p, r->rows, scale, shrinks)));
    rxj_add_step(plan, NULL, plan_step(p, r, map(p, r->rows, r->top, top)));

    rxj_expr *exponential = call(p, "T.decay", rxj_sub(c, score, top));
    rxj_add_step(plan, "exponentials",
                 plan_step(p, r, map(p, both(p, r->rows, one(p, key)), score, exponential)));
    f = reduction(p, r->rows, r->weight, "sum", one(p, key), score);
    f.stage.value =
        rxj_add(c, rxj_add(c, rxj_mul(c, r->weight, scale), f.stage.value), rxj_sub(c, top, top));
    rxj_add_step(plan, NULL, plan_step(p, r, f));

    f = reduction(p, both(p, r->rows, p->a.columns), r->sum, "sum", one(p, key),
                  rxj_mul(c, value, score));
    f.stage.value = rxj_add(c, rxj_mul(c, r->sum, scale), f.stage.value);
    return f;
}

/* The whole stage's value, for `axes`. */
static rxj_flat_stage finish(const planner *p, rxj_vars axes, const running *r) {
    rxj_expr *members[] = {r->top, r->weight, r->sum}, *value = p->whole.stage.value;
    for (size_t i = 0; i < RXJ_COUNT(members); i++)
        value = rxj_replace(p->c, value, p->whole.stage.totals.at[i], members[i]);
    return map(p, axes, p->whole.target, value);
}

/* ---- A few queries ---- */

static struct rxj_cpu_plan *weigh_values(const planner *p, rxj_flat_stage f, rxj_vars rows) {
    rxj_var *column = p->a.columns.count ? RXJ_LAST(p->a.columns) : NULL;
    bool is_contiguous = column && rxj_vector_cycles(p->c, p->a.value, column, p->lanes) <=
                                       (double)rxj_cycles(p->a.value);
    return is_contiguous ? in_tiles(p, f, column, rows) : rxj_plan_nest(f);
}

/* The load of each key's vector, if a table says where that is; else NULL. The hardware cannot
 * foresee those addresses. */
static rxj_expr *gathered_load(const planner *p, rxj_expr *vector, rxj_vars head) {
    rxj_exprs loads = rxj_loads_in(p->c, vector);
    RXJ_EACH (load, loads)
        if (!rxj_has_plain_indices(load) && head.count &&
            rxj_step_through(p->c, load, RXJ_LAST(head)) == 1)
            return load;
    return NULL;
}

/* A hint does no harm at any address. */
static rxj_expr *without_checks(rxj_context *c, rxj_expr *e, void *unused) {
    e = rxj_rewrite_args(c, e, without_checks, unused);
    return rxj_is_intrinsic(e, RXJ_CHECKED_INDEX) ? e->args.at[0] : e;
}

/* Adds to `e` a hint for each line of the vector at the key `index`, if that is gathered. */
static rxj_expr *with_prefetch(const planner *p, rxj_expr *e, rxj_expr *vector, rxj_vars head,
                               rxj_expr *index) {
    rxj_context *c = p->c;
    rxj_expr *load = gathered_load(p, vector, head);
    if (!load)
        return e;
    rxj_expr *last = rxj_sub(c, p->a.keys->extent, rxj_int(c, 1));
    load = at(p, without_checks(c, load, NULL), p->a.keys, rxj_binary(c, RXJ_MIN, index, last));
    for (int64_t i = 0; i < rxj_count_of(c, head)->integer;
         i += RXJ_CACHE_LINE / rxj_dtype_bytes(load->dtype)) {
        rxj_exprs digits = rxj_delinearize(c, rxj_int(c, i), rxj_extents(c, head));
        rxj_expr *line = load;
        for (size_t d = 0; d < head.count; d++)
            line = at(p, line, head.at[d], digits.at[d]);
        e = rxj_add(c, e, rxj_cast(c, e->dtype, call(p, "T.will_load", line)));
    }
    return e;
}

/* While one key is at work, its value and a later key are on their way. */
static void ask_for_next(const planner *p, struct rxj_cpu_plan *plan, rxj_expr *index) {
    rxj_context *c = p->c;
    rxj_expr *none = rxj_number(c, p->dtype, 0), *ahead = rxj_add(c, index, rxj_int(c, KEYS_AHEAD));
    rxj_expr *hints = with_prefetch(p, with_prefetch(p, none, p->a.key, p->a.depth, ahead),
                                    p->a.value, p->a.columns, index);
    rxj_vars no_axes = {0};
    if (hints != none)
        rxj_add_step(plan, NULL,
                     rxj_plan_nest(map(p, no_axes, new_array(p, plan, "hints", no_axes), hints)));
}

static bool can_share_vectors(const planner *p, rxj_vars rows) {
    rxj_vars depth = p->a.depth;
    int64_t count = (int64_t)rxj_estimate_count(rows);
    return count > 1 && depth.count && RXJ_LAST(depth)->extent->integer % p->lanes == 0 &&
           count * p->lanes * FEW_KEYS * rxj_dtype_bytes(p->dtype) <= RXJ_MAX_BLOCK_BYTES / 2 &&
           rxj_vector_cycles(p->c, p->a.key, RXJ_LAST(depth), p->lanes) <=
               (double)rxj_cycles(p->a.key);
}

/* Rows that share a key take each of its vectors together. Their lanes are added up only once the
 * block is done, so that no key waits for that. */
static void multiply_by_keys(const planner *p, struct rxj_cpu_plan *plan, rxj_vars rows,
                             rxj_var *key, rxj_expr *index, rxj_expr *score, rxj_expr *query) {
    rxj_context *c = p->c;
    rxj_expr *term = rxj_mul(c, query, at(p, p->a.key, p->a.keys, index));
    struct rxj_cpu_plan *each = rxj_plan_steps(&p->whole, one(p, key));
    ask_for_next(p, each, index);
    if (!can_share_vectors(p, rows)) {
        rxj_add_step(each, NULL, rxj_plan_nest(reduction(p, rows, score, "sum", p->a.depth, term)));
        rxj_add_step(plan, "queries times keys", each);
        return;
    }
    rxj_var *depth = RXJ_LAST(p->a.depth), *lane = rxj_new_axis(c, "lane", rxj_int(c, p->lanes)),
            *step = rxj_new_axis(c, "step", rxj_int(c, depth->extent->integer / p->lanes));
    rxj_vars all = both(p, one(p, key), rows);
    rxj_expr *sums = new_array(p, plan, "in_lanes", both(p, all, one(p, lane)));
    term = at(p, term, depth,
              rxj_add(c, rxj_mul(c, rxj_use(c, step), lane->extent), rxj_use(c, lane)));
    rxj_flat_stage f = reduction(p, both(p, rows, one(p, lane)), sums, "sum",
                                 rxj_with_axis_replaced(c, p->a.depth, depth, one(p, step)), term);
    rxj_add_step(each, NULL, in_tiles(p, f, lane, rows));
    rxj_add_step(plan, "queries times keys", each);
    rxj_add_step(plan, NULL,
                 rxj_plan_dot(reduction(p, all, score, "sum", one(p, lane), sums), lane, p->lanes));
}

static struct rxj_cpu_plan *plan_part(const planner *p, const running *r, rxj_expr *query,
                                      rxj_expr *first, rxj_expr *count) {
    rxj_context *c = p->c;
    const rxj_attention *a = &p->a;
    rxj_expr *size = rxj_int(c, FEW_KEYS);
    rxj_var *block = rxj_new_axis(c, "block", rxj_simplify_index(c, rxj_ceil_div(c, count, size)));
    rxj_expr *offset = rxj_mul(c, rxj_use(c, block), size);
    rxj_var *key = rxj_axis_within(c, "key", size, rxj_sub(c, count, offset));
    rxj_expr *index = rxj_add(c, rxj_add(c, first, offset), rxj_use(c, key));
    struct rxj_cpu_plan *plan = rxj_plan_steps(&p->whole, one(p, block));
    rxj_vars all = both(p, r->rows, one(p, key));
    rxj_expr *score = new_array(p, plan, "scores", all);
    multiply_by_keys(p, plan, r->rows, key, index, score, query);
    rxj_expr *formula = at(p, rxj_replace(c, a->score, a->product, score), a->keys, index);
    rxj_add_step(plan, NULL, rxj_plan_nest(map(p, all, score, formula)));
    rxj_flat_stage sums = add_block(p, plan, r, key, score, at(p, a->value, a->keys, index));
    rxj_add_step(plan, "exponentials times values", weigh_values(p, sums, r->rows));
    return plan;
}

static struct rxj_cpu_plan *join_parts(const planner *p, const running *r, rxj_var *part) {
    rxj_flat_stage f = p->whole;
    f.stage.inner = (rxj_stages){0};
    f.stage.reduce_axes = one(p, part);
    f.stage.term = rxj_tuple(p->c, RXJ_EXPRS(r->top, r->weight, r->sum));
    struct rxj_cpu_plan *plan =
        rxj_plan_nest(rxj_is_int(part->extent, 1) ? finish(p, f.stage.axes, r) : f);
    plan->purpose = "combine the parts";
    rxj_share_plan(plan);
    return plan;
}

static struct rxj_cpu_plan *plan_few(const planner *p) {
    rxj_context *c = p->c;
    const rxj_attention *a = &p->a;
    running r = {0};
    RXJ_EACH (axis, a->rows)
        if (axis->extent->kind == RXJ_INT &&
            rxj_estimate_count(r.rows) * (double)axis->extent->integer <= (double)MAX_FEW_ROWS)
            RXJ_PUSH(c, r.rows, axis);
    rxj_vars tasks = both(p, a->batch, rxj_axes_without(c, a->rows, r.rows));
    int64_t parts = rxj_min(rxj_divide_up(RXJ_ENOUGH_BLOCKS, rxj_smallest(rxj_count_of(c, tasks))),
                            rxj_divide_up(rxj_largest(a->keys->extent), KEYS_OF_A_PART));
    rxj_var *part = rxj_new_axis(c, "part", rxj_int(c, parts));
    tasks = both(p, one(p, part), tasks); /* a page has the same keys of each head side by side */
    rxj_expr *size = rxj_mul(c, rxj_ceil_div(c, a->keys->extent, rxj_int(c, parts * FEW_KEYS)),
                             rxj_int(c, FEW_KEYS));
    rxj_expr *first = rxj_simplify_index(c, rxj_mul(c, rxj_use(c, part), size));
    rxj_expr *left = rxj_sub(c, a->keys->extent, first);
    rxj_vars rows = both(p, tasks, r.rows);
    r.top = new_scratch(p, "top", rows);
    r.weight = new_scratch(p, "weight", rows);
    r.sum = new_scratch(p, "sum", both(p, rows, a->columns));

    struct rxj_cpu_plan *plan = rxj_plan_steps(&p->whole, tasks);
    rxj_vars head = both(p, r.rows, a->depth);
    rxj_expr *query = new_array(p, plan, "queries", head);
    rxj_add_step(plan, NULL, rxj_plan_nest(map(p, head, query, a->query)));
    start_rows(p, plan, &r);
    rxj_add_step(
        plan, "blocks of keys",
        plan_part(p, &r, query, first, parts > 1 ? rxj_binary(c, RXJ_MIN, size, left) : left));
    plan->purpose = "attention with lanes along the head";
    rxj_share_plan(plan);
    plan->then = join_parts(p, &r, part);
    return plan;
}

/* ---- Many queries ---- */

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
    rxj_add_step(
        plan, NULL,
        rxj_plan_nest(reduction(p, none, bound, "maximum", both(p, one(p, a->keys), a->depth),
                                call(p, "T.fabs", rxj_hoist_loads(c, a->key, a->rows)))));
    rxj_flat_stage f = reduction(p, none, bound, "sum", both(p, one(p, a->keys), a->columns),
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
             *key = size.copies_keys ? new_array(p, plan, "keys", head) : source;
    RXJ_PUSH(c, plan->locals, rxj_new_local(c, "values", p->dtype, size.keys * size.pitch));
    rxj_expr *column = rxj_linearize(c, rxj_uses(c, a->columns), rxj_extents(c, a->columns));
    rxj_expr *value = rxj_load(
        c, RXJ_LAST(plan->locals),
        RXJ_EXPRS(rxj_add(c, rxj_mul(c, rxj_use(c, copied), rxj_int(c, size.pitch)), column)));
    struct rxj_cpu_plan *copy = rxj_plan_steps(&p->whole, (rxj_vars){0}),
                        *update = rxj_plan_steps(&p->whole, (rxj_vars){0});
    if (size.copies_keys)
        rxj_add_step(copy, NULL, rxj_plan_nest(map(p, head, key, source)));
    rxj_add_step(copy, NULL, rxj_plan_nest(map(p, row, value, at(p, a->value, a->keys, index))));

    rxj_var *seen = copied;
    if (b->hidden) {
        b->first_seen = rxj_new_axis(c, "first_seen", most);
        b->unseen = rxj_new_axis(c, "unseen", most);
        seen = rxj_new_axis(c, "key", rxj_sub(c, most, rxj_use(c, b->unseen)));
    }
    rxj_expr *place =
        b->hidden ? rxj_add(c, rxj_use(c, b->first_seen), rxj_use(c, seen)) : rxj_use(c, seen);
    rxj_vars all = both(p, one(p, seen), r->rows);
    rxj_expr *score = new_array(p, update, "scores", all);
    rxj_flat_stage f =
        reduction(p, all, score, "sum", a->depth, rxj_mul(c, at(p, key, copied, place), query));
    f.stage.value = at(p, rxj_replace(c, formula, a->product, f.stage.value), a->keys,
                       rxj_add(c, b->keys.first, place));
    rxj_add_step(update, "queries times keys", in_tiles(p, f, r->lane_axis, one(p, seen)));
    f = add_block(p, update, r, seen, score, at(p, value, copied, place));
    rxj_add_step(update, "exponentials times values", in_tiles(p, f, r->lane_axis, a->columns));
    b->copy = copy;
    b->update = update;
}

/* The slots past the last query repeat it. */
static struct rxj_cpu_plan *plan_many(const planner *p, rxj_var *queries) {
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
    running r = {slot, new_array(p, plan, "top", both(p, tile, slot)),
                 new_array(p, plan, "weight", both(p, tile, slot)),
                 new_array(p, plan, "sum", both(p, tile, both(p, a->columns, slot))), b->slot};
    rxj_expr *query = new_array(p, plan, "queries", both(p, tile, head)),
             *formula = at(p, a->score, queries, index), *bound = NULL;

    struct rxj_cpu_plan *load = rxj_plan_steps(&p->whole, (rxj_vars){0}),
                        *start = rxj_plan_steps(&p->whole, (rxj_vars){0});
    rxj_add_step(
        load, NULL,
        rxj_plan_nest(map(p, both(p, slot, a->depth), query, at(p, a->query, queries, index))));
    start_rows(p, start, &r);
    if (rxj_may_hide_keys(a)) {
        bound = new_scratch(p, "key_bound", a->batch);
        rxj_expr *reach = new_array(p, plan, "reach", both(p, tile, slot));
        rxj_flat_stage f = reduction(p, slot, reach, "sum", a->depth, call(p, "T.fabs", query));
        f.stage.value = rxj_mul(c, rxj_mul(c, f.stage.value, bound), rxj_int(c, 2));
        rxj_add_step(load, NULL, plan_step(p, &r, f));
        b->hidden = is_hidden(p, formula, reach);
        b->top = r.top;
    }
    plan_blocks(p, plan, b, size, &r, query, formula);

    rxj_var *real = rxj_axis_within(c, "query", width, rxj_sub(c, queries->extent, first));
    rxj_map values = {0};
    rxj_put(c, &values, queries, rxj_add(c, first, rxj_use(c, real)));
    rxj_put(c, &values, b->slot, rxj_use(c, real));
    rxj_flat_stage result = finish(p, both(p, one(p, real), a->columns), &r);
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

/* ---- Which of the two ---- */

static planner planner_for(rxj_scheduler *s, const rxj_stage *stage) {
    planner p = {s->c,
                 s,
                 rxj_flatten_stage(s, stage),
                 rxj_analyse_attention(s->c, stage),
                 stage->totals.at[0]->dtype,
                 rxj_lanes_for(s->machine, stage)};
    rxj_expr **parts[] = {&p.a.query, &p.a.key, &p.a.value, &p.a.score};
    for (size_t i = 0; i < RXJ_COUNT(parts); i++)
        *parts[i] = rxj_flatten(s, *parts[i]);
    return p;
}

/* The same, with `queries` known to be few. That bounds what its parts keep. */
static planner with_few(planner p, rxj_var *queries) {
    rxj_context *c = p.c;
    rxj_var *few = rxj_axis_within(c, queries->name, rxj_int(c, FEW_QUERIES), queries->extent);
    rxj_map values = {0};
    rxj_put(c, &values, queries, rxj_use(c, few));
    rxj_expr **parts[] = {&p.a.query, &p.a.score};
    for (size_t i = 0; i < RXJ_COUNT(parts); i++)
        *parts[i] = rxj_substitute(c, *parts[i], &values);
    p.whole = rxj_substitute_in_flat(&p.whole, &values);
    p.whole.stage.axes = rxj_with_axis_replaced(c, p.whole.stage.axes, queries, one(&p, few));
    p.a.rows = rxj_with_axis_replaced(c, p.a.rows, queries, one(&p, few));
    return p;
}

/* Heads that share their keys may be a whole tile, but as one task they would leave cores idle. */
static bool are_few(const planner *p, rxj_var *queries) {
    rxj_vars all = both(p, p->a.batch, p->a.rows);
    bool is_one_tile = rxj_largest(rxj_count_of(p->c, all)) <= MAX_FEW_ROWS &&
                       rxj_largest(p->a.keys->extent) >= (int64_t)4 * KEYS_OF_A_PART;
    return !queries || rxj_largest(queries->extent) <= FEW_QUERIES ||
           (is_one_tile && queries->extent->kind == RXJ_INT);
}

rxj_cpu_plan *rxj_plan_attention(rxj_scheduler *s, const rxj_stage *stage) {
    planner p = planner_for(s, stage);
    rxj_var *queries = NULL;
    RXJ_EACH (axis, p.a.rows)
        if (!queries || rxj_estimate(axis->extent) >= rxj_estimate(queries->extent))
            queries = axis;
    if (are_few(&p, queries))
        return plan_few(&p);
    rxj_cpu_plan *many = plan_many(&p, queries);
    if (rxj_smallest(queries->extent) > FEW_QUERIES)
        return many;
    p = with_few(p, queries);
    struct rxj_cpu_plan *few = plan_few(&p);
    few->when = rxj_binary(s->c, RXJ_LE, queries->extent, rxj_int(s->c, FEW_QUERIES));
    few->otherwise = many;
    return few;
}
