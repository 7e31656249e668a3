/* Convolutions and pooling. */
#include "import/onnx/operators/windows.h"

#include "import/onnx/families.h"

typedef struct window {
    size_t rank;     /* the number of spatial axes */
    rxj_exprs image; /* the data's size along each */
    rxj_exprs size, strides, dilations, span;
    const char *auto_pad;
} window;

static rxj_exprs spatial_dims(rxj_conversion *n, rxj_expr *tensor) {
    rxj_exprs dims = rxj_onnx_dims(n->m, tensor);
    if (dims.count < 3 || dims.count > 5)
        rxj_onnx_fail(n->m, "only 1, 2 or 3 axes are supported after the batch and the channels");
    return rxj_exprs_from(dims, 2);
}

/* `weight` is NULL for pooling. */
static window read_window(rxj_conversion *n, rxj_expr *data, rxj_expr *weight) {
    window w = {.image = spatial_dims(n, data)};
    w.rank = w.image.count;
    w.size = rxj_onnx_each_arg(n, "kernel_shape", w.rank, 0);
    w.strides = rxj_onnx_each_arg(n, "strides", w.rank, 1);
    w.dilations = rxj_onnx_each_arg(n, "dilations", w.rank, 1);
    w.auto_pad = rxj_onnx_choice_arg(n, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER")->text;
    if (weight && spatial_dims(n, weight).count != w.rank)
        rxj_onnx_fail(n->m, "the data and the weights must have one rank");
    for (size_t i = 0; i < w.rank; i++) {
        rxj_expr *own = weight ? spatial_dims(n, weight).at[i] : w.size.at[i];
        rxj_onnx_ensure(n, RXJ_FORMULA(n->d, "given == 0 or given == own", w.size.at[i], own),
                        "kernel_shape has {}, but the weights have {}",
                        RXJ_EXPRS(w.size.at[i], own));
        w.size.at[i] = own;
        RXJ_PUSH(n->c, w.span, RXJ_INDEX(n->d, "(k - 1) * gap + 1", own, w.dilations.at[i]));
    }
    return w;
}

static bool is_same(const window *w) {
    return rxj_starts_with(w->auto_pad, "SAME");
}

/* All that goes before, and then all that goes after. Less than nothing is taken from the end. */
static rxj_exprs halves(rxj_conversion *n, rxj_exprs totals, bool is_more_after) {
    rxj_exprs before = {0}, after = {0};
    RXJ_EACH (total, totals) {
        RXJ_PUSH(n->c, before,
                 RXJ_INDEX(n->d, is_more_after ? "max(total // 2, 0)" : "max((total + 1) // 2, 0)",
                           total));
        RXJ_PUSH(n->c, after, RXJ_INDEX(n->d, "total - before", total, RXJ_LAST(before)));
    }
    return rxj_list_join(n->d, before, after);
}

/* Some writers give pads of 0 beside auto_pad. */
static rxj_exprs given_padding(rxj_conversion *n, const window *w) {
    rxj_exprs pads = rxj_onnx_each_arg(n, "pads", 2 * w->rank, 0);
    RXJ_EACH (pad, pads)
        if (!rxj_is(w->auto_pad, "NOTSET") && !rxj_is_int(pad, 0))
            rxj_onnx_fail(n->m, "pads cannot be given with auto_pad");
    return pads;
}

static rxj_exprs padding(rxj_conversion *n, const window *w) {
    rxj_exprs pads = given_padding(n, w), totals = {0};
    for (size_t i = 0; is_same(w) && i < w->rank; i++)
        RXJ_PUSH(n->c, totals,
                 RXJ_INDEX(n->d, "max(span - 1 - (size - 1) % step, 0)", w->span.at[i],
                           w->image.at[i], w->strides.at[i]));
    return is_same(w) ? halves(n, totals, rxj_is(w->auto_pad, "SAME_UPPER")) : pads;
}

/* Calls the operator for this many axes. `operands` come before the strides, the padding and the
 * dilations, and `more` after. */
static const char *call_text(rxj_conversion *n, const window *w, const char *stem,
                             const char *operands, const char *more) {
    return rxj_format(n->c, "nn.%s%zud%s(%s, strides=steps, padding=edges, dilation=gaps, %s)",
                      stem, w->rank, strstr(more, "output_padding") ? "_transpose" : "", operands,
                      more);
}

rxj_expr *rxj_onnx_convolve(rxj_conversion *n, rxj_expr *data, rxj_expr *weight, rxj_expr *bias,
                            rxj_expr *dtype) {
    window w = read_window(n, data, weight);
    return RXJ_EMIT(
        n, call_text(n, &w, "conv", "data, filters", "groups=group, bias=offsets, out_dtype=type"),
        data, weight, rxj_onnx_list(n, w.strides), rxj_onnx_list(n, padding(n, &w)),
        rxj_onnx_list(n, w.dilations), bias, dtype);
}

static rxj_expr *convolve(rxj_conversion *n) {
    return rxj_onnx_convolve(n, rxj_onnx_arg(n, "x"), rxj_onnx_arg(n, "w"), rxj_onnx_arg(n, "bias"),
                             NULL);
}

/* output_shape takes the place of pads. Some writers begin it with the batch and the channels. */
static rxj_exprs cropping(rxj_conversion *n, const window *w, rxj_exprs extra) {
    rxj_exprs wanted = rxj_onnx_integers_arg(n, "output_shape"), totals = {0};
    if (!wanted.count && !is_same(w))
        return given_padding(n, w);
    rxj_onnx_arg(n, "pads");
    if (wanted.count && wanted.count != w->rank && wanted.count != w->rank + 2)
        rxj_onnx_fail(n->m, "output_shape has %zu numbers, but must have %zu", wanted.count,
                      w->rank);
    for (size_t i = 0; i < w->rank; i++) {
        rxj_expr *size = wanted.count ? wanted.at[wanted.count - w->rank + i]
                                      : rxj_mul(n->c, w->image.at[i], w->strides.at[i]);
        RXJ_PUSH(n->c, totals,
                 RXJ_INDEX(n->d, "step * (old - 1) + extra + span - size", w->strides.at[i],
                           w->image.at[i], extra.at[i], w->span.at[i], size));
    }
    return halves(n, totals, rxj_is(w->auto_pad, "SAME_UPPER"));
}

static rxj_expr *convolve_transposed(rxj_conversion *n) {
    window w = read_window(n, rxj_onnx_arg(n, "x"), rxj_onnx_arg(n, "w"));
    rxj_exprs extra = rxj_onnx_each_arg(n, "output_padding", w.rank, 0);
    return RXJ_EMIT(
        n, call_text(n, &w, "conv", "x, w", "output_padding=extra, groups=group, bias=bias"),
        rxj_onnx_list(n, w.strides), rxj_onnx_list(n, cropping(n, &w, extra)),
        rxj_onnx_list(n, w.dilations), rxj_onnx_list(n, extra));
}

/* The state is what came before the data, as far back as the window reaches. */
static rxj_expr *convolve_causally(rxj_conversion *n) {
    rxj_onnx_ranked_shape(n, "x", 3);
    rxj_expr *reach = rxj_onnx_emit(n, "(w.shape[2] - 1) * dilation");
    rxj_expr *past = RXJ_EMIT(n,
                              "broadcast_to(state, [x.shape[:2], reach]) if state else "
                              "zeros([x.shape[:2], reach], x.dtype)",
                              reach);
    rxj_expr *all = RXJ_EMIT(n, "concat([past, x], 2)", past);
    /* One more position, so that even empty data leaves room for a window. */
    rxj_expr *y = RXJ_EMIT(n,
                           "strided_slice(nn.conv1d(all, w, 1, [0, 1], dilation, x.shape[1], "
                           "bias=bias, out_dtype=wide(x).dtype), 2, 0, x.shape[2])",
                           all);
    if (!rxj_is(rxj_onnx_choice_arg(n, "activation", "none silu swish")->text, "none"))
        y = RXJ_EMIT(n, "nn.silu(y)", y);
    return RXJ_OUTPUTS(
        n, RXJ_EMIT(n, "like(y, x)", y),
        RXJ_EMIT(n, "strided_slice(all, 2, x.shape[2], all.shape[2], assume_inbound=True)", all));
}

/* ---- Pooling ---- */

/* With auto_pad, the formula for ceil_mode gives as many windows as the other. */
static rxj_expr *pool(rxj_conversion *n, const char *stem, rxj_expr *data, const char *more) {
    window w = read_window(n, data, NULL);
    bool rounds_up = rxj_onnx_constant_arg(n, "ceil_mode") && rxj_is(w.auto_pad, "NOTSET");
    return RXJ_EMIT(
        n, call_text(n, &w, stem, "data, size", rxj_format(n->c, "ceil_mode=up, %s", more)), data,
        rxj_onnx_list(n, w.size), rxj_onnx_list(n, w.strides), rxj_onnx_list(n, padding(n, &w)),
        rxj_onnx_list(n, w.dilations), rxj_number(n->c, RXJ_BOOL, rounds_up));
}

static rxj_expr *average_pool(rxj_conversion *n) {
    return pool(n, "avg_pool", rxj_onnx_arg(n, "x"), "count_include_pad=count_include_pad");
}

static rxj_expr *lp_pool(rxj_conversion *n) {
    rxj_expr *sums = pool(n, "avg_pool", rxj_onnx_emit(n, "abs(wide(x)) ** p"), "divisor=1");
    return RXJ_EMIT(n, "like(sums ** (1.0 / p), x)", sums);
}

static rxj_expr *global_pool(rxj_conversion *n) {
    rxj_exprs axes = rxj_onnx_axis_range(n, 2, rxj_onnx_shape_of(n, "x").count);
    return RXJ_EMIT(n, n->row->formula, rxj_onnx_list(n, axes));
}

/* The same position in `dims`, with the first axis running fastest. */
static rxj_expr *in_column_order(rxj_conversion *n, rxj_expr *position, rxj_exprs dims) {
    rxj_expr *turned = NULL;
    for (size_t i = dims.count; i-- > 0;) {
        turned = RXJ_EMIT(n, "(turned * size if turned else None) + position % size", turned,
                          dims.at[i], position);
        position = RXJ_EMIT(n, "position // size", position, dims.at[i]);
    }
    return turned;
}

/* An index counts through the whole input. */
static rxj_expr *max_pool(rxj_conversion *n) {
    rxj_expr *x = rxj_onnx_arg(n, "x");
    bool is_column_major = rxj_onnx_constant_arg(n, "storage_order");
    if (!rxj_onnx_wants(n, 1))
        return pool(n, "max_pool", x, "return_indices=False");
    rxj_exprs both = pool(n, "max_pool", x, "return_indices=True")->args,
              image = spatial_dims(n, x);
    rxj_expr *inside = is_column_major ? in_column_order(n, both.at[1], image) : both.at[1];
    return RXJ_OUTPUTS(
        n, both.at[0],
        RXJ_EMIT(n,
                 "inside + reshape(arange(count(x.shape[:2])), [x.shape[:2], units]) * "
                 "count(x.shape[2:])",
                 inside, rxj_onnx_list(n, rxj_list_repeat(n->d, rxj_int(n->c, 1), image.count))));
}

static rxj_expr *max_unpool(rxj_conversion *n) {
    rxj_exprs image = rxj_onnx_emit(n, "x.shape[2:]")->args, dims = {0};
    size_t rank = image.count;
    rxj_exprs size = rxj_onnx_each_arg(n, "kernel_shape", rank, 1);
    rxj_exprs strides = rxj_onnx_each_arg(n, "strides", rank, 1);
    rxj_exprs pads = rxj_onnx_each_arg(n, "pads", 2 * rank, 0);
    for (size_t i = 0; i < rank; i++)
        RXJ_PUSH(n->c, dims,
                 RXJ_INDEX(n->d, "(old - 1) * step + k - before - after", image.at[i],
                           strides.at[i], size.at[i], pads.at[i], pads.at[rank + i]));
    if (rxj_onnx_arg(n, "output_shape"))
        dims = rxj_exprs_from(rxj_onnx_each_arg(n, "output_shape", rank + 2, 0), 2);
    return RXJ_EMIT(n, "nn.max_unpool(x, indices, dims, True)", rxj_onnx_list(n, dims));
}

#define POOL RXJ_ONNX_WINDOW " ceil_mode=False"

rxj_onnx_row rxj_onnx_window_rows[] = {
    {"Conv", "x w bias?", RXJ_ONNX_WINDOW " group=1", convolve},
    {"ConvTranspose", "x w bias?", RXJ_ONNX_WINDOW " group=1 output_padding? output_shape?",
     convolve_transposed},
    {"DeformConv", "x w offset bias? mask?", "pads? strides? dilations? group=1 offset_group=1",
     .formula =
         "nn.deform_conv(x, offset, w, bias, mask, groups=group, offset_groups=offset_group, "
         "padding=pads, strides=strides, dilation=dilations)",
     .ignored = "kernel_shape"},
    {"CausalConvWithState", "x w bias? state?", "dilation=1 activation=none", convolve_causally},
    {"Col2Im", "x image_shape block_shape", "pads? strides? dilations?",
     .formula = "nn.col2im(x, image_shape, block_shape, padding=pads, strides=strides, "
                "dilation=dilations)"},
    {"MaxPool", "x", POOL " storage_order=False", max_pool},
    {"AveragePool", "x", POOL " count_include_pad=False", average_pool},
    {"LpPool", "x", POOL " p=2", lp_pool},
    {"GlobalMaxPool", "x", .convert = global_pool, "max(x, over, True)"},
    {"GlobalAveragePool", "x", .convert = global_pool, "mean(x, over, True)"},
    {"GlobalLpPool", "x", "p=2", global_pool,
     "like(sum(abs(wide(x)) ** p, over, True) ** (1.0 / p), x)"},
    {"MaxUnpool", "x indices output_shape?", "kernel_shape pads? strides?", max_unpool},
    {0},
};
