"""A model that was built ahead of time, in a new process: the wait for a result, and the memory."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from models import MODELS
from peers import ONNX_RUNTIME, Network
from track import THREADS, Track, require_close

HERE = Path(__file__).resolve().parent
STARTS_A_TURN = 5

# Starts a process, and returns its milliseconds and its MiB.
Start = Callable[[], tuple[float, float]]


def output_of(*words: str | Path) -> list[float]:
    return [float(word) for word in subprocess.check_output(words, text=True).split()]


def as_if_installed(*paths: Path) -> None:
    """Linux keeps a file that was just written in larger pieces, which count whole once mapped."""
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def built(track: Track, model: Path, network: Network, *, winograd: bool) -> Start:
    folder, runtime = model.parent, track.relaxjit.parent / "librelaxjit_runtime.a"
    config = f"--config=relaxjit.winograd={winograd}"
    output_of(track.relaxjit, "build", model, config, "--output", folder / "model.o")
    program = folder.resolve() / ("fast" if winograd else "small")
    sources = HERE / "first_result.c", folder / "model.o", runtime
    output_of("cc", "-O2", "-static", f"-I{HERE.parent}/include", *sources, "-lm", "-o", program)
    np.load(folder / "input.npy").tofile(folder / "input")

    def start() -> tuple[float, float]:
        began = time.monotonic()
        ended, kib = output_of(program, folder / "input", folder / "output")
        result = np.fromfile(folder / "output", "float32").reshape(network.expected[0].shape)
        require_close("the built model", [result], network.expected)
        return (ended - began) * 1e3, kib / 1024

    return start


def in_a_session(model: Path, network: Network, *choices: str) -> Start:
    files = model.with_name("input.npy"), model.with_name("output.npy")

    def start() -> tuple[float, float]:
        seconds, kib = output_of(sys.executable, HERE / "first_run.py", model, *files, *choices)
        require_close("ONNX Runtime", [np.load(files[1])], network.expected)
        return seconds * 1e3, kib / 1024

    return start


def optimise(model: Path, name: str) -> Path:
    """The peer's own work ahead of time. It maps an .onnx file's weights from beside that."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # it warns that the file suits only this CPU
    options.optimized_model_filepath = str(model.with_name(name))
    if name.endswith(".onnx"):
        key = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(key, f"{name}.data")
    onnxruntime.InferenceSession(model, options)
    return model.with_name(name)


def best_of(track: Track, starts: Sequence[Start]) -> list[tuple[float, float]]:
    """For each, the least time and the least memory, which may be of different runs."""
    runs: list[list[tuple[float, float]]] = [[] for _ in starts]
    for _ in range(track.rounds * STARTS_A_TURN):
        for start, own in zip(starts, runs, strict=True):
            own.append(start())
    return [(min(ms for ms, _ in own), min(mib for _, mib in own)) for own in runs]


def first_result(track: Track) -> None:
    caption = (
        f"From the start of a static program to its first result on {THREADS} cores, and its peak "
        f"memory. For {ONNX_RUNTIME}, only a session and its first run count: from the file as it "
        "is, and at best, from one that it has optimised ahead of time. The files are cached."
    )
    headings = "model", "ms", "session", "at best", "MiB", "session", "at best"
    for name in track.table(caption, headings, ["resnet18"]):
        network = Network(MODELS[name])
        model = track.case(f"{name}_built", {}, network.expected).folder / "model.onnx"
        model.write_bytes(network.to_onnx())
        np.save(model.with_name("input.npy"), next(iter(network.arrays.values())))
        starts = [built(track, model, network, winograd=allowed) for allowed in (True, False)]
        starts.append(in_a_session(model, network))
        for path in optimise(model, "optimised.onnx"), optimise(model, "optimised.ort"):
            starts.append(in_a_session(path, network, "optimised"))
            starts.append(in_a_session(path, network, "optimised", "lean"))
        as_if_installed(*model.parent.iterdir())
        fast, small, *peers = best_of(track, starts)
        least_ms, least_mib = map(min, zip(*peers, strict=True))
        for label, (ms, mib) in (name, fast), (f"{name}, no Winograd", small):
            track.row(label, ms, peers[0][0], least_ms, mib, peers[0][1], least_mib)
