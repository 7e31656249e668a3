/* Random numbers. Each run of a call takes a key from the instance's stream, and an element is a
 * hash of that key and its position. So neither threads nor the target change the numbers. */
#include "ir/infer.h"
#include "ops/classes.h"
#include "ops/families.h"
#include "ops/rows.h"

static rxj_expr *next_key(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_expr *seed = rxj_arg(d, "seed") ? rxj_integer_arg(d, "seed") : rxj_int(c, 0);
    rxj_type *type = rxj_without_values(c, rxj_type_of(c, NULL, seed));
    rxj_exprs operands = RXJ_EXPRS(rxj_text_node(c, RXJ_EXTERN, "relaxjit.random_key"), seed);
    return rxj_host_call(d, rxj_new_call(c, RXJ_OP_CALL_PACKED, operands, type));
}

/* Output `position` of Steele, Lea and Flood's SplitMix64, from the state `key`. */
static rxj_expr *random_bits(rxj_definition *d, rxj_expr *key, rxj_expr *position) {
    rxj_expr *z = RXJ_FORMULA(d, "uint64(key) + uint64(i) * 0x9e3779b97f4a7c15", key, position);
    z = RXJ_FORMULA(d, "(z ^ z >> 30) * 0xbf58476d1ce4e5b9", z);
    z = RXJ_FORMULA(d, "(z ^ z >> 27) * 0x94d049bb133111eb", z);
    return RXJ_FORMULA(d, "z ^ z >> 31", z);
}

/* From 0 up to 1, with no more digits than `dtype` has, so that it cannot be rounded to 1. */
static rxj_expr *fraction(rxj_definition *d, rxj_expr *bits, DLDataType dtype) {
    int digits = dtype.code == kDLBfloat ? 8 : dtype.bits == 16 ? 11 : dtype.bits == 32 ? 24 : 53;
    rxj_expr *whole =
        RXJ_FORMULA(d, "int64(bits >> uint64(64 - digits))", bits, rxj_int(d->c, digits));
    return rxj_mul(d->c, rxj_cast(d->c, rxj_working_dtype(dtype), whole),
                   rxj_float(d->c, rxj_working_dtype(dtype), 1 / (double)((int64_t)1 << digits)));
}

typedef struct drawing {
    DLDataType dtype;
    rxj_exprs at;
    rxj_expr *key, *position;
} drawing;

static drawing draw(rxj_definition *d, rxj_exprs shape, bool is_real) {
    drawing w = {rxj_dtype_arg(d, "dtype", is_real ? RXJ_FLOAT32 : RXJ_INT64),
                 rxj_axes_over(d, shape)};
    if (is_real && !rxj_is_float(w.dtype))
        rxj_reject(d, "dtype must be a float's");
    w.key = next_key(d);
    w.position = rxj_linearize(d->c, w.at, shape);
    return w;
}

static rxj_buffer *uniform(rxj_definition *d) {
    drawing w = draw(d, rxj_shape_arg(d, "shape"), true);
    rxj_expr *u = fraction(d, random_bits(d, w.key, w.position), w.dtype);
    rxj_expr *low = rxj_number_arg(d, "low", u->dtype);
    return rxj_compute_as(
        d, w.dtype, w.at,
        RXJ_FORMULA(d, "low + (high - low) * u", low, rxj_number_arg(d, "high", u->dtype), u));
}

/* By Box and Muller's method. */
static rxj_buffer *normal(rxj_definition *d) {
    drawing w = draw(d, rxj_shape_arg(d, "shape"), true);
    DLDataType dtype = rxj_working_dtype(w.dtype);
    rxj_expr *u = fraction(d, random_bits(d, w.key, RXJ_INDEX(d, "2 * i", w.position)), dtype);
    rxj_expr *v = fraction(d, random_bits(d, w.key, RXJ_INDEX(d, "2 * i + 1", w.position)), dtype);
    rxj_expr *mean = rxj_number_arg(d, "mean", dtype);
    return rxj_compute_as(d, w.dtype, w.at,
                          RXJ_FORMULA(d, "mean + std * sqrt(-2 * log(1 - u)) * cos(2 * pi * v)",
                                      mean, rxj_number_arg(d, "std", dtype), u, v));
}

static rxj_buffer *integers(rxj_definition *d) {
    rxj_expr *low = rxj_integer_arg(d, "low"), *high = rxj_integer_arg(d, "high");
    rxj_ensure(d, RXJ_FORMULA(d, "low < high", low, high), "there is no integer from {} up to {}",
               RXJ_EXPRS(low, high));
    drawing w = draw(d, rxj_shape_arg(d, "shape"), false);
    return rxj_compute_as(d, w.dtype, w.at,
                          RXJ_FORMULA(d, "int64(uint64(low) + bits % (uint64(high) - uint64(low)))",
                                      low, random_bits(d, w.key, w.position), high));
}

static rxj_buffer *categorical(rxj_definition *d) {
    rxj_buffer *logits = rxj_conform(d, rxj_float_arg(d, "logits"), RXJ_EXPRS(NULL, NULL));
    rxj_expr *count = rxj_integer_arg(d, "count");
    rxj_ensure_at_least(d, "count", RXJ_EXPRS(count), 0);
    drawing w = draw(d, RXJ_EXPRS(logits->shape.at[0], count), false);
    rxj_buffer *weights = rxj_softmax(d, logits, 1, rxj_working_dtype(logits->dtype));
    rxj_buffer *shares =
        rxj_compute(d, w.at, fraction(d, random_bits(d, w.key, w.position), RXJ_FLOAT64));
    rxj_buffer *rows = rxj_compute(d, w.at, w.at.at[0]);
    return rxj_pick_classes(d, (rxj_draws){weights, rows, shares}, w.dtype);
}

static rxj_buffer *multinomial_from_uniform(rxj_definition *d) {
    rxj_buffer *weights = rxj_conform(d, rxj_float_arg(d, "prob"), RXJ_EXPRS(NULL, NULL));
    rxj_buffer *shares =
        rxj_conform(d, rxj_float_arg(d, "uniform_sample"), RXJ_EXPRS(NULL, rxj_int(d->c, 1)));
    rxj_buffer *rows = rxj_conform(d, rxj_index_arg(d, "sample_indices"), shares->shape);
    return rxj_pick_classes(d, (rxj_draws){weights, rows, shares},
                            rxj_dtype_arg(d, "dtype", RXJ_INT64));
}

#define DRAWS .traits = (RXJ_EXTENSION | RXJ_RANDOM)

rxj_operator_row rxj_random_rows[] = {
    {"random.uniform", "shape dtype=float32 low=0.0 high=1.0 seed=None", uniform, DRAWS},
    {"random.normal", "shape dtype=float32 mean=0.0 std=1.0 seed=None", normal, DRAWS},
    {"random.integers", "shape low high dtype=int64 seed=None", integers, DRAWS},
    {"random.categorical", "logits count dtype=int64 seed=None", categorical, DRAWS},
    {"multinomial_from_uniform", "prob uniform_sample sample_indices dtype=int64",
     multinomial_from_uniform},
    {0},
};
