"""Checks, branches and loops."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from ..builder import Complex, Tensor
from .table import Call, translates


@translates("_assert_scalar _assert_async")
def check(c: Call, condition: Any, /, assert_msg: str = "the tensor is zero") -> None:
    condition = condition.to(torch.bool) if isinstance(condition, Tensor) else condition
    c.builder.check(condition, assert_msg.replace("{}", "{ }"))


@translates("sym_constrain_range sym_constrain_range_for_size")
def check_range(c: Call, value: Any, /, min: int | None, max: int | None) -> None:
    least = 0 if min is None and c.name.endswith("size") else min
    if least is not None:
        c.builder.check(value >= least, f"torch.export assumed at least {least}, not {{}}", value)
    if max is not None:
        c.builder.check(value <= max, f"torch.export assumed at most {max}, not {{}}", value)


@translates("_assert_tensor_metadata")
def check_metadata(c: Call, _x: Any, /, size: Any, stride: Any, layout: Any) -> None:
    """Tracing has checked it."""


def _lowered(values: Sequence[Any]) -> list[Any]:
    return [each.pairs() if isinstance(each, Complex) else each for each in values]


def _lifted(values: Sequence[Any], traced: Sequence[Any]) -> list[Any]:
    return [
        Complex.of_pairs(value) if isinstance(like, torch.Tensor) and like.is_complex() else value
        for value, like in zip(values, traced, strict=True)
    ]


def _body(c: Call, graph: fx.GraphModule, extra: Sequence[Any]) -> Callable[..., list[Any]]:
    """A function of the graph's first arguments. Complex ones go in and out as pairs."""
    traced = [node.meta.get("val") for node in graph.graph.find_nodes(op="placeholder")]

    def run(*args: Any) -> list[Any]:
        operands = [*_lifted(args, traced[: len(args)]), *extra]
        return _lowered(c.walk.inside(c.node, graph, operands))

    return run


@translates("higher_order::cond")
def cond(c: Call, condition: Any, then: Any, otherwise: Any, operands: Sequence[Any], /) -> Any:
    condition = condition.to(torch.bool) if isinstance(condition, Tensor) else condition
    arms = _body(c, then, operands), _body(c, otherwise, operands)
    return _lifted(c.builder.branch(condition, *arms), c.result)


@translates("higher_order::while_loop")
def while_loop(c: Call, test: Any, body: Any, start: Sequence[Any], extra: Sequence[Any], /) -> Any:
    goes_on = _body(c, test, extra)
    last = c.builder.loop(_lowered(start), lambda *state: goes_on(*state)[0], _body(c, body, extra))
    return _lifted(last, c.result)


@translates("higher_order::scan")
def scan(
    c: Call, step: Any, start: Sequence[Any], xs: Sequence[Any], extra: Sequence[Any], /
) -> Any:
    """Each turn writes its row of the results in place."""
    b, body, xs, carried = c.builder, _body(c, step, extra), _lowered(xs), len(start)
    length = xs[0].shape[0]

    def blank(like: torch.Tensor) -> Tensor:
        if not all(map(c.walk.sizes.knows, like.shape[1:])):
            raise c.refusal("a result whose size depends on data")
        shape = [length, *map(c.walk.sizes.of, like.shape[1:]), *[2] * like.is_complex()]
        return b.full(shape, 0, like.dtype.to_real() if like.is_complex() else like.dtype)

    def turn(i: Any, *state: Any) -> list[Any]:
        results = body(*state[:carried], *(x.select(0, i) for x in xs))
        rows = zip(state[carried:], results[carried:], strict=True)
        return results[:carried] + [all_.op("overwrite", y.unsqueeze(0), 0, i) for all_, y in rows]

    blanks = [blank(like) for like in c.result[carried:]]
    return _lifted(b.repeat(length, [*_lowered(start), *blanks], turn), c.result)


@translates("higher_order::map_impl")
def map_(c: Call, step: Any, xs: Sequence[Any], extra: Sequence[Any], /) -> Any:
    return scan(c, step, [], xs, extra)


@translates("higher_order::associative_scan")
def associative_scan(c: Call, step: Any, xs: Sequence[Any], extra: Sequence[Any], /) -> Any:
    """In order. Each turn combines the last row of the results with the next, in place."""
    body, xs = _body(c, step, extra), _lowered(xs)

    def turn(i: Any, *totals: Tensor) -> list[Any]:
        rows = body(*(x.select(0, i) for x in totals), *(x.select(0, i + 1) for x in xs))
        pairs = zip(totals, rows, strict=True)
        return [x.op("overwrite", row.unsqueeze(0), 0, i + 1) for x, row in pairs]

    copies = [c.builder.compute("totals", x.shape, x.at) for x in xs]
    return _lifted(c.builder.repeat(xs[0].shape[0] - 1, copies, turn), c.result)


@translates("higher_order::invoke_subgraph")
def invoke(c: Call, graph: Any, _name: Any, /, *operands: Any) -> Any:
    return c.walk.inside(c.node, graph, operands)
