#include "runtime/ranks/combine.h"

#include <string.h>

/* Elements are combined this many at a time, on the stack. */
enum { CHUNK = 256 };

typedef union chunk {
    float floats[CHUNK];
    uint64_t words[CHUNK];
} chunk;

/* ---- 16-bit floats ---- */

typedef union single {
    uint32_t bits;
    float value;
} single;

/* Multiplying moves the exponent from one bias to the other, and makes a subnormal normal. */
static float from_float16(uint32_t half) {
    single s = {(half & 0x7fff) << 13};
    s.value *= 0x1p112F;
    s.bits |= ((half & 0x7c00) == 0x7c00 ? 0x7f800000U : 0) | (half & 0x8000) << 16;
    return s.value;
}

/* Drops `bits`, to the nearest and on a tie to the even. */
static uint32_t round_off(uint32_t value, int bits) {
    return (value + (1U << (bits - 1)) - 1 + (value >> bits & 1)) >> bits;
}

/* Adding 0.5 leaves a subnormal's digits, rounded, at the low end. */
static uint16_t to_float16(float value) {
    uint32_t sign = (single){.value = value}.bits >> 16 & 0x8000;
    single size = {(single){.value = value}.bits & 0x7fffffff}, half = {.value = 0.5F};
    uint32_t rest = size.bits > 0x7f800000  ? 0x7e00
                    : size.value >= 0x1p16F ? 0x7c00
                    : size.value < 0x1p-14F
                        ? (single){.value = size.value + half.value}.bits - half.bits
                        : round_off(size.bits - (112U << 23), 13);
    return (uint16_t)(sign | rest);
}

static uint16_t to_bfloat16(float value) {
    uint32_t bits = (single){.value = value}.bits;
    return (uint16_t)((bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : round_off(bits, 16));
}

/* `count` elements in their working type: where they are, or else in `room`. */
static const void *load(DLDataType dtype, const void *part, int64_t first, int count, chunk *room) {
    if (!rxj_is_narrow_float(dtype))
        return (const char *)part + first * rxj_dtype_bytes(dtype);
    const uint16_t *narrow = (const uint16_t *)part + first;
    for (int i = 0; i < count; i++)
        room->floats[i] = dtype.code == kDLFloat ? from_float16(narrow[i])
                                                 : (single){(uint32_t)narrow[i] << 16}.value;
    return room;
}

static void store(DLDataType dtype, void *out, int64_t first, int count, const chunk *total) {
    int64_t width = rxj_dtype_bytes(dtype);
    if (!rxj_is_narrow_float(dtype)) {
        memcpy((char *)out + first * width, total, (size_t)(count * width));
        return;
    }
    uint16_t *narrow = (uint16_t *)out + first;
    for (int i = 0; i < count; i++)
        narrow[i] = (dtype.code == kDLFloat ? to_float16 : to_bfloat16)(total->floats[i]);
}

/* ---- Each type's arithmetic ---- */

/* Without `terms`, it divides by `ranks`. */
typedef void combiner(rxj_reduction reduction, void *totals, const void *terms, int count,
                      int32_t ranks);

#define EACH(value)                                                                                \
    for (int i = 0; i < count; i++)                                                                \
    a[i] = (value)

/* NOLINTBEGIN(*-macro-parentheses,*-redundant-expression) */
#define COMBINER(type, wrapping, dividend)                                                         \
    static void combine_##type(rxj_reduction reduction, void *totals, const void *terms,           \
                               int count, int32_t ranks) {                                         \
        type *restrict a = totals;                                                                 \
        const type *restrict b = terms;                                                            \
        if (!b)                                                                                    \
            EACH((type)((dividend)a[i] / (dividend)ranks));                                        \
        else if (reduction == RXJ_REDUCE_PRODUCT)                                                  \
            EACH((type)((wrapping)a[i] * (wrapping)b[i]));                                         \
        else if (reduction == RXJ_REDUCE_MINIMUM)                                                  \
            EACH(a[i] < b[i] || a[i] != a[i] ? a[i] : b[i]);                                       \
        else if (reduction == RXJ_REDUCE_MAXIMUM)                                                  \
            EACH(a[i] > b[i] || a[i] != a[i] ? a[i] : b[i]);                                       \
        else                                                                                       \
            EACH((type)((wrapping)a[i] + (wrapping)b[i]));                                         \
    }

COMBINER(float, float, float)
COMBINER(double, double, double)
COMBINER(int8_t, uint32_t, int32_t)
COMBINER(int16_t, uint32_t, int32_t)
COMBINER(int32_t, uint32_t, int32_t)
COMBINER(int64_t, uint64_t, int64_t)
COMBINER(uint8_t, uint32_t, uint32_t)
COMBINER(uint16_t, uint32_t, uint32_t)
COMBINER(uint32_t, uint32_t, uint32_t)
COMBINER(uint64_t, uint64_t, uint64_t)
/* NOLINTEND(*-macro-parentheses,*-redundant-expression) */

static combiner *combiner_for(DLDataType dtype) {
    bool is_signed = dtype.code == kDLInt;
    if (dtype.code == kDLFloat || dtype.code == kDLBfloat)
        return dtype.bits == 64 ? combine_double : combine_float;
    switch (dtype.bits) {
    case 8: return is_signed ? combine_int8_t : combine_uint8_t;
    case 16: return is_signed ? combine_int16_t : combine_uint16_t;
    case 32: return is_signed ? combine_int32_t : combine_uint32_t;
    default: return is_signed ? combine_int64_t : combine_uint64_t;
    }
}

void rxj_reduce_parts(const rxj_combination *what, void *out) {
    combiner *combine = combiner_for(what->from);
    size_t width =
        rxj_is_narrow_float(what->from) ? sizeof(float) : (size_t)rxj_dtype_bytes(what->from);
    chunk total, room;
    for (int64_t first = 0; first < what->count; first += CHUNK) {
        int count = (int)rxj_min(CHUNK, what->count - first);
        memcpy(&total, load(what->from, what->parts[0], first, count, &room),
               (size_t)count * width);
        for (int32_t i = 1; i < what->part_count; i++)
            combine(what->reduction, &total, load(what->from, what->parts[i], first, count, &room),
                    count, what->ranks);
        if (what->reduction == RXJ_REDUCE_MEAN)
            combine(what->reduction, &total, NULL, count, what->ranks);
        store(what->to, out, first, count, &total);
    }
}
