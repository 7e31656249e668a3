/* The same elements in another shape, another order, or many times. */
#include "ir/script/notation.h"
#include "ir/walk.h"
#include "ops/families.h"
#include "ops/scatter.h"

#include <stdlib.h>

static rxj_buffer *first_arg(rxj_definition *d) {
    return rxj_tensor_arg(d, rxj_parameter_at(d, 0));
}

static rxj_buffer *copy(rxj_definition *d) {
    rxj_buffer *x = first_arg(d);
    return rxj_reshaped(d, x, x->shape);
}

static rxj_buffer *dropout(rxj_definition *d) {
    rxj_buffer *x = copy(d);
    rxj_arg(d, "rate"); /* inference drops nothing, at any rate */
    return RXJ_RESULTS(d, x,
                       rxj_compute(d, rxj_axes_over(d, x->shape), rxj_number(d->c, x->dtype, 1)));
}

/* Dims that both sides have cancel first, so that what is left over is known even if one is 0. */
static rxj_expr *leftover_dim(rxj_definition *d, rxj_exprs from, rxj_exprs others) {
    rxj_context *c = d->c;
    rxj_exprs divisors = {0};
    RXJ_EACH (dim, others) {
        size_t i = 0;
        while (i < from.count && !rxj_prove_equal(c, from.at[i], dim))
            i++;
        if (i < from.count)
            from = rxj_list_splice(d, from, i, 1, RXJ_NO_EXPRS);
        else
            RXJ_PUSH(c, divisors, dim);
    }
    rxj_expr *divisor = rxj_product(c, divisors);
    rxj_ensure(d, RXJ_FORMULA(d, "n != 0", divisor), "-1 beside a dimension of 0 is ambiguous",
               RXJ_NO_EXPRS);
    return RXJ_INDEX(d, "count // n", rxj_product(c, from), divisor);
}

static rxj_buffer *reshape(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    rxj_exprs shape = rxj_integers_arg(d, "shape");
    for (size_t i = 0; i < shape.count; i++) {
        if (!rxj_is_int(shape.at[i], -1))
            continue;
        rxj_exprs others = rxj_list_splice(d, shape, i, 1, RXJ_NO_EXPRS);
        rxj_ensure_at_least(d, "a dimension beside -1", others, 0);
        shape = rxj_list_with(d, shape, i, leftover_dim(d, x->shape, others));
    }
    rxj_ensure_at_least(d, "a dimension", shape, 0);
    rxj_exprs counts = RXJ_EXPRS(rxj_product(c, x->shape), rxj_product(c, shape));
    if (!rxj_prove_equal(c, counts.at[0], counts.at[1]))
        rxj_ensure(d, rxj_formula(d, "a == b", counts), "{} elements cannot be reshaped to {}",
                   counts);
    return rxj_reshaped(d, x, shape);
}

/* The variant is how many dims stay. */
static rxj_buffer *flatten(rxj_definition *d) {
    rxj_buffer *x = first_arg(d);
    size_t kept = (size_t)d->row->variant;
    if (kept > x->shape.count)
        rxj_reject(d, "data has no batch dimension");
    rxj_expr *rest = rxj_simplify_index(d->c, rxj_product(d->c, rxj_exprs_from(x->shape, kept)));
    return rxj_reshaped(d, x,
                        rxj_list_splice(d, x->shape, kept, x->shape.count - kept, RXJ_EXPRS(rest)));
}

static rxj_buffer *expand_dims(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    size_t count = rxj_integers_arg(d, "axis").count;
    rxj_axis_set added = rxj_axes_arg(d, "axis", x->shape.count + count);
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_exprs units = rxj_axes_over(d, rxj_list_repeat(d, rxj_int(d->c, 1), count));
    return rxj_compute(d, rxj_list_merge(d, added, units, at), rxj_load(d->c, x, at));
}

/* As in TVM and PyTorch, a dim that is named and is provably not 1 stays. */
static rxj_buffer *squeeze(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    rxj_axis_set named = rxj_axes_arg(d, "axis", x->shape.count);
    rxj_exprs at = {0}, from = {0};
    RXJ_EACH (dim, x->shape) {
        bool goes =
            rxj_set_has_axis(named, from.count) && !rxj_prove_unequal(c, dim, rxj_int(c, 1));
        if (goes && !rxj_arg(d, "axis") && !rxj_prove_equal(c, dim, rxj_int(c, 1)))
            rxj_reject(d, "the rank depends on a symbol\nnote: say which axes go");
        if (goes)
            rxj_ensure(d, RXJ_FORMULA(d, "n == 1", dim), "a dimension of {} cannot go",
                       RXJ_EXPRS(dim));
        else
            RXJ_PUSH(c, at, rxj_axis_over(d, dim));
        RXJ_PUSH(c, from, goes ? rxj_int(c, 0) : RXJ_LAST(at));
    }
    return rxj_compute(d, at, rxj_load(c, x, from));
}

static rxj_buffer *permute_dims(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    size_t rank = x->shape.count;
    rxj_exprs from = rxj_axes_over(d, x->shape), order = rxj_integers_arg(d, "axes"), at = {0};
    if (rxj_axes_arg(d, "axes", rank) != rxj_only_axis(rank) - 1)
        rxj_reject(d, "axes must have each of the %zu axes", rank);
    for (size_t i = 0; i < rank; i++)
        RXJ_PUSH(d->c, at, from.at[order.count ? rxj_axis_in(d, order.at[i], rank) : rank - 1 - i]);
    return rxj_compute(d, at, rxj_load(d->c, x, from));
}

static rxj_buffer *broadcast_to(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    rxj_exprs shape = rxj_shape_arg(d, "shape"), at = rxj_axes_over(d, shape);
    rxj_ensure_broadcasts(d, x, shape);
    return rxj_compute(d, at, rxj_load(d->c, x, rxj_broadcast_indices(d, x->shape, at)));
}

static rxj_buffer *flip(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    rxj_axis_set flipped = rxj_axes_arg(d, "axis", x->shape.count);
    rxj_exprs at = rxj_axes_over(d, x->shape), from = rxj_copy_exprs(d->c, at);
    for (size_t i = 0; i < at.count; i++)
        if (rxj_set_has_axis(flipped, i))
            from.at[i] = RXJ_INDEX(d, "n - 1 - i", x->shape.at[i], at.at[i]);
    return rxj_compute(d, at, rxj_load(d->c, x, from));
}

static rxj_buffer *reverse_sequence(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data"), *lengths = rxj_index_arg(d, "seq_lengths");
    size_t time = rxj_axis_arg(d, "seq_axis", x->shape.count),
           batch = rxj_axis_arg(d, "batch_axis", x->shape.count);
    if (time == batch)
        rxj_reject(d, "seq_axis and batch_axis are one axis");
    lengths = rxj_conform(d, lengths, RXJ_EXPRS(x->shape.at[batch]));
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *from = RXJ_FORMULA(d, "select(i < length, length - 1 - i, i)", at.at[time],
                                 rxj_fetch(d, lengths, RXJ_EXPRS(at.at[batch])));
    return rxj_compute(d, at, rxj_load(d->c, x, rxj_list_with(d, at, time, from)));
}

static rxj_buffer *tile(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    rxj_exprs repeats = rxj_integers_arg(d, "repeats"), at = {0}, from = {0};
    rxj_ensure_at_least(d, "repeats", repeats, 0);
    size_t rank = repeats.count > x->shape.count ? repeats.count : x->shape.count;
    for (size_t left = rank; left > 0; left--) {
        rxj_expr *n = left <= x->shape.count ? x->shape.at[x->shape.count - left] : rxj_int(c, 1);
        rxj_expr *times = left <= repeats.count ? repeats.at[repeats.count - left] : rxj_int(c, 1);
        RXJ_PUSH(c, at, rxj_axis_over(d, RXJ_INDEX(d, "n * times", n, times)));
        if (left <= x->shape.count)
            RXJ_PUSH(c, from, RXJ_INDEX(d, "i % n", RXJ_LAST(at), n));
    }
    return rxj_compute(d, at, rxj_load(c, x, from));
}

static rxj_buffer *repeat(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    rxj_expr *times = rxj_integer_arg(d, "repeats");
    rxj_ensure_at_least(d, "repeats", RXJ_EXPRS(times), 0);
    size_t axis = rxj_axis_or_flat(d, &x);
    rxj_exprs at = rxj_axes_over(
        d, rxj_list_with(d, x->shape, axis, RXJ_INDEX(d, "n * times", x->shape.at[axis], times)));
    rxj_expr *from = RXJ_INDEX(d, "i // max(times, 1)", at.at[axis], times);
    return rxj_compute(d, at, rxj_load(d->c, x, rxj_list_with(d, at, axis, from)));
}

static rxj_buffer *meshgrid(rxj_definition *d) {
    rxj_buffers vectors = rxj_tensors_arg(d, "tensors", false);
    bool swaps = rxj_is(rxj_choice_arg(d, "indexing", "ij xy"), "xy") && vectors.count > 1;
    rxj_exprs shape = {0};
    RXJ_EACH (vector, vectors)
        RXJ_PUSH(d->c, shape, rxj_conform(d, vector, RXJ_EXPRS(NULL))->shape.at[0]);
    rxj_exprs own = rxj_axes_over(d, shape);
    rxj_exprs at = swaps ? rxj_list_splice(d, own, 0, 2, RXJ_EXPRS(own.at[1], own.at[0])) : own;
    for (size_t i = 0; i < vectors.count; i++)
        RXJ_RESULTS(d, rxj_compute(d, at, rxj_load(d->c, vectors.at[i], RXJ_EXPRS(own.at[i]))));
    return NULL;
}

static rxj_buffer *pixel_shuffle(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    rxj_expr *r = rxj_integer_arg(d, "upscale_factor");
    if (x->shape.count < 3)
        rxj_reject(d, "data must have channels, rows and columns");
    size_t first = x->shape.count - 3;
    rxj_expr *const *dims = x->shape.at + first;
    rxj_ensure_at_least(d, "upscale_factor", RXJ_EXPRS(r), 1);
    rxj_ensure(d, RXJ_FORMULA(d, "n % (r * r) == 0", dims[0], r),
               "{} channels are no multiple of the square of {}", RXJ_EXPRS(dims[0], r));
    rxj_exprs image =
        RXJ_EXPRS(RXJ_INDEX(d, "n // (r * r)", dims[0], r), RXJ_INDEX(d, "h * r", dims[1], r),
                  RXJ_INDEX(d, "w * r", dims[2], r));
    rxj_exprs at = rxj_axes_over(d, rxj_list_splice(d, x->shape, first, 3, image));
    rxj_expr *row = at.at[first + 1], *column = at.at[first + 2];
    rxj_exprs from =
        RXJ_EXPRS(RXJ_INDEX(d, "(k * r + i % r) * r + j % r", at.at[first], r, row, column),
                  RXJ_INDEX(d, "i // r", row, r), RXJ_INDEX(d, "j // r", column, r));
    return rxj_compute(d, at, rxj_load(d->c, x, rxj_list_splice(d, at, first, 3, from)));
}

static rxj_expr *put_indices(rxj_context *c, rxj_expr *e, void *data) {
    const rxj_exprs *indices = data;
    if (e->kind == RXJ_INTRINSIC && rxj_starts_with(e->intrinsic->name, RXJ_LAMBDA_PARAMETER))
        return indices->at[strtoul(e->intrinsic->name + strlen(RXJ_LAMBDA_PARAMETER), NULL, 10)];
    return rxj_rewrite_args(c, e, put_indices, data);
}

/* Of a sum of digits, as `i * 4 + j` or `i // 8 % 2` are: its greatest value, padding included. */
static rxj_expr *greatest(rxj_definition *d, rxj_expr *index) {
    rxj_expr *const *args = index->args.at;
    if (index->kind == RXJ_INT)
        return index;
    if (index->kind == RXJ_VAR && index->var->extent)
        return RXJ_INDEX(d, "n - 1", index->var->extent);
    if (index->kind == RXJ_ADD)
        return RXJ_INDEX(d, "a + b", greatest(d, args[0]), greatest(d, args[1]));
    bool is_digit =
        index->kind == RXJ_MUL || index->kind == RXJ_FLOOR_DIV || index->kind == RXJ_FLOOR_MOD;
    if (!is_digit || args[1]->kind != RXJ_INT || args[1]->integer < 1)
        rxj_reject(d, "index_map may only split, join and reorder axes, by constants");
    if (index->kind == RXJ_FLOOR_MOD)
        return RXJ_INDEX(d, "n - 1", args[1]);
    return rxj_simplify_index(d->c, rxj_binary(d->c, index->kind, greatest(d, args[0]), args[1]));
}

static rxj_buffer *layout_transform(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    rxj_expr *map = rxj_arg(d, "index_map"), *pad = rxj_scalar_arg(d, "pad_value");
    if (map && map->kind == RXJ_INTRINSIC && rxj_is(map->intrinsic->name, "T.index_map"))
        map = map->args.count ? map->args.at[0] : NULL;
    if (!map || map->kind != RXJ_INTRINSIC || !rxj_is(map->intrinsic->name, "lambda") ||
        map->args.count != x->shape.count + 1)
        rxj_reject(d, "index_map must be a lambda of %zu indices", x->shape.count);
    rxj_expr *body = RXJ_LAST(map->args);
    body = rxj_is_number(body->dtype) ? rxj_tuple(c, RXJ_EXPRS(body)) : body;
    rxj_exprs at = rxj_axes_over(d, x->shape), to = put_indices(c, body, &at)->args, shape = {0};
    RXJ_EACH (index, to)
        RXJ_PUSH(c, shape, RXJ_INDEX(d, "last + 1", greatest(d, index)));
    rxj_buffer *out = rxj_filled_output(d, rxj_axes_over(d, shape),
                                        rxj_cast(c, x->dtype, pad ? pad : rxj_int(c, 0)));
    rxj_scatter(d, (rxj_updates){at, rxj_load(c, out, to), rxj_load(c, x, at)});
    return out;
}

rxj_operator_row rxj_shape_rows[] = {
    {"reshape", "x shape", reshape},
    {"flatten", "x", flatten, 0},
    {"nn.batch_flatten", "data", flatten, 1},
    {"expand_dims", "x axis", expand_dims},
    {"squeeze", "x axis=None", squeeze},
    {"permute_dims", "x axes=None", permute_dims},
    {"broadcast_to", "x shape", broadcast_to},
    {"flip", "data axis", flip},
    {"reverse_sequence", "data seq_lengths seq_axis=1 batch_axis=0", reverse_sequence},
    {"tile", "data repeats", tile},
    {"repeat", "data repeats axis=None", repeat},
    {"meshgrid", "tensors indexing=ij", meshgrid, .traits = RXJ_GIVES_TUPLE},
    {"nn.pixel_shuffle", "data upscale_factor", pixel_shuffle},
    {"layout_transform", "x index_map pad_value=None", layout_transform},
    {"nn.dropout", "data rate=0.5", dropout},
    {"copy", "x", copy, .traits = RXJ_EXTENSION},
    {"grad.no_grad", "input", copy},
    {"grad.start_checkpoint", "input", copy},
    {"grad.end_checkpoint", "input", copy},
    {0},
};
