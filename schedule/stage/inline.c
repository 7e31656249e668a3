/* Fusion, in four rounds. Each is right for any index; the rules only decide what is worth it.
 *
 * 1. Views (reshapes, transposes, slices, casts, constants) become indices in all their readers.
 * 2. A stage joins its only reader if that is as large: chains of maps, and reductions' epilogues.
 * 3. On a CPU, what decodes small weights joins the contractions that read them (decoders.c).
 * 4. A map joins any other only reader that would not compute it again and again. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/graph.h"

enum { MAX_VIEW_NODES = 96, MAX_STAGE_NODES = 400, MAX_NAME = 40 };

/* ---- The budget ---- */

/* Simplifying takes time that is exponential in how deeply divisions nest, so these limits are on
 * an expression as it would be before that. Two reshapes that do not cancel reach the second. */
enum { MAX_INLINED_NODES = 4 * MAX_STAGE_NODES, MAX_NESTED_DIVISIONS = 4 };

typedef struct cost {
    size_t nodes, divisions;
} cost;

/* Of `e`, with the indices of `load` in the place of `axes`. */
static cost cost_of(rxj_expr *e, rxj_vars axes, rxj_expr *load) {
    for (size_t d = 0; e->kind == RXJ_VAR && d < axes.count; d++)
        if (e->var == axes.at[d])
            return cost_of(load->args.at[d], (rxj_vars){0}, NULL);
    cost total = {1, 0};
    RXJ_EACH (arg, e->args) {
        cost part = cost_of(arg, axes, load);
        total.nodes += part.nodes;
        total.divisions = part.divisions > total.divisions ? part.divisions : total.divisions;
    }
    total.divisions += e->kind == RXJ_FLOOR_DIV || e->kind == RXJ_FLOOR_MOD;
    return total;
}

static bool fits_budget(const rxj_stage *producer, rxj_expr *load) {
    cost inlined = cost_of(producer->value, producer->axes, load);
    return inlined.nodes <= MAX_INLINED_NODES && inlined.divisions <= MAX_NESTED_DIVISIONS;
}

static rxj_expr *inline_loads(rxj_context *c, rxj_expr *e, void *data) {
    const rxj_stage *producer = data;
    rxj_expr *inlined = rxj_rewrite_args(c, e, inline_loads, data);
    if (inlined->kind == RXJ_LOAD && inlined->buffer == producer->out)
        return rxj_instantiate(c, producer, producer->value, inlined);
    /* What an index was computed from may have become known. */
    return inlined != e && e->kind == RXJ_LOAD ? rxj_simplify(c, inlined) : inlined;
}

static bool is_affine(rxj_context *c, rxj_expr *index, rxj_vars axes) {
    RXJ_EACH (axis, axes)
        if (!rxj_stride_of(c, index, axis))
            return false;
    return true;
}

/* ---- Views ---- */

static bool is_view(rxj_context *c, const rxj_graph_node *node) {
    rxj_expr *value = rxj_without_casts(node->stage.value);
    if (node->stage.term || node->is_anchored || rxj_node_count(value) > MAX_VIEW_NODES)
        return false;
    if (value->kind == RXJ_LOAD)
        return rxj_loads_in(c, value).count == 1;
    return !rxj_contains(value, RXJ_LOAD) && !rxj_contains(value, RXJ_INTRINSIC);
}

typedef struct view_inliner {
    const rxj_graph *graph;
    const rxj_vars *inner_axes; /* of the loops that the expression is in, if it is a term */
} view_inliner;

/* An inner loop must step through memory evenly, and never read more bytes than it would have. */
static bool suits_inner_loop(rxj_context *c, rxj_expr *view, rxj_vars axes) {
    rxj_expr *load = rxj_without_casts(view);
    return load->kind != RXJ_LOAD ||
           (load->dtype.bits <= view->dtype.bits && is_affine(c, rxj_flat_index(c, load), axes));
}

static rxj_expr *inline_views(rxj_context *c, rxj_expr *e, void *data) {
    const view_inliner *v = data;
    rxj_expr *inlined = rxj_rewrite_args(c, e, inline_views, data);
    if (e->kind != RXJ_LOAD)
        return inlined;
    inlined = inlined == e ? e : rxj_simplify(c, inlined);
    const rxj_graph_node *producer = rxj_get(&v->graph->producers, e->buffer);
    if (!producer || !is_view(c, producer) || !fits_budget(&producer->stage, inlined))
        return inlined;
    rxj_expr *view = rxj_instantiate(c, &producer->stage, producer->stage.value, inlined);
    bool suits = rxj_node_count(view) <= MAX_STAGE_NODES &&
                 (!v->inner_axes || suits_inner_loop(c, view, *v->inner_axes));
    return suits ? view : inlined;
}

/* ---- Only readers ---- */

static rxj_graph_node *current(rxj_graph_node *node) {
    if (node->merged_into)
        node->merged_into = current(node->merged_into);
    return node->merged_into ? node->merged_into : node;
}

/* NULL unless the node could move into a single reader. */
static rxj_graph_node *only_reader(rxj_graph_node *node) {
    if (node->is_pinned)
        return NULL;
    rxj_graph_node *only = current(node->readers.at[0]);
    RXJ_EACH (reader, node->readers)
        if (current(reader) != only)
            return NULL;
    bool stays = (node->is_fixed && !only->is_fixed) ||
                 (node->is_anchored && node->position != only->position);
    return stays ? NULL : only;
}

/* The one load by which `e` reads `buffer`; NULL if there is none. `*is_mixed` if there are
 * several. */
static rxj_expr *only_load(rxj_context *c, rxj_expr *e, rxj_buffer *buffer, bool *is_mixed) {
    rxj_exprs loads = rxj_loads_in(c, e);
    rxj_expr *only = NULL;
    RXJ_EACH (load, loads) {
        if (load->buffer != buffer)
            continue;
        *is_mixed |= only && rxj_compare(only, load) != 0;
        only = load;
    }
    return only;
}

static bool is_guarded(rxj_expr *e, rxj_buffer *buffer, bool under_guard) {
    for (size_t i = 0; i < e->args.count; i++)
        if (is_guarded(e->args.at[i], buffer,
                       under_guard || (e->kind == RXJ_IF_THEN_ELSE && i > 0)))
            return true;
    return under_guard && e->kind == RXJ_LOAD && e->buffer == buffer;
}

/* Whether each step along any of `axes` moves `load` on evenly. */
static bool moves_with(rxj_context *c, rxj_expr *load, rxj_vars axes) {
    rxj_vars varying = rxj_varying(c, axes);
    RXJ_EACH (axis, varying)
        if (!rxj_mentions(load, axis))
            return false;
    return is_affine(c, rxj_flat_index(c, load), varying);
}

static bool same_size(rxj_context *c, rxj_buffer *a, rxj_buffer *b) {
    return rxj_prove_equal(c, rxj_product(c, a->shape), rxj_product(c, b->shape));
}

static bool joins_as_equal(rxj_context *c, const rxj_stage *producer, const rxj_stage *reader,
                           rxj_expr *in_value, rxj_expr *in_term) {
    if (in_term || !in_value || !same_size(c, producer->out, reader->out) ||
        is_guarded(reader->value, producer->out, false))
        return false;
    if (!producer->term)
        return true;
    bool indices_are_affine = !reader->term && moves_with(c, in_value, reader->axes);
    RXJ_EACH (index, in_value->args)
        indices_are_affine = indices_are_affine && is_affine(c, index, reader->axes);
    return indices_are_affine;
}

static bool joins_without_repeats(rxj_context *c, const rxj_stage *producer,
                                  const rxj_stage *reader, rxj_expr *in_value, rxj_expr *in_term) {
    if (producer->term || (in_value && !moves_with(c, in_value, reader->axes)))
        return false;
    if (!in_term)
        return true;
    return moves_with(c, in_term, reader->axes) && moves_with(c, in_term, reader->reduce_axes) &&
           (!rxj_has_window(c, reader, in_term) || rxj_is_padding(producer->value));
}

static void merge(rxj_context *c, rxj_graph_node *node, rxj_graph_node *reader,
                  rxj_expr *in_value) {
    rxj_stage *producer = &node->stage, merged = reader->stage;
    merged.value = inline_loads(c, merged.value, producer);
    if (merged.term)
        merged.term = inline_loads(c, merged.term, producer);
    if (rxj_node_count(merged.value) + (merged.term ? rxj_node_count(merged.term) : 0) >
        MAX_STAGE_NODES)
        return;

    if (producer->term) {
        merged.term = rxj_instantiate(c, producer, producer->term, in_value);
        merged.reduce_axes = producer->reduce_axes;
        merged.combiner = producer->combiner;
        merged.start = producer->start;
        merged.total = producer->total;
    }
    /* The name tells the first step, unless that is a prologue, and as many more as fit. */
    if (!reader->stage.term && !rxj_starts_with(merged.name, producer->name))
        merged.name = rxj_format(c, "%s_%s", producer->name, merged.name);
    const char *cut = strlen(merged.name) > MAX_NAME ? memrchr(merged.name, '_', MAX_NAME) : NULL;
    if (cut && cut > merged.name)
        merged.name = rxj_copy_text(c, merged.name, (size_t)(cut - merged.name));
    reader->stage = merged;
    reader->is_anchored |= node->is_anchored;
    node->merged_into = reader;
}

typedef bool joining_rule(rxj_context *c, const rxj_stage *producer, const rxj_stage *reader,
                          rxj_expr *in_value, rxj_expr *in_term);

/* Backwards, so that a node's readers have already merged with each other. */
static void join_only_readers(rxj_graph *graph, joining_rule *joins) {
    rxj_context *c = graph->c;
    for (size_t i = graph->nodes.count; i-- > 0;) {
        rxj_graph_node *node = graph->nodes.at[i], *reader = only_reader(node);
        if (!reader)
            continue;
        bool is_mixed = false;
        rxj_expr *in_value = only_load(c, reader->stage.value, node->stage.out, &is_mixed);
        rxj_expr *in_term = only_load(c, reader->stage.term, node->stage.out, &is_mixed);
        bool fits = (!in_value || fits_budget(&node->stage, in_value)) &&
                    (!in_term || fits_budget(&node->stage, in_term));
        if (!is_mixed && fits && joins(c, &node->stage, &reader->stage, in_value, in_term))
            merge(c, node, reader, in_value);
    }
    rxj_connect(graph);
}

void rxj_inline_stages(rxj_graph *graph) {
    RXJ_EACH (node, graph->nodes) {
        rxj_stage *stage = &node->stage;
        stage->value = inline_views(graph->c, stage->value, &(view_inliner){graph, NULL});
        if (stage->term)
            stage->term =
                inline_views(graph->c, stage->term, &(view_inliner){graph, &stage->reduce_axes});
    }
    rxj_connect(graph);
    join_only_readers(graph, joins_as_equal);
    if (!graph->machine->is_gpu)
        rxj_join_decoders(graph);
    join_only_readers(graph, joins_without_repeats);
    /* A gather that has moved into an arm of a T.Select is checked only where it is chosen. */
    RXJ_EACH (node, graph->nodes) {
        rxj_stage *stage = &node->stage;
        stage->value = rxj_guard_checks(graph->c, stage->value);
        stage->term = stage->term ? rxj_guard_checks(graph->c, stage->term) : NULL;
    }
}
