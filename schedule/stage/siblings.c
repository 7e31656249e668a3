/* Products that read one input, as a layer's queries, keys and values do, become one product:
 *
 *   q[i, j] = sum of x[i, k] * wq[j, k]
 *   v[i, j] = sum of x[i, k] * wv[j, k]
 * becomes
 *   w = the rows of wq, then those of wv                                  at bind time
 *   both[i, j] = sum of x[i, k] * w[j, k]
 *   q[i, j] = both[i, j]
 *   v[i, j] = both[i, j + the columns of q]
 *
 * Epilogues of one form go with the product. Others stay behind, as maps. */
#include "ir/arith.h"
#include "schedule/stage/contraction.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/rewrites.h"

enum { MAX_SIBLINGS = 4, MAX_APART = 32 /* nodes, from the first to the last */ };

enum { TERM, VALUE };

/* A contraction with weights, whose columns are one axis. */
typedef struct sibling {
    rxj_graph_node *node;
    rxj_vars rows;
    rxj_var *column;
    rxj_expr *own_column; /* that in the node's axes */
    rxj_expr *formulas[2];
    rxj_exprs loads[2]; /* those in each that run along the columns */
} sibling;

typedef RXJ_VEC(sibling) siblings;

static double bytes_of(rxj_expr *load) {
    return rxj_estimate_elements(load->buffer) * (double)rxj_dtype_bytes(load->dtype);
}

/* Zeroed unless the node is such a contraction, and within the limits. */
static sibling read_sibling(const rxj_graph *graph, rxj_graph_node *node, int64_t most_rows,
                            int64_t most_bytes) {
    rxj_context *c = graph->c;
    const rxj_stage *stage = &node->stage;
    if (!rxj_is_contraction(stage) || node->is_fixed || node->reads_mutable || stage->inner.count)
        return (sibling){0};
    rxj_contraction product = rxj_analyse_contraction(c, stage);
    size_t side = rxj_reads_only_fixed(graph, product.operands[1].factor);
    rxj_operand weights = product.operands[side], input = product.operands[1 - side];
    rxj_expr *columns = rxj_count_of(c, weights.axes);
    if (!weights.load || !input.load || !rxj_reads_only_fixed(graph, weights.factor) ||
        rxj_varying(c, product.batch).count || !weights.axes.count || columns->kind != RXJ_INT ||
        rxj_smallest(rxj_count_of(c, input.axes)) > most_rows ||
        bytes_of(weights.load) > (double)most_bytes)
        return (sibling){0};

    rxj_vars parts = rxj_order_by_stride(c, weights.axes, weights.load);
    sibling s = {node, rxj_order_by_stride(c, input.axes, input.load),
                 rxj_new_axis(c, "column", columns),
                 rxj_linearize(c, rxj_uses(c, parts), rxj_extents(c, parts))};
    rxj_exprs digits = rxj_delinearize(c, rxj_use(c, s.column), rxj_extents(c, parts));
    rxj_map values = {0};
    for (size_t i = 0; i < parts.count; i++)
        rxj_put(c, &values, parts.at[i], digits.at[i]);
    RXJ_EACH (axis, product.batch)
        rxj_put(c, &values, axis, rxj_int(c, 0));
    for (int formula = TERM; formula <= VALUE; formula++) {
        rxj_expr *written = formula == TERM ? stage->term : stage->value;
        s.formulas[formula] = rxj_simplify(c, rxj_substitute(c, written, &values));
        rxj_exprs loads = rxj_distinct_loads(c, s.formulas[formula]);
        RXJ_EACH (load, loads)
            if (rxj_mentions(load, s.column))
                RXJ_PUSH(c, s.loads[formula], load);
    }
    return s;
}

/* ---- Matching ---- */

/* The product will stand where the first sibling does. */
static bool is_weight_for(const rxj_graph *graph, const sibling *first, rxj_buffer *buffer) {
    const rxj_graph_node *producer = rxj_get(&graph->producers, buffer);
    return rxj_is_fixed(graph, buffer) && (producer ? producer->position < first->node->position
                                                    : rxj_get(&graph->given, buffer) != NULL);
}

/* The one dimension that the columns run along, from end to end; or else the rank. */
static size_t column_dim(const sibling *s, rxj_expr *load) {
    size_t rank = load->args.count, found = rank;
    for (size_t d = 0; d < rank; d++) {
        if (!rxj_mentions(load->args.at[d], s->column))
            continue;
        if (found < rank || load->args.at[d]->kind != RXJ_VAR ||
            !rxj_is_int(load->buffer->shape.at[d], s->column->extent->integer))
            return rank;
        found = d;
    }
    return found;
}

static bool can_concatenate(const rxj_graph *graph, const sibling *a, rxj_expr *in_a,
                            const sibling *b, rxj_expr *in_b) {
    size_t dim = column_dim(a, in_a), rank = in_a->args.count;
    if (dim == rank || in_b->args.count != rank || column_dim(b, in_b) != dim ||
        !rxj_dtype_equal(in_a->dtype, in_b->dtype) || !rxj_is_fixed(graph, in_a->buffer) ||
        !is_weight_for(graph, a, in_b->buffer))
        return false;
    for (size_t d = 0; d < rank; d++) {
        rxj_expr *extent = in_a->buffer->shape.at[d];
        if (extent->kind != RXJ_INT ||
            (d != dim && !rxj_is_int(in_b->buffer->shape.at[d], extent->integer)))
            return false;
    }
    return true;
}

static bool pair_axes(rxj_context *c, rxj_vars from, rxj_vars to, rxj_map *values) {
    for (size_t i = 0; i < from.count; i++) {
        if (to.count != from.count || !rxj_prove_equal(c, from.at[i]->extent, to.at[i]->extent))
            return false;
        rxj_put(c, values, from.at[i], rxj_use(c, to.at[i]));
    }
    return to.count == from.count;
}

/* Whether two formulas differ only in the weights that they read along their columns. */
static bool have_one_form(const rxj_graph *graph, const sibling *a, const sibling *b, int formula) {
    rxj_context *c = graph->c;
    const rxj_stage *first = &a->node->stage, *second = &b->node->stage;
    rxj_exprs in_a = a->loads[formula], in_b = b->loads[formula];
    rxj_expr *of_b = b->formulas[formula];
    rxj_map values = {0};
    if (in_a.count != in_b.count || !pair_axes(c, b->rows, a->rows, &values) ||
        !pair_axes(c, second->reduce_axes, first->reduce_axes, &values) ||
        !rxj_dtype_equal(first->term->dtype, second->term->dtype))
        return false;
    rxj_put(c, &values, second->totals.at[0], rxj_use(c, first->totals.at[0]));
    for (size_t i = 0; i < in_a.count; i++) {
        if (!can_concatenate(graph, a, in_a.at[i], b, in_b.at[i]))
            return false;
        rxj_expr *moved = rxj_replace(c, in_b.at[i], b->column, rxj_use(c, a->column));
        of_b =
            rxj_replace_subexpr(c, of_b, in_b.at[i], rxj_load(c, in_a.at[i]->buffer, moved->args));
    }
    return rxj_compare(a->formulas[formula], rxj_simplify(c, rxj_substitute(c, of_b, &values))) ==
           0;
}

static bool are_siblings(const rxj_graph *graph, const sibling *a, const sibling *b) {
    const rxj_stage *first = &a->node->stage, *second = &b->node->stage;
    return a->node->may_quantize == b->node->may_quantize &&
           first->skips_zeros == second->skips_zeros &&
           rxj_compare(first->starts.at[0], second->starts.at[0]) == 0 &&
           have_one_form(graph, a, b, TERM);
}

/* ---- Merging ---- */

static int64_t columns_of(siblings group) {
    int64_t columns = 0;
    RXJ_EACH (s, group)
        columns += s.column->extent->integer;
    return columns;
}

/* What the siblings read along their columns, by their loads at `index` in one of their formulas.
 */
static rxj_buffer *concatenate(rxj_graph *graph, siblings group, int formula, size_t index) {
    rxj_context *c = graph->c;
    rxj_expr *first = group.at[0].loads[formula].at[index];
    size_t dim = column_dim(&group.at[0], first);
    int64_t end = columns_of(group);
    rxj_exprs shape = rxj_copy_exprs(c, first->buffer->shape);
    shape.at[dim] = rxj_int(c, end);
    const char *name = rxj_format(c, "%s_joined", first->buffer->name);
    rxj_stage joined = rxj_new_stage(c, "concat", rxj_new_buffer(c, name, first->dtype, shape));
    rxj_expr *column = rxj_use(c, joined.axes.at[dim]);
    for (size_t i = group.count; i-- > 0;) {
        rxj_expr *is_own = rxj_binary(c, RXJ_LT, column, rxj_int(c, end));
        end -= group.at[i].column->extent->integer;
        rxj_exprs at = rxj_uses(c, joined.axes);
        at.at[dim] = rxj_sub(c, column, rxj_int(c, end));
        rxj_expr *part = rxj_load(c, group.at[i].loads[formula].at[index]->buffer, at);
        joined.value =
            joined.value ? rxj_choose(c, RXJ_IF_THEN_ELSE, is_own, part, joined.value) : part;
    }
    joined.value = rxj_simplify(c, joined.value);
    rxj_mark_fixed(graph, rxj_add_part(graph, joined, group.at[0].node));
    return joined.out;
}

/* The first sibling's formula, over the weights of all. */
static rxj_expr *join_formulas(rxj_graph *graph, siblings group, int formula) {
    rxj_context *c = graph->c;
    rxj_expr *joined = group.at[0].formulas[formula];
    rxj_exprs loads = group.at[0].loads[formula];
    for (size_t i = 0; i < loads.count; i++) {
        rxj_buffer *all = concatenate(graph, group, formula, i);
        joined = rxj_replace_subexpr(c, joined, loads.at[i], rxj_load(c, all, loads.at[i]->args));
    }
    return joined;
}

/* Leaves the sibling a map over its part of the product. */
static void read_from(rxj_context *c, const sibling *s, rxj_buffer *product, int64_t first_column,
                      bool has_epilogue) {
    rxj_stage *stage = &s->node->stage;
    rxj_exprs at = rxj_uses(c, s->rows);
    RXJ_PUSH(c, at, rxj_simplify_index(c, rxj_add(c, s->own_column, rxj_int(c, first_column))));
    rxj_expr *element = rxj_load(c, product, at);
    s->node->may_quantize = false;
    *stage = (rxj_stage){
        "epilogue",
        stage->loc,
        stage->out,
        stage->axes,
        stage->at,
        has_epilogue ? element : rxj_replace(c, stage->value, stage->totals.at[0], element)};
}

static void add_product(rxj_graph *graph, siblings group) {
    rxj_context *c = graph->c;
    const sibling *first = &group.at[0];
    rxj_stage product = first->node->stage;
    bool has_epilogue = true;
    for (size_t i = 1; i < group.count; i++)
        has_epilogue &= have_one_form(graph, first, &group.at[i], VALUE);
    product.term = join_formulas(graph, group, TERM);
    product.value =
        has_epilogue ? join_formulas(graph, group, VALUE) : rxj_use(c, product.totals.at[0]);

    rxj_exprs shape = rxj_extents(c, first->rows);
    RXJ_PUSH(c, shape, rxj_int(c, columns_of(group)));
    const char *name = rxj_format(c, "%s_joined", product.out->name);
    product.out = rxj_new_buffer(c, name, product.value->dtype, shape);
    product.axes = rxj_new_stage(c, name, product.out).axes;
    product.at = RXJ_NO_EXPRS;
    rxj_map axes = {0};
    for (size_t d = 0; d < product.axes.count; d++)
        rxj_put(c, &axes, d < first->rows.count ? first->rows.at[d] : first->column,
                rxj_use(c, product.axes.at[d]));
    rxj_substitute_in_stage(c, &product, &axes);

    rxj_graph_node *node = rxj_add_part(graph, product, group.at[0].node);
    int64_t columns = 0;
    RXJ_EACH (s, group) {
        rxj_absorb(graph, node, rxj_copy(c, s.node, sizeof *s.node));
        read_from(c, &s, product.out, columns, has_epilogue);
        columns += s.column->extent->integer;
    }
}

bool rxj_merge_siblings(rxj_graph *graph, int64_t most_rows, int64_t most_bytes) {
    rxj_context *c = graph->c;
    rxj_map known = {0}; /* the nodes that may still be merged, each to its sibling */
    RXJ_EACH (node, graph->nodes) {
        sibling s = read_sibling(graph, node, most_rows, most_bytes);
        if (s.node)
            rxj_put(c, &known, node, rxj_copy(c, &s, sizeof s));
    }
    bool has_merged = false;
    rxj_graph_nodes given = graph->nodes;
    graph->nodes = (rxj_graph_nodes){0};
    for (size_t first = 0; first < given.count; first++) {
        siblings group = {0};
        for (size_t i = first; i < given.count && i < first + MAX_APART; i++) {
            const sibling *s = rxj_get(&known, given.at[i]);
            if (s && s->node->stage.term && group.count < MAX_SIBLINGS &&
                (i == first || are_siblings(graph, &group.at[0], s)))
                RXJ_PUSH(c, group, *s);
            if (!group.count)
                break;
        }
        if (group.count > 1)
            add_product(graph, group);
        has_merged |= group.count > 1;
        RXJ_PUSH(c, graph->nodes, given.at[first]);
    }
    if (has_merged)
        rxj_connect(graph);
    return has_merged;
}
