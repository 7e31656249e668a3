/* Checks that stand in an index, and what scheduling must know of them. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/bounds/ranges.h"

bool rxj_comes_from_data(rxj_expr *e, const rxj_map *from_data) {
    RXJ_EACH (arg, e->args)
        if (rxj_comes_from_data(arg, from_data))
            return true;
    return e->kind == RXJ_LOAD || (e->kind == RXJ_VAR && rxj_get(from_data, e->var));
}

/* The test is of unsigned integers, to which a negative extent would be a vast one. */
static rxj_expr *as_extent(rxj_context *c, rxj_expr *extent) {
    return rxj_bounds(extent, NULL).low >= 0 || extent->dtype.lanes > 1
               ? extent
               : rxj_binary(c, RXJ_MAX, extent, rxj_number(c, extent->dtype, 0));
}

rxj_expr *rxj_checked_index(rxj_context *c, rxj_loc loc, rxj_expr *index, rxj_expr *extent,
                            const char *buffer) {
    rxj_exprs args = RXJ_EXPRS(rxj_cast(c, rxj_with_lanes(RXJ_INT64, index->dtype.lanes), index),
                               as_extent(c, extent), rxj_text_node(c, RXJ_STRING, buffer));
    return rxj_at(c, loc, rxj_apply(c, rxj_find_intrinsic("T.checked_index"), args));
}

rxj_expr *rxj_checked_in_lanes(rxj_context *c, rxj_expr *element, rxj_expr *index, rxj_expr *extent,
                               const char *buffer) {
    rxj_expr *mask = rxj_mask_of(element);
    if (mask && mask->dtype.lanes > index->dtype.lanes)
        mask = rxj_apply(c, rxj_find_intrinsic("T.lanes_max"), RXJ_EXPRS(mask));
    if (mask) {
        index = rxj_choose(c, RXJ_SELECT, mask, index, rxj_int(c, 0));
        extent = rxj_choose(c, RXJ_SELECT, mask, as_extent(c, extent), rxj_int(c, 1));
    }
    return rxj_checked_index(c, element->loc, index, extent, buffer);
}

static bool is_checked_against(rxj_context *c, rxj_expr *index, rxj_expr *extent) {
    return rxj_is_intrinsic(index, RXJ_CHECKED_INDEX) && index->dtype.lanes == 1 &&
           rxj_prove_equal(c, index->args.at[1], as_extent(c, extent));
}

rxj_expr *rxj_check_index(rxj_context *c, rxj_expr *element, size_t d) {
    rxj_expr *index = element->args.at[d], *extent = element->buffer->shape.at[d];
    if (is_checked_against(c, index, extent))
        return element;
    rxj_exprs indices = rxj_copy_exprs(c, element->args);
    indices.at[d] = rxj_checked_in_lanes(c, element, index, extent, element->buffer->name);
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
            !rxj_is_within(c, index, e->buffer->shape.at[d]))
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

/* Fused kernels share no names with those that were written, so a check takes its buffer's. */
static rxj_expr *rename_checks(rxj_context *c, rxj_expr *e, void *unused) {
    e = rxj_rewrite_args(c, e, rename_checks, unused);
    for (size_t d = 0; e->kind == RXJ_LOAD && d < e->buffer->shape.count; d++) {
        rxj_expr *index = e->args.at[d];
        if (is_checked_against(c, index, e->buffer->shape.at[d]))
            e = rxj_exchange(c, e, index->args.at[2],
                             rxj_text_node(c, RXJ_STRING, e->buffer->name));
    }
    return e;
}

rxj_expr *rxj_check_indices(rxj_context *c, rxj_expr *e) {
    return rxj_check_data_indices(c, rename_checks(c, e, NULL), NULL);
}

rxj_expr *rxj_check_data_indices(rxj_context *c, rxj_expr *e, const rxj_map *from_data) {
    return rxj_guard_checks(c, check_indices(c, e, &(index_filter){from_data}));
}

rxj_expr *rxj_check_unproved_indices(rxj_context *c, rxj_expr *e, void *unused) {
    (void)unused;
    return rxj_guard_checks(c, check_indices(c, e, &(index_filter){.takes_all = true}));
}

/* ---- Moving accesses ---- */

static bool always_checks(rxj_expr *e, rxj_expr *check) {
    for (size_t i = 0; i < (rxj_is_choice(e) ? 1 : e->args.count); i++)
        if (always_checks(e->args.at[i], check))
            return true;
    return rxj_is_intrinsic(e, RXJ_CHECKED_INDEX) && rxj_compare(e, check) == 0;
}

bool rxj_keeps_checks(rxj_expr *value, rxj_expr *e) {
    if (rxj_is_intrinsic(e, RXJ_CHECKED_INDEX))
        return always_checks(value, e);
    RXJ_EACH (arg, e->args)
        if (!rxj_keeps_checks(value, arg))
            return false;
    return true;
}

rxj_expr *rxj_and_loop_runs(rxj_context *c, rxj_expr *condition, rxj_var *axis) {
    if (rxj_bounds(axis->extent, NULL).low > 0 || rxj_mentions_axis(axis->extent))
        return condition;
    return rxj_binary(c, RXJ_AND, condition, rxj_binary(c, RXJ_GT, axis->extent, rxj_int(c, 0)));
}

static bool depends_on_symbol(rxj_expr *e) {
    RXJ_EACH (arg, e->args)
        if (depends_on_symbol(arg))
            return true;
    return e->kind == RXJ_VAR && (!e->var->extent || depends_on_symbol(e->var->extent));
}

/* CheckBounds leaves no access to the host that symbols have no part in. */
static bool may_count_on_host(rxj_context *c, rxj_expr *e) {
    for (size_t d = 0; e->kind == RXJ_LOAD && d < e->buffer->shape.count; d++) {
        rxj_expr *index = e->args.at[d], *extent = e->buffer->shape.at[d];
        if ((depends_on_symbol(index) || depends_on_symbol(extent)) &&
            !rxj_is_within(c, index, extent))
            return true;
    }
    RXJ_EACH (arg, e->args)
        if (may_count_on_host(c, arg))
            return true;
    return false;
}

rxj_expr *rxj_hoist_loads(rxj_context *c, rxj_expr *e, rxj_vars axes) {
    if (!may_count_on_host(c, e))
        return e;
    rxj_expr *runs = rxj_number(c, RXJ_BOOL, 1);
    RXJ_EACH (axis, axes)
        if (!rxj_mentions(e, axis))
            runs = rxj_and_loop_runs(c, runs, axis);
    return rxj_choose(c, RXJ_IF_THEN_ELSE, runs, e, rxj_number(c, e->dtype, 0));
}

/* ---- Statements ---- */

bool rxj_only_checks(rxj_stmts stmts) {
    RXJ_EACH (stmt, stmts) {
        rxj_expr *operand = stmt->kind == RXJ_FOR ? stmt->extent : stmt->value;
        bool is_control = stmt->kind == RXJ_FOR || stmt->kind == RXJ_IF;
        if (!(is_control || stmt->kind == RXJ_EVALUATE) || rxj_is_thread_loop(stmt) ||
            rxj_contains(operand, RXJ_LOAD) || rxj_calls_with(operand, RXJ_DEVICE) ||
            !rxj_only_checks(stmt->body) || !rxj_only_checks(stmt->other))
            return false;
    }
    return true;
}
