"""Calling a compiled PyTorch model as the model itself is called.

A Relax function takes and gives flat tensors. The exported program says how the model nests them,
and which arguments and results were not tensors, and so are fixed.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree as pytree

from .._compiled import CompiledModule
from .._weights import Weights
from .graph import traced
from .program import Imported, canonical


def as_pairs(value: Any) -> Any:
    """A complex tensor as the function takes it. Anything else is as it is."""
    if isinstance(value, torch.Tensor) and value.is_complex():
        return torch.view_as_real(value.detach().resolve_conj())
    if isinstance(value, np.ndarray) and np.iscomplexobj(value):
        return value[..., None].view(value.real.dtype)
    return value


def _as_complex(pairs: Any) -> Any:
    if isinstance(pairs, torch.Tensor):
        return torch.view_as_complex(pairs)
    return pairs.view(np.result_type(pairs.dtype, np.complex64))[..., 0]


def restorer(value: Any) -> Callable[[Any], Any] | None:
    """What makes the function's result one of the traced kind, if anything has to."""
    if isinstance(value, torch.Tensor):
        return _as_complex if value.is_complex() else None
    return (
        bool
        if isinstance(value, torch.SymBool)
        else float
        if isinstance(value, torch.SymFloat)
        else None
    )


def _fixed(specs: Sequence[Any]) -> dict[int, Any]:
    return {i: spec.arg for i, spec in enumerate(specs) if isinstance(spec.arg, ConstantArgument)}


class TorchModule(CompiledModule):
    def __init__(
        self, compiled: CompiledModule, signature: inspect.Signature, imported: Imported
    ) -> None:
        vars(self).update(vars(compiled))
        program, specs = imported.program, imported.program.graph_signature
        self._signature = signature
        self._in_spec, self._out_spec = program.call_spec
        self._fixed_inputs = _fixed(
            [s for s in specs.input_specs if s.kind is InputKind.USER_INPUT]
        )
        outputs = zip(specs.output_specs, traced(program.graph.output_node().args[0]), strict=True)
        own = [(spec, value) for spec, value in outputs if spec.kind is OutputKind.USER_OUTPUT]
        self._fixed_outputs = _fixed([spec for spec, _ in own])
        self._restorers = {i: how for i, (_, value) in enumerate(own) if (how := restorer(value))}
        self._unsaved = {self["main"].weights[i]: imported.weights[i] for i in imported.unsaved}

    def bind(self, weights: Weights) -> None:
        """A buffer that is updated but is not in the `state_dict` starts again as the model's."""
        if isinstance(weights, Mapping):
            weights = {name: as_pairs(each) for name, each in {**self._unsaved, **weights}.items()}
        elif isinstance(weights, list | tuple):
            weights = [as_pairs(each) for each in weights]
        super().bind(weights)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self["main"](*self._flatten(args, kwargs))
        outputs = list(result) if isinstance(result, tuple) else [result]
        for index, fixed in self._fixed_outputs.items():
            outputs.insert(index, fixed.value)
        for index, restore in self._restorers.items():
            outputs[index] = restore(outputs[index])
        return pytree.tree_unflatten(outputs, self._out_spec)

    def _flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        inputs, nesting = pytree.tree_flatten(canonical(self._signature, args, kwargs))
        if nesting != self._in_spec:
            expected, given = map(pytree.treespec_pprint, (self._in_spec, nesting))
            raise TypeError(
                f"the arguments are laid out as {given}, but the examples as {expected}"
            )
        for index, fixed in self._fixed_inputs.items():
            if type(inputs[index]) is not type(fixed.value) or inputs[index] != fixed.value:
                raise ValueError(f"{fixed.name} was fixed at {fixed.value!r} by the example")
        return [as_pairs(value) for i, value in enumerate(inputs) if i not in self._fixed_inputs]
