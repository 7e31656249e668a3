/* Factoring and solving, for each matrix of a batch. A matrix that has no answer gives infinities
 * or NaNs. */
#include "ops/define/define.h"
#include "ops/families.h"

static rxj_buffer *square_arg(rxj_definition *d, const char *name) {
    rxj_buffer *x = rxj_float_arg(d, name);
    size_t rows = rxj_batch_of(d, x).count;
    return rxj_conform(d, x, rxj_list_with(d, x->shape, rows, RXJ_LAST(x->shape)));
}

/* Brings the largest element of column `k`, from the diagonal down, to the diagonal. Returns the
 * row that it was in. */
static rxj_expr *pivot(rxj_definition *d, rxj_buffer *a, rxj_exprs outer, rxj_expr *k) {
    rxj_expr *best = rxj_variable(d, "best", k), *i = rxj_for_range(d, k, a->shape.at[outer.count]);
    RXJ_UPDATE(d, "best if fabs(x) >= fabs(y) else i", best, RXJ_AT_END(d, a, outer, best, k),
               RXJ_AT_END(d, a, outer, i, k), i);
    rxj_end(d);
    rxj_expr *j = rxj_for(d, RXJ_LAST(a->shape));
    rxj_expr *displaced = rxj_named(d, "displaced", RXJ_AT_END(d, a, outer, k, j));
    rxj_assign(d, RXJ_AT_END(d, a, outer, k, j), RXJ_AT_END(d, a, outer, best, j));
    rxj_assign(d, RXJ_AT_END(d, a, outer, best, j), displaced);
    rxj_end(d);
    return best;
}

/* Takes from row `i` the multiple of row `k` that clears its column `k`, and returns it. */
static rxj_expr *eliminate(rxj_definition *d, rxj_buffer *a, rxj_exprs outer, rxj_expr *k,
                           rxj_expr *i) {
    rxj_expr *factor =
        rxj_named(d, "factor",
                  RXJ_FORMULA(d, "x / pivot if x != 0 else 0", RXJ_AT_END(d, a, outer, i, k),
                              RXJ_AT_END(d, a, outer, k, k)));
    rxj_expr *j = rxj_for_range(d, k, RXJ_LAST(a->shape));
    RXJ_UPDATE(d, "x - factor * y", RXJ_AT_END(d, a, outer, i, j), factor,
               RXJ_AT_END(d, a, outer, k, j));
    rxj_end(d);
    return factor;
}

static rxj_buffer *determinant(rxj_definition *d) {
    rxj_buffer *x = square_arg(d, "x");
    rxj_exprs at = rxj_axes_over(d, x->shape), batch = rxj_batch_of(d, x);
    rxj_buffer *a = rxj_filled_output(d, at, rxj_fetch(d, x, at)),
               *out = rxj_output(d, x->dtype, batch);
    rxj_exprs outer = rxj_for_all(d, batch);
    rxj_expr *product = rxj_variable(d, "product", rxj_number(d->c, a->dtype, 1));
    rxj_expr *n = RXJ_LAST(x->shape), *k = rxj_for(d, n), *best = pivot(d, a, outer, k);
    RXJ_UPDATE(d, "product * select(best == k, x, -x)", product, best, k,
               RXJ_AT_END(d, a, outer, k, k));
    eliminate(d, a, outer, k, rxj_for_range(d, RXJ_INDEX(d, "k + 1", k), n));
    rxj_end(d);
    rxj_end(d);
    rxj_assign(d, rxj_load(d->c, out, outer), product);
    rxj_end(d);
    return out;
}

/* As LAPACK's getrf: U with L below it, and the row that each step took as its pivot, from 0. */
static rxj_buffer *lu(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "x");
    rxj_exprs at = rxj_axes_over(d, x->shape), batch = rxj_batch_of(d, x);
    rxj_expr *rows = x->shape.at[batch.count];
    rxj_expr *steps = RXJ_INDEX(d, "min(m, n)", rows, RXJ_LAST(x->shape));
    rxj_buffer *a = rxj_filled_output(d, at, rxj_fetch(d, x, at));
    rxj_buffer *pivots = rxj_output(d, RXJ_INT64, rxj_list_join(d, batch, RXJ_EXPRS(steps)));
    rxj_exprs outer = rxj_for_all(d, batch);
    rxj_expr *k = rxj_for(d, steps);
    rxj_assign(d, RXJ_AT_END(d, pivots, outer, k), pivot(d, a, outer, k));
    rxj_expr *i = rxj_for_range(d, RXJ_INDEX(d, "k + 1", k), rows);
    rxj_assign(d, RXJ_AT_END(d, a, outer, i, k), eliminate(d, a, outer, k, i));
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return RXJ_RESULTS(d, rxj_converted(d, a, x->dtype), pivots);
}

/* The numbers up to `count`, once each in turn has changed places with its pivot. */
static rxj_buffer *pivot_order(rxj_definition *d) {
    rxj_buffer *pivots = rxj_index_arg(d, "pivots");
    size_t last = rxj_axis_in(d, rxj_int(d->c, -1), pivots->shape.count);
    rxj_expr *count = rxj_integer_arg(d, "count"), *steps = pivots->shape.at[last];
    rxj_ensure(d, RXJ_FORMULA(d, "steps <= count", steps, count), "{} pivots are more than {} rows",
               RXJ_EXPRS(steps, count));
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, pivots->shape, last, count));
    rxj_buffer *order = rxj_filled_output(d, at, at.at[last]);
    at = rxj_for_all(d, pivots->shape);
    rxj_expr *there =
        rxj_load(d->c, order,
                 rxj_list_with(d, at, last, rxj_cast(d->c, RXJ_INT64, rxj_fetch(d, pivots, at))));
    rxj_expr *displaced = rxj_named(d, "displaced", rxj_load(d->c, order, at));
    rxj_assign(d, rxj_load(d->c, order, at), there);
    rxj_assign(d, there, displaced);
    rxj_end(d);
    return order;
}

/* Gauss and Jordan's method, on the matrix with the identity beside it. */
static rxj_buffer *inverse(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = square_arg(d, "x");
    rxj_exprs batch = rxj_batch_of(d, x), outer = rxj_axes_over(d, batch);
    rxj_expr *n = RXJ_LAST(x->shape), *i = rxj_axis_over(d, n),
             *j = rxj_axis_over(d, RXJ_INDEX(d, "2 * n", n));
    rxj_exprs at = rxj_list_join(d, outer, RXJ_EXPRS(i, j));
    rxj_buffer *a = rxj_filled_output(
        d, at,
        RXJ_FORMULA(d, "x if j < n else select(j - n == i, 1, 0)", rxj_fetch(d, x, at), j, n, i));
    rxj_exprs matrix = rxj_for_all(d, batch);
    rxj_expr *k = rxj_for(d, n);
    pivot(d, a, matrix, k);
    rxj_expr *row = rxj_for(d, n);
    rxj_if(d, rxj_binary(c, RXJ_NE, row, k));
    eliminate(d, a, matrix, k, row);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    j = rxj_axis_over(d, n);
    return rxj_compute_as(d, x->dtype, rxj_list_join(d, outer, RXJ_EXPRS(i, j)),
                          RXJ_FORMULA(d, "x / pivot", RXJ_AT_END(d, a, outer, i, rxj_add(c, n, j)),
                                      RXJ_AT_END(d, a, outer, i, i)));
}

/* Only the triangle that is asked for is read. */
static rxj_buffer *cholesky(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = square_arg(d, "x");
    rxj_exprs at = rxj_axes_over(d, x->shape), batch = rxj_batch_of(d, x), as_given = at;
    if (rxj_flag_arg(d, "upper"))
        as_given =
            rxj_list_splice(d, at, batch.count, 2, RXJ_EXPRS(RXJ_LAST(at), at.at[batch.count]));
    rxj_buffer *a = rxj_filled_output(d, at,
                                      RXJ_FORMULA(d, "select(j <= i, x, 0)", RXJ_LAST(at),
                                                  at.at[batch.count], rxj_fetch(d, x, as_given)));
    rxj_exprs outer = rxj_for_all(d, batch);
    rxj_expr *i = rxj_for(d, RXJ_LAST(x->shape)), *j = rxj_for(d, RXJ_INDEX(d, "i + 1", i));
    rxj_expr *rest = rxj_variable(d, "rest", RXJ_AT_END(d, a, outer, i, j)), *k = rxj_for(d, j);
    RXJ_UPDATE(d, "rest - x * y", rest, RXJ_AT_END(d, a, outer, i, k),
               RXJ_AT_END(d, a, outer, j, k));
    rxj_end(d);
    rxj_assign(d, RXJ_AT_END(d, a, outer, i, j),
               RXJ_FORMULA(d, "sqrt(rest) if i == j else rest / pivot", rest, i, j,
                           RXJ_AT_END(d, a, outer, j, j)));
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return rxj_compute_as(d, x->dtype, as_given, rxj_load(c, a, at));
}

/* The x for which a @ x is b. Batches broadcast. */
static rxj_buffer *solve_triangular(rxj_definition *d) {
    rxj_buffer *a = square_arg(d, "a"), *b = rxj_float_arg(d, "b");
    rxj_ensure_same_dtype(d, a, b);
    rxj_expr *n = RXJ_LAST(a->shape);
    b = rxj_conform(d, b, rxj_list_with(d, b->shape, rxj_batch_of(d, b).count, n));
    rxj_expr *m = RXJ_LAST(b->shape);
    rxj_exprs batch = rxj_broadcast_shapes(d, rxj_batch_of(d, a), rxj_batch_of(d, b));
    static const char turn[] = "select(upper, n - 1 - i, i)"; /* the row that is solved i-th */
    rxj_expr *upper = rxj_number(d->c, RXJ_BOOL, rxj_flag_arg(d, "upper"));
    bool is_unit = rxj_flag_arg(d, "unit_diagonal");
    rxj_exprs at = rxj_axes_over(d, rxj_list_join(d, batch, RXJ_EXPRS(n, m)));
    rxj_buffer *x = rxj_filled_output(d, at, rxj_fetch_broadcast(d, b, at));
    rxj_exprs outer = rxj_for_all(d, batch),
              in_a = rxj_broadcast_indices(d, rxj_batch_of(d, a), outer);
    rxj_expr *solved = rxj_for(d, n), *i = RXJ_INDEX(d, turn, upper, n, solved);
    rxj_expr *k = RXJ_INDEX(d, turn, upper, n, rxj_for(d, solved)), *j = rxj_for(d, m);
    RXJ_UPDATE(d, "x - a * y", RXJ_AT_END(d, x, outer, i, j), RXJ_AT_END(d, a, in_a, i, k),
               RXJ_AT_END(d, x, outer, k, j));
    rxj_end(d);
    rxj_end(d);
    if (!is_unit) {
        RXJ_UPDATE(d, "x / pivot", RXJ_AT_END(d, x, outer, i, rxj_for(d, m)),
                   RXJ_AT_END(d, a, in_a, i, i));
        rxj_end(d);
    }
    rxj_end(d);
    rxj_end(d);
    return rxj_converted(d, x, b->dtype);
}

rxj_operator_row rxj_linear_algebra_rows[] = {
    {"det", "x", determinant, .traits = RXJ_EXTENSION},
    {"lu", "x", lu, .traits = RXJ_EXTENSION},
    {"pivot_order", "pivots count", pivot_order, .traits = RXJ_EXTENSION},
    {"inverse", "x", inverse, .traits = RXJ_EXTENSION},
    {"cholesky", "x upper=False", cholesky, .traits = RXJ_EXTENSION},
    {"solve_triangular", "a b upper unit_diagonal=False", solve_triangular,
     .traits = RXJ_EXTENSION},
    {0},
};
