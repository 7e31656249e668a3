/* Finds attention by its structure. From a contraction, it works back through the maps and the
 * reductions that nothing else reads, until the factor is one formula of scores:
 *
 *   exp(score - top[i]) / total[i]
 *
 * Then `top` must be the maximum of the same scores, and `total` the sum of the same exponentials.
 * What is the same all along a row moves out of the sum. */
#include "schedule/stage/attention.h"

#include "ir/arith.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/contraction.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/rewrites.h"

#include <float.h>
#include <math.h>

enum { MAX_NODES = 2000, MAX_HOPS = 4, MAX_OPERAND_NODES = 96 };

typedef struct finder {
    rxj_context *c;
    rxj_graph *graph;
    rxj_graph_node *node;
    rxj_var *keys;
    rxj_expr *score_count;
    rxj_map members;       /* the buffers that only the node needs, to their nodes */
    rxj_graph_nodes taken; /* those whose definitions have been used */
    size_t nodes;

    rxj_expr *exponential, *score;
    rxj_expr *lowest; /* from which the maximum starts */
    rxj_stage fused;
    bool has_failed;
} finder;

static rxj_expr *without_float_casts(rxj_expr *e) {
    while (e->kind == RXJ_CAST && rxj_is_float(e->dtype) && rxj_is_float(e->args.at[0]->dtype))
        e = e->args.at[0];
    return e;
}

/* A cast that narrows a score changes which one is the largest. */
static rxj_expr *without_widening(rxj_expr *e) {
    while (e->kind == RXJ_CAST && rxj_is_float(e->args.at[0]->dtype) &&
           e->args.at[0]->dtype.bits < e->dtype.bits)
        e = e->args.at[0];
    return e;
}

static bool is_call_of(rxj_expr *e, const char *name) {
    return e->kind == RXJ_INTRINSIC && rxj_is(e->intrinsic->name, name);
}

static bool is_real(rxj_expr *e, double value) {
    e = without_float_casts(e);
    return e->kind == RXJ_FLOAT && e->real == value;
}

/* ---- Working back ---- */

/* Whether `e` has an exponential, or a map a few hops back does. */
static bool follows_exponential(const rxj_graph *graph, rxj_expr *e, int hops) {
    const rxj_graph_node *node = e->kind == RXJ_LOAD ? rxj_get(&graph->producers, e->buffer) : NULL;
    if (node)
        return hops && !node->stage.term && follows_exponential(graph, node->stage.value, hops - 1);
    RXJ_EACH (arg, e->args)
        if (follows_exponential(graph, arg, hops))
            return true;
    return is_call_of(e, "T.exp") && without_float_casts(e->args.at[0])->kind == RXJ_SUB;
}

/* What has an element for each score or for each row, back as far as a product. */
static bool is_part(const rxj_graph_node *node, const rxj_graph_node *reader, void *data) {
    const finder *f = data;
    rxj_expr *size = rxj_product(f->c, node->stage.out->shape);
    return (reader == f->node || !rxj_is_contraction(&reader->stage)) &&
           (!node->stage.term || rxj_is_plain_reduction(&node->stage)) &&
           (rxj_prove_equal(f->c, size, f->score_count) ||
            rxj_prove_equal(f->c, rxj_mul(f->c, size, f->keys->extent), f->score_count));
}

static rxj_graph_node *member_at(const finder *f, rxj_expr *e) {
    return e->kind == RXJ_LOAD && rxj_has_plain_indices(e) ? rxj_get(&f->members, e->buffer) : NULL;
}

static rxj_expr *instance_of(finder *f, rxj_graph_node *node, rxj_expr *e, rxj_expr *load) {
    RXJ_PUSH(f->c, f->taken, node);
    return rxj_instantiate(f->c, &node->stage, e, load);
}

/* Puts in the maps. Reductions stay loads. */
static rxj_expr *expand(rxj_context *c, rxj_expr *e, void *data) {
    finder *f = data;
    rxj_graph_node *node = member_at(f, e);
    if (++f->nodes > MAX_NODES)
        return e;
    if (!node || node->stage.term || !rxj_can_inline(c, &node->stage, e))
        return rxj_rewrite_args(c, e, expand, f);
    return expand(c, instance_of(f, node, node->stage.value, e), f);
}

/* A reduction over one row of the scores, with its term at the same key as the weight's. */
typedef struct statistic {
    const rxj_stage *stage;
    rxj_expr *term, *value;
} statistic;

static statistic statistic_at(finder *f, rxj_expr *load) {
    rxj_graph_node *node = member_at(f, load);
    if (!node || node->stage.reduce_axes.count != 1 || rxj_mentions(load, f->keys) ||
        !rxj_prove_equal(f->c, node->stage.reduce_axes.at[0]->extent, f->keys->extent))
        return (statistic){0};
    const rxj_stage *stage = &node->stage;
    rxj_expr *term =
        rxj_replace(f->c, stage->term, stage->reduce_axes.at[0], rxj_use(f->c, f->keys));
    f->nodes = 0;
    return (statistic){stage, expand(f->c, instance_of(f, node, term, load), f),
                       instance_of(f, node, stage->value, load)};
}

static bool is_reduced_by(statistic s, const char *names) {
    return s.stage && rxj_is_one_of(s.stage->reducer->name, names);
}

/* exp(score - the maximum of the same scores), the outermost in `e`. */
static bool find_exponential(finder *f, rxj_expr *e) {
    rxj_expr *difference = is_call_of(e, "T.exp") ? without_float_casts(e->args.at[0]) : e;
    if (is_call_of(e, "T.exp") && difference->kind == RXJ_SUB) {
        statistic top = statistic_at(f, without_widening(difference->args.at[1]));
        f->exponential = e;
        f->score = without_widening(difference->args.at[0]);
        if (!top.stage)
            return false;
        f->lowest = top.stage->starts.at[0];
        return is_reduced_by(top, "max maximum") && without_widening(top.value)->kind == RXJ_VAR &&
               rxj_compare(without_widening(top.term), f->score) == 0 && f->lowest->real < -1e4;
    }
    RXJ_EACH (arg, e->args)
        if (find_exponential(f, arg))
            return true;
    return false;
}

/* ---- What is the same along a row ---- */

static rxj_expr *total(const finder *f, size_t member) {
    return rxj_use(f->c, f->fused.totals.at[member]);
}

static rxj_expr *times_zero(rxj_context *c, rxj_expr *e) {
    return rxj_mul(c, e, rxj_int(c, 0));
}

static rxj_expr *is_all_masked(const finder *f) {
    return rxj_binary(f->c, RXJ_EQ, total(f, 1), rxj_int(f->c, 0));
}

/* The sum of the exponentials. A maximum of -inf makes NaNs of them, which ours cannot be. */
static rxj_expr *written_weight(const finder *f) {
    rxj_expr *weight = total(f, 1);
    if (isfinite(f->lowest->real))
        return weight;
    return rxj_choose(f->c, RXJ_SELECT, is_all_masked(f),
                      rxj_float(f->c, weight->dtype, (double)NAN), weight);
}

static bool is_exponential(const finder *f, rxj_expr *e) {
    return rxj_compare(without_float_casts(e), f->exponential) == 0;
}

static bool is_weight(const finder *f, statistic s) {
    return is_reduced_by(s, "sum") && is_exponential(f, s.term);
}

/* all(score == -inf), or any(score != -inf); NULL for any other statistic. */
static rxj_expr *masked_row_test(const finder *f, statistic s) {
    rxj_expr *test = s.stage ? rxj_without_casts(s.term) : NULL;
    bool is_negated = false;
    for (; test && test->kind == RXJ_NOT; test = test->args.at[0])
        is_negated = !is_negated;
    if (!test || (test->kind != RXJ_EQ && test->kind != RXJ_NE) ||
        rxj_compare(without_widening(test->args.at[0]), f->score) != 0 ||
        !is_real(test->args.at[1], -(double)INFINITY) || rxj_is_float(s.term->dtype))
        return NULL;
    bool holds_if_masked = (test->kind == RXJ_EQ) != is_negated;
    if (!is_reduced_by(s, holds_if_masked ? "all min" : "any max"))
        return NULL;
    return holds_if_masked ? is_all_masked(f) : rxj_not(f->c, is_all_masked(f));
}

/* A probability is NaN just if all of its row are. */
static bool tests_probability_for_nan(finder *f, rxj_expr *e) {
    bool is_test = rxj_is_intrinsic(e, RXJ_IS_NAN) ||
                   (e->kind == RXJ_NE && rxj_compare(e->args.at[0], e->args.at[1]) == 0);
    rxj_expr *tested = is_test ? without_float_casts(e->args.at[0]) : e;
    if (!is_test || tested->kind != RXJ_DIV || !is_exponential(f, tested->args.at[0]))
        return false;
    statistic divisor = statistic_at(f, without_float_casts(tested->args.at[1]));
    return is_weight(f, divisor) && without_float_casts(divisor.value)->kind == RXJ_VAR;
}

/* In terms of the totals. It has failed if that still needs the scores. */
static rxj_expr *of_row(rxj_context *c, rxj_expr *e, void *data) {
    finder *f = data;
    if (tests_probability_for_nan(f, e))
        return rxj_not(c, rxj_binary(c, RXJ_GT, total(f, 1), rxj_int(c, 0)));
    statistic s = statistic_at(f, e);
    rxj_expr *known = is_weight(f, s) ? written_weight(f) : masked_row_test(f, s);
    if (known)
        return rxj_replace(c, s.value, s.stage->totals.at[0], known);
    f->has_failed |= s.stage || (e->kind == RXJ_VAR && e->var == f->keys);
    return rxj_rewrite_args(c, e, of_row, f);
}

static rxj_expr *row_factor(finder *f, rxj_expr *e) {
    return rxj_cast(f->c, total(f, 2)->dtype, of_row(f->c, e, f));
}

/* The sum of `weight` times the values. Zeros times values that are not finite make NaNs too. */
static rxj_expr *weighted_sum(finder *f, rxj_expr *weight) {
    rxj_context *c = f->c;
    weight = without_float_casts(weight);
    rxj_expr *const *args = weight->args.at;
    if (is_exponential(f, weight))
        return rxj_add(c, total(f, 2), times_zero(c, written_weight(f)));
    if (weight->kind == RXJ_MUL || weight->kind == RXJ_DIV) {
        size_t side = weight->kind == RXJ_MUL && !rxj_mentions(args[0], f->keys);
        return rxj_binary(c, weight->kind, weighted_sum(f, args[side]), row_factor(f, args[!side]));
    }
    bool is_choice = weight->kind == RXJ_SELECT || weight->kind == RXJ_IF_THEN_ELSE;
    if (is_choice)
        return rxj_choose(c, weight->kind, of_row(c, args[0], f), weighted_sum(f, args[1]),
                          weighted_sum(f, args[2]));
    f->has_failed |= !is_real(weight, 0);
    return times_zero(c, total(f, 2));
}

/* ---- The scores ---- */

/* Repeated heads, a joined cache and a scale need no copy, since blocks are copied anyway. Nor does
 * a mask that is a formula. */
static rxj_expr *read_in_place(rxj_context *c, rxj_expr *e, void *data) {
    finder *f = data;
    rxj_graph_node *node = e->kind == RXJ_LOAD && rxj_has_plain_indices(e)
                               ? rxj_get(&f->graph->producers, e->buffer)
                               : NULL;
    if (!node)
        return rxj_rewrite_args(c, e, read_in_place, f);
    rxj_expr *value = node->stage.value;
    if (node->stage.term || node->readers.count > 1 || !rxj_may_move(node, f->node) ||
        rxj_is_costly(value) || f->nodes + rxj_node_count(value) > MAX_OPERAND_NODES ||
        !rxj_can_inline(c, &node->stage, e))
        return e;
    f->nodes += rxj_node_count(value);
    return read_in_place(c, instance_of(f, node, value, e), f);
}

/* Checks that had their buffers' names would make each layer's kernel one of its own. */
static rxj_expr *name_checks(rxj_context *c, rxj_expr *e, void *name) {
    e = rxj_rewrite_args(c, e, name_checks, name);
    return rxj_is_intrinsic(e, RXJ_CHECKED_INDEX)
               ? rxj_exchange(c, e, e->args.at[2], rxj_text_node(c, RXJ_STRING, name))
               : e;
}

static rxj_expr *operand_of(finder *f, rxj_expr *factor, char *name) {
    f->nodes = 0;
    return name_checks(f->c, rxj_guard_checks(f->c, read_in_place(f->c, factor, f)), name);
}

/* The product is worked out for every score, whatever guards its load. */
static bool is_always_in_range(rxj_context *c, rxj_expr *load) {
    for (size_t d = 0; d < load->args.count; d++)
        if (!rxj_prove_within(c, load->args.at[d], load->buffer->shape.at[d]))
            return false;
    return true;
}

/* Gives the scores as a stage, from the first product in them of which one factor has the keys. */
static bool find_product(finder *f, rxj_stage *scores) {
    rxj_context *c = f->c;
    rxj_exprs loads = rxj_distinct_loads(c, f->score);
    RXJ_EACH (load, loads) {
        rxj_graph_node *node = member_at(f, load);
        if (!node || !rxj_is_contraction(&node->stage) || !is_always_in_range(c, load))
            continue;
        *scores = node->stage;
        rxj_expr *const *factors = instance_of(f, node, scores->term, load)->args.at;
        size_t side = rxj_mentions(factors[1], f->keys);
        if (rxj_mentions(factors[0], f->keys) == side ||
            !rxj_dtype_equal(scores->term->dtype, f->node->stage.term->dtype))
            continue;
        rxj_expr *value =
            rxj_replace_subexpr(c, f->score, load, instance_of(f, node, scores->value, load));
        scores->term = rxj_mul(c, operand_of(f, factors[!side], "the queries"),
                               operand_of(f, factors[side], "the keys"));
        scores->value = operand_of(f, rxj_cast(c, scores->term->dtype, value), "the mask");
        return true;
    }
    return false;
}

/* ---- The stage ---- */

static void start_reduction(finder *f, rxj_expr *score, rxj_expr *value) {
    rxj_context *c = f->c;
    DLDataType dtype = score->dtype;
    rxj_expr *zero = rxj_number(c, dtype, 0);
    double lowest = fmax(f->lowest->real, dtype.bits > 32 ? -DBL_MAX : -(double)FLT_MAX);
    f->fused = f->node->stage;
    rxj_set_reduction(c, &f->fused, rxj_find_reducer("softmax_sum"), f->fused.reduce_axes,
                      rxj_tuple(c, RXJ_EXPRS(score, rxj_number(c, dtype, 1), value)),
                      RXJ_EXPRS(rxj_float(c, dtype, lowest), zero, zero));
}

/* Returns why it is no attention, or NULL. */
static const char *match(finder *f, const rxj_contraction *product, size_t side,
                         rxj_head_limits limits) {
    rxj_context *c = f->c;
    const rxj_stage *stage = &f->node->stage;
    rxj_vars columns = product->operands[!side].axes,
             axes = rxj_concat_axes(c, rxj_axes_without(c, stage->axes, columns), product->depth);
    f->score_count = rxj_product(c, rxj_extents(c, axes));
    f->members = rxj_private_producers(f->graph, f->node, is_part, f);
    rxj_expr *weight = expand(c, product->operands[side].factor, f);
    rxj_stage scores;
    if (!find_exponential(f, weight))
        return "the weights are no softmax, or something else reads them";
    if (f->score->dtype.bits > stage->term->dtype.bits || !find_product(f, &scores))
        return "the scores are no product, or something else reads them";
    rxj_expr *heads = rxj_add(c, rxj_count_of(c, scores.reduce_axes), rxj_count_of(c, columns));
    int64_t bytes = rxj_dtype_bytes(stage->term->dtype);
    if (heads->kind != RXJ_INT || heads->integer > limits.both / bytes ||
        rxj_count_of(c, scores.reduce_axes)->integer > limits.key / bytes)
        return "the head size is symbolic, or too large";

    start_reduction(f, rxj_make_inner(c, &scores, axes),
                    operand_of(f, product->operands[!side].factor, "the values"));
    RXJ_PUSH(c, f->fused.inner, scores);
    rxj_expr *has_keys = rxj_simplify(c, rxj_binary(c, RXJ_GT, f->keys->extent, rxj_int(c, 0)));
    rxj_expr *sum = rxj_choose(c, RXJ_SELECT, has_keys, weighted_sum(f, weight), total(f, 2));
    f->nodes = 0;
    rxj_expr *value = of_row(c, expand(c, stage->value, f), f);
    f->fused.value = rxj_guard_checks(c, rxj_replace(c, value, stage->totals.at[0], sum));
    return f->has_failed ? "the softmax is changed in a way that differs along its row" : NULL;
}

static void fuse(rxj_graph *graph, rxj_graph_node *node, size_t side, rxj_head_limits limits) {
    rxj_context *c = graph->c;
    rxj_contraction product = rxj_analyse_contraction(c, &node->stage);
    finder f = {c, graph, node, product.depth.at[0]};
    const char *why = match(&f, &product, side, limits);
    if (why) {
        rxj_decline(c, &node->declined, "fused attention", why);
        return;
    }
    node->stage = f.fused;
    node->stage.name = "attention";
    while (rxj_split_outputs(c, &node->stage, RXJ_FLOOR_DIV))
        continue;
    RXJ_EACH (part, f.taken)
        rxj_absorb(graph, node, part);
}

void rxj_fuse_attention(rxj_graph *graph, rxj_head_limits limits) {
    RXJ_EACH (node, graph->nodes) {
        const rxj_stage *stage = &node->stage;
        for (size_t side = 0; side < 2 && rxj_is_contraction(stage); side++)
            if (stage->reduce_axes.count == 1 && rxj_is_float(stage->term->dtype) &&
                follows_exponential(graph, stage->term->args.at[side], MAX_HOPS))
                fuse(graph, node, side, limits);
    }
    rxj_connect(graph);
}
