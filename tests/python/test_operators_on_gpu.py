"""The families whose algorithms differ on a GPU, on the stand-in, which also looks for races."""

import pytest
import test_onnx_operators
import test_torch_operators
from test_gpus import STAND_IN

pytestmark = [
    pytest.mark.skipif(not STAND_IN.exists(), reason="./dev test builds the stand-in"),
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning"),
]


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setenv("RELAXJIT_CUDART", str(STAND_IN))
    monkeypatch.setenv("TEST_TARGET", "cuda")


@pytest.mark.parametrize("name", ["ordering", "indexing"])
def test_pytorchs(name):
    test_torch_operators.test_family(name, "cuda")


@pytest.mark.parametrize("name", ["indexing", "images_and_signals"])
def test_onnxs(name):
    getattr(test_onnx_operators, f"test_{name}")()
