/* Reductions and scans. With no elements, a maximum is the least value of its dtype. */
#include "ops/define/threads.h"
#include "ops/families.h"
#include "ops/rows.h"

typedef struct reduction {
    rxj_buffer *x;
    rxj_rows rows;
    rxj_exprs result; /* its axes */
    rxj_expr *element;
} reduction;

static reduction read_reduction(rxj_definition *d, rxj_buffer *x) {
    rxj_axis_set axes = rxj_axes_arg(d, "axis", x->shape.count);
    rxj_rows rows = rxj_rows_along(d, x, axes);
    size_t kept = rxj_flag_arg(d, "keepdims") ? rows.over.count : 0;
    rxj_exprs units = rxj_axes_over(d, rxj_list_repeat(d, rxj_int(d->c, 1), kept));
    rows.outer = rxj_list_merge(d, axes, units, rows.outer);
    return (reduction){x, rows, rows.outer, rxj_fetch(d, x, rows.at)};
}

static rxj_buffer *reduce(rxj_definition *d) {
    reduction r = read_reduction(d, rxj_tensor_arg(d, "x"));
    return rxj_converted(
        d, rxj_reduce(d, (rxj_combiner)d->row->variant, r.result, r.rows.over, r.element),
        r.x->dtype);
}

static rxj_buffer *mean(rxj_definition *d) {
    reduction r = read_reduction(d, rxj_tensor_arg(d, "x"));
    bool is_float = rxj_is_float(r.x->dtype);
    rxj_expr *term = is_float ? r.element : rxj_cast(d->c, RXJ_INT64, r.element);
    return rxj_compute_as(d, r.x->dtype, r.result,
                          RXJ_FORMULA(d, is_float ? "sum / n" : "truncdiv(sum, max(n, 1))",
                                      rxj_row_total(d, &r.rows, RXJ_BY_SUM, term), r.rows.length));
}

/* The variant is whether to take the root. */
static rxj_buffer *variance(rxj_definition *d) {
    reduction r = read_reduction(d, rxj_float_arg(d, "x"));
    rxj_expr *squares = rxj_row_squares(d, &r.rows, r.element, rxj_row_mean(d, &r.rows, r.element));
    rxj_expr *value = RXJ_FORMULA(d, "squares / max(n - correction, 0)", squares, r.rows.length,
                                  rxj_number_arg(d, "correction", squares->dtype));
    return rxj_compute_as(d, r.x->dtype, r.result,
                          RXJ_FORMULA(d, d->row->variant ? "sqrt(x)" : "x", value));
}

static rxj_buffer *log_sum_exp(rxj_definition *d) {
    reduction r = read_reduction(d, rxj_float_arg(d, "x"));
    rxj_expr *top = RXJ_FORMULA(d, "select(fabs(top) < inf, top, 0)",
                                rxj_row_total(d, &r.rows, RXJ_BY_MAX, r.element));
    rxj_expr *sum =
        rxj_row_total(d, &r.rows, RXJ_BY_SUM, RXJ_FORMULA(d, "exp(x - top)", r.element, top));
    return rxj_compute_as(d, r.x->dtype, r.result, RXJ_FORMULA(d, "top + log(sum)", top, sum));
}

static rxj_buffer *find_extreme(rxj_definition *d) {
    reduction r = read_reduction(d, rxj_tensor_arg(d, "x"));
    rxj_exprs extents = {0};
    RXJ_EACH (axis, r.rows.over)
        RXJ_PUSH(d->c, extents, axis->var->extent);
    rxj_ensure_at_least(d, "the number of elements to choose from", RXJ_EXPRS(r.rows.length), 1);
    bool takes_last = rxj_flag_arg(d, "select_last_index");
    if (rxj_is_int(r.rows.length, 1))
        return rxj_compute(d, r.result, rxj_int(d->c, 0));
    return rxj_find_extreme(d, (rxj_combiner)d->row->variant, takes_last, r.result, r.rows.over,
                            r.element, rxj_linearize(d->c, r.rows.over, extents));
}

/* The inverse of broadcasting. The variant is whether a tensor gives the shape. */
static rxj_buffer *collapse_sum(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    rxj_exprs shape =
        d->row->variant ? rxj_tensor_arg(d, "collapse_target")->shape : rxj_shape_arg(d, "shape");
    if (shape.count > x->shape.count)
        rxj_reject(d, "the result cannot have more dimensions than data");
    size_t extra = x->shape.count - shape.count;
    rxj_axis_set axes = rxj_only_axis(extra) - 1;
    rxj_exprs wanted = rxj_list_repeat(d, NULL, extra);
    RXJ_EACH (dim, shape) {
        axes |= rxj_is_int(dim, 1) ? rxj_only_axis(wanted.count) : 0;
        RXJ_PUSH(d->c, wanted, rxj_is_int(dim, 1) ? NULL : dim);
    }
    x = rxj_conform(d, x, wanted);
    rxj_rows rows = rxj_rows_along(d, x, axes);
    rxj_buffer *sums = rxj_reduce(d, RXJ_BY_SUM, rows.outer, rows.over, rxj_fetch(d, x, rows.at));
    return rxj_reshaped(d, rxj_converted(d, sums, x->dtype), shape);
}

/* ---- Scans ---- */

/* Opens the loops over all axes but one. */
static rxj_exprs for_each_line(rxj_definition *d, rxj_buffer *x, size_t axis) {
    return rxj_for_all(d, rxj_list_pick(d, x->shape, ~rxj_only_axis(axis)));
}

static rxj_buffer *scan_along(rxj_definition *d, rxj_buffer *x, size_t axis, bool is_reverse) {
    rxj_context *c = d->c;
    rxj_combiner combiner = (rxj_combiner)d->row->variant;
    bool is_exclusive = rxj_flag_arg(d, "exclusive");
    rxj_buffer *out = rxj_output(d, rxj_dtype_arg(d, "dtype", x->dtype), x->shape);
    rxj_expr *start = rxj_combiner_start(d, combiner, rxj_working_dtype(out->dtype));
    rxj_exprs outer = for_each_line(d, x, axis);
    rxj_expr *total = rxj_variable(d, "total", start);
    rxj_expr *k = rxj_for(d, x->shape.at[axis]);
    k = is_reverse ? RXJ_INDEX(d, "n - 1 - k", x->shape.at[axis], k) : k;
    rxj_exprs at = rxj_list_splice(d, outer, axis, 0, RXJ_EXPRS(k));
    rxj_expr *term = rxj_cast(c, total->dtype, rxj_cast(c, out->dtype, rxj_load(c, x, at)));
    if (is_exclusive)
        rxj_assign(d, rxj_load(c, out, at), total);
    rxj_assign(d, total, rxj_combine_pair(d, combiner, total, term));
    if (!is_exclusive)
        rxj_assign(d, rxj_load(c, out, at), total);
    rxj_end(d);
    rxj_end(d);
    return out;
}

static rxj_buffer *flipped(rxj_definition *d, rxj_buffer *x, size_t axis) {
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *k = RXJ_INDEX(d, "n - 1 - k", x->shape.at[axis], at.at[axis]);
    return rxj_compute(d, at, rxj_load(d->c, x, rxj_list_with(d, at, axis, k)));
}

/* Only a scan that runs forwards is a stage, which a GPU shares among threads. */
static rxj_buffer *scan(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    size_t axis = rxj_axis_or_flat(d, &x);
    bool is_reverse = rxj_flag_arg(d, "reverse");
    if (is_reverse && rxj_is_on_gpu(d))
        return flipped(d, scan_along(d, flipped(d, x, axis), axis, false), axis);
    return scan_along(d, x, axis, is_reverse);
}

/* The extreme so far, and the last place that had it. */
static rxj_buffer *running_extreme(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    size_t axis = rxj_axis_or_flat(d, &x);
    rxj_buffer *values = rxj_output(d, x->dtype, x->shape);
    rxj_buffer *indices = rxj_output(d, RXJ_INT64, x->shape);
    rxj_exprs outer = for_each_line(d, x, axis);
    rxj_expr *best = rxj_variable(
        d, "best",
        rxj_combiner_start(d, (rxj_combiner)d->row->variant, rxj_working_dtype(x->dtype)));
    rxj_expr *found = rxj_variable(d, "found", rxj_int(c, 0));
    rxj_expr *k = rxj_for(d, x->shape.at[axis]);
    rxj_exprs at = rxj_list_splice(d, outer, axis, 0, RXJ_EXPRS(k));
    rxj_expr *value = rxj_fetch(d, x, at);
    rxj_if(d, RXJ_FORMULA(d,
                          d->row->variant == RXJ_BY_MAXIMUM ? "x >= best or x != x"
                                                            : "x <= best or x != x",
                          value, best));
    rxj_assign(d, best, value);
    rxj_assign(d, found, k);
    rxj_end(d);
    rxj_assign(d, rxj_load(c, values, at), best);
    rxj_assign(d, rxj_load(c, indices, at), found);
    rxj_end(d);
    rxj_end(d);
    return RXJ_RESULTS(d, values, indices);
}

static rxj_buffer *log_cumsum_exp(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "data");
    size_t axis = rxj_axis_or_flat(d, &x);
    rxj_buffer *out = rxj_output(d, x->dtype, x->shape);
    rxj_exprs outer = for_each_line(d, x, axis);
    rxj_expr *total = rxj_variable(
        d, "total", rxj_combiner_start(d, RXJ_BY_MAXIMUM, rxj_working_dtype(x->dtype)));
    rxj_exprs at = rxj_list_splice(d, outer, axis, 0, RXJ_EXPRS(rxj_for(d, x->shape.at[axis])));
    rxj_assign(d, total,
               RXJ_FORMULA(d, "maximum(a, b) + log1p(exp(select(a == b, 0, -fabs(a - b))))", total,
                           rxj_fetch(d, x, at)));
    rxj_assign(d, rxj_load(d->c, out, at), total);
    rxj_end(d);
    rxj_end(d);
    return out;
}

#define OVER_AXES "x axis=None keepdims=False"
#define SCANNED "data axis=None dtype=None exclusive=False reverse=False"

rxj_operator_row rxj_reduction_rows[] = {
    {"sum", OVER_AXES, reduce, RXJ_BY_SUM},
    {"prod", OVER_AXES, reduce, RXJ_BY_PRODUCT},
    {"max", OVER_AXES, reduce, RXJ_BY_MAXIMUM},
    {"min", OVER_AXES, reduce, RXJ_BY_MINIMUM},
    {"mean", OVER_AXES, mean},
    {"variance", OVER_AXES " correction=0", variance, false},
    {"std", OVER_AXES " correction=0", variance, true},
    {"log_sum_exp", OVER_AXES, log_sum_exp, .traits = RXJ_EXTENSION},
    {"argmax", OVER_AXES " select_last_index=False", find_extreme, RXJ_BY_MAXIMUM},
    {"argmin", OVER_AXES " select_last_index=False", find_extreme, RXJ_BY_MINIMUM},
    {"collapse_sum_to", "data shape", collapse_sum, false},
    {"collapse_sum_like", "data collapse_target", collapse_sum, true},
    {"cumsum", SCANNED, scan, RXJ_BY_SUM},
    {"cumprod", SCANNED, scan, RXJ_BY_PRODUCT},
    {"cummax", "data axis=None", running_extreme, RXJ_BY_MAXIMUM, .traits = RXJ_EXTENSION},
    {"cummin", "data axis=None", running_extreme, RXJ_BY_MINIMUM, .traits = RXJ_EXTENSION},
    {"log_cumsum_exp", "data axis=None", log_cumsum_exp, .traits = RXJ_EXTENSION},
    {0},
};
