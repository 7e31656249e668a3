#include "schedule/stage/formula.h"

#include "ir/arith.h"
#include "ir/walk.h"

bool rxj_reads(rxj_context *c, rxj_expr *e, rxj_buffer *buffer, rxj_expr *except) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        if (load->buffer->data == buffer->data && (!except || rxj_compare(load, except) != 0))
            return true;
    return false;
}

bool rxj_reads_in_step(rxj_context *c, rxj_expr *e, rxj_buffer *input, rxj_expr *target) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        if (load->buffer == input &&
            (!rxj_has_plain_indices(load) ||
             !rxj_prove_equal(c, rxj_flat_index(c, load), rxj_flat_index(c, target))))
            return false;
    return true;
}

rxj_exprs rxj_distinct_loads(rxj_context *c, rxj_expr *e) {
    rxj_exprs loads = rxj_loads_in(c, e), distinct = {0};
    RXJ_EACH (load, loads) {
        size_t i = 0;
        while (i < distinct.count && rxj_compare(distinct.at[i], load) != 0)
            i++;
        if (i == distinct.count)
            RXJ_PUSH(c, distinct, load);
    }
    return distinct;
}

bool rxj_has_plain_indices(rxj_expr *load) {
    return !rxj_contains(&(rxj_expr){.args = load->args}, RXJ_LOAD) &&
           !rxj_calls(load, RXJ_CHECKED_INDEX);
}

bool rxj_may_fail(rxj_expr *e) {
    bool divides = rxj_kind_is(e->kind, RXJ_DIVISION) && !rxj_is_float(e->dtype) &&
                   e->args.at[1]->kind != RXJ_INT;
    bool found = divides || e->kind == RXJ_IF_THEN_ELSE;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = rxj_may_fail(e->args.at[i]);
    return found;
}

bool rxj_is_padding(rxj_expr *value) {
    rxj_expr *const *args = value->args.at;
    return value->kind == RXJ_IF_THEN_ELSE && !rxj_contains(args[0], RXJ_LOAD) &&
           args[1]->kind == RXJ_LOAD && !rxj_contains(args[2], RXJ_LOAD);
}

bool rxj_is_invariant(rxj_context *c, rxj_expr *e, const rxj_map *values) {
    if (e->kind == RXJ_VAR && !rxj_get(values, e->var))
        return true;
    if (rxj_dtype_equal(e->dtype, RXJ_INT64) && !rxj_contains(e, RXJ_LOAD))
        return rxj_prove_equal(c, e, rxj_substitute(c, e, values));
    RXJ_EACH (arg, e->args)
        if (!rxj_is_invariant(c, arg, values))
            return false;
    return true;
}

static rxj_expr *exchange_equals(rxj_context *c, rxj_expr *e, void *pair) {
    rxj_expr *const *from_and_to = (rxj_expr *const *)pair;
    return rxj_compare(e, from_and_to[0]) == 0 ? from_and_to[1]
                                               : rxj_rewrite_args(c, e, exchange_equals, pair);
}

rxj_expr *rxj_replace_subexpr(rxj_context *c, rxj_expr *e, rxj_expr *from, rxj_expr *to) {
    return exchange_equals(c, e, (void *)(rxj_expr *[]){from, to});
}

/* ---- Costs ---- */

enum { MATH_CYCLES = 12, DIVISION_CYCLES = 4 };

static int64_t half_cycles(rxj_expr *e) {
    if (e->kind == RXJ_LOAD || !e->args.count)
        return e->kind == RXJ_LOAD;
    bool is_math = rxj_is_intrinsic(e, RXJ_MATH) || rxj_is_intrinsic(e, RXJ_SIGMOID) ||
                   rxj_is_intrinsic(e, RXJ_RSQRT);
    int64_t cost = is_math                              ? 2 * MATH_CYCLES
                   : rxj_kind_is(e->kind, RXJ_DIVISION) ? 2 * DIVISION_CYCLES
                                                        : 1;
    for (size_t i = e->kind == RXJ_IF_THEN_ELSE; i < e->args.count; i++)
        cost += half_cycles(e->args.at[i]);
    return cost;
}

int64_t rxj_cycles(rxj_expr *e) {
    return half_cycles(e) / 2 + 1;
}

bool rxj_is_costly(rxj_expr *e) {
    return rxj_cycles(e) >= MATH_CYCLES;
}
