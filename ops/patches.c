/* Windows as tensors of their own, and back. */
#include "ops/families.h"
#include "ops/image.h"
#include "ops/scatter.h"

/* A tensor of (batch, channel and place in the window, window). */
static rxj_buffer *to_columns(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_window w = rxj_window_arg(d, rxj_integers_arg(d, "kernel_size"));
    rxj_buffer *x = rxj_ranked_arg(d, "data", RXJ_FIRST_SPATIAL_AXIS + w.size.count);
    rxj_exprs size = rxj_exprs_from(x->shape, RXJ_FIRST_SPATIAL_AXIS);
    rxj_exprs counts = rxj_window_counts(d, &w, size);
    rxj_exprs from = rxj_axes_over(d, rxj_list_part(d, x->shape, 0, RXJ_FIRST_SPATIAL_AXIS));
    rxj_exprs taps = rxj_axes_over(d, w.size), windows = rxj_axes_over(d, counts);
    rxj_exprs at = rxj_list_join(d, from, rxj_list_join(d, taps, windows));
    rxj_expr *is_inside = rxj_number(c, RXJ_BOOL, 1);
    for (size_t i = 0; i < size.count; i++) {
        RXJ_PUSH(c, from,
                 RXJ_INDEX(d, "i * stride + k * gap - before", windows.at[i], w.strides.at[i],
                           taps.at[i], w.dilation.at[i], w.before.at[i]));
        is_inside =
            RXJ_FORMULA(d, "others and 0 <= i and i < n", is_inside, RXJ_LAST(from), size.at[i]);
    }
    rxj_expr *value = RXJ_FORMULA(d, "x if is_inside else zero", rxj_load(c, x, from),
                                  rxj_simplify(c, is_inside), rxj_number(c, x->dtype, 0));
    rxj_expr *rows =
        RXJ_INDEX(d, "n * taps", x->shape.at[RXJ_CHANNEL_AXIS], rxj_product(c, w.size));
    return rxj_reshaped(d, rxj_compute(d, at, value),
                        RXJ_EXPRS(x->shape.at[0], rows, rxj_product(c, counts)));
}

/* Where windows overlap, their elements are added. */
static rxj_buffer *from_columns(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_exprs size = rxj_shape_arg(d, "output_size");
    rxj_window w = rxj_window_arg(d, rxj_each_arg(d, "kernel_size", size.count));
    rxj_exprs counts = rxj_window_counts(d, &w, size), windows = {0};
    rxj_buffer *x =
        rxj_conform(d, rxj_tensor_arg(d, "data"), RXJ_EXPRS(NULL, NULL, rxj_product(c, counts)));
    rxj_expr *area = rxj_product(c, w.size), *channels = rxj_group_size(d, x->shape.at[1], area);
    rxj_exprs at = rxj_axes_over(d, rxj_list_join(d, RXJ_EXPRS(x->shape.at[0], channels), size));
    rxj_exprs taps = rxj_axes_over(d, w.size);
    rxj_expr *is_covered = rxj_number(c, RXJ_BOOL, 1);
    for (size_t i = 0; i < size.count; i++) {
        rxj_expr *start = RXJ_INDEX(d, "i + before - k * gap", at.at[RXJ_FIRST_SPATIAL_AXIS + i],
                                    w.before.at[i], taps.at[i], w.dilation.at[i]);
        RXJ_PUSH(c, windows, RXJ_INDEX(d, "start // stride", start, w.strides.at[i]));
        is_covered =
            RXJ_FORMULA(d, "others and start % stride == 0 and 0 <= j and j < n", is_covered, start,
                        w.strides.at[i], RXJ_LAST(windows), counts.at[i]);
    }
    rxj_expr *row = RXJ_INDEX(d, "k * area + tap", at.at[1], area, rxj_linearize(c, taps, w.size));
    rxj_expr *value = rxj_fetch(d, x, RXJ_EXPRS(at.at[0], row, rxj_linearize(c, windows, counts)));
    value = RXJ_FORMULA(d, "x if is_covered else zero", value, rxj_simplify(c, is_covered),
                        rxj_number(c, value->dtype, 0));
    return rxj_converted(d, rxj_reduce(d, RXJ_BY_SUM, at, taps, value), x->dtype);
}

static rxj_buffer *unfold(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    rxj_expr *size = rxj_integer_arg(d, "size"), *step = rxj_integer_arg(d, "step"),
             *n = x->shape.at[axis];
    rxj_ensure_at_least(d, "step", RXJ_EXPRS(step), 1);
    rxj_ensure(d, RXJ_FORMULA(d, "0 <= size and size <= n", size, n),
               "a window of {} does not fit a size of {}", RXJ_EXPRS(size, n));
    rxj_exprs at = rxj_axes_over(
        d, rxj_list_with(d, x->shape, axis, RXJ_INDEX(d, "(n - size) // step + 1", n, size, step)));
    rxj_expr *k = rxj_axis_over(d, size);
    rxj_exprs from = rxj_list_with(d, at, axis, RXJ_INDEX(d, "i * step + k", at.at[axis], step, k));
    return rxj_compute(d, rxj_list_join(d, at, RXJ_EXPRS(k)), rxj_load(d->c, x, from));
}

static rxj_buffer *as_strided(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_flattened(d, rxj_tensor_arg(d, "x"));
    rxj_exprs shape = rxj_shape_arg(d, "shape"), strides = rxj_each_arg(d, "strides", shape.count);
    rxj_exprs at = rxj_axes_over(d, shape);
    rxj_expr *position = rxj_integer_arg(d, "offset"), *last = position;
    rxj_ensure_at_least(d, "offset", RXJ_EXPRS(position), 0);
    rxj_ensure_at_least(d, "a stride", strides, 0);
    for (size_t i = 0; i < shape.count; i++) {
        position = RXJ_INDEX(d, "position + i * stride", position, at.at[i], strides.at[i]);
        last = RXJ_INDEX(d, "last + (n - 1) * stride", last, shape.at[i], strides.at[i]);
    }
    rxj_ensure(
        d, RXJ_FORMULA(d, "count == 0 or last < n", rxj_product(c, shape), last, x->shape.at[0]),
        "the view reaches element {}, but there are {}", RXJ_EXPRS(last, x->shape.at[0]));
    return rxj_compute(d, at, RXJ_AT(d, x, position));
}

/* An index counts in the spatial axes, or with `whole` in all of the result. */
static rxj_buffer *max_unpool(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_exprs size = rxj_shape_arg(d, "output_size");
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    rxj_buffer *indices = rxj_conform(d, rxj_index_arg(d, "indices"), x->shape);
    if (size.count > x->shape.count)
        rxj_reject(d, "output_size has more dimensions than data");
    size_t outer = x->shape.count - size.count, kept = rxj_flag_arg(d, "whole") ? 0 : outer;
    rxj_exprs shape = rxj_list_splice(d, x->shape, outer, size.count, size);
    rxj_exprs flat = rxj_list_splice(d, shape, kept, shape.count - kept,
                                     RXJ_EXPRS(rxj_product(c, rxj_exprs_from(shape, kept))));
    rxj_buffer *out = rxj_filled_output(d, rxj_axes_over(d, flat), rxj_number(c, x->dtype, 0));
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *k = rxj_cast(c, RXJ_INT64, rxj_load(c, indices, at));
    rxj_scatter(d, (rxj_updates){at, RXJ_AT_END(d, out, rxj_list_part(d, at, 0, kept), k),
                                 rxj_load(c, x, at)});
    return rxj_reshaped(d, out, shape);
}

#define WINDOW "kernel_size strides=1 padding=0 dilation=1"

rxj_operator_row rxj_patch_rows[] = {
    {"nn.im2col", "data " WINDOW, to_columns, .traits = RXJ_EXTENSION},
    {"nn.col2im", "data output_size " WINDOW, from_columns, .traits = RXJ_EXTENSION},
    {"nn.max_unpool", "data indices output_size whole=False", max_unpool, .traits = RXJ_EXTENSION},
    {"unfold", "x axis size step", unfold, .traits = RXJ_EXTENSION},
    {"as_strided", "x shape strides offset=0", as_strided, .traits = RXJ_EXTENSION},
    {0},
};
