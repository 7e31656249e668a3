"""What `torch.export` assumed of a program's sizes, as assertions in its Relax function.

Being in the module, they hold wherever it goes: into a pickle, an exported folder or a library.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch.export import ExportedProgram
from tvm import relax, tirx

from .aten.sizes import Sizes, symbolic

_aten = torch.ops.aten
_ON_SIZES = (_aten._assert_scalar.default,)
_ON_RANGES = (_aten.sym_constrain_range.default, _aten.sym_constrain_range_for_size.default)
_ON_TENSORS = (_aten._assert_async.default, _aten._assert_async.msg)


def _dynamic_sizes(program: ExportedProgram) -> list[torch.SymInt]:
    inputs = [node.meta.get("val") for node in program.graph.nodes if node.op == "placeholder"]
    shapes = [each.shape for each in inputs if isinstance(each, torch.Tensor)]
    return [size for shape in shapes for size in shape if isinstance(size, torch.SymInt)]


def guards_of(program: ExportedProgram) -> list[sympy.Basic]:
    """The outcome of each test of the inputs' sizes that tracing has made so far."""
    sizes = _dynamic_sizes(program)
    return [guard.expr for guard in sizes[0].node.shape_env.guards] if sizes else []


def only_excludes_0_or_1(guard: sympy.Basic) -> bool:
    """Tracing asks this to choose strides, and takes the general case to serve for both."""
    return isinstance(guard, sympy.Ne) and guard.rhs in (0, 1)


def assumptions(program: ExportedProgram, guards: Sequence[sympy.Basic]) -> Iterator[sympy.Basic]:
    """The least sizes and the guards, in the symbols of the inputs' shapes.

    Tracing takes any size to be at least 2, so as in PyTorch only a larger minimum counts.
    """
    sizes = _dynamic_sizes(program)
    for size in map(symbolic, sizes):
        if size in program.range_constraints and program.range_constraints[size].lower > 2:
            yield sympy.Ge(size, program.range_constraints[size].lower, evaluate=False)
    of_inputs = set().union(*(symbolic(size).free_symbols for size in sizes))
    for guard in guards:
        condition = sizes[0].node.shape_env.replace(guard)
        if condition.free_symbols and condition.free_symbols <= of_inputs:
            yield condition


def assertion(condition: Any) -> relax.Expr:
    """Of a condition in TIR. The message has it, and the first two sizes that it is about."""
    text = re.sub(r"T\.(?:int|float)64\(([^()]*)\)", r"\1", str(condition)).splitlines()[-1]
    shown = list(tirx.analysis.undefined_vars(condition))[:2]
    found = " and ".join(f"{size.name} is {{}}" for size in shown)
    message = f"torch.export assumed {text}" + (f", but {found}" if found else "")
    return relax.op.assert_op(condition, [relax.prim_value(size) for size in shown], message)


def is_check(node: fx.Node) -> bool:
    """Whether it checks what only a call can know, as `torch._check` and `_assert_async` do."""
    return node.op == "call_function" and node.target in _ON_SIZES + _ON_RANGES + _ON_TENSORS


def convert_check(node: fx.Node, values: dict[fx.Node, Any], sizes: Sizes) -> relax.Expr:
    checked = node.args[0]
    if node.target in _ON_TENSORS:
        message = node.args[1] if len(node.args) > 1 else "the tensor is zero"
        return relax.op.assert_op(values[checked], format=message.replace("{}", "{ }"))
    condition = sizes.of(checked.meta["val"] if isinstance(checked, fx.Node) else checked)
    if node.target in _ON_RANGES:
        size, least, most = condition, node.kwargs.get("min"), node.kwargs.get("max")
        if least is None and node.target is _aten.sym_constrain_range_for_size.default:
            least = 0
        condition = tirx.all(
            True if least is None else size >= least, True if most is None else size <= most
        )
    return assertion(condition)
