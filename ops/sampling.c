/* Reading an image at places that are data. */
#include "ops/families.h"
#include "ops/filters.h"
#include "ops/image.h"

/* The elements around a point, and their weights, as the spatial axes are added. */
typedef struct neighbours {
    rxj_exprs over, indices; /* an index is -1 outside the image */
    rxj_expr *weight, *is_inside;
} neighbours;

static neighbours no_neighbours(rxj_definition *d, DLDataType dtype) {
    return (neighbours){.weight = rxj_number(d->c, rxj_working_dtype(dtype), 1),
                        .is_inside = rxj_number(d->c, RXJ_BOOL, 1)};
}

/* What lies beyond the edges. */
typedef struct surround {
    const char *mode;
    bool aligns_corners;
} surround;

/* The place in an axis of `n` that the real `x` stands for. */
static rxj_expr *folded(rxj_definition *d, surround s, rxj_expr *x, rxj_expr *n) {
    if (rxj_is(s.mode, "zeros"))
        return x;
    if (rxj_is(s.mode, "reflection")) {
        rxj_expr *edge = rxj_float(d->c, x->dtype, s.aligns_corners ? 0 : -0.5);
        rxj_expr *span = RXJ_FORMULA(d, "max(n - 1 - 2 * edge, 0.5)", n, edge);
        x = RXJ_FORMULA(d, "edge + span - fabs(span - fmod(fabs(x - edge), 2 * span))", edge, span,
                        x);
    }
    return RXJ_FORMULA(d, "min(max(x, 0), n - 1)", x, n);
}

/* `x` is the coordinate in an axis of `n`, for each of `points`. */
static void add_axis(rxj_definition *d, neighbours *near, rxj_filter filter, surround s,
                     rxj_exprs points, rxj_expr *x, rxj_expr *n) {
    rxj_context *c = d->c;
    bool folds_each = filter.radius > 1;
    x = rxj_tabulated(d, points, folds_each ? x : folded(d, s, x, n));
    rxj_expr *k = RXJ_FORMULA(d, "round(x)", x);
    if (filter.radius) {
        rxj_expr *tap = rxj_axis_over(d, rxj_int(c, 2 * filter.radius));
        RXJ_PUSH(c, near->over, tap);
        points = rxj_list_join(d, RXJ_EXPRS(tap), points);
        k = RXJ_FORMULA(d, "floor(x) + (tap + 1 - radius)", x, tap, rxj_int(c, filter.radius));
        rxj_expr *weight = rxj_filter_weight(d, filter, rxj_sub(c, k, x));
        near->weight = rxj_mul(c, near->weight, rxj_tabulated(d, points, weight));
    }
    k = rxj_tabulated(d, points,
                      RXJ_FORMULA(d, "select(0 <= k and k < n, k, -1)",
                                  rxj_floor_index(d, folds_each ? folded(d, s, k, n) : k), n));
    RXJ_PUSH(c, near->indices, k);
    near->is_inside = RXJ_FORMULA(d, "others and k >= 0", near->is_inside, k);
}

static rxj_buffer *interpolate(rxj_definition *d, const neighbours *near, const rxj_image *image,
                               rxj_exprs batch_and_channel, rxj_exprs at) {
    rxj_expr *value = rxj_pixel(d, image, rxj_list_join(d, batch_and_channel, near->indices));
    return rxj_reduce(d, RXJ_BY_SUM, at, near->over,
                      RXJ_FORMULA(d, "x * weight if is_inside else 0", value, near->weight,
                                  rxj_simplify(d->c, near->is_inside)));
}

static rxj_image image_arg(rxj_definition *d, const char *name, const char *layout) {
    rxj_buffer *x = rxj_float_arg(d, name);
    size_t spatial = x->shape.count - RXJ_FIRST_SPATIAL_AXIS;
    if (x->shape.count <= RXJ_FIRST_SPATIAL_AXIS || spatial > RXJ_MAX_SPATIAL_AXES)
        rxj_reject(d, "%s must have a batch, channels and 1 to %d more dimensions", name,
                   RXJ_MAX_SPATIAL_AXES);
    bool is_usual =
        !layout || rxj_is(rxj_text_arg(d, layout), "NCHW"); /* the default of any rank */
    return rxj_image_of(d, x, rxj_layout_arg(d, is_usual ? NULL : layout, "NC", spatial, NULL));
}

/* A grid has its coordinates from the last spatial axis to the first, and from -1 to 1. */
static rxj_buffer *grid_sample(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_image image = image_arg(d, "data", "layout");
    rxj_filter filter = rxj_filter_arg(d, "nearest bilinear bicubic");
    surround s = {rxj_choice_arg(d, "padding_mode", "zeros border reflection"),
                  rxj_flag_arg(d, "align_corners")};
    size_t count = image.shape.count - RXJ_FIRST_SPATIAL_AXIS;
    size_t place = rxj_flag_arg(d, "channels_last_grid") ? count + 1 : 1;
    rxj_exprs shape = rxj_list_with(d, rxj_list_repeat(d, NULL, count + 2), 0, image.shape.at[0]);
    rxj_buffer *grid = rxj_conform(d, rxj_float_arg(d, "grid"),
                                   rxj_list_with(d, shape, place, rxj_int(c, (int64_t)count)));
    rxj_exprs points = rxj_axes_over(d, rxj_list_pick(d, grid->shape, ~rxj_only_axis(place)));
    neighbours near = no_neighbours(d, image.tensor->dtype);
    for (size_t i = 0; i < count; i++) {
        rxj_expr *n = image.shape.at[RXJ_FIRST_SPATIAL_AXIS + i];
        rxj_expr *which = rxj_int(c, (int64_t)(count - 1 - i));
        rxj_expr *x = RXJ_FORMULA(
            d, s.aligns_corners ? "(x + 1) / 2 * (n - 1)" : "((x + 1) * n - 1) / 2",
            rxj_fetch(d, grid, rxj_list_splice(d, points, place, 0, RXJ_EXPRS(which))), n);
        add_axis(d, &near, filter, s, points, x, n);
    }
    rxj_exprs at = rxj_list_splice(d, points, RXJ_CHANNEL_AXIS, 0,
                                   RXJ_EXPRS(rxj_axis_over(d, image.shape.at[RXJ_CHANNEL_AXIS])));
    rxj_buffer *out = interpolate(d, &near, &image, rxj_list_part(d, at, 0, RXJ_FIRST_SPATIAL_AXIS),
                                  rxj_laid_out(d, &image.layout, at));
    return rxj_converted(d, out, image.tensor->dtype);
}

static rxj_buffer *affine_grid(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *theta = rxj_conform(d, rxj_float_arg(d, "data"), RXJ_EXPRS(NULL, NULL, NULL));
    rxj_exprs size = rxj_shape_arg(d, "size");
    size = size.count == 1 ? rxj_list_repeat(d, size.at[0], 2) : size;
    int64_t count = (int64_t)size.count;
    theta = rxj_conform(d, theta, RXJ_EXPRS(NULL, rxj_int(c, count), rxj_int(c, count + 1)));
    const char *spaced = rxj_flag_arg(d, "align_corners") ? "(2 * i + 1 - n) / max(n - 1, 1)"
                                                          : "(2 * i + 1 - n) / n";
    rxj_exprs row = rxj_axes_over(d, rxj_list_part(d, theta->shape, 0, 2));
    rxj_exprs at = rxj_axes_over(d, size);
    rxj_expr *sum = rxj_fetch(d, theta, rxj_list_join(d, row, RXJ_EXPRS(rxj_int(c, count))));
    for (int64_t i = 0; i < count; i++) {
        rxj_exprs entry = rxj_list_join(d, row, RXJ_EXPRS(rxj_int(c, count - 1 - i)));
        sum = RXJ_FORMULA(d, "sum + a * x", sum, rxj_fetch(d, theta, entry),
                          RXJ_FORMULA(d, spaced, rxj_cast(c, sum->dtype, at.at[i]), size.at[i]));
    }
    return rxj_compute_as(d, theta->dtype, rxj_list_join(d, row, at), sum);
}

/* ---- Deformable convolution: a stage that samples, and then a sum of products ---- */

/* A tensor of (batch, channel, tap, position...). */
static rxj_buffer *sample_taps(rxj_definition *d, const rxj_image *image, const rxj_window *w) {
    rxj_context *c = d->c;
    rxj_expr *groups = rxj_integer_arg(d, "offset_groups"), *taps = rxj_product(c, w->size);
    rxj_expr *batch = image->shape.at[0], *channels = image->shape.at[RXJ_CHANNEL_AXIS];
    rxj_expr *count = rxj_int(c, (int64_t)w->size.count);
    rxj_expr *each = rxj_group_size(d, channels, groups);
    rxj_exprs size = rxj_window_counts(d, w, rxj_exprs_from(image->shape, RXJ_FIRST_SPATIAL_AXIS));
    rxj_exprs shape = rxj_list_join(d, RXJ_EXPRS(batch, groups, taps), size);
    rxj_buffer *offsets = rxj_conform(
        d, rxj_float_arg(d, "offset"),
        rxj_list_splice(d, shape, 1, 2, RXJ_EXPRS(RXJ_INDEX(d, "g * k * n", groups, taps, count))));
    rxj_exprs points = rxj_axes_over(d, shape),
              in_window = rxj_delinearize(c, points.at[2], w->size);
    rxj_expr *row = RXJ_INDEX(d, "g * taps + k", points.at[1], taps, points.at[2]);
    neighbours near = no_neighbours(d, image->tensor->dtype);
    if (rxj_arg(d, "mask")) {
        rxj_buffer *mask = rxj_conform(
            d, rxj_float_arg(d, "mask"),
            rxj_list_splice(d, shape, 1, 2, RXJ_EXPRS(RXJ_INDEX(d, "g * k", groups, taps))));
        near.weight = rxj_fetch(d, mask, rxj_list_splice(d, points, 1, 2, RXJ_EXPRS(row)));
    }
    for (size_t i = 0; i < size.count; i++) {
        rxj_expr *own = RXJ_INDEX(d, "row * n + i", row, count, rxj_int(c, (int64_t)i));
        rxj_expr *x =
            RXJ_FORMULA(d, "offset + (i * stride - before + k * gap)",
                        rxj_fetch(d, offsets, rxj_list_splice(d, points, 1, 2, RXJ_EXPRS(own))),
                        points.at[3 + i], w->strides.at[i], w->before.at[i], in_window.at[i],
                        w->dilation.at[i]);
        add_axis(d, &near, (rxj_filter){1}, (surround){"zeros"}, points, x,
                 image->shape.at[RXJ_FIRST_SPATIAL_AXIS + i]);
    }
    rxj_expr *k = rxj_axis_over(d, each);
    rxj_buffer *samples =
        interpolate(d, &near, image,
                    RXJ_EXPRS(points.at[0], RXJ_INDEX(d, "g * each + k", points.at[1], each, k)),
                    rxj_list_splice(d, points, 2, 0, RXJ_EXPRS(k)));
    return rxj_reshaped(d, samples, rxj_list_with(d, shape, 1, channels));
}

static rxj_buffer *deformable_convolution(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_image image = image_arg(d, "data", NULL);
    rxj_expr *groups = rxj_integer_arg(d, "groups");
    rxj_expr *depth = rxj_group_size(d, image.shape.at[RXJ_CHANNEL_AXIS], groups);
    rxj_buffer *weight =
        rxj_conform(d, rxj_tensor_arg(d, "weight"),
                    rxj_list_with(d, rxj_list_repeat(d, NULL, image.shape.count), 1, depth));
    rxj_ensure_same_dtype(d, image.tensor, weight);
    rxj_expr *filters = weight->shape.at[0], *each = rxj_group_size(d, filters, groups);
    rxj_buffer *bias = rxj_optional_tensor_arg(d, "bias");
    bias = bias ? rxj_conform(d, bias, RXJ_EXPRS(filters)) : NULL;
    rxj_window w = rxj_window_arg(d, rxj_exprs_from(weight->shape, RXJ_FIRST_SPATIAL_AXIS));
    rxj_buffer *samples = sample_taps(d, &image, &w);
    rxj_exprs at = rxj_axes_over(d, rxj_list_splice(d, samples->shape, 1, 2, RXJ_EXPRS(filters)));
    rxj_exprs over = rxj_axes_over(d, rxj_exprs_from(weight->shape, 1));
    rxj_exprs tap =
        RXJ_EXPRS(RXJ_INDEX(d, "f // each * depth + k", at.at[1], each, depth, over.at[0]),
                  rxj_linearize(c, rxj_exprs_from(over, 1), w.size));
    rxj_expr *term = rxj_mul(c, rxj_fetch(d, samples, rxj_list_splice(d, at, 1, 1, tap)),
                             rxj_fetch(d, weight, rxj_list_join(d, RXJ_EXPRS(at.at[1]), over)));
    rxj_expr *sum = rxj_load(c, rxj_reduce(d, RXJ_BY_SUM, at, over, term), at);
    return rxj_compute_as(d, weight->dtype, at,
                          bias ? rxj_add(c, sum, rxj_fetch(d, bias, RXJ_EXPRS(at.at[1]))) : sum);
}

rxj_operator_row rxj_sampling_rows[] = {
    {"image.grid_sample",
     "data grid method=bilinear layout=NCHW padding_mode=zeros align_corners=False "
     "channels_last_grid=False",
     grid_sample},
    {"image.affine_grid", "data size align_corners=True", affine_grid},
    {"nn.deform_conv",
     "data offset weight bias=None mask=None strides=1 padding=0 dilation=1 groups=1 "
     "offset_groups=1",
     deformable_convolution, .traits = RXJ_EXTENSION},
    {0},
};
