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
from typing import Any, NoReturn

import torch
import transformers
from torch.export import Dim, ExportedProgram
from torch.utils._python_dispatch import _disable_current_modes
from transformers.modeling_outputs import BaseModelOutput

from . import _operators
from ._decoder import MAX_SEQUENCES, MAX_TOKENS

_IN_ONE_ROW = "relaxjit"  # the name of that attention
# What attention may be told, besides what it takes by name.
_HARMLESS = {"dropout", "sliding_window", "position_ids", "use_cache", "output_attentions"}


# ---- Stand-ins for the caches ----


class _StandIn(transformers.Cache):
    """Of one that has keys and values, and no other state."""

    def __init__(self) -> None:
        super().__init__(layers=[])

    def _refuse(self, *_args: Any, **_keywords: Any) -> NoReturn:
        raise NotImplementedError("it keeps state other than keys and values")

    has_previous_state = get_conv_state = get_recurrent_state = _refuse


class _Step(_StandIn):
    def __init__(self, inputs: Mapping[str, torch.Tensor], max_length: int, is_flat: bool) -> None:
        super().__init__()
        self.columns, self.slots, self.mask = (inputs[x] for x in ("columns", "slots", "mask"))
        self.max_length = max_length
        self._pool, self._is_flat = inputs["pool"], is_flat
        self._new_slots = _operators.regroup(
            self.slots.gather(1, self.columns), inputs["input_ids"].shape
        )
        self.updated: set[int] = set()

    def update(self, keys: Any, values: Any, layer_idx: int, *_: Any, **_more: Any) -> Any:
        if layer_idx in self.updated:
            raise NotImplementedError(f"it updates the cache of layer {layer_idx} twice")
        self.updated.add(layer_idx)
        new = {f"keys_{layer_idx}": keys, f"values_{layer_idx}": values}
        pages = [self._remember(tensor, name) for name, tensor in new.items()]
        return [_operators.recall(each, self.slots) for each in pages]

    def _remember(self, new: torch.Tensor, name: str) -> Any:
        shape = [self._new_slots.shape[0], new.shape[1], new.shape[3]]
        by_token = _operators.regroup(new.transpose(1, 2), shape)
        return _operators.remember(self._pool, by_token, self._new_slots, name)

    def get_seq_length(self, layer_idx: int = 0) -> torch.Tensor:
        if self._is_flat:
            raise NotImplementedError("it counts positions for itself")
        return self.columns[0, 0]

    def get_query_offset(self, layer_idx: int = 0) -> Any:
        """In one row, only `_describe_mask` is given it."""
        return self if self._is_flat else self.get_seq_length()

    def get_mask_sizes(self, query_length: int, layer_idx: int) -> tuple[Any, int]:
        return self.slots.shape[1], 0


class _Recorder(_StandIn):
    """Keeps what the layers give it."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def update(self, keys: Any, values: Any, layer_idx: int, *_: Any, **_more: Any) -> Any:
        return self.kept.setdefault(layer_idx, (keys, values))


@dataclass(frozen=True)
class _RecalledLayer:
    """They are recalled just where they are used, so that no write comes in between."""

    pages: Sequence[torch.Tensor]
    slots: torch.Tensor

    keys = property(lambda self: _operators.recall(self.pages[0], self.slots))
    values = property(lambda self: _operators.recall(self.pages[1], self.slots))


class _Recalled(_StandIn):
    """Has the encoder's keys and values already."""

    def __init__(self, pages: Sequence[torch.Tensor], slots: torch.Tensor) -> None:
        super().__init__()
        self.layers = [_RecalledLayer(pages[i : i + 2], slots) for i in range(0, len(pages), 2)]

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return 1  # which is only compared with 0


# ---- Attention in one row ----


@dataclass(frozen=True)
class _Band:
    """A causal mask that shows each token the latest `window`, or all."""

    step: _Step
    window: int | None


def _describe_mask(*, q_offset: _Step, mask_function: Callable[..., Any], **_more: Any) -> _Band:
    length = q_offset.max_length
    with _disable_current_modes():
        keys, zero = torch.arange(length), torch.tensor(0)
        rows = torch.arange(length - 1, -1, -math.ceil(length / 512))[:, None]
        seen = mask_function(zero, zero, rows, keys)
        window = int(seen[0].sum())
        if not torch.equal(seen, (keys <= rows) & (keys > rows - window)):
            raise NotImplementedError("its mask is neither causal nor a sliding window")
    return _Band(q_offset, window if window < length else None)


def _attention(
    _module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: _Band,
    scaling: float | None = None,
    softcap: float | None = None,
    **more: Any,
) -> tuple[torch.Tensor, None]:
    if unread := [name for name, x in more.items() if x is not None and name not in _HARMLESS]:
        raise NotImplementedError(f"its attention takes {unread[0]}")
    step, window = attention_mask.step, attention_mask.window
    queries = query.transpose(1, 2).squeeze(0)
    attended = _operators.attend(
        queries, key, value, step.columns, step.mask, window, scaling, softcap
    )
    return attended.unsqueeze(0), None


transformers.AttentionInterface.register(_IN_ONE_ROW, _attention)
transformers.AttentionMaskInterface.register(_IN_ONE_ROW, _describe_mask)


# ---- Exporting ----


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
        step = _Step(inputs, max_length, is_flat)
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

    model.config._attn_implementation = _IN_ONE_ROW if is_flat else "eager"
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
        states, recorder = inputs["states"].unsqueeze(0), _Recorder()
        model(
            encoder_outputs=BaseModelOutput(last_hidden_state=states),
            decoder_input_ids=torch.zeros(1, 1, dtype=torch.int64),
            cache=transformers.EncoderDecoderCache(_Recorder(), recorder),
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
        step = _Step(inputs, max_length, is_flat=False)
        source = _Recalled([inputs[name] for name in names], inputs["source_slots"])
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
