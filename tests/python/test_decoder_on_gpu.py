"""A language model on the stand-in, which fails a call that has a race or a stray access."""

import copy
import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from tiny_models import DECODER, assert_close, padded, save_decoder, tokens

from relaxjit.transformers import ModelForCausalLM

STAND_IN = Path(__file__).parents[2] / "build/tests/libcudart.so"

pytestmark = pytest.mark.skipif(not STAND_IN.exists(), reason="./dev test builds the stand-in")


class Counters(ctypes.Structure):
    _fields_ = (
        ("launches", ctypes.c_long),
        ("others", ctypes.c_long * 17),
    )


@pytest.fixture(scope="module")
def stand_in():
    library = ctypes.CDLL(str(STAND_IN))
    library.standin_calls.restype = library.standin_kernels_run.restype = ctypes.c_long
    library.standin_get_counters.restype = Counters
    return library


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    reference = save_decoder("llama", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RELAXJIT_CUDART", str(STAND_IN))
        yield ModelForCausalLM.from_pretrained(folder, max_length=320, target="cuda"), reference


@pytest.fixture(scope="module")
def ptx(llama):
    return llama[0].compiled["decoder"].ptx()


def test_it_gives_the_logits_and_the_text_of_transformers(llama):
    model, reference = llama
    ids = tokens(1, 70)
    start = model(ids[:, :67])
    assert_close(start.logits, reference(ids).logits[:, :67])
    assert_close(
        model(ids[:, 67:], cache=copy.copy(start.cache)).logits, reference(ids).logits[:, 67:]
    )
    texts = [each.generate(**padded(2, 6), max_new_tokens=4, num_beams=2) for each in llama]
    assert torch.equal(*texts)


def test_a_step_is_one_graph_whose_nodes_stay_as_they_are(llama, ptx, stand_in):
    model, reference = llama
    ids = tokens(1, 36)
    cache, expected = model(ids[:, :29]).cache, reference(ids).logits
    model(ids[:, 29:30], cache=cache)
    for position in range(30, 36):  # into a second tile of keys
        stand_in.standin_clear_counts()
        assert_close(model(ids[:, [position]], cache=cache).logits, expected[:, [position]])
        calls = {
            "cudaGraphLaunch": 1,
            "cudaStreamSynchronize": 3,  # for the inputs, the graph and the logits
            "cudaGraphInstantiate": 0,
            "cudaGraphExecKernelNodeSetParams": 0,
            "cudaGraphNodeSetEnabled": 0,
            "cudaLaunchKernelExC": 0,
            "cudaMalloc": 0,
        }
        assert {name: stand_in.standin_calls(name.encode()) for name in calls} == calls

    layers = DECODER["num_hidden_layers"]
    names = re.findall(r"\.entry (\w+)", ptx)
    launches = [stand_in.standin_get_counters(name.encode()).launches for name in names]
    assert sum(launches) == stand_in.standin_kernels_run()
    assert sum(count for count in launches if count >= layers) == 7 * layers
    assert sum(count for count in launches if count < layers) <= 9


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not on the PATH")
def test_no_kernel_spills(ptx, tmp_path):
    (tmp_path / "decoder.ptx").write_text(ptx)
    command = ["ptxas", "-v", "-arch", "sm_90", "decoder.ptx"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert re.findall(r"(\d+) bytes spill stores", said) == ["0"] * ptx.count(".entry ")
