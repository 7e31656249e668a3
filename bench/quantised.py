"""Published text encoders, one of them in 8 bits, and products with weights in blocks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import openvino
from first_session import onnx_session
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from track import THREADS, Track, repeating

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
ENCODERS = {
    f"minilm_{name}_{batch}x{length}": (file, (batch, length))
    for name, file in {"float32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}.items()
    for batch, length in ((1, 9), (1, 128), (16, 61))
}
BLOCKS = {f"int{bits}_{rows}_rows": (bits, rows) for bits in (4, 8) for rows in (1, 8, 256)}
WIDTHS, LAYERS, BLOCK = (960, 2560), 8, 32


def require_aligned(engine: str, found: Sequence[Any], expected: Sequence[Any]) -> None:
    """Engines round to 8 bits in their own ways, so only the results' directions agree."""
    for result, wanted in zip(found, expected, strict=True):
        cosine = np.vdot(result, wanted) / np.linalg.norm(result) / np.linalg.norm(wanted)
        if not cosine >= 0.99:
            raise SystemExit(f"{engine} is off: the cosine is {cosine:.3f}")


def encoders(track: Track) -> None:
    caption = f"Milliseconds on {THREADS} threads for {REPOSITORY}, with symbolic dimensions."
    headings = ("file and size", "relaxjit", "ONNX Runtime", "OpenVINO", "ratio")
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    for name in track.table(caption, headings, ENCODERS):
        file, size = ENCODERS[name]
        path = Path(hf_hub_download(REPOSITORY, file))
        ids = np.random.default_rng(0).integers(1000, 20000, size)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        run = partial(onnx_session(path).run, None, inputs)
        request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
        case = track.case(name, inputs, run())
        case.check = require_aligned
        ours, *peers = track.race(
            case.engine(path), repeating(run), repeating(partial(request.infer, inputs))
        )
        track.row(name, ours, *peers, ours / min(peers))


def chain_of_products(bits: int) -> onnx.ModelProto:
    """The scales keep each layer's outputs about as large as its inputs."""
    rng, nodes, weights = np.random.default_rng(0), [], []
    for i in range(LAYERS):
        depth, columns = WIDTHS[i % 2], WIDTHS[1 - i % 2]
        codes = rng.integers(0, 256, (columns, depth // BLOCK, BLOCK * bits // 8), np.uint8)
        scales = rng.normal(0, (12 / depth) ** 0.5 / 2**bits, codes.shape[:2]).astype(np.float32)
        weights += [
            numpy_helper.from_array(codes, f"w{i}"),
            numpy_helper.from_array(scales, f"s{i}"),
        ]
        node = helper.make_node(
            "MatMulNBits", [f"x{i}", f"w{i}", f"s{i}"], [f"x{i + 1}"], domain="com.microsoft"
        )
        attributes = {"K": depth, "N": columns, "bits": bits, "block_size": BLOCK}
        attributes["accuracy_level"] = 4
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        nodes.append(node)
    x, y = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, ["rows", WIDTHS[0]])
        for i in (0, LAYERS)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "products", [x], [y], weights)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def blocks(track: Track) -> None:
    caption = (
        f"Milliseconds on {THREADS} threads for {LAYERS} MatMulNBits of {WIDTHS[0]} x {WIDTHS[1]} "
        f"in a row, with blocks of {BLOCK} and accuracy_level 4."
    )
    for name in track.table(caption, ("case", "relaxjit", "ONNX Runtime", "ratio"), BLOCKS):
        bits, rows = BLOCKS[name]
        path = track.folder / f"{name}.onnx"
        onnx.save(chain_of_products(bits), path)
        inputs = {"x0": np.random.default_rng(1).normal(size=(rows, WIDTHS[0])).astype(np.float32)}
        run = partial(onnx_session(path).run, None, inputs)
        case = track.case(name, inputs, run())
        case.check = require_aligned
        ours, peer = track.race(case.engine(path), repeating(run))
        track.row(name, ours, peer, ours / peer)
