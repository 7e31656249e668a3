"""Getting bound weights back, to export or to pickle them.

An instance holds a weight only as its kernels read it, perhaps packed or folded into another. A
second copy would double the memory. So what is kept is where the weights came from, and a checksum
of each, which tells whether they are still there.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native, _weights
from ._tensors import (
    ON_GPU,
    SCATTERED,
    TENSOR,
    TUPLE,
    HostTensor,
    NativeTensor,
    copy_on_gpu,
    is_tensor,
    is_torch,
    lend,
    to_host,
)
from ._values import Parameter, Shape

if TYPE_CHECKING:
    from ._native import Instance, Pair


@dataclass(frozen=True)
class Source:
    """`weights` is what `_weights.gather` takes."""

    weights: _weights.Weights
    checksums: Sequence[object] | None = None  # None if the weights cannot change

    @staticmethod
    def of(
        weights: _weights.Weights,
        values: Sequence[Any],
        parameters: Sequence[Parameter],
        instance: Instance,
    ) -> Source:
        """`values` are what was gathered from `weights`, and has just been bound."""
        kept = (
            Path(weights).absolute()
            if isinstance(weights, str | os.PathLike)
            else _map_tensors(lambda each: each.detach() if is_torch(each) else each, list(values))
        )
        pairs = zip(values, parameters, strict=True)
        return Source(kept, [_checksum(value, parameter, instance) for value, parameter in pairs])

    def has_any(self, tensors: Iterable[object]) -> bool:
        """Whether one of these very tensors may be among the weights."""
        if not isinstance(self.weights, list):
            return True
        return not set(map(id, self.weights)).isdisjoint(map(id, tensors))

    def recover(
        self, parameters: Sequence[Parameter], instance: Instance, function: _native.Function
    ) -> list[Any]:
        """The weights as the instance now has them, each tensor compact and on the CPU."""
        try:
            gathered = _weights.gather(parameters, self.weights)
        except OSError as error:
            raise ValueError(f"the bound weights are gone ({error}); bind them again") from error
        values: list[Any] = _map_tensors(lambda each: _on_host(each, instance), gathered)
        for value, parameter, checksum in zip(
            values, parameters, self.checksums or (), strict=False
        ):
            if _checksum(value, parameter, instance) != checksum:
                where = f" in {self.weights}" if isinstance(self.weights, Path) else ""
                raise ValueError(
                    f"{parameter.name} has changed{where} since it was bound; bind it again"
                )
        return list(_updated(values, _native.written_weights(instance, function)))


ATTACHED = Source({})  # the module's own `params`


@dataclass(frozen=True)
class PackedFile:
    """Weights as kernels take them. They can be bound again, but not turned back."""

    path: Path
    identity: tuple[int, int]

    @staticmethod
    def at(path: _weights.StrPath) -> PackedFile:
        about = Path(path).stat()
        return PackedFile(Path(path).absolute(), (about.st_size, about.st_mtime_ns))

    def require_unchanged(self) -> None:
        if self != PackedFile.at(self.path):
            raise ValueError(f"{self.path} has changed since it was bound; bind it again")


def _map_tensors(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple | list) and not isinstance(value, Shape):
        return [_map_tensors(function, each) for each in value]
    return function(value) if is_tensor(value) else value


def _on_host(tensor: Any, instance: Instance) -> HostTensor:
    capsule, flags = lend(tensor)
    if tensor.__dlpack_device__()[0] in ON_GPU:
        is_scattered = flags and flags & SCATTERED
        capsule = to_host(instance, lend(copy_on_gpu(tensor))[0] if is_scattered else capsule)
    return HostTensor.over(capsule).compact()


def _checksum(value: Any, parameter: Parameter, instance: Instance) -> object:
    """A weight that calls may write to comes back from the instance, so it needs none."""

    def of_tensor(tensor: Any) -> object:
        host = _on_host(tensor, instance)
        return host.code, host.bits.itemsize, host.bits.shape, zlib.crc32(host.bits)

    return None if parameter.may_be_written else repr(_map_tensors(of_tensor, value))


def _updated(value: Any, written: Pair) -> Any:
    kind, payload = written
    if kind == TUPLE and isinstance(value, list):
        return [_updated(*each) for each in zip(value, payload, strict=True)]
    return HostTensor.over(NativeTensor(*payload).capsule) if kind == TENSOR else value
