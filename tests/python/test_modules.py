import copy
import json
import resource

import numpy as np
import pytest
import torch

import relaxjit

X, WEIGHT, BIAS = np.array([[1, 2], [3, 4], [5, 6]], np.float32)
EXPECTED = [8, 14]


@pytest.fixture
def weighted(data):
    return relaxjit.compile((data / "weighted.py").read_text(), threads=1)


@pytest.mark.parametrize(
    "weights",
    [
        [WEIGHT, (BIAS,)],
        [torch.frombuffer(bytearray(b"." + WEIGHT.tobytes()), dtype=torch.float, offset=1), [BIAS]],
        [np.repeat(WEIGHT, 2)[::2], [np.repeat(BIAS, 2)[::2]]],
        {"p_layer_weight": WEIGHT, "layer.weight": X, "packed.0": BIAS},
        {"Layer.weight": WEIGHT, "packed.0": BIAS, "unused": X},
    ],
)
def test_binding(weighted, weights):
    weighted.bind(weights)
    assert weighted(X).tolist() == copy.copy(weighted)(X).tolist() == EXPECTED


def test_weights_with_a_call(weighted):
    assert (weighted.functions, weighted["main"].weights) == (
        ("main",),
        ("p_layer_weight", "packed"),
    )
    assert weighted(X, WEIGHT, [BIAS]).tolist() == EXPECTED
    with pytest.raises(ValueError, match="p_layer_weight is not bound"):
        weighted(X)


def test_a_failed_binding_leaves_the_earlier_one(weighted, tmp_path):
    weighted.bind([WEIGHT, [BIAS]])
    with pytest.raises(ValueError, match=r"no weight is given for packed\.0"):
        weighted.bind({"layer.weight": X})
    with pytest.raises(ValueError, match=r"could be 'layer\.weight' or 'layer/weight'"):
        weighted.bind({"layer.weight": X, "layer/weight": X})
    with pytest.raises(ValueError, match="has 2 weights, but 1"):
        weighted.bind([X])
    with pytest.raises(OSError, match=r"none\.npz"):
        weighted.bind(tmp_path / "none.npz")
    assert weighted(X).tolist() == EXPECTED


def test_what_is_exported_runs_in_the_command_and_here(weighted, run, tmp_path):
    weighted.bind([WEIGHT, [BIAS]])
    relaxjit.export(weighted, tmp_path / "a")
    np.savez(tmp_path / "in.npz", x=X)
    files = "--weights", "a/weights.safetensors", "--inputs", "in.npz", "--output", "out.npz"
    run("relaxjit", "run", "a/model.py", *files)
    assert np.load(tmp_path / "out.npz")["out0"].tolist() == EXPECTED

    again = relaxjit.compile(str(tmp_path / "a/model.py"), threads=1)
    again.bind(tmp_path / "a/weights.safetensors")
    assert again(X).tolist() == EXPECTED


def test_refusals(data):
    text = (data / "weighted.py").read_text()
    with pytest.raises(ValueError, match=r"<string>:\d+:\d+: error: typo is not defined"):
        relaxjit.compile(text.replace("packed[0]", "typo"))
    with pytest.raises(OSError, match=r"none\.py"):
        relaxjit.compile("none.py")
    with pytest.raises(TypeError, match="not int"):
        relaxjit.compile(7)
    with pytest.raises(ValueError, match="cpu or cuda, not 'tpu'"):
        relaxjit.compile(text, target="tpu")
    with pytest.raises(ValueError, match="no option is named 'fast'"):
        relaxjit.compile(text, config={"fast": True})
    with pytest.raises(ValueError, match="threads is at least 1"):
        relaxjit.compile(text, threads=-1)


def test_one_of_several_modules_is_chosen(data, tmp_path):
    text = "@I.ir_module\nclass Other: pass\n" + (data / "weighted.py").read_text()
    (tmp_path / "two.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
    for source in (text, tmp_path / "two.py"):
        with pytest.raises(ValueError, match="several modules: Other, Module"):
            relaxjit.compile(source)
        chosen = relaxjit.compile(source, module="Module", threads=1)
        assert chosen(X, WEIGHT, [BIAS]).tolist() == EXPECTED


def test_a_failed_export_leaves_the_earlier_one(weighted, tmp_path):
    weighted.bind([WEIGHT, [BIAS]])
    relaxjit.export(weighted, tmp_path)
    earlier = {path: path.read_bytes() for path in tmp_path.iterdir()}
    weighted.bind([X, [X]])
    room = len(earlier[tmp_path / "weights.safetensors"])  # so only the module does not fit
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            relaxjit.export(weighted, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == earlier


def test_the_reader_warns(data):
    text = (
        (data / "weighted.py").read_text().replace("\n    ):", '\n    ) -> R.Tensor((3,), "int8"):')
    )
    with pytest.warns(UserWarning, match="warning"):
        relaxjit.compile(text, threads=1)


def test_showing_the_code(weighted):
    assert "arena" in weighted.plan()
    assert json.loads(weighted.plan("json"))["functions"][0]["name"] == "main"
    kernels = json.loads(weighted.explain("json"))["kernels"]
    assert kernels and all(f"{kernel['name']}: " in weighted.explain() for kernel in kernels)
    assert weighted._repr_html_().startswith('<iframe srcdoc="&lt;!')
    assert "define " in weighted.llvm_ir()
    assert ".entry" in weighted.ptx()


def test_the_command_is_installed(run):
    assert relaxjit.__version__ in run("relaxjit", "--version")
    assert run("python", "-m", "relaxjit", "--version") == run("relaxjit", "--version")


def test_importing_is_light(run):
    code = "import sys, relaxjit; print({'torch', 'tvm', 'onnx'} & sys.modules.keys())"
    assert run("python", "-c", code) == "set()\n"
