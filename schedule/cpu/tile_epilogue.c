/* Writing one register tile's results. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/cpu/register_tile.h"

static rxj_stmts write_value(const rxj_placed_tile *t, rxj_expr *value, rxj_expr *row,
                             rxj_expr *offset) {
    rxj_context *c = t->f->c;
    rxj_stmts out = {0};
    for (int64_t vector = 0; vector < t->tile.vectors; vector++) {
        rxj_expr *totals = t->totals ? rxj_tile_total(t, offset, vector) : NULL;
        RXJ_PUSH(c, out,
                 rxj_store(c, rxj_in_vector(t, t->f->target, row, vector, NULL),
                           rxj_in_vector(t, value, row, vector, totals)));
    }
    return out;
}

/* Whether `condition` holds between any two values of `axis` for which it does. */
static bool is_convex(rxj_context *c, rxj_expr *condition, rxj_var *axis) {
    rxj_expr *const *sides = condition->args.at;
    if (condition->kind == RXJ_AND)
        return is_convex(c, sides[0], axis) && is_convex(c, sides[1], axis);
    if (rxj_contains(condition, RXJ_LOAD))
        return false;
    return !rxj_mentions(condition, axis) ||
           (rxj_is_comparison(condition->kind) && condition->kind != RXJ_NE &&
            rxj_dtype_equal(sides[0]->dtype, RXJ_INT64) &&
            rxj_stride_of(c, rxj_sub(c, sides[0], sides[1]), axis));
}

/* Away from the border of a padded copy, no lane needs a mask. */
static rxj_stmts write_row(const rxj_placed_tile *t, rxj_expr *row, rxj_expr *offset) {
    rxj_context *c = t->f->c;
    rxj_expr *value = t->f->stage.value,
             *inside = value->kind == RXJ_IF_THEN_ELSE ? value->args.at[0] : NULL;
    rxj_var *axis = t->tile.lane_axis;
    rxj_stmts masked = write_value(t, value, row, offset);
    if (t->totals || t->is_edge || !inside || !rxj_mentions(inside, axis) ||
        !is_convex(c, inside, axis))
        return masked;
    rxj_expr *last = rxj_add(c, t->first_column, rxj_int(c, rxj_tile_width(&t->tile) - 1));
    rxj_expr *at_ends = rxj_binary(c, RXJ_AND, rxj_replace(c, inside, axis, t->first_column),
                                   rxj_replace(c, inside, axis, last));
    return rxj_branch(c, rxj_simplify(c, at_ends), write_value(t, value->args.at[1], row, offset),
                      masked);
}

/* The totals then stay in registers. */
static rxj_stmts write_unrolled(const rxj_placed_tile *t) {
    rxj_context *c = t->f->c;
    rxj_expr *count = rxj_row_count(c, &t->tile), *first = rxj_first_summed_row(t);
    rxj_stmts out = {0};
    for (int64_t i = 0; i < t->tile.rows; i++) {
        rxj_expr *row = rxj_add(c, first, rxj_int(c, i));
        rxj_expr *is_own = first != t->first_row ? rxj_binary(c, RXJ_GE, row, t->first_row)
                           : i                   ? rxj_binary(c, RXJ_LT, row, count)
                                                 : rxj_number(c, RXJ_BOOL, 1);
        rxj_stmts body = write_row(t, row, rxj_int(c, i));
        rxj_push_all(c, &out, rxj_branch(c, rxj_simplify(c, is_own), body, (rxj_stmts){0}));
    }
    return out;
}

/* So that a costly formula is there once. */
static rxj_stmts write_by_vectors(const rxj_placed_tile *whole) {
    rxj_context *c = whole->f->c;
    rxj_var *vector = rxj_new_axis(c, "vector", rxj_int(c, whole->tile.vectors));
    rxj_placed_tile t = rxj_narrow_tile(*whole, rxj_use(c, vector));
    return rxj_one_stmt(c, rxj_loop_over(c, vector, write_unrolled(&t)));
}

/* Else a loop over the rows, so that the code is there once. */
rxj_stmts rxj_write_tile(const rxj_placed_tile *t) {
    rxj_context *c = t->f->c;
    rxj_stmts body = {0};
    if (t->plan->rolls_epilogue)
        return write_by_vectors(t);
    if (t->tile.rows == 1 || t->plan->unrolls_epilogue)
        return write_unrolled(t);
    rxj_var *offset = rxj_new_axis(c, "offset", rxj_int(c, t->tile.rows)),
            *row = rxj_new_axis(c, "row", rxj_row_count(c, &t->tile));
    rxj_expr *skipped = rxj_sub(c, t->first_row, rxj_first_summed_row(t));
    RXJ_PUSH(c, body, rxj_let(c, row, rxj_add(c, t->first_row, rxj_use(c, offset))));
    rxj_push_all(c, &body, write_row(t, rxj_use(c, row), rxj_add(c, skipped, rxj_use(c, offset))));
    return rxj_one_stmt(c, rxj_loop_within(c, offset, rxj_sub(c, row->extent, t->first_row), body));
}
