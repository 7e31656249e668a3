"""Trains a small network to tell shapes apart, and writes the files beside this script.

Needs torch, numpy, safetensors and apache-tvm 0.26. The images are drawn here, from a seed.
"""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

SHAPES = ("circle", "square", "triangle", "cross")
SIDE = 24
NOISE = 0.1
STEPS, BATCH, LEARNING_RATE = 1200, 64, 0.01
HELD_OUT = 2000
FOLDER = Path(__file__).resolve().parent


def uniform(low: float, high: float, count: int) -> Tensor:
    """One number for each image."""
    return torch.empty(count, 1, 1).uniform_(low, high)


def draw(labels: Tensor) -> Tensor:
    """A noisy image of each label's shape, at a random place, size and angle."""
    count = len(labels)
    pixels = torch.arange(SIDE) - (SIDE - 1) / 2
    across = pixels[None, None, :] - uniform(-3, 3, count)
    down = pixels[None, :, None] - uniform(-3, 3, count)
    angle, radius = uniform(0, 2 * math.pi, count), uniform(5, 8, count)
    x = across * angle.cos() - down * angle.sin()
    y = across * angle.sin() + down * angle.cos()
    longer, shorter = torch.maximum(x.abs(), y.abs()), torch.minimum(x.abs(), y.abs())
    distance_outside = {
        "circle": torch.hypot(x, y) - 0.9 * radius,
        "square": longer - 0.8 * radius,
        "triangle": torch.maximum(-y, (math.sqrt(3) * x.abs() + y) / 2) - 0.55 * radius,
        "cross": torch.maximum(longer - radius, shorter - 0.3 * radius),
    }
    distance = torch.stack([distance_outside[s] for s in SHAPES])[labels, torch.arange(count)]
    ink = (0.5 - distance).clamp(0, 1)
    return (ink + NOISE * torch.randn_like(ink)).unsqueeze(1)


class Classifier(nn.Module):
    """Gives each image's likeliest shape, and the probability of every shape."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 16, 3, padding=1)
        self.conv2 = nn.Conv2d(16, 16, 3, padding=1)
        self.conv3 = nn.Conv2d(16, 32, 3, padding=1)
        self.head = nn.Linear(32, len(SHAPES))

    def logits(self, images: Tensor) -> Tensor:
        features = nn.functional.max_pool2d(self.conv1(images).relu(), 2)
        features = nn.functional.max_pool2d(self.conv2(features).relu(), 2)
        return self.head(self.conv3(features).relu().mean((2, 3)))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.logits(images)
        return logits.argmax(1), logits.softmax(1)


def train(network: Classifier) -> None:
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=STEPS)
    for _ in range(STEPS):
        labels = torch.randint(len(SHAPES), (BATCH,))
        loss = nn.functional.cross_entropy(network.logits(draw(labels)), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()


def accuracy(network: Classifier) -> float:
    labels = torch.randint(len(SHAPES), (HELD_OUT,))
    return float((network(draw(labels))[0] == labels).float().mean())


def to_tvmscript(network: Classifier, images: Tensor) -> str:
    """The weights become parameters, so that they can live in a file of their own."""
    exported = torch.export.export(network, (images,))
    module, _ = relax.frontend.detach_params(
        from_exported_program(exported, keep_params_as_input=True)
    )
    return str(relax.transform.LegalizeOps()(module).script(show_meta=True))


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # sums in one order, whatever the number of cores
    network = Classifier()
    train(network)
    network.eval().requires_grad_(False)
    print(f"{accuracy(network):.1%} of {HELD_OUT} new images are classified correctly")

    images = draw(torch.arange(len(SHAPES)).repeat(2))
    shapes, probabilities = network(images)
    (FOLDER / "model.py").write_text(to_tvmscript(network, images) + "\n")
    save_file(network.state_dict(), FOLDER / "weights.safetensors")
    np.savez_compressed(FOLDER / "inputs.npz", images=images.numpy())
    np.savez(FOLDER / "expected.npz", out0=shapes.numpy(), out1=probabilities.numpy())


if __name__ == "__main__":
    main()
