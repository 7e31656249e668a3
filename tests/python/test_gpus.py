"""Choosing a GPU and a stream, on the stand-in."""

import copy
import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import relaxjit
from relaxjit import _gpus, _native, _tensors

STAND_IN = Path(__file__).parents[2] / "build/tests/libcudart.so"

pytestmark = pytest.mark.skipif(not STAND_IN.exists(), reason="./dev test builds the stand-in")

ON_THE_SECOND = """
import copy, pickle, sys, numpy as np, relaxjit
module = relaxjit.compile(sys.argv[1], target="cuda:1")
for each in module, copy.copy(module), pickle.loads(pickle.dumps(module)):
    assert each["accumulate"](np.ones(2, "f"), np.ones(2, "f")).tolist() == [2, 2]
"""


def test_a_second_gpu_works_while_another_process_has_the_first(data):
    machine = {"RELAXJIT_CUDART": str(STAND_IN), "STANDIN_DEVICES": "2", "STANDIN_TAKEN": "1"}
    command = [sys.executable, "-c", ON_THE_SECOND, data / "updates.py"]
    subprocess.run(command, env=os.environ | machine, check=True)


class OnGpu(_tensors.NativeTensor):
    """In the place of PyTorch's tensor, which cannot live on the stand-in."""

    def clone(self):
        return self


@pytest.fixture
def enqueuing(monkeypatch):
    """A module whose calls go to the default stream, and a way to get tensors there."""
    monkeypatch.setenv("RELAXJIT_CUDART", str(STAND_IN))
    monkeypatch.setattr(_gpus, "stream_for", lambda _: 1)
    monkeypatch.setattr(_tensors.NativeTensor, "take", lambda self, _: OnGpu(**vars(self)))
    return relaxjit.compile(Path(__file__).parents[1] / "cuda/data/calls.py", target="cuda")


def to_gpu(module, array):
    pair = _tensors.TENSOR, _tensors.lend(array)[0]
    return OnGpu(*_native.copy_in(module._instance.handle, pair)[1])


def test_a_call_on_a_stream_does_not_wait(enqueuing):
    kernels_run = ctypes.CDLL(str(STAND_IN)).standin_kernels_run
    x, before = to_gpu(enqueuing, np.ones(2, "f")), kernels_run()
    for _ in range(3):
        x = enqueuing["doubled"](x)
    assert kernels_run() == before
    enqueuing.wait()
    assert kernels_run() == before + 3
    back = _tensors.to_host(enqueuing._instance.handle, x.capsule)
    assert _tensors.HostTensor.over(back).bits.view("f").tolist() == [8, 8]


def test_its_fault_is_raised_at_the_wait_or_told_at_the_end(enqueuing):
    twin = copy.copy(enqueuing)
    ids = to_gpu(enqueuing, np.array([0, 3], np.int32))
    twin["look_up"](ids)
    with pytest.raises(ValueError, match=r"an earlier call: .* an index of"):
        twin.wait()
    twin["look_up"](ids)
    with pytest.warns(RuntimeWarning, match="an index of"):
        del twin
