/* The plan of a map with statistics, such as a softmax or a norm. A row stays in the cache:
 *
 *   for each row:                                     shared between cores
 *       for each statistic: its reduction
 *       for each column: out = value(statistics)
 *
 * Where the map repeats the last statistic's costly term, as a softmax does its exponential, the
 * reduction leaves its terms in `out`. */
#include "ir/arith.h"
#include "schedule/cpu/plan.h"
#include "schedule/stage/formula.h"

static bool runs_along(const rxj_graph *graph, const rxj_stage *stage, rxj_vars axes) {
    rxj_context *c = graph->c;
    int64_t lanes = rxj_lanes_for(graph->machine, stage);
    rxj_var *axis = rxj_cheapest_axis(c, stage, rxj_stage_target(c, stage), lanes);
    return axis && rxj_has_axis(axes, axis) && rxj_estimate(axis->extent) >= lanes;
}

/* Lanes must run along the row. A costly map is worked out once, by the sum that reads it. */
const char *rxj_object_to_rows(const rxj_graph *graph, const rxj_graph_node *node,
                               rxj_vars columns) {
    const rxj_stage *stage = &node->stage;
    if (node->layout)
        return "it is a tiled product";
    RXJ_EACH (index, stage->at)
        if (index->kind != RXJ_VAR)
            return "its axes have been split";
    if (stage->term || columns.count)
        return runs_along(graph, stage, stage->term ? stage->reduce_axes : columns)
                   ? NULL
                   : "its rows are short, or not contiguous";
    rxj_expr *term = RXJ_LAST(node->readers)->stage.term;
    bool is_kept = node->readers.count == 2 && term && term->kind == RXJ_LOAD;
    return !rxj_is_costly(stage->value) || is_kept ? NULL : "it is too costly to repeat";
}

static rxj_vars columns_of(rxj_context *c, const rxj_stage *map) {
    return rxj_axes_without(c, rxj_varying(c, map->axes), map->inner.at[0].axes);
}

/* `e` with the map's columns for the statistic's reduce axes; NULL unless they pair off. */
static rxj_expr *in_columns(rxj_context *c, const rxj_stage *statistic, rxj_vars columns,
                            rxj_expr *e) {
    rxj_vars steps = rxj_varying(c, statistic->reduce_axes);
    rxj_map values = {0};
    for (size_t i = 0; i < columns.count; i++) {
        if (steps.count != columns.count ||
            !rxj_prove_equal(c, steps.at[i]->extent, columns.at[i]->extent))
            return NULL;
        rxj_put(c, &values, steps.at[i], rxj_use(c, columns.at[i]));
    }
    return rxj_simplify(c, rxj_substitute(c, e, &values));
}

/* Has the map read the last statistic's terms from `out`, if that saves work. */
static bool keep_terms(rxj_context *c, rxj_stage *map, rxj_vars columns) {
    const rxj_stage *last = &RXJ_LAST(map->inner);
    rxj_expr *term = in_columns(c, last, columns, last->term);
    if (!term || columns.count != 1 || !rxj_is_sum(last) || !rxj_is_costly(term) ||
        !rxj_dtype_equal(term->dtype, map->out->dtype))
        return false;
    rxj_expr *written = map->value;
    map->value = rxj_replace_subexpr(c, written, term, rxj_stage_target(c, map));
    return rxj_compare(map->value, written) != 0;
}

/* A row reads only its own elements, and none after it has replaced them. */
bool rxj_rows_may_overwrite(rxj_context *c, const rxj_stage *stage, rxj_buffer *input) {
    rxj_stage map = *stage;
    rxj_vars columns = columns_of(c, stage);
    rxj_expr *target = rxj_stage_target(c, stage);
    RXJ_EACH (statistic, map.inner) {
        rxj_expr *term = in_columns(c, &statistic, columns, statistic.term);
        if (!term || !rxj_reads_in_step(c, term, input, target) ||
            rxj_reads(c, statistic.value, input, NULL))
            return false;
    }
    return keep_terms(c, &map, columns) ? !rxj_reads(c, map.value, input, NULL)
                                        : rxj_reads_in_step(c, map.value, input, target);
}

struct rxj_cpu_plan *rxj_plan_rows(rxj_scheduler *s, const rxj_stage *stage) {
    rxj_context *c = s->c;
    rxj_stage map = *stage;
    rxj_vars columns = columns_of(c, stage);
    bool keeps = keep_terms(c, &map, columns);
    rxj_flat_stage f = rxj_flatten_stage(s, &map);
    struct rxj_cpu_plan *plan = rxj_plan_steps(&f, map.inner.at[0].axes);
    RXJ_EACH (statistic, map.inner) {
        rxj_flat_stage sum = rxj_flatten_stage(s, &statistic);
        sum.stage.axes = (rxj_vars){0};
        struct rxj_cpu_plan *step = NULL;
        if (keeps && statistic.out == RXJ_LAST(map.inner).out) {
            rxj_var *axis = rxj_varying(c, sum.stage.reduce_axes).at[0];
            step = rxj_plan_dot(sum, axis, rxj_lanes_for(s->machine, &map));
            step->copy = rxj_replace(c, f.target, columns.at[0], rxj_use(c, axis));
        }
        RXJ_PUSH(c, plan->locals, statistic.out);
        rxj_add_step(plan, rxj_format(c, "a row's %s", statistic.reducer->name),
                     step ? step : rxj_plan_nest(sum));
    }
    f.stage.axes = columns;
    rxj_add_step(plan, "its elements", rxj_plan_nest(f));
    return plan;
}
