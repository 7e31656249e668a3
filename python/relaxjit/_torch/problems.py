"""Finding every node that cannot be translated. A builder stops at the first."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from torch import fx

from .aten import TrainingError, arguments_of
from .function import Function
from .graph import is_dead, is_view, place_of, traced, with_views

REFUSALS = NotImplementedError, ValueError


@dataclass(frozen=True)
class Problem:
    node: fx.Node
    place: str
    error: Exception

    def __str__(self) -> str:
        """It names the operator that the user called, if decomposing has left another."""
        text = str(self.error).rpartition(": error: ")[2]
        called = self.node.meta.get("original_aten")
        within = f" (part of {called})" if called not in (None, self.node.target) else ""
        return f"{self.place}: {text}{within}"


def problem_of(node: fx.Node, caller: str | None = None) -> Problem | None:
    """Translates the node alone, with the nodes that take its results apart."""
    if node.op != "call_function" or node.target is operator.getitem or is_dead(node):
        return None
    items = list(node.users) if isinstance(traced(node), list | tuple) else []
    # Only what counts in memory needs the tensor that its argument is a view of.
    views = [x for x in node.all_input_nodes if is_view(x) and "as_strided" not in node.name]
    nodes = with_views([node, *items], views)
    used = [x for each in nodes for x in each.all_input_nodes if x not in nodes]
    try:
        function = Function("<torch>", None)
        function.declare({each: each.name for each in used}, {})
        function.walk.run(list(nodes))
    except REFUSALS as error:
        return Problem(node, place_of(node, caller), error)
    return None


def problems_in(graph: fx.GraphModule, caller: str | None = None) -> Iterator[Problem]:
    """Of a branch or a loop, those inside it."""
    for problem in filter(None, (problem_of(node, caller) for node in graph.graph.nodes)):
        held = [each.target for each in problem.node.all_input_nodes if each.op == "get_attr"]
        inner = [operator.attrgetter(name)(graph) for name in held]
        graphs = [each for each in inner if isinstance(each, fx.GraphModule)]
        yield from [each for inside in graphs for each in problems_in(inside, problem.place)] or [
            problem
        ]


def dropouts_in(graph: fx.GraphModule) -> Iterator[Problem]:
    """Those in training mode, before decomposing has made plain random numbers of them."""
    graphs = [each for each in graph.modules() if isinstance(each, fx.GraphModule)]
    for node in (node for each in graphs for node in each.graph.nodes):
        if "dropout" in getattr(node.target, "__name__", "") and hasattr(node.target, "_schema"):
            arguments = arguments_of(node.target, node.args, node.kwargs)
            if arguments.get("p") and arguments.get("train"):
                yield Problem(node, place_of(node), TrainingError("dropout is random; call eval()"))


def as_error(problems: Iterable[Problem]) -> Exception:
    lines = {str(problem): problem.error for problem in problems}
    is_misuse = all(isinstance(error, TrainingError) for error in lines.values())
    return (ValueError if is_misuse else NotImplementedError)("\n".join(lines))
