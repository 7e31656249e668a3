/* Operators on each element. */
#include "import/onnx/families.h"

/* The row's formula combines `a` and `b`. */
static rxj_expr *combine_all(rxj_conversion *n) {
    rxj_expr *total = rxj_onnx_arg(n, "first");
    RXJ_EACH (next, rxj_onnx_arg(n, "rest")->args)
        total = RXJ_EMIT(n, n->row->formula, total, next);
    return total;
}

static rxj_expr *mean(rxj_conversion *n) {
    return RXJ_EMIT(n, "like(total / terms, first)", combine_all(n),
                    rxj_onnx_size(n, rxj_onnx_arg(n, "rest")->args.count + 1));
}

/* The exponent may have another type. A constant one lets a small power be a product. */
static rxj_expr *power(rxj_conversion *n) {
    rxj_expr *exponent = rxj_onnx_arg(n, "y");
    DLDataType base = rxj_onnx_dtype(n->m, rxj_onnx_arg(n, "x"));
    if (rxj_is_int(rxj_onnx_emit(n, "count(y.shape)"), 1))
        exponent = rxj_onnx_as_constant(n->m, exponent);
    if (!rxj_is_float(base) && rxj_is_float(rxj_onnx_dtype(n->m, exponent)))
        return RXJ_EMIT(n, "like(astype(x, 'float64') ** astype(e, 'float64'), x)", exponent);
    rxj_expr *wide = rxj_onnx_emit(n, "wide(x)");
    return RXJ_EMIT(n, "like(base ** like(e, base), x)", wide, exponent);
}

/* A shift by a negative amount, or by all the bits or more, leaves only copies of the sign. */
static rxj_expr *shift(rxj_conversion *n) {
    DLDataType dtype = rxj_onnx_dtype(n->m, rxj_onnx_arg(n, "x"));
    rxj_expr *most = rxj_int(n->c, dtype.bits - 1);
    rxj_expr *fits = RXJ_EMIT(n, "y >= 0 and y <= most", most);
    if (rxj_is(rxj_onnx_choice_arg(n, "direction", "LEFT RIGHT")->text, "LEFT"))
        return RXJ_EMIT(n, "where(fits, x << (y & most), 0)", fits, most);
    return RXJ_EMIT(
        n, dtype.code == kDLInt ? "x >> where(fits, y, most)" : "where(fits, x >> (y & most), 0)",
        fits, most);
}

static rxj_expr *cast(rxj_conversion *n) {
    return RXJ_EMIT(n, "astype(x, dtype)", rxj_onnx_dtype_arg(n, "to", NULL));
}

/* A bool's byte is 0 or 1. */
static rxj_expr *reinterpret(rxj_conversion *n) {
    bool has_bools = rxj_is_bool(rxj_onnx_dtype(n->m, rxj_onnx_arg(n, "x")));
    return RXJ_EMIT(n, "bitcast(bits, dtype)",
                    rxj_onnx_emit(n, has_bools ? "astype(x, 'uint8')" : "x"),
                    rxj_onnx_dtype_arg(n, "to", NULL));
}

static rxj_expr *gelu(rxj_conversion *n) {
    bool is_exact = rxj_is(rxj_onnx_choice_arg(n, "approximate", "none tanh")->text, "none");
    return RXJ_EMIT(n, n->row->formula,
                    rxj_onnx_emit(n, is_exact ? "nn.gelu(wide(x))" : "nn.gelu_tanh(wide(x))"));
}

/* An element is kept with the chance 1 - ratio, but only in training. */
static rxj_expr *dropout(rxj_conversion *n) {
    rxj_expr *x = rxj_onnx_arg(n, "x"), *ratio = rxj_onnx_arg(n, "ratio");
    rxj_expr *seed = rxj_onnx_arg(n, "seed"), *trains = rxj_onnx_arg(n, "training_mode");
    if (!trains || rxj_is_int(rxj_onnx_integer_arg(n, "training_mode"), 0))
        return RXJ_OUTPUTS(n, x,
                           !rxj_onnx_wants(n, 1) ? NULL
                           : n->opset < 10       ? rxj_onnx_emit(n, "ones_like(x)")
                                                 : rxj_onnx_emit(n, "ones_like(x, 'bool')"));
    ratio = RXJ_EMIT(n, "where(training_mode, astype(given, 'float32'), 0.0)",
                     ratio ? ratio : rxj_onnx_emit(n, "full([], 0.5)"));
    rxj_expr *kept = RXJ_EMIT(n, "random.uniform(x.shape, seed=s) >= rate", seed, ratio);
    return RXJ_OUTPUTS(
        n,
        RXJ_EMIT(n, "like(wide(x) * like(like(kept, rate) / (1 - rate), wide(x)), x)", kept, ratio),
        kept);
}

#define UNARY(name, operator) {name, "x", .formula = operator "(x)"}
#define BINARY(name, text) {name, "a b", .formula = (text)}
#define ACTIVATION(name, attributes, text)                                                         \
    {name, "x", attributes, .formula = (text), .traits = RXJ_ONNX_WIDENS}
#define FLOAT8_ROUNDING "saturate round_mode"

rxj_onnx_row rxj_onnx_elementwise_rows[] = {
    BINARY("Add", "a + b"),
    BINARY("Sub", "a - b"),
    BINARY("Mul", "a * b"),
    BINARY("Div", "a / b"),
    {"Mod", "a b", "fmod=False", .formula = "mod(a, b) if fmod else a % b"},
    {"Pow", "x y", .convert = power},
    {"Max", "first rest*", .convert = combine_all, "maximum(a, b)"},
    {"Min", "first rest*", .convert = combine_all, "minimum(a, b)"},
    {"Sum", "first rest*", .convert = combine_all, "a + b"},
    {"Mean", "first rest*", .convert = mean, "wide(a) + wide(b)"},

    BINARY("Equal", "a == b"),
    BINARY("Less", "a < b"),
    BINARY("LessOrEqual", "a <= b"),
    BINARY("Greater", "a > b"),
    BINARY("GreaterOrEqual", "a >= b"),
    BINARY("And", "a and b"),
    BINARY("Or", "a or b"),
    BINARY("Xor", "logical_xor(a, b)"),
    UNARY("Not", "logical_not"),
    UNARY("IsNaN", "isnan"),
    {"IsInf", "x", "detect_negative=True detect_positive=True",
     .formula = "(isinf(x) if detect_negative else x == inf) if detect_positive else "
                "x == -inf if detect_negative else zeros_like(x, 'bool')"},
    {"Where", "condition a b", .formula = "where(condition, a, b)"},
    {"Clip", "x min? max?", "min? max?", .formula = "clip(x, min, max)"},

    BINARY("BitwiseAnd", "a & b"),
    BINARY("BitwiseOr", "a | b"),
    BINARY("BitwiseXor", "bitwise_xor(a, b)"),
    UNARY("BitwiseNot", "bitwise_not"),
    {"BitShift", "x y", "direction", shift},

    {"Cast", "x", "to", cast, .ignored = FLOAT8_ROUNDING},
    {"CastLike", "x target", .formula = "like(x, target)", .ignored = FLOAT8_ROUNDING},
    {"BitCast", "x", "to", reinterpret},
    {"Identity", "x", .formula = "x", .traits = RXJ_ONNX_ANY_VALUE},
    {"Dropout", "x ratio? training_mode?", "ratio? seed?", dropout, .traits = RXJ_ONNX_FROM_7},

    UNARY("Neg", "negative"),
    UNARY("Abs", "abs"),
    {"Sign", "x", .formula = "where(isnan(x), x, sign(x))"},
    UNARY("Floor", "floor"),
    UNARY("Ceil", "ceil"),
    UNARY("Round", "round"),
    {"Reciprocal", "x", .formula = "1 / x"},
    UNARY("Sqrt", "sqrt"),
    UNARY("Exp", "exp"),
    UNARY("Expm1", "expm1"),
    UNARY("Log", "log"),
    UNARY("Log1p", "log1p"),
    UNARY("Sin", "sin"),
    UNARY("Cos", "cos"),
    UNARY("Tan", "tan"),
    UNARY("Asin", "asin"),
    UNARY("Acos", "acos"),
    UNARY("Atan", "atan"),
    UNARY("Sinh", "sinh"),
    UNARY("Cosh", "cosh"),
    UNARY("Tanh", "tanh"),
    UNARY("Asinh", "asinh"),
    UNARY("Acosh", "acosh"),
    UNARY("Atanh", "atanh"),
    UNARY("Erf", "erf"),

    UNARY("Sigmoid", "sigmoid"),
    UNARY("Relu", "nn.relu"),
    {"PRelu", "x slope", .formula = "where(x > 0, x, x * broadcast_to(slope, x.shape))",
     RXJ_ONNX_FROM_7},
    ACTIVATION("LeakyRelu", "alpha=0.01", "nn.leakyrelu(x, alpha)"),
    ACTIVATION("ThresholdedRelu", "alpha=1.0", "where(x > alpha, x, 0)"),
    ACTIVATION("Elu", "alpha=1.0", "nn.elu(x, alpha)"),
    ACTIVATION("Selu", "alpha=1.67326319217681885 gamma=1.05070102214813232",
               "nn.elu(x, alpha, gamma)"),
    ACTIVATION("Celu", "alpha=1.0", "nn.elu(x, alpha, 1.0, 1 / alpha)"),
    ACTIVATION("HardSigmoid", "alpha=0.2 beta=0.5", "clip(x * alpha + beta, 0, 1)"),
    ACTIVATION("HardSwish", "", "x * clip(x * (1.0 / 6) + 0.5, 0, 1)"),
    ACTIVATION("Softplus", "", "nn.softplus(x, threshold=inf)"),
    ACTIVATION("Softsign", "", "x / (1 + abs(x))"),
    ACTIVATION("Mish", "", "x * tanh(nn.softplus(x, threshold=inf))"),
    ACTIVATION("Swish", "alpha=1.0", "x * sigmoid(x * alpha)"),
    ACTIVATION("Shrink", "bias=0.0 lambd=0.5",
               "where(x < -lambd, x + bias, where(x > lambd, x - bias, 0))"),
    {"Gelu", "x", "approximate=none", gelu, "like(y, x)"},
    {"GeGLU", "x linear", "approximate=none", gelu, "like(y * wide(linear), x)"},
    {"SwiGLU", "x linear", "alpha=1.0", .formula = "x * sigmoid(x * alpha) * linear",
     RXJ_ONNX_WIDENS},

    UNARY("com.microsoft.Gelu", "nn.gelu"),
    {"com.microsoft.BiasGelu", "x bias", .formula = "nn.gelu(x + bias)", RXJ_ONNX_WIDENS},
    {"com.microsoft.FastGelu", "x bias?", .formula = "nn.gelu_tanh(x + bias)", RXJ_ONNX_WIDENS},
    ACTIVATION("com.microsoft.QuickGelu", "alpha=1.702", "x * sigmoid(x * alpha)"),
    {0},
};
