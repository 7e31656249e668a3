"""What every part of the race shares: checking results, taking turns, and printing tables."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

THREADS = len(os.sched_getaffinity(0))
SECONDS, TOLERANCE = 0.7, 2e-4

# Takes one turn, and returns its time in milliseconds.
Engine = Callable[[], float]


def require_close(engine: str, found: Sequence[Any], expected: Sequence[Any]) -> None:
    for result, wanted in zip(found, expected, strict=True):
        if result.shape != wanted.shape:
            raise SystemExit(f"{engine} gives the shape {result.shape}, not {wanted.shape}")
        error = np.abs(result - wanted).max() / np.abs(wanted).max()
        if not error <= TOLERANCE:
            raise SystemExit(f"{engine} is off by {error:.1e}")


def elapsed_ms(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    elapsed = time.perf_counter() - start
    del result  # only now, so that its release is not timed
    return elapsed * 1e3


def repeating(call: Callable[[], object]) -> Engine:
    """The engine whose turn is the median of as many calls as fit into it."""

    def turn() -> float:
        deadline = time.perf_counter() + SECONDS
        times = [elapsed_ms(call)]
        while time.perf_counter() < deadline:
            times.append(elapsed_ms(call))
        return statistics.median(times)

    return turn


def figure(value: float) -> str:
    """Three significant digits, or all that stand before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


@dataclass
class Case:
    """One row's files, and the results that relaxjit must make of them."""

    relaxjit: Path
    folder: Path
    expected: Sequence[Any]
    check: Callable[[str, Sequence[Any], Sequence[Any]], None] = require_close

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def report(self, module: Path, *flags: str, cache: Path | None = None) -> dict[str, float]:
        """What `relaxjit bench` measures. The user's own cache is left alone."""
        env = os.environ | {"RELAXJIT_CACHE": str((cache or self.folder / "cache").resolve())}
        output = self.folder / "output.npz"
        command = [self.relaxjit, "bench", module, "--json", f"--threads={THREADS}", *flags]
        command += [f"--inputs={self.folder / 'tensors.npz'}", f"--output={output}"]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, env=env, check=False)
        if done.returncode:
            raise SystemExit(f"relaxjit failed on {module}")
        with np.load(output) as results:
            self.check(f"relaxjit on {module}", list(results.values()), self.expected)
        figures: dict[str, float] = json.loads(done.stdout)
        return figures

    def engine(self, module: Path, *flags: str) -> Engine:
        return lambda: self.report(module, *flags)["median_us"] / 1e3


@dataclass
class Track:
    relaxjit: Path
    folder: Path
    only: Sequence[str]
    rounds: int
    rows: int = 0

    def table(self, caption: str, headings: Sequence[str], names: Iterable[str]) -> list[str]:
        """Returns the names that were asked for, and starts their table if there are any."""
        chosen = [name for name in names if any(fnmatch(name, glob) for glob in self.only)]
        if chosen:
            print(f"\n{caption}\n\n| {' | '.join(headings)} |")
            print("|---|" + "--:|" * (len(headings) - 1), flush=True)
        return chosen

    def row(self, name: str, *cells: float) -> None:
        self.rows += 1
        print(f"| `{name}` | {' | '.join(map(figure, cells))} |", flush=True)

    def case(self, name: str, tensors: Mapping[str, Any], expected: Sequence[Any]) -> Case:
        folder = self.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / "tensors.npz", **tensors)
        return Case(self.relaxjit, folder, expected)

    def race(self, *engines: Engine) -> list[float]:
        """Each engine's best turn."""
        best = [float("inf")] * len(engines)
        for _ in range(self.rounds):
            for index, engine in enumerate(engines):
                time.sleep(0.3)  # the last engine's threads stop spinning
                best[index] = min(best[index], engine())
        return best
