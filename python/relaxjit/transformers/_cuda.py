"""Calling a decoder on a GPU so that no kernel's arguments change from one step to the next.

Each step then launches the same graph, and updates none of its nodes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._compiled import Function
from .._tensors import TENSOR, TUPLE, lend
from .._values import Opaque


def widened(slots: NDArray[Any], mask: NDArray[Any], width: int) -> list[NDArray[Any]]:
    """Attention ends at each token's own column, and reads on only to the end of that tile.

    What it finds there must be finite, so the new entries name the sequence's first slot.
    """
    rows, length = slots.shape
    table, seen = np.empty((rows, width), slots.dtype), np.zeros((rows, width), mask.dtype)
    table[:, :length], table[:, length:], seen[:, :length] = slots, slots[:, :1], mask
    return [table, seen]


def call(function: Function, arguments: Sequence[Any]) -> Any:
    """The arrays are copied in as one tuple, which takes one wait and keeps its addresses."""
    instance = function._instance
    arrays = [np.ascontiguousarray(x) for x in arguments if isinstance(x, np.ndarray)]
    with instance.turn:
        _, copies = _native.copy_in(
            instance.handle, (TUPLE, tuple((TENSOR, lend(x)[0]) for x in arrays))
        )
    staged = (Opaque((TENSOR, capsule), instance.executable) for _, (capsule, *_) in copies)
    return function(*(next(staged) if isinstance(x, np.ndarray) else x for x in arguments))
