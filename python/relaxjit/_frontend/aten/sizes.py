"""PyTorch's symbolic sizes, and conditions on them, as TIR expressions."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import sympy
import torch
from tvm import tirx


def _real(value: Any) -> Any:
    return value.astype("float64")


def _integer(value: Any) -> Any:
    return value.astype("int64")


_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": tirx.floordiv,
    "CleanDiv": tirx.floordiv,
    "Mod": tirx.floormod,
    "PythonMod": tirx.floormod,
    "Min": tirx.min,
    "Max": tirx.max,
    "IntTrueDiv": lambda a, b: _real(a) / _real(b),
    "FloatTrueDiv": operator.truediv,
    "FloatPow": tirx.power,
    "BitwiseFn_bitwise_and": tirx.bitwise_and,
    "BitwiseFn_bitwise_or": tirx.bitwise_or,
    "Equality": tirx.EQ,
    "Unequality": tirx.NE,
    "LessThan": tirx.LE,
    "StrictLessThan": tirx.LT,
    "GreaterThan": tirx.GE,
    "StrictGreaterThan": tirx.GT,
    "And": tirx.And,
    "Or": tirx.Or,
}

# These take all their arguments at once.
_CALLS: dict[str, Callable[..., Any]] = {
    "Not": tirx.Not,
    "Abs": tirx.abs,
    "Where": tirx.Select,
    "Identity": lambda a: a,
    "ToFloat": _real,
    "TruncToFloat": tirx.trunc,
    "TruncToInt": _integer,
    "FloorToInt": lambda a: _integer(tirx.floor(a)),
    "CeilToInt": lambda a: _integer(tirx.ceil(a)),
    "RoundToInt": lambda a: _integer(tirx.nearbyint(a)),
    "OpaqueUnaryFn_sqrt": lambda a: tirx.sqrt(_real(a)),
    "OpaqueUnaryFn_log2": lambda a: tirx.log2(_real(a)),
}


def symbolic(size: int | torch.SymInt | torch.SymBool | sympy.Basic) -> sympy.Expr:
    return size.node.expr if isinstance(size, torch.SymInt | torch.SymBool) else sympy.sympify(size)


class Sizes:
    """The values of PyTorch's symbols inside one Relax function."""

    def __init__(self) -> None:
        self._values: dict[sympy.Symbol, Any] = {}

    def knows(self, size: int | torch.SymInt) -> bool:
        return bool(symbolic(size).free_symbols <= self._values.keys())

    def learn(self, size: int | torch.SymInt, value: Any) -> None:
        """Solves `size == value`, if that defines a symbol."""
        expression = symbolic(size)
        if self.knows(size) or len(expression.free_symbols) > 1:
            return
        offset, multiple = expression.as_coeff_Add()
        factor, symbol = multiple.as_coeff_Mul()
        if symbol.is_Symbol:
            self._values[symbol] = (value - int(offset)) // int(factor)

    def of(self, size: int | torch.SymInt) -> Any:
        return self._translate(symbolic(size))

    def shape(self, sizes: Iterable[int | torch.SymInt]) -> list[Any]:
        return [self.of(size) for size in sizes]

    def _translate(self, expression: sympy.Expr) -> Any:
        if expression in self._values:
            return self._values[expression]
        if expression.is_Integer:
            return tirx.IntImm("int64", int(expression))
        if expression.is_Float or expression.is_Rational:
            return tirx.FloatImm("float64", float(expression))
        if expression in (sympy.true, sympy.false):
            return tirx.const(bool(expression), "bool")
        if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
            factors = [self._translate(expression.base)] * int(expression.exp)
            return functools.reduce(operator.mul, factors)
        if function := _FUNCTIONS.get(type(expression).__name__):
            operands = [self._translate(operand) for operand in expression.args]
            if any(operand.ty.dtype == "float64" for operand in operands):
                operands = [_real(operand) for operand in operands]
            return functools.reduce(function, operands)
        if call := _CALLS.get(type(expression).__name__):
            return call(*map(self._translate, expression.args))
        raise NotImplementedError(f"the size {expression} cannot be expressed in Relax")
