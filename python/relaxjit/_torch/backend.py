"""The backend of `torch.compile`.

A graph is cut at the nodes that cannot be translated, and the stretches between them are compiled.
Only tensors with memory of their own pass from one stretch to the next. Whoever needs a view of one
makes it again, so that views and strides are just as PyTorch traced them.
"""

from __future__ import annotations

import functools
import itertools
import operator
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._guards import TracingContext

from .._api import compile_module
from .aten import decompositions
from .call import as_pairs, restorer
from .function import Function
from .graph import is_view, memory_order, place_of, traced, with_views
from .problems import REFUSALS, Problem, problem_of

_warned: set[str] = set()


@dataclass(frozen=True)
class Options:
    """What `torch.compile` takes as `options`."""

    freeze: bool = False
    threads: int | None = None
    config: Mapping[str, object] = field(default_factory=dict)


def backend(
    graph: fx.GraphModule, examples: Sequence[Any], *, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    settings = Options(**options or {})
    if _needs_gradients(graph):
        _warn_once(
            ["gradients"],
            "relaxjit is for inference, so what needs gradients runs in PyTorch; "
            "call the model under torch.no_grad()",
        )
        return graph.forward  # type: ignore[no-any-return]
    table = {op: how for op, how in decompositions().items() if not op._can_decompose()}
    compiler = functools.partial(_compile_graph, settings)
    compiled: Callable[..., Any] = aot_autograd(fw_compiler=compiler, decompositions=table)(
        graph, examples
    )
    return compiled


def _needs_gradients(graph: fx.GraphModule) -> bool:
    """Whether autograd has recorded any of its operators."""
    computed = [node for node in graph.graph.nodes if node.op != "placeholder"]
    values = torch.utils._pytree.tree_leaves([x.meta.get("example_value") for x in computed])
    return any(getattr(value, "grad_fn", None) is not None for value in values)


def _warn_once(causes: Collection[str], message: str) -> None:
    """A graph is compiled again for other shapes, and then has nothing new to say."""
    if not _warned.issuperset(causes):
        _warned.update(causes)
        warnings.warn(message, stacklevel=1)


def _compile_graph(options: Options, graph: fx.GraphModule, _examples: Sequence[Any]) -> Any:
    nodes = list(graph.graph.nodes)
    frozen = TracingContext.get().fw_metadata.static_input_indices if options.freeze else ()
    cut = functools.partial(_cut, graph, options, {nodes[i] for i in frozen})
    # Random numbers are left to PyTorch, whose generator the caller seeds.
    left = {
        node: f"{place_of(node)}: {node.target} is random" for node in nodes if _is_random(node)
    }
    try:
        runner = cut(left)
    except REFUSALS:
        problems: list[Problem] = list(filter(None, map(problem_of, nodes)))
        left = {problem.node: str(problem) for problem in problems} | left
        runner = cut(left)
    if lines := dict.fromkeys(left.values()):
        _warn_once(lines, "\n".join(["relaxjit leaves these to PyTorch:", *lines]))
    return make_boxed_func(runner)


def _is_random(node: fx.Node) -> bool:
    """Attention has the tag even without dropout. With it, it is refused."""
    if node.op != "call_function":
        return False
    held = [x for x in node.all_input_nodes if x.op == "get_attr"]
    inner = [operator.attrgetter(x.target)(node.graph.owning_module) for x in held]
    if any(_is_random(x) for g in inner if isinstance(g, fx.GraphModule) for x in g.graph.nodes):
        return True
    is_tagged = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return is_tagged and "attention" not in str(node.target)


def _cut(
    graph: fx.GraphModule, options: Options, frozen: Collection[fx.Node], left: Collection[fx.Node]
) -> fx.GraphModule:
    """The graph, with a call in place of each stretch that has none of `left`."""
    outer, copies = fx.Graph(), {}

    def copy_of(node: fx.Node) -> fx.Node:
        if node not in copies:
            copies[node] = outer.node_copy(node, copy_of)
        return copies[node]

    def whole(node: fx.Node) -> fx.Node:
        return whole(node.args[0]) if node.target is operator.getitem else node

    nodes = list(graph.graph.nodes)
    for node in graph.graph.find_nodes(op="placeholder"):
        copy_of(node)
    work = [x for x in nodes if x.op == "call_function" and (x in left or not is_view(x))]
    position = {node: i for i, node in enumerate(nodes)}
    work.sort(key=lambda node: position[whole(node)])
    for is_left, group in itertools.groupby(work, lambda node: whole(node) in left):
        own = list(group)
        if is_left or not any(isinstance(traced(node), torch.Tensor) for node in own):
            for node in own:
                copy_of(node)
            continue
        stretch = _Stretch(own, left, frozen, options)
        call = outer.call_function(stretch.run, tuple(map(copy_of, stretch.parameters)))
        for i, node in enumerate(stretch.outputs):
            copies[node] = outer.call_function(operator.getitem, (call, i))
    copy_of(nodes[-1])
    return fx.GraphModule(graph, outer)


class _Stretch:
    """Some nodes as one compiled function."""

    def __init__(
        self,
        own: list[fx.Node],
        left: Collection[fx.Node],
        frozen: Collection[fx.Node],
        options: Options,
    ) -> None:
        nodes = with_views(own, left)
        used = dict.fromkeys(x for node in nodes for x in node.all_input_nodes if x not in nodes)
        inputs = [node for node in used if node not in frozen]
        weights = [node for node in used if node in frozen]
        self.parameters = inputs + weights
        self.outputs = [node for node in own if _is_used_outside(node, set(own), left)]
        self._input_count = len(inputs)
        self._bound: list[tuple[int, int]] = []

        function = Function("<torch.compile>", None)
        function.declare({x: x.name for x in inputs}, {x: x.name for x in weights})
        function.walk.run(list(nodes))
        self._restorers = [_laid_out(function, node) for node in self.outputs]
        tensors = [traced(x) for x in [*used, *self.outputs] if isinstance(traced(x), torch.Tensor)]
        self._main = compile_module(
            function.finish(self.outputs, {}),
            target=next((each.device for each in tensors if each.is_cuda), "cpu"),
            threads=options.threads or torch.get_num_threads(),
            bounds=None,
            config=options.config,
        )["main"]

        def run(*args: Any) -> list[Any]:  # a graph calls only functions
            return self._run(args)

        self.run = run

    def _run(self, args: Sequence[Any]) -> list[Any]:
        weights = args[self._input_count :]
        stamps = [(x.data_ptr(), 0 if x.is_inference() else x._version) for x in weights]
        if stamps != self._bound:
            self._main.bind([as_pairs(each) for each in weights])
            self._bound = stamps
        result = self._main(*map(as_pairs, args[: self._input_count]))
        results = [result] if len(self._restorers) == 1 else result
        return [restore(each) for restore, each in zip(self._restorers, results, strict=True)]


def _is_used_outside(node: fx.Node, own: Collection[fx.Node], left: Collection[fx.Node]) -> bool:
    return any(
        _is_used_outside(user, own, left) if is_view(user) and user not in left else user not in own
        for user in node.users
    )


def _laid_out(function: Function, node: fx.Node) -> Callable[[Any], Any]:
    """Has the result made in the order of its traced strides. Gives what then restores its axes."""
    like, values = traced(node), function.walk.values
    restore = restorer(like) or (lambda value: value)
    if not isinstance(like, torch.Tensor):
        return restore
    order = memory_order(like)
    values[node] = values[node].permute(order)
    inverse, device = [order.index(axis) for axis in range(like.ndim)], like.device
    return lambda value: restore(torch.as_tensor(value)).permute(inverse).to(device)
