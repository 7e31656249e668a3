/* Tensors that are made from numbers. */
#include "ops/define/define.h"
#include "ops/families.h"

#include <math.h>

enum { ZEROS, ONES, GIVEN };

/* Its first parameter is a shape, or a tensor to be like. */
static rxj_buffer *full(rxj_definition *d) {
    rxj_buffer *like = rxj_is(rxj_parameter_at(d, 0), "x") ? rxj_tensor_arg(d, "x") : NULL;
    rxj_exprs shape = like ? like->shape : rxj_shape_arg(d, "shape");
    rxj_expr *value =
        d->row->variant == GIVEN ? rxj_scalar_arg(d, "fill_value") : rxj_int(d->c, d->row->variant);
    if (!value)
        rxj_reject(d, "fill_value cannot be None");
    bool is_plain_real = d->row->variant != GIVEN || rxj_arg(d, "fill_value")->kind == RXJ_FLOAT;
    DLDataType usual = like ? like->dtype : is_plain_real ? RXJ_FLOAT32 : value->dtype;
    return rxj_compute_as(d, rxj_dtype_arg(d, "dtype", usual), rxj_axes_over(d, shape), value);
}

static rxj_buffer *diagonal_of_ones(rxj_definition *d, rxj_exprs shape, DLDataType usual) {
    rxj_exprs at = rxj_axes_over(d, shape);
    return rxj_compute_as(
        d, rxj_dtype_arg(d, "dtype", usual), at,
        RXJ_FORMULA(d, "j - i == k", at.at[1], at.at[0], rxj_number_arg(d, "k", RXJ_INT64)));
}

static rxj_buffer *eye(rxj_definition *d) {
    rxj_expr *n = rxj_integer_arg(d, "n"), *m = rxj_arg(d, "m") ? rxj_integer_arg(d, "m") : n;
    rxj_ensure_at_least(d, "a dimension", RXJ_EXPRS(n, m), 0);
    return diagonal_of_ones(d, RXJ_EXPRS(n, m), RXJ_FLOAT32);
}

static rxj_buffer *eye_like(rxj_definition *d) {
    rxj_buffer *x = rxj_ranked_arg(d, "x", 2);
    return diagonal_of_ones(d, x->shape, x->dtype);
}

static rxj_buffer *integer_range(rxj_definition *d, const char *first, const char *last) {
    rxj_context *c = d->c;
    rxj_expr *start = first ? rxj_integer_arg(d, first) : rxj_int(c, 0);
    rxj_expr *end = rxj_integer_arg(d, last), *step = rxj_integer_arg(d, "step");
    rxj_ensure(d, RXJ_FORMULA(d, "step != 0", step), "step cannot be 0", RXJ_NO_EXPRS);
    rxj_expr *i = rxj_axis_over(d, RXJ_INDEX(d,
                                             "max(select(step > 0, end - start + step - 1, "
                                             "start - end - step - 1) // max(step, -step), 0)",
                                             step, end, start));
    return rxj_compute_as(d, rxj_dtype_arg(d, "dtype", RXJ_INT64), RXJ_EXPRS(i),
                          RXJ_FORMULA(d, "start + i * step", start, i, step));
}

static rxj_expr *count_of_reals(rxj_definition *d, rxj_expr *start, rxj_expr *end, rxj_expr *step) {
    static const char message[] = "the range has no finite length";
    if (start->kind == RXJ_FLOAT && end->kind == RXJ_FLOAT && step->kind == RXJ_FLOAT) {
        double count = ceil((end->real - start->real) / step->real);
        if (!(fabs(count) < (double)RXJ_MAX_BYTES))
            rxj_reject(d, message);
        return rxj_int(d->c, count > 0 ? (int64_t)count : 0);
    }
    rxj_expr *count = RXJ_FORMULA(d, "ceil((end - start) / step)", end, start, step);
    count = RXJ_FORMULA(d, "int64(max(count, 0)) if fabs(count) < 1e14 else -1", count);
    count = rxj_read_on_host(d, rxj_compute(d, RXJ_NO_EXPRS, count), false).at[0];
    rxj_ensure(d, RXJ_FORMULA(d, "count >= 0", count), message, RXJ_NO_EXPRS);
    return RXJ_INDEX(d, "max(count, 0)", count);
}

static rxj_buffer *arange(rxj_definition *d) {
    const char *first = rxj_arg(d, "end") ? "start" : NULL, *last = first ? "end" : "start";
    bool has_floats = false;
    for (size_t i = 0; i < 3; i++) {
        rxj_expr *given = rxj_scalar_arg(d, rxj_parameter_at(d, i));
        has_floats |= given && rxj_is_float(given->dtype);
    }
    if (!has_floats)
        return integer_range(d, first, last);
    rxj_expr *start =
        first ? rxj_number_arg(d, first, RXJ_FLOAT64) : rxj_float(d->c, RXJ_FLOAT64, 0);
    rxj_expr *step = rxj_number_arg(d, "step", RXJ_FLOAT64);
    rxj_expr *i =
        rxj_axis_over(d, count_of_reals(d, start, rxj_number_arg(d, last, RXJ_FLOAT64), step));
    return rxj_compute_as(d, rxj_dtype_arg(d, "dtype", RXJ_FLOAT32), RXJ_EXPRS(i),
                          RXJ_FORMULA(d, "start + i * step", start, i, step));
}

static rxj_buffer *hamming_window(rxj_definition *d) {
    rxj_expr *size = rxj_integer_arg(d, "window_size"), *i = rxj_axis_over(d, size);
    rxj_ensure_at_least(d, "window_size", RXJ_EXPRS(size), 0);
    rxj_expr *period = rxj_flag_arg(d, "periodic") ? size : RXJ_INDEX(d, "size - 1", size);
    return rxj_compute_as(
        d, rxj_dtype_arg(d, "dtype", RXJ_FLOAT32), RXJ_EXPRS(i),
        RXJ_FORMULA(d, "select(size == 1, 1, alpha - beta * cos(float64(i) * 2 * pi / period))",
                    size, rxj_number_arg(d, "alpha", RXJ_FLOAT64),
                    rxj_number_arg(d, "beta", RXJ_FLOAT64), i, period));
}

static rxj_buffer *one_hot(rxj_definition *d) {
    rxj_buffer *indices = rxj_index_arg(d, "indices");
    size_t axis = rxj_axis_arg(d, "axis", indices->shape.count + 1);
    rxj_expr *depth = rxj_integer_arg(d, "depth"), *on = rxj_scalar_arg(d, "on_value");
    if (!on)
        rxj_reject(d, "on_value cannot be None");
    rxj_ensure_at_least(d, "depth", RXJ_EXPRS(depth), 0);
    rxj_exprs at = rxj_axes_over(d, indices->shape);
    rxj_expr *k = rxj_axis_over(d, depth);
    return rxj_compute(d, rxj_list_splice(d, at, axis, 0, RXJ_EXPRS(k)),
                       RXJ_FORMULA(d, "select(int64(index) == k, on, off)",
                                   rxj_fetch(d, indices, at), k, on,
                                   rxj_number_arg(d, "off_value", on->dtype)));
}

static rxj_buffer *size(rxj_definition *d) {
    return rxj_compute(d, RXJ_NO_EXPRS, rxj_product(d->c, rxj_tensor_arg(d, "x")->shape));
}

rxj_operator_row rxj_creation_rows[] = {
    {"full", "shape fill_value dtype=None", full, GIVEN},
    {"full_like", "x fill_value dtype=None", full, GIVEN},
    {"ones", "shape dtype", full, ONES},
    {"ones_like", "x dtype=None", full, ONES},
    {"zeros", "shape dtype", full, ZEROS},
    {"zeros_like", "x dtype=None", full, ZEROS},
    {"eye", "n m=None k=0 dtype=float32", eye},
    {"eye_like", "x k=0 dtype=None", eye_like},
    {"arange", "start end=None step=1 dtype=None", arange},
    {"hamming_window", "window_size periodic alpha beta dtype", hamming_window},
    {"one_hot", "indices on_value off_value depth axis=-1", one_hot},
    {"size", "x", size},
    {0},
};
