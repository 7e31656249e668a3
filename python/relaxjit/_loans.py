"""Lending the caller's tensors to one call: as they are, or as copies whose updates go back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._tensors import (
    COPIED,
    ON_CPU,
    ON_GPU,
    READ_ONLY,
    SCATTERED,
    HostTensor,
    as_torch,
    copy_on_gpu,
    lend,
    to_device,
    to_host,
)

if TYPE_CHECKING:
    from ._native import Instance


@dataclass
class _Copy:
    """What the call has in place of `memory`, an array over a tensor of the caller's."""

    memory: Any
    capsule: object
    written_as: str | None = None  # the name of a parameter that may write to it


class Loans:
    """If `stage` is an instance on a GPU, tensors on the CPU are copied to it.

    If `keeps_updates` is false, what the library writes to a copy does not go back.
    """

    def __init__(self, stage: Instance | None, keeps_updates: bool, is_enqueued: bool) -> None:
        self._is_enqueued = is_enqueued
        self._stage = stage
        self._keeps_updates = keeps_updates
        self._copies: dict[tuple[object, ...], _Copy] = {}
        self._written_in_place: list[tuple[str, object]] = []
        self._gpu_updates: list[tuple[Any, Any]] = []
        self.saw_gpu = False

    def lend(self, tensor: Any, name: str, may_be_written: bool) -> object:
        """A capsule that the library can take."""
        capsule, flags = lend(tensor, self._is_enqueued)
        if flags is None or not (flags & SCATTERED or may_be_written or self._stage):
            return capsule
        is_updated = may_be_written and self._keeps_updates and not flags & READ_ONLY
        if is_updated and flags & COPIED:
            raise BufferError(f"{name} is updated in place, but only a copy of it can be lent")
        needs_copy = flags & SCATTERED or (may_be_written and flags & READ_ONLY)
        device = tensor.__dlpack_device__()[0]
        if device in ON_GPU and self._stage:
            self.saw_gpu = True
            if flags & SCATTERED:
                return self._copy_on_gpu(tensor, name, is_updated)
            return to_device(self._stage, capsule) if needs_copy else capsule
        if device in ON_GPU and flags & SCATTERED:  # a weight to bind
            return self._copy_on_gpu(tensor, name, is_updated)
        if device not in ON_CPU:
            return capsule
        if may_be_written and flags & READ_ONLY:
            return self._stand_in(HostTensor.over(capsule).copy())
        if needs_copy or self._stage:
            return self._copy(tensor, capsule, name if is_updated else None)
        self._written_in_place.append((name, capsule))
        return capsule

    def _stand_in(self, host: HostTensor) -> object:
        capsule = lend(host)[0]
        return to_device(self._stage, capsule) if self._stage else capsule

    def _copy(self, tensor: Any, capsule: object, written_as: str | None) -> object:
        """A tensor that is passed twice is copied once, and so is still one tensor."""
        host = HostTensor.over(capsule)
        memory = tensor if isinstance(tensor, np.ndarray) else host.bits
        address, dtype = memory.ctypes.data, (host.code, memory.itemsize, memory.dtype.isnative)
        key = address, dtype, memory.shape, memory.strides
        if key not in self._copies:
            self._copies[key] = _Copy(memory, self._stand_in(host.compact()))
        copy = self._copies[key]
        if written_as:
            _require_apart(written_as, memory.shape, memory.strides, memory.itemsize)
            copy.memory, copy.written_as = memory, written_as
        return copy.capsule

    def _copy_on_gpu(self, tensor: Any, name: str, is_updated: bool) -> object:
        copy = copy_on_gpu(tensor)
        if is_updated:
            original = as_torch(tensor)
            _require_apart(name, original.shape, original.stride(), 1)
            self._gpu_updates.append((original, copy))
        return lend(copy, self._is_enqueued)[0]

    def refuse_overlaps(self) -> None:
        """An update that goes back would undo another of the same memory."""
        copied = [(c.written_as, c.memory) for c in self._copies.values() if c.written_as]
        if not copied:
            return
        direct = [(name, HostTensor.over(each).bits) for name, each in self._written_in_place]
        for index, (name, memory) in enumerate(copied):
            for other_name, other in (*copied[:index], *direct):
                if np.shares_memory(memory, other):
                    raise ValueError(f"{other_name} and {name} overlap, and both are updated")

    def write_back(self) -> None:
        for original, updated in self._gpu_updates:
            original.copy_(updated)
        for copy in self._copies.values():
            if copy.written_as:
                capsule = to_host(self._stage, copy.capsule) if self._stage else copy.capsule
                bits = HostTensor.over(capsule).bits
                np.copyto(copy.memory, bits.view(copy.memory.dtype.newbyteorder("=")))


def _require_apart(name: str, shape: tuple[int, ...], strides: tuple[int, ...], width: int) -> None:
    """Refuses a tensor whose elements may share memory, as those of an expanded one do."""
    reach = width
    for stride, size in sorted(zip(map(abs, strides), shape, strict=True)):
        if size > 1 and stride < reach and 0 not in shape:
            raise ValueError(f"{name} is updated in place, but its elements overlap; pass a copy")
        reach += stride * (size - 1)
