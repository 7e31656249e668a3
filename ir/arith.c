/* Simplification and proofs, by way of polynomials. */
#include "ir/arith.h"

#include "ir/polynomial.h"
#include "ir/walk.h"

/* How many divisions, minima and maxima a proof may look into. */
enum { PROOF_DEPTH = 3 };

static rxj_poly poly_of(rxj_algebra *m, rxj_expr *e);

static bool is_exact(DLDataType dtype) {
    return dtype.code == kDLInt && dtype.bits >= 32 && dtype.lanes == 1;
}

/* An index that is checked against 1 can only be 0, but its check must stay. */
static rxj_poly atom(rxj_algebra *m, rxj_expr *e) {
    e = rxj_cast(m->c, RXJ_INT64, e);
    rxj_interval range = rxj_bounds(e, NULL);
    return range.low == range.high && !rxj_is_intrinsic(e, RXJ_CHECKED_INDEX)
               ? rxj_poly_constant(m, range.low)
               : rxj_poly_term(m, 1, RXJ_EXPRS(e));
}

static rxj_poly binary_atom(rxj_algebra *m, rxj_expr_kind kind, rxj_poly a, rxj_poly b) {
    return atom(m, rxj_binary(m->c, kind, rxj_poly_expr(m, a), rxj_poly_expr(m, b)));
}

static rxj_poly minus(rxj_algebra *m, rxj_poly a, rxj_poly b) {
    return rxj_poly_add(m, a, -1, b);
}

static rxj_poly plus_constant(rxj_algebra *m, rxj_poly a, int64_t value) {
    return rxj_poly_add(m, a, 1, rxj_poly_constant(m, value));
}

static rxj_interval bounds_of(rxj_algebra *m, rxj_poly p) {
    return rxj_bounds(rxj_poly_expr(m, p), NULL);
}

/* Of an atom's operand, which is simplified already. Doing that again in each proof would take time
 * that is exponential in the depth. */
static rxj_poly poly_of_operand(rxj_algebra *m, rxj_expr *e) {
    if (e->kind == RXJ_INT)
        return rxj_poly_constant(m, e->integer);
    if (!rxj_kind_is(e->kind, RXJ_POLYNOMIAL))
        return rxj_poly_term(m, 1, RXJ_EXPRS(e));
    rxj_poly a = poly_of_operand(m, e->args.at[0]), b = poly_of_operand(m, e->args.at[1]);
    return e->kind == RXJ_MUL ? rxj_poly_mul(m, a, b)
                              : rxj_poly_add(m, a, e->kind == RXJ_ADD ? 1 : -1, b);
}

/* ---- Proofs ---- */

static bool prove_nonnegative(rxj_algebra *m, rxj_poly p, int depth);

static rxj_expr *extent_of(rxj_algebra *m, rxj_expr *e);

/* a // d < q if a < q * d. Where `d` is a constant, intervals tell as much. */
static rxj_expr *extent_of_quotient(rxj_algebra *m, rxj_expr *e) {
    rxj_expr *divisor = e->args.at[1];
    rxj_expr *whole = divisor->kind == RXJ_INT ? NULL : extent_of(m, e->args.at[0]);
    if (!whole || rxj_bounds(divisor, NULL).low < 0)
        return NULL;
    rxj_poly by = poly_of(m, divisor), quotient, rest;
    if (by.count != 1)
        return NULL;
    rxj_poly_split(m, poly_of(m, whole), by.at[0], &quotient, &rest);
    return rest.count ? NULL : rxj_poly_expr(m, quotient);
}

/* The e for which 0 <= atom < e, if there is one. */
static rxj_expr *extent_of(rxj_algebra *m, rxj_expr *e) {
    if (e->kind == RXJ_VAR)
        return e->var->extent;
    if (e->kind == RXJ_FLOOR_DIV)
        return extent_of_quotient(m, e);
    bool is_remainder = e->kind == RXJ_FLOOR_MOD || rxj_is_intrinsic(e, RXJ_CHECKED_INDEX);
    return is_remainder && rxj_bounds(e->args.at[1], NULL).low >= 0 ? e->args.at[1] : NULL;
}

/* Proves factor * x + rest >= 0 by putting a bound in the place of the atom x. */
static bool prove_by_bounding(rxj_algebra *m, rxj_poly factor, rxj_expr *x, rxj_poly rest,
                              int depth) {
    rxj_interval sign = bounds_of(m, factor);
    bool falls = sign.high <= 0, rises = sign.low >= 0;
    int64_t scale = 0;
    if (x->kind == RXJ_FLOOR_DIV && rxj_poly_is_constant(factor, &scale) && scale == -1 &&
        rxj_bounds(x->args.at[1], NULL).low >= 0) {
        /* a // d <= rest if a < (rest + 1) * d */
        rxj_poly limit =
            rxj_poly_mul(m, plus_constant(m, rest, 1), poly_of_operand(m, x->args.at[1]));
        return prove_nonnegative(
            m, plus_constant(m, minus(m, limit, poly_of_operand(m, x->args.at[0])), -1), depth - 1);
    }
    if (!(x->kind == RXJ_MIN && falls) && !(x->kind == RXJ_MAX && rises))
        return false;
    RXJ_EACH (bound, x->args) {
        rxj_poly bounded =
            rxj_poly_add(m, rest, 1, rxj_poly_mul(m, factor, poly_of_operand(m, bound)));
        if (prove_nonnegative(m, bounded, depth - 1))
            return true;
    }
    return false;
}

/* Replaces one atom that has an extent by its worst value. False if there is none. */
static bool take_worst_case(rxj_algebra *m, rxj_poly *p) {
    for (size_t i = p->count; i-- > 0;) {
        RXJ_EACH (x, p->at[i].atoms) {
            rxj_expr *extent = extent_of(m, x);
            if (!extent)
                continue;
            rxj_poly factor, rest;
            rxj_poly_split(m, *p, (rxj_term){1, RXJ_EXPRS(x)}, &factor, &rest);
            rxj_interval sign = bounds_of(m, factor);
            if (sign.low < 0 && sign.high > 0)
                continue;
            rxj_poly worst =
                sign.low >= 0 ? (rxj_poly){0} : plus_constant(m, poly_of(m, extent), -1);
            *p = rxj_poly_add(m, rest, 1, rxj_poly_mul(m, factor, worst));
            return true;
        }
    }
    return false;
}

static bool prove_nonnegative(rxj_algebra *m, rxj_poly p, int depth) {
    rxj_interval range = bounds_of(m, p);
    if (range.low >= 0 || range.high < 0)
        return range.low >= 0;
    while (take_worst_case(m, &p))
        if (bounds_of(m, p).low >= 0)
            return true;
    for (size_t i = 0; depth > 0 && i < p.count; i++) {
        RXJ_EACH (x, p.at[i].atoms) {
            if (x->kind == RXJ_VAR)
                continue;
            rxj_poly factor, rest;
            rxj_poly_split(m, p, (rxj_term){1, RXJ_EXPRS(x)}, &factor, &rest);
            if (prove_by_bounding(m, factor, x, rest, depth))
                return true;
        }
    }
    return false;
}

static bool at_most(rxj_algebra *m, rxj_poly a, rxj_poly b) {
    rxj_context before = *m->c;
    bool holds = prove_nonnegative(m, minus(m, b, a), PROOF_DEPTH);
    rxj_trim(m->c, &before);
    return holds;
}

static bool below(rxj_algebra *m, rxj_poly a, rxj_poly b) {
    return at_most(m, plus_constant(m, a, 1), b);
}

static bool within(rxj_algebra *m, rxj_poly index, rxj_poly extent) {
    return at_most(m, (rxj_poly){0}, index) && below(m, index, extent);
}

/* ---- Division ---- */

typedef struct division {
    rxj_poly quotient, remainder;
} division;

static int64_t gcd(int64_t a, int64_t b) {
    return b ? gcd(b, a % b) : a < 0 ? -a : a;
}

/* Splits like rxj_poly_split, and also leaves a constant term below a constant divisor. */
static division split_evenly(rxj_algebra *m, rxj_poly p, rxj_term divisor) {
    division parts;
    rxj_poly_split(m, p, divisor, &parts.quotient, &parts.remainder);
    if (divisor.atoms.count || !parts.remainder.count || RXJ_LAST(parts.remainder).atoms.count)
        return parts;
    int64_t constant = RXJ_LAST(parts.remainder).coefficient, size = divisor.coefficient;
    rxj_poly whole = rxj_poly_constant(m, constant / size - (constant < 0));
    return (division){rxj_poly_add(m, parts.quotient, 1, whole),
                      rxj_poly_add(m, parts.remainder, -size, whole)};
}

/* The atom, if `p` is one of this kind with a positive constant on its right. */
static rxj_expr *by_constant(rxj_poly p, rxj_expr_kind kind) {
    rxj_expr *x = p.count == 1 && p.at[0].coefficient == 1 && p.at[0].atoms.count == 1
                      ? p.at[0].atoms.at[0]
                      : NULL;
    return x && x->kind == kind && x->args.at[1]->kind == RXJ_INT && x->args.at[1]->integer > 0
               ? x
               : NULL;
}

static division divide(rxj_algebra *m, rxj_poly p, rxj_poly divisor);

/* Divides what no term of is a multiple of the constant `size`. */
static division divide_by_constant(rxj_algebra *m, rxj_poly p, int64_t size) {
    rxj_poly divisor = rxj_poly_constant(m, size);
    /* (g * a + b) // (g * d) is a // d, if 0 <= b < g. */
    RXJ_EACH (term, p) {
        int64_t g = gcd(term.coefficient, size);
        if (g == 1 || !term.atoms.count)
            continue;
        division by_g = split_evenly(m, p, (rxj_term){g, {0}});
        if (!within(m, by_g.remainder, rxj_poly_constant(m, g)))
            continue;
        division coarse = divide(m, by_g.quotient, rxj_poly_constant(m, size / g));
        return (division){coarse.quotient, rxj_poly_add(m, by_g.remainder, g, coarse.remainder)};
    }
    division parts = {binary_atom(m, RXJ_FLOOR_DIV, p, divisor),
                      binary_atom(m, RXJ_FLOOR_MOD, p, divisor)};
    int64_t fixed = 0;
    if (rxj_poly_is_constant(parts.quotient, &fixed))
        return (division){parts.quotient, rxj_poly_add(m, p, -fixed, divisor)};
    rxj_expr *inner = by_constant(p, RXJ_FLOOR_DIV);
    if (inner) {
        rxj_poly both = rxj_poly_mul(m, poly_of(m, inner->args.at[1]), divisor);
        parts.quotient = divide(m, poly_of(m, inner->args.at[0]), both).quotient;
    }
    inner = by_constant(p, RXJ_FLOOR_MOD);
    if (inner && inner->args.at[1]->integer % size == 0)
        parts.remainder = divide(m, poly_of(m, inner->args.at[0]), divisor).remainder;
    return parts;
}

static division divide(rxj_algebra *m, rxj_poly p, rxj_poly divisor) {
    division parts = {.remainder = p}, more;
    int64_t size = 0;
    if (divisor.count == 1 && divisor.at[0].coefficient > 0)
        parts = split_evenly(m, p, divisor.at[0]);
    if (!parts.remainder.count && divisor.count)
        return parts;
    if (within(m, parts.remainder, divisor))
        return parts;
    if (rxj_poly_is_constant(divisor, &size) && size > 0)
        more = divide_by_constant(m, parts.remainder, size);
    else
        more = (division){binary_atom(m, RXJ_FLOOR_DIV, parts.remainder, divisor),
                          binary_atom(m, RXJ_FLOOR_MOD, parts.remainder, divisor)};
    return (division){rxj_poly_add(m, parts.quotient, 1, more.quotient), more.remainder};
}

/* ---- Expressions to polynomials ---- */

static size_t division_count(rxj_poly p) {
    size_t count = 0;
    RXJ_EACH (term, p)
        RXJ_EACH (x, term.atoms)
            count += x->kind == RXJ_FLOOR_DIV || x->kind == RXJ_FLOOR_MOD;
    return count;
}

/* Joins digits again: a // d * d + a % d is a. It writes a remainder as a - a // d * d, and keeps
 * that if divisions cancel. */
static rxj_poly join_digits(rxj_algebra *m, rxj_poly p) {
    size_t before = division_count(p);
    for (size_t i = 0; before > 1 && i < p.count; i++) {
        RXJ_EACH (x, p.at[i].atoms) {
            if (x->kind != RXJ_FLOOR_MOD)
                continue;
            rxj_poly a = poly_of(m, x->args.at[0]), d = poly_of(m, x->args.at[1]), factor, rest;
            rxj_poly_split(m, p, (rxj_term){1, RXJ_EXPRS(x)}, &factor, &rest);
            rxj_poly spelled = minus(m, a, rxj_poly_mul(m, divide(m, a, d).quotient, d));
            rxj_poly joined = rxj_poly_add(m, rest, 1, rxj_poly_mul(m, factor, spelled));
            if (division_count(joined) < before)
                return join_digits(m, joined);
        }
    }
    return p;
}

/* Whether `a` is sure to be the minimum or the maximum of the two. */
static bool wins(rxj_algebra *m, rxj_expr_kind kind, rxj_poly a, rxj_poly b) {
    return kind == RXJ_MIN ? at_most(m, a, b) : at_most(m, b, a);
}

/* max(max(x, 0) - 1, 0) is max(x - 1, 0), so the size of a slice of a slice stays short. */
static rxj_poly without_inner_clamp(rxj_algebra *m, rxj_expr_kind kind, rxj_poly a, rxj_poly b) {
    RXJ_EACH (term, a) {
        rxj_expr *x = term.coefficient == 1 && term.atoms.count == 1 ? term.atoms.at[0] : NULL;
        if (!x || x->kind != kind)
            continue;
        rxj_poly rest = minus(m, a, rxj_poly_term(m, 1, term.atoms));
        if (wins(m, kind, b, rxj_poly_add(m, rest, 1, poly_of_operand(m, x->args.at[1]))))
            return rxj_poly_add(m, rest, 1, poly_of_operand(m, x->args.at[0]));
    }
    return a;
}

static rxj_poly poly_of_binary(rxj_algebra *m, rxj_expr_kind kind, rxj_poly a, rxj_poly b) {
    if (kind == RXJ_DIV || kind == RXJ_MOD) {
        if (bounds_of(m, a).low < 0 || bounds_of(m, b).low < 0)
            return binary_atom(m, kind, a, b);
        kind = kind == RXJ_DIV ? RXJ_FLOOR_DIV : RXJ_FLOOR_MOD;
    }
    switch (kind) {
    case RXJ_ADD: return rxj_poly_add(m, a, 1, b);
    case RXJ_SUB: return minus(m, a, b);
    case RXJ_MUL: return rxj_poly_mul(m, a, b);
    case RXJ_FLOOR_DIV: return divide(m, join_digits(m, a), b).quotient;
    case RXJ_FLOOR_MOD: return divide(m, join_digits(m, a), b).remainder;
    default:
        if (at_most(m, a, b))
            return kind == RXJ_MIN ? a : b;
        if (at_most(m, b, a))
            return kind == RXJ_MIN ? b : a;
        return binary_atom(m, kind, without_inner_clamp(m, kind, a, b), b);
    }
}

/* Whether a cast keeps the value. Narrowing a loop's index to 32 bits is taken to. */
static bool keeps_value(rxj_expr *cast) {
    rxj_expr *operand = cast->args.at[0];
    return is_exact(operand->dtype) &&
           (operand->dtype.bits <= cast->dtype.bits || !rxj_contains(operand, RXJ_LOAD));
}

static rxj_poly poly_of(rxj_algebra *m, rxj_expr *e) {
    if (m->gave_up)
        return (rxj_poly){0};
    if (e->kind == RXJ_INT)
        return rxj_poly_constant(m, e->integer);
    if (is_exact(e->dtype) && e->kind == RXJ_CAST && keeps_value(e))
        return poly_of(m, e->args.at[0]);
    if (is_exact(e->dtype) && rxj_is_binary(e->kind))
        return poly_of_binary(m, e->kind, poly_of(m, e->args.at[0]), poly_of(m, e->args.at[1]));
    rxj_expr *simpler = rxj_simplify(m->c, e);
    return simpler->kind != e->kind ? poly_of(m, simpler) : atom(m, simpler);
}

/* ---- The interface ---- */

rxj_expr *rxj_simplify_index(rxj_context *c, rxj_expr *e) {
    if (e->dtype.lanes > 1)
        return rxj_simplify(c, e);
    if (e->kind == RXJ_INT)
        return rxj_cast(c, RXJ_INT64, e);
    rxj_algebra m = {.c = c};
    rxj_expr *simpler = rxj_poly_expr(&m, join_digits(&m, poly_of(&m, e)));
    return m.gave_up ? rxj_cast(c, RXJ_INT64, e) : simpler;
}

static rxj_expr *simplify_comparison(rxj_context *c, rxj_expr *e) {
    rxj_algebra m = {.c = c};
    rxj_poly a = poly_of(&m, e->args.at[0]), b = poly_of(&m, e->args.at[1]);
    bool never_above = at_most(&m, a, b), never_below = at_most(&m, b, a);
    bool can_be_less = !never_below, can_be_more = !never_above;
    bool can_be_equal = !(never_above && below(&m, a, b)) && !(never_below && below(&m, b, a));
    bool on_less = e->kind == RXJ_LT || e->kind == RXJ_LE || e->kind == RXJ_NE;
    bool on_more = e->kind == RXJ_GT || e->kind == RXJ_GE || e->kind == RXJ_NE;
    bool on_equal = e->kind == RXJ_EQ || e->kind == RXJ_LE || e->kind == RXJ_GE;
    bool can_hold =
        (can_be_less && on_less) || (can_be_more && on_more) || (can_be_equal && on_equal);
    bool can_fail =
        (can_be_less && !on_less) || (can_be_more && !on_more) || (can_be_equal && !on_equal);
    rxj_expr *simpler = can_hold && can_fail
                            ? rxj_binary(c, e->kind, rxj_poly_expr(&m, a), rxj_poly_expr(&m, b))
                            : rxj_number(c, RXJ_BOOL, can_hold);
    return m.gave_up ? e : simpler;
}

static rxj_expr *simplify_operand(rxj_context *c, rxj_expr *e, void *parent) {
    rxj_expr *user = parent;
    bool takes_indices = user->kind == RXJ_LOAD || rxj_is_intrinsic(user, RXJ_CHECKED_INDEX);
    return takes_indices && rxj_is_integer(e->dtype) ? rxj_simplify_index(c, e)
                                                     : rxj_simplify(c, e);
}

rxj_expr *rxj_simplify(rxj_context *c, rxj_expr *e) {
    /* Arithmetic on data is left as it is written, in its own width. */
    if (rxj_is_comparison(e->kind) && is_exact(e->args.at[0]->dtype) && !rxj_contains(e, RXJ_LOAD))
        return simplify_comparison(c, e);
    e = rxj_rewrite_args(c, e, simplify_operand, (void *)e);
    bool needs_no_check = rxj_is_intrinsic(e, RXJ_CHECKED_INDEX) && e->dtype.lanes == 1 &&
                          rxj_prove_within(c, e->args.at[0], e->args.at[1]);
    return needs_no_check ? e->args.at[0] : e;
}

bool rxj_prove_equal(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    if (a->kind == RXJ_INT && b->kind == RXJ_INT)
        return a->integer == b->integer;
    rxj_algebra m = {.c = c};
    return rxj_compare(a, b) == 0 ||
           (!join_digits(&m, minus(&m, poly_of(&m, a), poly_of(&m, b))).count && !m.gave_up);
}

bool rxj_prove_unequal(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    if (a->kind == RXJ_INT && b->kind == RXJ_INT)
        return a->integer != b->integer;
    rxj_algebra m = {.c = c};
    rxj_poly x = poly_of(&m, a), y = poly_of(&m, b);
    return (below(&m, x, y) || below(&m, y, x)) && !m.gave_up;
}

bool rxj_prove_at_most(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    rxj_algebra m = {.c = c};
    return at_most(&m, poly_of(&m, a), poly_of(&m, b)) && !m.gave_up;
}

bool rxj_prove_within(rxj_context *c, rxj_expr *index, rxj_expr *extent) {
    rxj_algebra m = {.c = c};
    return within(&m, poly_of(&m, index), poly_of(&m, extent)) && !m.gave_up;
}

rxj_expr *rxj_stride_of(rxj_context *c, rxj_expr *e, rxj_var *var) {
    if (!rxj_mentions(e, var))
        return rxj_int(c, 0);
    rxj_algebra m = {.c = c};
    rxj_poly factor, rest;
    rxj_term divisor = {1, RXJ_EXPRS(rxj_cast(c, RXJ_INT64, rxj_use(c, var)))};
    rxj_poly_split(&m, poly_of(&m, e), divisor, &factor, &rest);
    rxj_expr *stride = rxj_poly_expr(&m, factor);
    bool is_linear = !rxj_mentions(stride, var) && !rxj_mentions(rxj_poly_expr(&m, rest), var);
    return is_linear && !m.gave_up ? stride : NULL;
}

rxj_expr *rxj_linearize(rxj_context *c, rxj_exprs indices, rxj_exprs shape) {
    rxj_expr *flat = rxj_int(c, 0);
    for (size_t d = 0; d < shape.count; d++)
        flat = rxj_add(c, rxj_mul(c, flat, shape.at[d]), indices.at[d]);
    return rxj_simplify_index(c, flat);
}

rxj_exprs rxj_delinearize(rxj_context *c, rxj_expr *flat, rxj_exprs shape) {
    rxj_exprs indices = rxj_copy_exprs(c, shape);
    for (size_t d = shape.count; d-- > 1;) {
        indices.at[d] = rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_MOD, flat, shape.at[d]));
        flat = rxj_binary(c, RXJ_FLOOR_DIV, flat, shape.at[d]);
    }
    if (shape.count)
        indices.at[0] = rxj_simplify_index(c, flat);
    return indices;
}

rxj_expr *rxj_flat_index(rxj_context *c, rxj_expr *load) {
    rxj_buffer *buffer = load->buffer;
    rxj_expr *flat =
        buffer->strides.count ? rxj_int(c, 0) : rxj_linearize(c, load->args, buffer->shape);
    if (!buffer->strides.count && !buffer->offset)
        return flat;
    for (size_t d = 0; d < buffer->strides.count; d++)
        flat = rxj_add(c, flat,
                       rxj_mul(c, rxj_cast(c, RXJ_INT64, load->args.at[d]), buffer->strides.at[d]));
    return rxj_simplify_index(c, buffer->offset ? rxj_add(c, flat, buffer->offset) : flat);
}
