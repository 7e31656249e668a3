/* The loops of a map with statistics, such as a softmax or a norm. A row stays in the cache:
 *
 *   for each row:                                     shared between cores
 *       for each statistic: its reduction
 *       for each column: out = value(statistics)
 *
 * Where the map repeats the last statistic's costly term, as a softmax does its exponential, the
 * reduction leaves its terms in `out`. */
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/cpu/tile.h"
#include "schedule/lower/loops.h"
#include "schedule/stage/flat.h"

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
    const rxj_stage *last = &RXJ_LAST(map->statistics);
    rxj_expr *term = in_columns(c, last, columns, last->term);
    if (!term || columns.count != 1 || last->combiner != RXJ_ADD || !rxj_is_costly(term) ||
        !rxj_dtype_equal(term->dtype, map->out->dtype))
        return false;
    rxj_expr *written = map->value;
    map->value = rxj_exchange_equals(c, written, term, rxj_stage_target(c, map));
    return rxj_compare(map->value, written) != 0;
}

/* Whether `e` reads `input`, if at all, just where the map writes. */
static bool reads_in_step(rxj_context *c, const rxj_stage *map, rxj_expr *e, rxj_buffer *input) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        if (load->buffer == input &&
            (!rxj_has_plain_indices(load) ||
             !rxj_prove_equal(c, rxj_flat_index(c, load),
                              rxj_flat_index(c, rxj_stage_target(c, map)))))
            return false;
    return true;
}

/* A row reads only its own elements, and none after it has replaced them. */
static bool may_overwrite(rxj_context *c, const rxj_stage *map, rxj_vars columns, bool keeps,
                          rxj_buffer *input) {
    RXJ_EACH (statistic, map->statistics) {
        rxj_expr *term = in_columns(c, &statistic, columns, statistic.term);
        if (!term || !reads_in_step(c, map, term, input) ||
            rxj_reads(c, statistic.value, input, NULL))
            return false;
    }
    return rxj_dtype_equal(input->dtype, map->out->dtype) &&
           (keeps ? !rxj_reads(c, map->value, input, NULL)
                  : reads_in_step(c, map, map->value, input));
}

rxj_stmts rxj_row_loops(rxj_scheduler *s, const rxj_stage *stage) {
    rxj_context *c = s->c;
    rxj_stage map = *stage;
    rxj_vars rows = map.statistics.at[0].axes, all = rxj_varying(c, map.axes), columns = {0};
    RXJ_EACH (axis, all)
        if (rxj_index_of(rows, axis) == rows.count)
            RXJ_PUSH(c, columns, axis);
    rxj_exprs loads = rxj_stage_loads(c, stage);
    bool keeps = keep_terms(c, &map, columns);
    RXJ_EACH (load, loads)
        if (may_overwrite(c, &map, columns, keeps, load->buffer))
            RXJ_PUSH(c, s->overwritable, load->buffer->data);

    rxj_flat_stage f = rxj_flatten_stage(s, &map);
    rxj_stmts body = {0};
    int64_t cycles = rxj_cycles(map.value), lanes = rxj_lanes_for(s->machine, &map);
    for (size_t i = 0; i < map.statistics.count; i++) {
        rxj_flat_stage sum = rxj_flatten_stage(s, &map.statistics.at[i]);
        sum.stage.axes = (rxj_vars){0};
        cycles += rxj_cycles(sum.stage.term);
        RXJ_PUSH(c, body, rxj_declare(c, RXJ_ALLOC, sum.stage.out));
        if (!keeps || i + 1 < map.statistics.count) {
            rxj_push_all(c, &body, rxj_cpu_loops(&sum));
            continue;
        }
        rxj_var *step = rxj_varying(c, sum.stage.reduce_axes).at[0];
        sum.copy = rxj_replace(c, f.target, columns.at[0], rxj_use(c, step));
        rxj_push_all(c, &body, rxj_dot_loops(&sum, step, lanes));
    }
    f.stage.axes = columns;
    f.is_nested = true;
    rxj_push_all(c, &body, rxj_cpu_loops(&f));
    rxj_expr *vectors = rxj_ceil_div(c, rxj_count_of(c, columns), rxj_int(c, lanes));
    return rxj_parallel_nest(c, rows, body, rxj_mul(c, vectors, rxj_int(c, cycles)));
}
