/* Asking for shapes, changing them, and joining, slicing and padding. */
#include "import/onnx/families.h"
#include "ir/walk.h"

static rxj_expr *reshaped(rxj_conversion *n, rxj_exprs dims) {
    return RXJ_EMIT(n, "reshape(x, dims)", rxj_onnx_list(n, dims));
}

static size_t clamped_axis(int64_t axis, size_t rank) {
    return (size_t)rxj_min(rxj_max(axis < 0 ? axis + (int64_t)rank : axis, 0), (int64_t)rank);
}

static rxj_expr *shape(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    int64_t end = rxj_onnx_arg(n, "end") ? rxj_onnx_constant_arg(n, "end") : INT64_MAX;
    dims = rxj_list_part(n->d, dims, clamped_axis(rxj_onnx_constant_arg(n, "start"), dims.count),
                         clamped_axis(end, dims.count));
    return rxj_onnx_tensor_of(n->m, RXJ_INT64, RXJ_EXPRS(rxj_onnx_size(n, dims.count)), dims);
}

static rxj_expr *size(rxj_conversion *n) {
    return rxj_onnx_tensor_of(n->m, RXJ_INT64, RXJ_NO_EXPRS,
                              RXJ_EXPRS(rxj_onnx_emit(n, "count(x.shape)")));
}

static bool find_datum(rxj_expr *e, void *found) {
    *(bool *)found |= e->kind == RXJ_VAR && !e->var->is_size;
    return true;
}

/* Whether the host read it from a tensor, and did not work it out from dims. */
static bool is_data(rxj_expr *size) {
    bool found = false;
    rxj_walk(size, find_datum, &found);
    return found;
}

/* A size of 0 copies the input's, and one of -1 takes what is left. A size that is worked out from
 * dims stands for itself, so that the result's dims stay plain. */
static rxj_expr *reshape(rxj_conversion *n) {
    rxj_definition *d = n->d;
    rxj_exprs from = rxj_onnx_shape_of(n, "x"), to = rxj_onnx_integers_arg(n, "shape");
    bool copies = !rxj_onnx_constant_arg(n, "allowzero"), has_data = false;
    rxj_expr *given = rxj_int(n->c, 1), *missing = rxj_int(n->c, 0);
    for (size_t i = 0; i < to.count; i++) {
        has_data |= is_data(to.at[i]);
        if (copies && i < from.count && (to.at[i]->kind == RXJ_INT || is_data(to.at[i])))
            to.at[i] = RXJ_INDEX(d, "select(size == 0, old, size)", to.at[i], from.at[i]);
    }
    if (!has_data)
        return reshaped(n, to);
    RXJ_EACH (dim, to) {
        given = RXJ_INDEX(d, "given * select(size == -1, 1, size)", given, dim);
        missing = RXJ_INDEX(d, "missing + select(size == -1, 1, 0)", missing, dim);
    }
    rxj_onnx_ensure(n, RXJ_FORMULA(d, "missing == 0 or missing == 1 and given > 0", missing, given),
                    "the shape leaves a size open", RXJ_NO_EXPRS);
    rxj_expr *rest = RXJ_INDEX(d, "all // max(given, 1)", rxj_product(n->c, from), given);
    for (size_t i = 0; i < to.count; i++)
        to.at[i] = RXJ_INDEX(d, "select(size == -1, rest, size)", to.at[i], rest);
    return reshaped(n, rxj_onnx_named_sizes(n->m, to));
}

/* Without axes, the rank would depend on whether a symbol is 1. It is taken not to be. */
static rxj_exprs unit_axes(rxj_conversion *n, rxj_exprs dims) {
    rxj_exprs axes = {0};
    for (size_t i = 0; i < dims.count; i++)
        if (rxj_is_int(dims.at[i], 1))
            RXJ_PUSH(n->c, axes, rxj_onnx_size(n, i));
        else
            rxj_onnx_ensure(n, RXJ_FORMULA(n->d, "size != 1", dims.at[i]),
                            "Squeeze without axes cannot drop a dimension that varies, and is 1",
                            RXJ_NO_EXPRS);
    return axes;
}

static rxj_expr *squeeze(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    rxj_exprs axes = rxj_onnx_arg(n, "axes")
                         ? rxj_onnx_axes_in(n, rxj_onnx_integers_arg(n, "axes"), dims.count)
                         : unit_axes(n, dims);
    RXJ_EACH (axis, axes) {
        rxj_expr *size = rxj_onnx_around_axis(n, dims, axis).at[1];
        rxj_onnx_ensure(n, RXJ_FORMULA(n->d, "size == 1", size), "axis {} has a size of {}, not 1",
                        RXJ_EXPRS(axis, size));
    }
    if (rxj_onnx_are_constants(axes))
        return RXJ_EMIT(n, "squeeze(x, gone)", rxj_onnx_list(n, axes));
    return reshaped(n, rxj_onnx_named_sizes(n->m, rxj_onnx_without_axes(n, dims, axes)));
}

static rxj_expr *unsqueeze(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    rxj_exprs axes = rxj_onnx_integers_in(n->m, rxj_onnx_required(n, "axes"));
    axes = rxj_onnx_axes_in(n, axes, dims.count + axes.count);
    if (rxj_onnx_are_constants(axes))
        return RXJ_EMIT(n, "expand_dims(x, added)", rxj_onnx_list(n, axes));
    return reshaped(n, rxj_onnx_named_sizes(n->m, rxj_onnx_with_unit_axes(n, dims, axes)));
}

/* The shape is broadcast with the input's, as if it were a second operand's. */
static rxj_expr *expand(rxj_conversion *n) {
    rxj_exprs from = rxj_onnx_shape_of(n, "x"), to = rxj_onnx_integers_arg(n, "shape");
    if (to.count < from.count)
        to = rxj_list_join(n->d, rxj_list_part(n->d, from, 0, from.count - to.count), to);
    for (size_t i = 1; i <= from.count; i++) {
        rxj_expr *old = from.at[from.count - i], **size = &to.at[to.count - i];
        if (rxj_is_int(old, 1) || rxj_prove_equal(n->c, old, *size))
            continue;
        rxj_onnx_ensure(n, RXJ_FORMULA(n->d, "a == b or a == 1 or b == 1", old, *size),
                        "a dimension of {} cannot be expanded to {}", RXJ_EXPRS(old, *size));
        *size = rxj_broadcast_dim(n->d, old, *size);
    }
    return RXJ_EMIT(n, "broadcast_to(x, dims)", rxj_onnx_list(n, to));
}

static rxj_expr *tile(rxj_conversion *n) {
    rxj_exprs times = rxj_onnx_each_arg(n, "repeats", rxj_onnx_shape_of(n, "x").count, 1);
    return RXJ_EMIT(n, "tile(x, times)", rxj_onnx_list(n, times));
}

/* The row's formula makes the result from the blocks' side and the order of the six axes. */
static rxj_expr *move_blocks(rxj_conversion *n) {
    rxj_onnx_ranked_shape(n, "x", 4);
    rxj_onnx_bounded_arg(n, "blocksize", 1, INT32_MAX);
    bool is_depth_last = rxj_is(rxj_onnx_choice_arg(n, "mode", "DCR CRD")->text, "DCR");
    return RXJ_EMIT(n, n->row->formula, rxj_number(n->c, RXJ_BOOL, is_depth_last));
}

/* ---- Parts ---- */

static rxj_exprs even_parts(rxj_conversion *n, rxj_expr *total) {
    rxj_definition *d = n->d;
    rxj_expr *count = rxj_onnx_size(n, n->node->output.count), *left = total;
    if (rxj_onnx_arg(n, "num_outputs"))
        rxj_onnx_bounded_arg(n, "num_outputs", count->integer, count->integer);
    else
        rxj_onnx_ensure(n, RXJ_FORMULA(d, "total % max(count, 1) == 0", total, count),
                        "a size of {} does not make {} equal parts", RXJ_EXPRS(total, count));
    rxj_expr *each = RXJ_INDEX(d, "(total + count - 1) // max(count, 1)", total, count);
    rxj_exprs sizes = {0};
    while (sizes.count < n->node->output.count) {
        RXJ_PUSH(n->c, sizes, sizes.count + 1 < n->node->output.count ? each : left);
        left = RXJ_INDEX(d, "left - each", left, each);
    }
    return sizes;
}

static rxj_expr *split(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    size_t axis = rxj_onnx_axis_arg(n, "axis", dims.count);
    rxj_exprs sizes = rxj_onnx_integers_arg(n, "split");
    sizes = sizes.count ? sizes : even_parts(n, dims.at[axis]);
    if (sizes.count != n->node->output.count)
        rxj_onnx_fail(n->m, "%zu sizes do not fit %zu outputs", sizes.count, n->node->output.count);
    return rxj_tuple(n->c, rxj_onnx_split(n, rxj_onnx_arg(n, "x"), axis, sizes));
}

/* The argument "axes", or else the first `count`. */
static rxj_exprs chosen_axes(rxj_conversion *n, size_t count, size_t rank) {
    return rxj_onnx_axes_in(n,
                            rxj_onnx_arg(n, "axes") ? rxj_onnx_integers_arg(n, "axes")
                                                    : rxj_onnx_axis_range(n, 0, count),
                            rank);
}

/* The positions, brought near enough that the host's sums of them cannot overflow. */
static rxj_exprs positions_arg(rxj_conversion *n, const char *name) {
    rxj_exprs all = rxj_onnx_integers_in(n->m, rxj_onnx_required(n, name));
    for (size_t i = 0; i < all.count; i++)
        if (all.at[i]->kind == RXJ_INT || is_data(all.at[i]))
            all.at[i] =
                RXJ_INDEX(n->d, "min(max(i, -far), far)", all.at[i], rxj_int(n->c, RXJ_MAX_BYTES));
    return all;
}

/* As Python's slices, but that a backward one which starts before the axis takes its first. */
static rxj_expr *slice(rxj_conversion *n) {
    rxj_context *c = n->c;
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    rxj_exprs starts = positions_arg(n, "starts");
    rxj_exprs ends = positions_arg(n, "ends");
    rxj_exprs axes = chosen_axes(n, starts.count, dims.count);
    rxj_exprs steps = rxj_onnx_each_arg(n, "steps", starts.count, 1), begin = {0}, end = {0};
    if (ends.count != starts.count || axes.count != starts.count)
        rxj_onnx_fail(n->m, "starts, ends and axes must be of one length");
    rxj_exprs strides = {0};
    for (size_t i = 0; i < dims.count; i++) {
        rxj_expr *first = rxj_onnx_for_axis(n, axes, i, starts, rxj_int(c, 0));
        RXJ_PUSH(c, end, rxj_onnx_for_axis(n, axes, i, ends, rxj_int(c, RXJ_MAX_BYTES)));
        RXJ_PUSH(c, strides, rxj_onnx_for_axis(n, axes, i, steps, rxj_int(c, 1)));
        RXJ_PUSH(c, begin,
                 rxj_bounds(first, NULL).low >= -1
                     ? first
                     : RXJ_INDEX(n->d, "select(step < 0, max(first, -size), first)", strides.at[i],
                                 first, dims.at[i]));
    }
    return RXJ_EMIT(n, "strided_slice(x, all, begin, end, strides)",
                    rxj_onnx_list(n, rxj_onnx_axis_range(n, 0, dims.count)),
                    rxj_onnx_list(n, begin), rxj_onnx_list(n, end), rxj_onnx_list(n, strides));
}

/* Before and after for each axis in turn. */
static rxj_exprs widths_for(rxj_conversion *n, size_t rank, rxj_exprs axes, rxj_exprs before,
                            rxj_exprs after) {
    rxj_exprs widths = {0};
    for (size_t i = 0; i < 2 * rank; i++)
        RXJ_PUSH(n->c, widths,
                 rxj_onnx_for_axis(n, axes, i / 2, i % 2 ? after : before, rxj_int(n->c, 0)));
    return widths;
}

/* Negative widths cut first, so that what is cut is not reflected or wrapped in again. */
static rxj_expr *pad(rxj_conversion *n) {
    size_t rank = rxj_onnx_shape_of(n, "x").count;
    rxj_exprs axes = chosen_axes(n, rank, rank), cuts = {0}, adds = {0};
    rxj_onnx_required(n, "pads");
    rxj_exprs pads = rxj_onnx_each_arg(n, "pads", 2 * axes.count, 0);
    rxj_exprs widths = widths_for(n, rank, axes, pads, rxj_exprs_from(pads, axes.count));
    rxj_expr *how = rxj_onnx_choice_arg(n, "mode", "constant reflect edge:replicate wrap:circular");
    rxj_expr *fill = rxj_onnx_arg(n, "value"), *padded = rxj_onnx_arg(n, "x");
    if (!rank)
        return padded;
    if (rxj_is(how->text, "constant"))
        return RXJ_EMIT(n, "nn.pad(x, widths, how, fill)", rxj_onnx_list(n, widths), how, fill);
    bool may_cut = false;
    RXJ_EACH (width, widths) {
        RXJ_PUSH(n->c, cuts, RXJ_INDEX(n->d, "min(width, 0)", width));
        RXJ_PUSH(n->c, adds, RXJ_INDEX(n->d, "max(width, 0)", width));
        may_cut |= !rxj_is_int(RXJ_LAST(cuts), 0);
    }
    padded = may_cut ? RXJ_EMIT(n, "nn.pad(x, cuts)", rxj_onnx_list(n, cuts)) : padded;
    return RXJ_EMIT(n, "nn.pad(cut, adds, how)", padded, rxj_onnx_list(n, adds), how);
}

static rxj_expr *center_crop_pad(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x"), axes = chosen_axes(n, dims.count, dims.count);
    rxj_exprs sizes = rxj_onnx_each_arg(n, "shape", axes.count, 0), before = {0}, after = {0};
    for (size_t i = 0; i < axes.count; i++) {
        rxj_expr *more = RXJ_INDEX(n->d, "size - old", sizes.at[i], dims.at[axes.at[i]->integer]);
        RXJ_PUSH(n->c, before, RXJ_INDEX(n->d, "truncdiv(more, 2)", more));
        RXJ_PUSH(n->c, after, RXJ_INDEX(n->d, "more - before", more, before.at[i]));
    }
    return RXJ_EMIT(n, "nn.pad(x, widths)",
                    rxj_onnx_list(n, widths_for(n, dims.count, axes, before, after)));
}

rxj_onnx_row rxj_onnx_shape_rows[] = {
    {"Shape", "x", "start=0 end?", shape},
    {"Size", "x", .convert = size},
    {"Reshape", "x shape", "allowzero=False", reshape},
    {"Flatten", "x", "axis=1",
     .formula = "reshape(x, [count(x.shape[:axis]), count(x.shape[axis:])])"},
    {"Squeeze", "x axes?", "axes?", squeeze},
    {"Unsqueeze", "x axes?", "axes?", unsqueeze},
    {"Transpose", "x", "perm?", .formula = "permute_dims(x, perm)"},
    {"Expand", "x shape", .convert = expand},
    {"Tile", "x repeats", .convert = tile},
    {"DepthToSpace", "x", "blocksize mode=DCR", move_blocks,
     "reshape(permute_dims(reshape(x, [x.shape[0], blocksize, blocksize, -1, x.shape[2:]]), "
     "[0, 3, 4, 1, 5, 2]), [x.shape[0], x.shape[1] // (blocksize * blocksize), "
     "x.shape[2] * blocksize, x.shape[3] * blocksize]) if is_depth_last else "
     "nn.pixel_shuffle(x, blocksize)"},
    {"SpaceToDepth", "x", "blocksize mode=DCR", move_blocks,
     "reshape(permute_dims(reshape(x, [x.shape[:2], x.shape[2] // blocksize, blocksize, "
     "x.shape[3] // blocksize, blocksize]), "
     "[0, 3, 5, 1, 2, 4] if is_depth_last else [0, 1, 3, 5, 2, 4]), [x.shape[0], "
     "x.shape[1] * blocksize * blocksize, x.shape[2] // blocksize, x.shape[3] // blocksize])"},
    {"ReverseSequence", "x lengths", "batch_axis=1 time_axis=0",
     .formula = "reverse_sequence(x, lengths, time_axis, batch_axis)"},
    {"Trilu", "x k?", "upper=True",
     .formula = "triu(x, k if k else 0) if upper else tril(x, k if k else 0)"},
    {"Concat", "parts*", "axis", .formula = "concat(parts, axis)"},
    {"Split", "x split?", "axis=0 split? num_outputs?", split},
    {"Slice", "x starts? ends? axes? steps?", "starts? ends? axes?", slice},
    {"Pad", "x pads? value? axes?", "mode=constant pads? value?", pad},
    {"CenterCropPad", "x shape", "axes?", center_crop_pad},
    {0},
};
