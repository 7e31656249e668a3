"""Choosing a GPU, on the stand-in."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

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
