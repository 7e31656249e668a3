#include "planner/tvm/tokens_sizes.h"

#include "ir/arith.h"
#include "ir/walk.h"

/* Inclusive. Both ends are one node for a single value, and NULL if nothing is known. */
typedef struct range {
    rxj_expr *low, *high;
} range;

rxj_symbol_ranges rxj_ranges_of(rxj_context *c, rxj_func *func) {
    rxj_var_set symbols = {.c = c};
    RXJ_EACH (param, func->params)
        rxj_walk_type(param->type, rxj_collect_var, &symbols);
    return (rxj_symbol_ranges){c, func, symbols.members};
}

static rxj_interval declared_range(const rxj_symbol_ranges *r, rxj_var *symbol) {
    if (!rxj_get(&r->in_signature, symbol))
        return (rxj_interval){INT64_MIN, INT64_MAX};
    rxj_expr *lower = rxj_attr(rxj_attr(r->func->attrs, "tir_var_lower_bound"), symbol->name);
    bool has_lower = lower && lower->kind == RXJ_INT && lower->integer >= 0;
    int64_t upper = rxj_upper_bound(r->func, symbol);
    if (upper >= 0 && upper < INT64_MAX)
        return (rxj_interval){has_lower ? rxj_min(lower->integer, upper) : 0, upper};
    return (rxj_interval){
        has_lower || rxj_lists_symbol(r->func, "tir_non_negative_var", symbol) ? 0 : INT64_MIN,
        INT64_MAX};
}

static bool add_stand_in(rxj_expr *e, void *data) {
    rxj_symbol_ranges *r = data;
    if (e->kind != RXJ_VAR || rxj_get(&r->stand_ins, e->var))
        return true;
    rxj_interval known = declared_range(r, e->var);
    struct rxj_var *above = rxj_new_var(r->c, e->var->name, RXJ_INT64);
    above->is_size = known.low >= 0;
    if (known.high != INT64_MAX)
        above->extent = rxj_int(r->c, known.high - known.low + 1);
    rxj_put(r->c, &r->stand_ins, e->var,
            rxj_add(r->c, rxj_use(r->c, above), rxj_int(r->c, rxj_max(known.low, 0))));
    return true;
}

static rxj_interval constant_bounds(rxj_symbol_ranges *r, rxj_expr *e) {
    rxj_walk(e, add_stand_in, r);
    return rxj_bounds(rxj_substitute(r->c, e, &r->stand_ins), NULL);
}

/* `a` times, or divided by, one value whose sign decides which end is which. */
static range scaled(rxj_symbol_ranges *r, rxj_expr_kind kind, range a, rxj_expr *by) {
    rxj_context *c = r->c;
    rxj_expr *low = rxj_binary(c, kind, a.low, by), *high = rxj_binary(c, kind, a.high, by);
    rxj_interval sign = constant_bounds(r, by);
    if (sign.low >= 0 || sign.high < 0)
        return sign.low >= 0 ? (range){low, high} : (range){high, low};
    rxj_expr *keeps_order = rxj_binary(c, RXJ_GE, by, rxj_int(c, 0));
    return (range){rxj_choose(c, RXJ_SELECT, keeps_order, low, high),
                   rxj_choose(c, RXJ_SELECT, keeps_order, high, low)};
}

static range remainders(rxj_symbol_ranges *r, rxj_expr *divisor) {
    rxj_context *c = r->c;
    rxj_expr *zero = rxj_int(c, 0), *one = rxj_int(c, 1);
    if (constant_bounds(r, divisor).low >= 0)
        return (range){zero, rxj_sub(c, divisor, one)};
    rxj_expr *size = rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_GE, divisor, zero), divisor,
                                rxj_sub(c, zero, divisor));
    return (range){rxj_sub(c, zero, rxj_sub(c, size, one)), rxj_sub(c, size, one)};
}

static range combined(rxj_symbol_ranges *r, rxj_expr_kind kind, range a, range b) {
    rxj_context *c = r->c;
    bool b_is_single = b.low == b.high;
    switch (kind) {
    case RXJ_ADD:
    case RXJ_MIN:
    case RXJ_MAX:
        return (range){rxj_binary(c, kind, a.low, b.low), rxj_binary(c, kind, a.high, b.high)};
    case RXJ_SUB: return (range){rxj_sub(c, a.low, b.high), rxj_sub(c, a.high, b.low)};
    case RXJ_MUL:
        if (a.low == a.high)
            return scaled(r, kind, b, a.low);
        return b_is_single ? scaled(r, kind, a, b.low) : (range){0};
    case RXJ_DIV:
    case RXJ_FLOOR_DIV: return b_is_single ? scaled(r, kind, a, b.low) : (range){0};
    case RXJ_MOD:
    case RXJ_FLOOR_MOD: return b_is_single ? remainders(r, b.low) : (range){0};
    default: return (range){0};
    }
}

static range range_of(rxj_symbol_ranges *r, rxj_expr *e) {
    rxj_interval known = e->kind == RXJ_VAR ? declared_range(r, e->var) : (rxj_interval){0};
    if (e->kind == RXJ_VAR && known.high != INT64_MAX)
        return (range){rxj_int(r->c, known.low), rxj_int(r->c, known.high)};
    if (!rxj_is_binary(e->kind))
        return e->args.count ? (range){0} : (range){e, e};
    range a = range_of(r, e->args.at[0]), b = range_of(r, e->args.at[1]);
    if (!a.low || !b.low)
        return (range){0};
    return a.low == a.high && b.low == b.high ? (range){e, e} : combined(r, e->kind, a, b);
}

rxj_exprs rxj_worst_dims(rxj_symbol_ranges *ranges, rxj_exprs dims) {
    rxj_exprs worst = {0};
    RXJ_EACH (dim, dims) {
        int64_t most = constant_bounds(ranges, dim).high;
        rxj_expr *high =
            most == INT64_MAX ? range_of(ranges, dim).high : rxj_int(ranges->c, rxj_max(most, 0));
        RXJ_PUSH(ranges->c, worst, high ? high : dim);
    }
    return worst;
}
