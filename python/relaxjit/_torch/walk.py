"""Translating a graph's nodes, in order.

Each result is brought to the dtype and the shape that PyTorch traced. Those dims are simpler than
the ones that the operators derive, since PyTorch knows its guards.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from .aten import Call, translate
from .builder import Builder, Complex, Scalar, Tensor, is_number
from .graph import is_dead, place_of, traced
from .sizes import OPERATIONS, SYMBOLIC, Sizes


class Walk:
    def __init__(self, builder: Builder, sizes: Sizes, caller: str | None = None) -> None:
        self.builder = builder
        self.sizes = sizes
        self.values: dict[fx.Node, Any] = {}
        self.writable: list[Tensor] = []  # the parameters that the function updates
        self._caller = caller
        self._is_as_traced = True
        # The nodes whose shapes may be other than the traced ones, at sizes of 0 and 1.
        self._departed: set[fx.Node] = set()

    def run(self, nodes: Sequence[fx.Node]) -> None:
        """The values of the nodes that these use, and that are not among them, have been given."""
        for node in nodes:
            if node.op == "get_attr":
                held = operator.attrgetter(node.target)(node.graph.owning_module)
                self.values[node] = self.constant(held) if isinstance(held, torch.Tensor) else held
            elif node.op == "call_function" and not is_dead(node):
                self.builder.place(place_of(node, self._caller))
                self._follow(node)
                self.give(node, self._translate(node))

    def constant(self, tensor: torch.Tensor) -> Tensor | Complex:
        if tensor.is_complex():
            tensor = tensor.resolve_conj()
            return Complex(self.builder.constant(tensor.real), self.builder.constant(tensor.imag))
        return self.builder.constant(tensor)

    def give(self, node: fx.Node, value: Any) -> None:
        wanted = traced(node)
        if isinstance(wanted, list | tuple):  # the users take its items
            self.values[node] = value
        else:
            self.values[node] = self._conform(value, wanted, self._has_traced_shape(node))

    def inside(self, node: fx.Node, graph: fx.GraphModule, operands: Sequence[Any]) -> list[Any]:
        """The results of a graph that `node` calls."""
        inner = Walk(self.builder, self.sizes.inner(), place_of(node, self._caller))
        inner._is_as_traced = self._has_traced_shape(node)
        nodes = list(graph.graph.nodes)
        for placeholder, operand in zip(nodes, operands, strict=False):
            inner.give(placeholder, operand)
        inner.run(nodes)
        self.builder.place(place_of(node, self._caller))
        if inner._departed:
            self.depart(node)
        results = fx.node.map_arg(nodes[-1].args[0], inner.values.__getitem__)
        return list(results) if isinstance(results, list | tuple) else [results]

    def may_overwrite(self, node: fx.Node) -> bool:
        """Whether its first argument is in a parameter that is updated, and is needed no more."""
        target, *others = node.all_input_nodes
        base = getattr(self.values[target], "base", None)
        if not any(base is parameter for parameter in self.writable):
            return False
        return not any(
            each in others or any(user > node for user in each.users)
            for each, value in self.values.items()
            if isinstance(value, list) or getattr(value, "base", None) is base
        ) and target not in pytree.tree_leaves(node.args[1:])

    def depart(self, node: fx.Node) -> None:
        self._departed.add(node)

    def _follow(self, node: fx.Node) -> None:
        if self._departed and not self._departed.isdisjoint(node.all_input_nodes):
            self.depart(node)

    def _has_traced_shape(self, node: fx.Node) -> bool:
        return self._is_as_traced and node not in self._departed

    def _translate(self, node: fx.Node) -> Any:
        args, keywords = fx.node.map_arg((node.args, node.kwargs), self.values.__getitem__)
        if node.target is operator.getitem:
            return self._item(node, *args)
        if isinstance(node.target, torch._ops.OperatorBase):
            return translate(Call(self, node, traced(node)), args, keywords)
        name = getattr(node.target, "__name__", str(node.target))
        if name not in OPERATIONS or isinstance(traced(node), torch.Tensor):
            raise NotImplementedError(f"there is no conversion for {name}")
        return OPERATIONS[name](self.builder, *args)

    def _item(self, node: fx.Node, items: list[Any], index: int) -> Any:
        """A function stands for a result that is made only if it is used."""
        if index >= len(items) or items[index] is None:
            raise NotImplementedError(f"result {index} of {node.args[0].target} is not supported")
        return items[index]() if callable(items[index]) else items[index]

    def _conform(self, value: Any, wanted: Any, has_traced_shape: bool) -> Any:
        if isinstance(wanted, SYMBOLIC) and isinstance(value, Scalar | int):
            self.sizes.learn(wanted, value)
        if not isinstance(wanted, torch.Tensor):
            return value
        if isinstance(value, Complex):
            return value.map(lambda part: self._conform_tensor(part, wanted, has_traced_shape))
        return self._conform_tensor(value, wanted, has_traced_shape)

    def _conform_tensor(self, tensor: Tensor, wanted: Any, has_traced_shape: bool) -> Tensor:
        tensor = tensor.to(wanted.dtype.to_real() if wanted.is_complex() else wanted.dtype)
        if tensor.rank and not wanted.ndim:  # PyTorch lets a scalar pass for one element
            tensor = tensor.reshape([])
        pairs = list(zip(wanted.shape, tensor.shape, strict=True))
        for size, dim in pairs:
            self.sizes.learn(size, dim)
        if not has_traced_shape or all(type(a) is int and is_number(b, a) for a, b in pairs):
            return tensor
        sizes = self.sizes
        return tensor.matched([sizes.of(size) if sizes.knows(size) else dim for size, dim in pairs])
