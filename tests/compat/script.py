"""A user's script, written against release 0.1.

It changes only with an upgrade step in the changelog. It writes to the current folder.
"""

import copy
import json
import subprocess
import sysconfig
from pathlib import Path

import numpy as np

import relaxjit

MODEL = Path(__file__).parent / "data/model.py"
x = np.array([[1, 2], [3, 4]], np.float32)
w = np.array([2, 3], np.float32)
EXPECTED = [[7, 22], [15, 40]]


def command(*words):
    program = Path(sysconfig.get_path("scripts"), "relaxjit")
    return subprocess.run([program, *words], check=True, capture_output=True, text=True).stdout


model = relaxjit.compile(
    MODEL, target="cpu", threads=1, bounds={"n": 4}, config={"relaxjit.packing": "thorough"}
)
assert list(model.functions) == ["main"]
assert (list(model["main"].inputs), list(model["main"].weights)) == (["x"], ["w"])
assert model(x, w).tolist() == EXPECTED
model.bind({"w": w})
assert copy.copy(model)["main"](x=x).tolist() == EXPECTED
assert "arena" in model.plan() and "define" in model.llvm_ir() and ".entry" in model.ptx()
assert relaxjit.compile(MODEL.read_text(), module="Module")(x, w).tolist() == EXPECTED
assert tuple(relaxjit.Shape((1, 2))) == (1, 2)
try:
    model(x.astype(np.float64))
except ValueError:
    pass
else:
    raise AssertionError("a wrong dtype is a ValueError")

relaxjit.export(model, "exported", function="main")
np.savez("inputs.npz", x=x)
files = ["--inputs", "inputs.npz", "--weights", "exported/weights.safetensors"]
command("build", "exported/model.py", "--output", "libmodel.so", "--prefix", "model_")
for source in (["./libmodel.so"], [MODEL, "--check-bounds", "--bound", "n=4", "--target", "cpu"]):
    command("run", *source, *files, "--function", "main", "--threads", "1", "--output", "y.npz")
    assert np.load("y.npz")["out0"].tolist() == EXPECTED

stored = relaxjit.compile(MODEL.parent / "exported/model.py")
stored.bind(MODEL.parent / "exported/weights.safetensors")
assert stored(x).tolist() == EXPECTED

command("lower", MODEL, "--passes", "CallTIRRewrite", "--output", "lowered.py")
command("print", "lowered.py", "--module", "Module", "--output", "printed.py")
assert command("diff", "lowered.py", "printed.py") == ""
assert "sm_90" in command("emit", MODEL, "--target", "cuda", "--arch", "sm_90", "--format", "ptx")

plan = json.loads(command("plan", MODEL, "--json", "--memory-limit", "1000000"))
assert set(plan) >= {
    *("arena_bytes", "lower_bound_bytes", "tvm_bytes", "no_reuse_bytes", "weight_bytes"),
    *("peak", "functions"),
}
assert set(plan["functions"][0]["buffers"][0]) >= {
    *("name", "kind", "bytes", "offset", "first", "last", "kernel", "why", "annex", "or"),
}

times = json.loads(
    command("bench", MODEL, "--random-inputs", "--dim", "n=3", "--profile", "--json")
)
assert set(times) >= {
    *("compile_ms", "bind_ms", "first_call_ms", "median_us", "min_us", "p99_us"),
    *("peak_gflop_per_s", "peak_gb_per_s", "kernels"),
}
assert set(times["kernels"][0]) >= {
    *("name", "calls_per_run", "us_per_run", "share", "gflop_per_s", "gb_per_s", "peak_share"),
}
print("passed")
