"""Attention, under each name that a device gives it. Only the first result is for inference."""

from typing import Any

import torch

from ..builder import Tensor, is_number
from .table import Call, translates


def _attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, corner: Any, scale: Any
) -> Tensor:
    """Of (batch, length, heads, depth). A query that sees no key gives zeros, as in PyTorch."""
    if mask is None:
        return q.op("nn.attention", k, v, None, scale, corner)
    if mask.dtype == torch.bool:
        mask = mask.choose(mask.builder.full([], 0, q.dtype), -torch.inf)
    mask = mask.unsqueeze(*range(4 - mask.rank))
    result = q.op("nn.attention", k, v, mask, scale, corner)
    seen = mask != -torch.inf
    if corner:
        lead = 0 if corner == "TopLeft" else k.shape[1] - q.shape[1]
        seen = seen.expand([*mask.shape[:2], q.shape[1], k.shape[1]]).op("tril", lead)
    return seen.op("max", -1, True).swap(1, 2).choose(result, 0)  # type: ignore[no-any-return]


def _by_heads(
    c: Call, tensors: list[Tensor], mask: Tensor | None, corner: Any, scale: Any
) -> Tensor:
    """Of (..., heads, length, depth), whose leading axes broadcast."""
    rank = max(x.rank for x in tensors)
    q, k, v = (x.unsqueeze(*range(max(rank, 4) - x.rank)) for x in tensors)

    def widest(axis: int) -> Any:
        return next((x.shape[axis] for x in (q, k, v) if not is_number(x.shape[axis], 1)), 1)

    batch = [widest(axis) for axis in range(q.rank - 3)]
    shared = v.shape[-3] if is_number(k.shape[-3], 1) else k.shape[-3]

    def in_four_axes(x: Tensor, heads: Any) -> Tensor:
        x = x.expand([*batch, heads, *x.shape[-2:]])
        return x if x.rank == 4 else x.reshape([-1, *x.shape[-3:]])

    if mask is not None and mask.rank > 3 and len(batch) > 1:
        mask = in_four_axes(mask, mask.shape[-3])
    heads = widest(-3), shared, shared
    q, k, v = (in_four_axes(x, n).swap(1, 2) for x, n in zip((q, k, v), heads, strict=True))
    result = _attend(q, k, v, mask, corner, scale).swap(1, 2)
    return result if rank == 4 else result.reshape([*batch, *result.shape[1:]][-rank:])


@translates("""
    scaled_dot_product_attention.default _scaled_dot_product_flash_attention_for_cpu
    _scaled_dot_product_flash_attention.default _scaled_dot_product_efficient_attention
    _scaled_dot_product_cudnn_attention _scaled_dot_product_fused_attention_overrideable
""")
def attention(
    c: Call,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    /,
    dropout_p: float,
    is_causal: bool,
    scale: Any,
    attn_mask: Tensor | None = None,
    attn_bias: Tensor | None = None,
    enable_gqa: bool = False,
    compute_log_sumexp: bool = False,
) -> Any:
    """Called by its own name, FlashAttention aligns a causal mask with the last key."""
    c.require_inference(dropout_p)
    corner = "BottomRight" if c.name == "_scaled_dot_product_flash_attention" else "TopLeft"
    mask = attn_bias if attn_mask is None else attn_mask
    result = _by_heads(c, [q, k, v], mask, corner if is_causal else None, scale)
    return [result] if c.name.startswith("_") else result


@translates("_efficient_attention_forward _flash_attention_forward.default")
def attention_by_tokens(
    c: Call,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    /,
    dropout_p: float,
    scale: Any,
    bias: Tensor | None = None,
    custom_mask_type: int = 0,
    is_causal: bool = False,
    compute_log_sumexp: bool = False,
    return_debug_mask: bool = False,
    max_q: Any = None,
    max_k: Any = None,
) -> Any:
    c.require_inference(dropout_p)
    corner = (None, "TopLeft", "BottomRight")[2 if is_causal else custom_mask_type]
    return [_attend(q, k, v, bias, corner, scale)]
