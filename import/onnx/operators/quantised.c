/* Integers that stand for (integer - zero point) * scale. */
#include "import/onnx/operators/quantised.h"

#include "import/onnx/families.h"
#include "import/onnx/operators/windows.h"

rxj_expr *rxj_onnx_by_block(rxj_conversion *n, rxj_expr *tensor, size_t axis, rxj_expr *block,
                            rxj_expr *length) {
    rxj_exprs counts = RXJ_EXPRS(RXJ_EMIT(n, "t.shape[along]", tensor, rxj_onnx_size(n, axis)),
                                 rxj_simplify_index(n->c, rxj_ceil_div(n->c, length, block)));
    rxj_onnx_ensure(n, rxj_formula(n->d, "a == b", counts), "there are {} blocks, but must be {}",
                    counts);
    return RXJ_EMIT(n,
                    "strided_slice(repeat(t, block, along), along, 0, length, assume_inbound=True)",
                    tensor, block, rxj_onnx_size(n, axis), length);
}

int rxj_onnx_bits_of(rxj_conversion *n, rxj_expr *tensor) {
    rxj_onnx_element *narrow = rxj_get(&n->m->narrow, tensor);
    return narrow ? narrow->narrow_bits : rxj_onnx_dtype(n->m, tensor).bits;
}

/* A scale or a zero point, ready to broadcast: one number, or one for each position along `axis`
 * of a tensor of `rank`. NULL stays NULL, and what has more dimensions stays as it is. */
static rxj_expr *along(rxj_conversion *n, const char *name, int64_t axis, size_t rank) {
    rxj_expr *given = rxj_onnx_arg(n, name);
    rxj_exprs dims = given ? rxj_onnx_dims(n->m, given) : RXJ_NO_EXPRS;
    if (dims.count != 1)
        return given;
    if (rxj_is_int(dims.at[0], 1))
        return RXJ_EMIT(n, "reshape(t, [])", given);
    size_t own = (size_t)rxj_onnx_axes_in(n, RXJ_EXPRS(rxj_int(n->c, axis)), rank).at[0]->integer;
    return RXJ_EMIT(n, "reshape(t, [t.shape, units])", given,
                    rxj_onnx_list(n, rxj_list_repeat(n->d, rxj_int(n->c, 1), rank - 1 - own)));
}

/* The same by the node's axis and block_size, for the input x. */
static rxj_expr *parameter(rxj_conversion *n, const char *name) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    int64_t block = rxj_onnx_bounded_arg(n, "block_size", 0, INT32_MAX);
    if (!block || !rxj_onnx_arg(n, name))
        return along(n, name, rxj_onnx_constant_arg(n, "axis"), dims.count);
    size_t axis = rxj_onnx_axis_arg(n, "axis", dims.count);
    return rxj_onnx_by_block(n, rxj_onnx_arg(n, name), axis, rxj_int(n->c, block), dims.at[axis]);
}

/* Rounds `real`, adds `zero`, which may be NULL, and saturates. */
static rxj_expr *saturated(rxj_conversion *n, rxj_expr *real, rxj_expr *zero, DLDataType dtype,
                           int bits) {
    if (!rxj_is_integer(dtype) || bits > 16)
        rxj_onnx_fail(n->m, "quantising to %s is not supported", rxj_dtype_name(dtype));
    int64_t least = dtype.code == kDLInt ? -(1 << (bits - 1)) : 0;
    return RXJ_EMIT(n, "astype(clip(round(real) + like(zero, real), least, most), type)",
                    RXJ_EMIT(n, "wide(real)", real), zero, rxj_int(n->c, least),
                    rxj_int(n->c, least + (1 << bits) - 1),
                    rxj_onnx_text(n, rxj_dtype_name(dtype)));
}

static rxj_expr *quantize(rxj_conversion *n) {
    rxj_expr *zero = rxj_onnx_arg(n, "zero_point");
    int64_t code = rxj_onnx_constant_arg(n, "output_dtype");
    rxj_onnx_element *element = code   ? rxj_onnx_element_of(n->m, code, true)
                                : zero ? rxj_get(&n->m->narrow, zero)
                                       : NULL;
    DLDataType dtype = element ? element->dtype : zero ? rxj_onnx_dtype(n->m, zero) : RXJ_UINT8;
    rxj_expr *precision =
        rxj_onnx_dtype_arg(n, "precision",
                           rxj_is_float(rxj_onnx_dtype(n->m, rxj_onnx_arg(n, "scale")))
                               ? rxj_onnx_emit(n, "scale.dtype")
                               : rxj_onnx_text(n, "float64"));
    rxj_expr *real = RXJ_EMIT(n, "broadcast_to(astype(x, type) / astype(step, type), x.shape)",
                              precision, parameter(n, "scale"));
    bool is_narrow = element && element->narrow_bits;
    rxj_expr *y = saturated(n, real, parameter(n, "zero_point"), dtype,
                            is_narrow ? element->narrow_bits : dtype.bits);
    rxj_put(n->c, &n->m->narrow, y, is_narrow ? element : NULL);
    return y;
}

/* In the narrowest type that holds the difference. */
static rxj_expr *centred(rxj_conversion *n, rxj_expr *tensor, rxj_expr *zero) {
    DLDataType dtype = rxj_onnx_dtype(n->m, tensor);
    if (!rxj_is_integer(dtype))
        rxj_onnx_fail(n->m, "a quantised tensor must have integers");
    return RXJ_EMIT(n, "astype(t, type) - astype(zero, type) if zero else t", tensor,
                    rxj_onnx_text(n, dtype.bits == 8    ? "int16"
                                     : dtype.bits == 16 ? "int32"
                                                        : "int64"),
                    zero);
}

static rxj_expr *dequantize(rxj_conversion *n) {
    rxj_expr *steps = centred(n, rxj_onnx_arg(n, "x"), parameter(n, "zero_point"));
    return RXJ_EMIT(n, "astype(broadcast_to(like(steps, wide(step)) * wide(step), x.shape), type)",
                    steps, parameter(n, "scale"),
                    rxj_onnx_dtype_arg(n, "output_dtype", rxj_onnx_emit(n, "scale.dtype")));
}

/* The integers, the scale and the zero point for the range of `real` and 0. */
static rxj_expr *quantize_to_range(rxj_conversion *n, rxj_expr *real) {
    rxj_expr *low = RXJ_EMIT(n, "minimum(min(real), 0)", real);
    rxj_expr *span = RXJ_EMIT(n, "maximum(max(real), 0) - low", real, low);
    rxj_expr *step = RXJ_EMIT(n, "where(span == 0, 1, span / 255)", span);
    rxj_expr *zero = saturated(n, RXJ_EMIT(n, "-low / step", low, step), NULL, RXJ_UINT8, 8);
    return RXJ_OUTPUTS(n, saturated(n, RXJ_EMIT(n, "real / step", real, step), zero, RXJ_UINT8, 8),
                       step, zero);
}

static rxj_expr *quantize_dynamically(rxj_conversion *n) {
    return quantize_to_range(n, rxj_onnx_arg(n, "x"));
}

/* ---- Products. A parameter of the first factor may be by row, and of the second by column. ----
 */

static rxj_expr *by_row(rxj_conversion *n, const char *name) {
    return along(n, name, 0, 2);
}

static rxj_expr *by_column(rxj_conversion *n, const char *name) {
    return along(n, name, 0, 1);
}

static rxj_expr *times_b(rxj_conversion *n, rxj_expr *left, rxj_expr *zero) {
    return RXJ_EMIT(n, "matmul(left, right, 'int32')", centred(n, left, zero),
                    centred(n, rxj_onnx_arg(n, "b"), by_column(n, "b_zero_point")));
}

static rxj_expr *integer_matmul(rxj_conversion *n) {
    return times_b(n, rxj_onnx_arg(n, "a"), by_row(n, "a_zero_point"));
}

static rxj_expr *as_reals(rxj_conversion *n, rxj_expr *sums, rxj_expr *left_scale) {
    return RXJ_EMIT(n, "like(astype(sums, 'float32') * (wide(s) * wide(t)) + wide(bias), b_scale)",
                    sums, left_scale, by_column(n, "b_scale"));
}

static rxj_expr *matmul_to_floats(rxj_conversion *n) {
    return as_reals(n, integer_matmul(n), by_row(n, "a_scale"));
}

static rxj_expr *dynamic_matmul(rxj_conversion *n) {
    rxj_exprs a = quantize_to_range(n, rxj_onnx_arg(n, "a"))->args;
    return as_reals(n, times_b(n, a.at[0], a.at[2]), a.at[1]);
}

static rxj_expr *requantized(rxj_conversion *n, rxj_expr *sums, rxj_expr *left_scale,
                             rxj_expr *right_scale) {
    rxj_expr *zero = rxj_onnx_arg(n, "y_zero_point");
    DLDataType dtype = rxj_onnx_dtype(n->m, zero);
    return saturated(n,
                     RXJ_EMIT(n, "astype(sums, 'float32') * (wide(s) * wide(t) / wide(y_scale))",
                              sums, left_scale, right_scale),
                     zero, dtype, dtype.bits);
}

static rxj_expr *linear_matmul(rxj_conversion *n) {
    return requantized(n, integer_matmul(n), by_row(n, "a_scale"), by_column(n, "b_scale"));
}

/* Padding is with the zero point. The weights' parameters may be by filter. */
static rxj_expr *integer_convolution(rxj_conversion *n) {
    size_t rank = rxj_onnx_shape_of(n, "w").count;
    rxj_expr *data = centred(n, rxj_onnx_arg(n, "x"), along(n, "x_zero_point", 1, rank));
    rxj_expr *filters = centred(n, rxj_onnx_arg(n, "w"), along(n, "w_zero_point", 0, rank));
    return rxj_onnx_convolve(n, data, filters,
                             rxj_onnx_find_argument(n, "bias") ? rxj_onnx_arg(n, "bias") : NULL,
                             rxj_onnx_text(n, "int32"));
}

static rxj_expr *linear_convolution(rxj_conversion *n) {
    return requantized(n, integer_convolution(n), rxj_onnx_arg(n, "x_scale"),
                       along(n, "w_scale", 1, rxj_onnx_shape_of(n, "w").count));
}

#define LINEAR "x scale zero_point?", "axis=1 block_size=0 output_dtype=0"

rxj_onnx_row rxj_onnx_quantised_rows[] = {
    {"QuantizeLinear", LINEAR " precision=0", quantize, .ignored = "saturate"},
    {"DequantizeLinear", LINEAR, dequantize},
    {"DynamicQuantizeLinear", "x", .convert = quantize_dynamically},
    {"MatMulInteger", "a b a_zero_point? b_zero_point?", .convert = integer_matmul},
    {"QLinearMatMul", "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point",
     .convert = linear_matmul},
    {"ConvInteger", "x w x_zero_point? w_zero_point?", RXJ_ONNX_WINDOW " group=1",
     integer_convolution},
    {"QLinearConv", "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point bias?",
     RXJ_ONNX_WINDOW " group=1", linear_convolution},
    {"com.microsoft.QuantizeLinear", LINEAR " precision=0", quantize},
    {"com.microsoft.DequantizeLinear", LINEAR, dequantize},
    {"com.microsoft.DynamicQuantizeMatMul", "a b b_scale b_zero_point? bias?",
     .convert = dynamic_matmul},
    {"com.microsoft.MatMulIntegerToFloat", "a b a_scale b_scale a_zero_point? b_zero_point? bias?",
     .convert = matmul_to_floats},
    {0},
};
