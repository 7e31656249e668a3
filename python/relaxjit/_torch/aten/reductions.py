"""Reductions and scans."""

import functools
import math
from typing import Any

import torch

from ..builder import Tensor, working_dtype
from .table import Call, translates


def _axes(dim: Any) -> Any:
    """An empty list also means all."""
    return None if dim == [] else dim


def _require_elements(c: Call, x: Tensor, axes: Any) -> None:
    for axis in range(x.rank) if axes is None else [axes] if isinstance(axes, int) else axes:
        c.builder.check(x.shape[axis] > 0, f"{c.name} of no elements has no value")


@translates("sum prod mean", takes_scalars=True)
def total(c: Call, x: Tensor, /, dim: Any = None, keepdim: bool = False) -> Any:
    is_narrowed = working_dtype(c.dtype) != c.dtype and c.name == "mean"
    x = x.to(torch.float32 if is_narrowed and x.dtype != c.dtype else c.dtype)
    name = {"sum": "max", "prod": "min"}[c.name] if c.dtype == torch.bool else c.name
    return x.op(name, _axes(dim), keepdim)


@translates("any all", takes_scalars=True)
def quantify(c: Call, x: Tensor, /, dim: Any = None, keepdim: bool = False) -> Any:
    x = x.to(torch.bool)
    return x if dim == [] else x.op("max" if c.name == "any" else "min", dim, keepdim)


@translates("_is_any_true _is_all_true")
def is_true(c: Call, x: Tensor, /) -> Any:
    return x.op("max" if "any" in c.name else "min")


@translates("amax amin max.default min.default", takes_scalars=True)
def extreme(c: Call, x: Tensor, /, dim: Any = None, keepdim: bool = False) -> Any:
    _require_elements(c, x, _axes(dim))
    return x.op(c.name[-3:], _axes(dim), keepdim)


@translates("max.dim min.dim", takes_scalars=True)
def extreme_and_place(c: Call, x: Tensor, dim: int, keepdim: bool, /) -> Any:
    _require_elements(c, x, dim)
    return [functools.partial(x.op, name, dim, keepdim) for name in (c.name, f"arg{c.name}")]


@translates("argmax argmin", takes_scalars=True)
def place_of_extreme(c: Call, x: Tensor, dim: int | None, keepdim: bool, /) -> Any:
    return x.op(c.name, dim, keepdim)


@translates("var std var_mean std_mean", takes_scalars=True)
def variance(c: Call, x: Tensor, /, dim: Any, correction: Any, keepdim: bool) -> Any:
    name = "std" if c.name.startswith("std") else "variance"
    spread = x.op(name, _axes(dim), keepdim, 1 if correction is None else correction)
    return [spread, lambda: x.op("mean", _axes(dim), keepdim)] if "mean" in c.name else spread


@translates("logsumexp", takes_scalars=True)
def log_sum_exp(c: Call, x: Tensor, dim: list[int], keepdim: bool, /) -> Any:
    return x.to(c.dtype).op("log_sum_exp", _axes(dim), keepdim)


def norm_of(x: Tensor, order: float, axes: Any, keeps: bool) -> Tensor:
    if order == 0:
        return (x != 0).to(x.dtype).sum(axes, keeps)  # type: ignore[no-any-return]
    if order == 2:
        return x.op("square").sum(axes, keeps).op("sqrt")
    if math.isinf(order):
        return abs(x).op("max" if order > 0 else "min", axes, keeps)
    return abs(x).op("power", order).sum(axes, keeps).op("power", 1 / order)


@translates("linalg_vector_norm", takes_scalars=True)
def vector_norm(c: Call, x: Tensor, order: float, dim: Any, keepdim: bool, /) -> Any:
    return norm_of(x.to(working_dtype(c.dtype)), order, _axes(dim), keepdim)


@translates("linalg__powsum", takes_scalars=True)
def sum_of_powers(c: Call, x: Tensor, order: float, dim: Any, keepdim: bool, /) -> Any:
    return abs(x.to(working_dtype(c.dtype))).op("power", order).sum(_axes(dim), keepdim)


@translates("_cdist_forward")
def distances(c: Call, x: Tensor, y: Tensor, order: float, _compute_mode: Any, /) -> Any:
    return norm_of(x.wide().unsqueeze(-2) - y.wide().unsqueeze(-3), order, -1, False)


@translates("_pdist_forward")
def distances_of_pairs(c: Call, x: Tensor, order: float, /) -> Any:
    n, numbers = x.shape[0], c.builder.arange(x.shape[0])
    is_pair = numbers.unsqueeze(1) < numbers
    found = distances(c, x, x, order, None).flat().op("compress", is_pair.flat())
    return found.matched([n * (n - 1) // 2])


# ---- Scans ----


@translates("cumsum cumprod", takes_scalars=True)
def scan(c: Call, x: Tensor, axis: int, /) -> Any:
    return x.op(c.name, axis, c.dtype)


@translates("cummax cummin", takes_scalars=True)
def running_extreme(c: Call, x: Tensor, axis: int, /) -> Any:
    return x.op(c.name, axis)


@translates("logcumsumexp _logcumsumexp", takes_scalars=True)
def log_cumsum_exp(c: Call, x: Tensor, axis: int, /) -> Any:
    return x.op("log_cumsum_exp", axis)
