/* Matrices that are stored as blocks of small integers, as ONNX Runtime's MatMulNBits has them:
 *
 *   matrix[row, block * size + i] = (code i of weight[row, block] - zero[row, block]) * scale[...]
 *
 * A byte holds 8 / bits codes, from its lowest bits up. */
#include "ops/define/define.h"
#include "ops/families.h"

typedef struct blocks {
    rxj_buffer *codes, *scales, *zero_points;
    rxj_expr *bits, *per_byte, *size;
} blocks;

static blocks read_blocks(rxj_definition *d) {
    blocks m = {rxj_ranked_arg(d, "weight", 3), rxj_float_arg(d, "scales"),
                rxj_optional_tensor_arg(d, "zero_points")};
    int64_t bits = rxj_constant_arg(d, "bits");
    if (bits != 2 && bits != 4 && bits != 8)
        rxj_reject(d, "bits must be 2, 4 or 8");
    rxj_expr *bytes = m.codes->shape.at[2];
    if (!rxj_dtype_equal(m.codes->dtype, RXJ_UINT8) || bytes->kind != RXJ_INT || !bytes->integer)
        rxj_reject(d, "weight must be uint8, with a constant number of bytes in each block");
    rxj_exprs shape = rxj_list_part(d, m.codes->shape, 0, 2);
    m.scales = rxj_conform(d, m.scales, shape);
    m.zero_points = m.zero_points ? rxj_conform(d, m.zero_points, shape) : NULL;
    m.bits = rxj_number(d->c, RXJ_INT32, bits);
    m.per_byte = rxj_int(d->c, 8 / bits);
    m.size = rxj_mul(d->c, bytes, m.per_byte);
    return m;
}

/* Element `i` of a block. */
static rxj_expr *decode(rxj_definition *d, const blocks *m, rxj_expr *row, rxj_expr *block,
                        rxj_expr *i) {
    rxj_context *c = d->c;
    rxj_exprs at = RXJ_EXPRS(row, block);
    rxj_expr *byte =
        rxj_load(c, m->codes, RXJ_EXPRS(row, block, RXJ_INDEX(d, "i // n", i, m->per_byte)));
    rxj_expr *code = rxj_cast(c, RXJ_INT32, byte), *scale = rxj_fetch(d, m->scales, at);
    int64_t levels = (int64_t)1 << m->bits->integer;
    if (m->per_byte->integer > 1)
        code = RXJ_FORMULA(d, "bitwise_and(shift_right(byte, int32(i % n) * bits), mask)", code, i,
                           m->per_byte, m->bits, rxj_number(c, RXJ_INT32, levels - 1));
    rxj_expr *zero =
        m->zero_points ? rxj_fetch(d, m->zero_points, at) : rxj_number(c, RXJ_INT32, levels / 2);
    return rxj_mul(c, rxj_cast(c, scale->dtype, rxj_sub(c, code, zero)), scale);
}

/* The last block may reach past the end of a row. */
static void ensure_row_length(rxj_definition *d, const blocks *m, rxj_expr *length) {
    rxj_expr *count = m->codes->shape.at[1];
    rxj_ensure(d,
               RXJ_FORMULA(d, "n >= 0 and (n + size - 1) // size == count", length, m->size, count),
               "rows of {} elements do not take {} blocks", RXJ_EXPRS(length, count));
}

static rxj_buffer *linear(rxj_definition *d) {
    rxj_context *c = d->c;
    blocks m = read_blocks(d);
    rxj_buffer *x = rxj_float_arg(d, "data"), *bias = rxj_optional_tensor_arg(d, "bias");
    if (!x->shape.count)
        rxj_reject(d, "data cannot be a scalar");
    size_t last = x->shape.count - 1;
    ensure_row_length(d, &m, x->shape.at[last]);
    rxj_expr *depth = RXJ_INDEX(d, "count * size", m.codes->shape.at[1], m.size);
    if (!rxj_prove_equal(c, depth, x->shape.at[last]))
        x = rxj_padded(d, x, rxj_list_repeat(d, rxj_int(c, 0), last + 1),
                       rxj_list_with(d, x->shape, last, depth), rxj_int(c, 0));
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, x->shape, last, m.codes->shape.at[0]));
    rxj_expr *block = rxj_axis_over(d, m.codes->shape.at[1]), *i = rxj_axis_over(d, m.size);
    rxj_expr *k = RXJ_INDEX(d, "block * size + i", block, m.size, i);
    rxj_expr *term = rxj_mul(c, rxj_fetch(d, x, rxj_list_with(d, at, last, k)),
                             decode(d, &m, at.at[last], block, i));
    rxj_buffer *product = rxj_reduce(d, RXJ_BY_SUM, at, RXJ_EXPRS(block, i), term);
    if (rxj_flag_arg(d, "quantize_data"))
        rxj_mark_kernel(d, RXJ_QUANTIZE_ATTR);
    if (!bias)
        return rxj_converted(d, product, x->dtype);
    rxj_ensure_broadcasts(d, bias, product->shape);
    return rxj_compute_as(d, x->dtype, at,
                          rxj_add(c, rxj_fetch(d, product, at), rxj_fetch_broadcast(d, bias, at)));
}

static rxj_buffer *embedding(rxj_definition *d) {
    rxj_context *c = d->c;
    blocks m = read_blocks(d);
    rxj_buffer *indices = rxj_index_arg(d, "indices");
    rxj_expr *length = rxj_arg(d, "length")
                           ? rxj_integer_arg(d, "length")
                           : RXJ_INDEX(d, "count * size", m.codes->shape.at[1], m.size);
    ensure_row_length(d, &m, length);
    DLDataType dtype = rxj_dtype_arg(d, "out_dtype", RXJ_FLOAT32);
    if (!rxj_is_float(dtype))
        rxj_reject(d, "out_dtype must be a float");
    rxj_exprs at = rxj_axes_over(d, indices->shape);
    rxj_expr *row = rxj_cast(c, RXJ_INT64, rxj_load(c, indices, at)), *k = rxj_axis_over(d, length);
    rxj_expr *element = decode(d, &m, row, RXJ_INDEX(d, "k // size", k, m.size),
                               RXJ_INDEX(d, "k % size", k, m.size));
    return rxj_compute_as(d, dtype, rxj_list_join(d, at, RXJ_EXPRS(k)), element);
}

rxj_operator_row rxj_quantized_rows[] = {
    {"nn.quantized_linear",
     "data weight scales zero_points=None bias=None bits=4 quantize_data=False", linear,
     .traits = RXJ_EXTENSION},
    {"nn.quantized_embedding",
     "indices weight scales zero_points=None bits=4 length=None out_dtype=float32", embedding,
     .traits = RXJ_EXTENSION},
    {0},
};
