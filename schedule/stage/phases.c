/* TVM writes a transposed convolution as a plain one over an input that is spread out with zeros.
 * Each phase of the output meets the other elements with taps of its own, so the zeros can go:
 *
 *   spread[i] = x[i // 2] if i % 2 == 0 else 0
 *   out[h] = sum over k < 4 of spread[h + k] * w[k]
 * becomes
 *   dense[i] = x[i]
 *   out[2 * h + phase] = sum over k < 2 of dense[h + k + phase] * w[2 * k + phase]
 */
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/stage/rewrites.h"

enum { MAX_STRIDE = 32 };

/* Along one dimension, only every `stride`th element from `first` on may be other than 0. */
typedef struct spreading {
    size_t dim;
    int64_t stride, first;
    rxj_var *output, *tap; /* the reader's index is their sum */
} spreading;

typedef struct transposed {
    size_t side; /* the operand of the term that reads `spread` */
    const rxj_stage *spread;
    RXJ_VEC(spreading) dims;
} transposed;

/* ---- Recognising ---- */

static bool is_zero(rxj_expr *e) {
    if (e->kind == RXJ_IF_THEN_ELSE)
        return is_zero(e->args.at[1]) && is_zero(e->args.at[2]);
    return rxj_is_int(e, 0) || (e->kind == RXJ_FLOAT && e->real == 0);
}

static int64_t modulus_of(rxj_expr *e, rxj_var *axis) {
    if (e->kind == RXJ_FLOOR_MOD && e->args.at[1]->kind == RXJ_INT && rxj_mentions(e, axis))
        return e->args.at[1]->integer;
    int64_t found = 0;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = modulus_of(e->args.at[i], axis);
    return found;
}

static rxj_expr *scaled(rxj_context *c, rxj_var *axis, int64_t stride, rxj_expr *offset) {
    return rxj_add(c, rxj_mul(c, rxj_use(c, axis), rxj_int(c, stride)), offset);
}

static bool read_zeros(rxj_context *c, rxj_expr *value, rxj_var *axis, spreading *s) {
    s->stride = modulus_of(value, axis);
    if (s->stride < 2 || s->stride > MAX_STRIDE)
        return false;
    size_t found = 0;
    for (int64_t first = 0; first < s->stride; first++) {
        rxj_expr *at = scaled(c, axis, s->stride, rxj_int(c, first));
        if (is_zero(rxj_simplify(c, rxj_replace(c, value, axis, at))))
            continue;
        s->first = first;
        found++;
    }
    return found == 1;
}

static bool read_window(rxj_context *c, const rxj_stage *stage, rxj_expr *index, spreading *s) {
    rxj_vars outputs = rxj_axes_in(c, stage->axes, index, true),
             taps = rxj_axes_in(c, stage->reduce_axes, index, true);
    if (outputs.count != 1 || taps.count != 1)
        return false;
    s->output = outputs.at[0];
    s->tap = taps.at[0];
    return s->tap->extent->kind == RXJ_INT && s->tap->extent->integer >= s->stride &&
           rxj_prove_equal(c, index, rxj_add(c, rxj_use(c, s->output), rxj_use(c, s->tap)));
}

/* Has no dims unless the term's operand `side` reads a spread input. */
static transposed read_transposed(const rxj_graph *graph, const rxj_stage *stage, size_t side) {
    rxj_context *c = graph->c;
    rxj_expr *operand = stage->term->args.at[side], *load = rxj_without_casts(operand);
    const rxj_graph_node *producer =
        load->kind == RXJ_LOAD ? rxj_get(&graph->producers, load->buffer) : NULL;
    if (!producer || producer->reads_mutable || producer->stage.term)
        return (transposed){0};
    transposed t = {side, &producer->stage};
    for (size_t d = 0; d < load->args.count; d++) {
        spreading s = {d};
        if (!read_zeros(c, t.spread->value, t.spread->axes.at[d], &s) ||
            !read_window(c, stage, load->args.at[d], &s))
            continue;
        rxj_exprs rest = rxj_copy_exprs(c, load->args);
        rest.at[d] = stage->term->args.at[1 - side];
        if (!rxj_mentions(rxj_tuple(c, rest), s.output)) {
            rest.at[d] = rxj_int(c, 0);
            if (!rxj_mentions(rxj_tuple(c, rest), s.tap))
                RXJ_PUSH(c, t.dims, s);
        }
    }
    return t;
}

/* ---- Rewriting ---- */

static rxj_expr *count_of_strides(rxj_context *c, rxj_var *axis, int64_t stride) {
    return rxj_simplify_index(c, rxj_ceil_div(c, axis->extent, rxj_int(c, stride)));
}

/* The spread input without its zeros, and as long as the phases read it. */
static rxj_stage dense_input(rxj_context *c, const transposed *t) {
    rxj_buffer *spread = t->spread->out;
    rxj_exprs shape = rxj_copy_exprs(c, spread->shape);
    RXJ_EACH (s, t->dims)
        shape.at[s.dim] = rxj_simplify_index(c, rxj_add(c, count_of_strides(c, s.output, s.stride),
                                                        count_of_strides(c, s.tap, s.stride)));
    rxj_stage dense =
        rxj_new_stage(c, t->spread->name, rxj_new_buffer(c, spread->name, spread->dtype, shape));
    rxj_exprs at = rxj_uses(c, dense.axes);
    rxj_expr *is_inside = rxj_number(c, RXJ_BOOL, 1);
    RXJ_EACH (s, t->dims) {
        at.at[s.dim] = scaled(c, dense.axes.at[s.dim], s.stride, rxj_int(c, s.first));
        is_inside = rxj_binary(c, RXJ_AND, is_inside,
                               rxj_binary(c, RXJ_LT, at.at[s.dim], spread->shape.at[s.dim]));
    }
    dense.value = rxj_simplify(
        c, rxj_choose(c, RXJ_IF_THEN_ELSE, is_inside,
                      rxj_instantiate(c, t->spread, t->spread->value, rxj_load(c, spread, at)),
                      rxj_number(c, spread->dtype, 0)));
    return dense;
}

/* If an output is not whole strides long, the sums go to a buffer that is, and `node` crops it. */
static rxj_graph_node *round_up(rxj_graph *graph, rxj_graph_node *node, const transposed *t) {
    rxj_context *c = graph->c;
    rxj_stage sum = node->stage;
    rxj_exprs shape = rxj_copy_exprs(c, sum.out->shape);
    bool is_whole = true;
    RXJ_EACH (s, t->dims) {
        rxj_expr *extent = rxj_simplify_index(
            c, rxj_mul(c, count_of_strides(c, s.output, s.stride), rxj_int(c, s.stride)));
        is_whole &= rxj_prove_equal(c, extent, s.output->extent);
        shape.at[rxj_index_of(sum.axes, s.output)] = extent;
    }
    if (is_whole)
        return node;
    sum.out = rxj_new_buffer(c, sum.out->name, sum.term->dtype, shape);
    sum.value = rxj_use(c, sum.totals.at[0]);
    node->stage = (rxj_stage){sum.name, sum.loc, node->stage.out, sum.axes,
                              .value = rxj_replace(c, node->stage.value, sum.totals.at[0],
                                                   rxj_load(c, sum.out, rxj_uses(c, sum.axes)))};
    rxj_graph_node *added = rxj_add_part(graph, sum, node);
    added->reads_mutable = node->reads_mutable;
    return added;
}

/* A phase with fewer taps than others reads zeros for the last, and some weight that exists. */
static void split(rxj_context *c, rxj_stage *stage, const transposed *t, rxj_buffer *dense) {
    rxj_expr *input = stage->term->args.at[t->side], *load = rxj_without_casts(input),
             *has_tap = rxj_number(c, RXJ_BOOL, 1);
    rxj_exprs at = rxj_copy_exprs(c, load->args);
    rxj_vars steps = stage->reduce_axes;
    rxj_map values = {0};
    RXJ_EACH (s, t->dims) {
        rxj_expr *stride = rxj_int(c, s.stride);
        rxj_var *output = rxj_new_axis(c, s.output->name, count_of_strides(c, s.output, s.stride)),
                *phase = rxj_new_axis(c, "phase", stride),
                *step = rxj_new_axis(c, s.tap->name, count_of_strides(c, s.tap, s.stride));
        rxj_expr *lag = rxj_sub(c, rxj_int(c, s.first), rxj_use(c, phase));
        rxj_expr *tap = scaled(c, step, s.stride, rxj_binary(c, RXJ_FLOOR_MOD, lag, stride));
        at.at[s.dim] = rxj_sub(c, rxj_add(c, rxj_use(c, output), rxj_use(c, step)),
                               rxj_binary(c, RXJ_FLOOR_DIV, lag, stride));
        has_tap = rxj_binary(c, RXJ_AND, has_tap, rxj_binary(c, RXJ_LT, tap, s.tap->extent));
        steps = rxj_with_axis_replaced(c, steps, s.tap, rxj_one_axis(c, step));
        rxj_put(c, &values, s.output, scaled(c, output, s.stride, rxj_use(c, phase)));
        rxj_put(c, &values, s.tap,
                rxj_binary(c, RXJ_MIN, tap, rxj_sub(c, s.tap->extent, rxj_int(c, 1))));
    }
    input = rxj_choose(c, RXJ_IF_THEN_ELSE, has_tap,
                       rxj_exchange(c, input, load, rxj_at(c, load->loc, rxj_load(c, dense, at))),
                       rxj_number(c, input->dtype, 0));
    rxj_expr *weight = rxj_substitute(c, stage->term->args.at[1 - t->side], &values);
    stage->term = rxj_simplify(c, rxj_mul(c, input, weight));
    stage->skips_zeros = true;
    stage->reduce_axes = steps;
    stage->value = rxj_simplify(c, rxj_substitute(c, stage->value, &values));
    rxj_set_indices(c, stage, rxj_substitute_all(c, rxj_stage_indices(c, stage), &values));
}

void rxj_split_phases(rxj_graph *graph) {
    rxj_graph_nodes given = graph->nodes;
    graph->nodes = (rxj_graph_nodes){0};
    RXJ_EACH (node, given) {
        transposed t = {0};
        for (size_t side = 0; side < 2 && !t.dims.count && rxj_is_contraction(&node->stage); side++)
            t = read_transposed(graph, &node->stage, side);
        if (t.dims.count) {
            rxj_buffer *dense = rxj_add_part(graph, dense_input(graph->c, &t), node)->stage.out;
            split(graph->c, &round_up(graph, node, &t)->stage, &t, dense);
        }
        RXJ_PUSH(graph->c, graph->nodes, node);
    }
    rxj_connect(graph);
}
