#!/usr/bin/env python3
"""One heat of relaxjit's CUDA target against PyTorch, TVM's schedules, cuBLAS or a copy.

check_gpu.py runs each. Every time is the median of warm calls by the host's clock, each call waited
for; only where bandwidth is measured do they follow each other without a wait. TF32 is off on both
sides. A ratio above 1 means that relaxjit is the faster.
"""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from check_gpu import BUNDLE, HEATS, MODEL_TOLERANCE, RELAXJIT, Place, inputs_of, require_close
from decoder import TINY, Decoder, Sizes
from layers import chain_of, matrix_of, random_layer
from models import MODELS

import relaxjit

SECONDS = 0.5
SAMPLED = (1, 128256, 128256), (1, 128256, 50), (4096, 64, 8)  # rows, tokens, and how many
IN_A_ROW = 20  # calls for one wait, where bandwidth is measured
HALF_TOLERANCE = 2e-3  # two units in float16's last place
HALF_MODEL_TOLERANCE = 2e-2  # as few bits, through a whole model

PRODUCT = """\
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def product(x: T.Buffer(({m}, {k}), "float16"), w: T.Buffer(({n}, {k}), "float16"),
                y: T.Buffer(({m}, {n}), "float16")):
        for i, j in T.grid({m}, {n}):
            y[i, j] = T.float16(0)
            for k in range({k}):
                y[i, j] = y[i, j] + x[i, k] * w[j, k]

    @R.function
    def main(x: R.Tensor(({m}, {k}), "float16"), w: R.Tensor(({n}, {k}), "float16")):
        R.func_attr({{"num_input": 1}})
        return R.call_tir(Module.product, (x, w), R.Tensor(({m}, {n}), "float16"))
"""

# What is timed, the peer, and both times in microseconds.
Row = tuple[str, str, float, float]

WRONG: list[str] = []


def require_near(what: str, found: Any, want: Any) -> None:
    """A wrong result fails the heat, whose times are still worth having."""
    error = float((found.float() - want.float()).abs().max() / want.float().abs().max())
    if not error <= HALF_MODEL_TOLERANCE:
        WRONG.append(f"{what} is off by {error:.1e}")


@dataclass
class Race:
    place: Place
    device: str  # PyTorch's
    small: bool

    def ours(self, module: Path, inputs: Path, *flags: str) -> float:
        files = ["--inputs", inputs, "--output", self.place.scratch / "out.npz"]
        bench = [RELAXJIT, "bench", module, "--target", "cuda", "--json", *flags]
        return float(json.loads(self.place.execute(*bench, *files).stdout)["median_us"])

    def ours_checked(self, module: Path, tensors: dict[str, Any], want: Any, limit: float) -> float:
        """`want` are the peer's results."""
        given, expected = self.place.scratch / "in.npz", self.place.scratch / "expected.npz"
        results = want if isinstance(want, tuple) else (want,)
        np.savez(given, **{name: tensor.cpu().numpy() for name, tensor in tensors.items()})
        np.savez(expected, **{f"out{i}": out.cpu().numpy() for i, out in enumerate(results)})
        microseconds = self.ours(module, given)
        require_close(self.place.scratch / "out.npz", expected, limit)
        return microseconds

    def peer(self, call: Callable[[], object]) -> float:
        times: list[float] = []
        call()
        deadline = time.perf_counter() + SECONDS
        while (start := time.perf_counter()) < deadline:
            call()
            if self.device == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return statistics.median(times) * 1e6

    def replayed(self, call: Callable[[], object]) -> float:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            call()
        return self.peer(graph.replay)

    def model(self, name: str) -> Iterator[Row]:
        model = MODELS[name]
        net = model.build().eval()
        inputs = {key: torch.rand(shape) * 2 - 1 for key, shape in model.inputs.items()}
        if model.tokens:
            inputs["ids"] = torch.randint(model.tokens, model.inputs["ids"])

        def call() -> Any:
            return net(*inputs.values())

        tensors = inputs | dict(net.named_parameters())
        ours = self.ours_checked(BUNDLE / f"bench/data/{name}.py", tensors, call(), MODEL_TOLERANCE)
        yield name, "PyTorch, eager", ours, self.peer(call)
        if self.device == "cuda":
            yield name, "PyTorch, replayed", ours, self.replayed(call)

    def schedules(self) -> Iterator[Row]:
        for module in sorted(BUNDLE.glob(f"corpus/{'tiny' if self.small else 'models'}/*/gpu.py")):
            yield from self.schedule(module.parent)

    def schedule(self, case: Path) -> Iterator[Row]:
        run = json.loads((case / "case.json").read_text())["runs"][0]
        call = inputs_of(case, run, self.place.scratch), "--function", run["function"]
        times = [self.ours(case / module, *call) for module in ("legal.py", "gpu.py")]
        yield case.name, "TVM's schedules", times[0], times[1]

    def product(self, m: int, n: int) -> tuple[Any, Any, float]:
        x, w = (torch.rand(rows, n).half() - 0.5 for rows in (m, n))
        module = self.place.scratch / "product.py"
        module.write_text(PRODUCT.format(m=m, n=n, k=n))
        want = (x.float() @ w.float().T).half()
        return x, w, self.ours_checked(module, {"x": x, "w": w}, want, HALF_TOLERANCE)

    def matmul(self) -> Iterator[Row]:
        n = 64 if self.small else 4096
        x, w, ours = self.product(n, n)
        files = self.place.scratch / "product.py", self.place.scratch / "in.npz"
        alone, theirs = (
            self.ours(*files, "--config=relaxjit.cublas=false"),
            self.peer(lambda: x @ w.T),
        )
        yield f"float16 matmul, {n} cubed", "torch.matmul", ours, theirs
        yield "the same without cuBLASLt", "torch.matmul", alone, theirs

    def streamed(self, call: Callable[[], object]) -> float:
        count = 1 if self.small else IN_A_ROW
        return self.peer(lambda: [call() for _ in range(count)]) / count

    def copy(self, size: int) -> float:
        """The time in which a copy moves `size` bytes, read and written together."""
        source = torch.zeros(2**16 if self.small else 2**29, dtype=torch.uint8)
        target = torch.empty_like(source)
        return self.streamed(lambda: target.copy_(source)) * size / (2 * int(source.numel()))

    def bandwidth(self, width: int, hidden: int, bits: int) -> Iterator[Row]:
        """The aim is 0.85. The layers are too many for a cache."""
        pairs = 1 if self.small else 2**29 // (width * hidden)
        layers = [random_layer(*each, bits) for each in [(hidden, width), (width, hidden)] * pairs]
        weights = [tensor for layer in layers for tensor in layer]
        module = self.place.scratch / "chain.py"
        module.write_text(chain_of(layers, width, bits))
        ours = relaxjit.compile(module, target="cuda")
        ours.bind(weights)
        x = want = torch.randn(1, width).half()
        for layer in layers:
            want = (want.float() @ matrix_of(layer, bits).T).half()
        what = f"matrix-vector, {len(layers)} of {width} by {hidden} in {bits} bits"
        require_near(what, ours(x), want)
        size = sum(tensor.nbytes for tensor in weights)
        yield what, "a copy of as many bytes", self.streamed(lambda: ours(x)), self.copy(size)

    def matvec(self) -> Iterator[Row]:
        for width, hidden in [(64, 128)] if self.small else [(2048, 8192), (4096, 14336)]:
            for bits in 16, 8, 4:
                yield from self.bandwidth(width, hidden, bits)

    def sampling(self) -> Iterator[Row]:
        for rows, tokens, k in [(2, 300, 5)] if self.small else SAMPLED:
            what = f"the best {k} in {rows} rows of {tokens}"
            yield from self.imported(what, Best(k), torch.randn(rows, tokens))

    def imported(self, what: str, net: Any, *inputs: Any) -> Iterator[Row]:
        """Both are called from Python, on the same tensors."""
        ours = relaxjit.from_torch(net, inputs, target="cuda")
        require_near(what, ours(*inputs), net(*inputs))
        microseconds = self.peer(lambda: ours(*inputs))
        yield what, "PyTorch, eager", microseconds, self.peer(lambda: net(*inputs))
        if self.device == "cuda":
            yield what, "PyTorch, replayed", microseconds, self.replayed(lambda: net(*inputs))

    def attention(self) -> Iterator[Row]:
        heads, length, size = (2, 32, 16) if self.small else (32, 2048, 64)
        k, v = torch.randn(2, 1, heads, length, size).half()
        for queries in length, 1:
            q = torch.randn(1, heads, queries, size).half()
            what = f"float16 attention, {queries} over {length} keys"
            yield from self.imported(what, Attention(queries > 1), q, k, v)

    def decoder(self) -> Iterator[Row]:
        """The aim is 1.5 beside the replay."""
        sizes = TINY if self.small else Sizes()
        token, position = torch.tensor([7]), torch.tensor([sizes.context // 2])
        net = Decoder(sizes).half().eval()
        rows = list(self.imported("a decoder's step", net, token, position))
        yield from rows
        net.fold_groups()
        time_of = self.replayed if self.device == "cuda" else self.peer
        net(token, position)
        what, _, ours, _ = rows[0]
        yield what, "PyTorch, with its groups folded", ours, time_of(lambda: net(token, position))


class Attention(torch.nn.Module):
    def __init__(self, is_causal: bool) -> None:
        super().__init__()
        self.is_causal = is_causal

    def forward(self, q: Any, k: Any, v: Any) -> Any:
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=self.is_causal)


class Best(torch.nn.Module):
    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(self, x: Any) -> Any:
        return (x.sort(descending=True) if self.k == x.shape[-1] else x.topk(self.k)).values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heat", choices=[*HEATS, "schedules", *MODELS])
    parser.add_argument("--small", action="store_true", help="sizes that the stand-in can run")
    parser.add_argument("--on-cpu", action="store_true", help="PyTorch's side, for the stand-in")
    options = parser.parse_args()
    device = "cpu" if options.on_cpu else "cuda"
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_default_device(device)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    with tempfile.TemporaryDirectory() as scratch:
        race = Race(Place(Path(scratch), time.monotonic() + 3600), device, options.small)
        rows = race.model(options.heat) if options.heat in MODELS else getattr(race, options.heat)()
        for what, peer, ours, theirs in rows:
            print(
                f"\n    {what}: {ours:.1f} us; {peer}: {theirs:.1f} us; ratio {theirs / ours:.2f}",
                end="",
            )
    if WRONG:
        raise SystemExit("\n" + "\n".join(WRONG))


if __name__ == "__main__":
    main()
