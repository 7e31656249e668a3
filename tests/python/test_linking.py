"""Several models as one module."""

import json
import pickle

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose
from onnx import helper, numpy_helper

import relaxjit

PIPELINE = """
@R.function
def main(x: R.Tensor(("n", 16), "float32")):
    n = T.int64()
    hidden = R.call_pure_packed("encoder", x, ty_args=R.Tensor((n, 24), "float32"))
    return R.call_pure_packed("head", R.tanh(hidden), ty_args=R.Tensor((n, 40), "float32"))
"""
RANDOM = np.random.default_rng(0)
X, HEAD = (RANDOM.standard_normal(shape, np.float32) for shape in ((5, 16), (24, 40)))


@pytest.fixture
def head(tmp_path):
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["y"]),
        helper.make_node("Gather", ["y", "rows"], ["z"], name="/head/Gather"),
    ]
    x, y = (helper.make_tensor_value_info(n, 1, ["n", k]) for n, k in (("x", 24), ("y", 40)))
    weights = [numpy_helper.from_array(HEAD, "w")]
    rows = helper.make_tensor_value_info("rows", onnx.TensorProto.INT64, [1])
    z = helper.make_tensor_value_info("z", 1, [1, 40])
    for name, graph in {
        "head": helper.make_graph(nodes[:1], "head", [x], [y], weights),
        "picker": helper.make_graph(nodes, "picker", [x, rows], [z], weights),
    }.items():
        onnx.save(helper.make_model(graph), tmp_path / f"{name}.onnx")
    return tmp_path / "head.onnx"


def test_a_pipeline_of_pytorch_and_onnx(head):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(16, 24), torch.nn.GELU()).eval()
    rows = ({0: torch.export.Dim("rows")},)
    encoder = relaxjit.from_torch(network, torch.tensor(X), dynamic_shapes=rows, threads=1)
    hidden = network(torch.tensor(X)).detach().numpy()

    linked = relaxjit.link(PIPELINE, {"encoder": encoder, "head": head}, threads=1)
    assert sorted(linked.functions) == ["encoder", "head", "main"]
    assert [name.split(".")[0] for name in linked["main"].weights] == ["encoder", "encoder", "head"]
    for module in linked, pickle.loads(pickle.dumps(linked)):
        assert_allclose(module["encoder"](X), hidden, atol=1e-5)
        assert_allclose(module["head"](hidden), hidden @ HEAD, atol=1e-5)
        assert_allclose(module(X), np.tanh(hidden) @ HEAD, atol=1e-5)


def test_an_error_names_the_node_in_its_own_file(head):
    linked = relaxjit.link({"head": head, "picker": head.with_stem("picker")})
    with pytest.raises(ValueError, match=r"picker\.onnx: node /head/Gather"):
        linked["picker"](np.zeros((2, 24), np.float32), np.array([9]))
    assert json.loads(linked.explain("json"))
    assert "picker" in linked.plan("html")


def test_a_clash_is_refused(head):
    with pytest.raises(ValueError, match="both have a function named main"):
        relaxjit.link(PIPELINE, head)
