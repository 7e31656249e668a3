/* Pooling regions of interest. A region is a row of (batch, left, top, right, bottom), and is cut
 * into bins. How much a bin covers is data, so these are loops, with the channels innermost.
 *
 * A row's variant is whether it is position-sensitive: each bin then has channels of its own. */
#include "ops/families.h"
#include "ops/filters.h"
#include "ops/image.h"

enum { ROWS, COLUMNS, AXES };

typedef struct regions {
    rxj_image data;
    rxj_buffer *rois;
    rxj_exprs bins;
    rxj_expr *scale, *channels;           /* of the result */
    rxj_buffer *totals;                   /* of (region, row, column, channel) */
    rxj_expr *region, *bin[AXES], *batch; /* inside the loops over the bins */
} regions;

static regions read_regions(rxj_definition *d) {
    rxj_context *c = d->c;
    regions r = {
        rxj_image_of(d, rxj_float_arg(d, "data"), rxj_layout_arg(d, "layout", "NC", AXES, NULL))};
    r.rois = rxj_conform(d, rxj_float_arg(d, "rois"), RXJ_EXPRS(NULL, rxj_int(c, 5)));
    r.bins = rxj_each_arg(d, "pooled_size", AXES);
    rxj_ensure_at_least(d, "pooled_size", r.bins, 1);
    r.scale = rxj_number_arg(d, "spatial_scale", rxj_working_dtype(r.data.tensor->dtype));
    r.channels = r.data.shape.at[RXJ_CHANNEL_AXIS];
    if (d->row->variant)
        r.channels = rxj_group_size(d, r.channels, rxj_product(c, r.bins));
    return r;
}

static rxj_expr *roi_field(rxj_definition *d, const regions *r, size_t field) {
    return rxj_cast(d->c, r->scale->dtype,
                    RXJ_AT(d, r->rois, r->region, rxj_int(d->c, (int64_t)field)));
}

static void for_each_bin(rxj_definition *d, regions *r) {
    rxj_exprs shape = rxj_list_join(d, RXJ_EXPRS(r->rois->shape.at[0]), r->bins);
    r->totals = rxj_output(d, r->scale->dtype, rxj_list_join(d, shape, RXJ_EXPRS(r->channels)));
    rxj_exprs at = rxj_for_all(d, shape);
    r->region = at.at[0];
    r->bin[ROWS] = at.at[1];
    r->bin[COLUMNS] = at.at[2];
    r->batch = rxj_named(d, "batch", rxj_floor_index(d, roi_field(d, r, 0)));
}

/* The region's first edge along an axis, or its last, in the data's elements. */
static rxj_expr *edge(rxj_definition *d, const regions *r, size_t axis, bool is_last) {
    return rxj_mul(d->c, roi_field(d, r, (is_last ? 4 : 2) - axis), r->scale);
}

static rxj_expr *size_along(const regions *r, size_t axis) {
    return r->data.shape.at[RXJ_FIRST_SPATIAL_AXIS + axis];
}

/* Opens the loop over the channels, and gives the bin's total for each. */
static rxj_expr *for_each_total(rxj_definition *d, const regions *r) {
    return RXJ_AT(d, r->totals, r->region, r->bin[ROWS], r->bin[COLUMNS], rxj_for(d, r->channels));
}

static rxj_expr *pixel_for(rxj_definition *d, const regions *r, rxj_expr *total, rxj_expr *row,
                           rxj_expr *column) {
    rxj_expr *channel = RXJ_LAST(total->args);
    if (d->row->variant)
        channel = RXJ_INDEX(d, "(k * h + i) * w + j", channel, r->bins.at[ROWS], r->bin[ROWS],
                            r->bins.at[COLUMNS], r->bin[COLUMNS]);
    return rxj_pixel(d, &r->data, RXJ_EXPRS(r->batch, channel, row, column));
}

static void start_totals(rxj_definition *d, const regions *r, rxj_expr *start) {
    rxj_assign(d, for_each_total(d, r), rxj_cast(d->c, r->totals->dtype, start));
    rxj_end(d);
}

/* Ends the loops over the bins. With `counts`, each total becomes a mean. */
static rxj_buffer *finish(rxj_definition *d, const regions *r, rxj_exprs counts) {
    if (counts.count) {
        RXJ_UPDATE(d, "total / max(float64(rows) * columns, 1)", for_each_total(d, r),
                   counts.at[ROWS], counts.at[COLUMNS]);
        rxj_end(d);
    }
    rxj_end(d);
    rxj_exprs at = rxj_axes_over(d, r->totals->shape);
    return rxj_compute_as(
        d, r->data.tensor->dtype,
        rxj_laid_out(d, &r->data.layout, RXJ_EXPRS(at.at[0], at.at[3], at.at[1], at.at[2])),
        rxj_load(d->c, r->totals, at));
}

/* ---- Align: the bin's samples are interpolated. Those outside the data are 0. ---- */

typedef struct alignment {
    rxj_expr *ratio, *offset;
    bool may_be_thin;
} alignment;

/* Along one axis. Only those from `first` to `end` can be inside, however large the region is. */
typedef struct samples {
    rxj_expr *start, *length, *count, *first, *end;
} samples;

static samples place_samples(rxj_definition *d, const regions *r, alignment a, size_t axis) {
    rxj_expr *start = rxj_named(d, "start", rxj_sub(d->c, edge(d, r, axis, false), a.offset));
    rxj_expr *length =
        RXJ_FORMULA(d, a.may_be_thin ? "end - offset - start" : "max(end - offset - start, 1)",
                    edge(d, r, axis, true), a.offset, start);
    samples s = {
        .length = rxj_named(d, "length", RXJ_FORMULA(d, "length / n", length, r->bins.at[axis]))};
    s.start =
        rxj_named(d, "start", RXJ_FORMULA(d, "start + i * length", start, r->bin[axis], s.length));
    s.count = rxj_named(d, "count",
                        RXJ_FORMULA(d, "ratio if ratio > 0 else max(count, 0)", a.ratio,
                                    rxj_floor_index(d, RXJ_FORMULA(d, "ceil(x)", s.length))));
    /* Without a ratio, two samples are over half an element apart. */
    rxj_expr *outside =
        RXJ_FORMULA(d, "(-2 - start) / length * count - 1", s.start, s.length, s.count);
    s.first = rxj_named(d, "first",
                        RXJ_FORMULA(d, "0 if ratio > 0 else min(max(k, 0), count)", a.ratio,
                                    rxj_floor_index(d, outside), s.count));
    s.end = rxj_named(d, "end",
                      RXJ_FORMULA(d, "count if ratio > 0 else min(count, first + 2 * n + 10)",
                                  s.count, a.ratio, s.first, size_along(r, axis)));
    return s;
}

/* The two elements that a sample lies between. */
typedef struct between {
    rxj_expr *is_inside, *indices[2], *weights[2];
} between;

static between for_each_sample(rxj_definition *d, const samples *s, rxj_expr *n) {
    rxj_expr *k = rxj_for(d, rxj_sub(d->c, s->end, s->first));
    k = rxj_cast(d->c, s->start->dtype, rxj_add(d->c, s->first, k));
    rxj_expr *x = rxj_named(
        d, "x",
        RXJ_FORMULA(d, "start + (k + 0.5) * length / count", s->start, k, s->length, s->count));
    between b = {RXJ_FORMULA(d, "-1 <= x and x <= n and n > 0", x, n)};
    x = rxj_named(d, "x", RXJ_FORMULA(d, "min(max(x, 0), n - 1)", x, n));
    b.indices[0] = rxj_named(d, "low", rxj_cast(d->c, RXJ_INT64, x));
    b.indices[1] = rxj_named(d, "high", RXJ_FORMULA(d, "min(low + 1, n - 1)", b.indices[0], n));
    b.weights[1] = rxj_named(d, "part", RXJ_FORMULA(d, "x - low", x, b.indices[0]));
    b.weights[0] = RXJ_FORMULA(d, "1 - part", b.weights[1]);
    return b;
}

/* "max" takes the greatest sample, and "max_corner" the greatest of any sample's four terms. */
static rxj_buffer *roi_align(rxj_definition *d) {
    rxj_context *c = d->c;
    regions r = read_regions(d);
    bool is_sensitive = d->row->variant;
    const char *mode = is_sensitive ? "avg" : rxj_choice_arg(d, "mode", "avg max max_corner");
    alignment a = {rxj_integer_arg(d, "sample_ratio"),
                   is_sensitive ? rxj_float(c, r.scale->dtype, 0.5)
                                : rxj_number_arg(d, "offset", r.scale->dtype),
                   is_sensitive || rxj_flag_arg(d, "aligned")};
    rxj_combiner of_samples = rxj_is(mode, "avg") ? RXJ_BY_SUM : RXJ_BY_MAXIMUM;
    rxj_combiner of_corners = rxj_is(mode, "max_corner") ? RXJ_BY_MAXIMUM : RXJ_BY_SUM;
    for_each_bin(d, &r);
    samples rows = place_samples(d, &r, a, ROWS), columns = place_samples(d, &r, a, COLUMNS);
    start_totals(d, &r,
                 RXJ_FORMULA(d, "select(b - a == m and d - c == n and m > 0 and n > 0, start, 0)",
                             rows.end, rows.first, rows.count, columns.end, columns.first,
                             columns.count, rxj_combiner_start(d, of_samples, r.scale->dtype)));
    between y = for_each_sample(d, &rows, size_along(&r, ROWS));
    between x = for_each_sample(d, &columns, size_along(&r, COLUMNS));
    rxj_expr *total = for_each_total(d, &r), *sample = NULL;
    for (size_t corner = 0; corner < 4; corner++) {
        size_t i = corner / 2, j = corner % 2;
        rxj_expr *term = RXJ_FORMULA(d, "a * b * x", y.weights[i], x.weights[j],
                                     pixel_for(d, &r, total, y.indices[i], x.indices[j]));
        sample = sample ? rxj_combine_pair(d, of_corners, sample, term) : term;
    }
    sample = rxj_named(d, "sample",
                       RXJ_FORMULA(d, "x if a and b else 0", sample, y.is_inside, x.is_inside));
    rxj_assign(d, total, rxj_combine_pair(d, of_samples, total, sample));
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return finish(d, &r,
                  of_samples == RXJ_BY_SUM ? RXJ_EXPRS(rows.count, columns.count) : RXJ_NO_EXPRS);
}

/* ---- Pool: the bin is whole elements. Their greatest is taken, or if sensitive their mean. ----
 */

/* Halves go away from 0. */
static rxj_expr *rounded_edge(rxj_definition *d, const regions *r, size_t axis, bool is_last) {
    rxj_expr *x = RXJ_FORMULA(d, "trunc(float64(x) + copysign(0.5, x))", edge(d, r, axis, is_last));
    return rxj_named(d, "edge", rxj_floor_index(d, x));
}

static rxj_buffer *roi_pool(rxj_definition *d) {
    rxj_context *c = d->c;
    regions r = read_regions(d);
    rxj_expr *is_sensitive = rxj_int(c, d->row->variant), *ends[AXES][2], *counts[AXES];
    rxj_combiner combiner = d->row->variant ? RXJ_BY_SUM : RXJ_BY_MAXIMUM;
    for_each_bin(d, &r);
    for (size_t axis = 0; axis < AXES; axis++) {
        rxj_expr *start = rounded_edge(d, &r, axis, false);
        rxj_expr *length = RXJ_FORMULA(d, "max(last - first + 1 - open, 1)",
                                       rounded_edge(d, &r, axis, true), start, is_sensitive);
        length = RXJ_FORMULA(d, "length / n", rxj_cast(c, r.scale->dtype, length), r.bins.at[axis]);
        for (size_t end = 0; end < 2; end++) {
            rxj_expr *x =
                RXJ_FORMULA(d, end ? "ceil((i + 1) * length)" : "i * length", r.bin[axis], length);
            ends[axis][end] =
                rxj_named(d, "end",
                          RXJ_FORMULA(d, "max(min(start + k, n - open), 0)", start,
                                      rxj_floor_index(d, x), size_along(&r, axis), is_sensitive));
        }
        counts[axis] = rxj_named(d, "count", rxj_sub(c, ends[axis][1], ends[axis][0]));
    }
    start_totals(d, &r,
                 RXJ_FORMULA(d, "select(m > 0 and n > 0, start, 0)", counts[ROWS], counts[COLUMNS],
                             rxj_combiner_start(d, combiner, r.scale->dtype)));
    rxj_expr *row = rxj_add(c, ends[ROWS][0], rxj_for(d, counts[ROWS]));
    rxj_expr *column = rxj_add(c, ends[COLUMNS][0], rxj_for(d, counts[COLUMNS]));
    rxj_expr *total = for_each_total(d, &r);
    rxj_assign(d, total,
               rxj_combine_pair(d, combiner, total, pixel_for(d, &r, total, row, column)));
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return finish(d, &r, d->row->variant ? RXJ_EXPRS(counts[ROWS], counts[COLUMNS]) : RXJ_NO_EXPRS);
}

#define REGIONS "data rois pooled_size spatial_scale "

rxj_operator_row rxj_region_rows[] = {
    {"vision.roi_align", REGIONS "sample_ratio=-1 aligned=False layout=NCHW mode=avg offset=0.0",
     roi_align, false},
    {"vision.roi_pool", REGIONS "layout=NCHW", roi_pool, false},
    {"vision.ps_roi_align", REGIONS "sample_ratio=-1 layout=NCHW", roi_align, true,
     .traits = RXJ_EXTENSION},
    {"vision.ps_roi_pool", REGIONS "layout=NCHW", roi_pool, true, .traits = RXJ_EXTENSION},
    {0},
};
