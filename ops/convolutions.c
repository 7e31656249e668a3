/* Convolutions: a stage that pads, and then a sum of products. A row's variant is its number of
 * spatial axes. */
#include "ops/families.h"
#include "ops/image.h"

typedef struct convolution {
    rxj_image data, weight;
    rxj_image_layout layout; /* of the result */
    rxj_window window;
    rxj_expr *groups;
    DLDataType dtype;
} convolution;

static convolution read_convolution(rxj_definition *d, const char *weight_axes) {
    size_t n = (size_t)d->row->variant;
    convolution v = {
        rxj_image_of(d, rxj_tensor_arg(d, "data"), rxj_layout_arg(d, "data_layout", "NC", n, NULL)),
        rxj_image_of(d, rxj_tensor_arg(d, "weight"),
                     rxj_layout_arg(d, "kernel_layout", weight_axes, n, NULL))};
    v.layout = rxj_layout_arg(d, "out_layout", "NC", n, &v.data.layout);
    v.window = rxj_window_arg(d, rxj_exprs_from(v.weight.shape, RXJ_FIRST_SPATIAL_AXIS));
    v.groups = rxj_integer_arg(d, "groups");
    v.dtype = rxj_product_dtype(d, v.data.tensor, v.weight.tensor);
    rxj_group_size(d, v.weight.shape.at[0], v.groups);
    return v;
}

static void conform_channels(rxj_definition *d, rxj_image *image, rxj_expr *channels) {
    rxj_exprs shape = rxj_list_with(d, image->shape, RXJ_CHANNEL_AXIS, channels);
    *image = rxj_image_of(d, rxj_conform(d, image->tensor, rxj_laid_out(d, &image->layout, shape)),
                          image->layout);
}

/* The axes of a sum: `at` in the result, and `over` a group's channels and the window. */
typedef struct taps {
    rxj_exprs at, over;
    rxj_expr *channel; /* of the data */
} taps;

static taps new_taps(rxj_definition *d, const convolution *v, rxj_expr *filters, rxj_exprs size) {
    rxj_expr *depth = RXJ_INDEX(d, "n // groups", v->data.shape.at[RXJ_CHANNEL_AXIS], v->groups);
    taps t = {rxj_axes_over(d, rxj_list_join(d, RXJ_EXPRS(v->data.shape.at[0], filters), size)),
              rxj_axes_over(d, rxj_list_join(d, RXJ_EXPRS(depth), v->window.size))};
    t.channel = rxj_is_int(v->groups, 1)
                    ? t.over.at[0]
                    : RXJ_INDEX(d, "f // (n // groups) * depth + k", t.at.at[RXJ_CHANNEL_AXIS],
                                filters, v->groups, depth, t.over.at[0]);
    return t;
}

static rxj_buffer *sum_taps(rxj_definition *d, const convolution *v, const taps *t,
                            const rxj_image *padded, rxj_exprs strides, rxj_exprs in_weight) {
    rxj_context *c = d->c;
    rxj_exprs from = rxj_list_with(d, t->at, RXJ_CHANNEL_AXIS, t->channel);
    for (size_t i = 0, axis = RXJ_FIRST_SPATIAL_AXIS; i < strides.count; i++, axis++)
        from.at[axis] = RXJ_INDEX(d, "i * stride + k * gap", t->at.at[axis], strides.at[i],
                                  t->over.at[1 + i], v->window.dilation.at[i]);
    DLDataType working = rxj_working_dtype(v->dtype);
    rxj_expr *term = rxj_mul(c, rxj_cast(c, working, rxj_pixel(d, padded, from)),
                             rxj_cast(c, working, rxj_pixel(d, &v->weight, in_weight)));
    rxj_exprs at = rxj_laid_out(d, &v->layout, t->at);
    rxj_buffer *bias = rxj_optional_tensor_arg(d, "bias");
    rxj_expr *filter = t->at.at[RXJ_CHANNEL_AXIS];
    bias = bias ? rxj_conform(d, bias, RXJ_EXPRS(filter->var->extent)) : NULL;
    rxj_buffer *sums = rxj_reduce(d, RXJ_BY_SUM, at, t->over, term);
    if (!bias)
        return rxj_converted(d, sums, v->dtype);
    return rxj_compute_as(
        d, v->dtype, at, rxj_add(c, rxj_fetch(d, sums, at), rxj_fetch(d, bias, RXJ_EXPRS(filter))));
}

static rxj_buffer *convolve(rxj_definition *d) {
    rxj_context *c = d->c;
    convolution v = read_convolution(d, "OI");
    const rxj_window *w = &v.window;
    conform_channels(d, &v.data, RXJ_INDEX(d, "depth * groups", v.weight.shape.at[1], v.groups));
    rxj_exprs given = rxj_exprs_from(v.data.shape, RXJ_FIRST_SPATIAL_AXIS), padded_size = {0};
    rxj_exprs size = rxj_window_counts(d, w, given);
    for (size_t i = 0; i < given.count; i++)
        RXJ_PUSH(c, padded_size,
                 RXJ_INDEX(d, "before + n + after", w->before.at[i], given.at[i], w->after.at[i]));
    rxj_image padded = rxj_padded_image(d, &v.data, w->before, padded_size, rxj_int(c, 0));
    taps t = new_taps(d, &v, v.weight.shape.at[0], size);
    return sum_taps(d, &v, &t, &padded, w->strides,
                    rxj_list_join(d, RXJ_EXPRS(t.at.at[RXJ_CHANNEL_AXIS]), t.over));
}

/* The data with zeros between its elements, a stride apart, and around them. */
static rxj_image spread(rxj_definition *d, const convolution *v, rxj_exprs result_size) {
    rxj_context *c = d->c;
    const rxj_window *w = &v->window;
    rxj_exprs at = rxj_axes_over(d, v->data.shape), from = rxj_copy_exprs(c, at);
    rxj_expr *is_data = rxj_number(c, RXJ_BOOL, 1);
    for (size_t i = 0, axis = RXJ_FIRST_SPATIAL_AXIS; i < w->size.count; i++, axis++) {
        at.at[axis] =
            rxj_axis_over(d, RXJ_INDEX(d, "n + span - 1", result_size.at[i], w->span.at[i]));
        rxj_expr *j =
            RXJ_INDEX(d, "i - (span - 1 - cut)", at.at[axis], w->span.at[i], w->before.at[i]);
        from.at[axis] = RXJ_INDEX(d, "j // stride", j, w->strides.at[i]);
        is_data = RXJ_FORMULA(d, "others and j % stride == 0 and 0 <= k and k < n", is_data, j,
                              w->strides.at[i], from.at[axis], v->data.shape.at[axis]);
    }
    rxj_expr *value =
        RXJ_FORMULA(d, "x if is_data else 0",
                    rxj_load(c, v->data.tensor, rxj_laid_out(d, &v->data.layout, from)),
                    rxj_simplify(c, is_data));
    return rxj_image_of(d, rxj_compute(d, rxj_laid_out(d, &v->data.layout, at), value),
                        v->data.layout);
}

/* A plain convolution of the spread data with the mirrored weight. The scheduler leaves out the
 * products with zeros. */
static rxj_buffer *convolve_transposed(rxj_definition *d) {
    rxj_context *c = d->c;
    convolution v = read_convolution(d, "IO");
    const rxj_window *w = &v.window;
    conform_channels(d, &v.data, v.weight.shape.at[0]);
    rxj_exprs extra = rxj_each_arg(d, "output_padding", w->size.count), size = {0};
    for (size_t i = 0; i < w->size.count; i++)
        RXJ_PUSH(c, size,
                 RXJ_INDEX(d, "(n - 1) * stride + span - before - after + extra",
                           v.data.shape.at[RXJ_FIRST_SPATIAL_AXIS + i], w->strides.at[i],
                           w->span.at[i], w->before.at[i], w->after.at[i], extra.at[i]));
    rxj_ensure_at_least(d, "the result's size", size, 0);
    rxj_image padded = spread(d, &v, size);
    rxj_expr *each = v.weight.shape.at[1];
    taps t = new_taps(d, &v, RXJ_INDEX(d, "each * groups", each, v.groups), size);
    rxj_exprs in_weight = {0};
    RXJ_PUSH(c, in_weight, t.channel);
    RXJ_PUSH(c, in_weight, RXJ_INDEX(d, "f % each", t.at.at[RXJ_CHANNEL_AXIS], each));
    for (size_t i = 0; i < w->size.count; i++)
        RXJ_PUSH(c, in_weight, RXJ_INDEX(d, "n - 1 - k", w->size.at[i], t.over.at[1 + i]));
    return sum_taps(d, &v, &t, &padded, rxj_list_repeat(d, rxj_int(c, 1), size.count), in_weight);
}

#define LAYOUTS(data, weight)                                                                      \
    "dilation=1 groups=1 data_layout=" data " kernel_layout=" weight                               \
    " out_layout=None out_dtype=None bias=None"
#define PLAIN(space) "data weight strides=1 padding=0 " LAYOUTS("NC" space, "OI" space)
#define TRANSPOSED(space)                                                                          \
    "data weight strides=1 padding=0 output_padding=0 " LAYOUTS("NC" space, "IO" space)

rxj_operator_row rxj_convolution_rows[] = {
    {"nn.conv1d", PLAIN("W"), convolve, 1},
    {"nn.conv2d", PLAIN("HW"), convolve, 2},
    {"nn.conv3d", PLAIN("DHW"), convolve, 3},
    {"nn.conv1d_transpose", TRANSPOSED("W"), convolve_transposed, 1},
    {"nn.conv2d_transpose", TRANSPOSED("HW"), convolve_transposed, 2},
    {"nn.conv3d_transpose", TRANSPOSED("DHW"), convolve_transposed, 3},
    {0},
};
