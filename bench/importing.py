"""What `from_torch` takes beside PyTorch's own tracing, and what its modules take to run."""

from __future__ import annotations

import os
from functools import partial
from unittest import mock

import torch
from models import MODELS
from networks import DATA
from peers import Network
from track import THREADS, Track, elapsed_ms, require_close

import relaxjit


def export_and_decompose(network: Network) -> object:
    return torch.export.export(network.net, tuple(network.inputs.values())).run_decompositions()


def imported(network: Network, cache: object) -> relaxjit.CompiledModule:
    with mock.patch.dict(os.environ, RELAXJIT_CACHE=str(cache)):
        return relaxjit.from_torch(network.net, tuple(network.inputs.values()), threads=THREADS)


def start_up(track: Track) -> None:
    caption = (
        f"Milliseconds for PyTorch {torch.__version__} to export and decompose a model in a warm "
        "process, and for all of `from_torch`, with no cache and with one. Then those of a call, "
        "as imported and as bench/data has the model."
    )
    headings = "model", "PyTorch", "no cache", "ratio", "cached", "ratio", "call", "stored", "ratio"
    for name in track.table(caption, headings, MODELS):
        network = Network(MODELS[name])
        case = network.case(track, name)
        cache = (case.folder / "cache").resolve()
        compiled = imported(network, cache)
        results = compiled(*network.arrays.values())
        require_close(
            "from_torch", results if isinstance(results, tuple) else [results], case.expected
        )
        relaxjit.export(compiled, case.folder)
        weights = f"--weights={case.folder / 'weights.safetensors'}"
        peer, cold, cached, call, stored = track.race(
            partial(elapsed_ms, partial(export_and_decompose, network)),
            partial(elapsed_ms, partial(imported, network, "off")),
            partial(elapsed_ms, partial(imported, network, cache)),
            case.engine(case.folder / "model.py", weights),
            case.engine(DATA / f"{name}.py"),
        )
        track.row(name, peer, cold, cold / peer, cached, cached / peer, call, stored, call / stored)
