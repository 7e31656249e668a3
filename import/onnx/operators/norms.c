/* Softmax, norms and losses. Statistics are in float32 at least, which is the default stash_type.
 */
#include "import/onnx/families.h"

/* A row's formula works on `v` along the axis `along`. Before opset 13 that is all from the axis
 * on, taken as one. */
static rxj_expr *along_axis(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    rxj_expr *axis = rxj_onnx_arg(n, "axis") ? rxj_onnx_integer_arg(n, "axis")
                                             : rxj_int(n->c, n->opset < 13 ? 1 : -1);
    axis = rxj_onnx_axes_in(n, RXJ_EXPRS(axis), dims.count).at[0];
    rxj_expr *rows =
        n->opset < 13 ? RXJ_EMIT(n, "reshape(x, [x.shape[:first], count(x.shape[first:])])", axis)
                      : rxj_onnx_arg(n, "x");
    return RXJ_EMIT(n, "reshape(y, x.shape)", RXJ_EMIT(n, n->row->formula, rows, axis));
}

static rxj_expr *axes_from(rxj_conversion *n, size_t first) {
    return rxj_onnx_list(n, rxj_onnx_axis_range(n, first, rxj_onnx_shape_of(n, "x").count));
}

static rxj_expr *normalised_axes(rxj_conversion *n) {
    return axes_from(n, rxj_onnx_axis_arg(n, "axis", rxj_onnx_shape_of(n, "x").count));
}

/* An output that is kept for training, or NULL if the node lacks it. */
static rxj_expr *statistic(rxj_conversion *n, size_t output, const char *formula, rxj_expr *v,
                           rxj_expr *axes) {
    return rxj_onnx_wants(n, output)
               ? RXJ_EMIT(n, "astype(value, 'float32')", RXJ_EMIT(n, formula, v, axes))
               : NULL;
}

static const char mean[] = "mean(v, over, True)";
static const char inverse_deviation[] = "rsqrt(variance(v, over, True) + epsilon)";
static const char inverse_root_mean_square[] = "rsqrt(mean(square(v), over, True) + epsilon)";

/* The weights broadcast to the input, so they need not have the normalised axes' shape. */
static rxj_expr *scaled(rxj_conversion *n, rxj_expr *normal, rxj_expr *shift) {
    return RXJ_EMIT(n, "broadcast_to(normal * like(scale, normal) + like(shift, normal), x.shape)",
                    normal, shift);
}

static rxj_expr *standardised(rxj_conversion *n, rxj_expr *v, rxj_expr *axes, rxj_expr *shift) {
    rxj_expr *normal = RXJ_EMIT(n, "nn.layer_norm(v, None, None, over, epsilon)", v, axes);
    return RXJ_EMIT(n, "like(y, x)", scaled(n, normal, shift));
}

static rxj_expr *root_normalised(rxj_conversion *n, rxj_expr *v, rxj_expr *axes) {
    rxj_expr *normal = RXJ_EMIT(n, "nn.rms_norm(v, None, over, epsilon)", v, axes);
    return RXJ_EMIT(n, "like(y, scale)", scaled(n, normal, NULL));
}

static rxj_expr *layer_norm(rxj_conversion *n) {
    rxj_expr *v = rxj_onnx_emit(n, "wide(x)"), *axes = normalised_axes(n);
    return RXJ_OUTPUTS(n, standardised(n, v, axes, rxj_onnx_arg(n, "bias")),
                       statistic(n, 1, mean, v, axes), statistic(n, 2, inverse_deviation, v, axes));
}

static rxj_expr *rms_norm(rxj_conversion *n) {
    rxj_expr *v = rxj_onnx_emit(n, "wide(x)"), *axes = normalised_axes(n);
    return RXJ_OUTPUTS(n, root_normalised(n, v, axes),
                       statistic(n, 1, inverse_root_mean_square, v, axes));
}

/* One without `beta` divides by the root mean square. */
static rxj_expr *skip_norm(rxj_conversion *n) {
    rxj_expr *sum = rxj_onnx_emit(n, "wide(x) + like(skip, wide(x)) + like(bias, wide(x))");
    rxj_expr *axes = rxj_int(n->c, -1);
    bool centres = rxj_onnx_find_argument(n, "beta");
    return RXJ_OUTPUTS(
        n,
        centres ? standardised(n, sum, axes, rxj_onnx_arg(n, "beta"))
                : root_normalised(n, sum, axes),
        centres ? statistic(n, 1, mean, sum, axes) : NULL,
        statistic(n, 2, centres ? inverse_deviation : inverse_root_mean_square, sum, axes),
        rxj_onnx_wants(n, 3) ? RXJ_EMIT(n, "like(sum, x)", sum) : NULL);
}

/* BERT's first layer. Its second output is how many tokens each sequence has. */
static rxj_expr *embedding_norm(rxj_conversion *n) {
    rxj_onnx_ranked_shape(n, "ids", 2);
    rxj_expr *sum = rxj_onnx_emit(
        n, "wide(take(x, ids, 0)) + wide(take(by_position, positions if positions else "
           "arange(ids.shape[1]), 0)) + wide(take(by_segment, segments, 0))");
    return RXJ_OUTPUTS(
        n, RXJ_EMIT(n, "like(nn.layer_norm(v, scale, bias, -1, epsilon), x)", sum),
        rxj_onnx_emit(
            n, "sum(astype(mask == 1, 'int32'), 1) if mask else zeros(ids.shape[:1], 'int32')"),
        rxj_onnx_wants(n, 2) ? RXJ_EMIT(n, "like(v, x)", sum) : NULL);
}

/* Before opset 14, more than one output means training, whose outputs are others. */
static rxj_expr *batch_norm(rxj_conversion *n) {
    rxj_expr *all = rxj_onnx_emit(n, "nn.batch_norm(x, scale, bias, mean, variance, 1, epsilon, "
                                     "momentum=1 - momentum, training=training_mode)");
    return rxj_onnx_constant_arg(n, "training_mode") ? all : all->args.at[0];
}

static rxj_expr *instance_norm(rxj_conversion *n) {
    return RXJ_EMIT(n, "nn.instance_norm(x, scale, bias, 1, over, epsilon)", axes_from(n, 2));
}

/* Before opset 21 the weights are for each group. */
static rxj_expr *group_norm(rxj_conversion *n) {
    rxj_onnx_bounded_arg(n, "num_groups", 1, INT32_MAX);
    rxj_expr *times =
        n->opset < 21 ? rxj_onnx_emit(n, "x.shape[1] // num_groups") : rxj_int(n->c, 1);
    return RXJ_EMIT(n,
                    "nn.group_norm(x, repeat(scale, times), repeat(bias, times), num_groups, 1, "
                    "over, epsilon)",
                    times, axes_from(n, 2));
}

static rxj_expr *mean_variance_norm(rxj_conversion *n) {
    rxj_expr *axes = rxj_onnx_emit(n, "axes if axes else [0, 2, 3]");
    return RXJ_EMIT(n, "like((v - mean(v, over, True)) / (std(v, over, True) + epsilon), x)",
                    rxj_onnx_emit(n, "wide(x)"), axes->args.count ? axes : NULL);
}

/* Each row is first divided by its greatest, so that no square overflows. */
static rxj_expr *lp_norm(rxj_conversion *n) {
    bool is_sum = rxj_onnx_bounded_arg(n, "p", 1, 2) == 1;
    rxj_expr *top = rxj_onnx_emit(n, "max(abs(wide(x)), axis, True)");
    rxj_expr *v = RXJ_EMIT(n, "wide(x) / where(top > 0 and top < inf, top, 1)", top);
    rxj_expr *length =
        RXJ_EMIT(n, is_sum ? "sum(abs(v), axis, True)" : "sqrt(sum(square(v), axis, True))", v);
    return RXJ_EMIT(n, "like(where(length == 0, 0, v / length), x)", length, v);
}

/* The means of the squares are a pooling over channels. */
static rxj_expr *local_response_norm(rxj_conversion *n) {
    rxj_onnx_bounded_arg(n, "size", 1, INT32_MAX);
    rxj_expr *means = rxj_onnx_emit(
        n,
        "nn.avg_pool2d(reshape(square(wide(x)), [x.shape[0], 1, x.shape[1], count(x.shape[2:])]), "
        "[size, 1], padding=[(size - 1) // 2, 0, size // 2, 0], count_include_pad=True)");
    return RXJ_EMIT(n, "like(wide(x) / (bias + alpha * reshape(means, x.shape)) ** beta, x)",
                    means);
}

/* A row's formula gives the logarithms of the chances. */
static rxj_expr *loss(rxj_conversion *n) {
    rxj_expr *logs = rxj_onnx_emit(n, n->row->formula), *ignored = rxj_onnx_arg(n, "ignore_index");
    rxj_expr *losses = RXJ_EMIT(n, "nn.nll_loss(logs, target, weights, how, ignored)", logs,
                                rxj_onnx_choice_arg(n, "reduction", "none sum mean"),
                                ignored ? ignored : rxj_int(n->c, INT64_MIN));
    return RXJ_OUTPUTS(n, RXJ_EMIT(n, "like(losses, x)", losses),
                       rxj_onnx_wants(n, 1) ? RXJ_EMIT(n, "like(logs, x)", logs) : NULL);
}

#define ROWS "axis=-1 epsilon=1e-05 stash_type=1"
#define LOSS "x target weights?", "ignore_index? reduction=mean", loss

rxj_onnx_row rxj_onnx_norm_rows[] = {
    {"Softmax", "x", "axis?", along_axis, "nn.softmax(v, along)"},
    {"LogSoftmax", "x", "axis?", along_axis, "nn.log_softmax(v, along)"},
    {"Hardmax", "x", "axis?", along_axis,
     "like(one_hot(argmax(v, along), True, False, v.shape[along], along), x)"},
    {"LayerNormalization", "x scale bias?", ROWS, layer_norm},
    {"RMSNormalization", "x scale", ROWS, rms_norm},
    {"SimplifiedLayerNormalization", "x scale", ROWS, rms_norm},
    {"BatchNormalization", "x scale bias mean variance",
     "epsilon=1e-05 momentum=0.9 training_mode=False spatial=1", batch_norm,
     .traits = RXJ_ONNX_FROM_7},
    {"InstanceNormalization", "x scale bias", "epsilon=1e-05", instance_norm},
    {"GroupNormalization", "x scale bias", "num_groups epsilon=1e-05 stash_type=1", group_norm},
    {"MeanVarianceNormalization", "x", "axes? epsilon=1e-09", mean_variance_norm},
    {"LpNormalization", "x", "axis=-1 p=2", lp_norm},
    {"LRN", "x", "size alpha=0.0001 beta=0.75 bias=1.0", local_response_norm},
    {"NegativeLogLikelihoodLoss", LOSS, "x"},
    {"SoftmaxCrossEntropyLoss", LOSS, "nn.log_softmax(wide(x), 1)"},
    {"com.microsoft.SkipLayerNormalization", "x skip scale beta? bias?", "epsilon=1e-12",
     skip_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", "x skip scale bias?", "epsilon=1e-12",
     skip_norm},
    {"com.microsoft.EmbedLayerNormalization",
     "ids segments? x by_position by_segment? scale bias mask? positions?", "epsilon=1e-12",
     embedding_norm, .ignored = "mask_index_type"},
    {0},
};
