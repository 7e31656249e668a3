/* Masks and counts. The host reads a result's size from the data before it allocates. */
#include "ops/define/threads.h"
#include "ops/families.h"
#include "ops/order.h"
#include "ops/scatter.h"

/* The variant is whether each row has one element's indices, and not each column. */
static rxj_buffer *nonzero(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "x"), *positions = rxj_true_positions(d, x);
    bool is_by_rows = d->row->variant;
    size_t rank = x->shape.count ? x->shape.count : !is_by_rows;
    rxj_expr *k = rxj_axis_over(d, positions->shape.at[0]);
    rxj_expr *axis = rxj_axis_over(d, rxj_int(c, (int64_t)rank)), *index = rxj_int(c, 0);
    rxj_exprs indices = rxj_split_position(d, RXJ_AT(d, positions, k), x->shape);
    for (size_t i = 0; i < indices.count; i++)
        index = RXJ_FORMULA(d, "select(axis == i, own, other)", axis, rxj_int(c, (int64_t)i),
                            indices.at[i], index);
    return rxj_compute(d, is_by_rows ? RXJ_EXPRS(k, axis) : RXJ_EXPRS(axis, k), index);
}

static rxj_buffer *compress(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    size_t axis = rxj_axis_or_flat(d, &x);
    return rxj_taken(d, x, axis, rxj_true_positions(d, rxj_ranked_arg(d, "condition", 1)));
}

static rxj_buffer *masked_scatter(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "data"), *mask = rxj_tensor_arg(d, "mask");
    rxj_buffer *source = rxj_flattened(d, rxj_tensor_arg(d, "source"));
    rxj_ensure_same_dtype(d, x, source);
    rxj_exprs shape = rxj_broadcast_shapes(d, x->shape, mask->shape), at = rxj_axes_over(d, shape);
    mask = rxj_compute_as(d, RXJ_BOOL, at, rxj_fetch_broadcast(d, mask, at));
    rxj_expr *next = RXJ_AT(d, rxj_true_before(d, mask), rxj_linearize(c, at, shape));
    return rxj_compute(d, at,
                       RXJ_FORMULA(d, "new if mask else old", RXJ_AT(d, source, next),
                                   rxj_load(c, mask, at),
                                   rxj_load(c, x, rxj_broadcast_indices(d, x->shape, at))));
}

/* What a vector's integers, of which none may be negative, come to. */
static rxj_expr *total_on_host(rxj_definition *d, rxj_buffer *x, rxj_combiner combiner) {
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *term = rxj_cast(d->c, RXJ_INT64, rxj_load(d->c, x, at));
    rxj_expr *least =
        rxj_load(d->c, rxj_reduce(d, RXJ_BY_MINIMUM, RXJ_NO_EXPRS, at, term), RXJ_NO_EXPRS);
    rxj_expr *total = rxj_load(d->c, rxj_reduce(d, combiner, RXJ_NO_EXPRS, at, term), RXJ_NO_EXPRS);
    rxj_expr *answer = RXJ_FORMULA(d, "select(least < 0, least, max(total, 0))", least, total);
    answer = rxj_read_on_host(d, rxj_compute(d, RXJ_NO_EXPRS, answer), false).at[0];
    rxj_ensure_at_least(d, rxj_format(d->c, "each of %s", x->name), RXJ_EXPRS(answer), 0);
    return RXJ_INDEX(d, "max(total, 0)", answer);
}

/* Each element is the number of runs that have ended by its place. */
static rxj_buffer *search_runs(rxj_definition *d, rxj_buffer *repeats, rxj_expr *total) {
    rxj_context *c = d->c;
    rxj_exprs at = rxj_axes_over(d, repeats->shape);
    rxj_buffer *ends =
        rxj_running_sums(d, at, rxj_cast(c, RXJ_INT64, rxj_load(c, repeats, at)), false);
    rxj_buffer *out = rxj_output(d, RXJ_INT64, RXJ_EXPRS(total));
    rxj_expr *k = rxj_for(d, total), *low = rxj_variable(d, "low", rxj_int(c, 0));
    rxj_expr *high = rxj_variable(d, "high", ends->shape.at[0]);
    rxj_while(d, RXJ_FORMULA(d, "low < high", low, high));
    rxj_expr *middle = rxj_named(d, "middle", RXJ_FORMULA(d, "low + high >> 1", low, high));
    rxj_if(d, RXJ_FORMULA(d, "end <= k", RXJ_AT(d, ends, middle), k));
    rxj_assign(d, low, RXJ_FORMULA(d, "middle + 1", middle));
    rxj_else(d);
    rxj_assign(d, high, middle);
    rxj_end(d);
    rxj_end(d);
    rxj_assign(d, RXJ_AT(d, out, k), low);
    rxj_end(d);
    return out;
}

static rxj_buffer *repeat_interleave(rxj_definition *d) {
    rxj_buffer *repeats = rxj_conform(d, rxj_index_arg(d, "repeats"), RXJ_EXPRS(NULL));
    rxj_expr *total = total_on_host(d, repeats, RXJ_BY_SUM);
    if (rxj_is_on_gpu(d))
        return search_runs(d, repeats, total);
    rxj_buffer *out = rxj_output(d, RXJ_INT64, RXJ_EXPRS(total));
    rxj_for_all(d, RXJ_NO_EXPRS);
    rxj_expr *next = rxj_variable(d, "next", rxj_int(d->c, 0));
    rxj_expr *i = rxj_for(d, repeats->shape.at[0]);
    rxj_for(d, rxj_cast(d->c, RXJ_INT64, RXJ_AT(d, repeats, i)));
    rxj_assign(d, RXJ_AT(d, out, next), i);
    RXJ_UPDATE(d, "next + 1", next);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return out;
}

static rxj_buffer *bincount(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_conform(d, rxj_index_arg(d, "x"), RXJ_EXPRS(NULL));
    rxj_buffer *weights = rxj_optional_tensor_arg(d, "weights");
    weights = weights ? rxj_conform(d, weights, x->shape) : NULL;
    DLDataType dtype = weights ? weights->dtype : RXJ_INT64;
    rxj_expr *bins =
        RXJ_INDEX(d, "max(min(n, 1) * (top + 1), least)", x->shape.at[0],
                  total_on_host(d, x, RXJ_BY_MAXIMUM), rxj_integer_arg(d, "minlength"));
    rxj_buffer *out = rxj_filled_output(d, RXJ_EXPRS(rxj_axis_over(d, bins)),
                                        rxj_number(c, rxj_working_dtype(dtype), 0));
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_scatter(d, (rxj_updates){at, RXJ_AT(d, out, rxj_cast(c, RXJ_INT64, rxj_load(c, x, at))),
                                 weights ? rxj_fetch(d, weights, at) : rxj_int(c, 1), true,
                                 RXJ_BY_SUM});
    return rxj_converted(d, out, dtype);
}

rxj_operator_row rxj_mask_rows[] = {
    {"nonzero", "x", nonzero, false},
    {"argwhere", "x", nonzero, true, .traits = RXJ_EXTENSION},
    {"compress", "data condition axis=None", compress, .traits = RXJ_EXTENSION},
    {"masked_scatter", "data mask source", masked_scatter, .traits = RXJ_EXTENSION},
    {"repeat_interleave", "repeats", repeat_interleave, .traits = RXJ_EXTENSION},
    {"bincount", "x weights=None minlength=0", bincount, .traits = RXJ_EXTENSION},
    {0},
};
