"""ONNX files: the wait before the first call, and calls beside the same network's text."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from compiling import cached_ms
from first_session import onnx_session
from huggingface_hub import hf_hub_download
from models import MODELS
from networks import DATA
from peers import ONNX_RUNTIME, Network
from track import THREADS, Case, Track, elapsed_ms, repeating

PUBLISHED = {"all-MiniLM-L6-v2": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")}


def first_ms(case: Case, path: Path) -> float:
    with tempfile.TemporaryDirectory() as empty:
        report = case.report(path, cache=Path(empty))
    return report["compile_ms"] + report["bind_ms"]


def start_up(track: Track) -> None:
    caption = (
        f"Milliseconds on {THREADS} cores from a published file to bound weights, with an empty "
        f"cache and with a filled one, beside a session of {ONNX_RUNTIME} in a warm process."
    )
    headings = ("model", "compiled", "from the cache", "warm session", "ratio")
    for name in track.table(caption, headings, PUBLISHED):
        path = Path(hf_hub_download(*PUBLISHED[name]))
        ids = np.random.default_rng(0).integers(1000, 20000, (1, 9))
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        case = track.case(name, inputs, onnx_session(path).run(None, inputs))
        cached_ms(case, path)  # fills the cache
        cold, cached, warm = track.race(
            partial(first_ms, case, path),
            partial(cached_ms, case, path),
            partial(elapsed_ms, partial(onnx_session, path)),
        )
        track.row(name, cold, cached, warm, cached / warm)


def calls(track: Track) -> None:
    caption = (
        f"Milliseconds on {THREADS} threads for a network that PyTorch exported to ONNX, beside "
        f"the same network as TVM legalised it, and the same file in {ONNX_RUNTIME}."
    )
    headings = ("model", "from ONNX", "legalised", "ratio", "ONNX Runtime", "ratio")
    for name in track.table(caption, headings, MODELS):
        network = Network(MODELS[name])
        case = network.case(track, name)
        alone = track.case(f"{name}_onnx", network.arrays, network.expected)
        path = alone.folder / "model.onnx"
        path.write_bytes(network.to_onnx())
        ours, legal, peer = track.race(
            alone.engine(path),
            case.engine(DATA / f"{name}.py"),
            repeating(partial(onnx_session(path).run, None, network.arrays)),
        )
        track.row(name, ours, legal, ours / legal, peer, ours / peer)
