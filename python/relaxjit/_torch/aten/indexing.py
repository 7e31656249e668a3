"""Reading and writing at indices and masks that are data."""

from typing import Any

import torch

from ..builder import Size, Tensor, is_number
from .elementwise import converted
from .reductions import norm_of
from .table import Call, translates

_REDUCTIONS = {
    None: "update",
    "add": "add",
    "sum": "add",
    "multiply": "mul",
    "prod": "mul",
    "amax": "max",
    "amin": "min",
    "mean": "mean",
}


@translates("embedding")
def embedding(
    c: Call,
    table: Tensor,
    indices: Tensor,
    /,
    padding_idx: int,
    scale_grad_by_freq: bool,
    sparse: bool,
) -> Any:
    """The named arguments bear only on gradients."""
    return table.op("take", indices, 0)


@translates("index_select", takes_scalars=True)
def index_select(c: Call, x: Tensor, axis: int, indices: Tensor, /) -> Any:
    return x.op("take", indices, axis)


@translates("gather", takes_scalars=True)
def gather(c: Call, x: Tensor, axis: int, indices: Tensor, /, sparse_grad: bool) -> Any:
    return x.op("gather_elements", indices, axis)


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _without_masks(x: Tensor, indices: list[Tensor | None]) -> list[Tensor | None]:
    """A mask stands for the coordinates of its set elements, an index for each of its axes."""
    plain: list[Tensor | None] = []
    for index in indices:
        if index is None or not _is_mask(index):
            plain.append(index)
            continue
        places = index.matched(x.shape[len(plain) :][: index.rank]).op("argwhere")
        plain += [places.select(1, axis) for axis in range(index.rank)]
    return plain


@translates("index _unsafe_index")
def index(c: Call, x: Tensor, indices: list[Tensor | None], /) -> Any:
    return x.op("index_tensor", _without_masks(x, indices))


@translates("index_put _unsafe_index_put _index_put_impl")
def index_put(
    c: Call,
    x: Tensor,
    indices: list[Any],
    values: Tensor,
    accumulate: bool,
    /,
    unsafe: bool = False,
) -> Any:
    values = values.to(c.dtype)
    given = [axis for axis, each in enumerate(indices) if each is not None]
    if len(given) == 1 and _is_mask(mask := indices[given[0]]) and is_number(values.count, 1):
        mask = mask.matched(x.shape[given[0] :][: mask.rank]).to(torch.bool)
        mask = mask.unsqueeze(*range(mask.rank, x.rank - given[0]))
        return mask.choose(x + values.reshape([]) if accumulate else values.reshape([]), x)
    if c.walk.may_overwrite(c.node):
        return x.update("index_put", _without_masks(x, indices), values, accumulate, in_place=True)
    return x.op("index_put", _without_masks(x, indices), values, accumulate)


@translates("put", takes_scalars=True)
def put(c: Call, x: Tensor, indices: Tensor, values: Tensor, accumulate: bool, /) -> Any:
    return x.flat().op("index_put", [indices.flat()], values.flat(), accumulate).reshape(x.shape)


@translates("scatter scatter_add scatter_reduce", takes_scalars=True)
def scatter(
    c: Call,
    x: Tensor,
    axis: int,
    indices: Tensor,
    source: Any,
    /,
    reduce: str | None = None,
    include_self: bool = True,
) -> Any:
    if is_number(indices.count, 0):
        return x
    if not isinstance(source, Tensor):
        source = c.builder.full(indices.shape, converted(source, c.dtype), c.dtype)
    reduction = "add" if c.name == "scatter_add" else _REDUCTIONS[reduce]
    return x.op("scatter_elements", indices, source, axis, reduction, include_self)


@translates("index_reduce", takes_scalars=True)
def index_reduce(
    c: Call,
    x: Tensor,
    axis: int,
    indices: Tensor,
    source: Tensor,
    reduce: str,
    /,
    include_self: bool,
) -> Any:
    indices = indices.unsqueeze(*range(1, x.rank - axis % x.rank)).expand(source.shape)
    return scatter(c, x, axis, indices, source, reduce, include_self)


@translates("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    c: Call,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    /,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int,
) -> Any:
    """A bag is reduced by its sum, mean or maximum. What is in no bag goes to a spare one."""
    count = offsets.shape[0] - int(include_last_offset)
    bags = (
        c.builder.arange(indices.shape[0]).op("bucketize", offsets.to(torch.int64), right=True) - 1
    )
    bags = (indices == padding_idx).choose(count, bags)
    rows = table.op("take", indices, 0).wide()
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.wide().unsqueeze(1)
    totals = c.builder.full([count + 1, table.shape[1]], 0, rows.dtype)
    reduction, places = ("add", "mean", "max")[mode], bags.unsqueeze(1).expand(rows.shape)
    return [totals.op("scatter_elements", places, rows, 0, reduction, False).slice(0, 0, count)]


@translates("embedding_renorm")
def embedding_renorm(c: Call, table: Tensor, indices: Tensor, limit: float, order: float, /) -> Any:
    rows = table.op("take", indices.flat(), 0, "signed").wide()
    norms = norm_of(rows, order, [1], True)
    rows = (norms > limit).choose(rows * (limit / (norms + 1e-7)), rows)
    return table.op("index_put", [indices.flat()], rows.to(c.dtype))


# ---- Sizes that depend on data ----


@translates("nonzero")
def nonzero(c: Call, x: Tensor, /) -> Any:
    return x.op("argwhere")


@translates("nonzero_static")
def nonzero_static(c: Call, x: Tensor, /, size: Size, fill_value: int) -> Any:
    places = x.op("argwhere")
    return places.op("nn.pad", [0, size - places.shape[0], 0, 0], "constant", fill_value)


@translates("masked_select")
def masked_select(c: Call, x: Tensor, mask: Tensor, /) -> Any:
    x = mask.choose(x, x)
    return x.flat().op("compress", mask.expand(x.shape).flat())


@translates("masked_scatter")
def masked_scatter(c: Call, x: Tensor, mask: Tensor, source: Tensor, /) -> Any:
    return mask.choose(x, x).op("masked_scatter", mask, source)


@translates("repeat_interleave")
def repeat_interleave(c: Call, repeats: Tensor, /, output_size: Any) -> Any:
    indices = repeats.op("repeat_interleave")
    return indices if output_size is None else indices.matched([output_size])


@translates("bincount")
def bincount(c: Call, x: Tensor, weights: Tensor | None, least: Size, /) -> Any:
    return x.op("bincount", None if weights is None else weights.to(c.dtype), least)
