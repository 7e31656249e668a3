/* The formula is written out for each lane, which makes its shifts and choices constant. So any
 * packing is served in which neighbours share their words. */
#include "schedule/gpu/unpack.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/gpu/costs.h"
#include "schedule/gpu/indices.h"

enum {
    MAX_RUNS = 4,
    WORD_BITS = 32,
    MANTISSA_BITS = 23,
    EXPONENT_BIAS = 127,
    MAX_CODE_BITS = 8,
    MAX_SMALL = 1 << 16, /* of a code or a zero point */
};

/* ---- Runs ---- */

/* The elements from `low` to `high` past `anchor`. */
typedef struct span {
    rxj_expr *anchor;
    int64_t low, high;
    rxj_packed_run run;
} span;

typedef struct unpacker {
    rxj_context *c;
    RXJ_VEC(span) spans;
} unpacker;

/* The one that `load` is a constant `*offset` into, or NULL. */
static span *span_of(const unpacker *u, rxj_expr *load, int64_t *offset) {
    for (size_t i = 0; i < u->spans.count; i++) {
        span *s = &u->spans.at[i];
        if (s->anchor->buffer != load->buffer)
            continue;
        rxj_expr *distance =
            rxj_simplify_index(u->c, rxj_sub(u->c, load->args.at[0], s->anchor->args.at[0]));
        if (distance->kind == RXJ_INT) {
            *offset = distance->integer;
            return s;
        }
    }
    return NULL;
}

/* False once the loads are too many, or too far apart. */
static bool cover(unpacker *u, rxj_expr *load) {
    int64_t offset = 0;
    span *s = span_of(u, load, &offset);
    if (!s) {
        RXJ_PUSH(u->c, u->spans, {load});
        return u->spans.count <= MAX_RUNS;
    }
    s->low = rxj_min(s->low, offset);
    s->high = rxj_max(s->high, offset);
    return s->high - s->low < RXJ_VECTOR_BYTES / rxj_dtype_bytes(load->dtype);
}

static bool read_span(rxj_context *c, span *s) {
    int64_t count = s->high - s->low + 1, bits = count * s->anchor->dtype.bits;
    rxj_expr *first = rxj_fuse_index(c, s->anchor->args.at[0], 1, rxj_int(c, s->low));
    if ((count & (count - 1)) || !rxj_is_multiple(c, first, count))
        return false;
    rxj_expr *value = rxj_vector_at(c, s->anchor->buffer, first, count);
    if (value->dtype.bits < WORD_BITS && bits >= WORD_BITS && !rxj_is_bool(value->dtype))
        value = rxj_reinterpret(c, rxj_with_lanes(RXJ_UINT32, bits / WORD_BITS), value);
    s->run.value = value;
    while (s->run.parts.count < value->dtype.lanes)
        RXJ_PUSH(c, s->run.parts, rxj_new_var(c, "part", rxj_with_lanes(value->dtype, 1)));
    return true;
}

/* ---- Bit fields ---- */

typedef struct field {
    rxj_expr *word; /* NULL for what is no field */
    int64_t offset, width;
    bool is_signed;
} field;

static field field_at(const unpacker *u, rxj_expr *load) {
    int64_t offset = 0, bits = load->dtype.bits;
    const span *s = span_of(u, load, &offset);
    int64_t position = (offset - s->low) * bits, size = s->run.value->dtype.bits;
    return (field){rxj_use(u->c, s->run.parts.at[position / size]), position % size, bits,
                   load->dtype.code == kDLInt};
}

static bool holds(DLDataType dtype, field f) {
    return dtype.code == kDLInt ? f.width + !f.is_signed <= dtype.bits
                                : !f.is_signed && f.width <= dtype.bits;
}

/* The bits of a loaded word that the integer `e` is. */
static field field_of(const unpacker *u, rxj_expr *e) {
    if (!rxj_is_integer(e->dtype))
        return (field){0};
    if (e->kind == RXJ_LOAD)
        return e->dtype.bits <= WORD_BITS ? field_at(u, e) : (field){0};
    bool is_shift = rxj_is_intrinsic(e, RXJ_SHIFT_RIGHT),
         is_mask = rxj_is_intrinsic(e, RXJ_BIT_AND);
    if (e->kind != RXJ_CAST && !((is_shift || is_mask) && e->args.at[1]->kind == RXJ_INT))
        return (field){0};
    field f = field_of(u, e->args.at[0]);
    if (!f.word || e->kind == RXJ_CAST)
        return holds(e->dtype, f) ? f : (field){0};
    int64_t operand = e->args.at[1]->integer, kept = __builtin_popcountll((uint64_t)operand);
    if (is_shift && operand >= 0 && operand < f.width)
        return (field){f.word, f.offset + operand, f.width - operand, f.is_signed};
    if (is_mask && kept && kept <= f.width && operand == ((int64_t)1 << kept) - 1)
        return (field){f.word, f.offset, kept};
    return (field){0};
}

static rxj_expr *on_word(rxj_context *c, const char *intrinsic, rxj_expr *word, int64_t operand) {
    return rxj_apply(c, rxj_find_intrinsic(intrinsic),
                     RXJ_EXPRS(rxj_cast(c, RXJ_UINT32, word), rxj_number(c, RXJ_UINT32, operand)));
}

/* Exactly float32(code - zero), without the conversion, of which a GPU does only one for each eight
 * additions. The code stays where it is, under the exponent that gives its lowest bit the value 1.
 */
static rxj_expr *code_as_float(rxj_context *c, field code, rxj_expr *zero) {
    if (code.offset + code.width > MANTISSA_BITS) {
        code.word = on_word(c, "T.shift_right", code.word, WORD_BITS / 2);
        code.offset -= WORD_BITS / 2;
    }
    int64_t power = MANTISSA_BITS - code.offset,
            sign = code.is_signed ? (int64_t)1 << (code.width - 1) : 0,
            mask = ((int64_t)1 << code.width) - 1;
    rxj_expr *bits =
        on_word(c, "T.bitwise_xor", on_word(c, "T.bitwise_and", code.word, mask << code.offset),
                (EXPONENT_BIAS + power) << MANTISSA_BITS | sign << code.offset);
    rxj_expr *bias = rxj_number(c, RXJ_FLOAT32, ((int64_t)1 << power) + sign);
    return rxj_sub(c, rxj_reinterpret(c, RXJ_FLOAT32, bits),
                   rxj_add(c, bias, rxj_cast(c, RXJ_FLOAT32, zero)));
}

/* ---- Formulas ---- */

static bool is_small_integer(rxj_expr *e) {
    if (!rxj_is_integer(e->dtype))
        return false;
    rxj_interval range = rxj_bounds(e, NULL);
    return range.low >= -MAX_SMALL && range.high <= MAX_SMALL;
}

static bool is_signed_difference(rxj_expr *e) {
    return e->kind == RXJ_SUB && e->dtype.code == kDLInt && e->dtype.bits >= WORD_BITS;
}

static rxj_expr *in_parts(rxj_context *c, rxj_expr *e, void *data) {
    const unpacker *u = data;
    if (e->kind == RXJ_LOAD) {
        field f = field_at(u, e);
        if (rxj_dtype_equal(f.word->dtype, e->dtype))
            return f.word;
        rxj_expr *bits = rxj_cast(c, (DLDataType){kDLUInt, e->dtype.bits, 1},
                                  on_word(c, "T.shift_right", f.word, f.offset));
        return rxj_reinterpret(c, e->dtype, bits);
    }
    if (e->kind == RXJ_CAST && rxj_dtype_equal(e->dtype, RXJ_FLOAT32)) {
        rxj_expr *from = e->args.at[0];
        bool has_zero = is_signed_difference(from) && is_small_integer(from->args.at[1]);
        field code = field_of(u, has_zero ? from->args.at[0] : from);
        if (code.word && code.width <= MAX_CODE_BITS)
            return code_as_float(c, code,
                                 has_zero ? in_parts(c, from->args.at[1], data) : rxj_int(c, 0));
    }
    return rxj_rewrite_args(c, e, in_parts, data);
}

/* Whether it is at most twice MAX_SMALL from 0. */
static bool is_level(rxj_expr *e) {
    if (e->kind == RXJ_SUB)
        return is_small_integer(rxj_without_casts(e->args.at[0])) &&
               is_small_integer(rxj_without_casts(e->args.at[1]));
    return e->kind == RXJ_CAST ? is_level(e->args.at[0]) : is_small_integer(e);
}

static rxj_expr *nan_if_huge(rxj_context *c, rxj_expr *scale) {
    if (scale->kind == RXJ_CAST &&
        rxj_dtype_equal(scale->args.at[0]->dtype, (DLDataType){kDLFloat, 16, 1}))
        return scale;
    rxj_expr *reach = rxj_mul(c, scale, rxj_int(c, 2 * (int64_t)MAX_SMALL));
    return rxj_add(c, scale, rxj_mul(c, reach, rxj_int(c, 0)));
}

/* Whether each weight is a level times its operand `side`, which at least pairs of them share. */
static bool has_scales(rxj_exprs weights, size_t side) {
    for (size_t i = 0; i < weights.count; i++) {
        rxj_expr *e = weights.at[i];
        if (e->kind != RXJ_MUL || !is_level(e->args.at[!side]) ||
            (i % 2 && rxj_compare(e->args.at[side], weights.at[i - 1]->args.at[side]) != 0))
            return false;
    }
    return true;
}

static void write_formulas(unpacker *u, rxj_exprs weights, rxj_unpacking *out) {
    rxj_context *c = u->c;
    size_t side = has_scales(weights, 1);
    bool is_scaled = side || has_scales(weights, 0);
    for (size_t i = 0; i < weights.count; i++) {
        rxj_expr *e = weights.at[i];
        RXJ_PUSH(c, out->weights, in_parts(c, is_scaled ? e->args.at[!side] : e, u));
        if (!is_scaled)
            continue;
        bool is_shared = i && rxj_compare(e->args.at[side], weights.at[i - 1]->args.at[side]) == 0;
        RXJ_PUSH(c, out->scales,
                 is_shared ? RXJ_LAST(out->scales)
                           : nan_if_huge(c, in_parts(c, e->args.at[side], u)));
    }
}

static rxj_expr *simplify_positions(rxj_context *c, rxj_expr *e, void *unused) {
    if (rxj_dtype_equal(e->dtype, RXJ_INT64) && !rxj_contains(e, RXJ_LOAD))
        return rxj_simplify_index(c, e);
    return rxj_rewrite_args(c, e, simplify_positions, unused);
}

bool rxj_unpack(rxj_context *c, rxj_expr *weight, rxj_var *axis, rxj_var *vector, int64_t lanes,
                rxj_unpacking *out) {
    unpacker u = {c};
    rxj_exprs weights = {0};
    for (int64_t lane = 0; lane < lanes; lane++) {
        rxj_expr *at = rxj_fuse_index(c, rxj_use(c, vector), lanes, rxj_int(c, lane));
        RXJ_PUSH(c, weights,
                 rxj_simplify(c, simplify_positions(c, rxj_replace(c, weight, axis, at), NULL)));
        rxj_exprs loads = rxj_loads_in(c, RXJ_LAST(weights));
        RXJ_EACH (load, loads)
            if (!cover(&u, load))
                return false;
    }
    *out = (rxj_unpacking){0};
    for (size_t i = 0; i < u.spans.count; i++) {
        if (!read_span(c, &u.spans.at[i]))
            return false;
        RXJ_PUSH(c, out->runs, u.spans.at[i].run);
        out->bytes = rxj_max(out->bytes, rxj_dtype_bytes(RXJ_LAST(out->runs).value->dtype));
    }
    write_formulas(&u, weights, out);
    return true;
}
