"""One step of a decoder that is shaped like Llama 3.2 1B, with random weights."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Sizes:
    layers: int = 16
    width: int = 2048
    hidden: int = 8192
    heads: int = 32
    kv_heads: int = 8
    tokens: int = 128256
    context: int = 1024


TINY = Sizes(layers=2, width=64, hidden=128, heads=4, kv_heads=2, tokens=96, context=32)


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    low, high = x.float().chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1).to(x.dtype)


class Layer(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.size = sizes.width // sizes.heads
        self.heads = [sizes.heads, sizes.kv_heads, sizes.kv_heads]
        self.qkv = nn.Linear(sizes.width, sum(self.heads) * self.size, bias=False)
        self.out = nn.Linear(sizes.width, sizes.width, bias=False)
        self.gate_up = nn.Linear(sizes.width, 2 * sizes.hidden, bias=False)
        self.down = nn.Linear(sizes.hidden, sizes.width, bias=False)
        self.norms = nn.ModuleList(nn.RMSNorm(sizes.width, 1e-5) for _ in range(2))
        self.folds_groups = False
        for name in "keys", "values":
            self.register_buffer(name, torch.randn(1, sizes.kv_heads, sizes.context, self.size))

    def forward(self, x: Tensor, position: Tensor, angles: Tensor, seen: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norms[0](x)).view(1, -1, 1, self.size).split(self.heads, 1)
        self.keys.index_copy_(2, position, rotate(k, angles))
        self.values.index_copy_(2, position, v)
        q = rotate(q, angles)
        if self.folds_groups:  # the heads that share their keys, as the queries of one head
            q = q.view(1, self.heads[1], -1, self.size)
        attended = F.scaled_dot_product_attention(
            q, self.keys, self.values, seen, enable_gqa=not self.folds_groups
        )
        x = x + self.out(attended.reshape(1, -1))
        gate, up = self.gate_up(self.norms[1](x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * up)


class Decoder(nn.Module):
    """From a token and its position to the next logits. Its cache has a fixed size."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        size = sizes.width // sizes.heads
        self.embedding = nn.Embedding(sizes.tokens, sizes.width)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.layers = nn.ModuleList(Layer(sizes) for _ in range(sizes.layers))
        self.norm = nn.RMSNorm(sizes.width, 1e-5)
        self.register_buffer("frequencies", 500000.0 ** -(torch.arange(0, size, 2) / size))
        self.register_buffer("places", torch.arange(sizes.context).view(1, -1))

    def fold_groups(self) -> None:
        """The same attention, in a spelling that more of PyTorch's fused kernels take."""
        for layer in self.layers:
            layer.folds_groups = True

    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        x = self.embedding(token)
        angles, seen = position * self.frequencies.float(), self.places <= position
        for layer in self.layers:
            x = layer(x, position, angles, seen)
        return F.linear(self.norm(x), self.embedding.weight)
