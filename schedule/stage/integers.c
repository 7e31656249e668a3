#include "schedule/stage/integers.h"

#include "schedule/stage/formula.h"

enum { MAX_EXPANDED = 16, MAX_NODES = 400 };

const rxj_graph_node *rxj_definer_of(const rxj_graph *graph, rxj_expr *load) {
    const rxj_graph_node *node =
        load->kind == RXJ_LOAD ? rxj_get(&graph->producers, load->buffer) : NULL;
    if (!node || node->reads_mutable || node->stage.inner.count || !rxj_has_plain_indices(load) ||
        rxj_node_count(node->stage.value) > MAX_NODES ||
        (node->is_fixed && rxj_contains(node->stage.value, RXJ_IF_THEN_ELSE)))
        return NULL;
    RXJ_EACH (index, node->stage.at)
        if (index->kind != RXJ_VAR)
            return NULL;
    return node;
}

typedef struct expander {
    const rxj_graph *graph;
    bool takes_epilogues;
    rxj_vars totals; /* of those epilogues */
    int taken;
} expander;

static rxj_expr *expand(rxj_context *c, rxj_expr *e, void *data) {
    expander *x = data;
    if (e->dtype.bits <= 8 && (e->kind == RXJ_LOAD || e->kind == RXJ_CAST))
        return e;
    if (e->kind != RXJ_LOAD)
        return rxj_rewrite_args(c, e, expand, x);
    const rxj_graph_node *node = rxj_definer_of(x->graph, e);
    if (!node || (node->stage.term && !x->takes_epilogues) || x->taken++ >= MAX_EXPANDED)
        return e;
    x->totals = rxj_concat_axes(c, x->totals, node->stage.totals);
    return expand(c, rxj_instantiate(c, &node->stage, node->stage.value, e), x);
}

rxj_expr *rxj_expand_maps(const rxj_graph *graph, rxj_expr *e) {
    return expand(graph->c, e, &(expander){graph});
}

bool rxj_needs_no_guard(rxj_context *c, rxj_expr *e) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        for (size_t d = 0; d < load->args.count; d++)
            if (!rxj_has_plain_indices(load) ||
                !rxj_prove_within(c, load->args.at[d], load->buffer->shape.at[d]))
                return false;
    return !rxj_may_fail(e);
}

/* ---- Integers ---- */

static rxj_interval range_of(rxj_expr *e) {
    rxj_interval range = rxj_bounds(e, NULL);
    return (rxj_interval){rxj_max(range.low, INT32_MIN), rxj_min(range.high, INT32_MAX)};
}

rxj_interval rxj_integer_range(const rxj_graph *graph, rxj_expr *integer) {
    return range_of(expand(graph->c, integer, &(expander){graph, true}));
}

static bool is_within(rxj_interval inner, rxj_interval outer) {
    return outer.low <= inner.low && inner.high <= outer.high;
}

/* An integer that is `code - zero`. */
typedef struct difference {
    rxj_expr *zero;
    rxj_interval codes;
} difference;

/* Where it is padded with 0, the code is the zero point. */
static difference as_difference(rxj_context *c, rxj_expr *e) {
    rxj_expr *const *args = e->args.at;
    if (e->kind == RXJ_CAST && rxj_is_integer(args[0]->dtype) &&
        is_within(range_of(args[0]), range_of(e)))
        return as_difference(c, args[0]);
    if (e->kind == RXJ_IF_THEN_ELSE && rxj_is_int(args[2], 0)) {
        difference inside = as_difference(c, args[1]);
        rxj_interval zeros = inside.zero ? range_of(inside.zero) : inside.codes;
        inside.codes = (rxj_interval){rxj_min(inside.codes.low, zeros.low),
                                      rxj_max(inside.codes.high, zeros.high)};
        return inside;
    }
    if (e->kind != RXJ_SUB)
        return (difference){0};
    rxj_interval codes = range_of(args[0]), zeros = range_of(args[1]);
    bool wraps =
        !is_within((rxj_interval){codes.low - zeros.high, codes.high - zeros.low}, range_of(e));
    return wraps || !rxj_needs_no_guard(c, args[1]) ? (difference){0}
                                                    : (difference){args[1], codes};
}

/* What moves `from` into `to`; NULL if it is too wide. */
static rxj_expr *bias_between(rxj_context *c, rxj_interval from, rxj_interval to) {
    if (from.high - from.low > to.high - to.low)
        return NULL;
    return rxj_number(c, RXJ_INT32, is_within(from, to) ? 0 : to.low - from.low);
}

rxj_expr *rxj_zero_point_for(const rxj_graph *graph, rxj_expr *integer, rxj_interval codes) {
    rxj_context *c = graph->c;
    expander x = {graph, true};
    rxj_expr *formula = expand(c, integer, &x), *bias = bias_between(c, range_of(formula), codes);
    if (bias)
        return bias;
    difference parts = as_difference(c, formula);
    bias = parts.zero ? bias_between(c, parts.codes, codes) : NULL;
    RXJ_EACH (total, x.totals)
        if (bias && rxj_mentions(parts.zero, total))
            return NULL;
    return bias ? rxj_add(c, rxj_cast(c, RXJ_INT32, parts.zero), bias) : NULL;
}

/* ---- Floats ---- */

static rxj_expr *without_float_casts(rxj_expr *e) {
    while (e->kind == RXJ_CAST && rxj_is_float(e->args.at[0]->dtype) && rxj_is_float(e->dtype))
        e = e->args.at[0];
    return e;
}

/* The integer that a float was converted from, or NULL. */
static rxj_expr *integer_in(rxj_context *c, rxj_expr *e) {
    e = without_float_casts(e);
    if (e->kind == RXJ_SELECT) {
        rxj_expr *a = integer_in(c, e->args.at[1]), *b = integer_in(c, e->args.at[2]);
        return a && b ? rxj_choose(c, RXJ_SELECT, e->args.at[0], a, b) : NULL;
    }
    rxj_expr *integer = e->kind == RXJ_CAST ? e->args.at[0] : NULL;
    bool is_small = integer && rxj_is_integer(integer->dtype) &&
                    is_within(range_of(integer), (rxj_interval){INT16_MIN, INT16_MAX});
    return is_small ? rxj_cast(c, RXJ_INT32, integer) : NULL;
}

rxj_scaled rxj_read_scaled(const rxj_graph *graph, rxj_expr *e) {
    rxj_context *c = graph->c;
    rxj_expr *product = without_float_casts(rxj_expand_maps(graph, e));
    for (size_t i = 0; product->kind == RXJ_MUL && i < 2; i++) {
        rxj_expr *steps = without_float_casts(product->args.at[i]);
        bool has_zero = steps->kind == RXJ_SUB;
        rxj_scaled found = {integer_in(c, has_zero ? steps->args.at[0] : steps),
                            has_zero ? steps->args.at[1] : NULL, product->args.at[1 - i]};
        rxj_expr *whole_zero = has_zero ? integer_in(c, found.zero) : NULL;
        if (found.integer && whole_zero)
            return (rxj_scaled){rxj_sub(c, found.integer, whole_zero), NULL, found.scale};
        if (found.integer)
            return found;
    }
    return (rxj_scaled){0};
}
