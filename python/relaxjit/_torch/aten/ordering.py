"""Sorting, and what follows from it. NaN is the greatest, and equal elements keep their order."""

from typing import Any

import torch

from ..builder import Size, Tensor
from ..graph import is_empty
from .elementwise import promoted
from .table import Call, translates


def _order(x: Tensor, axis: int, is_descending: bool = False) -> Tensor:
    return x.op("argsort", axis, is_descending, torch.int64)


@translates("sort", takes_scalars=True)
def sort(c: Call, x: Tensor, /, dim: int, descending: bool, stable: Any = None) -> Any:
    return [lambda: x.op("sort", dim, descending), lambda: _order(x, dim, descending)]


@translates("topk", takes_scalars=True)
def topk(c: Call, x: Tensor, k: Size, axis: int, largest: bool, _sorted: bool, /) -> Any:
    return x.op("topk", k, axis, "both", largest, torch.int64)


def _ranked(x: Tensor, ranks: Tensor, axis: int, keepdim: bool) -> list[Tensor]:
    """The element of each line that has a rank, and its place. `ranks` has one along the axis."""
    places = _order(x, axis).op("gather_elements", ranks, axis)
    found = [x.op("gather_elements", places, axis), places]
    return found if keepdim else [each.squeeze(axis) for each in found]


@translates("kthvalue", takes_scalars=True)
def kthvalue(c: Call, x: Tensor, k: Size, axis: int, keepdim: bool, /) -> Any:
    c.builder.check((k >= 1) & (k <= x.shape[axis]), "kthvalue: k is {}, of {}", k, x.shape[axis])
    shape = [1 if i == axis % x.rank else n for i, n in enumerate(x.shape)]
    return _ranked(x, c.builder.full(shape, k - 1, torch.int64), axis, keepdim)


@translates("median nanmedian", takes_scalars=True)
def median(c: Call, x: Tensor, /, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower one. `median` gives the first NaN, if there is one."""
    if dim is None:
        if not x.dtype.is_floating_point:
            return median(c, x.flat(), 0)[0]
        # With a NaN more, no elements give that. It is not among the numbers, so it moves no rank.
        padded = x.flat().op("nn.pad", [0, 1], "constant", torch.nan)
        return _ranked(padded, _middle(c, x.flat(), 0), 0, False)[0]
    return _ranked(x, _middle(c, x, dim), dim, keepdim)


def _middle(c: Call, x: Tensor, axis: int) -> Tensor:
    numbers = (~x.op("isnan")).to(torch.int64).sum(axis, True)
    middle: Tensor = (numbers - 1).op("maximum", 0) // 2
    return middle if c.name == "nanmedian" else (numbers < x.shape[axis]).choose(numbers, middle)


@translates("mode", takes_scalars=True)
def mode(c: Call, x: Tensor, axis: int, keepdim: bool, /) -> Any:
    """The least of the commonest, and its last place."""
    lines = x.move(axis, -1).op("sort")
    ends = lines.op("bucketize", lines, right=True)
    commonest = (ends - lines.op("bucketize", lines)).op("argmax", -1, True)
    return _ranked(x, (ends.op("gather_elements", commonest, -1) - 1).move(-1, axis), axis, keepdim)


def _search(c: Call, values: Any, boundaries: Tensor, traced: Any, is_right: bool) -> Any:
    dtype = torch.result_type(*traced)
    values, boundaries = promoted(c, dtype, values)[0], boundaries.to(dtype)
    return values.op("bucketize", boundaries, right=is_right)


@translates("bucketize")
def bucketize(c: Call, values: Any, boundaries: Tensor, /, out_int32: bool, right: bool) -> Any:
    return _search(c, values, boundaries, (c.traced(0), c.traced(1)), right)


@translates("searchsorted")
def searchsorted(
    c: Call,
    boundaries: Tensor,
    values: Any,
    /,
    out_int32: bool,
    right: bool,
    side: Any,
    sorter: Any,
) -> Any:
    if sorter is not None:
        boundaries = boundaries.op("gather_elements", sorter, -1)
    return _search(c, values, boundaries, (c.traced(0), c.traced(1)), right or side == "right")


@translates(
    "_unique _unique2 unique_dim unique_consecutive unique_dim_consecutive", takes_scalars=True
)
def unique(
    c: Call,
    x: Tensor,
    /,
    return_inverse: bool,
    return_counts: bool = False,
    sorted: bool = True,
    dim: int | None = None,
) -> Any:
    """PyTorch sorts whether or not it is asked to. What it was not asked for is empty."""
    asked = {"return_inverse": True, "return_counts": True, "consecutive": "consecutive" in c.name}
    values, inverse, counts = c.builder.op("unique", x, axis=dim, **asked)
    nothing = c.builder.full([0], 0, torch.int64)
    has_inverse = return_inverse or not is_empty(c.result[1])
    inverse = inverse.reshape(x.shape) if dim is None else inverse
    has_counts = return_counts or not is_empty(c.result[-1])
    return [values, inverse if has_inverse else nothing, counts if has_counts else nothing]


@translates("histc")
def histc(c: Call, x: Tensor, bins: int, low: Any, high: Any, /) -> Any:
    x = x.flat().wide() if x.dtype.is_floating_point else x.flat().to(torch.float64)
    if low == high:
        low, high = x.op("min"), x.op("max")
        margin = (low == high).to(x.dtype)
        low, high = low - margin, high + margin
    is_inside = (x >= low) & (x <= high)
    places = is_inside.choose(((x - low) * bins / (high - low)).op("minimum", bins - 1), 0)
    counts = c.builder.full([bins], 0, torch.int64)
    return counts.op("index_put", [places.to(torch.int64)], is_inside.to(torch.int64), True)
