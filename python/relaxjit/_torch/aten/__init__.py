"""PyTorch's operators in terms of Relax's. Each family adds its rows to the one table."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.utils import _pytree as pytree

from ..graph import is_empty
from . import (  # noqa: F401
    attention,
    control,
    creation,
    elementwise,
    fast_paths,
    images,
    indexing,
    matrices,
    movement,
    norms,
    ordering,
    products,
    random,
    recurrent,
    reductions,
    special,
    windows,
)
from .complex_numbers import has_complex, translate_complex
from .table import Call, TrainingError, arguments_of, translates

__all__ = ["Call", "TrainingError", "arguments_of", "decompositions", "translate"]

# PyTorch can decompose these, but by default does not.
_ALSO_DECOMPOSED = """
    _batch_norm_no_update _batch_norm_with_update_functional _native_batch_norm_legit_functional
    _addmm_activation addmv dist tril_indices triu_indices
"""
# Each has a twin that copies.
_VIEWS = """
    alias as_strided detach diagonal expand narrow permute select slice split split_with_sizes
    squeeze t transpose unbind unfold unsqueeze view view_as_complex view_as_real
"""


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """PyTorch's own, for the operators that have no translation."""
    further = get_decompositions([getattr(torch.ops.aten, x) for x in _ALSO_DECOMPOSED.split()])
    table = {}
    for operator, decompose in {
        **further,
        **torch.export.default_decompositions().materialize(),
    }.items():
        row = translates.find(operator)
        if not row:
            table[operator] = decompose
        elif row.decomposes_if:
            table[operator] = functools.partial(_decompose_if, row.decomposes_if, decompose)
    return _copies_of_views() | fast_paths.DECOMPOSITIONS | table | recurrent.whole_layers(table)


def _copies_of_views() -> dict[Any, Callable[..., Any]]:
    def copy(view: Any, /, *args: Any, **keywords: Any) -> Any:
        return pytree.tree_map(
            lambda x: x.clone(memory_format=torch.contiguous_format), view(*args, **keywords)
        )

    return {
        getattr(twin, overload): functools.partial(copy, getattr(torch.ops.aten, name))
        for name in _VIEWS.split()
        for twin in [getattr(torch.ops.aten, f"{name}_copy")]
        for overload in twin.overloads()
        if not getattr(twin, overload)._schema.is_mutable
    }


def _decompose_if(
    condition: Callable[..., bool], decompose: Callable[..., Any], /, *args: Any, **keywords: Any
) -> Any:
    return decompose(*args, **keywords) if condition(*args, **keywords) else NotImplemented


def translate(call: Call, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    operator = call.node.target
    row = translates.find(operator)
    if not isinstance(operator, torch._ops.OpOverload):
        if not row:
            wrapped = [each for each in args if isinstance(each, torch._ops.OpOverload)]
            raise NotImplementedError(f"there is no conversion for {[*wrapped, operator][0]}")
        if unread := [name for name, value in keywords.items() if value]:
            raise call.refusal(f"the argument {unread[0]}")
        return row.function(call, *args)
    arguments = arguments_of(operator, args, keywords)
    if has_complex(call, arguments):
        return translate_complex(call, arguments)
    if is_empty(call.result):
        return pytree.tree_map(lambda x: call.builder.full(x.shape, 0, x.dtype), call.result)
    if not row:
        raise NotImplementedError(
            f"there is no conversion for {str(operator).removeprefix('aten.')}"
        )
    return row(call, arguments)
