/* What plans need to know about a stage of attention. */
#include "schedule/stage/attention.h"

#include "schedule/bounds/checks.h"

rxj_attention rxj_analyse_attention(rxj_context *c, const rxj_stage *stage) {
    const rxj_stage *scores = &stage->inner.at[0];
    rxj_attention a = {.query = scores->term->args.at[0],
                       .key = scores->term->args.at[1],
                       .value = RXJ_LAST(stage->term->args),
                       .score = scores->value,
                       .product = scores->totals.at[0],
                       .keys = stage->reduce_axes.at[0],
                       .depth = scores->reduce_axes,
                       .columns = rxj_axes_without(c, rxj_varying(c, stage->axes), scores->axes)};
    rxj_vars others = rxj_axes_without(c, stage->axes, a.columns);
    rxj_expr *shared = rxj_tuple(c, RXJ_EXPRS(a.key, a.value));
    a.rows = rxj_axes_in(c, others, shared, false);
    a.batch = rxj_axes_in(c, others, shared, true);
    a.query = rxj_hoist_loads(c, a.query, stage->reduce_axes); /* it is read before any key */
    return a;
}

/* Whether it only rises or only falls with `x`, once all else is given. */
static bool is_monotonic(rxj_expr *e, rxj_var *x) {
    if (e->kind == RXJ_VAR || !rxj_mentions(e, x))
        return true;
    rxj_expr *const *args = e->args.at;
    if (e->kind == RXJ_SELECT || e->kind == RXJ_IF_THEN_ELSE)
        return !rxj_mentions(args[0], x) && is_monotonic(args[1], x) && is_monotonic(args[2], x);
    if (!rxj_is_float(e->dtype))
        return false;
    if (e->kind == RXJ_CAST ||
        (e->kind == RXJ_INTRINSIC && rxj_is_one_of(e->intrinsic->name, "T.tanh T.sigmoid")))
        return is_monotonic(args[0], x);
    bool is_either =
        rxj_kind_is(e->kind, RXJ_POLYNOMIAL) || e->kind == RXJ_MIN || e->kind == RXJ_MAX;
    if ((is_either || e->kind == RXJ_DIV) && !rxj_mentions(args[1], x))
        return is_monotonic(args[0], x);
    return is_either && !rxj_mentions(args[0], x) && is_monotonic(args[1], x);
}

bool rxj_may_hide_keys(const rxj_attention *a) {
    return rxj_mentions(a->score, a->keys) && is_monotonic(a->score, a->product);
}
