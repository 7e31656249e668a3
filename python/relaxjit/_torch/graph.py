"""What PyTorch's graphs say of their nodes."""

from __future__ import annotations

import operator
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import fx

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)
_TORCH = str(Path(torch.__file__).parent) + "/"


def traced(node: Any) -> Any:
    """What tracing had for an argument: a fake tensor, say, for a node."""
    return fx.node.map_arg(node, lambda each: each.meta.get("val"))


def place_of(node: fx.Node, caller: str | None = None) -> str:
    """The innermost line of Python that is not PyTorch's own, or else the place of its graph."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [frame for frame in frames if not frame[0].startswith("<eval_with_key>")]
    own = [frame for frame in frames if not frame[0].startswith(_TORCH)]
    if caller and not own:
        return caller
    return "{}:{}".format(*(own or frames)[-1]) if frames else f"node {node.name}"


def is_dead(node: fx.Node) -> bool:
    """A check has no result, and so is never dead."""
    return not node.users and node.meta.get("val") is not None


def is_empty(result: Any) -> bool:
    """Whether a traced result's tensors have constant shapes, and no elements."""
    return all(
        isinstance(each, torch.Tensor)
        and all(type(size) is int for size in each.shape)
        and 0 in each.shape
        for each in (result if isinstance(result, list | tuple) and result else [result])
    )


def is_view(node: fx.Node) -> bool:
    """Whether it has the memory of its first argument."""
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


def base_of(node: fx.Node) -> fx.Node:
    return base_of(node.args[0]) if is_view(node) else node


def with_views(nodes: Iterable[fx.Node], but: Collection[fx.Node] = ()) -> dict[fx.Node, None]:
    """The nodes in order, each after the views and attributes that it uses."""
    found: dict[fx.Node, None] = {}

    def add(node: fx.Node) -> None:
        for used in node.all_input_nodes:
            if used not in found and used not in but and (is_view(used) or used.op == "get_attr"):
                add(used)
        found[node] = None

    for node in nodes:
        add(node)
    return found


def memory_order(tensor: torch.Tensor) -> list[int]:
    """Its axes from the outermost, by the example's strides."""
    strides = [x if isinstance(x, int) else x.node.hint for x in tensor.stride()]
    if None in strides or tensor.is_contiguous():
        return list(range(tensor.ndim))
    return sorted(range(tensor.ndim), key=lambda axis: -strides[axis])
