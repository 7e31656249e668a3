/* Reading and writing at indices that are data. A negative index counts from the end, except where
 * take's mode says otherwise. One that is out of range is a fault. */
#include "ir/walk.h"
#include "ops/families.h"
#include "ops/scatter.h"

static rxj_expr *from_either_end(rxj_definition *d, rxj_expr *index, rxj_expr *n) {
    rxj_expr *i = rxj_cast(d->c, RXJ_INT64, index);
    return rxj_bounds(i, NULL).low >= 0 ? i : RXJ_FORMULA(d, "select(i < 0, i + n, i)", i, n);
}

static rxj_buffer *take(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "x"), *indices = rxj_index_arg(d, "indices");
    const char *mode = rxj_choice_arg(d, "mode", "fast signed clip wrap nan");
    size_t axis = rxj_axis_or_flat(d, &x);
    rxj_exprs at = rxj_axes_over(d, x->shape), inner = rxj_axes_over(d, indices->shape);
    rxj_expr *n = x->shape.at[axis];
    rxj_expr *given = inner.count ? rxj_load(c, indices, inner) : rxj_scalar_arg(d, "indices");
    rxj_expr *i = given = rxj_cast(c, RXJ_INT64, given);
    if (rxj_is(mode, "signed"))
        i = from_either_end(d, i, n);
    if (rxj_is_one_of(mode, "clip wrap"))
        i = RXJ_FORMULA(d, *mode == 'c' ? "min(max(i, 0), n - 1)" : "i % n", i, n);
    if (!inner.count && !rxj_contains(i, RXJ_LOAD) && !rxj_is(mode, "nan"))
        rxj_ensure(d, RXJ_FORMULA(d, "0 <= i and i < n", i, n),
                   "the index {} is out of range, where the size is {}", RXJ_EXPRS(given, n));
    rxj_expr *value = rxj_load(c, x, rxj_list_with(d, at, axis, i));
    if (rxj_is(mode, "nan")) {
        rxj_float_arg(d, "x");
        value = RXJ_FORMULA(d, "x if 0 <= i and i < n else nan", value, i, n);
    }
    return rxj_compute(d, rxj_list_splice(d, at, axis, 1, inner), value);
}

/* Where the elements that some indices name are: for each position in `shape`, a place in data. */
typedef struct selection selection;
struct selection {
    rxj_buffer *data;
    rxj_exprs shape;
    rxj_exprs (*place)(rxj_definition *d, const selection *s, rxj_exprs at);
    rxj_buffers indices;
    size_t axis, depth;
};

static rxj_exprs place_of_element(rxj_definition *d, const selection *s, rxj_exprs at) {
    rxj_expr *index = rxj_load(d->c, s->indices.at[0], at);
    return rxj_list_with(d, at, s->axis, from_either_end(d, index, s->data->shape.at[s->axis]));
}

/* Along the other axes, `indices` may be the smaller. */
static void ensure_within(rxj_definition *d, rxj_buffer *indices, rxj_buffer *whole, size_t axis) {
    rxj_conform(d, whole, rxj_list_repeat(d, NULL, indices->shape.count));
    for (size_t i = 0; i < indices->shape.count; i++) {
        rxj_exprs dims = RXJ_EXPRS(indices->shape.at[i], whole->shape.at[i]);
        if (i != axis)
            rxj_ensure(d, rxj_formula(d, "a <= b", dims),
                       rxj_format(d->c, "dimension %zu of indices is {}, but of %s only {}", i,
                                  whole->name),
                       dims);
    }
}

static selection select_elements(rxj_definition *d) {
    selection s = {rxj_tensor_arg(d, "data"), .place = place_of_element};
    RXJ_PUSH(d->c, s.indices, rxj_index_arg(d, "indices"));
    s.shape = s.indices.at[0]->shape;
    s.axis = rxj_axis_arg(d, "axis", s.data->shape.count);
    ensure_within(d, s.indices.at[0], s.data, s.axis);
    return s;
}

static rxj_exprs place_of_tuple(rxj_definition *d, const selection *s, rxj_exprs at) {
    rxj_context *c = d->c;
    size_t outer = s->indices.at[0]->shape.count - 1;
    rxj_exprs tuple = {0};
    for (size_t k = 0; k < s->depth; k++) {
        rxj_exprs from =
            rxj_list_splice(d, at, outer, at.count - outer, RXJ_EXPRS(rxj_int(c, (int64_t)k)));
        RXJ_PUSH(c, tuple,
                 from_either_end(d, rxj_load(c, s->indices.at[0], from),
                                 s->data->shape.at[s->axis + k]));
    }
    return rxj_list_splice(d, at, s->axis, outer - s->axis, tuple);
}

static selection select_tuples(rxj_definition *d, int64_t batch_dims) {
    rxj_buffer *data = rxj_tensor_arg(d, "data"), *indices = rxj_index_arg(d, "indices");
    int64_t rank = (int64_t)indices->shape.count;
    if (batch_dims < 0 || batch_dims >= rank || RXJ_LAST(indices->shape)->kind != RXJ_INT ||
        RXJ_LAST(indices->shape)->integer > (int64_t)data->shape.count - batch_dims)
        rxj_reject(d, "the last dimension of indices must be a constant, and no more than the "
                      "dimensions of data past batch_dims");
    selection s = {.place = place_of_tuple,
                   .axis = (size_t)batch_dims,
                   .depth = (size_t)RXJ_LAST(indices->shape)->integer};
    for (size_t i = 0; i < s.axis; i++)
        rxj_unify(d, &data, i, &indices, i);
    s.data = data;
    s.shape = rxj_list_splice(d, indices->shape, indices->shape.count - 1, 1,
                              rxj_exprs_from(data->shape, s.axis + s.depth));
    RXJ_PUSH(d->c, s.indices, indices);
    return s;
}

static rxj_exprs place_by_tensors(rxj_definition *d, const selection *s, rxj_exprs at) {
    rxj_exprs common = rxj_list_part(d, at, s->axis, s->axis + s->depth), place = {0};
    rxj_exprs whole = rxj_list_splice(d, at, s->axis, s->depth, RXJ_NO_EXPRS);
    for (size_t i = 0, used = 0; i < s->data->shape.count; i++) {
        rxj_buffer *indices = i < s->indices.count ? s->indices.at[i] : NULL;
        RXJ_PUSH(d->c, place,
                 indices ? from_either_end(d, rxj_fetch_broadcast(d, indices, common),
                                           s->data->shape.at[i])
                         : whole.at[used++]);
    }
    return place;
}

/* As NumPy's advanced indexing, with None for a whole axis. */
static selection select_by_tensors(rxj_definition *d) {
    selection s = {rxj_tensor_arg(d, "data"), .place = place_by_tensors};
    s.indices = rxj_tensors_arg(d, "indices", true);
    if (s.indices.count > s.data->shape.count)
        rxj_reject(d, "%zu indices are more than the dimensions of data", s.indices.count);
    rxj_exprs common = {0};
    rxj_axis_set indexed = 0;
    for (size_t i = 0; i < s.indices.count; i++) {
        if (!s.indices.at[i])
            continue;
        if (!rxj_is_integer(s.indices.at[i]->dtype))
            rxj_reject(d, "indices must have integers\nnote: R.nonzero gives those of a mask");
        common = rxj_broadcast_shapes(d, common, s.indices.at[i]->shape);
        s.axis = !indexed ? i : s.indices.at[i - 1] ? s.axis : 0;
        indexed |= rxj_only_axis(i);
    }
    s.depth = common.count;
    s.shape = rxj_list_splice(d, rxj_list_pick(d, s.data->shape, ~indexed), s.axis, 0, common);
    return s;
}

enum { ELEMENTS, TUPLES, TENSORS };

static rxj_buffer *gather(rxj_definition *d) {
    selection s = d->row->variant == ELEMENTS ? select_elements(d)
                  : d->row->variant == TUPLES ? select_tuples(d, rxj_constant_arg(d, "batch_dims"))
                                              : select_by_tensors(d);
    rxj_exprs at = rxj_axes_over(d, s.shape);
    return rxj_compute(d, at, rxj_load(d->c, s.data, s.place(d, &s, at)));
}

/* ---- Scattering. Updates are made in order, so of two for one place the later stays. ---- */

static rxj_combiner combiner_named(const char *name) {
    return rxj_is(name, "mul")   ? RXJ_BY_PRODUCT
           : rxj_is(name, "max") ? RXJ_BY_MAXIMUM
           : rxj_is(name, "min") ? RXJ_BY_MINIMUM
                                 : RXJ_BY_SUM;
}

static rxj_buffer *divide_by_counts(rxj_definition *d, const selection *s, rxj_buffer *sums,
                                    bool includes_self) {
    rxj_context *c = d->c;
    rxj_exprs all = rxj_axes_over(d, sums->shape);
    rxj_buffer *counts = rxj_filled_output(d, all, rxj_int(c, includes_self));
    rxj_exprs at = rxj_axes_over(d, s->shape);
    rxj_scatter(d, (rxj_updates){at, rxj_load(c, counts, s->place(d, s, at)), rxj_int(c, 1), true,
                                 RXJ_BY_SUM});
    return rxj_compute(
        d, all,
        RXJ_FORMULA(d, rxj_is_float(sums->dtype) ? "sum / max(n, 1)" : "sum // max(n, 1)",
                    rxj_fetch(d, sums, all), rxj_fetch(d, counts, all)));
}

/* `updates` has the selection's shape or a larger one, or else `broadcasts` to it. */
static rxj_buffer *scatter(rxj_definition *d, const selection *s, rxj_buffer *updates,
                           bool broadcasts, const char *reduction, bool includes_self) {
    rxj_context *c = d->c;
    bool replaces = rxj_is(reduction, "update");
    rxj_combiner combiner = combiner_named(reduction);
    rxj_ensure_same_dtype(d, s->data, updates);
    rxj_exprs at = rxj_axes_over(d, s->data->shape);
    rxj_buffer *out =
        rxj_filled_output(d, at, replaces ? rxj_load(c, s->data, at) : rxj_fetch(d, s->data, at));
    at = rxj_axes_over(d, s->shape);
    rxj_expr *target = rxj_load(c, out, s->place(d, s, at));
    rxj_expr *update =
        rxj_load(c, updates, broadcasts ? rxj_broadcast_indices(d, updates->shape, at) : at);
    if (!replaces && !includes_self)
        rxj_scatter(d, (rxj_updates){at, target, rxj_combiner_start(d, combiner, out->dtype)});
    rxj_scatter(d, (rxj_updates){at, target, update, !replaces, combiner});
    if (rxj_is(reduction, "mean"))
        out = divide_by_counts(d, s, out, includes_self);
    return rxj_converted(d, out, s->data->dtype);
}

static rxj_buffer *scatter_updates(rxj_definition *d) {
    selection s = d->row->variant == ELEMENTS ? select_elements(d) : select_tuples(d, 0);
    rxj_buffer *updates = rxj_tensor_arg(d, "updates");
    if (d->row->variant == ELEMENTS)
        ensure_within(d, s.indices.at[0], updates, SIZE_MAX);
    else
        updates = rxj_conform(d, updates, s.shape);
    return scatter(d, &s, updates, false,
                   rxj_choice_arg(d, "reduction", "update add mul max min mean"),
                   rxj_flag_arg(d, "include_self"));
}

static rxj_buffer *index_put(rxj_definition *d) {
    selection s = select_by_tensors(d);
    rxj_buffer *values = rxj_tensor_arg(d, "values");
    while (values->shape.count > s.shape.count && rxj_is_int(values->shape.at[0], 1))
        values = rxj_reshaped(d, values, rxj_exprs_from(values->shape, 1));
    rxj_ensure_broadcasts(d, values, s.shape);
    bool accumulates = rxj_flag_arg(d, "accumulate"), are_distinct = rxj_flag_arg(d, "distinct");
    if (!rxj_flag_arg(d, "in_place"))
        return scatter(d, &s, values, true, accumulates ? "add" : "update", true);
    rxj_ensure_same_dtype(d, s.data, values);
    rxj_exprs at = rxj_axes_over(d, s.shape);
    rxj_scatter(d, (rxj_updates){at, rxj_load(d->c, s.data, s.place(d, &s, at)),
                                 rxj_fetch_broadcast(d, values, at), accumulates, RXJ_BY_SUM,
                                 are_distinct});
    return s.data;
}

rxj_operator_row rxj_gather_rows[] = {
    {"take", "x indices axis=None mode=fast", take},
    {"gather_elements", "data indices axis=0", gather, ELEMENTS},
    {"gather_nd", "data indices batch_dims=0", gather, TUPLES},
    {"index_tensor", "data indices", gather, TENSORS},
    {"scatter_elements", "data indices updates axis=0 reduction=update include_self=True",
     scatter_updates, ELEMENTS},
    {"scatter_nd", "data indices updates reduction=update include_self=True", scatter_updates,
     TUPLES},
    {"index_put", "data indices values accumulate=False in_place=False distinct=False", index_put},
    {0},
};
