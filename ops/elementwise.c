/* Operators on each element. Tensors broadcast as in NumPy, and have one dtype. A number in a
 * tensor's place takes that dtype, but keeps float32's precision beside 16-bit floats. */
#include "ir/constant.h"
#include "ir/infer.h"
#include "ops/define/define.h"
#include "ops/families.h"

#include <math.h>

enum { MAX_OPERANDS = 4, MAX_MULTIPLIED_POWER = 4 };

typedef struct operands {
    DLDataType dtype;
    rxj_exprs at;
    rxj_expr *values[MAX_OPERANDS]; /* each parameter's element, in the working dtype, or NULL */
    rxj_table by_name;
} operands;

/* An integer that the dtype cannot hold stays as wide as it is. */
static rxj_expr *as_element(rxj_definition *d, rxj_expr *number, DLDataType dtype) {
    rxj_context *c = d->c;
    if (rxj_is_float(dtype))
        return number->kind == RXJ_FLOAT ? rxj_float(c, rxj_working_dtype(dtype), number->real)
                                         : rxj_cast(c, rxj_working_dtype(dtype), number);
    if (number->kind == RXJ_FLOAT && number->real == trunc(number->real))
        number = rxj_int(c, fabs(number->real) < 0x1p63 ? (int64_t)number->real
                            : number->real > 0          ? INT64_MAX
                                                        : INT64_MIN);
    if (rxj_is_float(number->dtype))
        rxj_reject(d, "a fraction does not go with %s\nnote: convert the tensor with R.astype",
                   rxj_dtype_name(dtype));
    rxj_expr *narrow = rxj_cast(c, dtype, number);
    return number->kind == RXJ_INT && rxj_is_int(narrow, number->integer) ? narrow : number;
}

/* The last `optional` parameters may be None. */
static rxj_expr *operand_at(rxj_definition *d, size_t index, size_t optional) {
    rxj_expr *arg = rxj_arg(d, rxj_parameter_at(d, index));
    if (!arg && rxj_parameter_at(d, index + optional))
        rxj_reject(d, "%s cannot be None", rxj_parameter_at(d, index));
    return arg;
}

/* A constant of one element is a number. */
static rxj_expr *element_of(rxj_definition *d, rxj_expr *arg, rxj_buffer *tensor, rxj_exprs at) {
    if (arg->kind == RXJ_CONSTANT && rxj_is_int(rxj_product(d->c, tensor->shape), 1))
        return rxj_get_element(d->c, arg->constant, 0);
    return rxj_fetch_broadcast(d, tensor, at);
}

/* The first `conditions` parameters have no say in the dtype. */
static operands read_operands(rxj_definition *d, size_t conditions, size_t optional) {
    rxj_buffer *tensors[MAX_OPERANDS] = {0}, *typed = NULL;
    operands o = {RXJ_VOID};
    rxj_exprs shape = {0};
    for (size_t i = 0; rxj_parameter_at(d, i); i++) {
        rxj_expr *arg = o.values[i] = operand_at(d, i, optional);
        if (arg && i == conditions)
            o.dtype = arg->dtype;
        if (!arg || rxj_is_number(arg->dtype))
            continue;
        tensors[i] = rxj_tensor_arg(d, rxj_parameter_at(d, i));
        shape = rxj_broadcast_shapes(d, shape, tensors[i]->shape);
        if (i >= conditions)
            rxj_ensure_same_dtype(d, typed = typed ? typed : tensors[i], tensors[i]);
    }
    o.dtype = typed ? typed->dtype : o.dtype;
    o.at = rxj_axes_over(d, shape);
    for (size_t i = 0; rxj_parameter_at(d, i); i++) {
        if (tensors[i])
            o.values[i] = element_of(d, o.values[i], tensors[i], o.at);
        if (o.values[i] && i >= conditions)
            o.values[i] = as_element(d, o.values[i], o.dtype);
        rxj_enter(d->c, &o.by_name, rxj_parameter_at(d, i), o.values[i]);
    }
    return o;
}

enum { ON_NUMBERS, ON_BOOLS_TOO, GIVES_BOOLS };

static rxj_buffer *apply_formula(rxj_definition *d, const operands *o) {
    const char *formula = rxj_is_float(o->dtype) ? d->row->on_floats : d->row->on_integers;
    if (!formula || !*formula || (rxj_is_bool(o->dtype) && d->row->variant == ON_NUMBERS))
        rxj_reject(d, "%s is not supported\nnote: convert it with R.astype",
                   rxj_dtype_name(o->dtype));
    rxj_table values = o->by_name;
    /* Bools are worked on as the integers 0 and 1. */
    for (size_t i = 0; rxj_is_bool(o->dtype) && rxj_parameter_at(d, i); i++)
        if (!rxj_starts_with(d->row->name, "logical") && !rxj_starts_with(d->row->name, "bitwise"))
            rxj_enter(d->c, &values, rxj_parameter_at(d, i),
                      rxj_cast(d->c, RXJ_INT32, o->values[i]));
    return rxj_compute_as(d, d->row->variant == GIVES_BOOLS ? RXJ_BOOL : o->dtype, o->at,
                          rxj_formula_of(d, formula, &values));
}

static rxj_buffer *elementwise(rxj_definition *d) {
    operands o = read_operands(d, 0, 0);
    return apply_formula(d, &o);
}

static rxj_buffer *next_after(rxj_definition *d) {
    operands o = read_operands(d, 0, 0);
    if (!rxj_dtype_equal(o.dtype, rxj_working_dtype(o.dtype)))
        rxj_reject(d, "%s is not supported", rxj_dtype_name(o.dtype));
    return apply_formula(d, &o);
}

static rxj_buffer *where(rxj_definition *d) {
    operands o = read_operands(d, 1, 0);
    return rxj_compute_as(d, o.dtype, o.at,
                          rxj_choose(d->c, RXJ_SELECT, o.values[0], o.values[1], o.values[2]));
}

static rxj_buffer *masked_fill(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x"), *mask = rxj_tensor_arg(d, "mask");
    rxj_exprs at = rxj_axes_over(d, rxj_broadcast_shapes(d, x->shape, mask->shape));
    return rxj_compute_as(d, x->dtype, at,
                          RXJ_FORMULA(d, "select(mask, value, x)", rxj_fetch_broadcast(d, mask, at),
                                      rxj_number_arg(d, "value", x->dtype),
                                      rxj_fetch_broadcast(d, x, at)));
}

static rxj_buffer *clip(rxj_definition *d) {
    operands o = read_operands(d, 0, 2);
    rxj_expr *value = o.values[0];
    value = o.values[1] ? RXJ_FORMULA(d, "maximum(x, low)", value, o.values[1]) : value;
    value = o.values[2] ? RXJ_FORMULA(d, "minimum(x, high)", value, o.values[2]) : value;
    return rxj_compute_as(d, o.dtype, o.at, value);
}

/* By squaring. Of a negative power only 1 and -1 leave more than 0. */
static rxj_buffer *integer_power(rxj_definition *d, const operands *o) {
    rxj_buffer *bases = rxj_compute_as(d, o->dtype, o->at, o->values[0]);
    rxj_buffer *exponents = rxj_compute_as(d, RXJ_INT64, o->at, o->values[1]);
    rxj_buffer *out = rxj_output(d, o->dtype, bases->shape);
    rxj_exprs at = rxj_for_all(d, bases->shape);
    rxj_expr *x = rxj_fetch(d, bases, at), *n = rxj_fetch(d, exponents, at);
    rxj_expr *factor = rxj_variable(d, "factor", RXJ_FORMULA(d, "uint64(x)", x));
    rxj_expr *left = rxj_variable(d, "left", RXJ_FORMULA(d, "select(n < 0, n & 1, n)", n));
    rxj_expr *total = rxj_variable(
        d, "total", RXJ_FORMULA(d, "uint64(n >= 0 or x == 1 or int64(x) == -1)", n, x));
    rxj_while(d, RXJ_FORMULA(d, "left > 0", left));
    rxj_assign(d, total,
               RXJ_FORMULA(d, "total * select(left & 1, factor, 1)", total, left, factor));
    rxj_assign(d, factor, RXJ_FORMULA(d, "factor * factor", factor));
    rxj_assign(d, left, RXJ_FORMULA(d, "left >> 1", left));
    rxj_end(d);
    rxj_assign(d, rxj_load(d->c, out, at), total);
    rxj_end(d);
    return out;
}

static rxj_buffer *power(rxj_definition *d) {
    operands o = read_operands(d, 0, 0);
    rxj_expr *x = rxj_find(&o.by_name, "x1"), *n = rxj_find(&o.by_name, "x2"), *product = x;
    double exponent = n->kind == RXJ_FLOAT ? n->real : n->kind == RXJ_INT ? (double)n->integer : 0;
    if (rxj_is_float(o.dtype) && fabs(exponent) == 0.5)
        return rxj_compute_as(d, o.dtype, o.at,
                              RXJ_FORMULA(d, exponent > 0 ? "sqrt(x)" : "rsqrt(x)", x));
    bool is_small = exponent != 0 && exponent == trunc(exponent) &&
                    fabs(exponent) <= (double)MAX_MULTIPLIED_POWER &&
                    (exponent > 0 || rxj_is_float(o.dtype));
    if (!is_small)
        return rxj_is_integer(o.dtype) ? integer_power(d, &o) : apply_formula(d, &o);
    for (int i = 1; i < (int)fabs(exponent); i++)
        product = rxj_mul(d->c, product, x);
    return rxj_compute_as(d, o.dtype, o.at, RXJ_FORMULA(d, exponent > 0 ? "x" : "1 / x", product));
}

static rxj_buffer *prelu(rxj_definition *d) {
    rxj_buffer *x = rxj_float_arg(d, "data"), *alpha = rxj_ranked_arg(d, "alpha", 1);
    rxj_exprs at = rxj_axes_over(d, x->shape);
    size_t axis = rxj_axis_arg(d, "axis", at.count);
    rxj_ensure_broadcasts(d, alpha, RXJ_EXPRS(x->shape.at[axis]));
    return rxj_compute_as(d, x->dtype, at,
                          RXJ_FORMULA(d, "select(x > 0, x, x * alpha)", rxj_fetch(d, x, at),
                                      rxj_fetch_broadcast(d, alpha, RXJ_EXPRS(at.at[axis]))));
}

static rxj_buffer *astype(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, rxj_parameter_at(d, 0));
    rxj_exprs at = rxj_axes_over(d, x->shape);
    return rxj_compute_as(d, rxj_dtype_arg(d, "dtype", RXJ_VOID), at, rxj_load(d->c, x, at));
}

static rxj_buffer *bitcast(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    DLDataType dtype = rxj_dtype_arg(d, "dtype", RXJ_VOID);
    if (dtype.bits != x->dtype.bits || rxj_is_bool(dtype) || rxj_is_bool(x->dtype))
        rxj_reject(d, "the two dtypes must have one size, and neither be bool");
    rxj_exprs at = rxj_axes_over(d, x->shape);
    return rxj_compute(d, at, rxj_reinterpret(d->c, dtype, rxj_load(d->c, x, at)));
}

/* One number, or one for each position along the axis. */
static rxj_expr *per_channel(rxj_definition *d, const char *name, rxj_buffer *x, rxj_exprs at) {
    rxj_buffer *tensor = rxj_tensor_arg(d, name);
    rxj_expr *axis = rxj_integer_arg(d, "axis");
    if (!tensor->shape.count)
        return rxj_fetch(d, tensor, RXJ_NO_EXPRS);
    size_t along = rxj_axis_in(d, axis, at.count);
    rxj_ensure_broadcasts(d, tensor, RXJ_EXPRS(x->shape.at[along]));
    return rxj_fetch_broadcast(d, tensor, RXJ_EXPRS(at.at[along]));
}

static rxj_buffer *quantize(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_float_arg(d, "data");
    DLDataType dtype = rxj_dtype_arg(d, "out_dtype", RXJ_VOID);
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *scale = per_channel(d, "scale", x, at), *zero = per_channel(d, "zero_point", x, at);
    if (!rxj_is_integer(dtype) || dtype.bits > 16)
        rxj_reject(d, "out_dtype must be an integer of 8 or 16 bits");
    return rxj_compute_as(
        d, dtype, at,
        RXJ_FORMULA(d, "min(max(round(x / scale) + zero, least), most)", rxj_fetch(d, x, at), scale,
                    zero, rxj_extreme_int(c, dtype, false), rxj_extreme_int(c, dtype, true)));
}

static rxj_buffer *dequantize(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *scale = per_channel(d, "scale", x, at), *zero = per_channel(d, "zero_point", x, at);
    rxj_expr *value = rxj_fetch(d, x, at);
    if (!rxj_is_float(x->dtype))
        value = rxj_cast(d->c, x->dtype.bits < 32 ? RXJ_INT32 : RXJ_INT64, value);
    return rxj_compute_as(d, rxj_dtype_arg(d, "out_dtype", RXJ_VOID), at,
                          RXJ_FORMULA(d, "(x - zero) * scale", value, zero, scale));
}

/* exp(x) - 1 for x <= 0, with none of its cancellation, from a function that has vector code. */
#define EXPM1(x) "(2 / (1 / tanh(" x " * 0.5) - 1))"
#define SIGNS_DIFFER "(fmod(x1, x2) != 0 and (fmod(x1, x2) < 0) != (x2 < 0))"

#define FLOATS(name, parameters, formula) {name, parameters, elementwise, ON_NUMBERS, formula}
#define OUR_FLOATS(name, parameters, formula)                                                      \
    {name, parameters, elementwise, ON_NUMBERS, formula, .traits = RXJ_EXTENSION}
#define NUMBERS(name, parameters, on_floats, on_integers)                                          \
    {name, parameters, elementwise, ON_NUMBERS, on_floats, on_integers}
#define ANY(name, parameters, on_floats, on_integers)                                              \
    {name, parameters, elementwise, ON_BOOLS_TOO, on_floats, on_integers}
#define TEST(name, parameters, formula)                                                            \
    {name, parameters, elementwise, GIVES_BOOLS, formula, formula}

rxj_operator_row rxj_elementwise_rows[] = {
    ANY("add", "x1 x2", "x1 + x2", "x1 + x2"),
    NUMBERS("subtract", "x1 x2", "x1 - x2", "x1 - x2"),
    ANY("multiply", "x1 x2", "x1 * x2", "x1 * x2"),
    NUMBERS("divide", "x1 x2", "x1 / x2", "truncdiv(x1, x2)"),
    NUMBERS("floor_divide", "x1 x2",
            "x1 / x2 if x2 == 0 else round((x1 - fmod(x1, x2)) / x2) - " SIGNS_DIFFER, "x1 // x2"),
    NUMBERS("mod", "x1 x2", "fmod(x1, x2)", "truncmod(x1, x2)"),
    NUMBERS("floor_mod", "x1 x2", "fmod(x1, x2) + x2 if " SIGNS_DIFFER " else fmod(x1, x2)",
            "x1 % x2"),
    {"power", "x1 x2", power, ON_NUMBERS, "pow(x1, x2)"},
    ANY("maximum", "x1 x2", "maximum(x1, x2)", "max(x1, x2)"),
    ANY("minimum", "x1 x2", "minimum(x1, x2)", "min(x1, x2)"),
    FLOATS("atan2", "x1 x2", "atan2(x1, x2)"),
    FLOATS("log_add_exp", "x1 x2",
           "maximum(x1, x2) + log1p(exp(select(x1 == x2, 0, -fabs(x1 - x2))))"),
    OUR_FLOATS("hypot", "x1 x2", "hypot(x1, x2)"),
    OUR_FLOATS("copysign", "x1 x2", "copysign(x1, x2)"),
    {"nextafter", "x1 x2", next_after, ON_NUMBERS, "nextafter(x1, x2)", .traits = RXJ_EXTENSION},
    NUMBERS("ewise_fma", "x1 x2 x3", "x1 * x2 + x3", "x1 * x2 + x3"),

    TEST("equal", "x1 x2", "x1 == x2"),
    TEST("not_equal", "x1 x2", "x1 != x2"),
    TEST("less", "x1 x2", "x1 < x2"),
    TEST("less_equal", "x1 x2", "x1 <= x2"),
    TEST("greater", "x1 x2", "x1 > x2"),
    TEST("greater_equal", "x1 x2", "x1 >= x2"),
    TEST("logical_and", "x1 x2", "x1 and x2"),
    TEST("logical_or", "x1 x2", "x1 or x2"),
    TEST("logical_xor", "x1 x2", "bool(x1) != bool(x2)"),
    TEST("logical_not", "x", "not x"),
    TEST("isnan", "x", "x != x"),
    TEST("isinf", "x", "fabs(x * 1.0) == inf"),
    TEST("isfinite", "x", "fabs(x * 1.0) < inf"),

    ANY("bitwise_and", "x1 x2", "", "x1 & x2"),
    ANY("bitwise_or", "x1 x2", "", "x1 | x2"),
    ANY("bitwise_xor", "x1 x2", "", "x1 ^ x2"),
    ANY("bitwise_not", "x", "", "~x"),
    NUMBERS("left_shift", "x1 x2", "", "x1 << x2"),
    NUMBERS("right_shift", "x1 x2", "", "x1 >> x2"),

    NUMBERS("negative", "x", "-x", "-x"),
    ANY("abs", "x", "fabs(x)", "select(x < 0, -x, x)"),
    ANY("sign", "x", "select(x > 0, 1, select(x < 0, -1, 0))",
        "select(x > 0, 1, select(x < 0, -1, 0))"),
    NUMBERS("square", "x", "x * x", "x * x"),
    NUMBERS("floor", "x", "floor(x)", "x"),
    NUMBERS("ceil", "x", "ceil(x)", "x"),
    NUMBERS("round", "x", "round(x)", "x"),
    NUMBERS("trunc", "x", "trunc(x)", "x"),
    FLOATS("sqrt", "x", "sqrt(x)"),
    FLOATS("rsqrt", "x", "rsqrt(x)"),
    FLOATS("exp", "x", "exp(x)"),
    OUR_FLOATS("exp2", "x", "exp2(x)"),
    OUR_FLOATS("expm1", "x", "expm1(x)"),
    FLOATS("log", "x", "log(x)"),
    OUR_FLOATS("log2", "x", "log2(x)"),
    OUR_FLOATS("log10", "x", "log10(x)"),
    OUR_FLOATS("log1p", "x", "log1p(x)"),
    FLOATS("sin", "x", "sin(x)"),
    FLOATS("cos", "x", "cos(x)"),
    FLOATS("tan", "x", "tan(x)"),
    FLOATS("asin", "x", "asin(x)"),
    FLOATS("acos", "x", "acos(x)"),
    FLOATS("atan", "x", "atan(x)"),
    FLOATS("sinh", "x", "sinh(x)"),
    FLOATS("cosh", "x", "cosh(x)"),
    FLOATS("tanh", "x", "tanh(x)"),
    FLOATS("asinh", "x", "asinh(x)"),
    FLOATS("acosh", "x", "acosh(x)"),
    FLOATS("atanh", "x", "atanh(x)"),
    FLOATS("erf", "x", "erf(x)"),
    OUR_FLOATS("erfc", "x", "erfc(x)"),
    OUR_FLOATS("lgamma", "x", "lgamma(x)"),
    FLOATS("sigmoid", "x", "sigmoid(x)"),

    NUMBERS("nn.relu", "data", "maximum(data, 0)", "max(data, 0)"),
    NUMBERS("nn.relu6", "data", "min(6, max(0, data))", "min(6, max(0, data))"),
    FLOATS("nn.leakyrelu", "data alpha=0.01", "select(data > 0, data, data * alpha)"),
    FLOATS("nn.gelu", "data", "data * (0.5 + erf(data * 0.70710678118654752) * 0.5)"),
    FLOATS("nn.gelu_tanh", "data",
           "0.5 * data * (1 + tanh(0.79788456080286536 * data * (1 + 0.044715 * data * data)))"),
    FLOATS("nn.silu", "data", "data * sigmoid(data)"),
    FLOATS("nn.selu", "data",
           "1.0507009873554805 * select(data > 0, data, 1.6732632423543772 * " EXPM1("data") ")"),
    OUR_FLOATS("nn.elu", "data alpha=1.0 scale=1.0 input_scale=1.0",
               "scale * select(data > 0, data, alpha * " EXPM1("data * input_scale") ")"),
    FLOATS("nn.softplus", "data beta=1.0 threshold=20.0",
           "data if data * beta > threshold else "
           "(maximum(data * beta, 0) + log1p(exp(-fabs(data * beta)))) / beta"),
    {"nn.prelu", "data alpha axis=1", prelu},

    {"clip", "x min=None max=None", clip},
    {"where", "condition x1 x2", where},
    {"masked_fill", "x mask value", masked_fill},
    {"astype", "x dtype", astype},
    {"wrap_param", "data dtype=float32", astype},
    {"bitcast", "x dtype", bitcast, .traits = RXJ_EXTENSION},
    {"quantize", "data scale zero_point axis=-1 out_dtype=int8", quantize},
    {"dequantize", "data scale zero_point axis=-1 out_dtype=float32", dequantize},
    {0},
};
