/* Folds a batch norm, or whatever else scales a contraction's columns by weights, into its panel.
 *
 *   max((total - mean[j]) / deviation[j] * gamma[j] + beta[j], 0)
 * becomes
 *   max(total + offset[j], 0)
 * with column j of the panel multiplied by gamma[j] / deviation[j]. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/cpu/panel.h"
#include "schedule/stage/formula.h"

/* whole = total * scale + offset. The offset may be NULL. */
typedef struct line {
    rxj_expr *whole, *scale, *offset;
} line;

/* Whether `e` is known at bind time, and the same for all the rows. */
static bool is_steady(const rxj_panel *p, rxj_expr *e) {
    rxj_context *c = p->graph->c;
    rxj_var_set used = {.c = c};
    rxj_walk(e, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (!var->extent || (!rxj_is_int(var->extent, 1) && !rxj_mentions(p->load, var)))
            return false;
    return rxj_reads_only_fixed(p->graph, e);
}

static line read_line(const rxj_panel *p, rxj_expr *e) {
    rxj_context *c = p->graph->c;
    rxj_var *total = p->node->stage.totals.at[0];
    if (e->kind == RXJ_VAR && e->var == total)
        return (line){e, rxj_number(c, e->dtype, 1)};
    if (!rxj_kind_is(e->kind, RXJ_POLYNOMIAL) && e->kind != RXJ_DIV)
        return (line){0};
    size_t side = !rxj_mentions(e->args.at[0], total);
    rxj_expr *steady = e->args.at[!side];
    line l = is_steady(p, steady) ? read_line(p, e->args.at[side]) : (line){0};
    if (!l.whole || (side && e->kind != RXJ_ADD && e->kind != RXJ_MUL))
        return (line){0};
    if (e->kind == RXJ_ADD || e->kind == RXJ_SUB)
        return (line){
            e, l.scale,
            rxj_binary(c, e->kind, l.offset ? l.offset : rxj_number(c, e->dtype, 0), steady)};
    return (line){e, rxj_binary(c, e->kind, l.scale, steady),
                  l.offset ? rxj_binary(c, e->kind, l.offset, steady) : NULL};
}

/* The first one, and of those the longest. What a condition guards may not be worked out alone. */
static line find_line(const rxj_panel *p, rxj_expr *e) {
    line l = read_line(p, e);
    size_t count = e->kind == RXJ_IF_THEN_ELSE ? 1 : e->args.count;
    for (size_t i = 0; !l.whole && i < count; i++)
        l = find_line(p, e->args.at[i]);
    return l;
}

rxj_expr *rxj_fold_epilogue(const rxj_panel *p) {
    rxj_context *c = p->graph->c;
    rxj_stage *stage = &p->node->stage;
    if (!p->is_fixed || rxj_panel_operand(p) != p->load || !rxj_is_float(p->load->dtype))
        return NULL;
    /* A constant scale is not worth a second copy of weights that others may share. */
    line l = find_line(p, stage->value);
    if (!l.whole || !rxj_contains(l.scale, RXJ_LOAD))
        return NULL;
    rxj_var *folded = rxj_new_var(c, "folded", stage->term->dtype);
    rxj_expr *rest = rxj_replace_subexpr(c, stage->value, l.whole, rxj_use(c, folded));
    if (rxj_mentions(rest, stage->totals.at[0]))
        return NULL;
    rxj_expr *total = rxj_use(c, stage->totals.at[0]);
    stage->value = rxj_replace(
        c, rest, folded, l.offset ? rxj_add(c, total, rxj_tabulate(p, "offset", l.offset)) : total);
    return rxj_tabulate(p, "scale", l.scale);
}
