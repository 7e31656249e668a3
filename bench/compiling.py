"""The wait before the first call, beside TVM's compiler and ONNX Runtime's sessions."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import first_session
import with_tvm
from models import MODELS
from networks import DATA
from peers import ONNX_RUNTIME, Network
from track import THREADS, Case, Track, elapsed_ms


def cold_ms(case: Case, module: Path) -> float:
    with tempfile.TemporaryDirectory() as empty:
        return case.report(module, cache=Path(empty))["compile_ms"]


def cached_ms(case: Case, module: Path) -> float:
    report = case.report(module)
    return report["compile_ms"] + report["bind_ms"]


def first_session_ms(graph: bytes) -> float:
    return float(subprocess.check_output([sys.executable, first_session.__file__], input=graph))


def cold(track: Track) -> None:
    caption = (
        f"Milliseconds to compile on {THREADS} cores. relaxjit starts from the text and an empty "
        f"cache, and {with_tvm.VERSION} from the legalised module in memory."
    )
    for name in track.table(caption, ("model", "relaxjit", "tvm.compile", "ratio"), MODELS):
        network = Network(MODELS[name])
        ours, peer = track.race(
            partial(cold_ms, network.case(track, name), DATA / f"{name}.py"),
            partial(elapsed_ms, partial(with_tvm.compiled, with_tvm.legalized(network))),
        )
        track.row(name, ours, peer, ours / peer)


def cached(track: Track) -> None:
    caption = (
        "Milliseconds for a new process to compile from the cache and bind the weights, beside "
        f"creating a session of {ONNX_RUNTIME}: a new process's first, and one in a warm process "
        "that has made one before. All have their library loaded, and find the weights in memory."
    )
    headings = ("model", "relaxjit", "first session", "ratio", "warm session", "ratio")
    for name in track.table(caption, headings, MODELS):
        network = Network(MODELS[name])
        graph = network.to_onnx()
        turn = partial(cached_ms, network.case(track, name), DATA / f"{name}.py")
        turn()  # fills the cache
        first_session.onnx_session(graph)  # warms this process
        ours, first, warm = track.race(
            turn,
            partial(first_session_ms, graph),
            partial(elapsed_ms, partial(first_session.onnx_session, graph)),
        )
        track.row(name, ours, first, ours / first, warm, ours / warm)
