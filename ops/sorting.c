/* Sorting and searching. Sorts are stable, and a NaN is greater than any number. */
#include "ops/define/threads.h"
#include "ops/families.h"
#include "ops/order.h"

/* The first items of each line, once it is sorted. */
typedef struct sorted {
    rxj_buffer *x;
    rxj_exprs at;
    size_t axis;
    rxj_expr *position; /* in x, of the item at `at` */
} sorted;

static sorted sort_lines(rxj_definition *d, rxj_buffer *x, size_t axis, bool is_descending,
                         rxj_expr *count) {
    rxj_lines lines = rxj_lines_along(d, x, axis, is_descending);
    rxj_buffer *order = rxj_sorted_positions(d, &lines, count);
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, x->shape, axis, count));
    return (sorted){x, at, axis,
                    RXJ_AT_END(d, order, rxj_list_pick(d, at, ~rxj_only_axis(axis)), at.at[axis])};
}

static rxj_buffer *values_of(rxj_definition *d, const sorted *s) {
    return rxj_compute(d, s->at,
                       rxj_load(d->c, s->x, rxj_list_with(d, s->at, s->axis, s->position)));
}

static rxj_buffer *indices_of(rxj_definition *d, const sorted *s) {
    return rxj_compute_as(d, rxj_dtype_arg(d, "dtype", RXJ_INT32), s->at, s->position);
}

/* The variant is whether it gives indices. */
static rxj_buffer *sort(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, rxj_parameter_at(d, 0));
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    sorted s = sort_lines(d, x, axis, rxj_flag_arg(d, "descending"), x->shape.at[axis]);
    return d->row->variant ? indices_of(d, &s) : values_of(d, &s);
}

static rxj_buffer *top_k(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    const char *wanted = rxj_choice_arg(d, "ret_type", "both values indices");
    rxj_exprs k_and_n = RXJ_EXPRS(rxj_integer_arg(d, "k"), x->shape.at[axis]);
    rxj_ensure(d, rxj_formula(d, "0 <= k and k <= n", k_and_n),
               "k is {}, but there are {} elements", k_and_n);
    rxj_arg(d, "dtype"); /* TVM prints it even where there are no indices */
    sorted s = sort_lines(d, x, axis, rxj_flag_arg(d, "largest"), k_and_n.at[0]);
    rxj_buffer *values = rxj_is(wanted, "indices") ? NULL : values_of(d, &s);
    return RXJ_RESULTS(d, values, rxj_is(wanted, "values") ? NULL : indices_of(d, &s));
}

/* The lower of two in the middle. A line with a NaN gives its last. */
static rxj_buffer *median(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    rxj_exprs shape = rxj_list_repeat(d, rxj_int(c, 1), x->shape.count);
    size_t axis = rxj_axis_or_flat(d, &x);
    rxj_lines lines = rxj_lines_along(d, x, axis, false);
    bool has_axis = rxj_arg(d, "axis");
    shape = !rxj_flag_arg(d, "keepdims") ? lines.shape
            : has_axis                   ? rxj_list_with(d, x->shape, axis, rxj_int(c, 1))
                                         : shape;
    rxj_ensure_at_least(d, "the number of elements", RXJ_EXPRS(lines.length), 1);
    rxj_buffer *order = rxj_sorted_positions(d, &lines, lines.length);
    rxj_exprs at = rxj_axes_over(d, lines.shape);
    rxj_expr *last = RXJ_AT_END(d, order, at, RXJ_INDEX(d, "n - 1", lines.length));
    rxj_expr *position = rxj_tabulated(
        d, at,
        RXJ_FORMULA(d, "select(x != x, last, middle)",
                    rxj_fetch(d, x, rxj_list_splice(d, at, axis, 0, RXJ_EXPRS(last))), last,
                    RXJ_AT_END(d, order, at, RXJ_INDEX(d, "(n - 1) // 2", lines.length))));
    rxj_buffer *values =
        rxj_compute(d, at, rxj_load(c, x, rxj_list_splice(d, at, axis, 0, RXJ_EXPRS(position))));
    values = rxj_reshaped(d, values, shape);
    return RXJ_RESULTS(d, values, has_axis ? rxj_reshaped(d, position->buffer, shape) : NULL);
}

/* Boundaries of more than one dimension have a line for each line of the input. */
static rxj_buffer *bucketize(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "input_tensor"), *bounds = rxj_tensor_arg(d, "boundaries");
    rxj_ensure_same_dtype(d, x, bounds);
    size_t outer = bounds->shape.count > 1 && x->shape.count ? x->shape.count - 1 : 0;
    bounds = rxj_conform(d, bounds,
                         rxj_list_join(d, rxj_list_part(d, x->shape, 0, outer), RXJ_EXPRS(NULL)));
    bool goes_right = rxj_flag_arg(d, "right");
    rxj_buffer *out = rxj_output(d, rxj_flag_arg(d, "out_int32") ? RXJ_INT32 : RXJ_INT64, x->shape);
    rxj_exprs at = rxj_for_all(d, x->shape);
    rxj_expr *low = rxj_variable(d, "low", rxj_int(c, 0));
    rxj_expr *high = rxj_variable(d, "high", RXJ_LAST(bounds->shape));
    rxj_while(d, RXJ_FORMULA(d, "low < high", low, high));
    rxj_expr *middle = rxj_named(d, "middle", RXJ_FORMULA(d, "low + high >> 1", low, high));
    rxj_expr *value = rxj_fetch(d, x, at);
    rxj_expr *bound =
        rxj_fetch(d, bounds, rxj_list_splice(d, at, outer, at.count - outer, RXJ_EXPRS(middle)));
    rxj_if(d, goes_right ? rxj_not(c, rxj_sorts_before(d, value, bound))
                         : rxj_sorts_before(d, bound, value));
    rxj_assign(d, low, RXJ_FORMULA(d, "middle + 1", middle));
    rxj_else(d);
    rxj_assign(d, high, middle);
    rxj_end(d);
    rxj_end(d);
    rxj_assign(d, rxj_load(c, out, at), low);
    rxj_end(d);
    return out;
}

/* ---- Unique. The items are the slices along an axis. No NaN equals another. ---- */

static rxj_expr *in_slice(rxj_definition *d, const rxj_lines *lines, rxj_expr *i, rxj_exprs at) {
    return rxj_fetch(d, lines->keys, rxj_list_splice(d, at, lines->axis, 0, RXJ_EXPRS(i)));
}

static rxj_exprs slice_shape(rxj_definition *d, const rxj_lines *lines) {
    return rxj_list_pick(d, lines->keys->shape, ~rxj_only_axis(lines->axis));
}

/* By the first elements that differ. */
static rxj_expr *slice_precedes(rxj_definition *d, const rxj_lines *lines, rxj_exprs outer,
                                rxj_expr *i, rxj_expr *j) {
    (void)outer;
    rxj_expr *sign = rxj_variable(d, "sign", rxj_int(d->c, 0));
    rxj_exprs at = rxj_for_all(d, slice_shape(d, lines));
    rxj_expr *a = in_slice(d, lines, i, at), *b = in_slice(d, lines, j, at);
    RXJ_UPDATE(d, "sign if sign != 0 else int64(after) - int64(before)", sign,
               rxj_sorts_before(d, b, a), rxj_sorts_before(d, a, b));
    rxj_end(d);
    return RXJ_FORMULA(d, "sign < 0", sign);
}

/* For each place in `order`, whether its slice differs from the one before. */
static rxj_buffer *find_run_starts(rxj_definition *d, const rxj_lines *lines, rxj_buffer *order) {
    rxj_expr *k = rxj_axis_over(d, lines->length);
    rxj_exprs at = rxj_axes_over(d, slice_shape(d, lines));
    rxj_expr *before = RXJ_AT(d, order, RXJ_INDEX(d, "max(k - 1, 0)", k));
    rxj_expr *differs = RXJ_FORMULA(d, "a != b", in_slice(d, lines, RXJ_AT(d, order, k), at),
                                    in_slice(d, lines, before, at));
    rxj_buffer *any = rxj_reduce(d, RXJ_BY_MAXIMUM, RXJ_EXPRS(k), at, differs);
    return rxj_compute(d, RXJ_EXPRS(k), RXJ_FORMULA(d, "k == 0 or any", k, RXJ_AT(d, any, k)));
}

static rxj_buffer *inverse_permutation(rxj_definition *d, rxj_buffer *order) {
    rxj_buffer *out = rxj_output(d, RXJ_INT64, order->shape);
    rxj_expr *k = rxj_for_threads(d, order->shape).at[0];
    rxj_assign(d, RXJ_AT(d, out, RXJ_AT(d, order, k)), k);
    rxj_end(d);
    return out;
}

static rxj_buffer *unique(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    size_t axis = rxj_axis_or_flat(d, &x);
    bool is_consecutive = rxj_flag_arg(d, "consecutive");
    bool is_by_appearance = !rxj_flag_arg(d, "sorted") && !is_consecutive;
    rxj_lines lines = {RXJ_NO_EXPRS, x->shape.at[axis], slice_precedes, x, axis};
    lines = x->shape.count == 1 ? rxj_lines_along(d, x, 0, false) : lines;
    rxj_expr *k = rxj_axis_over(d, lines.length);
    rxj_buffer *order = is_consecutive ? rxj_compute(d, RXJ_EXPRS(k), k)
                                       : rxj_sorted_positions(d, &lines, lines.length);
    rxj_buffer *is_start = find_run_starts(d, &lines, order);
    rxj_buffer *starts = rxj_true_positions(d, is_start), *firsts = rxj_taken(d, order, 0, starts);
    rxj_expr *count = starts->shape.at[0], *run = rxj_axis_over(d, count);
    rxj_expr *next = RXJ_INDEX(d, "run + 1", run);
    rxj_buffer *counts =
        rxj_compute(d, RXJ_EXPRS(run),
                    RXJ_FORMULA(d, "(end if next < count else n) - start", RXJ_AT(d, starts, next),
                                next, count, lines.length, RXJ_AT(d, starts, run)));
    rxj_buffer *inverse = NULL;
    if (rxj_flag_arg(d, "return_inverse")) {
        rxj_expr *own =
            RXJ_FORMULA(d, "earlier + int64(is_start) - 1",
                        RXJ_AT(d, rxj_true_before(d, is_start), k), RXJ_AT(d, is_start, k));
        rxj_buffer *runs = rxj_compute(d, RXJ_EXPRS(k), own);
        inverse = rxj_taken(d, runs, 0, inverse_permutation(d, order));
    }
    if (is_by_appearance) {
        lines = rxj_lines_along(d, firsts, 0, false);
        order = rxj_sorted_positions(d, &lines, count);
        firsts = rxj_taken(d, firsts, 0, order);
        counts = rxj_taken(d, counts, 0, order);
        inverse = inverse ? rxj_taken(d, inverse_permutation(d, order), 0, inverse) : NULL;
    }
    return RXJ_RESULTS(d, rxj_taken(d, x, axis, firsts),
                       rxj_flag_arg(d, "return_index") ? firsts : NULL, inverse,
                       rxj_flag_arg(d, "return_counts") ? counts : NULL);
}

rxj_operator_row rxj_sorting_rows[] = {
    {"sort", "x axis=-1 descending=False", sort, false},
    {"argsort", "data axis=-1 descending=False dtype=int32", sort, true},
    {"topk", "data k=1 axis=-1 ret_type=both largest=True dtype=int32", top_k},
    {"median", "x axis=None keepdims=False", median},
    {"bucketize", "input_tensor boundaries out_int32=False right=False", bucketize},
    {"unique",
     "x sorted=True return_index=False return_inverse=False return_counts=False axis=None "
     "consecutive=False",
     unique},
    {0},
};
