/* Interval arithmetic. */
#include "ir/arith.h"

__extension__ typedef __int128 wide;

static const rxj_interval everything = {INT64_MIN, INT64_MAX};

static bool is_infinite(int64_t value) {
    return value == INT64_MIN || value == INT64_MAX;
}

static int64_t saturate(wide value) {
    return value <= INT64_MIN ? INT64_MIN : value >= INT64_MAX ? INT64_MAX : (int64_t)value;
}

static int64_t times(int64_t a, int64_t b) {
    if (a && b && (is_infinite(a) || is_infinite(b)))
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    return saturate((wide)a * b);
}

static rxj_interval sum(rxj_interval a, rxj_interval b) {
    return (rxj_interval){
        a.low == INT64_MIN || b.low == INT64_MIN ? INT64_MIN : saturate((wide)a.low + b.low),
        a.high == INT64_MAX || b.high == INT64_MAX ? INT64_MAX : saturate((wide)a.high + b.high)};
}

static rxj_interval hull(rxj_interval a, rxj_interval b) {
    return (rxj_interval){rxj_min(a.low, b.low), rxj_max(a.high, b.high)};
}

static rxj_interval scaled(rxj_interval a, int64_t factor) {
    int64_t x = times(a.low, factor), y = times(a.high, factor);
    return (rxj_interval){rxj_min(x, y), rxj_max(x, y)};
}

/* For a positive divisor. */
static int64_t floor_quotient(int64_t a, int64_t b) {
    return is_infinite(a) ? a : a / b - (a % b < 0);
}

/* A division by zero is a fault, so a divisor that is not negative is at least 1. */
static rxj_interval quotient(rxj_expr_kind kind, rxj_interval a, rxj_interval b) {
    if (b.low < 0 || b.high < 1 || (kind == RXJ_DIV && a.low < 0))
        return everything;
    int64_t least = rxj_max(b.low, 1);
    return (rxj_interval){floor_quotient(a.low, a.low < 0 ? least : b.high),
                          floor_quotient(a.high, a.high < 0 ? b.high : least)};
}

static rxj_interval remainder_of(rxj_expr_kind kind, rxj_interval a, rxj_interval b) {
    if (b.low < 0 || b.high < 1)
        return everything;
    int64_t most = b.high == INT64_MAX ? INT64_MAX : b.high - 1;
    if (a.low >= 0)
        return (rxj_interval){0, rxj_min(a.high, most)};
    return (rxj_interval){kind == RXJ_MOD ? times(most, -1) : 0, most};
}

static rxj_interval range_of(DLDataType dtype) {
    if (rxj_is_bool(dtype))
        return (rxj_interval){0, 1};
    if (!rxj_is_integer(dtype) || dtype.bits == 64)
        return everything;
    int64_t count = INT64_C(1) << dtype.bits;
    return dtype.code == kDLUInt ? (rxj_interval){0, count - 1}
                                 : (rxj_interval){-count / 2, count / 2 - 1};
}

static rxj_interval bounds_of_var(rxj_var *var, const rxj_map *limits) {
    if (var->extent) {
        int64_t extent = rxj_bounds(var->extent, limits).high;
        return (rxj_interval){0, extent == INT64_MAX ? INT64_MAX : rxj_max(extent, 1) - 1};
    }
    rxj_interval range = range_of(var->dtype);
    rxj_expr *limit = rxj_get(limits, var);
    return (rxj_interval){var->is_size ? 0 : range.low, limit ? limit->integer : range.high};
}

static rxj_interval bounds_of_binary(rxj_expr_kind kind, rxj_interval a, rxj_interval b) {
    switch (kind) {
    case RXJ_ADD: return sum(a, b);
    case RXJ_SUB: return sum(a, scaled(b, -1));
    case RXJ_MUL: return hull(scaled(a, b.low), scaled(a, b.high));
    case RXJ_DIV:
    case RXJ_FLOOR_DIV: return quotient(kind, a, b);
    case RXJ_MOD:
    case RXJ_FLOOR_MOD: return remainder_of(kind, a, b);
    case RXJ_MIN: return (rxj_interval){rxj_min(a.low, b.low), rxj_min(a.high, b.high)};
    case RXJ_MAX: return (rxj_interval){rxj_max(a.low, b.low), rxj_max(a.high, b.high)};
    default: return everything;
    }
}

/* Of a shift, or of an and, or or xor. */
static rxj_interval bounds_of_bits(rxj_intrinsic_id id, rxj_interval a, rxj_interval b) {
    if (id == RXJ_BIT_AND && (a.low >= 0 || b.low >= 0))
        return (rxj_interval){
            0, rxj_min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)};
    if (a.low < 0 || b.low < 0)
        return everything;
    if (id == RXJ_SHIFT_RIGHT)
        return (rxj_interval){a.low >> rxj_min(b.high, 63),
                              is_infinite(a.high) ? a.high : a.high >> rxj_min(b.low, 63)};
    if (id == RXJ_SHIFT_LEFT) {
        int64_t most = b.high < 62 ? times(a.high, INT64_C(1) << b.high) : INT64_MAX;
        return is_infinite(most) ? everything : (rxj_interval){a.low << b.low, most};
    }
    int64_t ones = (int64_t)(UINT64_MAX >> __builtin_clzll((uint64_t)(a.high | b.high | 1)));
    return (rxj_interval){0, rxj_min(ones, sum(a, b).high)};
}

static rxj_interval unwrapped_bounds(rxj_expr *e, const rxj_map *limits) {
    rxj_expr *const *args = e->args.at;
    if (rxj_is_binary(e->kind))
        return bounds_of_binary(e->kind, rxj_bounds(args[0], limits), rxj_bounds(args[1], limits));
    if (rxj_is_intrinsic(e, RXJ_CHECKED_INDEX))
        return remainder_of(RXJ_FLOOR_MOD, everything, rxj_bounds(args[1], limits));
    if (rxj_is_intrinsic_with(e, RXJ_ON_INTEGERS) && e->args.count == 2)
        return bounds_of_bits(e->intrinsic->id, rxj_bounds(args[0], limits),
                              rxj_bounds(args[1], limits));
    switch (e->kind) {
    case RXJ_INT: return (rxj_interval){e->integer, e->integer};
    case RXJ_VAR: return bounds_of_var(e->var, limits);
    case RXJ_CAST: return rxj_bounds(args[0], limits);
    case RXJ_SELECT:
    case RXJ_IF_THEN_ELSE: return hull(rxj_bounds(args[1], limits), rxj_bounds(args[2], limits));
    default: return range_of(e->dtype);
    }
}

rxj_interval rxj_bounds(rxj_expr *e, const rxj_map *limits) {
    rxj_interval range = range_of(e->dtype);
    if (!rxj_is_integer(e->dtype) && e->kind != RXJ_INT)
        return range;
    if (e->dtype.code == kDLUInt && e->dtype.bits == 64)
        return range;
    rxj_interval found = unwrapped_bounds(e, limits);
    return found.low < range.low || found.high > range.high ? range : found;
}
