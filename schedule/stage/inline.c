/* Fusion, in three rounds. Each is right for any index; the rules only decide what is worth it.
 *
 * 1. Views (reshapes, transposes, slices, casts, constants) become indices in all their readers.
 * 2. A stage joins its only reader if that is as large: chains of maps, and reductions' epilogues.
 * 3. A map joins any other only reader that would not compute it again and again. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/rewrites.h"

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

bool rxj_can_inline(rxj_context *c, const rxj_stage *producer, rxj_expr *load) {
    cost inlined =
        cost_of(producer->value, producer->is_scan ? (rxj_vars){0} : producer->axes, load);
    return inlined.nodes <= MAX_INLINED_NODES && inlined.divisions <= MAX_NESTED_DIVISIONS &&
           (!rxj_calls(load, RXJ_CHECKED_INDEX) ||
            (!producer->term &&
             rxj_keeps_checks(rxj_instantiate(c, producer, producer->value, load), load)));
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
    if (node->stage.term || node->reads_mutable || rxj_node_count(value) > MAX_VIEW_NODES)
        return false;
    if (value->kind == RXJ_LOAD)
        return rxj_loads_in(c, value).count == 1;
    return !rxj_contains(value, RXJ_LOAD) && !rxj_contains(value, RXJ_INTRINSIC);
}

typedef struct view_inliner {
    rxj_graph *graph;
    rxj_graph_node *reader;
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
    rxj_graph_node *producer = rxj_get(&v->graph->producers, e->buffer);
    if (!producer || !is_view(c, producer) || !rxj_can_inline(c, &producer->stage, inlined))
        return inlined;
    rxj_expr *view = rxj_instantiate(c, &producer->stage, producer->stage.value, inlined);
    bool suits = rxj_node_count(view) <= MAX_STAGE_NODES &&
                 (!v->inner_axes || suits_inner_loop(c, view, *v->inner_axes));
    if (suits)
        rxj_absorb(v->graph, v->reader, producer);
    return suits ? view : inlined;
}

/* ---- Only readers ---- */

static const char fusing[] = "fusing into its reader";

static rxj_graph_node *current(rxj_graph_node *node) {
    if (node->merged_into)
        node->merged_into = current(node->merged_into);
    return node->merged_into ? node->merged_into : node;
}

/* NULL unless the node could move into a single reader. */
static rxj_graph_node *only_reader(rxj_context *c, rxj_graph_node *node) {
    if (node->is_pinned)
        return NULL;
    rxj_graph_node *only = current(node->readers.at[0]);
    RXJ_EACH (reader, node->readers) {
        if (current(reader) != only) {
            rxj_decline(c, &node->declined, fusing, "several stages read it");
            return NULL;
        }
    }
    if (node->reads_mutable && !rxj_may_move(node, only))
        rxj_decline(c, &node->declined, fusing, "what it reads may be updated in between");
    return rxj_may_move(node, only) ? only : NULL;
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

/* Whether the indices of `load` are the reader's axes, whole, and each once. */
static bool permutes_axes(rxj_context *c, rxj_expr *load, const rxj_stage *reader) {
    for (size_t d = 0; d < load->args.count; d++) {
        rxj_expr *index = load->args.at[d], *dim = load->buffer->shape.at[d];
        if (index->kind == RXJ_VAR ? !rxj_has_axis(reader->axes, index->var) ||
                                         !rxj_prove_equal(c, index->var->extent, dim)
                                   : !rxj_is_int(dim, 1))
            return false;
    }
    return !rxj_axes_in(c, reader->axes, load, false).count;
}

static bool joins_as_equal(rxj_context *c, const rxj_stage *producer, const rxj_stage *reader,
                           rxj_expr *in_value, rxj_expr *in_term) {
    if (in_term || !in_value || !same_size(c, producer->out, reader->out) ||
        is_guarded(reader->value, producer->out, false))
        return false;
    if (!producer->term)
        return true;
    if (producer->is_scan)
        return !reader->term && permutes_axes(c, in_value, reader);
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

/* The reader of a scan becomes one, along its own axis. */
static void take_reduction(rxj_context *c, const rxj_stage *producer, rxj_expr *load,
                           rxj_stage *reader) {
    reader->term = rxj_instantiate(c, producer, producer->term, load);
    reader->reduce_axes = producer->reduce_axes;
    reader->reducer = producer->reducer;
    reader->starts = producer->starts;
    reader->totals = producer->totals;
    reader->is_scan = producer->is_scan;
    reader->skips_zeros = producer->skips_zeros;
    if (!producer->is_scan)
        return;
    rxj_expr *step = rxj_instantiate(c, producer, rxj_use(c, producer->reduce_axes.at[0]), load);
    reader->reduce_axes = rxj_one_axis(c, step->var);
    rxj_set_indices(c, reader, rxj_stage_indices(c, reader));
}

static size_t check_count(rxj_expr *e) {
    size_t count = rxj_is_intrinsic(e, RXJ_CHECKED_INDEX);
    RXJ_EACH (arg, e->args)
        count += check_count(arg);
    return count;
}

/* A checked load in an arm is masked by the conditions around it, which repeat their own loads'
 * masks. So copies of one inside nested choices would grow exponentially. */
static bool repeats_checks(const rxj_stage *merged, const rxj_stage *producer,
                           const rxj_stage *reader) {
    enum { MAX_REPEATED_CHECKS = 4 };
    size_t count = check_count(merged->value);
    return count > MAX_REPEATED_CHECKS && rxj_contains(merged->value, RXJ_SELECT) &&
           count > check_count(producer->value) + check_count(reader->value);
}

static bool merge(rxj_graph *graph, rxj_graph_node *node, rxj_graph_node *reader,
                  rxj_expr *in_value) {
    rxj_context *c = graph->c;
    rxj_stage *producer = &node->stage, merged = reader->stage;
    merged.value = inline_loads(c, merged.value, producer);
    if (merged.term)
        merged.term = inline_loads(c, merged.term, producer);
    if (rxj_node_count(merged.value) + (merged.term ? rxj_node_count(merged.term) : 0) >
            MAX_STAGE_NODES ||
        repeats_checks(&merged, producer, &reader->stage))
        return false;

    if (producer->term)
        take_reduction(c, producer, in_value, &merged);
    /* The name tells the first step, unless that is a prologue, and as many more as fit. */
    if (!reader->stage.term && !rxj_starts_with(merged.name, producer->name))
        merged.name = rxj_format(c, "%s_%s", producer->name, merged.name);
    const char *cut = strlen(merged.name) > MAX_NAME ? memrchr(merged.name, '_', MAX_NAME) : NULL;
    if (cut && cut > merged.name)
        merged.name = rxj_copy_text(c, merged.name, (size_t)(cut - merged.name));
    reader->stage = merged;
    rxj_absorb(graph, reader, node);
    node->merged_into = reader;
    return true;
}

typedef bool joining_rule(rxj_context *c, const rxj_stage *producer, const rxj_stage *reader,
                          rxj_expr *in_value, rxj_expr *in_term);

/* Returns why it does not, or NULL. */
static const char *join(rxj_graph *graph, rxj_graph_node *node, rxj_graph_node *reader,
                        joining_rule *joins) {
    rxj_context *c = graph->c;
    bool is_mixed = false;
    rxj_expr *in_value = only_load(c, reader->stage.value, node->stage.out, &is_mixed);
    rxj_expr *in_term = only_load(c, reader->stage.term, node->stage.out, &is_mixed);
    if (is_mixed)
        return "its reader takes several of its elements at once";
    bool fits = (!in_value || rxj_can_inline(c, &node->stage, in_value)) &&
                (!in_term || rxj_can_inline(c, &node->stage, in_term));
    if (fits && !joins(c, &node->stage, &reader->stage, in_value, in_term))
        return node->stage.term && reader->stage.term
                   ? "both are reductions"
                   : "its reader would compute elements again, or step through them unevenly";
    return fits && merge(graph, node, reader, in_value) ? NULL : "the formula would be too large";
}

/* Backwards, so that a node's readers have already merged with each other. */
static void join_only_readers(rxj_graph *graph, joining_rule *joins) {
    for (size_t i = graph->nodes.count; i-- > 0;) {
        rxj_graph_node *node = graph->nodes.at[i], *reader = only_reader(graph->c, node);
        const char *why = reader ? join(graph, node, reader, joins) : NULL;
        if (why)
            rxj_decline(graph->c, &node->declined, fusing, why);
    }
    rxj_connect(graph);
}

void rxj_inline_views_and_chains(rxj_graph *graph) {
    RXJ_EACH (node, graph->nodes) {
        rxj_stage *stage = &node->stage;
        view_inliner v = {graph, node};
        stage->value = inline_views(graph->c, stage->value, &v);
        v.inner_axes = &stage->reduce_axes;
        stage->term = stage->term ? inline_views(graph->c, stage->term, &v) : NULL;
    }
    rxj_connect(graph);
    join_only_readers(graph, joins_as_equal);
}

static rxj_expr *guard_checks(rxj_context *c, rxj_expr *e, void *unused) {
    (void)unused;
    return rxj_guard_checks(c, e);
}

void rxj_inline_prologues(rxj_graph *graph) {
    join_only_readers(graph, joins_without_repeats);
    /* A gather that has moved into an arm of a T.Select is checked only where it is chosen. */
    RXJ_EACH (node, graph->nodes)
        rxj_rewrite_stage(graph->c, &node->stage, guard_checks, NULL);
}
