"""What `torch.export` assumed of a program's sizes.

The checks are in the module, so they hold wherever it goes: into a pickle, a folder or a library.
"""

from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.utils._sympy.functions import Mod

from .graph import traced
from .sizes import Sizes, symbolic


def _dynamic_sizes(program: ExportedProgram) -> list[torch.SymInt]:
    inputs = [traced(node) for node in program.graph.find_nodes(op="placeholder")]
    sizes = [size for each in inputs for size in getattr(each, "shape", [each])]
    return [size for size in sizes if isinstance(size, torch.SymInt)]


def guards_of(program: ExportedProgram) -> list[sympy.Basic]:
    """The outcome of each test of the inputs' sizes that tracing has made so far."""
    sizes = _dynamic_sizes(program)
    return [guard.expr for guard in sizes[0].node.shape_env.guards] if sizes else []


def only_excludes_0_or_1(guard: sympy.Basic) -> bool:
    """Tracing asks this to choose strides, and takes the general case to serve for both."""
    if isinstance(guard, sympy.Ne) and isinstance(guard.lhs, Mod) and guard.rhs == 0:
        stride, larger = guard.lhs.args  # which is so whenever their quotient is more than 1
        return bool((larger / stride).is_integer)
    if isinstance(guard, sympy.Rel) and guard.lhs.is_Integer:
        guard = guard.reversed
    limits = {sympy.Ne: (0, 1), sympy.Gt: (0, 1), sympy.Ge: (1, 2)}
    return type(guard) in limits and guard.rhs in limits[type(guard)]


def assumptions(program: ExportedProgram, guards: list[Any], known: Sizes) -> Iterator[sympy.Basic]:
    """The least sizes and the guards, in the symbols of the inputs' shapes."""
    sizes = _dynamic_sizes(program)
    for size in map(symbolic, sizes):
        if known.least(size):
            yield sympy.Ge(size, known.least(size), evaluate=False)
    for guard in guards:
        yield sizes[0].node.shape_env.replace(guard)
