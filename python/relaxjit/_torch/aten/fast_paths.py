"""Decompositions of the fast paths of `nn.MultiheadAttention` and `nn.TransformerEncoderLayer`."""

from typing import Any

import torch
from torch.nn import functional

_KEY_PADDING = 1  # a mask's type


def _attention(
    query: Any,
    key: Any,
    value: Any,
    _width: int,
    heads: int,
    in_weight: Any,
    in_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> Any:
    """A mask hides where it is not zero."""
    q, k, v = (
        functional.linear(*operands).unflatten(-1, (heads, -1)).transpose(1, 2)
        for operands in zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    )
    if mask is not None:
        mask = (mask[:, None, None] if mask_type == _KEY_PADDING else mask) == 0
        mask = torch.where(mask, q.new_zeros(()), -torch.inf)
    weights = q.new_empty(0)
    if need_weights:
        scores = q @ k.mT * q.shape[-1] ** -0.5
        weights = (scores if mask is None else scores + mask).softmax(-1)
        mixed, weights = weights @ v, weights.mean(1) if average_attn_weights else weights
    else:
        mixed = functional.scaled_dot_product_attention(q, k, v, mask)
    return functional.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias), weights


def _encoder_layer(x: Any, width: int, *settings: Any) -> Any:
    projections, (uses_gelu, is_norm_first, epsilon) = settings[:5], settings[5:8]
    norms, linears = (settings[8:10], settings[10:12]), (settings[12:14], settings[14:16])
    mask, mask_type = (*settings[16:], None, None)[:2]

    def attend(y: Any) -> Any:
        arguments: list[Any] = [y, y, y, width, *projections, mask, False, False, mask_type]
        return _attention(*arguments)[0]

    def feed_forward(y: Any) -> Any:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, *linears[0])), *linears[1])

    for block, norm in zip((attend, feed_forward), norms, strict=True):
        if is_norm_first:
            x = x + block(functional.layer_norm(x, [width], *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, epsilon)
    return x


DECOMPOSITIONS: dict[Any, Any] = {
    torch.ops.aten._native_multi_head_attention.default: _attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
