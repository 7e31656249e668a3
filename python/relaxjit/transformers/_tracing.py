"""Runs a model's own code on stand-ins for its cache, for `torch.export` to trace.

A decoder takes its tokens in one row, with `columns` to say how they divide into sequences. Most
models go on with that row, so the arena is bounded by the number of tokens. Any other is given a
row for each sequence, and its own eager attention, in which the scheduler finds the same stage.
"""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch.export import Dim, ExportedProgram
from transformers.modeling_outputs import BaseModelOutput

from . import _operators
from ._decoder import MAX_SEQUENCES, MAX_TOKENS
from ._stand_ins import IN_ONE_ROW, Recalled, Recorder, Step


class _Part(torch.nn.Module):
    def __init__(self, model: Any, run: Callable[[Mapping[str, torch.Tensor]], Any]) -> None:
        super().__init__()
        self.model, self._run = model, run

    def forward(self, inputs: Mapping[str, torch.Tensor]) -> Any:
        return self._run(inputs)


@dataclass(frozen=True)
class Traced:
    program: ExportedProgram  # whose weights' names start with "model."
    inputs: Sequence[str]
    is_flat: bool = False


def _export(
    model: Any,
    run: Callable[[Mapping[str, torch.Tensor]], Any],
    inputs: Mapping[str, tuple[torch.dtype, Sequence[Any]]],
) -> Traced:
    """Each input has a dtype and a shape of numbers and `Dim`s."""
    dims = {x.__name__: x for _, shape in inputs.values() for x in shape if isinstance(x, Dim)}
    sizes = {name: min(2 + i, dim.max) for i, (name, dim) in enumerate(dims.items())}
    examples = {
        name: torch.zeros([x if isinstance(x, int) else sizes[x.__name__] for x in shape], dtype=dt)
        for name, (dt, shape) in inputs.items()
    }
    shapes = {
        name: {axis: x for axis, x in enumerate(shape) if isinstance(x, Dim)}
        for name, (_, shape) in inputs.items()
    }
    with torch.no_grad():
        program = torch.export.export(
            _Part(model, run),
            (examples,),
            dynamic_shapes=(shapes,),
            prefer_deferred_runtime_asserts_over_guards=True,
        )
    return Traced(program, list(inputs))


def _takes(model: Any, name: str) -> bool:
    return name in inspect.signature(model.forward).parameters


def _logits_of(model: Any, kept: torch.Tensor, **arguments: Any) -> torch.Tensor:
    """Those of the tokens at the indices `kept`. The head sees no others."""
    calls = []

    def choose(_head: Any, given: tuple[torch.Tensor]) -> torch.Tensor:
        calls.append(given)
        return torch.nn.functional.embedding(kept, given[0].flatten(0, -2)).unsqueeze(0)

    with model.get_output_embeddings().register_forward_pre_hook(choose):
        logits = model(**arguments, use_cache=True, return_dict=True).logits
    if len(calls) != 1:
        raise NotImplementedError("its logits do not come from one call of its output embeddings")
    return logits.squeeze(0)


def _step_inputs(max_length: int) -> dict[str, tuple[torch.dtype, Sequence[Any]]]:
    tokens, sequences = Dim("tokens", max=MAX_TOKENS), Dim("sequences", max=MAX_SEQUENCES)
    table = [sequences, Dim("length", max=max(max_length, MAX_TOKENS))]
    return {
        "input_ids": (torch.int64, [tokens]),
        "position_ids": (torch.int64, [tokens]),
        "columns": (torch.int64, [sequences, Dim("new_tokens", max=MAX_TOKENS)]),
        "slots": (torch.int64, table),
        "mask": (torch.bool, table),
        "kept": (torch.int64, [Dim("kept_tokens", max=MAX_TOKENS)]),
        "pool": (torch.bool, [Dim("capacity")]),  # it stands for pages of shapes not yet known
    }


def _fix_rotations(model: Any, max_length: int) -> None:
    """Some kinds of RoPE change once a sequence has grown past a length."""
    for module in model.modules():
        kind = getattr(module, "rope_type", None)
        if isinstance(kind, str) and (kind == "longrope" or "dynamic" in kind):
            trained = module.config.rope_parameters.get("original_max_position_embeddings")
            limit = trained if kind == "longrope" else module.original_max_seq_len
            if max_length > limit:
                raise NotImplementedError(f"its {kind} RoPE needs a max_length of at most {limit}")
            module.rope_type = "default"


def _trace_steps(model: Any, max_length: int, is_flat: bool) -> Traced:
    def run(inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        step = Step(inputs, max_length, is_flat)
        shape = [1, *inputs["input_ids"].shape] if is_flat else step.columns.shape
        given = [name for name in ("input_ids", "position_ids") if _takes(model, name)]
        logits = _logits_of(
            model,
            inputs["kept"],
            **{name: _operators.regroup(inputs[name], shape) for name in given},
            attention_mask=None if is_flat else step.mask.long(),
            cache=step,
        )
        if not step.updated:
            raise NotImplementedError("it keeps no keys and values")
        return logits

    model.config._attn_implementation = IN_ONE_ROW if is_flat else "eager"
    traced = _export(model, run, _step_inputs(max_length))
    return Traced(traced.program, traced.inputs, is_flat)


def trace_decoder(model: Any, max_length: int) -> Traced:
    _fix_rotations(model, max_length)
    if not getattr(model.config, "is_causal", True):
        raise NotImplementedError("its attention is not causal")
    if model._supports_attention_backend and _takes(model, "position_ids"):
        with contextlib.suppress(Exception):  # it fails as the model's own code happens to
            return _trace_steps(model, max_length, is_flat=True)
    return _trace_steps(model, max_length, is_flat=False)


def _source_shape(model: Any) -> tuple[torch.dtype, Sequence[Any]]:
    if model.main_input_name == "input_ids":
        return torch.int64, [Dim("sequences"), Dim("source_length")]
    convolutions = [x for x in model.get_encoder().modules() if isinstance(x, torch.nn.Conv1d)]
    if not hasattr(model.config, "num_mel_bins"):
        raise NotImplementedError("its encoder does not take a spectrogram of a fixed length")
    frames = model.config.max_source_positions * math.prod(x.stride[0] for x in convolutions)
    return torch.float32, [Dim("sequences"), model.config.num_mel_bins, frames]


def trace_encoder(model: Any) -> Traced:
    """A spectrogram is padded with silence, and has no mask."""
    name, (dtype, shape) = model.main_input_name, _source_shape(model)
    masks = {"attention_mask": (torch.int64, shape)} if name == "input_ids" else {}
    encoder = model.get_encoder()
    return _export(model, lambda inputs: encoder(**inputs)[0], {name: (dtype, shape), **masks})


def trace_source_keys(model: Any, width: int, dtype: torch.dtype) -> Traced:
    """From the encoder's states to the pages of each layer's keys and values for them."""

    def run(inputs: Mapping[str, torch.Tensor]) -> list[torch.Tensor]:
        states, recorder = inputs["states"].unsqueeze(0), Recorder()
        model(
            encoder_outputs=BaseModelOutput(last_hidden_state=states),
            decoder_input_ids=torch.zeros(1, 1, dtype=torch.int64),
            cache=transformers.EncoderDecoderCache(Recorder(), recorder),
            use_cache=True,
        )
        layers = [recorder.kept[i] for i in range(len(recorder.kept))]
        return [x.squeeze(0).to(dtype) for layer in layers for x in layer]

    return _export(model, run, {"states": (torch.float32, [Dim("source_tokens"), width])})


def trace_decoder_of_source(
    model: Any, max_length: int, width: int, pages: Sequence[torch.Tensor]
) -> Traced:
    """`pages` are as `trace_source_keys` gives them."""
    shapes = _step_inputs(max_length)
    table, capacity = [shapes["slots"][1][0], Dim("source_length")], Dim("source_capacity")
    names = [f"source_{('keys', 'values')[i % 2]}_{i // 2}" for i in range(len(pages))]
    shapes |= {"source_slots": (torch.int64, table), "source_mask": (torch.int64, table)}
    shapes["states"] = torch.float32, [*table, width]  # of which only the shape may be used
    for name, each in zip(names, pages, strict=True):
        shapes[name] = each.dtype, [each.shape[0], capacity, each.shape[2]]

    def run(inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        step = Step(inputs, max_length, is_flat=False)
        source = Recalled([inputs[name] for name in names], inputs["source_slots"])
        given = [x for x in ("input_ids", "position_ids") if _takes(model, f"decoder_{x}")]
        return _logits_of(
            model,
            inputs["kept"],
            **{f"decoder_{x}": _operators.regroup(inputs[x], step.columns.shape) for x in given},
            decoder_attention_mask=step.mask.long(),
            encoder_outputs=BaseModelOutput(last_hidden_state=inputs["states"]),
            attention_mask=inputs["source_mask"],
            cache=transformers.EncoderDecoderCache(step, source),
        )

    return _export(model, run, shapes)
