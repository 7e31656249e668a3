#include "tests/support/numbers.h"

#include "ir/constant.h"

#include <float.h>

__extension__ typedef __int128 wide;

static number truth(bool holds) {
    return (number){.integer = holds};
}

/* `order` is the sign of a - b. */
static number compared(rxj_expr_kind kind, int order) {
    const bool outcomes[] = {[RXJ_EQ] = order == 0, [RXJ_NE] = order != 0, [RXJ_LT] = order < 0,
                             [RXJ_LE] = order <= 0, [RXJ_GT] = order > 0,  [RXJ_GE] = order >= 0};
    return truth(outcomes[kind]);
}

/* ---- Integers ---- */

static wide widened(DLDataType dtype, number x) {
    return dtype.code == kDLUInt ? (wide)(uint64_t)x.integer : x.integer;
}

static number wrapped(DLDataType dtype, wide value) {
    int spare = 64 - dtype.bits;
    uint64_t top = (uint64_t)value << spare;
    if (rxj_is_bool(dtype))
        return truth(value != 0);
    return (number){.integer =
                        dtype.code == kDLInt ? (int64_t)top >> spare : (int64_t)(top >> spare)};
}

/* Signed arithmetic of 32 bits or more is taken not to overflow. */
static number fitted(DLDataType dtype, wide value) {
    number x = wrapped(dtype, value);
    return dtype.code == kDLInt && dtype.bits >= 32 && x.integer != value ? UNKNOWN : x;
}

static number combine_integers(rxj_expr_kind kind, DLDataType dtype, wide a, wide b) {
    switch (kind) {
    case RXJ_ADD: return fitted(dtype, a + b);
    case RXJ_SUB: return fitted(dtype, a - b);
    case RXJ_MUL:
        return fitted(dtype, dtype.code == kDLUInt ? (wide)((uint64_t)a * (uint64_t)b) : a * b);
    case RXJ_DIV: return fitted(dtype, a / b);
    case RXJ_MOD: return fitted(dtype, a % b);
    case RXJ_FLOOR_DIV: return fitted(dtype, (a - (a % b + b) % b) / b);
    case RXJ_FLOOR_MOD: return fitted(dtype, (a % b + b) % b);
    case RXJ_MIN: return fitted(dtype, a < b ? a : b);
    case RXJ_MAX: return fitted(dtype, a > b ? a : b);
    case RXJ_AND: return truth(a && b);
    case RXJ_OR: return truth(a || b);
    default: return compared(kind, (a > b) - (a < b));
    }
}

static number apply_to_integers(rxj_intrinsic_id id, DLDataType dtype, wide a, wide b) {
    uint64_t bits = (uint64_t)a & (UINT64_MAX >> (64 - dtype.bits));
    bool shifts_all_out = b < 0 || b >= dtype.bits;
    switch (id) {
    case RXJ_ABS: return fitted(dtype, a < 0 ? -a : a);
    case RXJ_BIT_AND: return wrapped(dtype, a & b);
    case RXJ_BIT_OR: return wrapped(dtype, a | b);
    case RXJ_BIT_XOR: return wrapped(dtype, a ^ b);
    case RXJ_BIT_NOT: return wrapped(dtype, ~a);
    case RXJ_SHIFT_LEFT: return wrapped(dtype, shifts_all_out ? 0 : bits << (int)b);
    case RXJ_SHIFT_RIGHT: return wrapped(dtype, a >> (shifts_all_out ? 64 : (int)b));
    case RXJ_POPCOUNT: return wrapped(dtype, __builtin_popcountll(bits));
    case RXJ_LEADING_ZEROS:
        return wrapped(dtype, dtype.bits - (bits ? 64 - __builtin_clzll(bits) : 0));
    default: return UNKNOWN;
    }
}

/* ---- Floats ---- */

typedef struct format {
    int exact_bits;        /* a number with no more significant bits is not rounded */
    double step;           /* the relative error that one operation may add */
    double least, largest; /* normal numbers */
} format;

/* The wider types get 4 units in the last place, as the inline functions need. */
static format format_of(DLDataType dtype) {
    return dtype.code == kDLBfloat ? (format){8, 0x1p-8, FLT_MIN, 0x1p127}
           : dtype.bits == 16      ? (format){11, 0x1p-11, 0x1p-14, 65504}
           : dtype.bits == 32      ? (format){24, 0x1p-21, FLT_MIN, FLT_MAX}
                                   : (format){40, 0x1p-48, DBL_MIN, DBL_MAX};
}

static number inexact(DLDataType dtype, double value, double slack) {
    format f = format_of(dtype);
    if (!isfinite(value))
        return slack == 0 ? (number){.real = value} : UNKNOWN;
    slack += f.step * (fabs(value) + slack + f.least) * (dtype.bits == 16 ? 1.01 : 1);
    return fabs(value) + slack < f.largest ? (number){.real = value, .slack = slack} : UNKNOWN;
}

static number rounded(DLDataType dtype, double value, double slack) {
    format f = format_of(dtype);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bool fits = !(bits << (11 + f.exact_bits)) && fabs(value) <= f.largest &&
                (value == 0 || fabs(value) >= f.least);
    return fits && slack == 0 ? (number){.real = value} : inexact(dtype, value, slack);
}

/* An exact factor adds no error, however large the other one is. */
static double spread(double slack, double factor) {
    return slack == 0 ? 0 : slack * fabs(factor);
}

static number compare_reals(rxj_expr_kind kind, number a, number b) {
    if (isnan(a.real) || isnan(b.real))
        return truth(kind == RXJ_NE);
    if (a.slack + b.slack > 0 && fabs(a.real - b.real) <= a.slack + b.slack)
        return UNKNOWN;
    return compared(kind, (a.real > b.real) - (a.real < b.real));
}

static number combine_reals(rxj_expr_kind kind, DLDataType dtype, number a, number b) {
    double x = a.real, y = b.real;
    if (rxj_is_comparison(kind))
        return compare_reals(kind, a, b);
    if (kind == RXJ_MIN || kind == RXJ_MAX) {
        number first = compare_reals(kind == RXJ_MIN ? RXJ_LT : RXJ_GT, a, b);
        if (is_known(first))
            return first.integer ? a : b;
        return (number){.real = (kind == RXJ_MIN ? fmin : fmax)(x, y),
                        .slack = fmax(a.slack, b.slack)};
    }
    if (isnan(x) || isnan(y))
        return (number){.real = NAN};
    switch (kind) {
    case RXJ_ADD: return rounded(dtype, x + y, a.slack + b.slack);
    case RXJ_SUB: return rounded(dtype, x - y, a.slack + b.slack);
    case RXJ_MUL:
        return rounded(dtype, x * y, spread(a.slack, y) + spread(b.slack, x) + a.slack * b.slack);
    case RXJ_DIV: /* the sign of a zero is not kept track of */
        if (fabs(y) <= 2 * b.slack)
            return UNKNOWN;
        return inexact(dtype, x / y, (a.slack + spread(b.slack, x / y)) / (fabs(y) - b.slack));
    default: return UNKNOWN;
    }
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double rsqrt(double x) {
    return 1 / sqrt(x);
}

static const struct function {
    const char *name;
    double (*apply)(double);
    bool is_exact;
} functions[] = {
    {"T.exp", exp},           {"T.log", log},
    {"T.tanh", tanh},         {"T.sqrt", sqrt},
    {"T.rsqrt", rsqrt},       {"T.sigmoid", sigmoid},
    {"T.erf", erf},           {"T.sin", sin},
    {"T.cos", cos},           {"T.fabs", fabs, true},
    {"T.floor", floor, true}, {"T.ceil", ceil, true},
    {"T.trunc", trunc, true}, {"T.round", nearbyint, true},
};

/* Over a short span each of them strays furthest at one of its ends. */
static number apply_to_real(const struct function *f, DLDataType dtype, number x) {
    double y = f->apply(x.real), slack = 0;
    if (x.slack > 0.25 || (x.real == 0 && isinf(y)))
        return UNKNOWN;
    if (x.slack > 0) {
        double below = fabs(f->apply(x.real - x.slack) - y),
               above = fabs(f->apply(x.real + x.slack) - y);
        slack = isnan(below + above) ? INFINITY : fmax(below, above);
    }
    return (f->is_exact ? rounded : inexact)(dtype, y, slack);
}

static number real_to_integer(DLDataType to, number x) {
    if (rxj_is_bool(to))
        return compare_reals(RXJ_NE, x, (number){0});
    double whole = trunc(x.real - x.slack);
    if (whole != trunc(x.real + x.slack) || fabs(whole) > 0x1p62)
        return UNKNOWN;
    number result = wrapped(to, (int64_t)whole);
    return widened(to, result) == (int64_t)whole ? result : UNKNOWN;
}

/* ---- Either ---- */

number combine_numbers(rxj_expr_kind kind, DLDataType dtype, number a, number b) {
    if (!is_known(a) || !is_known(b))
        return UNKNOWN;
    return rxj_is_float(dtype)
               ? combine_reals(kind, dtype, a, b)
               : combine_integers(kind, dtype, widened(dtype, a), widened(dtype, b));
}

number convert_number(DLDataType from, DLDataType to, number x) {
    if (!is_known(x))
        return UNKNOWN;
    if (rxj_is_float(from))
        return rxj_is_float(to) ? rounded(to, x.real, x.slack) : real_to_integer(to, x);
    double real = (double)widened(from, x);
    if (rxj_is_float(to))
        return (fabs(real) < 0x1p53 ? rounded : inexact)(to, real, 0);
    bool narrows_index = from.code == kDLInt && from.bits == 64;
    return (narrows_index ? fitted : wrapped)(to, widened(from, x));
}

number apply_intrinsic(const rxj_intrinsic *intrinsic, DLDataType dtype, number a, number b) {
    if (!is_known(a) || !is_known(b))
        return UNKNOWN;
    if (!rxj_is_float(dtype))
        return apply_to_integers(intrinsic->id, dtype, widened(dtype, a), widened(dtype, b));
    if (intrinsic->id == RXJ_IS_NAN)
        return truth(isnan(a.real));
    for (size_t i = 0; i < RXJ_COUNT(functions); i++)
        if (rxj_is(intrinsic->name, functions[i].name))
            return apply_to_real(&functions[i], dtype, a);
    return UNKNOWN;
}

/* Memory is little-endian. */
number read_number(DLDataType dtype, const void *data, size_t index) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * (dtype.bits / 8), dtype.bits / 8);
    if (rxj_is_bool(dtype))
        return (number){.integer = (int64_t)bits};
    return rxj_is_float(dtype) ? (number){.real = rxj_float_from_bits(dtype, bits)}
                               : wrapped(dtype, bits);
}

void write_number(DLDataType dtype, void *data, size_t index, number x) {
    uint64_t bits = rxj_is_float(dtype) ? rxj_float_to_bits(dtype, x.real) : (uint64_t)x.integer;
    memcpy((char *)data + index * (dtype.bits / 8), &bits, dtype.bits / 8);
}

bool is_close(DLDataType dtype, number expected, number found) {
    if (!is_known(expected))
        return true;
    if (!rxj_is_float(dtype))
        return expected.integer == found.integer;
    return isnan(expected.real)
               ? isnan(found.real)
               : expected.real == found.real || fabs(expected.real - found.real) <= expected.slack;
}
