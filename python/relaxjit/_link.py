"""Several modules as one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._api import Target, _is_onnx, _read, compile_module
from ._compiled import CompiledModule, Function

if TYPE_CHECKING:
    import tvm

    from ._weights import StrPath

Part: TypeAlias = "CompiledModule | StrPath | tvm.IRModule"
Weights: TypeAlias = Mapping[str, Sequence[Any]]  # by function


@dataclass(frozen=True)
class _Contents:
    module: _native.Module
    weights: Weights
    is_imported: bool = False


def link(
    *parts: Part | Mapping[str, Part],
    target: Target = "cpu",
    threads: int | None = None,
    bounds: Mapping[str, int] | None = None,
    config: Mapping[str, object] | None = None,
) -> CompiledModule:
    """Compiles modules as one, in which each can call the others' functions by name.

    Args:
        parts: What `compile` takes, or what it gives, whose bound weights come along. A mapping
            gives each a name: its `main` gets that, and any other function becomes NAME_function.
        target, threads, bounds, config: As for `compile`.
    """
    named = [(name, _contents_of(part)) for name, part in _named(parts)]
    linked = compile_module(
        _native.module_link(tuple((part.module, name) for name, part in named)),
        target=target,
        threads=threads,
        bounds=bounds,
        config=config,
        is_imported=any(part.is_imported for _, part in named),
    )
    _bind_all(
        linked,
        {_symbol(name, f): values for name, part in named for f, values in part.weights.items()},
    )
    return linked


def _named(parts: Sequence[Part | Mapping[str, Part]]) -> Iterator[tuple[str | None, Part]]:
    for part in parts:
        yield from part.items() if isinstance(part, Mapping) else [(None, part)]


def _symbol(name: str | None, function: str) -> str:
    return function if name is None else name if function == "main" else f"{name}_{function}"


def _contents_of(part: Part) -> _Contents:
    if isinstance(part, CompiledModule):
        bound = [name for name in part.functions if part[name]._has_state()]
        weights = {name: part[name]._bound_weights() for name in bound}
        return _Contents(part._code.module, weights, part._code.is_imported)
    if isinstance(part, str | os.PathLike) and _is_onnx(part):
        return _Contents(_native.module_import_onnx(os.fsencode(part), True, ()), {}, True)
    return _Contents(*_read(part, None))


def _bind_all(linked: CompiledModule, given: Weights) -> None:
    """A function's own weights come first. Those of a callee follow, as CALLEE.weight."""

    def value_of(function: Function, name: str) -> Any:
        index, own = function.weights.index(name), given.get(function._name, ())
        if index < len(own):
            return own[index]
        callee, _, theirs = name.partition(".")
        if callee in linked.functions and theirs in linked[callee].weights:
            return value_of(linked[callee], theirs)
        return function._parameters[function._input_count + index].attached

    for function in map(linked.__getitem__, linked.functions):
        values = [value_of(function, name) for name in function.weights]
        if values and all(value is not None for value in values):
            function.bind(values)
