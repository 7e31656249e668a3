#include "schedule/stage/contraction.h"

#include "ir/arith.h"
#include "schedule/stage/formula.h"

static rxj_operand read_operand(rxj_context *c, rxj_expr *factor) {
    rxj_operand operand = {factor};
    rxj_exprs loads = rxj_loads_in(c, factor);
    RXJ_EACH (load, loads)
        if (rxj_has_plain_indices(load) &&
            (!operand.load ||
             rxj_estimate_elements(load->buffer) > rxj_estimate_elements(operand.load->buffer)))
            operand.load = load;
    operand.has_decoder = rxj_without_casts(factor) != operand.load;
    return operand;
}

rxj_contraction rxj_analyse_contraction(rxj_context *c, const rxj_stage *stage) {
    rxj_expr *const *factors = stage->term->args.at;
    rxj_contraction found = {{read_operand(c, factors[0]), read_operand(c, factors[1])},
                             .depth = stage->reduce_axes};
    RXJ_EACH (axis, stage->axes) {
        bool in_second = rxj_mentions(factors[1], axis);
        if (rxj_is_int(axis->extent, 1) || rxj_mentions(factors[0], axis) == in_second) {
            RXJ_PUSH(c, found.batch, axis);
        } else {
            found.columns = in_second;
            RXJ_PUSH(c, found.operands[in_second].axes, axis);
        }
    }
    return found;
}

/* ---- Groups ---- */

/* Finds `axis // size` or `axis % size` for a size that divides the axis. */
static rxj_expr *find_group(rxj_context *c, rxj_expr *e, rxj_expr_kind kind, rxj_vars axes) {
    rxj_var *axis = e->kind == kind && e->args.at[0]->kind == RXJ_VAR ? e->args.at[0]->var : NULL;
    if (axis && rxj_has_axis(axes, axis)) {
        rxj_expr *size = e->args.at[1];
        bool divides =
            size->kind == RXJ_INT && size->integer > 1 &&
            rxj_prove_equal(c, rxj_binary(c, RXJ_FLOOR_MOD, axis->extent, size), rxj_int(c, 0));
        return divides ? e : NULL;
    }
    rxj_expr *found = NULL;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = find_group(c, e->args.at[i], kind, axes);
    return found;
}

static rxj_expr *find_in_terms(rxj_context *c, const rxj_stage *stage, rxj_expr_kind kind,
                               rxj_vars axes) {
    rxj_expr *found = stage->term ? find_group(c, stage->term, kind, axes) : NULL;
    for (size_t i = 0; !found && i < stage->inner.count; i++)
        found = find_in_terms(c, &stage->inner.at[i], kind, axes);
    return found;
}

/* Puts group * size + member for the axis of `quotient`. */
static void split_axis(rxj_context *c, rxj_stage *stage, rxj_expr *quotient) {
    rxj_var *whole = quotient->args.at[0]->var;
    rxj_expr *size = quotient->args.at[1];
    rxj_expr *groups = rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_DIV, whole->extent, size));
    rxj_vars parts = rxj_one_axis(c, rxj_new_axis(c, "group", groups));
    RXJ_PUSH(c, parts, rxj_new_axis(c, "member", size));
    rxj_map split = {0};
    rxj_put(c, &split, whole,
            rxj_add(c, rxj_mul(c, rxj_use(c, parts.at[0]), size), rxj_use(c, parts.at[1])));
    rxj_substitute_in_stage(c, stage, &split);
    if (rxj_has_axis(stage->axes, whole))
        rxj_set_indices(c, stage, rxj_substitute_all(c, rxj_stage_indices(c, stage), &split));
    stage->reduce_axes = rxj_with_axis_replaced(c, stage->reduce_axes, whole, parts);
    for (size_t i = 0; i < stage->inner.count; i++)
        stage->inner.at[i].axes = rxj_with_axis_replaced(c, stage->inner.at[i].axes, whole, parts);
}

bool rxj_split_outputs(rxj_context *c, rxj_stage *stage, rxj_expr_kind kind) {
    rxj_expr *quotient = find_in_terms(c, stage, kind, stage->axes);
    if (quotient)
        split_axis(c, stage, quotient);
    return quotient;
}

void rxj_split_steps(rxj_context *c, rxj_stage *stage, rxj_expr_kind kind) {
    for (rxj_expr *quotient; (quotient = find_in_terms(c, stage, kind, stage->reduce_axes));)
        split_axis(c, stage, quotient);
}
