/* A few queries cannot fill the lanes. Those run along the head, and cores take parts of the keys.
 */
#include "schedule/bounds/checks.h"
#include "schedule/cpu/attention_steps.h"
#include "schedule/lower/serial.h"
#include "schedule/stage/formula.h"

enum {
    FEW_KEYS = 64,   /* in a block for those, which is read twice and so must stay in the cache */
    KEYS_AHEAD = 32, /* that are asked for, where a table says where each is */
};

static struct rxj_cpu_plan *weigh_values(const planner *p, rxj_flat_stage f, rxj_vars rows) {
    rxj_var *column = p->a.columns.count ? RXJ_LAST(p->a.columns) : NULL;
    bool is_contiguous = column && rxj_vector_cycles(p->c, p->a.value, column, p->lanes) <=
                                       (double)rxj_cycles(p->a.value);
    return is_contiguous ? rxj_tile_step(p, f, column, rows) : rxj_plan_nest(f);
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
                     rxj_plan_nest(rxj_map_step(p, no_axes,
                                                rxj_step_array(p, plan, "hints", no_axes), hints)));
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
        rxj_add_step(each, NULL,
                     rxj_plan_nest(rxj_reduction_step(p, rows, score, "sum", p->a.depth, term)));
        rxj_add_step(plan, "queries times keys", each);
        return;
    }
    rxj_var *depth = RXJ_LAST(p->a.depth), *lane = rxj_new_axis(c, "lane", rxj_int(c, p->lanes)),
            *step = rxj_new_axis(c, "step", rxj_int(c, depth->extent->integer / p->lanes));
    rxj_vars all = both(p, one(p, key), rows);
    rxj_expr *sums = rxj_step_array(p, plan, "in_lanes", both(p, all, one(p, lane)));
    term = at(p, term, depth,
              rxj_add(c, rxj_mul(c, rxj_use(c, step), lane->extent), rxj_use(c, lane)));
    rxj_flat_stage f =
        rxj_reduction_step(p, both(p, rows, one(p, lane)), sums, "sum",
                           rxj_with_axis_replaced(c, p->a.depth, depth, one(p, step)), term);
    rxj_add_step(each, NULL, rxj_tile_step(p, f, lane, rows));
    rxj_add_step(plan, "queries times keys", each);
    rxj_add_step(
        plan, NULL,
        rxj_plan_dot(rxj_reduction_step(p, all, score, "sum", one(p, lane), sums), lane, p->lanes));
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
    rxj_expr *score = rxj_step_array(p, plan, "scores", all);
    multiply_by_keys(p, plan, r->rows, key, index, score, query);
    rxj_expr *formula = at(p, rxj_replace(c, a->score, a->product, score), a->keys, index);
    rxj_add_step(plan, NULL, rxj_plan_nest(rxj_map_step(p, all, score, formula)));
    rxj_flat_stage sums =
        rxj_add_key_block(p, plan, r, key, score, at(p, a->value, a->keys, index));
    rxj_add_step(plan, "exponentials times values", weigh_values(p, sums, r->rows));
    return plan;
}

static struct rxj_cpu_plan *join_parts(const planner *p, const running *r, rxj_var *part) {
    rxj_flat_stage f = p->whole;
    f.stage.inner = (rxj_stages){0};
    f.stage.reduce_axes = one(p, part);
    f.stage.term = rxj_tuple(p->c, RXJ_EXPRS(r->top, r->weight, r->sum));
    struct rxj_cpu_plan *plan =
        rxj_plan_nest(rxj_is_int(part->extent, 1) ? rxj_finish_rows(p, f.stage.axes, r) : f);
    plan->purpose = "combine the parts";
    rxj_share_plan(plan);
    return plan;
}

struct rxj_cpu_plan *rxj_plan_few_queries(const planner *p) {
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
    r.top = rxj_step_scratch(p, "top", rows);
    r.weight = rxj_step_scratch(p, "weight", rows);
    r.sum = rxj_step_scratch(p, "sum", both(p, rows, a->columns));

    struct rxj_cpu_plan *plan = rxj_plan_steps(&p->whole, tasks);
    rxj_vars head = both(p, r.rows, a->depth);
    rxj_expr *query = rxj_step_array(p, plan, "queries", head);
    rxj_add_step(plan, NULL, rxj_plan_nest(rxj_map_step(p, head, query, a->query)));
    rxj_start_rows(p, plan, &r);
    rxj_add_step(
        plan, "blocks of keys",
        plan_part(p, &r, query, first, parts > 1 ? rxj_binary(c, RXJ_MIN, size, left) : left));
    plan->purpose = "attention with lanes along the head";
    rxj_share_plan(plan);
    plan->then = join_parts(p, &r, part);
    return plan;
}
