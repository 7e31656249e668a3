/* Resizing, one axis after another. Each has small tables of the elements that a result's element
 * reads, and of their weights. */
#include "ops/families.h"
#include "ops/filters.h"
#include "ops/image.h"

#include <math.h>

#define COORDINATE_MODES                                                                           \
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "                 \
    "tf_half_pixel_for_nn tf_crop_and_resize"

typedef struct resizing {
    rxj_filter filter;
    const char *mode, *rounding;
    bool excludes_outside, antialiases;
    bool is_pytorch;
    DLDataType precision; /* of coordinates */
    rxj_expr *fill;       /* outside a crop */
} resizing;

/* An axis goes from `n` elements to `m`. Reals are float64. */
typedef struct resized_axis {
    size_t axis;
    rxj_expr *n, *m;
    rxj_expr *scale;        /* NULL if it is m / n */
    rxj_expr *first, *last; /* of a crop, from 0 to 1 */
} resized_axis;

typedef RXJ_VEC(resized_axis) resized_axes;

/* How far `i` elements of the result reach in the data. One division keeps whole numbers exact. */
static rxj_expr *reach(rxj_definition *d, const resizing *r, const resized_axis *a, rxj_expr *i) {
    bool aligns = rxj_is(r->mode, "align_corners");
    rxj_expr *to = aligns ? RXJ_INDEX(d, "max(m - 1, 1)", a->m) : a->m;
    rxj_expr *from = aligns ? RXJ_INDEX(d, "select(m > 1, n - 1, 0)", a->m, a->n) : a->n;
    bool has_scale = a->scale && !aligns;
    if (r->is_pytorch)
        return rxj_mul(d->c, i,
                       rxj_cast(d->c, r->precision,
                                has_scale ? RXJ_FORMULA(d, "1 / scale", a->scale)
                                          : RXJ_FORMULA(d, "float64(n) / m", from, to)));
    if (!has_scale)
        return RXJ_FORMULA(d, "i * n / m", i, from, to);
    /* A scale such as 0.6 is a float32, whose own error must not decide which is nearest. */
    return RXJ_FORMULA(d, r->filter.radius ? "i / scale" : "float64(float32(i / scale))", i,
                       a->scale);
}

/* Where in the data element `index` of the result lies. */
static rxj_expr *coordinate(rxj_definition *d, const resizing *r, const resized_axis *a,
                            rxj_expr *index) {
    rxj_expr *i = rxj_cast(d->c, r->precision, index);
    if (rxj_is(r->mode, "tf_crop_and_resize"))
        return RXJ_FORMULA(d,
                           "first * (n - 1) + (last - first) * (n - 1) * select(m > 1, i, 1) / "
                           "select(m > 1, m - 1, 2)",
                           a->first, a->n, a->last, a->m, i);
    bool aligns = rxj_is(r->mode, "align_corners") && !(r->is_pytorch && r->antialiases);
    if (r->is_pytorch && rxj_is(r->mode, "asymmetric")) /* whatever the scale */
        return RXJ_FORMULA(d, "select(m == n, i, select(m == 2 * n, i / 2, x))", a->m, a->n, i,
                           reach(d, r, a, i));
    if (aligns || rxj_is(r->mode, "asymmetric"))
        return reach(d, r, a, i);
    rxj_expr *centre = reach(d, r, a, RXJ_FORMULA(d, "i + 0.5", i));
    if (rxj_is(r->mode, "tf_half_pixel_for_nn"))
        return centre;
    if (rxj_is(r->mode, "half_pixel_symmetric") && a->scale)
        return RXJ_FORMULA(d, "x - 0.5 + (n - m / scale) / 2", centre, a->n, a->m, a->scale);
    if (rxj_is(r->mode, "pytorch_half_pixel"))
        return RXJ_FORMULA(d, "select(m > 1, x - 0.5, 0)", a->m, centre);
    return RXJ_FORMULA(d, "x - 0.5", centre);
}

/* The whole number of times that each element is repeated, or NULL. */
static rxj_expr *repeats_of(rxj_definition *d, const resizing *r, const resized_axis *a) {
    enum { MOST = 16 }; /* up to which a float32 step is as good as an exact one */
    bool is_even = rxj_is(r->rounding, "floor")
                       ? rxj_is_one_of(r->mode, "asymmetric tf_half_pixel_for_nn")
                       : rxj_starts_with(r->rounding, "round") && rxj_starts_with(r->mode, "half");
    for (int64_t times = 1; is_even && times <= MOST; times++) {
        rxj_expr *k = rxj_int(d->c, times);
        if (rxj_prove_equal(d->c, rxj_mul(d->c, a->n, k), a->m) &&
            (!a->scale || (a->scale->kind == RXJ_FLOAT && a->scale->real == (double)times)))
            return k;
    }
    return NULL;
}

static rxj_expr *nearest_index(rxj_definition *d, const resizing *r, const resized_axis *a,
                               rxj_expr *i) {
    rxj_expr *times = repeats_of(d, r, a);
    if (times)
        return RXJ_INDEX(d, "i // times", i, times);
    const char *formula = rxj_is(r->rounding, "round_prefer_floor") ? "ceil(x - 0.5)"
                          : rxj_is(r->rounding, "round_prefer_ceil")
                              ? "x + 0.5"
                              : rxj_format(d->c, "%s(x)", r->rounding);
    rxj_expr *index = rxj_floor_index(d, RXJ_FORMULA(d, formula, coordinate(d, r, a, i)));
    return rxj_tabulated(d, RXJ_EXPRS(i), RXJ_FORMULA(d, "min(max(k, 0), n - 1)", index, a->n));
}

/* To antialias is to widen the filter by this, where the data shrinks. */
static rxj_expr *widening(rxj_definition *d, const resizing *r, const resized_axis *a) {
    rxj_expr *step = r->is_pytorch ? reach(d, r, a, rxj_number(d->c, r->precision, 1))
                     : a->scale    ? RXJ_FORMULA(d, "1 / scale", a->scale)
                                   : RXJ_FORMULA(d, "float64(n) / m", a->n, a->m);
    return RXJ_FORMULA(d, "max(step, 1)", step);
}

/* How many elements on each side may have a weight. `m` is within 1 of n * scale. */
static rxj_expr *half_width(rxj_definition *d, const resizing *r, const resized_axis *a) {
    rxj_expr *radius = rxj_int(d->c, r->filter.radius);
    if (!r->antialiases)
        return radius;
    return RXJ_INDEX(d, "max((2 * radius * n + span - 1) // span, radius)", radius, a->n,
                     RXJ_INDEX(d, "max(2 * m - 2, 1)", a->m));
}

/* Tables of (tap, position in the result). */
typedef struct taps {
    rxj_buffer *indices, *weights;
} taps;

static taps tabulate_taps(rxj_definition *d, const resizing *r, const resized_axis *a,
                          DLDataType dtype) {
    rxj_expr *half = half_width(d, r, a), *i = rxj_axis_over(d, a->m);
    rxj_expr *tap = rxj_axis_over(d, RXJ_INDEX(d, "2 * half", half));
    rxj_expr *x = coordinate(d, r, a, i);
    if (r->is_pytorch && (r->filter.radius == 1 || r->antialiases)) /* whatever the scale */
        x = RXJ_FORMULA(d, "select(m == n, i, x)", a->m, a->n, rxj_cast(d->c, x->dtype, i), x);
    x = rxj_tabulated(d, RXJ_EXPRS(i), x);
    rxj_expr *k = RXJ_FORMULA(d, "below + tap + 1 - half", rxj_floor_index(d, x), tap, half);
    rxj_expr *distance = RXJ_FORMULA(d, "float64(k) - x", k, x);
    if (r->antialiases)
        distance = RXJ_FORMULA(d, "distance / width", distance, widening(d, r, a));
    rxj_expr *weight = rxj_filter_weight(d, r->filter, distance);
    if (r->excludes_outside)
        weight = RXJ_FORMULA(d, "select(0 <= k and k < n, weight, 0)", k, a->n, weight);
    if (r->excludes_outside || r->antialiases) {
        weight = rxj_tabulated(d, RXJ_EXPRS(tap, i), weight);
        rxj_buffer *sums = rxj_reduce(d, RXJ_BY_SUM, RXJ_EXPRS(i), RXJ_EXPRS(tap), weight);
        weight = RXJ_FORMULA(d, "select(sum == 0, 0, weight / sum)", RXJ_AT(d, sums, i), weight);
    }
    taps t = {rxj_compute(d, RXJ_EXPRS(tap, i), RXJ_FORMULA(d, "min(max(k, 0), n - 1)", k, a->n))};
    t.weights = rxj_compute_as(d, dtype, RXJ_EXPRS(tap, i), weight);
    return t;
}

/* An element with no weight is left out, so that an infinity there does no harm. */
static rxj_expr *weighted(rxj_definition *d, taps t, rxj_buffer *x, rxj_exprs at, size_t axis,
                          rxj_expr *tap) {
    rxj_expr *k = RXJ_AT(d, t.indices, tap, at.at[axis]);
    rxj_expr *value = rxj_load(d->c, x, rxj_list_with(d, at, axis, k));
    return RXJ_FORMULA(d, "select(weight == 0, 0, weight * x)",
                       RXJ_AT(d, t.weights, tap, at.at[axis]),
                       rxj_cast(d->c, t.weights->dtype, value));
}

static rxj_buffer *resize_axis(rxj_definition *d, const resizing *r, const resized_axis *a,
                               rxj_buffer *x) {
    rxj_context *c = d->c;
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, x->shape, a->axis, a->m));
    if (!r->filter.radius) {
        rxj_expr *k = nearest_index(d, r, a, at.at[a->axis]);
        return rxj_compute(d, at, rxj_load(c, x, rxj_list_with(d, at, a->axis, k)));
    }
    taps t =
        tabulate_taps(d, r, a, rxj_is_float(x->dtype) ? rxj_working_dtype(x->dtype) : RXJ_FLOAT64);
    if (r->antialiases) {
        rxj_expr *tap = rxj_axis_over(d, t.indices->shape.at[0]);
        return rxj_reduce(d, RXJ_BY_SUM, at, RXJ_EXPRS(tap), weighted(d, t, x, at, a->axis, tap));
    }
    rxj_expr *sum = weighted(d, t, x, at, a->axis, rxj_int(c, 0));
    for (int64_t tap = 1; tap < 2 * r->filter.radius; tap++)
        sum = rxj_add(c, sum, weighted(d, t, x, at, a->axis, rxj_int(c, tap)));
    return rxj_compute(d, at, sum);
}

static bool stays(rxj_definition *d, const resized_axis *a) {
    bool is_whole = !a->first || (a->first->kind == RXJ_FLOAT && a->first->real == 0 &&
                                  a->last->kind == RXJ_FLOAT && a->last->real == 1);
    return is_whole && rxj_prove_equal(d->c, a->n, a->m) &&
           (!a->scale || (a->scale->kind == RXJ_FLOAT && a->scale->real == 1));
}

/* Integers are rounded, and kept in range. */
static rxj_buffer *resize_axes(rxj_definition *d, const resizing *r, resized_axes axes,
                               rxj_buffer *x, DLDataType dtype) {
    rxj_context *c = d->c;
    for (size_t k = axes.count; k-- > 0;) {
        const resized_axis *a = &axes.at[k];
        rxj_ensure_at_least(d, "a size", RXJ_EXPRS(a->m), 0);
        if (stays(d, a))
            continue;
        rxj_ensure(d, RXJ_FORMULA(d, "n > 0 or m == 0", a->n, a->m),
                   "an empty axis cannot be resized to {}", RXJ_EXPRS(a->m));
        x = resize_axis(d, r, a, x);
    }
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *value = rxj_load(c, x, at);
    RXJ_EACH (a, axes)
        if (a.first && !stays(d, &a))
            value = RXJ_FORMULA(d, "select(x < 0 or x > n - 1, fill, value)",
                                coordinate(d, r, &a, at.at[a.axis]), a.n,
                                rxj_cast(c, x->dtype, r->fill), value);
    if (rxj_is_integer(dtype) && rxj_is_float(x->dtype))
        value = RXJ_FORMULA(d, "min(max(round(x), least), most)", value,
                            rxj_extreme_int(c, dtype, false), rxj_extreme_int(c, dtype, true));
    return rxj_compute_as(d, dtype, at, value);
}

/* ---- Arguments ---- */

static resizing read_resizing(rxj_definition *d, const char *methods, const char *mode,
                              const char *excludes) {
    resizing r = {rxj_filter_arg(d, methods), rxj_choice_arg(d, mode, COORDINATE_MODES),
                  .precision = RXJ_FLOAT64};
    r.filter.alpha = rxj_number_arg(d, "cubic_alpha", RXJ_FLOAT64);
    r.excludes_outside = rxj_flag_arg(d, excludes);
    r.fill = rxj_number_arg(d, "extrapolation_value", RXJ_FLOAT64);
    return r;
}

static rxj_exprs one_for_each(rxj_definition *d, const char *name, rxj_exprs values, size_t count) {
    if (values.count && values.count != count)
        rxj_reject(d, "%s has %zu numbers, but must have %zu", name, values.count, count);
    return values;
}

static void read_crop(rxj_definition *d, const resizing *r, resized_axes axes) {
    rxj_arg(d, "roi"); /* the other modes are defined to ignore it */
    if (!rxj_is(r->mode, "tf_crop_and_resize"))
        return;
    rxj_exprs roi = one_for_each(d, "roi", rxj_reals_arg(d, "roi"), 2 * axes.count);
    for (size_t i = 0; i < axes.count; i++) {
        axes.at[i].first = roi.count ? roi.at[i] : rxj_float(d->c, RXJ_FLOAT64, 0);
        axes.at[i].last = roi.count ? roi.at[axes.count + i] : rxj_float(d->c, RXJ_FLOAT64, 1);
    }
}

/* The floor of n * scale, which is a product of float32s. */
static rxj_expr *scaled_size(rxj_definition *d, rxj_expr *n, rxj_expr *scale) {
    const double parts = 256; /* a scale that is a whole number of these gives a size in integers */
    rxj_context *c = d->c;
    if (scale->kind == RXJ_FLOAT && !(scale->real > 0 && scale->real < (double)INT32_MAX))
        rxj_reject(d, "a scale must be above 0, and finite");
    if (scale->kind == RXJ_FLOAT && scale->real * parts == trunc(scale->real * parts))
        return RXJ_INDEX(d, "n * parts // whole", n, rxj_int(c, (int64_t)(scale->real * parts)),
                         rxj_int(c, (int64_t)parts));
    if (scale->kind == RXJ_FLOAT && n->kind == RXJ_INT)
        return rxj_int(c, (int64_t)fminf((float)n->integer * (float)scale->real, 1e15F));
    rxj_expr *size = rxj_floor_index(d, RXJ_FORMULA(d, "float32(scale) * n", scale, n));
    return rxj_read_on_host(d, rxj_compute(d, RXJ_NO_EXPRS, size), true).at[0];
}

/* Gives all axes the least of their scales, or the greatest. */
static void keep_aspect(rxj_definition *d, resized_axes axes, bool is_least) {
    const char *choice =
        is_least ? "select(m * q < p * n, own, other)" : "select(m * q > p * n, own, other)";
    rxj_expr *p = axes.at[0].m, *q = axes.at[0].n;
    RXJ_EACH (a, axes) {
        rxj_expr *next = RXJ_INDEX(d, choice, a.m, q, p, a.n, a.m, p);
        q = RXJ_INDEX(d, choice, a.m, q, p, a.n, a.n, q);
        p = next;
    }
    for (size_t i = 0; i < axes.count; i++) {
        axes.at[i].m = RXJ_INDEX(d, "(2 * n * p + q) // max(2 * q, 1)", axes.at[i].n, p, q);
        axes.at[i].scale = RXJ_FORMULA(d, "float64(p) / q", p, q);
    }
}

static resized_axes read_axes(rxj_definition *d, rxj_buffer *x) {
    rxj_exprs given = rxj_integers_arg(d, "axes");
    size_t count = given.count ? given.count : x->shape.count;
    rxj_exprs sizes = one_for_each(d, "sizes", rxj_integers_arg(d, "sizes"), count);
    rxj_exprs scales = one_for_each(d, "scales", rxj_reals_arg(d, "scales"), count);
    rxj_axes_arg(d, "axes", x->shape.count);
    if (count && !sizes.count && !scales.count)
        rxj_reject(d, "sizes or scales must be given");
    resized_axes axes = {0};
    for (size_t i = 0; i < count; i++) {
        resized_axis a = {given.count ? rxj_axis_in(d, given.at[i], x->shape.count) : i};
        a.n = x->shape.at[a.axis];
        a.m = sizes.count ? sizes.at[i] : scaled_size(d, a.n, scales.at[i]);
        if (scales.count && (scales.at[i]->kind != RXJ_FLOAT || scales.at[i]->real > 0))
            a.scale = scales.at[i];
        RXJ_PUSH(d->c, axes, a);
    }
    const char *aspect = rxj_choice_arg(d, "aspect", "stretch not_larger not_smaller");
    if (sizes.count && !rxj_is(aspect, "stretch"))
        keep_aspect(d, axes, rxj_is(aspect, "not_larger"));
    return axes;
}

static rxj_buffer *resize(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    resizing r = read_resizing(d, "nearest linear cubic", "coordinate_mode", "exclude_outside");
    r.rounding = rxj_choice_arg(d, "rounding", "round_prefer_floor round_prefer_ceil floor ceil");
    r.antialiases = rxj_flag_arg(d, "antialias") && r.filter.radius;
    r.is_pytorch = rxj_flag_arg(d, "pytorch");
    if (r.is_pytorch && !(r.filter.radius && rxj_dtype_equal(x->dtype, RXJ_FLOAT64)))
        r.precision = RXJ_FLOAT32;
    resized_axes axes = read_axes(d, x);
    read_crop(d, &r, axes);
    return resize_axes(d, &r, axes, x, x->dtype);
}

/* The variant is the number of spatial axes. */
static rxj_buffer *resize_image(rxj_definition *d) {
    size_t count = (size_t)d->row->variant;
    rxj_image image =
        rxj_image_of(d, rxj_tensor_arg(d, "data"), rxj_layout_arg(d, "layout", "NC", count, NULL));
    resizing r = read_resizing(d, "nearest_neighbor linear cubic", "coordinate_transformation_mode",
                               "cubic_exclude");
    r.rounding = *rxj_text_arg(d, "rounding_method")
                     ? rxj_choice_arg(d, "rounding_method",
                                      "round round_prefer_floor round_prefer_ceil floor ceil")
                 : rxj_is(r.mode, "align_corners") ? "round"
                                                   : "floor";
    r.excludes_outside &= r.filter.radius == 2;
    rxj_exprs sizes = rxj_each_arg(d, "size", count);
    resized_axes axes = {rxj_alloc(d->c, count, sizeof *axes.at), count};
    for (size_t i = 0; i < image.layout.rank; i++) {
        size_t k = image.layout.usual[i] - RXJ_FIRST_SPATIAL_AXIS;
        if (image.layout.usual[i] >= RXJ_FIRST_SPATIAL_AXIS)
            axes.at[k] = (resized_axis){i, image.tensor->shape.at[i], sizes.at[k]};
    }
    read_crop(d, &r, axes);
    return resize_axes(d, &r, axes, image.tensor,
                       rxj_dtype_arg(d, "out_dtype", image.tensor->dtype));
}

#define IMAGE(space, rounding)                                                                     \
    "data size roi=None layout=NC" space " method=linear "                                         \
    "coordinate_transformation_mode=half_pixel rounding_method=" rounding                          \
    " cubic_alpha=-0.75 cubic_exclude=0 extrapolation_value=0.0 out_dtype=None"

rxj_operator_row rxj_resize_rows[] = {
    {"resize",
     "data sizes=None scales=None axes=None method=nearest coordinate_mode=half_pixel "
     "rounding=round_prefer_floor cubic_alpha=-0.75 exclude_outside=False antialias=False roi=None "
     "extrapolation_value=0.0 aspect=stretch pytorch=False",
     resize, .traits = RXJ_EXTENSION},
    {"image.resize2d", IMAGE("HW", "round"), resize_image, 2},
    {"image.resize3d", IMAGE("DHW", ""), resize_image, 3},
    {0},
};
