#!/usr/bin/env python3
"""Checks that calls behave as PyTorch's own operators do. Needs PyTorch on a GPU."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

import relaxjit

DELAY_CYCLES = 500_000_000  # long enough that the host is well ahead


def compiled(device: str = "cuda") -> tuple[Any, Any, Any]:
    """A model, the same compiled and called once, and an input."""
    layers = torch.nn.Linear(64, 96), torch.nn.ReLU(), torch.nn.Linear(96, 8)
    model, x = torch.nn.Sequential(*layers).to(device).eval(), torch.randn(16, 64, device=device)
    ours = relaxjit.from_torch(model, x, target="cuda")
    torch.testing.assert_close(ours(x), model(x))
    return model, ours, x


def check_on_a_busy_stream(model: Any, ours: Any, x: Any) -> None:
    """The input is still to be written when the call returns."""
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        ours(x)
        torch.cuda._sleep(DELAY_CYCLES)
        y = ours(x.add_(1))
        assert not stream.query(), "the call waited"
    stream.synchronize()
    torch.testing.assert_close(y, model(x))


def streams() -> None:
    check_on_a_busy_stream(*compiled())


def backend() -> None:
    from relaxjit._torch.backend import backend as relaxjit_backend

    model, _, x = compiled()
    check_on_a_busy_stream(model, torch.compile(model, backend=relaxjit_backend), x)


def capture() -> None:
    model, ours, x = compiled()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = ours(x) + 1
    for _ in range(3):
        x.normal_()
        graph.replay()
        ours(-x)
        torch.testing.assert_close(y, model(x) + 1)


def faults() -> None:
    table, ids = torch.nn.Embedding(4, 8).cuda(), torch.tensor([1, 2], device="cuda")
    ours = relaxjit.from_torch(table, ids, target="cuda")
    ours(ids + 2)
    try:
        ours.wait()
    except ValueError:
        torch.testing.assert_close(ours(ids), table(ids))
    else:
        raise AssertionError("an id out of range was not reported")


def last_gpu() -> None:
    compiled(f"cuda:{torch.cuda.device_count() - 1}")
    assert torch.cuda.current_device() == 0


CHECKS: dict[str, Callable[[], None]] = {
    check.__name__: check for check in (streams, capture, faults, backend, last_gpu)
}

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for name in sys.argv[1:] or CHECKS:
        CHECKS[name]()
