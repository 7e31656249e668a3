"""Recurrent layers, of any length."""

from typing import Any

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


def _is_projected(_x: Any, states: Any, *_others: Any) -> bool:
    return isinstance(states, list | tuple) and bool(states[0].shape[2] != states[1].shape[2])


@translates("lstm.input gru.input rnn_tanh.input rnn_relu.input", decomposes_if=_is_projected)
def recurrent(
    c: Call,
    x: Tensor,
    states: Any,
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
    name, gates, options = _CELLS[c.name]
    directions, each = 1 + is_bidirectional, 4 if has_biases else 2
    options = {
        key: " ".join([value] * directions) if isinstance(value, str) else value
        for key, value in options.items()
    }
    options["direction"] = "bidirectional" if is_bidirectional else "forward"
    x = x.swap(0, 1) if is_batch_first else x
    states, lasts = states if isinstance(states, list) else [states], []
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
