"""Convolutions and pooling."""

from collections.abc import Callable
from typing import Any

from ..builder import Size, Tensor
from .table import Call, translates


def batched(x: Tensor, spatial: int, function: Callable[[Tensor], Tensor]) -> Tensor:
    """An image may come without its batch."""
    return function(x) if x.rank == spatial + 2 else function(x.unsqueeze(0)).squeeze(0)


def _spatial(c: Call) -> int:
    """As the operator's name has it."""
    return next(int(letter) for letter in c.name if letter.isdigit())


def _each(values: list[Size], count: int) -> list[Size]:
    return list(values) * count if len(values) == 1 else list(values)


@translates("convolution _convolution")
def convolution(
    c: Call,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    /,
    stride: list[Size],
    padding: list[Size],
    dilation: list[Size],
    transposed: bool,
    output_padding: list[Size],
    groups: Size,
    benchmark: bool = False,
    deterministic: bool = False,
    cudnn_enabled: bool = False,
    allow_tf32: bool = False,
) -> Any:
    """The last four only choose among cuDNN's algorithms."""
    n = weight.rank - 2
    name = f"nn.conv{n}d_transpose" if transposed else f"nn.conv{n}d"
    options = {"strides": stride, "padding": _each(padding, n), "dilation": dilation, "bias": bias}
    options |= {"output_padding": output_padding} if transposed else {}
    return batched(x, n, lambda images: images.op(name, weight, groups=groups, **options))


def _maxima(x: Tensor, name: str, n: int, *options: Any) -> list[Any]:
    def places(images: Tensor) -> Tensor:
        found: Tensor = images.builder.op(name, images, *options, return_indices=True)[1]
        return found

    return [
        lambda: batched(x, n, lambda each: each.op(name, *options)),
        lambda: batched(x, n, places),
    ]


@translates("max_pool2d_with_indices max_pool3d_with_indices")
def max_pool(
    c: Call,
    x: Tensor,
    size: list[Size],
    stride: list[Size],
    padding: list[Size],
    dilation: list[Size],
    ceil_mode: bool,
    /,
) -> Any:
    n = _spatial(c)
    options = size, stride or size, _each(padding, n), dilation, ceil_mode
    return _maxima(x, f"nn.max_pool{n}d", n, *options)


@translates("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(c: Call, x: Tensor, size: list[Size], /) -> Any:
    return _maxima(x, f"nn.{c.name}", _spatial(c), size)


@translates("avg_pool2d avg_pool3d")
def avg_pool(
    c: Call,
    x: Tensor,
    size: list[Size],
    stride: list[Size],
    padding: list[Size],
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
    /,
) -> Any:
    n = _spatial(c)
    options = size, stride or size, _each(padding, n), 1, ceil_mode, counts_padding
    return batched(x, n, lambda images: images.op(f"nn.{c.name}", *options, divisor=divisor))


@translates("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_avg_pool(c: Call, x: Tensor, size: list[Size], /) -> Any:
    return batched(x, _spatial(c), lambda images: images.op(f"nn.{c.name[1:]}", size))


@translates("max_unpool2d max_unpool3d")
def max_unpool(
    c: Call,
    x: Tensor,
    indices: Tensor,
    size: list[Size],
    /,
    stride: Any = None,
    padding: Any = None,
) -> Any:
    """The indices and the size say all that the stride and the padding could."""
    n = _spatial(c)
    return batched(x, n, lambda each: each.op("nn.max_unpool", indices.reshape(each.shape), size))


@translates("im2col")
def im2col(c: Call, x: Tensor, size: Any, dilation: Any, padding: Any, stride: Any, /) -> Any:
    options = _each(size, 2), stride, _each(padding, 2), dilation
    return batched(x, 2, lambda images: images.op("nn.im2col", *options))


@translates("col2im")
def col2im(
    c: Call, x: Tensor, image: Any, size: Any, dilation: Any, padding: Any, stride: Any, /
) -> Any:
    options = _each(image, 2), _each(size, 2), stride, _each(padding, 2), dilation
    return batched(x, 1, lambda columns: columns.op("nn.col2im", *options))
