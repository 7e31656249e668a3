"""Finding each weight among named tensors, by the same rules as the command line."""

import os
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._tensors import INTEGER, REAL, SHAPE, TENSOR, TUPLE, NativeTensor, is_tensor, lend
from ._values import Parameter

StrPath: TypeAlias = str | os.PathLike[str]
Weights: TypeAlias = Sequence[Any] | Mapping[str, Any] | StrPath

_UNDERSCORES = str.maketrans(dict.fromkeys(string.punctuation, "_"))


def folded(name: str) -> str:
    """Front ends turn punctuation into underscores. PyTorch's also lowers the case."""
    return name.lower().translate(_UNDERSCORES)


def gather(parameters: Sequence[Parameter], weights: Weights) -> list[Any]:
    """The weights in the order of their parameters."""
    if isinstance(weights, str | os.PathLike):
        entries = _native.tensors_read(os.fsencode(weights))
        weights = {
            name: OSError(f"{weights}: {name}: {held}")
            if isinstance(held, str)
            else NativeTensor(*held[1])
            for name, held in entries
        }
    if isinstance(weights, Mapping):
        found = _match(list(_leaves(parameters)), weights)
        if weights and parameters and not found and all(p.attached for p in _leaves(parameters)):
            # Otherwise the module's own would stay, as if nothing had been bound.
            raise ValueError(
                f"none of the names, such as {next(iter(weights))!r}, "
                f"is that of a weight, such as {parameters[0].name}"
            )
        return [_assemble(parameter, found) for parameter in parameters]
    if not isinstance(weights, Sequence):
        raise TypeError(
            f"weights are a sequence, a mapping or a path, not {type(weights).__name__}"
        )
    return list(weights)


def _leaves(parameters: Sequence[Parameter]) -> Iterator[Parameter]:
    for parameter in parameters:
        yield from _leaves(parameter.fields) if parameter.kind == TUPLE else [parameter]


def _match(leaves: Sequence[Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """All exact names go first, so that the tensor for `weight` is not also that for `p_weight`."""
    found = {leaf.name: given[leaf.name] for leaf in leaves if leaf.name in given}
    spare: dict[str, list[str]] = {}
    for key in given.keys() - found.keys():
        spare.setdefault(folded(key), []).append(key)
    for spellings in (_framework_names, _packed_names):
        for leaf in [leaf for leaf in leaves if leaf.name not in found]:
            keys = [key for name in spellings(leaf) for key in spare.pop(folded(name), [])]
            if len(keys) > 1:
                raise ValueError(f"{leaf.name} could be {' or '.join(map(repr, sorted(keys)))}")
            if keys:
                found[leaf.name] = given[keys[0]]
    return found


def _framework_names(leaf: Parameter) -> list[str]:
    return [leaf.name, leaf.name.removeprefix("p_")]


def _packed_names(leaf: Parameter) -> list[str]:
    """A tensor cache has a packed weight under its own name, or as "param_" and its place."""
    _, is_field, place = leaf.name.rpartition(".")
    return [leaf.alias or leaf.name, f"param_{place}"] if is_field else []


def _assemble(parameter: Parameter, found: Mapping[str, Any]) -> Any:
    if parameter.kind == TUPLE:
        return [_assemble(field, found) for field in parameter.fields]
    value = found.get(parameter.name, parameter.attached)
    if value is None:
        raise ValueError(f"no weight is given for {parameter.name}")
    if isinstance(value, OSError):  # the file's tensor, which no module can take
        raise value
    if parameter.kind in (INTEGER, REAL, SHAPE) and isinstance(value, NativeTensor):
        numbers = np.from_dlpack(value)  # since a file holds nothing but arrays
        return numbers.tolist() if parameter.kind == SHAPE else numbers.item()
    return value


def write(path: StrPath, parameters: Sequence[Parameter], values: Sequence[Any]) -> None:
    """Writes weights whose tensors are compact and on the CPU, so that it reads back by name."""
    _native.tensors_write(os.fsencode(path), tuple(_entries(parameters, values)))


def _entries(
    parameters: Sequence[Parameter], values: Sequence[Any]
) -> Iterator[tuple[str, object]]:
    for parameter, value in zip(parameters, values, strict=True):
        if parameter.kind == TUPLE:
            yield from _entries(parameter.fields, value)
        elif is_tensor(value):
            yield parameter.name, lend(value)[0]
        elif parameter.kind in (INTEGER, REAL, SHAPE, TENSOR):
            dtype = np.int64 if parameter.kind == SHAPE else None
            yield parameter.name, lend(np.asarray(value, dtype))[0]
        else:
            raise ValueError(f"{parameter.name}: a file cannot hold this {type(value).__name__}")
