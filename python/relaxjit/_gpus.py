"""PyTorch's side of a GPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ._tensors import ON_GPU, is_tensor, is_torch

_LEGACY_STREAM = 1  # cudaStreamLegacy, which PyTorch calls 0


def gpu_of(values: Any) -> str:
    """The target for the first GPU that a tensor among `values` is on, or else the current one."""
    from torch.utils._pytree import tree_leaves

    tensors = filter(is_torch, tree_leaves(values))
    return next((str(each.device) for each in tensors if each.is_cuda), "cuda")


def stream_for(arguments: Sequence[Any]) -> int | None:
    """PyTorch's current stream, if there are tensors on a GPU and all of them are PyTorch's.

    Another library could free its own before that stream has come to them.
    """
    tensors = list(_on_gpus(arguments))
    if not tensors or not all(map(is_torch, tensors)):
        return None
    import torch

    return int(torch.cuda.current_stream(tensors[0].device).cuda_stream) or _LEGACY_STREAM


def _on_gpus(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple | list):
            yield from _on_gpus(value)
        elif is_torch(value):
            yield from [value] if value.is_cuda else []
        elif is_tensor(value) and value.__dlpack_device__()[0] in ON_GPU:
            yield value
