"""Tensors of numpy, PyTorch and the library itself, exchanged through DLPack."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native

NONE, INTEGER, REAL, TENSOR, SHAPE, TUPLE, TEXT = range(7)  # rxj_kind
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13  # DLPack's device types
ON_CPU, ON_GPU = (CPU, CUDA_HOST), (CUDA, CUDA_MANAGED)
READ_ONLY, COPIED, SCATTERED = 1, 2, 4  # from _native.tensor_flags


@dataclass(frozen=True)
class NativeTensor:
    """A tensor of the library's. It can be lent any number of times, or taken over once."""

    capsule: object
    dtype: str
    device: tuple[int, int]

    def __dlpack__(self, **_options: object) -> object:
        # It is ready, or is taken on the stream that makes it, so no stream has to wait.
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def take(self, as_torch: bool) -> Any:
        """A numpy array, unless PyTorch's is asked for or numpy cannot hold this one."""
        if as_torch or self.dtype == "bfloat16" or self.device[0] != CPU:
            import torch

            return torch.from_dlpack(self)
        return np.from_dlpack(self)


@dataclass(frozen=True)
class HostTensor:
    """A tensor on the CPU. Numpy, which lacks bfloat16, sees its elements as unsigned integers."""

    bits: Any
    code: int  # DLPack's, of the dtype

    @staticmethod
    def over(capsule: object) -> HostTensor:
        """Over the lender's own memory, which PyTorch may later move: so it is not for keeping."""
        address, code, width, shape, strides, is_read_only = _native.tensor_layout(capsule)
        if 0 in shape:
            return HostTensor(np.empty(shape, f"u{width}"), code)
        interface = {
            "version": 3,
            "data": (address, is_read_only),
            "typestr": np.dtype(f"u{width}").str,
            "shape": shape,
            "strides": tuple(stride * width for stride in strides) if strides else None,
        }
        return HostTensor(np.asarray(_Memory(interface, capsule)), code)

    def compact(self) -> HostTensor:
        """Itself in effect, unless it is strided or misaligned."""
        return HostTensor(np.require(self.bits, requirements="CA"), self.code)

    def copy(self) -> HostTensor:
        return HostTensor(self.bits.copy(), self.code)

    def __dlpack__(self, **options: object) -> object:
        return _native.tensor_retype(self.bits.__dlpack__(**options), self.code)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU, 0


@dataclass(frozen=True)
class _Memory:
    __array_interface__: dict[str, Any]
    capsule: object  # which keeps the loan going


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.generic)


def lend(tensor: Any, is_enqueued: bool = False) -> tuple[object, int | None]:
    """The capsule of a tensor, and its flags.

    The tensor's pending work on a GPU then precedes the default stream's, unless the call
    `is_enqueued` on PyTorch's current one.
    """
    extra = 0
    if is_torch(tensor):
        # DLPack has no place for a gradient, nor for a negation that is still to be applied.
        extra = COPIED if tensor.is_neg() else 0
        tensor = tensor.detach().resolve_neg()
        if tensor.is_cuda:
            with sys.modules["torch"].cuda.device(tensor.device):  # it lends from no other
                return _lend(tensor, extra, -1 if is_enqueued else None)
    return _lend(tensor, extra, None)


def _lend(tensor: Any, extra: int, stream: int | None) -> tuple[object, int | None]:
    try:
        capsule = tensor.__dlpack__(stream=stream, max_version=(1, 0))
    except BufferError:
        if not isinstance(tensor, np.ndarray):
            raise
        # Nor has it for the other byte order, or for a field of packed records.
        extra = SCATTERED if tensor.flags.writeable else SCATTERED | READ_ONLY
        compact = tensor.astype(tensor.dtype.newbyteorder("="), order="C")
        capsule = compact.__dlpack__(stream=None, max_version=(1, 0))
    flags = _native.tensor_flags(capsule)
    return capsule, None if flags is None else flags | extra


def to_device(instance: _native.Instance, capsule: object) -> object:
    """The capsule of a copy on the instance's device."""
    return NativeTensor(*_native.copy_in(instance, (TENSOR, capsule))[1]).capsule


def to_host(instance: _native.Instance, capsule: object) -> object:
    """The capsule of a copy on the CPU."""
    return NativeTensor(*_native.copy_out(instance, (TENSOR, capsule))[1]).capsule


def copy_on_gpu(tensor: Any) -> Any:
    """A compact copy. PyTorch makes it, as it also holds the results that are on a GPU."""
    import torch

    return as_torch(tensor).clone(memory_format=torch.contiguous_format)


def as_torch(tensor: Any) -> Any:
    import torch

    return tensor.detach() if is_torch(tensor) else torch.from_dlpack(tensor)
