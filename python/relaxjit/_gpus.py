"""PyTorch's side of a GPU."""

from __future__ import annotations

from typing import Any

from ._tensors import is_torch


def gpu_of(values: Any) -> str:
    """The target for the first GPU that a tensor among `values` is on, or else the current one."""
    from torch.utils._pytree import tree_leaves

    tensors = filter(is_torch, tree_leaves(values))
    return next((str(each.device) for each in tensors if each.is_cuda), "cuda")
