"""Operators that a traced model calls in the place of its cache, and for its quantised weights.

They exist only in graphs: each has a shape for tracing, and a translation. Pages are tensors of
(heads, slots, features), and `slots[sequence, column]` says which slot has that token.
"""

from collections.abc import Callable
from typing import Any

import torch

from .._torch.aten.table import Call, translates
from .._torch.builder import Tensor

_library = torch.library.Library("relaxjit_transformers", "DEF")


def _operator(
    schema: str, shape: Callable[..., Any], dtype: torch.dtype | None = torch.float32
) -> Callable[[Callable[..., Tensor]], Any]:
    """Makes a translation into the operator itself, whose result has that shape and dtype.

    None stands for the dtype of its first argument.
    """

    def define(translation: Callable[..., Tensor]) -> Any:
        name = _library.define(f"{translation.__name__}{schema} -> Tensor")
        operator = getattr(torch.ops.relaxjit_transformers, name).default
        torch.library.register_fake(
            operator, lambda x, *rest: x.new_empty(shape(x, *rest), dtype=dtype)
        )
        translates(operator.name())(translation)
        return operator

    return define


@_operator("(Tensor x, SymInt[] shape)", lambda x, shape: shape, dtype=None)
def regroup(c: Call, x: Tensor, shape: list[Any], /) -> Tensor:
    """A reshape from which tracing learns nothing, so that each size keeps a bound of its own."""
    return x.reshape(shape)


@_operator(
    "(Tensor pages, Tensor new, Tensor slots, str name)",
    lambda pages, new, *_: (new.shape[1], pages.shape[0], new.shape[2]),
)
def remember(c: Call, pages: Tensor, new: Tensor, slots: Tensor, name: str, /) -> Tensor:
    """Writes `new`, of (tokens, heads, features), to the pages of that name, and gives those.

    Their shape is known only once they have been traced. Until then they are a vector of slots.
    """
    by_head = new.to(pages.dtype).swap(0, 1)
    return pages.update("index_put", [None, slots], by_head, in_place=True, distinct=True)


@_operator(
    "(Tensor pages, Tensor slots)",
    lambda pages, slots: (slots.shape[0], pages.shape[0], slots.shape[1], pages.shape[2]),
)
def recall(c: Call, pages: Tensor, slots: Tensor, /) -> Tensor:
    """The scheduler makes this an operand of attention, if nothing is written in between."""
    (heads, _, features), (sequences, columns) = pages.shape, slots.shape
    return c.builder.compute(
        "pages",
        [sequences, heads, columns, features],
        lambda s, head, j, i: pages.at(head, slots.at(s, j), i).to(torch.float32),
    )


@_operator(
    "(Tensor q, Tensor k, Tensor v, Tensor columns, Tensor mask, int? window, float? scale, "
    "float? soft_cap)",
    lambda q, k, v, *_: (*q.shape[:2], v.shape[3]),
)
def attend(
    c: Call,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    columns: Tensor,
    mask: Tensor,
    window: int | None,
    scale: float | None,
    soft_cap: float | None,
    /,
) -> Tensor:
    """Causal attention for queries of (tokens, heads, features), whose sequences lie end to end.

    Padding sees itself, so that what it leaves in the cache is finite.
    """
    b, (sequences, length) = c.builder, columns.shape

    def bias(s: Any, _head: Any, t: Any, j: Any) -> Any:
        own = columns.at(s, t)
        sees = (j == own) | (j < own) & mask.at(s, j)
        sees = sees & (j > own - window) if window else sees
        return b.apply("if", sees, b.cast(0.0, q.dtype), b.cast(-torch.inf, q.dtype))

    rows = q.reshape([sequences, length, *q.shape[1:]])
    hidden = b.compute("mask", [sequences, 1, length, mask.shape[1]], bias)
    attended = rows.op(
        "nn.attention",
        k.swap(1, 2),
        v.swap(1, 2),
        hidden,
        scale,
        soft_cap=soft_cap,
        skip_hidden=True,
    )
    return attended.reshape([*q.shape[:2], v.shape[3]])


@_operator(
    "(Tensor x, Tensor codes, Tensor scales, Tensor? bias, int bits)",
    lambda x, codes, *_: (*x.shape[:-1], codes.shape[0]),
)
def quantized_linear(
    c: Call, x: Tensor, codes: Tensor, scales: Tensor, bias: Tensor | None, bits: int, /
) -> Tensor:
    return x.op("nn.quantized_linear", codes, scales, None, bias, bits, quantize_data=True)


@_operator(
    "(Tensor ids, Tensor codes, Tensor scales, int length, int bits)",
    lambda ids, codes, scales, length, bits: (*ids.shape, length),
)
def quantized_embedding(
    c: Call, ids: Tensor, codes: Tensor, scales: Tensor, length: int, bits: int, /
) -> Tensor:
    return ids.op("nn.quantized_embedding", codes, scales, None, bits, length)
