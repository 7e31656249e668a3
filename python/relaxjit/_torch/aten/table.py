"""The table of translations, and how an operator's arguments reach one.

A translation takes the call, then the operator's first arguments by position, and then others by
their names in its schema. An argument that it does not take must have its default.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import fx

from ..builder import Builder, Tensor

if TYPE_CHECKING:
    from ..walk import Walk

# The traced result has the dtype. The others only say where and how tensors are kept.
_SETTLED = frozenset(("dtype", "device", "pin_memory", "memory_format", "non_blocking"))

Translation = TypeVar("Translation", bound=Callable[..., Any])


class TrainingError(ValueError):
    """The model does what only training wants."""


@dataclass(frozen=True)
class Call:
    walk: Walk
    node: fx.Node
    result: Any  # as it was traced

    @property
    def builder(self) -> Builder:
        return self.walk.builder

    @property
    def name(self) -> str:
        return str(self.node.target.__name__).partition(".")[0]

    @property
    def dtype(self) -> torch.dtype:
        """Of the first result, or of its parts if it is complex."""
        first = self.result[0] if isinstance(self.result, list | tuple) else self.result
        return first.dtype.to_real() if first.is_complex() else first.dtype

    def traced(self, index: int) -> Any:
        """An argument, as it was traced."""
        return fx.node.map_arg(self.node.args[index], lambda node: node.meta["val"])

    def refusal(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{self.name}: {what} is not supported")

    def require_inference(self, dropout: float) -> None:
        if dropout:
            raise TrainingError(f"the dropout of {self.name} is random; call eval()")


@dataclass(frozen=True)
class Row:
    function: Callable[..., Any]
    positional: int
    named: frozenset[str]
    takes_scalars: bool  # whether a tensor of rank 0 passes for one of one element
    decomposes_if: Callable[..., bool] | None  # of the traced arguments

    def __call__(self, call: Call, arguments: Mapping[str, Any]) -> Any:
        values = list(arguments.values())[: self.positional]
        named = {
            name: arguments[name]
            for name in self.named
            if name in list(arguments)[self.positional :]
        }
        schema = getattr(call.node.target, "_schema", None)
        for parameter in schema.arguments[self.positional :] if schema else ():
            name, value = parameter.name, arguments[parameter.name]
            if name not in named and name not in _SETTLED and not _is_default(parameter, value):
                shown = f"{name}={value!r}" if isinstance(value, int | float | str) else name
                raise call.refusal(f"the argument {shown}")
        if self.takes_scalars:
            values = [x.reshape([1]) if isinstance(x, Tensor) and not x.rank else x for x in values]
        return self.function(call, *values, **named)


def _is_default(parameter: Any, value: Any) -> bool:
    if value is None or value is torch.strided:
        return True
    is_plain = isinstance(value, int | float | str | list)
    return is_plain and parameter.has_default_value() and bool(value == parameter.default_value)


def arguments_of(operator: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """All that the schema has, in its order."""
    return {
        each.name: args[i] if i < len(args) else keywords.get(each.name, each.default_value)
        for i, each in enumerate(operator._schema.arguments)
    }


class Table:
    """A bare name stands for the overloads that PyTorch does not itself define by others."""

    def __init__(self) -> None:
        self._rows: dict[str, Row] = {}

    def __call__(
        self,
        names: str,
        *,
        takes_scalars: bool = False,
        decomposes_if: Callable[..., bool] | None = None,
    ) -> Callable[[Translation], Translation]:
        def add(function: Translation) -> Translation:
            parameters = list(inspect.signature(function).parameters.values())[1:]
            named = [each.name for each in parameters if each.kind is not each.POSITIONAL_ONLY]
            positional = len(parameters) - len(named)
            row = Row(function, positional, frozenset(named), takes_scalars, decomposes_if)
            for name in names.split():
                self._rows[name if "::" in name else f"aten::{name}"] = row
            return function

        return add

    def find(self, operator: Any) -> Row | None:
        if not isinstance(operator, torch._ops.OpOverload):
            return self._rows.get(f"higher_order::{operator.name()}")
        name = operator._schema.name
        if row := self._rows.get(f"{name}.{operator._overloadname}"):
            return row
        row = self._rows.get(name)
        return None if not row or operator._schema.is_mutable or operator._can_decompose() else row


translates = Table()
