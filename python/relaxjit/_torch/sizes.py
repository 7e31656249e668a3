"""PyTorch's symbolic sizes, and Python's arithmetic on them, as the builder's scalars."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sympy
import torch

from .builder import Builder, Scalar

SYMBOLIC = torch.SymInt | torch.SymFloat | torch.SymBool

Operation = Callable[..., Any]  # of the builder, and then of numbers and scalars


def _is_real(value: Any) -> bool:
    return value.dtype.is_floating_point if isinstance(value, Scalar) else isinstance(value, float)


def _real(b: Builder, value: Any) -> Any:
    return b.cast(value, torch.float64)


def _integer(b: Builder, value: Any) -> Any:
    """One that comes from data goes to the host, since it may be a size."""
    value = b.cast(value, torch.int64)
    return value.tensor().item() if isinstance(value, Scalar) and not value.is_on_host else value


def _python(function: Callable[[Any, Any], Any]) -> Operation:
    return lambda _, *operands: functools.reduce(function, operands)


def _each(name: str) -> Operation:
    return lambda b, *operands: functools.reduce(functools.partial(b.apply, name), operands)


def _of_reals(name: str) -> Operation:
    return lambda b, *operands: b.apply(name, *(_real(b, each) for each in operands))


def _rounding(name: str) -> Operation:
    return lambda b, x: _integer(b, b.apply(name, x) if _is_real(x) else x)


def _round(b: Builder, x: Any, digits: int | None = None) -> Any:
    if digits is None or not _is_real(x):
        return _rounding("nearbyint")(b, x)
    return b.apply("nearbyint", x * 10.0**digits) / 10.0**digits


def _power(b: Builder, base: Any, exponent: Any) -> Any:
    if isinstance(exponent, int) and exponent >= 0:
        return functools.reduce(operator.mul, [base] * exponent, 1)
    power = _of_reals("pow")(b, base, exponent)
    is_real = _is_real(base) or _is_real(exponent) or isinstance(exponent, int)
    return power if is_real else _rounding("nearbyint")(b, power)


def _floor_divide(b: Builder, x: Any, y: Any) -> Any:
    return b.apply("floor", x / y) if _is_real(x) or _is_real(y) else x // y


def _modulo(b: Builder, x: Any, y: Any) -> Any:
    return x - _floor_divide(b, x, y) * y if _is_real(x) or _is_real(y) else x % y


def _bitwise(name: str) -> Operation:
    def operation(b: Builder, *operands: Any) -> Any:
        are_bools = all(
            isinstance(x, bool) or getattr(x, "dtype", 0) == torch.bool for x in operands
        )
        return _each(name if are_bools else f"bitwise_{name}")(b, *operands)

    return operation


_FUNCTIONS = ("sqrt", "log2", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")

# By the names of the functions in a graph, and of the classes in an expression.
_ROWS: dict[str, Operation] = {
    "add Add": _python(operator.add),
    "sym_sum": lambda _, terms: sum(terms),
    "sub": _python(operator.sub),
    "mul Mul": _python(operator.mul),
    "truediv IntTrueDiv FloatTrueDiv": _python(operator.truediv),
    "floordiv FloorDiv CleanDiv": _floor_divide,
    "mod Mod PythonMod": _modulo,
    "ModularIndexing": lambda _, x, divisor, modulus: x // divisor % modulus,
    "pow Pow PowByNatural": _power,
    "FloatPow": _of_reals("pow"),
    "neg": lambda _, x: -x,
    "pos Identity": lambda _, x: x,
    "abs Abs": lambda b, x: b.apply("max", x, -x),
    "min sym_min Min": _each("min"),
    "max sym_max Max": _each("max"),
    "eq Equality": _each("=="),
    "ne Unequality": _each("!="),
    "le LessThan": _each("<="),
    "lt StrictLessThan": _each("<"),
    "ge GreaterThan": _each(">="),
    "gt StrictGreaterThan": _each(">"),
    "and_ And BitwiseFn_bitwise_and": _bitwise("and"),
    "or_ Or BitwiseFn_bitwise_or": _bitwise("or"),
    "xor BitwiseFn_bitwise_xor": _each("bitwise_xor"),
    "lshift": _each("shift_left"),
    "rshift": _each("shift_right"),
    "not_ sym_not Not": lambda b, x: b.apply("not", x),
    "sym_ite Where": lambda b, *operands: b.apply("if", *operands),
    "sym_float ToFloat": _real,
    "trunc sym_int TruncToInt": _rounding("trunc"),
    "floor FloorToInt": _rounding("floor"),
    "ceil ceiling CeilToInt": _rounding("ceil"),
    "round RoundToInt RoundDecimal": _round,
    "TruncToFloat": _of_reals("trunc"),
    **{f"_sym_{name} sym_{name} OpaqueUnaryFn_{name}": _of_reals(name) for name in _FUNCTIONS},
}
OPERATIONS = {name: operation for names, operation in _ROWS.items() for name in names.split()}


def symbolic(size: Any) -> sympy.Basic:
    return size.node.expr if isinstance(size, SYMBOLIC) else sympy.sympify(size)


class Sizes:
    """The values of PyTorch's symbols in one function.

    `ranges` has those of the inputs' sizes. It is None if the caller checks what tracing assumed.
    """

    def __init__(self, builder: Builder, ranges: Mapping[sympy.Basic, Any] | None) -> None:
        self._builder = builder
        self._ranges = ranges
        self._values: dict[sympy.Basic, Any] = {}

    def inner(self) -> Sizes:
        """For a branch or a loop, whose own symbols end with it."""
        inner = Sizes(self._builder, self._ranges)
        inner._values = dict(self._values)
        return inner

    def knows(self, size: Any) -> bool:
        return isinstance(size, int) or symbolic(size).free_symbols <= self._values.keys()

    def learn(self, size: Any, value: Any) -> None:
        """Solves `size == value`, if that defines a symbol."""
        if self.knows(size) or not isinstance(expression := symbolic(size), sympy.Expr):
            return
        offset, multiple = expression.as_coeff_Add()
        factor, symbol = multiple.as_coeff_Mul()
        if expression.is_Symbol:
            self._values[expression] = value
        elif symbol.is_Symbol and isinstance(size, torch.SymInt):
            self._values[symbol] = (value - int(offset)) // int(factor)

    def of(self, size: Any) -> Any:
        return size if isinstance(size, int) else self._translate(symbolic(size))

    def _translate(self, expression: sympy.Basic) -> Any:
        if expression in self._values:
            return self._values[expression]
        if expression.is_Integer:
            return int(expression)
        if expression.is_Number:
            return float(expression)
        if expression in (sympy.true, sympy.false):
            return bool(expression)
        if type(expression).__name__ not in OPERATIONS:
            raise NotImplementedError(f"the size {expression} cannot be expressed in Relax")
        operands = map(self._translate, expression.args)
        value = OPERATIONS[type(expression).__name__](self._builder, *operands)
        self._values[expression] = value
        return value

    def least(self, size: sympy.Basic) -> int:
        """Tracing takes any size to be at least 2, so as in PyTorch only more than that counts."""
        allowed = (self._ranges or {}).get(size)
        return int(allowed.lower) if allowed is not None and allowed.lower > 2 else 0

    def at_small_sizes(self, *sizes: Any) -> Iterator[list[int]]:
        """Their values when the inputs' sizes are those that tracing has set aside."""
        expressions = [symbolic(size) for size in sizes]
        symbols = list(set().union(*(each.free_symbols for each in expressions)))
        if self._ranges is None or not all(symbol.is_integer for symbol in symbols):
            return
        choices = [[self.least(symbol)] if self.least(symbol) else [0, 1] for symbol in symbols]
        for values in itertools.product(*choices):
            given = dict(zip(symbols, map(sympy.Integer, values), strict=True))
            try:
                yield [int(each.xreplace(given)) for each in expressions]
            except (ZeroDivisionError, AssertionError, TypeError):
                continue  # the model has no meaning there
