"""A network as PyTorch, ONNX Runtime and OpenVINO run it."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import onnxruntime
import openvino
import torch
from models import Model
from track import THREADS, Case, Track, require_close

ONNX_RUNTIME = f"ONNX Runtime {onnxruntime.__version__}"
OPENVINO = f"OpenVINO {openvino.__version__.partition('-')[0]}"
VERSIONS = f"{ONNX_RUNTIME}, {OPENVINO}, PyTorch {torch.__version__}"


class Network:
    """A model with seeded weights and inputs. PyTorch's results are the reference."""

    def __init__(self, model: Model) -> None:
        torch.set_grad_enabled(False)
        torch.set_num_threads(THREADS)
        torch.manual_seed(0)
        self.model, self.net = model, model.build().eval()
        self.inputs = {name: torch.rand(shape) * 2 - 1 for name, shape in model.inputs.items()}
        if model.tokens:
            self.inputs["ids"] = torch.randint(model.tokens, model.inputs["ids"])
        self.arrays = {name: tensor.numpy() for name, tensor in self.inputs.items()}
        result = self.run_eagerly()
        self.expected = [r.numpy() for r in (result if isinstance(result, tuple) else [result])]

    def run_eagerly(self) -> Any:
        return self.net(*self.inputs.values())

    def case(self, track: Track, name: str) -> Case:
        weights = {key: weight.numpy() for key, weight in self.net.named_parameters()}
        return track.case(name, self.arrays | weights, self.expected)

    def to_onnx(self) -> bytes:
        graph, args = io.BytesIO(), tuple(self.inputs.values())
        torch.onnx.export(self.net, args, graph, input_names=list(self.inputs), dynamo=False)
        return graph.getvalue()

    def check(self, session: Any) -> None:
        require_close("ONNX Runtime", session.run(None, self.arrays), self.expected)

    def in_openvino(self, graph: bytes) -> Callable[[], Any]:
        """A call that copies no tensor. Left to itself, OpenVINO would compute in bfloat16 where
        the CPU has that, and leave a core's second thread idle."""
        core = openvino.Core()
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": THREADS,
            "ENABLE_HYPER_THREADING": True,
        }
        request = core.compile_model(core.read_model(graph), "CPU", config).create_infer_request()

        def call() -> Any:
            return request.infer(self.arrays, share_inputs=True, share_outputs=True)

        require_close("OpenVINO", call().to_tuple(), self.expected)
        return call
