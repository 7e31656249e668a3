"""How each weight is stored. A model is traced in float32, and its graph then changed to match."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from .._quantize import quantize_matrix
from .._torch.graph import is_view, traced
from . import _operators

FORMATS = "int4", "int8", "float16", "bfloat16", "float32"
_BITS = {"int4": 4, "int8": 8}
_BLOCK = 32
aten = torch.ops.aten


def cache_dtype(weights: str) -> torch.dtype:
    return torch.float16 if weights in _BITS else getattr(torch, weights)


@dataclass(frozen=True)
class Stored:
    """One of the checkpoint's tensors. In blocks, it is two weights: its codes and its scales."""

    source: str  # its name in the `state_dict`
    format: str  # one of `_BITS`, or a dtype
    is_transposed: bool = False

    def convert(self, checkpoint: Mapping[str, torch.Tensor]) -> list[torch.Tensor]:
        tensor = checkpoint[self.source]
        if self.format in _BITS:
            matrix = tensor.T if self.is_transposed else tensor
            blocks = quantize_matrix(matrix, "int4" if self.format == "int4" else "int8", _BLOCK)
            return [torch.from_numpy(blocks.codes), torch.from_numpy(blocks.scales)]
        converted = tensor.to(getattr(torch, self.format)).contiguous()
        if self.format == "float16" and converted.isinf().any() and not tensor.isinf().any():
            raise ValueError(f"{self.source} is too large for float16; use weights='bfloat16'")
        return [converted]


def _role(user: fx.Node, weight: fx.Node) -> str | None:
    """What a node does with a matrix, if an operator on blocks can do the same."""
    places = [i for i, arg in enumerate(user.args) if arg is weight]
    roles = {
        (aten.linear.default, 1): "linear",
        (aten.addmm.default, 2): "transposed",
        (aten.embedding.default, 0): "embedding",
    }
    return roles.get((user.target, places[0])) if len(places) == 1 and not user.kwargs else None


def choose(weight: fx.Node, source: str, weights: str, own: torch.dtype, is_head: bool) -> Stored:
    """`own` is its dtype in the checkpoint. Embeddings and the head lose too much in 4 bits."""
    value = traced(weight)
    if not value.is_floating_point() or value.ndim < 2:
        return Stored(source, _name(value.dtype))
    if weights not in _BITS:
        return Stored(source, weights)
    roles = {_role(user, weight) for user in weight.users}
    is_matrix = roles == {"transposed"} or roles <= {"linear", "embedding"}
    if not is_matrix or min(value.shape) < _BLOCK:
        return Stored(source, _name(own))
    stored = Stored(source, weights, "transposed" in roles)
    return dataclasses.replace(stored, format="int8") if is_head or "embedding" in roles else stored


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def new_parameter(beside: fx.Node, name: str, shape: Any, dtype: torch.dtype) -> fx.Node:
    with beside.graph.inserting_before(beside):
        node = beside.graph.placeholder(name)
    node.meta["val"] = traced(beside).new_empty(shape, dtype=dtype)
    return node


def store(weight: fx.Node, stored: Stored, tensors: list[torch.Tensor]) -> list[fx.Node]:
    """Makes the graph read the tensors that `stored.convert` gave, and returns their nodes."""
    if tensors[0].dtype == traced(weight).dtype:
        return [weight]
    nodes = [new_parameter(weight, weight.name, x.shape, x.dtype) for x in tensors]
    for user in list(weight.users):
        if stored.format in _BITS:
            _read_blocks(user, weight, nodes, _BITS[stored.format])
            continue
        if is_view(user) and all(map(_is_grouped_product, user.users)):
            user.meta["val"] = traced(user).to(tensors[0].dtype)  # that product takes any floats
            user.replace_input_with(weight, nodes[0])
            continue
        with weight.graph.inserting_before(user):  # one for each user, with which it is fused
            widened = weight.graph.call_function(aten._to_copy.default, (nodes[0],))
        widened.meta = user.meta | {"val": traced(weight)}
        user.replace_input_with(weight, widened)
    return nodes


def _is_grouped_product(node: fx.Node) -> bool:
    return "grouped_mm" in str(node.target)


def _read_blocks(user: fx.Node, weight: fx.Node, blocks: list[fx.Node], bits: int) -> None:
    role, args = _role(user, weight), (*user.args, None)
    if role == "embedding":
        user.target = _operators.quantized_embedding
        user.args = args[1], *blocks, traced(weight).shape[1], bits
    else:
        x, bias = (args[0], args[2]) if role == "linear" else (args[1], args[0])
        user.target = _operators.quantized_linear
        user.args = x, *blocks, bias, bits
