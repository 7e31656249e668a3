"""Calling a compiled decoder, in chunks that fit its arena."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from .._compiled import CompiledModule
from .._tensors import TENSOR, NativeTensor, lend, to_device, to_host
from .._values import Opaque
from . import _cuda

if TYPE_CHECKING:
    from ._folders import Part
    from ._pages import PagedCache

MAX_TOKENS = 256  # in one call, of all its sequences together
MAX_SEQUENCES = 16

Integers: TypeAlias = NDArray[np.int64]


class Pool:
    """Tensors of (heads, slots, features) on the decoder's device, lent once for all calls."""

    def __init__(self, decoder: Decoder, tensors: Sequence[Any], is_fixed: bool = False) -> None:
        self.decoder, self.is_fixed = decoder, is_fixed
        self.capacity = int(tensors[0].shape[1])
        instance = decoder.module._instance
        capsules = [lend(tensor)[0] for tensor in tensors]
        self._tensors = None if instance.stage else tensors
        self._capsules = [to_device(instance.stage, x) for x in capsules] if instance.stage else []
        self.values = [Opaque((TENSOR, x), instance.executable) for x in self._capsules or capsules]

    def read(self, index: int) -> torch.Tensor:
        """On the CPU."""
        if self._tensors:
            return torch.as_tensor(self._tensors[index])
        capsule = to_host(self.decoder.module._instance.handle, self._capsules[index])
        return torch.from_dlpack(NativeTensor(capsule, "", (1, 0)))


class Decoder:
    def __init__(
        self, module: CompiledModule, part: Part, dtype: torch.dtype, max_length: int
    ) -> None:
        self.module, self.max_length = module, max_length
        self._main, self._part, self._dtype = module["main"], part, dtype

    def new_pool(self, capacity: int, earlier: Pool | None, slots: Integers, to: Integers) -> Pool:
        """With what `earlier` has at `slots`."""
        tensors = [
            torch.empty(each.heads, capacity, each.features, dtype=self._dtype)
            for each in self._part.pages
        ]
        for index, tensor in enumerate(tensors if earlier and slots.size else ()):
            assert earlier
            tensor[:, torch.from_numpy(to)] = earlier.read(index)[:, torch.from_numpy(slots)]
        return Pool(self, tensors)

    def __call__(
        self,
        ids: Integers,
        positions: Integers | None,
        mask: NDArray[np.bool_] | None,
        wanted: Integers,
        cache: PagedCache,
        source: tuple[PagedCache, Integers] | None = None,
    ) -> NDArray[np.float32]:
        """Appends rows of tokens, and gives the logits of those at the flat indices `wanted`.

        `source` has the encoder's keys and their mask. If this fails, `cache` is as it was.
        """
        (count, length), past = ids.shape, cache.get_seq_length()
        pool, slots = cache._extended(self, count, length)
        if mask is None:
            mask = np.ones(slots.shape, np.bool_)
        elif mask.shape != slots.shape:
            raise ValueError(
                f"the attention mask has the shape {mask.shape}, but with the {past} tokens in "
                f"the cache it should have {slots.shape}"
            )
        columns = np.arange(past, past + length)[None].repeat(count, axis=0)
        positions = columns if positions is None else np.broadcast_to(positions, ids.shape)
        wanted_rows, wanted_columns = np.divmod(wanted, length)
        logits = None
        for rows, new in _chunks(count, length):
            is_here = (rows.start <= wanted_rows) & (wanted_rows < rows.stop)
            is_here &= (new.start <= wanted_columns) & (wanted_columns < new.stop)
            kept = (wanted_rows - rows.start) * (new.stop - new.start) + wanted_columns - new.start
            seen = rows, slice(past + new.stop)
            inputs = [ids[rows, new].ravel(), positions[rows, new].ravel(), columns[rows, new]]
            inputs += [*self._table(slots[seen], mask[seen]), kept[is_here]]
            if source:
                inputs += source[0]._arguments(rows, source[1])
            result = self._call([*inputs, *pool.values])
            if len(result) == len(wanted):
                logits = result
            elif len(result):
                if logits is None:
                    logits = np.empty((len(wanted), result.shape[1]), np.float32)
                logits[is_here] = result
        cache._hold(pool, slots)
        assert logits is not None
        return logits

    def _table(self, slots: Integers, mask: NDArray[np.bool_]) -> list[Any]:
        is_wide = self.module._instance.stage and self._part.is_flat
        return _cuda.widened(slots, mask, self.max_length) if is_wide else [slots, mask]

    def _call(self, arguments: Sequence[Any]) -> Any:
        if self.module._instance.stage:
            return _cuda.call(self._main, arguments)
        return self._main(*arguments)


def _chunks(count: int, length: int) -> Iterator[tuple[slice, slice]]:
    """Rows and columns. Long rows go one at a time, so that more queries share each key."""
    width = min(length, MAX_TOKENS)
    height = min(MAX_TOKENS // width, MAX_SEQUENCES)
    for row in range(0, count, height):
        for column in range(0, length, width):
            yield slice(row, row + height), slice(column, min(column + width, length))
