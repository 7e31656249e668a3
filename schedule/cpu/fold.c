/* Works out at bind time what a contraction's epilogue does with weights alone, as a batch norm's.
 *
 *   (total - mean[j]) / sqrt(variance[j] + epsilon) * gamma[j] + beta[j]
 * becomes
 *   (total - mean[j]) * factor[j] * gamma[j] + beta[j]
 *
 * The steps keep their order, and the panel its values. Multiplying those by the scale would save a
 * step or two, but would make NaNs of an infinite scale, and overflow where the module does not. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/cpu/panel.h"
#include "schedule/stage/formula.h"

/* Whether `e` is known at bind time, and the same for all the rows. */
static bool is_steady(const rxj_panel *p, rxj_expr *e) {
    rxj_context *c = p->graph->c;
    rxj_var_set used = {.c = c};
    rxj_walk(e, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (!var->extent || (!rxj_is_int(var->extent, 1) && !rxj_mentions(p->load, var)))
            return false;
    return rxj_contains(e, RXJ_LOAD) && rxj_reads_only_fixed(p->graph, e);
}

/* A square root is never so small or so large that its reciprocal is out of range. */
static bool is_square_root(const rxj_graph *graph, rxj_expr *e) {
    const rxj_graph_node *node = e->kind == RXJ_LOAD ? rxj_get(&graph->producers, e->buffer) : NULL;
    if (node)
        return !node->stage.term && is_square_root(graph, node->stage.value);
    return e->kind == RXJ_INTRINSIC && rxj_is(e->intrinsic->name, "T.sqrt") && e->dtype.bits >= 32;
}

static rxj_expr *fold(rxj_context *c, rxj_expr *e, void *data) {
    const rxj_panel *p = data;
    if (is_steady(p, e))
        return rxj_is_costly(e) ? rxj_tabulate(p, "factor", e) : e;
    if (e->kind == RXJ_IF_THEN_ELSE) /* what a condition guards may not be worked out alone */
        return e;
    rxj_expr *divisor = e->kind == RXJ_DIV ? e->args.at[1] : NULL;
    if (!divisor || !is_square_root(p->graph, divisor) || !is_steady(p, divisor))
        return rxj_rewrite_args(c, e, fold, data);
    rxj_expr *reciprocal = rxj_binary(c, RXJ_DIV, rxj_number(c, e->dtype, 1), divisor);
    return rxj_mul(c, fold(c, e->args.at[0], data), rxj_tabulate(p, "factor", reciprocal));
}

void rxj_fold_epilogue(const rxj_panel *p) {
    if (p->is_fixed)
        p->node->stage.value = fold(p->graph->c, p->node->stage.value, (void *)p);
}
