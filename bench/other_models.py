"""Architectures and sizes unlike those in models.py, to show whether the schedules carry over."""

from __future__ import annotations

from itertools import pairwise

import torch
import torch.nn.functional as F
from models import Model, ResNet, conv_bn, split_heads
from torch import Tensor, nn


class Skip(nn.Module):
    """Adds its layers' result to their input, or to a projection of that."""

    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


class Permute(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.axes)


class Mean(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(self.axes)


class Plain(nn.Module):
    """Layers in a row, with an input named x."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)


def mlp(width: int, approximate: str = "none") -> list[nn.Module]:
    up, down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
    return [nn.LayerNorm(width), up, nn.GELU(approximate), down]


# ---- Convolutions ----


def bottleneck_net(depths: tuple[int, ...], inner: int, groups: int) -> nn.Module:
    """ResNet-50's blocks, or with groups ResNeXt's."""
    layers: list[nn.Module] = [conv_bn(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    cin = 64
    for stage, depth in enumerate(depths):
        mid, cout = inner << stage, 256 << stage
        for block in range(depth):
            stride = 2 if stage and not block else 1
            narrow, wide = conv_bn(cin, mid, 1), conv_bn(mid, cout, 1)
            body = narrow, nn.ReLU(), conv_bn(mid, mid, 3, stride, groups), nn.ReLU(), wide
            shortcut = None if block else conv_bn(cin, cout, 1, stride)
            layers += [Skip(*body, shortcut=shortcut), nn.ReLU()]
            cin = cout
    return Plain(*layers, Mean(2, 3), nn.Linear(cin, 1000))


class Excite(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.down, self.up = nn.Conv2d(width, inner, 1), nn.Conv2d(inner, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.up(F.silu(self.down(x.mean((2, 3), keepdim=True)))))


def efficientnet() -> nn.Module:
    layers: list[nn.Module] = [conv_bn(3, 16, 3, 2), nn.SiLU()]
    cin = 16
    for cout, k, stride in ((24, 3, 2), (40, 5, 2), (80, 3, 2), (112, 5, 1), (192, 5, 2)):
        for step in (stride, 1):
            mid = 6 * cin
            body = [conv_bn(cin, mid, 1), nn.SiLU(), conv_bn(mid, mid, k, step, mid), nn.SiLU()]
            body += [Excite(mid, cin // 4), conv_bn(mid, cout, 1)]
            layers += [Skip(*body)] if cin == cout else body
            cin = cout
    return Plain(*layers, conv_bn(cin, 1280, 1), nn.SiLU(), Mean(2, 3), nn.Linear(1280, 1000))


def convnext(widths: tuple[int, ...], depth: int) -> nn.Module:
    layers: list[nn.Module] = []
    for cin, width in pairwise((3, *widths)):
        patch = 2 if layers else 4
        layers.append(nn.Conv2d(cin, width, patch, patch))
        for _ in range(depth):
            mix = nn.Conv2d(width, width, 7, padding=3, groups=width)
            layers.append(Skip(mix, Permute(0, 2, 3, 1), *mlp(width), Permute(0, 3, 1, 2)))
    return Plain(*layers, Mean(2, 3), nn.LayerNorm(widths[-1]), nn.Linear(widths[-1], 1000))


def audio_net(width: int) -> nn.Module:
    """One-dimensional: strided layers over a waveform, then dilated ones."""
    layers: list[nn.Module] = [nn.Conv1d(1, width, 10, 5), nn.GELU()]
    for _ in range(3):
        layers += [nn.Conv1d(width, width, 3, 2), nn.GELU()]
    for gap in (1, 2, 4, 8):
        dilated = nn.Conv1d(width, width, 5, padding=2 * gap, dilation=gap)
        layers.append(Skip(dilated, nn.Tanh(), nn.Conv1d(width, width, 1)))
    return Plain(*layers, nn.Conv1d(width, 29, 1))


def generator(widths: tuple[int, ...]) -> nn.Module:
    """Transposed convolutions, each of which doubles the image."""
    layers: list[nn.Module] = []
    for cin, cout in pairwise(widths):
        layers += [nn.ConvTranspose2d(cin, cout, 4, 2, 1), nn.GroupNorm(8, cout), nn.ReLU()]
    return Plain(*layers, nn.ConvTranspose2d(widths[-1], 3, 4, 2, 1), nn.Tanh())


# ---- Transformers ----


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.norm, self.heads, self.causal = nn.LayerNorm(width), heads, causal
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (split_heads(part, self.heads) for part in self.qkv(self.norm(x)).chunk(3, -1))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        return self.out(mixed.transpose(1, 2).flatten(2))


def transformer(width: int, heads: int, depth: int, causal: bool) -> nn.Module:
    layers: list[nn.Module] = []
    for _ in range(depth):
        layers += [Skip(Attention(width, heads, causal))]
        layers += [Skip(*mlp(width, "tanh" if causal else "none"))]
    return nn.Sequential(*layers, nn.LayerNorm(width))


class VisionTransformer(nn.Module):
    def __init__(self, patches: int, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.embed, self.head = nn.Conv2d(3, width, 16, 16), nn.Linear(width, 1000)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.places = nn.Parameter(torch.randn(1, patches + 1, width))
        self.body = transformer(width, heads, depth, causal=False)

    def forward(self, x: Tensor) -> Tensor:
        tokens = torch.cat([self.token, self.embed(x).flatten(2).transpose(1, 2)], 1)
        return self.head(self.body(tokens + self.places)[:, 0])


class Gpt2(nn.Module):
    def __init__(self, vocab: int, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.embed, self.places = nn.Embedding(vocab, width), nn.Embedding(1024, width)
        self.body = transformer(width, heads, depth, causal=True)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.body(self.embed(ids) + self.places(torch.arange(ids.shape[1])))
        return F.linear(x, self.embed.weight)


IMAGE = (1, 3, 224, 224)
OTHER_MODELS = {
    "resnet50": Model(lambda: bottleneck_net((3, 4, 6, 3), 64, 1), {"x": IMAGE}),
    "resnext": Model(lambda: bottleneck_net((2, 2, 2), 128, 32), {"x": (1, 3, 160, 160)}),
    "resnet_batch8": Model(lambda: ResNet((48, 96, 192), 2, 100), {"x": (8, 3, 96, 96)}),
    "efficientnet": Model(efficientnet, {"x": (1, 3, 240, 240)}),
    "convnext": Model(lambda: convnext((96, 192, 384, 768), 2), {"x": IMAGE}),
    "audio": Model(lambda: audio_net(192), {"x": (1, 1, 16000)}),
    "generator": Model(lambda: generator((256, 128, 64, 32)), {"x": (1, 256, 8, 8)}),
    "vit": Model(lambda: VisionTransformer(196, 384, 6, 6), {"x": IMAGE}),
    "gpt2": Model(lambda: Gpt2(5003, 768, 12, 3), {"ids": (1, 77)}, 5003, {"ids": 1}),
}
