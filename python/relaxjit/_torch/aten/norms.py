"""Softmax and norms. The statistics that training keeps are made only if they are used."""

from typing import Any

import torch

from ..builder import Size, Tensor, working_dtype
from ..graph import is_empty
from .table import Call, translates


@translates("_softmax _log_softmax", takes_scalars=True)
def softmax(c: Call, x: Tensor, axis: int, _half_to_float: bool, /) -> Any:
    return x.to(c.dtype).op(f"nn.{c.name[1:]}", axis)


@translates("_safe_softmax", takes_scalars=True)
def safe_softmax(c: Call, x: Tensor, axis: int, /) -> Any:
    x = x.to(c.dtype)
    return (x.op("max", axis, True) == -torch.inf).choose(0, x.op("nn.softmax", axis))


def _statistics(x: Tensor, axes: list[int], epsilon: float, keeps: bool) -> list[Any]:
    """The mean, and the reciprocal of the deviation."""
    return [
        lambda: x.wide().op("mean", axes, keeps),
        lambda: (x.wide().op("variance", axes, keeps) + epsilon).op("rsqrt"),
    ]


@translates("native_layer_norm")
def layer_norm(c: Call, x: Tensor, shape: Any, weight: Any, bias: Any, epsilon: float, /) -> Any:
    axes = list(range(-len(shape), 0))
    normalised = x.op("nn.layer_norm", weight, bias, axes, epsilon)
    return [normalised, *_statistics(x, axes, epsilon, True)]


@translates("native_group_norm")
def group_norm(
    c: Call,
    x: Tensor,
    weight: Any,
    bias: Any,
    batch: Size,
    channels: Size,
    area: Size,
    groups: int,
    epsilon: float,
    /,
) -> Any:
    normalised = x.op("nn.group_norm", weight, bias, groups, 1, list(range(2, x.rank)), epsilon)
    grouped = x.reshape([batch, groups, channels // groups * area])
    return [normalised, *_statistics(grouped, [2], epsilon, False)]


@translates(
    "rms_norm.default _fused_rms_norm.default", decomposes_if=lambda x, *_, **__: x.is_complex()
)
def rms_norm(c: Call, x: Tensor, shape: Any, weight: Any, epsilon: float | None, /) -> Any:
    epsilon = torch.finfo(working_dtype(x.dtype)).eps if epsilon is None else epsilon
    normalised = x.op("nn.rms_norm", weight, list(range(-len(shape), 0)), epsilon)
    return normalised if c.name == "rms_norm" else [normalised]


@translates(
    "_native_batch_norm_legit_no_training _native_batch_norm_legit.no_stats native_batch_norm "
    "_batch_norm_no_update"
)
def batch_norm(
    c: Call,
    x: Tensor,
    weight: Any,
    bias: Any,
    /,
    momentum: float,
    eps: float,
    running_mean: Any = None,
    running_var: Any = None,
    training: bool = False,
) -> Any:
    if not training:
        statistics = running_mean, running_var
        results = c.builder.op(
            "nn.batch_norm", x, weight, bias, *statistics, 1, eps, training=False
        )
        nothing = c.builder.full([0], 0, c.dtype)
        is_kept = not is_empty(c.result[1])
        kept = [running_mean, lambda: (running_var.wide() + eps).op("rsqrt")]
        return [results[0], *(kept if is_kept else [nothing, nothing]), nothing]
    if running_mean is not None:
        raise c.refusal("updating the running statistics")
    axes = [0, *range(2, x.rank)]
    normalised = x.op("nn.instance_norm", weight, bias, 1, axes, eps)
    return [normalised, *_statistics(x, axes, eps, False)]
