"""Calling a compiled PyTorch model as the model itself is called.

A Relax function takes and gives flat tensors. The exported program says how the model nests them,
and which arguments and results were not tensors, and so are fixed.
"""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.utils import _pytree as pytree

from .._compiled import CompiledModule
from .torch_guards import guards_of, only_excludes_0_or_1


def trace(
    model: torch.nn.Module, examples: Any, dynamic_shapes: Any
) -> tuple[ExportedProgram, list[Any]]:
    """The model in PyTorch's core operators, and the guards under which it is that."""
    if not isinstance(examples, Mapping | Sequence):
        examples = (examples,)
    args, kwargs = ([], examples) if isinstance(examples, Mapping) else (list(examples), {})
    # A tensor that is given twice would be traced as one, and a strided one with its strides.
    arguments = pytree.tree_map_only(
        torch.Tensor,
        lambda tensor: tensor.detach().clone(memory_format=torch.contiguous_format),
        _canonical(inspect.signature(model.forward), args, kwargs),
    )
    with torch.no_grad():
        program = torch.export.export(model, *arguments, dynamic_shapes=dynamic_shapes)
        guards = guards_of(program)
        program = program.run_decompositions()
    # The exported module accepts sizes that only decomposing has set aside as 0 or 1.
    added = [guard for guard in guards_of(program) if guard not in guards]
    return program, guards + [guard for guard in added if not only_excludes_0_or_1(guard)]


def _canonical(
    signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The same however the caller orders and names the arguments."""
    bound = signature.bind(*args, **dict(sorted(kwargs.items())))
    return bound.args, bound.kwargs


def _bare(signature: inspect.Signature) -> inspect.Signature:
    """Without annotations and the values of defaults, which may not pickle."""
    return inspect.Signature(
        [
            each.replace(
                annotation=each.empty, default=each.empty if each.default is each.empty else None
            )
            for each in signature.parameters.values()
        ]
    )


def _fixed(specs: Sequence[Any]) -> dict[int, Any]:
    return {i: spec.arg for i, spec in enumerate(specs) if isinstance(spec.arg, ConstantArgument)}


class TorchModule(CompiledModule):
    def __init__(
        self, compiled: CompiledModule, model: torch.nn.Module, program: ExportedProgram
    ) -> None:
        vars(self).update(vars(compiled))
        specs = program.graph_signature
        self._signature = _bare(inspect.signature(model.forward))
        self._in_spec, self._out_spec = program.call_spec
        self._fixed_inputs = _fixed(
            [s for s in specs.input_specs if s.kind is InputKind.USER_INPUT]
        )
        self._fixed_outputs = _fixed(specs.output_specs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self["main"](*self._flatten(args, kwargs))
        outputs = list(result) if isinstance(result, tuple) else [result]
        for index, fixed in self._fixed_outputs.items():
            outputs.insert(index, fixed.value)
        return pytree.tree_unflatten(outputs, self._out_spec)

    def _flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        inputs, nesting = pytree.tree_flatten(_canonical(self._signature, args, kwargs))
        if nesting != self._in_spec:
            expected, given = map(pytree.treespec_pprint, (self._in_spec, nesting))
            raise TypeError(
                f"the arguments are laid out as {given}, but the examples as {expected}"
            )
        for index, fixed in self._fixed_inputs.items():
            if type(inputs[index]) is not type(fixed.value) or inputs[index] != fixed.value:
                raise ValueError(f"{fixed.name} was fixed at {fixed.value!r} by the example")
        return [value for i, value in enumerate(inputs) if i not in self._fixed_inputs]
