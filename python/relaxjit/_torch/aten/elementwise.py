"""Operators on each element. The traced result says what the operands are promoted to."""

import math
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily

from ..builder import Scalar, Tensor, is_number, working_dtype
from .table import Call, translates


def converted(value: Any, dtype: torch.dtype) -> Any:
    """An operand. A number stays one, and is rounded as PyTorch rounds it."""
    if isinstance(value, Scalar) and not value.is_on_host:
        value = value.tensor()
    if isinstance(value, Tensor | Scalar):
        return value.to(dtype)
    if value is None or (type(value), dtype) in ((float, torch.float64), (int, torch.int64)):
        return value
    with unset_fake_temporarily():
        wide = torch.float64 if isinstance(value, float) else torch.int64
        return torch.tensor(value, dtype=wide, device="cpu").to(dtype).item()


def promoted(c: Call, dtype: torch.dtype, *values: Any) -> list[Any]:
    """At least one of them is then a tensor."""
    operands = [converted(value, dtype) for value in values]
    if not any(isinstance(operand, Tensor) for operand in operands):
        operands[0] = c.builder.full([], operands[0], dtype)
    return operands


def widened(c: Call, *values: Any) -> list[Any]:
    """For a result of several steps, of which only the last is to round."""
    return promoted(c, working_dtype(c.dtype), *values)


def _precise(c: Call, *values: Any) -> list[Any]:
    """Beside 16-bit floats, a number or a wider tensor keeps float32's precision."""
    is_plain = all(
        value.dtype == c.dtype if isinstance(value, Tensor) else not isinstance(value, Scalar)
        for value in values
    )
    is_narrow = working_dtype(c.dtype) != c.dtype
    return (
        list(values)
        if is_narrow and is_plain and isinstance(values[0], Tensor)
        else widened(c, *values)
    )


def _names(text: str) -> dict[str, str]:
    """Of PyTorch's operators, and of Relax's. A word is one name for both, or has a colon."""
    return {word.partition(":")[0]: word.rpartition(":")[2] for word in text.split()}


_UNARY = _names("""
    abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh digamma erf erfc erfinv exp exp2
    expm1 floor lgamma log log10 log1p log2 neg:negative relu:nn.relu rsqrt sgn:sign sigmoid sign
    silu:nn.silu sin sinh sqrt tan tanh trunc
""")
_BINARY = _names("""
    atan2 bitwise_and bitwise_or bitwise_xor copysign floor_divide fmod:mod hypot
    logaddexp:log_add_exp maximum minimum nextafter remainder:floor_mod clamp_min:maximum
    clamp_max:minimum
""")
_COMPARISONS = _names("eq:equal ge:greater_equal gt:greater le:less_equal lt:less ne:not_equal")


@translates(" ".join(_UNARY))
def unary(c: Call, x: Tensor, /) -> Any:
    return x.to(c.dtype).op(_UNARY[c.name])


@translates(" ".join(_BINARY))
def binary(c: Call, x: Any, y: Any, /) -> Any:
    return c.builder.op(_BINARY[c.name], *promoted(c, c.dtype, x, y))


@translates(" ".join(_COMPARISONS))
def compare(c: Call, x: Any, y: Any, /) -> Any:
    examples = [_example(c.traced(i)) for i in range(2)]
    dtype = torch.result_type(*examples)
    return c.builder.op(_COMPARISONS[c.name], *promoted(c, dtype, x, y))


def _example(traced: Any) -> Any:
    """A number of the same kind for a symbolic one, which `result_type` would fix."""
    kinds = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}
    return kinds.get(type(traced), traced)


@translates("isnan isinf logical_not")
def test(c: Call, x: Tensor, /) -> Any:
    return x.op(c.name)


@translates("logical_and logical_or logical_xor")
def logical(c: Call, x: Tensor, y: Tensor, /) -> Any:
    return x.to(torch.bool).op(c.name, y.to(torch.bool))


@translates("signbit")
def signbit(c: Call, x: Tensor, /) -> Any:
    return (c.builder.op("copysign", 1, x) if x.dtype.is_floating_point else x) < 0


# ---- Arithmetic ----


@translates("add sub rsub")
def add(c: Call, x: Any, y: Any, /, alpha: Any = 1) -> Any:
    x, y = (y, x) if c.name == "rsub" else (x, y)
    if is_number(alpha, 1):
        x, y = _precise(c, x, y)
    else:
        x, y, alpha = widened(c, x, y, alpha)
        y = y * alpha
    return x + y if c.name == "add" else x - y


@translates("mul")
def multiply(c: Call, x: Any, y: Any, /) -> Any:
    return c.builder.op("multiply", *_precise(c, x, y))


@translates("div")
def divide(c: Call, x: Any, y: Any, /, rounding_mode: str | None = None) -> Any:
    x, y = _precise(c, x, y)
    if rounding_mode == "floor":
        return x // y
    return (x / y).op("trunc") if rounding_mode else x / y


@translates("reciprocal")
def reciprocal(c: Call, x: Tensor, /) -> Any:
    return 1 / x.to(c.dtype)


@translates("pow")
def power(c: Call, x: Any, y: Any, /) -> Any:
    if c.dtype == torch.bool:
        x, y = promoted(c, c.dtype, x, y)
        return x >= y
    return c.builder.op("power", *promoted(c, c.dtype, x, y))


@translates("ldexp")
def ldexp(c: Call, x: Tensor, exponent: Tensor, /) -> Any:
    return x.to(torch.float64) * exponent.to(torch.float64).op("exp2")


@translates("frexp")
def frexp(c: Call, x: Tensor, /) -> Any:
    x = x.to(torch.float64)
    is_usual = x.op("isfinite") & (x != 0)
    guess = is_usual.choose(abs(x).op("log2").op("floor"), 0)
    # A logarithm may round up to a whole number. Two factors, since one may overflow.
    half = (guess / 2).op("floor")
    scaled = x * (-half).op("exp2") * (half - guess).op("exp2")
    is_over = is_usual & (abs(scaled) >= 1)
    return [is_over.choose(scaled / 2, scaled), guess + is_over.to(torch.float64)]


@translates("fmax fmin")
def extreme_of_numbers(c: Call, x: Tensor, y: Tensor, /) -> Any:
    x, y = promoted(c, c.dtype, x, y)
    return ((x > y if c.name == "fmax" else x < y) | y.op("isnan")).choose(x, y)


@translates("bitwise_left_shift bitwise_right_shift __lshift__ __rshift__")
def shift(c: Call, x: Any, count: Any, /) -> Any:
    """By a count that is negative or too large, all bits are shifted out."""
    x, count = promoted(c, c.dtype, x, count)
    count = count if isinstance(count, Tensor) else c.builder.full([], count, c.dtype)
    bits = torch.iinfo(c.dtype).bits
    fits = (count >= 0) & (count < bits)
    is_left = c.name in ("bitwise_left_shift", "__lshift__")
    moved = c.builder.op(
        "left_shift" if is_left else "right_shift", x, fits.choose(count, bits - 1)
    )
    return fits.choose(moved, 0) if is_left or not c.dtype.is_signed else moved


@translates("gcd lcm")
def common_divisor(c: Call, x: Tensor, y: Tensor, /) -> Any:
    x, y = promoted(c, c.dtype, x, y)

    def turn(a: Tensor, b: Tensor) -> list[Any]:
        is_done = b == 0
        return [is_done.choose(a, b), is_done.choose(b, a % is_done.choose(1, b))]

    start = abs(x + y * 0), abs(y + x * 0)
    divisor = c.builder.loop(start, lambda _, b: (b != 0).op("max"), turn)[0]
    return divisor if c.name == "gcd" else abs(x / (divisor == 0).choose(1, divisor) * y)


@translates("round")
def round_(c: Call, x: Tensor, /, decimals: int = 0) -> Any:
    if not decimals:
        return x.op("round")
    x, factor = x.wide(), 10.0 ** abs(decimals)
    return (x * factor).op("round") / factor if decimals > 0 else (x / factor).op("round") * factor


@translates("angle")
def angle(c: Call, x: Tensor, /) -> Any:
    x = x.to(c.dtype)
    return x.op("isnan").choose(x, (x < 0).to(c.dtype) * math.pi)


# ---- Choosing ----


@translates("where")
def where(c: Call, condition: Tensor, x: Any, y: Any, /) -> Any:
    return condition.to(torch.bool).choose(*promoted(c, c.dtype, x, y))


@translates("masked_fill")
def masked_fill(c: Call, x: Tensor, mask: Tensor, value: Any, /) -> Any:
    return where(c, mask, value, x)


@translates("clamp hardtanh")
def clamp(c: Call, x: Tensor, low: Any, high: Any, /) -> Any:
    if not c.dtype.is_floating_point and c.dtype != torch.bool:  # a limit may be out of range
        limits = torch.iinfo(c.dtype)
        low = max(low, limits.min) if isinstance(low, int) else low
        high = min(high, limits.max) if isinstance(high, int) else high
    return c.builder.op("clip", *promoted(c, c.dtype, x, low, high))


# ---- Activations ----


@translates("gelu")
def gelu(c: Call, x: Tensor, /, approximate: str) -> Any:
    return x.op("nn.gelu_tanh" if approximate == "tanh" else "nn.gelu")


@translates("leaky_relu")
def leaky_relu(c: Call, x: Tensor, slope: Any, /) -> Any:
    return x.op("nn.leakyrelu", slope)


@translates("elu")
def elu(c: Call, x: Tensor, alpha: Any, scale: Any, input_scale: Any, /) -> Any:
    return x.op("nn.elu", alpha, scale, input_scale)


@translates("softplus")
def softplus(c: Call, x: Tensor, beta: Any, threshold: Any, /) -> Any:
    return x.op("nn.softplus", beta, threshold)
