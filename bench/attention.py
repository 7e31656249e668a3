"""Attention that is written out as two products and a softmax, beside PyTorch's fused kernel."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
import with_tvm
from models import Model
from peers import Network
from torch import Tensor, nn
from track import THREADS, Track, repeating, require_close


@dataclass(frozen=True)
class Shape:
    heads: int
    key_heads: int
    queries: int
    keys: int
    size: int
    is_causal: bool = False


SHAPES = {
    "encoder": Shape(heads=16, key_heads=16, queries=384, keys=384, size=64),
    "image": Shape(heads=6, key_heads=6, queries=1025, keys=1025, size=64),
    "cross": Shape(heads=8, key_heads=8, queries=4096, keys=77, size=40),
    "prompt": Shape(heads=14, key_heads=2, queries=1024, keys=1024, size=64, is_causal=True),
    "long_prompt": Shape(heads=4, key_heads=1, queries=3000, keys=3000, size=96, is_causal=True),
    "token": Shape(heads=32, key_heads=8, queries=1, keys=2500, size=128),
}


class WrittenOut(nn.Module):
    def __init__(self, is_causal: bool) -> None:
        super().__init__()
        self.is_causal = is_causal

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        group = q.shape[1] // k.shape[1]
        k, v = (t[:, :, None].expand(-1, -1, group, -1, -1).flatten(1, 2) for t in (k, v))
        scores = q @ k.mT / q.shape[3] ** 0.5
        if self.is_causal:
            is_ahead = torch.arange(k.shape[2]) > torch.arange(q.shape[2])[:, None]
            scores = scores.masked_fill(is_ahead, -torch.inf)
        return scores.softmax(3) @ v


def arena_bytes(track: Track, module: Path) -> int:
    plan = subprocess.check_output([track.relaxjit, "plan", module, "--json"])
    return int(json.loads(plan)["arena_bytes"])


def race(track: Track, name: str, shape: Shape) -> None:
    of_keys = (1, shape.key_heads, shape.keys, shape.size)
    inputs = {"q": (1, shape.heads, shape.queries, shape.size), "k": of_keys, "v": of_keys}
    network = Network(Model(lambda: WrittenOut(shape.is_causal), dict(inputs)))
    case = network.case(track, name)
    module = case.write("attention.py", with_tvm.printed(with_tvm.legalized(network)))

    def peer() -> Tensor:
        return F.scaled_dot_product_attention(
            *network.inputs.values(), is_causal=shape.is_causal, enable_gqa=True
        )

    require_close("PyTorch's kernel", [peer().numpy()], network.expected)
    ours, theirs = track.race(case.engine(module), repeating(peer))
    operands = sum(array.nbytes for array in network.arrays.values())
    track.row(name, ours, theirs, ours / theirs, arena_bytes(track, module) / operands)


def fused(track: Track) -> None:
    caption = (
        f"Milliseconds on {THREADS} threads, in float32, beside the scaled_dot_product_attention "
        f"of PyTorch {torch.__version__}. The arena is given over the bytes of the three operands."
    )
    for name in track.table(caption, ("shape", "relaxjit", "PyTorch", "ratio", "arena"), SHAPES):
        race(track, name, SHAPES[name])
