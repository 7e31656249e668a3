/* Attention runs over the keys in blocks, and rescales its sums whenever a row's top score rises.
 * This chooses between the plans for a few queries and for many, or keeps both as variants. */
#include "schedule/cpu/attention_steps.h"

enum { FEW_QUERIES = 8 };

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
        return rxj_plan_few_queries(&p);
    rxj_cpu_plan *many = rxj_plan_many_queries(&p, queries);
    if (rxj_smallest(queries->extent) > FEW_QUERIES)
        return many;
    p = with_few(p, queries);
    struct rxj_cpu_plan *few = rxj_plan_few_queries(&p);
    few->when = rxj_binary(s->c, RXJ_LE, queries->extent, rxj_int(s->c, FEW_QUERIES));
    few->otherwise = many;
    return few;
}
