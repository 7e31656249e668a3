"""Tensors that are made from numbers, and numbers that are taken from tensors."""

import math
from typing import Any

import torch

from ..builder import Scalar, Size, Tensor, is_number
from .elementwise import converted
from .table import Call, translates


@translates("full")
def full(c: Call, shape: list[Size], value: Any, /) -> Any:
    return c.builder.full(shape, converted(value, c.dtype), c.dtype)


@translates("full_like fill")
def full_like(c: Call, x: Tensor, value: Any, /) -> Any:
    return full(c, x.shape, value)


@translates("scalar_tensor")
def scalar_tensor(c: Call, value: Any, /) -> Any:
    return full(c, [], value)


@translates("empty zeros _efficientzerotensor ones")
def blank(c: Call, shape: list[Size], /) -> Any:
    return full(c, shape, int(c.name == "ones"))


@translates("empty_like zeros_like zero ones_like")
def blank_like(c: Call, x: Tensor, /) -> Any:
    return full(c, x.shape, int(c.name == "ones_like"))


@translates("empty_strided empty_permuted")
def empty_in_layout(c: Call, shape: list[Size], _layout: list[Size], /) -> Any:
    return full(c, shape, 0)


@translates("new_empty_strided")
def new_empty_in_layout(c: Call, _x: Tensor, shape: list[Size], _strides: list[Size], /) -> Any:
    return full(c, shape, 0)


@translates("arange")
def arange(c: Call, *, end: Any, start: Any = 0, step: Any = 1) -> Any:
    if (
        is_number(start, 0)
        and is_number(step, 1)
        and isinstance(end, Scalar)
        and end.dtype == torch.int64
    ):
        c.builder.check(end >= 0, "arange cannot end at {}", end)
        return c.builder.arange(end, c.dtype)
    if c.dtype == torch.int64:
        start, end, step = (int(x) if isinstance(x, float) else x for x in (start, end, step))
    return c.builder.op("arange", start, end, step, c.dtype)


@translates("prims::iota")
def iota(c: Call, length: Size, /, start: Any, step: Any, requires_grad: bool) -> Any:
    return c.builder.arange(length) * step + start


@translates("fft_fftfreq fft_rfftfreq")
def frequencies(c: Call, n: Size, spacing: Any, /) -> Any:
    if c.name == "fft_rfftfreq":
        return c.builder.arange(n // 2 + 1, torch.float64) / (n * spacing)
    return ((c.builder.arange(n) + n // 2) % n - n // 2).to(torch.float64) / (n * spacing)


def window_phases(c: Call, length: Size, is_periodic: bool) -> Tensor:
    """From 0 to 1. The only sample of a window is its middle."""
    steps = c.builder.arange(length, torch.float64)
    is_single = c.builder.full([], length == 1, torch.bool)
    return is_single.choose(0.5, steps / (length if is_periodic else length - 1))


@translates("hann_window hamming_window")
def cosine_window(
    c: Call, length: Size, /, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46
) -> Any:
    alpha, beta = (0.5, 0.5) if c.name == "hann_window" else (alpha, beta)
    window = alpha - beta * (window_phases(c, length, periodic) * (2 * math.pi)).op("cos")
    return c.builder.full([], length == 1, torch.bool).choose(1, window)


@translates("blackman_window")
def blackman_window(c: Call, length: Size, /, periodic: bool = True) -> Any:
    angles = window_phases(c, length, periodic) * (2 * math.pi)
    return 0.42 - 0.5 * angles.op("cos") + 0.08 * (angles * 2).op("cos")


@translates("bartlett_window")
def bartlett_window(c: Call, length: Size, /, periodic: bool = True) -> Any:
    return 1 - abs(window_phases(c, length, periodic) * 2 - 1)


# ---- Numbers ----


@translates("sym_size.int size.int")
def size(c: Call, x: Tensor, axis: int, /) -> Any:
    return x.shape[axis]


@translates("sym_numel.default")
def count(c: Call, x: Tensor, /) -> Any:
    return x.count


@translates("sym_stride.int sym_storage_offset.default")
def layout_size(c: Call, _x: Tensor, /, dim: int = 0) -> Any:
    return c.walk.sizes.of(c.result)


@translates("_local_scalar_dense")
def item(c: Call, x: Tensor, /) -> Any:
    return x.item()
