"""The same elements in another shape or order; parts of them; and joining and padding."""

import itertools
from typing import Any

import torch

from ..builder import END, Size, Tensor, concat, is_number, stack
from ..graph import base_of, memory_order
from .elementwise import converted
from .table import Call, translates


@translates("alias clone detach lift lift_fresh lift_fresh_copy _lazy_clone _to_copy _conj")
def same(c: Call, x: Tensor, /) -> Any:
    return x


@translates("prims::convert_element_type")
def convert(c: Call, x: Tensor, _dtype: torch.dtype, /) -> Any:
    return x


@translates("_neg_view")
def negated(c: Call, x: Tensor, /) -> Any:
    return -x


@translates("copy")
def copy(c: Call, target: Tensor, source: Any, /) -> Any:
    if not isinstance(source, Tensor):
        return target.full(converted(source, c.dtype))
    return source.squeeze(*range(source.rank - target.rank)).to(c.dtype).expand(target.shape)


# ---- Shapes ----


@translates("view.default _unsafe_view")
def view(c: Call, x: Tensor, shape: list[Size], /) -> Any:
    return x.reshape(shape)


@translates("view.dtype")
def view_bits(c: Call, x: Tensor, _dtype: torch.dtype, /) -> Any:
    """A wider element is several narrower ones, the least significant first."""
    source, target = x.dtype.itemsize * 8, c.dtype.itemsize * 8

    def as_bits(tensor: Tensor, dtype: torch.dtype) -> Tensor:
        is_plain = tensor.dtype == dtype or torch.bool in (tensor.dtype, dtype)
        return tensor.to(dtype) if is_plain else tensor.op("bitcast", dtype)

    bits, unsigned = as_bits(x, getattr(torch, f"uint{source}")), getattr(torch, f"uint{target}")
    if source > target:
        shifts = c.builder.arange(source // target, bits.dtype) * target
        parts = bits.unsqueeze(-1).op("right_shift", shifts).to(unsigned)
        bits = parts.reshape([*x.shape[:-1], x.shape[-1] * (source // target)])
    elif source < target:
        parts = bits.reshape([*x.shape[:-1], x.shape[-1] // (target // source), target // source])
        shifts = c.builder.arange(target // source, unsigned) * source
        bits = parts.to(unsigned).op("left_shift", shifts).sum(-1)
    return as_bits(bits, c.dtype)


@translates("resize")
def resize(c: Call, x: Tensor, shape: list[Size], /) -> Any:
    count = c.walk.sizes.of(c.result.numel())
    return x.flat().op("nn.pad", [0, count - x.count]).reshape(shape)


@translates("unsqueeze")
def unsqueeze(c: Call, x: Tensor, axis: int, /) -> Any:
    return x.unsqueeze(axis)


@translates("squeeze")
def squeeze(c: Call, x: Tensor, /, dim: Any = None) -> Any:
    """The rank is as it was traced, so a size that varies must not be one that PyTorch drops."""
    named = range(x.rank) if dim is None or not x.rank else [dim] if isinstance(dim, int) else dim
    traced = c.traced(0).shape
    dropped = [axis for axis in named if is_number(traced[axis], 1)]
    for axis in set(named) - set(dropped):
        message = f"the rank that squeeze gives was traced for a dimension {axis} that is not 1"
        c.builder.check(x.shape[axis] != 1, message)
    return x.squeeze(*dropped)


@translates("permute")
def permute(c: Call, x: Tensor, order: list[int], /) -> Any:
    return x.permute(order)


@translates("transpose t", takes_scalars=True)
def transpose(c: Call, x: Tensor, /, dim0: int = 0, dim1: int = -1) -> Any:
    return x.swap(dim0, dim1)


@translates("expand")
def expand(c: Call, x: Tensor, shape: list[Size], /, implicit: bool) -> Any:
    own = [1] * (len(shape) - x.rank) + x.shape
    wanted = [n if is_number(given, -1) else given for n, given in zip(own, shape, strict=True)]
    return x.expand(wanted)


@translates("prims::broadcast_in_dim")
def broadcast_in_dim(c: Call, x: Tensor, shape: list[Size], kept: list[int], /) -> Any:
    return x.unsqueeze(*(axis for axis in range(len(shape)) if axis not in kept)).expand(shape)


@translates("repeat")
def repeat(c: Call, x: Tensor, repeats: list[Size], /) -> Any:
    return x.op("tile", repeats)


@translates("flip", takes_scalars=True)
def flip(c: Call, x: Tensor, axes: list[int], /) -> Any:
    return x.op("flip", axes)


@translates("roll", takes_scalars=True)
def roll(c: Call, x: Tensor, shifts: list[Size], axes: list[int], /) -> Any:
    rolled = x if axes else x.flat()
    for shift, axis in zip(shifts, axes or [0], strict=True):
        n = rolled.shape[axis]
        period = c.builder.apply("max", n, 1)
        sources = c.builder.compute("sources", [n], lambda i: (i - shift) % period)  # noqa: B023
        rolled = rolled.op("take", sources, axis)
    return rolled if axes else rolled.reshape(x.shape)


@translates("pixel_shuffle")
def pixel_shuffle(c: Call, x: Tensor, factor: int, /) -> Any:
    return x.op("nn.pixel_shuffle", factor)


# ---- Parts ----


@translates("slice")
def slice_(c: Call, x: Tensor, axis: int, start: Any, end: Any, step: Size, /) -> Any:
    if (
        (start is None or is_number(start, 0))
        and (end is None or is_number(end, END))
        and is_number(step, 1)
    ):
        return x
    if _departs_at_small_sizes(c, axis):
        c.walk.depart(c.node)
    return x.slice(axis, 0 if start is None else start, END if end is None else end, step)


def _departs_at_small_sizes(c: Call, axis: int) -> bool:
    """As `x[-1:]` does, which was traced to have one element, but has none if `x` has none."""
    given = dict(enumerate(map(c.traced, range(len(c.node.args)))))
    limits = [
        default if given.get(i) is None else given[i] for i, default in ((2, 0), (3, END), (4, 1))
    ]
    sizes = given[0].shape[axis], c.result.shape[axis], *limits
    if all(type(size) is int for size in sizes) or not all(map(c.walk.sizes.knows, sizes)):
        return False
    return any(
        n >= 0 and step > 0 and len(range(n)[start:end:step]) != count
        for n, count, start, end, step in c.walk.sizes.at_small_sizes(*sizes)
    )


@translates("select")
def select(c: Call, x: Tensor, axis: int, index: Size, /) -> Any:
    return x.select(axis, index)


@translates("split_with_sizes unsafe_split_with_sizes")
def split(c: Call, x: Tensor, sizes: list[Size], axis: int, /) -> Any:
    ends = [0, *itertools.accumulate(sizes)]
    c.builder.check(
        ends[-1] == x.shape[axis], "parts of {} in all do not make {}", ends[-1], x.shape[axis]
    )
    return [x.slice(axis, start, end) for start, end in itertools.pairwise(ends)]


@translates("unbind")
def unbind(c: Call, x: Tensor, axis: int, /) -> Any:
    x = x.matched([len(c.result) if i == axis % x.rank else n for i, n in enumerate(x.shape)])
    return [x.select(axis, i) for i in range(len(c.result))]


@translates("slice_scatter")
def slice_scatter(
    c: Call, x: Tensor, source: Tensor, axis: int, start: Any, end: Any, step: Size, /
) -> Any:
    start, end = 0 if start is None else start, END if end is None else end
    if is_number(step, 1) and c.walk.may_overwrite(c.node):
        n, source = x.shape[axis], source.to(c.dtype)
        first = c.builder.apply("if", start < 0, c.builder.apply("max", start + n, 0), start)
        source = source.matched(x.slice(axis, start, end).shape)
        return x.update("overwrite", source, axis, c.builder.apply("min", first, n))
    return x.op("slice_scatter", source.to(c.dtype), start, end, step, axis)


@translates("select_scatter")
def select_scatter(c: Call, x: Tensor, source: Tensor, axis: int, index: Size, /) -> Any:
    index = c.builder.apply("if", index < 0, index + x.shape[axis], index)
    return slice_scatter(c, x, source.unsqueeze(axis), axis, index, index + 1, 1)


@translates("unfold", takes_scalars=True)
def unfold(c: Call, x: Tensor, axis: int, size: Size, step: Size, /) -> Any:
    return x.op("unfold", axis, size, step) if c.traced(0).ndim else x


@translates("tril triu")
def triangle(c: Call, x: Tensor, diagonal: Size, /) -> Any:
    return x.op(c.name, diagonal)


def diagonal_of(x: Tensor, offset: int = 0, first: int = -2, second: int = -1) -> Tensor:
    b, first, second = x.builder, first % x.rank, second % x.rank
    row, column = max(-offset, 0), max(offset, 0)
    length = b.apply("max", b.apply("min", x.shape[first] - row, x.shape[second] - column), 0)
    others = [axis for axis in range(x.rank) if axis not in (first, second)]

    def element(*at: Any) -> Any:
        indices = {
            **dict(zip(others, at, strict=False)),
            first: at[-1] + row,
            second: at[-1] + column,
        }
        return x.at(*(indices[axis] for axis in range(x.rank)))

    return b.compute("diagonal", [*(x.shape[axis] for axis in others), length], element)


@translates("diagonal")
def diagonal(c: Call, x: Tensor, offset: int, first: int, second: int, /) -> Any:
    return diagonal_of(x, offset, first, second)


@translates("diagonal_scatter")
def diagonal_scatter(
    c: Call, x: Tensor, source: Tensor, offset: int, first: int, second: int, /
) -> Any:
    first, second = first % x.rank, second % x.rank
    source = source.to(c.dtype).matched(diagonal_of(x, offset, first, second).shape)

    def element(*at: Any) -> Any:
        others = [i for axis, i in enumerate(at) if axis not in (first, second)]
        new = source.at(*others, at[first if offset >= 0 else second])
        return c.builder.apply("if", at[second] - at[first] == offset, new, x.at(*at))

    return c.builder.compute("diagonal_scatter", x.shape, element)


# ---- Strides, which count in the memory that PyTorch would have had ----


def _memory_order(c: Call, traced: torch.Tensor) -> list[int]:
    order = memory_order(traced)
    if not traced.permute(order).is_contiguous() or not is_number(traced.storage_offset(), 0):
        raise c.refusal("a tensor whose memory has gaps")
    return order


@translates("as_strided")
def as_strided(c: Call, _x: Tensor, shape: list[Size], strides: list[Size], offset: Any, /) -> Any:
    base = base_of(c.node.args[0])
    if base not in c.walk.values or base.meta["val"].dtype != c.result.dtype:
        raise c.refusal("a view of a tensor that is out of reach")
    memory = c.walk.values[base].permute(_memory_order(c, base.meta["val"])).flat()
    offset = c.walk.sizes.of(c.traced(0).storage_offset()) if offset is None else offset
    return memory.op("as_strided", shape, strides, offset)


@translates("as_strided_scatter")
def as_strided_scatter(
    c: Call, x: Tensor, source: Tensor, shape: list[Size], strides: list[Size], offset: Any, /
) -> Any:
    order = _memory_order(c, c.traced(0))
    memory = x.permute(order)
    places = c.builder.arange(x.count).op(
        "as_strided", shape, strides, 0 if offset is None else offset
    )
    updated = memory.flat().op("index_put", [places.flat()], source.to(c.dtype).flat())
    return updated.reshape(memory.shape).permute([order.index(i) for i in range(x.rank)])


# ---- Joining and padding ----


@translates("cat")
def cat(c: Call, tensors: list[Tensor], axis: int, /) -> Any:
    """An empty vector goes with tensors of any rank."""
    parts = [x for x in tensors if x.rank == c.result.ndim]
    parts = [x for x in parts if not is_number(x.shape[axis], 0)] or parts
    return concat([x.to(c.dtype) for x in parts], axis)


@translates("stack")
def stack_(c: Call, tensors: list[Tensor], axis: int, /) -> Any:
    return stack([x.to(c.dtype) for x in tensors], axis)


def _widths(x: Tensor, pad: list[Size]) -> list[Size]:
    """PyTorch lists the last axis first."""
    pairs = [pad[i : i + 2] for i in range(0, len(pad), 2)]
    return [0] * (2 * x.rank - len(pad)) + [width for pair in reversed(pairs) for width in pair]


@translates("constant_pad_nd")
def constant_pad(c: Call, x: Tensor, pad: list[Size], value: Any, /) -> Any:
    return x.op("nn.pad", _widths(x, pad), "constant", converted(value, c.dtype)) if pad else x


@translates(" ".join(f"{how}_pad{n}d" for how in ("reflection", "replication") for n in (1, 2, 3)))
def edge_pad(c: Call, x: Tensor, pad: list[Size], /) -> Any:
    return x.op("nn.pad", _widths(x, pad), "reflect" if "reflection" in c.name else "replicate")
