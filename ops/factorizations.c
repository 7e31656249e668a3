/* Factoring each matrix of a batch by orthogonal transformations. Reflectors are kept as LAPACK
 * keeps them: I - tau v v', where v has a 1 on the diagonal and the rest of its column below. */
#include "ops/define/define.h"
#include "ops/families.h"

/* Columns are orthogonal long before this. NaNs never are. */
enum { MAX_SWEEPS = 60 };

static rxj_buffer *working_copy(rxj_definition *d, rxj_buffer *x) {
    rxj_exprs at = rxj_axes_over(d, x->shape);
    return rxj_filled_output(d, at, rxj_fetch(d, x, at));
}

/* Applies reflector `k` of `v` to column `j` of `x`. */
static void reflect_column(rxj_definition *d, rxj_buffer *v, rxj_expr *tau, rxj_buffer *x,
                           rxj_exprs outer, rxj_expr *k, rxj_expr *j) {
    rxj_expr *below = RXJ_INDEX(d, "k + 1", k), *rows = x->shape.at[outer.count];
    rxj_expr *dot = rxj_variable(d, "dot", RXJ_AT_END(d, x, outer, k, j));
    rxj_expr *i = rxj_for_range(d, below, rows);
    RXJ_UPDATE(d, "dot + v * x", dot, RXJ_AT_END(d, v, outer, i, k), RXJ_AT_END(d, x, outer, i, j));
    rxj_end(d);
    RXJ_UPDATE(d, "x - tau * dot", RXJ_AT_END(d, x, outer, k, j), tau, dot);
    i = rxj_for_range(d, below, rows);
    RXJ_UPDATE(d, "x - tau * dot * v", RXJ_AT_END(d, x, outer, i, j), tau, dot,
               RXJ_AT_END(d, v, outer, i, k));
    rxj_end(d);
}

/* QR, as LAPACK's geqrf: R with the reflectors below it, and each one's tau. */
static rxj_buffer *householder(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "x");
    rxj_exprs batch = rxj_batch_of(d, x);
    rxj_expr *rows = x->shape.at[batch.count], *columns = RXJ_LAST(x->shape);
    rxj_expr *steps = RXJ_INDEX(d, "min(m, n)", rows, columns);
    rxj_buffer *a = working_copy(d, x);
    rxj_buffer *taus = rxj_output(d, a->dtype, rxj_list_join(d, batch, RXJ_EXPRS(steps)));
    rxj_exprs outer = rxj_for_all(d, batch);
    rxj_expr *k = rxj_for(d, steps), *next = RXJ_INDEX(d, "k + 1", k);
    rxj_expr *rest = rxj_variable(d, "rest", rxj_number(d->c, a->dtype, 0));
    RXJ_UPDATE(d, "hypot(rest, x)", rest, RXJ_AT_END(d, a, outer, rxj_for_range(d, next, rows), k));
    rxj_end(d);
    rxj_expr *alpha = rxj_named(d, "alpha", RXJ_AT_END(d, a, outer, k, k));
    rxj_expr *beta =
        rxj_named(d, "beta", RXJ_FORMULA(d, "-copysign(hypot(alpha, rest), alpha)", alpha, rest));
    rxj_expr *tau = RXJ_AT_END(d, taus, outer, k);
    rxj_assign(d, tau,
               RXJ_FORMULA(d, "select(rest != 0, (beta - alpha) / beta, 0)", rest, beta, alpha));
    rxj_if(d, RXJ_FORMULA(d, "rest != 0", rest));
    rxj_assign(d, RXJ_AT_END(d, a, outer, k, k), beta);
    RXJ_UPDATE(d, "x / (alpha - beta)", RXJ_AT_END(d, a, outer, rxj_for_range(d, next, rows), k),
               alpha, beta);
    rxj_end(d);
    reflect_column(d, a, tau, a, outer, k, rxj_for_range(d, next, columns));
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return RXJ_RESULTS(d, rxj_converted(d, a, x->dtype), rxj_converted(d, taus, x->dtype));
}

/* Q x, where Q is the product of the reflectors; or Q' x. */
static rxj_buffer *reflect(rxj_definition *d) {
    rxj_buffer *v = rxj_float_arg(d, "reflectors"), *taus = rxj_float_arg(d, "taus");
    rxj_buffer *x = rxj_float_arg(d, "x");
    rxj_exprs batch = rxj_batch_of(d, v);
    rxj_ensure_same_dtype(d, v, taus);
    rxj_ensure_same_dtype(d, v, x);
    taus = rxj_conform(d, taus, rxj_list_join(d, batch, RXJ_EXPRS(NULL)));
    x = rxj_conform(d, x, rxj_list_with(d, v->shape, batch.count + 1, NULL));
    rxj_expr *count = RXJ_LAST(taus->shape);
    rxj_ensure(
        d, RXJ_FORMULA(d, "k <= m and k <= n", count, v->shape.at[batch.count], RXJ_LAST(v->shape)),
        "there are not {} reflectors", RXJ_EXPRS(count));
    rxj_buffer *y = working_copy(d, x);
    rxj_exprs outer = rxj_for_all(d, batch);
    rxj_expr *k = rxj_for(d, count);
    k = rxj_flag_arg(d, "transpose") ? k : RXJ_INDEX(d, "n - 1 - k", count, k);
    reflect_column(d, v, RXJ_AT_END(d, taus, outer, k), y, outer, k,
                   rxj_for(d, RXJ_LAST(x->shape)));
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return rxj_converted(d, y, x->dtype);
}

static rxj_expr *column_product(rxj_definition *d, rxj_buffer *a, rxj_exprs outer, rxj_expr *p,
                                rxj_expr *q) {
    rxj_expr *sum = rxj_variable(d, "sum", rxj_number(d->c, a->dtype, 0));
    rxj_expr *i = rxj_for(d, a->shape.at[outer.count]);
    RXJ_UPDATE(d, "sum + x * y", sum, RXJ_AT_END(d, a, outer, i, p), RXJ_AT_END(d, a, outer, i, q));
    rxj_end(d);
    return sum;
}

static void rotate_columns(rxj_definition *d, rxj_buffer *a, rxj_exprs outer, rxj_expr *p,
                           rxj_expr *q, rxj_expr *tangent) {
    rxj_expr *i = rxj_for(d, a->shape.at[outer.count]);
    rxj_expr *x = rxj_named(d, "x", RXJ_AT_END(d, a, outer, i, p));
    rxj_expr *y = rxj_named(d, "y", RXJ_AT_END(d, a, outer, i, q));
    rxj_assign(d, RXJ_AT_END(d, a, outer, i, p),
               RXJ_FORMULA(d, "(x - t * y) / sqrt(1 + t * t)", x, tangent, y));
    rxj_assign(d, RXJ_AT_END(d, a, outer, i, q),
               RXJ_FORMULA(d, "(y + t * x) / sqrt(1 + t * t)", y, tangent, x));
    rxj_end(d);
}

/* x V and the orthogonal V, by Jacobi's rotations, such that the columns of x V are orthogonal.
 * Their lengths are the singular values, in no order. */
static rxj_buffer *orthogonal_columns(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_float_arg(d, "x");
    rxj_exprs batch = rxj_batch_of(d, x);
    rxj_expr *n = RXJ_LAST(x->shape);
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, x->shape, batch.count, n));
    rxj_buffer *a = working_copy(d, x);
    rxj_buffer *v = rxj_filled_output(
        d, at, rxj_cast(c, a->dtype, rxj_binary(c, RXJ_EQ, at.at[batch.count], RXJ_LAST(at))));
    rxj_expr *precision = rxj_float(c, a->dtype, a->dtype.bits == 64 ? 1e-15 : 3e-7);
    rxj_exprs outer = rxj_for_all(d, batch);
    rxj_expr *sweep = rxj_variable(d, "sweep", rxj_int(c, 0));
    rxj_expr *last = rxj_variable(d, "last", rxj_int(c, 0)); /* the last sweep that rotated */
    rxj_while(
        d, RXJ_FORMULA(d, "sweep == last and sweep < most", sweep, last, rxj_int(c, MAX_SWEEPS)));
    RXJ_UPDATE(d, "sweep + 1", sweep);
    rxj_expr *q = rxj_for(d, n), *p = rxj_for(d, q);
    rxj_expr *pp = column_product(d, a, outer, p, p), *qq = column_product(d, a, outer, q, q);
    rxj_expr *pq = column_product(d, a, outer, p, q);
    rxj_if(d, RXJ_FORMULA(d, "not (fabs(pq) <= precision * sqrt(pp) * sqrt(qq))", pq, precision, pp,
                          qq));
    rxj_expr *z = rxj_named(d, "cotangent", RXJ_FORMULA(d, "(qq - pp) / (2 * pq)", qq, pp, pq));
    rxj_expr *tangent =
        rxj_named(d, "tangent", RXJ_FORMULA(d, "1 / (z + copysign(hypot(z, 1), z))", z));
    rotate_columns(d, a, outer, p, q, tangent);
    rotate_columns(d, v, outer, p, q, tangent);
    rxj_assign(d, last, sweep);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return RXJ_RESULTS(d, rxj_converted(d, a, x->dtype), rxj_converted(d, v, x->dtype));
}

rxj_operator_row rxj_factorization_rows[] = {
    {"householder", "x", householder, .traits = RXJ_EXTENSION},
    {"reflect", "reflectors taus x transpose=False", reflect, .traits = RXJ_EXTENSION},
    {"orthogonal_columns", "x", orthogonal_columns, .traits = RXJ_EXTENSION},
    {0},
};
