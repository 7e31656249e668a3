"""Recurrent layers, of any length.

Tracing PyTorch's own operators for them unrolls them, and so fixes the length. One operator of ours
is traced in their place.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from ..builder import Tensor, concat, stack
from .table import Call, translates

# Relax's operator, where PyTorch has each of its gates, and its further arguments.
_CELLS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "lstm": ("nn.lstm", [0, 3, 1, 2], {}),
    "gru": ("nn.gru", [1, 0, 2], {"linear_before_reset": True}),
    "rnn_tanh": ("nn.rnn", [0], {}),
    "rnn_relu": ("nn.rnn", [0], {"activations": "Relu"}),
}


def _reordered(weight: Tensor, gates: list[int]) -> Tensor:
    size = weight.shape[0] // len(gates)
    return concat([weight.slice(0, gate * size, (gate + 1) * size) for gate in gates], 0)


_LIBRARY = torch.library.Library("relaxjit", "FRAGMENT")
_LIBRARY.define(
    "recurrent(str cell, Tensor x, Tensor[] states, Tensor[] weights, bool has_biases, int layers, "
    "float dropout, bool is_training, bool is_bidirectional, bool is_batch_first) -> Tensor[]"
)


def _shapes(_cell: str, x: Any, states: list[Any], *settings: Any) -> list[Any]:
    width = states[0].shape[2] * (2 if settings[-2] else 1)
    return [x.new_empty(*x.shape[:2], width), *(each.new_empty(each.shape) for each in states)]


torch.library.register_fake("relaxjit::recurrent", _shapes, lib=_LIBRARY)


def _whole(cell: str, otherwise: Callable[..., Any], x: Any, hx: Any, *rest: Any) -> Any:
    """Packed sequences and projections are left to `otherwise`."""
    states = list(hx) if isinstance(hx, list | tuple) else [hx]
    if x.ndim != 3 or any(each.ndim != 3 or each.shape[2] != states[0].shape[2] for each in states):
        return otherwise(x, hx, *rest)
    return tuple(torch.ops.relaxjit.recurrent(cell, x, states, *rest))


def whole_layers(table: dict[Any, Callable[..., Any]]) -> dict[Any, Callable[..., Any]]:
    """Decompositions to take the place of those in PyTorch's table."""
    operators = {cell: getattr(torch.ops.aten, cell).input for cell in _CELLS}
    return {op: functools.partial(_whole, cell, table[op]) for cell, op in operators.items()}


class _WholeLayers(torch.overrides.TorchFunctionMode):
    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        cell = getattr(function, "__name__", "")
        if cell in _CELLS and function is getattr(torch, cell) and not kwargs:
            return _whole(cell, function, *args)
        return function(*args, **kwargs or {})


def keeping_layers_whole(model: torch.nn.Module) -> Any:
    """A context to trace the model in."""
    has_layers = any(isinstance(each, torch.nn.RNNBase) for each in model.modules())
    return _WholeLayers() if has_layers else contextlib.nullcontext()


@translates("relaxjit::recurrent")
def recurrent(
    c: Call,
    cell: str,
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    is_training: bool,
    is_bidirectional: bool,
    is_batch_first: bool,
    /,
) -> Any:
    c.require_inference(dropout * is_training * (layers - 1))
    name, gates, options = _CELLS[cell]
    directions, each = 1 + is_bidirectional, 4 if has_biases else 2
    options = {
        key: " ".join([value] * directions) if isinstance(value, str) else value
        for key, value in options.items()
    }
    options["direction"] = "bidirectional" if is_bidirectional else "forward"
    x = x.swap(0, 1) if is_batch_first else x
    lasts = []
    for first in range(0, layers * directions, directions):
        own = [_reordered(w, gates) for w in weights[first * each : (first + directions) * each]]
        w, r, *biases = (stack(own[kind::each], 0) for kind in range(each))
        starts = [state.slice(0, first, first + directions) for state in states]
        bias = concat(biases, 1) if biases else None
        y, *last = c.builder.op(name, x, w, r, bias, None, *starts, **options)
        x = y.swap(1, 2).reshape([*x.shape[:2], directions * r.shape[2]])
        lasts.append(last)
    return [
        x.swap(0, 1) if is_batch_first else x,
        *(concat(s, 0) for s in zip(*lasts, strict=True)),
    ]
