#include "schedule/stage/recurrence.h"

#include "ir/arith.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/formula.h"

bool rxj_is_no_stage(rxj_stage_reader *r, const char *why) {
    return rxj_decline(r->c, &r->declined, "fusing and vectorising", why);
}

bool rxj_is_scalar_arithmetic(rxj_expr *e) {
    bool is_plain = e->dtype.lanes == 1 && rxj_is_number(e->dtype) &&
                    !rxj_is_intrinsic(e, RXJ_FOREIGN) && !(e->kind == RXJ_LOAD && rxj_mask_of(e));
    RXJ_EACH (arg, e->args)
        is_plain =
            is_plain && (rxj_is_scalar_arithmetic(arg) ||
                         (arg->kind == RXJ_STRING && rxj_is_intrinsic(e, RXJ_CHECKED_INDEX)));
    return is_plain;
}

/* Sums of 16-bit floats are kept in float32. */
static rxj_expr *widen(rxj_context *c, rxj_reducer *reducer, rxj_expr *term) {
    if (!(reducer->traits & RXJ_WIDENS) || !rxj_is_float(term->dtype) || term->dtype.bits > 16)
        return term;
    if (term->kind != RXJ_MUL)
        return rxj_cast(c, RXJ_FLOAT32, term);
    return rxj_mul(c, rxj_cast(c, RXJ_FLOAT32, term->args.at[0]),
                   rxj_cast(c, RXJ_FLOAT32, term->args.at[1]));
}

static rxj_exprs reversed(rxj_context *c, rxj_exprs exprs) {
    rxj_exprs other = {0};
    for (size_t i = exprs.count; i-- > 0;)
        RXJ_PUSH(c, other, exprs.at[i]);
    return other;
}

static bool are_constants(rxj_exprs exprs) {
    RXJ_EACH (e, exprs)
        if (e->kind != RXJ_INT && e->kind != RXJ_FLOAT)
            return false;
    return true;
}

/* Partial results start from the identity, and the written start joins their total. But what a NaN
 * orders forgets all that came before it, even its start; and a selection has no identity. */
static rxj_exprs read_as(rxj_stage_reader *r, rxj_reducer *reducer, rxj_exprs terms,
                         rxj_recurrence written, rxj_stage *stage) {
    rxj_context *c = r->c;
    rxj_expr *term = widen(c, reducer, rxj_from_members(c, terms));
    bool keeps_start = !rxj_reducer_identity(c, reducer, terms.at[0]->dtype) ||
                       ((reducer->traits & RXJ_NANS_ORDER) && rxj_is_float(term->dtype));
    if (keeps_start && !((reducer->traits & RXJ_IDEMPOTENT) && are_constants(written.starts))) {
        rxj_is_no_stage(r, "a selection starts from what is no constant");
        return RXJ_NO_EXPRS;
    }
    rxj_set_reduction(c, stage, reducer, written.steps, rxj_check_indices(c, term),
                      keeps_start ? written.starts : RXJ_NO_EXPRS);
    rxj_exprs held = rxj_uses(c, stage->totals);
    rxj_expr *start = written.starts.at[0];
    if (!keeps_start && rxj_compare(start, rxj_reducer_identity(c, reducer, start->dtype)) != 0)
        held = rxj_combine(c, reducer, written.starts, held);
    held.at[0] = rxj_cast(c, written.targets.at[0]->dtype, held.at[0]);
    return held;
}

rxj_exprs rxj_read_recurrence(rxj_stage_reader *r, rxj_recurrence written, rxj_stage *stage) {
    rxj_context *c = r->c;
    for (int is_reversed = 0; is_reversed < 2; is_reversed++) {
        rxj_exprs terms = {0};
        rxj_reducer *reducer = rxj_match_reducer(c, written.targets, written.updates, &terms);
        rxj_expr *operands =
            rxj_tuple(c, RXJ_EXPRS(rxj_tuple(c, terms), rxj_tuple(c, written.starts)));
        RXJ_EACH (target, written.targets)
            reducer = rxj_reads(c, operands, target->buffer, NULL) ? NULL : reducer;
        if (reducer) {
            rxj_exprs held = read_as(r, reducer, terms, written, stage);
            return is_reversed ? reversed(c, held) : held;
        }
        written.targets = reversed(c, written.targets);
        written.starts = reversed(c, written.starts);
        written.updates = reversed(c, written.updates);
    }
    rxj_is_no_stage(r, "a reduction's update is not that of any known reducer");
    return RXJ_NO_EXPRS;
}
