"""The instance's random numbers, which have PyTorch's distributions but not its values."""

import math
from typing import Any

import torch

from ..builder import Size, Tensor, is_number, working_dtype
from .elementwise import converted
from .table import Call, translates


def _uniform(c: Call, shape: list[Size], dtype: torch.dtype = torch.float64) -> Tensor:
    drawn: Tensor = c.builder.op("random.uniform", shape, dtype)
    return drawn


def _normal(c: Call, shape: list[Size]) -> Tensor:
    drawn: Tensor = c.builder.op("random.normal", shape, working_dtype(c.dtype))
    return drawn


def _shape(like: Any) -> list[Size]:
    return like.shape if isinstance(like, Tensor) else list(like)


@translates("native_dropout")
def dropout(c: Call, x: Tensor, p: float, train: bool | None, /) -> Any:
    c.require_inference(p * (train is not False))
    return [x, lambda: x.full(1)]


@translates("rand rand_like")
def rand(c: Call, like: Any, /) -> Any:
    return _uniform(c, _shape(like), c.dtype)


@translates("uniform")
def uniform(c: Call, like: Tensor, low: float, high: float, /) -> Any:
    return c.builder.op("random.uniform", like.shape, c.dtype, low, high)


@translates("randn randn_like normal_functional log_normal")
def randn(c: Call, like: Any, /, mean: float = 0.0, std: float = 1.0) -> Any:
    drawn = _normal(c, _shape(like)) * std + mean
    return drawn.op("exp") if c.name == "log_normal" else drawn


@translates("normal")
def normal(c: Call, mean: Any, std: Any, /, size: Any = None) -> Any:
    mean, std = (converted(each, working_dtype(c.dtype)) for each in (mean, std))
    return _normal(c, (mean + std).shape if size is None else size) * std + mean


@translates("randint")
def randint(c: Call, *, high: Size, size: list[Size], low: Size = 0) -> Any:
    return c.builder.op("random.integers", size, low, high)


@translates("randint_like")
def randint_like(c: Call, like: Tensor, /, high: Any, low: Size = 0) -> Any:
    return randint(c, high=high, size=like.shape, low=low)


@translates("randperm")
def randperm(c: Call, n: Size, /) -> Any:
    return _uniform(c, [n]).op("argsort", dtype=torch.int64)


@translates("bernoulli")
def bernoulli(c: Call, x: Tensor, /, p: Any = None) -> Any:
    return _uniform(c, x.shape) < converted(x if p is None else p, torch.float64)


@translates("exponential")
def exponential(c: Call, like: Tensor, rate: float, /) -> Any:
    return (-_uniform(c, like.shape)).op("log1p") / -rate


@translates("geometric")
def geometric(c: Call, like: Tensor, p: float, /) -> Any:
    return exponential(c, like, -math.log1p(-p)).op("floor") + 1


@translates("cauchy")
def cauchy(c: Call, like: Tensor, median: float, sigma: float, /) -> Any:
    return ((_uniform(c, like.shape) - 0.5) * math.pi).op("tan") * sigma + median


@translates("multinomial")
def multinomial(c: Call, weights: Tensor, count: Size, replacement: bool, /) -> Any:
    weights = weights.to(torch.float64)
    if not replacement and not is_number(count, 1):  # the first to arrive, each at its rate
        speeds = weights / exponential(c, weights, 1.0)
        return speeds.op("topk", count, -1, "indices", True, torch.int64)
    logits = weights.op("log").reshape([-1, weights.shape[-1]])
    return logits.op("random.categorical", count).reshape([*weights.shape[:-1], count])
