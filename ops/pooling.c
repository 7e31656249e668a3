/* Maxima and means over windows. A row's variant is its number of spatial axes. */
#include "ops/families.h"
#include "ops/image.h"

typedef struct pooling {
    rxj_image data;
    rxj_image_layout layout; /* of the result */
    rxj_exprs size;          /* of the data's spatial axes */
    rxj_exprs at, over;      /* the result's axes, and the window's */
    rxj_exprs position;      /* in the data's spatial axes, which it may be outside of */
    rxj_expr *is_inside;
    rxj_expr *count; /* of the window's elements that a mean is over */
    rxj_exprs before,
        reach; /* the padding, and the padded size that the windows cover; none if they adapt */
} pooling;

static pooling read_data(rxj_definition *d) {
    size_t n = (size_t)d->row->variant;
    pooling p = {
        rxj_image_of(d, rxj_tensor_arg(d, "data"), rxj_layout_arg(d, "layout", "NC", n, NULL))};
    p.layout = rxj_layout_arg(d, "out_layout", "NC", n, &p.data.layout);
    p.size = rxj_exprs_from(p.data.shape, RXJ_FIRST_SPATIAL_AXIS);
    p.at = rxj_axes_over(d, rxj_list_part(d, p.data.shape, 0, RXJ_FIRST_SPATIAL_AXIS));
    p.is_inside = rxj_number(d->c, RXJ_BOOL, 1);
    p.count = rxj_int(d->c, 1);
    return p;
}

/* With ceil_mode, a last window that would begin past the data is left out. */
static rxj_expr *window_count(rxj_definition *d, const rxj_window *w, size_t i, rxj_expr *n) {
    rxj_expr *slack = RXJ_INDEX(d, "before + n + after - span", w->before.at[i], n, w->after.at[i],
                                w->span.at[i]);
    rxj_expr *step = w->strides.at[i], *count = RXJ_INDEX(d, "slack // step + 1", slack, step);
    if (rxj_flag_arg(d, "ceil_mode"))
        count = RXJ_INDEX(d, "select((count - 1) * step >= before + n, count - 1, count)",
                          RXJ_INDEX(d, "(slack + step - 1) // step + 1", slack, step), step,
                          w->before.at[i], n);
    rxj_ensure(d, RXJ_FORMULA(d, "count > 0", count), "a window of {} does not fit a size of {}",
               RXJ_EXPRS(w->span.at[i], n));
    return count;
}

static pooling read_windows(rxj_definition *d) {
    rxj_context *c = d->c;
    pooling p = read_data(d);
    const rxj_window window = rxj_window_arg(d, rxj_each_arg(d, "pool_size", p.size.count));
    const rxj_window *w = &window;
    p.before = w->before;
    bool counts_padding = rxj_flag_arg(d, "count_include_pad");
    p.over = rxj_axes_over(d, w->size);
    for (size_t i = 0; i < p.size.count; i++) {
        rxj_expr *n = p.size.at[i], *count = window_count(d, w, i, n), *gap = w->dilation.at[i];
        RXJ_PUSH(c, p.at, rxj_axis_over(d, count));
        RXJ_PUSH(c, p.reach,
                 RXJ_INDEX(d, "(count - 1) * step + span", count, w->strides.at[i], w->span.at[i]));
        rxj_expr *start =
            RXJ_INDEX(d, "i * step - before", RXJ_LAST(p.at), w->strides.at[i], w->before.at[i]);
        RXJ_PUSH(c, p.position, RXJ_INDEX(d, "start + k * gap", start, p.over.at[i], gap));
        p.is_inside =
            RXJ_FORMULA(d, "others and 0 <= i and i < n", p.is_inside, p.position.at[i], n);
        rxj_expr *end = counts_padding ? rxj_add(c, n, w->after.at[i]) : n;
        rxj_expr *skipped = counts_padding
                                ? rxj_int(c, 0)
                                : RXJ_INDEX(d, "max((gap - 1 - start) // gap, 0)", gap, start);
        p.count = rxj_mul(c, p.count,
                          RXJ_INDEX(d, "min((end - start + gap - 1) // gap, size) - skipped", end,
                                    start, gap, w->size.at[i], skipped));
    }
    return p;
}

/* Window i is from i * n / m, rounded down, to (i + 1) * n / m, rounded up. */
static pooling read_adaptive_windows(rxj_definition *d) {
    rxj_context *c = d->c;
    pooling p = read_data(d);
    rxj_exprs counts =
        rxj_arg(d, "output_size") ? rxj_each_arg(d, "output_size", p.size.count) : p.size;
    rxj_ensure_at_least(d, "output_size", counts, 0);
    for (size_t i = 0; i < p.size.count; i++) {
        rxj_expr *n = p.size.at[i], *m = RXJ_INDEX(d, "max(m, 1)", counts.at[i]);
        RXJ_PUSH(c, p.at, rxj_axis_over(d, counts.at[i]));
        bool is_even = rxj_is_int(RXJ_INDEX(d, "n % m", n, m), 0);
        rxj_expr *longest = RXJ_INDEX(d, is_even ? "n // m" : "min(n // m + 2, n)", n, m);
        rxj_expr *start = RXJ_INDEX(d, "i * n // m", RXJ_LAST(p.at), n, m);
        rxj_expr *length = is_even ? longest
                                   : RXJ_INDEX(d, "((i + 1) * n + m - 1) // m - start",
                                               RXJ_LAST(p.at), n, m, start);
        RXJ_PUSH(c, p.over, rxj_axis_over(d, longest));
        RXJ_PUSH(c, p.position, RXJ_INDEX(d, "start + k", start, p.over.at[i]));
        p.is_inside = RXJ_FORMULA(d, "others and k < length and i < n", p.is_inside, p.over.at[i],
                                  length, p.position.at[i], n);
        p.count = rxj_mul(c, p.count, length);
    }
    return p;
}

static rxj_exprs at_position(rxj_definition *d, const pooling *p, rxj_exprs position) {
    return rxj_list_splice(d, p->at, RXJ_FIRST_SPATIAL_AXIS, position.count, position);
}

/* The window's element, or `fill` outside the data. */
static rxj_expr *element(rxj_definition *d, const pooling *p, rxj_expr *fill) {
    rxj_context *c = d->c;
    if (!p->reach.count)
        return RXJ_FORMULA(d, "x if is_inside else fill",
                           rxj_pixel(d, &p->data, at_position(d, p, p->position)),
                           rxj_simplify(c, p->is_inside), fill);
    rxj_image padded = rxj_padded_image(d, &p->data, p->before, p->reach, fill);
    rxj_exprs position = {0};
    for (size_t i = 0; i < p->size.count; i++)
        RXJ_PUSH(c, position, RXJ_INDEX(d, "i + before", p->position.at[i], p->before.at[i]));
    return rxj_pixel(d, &padded, at_position(d, p, position));
}

static pooling read_pooling(rxj_definition *d) {
    return strstr(d->row->name, "adaptive") ? read_adaptive_windows(d) : read_windows(d);
}

/* An index is the position in the flattened spatial axes, of the first of equal elements. */
static rxj_buffer *max_pool(rxj_definition *d) {
    rxj_context *c = d->c;
    pooling p = read_pooling(d);
    DLDataType dtype = p.data.tensor->dtype;
    rxj_exprs at = rxj_laid_out(d, &p.layout, p.at);
    rxj_expr *term =
        element(d, &p, rxj_combiner_start(d, RXJ_BY_MAXIMUM, rxj_working_dtype(dtype)));
    rxj_buffer *values = rxj_converted(d, rxj_reduce(d, RXJ_BY_MAXIMUM, at, p.over, term), dtype);
    if (!rxj_flag_arg(d, "return_indices"))
        return values;
    rxj_expr *index = RXJ_FORMULA(d, "select(is_inside and (x == top or x != x), i, never)",
                                  rxj_simplify(c, p.is_inside), term, rxj_fetch(d, values, at),
                                  rxj_linearize(c, p.position, p.size), rxj_int(c, INT64_MAX));
    return RXJ_RESULTS(d, values, rxj_reduce(d, RXJ_BY_MINIMUM, at, p.over, index));
}

static rxj_buffer *avg_pool(rxj_definition *d) {
    rxj_context *c = d->c;
    pooling p = read_pooling(d);
    DLDataType dtype = p.data.tensor->dtype;
    rxj_exprs at = rxj_laid_out(d, &p.layout, p.at);
    rxj_expr *term = element(d, &p, rxj_number(c, rxj_working_dtype(dtype), 0));
    term = rxj_is_float(dtype) ? term : rxj_cast(c, RXJ_INT64, term);
    rxj_expr *divisor = p.reach.count ? rxj_scalar_arg(d, "divisor") : NULL;
    rxj_expr *sum = rxj_fetch(d, rxj_reduce(d, RXJ_BY_SUM, at, p.over, term), at);
    return rxj_compute_as(d, dtype, at,
                          RXJ_FORMULA(d, "truncdiv(sum, n)", sum,
                                      rxj_cast(c, sum->dtype, divisor ? divisor : p.count)));
}

#define WINDOWS(counts_padding, space)                                                             \
    "data pool_size=1 strides=1 padding=0 dilation=1 ceil_mode=False "                             \
    "count_include_pad=" counts_padding " layout=NC" space " out_layout=None"
#define ADAPTIVE(space) "data output_size=None layout=NC" space " out_layout=None"
#define INDICES " return_indices=False"

rxj_operator_row rxj_pooling_rows[] = {
    {"nn.max_pool1d", WINDOWS("False", "W") INDICES, max_pool, 1},
    {"nn.max_pool2d", WINDOWS("False", "HW") INDICES, max_pool, 2},
    {"nn.max_pool3d", WINDOWS("False", "DHW") INDICES, max_pool, 3},
    {"nn.avg_pool1d", WINDOWS("True", "W") " divisor=None", avg_pool, 1},
    {"nn.avg_pool2d", WINDOWS("False", "HW") " divisor=None", avg_pool, 2},
    {"nn.avg_pool3d", WINDOWS("True", "DHW") " divisor=None", avg_pool, 3},
    {"nn.adaptive_avg_pool1d", ADAPTIVE("W"), avg_pool, 1},
    {"nn.adaptive_avg_pool2d", ADAPTIVE("HW"), avg_pool, 2},
    {"nn.adaptive_avg_pool3d", ADAPTIVE("DHW"), avg_pool, 3},
    {"nn.adaptive_max_pool1d", ADAPTIVE("W") INDICES, max_pool, 1, .traits = RXJ_EXTENSION},
    {"nn.adaptive_max_pool2d", ADAPTIVE("HW") INDICES, max_pool, 2, .traits = RXJ_EXTENSION},
    {"nn.adaptive_max_pool3d", ADAPTIVE("DHW") INDICES, max_pool, 3, .traits = RXJ_EXTENSION},
    {0},
};
