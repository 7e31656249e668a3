#include "ir/constant.h"

#include <math.h>

DLTensor *rxj_new_tensor(rxj_context *c, rxj_loc loc, DLDataType dtype, const int64_t *dims,
                         size_t rank) {
    DLTensor *tensor = RXJ_NEW(c, DLTensor, .device = {kDLCPU, 0}, .ndim = (int)rank,
                               .dtype = dtype, .shape = rxj_copy(c, dims, rank * sizeof *dims));
    int64_t bytes = rxj_tensor_bytes(tensor);
    if (bytes < 0 || !rxj_dtype_spell(dtype, RXJ_SPELLING_TVM))
        rxj_fail(c, loc, "a constant's shape or dtype is not supported");
    tensor->data = rxj_alloc(c, (size_t)bytes, 1);
    return tensor;
}

typedef struct float_format {
    int fraction_bits, bias;
    uint64_t sign, infinity;
} float_format;

static float_format format_of(DLDataType dtype) {
    int fraction = dtype.bits == 64 ? 52 : dtype.bits == 32 ? 23 : dtype.code == kDLFloat ? 10 : 7;
    uint64_t sign = UINT64_C(1) << (dtype.bits - 1), infinity = (sign - 1) >> fraction << fraction;
    return (float_format){fraction, (int)(infinity >> fraction) / 2, sign, infinity};
}

uint64_t rxj_float_to_bits(DLDataType dtype, double value) {
    float_format f = format_of(dtype);
    uint64_t sign = signbit(value) ? f.sign : 0;
    if (isnan(value))
        return f.infinity | UINT64_C(1) << (f.fraction_bits - 1);
    int exponent = value == 0 ? 1 - f.bias : (int)rxj_max(ilogb(value), 1 - f.bias);
    if (exponent > f.bias)
        return sign | f.infinity;
    /* The leading one, and a carry from rounding, add to the exponent's field. */
    uint64_t significand = (uint64_t)nearbyint(ldexp(fabs(value), f.fraction_bits - exponent));
    return sign | (((uint64_t)(exponent + f.bias - 1) << f.fraction_bits) + significand);
}

double rxj_float_from_bits(DLDataType dtype, uint64_t bits) {
    float_format f = format_of(dtype);
    uint64_t magnitude = bits & (f.sign - 1);
    int field = (int)rxj_max((int64_t)(magnitude >> f.fraction_bits), 1);
    uint64_t significand = magnitude - ((uint64_t)(field - 1) << f.fraction_bits);
    double value = magnitude < f.infinity
                       ? ldexp((double)significand, field - f.bias - f.fraction_bits)
                   : magnitude == f.infinity ? (double)INFINITY
                                             : (double)NAN;
    return bits & f.sign ? -value : value;
}

void rxj_set_element(DLTensor *tensor, size_t index, rxj_expr *number) {
    double real = number->kind == RXJ_INT ? (double)number->integer : number->real;
    uint64_t bits = 0;
    if (rxj_is_float(tensor->dtype))
        bits = rxj_float_to_bits(tensor->dtype, real);
    else if (rxj_is_bool(tensor->dtype))
        bits = real != 0;
    else if (number->kind == RXJ_INT)
        bits = (uint64_t)number->integer;
    else if (fabs(real) < 0x1p63)
        bits = (uint64_t)(int64_t)real;
    size_t width = (size_t)rxj_dtype_bytes(tensor->dtype);
    memcpy((char *)tensor->data + index * width, &bits, width);
}

rxj_expr *rxj_get_element(rxj_context *c, const DLTensor *tensor, size_t index) {
    uint64_t bits = 0;
    size_t width = (size_t)rxj_dtype_bytes(tensor->dtype);
    memcpy(&bits, (const char *)tensor->data + index * width, width);
    return rxj_is_float(tensor->dtype)
               ? rxj_float(c, tensor->dtype, rxj_float_from_bits(tensor->dtype, bits))
               : rxj_number(c, tensor->dtype, (int64_t)bits);
}

rxj_expr *rxj_constant(rxj_context *c, const DLTensor *tensor) {
    struct rxj_expr *e = rxj_node(c, RXJ_CONSTANT, RXJ_VOID, RXJ_NO_EXPRS);
    e->constant = tensor;
    return e;
}
