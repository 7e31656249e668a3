"""A Relax function for some of a graph's nodes: its parameters, its checks and its results."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx

from .. import _native
from .builder import Builder, Complex, Scalar, Tensor, dtype_code
from .graph import traced
from .sizes import SYMBOLIC, Sizes, symbolic
from .walk import Walk


def _given_name(size: torch.SymInt) -> str | None:
    """The name of the `Dim` that the caller gave for this size."""
    shapes = size.node.shape_env
    for source, name in shapes.source_name_to_debug_name.items():
        if shapes.source_to_var.get(source) == symbolic(size) and name.isidentifier():
            return str(name)
    return None


class Function:
    """`ranges` has the bounds of the inputs' sizes, as `Sizes` takes them."""

    def __init__(self, name: str, ranges: Mapping[sympy.Basic, Any] | None) -> None:
        self.builder = Builder(name)
        self.walk = Walk(self.builder, Sizes(self.builder, ranges))
        self._ranges = ranges or {}
        self._taken: set[str] = set()
        self._symbol_names: dict[sympy.Basic, str] = {}
        self._parameters: dict[fx.Node, Any] = {}
        self._derived: list[tuple[Scalar, str, Any]] = []  # symbols that stand for expressions

    def _new_name(self, wish: str) -> str:
        name = re.sub(r"\W|^(?=\d)", "_", wish, flags=re.ASCII)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    # ---- Parameters ----

    def declare(self, inputs: Mapping[fx.Node, str], weights: Mapping[fx.Node, str]) -> None:
        """Each has its name. A complex tensor gains a last axis of 2."""
        sizes = self.walk.sizes
        names = {node: self._new_name(name) for node, name in {**inputs, **weights}.items()}
        for node, name in names.items():
            for axis, size in enumerate(getattr(traced(node), "shape", ())):
                if not sizes.knows(size) and symbolic(size).is_Symbol:
                    self._new_symbol(size, _given_name(size) or f"{name}_{axis}")
        for node, name in names.items():
            self._parameters[node] = self._declare(traced(node), name, node in weights)
        for symbol, name, size in self._derived:
            if sizes.knows(size):
                self._check(
                    symbol == sizes.of(size), f"{name} == {self._text(size)}", {name: symbol}
                )
        for node, parameter in self._parameters.items():
            is_complex = isinstance(parameter, Tensor) and traced(node).is_complex()
            self.walk.give(node, Complex.of_pairs(parameter) if is_complex else parameter)

    def _declare(self, value: Any, name: str, is_weight: bool) -> Any:
        if isinstance(value, torch.Tensor):
            if value.layout != torch.strided:
                raise NotImplementedError(f"{name} is {value.layout}; call to_dense()")
            shape = [self._dim(size, f"{name}_{axis}") for axis, size in enumerate(value.shape)]
            dtype = value.dtype.to_real() if value.is_complex() else value.dtype
            step = _native.build_weight if is_weight else _native.build_input
            return self.builder.step(
                step, name, dtype_code(dtype), shape + [2] * value.is_complex()
            )
        if not isinstance(value, SYMBOLIC | int | float):
            raise NotImplementedError(f"{name} is neither a tensor nor a number")
        is_real = isinstance(value, torch.SymFloat | float)
        code = dtype_code(torch.float64 if is_real else torch.int64)
        given = self.builder.step(_native.build_scalar_input, name, code)
        if isinstance(value, torch.SymBool | bool):
            return given != 0
        if is_real:
            return given
        self._symbol_names.setdefault(symbolic(value), name)
        if not self.walk.sizes.knows(value):
            return given.tensor().item()  # only a symbol can be in a shape
        self._derived.append((given, name, value))
        return self.walk.sizes.of(value)

    def _dim(self, size: Any, name: str) -> Any:
        if isinstance(size, int) or symbolic(size).is_Atom:
            return self.walk.sizes.of(size)
        symbol = self._new_symbol(size, name)
        self._derived.append((symbol, name, size))
        return symbol

    def _new_symbol(self, size: torch.SymInt, wish: str) -> Any:
        allowed, name = self._ranges.get(symbolic(size)), self._new_name(wish)
        bound = int(allowed.upper) if allowed is not None and allowed.upper.is_Integer else -1
        symbol = self.builder.step(_native.build_symbol, name, bound)
        self._symbol_names.setdefault(symbolic(size), name)
        self.walk.sizes.learn(size, symbol)
        return symbol

    # ---- Checks ----

    def assume(self, conditions: Iterable[sympy.Basic]) -> None:
        """Has each call check these, as far as they are about the inputs' sizes."""
        sizes = self.walk.sizes
        for condition in dict.fromkeys(conditions):
            if condition.free_symbols and sizes.knows(condition):
                symbols = sorted(condition.free_symbols, key=str)[:2]
                shown = {self._text(symbol): sizes.of(symbol) for symbol in symbols}
                self._check(sizes.of(condition), self._text(condition), shown)

    def _text(self, expression: Any) -> str:
        names = {str(key): name for key, name in self._symbol_names.items() if key.is_Symbol}
        return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), str(symbolic(expression)))

    def _check(self, condition: Any, text: str, shown: Mapping[str, Any]) -> None:
        found = " and ".join(f"{name} is {{}}" for name in shown)
        self.builder.check(condition, f"torch.export assumed {text}, but {found}", *shown.values())

    # ---- Results ----

    def let_update(self, parameters: Iterable[fx.Node]) -> None:
        self.walk.writable += [self._parameters[node] for node in parameters]

    def finish(
        self, outputs: Sequence[fx.Node], updates: Mapping[fx.Node, fx.Node]
    ) -> _native.Module:
        """`updates` has each parameter's new value. All are read before any is written."""
        self.builder.place(None)
        results = [self._result(node) for node in outputs]
        writes = [
            (self._parameters[key], self._result(node))
            for key, node in updates.items()
            if getattr(self.walk.values[node], "base", None) is not self._parameters[key]
        ]
        for parameter, value in writes:
            parameter.update("overwrite", value)
        return self.builder.finish(results)

    def _result(self, node: fx.Node) -> Any:
        value = self.walk.values[node]
        if isinstance(value, Complex):
            return value.pairs()
        return value.op("copy") if isinstance(value, Tensor) else value
