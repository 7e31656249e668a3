#include "schedule/stage/verify.h"

#include "schedule/stage/print.h"

void rxj_require_of_stage(rxj_context *c, const rxj_stage *stage, bool holds, const char *rule) {
    if (holds)
        return;
    rxj_stage_printer p = rxj_new_stage_printer(c, false);
    rxj_print_stage(&p, stage);
    rxj_throw(c, rxj_error(RXJ_ERROR_INTERNAL, "scheduling %s broke the rule that %s:\n%.2000s",
                           stage->name, rule, rxj_printed_text(&p)));
}

/* An axis of extent 1 is always 0, so it needs no loop. */
static bool has_only(rxj_context *c, rxj_expr *e, rxj_vars axes) {
    rxj_var_set used = {.c = c};
    rxj_walk(e, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (var->extent && !rxj_is_int(var->extent, 1) && !rxj_has_axis(axes, var))
            return false;
    return true;
}

static void verify_reduction(rxj_context *c, const rxj_stage *stage, rxj_vars all) {
    rxj_exprs terms = rxj_members_of(c, stage->term);
    size_t members = stage->reducer->members;
    rxj_require_of_stage(c, stage,
                         terms.count == members && stage->starts.count == members &&
                             stage->totals.count == members,
                         "terms, starts and totals have the reducer's members");
    for (size_t i = 0; i < members; i++) {
        rxj_expr *start = stage->starts.at[i];
        rxj_require_of_stage(c, stage,
                             rxj_dtype_equal(terms.at[i]->dtype, start->dtype) &&
                                 rxj_dtype_equal(stage->totals.at[i]->dtype, start->dtype),
                             "a member has one dtype");
        rxj_require_of_stage(c, stage, !start->args.count && start->kind != RXJ_VAR,
                             "a start is a constant");
        rxj_require_of_stage(c, stage, !rxj_mentions(stage->term, stage->totals.at[i]),
                             "only the value has the totals");
    }
    rxj_require_of_stage(c, stage, has_only(c, stage->term, all), "a term has only its own axes");
    rxj_require_of_stage(c, stage, stage->is_scan ? stage->reduce_axes.count == 1 : all.count,
                         "a reduction has an axis, and a scan just one");
}

void rxj_verify_stage(rxj_context *c, const rxj_stage *stage) {
    rxj_vars all = rxj_concat_axes(c, stage->axes, stage->reduce_axes),
             stored = stage->is_scan ? all : stage->axes;
    rxj_exprs at = rxj_stage_indices(c, stage);
    rxj_require_of_stage(c, stage, at.count == stage->out->shape.count,
                         "there is an index for each dimension");
    rxj_require_of_stage(c, stage, rxj_dtype_equal(stage->value->dtype, stage->out->dtype),
                         "the value has its buffer's dtype");
    rxj_require_of_stage(c, stage,
                         has_only(c, stage->value, stored) && has_only(c, rxj_tuple(c, at), stored),
                         "what is stored has only spatial axes");
    if (stage->term)
        verify_reduction(c, stage, all);
    RXJ_EACH (inner, stage->inner) {
        rxj_require_of_stage(c, stage, !rxj_axes_without(c, inner.axes, all).count,
                             "an inner stage has only the outer one's axes");
        rxj_verify_stage(c, &inner);
    }
}
