#include "elements.h"

#include <inttypes.h>
#include <math.h>

/* A float16 has a sign, 5 bits of exponent and 10 of fraction. Its least step is 2^-24. */
enum { HALF_SIGN = 0x8000, HALF_FRACTION_BITS = 10, HALF_ONE = 1 << 10, HALF_LEAST_POWER = -24 };

/* A bfloat16 is the upper half of a float32. */
typedef union float_bits {
    float real;
    uint32_t bits;
} float_bits;

static double from_half(uint16_t bits) {
    int exponent = (bits & ~HALF_SIGN) >> HALF_FRACTION_BITS, fraction = bits % HALF_ONE;
    double size = ldexp(fraction, HALF_LEAST_POWER);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    else if (exponent > 0)
        size = ldexp(HALF_ONE + fraction, HALF_LEAST_POWER + exponent - 1);
    return bits & HALF_SIGN ? -size : size;
}

static uint16_t to_half(double value) {
    double steps = ldexp(fabs(value), -HALF_LEAST_POWER);
    int shift = steps < (double)HALF_ONE ? 0 : ilogb(steps) - HALF_FRACTION_BITS;
    /* A normal number's leading one carries into the exponent. */
    int size = (shift << HALF_FRACTION_BITS) + (int)ldexp(steps, -shift);
    return (uint16_t)(value < 0 ? HALF_SIGN | size : size);
}

bool is_real(DLDataType dtype) {
    return dtype.code == kDLFloat || dtype.code == kDLBfloat;
}

size_t element_count(const DLTensor *tensor) {
    size_t count = 1;
    for (int i = 0; i < tensor->ndim; i++)
        count *= (size_t)tensor->shape[i];
    return count;
}

void *element_at(const DLTensor *tensor, size_t index) {
    return (char *)tensor->data + tensor->byte_offset + index * (tensor->dtype.bits / 8U);
}

int64_t load_integer(const DLTensor *tensor, size_t index) {
    const void *at = element_at(tensor, index);
    bool is_signed = tensor->dtype.code == kDLInt;
    switch (tensor->dtype.bits) {
    case 8: return is_signed ? (int64_t)*(const int8_t *)at : *(const uint8_t *)at;
    case 16: return is_signed ? (int64_t)*(const int16_t *)at : *(const uint16_t *)at;
    case 32: return is_signed ? (int64_t)*(const int32_t *)at : *(const uint32_t *)at;
    default: return *(const int64_t *)at;
    }
}

double load_real(const DLTensor *tensor, size_t index) {
    if (tensor->dtype.code == kDLUInt)
        return (double)(uint64_t)load_integer(tensor, index);
    if (!is_real(tensor->dtype))
        return (double)load_integer(tensor, index);
    const void *at = element_at(tensor, index);
    if (tensor->dtype.code == kDLBfloat)
        return (float_bits){.bits = (uint32_t)*(const uint16_t *)at << 16}.real;
    switch (tensor->dtype.bits) {
    case 16: return from_half(*(const uint16_t *)at);
    case 32: return *(const float *)at;
    default: return *(const double *)at;
    }
}

void store_integer(const DLTensor *tensor, size_t index, int64_t value) {
    void *at = element_at(tensor, index);
    switch (tensor->dtype.bits) {
    case 8: *(uint8_t *)at = (uint8_t)value; break;
    case 16: *(uint16_t *)at = (uint16_t)value; break;
    case 32: *(uint32_t *)at = (uint32_t)value; break;
    default: *(int64_t *)at = value;
    }
}

void store_real(const DLTensor *tensor, size_t index, double value) {
    void *at = element_at(tensor, index);
    if (tensor->dtype.code == kDLBfloat)
        *(uint16_t *)at = (uint16_t)((float_bits){.real = (float)value}.bits >> 16);
    else if (tensor->dtype.bits == 16)
        *(uint16_t *)at = to_half(value);
    else if (tensor->dtype.bits == 32)
        *(float *)at = (float)value;
    else
        *(double *)at = value;
}

void print_element(const DLTensor *tensor, size_t index) {
    switch (tensor->dtype.code) {
    case RXJ_DL_BOOL: fputs(load_integer(tensor, index) ? "true" : "false", stdout); break;
    case kDLInt: printf("%" PRId64, load_integer(tensor, index)); break;
    case kDLUInt: printf("%" PRIu64, (uint64_t)load_integer(tensor, index)); break;
    default: printf("%g", load_real(tensor, index));
    }
}

void print_tensor_type(FILE *stream, const DLTensor *tensor) {
    fprintf(stream, "%s (", rxj_dtype_name(tensor->dtype));
    for (int i = 0; i < tensor->ndim; i++)
        fprintf(stream, "%s%" PRId64, i ? ", " : "", tensor->shape[i]);
    fputs(tensor->ndim == 1 ? ",)" : ")", stream);
}
