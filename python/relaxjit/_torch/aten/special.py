"""Special functions, from their series and integrals, in float64.

The formulas are those of the NIST Digital Library of Mathematical Functions, by its numbers.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..builder import Size, Tensor
from .creation import window_phases
from .elementwise import promoted
from .table import Call, translates

_EULER = 0.5772156649015329
_TERMS = 36  # of a power series
_ASYMPTOTIC_TERMS = 20
_FAR = 13.0  # from where on an asymptotic series is the more accurate


def _reals(c: Call, *values: Any) -> list[Any]:
    """As float64 tensors of one shape, which have first been rounded to the result's dtype."""
    tensors = [promoted(c, c.dtype, value)[0].to(torch.float64) for value in values]
    shape = functools.reduce(lambda a, b: a + b, tensors).shape
    return [tensor.expand(shape) for tensor in tensors]


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Any:
    """The lowest power first."""
    return functools.reduce(lambda total, each: total * x + each, reversed(coefficients))


# ---- Bessel functions of order 0 and 1 ----


def _series(x: Tensor, order: int, sign: int, weight: Callable[[int], float] = lambda _: 1) -> Any:
    """10.2.2 and 10.25.2."""
    terms = [weight(k) / math.factorial(k) / math.factorial(k + order) for k in range(_TERMS)]
    total = _polynomial(x * x * (sign / 4), terms)
    return total * (x / 2) if order else total


def _hankel(order: int) -> list[float]:
    """10.17.1."""
    return [
        math.prod((4 * order**2 - (2 * j - 1) ** 2) / (8 * j) for j in range(1, k + 1))
        for k in range(_ASYMPTOTIC_TERMS)
    ]


def _far_bessel(x: Tensor, order: int, is_second_kind: bool) -> Any:
    """10.17.3 and 10.17.4."""
    terms, step = _hankel(order), -1 / (x * x)
    phase = x - (order / 2 + 0.25 + is_second_kind / 2) * math.pi
    even, odd = _polynomial(step, terms[::2]), _polynomial(step, terms[1::2]) / x
    return (even * phase.op("cos") - odd * phase.op("sin")) * (x * (math.pi / 2)).op("rsqrt")


@translates("special_bessel_j0 special_bessel_j1")
def bessel_j(c: Call, given: Tensor, /) -> Any:
    (x,), order = _reals(c, given), int(c.name[-1])
    far = _far_bessel(abs(x), order, False)
    return (abs(x) < _FAR).choose(_series(x, order, -1), far * x.op("sign") if order else far)


@translates("special_bessel_y0 special_bessel_y1")
def bessel_y(c: Call, given: Tensor, /) -> Any:
    """10.8.1."""
    (x,), order = _reals(c, given), int(c.name[-1])

    def digamma(k: int) -> float:
        return sum(1 / j for j in range(1, k + 1)) - _EULER

    near = 2 * (x / 2).op("log") * _series(x, order, -1)
    near -= _series(x, order, -1, lambda k: digamma(k) + digamma(k + order))
    near = (x == 0).choose(-math.inf, (near - 2 / x if order else near) / math.pi)
    return (x < _FAR).choose(near, _far_bessel(x, order, True))


def _scaled_bessel_i(x: Tensor, order: int) -> Any:
    """Times exp(-|x|). 10.40.1."""
    size = abs(x)
    far = _polynomial(-1 / size, _hankel(order)) * (size * (2 * math.pi)).op("rsqrt")
    near = _series(x, order, 1) * (-size).op("exp")
    return (size < 1.5 * _FAR).choose(near, far * x.op("sign") if order else far)


@translates("""
    i0 special_i1 special_i0e special_i1e special_modified_bessel_i0 special_modified_bessel_i1
""")
def bessel_i(c: Call, given: Tensor, /) -> Any:
    (x,) = _reals(c, given)
    scaled = _scaled_bessel_i(x, int("1" in c.name))
    return scaled if c.name.endswith("e") else scaled * abs(x).op("exp")


@translates("""
    special_modified_bessel_k0 special_modified_bessel_k1 special_scaled_modified_bessel_k0
    special_scaled_modified_bessel_k1
""")
def bessel_k(c: Call, given: Tensor, /) -> Any:
    """10.32.9 by the midpoint rule, as far as the integrand counts. Near 0, 10.30.2 and 10.31.2."""
    (x,), order, points = _reals(c, given), int(c.name[-1]), 128
    step = (20 / x).op("sqrt").op("asinh") * (2 / points)
    t = step.unsqueeze(-1) * (c.builder.arange(points, torch.float64) + 0.5)
    terms = ((t / 2).op("sinh").op("square") * x.unsqueeze(-1) * -2).op("exp")
    scaled = (terms * t.op("cosh") if order else terms).sum(-1) * step
    scaled = (x == math.inf).choose(0, scaled)
    near = (x < 0).choose(math.nan, 1 / abs(x) if order else -(x / 2).op("log") - _EULER)
    value = (x < 1e-9).choose(near * x.op("exp"), scaled)
    return value if "scaled" in c.name else value * (-x).op("exp")


@translates("special_spherical_bessel_j0")
def spherical_bessel(c: Call, given: Tensor, /) -> Any:
    (x,) = _reals(c, given)
    return (x == 0).choose(1, x.op("isinf").choose(0, x.op("sin") / x))


@translates("kaiser_window")
def kaiser_window(c: Call, length: Size, /, periodic: bool = True, beta: float = 12.0) -> Any:
    x = (1 - (window_phases(c, length, periodic) * 2 - 1).op("square")).op("sqrt") * abs(beta)
    peak = _scaled_bessel_i(c.builder.full([], beta, torch.float64), 0)
    return _scaled_bessel_i(x, 0) / peak * (x - abs(beta)).op("exp")


# ---- The normal distribution ----


def _scaled_erfc(x: Tensor) -> Any:
    """7.12.1."""
    terms = [float(math.prod(range(1, 2 * k, 2))) for k in range(8)]
    far = _polynomial(-0.5 / (x * x), terms) / (x * math.sqrt(math.pi))
    return (x > 25).choose(far, (x * x).op("exp") * x.op("erfc"))


@translates("special_erfcx")
def erfcx(c: Call, x: Tensor, /) -> Any:
    return _scaled_erfc(*_reals(c, x))


@translates("special_ndtri")
def quantile(c: Call, given: Tensor, /) -> Any:
    """Newton's method on log(erfc(t)), which is concave, from above."""
    (p,) = _reals(c, given)
    target = (p.op("minimum", 1 - p) * 2).op("log")
    t = (-target).op("sqrt")
    for _ in range(6):
        scaled = _scaled_erfc(t)
        t = t + (scaled.op("log") - t * t - target) * scaled * (math.sqrt(math.pi) / 2)
    return (target == -math.inf).choose(math.inf, t).op("copysign", p - 0.5) * math.sqrt(2)


# ---- Relatives of the gamma function ----

# B(2k) / (2k)!, of the Bernoulli numbers.
_BERNOULLI = [
    number / math.factorial(2 * k + 2)
    for k, number in enumerate((1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6))
]


def _zeta(s: Tensor, q: Tensor) -> Any:
    """Terms up to a large enough `q`, and then Euler and Maclaurin's remainder, 25.11.43."""

    def is_near(a: Tensor) -> Any:
        return (a < 20) & (a > -1e7)

    def turn(total: Tensor, a: Tensor) -> list[Any]:
        return [is_near(a).choose(total + a.op("power", -s), total), is_near(a).choose(a + 1, a)]

    first = [q.op("power", -s), q + 1]
    total, a = s.builder.loop(first, lambda _, a: is_near(a).op("max"), turn)
    rest, factor = a / (s - 1) + 0.5, s / a
    for k, coefficient in enumerate(_BERNOULLI):
        rest, factor = (
            rest + factor * coefficient,
            factor * (s + 2 * k + 1) * (s + 2 * k + 2) / (a * a),
        )
    power = a.op("power", -s)
    total = (power == 0).choose(total, total + rest * power)
    is_pole = (s == 1) | ((s > 1) & (q <= 0) & (q == q.op("floor")))
    return is_pole.choose(math.inf, (s < 1).choose(math.nan, total))


@translates("special_zeta")
def zeta(c: Call, s: Any, q: Any, /) -> Any:
    return _zeta(*_reals(c, s, q))


@translates("polygamma")
def polygamma(c: Call, n: int, given: Tensor, /) -> Any:
    if not n:
        return given.to(c.dtype).op("digamma")
    s, x = _reals(c, n + 1, given)
    if n > 1:
        return _zeta(s, x) * (-((-1.0) ** n) * math.gamma(n + 1))
    is_reflected = x < 0.5  # 5.15.6
    value = _zeta(s, is_reflected.choose(1 - x, x))
    return is_reflected.choose((math.pi / (x * math.pi).op("sin")).op("square") - value, value)


@translates("igamma igammac")
def incomplete_gamma(c: Call, first: Tensor, second: Tensor, /) -> Any:
    """The series 8.7.1 below the peak. Above it, the continued fraction 8.9.2 by Lentz's method."""
    a, x = _reals(c, first, second)
    is_usual = (a > 0) & (x > 0) & (a + x).op("isfinite")
    is_below = x < a + 1

    def add_term(k: Any, total: Tensor, term: Tensor) -> list[Any]:
        return [k + 1, total + term, term * x / (a + k)]

    def add_level(k: Any, value: Tensor, up: Tensor, down: Tensor) -> list[Any]:
        numerator, denominator = (a - k) * k, x - a + (2 * k + 1)
        up, down = denominator + numerator / up, 1 / (denominator + numerator * down)
        return [k + 1, value * up * down, up, down]

    def while_any(where: Tensor, goes_on: Callable[..., Tensor]) -> Callable[..., Any]:
        return lambda _, *state: (is_usual & where & goes_on(*state)).op("max")

    summing = while_any(is_below, lambda total, term: term > total * 1e-16)
    series = c.builder.loop([1, a.full(0), 1 / a], summing, add_term)[1]
    dividing = while_any(~is_below, lambda _, up, down: abs(up * down - 1) > 1e-14)
    start = 1 / (x - a + 1)
    fraction = c.builder.loop([1, start, a.full(1e300), start], dividing, add_level)[1]
    tail = is_below.choose(series, fraction) * (a * x.op("log") - x - a.op("lgamma")).op("exp")
    edge = (x > a).choose(a.full(1), (x < a).choose(a.full(0), math.nan))
    edge = ((a < 0) | (x < 0)).choose(math.nan, edge)
    if c.name == "igamma":
        return is_usual.choose(is_below.choose(tail, 1 - tail), edge)
    return is_usual.choose(is_below.choose(1 - tail, tail), 1 - edge)


# ---- Orthogonal polynomials, 18.9.1 ----

# The polynomial of degree 1, and that of degree k + 1 from those of degree k and k - 1.
_RECURRENCES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    **{
        f"chebyshev_polynomial_{kind}": (first, lambda x, _, p, q: 2 * x * p - q)
        for kind, first in {
            "t": lambda x: x,
            "u": lambda x: 2 * x,
            "v": lambda x: 2 * x - 1,
            "w": lambda x: 2 * x + 1,
        }.items()
    },
    "hermite_polynomial_h": (lambda x: 2 * x, lambda x, k, p, q: 2 * (x * p - q * k)),
    "hermite_polynomial_he": (lambda x: x, lambda x, k, p, q: x * p - q * k),
    "laguerre_polynomial_l": (
        lambda x: 1 - x,
        lambda x, k, p, q: ((2 * k + 1 - x) * p - q * k) / (k + 1),
    ),
    "legendre_polynomial_p": (
        lambda x: x,
        lambda x, k, p, q: (x * p * (2 * k + 1) - q * k) / (k + 1),
    ),
}
_SHIFTED = [f"shifted_{name}" for name in _RECURRENCES if "chebyshev" in name]


@translates(" ".join(f"special_{name}" for name in [*_RECURRENCES, *_SHIFTED]))
def orthogonal_polynomial(c: Call, given: Any, degree: Any, /) -> Any:
    """A negative degree gives 0."""
    x, n = _reals(c, given, degree)
    x, n = 2 * x - 1 if "shifted" in c.name else x, n.op("isfinite").choose(n, -1).to(torch.int64)
    first, following = _RECURRENCES[c.name.removeprefix("special_").removeprefix("shifted_")]

    def turn(i: Any, last: Tensor, before: Tensor) -> list[Any]:
        return [(n > i + 1).choose(following(x, i + 1, last, before), last), last]

    value = c.builder.repeat(n.op("max").op("maximum", 1).item() - 1, [first(x), x.full(1)], turn)[
        0
    ]
    return (n > 0).choose(value, (n == 0).to(torch.float64))
