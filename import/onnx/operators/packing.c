/* Several small integers in a word. The first is in the lowest bits. */
#include "import/onnx/families.h"
#include "import/onnx/operators/quantised.h"

static int64_t bits_arg(rxj_conversion *n) {
    int64_t bits = rxj_onnx_bounded_arg(n, "bits", 2, 8);
    if (8 % bits)
        rxj_onnx_fail(n->m, "bits is %lld, but must be 2, 4 or 8", (long long)bits);
    return bits;
}

/* The first `length` integers in each row of bytes, or all of them for NULL. */
static rxj_expr *unpacked(rxj_conversion *n, rxj_expr *bytes, rxj_expr *length) {
    if (!rxj_dtype_equal(rxj_onnx_dtype(n->m, bytes), RXJ_UINT8))
        rxj_onnx_fail(n->m, "packed integers must be in a tensor of uint8");
    rxj_expr *all = bytes;
    if (bits_arg(n) < 8) {
        rxj_expr *places =
            rxj_write_operator(&n->m->writer, "places", "arange",
                               rxj_onnx_emit(n, "[0, 8, bits, 'uint8']")->args, NULL);
        all = RXJ_EMIT(n,
                       "reshape((expand_dims(t, -1) >> places) & ((1 << bits) - 1), "
                       "[t.shape[:-1], t.shape[-1] * 8 // bits])",
                       bytes, places);
    }
    return RXJ_EMIT(n, "strided_slice(t, -1, 0, size, assume_inbound=True) if size else t", all,
                    length);
}

/* A zero point is packed as the weights are, or is a float. An accuracy_level of 4 allows the other
 * factor to be rounded to 8 bits, and the others allow nothing that we would use. */
static rxj_expr *matmul_of_bits(rxj_conversion *n) {
    rxj_expr *block = rxj_int(n->c, rxj_onnx_bounded_arg(n, "block_size", 8, INT32_MAX));
    rxj_expr *depth = rxj_int(n->c, rxj_onnx_bounded_arg(n, "K", 1, INT32_MAX));
    rxj_exprs lengths = RXJ_EXPRS(rxj_onnx_emit(n, "a.shape[-1]"), depth);
    rxj_onnx_ensure(n, rxj_formula(n->d, "a == b", lengths),
                    "the rows have {} elements, but K is {}", lengths);
    rxj_onnx_bounded_arg(n, "N", 1, INT32_MAX);
    bits_arg(n);
    rxj_expr *blocks = rxj_ceil_div(n->c, depth, block);
    rxj_expr *zero = rxj_onnx_emit(n, "reshape(zero_points, [N, -1])");
    if (zero && !rxj_is_float(rxj_onnx_dtype(n->m, zero)))
        zero = unpacked(n, zero, blocks);
    return RXJ_EMIT(n,
                    "nn.quantized_linear(a, reshape(b, [N, blocks, block_size * bits // 8]), "
                    "reshape(scales, [N, blocks]), zero, bias, bits, accuracy_level == 4)",
                    blocks, zero);
}

/* A scale or a zero point for each of the elements that `at` gathers. */
static rxj_expr *gathered_blocks(rxj_conversion *n, rxj_expr *tensor, rxj_exprs dims,
                                 rxj_expr *at) {
    size_t blocked = rxj_onnx_axis_arg(n, "quantize_axis", dims.count);
    rxj_expr *block = rxj_int(n->c, rxj_onnx_bounded_arg(n, "block_size", 1, INT32_MAX));
    tensor = rxj_onnx_by_block(n, tensor, blocked, block, dims.at[blocked]);
    return RXJ_EMIT(n, "astype(take(t, at, gather_axis, 'signed'), 'float32')", tensor, at);
}

/* Bytes hold unsigned integers, packed along the last axis. An index out of range gives zeros. */
static rxj_expr *gather_blocks(rxj_conversion *n) {
    rxj_expr *codes = rxj_onnx_arg(n, "x"), *zero = rxj_onnx_arg(n, "zero_points");
    bool has_bytes = rxj_onnx_bits_of(n, codes) == 8;
    codes = has_bytes ? unpacked(n, codes, NULL) : codes;
    zero = has_bytes && zero ? unpacked(n, zero, rxj_onnx_emit(n, "scales.shape[-1]")) : zero;
    rxj_exprs dims = rxj_onnx_dims(n->m, codes);
    size_t axis = rxj_onnx_axis_arg(n, "gather_axis", dims.count);
    rxj_expr *fits = RXJ_EMIT(n, "indices >= -size and indices < size", dims.at[axis]);
    rxj_expr *at = RXJ_EMIT(n, "where(fits, indices, 0)", fits);
    zero = zero ? gathered_blocks(n, zero, dims, at)
                : rxj_int(n->c, has_bytes ? 1 << (bits_arg(n) - 1) : 0);
    rxj_exprs units = rxj_list_repeat(n->d, rxj_int(n->c, 1), dims.count - 1 - axis);
    return RXJ_EMIT(n,
                    "like(where(reshape(fits, [fits.shape, units]), (astype(take(codes, at, "
                    "gather_axis, 'signed'), 'float32') - zero) * steps, 0), scales)",
                    fits, rxj_onnx_list(n, units), codes, at, zero,
                    gathered_blocks(n, rxj_onnx_arg(n, "scales"), dims, at));
}

/* ---- Pack and Unpack. A group of digits is one number, and those lie in a stream of bits. ---- */

typedef struct digits {
    rxj_expr *radix, *each; /* how many make a group */
    rxj_expr *width;        /* of a group, in bits */
} digits;

static digits read_digits(rxj_conversion *n) {
    bool is_binary = rxj_onnx_arg(n, "bits");
    int64_t radix = is_binary ? 1 << rxj_onnx_bounded_arg(n, "bits", 1, 8)
                              : rxj_onnx_bounded_arg(n, "radix", 2, 256);
    int64_t each = is_binary ? 1 : rxj_onnx_bounded_arg(n, "group_size", 1, 62), range = 1;
    for (int64_t i = 0; i < each; i++)
        if (__builtin_mul_overflow(range, radix, &range))
            rxj_onnx_fail(n->m, "a group does not fit 63 bits");
    return (digits){rxj_int(n->c, radix), rxj_int(n->c, each),
                    rxj_int(n->c, 64 - __builtin_clzll((uint64_t)range - 1))};
}

/* Along the last axis: each `each` digits as a number, with zeros for those that are missing. */
static rxj_expr *numbers_of(rxj_conversion *n, rxj_expr *tensor, rxj_expr *radix, rxj_expr *each) {
    rxj_expr *count = RXJ_EMIT(n, "(t.shape[-1] + each - 1) // each", tensor, each);
    rxj_exprs zeros =
        rxj_list_repeat(n->d, rxj_int(n->c, 0), 2 * rxj_onnx_dims(n->m, tensor).count - 1);
    return RXJ_EMIT(n,
                    "sum(reshape(nn.pad(t, [zeros, groups * each - t.shape[-1]]), [t.shape[:-1], "
                    "groups, each]) * base ** arange(each), -1)",
                    tensor, rxj_onnx_list(n, zeros), count, each, radix);
}

static rxj_expr *digits_of(rxj_conversion *n, rxj_expr *tensor, rxj_expr *radix, rxj_expr *each) {
    return RXJ_EMIT(n,
                    "reshape(expand_dims(t, -1) // base ** arange(each) % base, "
                    "[t.shape[:-1], t.shape[-1] * each])",
                    tensor, radix, each);
}

/* Swaps the node's axis with the last, which is its own inverse. */
static rxj_expr *swapped(rxj_conversion *n, rxj_expr *tensor, rxj_expr *dtype) {
    size_t rank = rxj_onnx_dims(n->m, tensor).count, axis = rxj_onnx_axis_arg(n, "axis", rank);
    rxj_exprs order = rxj_onnx_axis_range(n, 0, rank);
    order.at[axis] = RXJ_LAST(order);
    RXJ_LAST(order) = rxj_onnx_size(n, axis);
    return RXJ_EMIT(n, "astype(permute_dims(t, order), type)", tensor, rxj_onnx_list(n, order),
                    dtype);
}

static rxj_expr *word_bits(rxj_conversion *n, const char *dtype) {
    if (!rxj_is_one_of(dtype, "uint8 uint32"))
        rxj_onnx_fail(n->m, "a word is a uint8 or a uint32, not a %s", dtype);
    return rxj_int(n->c, rxj_is(dtype, "uint8") ? 8 : 32);
}

static rxj_expr *pack(rxj_conversion *n) {
    digits g = read_digits(n);
    rxj_expr *two = rxj_int(n->c, 2), *dtype = rxj_onnx_dtype_arg(n, "output_type", NULL);
    rxj_expr *codes = swapped(n, rxj_onnx_arg(n, "x"), rxj_onnx_text(n, "int64"));
    rxj_expr *stream = digits_of(n, numbers_of(n, codes, g.radix, g.each), two, g.width);
    return swapped(n, numbers_of(n, stream, two, word_bits(n, dtype->text)), dtype);
}

static rxj_expr *unpack(rxj_conversion *n) {
    digits g = read_digits(n);
    rxj_expr *two = rxj_int(n->c, 2), *length = rxj_onnx_integer_arg(n, "length");
    rxj_expr *words = swapped(n, rxj_onnx_arg(n, "x"), rxj_onnx_text(n, "int64"));
    rxj_expr *stream = digits_of(n, words, two, word_bits(n, rxj_onnx_emit(n, "x.dtype")->text));
    rxj_expr *codes = digits_of(n, numbers_of(n, stream, two, g.width), g.radix, g.each);
    return swapped(
        n, RXJ_EMIT(n, "strided_slice(t, -1, 0, wanted, assume_inbound=True)", codes, length),
        rxj_onnx_text(n, "uint8"));
}

#define DIGITS "axis=-1 bits? radix? group_size?"

rxj_onnx_row rxj_onnx_packing_rows[] = {
    {"Pack", "x", DIGITS " output_type=2", pack},
    {"Unpack", "x length", DIGITS, unpack},
    {"com.microsoft.MatMulNBits", "a b scales zero_points? g_idx? bias?",
     "K N block_size bits=4 weight_prepacked=0 accuracy_level=0", matmul_of_bits},
    {"com.microsoft.GatherBlockQuantized", "x indices scales zero_points?",
     "gather_axis=0 quantize_axis=1 block_size=128 bits=4", gather_blocks},
    {0},
};
