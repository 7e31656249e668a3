"""Whole networks beside ONNX Runtime, OpenVINO and PyTorch."""

from __future__ import annotations

from pathlib import Path

import with_tvm
from first_session import onnx_session
from models import MODELS, Model
from other_models import OTHER_MODELS
from peers import VERSIONS, Network
from track import THREADS, Case, Track, repeating

DATA = Path(__file__).resolve().parent / "data"
HEADINGS = ("model", "relaxjit", "fused by TVM", "ONNX Runtime", "OpenVINO", "PyTorch", "ratio")
CAPTION = f"Milliseconds on {THREADS} threads; {VERSIONS}. The ratio is to the fastest peer."


def exported(network: Network, case: Case) -> list[Path]:
    """The module after LegalizeOps, and after TVM's fusion too."""
    legal = with_tvm.legalized(network)
    forms = {"legal.py": legal, "fused.py": with_tvm.fused(legal)}
    return [case.write(name, with_tvm.printed(form)) for name, form in forms.items()]


def race(track: Track, name: str, model: Model, stored_module: Path | None) -> None:
    network = Network(model)
    case, graph = network.case(track, name), network.to_onnx()
    session = onnx_session(graph)
    network.check(session)
    legal, fused_by_tvm = exported(network, case)
    ours, fused, *peers = track.race(
        case.engine(stored_module or legal),
        case.engine(fused_by_tvm),
        repeating(lambda: session.run(None, network.arrays)),
        repeating(network.in_openvino(graph)),
        repeating(network.run_eagerly),
    )
    track.row(name, ours, fused, *peers, ours / min(peers))


def stored(track: Track) -> None:
    for name in track.table(CAPTION, HEADINGS, MODELS):
        race(track, name, MODELS[name], DATA / f"{name}.py")


def others(track: Track) -> None:
    for name in track.table(CAPTION, HEADINGS, OTHER_MODELS):
        race(track, name, OTHER_MODELS[name], None)
