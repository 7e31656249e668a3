"""The keys and values of a batch of sequences.

They are paged by the token: a table says which slot has each token of each sequence. A new token
goes to the slot of its own row and column, which no other can have. So beams share their common
past, and reordering them moves only the table. Memory is touched as slots are written.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._decoder import Decoder, Pool


@dataclass(frozen=True)
class _Layer:
    """For reading. Each tensor is a copy, of (sequences, heads, tokens, features)."""

    cache: PagedCache
    index: int
    is_compileable = False
    is_croppable = True

    @property
    def keys(self) -> torch.Tensor:
        return self.cache._gathered(2 * self.index)

    @property
    def values(self) -> torch.Tensor:
        return self.cache._gathered(2 * self.index + 1)


class PagedCache(transformers.Cache):
    """What a model returns as `cache`, and updates in place. A new one is empty."""

    def __init__(self) -> None:
        super().__init__(layers=[])
        self.reset()

    def reset(self) -> None:
        self._pool: Pool | None = None
        self._slots: NDArray[np.int64] = np.empty((0, 0), np.int64)
        self.layers: list[_Layer] = []

    def _hold(self, pool: Pool, slots: NDArray[np.int64]) -> None:
        if pool is not self._pool:
            self.layers = [_Layer(self, i) for i in range(len(pool.values) // 2)]
        self._pool, self._slots = pool, slots

    def _extended(self, decoder: Decoder, rows: int, count: int) -> tuple[Pool, NDArray[np.int64]]:
        """What it is to hold once each row has `count` more tokens. Until then it is unchanged."""
        past, limit = self.get_seq_length(), decoder.max_length
        if self._pool and self._pool.decoder is not decoder:
            raise ValueError("the cache is another model's")
        if past and rows != len(self._slots):
            raise ValueError(f"the cache has {len(self._slots)} sequences, not {rows}")
        if past + count > limit:
            raise ValueError(
                f"{past + count} tokens are more than max_length, which is {limit}; "
                "load the model with a larger one"
            )
        fits = self._pool and self._pool.capacity >= rows * limit
        pool, slots = (
            (self._pool, self._slots) if self._pool and fits else self._moved(decoder, rows)
        )
        new = _own_slots(rows, limit, past, past + count)
        return pool, np.concatenate([slots, new], axis=1) if past else new

    def _moved(self, decoder: Decoder, rows: int) -> tuple[Pool, NDArray[np.int64]]:
        """The same tokens in a pool of their own."""
        slots = _own_slots(rows, decoder.max_length, 0, self.get_seq_length())
        pool = decoder.new_pool(rows * decoder.max_length, self._pool, self._slots, slots)
        return pool, slots

    def _arguments(self, rows: slice, mask: NDArray[np.int64]) -> list[Any]:
        """For a decoder that reads it as its source."""
        assert self._pool
        return [self._slots[rows], mask[rows], *self._pool.values]

    def _gathered(self, index: int) -> torch.Tensor:
        assert self._pool
        return self._pool.read(index)[:, torch.from_numpy(self._slots)].transpose(0, 1)

    def __deepcopy__(self, _memo: object) -> PagedCache:
        twin = PagedCache()
        if self._pool and self._pool.is_fixed:
            twin._hold(self._pool, self._slots)
        elif self._pool:
            twin._hold(*self._moved(self._pool.decoder, len(self._slots)))
        return twin

    def __copy__(self) -> PagedCache:
        """Two that shared a pool would write to the same slots."""
        return self.__deepcopy__({})

    # ---- What generating asks of a cache ----

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return int(self._slots.shape[1])

    def get_max_length(self, layer_idx: int | None = None) -> int:
        return self._pool.decoder.max_length if self._pool else -1

    @property
    def batch_size(self) -> int:
        return len(self._slots) if self._pool else -1

    @property
    def is_initialized(self) -> bool:
        return self._pool is not None

    def crop(self, tokens_to_remove: int) -> None:
        if tokens_to_remove > 0:
            raise ValueError(f"crop takes minus the number to remove, not {tokens_to_remove}")
        self._slots = self._slots[:, : max(self.get_seq_length() + int(tokens_to_remove), 0)]

    def batch_select_indices(self, indices: torch.Tensor | Sequence[int]) -> None:
        if self._pool:
            self._slots = self._slots[torch.as_tensor(indices).cpu().numpy()]

    reorder_cache = batch_select_indices

    def batch_repeat_interleave(self, repeats: int) -> None:
        self._slots = self._slots.repeat(repeats, axis=0)

    def update(self, *_args: Any, **_keywords: Any) -> NoReturn:
        raise TypeError("only the model that a PagedCache is given to can update it")


def _own_slots(rows: int, max_length: int, first: int, end: int) -> NDArray[np.int64]:
    return np.add.outer(np.arange(0, rows * max_length, max_length), np.arange(first, end))
