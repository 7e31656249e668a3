/* A decoder is a chain of maps that makes large weights of small ones. Its result is too large to
 * be hoisted, and would be written out on every call, so it joins the contractions and the
 * lookups that read it. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/rewrites.h"

#include <math.h>

enum { MAX_MAPS = 32, MAX_NODES = 400, MAX_CYCLES = 11, MAX_PARTS = 8 };

/* ---- Concatenations ---- */

/* Where a choice is along an axis: `axis % period`, or the whole axis. */
typedef struct position {
    rxj_var *axis;
    int64_t period;
} position;

static position position_in(rxj_expr *condition) {
    if (!rxj_is_comparison(condition->kind))
        return (position){0};
    rxj_expr *e = condition->args.at[condition->args.at[0]->kind == RXJ_INT];
    rxj_expr *axis = e->kind == RXJ_FLOOR_MOD ? e->args.at[0] : e;
    if (axis->kind != RXJ_VAR || !axis->var->extent)
        return (position){0};
    rxj_expr *period = e->kind == RXJ_FLOOR_MOD ? e->args.at[1] : axis->var->extent;
    return period->kind == RXJ_INT && period->integer > 1 ? (position){axis->var, period->integer}
                                                          : (position){0};
}

static rxj_expr *axis_over(rxj_context *c, position at, rxj_expr_kind kind, int64_t divisor) {
    return rxj_binary(c, kind, rxj_use(c, at.axis), rxj_int(c, divisor));
}

/* `e` at the same place in the run that starts at `first` in the period. */
static rxj_expr *in_run(rxj_context *c, rxj_expr *e, position at, int64_t first, int64_t run) {
    rxj_expr *start = rxj_mul(c, axis_over(c, at, RXJ_FLOOR_DIV, at.period), rxj_int(c, at.period));
    rxj_expr *offset = rxj_add(c, rxj_int(c, first), axis_over(c, at, RXJ_FLOOR_MOD, run));
    return rxj_simplify(c, rxj_replace(c, e, at.axis, rxj_add(c, start, offset)));
}

/* NULL unless all the runs read the same elements, which can then be read without a guard. */
static rxj_expr *choose_by_run(rxj_context *c, rxj_expr *e, position at, int64_t run) {
    rxj_expr *chosen = in_run(c, e, at, 0, run),
             *loads = rxj_tuple(c, rxj_distinct_loads(c, chosen));
    for (int64_t first = run; first < at.period; first += run) {
        rxj_expr *arm = in_run(c, e, at, first, run);
        if (rxj_compare(loads, rxj_tuple(c, rxj_distinct_loads(c, arm))) != 0)
            return NULL;
        rxj_expr *is_earlier =
            rxj_binary(c, RXJ_LT, axis_over(c, at, RXJ_FLOOR_MOD, at.period), rxj_int(c, first));
        chosen = rxj_choose(c, RXJ_SELECT, rxj_simplify(c, is_earlier), chosen, arm);
    }
    return rxj_may_fail(chosen) ? NULL : chosen;
}

/* Arms that take different bits of one element need no guard:
 *
 *   T.if_then_else(k < 16, w[k] & 15, w[k - 16] >> 4)
 * becomes
 *   T.Select(k < 16, w[k % 16] & 15, w[k % 16] >> 4)
 */
static rxj_expr *drop_guards(rxj_context *c, rxj_expr *e, void *unused) {
    if (e->kind != RXJ_IF_THEN_ELSE)
        return rxj_rewrite_args(c, e, drop_guards, unused);
    position at = position_in(e->args.at[0]);
    rxj_expr *plain = NULL;
    for (int64_t parts = 2; at.axis && !plain && parts <= MAX_PARTS; parts++)
        plain = at.period % parts ? NULL : choose_by_run(c, e, at, at.period / parts);
    return plain ? plain : e;
}

/* A choice by position is gone once the steps that share an element are unrolled. */
static rxj_expr *costlier_arms(rxj_context *c, rxj_expr *e, void *unused) {
    e = rxj_rewrite_args(c, e, costlier_arms, unused);
    if (e->kind != RXJ_SELECT || rxj_contains(e->args.at[0], RXJ_LOAD))
        return e;
    return e->args.at[1 + (rxj_cycles(e->args.at[2]) > rxj_cycles(e->args.at[1]))];
}

/* ---- Formulas ---- */

typedef struct expander {
    const rxj_graph *graph;
    const rxj_map *maps; /* by buffer, those that depend on weights alone */
    bool takes_fixed;
    int taken;
} expander;

static rxj_expr *expand(rxj_context *c, rxj_expr *e, void *data) {
    expander *x = data;
    if (e->kind != RXJ_LOAD)
        return rxj_rewrite_args(c, e, expand, x);
    const rxj_graph_node *map = rxj_get(x->maps, e->buffer);
    if (!map || (map->is_fixed && !x->takes_fixed) || !rxj_has_plain_indices(e) ||
        x->taken++ >= MAX_MAPS)
        return e;
    rxj_expr *value = rxj_instantiate(c, &map->stage, map->stage.value, e);
    return rxj_node_count(value) <= MAX_NODES ? expand(c, value, x) : e;
}

/* What `load` is in terms of bound weights; NULL unless an inner loop can afford that. */
static rxj_expr *formula_for(expander x, rxj_expr *load) {
    rxj_context *c = x.graph->c;
    rxj_expr *e = drop_guards(c, expand(c, load, &x), NULL);
    bool suits = rxj_contains(e, RXJ_LOAD) && rxj_reads_only_fixed(x.graph, e) &&
                 !rxj_may_fail(e) && rxj_cycles(costlier_arms(c, e, NULL)) <= MAX_CYCLES;
    return suits ? e : NULL;
}

static double bytes_read_by(rxj_context *c, rxj_expr *e) {
    rxj_exprs loads = rxj_distinct_loads(c, e);
    double bytes = 0;
    RXJ_EACH (load, loads)
        bytes += rxj_estimate_elements(load->buffer) * (double)rxj_dtype_bytes(load->dtype);
    return bytes;
}

/* Steps that can be hoisted stay hoisted, unless they unpack the weights. */
static rxj_expr *best_formula(const rxj_graph *graph, const rxj_map *maps, rxj_expr *load) {
    rxj_expr *shallow = formula_for((expander){graph, maps, false}, load),
             *deep = formula_for((expander){graph, maps, true}, load);
    if (!shallow || !deep)
        return shallow ? shallow : deep;
    bool unpacks = bytes_read_by(graph->c, shallow) >= 1.5 * bytes_read_by(graph->c, deep);
    return unpacks ? deep : shallow;
}

/* A float16 formula in float32. Rounding each weight would cost a CPU more than all the rest. */
static rxj_expr *without_rounding(rxj_context *c, rxj_expr *e) {
    rxj_expr *const *args = e->args.at;
    bool is_half = e->dtype.code == kDLFloat && e->dtype.bits == 16;
    if (is_half && rxj_kind_is(e->kind, RXJ_POLYNOMIAL))
        return rxj_binary(c, e->kind, without_rounding(c, args[0]), without_rounding(c, args[1]));
    bool converts_code = is_half && e->kind == RXJ_CAST && rxj_is_integer(args[0]->dtype) &&
                         rxj_bounds(args[0], NULL).low >= INT8_MIN &&
                         rxj_bounds(args[0], NULL).high <= UINT8_MAX;
    if (is_half && e->kind == RXJ_FLOAT && fabs(e->real) <= UINT8_MAX && e->real == rint(e->real))
        return rxj_float(c, RXJ_FLOAT32, e->real);
    return rxj_cast(c, RXJ_FLOAT32, converts_code ? args[0] : e);
}

static bool is_map_of_weights(const rxj_graph *graph, const rxj_map *maps,
                              const rxj_graph_node *node) {
    if (node->stage.term || node->reads_mutable)
        return false;
    rxj_exprs loads = rxj_loads_in(graph->c, node->stage.value);
    RXJ_EACH (load, loads)
        if (!rxj_is_fixed(graph, load->buffer) && !rxj_get(maps, load->buffer))
            return false;
    return true;
}

static bool is_decoded(const rxj_graph *graph, const rxj_map *maps, rxj_expr *load) {
    return load->kind == RXJ_LOAD && rxj_get(maps, load->buffer) &&
           !rxj_is_fixed(graph, load->buffer);
}

static void join_factor(rxj_graph *graph, const rxj_map *maps, rxj_graph_node *node, size_t side) {
    rxj_expr *factor = node->stage.term->args.at[side], *load = rxj_without_casts(factor);
    if (!is_decoded(graph, maps, load))
        return;
    rxj_expr *formula = best_formula(graph, maps, load);
    if (!formula) {
        rxj_decline(graph->c, &node->declined, "decoding weights in registers",
                    "their formula is too costly, or needs a guard");
        return;
    }
    if (!graph->machine->is_gpu && factor->kind == RXJ_CAST && factor->args.at[0] == load &&
        rxj_dtype_equal(factor->dtype, RXJ_FLOAT32))
        formula = without_rounding(graph->c, formula);
    node->stage.term = rxj_exchange(graph->c, node->stage.term, load, formula);
    rxj_absorb(graph, node, rxj_get(maps, load->buffer));
}

/* An embedding decodes just the rows that it looks up. */
static void join_lookups(rxj_graph *graph, const rxj_map *maps, rxj_graph_node *node) {
    rxj_context *c = graph->c;
    rxj_exprs loads = rxj_distinct_loads(c, node->stage.value);
    RXJ_EACH (load, loads) {
        rxj_graph_node *map = rxj_get(maps, load->buffer);
        if (!is_decoded(graph, maps, load) || rxj_has_plain_indices(load) ||
            !rxj_can_inline(c, &map->stage, load))
            continue;
        node->stage.value = rxj_replace_subexpr(
            c, node->stage.value, load, rxj_instantiate(c, &map->stage, map->stage.value, load));
        rxj_absorb(graph, node, map);
    }
}

void rxj_join_decoders(rxj_graph *graph) {
    rxj_map maps = {0};
    RXJ_EACH (node, graph->nodes) {
        if (is_map_of_weights(graph, &maps, node))
            rxj_put(graph->c, &maps, node->stage.out, node);
        else if (!node->stage.term)
            join_lookups(graph, &maps, node);
        for (size_t side = 0; side < 2 && rxj_is_contraction(&node->stage); side++)
            join_factor(graph, &maps, node, side);
    }
    rxj_connect(graph);
}
