/* Softmax, norms and losses. A norm's weights may be None, or of another float dtype. */
#include "ops/families.h"
#include "ops/image.h"
#include "ops/rows.h"

static rxj_buffer *softmax(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "data");
    return rxj_softmax(d, x, rxj_axis_arg(d, "axis", x->shape.count), x->dtype);
}

static rxj_buffer *log_softmax(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "data");
    rxj_rows rows = rxj_rows_along(d, x, rxj_only_axis(rxj_axis_arg(d, "axis", x->shape.count)));
    rxj_expr *value = rxj_fetch(d, x, rows.at);
    value = rxj_sub(d->c, value, rxj_row_total(d, &rows, RXJ_BY_MAX, value));
    /* The greatest's own 1 is kept out of the sum, or a small loss would round to 0. */
    rxj_expr *rest =
        rxj_row_total(d, &rows, RXJ_BY_SUM, RXJ_FORMULA(d, "select(x == 0, 0, exp(x))", value));
    rxj_expr *ties = rxj_row_total(d, &rows, RXJ_BY_SUM,
                                   rxj_cast(d->c, value->dtype, RXJ_FORMULA(d, "x == 0", value)));
    rxj_buffer *logs =
        rxj_compute(d, rows.outer, RXJ_FORMULA(d, "log1p(ties - 1 + rest)", ties, rest));
    return rxj_compute_as(d, x->dtype, rows.at,
                          rxj_sub(d->c, value, rxj_fetch(d, logs, rows.outer)));
}

/* ---- Norms ---- */

typedef struct affine {
    rxj_buffer *gamma, *beta; /* either may be NULL */
} affine;

static rxj_buffer *weight_arg(rxj_definition *d, const char *name, const char *flag,
                              rxj_exprs shape) {
    bool is_used = !flag || rxj_flag_arg(d, flag);
    return rxj_arg(d, name) && is_used ? rxj_conform(d, rxj_float_arg(d, name), shape) : NULL;
}

static affine read_affine(rxj_definition *d, rxj_exprs shape) {
    rxj_buffer *gamma = weight_arg(d, "gamma", "scale", shape);
    return (affine){gamma, weight_arg(d, "beta", "center", shape)};
}

static rxj_expr *apply_affine(rxj_definition *d, affine a, rxj_expr *value, rxj_exprs at) {
    value = a.gamma ? rxj_mul(d->c, value, rxj_fetch(d, a.gamma, at)) : value;
    return a.beta ? rxj_add(d->c, value, rxj_fetch(d, a.beta, at)) : value;
}

static rxj_expr *standardised(rxj_definition *d, const rxj_rows *rows, rxj_expr *value) {
    rxj_expr *epsilon = rxj_number_arg(d, "epsilon", value->dtype);
    rxj_expr *mean = rxj_row_mean(d, rows, value);
    return RXJ_FORMULA(d, "(x - mean) * rsqrt(squares / n + epsilon)", value, mean,
                       rxj_row_squares(d, rows, value, mean), rows->length, epsilon);
}

/* The variant is whether the weights are for each channel, and not for each element of a row. */
static rxj_buffer *layer_norm(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "data");
    rxj_axis_set axes = rxj_axes_arg(d, "axes", x->shape.count), weighted = axes;
    if (d->row->variant)
        weighted = rxj_only_axis(rxj_axis_arg(d, "channel_axis", x->shape.count));
    affine a = read_affine(d, rxj_list_pick(d, x->shape, weighted));
    rxj_rows rows = rxj_rows_along(d, x, axes);
    rxj_expr *value = standardised(d, &rows, rxj_fetch(d, x, rows.at));
    return rxj_compute_as(d, x->dtype, rows.at,
                          apply_affine(d, a, value, rxj_list_pick(d, rows.at, weighted)));
}

static rxj_buffer *group_norm(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "data");
    size_t channel = rxj_axis_arg(d, "channel_axis", x->shape.count);
    rxj_axis_set set = rxj_axes_arg(d, "axes", x->shape.count), below = rxj_only_axis(channel) - 1;
    rxj_expr *groups = rxj_integer_arg(d, "num_groups"), *channels = x->shape.at[channel];
    if (rxj_set_has_axis(set, channel))
        rxj_reject(d, "axes cannot have channel_axis");
    affine a = read_affine(d, RXJ_EXPRS(channels));
    rxj_expr *each = rxj_group_size(d, channels, groups);
    rxj_buffer *grouped =
        rxj_reshaped(d, x, rxj_list_splice(d, x->shape, channel, 1, RXJ_EXPRS(groups, each)));
    rxj_rows rows = rxj_rows_along(
        d, grouped, (set & below) | rxj_only_axis(channel + 1) | (set & ~below) << 1);
    rxj_expr *k = RXJ_INDEX(d, "g * each + k", rows.at.at[channel], each, rows.at.at[channel + 1]);
    rxj_expr *value =
        apply_affine(d, a, standardised(d, &rows, rxj_fetch(d, grouped, rows.at)), RXJ_EXPRS(k));
    return rxj_reshaped(d, rxj_compute_as(d, x->dtype, rows.at, value), x->shape);
}

static rxj_buffer *rms_norm(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "data");
    rxj_axis_set axes = rxj_axes_arg(d, "axes", x->shape.count);
    affine a = {weight_arg(d, "weight", NULL, rxj_list_pick(d, x->shape, axes))};
    rxj_rows rows = rxj_rows_along(d, x, axes);
    rxj_expr *value = rxj_fetch(d, x, rows.at);
    value = RXJ_FORMULA(d, "x * rsqrt(squares / n + epsilon)", value,
                        rxj_row_total(d, &rows, RXJ_BY_SUM, rxj_mul(d->c, value, value)),
                        rows.length, rxj_number_arg(d, "epsilon", value->dtype));
    return rxj_compute_as(d, x->dtype, rows.at, apply_affine(d, a, value, rows.over));
}

/* With `training`, the statistics are the batch's, and the moving ones move towards them. The
 * variance is the biased one in both uses. */
static rxj_buffer *batch_norm(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "data");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    rxj_exprs channels = RXJ_EXPRS(x->shape.at[axis]);
    affine a = read_affine(d, channels);
    rxj_buffer *moving[] = {rxj_conform(d, rxj_float_arg(d, "moving_mean"), channels),
                            rxj_conform(d, rxj_float_arg(d, "moving_var"), channels)};
    rxj_rows rows = rxj_rows_along(d, x, ~rxj_only_axis(axis));
    rxj_expr *value = rxj_fetch(d, x, rows.at);
    rxj_expr *momentum = rxj_number_arg(d, "momentum", value->dtype);
    rxj_expr *used[] = {rxj_fetch(d, moving[0], rows.outer), rxj_fetch(d, moving[1], rows.outer)};
    bool is_training = rxj_flag_arg(d, "training");
    if (is_training) {
        used[0] = rxj_row_mean(d, &rows, value);
        used[1] = RXJ_FORMULA(d, "sum / n", rxj_row_squares(d, &rows, value, used[0]), rows.length);
    }
    rxj_expr *gain = RXJ_FORMULA(d, "rsqrt(variance + epsilon)", used[1],
                                 rxj_number_arg(d, "epsilon", value->dtype));
    rxj_buffer *gains =
        rxj_compute(d, rows.outer, apply_affine(d, (affine){a.gamma}, gain, rows.outer));
    value = RXJ_FORMULA(d, "(x - mean) * gain", value, used[0], rxj_fetch(d, gains, rows.outer));
    RXJ_RESULTS(d, rxj_compute_as(d, x->dtype, rows.at,
                                  apply_affine(d, (affine){.beta = a.beta}, value, rows.outer)));
    for (size_t i = 0; i < RXJ_COUNT(moving); i++) {
        rxj_expr *next = rxj_fetch(d, moving[i], rows.outer);
        if (is_training)
            next = RXJ_FORMULA(d, "(1 - momentum) * old + momentum * new", momentum, next, used[i]);
        RXJ_RESULTS(d, rxj_compute_as(d, moving[i]->dtype, rows.outer, next));
    }
    return NULL;
}

/* ---- Losses ---- */

static rxj_buffer *cross_entropy(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "predictions");
    rxj_buffer *labels = rxj_conform(d, rxj_tensor_arg(d, "labels"), x->shape);
    rxj_rows rows = rxj_rows_along(d, x, ~(rxj_axis_set)0);
    rxj_expr *term = rxj_mul(d->c, rxj_fetch(d, x, rows.at), rxj_fetch(d, labels, rows.at));
    return rxj_compute_as(d, x->dtype, RXJ_NO_EXPRS,
                          RXJ_FORMULA(d, "-sum / batch", rxj_row_total(d, &rows, RXJ_BY_SUM, term),
                                      x->shape.count > 1 ? x->shape.at[0] : rxj_int(d->c, 1)));
}

static rxj_buffer *nll_loss(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "predictions");
    size_t axis = rxj_axis_in(d, rxj_int(d->c, x->shape.count > 1), x->shape.count);
    rxj_buffer *targets = rxj_conform(d, rxj_index_arg(d, "targets"),
                                      rxj_list_splice(d, x->shape, axis, 1, RXJ_NO_EXPRS));
    rxj_buffer *weights = weight_arg(d, "weights", NULL, RXJ_EXPRS(x->shape.at[axis]));
    const char *reduction = rxj_choice_arg(d, "reduction", "mean sum none");
    rxj_rows rows = rxj_rows_along(d, targets, ~(rxj_axis_set)0);
    rxj_exprs target = RXJ_EXPRS(rxj_cast(d->c, RXJ_INT64, rxj_fetch(d, targets, rows.at)));
    rxj_expr *counts =
        RXJ_FORMULA(d, "i != ignored", target.at[0], rxj_integer_arg(d, "ignore_index"));
    rxj_expr *picked = rxj_fetch(d, x, rxj_list_splice(d, rows.at, axis, 0, target));
    rxj_expr *weight = weights ? rxj_fetch(d, weights, target) : rxj_number(d->c, picked->dtype, 1);
    rxj_expr *loss = RXJ_FORMULA(d, "-x * weight if counts else 0", picked, weight, counts);
    if (rxj_is(reduction, "none"))
        return rxj_compute_as(d, x->dtype, rows.at, loss);
    loss = rxj_row_total(d, &rows, RXJ_BY_SUM, loss);
    if (rxj_is(reduction, "mean"))
        loss =
            RXJ_FORMULA(d, "loss / total", loss,
                        rxj_row_total(d, &rows, RXJ_BY_SUM,
                                      RXJ_FORMULA(d, "weight if counts else 0", weight, counts)));
    return rxj_compute_as(d, x->dtype, RXJ_NO_EXPRS, loss);
}

#define AFFINE "epsilon=1e-05 center=True scale=True"

rxj_operator_row rxj_norm_rows[] = {
    {"nn.softmax", "data axis=-1", softmax},
    {"nn.log_softmax", "data axis=-1", log_softmax},
    {"nn.layer_norm", "data gamma beta axes " AFFINE, layer_norm, false},
    {"nn.instance_norm", "data gamma beta channel_axis axes " AFFINE, layer_norm, true},
    {"nn.group_norm", "data gamma beta num_groups channel_axis axes " AFFINE, group_norm},
    {"nn.rms_norm", "data weight axes=-1 epsilon=1e-05", rms_norm},
    {"nn.batch_norm",
     "data gamma beta moving_mean moving_var axis " AFFINE " momentum=0.1 training=True",
     batch_norm},
    {"nn.cross_entropy_with_logits", "predictions labels", cross_entropy},
    {"nn.nll_loss", "predictions targets weights=None reduction=mean ignore_index=-100", nll_loss},
    {0},
};
