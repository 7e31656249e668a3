"""From a model, by way of an exported program, to a module and its weights."""

from __future__ import annotations

import inspect
import os
import zipfile
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import is_fake
from torch.export import ExportedProgram
from torch.export._remove_effect_tokens_pass import _remove_effect_tokens
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree as pytree

from .. import _native
from .._weights import StrPath, folded
from .aten import decompositions
from .aten.recurrent import keeping_layers_whole
from .function import Function
from .guards import assumptions, guards_of, only_excludes_0_or_1
from .problems import REFUSALS, as_error, dropouts_in, problems_in

_UPDATES = OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION, OutputKind.USER_INPUT_MUTATION


@dataclass(frozen=True)
class Imported:
    program: ExportedProgram  # as it was translated
    module: _native.Module
    weights: list[torch.Tensor]
    unsaved: list[int]  # the places of the weights that are not in the `state_dict`


def canonical(
    signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The same however the caller orders and names the arguments."""
    bound = signature.bind(*args, **dict(sorted(kwargs.items())))
    return bound.args, bound.kwargs


def exported(
    model: Any, examples: Any, dynamic_shapes: Any
) -> tuple[ExportedProgram, inspect.Signature]:
    """The program for what `from_torch` takes, and how it is called."""
    if isinstance(model, torch.nn.Module):
        if examples is None:
            raise TypeError("a model is traced with example_inputs")
        return _trace(model, examples, dynamic_shapes), _bare_signature(model)
    if not isinstance(model, ExportedProgram | str | os.PathLike):
        raise TypeError(
            f"expected a Module, an ExportedProgram or a path, not {type(model).__name__}"
        )
    if examples is not None or dynamic_shapes is not None:
        raise TypeError("an exported program has its own example_inputs and dynamic_shapes")
    program = model if isinstance(model, ExportedProgram) else _load(model)
    return program, _exported_signature(program)


def _load(path: StrPath) -> ExportedProgram:
    with Path(path).open("rb") as file:
        try:
            return torch.export.load(file)
        except (RuntimeError, ValueError, KeyError, AssertionError, zipfile.BadZipFile) as error:
            raise OSError(f"{path}: torch.export.load cannot read it: {error}") from error


def _bare_signature(model: torch.nn.Module) -> inspect.Signature:
    """Without annotations and the values of defaults, which may not pickle."""
    return inspect.Signature(
        [
            each.replace(
                annotation=each.empty, default=each.empty if each.default is each.empty else None
            )
            for each in inspect.signature(model.forward).parameters.values()
        ]
    )


def _exported_signature(program: ExportedProgram) -> inspect.Signature:
    args, kwargs = program.call_spec.in_spec.children()
    names = program.module_call_graph[0].signature.forward_arg_names
    names = (names or [f"arg_{i}" for i in range(args.num_children)])[: args.num_children]
    kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    return inspect.Signature(
        [inspect.Parameter(name, kinds[name in kwargs.context]) for name in names + kwargs.context]
    )


def _trace(model: torch.nn.Module, examples: Any, dynamic_shapes: Any) -> ExportedProgram:
    if not isinstance(examples, Mapping | Sequence):
        examples = (examples,)
    args, kwargs = ([], examples) if isinstance(examples, Mapping) else (list(examples), {})
    # A tensor that is given twice would be traced as one, and a strided one with its strides.
    arguments = pytree.tree_map_only(
        torch.Tensor,
        lambda tensor: tensor.detach().clone(memory_format=torch.contiguous_format),
        canonical(inspect.signature(model.forward), args, kwargs),
    )
    with torch.no_grad(), keeping_layers_whole(model):
        return torch.export.export(model, *arguments, dynamic_shapes=dynamic_shapes)


def decomposed(exported: ExportedProgram) -> tuple[ExportedProgram, list[Any]]:
    """In operators that have a translation, and with the guards that calls must check."""
    if dropouts := list(dropouts_in(exported.graph_module)):
        raise as_error(dropouts)
    guards = guards_of(exported)
    with torch.no_grad():
        program = _remove_effect_tokens(exported.run_decompositions(decompositions()))
    # The exported module accepts sizes that only decomposing has set aside as 0 or 1.
    added = [guard for guard in guards_of(program) if guard not in guards]
    return program, guards + [guard for guard in added if not only_excludes_0_or_1(guard)]


@contextmanager
def naming_problems(program: ExportedProgram) -> Iterator[None]:
    """Around its translation, so that a refusal names all that would be refused."""
    try:
        yield
    except REFUSALS:
        if problems := list(problems_in(program.graph_module)):
            raise as_error(problems) from None
        raise


def import_program(exported: ExportedProgram) -> Imported:
    program, guards = decomposed(exported)
    with naming_problems(program):
        return _translate(program, guards)


def has_data(tensor: torch.Tensor) -> bool:
    return not tensor.is_meta and not is_fake(tensor)


def _identity(tensor: torch.Tensor) -> Hashable:
    """The same for tied weights."""
    if not has_data(tensor) or tensor.layout != torch.strided or not tensor.numel():
        return id(tensor)
    return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _translate(program: ExportedProgram, guards: list[Any]) -> Imported:
    """What the `state_dict` has or the model updates is a weight. Other tensors are constants."""
    nodes, signature = list(program.graph.nodes), program.graph_signature
    results = list(zip(signature.output_specs, nodes[-1].args[0], strict=True))
    updated = {spec.target: node for spec, node in results if spec.kind in _UPDATES}
    held = {**program.constants, **program.state_dict}

    inputs: dict[fx.Node, str] = {}
    constants: dict[fx.Node, torch.Tensor] = {}
    tied: dict[Hashable, list[fx.Node]] = {}
    targets: dict[fx.Node, str] = {}
    for spec, node in zip(signature.input_specs, nodes, strict=False):
        targets[node] = spec.target or node.name
        if spec.kind is InputKind.USER_INPUT:
            inputs |= {} if isinstance(spec.arg, ConstantArgument) else {node: node.name}
        elif not isinstance(held.get(spec.target), torch.Tensor):
            raise NotImplementedError(f"{targets[node]} is not a tensor, or has side effects")
        elif spec.target in program.state_dict or spec.target in updated:
            tied.setdefault(_identity(held[spec.target]), []).append(node)
        elif node.users:
            constants[node] = held[spec.target]
    groups = [
        group for group in tied.values() if any(x.users or targets[x] in updated for x in group)
    ]

    function = Function("<torch>", program.range_constraints)
    function.declare(inputs, {first: f"p_{folded(targets[first])}" for first, *_ in groups})
    function.assume(assumptions(program, guards, function.walk.sizes))
    owners = {node: group[0] for group in groups for node in group} | {x: x for x in inputs}
    updates = {owner: updated[targets[x]] for x, owner in owners.items() if targets[x] in updated}
    function.let_update(updates)
    values = function.walk.values
    values |= {node: values[owner] for node, owner in owners.items()}
    for node, tensor in constants.items():
        if not has_data(tensor):
            raise ValueError(f"{targets[node]} has no data, and is not in the state_dict to bind")
        values[node] = function.walk.constant(tensor)
    function.walk.run(nodes)

    outputs = [
        node
        for spec, node in results
        if spec.kind is OutputKind.USER_OUTPUT and not isinstance(spec.arg, ConstantArgument)
    ]
    names = [targets[first] for first, *_ in groups]
    return Imported(
        program,
        function.finish(outputs, updates),
        [held[name] for name in names],
        [i for i, name in enumerate(names) if name not in program.state_dict],
    )
