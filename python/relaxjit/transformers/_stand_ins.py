"""What a traced model is given in the place of its caches, its masks and its attention."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
import transformers
from torch.utils._python_dispatch import _disable_current_modes

from . import _operators

IN_ONE_ROW = "relaxjit"  # the name of that attention
# What attention may be told, besides what it takes by name.
_HARMLESS = {"dropout", "sliding_window", "position_ids", "use_cache", "output_attentions"}


# ---- Caches ----


class _StandIn(transformers.Cache):
    """Of one that has keys and values, and no other state."""

    def __init__(self) -> None:
        super().__init__(layers=[])

    def _refuse(self, *_args: Any, **_keywords: Any) -> NoReturn:
        raise NotImplementedError("it keeps state other than keys and values")

    has_previous_state = get_conv_state = get_recurrent_state = _refuse


class Step(_StandIn):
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


class Recorder(_StandIn):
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


class Recalled(_StandIn):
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

    step: Step
    window: int | None


def _describe_mask(*, q_offset: Step, mask_function: Callable[..., Any], **_more: Any) -> _Band:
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


transformers.AttentionInterface.register(IN_ONE_ROW, _attention)
transformers.AttentionMaskInterface.register(IN_ONE_ROW, _describe_mask)
