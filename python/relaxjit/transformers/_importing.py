"""From a checkpoint to Relax modules, and their weights as they are stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.export.graph_signature import InputKind, OutputKind

from .. import _native
from .._torch.function import Function
from .._torch.graph import traced
from .._torch.guards import assumptions
from .._torch.program import decomposed, naming_problems
from .._weights import folded
from . import _operators, _storage, _tracing
from ._folders import Pages, Part

Progress = Callable[[str], None]  # told what is about to be done


@dataclass(frozen=True)
class Imported:
    part: Part
    text: str
    weights: list[torch.Tensor]
    results: list[Any]  # as they were traced


def checkpoint_of(model: Any) -> dict[str, torch.Tensor]:
    return {name: tensor.detach() for name, tensor in model.state_dict().items()}


def convert(
    stored: tuple[_storage.Stored, ...], checkpoint: Mapping[str, torch.Tensor]
) -> list[list[torch.Tensor]]:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(lambda each: each.convert(checkpoint), stored))


class Importer:
    """It takes the model's weights out, and leaves float32 tensors that are never touched."""

    def __init__(self, model: Any, weights: str, progress: Progress) -> None:
        self._model, self._weights, self._progress = model, weights, progress
        self._checkpoint = checkpoint_of(model)
        for parameter in model.parameters():
            if parameter.is_floating_point():
                parameter.data = torch.empty(parameter.shape)
        model.float()

    def parts(self, max_length: int) -> Iterator[tuple[str, Imported]]:
        model = self._model
        if not model.config.is_encoder_decoder:
            yield "decoder", self._import("decoder", _tracing.trace_decoder, max_length)
            return
        encoder = self._import("encoder", _tracing.trace_encoder)
        width = encoder.results[0].shape[-1]
        yield "encoder", encoder
        keys = self._import("source_keys", _tracing.trace_source_keys, width, self._cache_dtype)
        yield "source_keys", keys
        trace = _tracing.trace_decoder_of_source
        yield "decoder", self._import("decoder", trace, max_length, width, keys.results)

    @property
    def _cache_dtype(self) -> torch.dtype:
        return _storage.cache_dtype(self._weights)

    @contextmanager
    def _naming_the_model(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            name = type(self._model).__name__
            raise NotImplementedError(f"{name} cannot be compiled: {error}") from error

    def _import(self, name: str, trace: Callable[..., _tracing.Traced], *args: Any) -> Imported:
        self._progress(f"Tracing the {name.replace('_', ' ')}")
        with self._naming_the_model():
            made = trace(self._model, *args)
            program, guards = decomposed(made.program)
            graph = _Graph(program, made.inputs)
        self._progress("Converting weights")
        pages = graph.add_pages(self._cache_dtype)
        head = self._model.get_output_embeddings().weight
        stored = tuple(
            _storage.choose(
                node,
                source,
                self._weights,
                self._checkpoint[source].dtype,
                program.state_dict[f"model.{source}"].data_ptr() == head.data_ptr(),
            )
            for node, source in graph.weights.items()
        )
        converted = convert(stored, self._checkpoint)
        names: dict[fx.Node, str] = {}
        for node, how, tensors in zip(graph.weights, stored, converted, strict=True):
            nodes, own = _storage.store(node, how, tensors), folded(how.source)
            names |= zip(nodes, (own, f"{own}_scales"), strict=False)

        function = Function(f"<{type(self._model).__name__}>", program.range_constraints)
        with naming_problems(program):
            function.declare(graph.inputs, names)
            function.assume(assumptions(program, guards, function.walk.sizes))
            for node, tensor in graph.constants.items():
                function.walk.values[node] = function.walk.constant(tensor)
            function.walk.run(list(program.graph.nodes))
            text = _native.module_print(function.finish(graph.outputs, {}))
        flat = [tensor for tensors in converted for tensor in tensors]
        return Imported(Part(stored, pages, made.is_flat), text, flat, traced(graph.outputs))


class _Graph:
    """A program's parameters by their kind. Tied weights become one, and unused ones are gone."""

    def __init__(self, program: Any, input_names: Any) -> None:
        signature, nodes = program.graph_signature, list(program.graph.nodes)
        if changed := [x for x in signature.output_specs if x.kind is not OutputKind.USER_OUTPUT]:
            raise NotImplementedError(f"it updates {changed[0].target}")
        self.outputs = list(nodes[-1].args[0])
        self.inputs: dict[fx.Node, str] = {}
        self.weights: dict[fx.Node, str] = {}
        self.constants: dict[fx.Node, torch.Tensor] = {}
        names, owners = iter(input_names), dict[int, fx.Node]()
        for spec, node in zip(signature.input_specs, nodes, strict=False):
            if spec.kind is InputKind.USER_INPUT:
                self.inputs[node] = next(names)
            elif node.users and spec.target in program.state_dict:
                owner = owners.setdefault(program.state_dict[spec.target].data_ptr(), node)
                self.weights.setdefault(owner, spec.target.removeprefix("model."))
                node.replace_all_uses_with(owner)
            elif node.users:
                self.constants[node] = program.constants[spec.target]
        if "source_slots" in input_names:
            self._read_only_sizes_of("states", like="source_slots")

    def _named(self, name: str) -> fx.Node:
        return next(node for node, own in self.inputs.items() if own == name)

    def _read_only_sizes_of(self, name: str, like: str) -> None:
        """Drops an input that is there for the sizes of its first axes, which `like` has too."""
        node = self._named(name)
        if any(user.target is not torch.ops.aten.sym_size.int for user in node.users):
            raise NotImplementedError("it reads the encoder's states at every step")
        node.replace_all_uses_with(self._named(like))
        del self.inputs[node]

    def add_pages(self, dtype: torch.dtype) -> tuple[Pages, ...]:
        """Replaces the input `pool` by one for each tensor of keys or values."""
        if "pool" not in self.inputs.values():
            return ()
        pool, pages = self._named("pool"), []
        del self.inputs[pool]
        for user in pool.graph.find_nodes(op="call_function", target=_operators.remember):
            name, (heads, capacity, features) = user.args[3], traced(user).shape
            user.update_arg(
                0, _storage.new_parameter(pool, name, [heads, capacity, features], dtype)
            )
            user.meta["val"] = traced(user.args[0])
            self.inputs[user.args[0]] = name
            pages.append(Pages(name, heads, features))
        return tuple(pages)
