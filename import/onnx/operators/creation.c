/* Tensors that are made from numbers. */
#include "import/onnx/families.h"
#include "ir/constant.h"
#include "ops/fold.h"

#include <math.h>

/* NULL if the attribute is not given. */
static rxj_expr *tensor_attribute(rxj_conversion *n, const char *name) {
    rxj_onnx_argument *argument = rxj_onnx_find_argument(n, name);
    const rxj_onnx_attribute *given = argument->attribute;
    argument->is_read = true;
    if (given && !given->t && !given->sparse_tensor)
        rxj_onnx_fail(n->m, "the attribute %s must be a tensor", name);
    return !given     ? NULL
           : given->t ? rxj_onnx_stored(n->m, given->t, n->m->name, false)
                      : rxj_onnx_stored_sparse(n->m, given->sparse_tensor);
}

static rxj_expr *numbers_attribute(rxj_conversion *n, const char *name, DLDataType dtype) {
    rxj_expr *given = rxj_onnx_arg(n, name);
    if (!given)
        return NULL;
    bool is_list = given->kind == RXJ_LIST;
    rxj_exprs numbers = is_list ? given->args : RXJ_EXPRS(given);
    RXJ_EACH (number, numbers)
        if (!rxj_is_number(number->dtype))
            rxj_onnx_fail(n->m, "the attribute %s must have numbers", name);
    return rxj_onnx_tensor_of(
        n->m, dtype, is_list ? RXJ_EXPRS(rxj_onnx_size(n, numbers.count)) : RXJ_NO_EXPRS, numbers);
}

static rxj_expr *constant(rxj_conversion *n) {
    RXJ_EACH (argument, n->arguments) {
        if (!argument.attribute)
            continue;
        if (rxj_is_one_of(argument.name, "value sparse_value"))
            return tensor_attribute(n, argument.name);
        return numbers_attribute(n, argument.name,
                                 strstr(argument.name, "int") ? RXJ_INT64 : RXJ_FLOAT32);
    }
    rxj_onnx_fail(n->m, "it has no value");
}

static rxj_expr *constant_of_shape(rxj_conversion *n) {
    rxj_expr *value = tensor_attribute(n, "value");
    rxj_expr *dims = rxj_onnx_list(n, rxj_onnx_integers_arg(n, "sizes"));
    return RXJ_EMIT(n, "full(dims, fill, fill.dtype) if fill else zeros(dims, 'float32')", dims,
                    value);
}

/* Of a tensor of one element: a number if it is an integer or is known, and else the tensor. */
static rxj_expr *bound_arg(rxj_conversion *n, const char *name) {
    rxj_expr *value = rxj_onnx_as_constant(n->m, rxj_onnx_arg(n, name));
    if (!rxj_is_float(rxj_onnx_dtype(n->m, value)))
        return rxj_onnx_integer_arg(n, name);
    value = RXJ_EMIT(n, "wide(bound)", value);
    const rxj_folded *known = rxj_known_tensor(n->c, value, &n->m->known);
    return known && known->elements.count == 1 ? known->elements.at[0] : value;
}

static rxj_expr *range(rxj_conversion *n) {
    rxj_expr *first = bound_arg(n, "start"), *last = bound_arg(n, "limit");
    return RXJ_EMIT(n, "arange(first, last, step, start.dtype)", first, last,
                    bound_arg(n, "delta"));
}

static rxj_expr *eye_like(rxj_conversion *n) {
    rxj_onnx_ranked_shape(n, "x", 2);
    return RXJ_EMIT(n, "eye(x.shape[0], x.shape[1], k, type)",
                    rxj_onnx_dtype_arg(n, "dtype", rxj_onnx_emit(n, "x.dtype")));
}

/* The indices and the depth may be floats. */
static rxj_expr *one_hot(rxj_conversion *n) {
    rxj_expr *size =
        RXJ_EMIT(n, "astype(given, 'int64')", rxj_onnx_as_constant(n->m, rxj_onnx_arg(n, "depth")));
    rxj_exprs sizes = rxj_onnx_integers_in(n->m, size);
    if (sizes.count != 1)
        rxj_onnx_fail(n->m, "depth must be one number");
    return RXJ_EMIT(
        n, "one_hot(where(i < 0, i + size, i), take(values, 1), take(values, 0), size, axis)",
        rxj_onnx_emit(n, "astype(indices, 'int64')"), sizes.at[0]);
}

/* The row's formula is in terms of the angle. */
static rxj_expr *window(rxj_conversion *n) {
    rxj_expr *length = rxj_onnx_integer_arg(n, "size");
    rxj_expr *angle =
        RXJ_EMIT(n, "arange(0, length, 1, 'float64') * turn / (length if periodic else length - 1)",
                 length, rxj_float(n->c, RXJ_FLOAT64, 2 * M_PI));
    bool is_old_hamming = rxj_onnx_find_argument(n, "alpha") && n->opset < 29;
    rxj_expr *values =
        RXJ_EMIT(n, is_old_hamming ? "(25 - 21 * cos(angle)) / 46" : n->row->formula, angle);
    return RXJ_EMIT(n, "astype(values, type)", values,
                    rxj_onnx_dtype_arg(n, "output_datatype", NULL));
}

/* Triangles whose corners are evenly spaced in mels, and rounded down to the transform's bins. */
static rxj_expr *mel_weight_matrix(rxj_conversion *n) {
    static const char mels[] = "log1p(astype(hertz, 'float64') / 700)";
    rxj_expr *count = rxj_onnx_integer_arg(n, "num_mel_bins");
    rxj_expr *length = rxj_onnx_integer_arg(n, "dft_length");
    rxj_expr *low = RXJ_EMIT(n, mels, rxj_onnx_arg(n, "lower_edge_hertz"));
    rxj_expr *high = RXJ_EMIT(n, mels, rxj_onnx_arg(n, "upper_edge_hertz"));
    rxj_expr *corners[3];
    for (size_t i = 0; i < RXJ_COUNT(corners); i++)
        corners[i] =
            RXJ_EMIT(n,
                     "floor(700 * expm1(arange(i, i + bins, 1, 'float64') * ((high - low) / "
                     "(bins + 2)) + low) * (length + 1) / astype(sample_rate, 'float64'))",
                     rxj_onnx_size(n, i), count, high, low, length);
    rxj_expr *bin = RXJ_EMIT(n, "expand_dims(arange(0, length // 2 + 1, 1, 'float64'), 1)", length);
    rxj_expr *weights = RXJ_EMIT(n,
                                 "where(j == top, 1, maximum(where(j < top, (j - left) / (top - "
                                 "left), (right - j) / (right - top)), 0))",
                                 bin, corners[1], corners[0], corners[2]);
    return RXJ_EMIT(n, "astype(weights, type)", weights,
                    rxj_onnx_dtype_arg(n, "output_datatype", NULL));
}

/* The row's formula takes the dims, the seed and the dtype. */
static rxj_expr *draw(rxj_conversion *n) {
    rxj_expr *like = rxj_onnx_find_argument(n, "x") ? rxj_onnx_arg(n, "x") : NULL, *seed = NULL;
    rxj_exprs dims = like ? rxj_onnx_dims(n->m, like) : rxj_onnx_integers_arg(n, "shape");
    if (rxj_onnx_arg(n, "seed"))
        seed = rxj_int(n->c, (int64_t)rxj_float_to_bits(RXJ_FLOAT32, rxj_onnx_real_arg(n, "seed")));
    return RXJ_EMIT(n, n->row->formula, rxj_onnx_list(n, dims), seed,
                    rxj_onnx_dtype_arg(n, "dtype", like ? rxj_onnx_emit(n, "x.dtype") : NULL));
}

#define WINDOW "periodic=True output_datatype=1"
#define UNIFORM                                                                                    \
    "low=0.0 high=1.0 seed?", draw,                                                                \
        "random.uniform(dims, seed=mixed, dtype=type, low=low, high=high)"
#define NORMAL                                                                                     \
    "mean=0.0 scale=1.0 seed?", draw,                                                              \
        "random.normal(dims, seed=mixed, dtype=type, mean=mean, std=scale)"

rxj_onnx_row rxj_onnx_creation_rows[] = {
    {"Constant", "", "value? sparse_value? value_float? value_floats? value_int? value_ints?",
     constant},
    {"ConstantOfShape", "sizes", "value?", constant_of_shape},
    {"Range", "start limit delta", "stash_type=1", range},
    {"EyeLike", "x", "dtype? k=0", eye_like},
    {"OneHot", "indices depth values", "axis=-1", one_hot},
    {"HannWindow", "size", WINDOW, window, "0.5 - 0.5 * cos(angle)"},
    {"HammingWindow", "size", WINDOW " alpha=0.54 beta=0.46", window, "alpha - beta * cos(angle)"},
    {"BlackmanWindow", "size", WINDOW, window, "0.42 - 0.5 * cos(angle) + 0.08 * cos(2 * angle)"},
    {"MelWeightMatrix", "num_mel_bins dft_length sample_rate lower_edge_hertz upper_edge_hertz",
     "output_datatype=1", mel_weight_matrix},
    {"RandomUniform", "", "shape dtype=1 " UNIFORM},
    {"RandomUniformLike", "x", "dtype? " UNIFORM},
    {"RandomNormal", "", "shape dtype=1 " NORMAL},
    {"RandomNormalLike", "x", "dtype? " NORMAL},
    {"Bernoulli", "x", "dtype? seed?", draw,
     "astype(random.uniform(dims, 'float64', seed=mixed) < astype(x, 'float64'), type)"},
    {"Multinomial", "x", "dtype=6 sample_size=1 seed?", draw,
     "random.categorical(reshape(x, dims), sample_size, seed=mixed, dtype=type)"},
    {0},
};
