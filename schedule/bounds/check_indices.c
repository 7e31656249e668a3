/* An index that comes from data is checked, since a bad token id must not read stray memory. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/bounds/facts.h"

bool rxj_comes_from_data(rxj_expr *e, const rxj_map *from_data) {
    RXJ_EACH (arg, e->args)
        if (rxj_comes_from_data(arg, from_data))
            return true;
    return e->kind == RXJ_LOAD || (e->kind == RXJ_VAR && rxj_get(from_data, e->var));
}

rxj_expr *rxj_check_index(rxj_context *c, rxj_expr *element, size_t d) {
    rxj_expr *index = element->args.at[d], *extent = element->buffer->shape.at[d],
             *mask = rxj_mask_of(element);
    index = rxj_cast(c, rxj_with_lanes(RXJ_INT64, index->dtype.lanes), index);
    if (rxj_is_intrinsic(index, RXJ_CHECKED_INDEX) && rxj_compare(index->args.at[1], extent) == 0)
        return element;
    if (mask && mask->dtype.lanes > index->dtype.lanes)
        mask = rxj_apply(c, rxj_find_intrinsic("T.lanes_max"), RXJ_EXPRS(mask));
    if (mask) {
        index = rxj_choose(c, RXJ_SELECT, mask, index, rxj_int(c, 0));
        extent = rxj_choose(c, RXJ_SELECT, mask, extent, rxj_int(c, 1));
    }
    rxj_expr *label = rxj_text_node(c, RXJ_STRING, element->buffer->name);
    rxj_exprs indices = rxj_copy_exprs(c, element->args);
    indices.at[d] = rxj_at(
        c, element->loc,
        rxj_apply(c, rxj_find_intrinsic("T.checked_index"), RXJ_EXPRS(index, extent, label)));
    return rxj_with_args(c, element, indices);
}

typedef struct index_filter {
    const rxj_map *from_data;
    bool takes_all;
} index_filter;

static rxj_expr *check_indices(rxj_context *c, rxj_expr *e, void *data) {
    const index_filter *filter = data;
    e = rxj_rewrite_args(c, e, check_indices, data);
    for (size_t d = 0; e->kind == RXJ_LOAD && d < e->buffer->shape.count; d++) {
        rxj_expr *index = e->args.at[d];
        if ((filter->takes_all || rxj_comes_from_data(index, filter->from_data)) &&
            !rxj_is_within((rxj_facts){c}, index, e->buffer->shape.at[d]))
            e = rxj_check_index(c, e, d);
    }
    return e;
}

bool rxj_is_choice(rxj_expr *e) {
    return (e->kind == RXJ_SELECT || e->kind == RXJ_IF_THEN_ELSE || e->kind == RXJ_AND ||
            e->kind == RXJ_OR) &&
           e->args.at[0]->dtype.lanes == 1;
}

rxj_expr *rxj_lazily(rxj_context *c, rxj_expr *e) {
    if (!rxj_is_choice(e) || e->kind == RXJ_IF_THEN_ELSE)
        return e;
    rxj_expr *const *args = e->args.at;
    rxj_expr *decided = rxj_number(c, RXJ_BOOL, e->kind == RXJ_OR);
    return rxj_choose(c, RXJ_IF_THEN_ELSE, args[0], e->kind == RXJ_OR ? decided : args[1],
                      e->kind == RXJ_AND ? decided : RXJ_LAST(e->args));
}

bool rxj_is_made_of_sizes(rxj_expr *e) {
    RXJ_EACH (arg, e->args)
        if (!rxj_is_made_of_sizes(arg))
            return false;
    return e->kind != RXJ_LOAD && (e->kind != RXJ_VAR || e->var->is_size);
}

/* A division by a size takes an index apart, within loops that are empty if the size is 0. */
static bool may_fault(rxj_expr *e) {
    RXJ_EACH (arg, e->args)
        if (may_fault(arg))
            return true;
    if (!rxj_kind_is(e->kind, RXJ_DIVISION) || rxj_is_float(e->dtype))
        return rxj_is_intrinsic(e, RXJ_CHECKED_INDEX);
    rxj_interval divisor = rxj_bounds(e->args.at[1], NULL);
    return divisor.low <= 0 && divisor.high >= 0 && !rxj_is_made_of_sizes(e->args.at[1]);
}

static rxj_expr *guard_checks(rxj_context *c, rxj_expr *e, void *unused) {
    e = rxj_rewrite_args(c, e, guard_checks, unused);
    for (size_t i = 1; rxj_is_choice(e) && i < e->args.count; i++)
        if (may_fault(e->args.at[i]))
            return rxj_lazily(c, e);
    return e;
}

rxj_expr *rxj_guard_checks(rxj_context *c, rxj_expr *e) {
    return guard_checks(c, e, NULL);
}

rxj_expr *rxj_check_indices(rxj_context *c, rxj_expr *e) {
    return rxj_check_data_indices(c, e, NULL);
}

rxj_expr *rxj_check_data_indices(rxj_context *c, rxj_expr *e, const rxj_map *from_data) {
    return rxj_guard_checks(c, check_indices(c, e, &(index_filter){from_data}));
}

rxj_expr *rxj_check_unproved_indices(rxj_context *c, rxj_expr *e, void *unused) {
    (void)unused;
    return rxj_guard_checks(c, check_indices(c, e, &(index_filter){.takes_all = true}));
}
