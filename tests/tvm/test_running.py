"""Each operator gives what TVM's own build for the CPU gives, as it is, as TVM legalises it, and
as TVM then fuses it."""

import ml_dtypes
import numpy as np
import pytest
import tvm
from cases import fuse, legalize
from operators import COMPILABLE
from tvm import relax

# The largest difference over the largest expected magnitude. For the 16-bit types, that is two
# steps: TVM may round after every operation, or keep float32 between them.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2**-9, "bfloat16": 2**-6}


def flatten(result):
    if isinstance(result, tvm.runtime.Tensor):
        return [result.numpy()]
    return [array for field in result for array in flatten(field)]


def run_in_tvm(module, arrays):
    target = tvm.target.Target({"kind": "llvm", "opt-level": 0})  # which halves the time
    machine = relax.VirtualMachine(tvm.compile(module, target), tvm.cpu())
    return flatten(machine["main"](*map(tvm.runtime.tensor, arrays.values())))


def load_results(path):
    """An .npz has no name for bfloat16, which comes back as two opaque bytes."""
    with np.load(path) as file:
        arrays = [file[f"out{i}"] for i in range(len(file))]
    return [x.view(ml_dtypes.bfloat16) if x.dtype == "V2" else x for x in arrays]


def assert_close(actual, expected, label):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(actual, expected, label)
        return
    wide = expected.astype("float64")
    allowed = TOLERANCES[expected.dtype.name] * np.abs(wide[np.isfinite(wide)]).max(initial=0)
    np.testing.assert_allclose(actual.astype("float64"), wide, 0, allowed, err_msg=label)


@pytest.mark.parametrize("case", COMPILABLE, ids=lambda case: case.name)
def test_agrees_with_tvm(case, relaxjit, save, tmp_path):
    legal, arrays = legalize(case.module()), case.arrays()
    inputs, outputs = tmp_path / "in.npz", tmp_path / "out.npz"
    np.savez(inputs, **arrays)
    expected = run_in_tvm(legal, arrays)
    forms = {"operators": case.module(), "legal": legal}
    if len(legal.functions) > 2:  # one kernel has nothing to fuse with
        forms["fused"] = fuse(legal)
    for form, module in forms.items():
        relaxjit("run", save(module, form), "--inputs", inputs, "--output", outputs)
        actual = load_results(outputs)
        for i, pair in enumerate(zip(actual, expected, strict=True)):
            assert_close(*pair, f"out{i} of {form}.py")
