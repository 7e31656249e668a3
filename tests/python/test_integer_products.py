"""Products of small integers are exact with each CPU's dot instructions."""

import os
import subprocess
import sys

import numpy as np
import pytest

import relaxjit

# Each plan runs here, where plain arithmetic stands in for an instruction that this CPU lacks.
CPUS = {
    "x86-64-v3": ("x86_64", "vpmaddwd", "vpmaddubsw"),
    "alderlake": ("x86_64", "vpdpbusd", "vpdpbusd"),
    "znver4": ("x86_64", "vpdpbusd", "vpdpbusd"),
    "neoverse-v1": ("aarch64", "sdot", "sdot"),
    "cortex-a53": ("aarch64", "smull", "smull"),
}


def script(inputs, weights, result, symbolic=""):
    """The parameter named `symbolic` has any number of rows."""
    parameters = ", ".join(
        f"{name}: R.Tensor({('n', *a.shape[1:]) if name == symbolic else a.shape}, "
        f"'{'bfloat16' if a.dtype == np.uint16 else a.dtype}')"
        for name, a in (inputs | weights).items()
    )
    return f"""
@I.ir_module
class Module:
    @R.function
    def main({parameters}):
        R.func_attr({{"num_input": {len(inputs)}}})
        y = {result}
        return y
"""


@pytest.fixture
def command(tmp_path):
    def run(text, *words, cpu=None):
        (tmp_path / "model.py").write_text(text)
        flags = ["--cpu", cpu, "--triple", f"{CPUS[cpu][0]}-linux-gnu"] if cpu else []
        line = [sys.executable, "-m", "relaxjit", *words, os.fspath(tmp_path / "model.py"), *flags]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout

    return run


def run(text, inputs, weights, **options):
    module = relaxjit.compile(text, threads=1, **options)
    module.bind(list(weights.values()))
    return module(*inputs.values())


def extremes(rng, dtype, shape):
    """Whole rows and columns are at each end, which is where vpmaddubsw would saturate."""
    limits = np.iinfo(dtype)
    array = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    array[:, 0], array[:, 1], array[0], array[1] = limits.min, limits.max, limits.min, limits.max
    return array


def centred(name):
    return f"R.subtract(R.astype({name}, 'int16'), R.astype({name}_zero, 'int16'))"


def matrices(left, right, depth):
    rng = np.random.default_rng(0)
    inputs = {"x": extremes(rng, left, (13, depth)), "x_zero": np.array(np.iinfo(left).max, left)}
    weights = {"w": extremes(rng, right, (depth, 37)), "w_zero": extremes(rng, right, (3, 37))[2]}
    exact = (inputs["x"].astype(int) - inputs["x_zero"]) @ (
        weights["w"].astype(int) - weights["w_zero"]
    )
    return inputs, weights, exact


@pytest.mark.parametrize(
    ("cpu", "left", "right", "depth"),
    [(cpu, "uint8", "int8", 64) for cpu in CPUS]
    + [(cpu, "int8", "uint8", 131) for cpu in ("x86-64-v3", "alderlake")],
)
def test_zero_points_on_both_sides(command, cpu, left, right, depth):
    inputs, weights, exact = matrices(left, right, depth)
    text = script(inputs, weights, f"R.matmul({centred('x')}, {centred('w')}, out_dtype='int32')")
    assert CPUS[cpu][1] in command(text, "emit", "--format", "asm", cpu=cpu)
    planned = command(text, "emit", "--format", "tir", cpu=cpu)
    np.testing.assert_array_equal(run(planned, inputs, weights), exact)


@pytest.mark.parametrize("right", ["int8", "uint8"])
def test_weights_of_seven_bits_take_a_shorter_way(command, right):
    """Weights that span 129 codes are the widest for which vpmaddubsw cannot saturate."""
    rng, least = np.random.default_rng(0), -64 if right == "int8" else 100
    inputs = {"x": extremes(rng, "uint8", (23, 70)), "x_zero": np.array(200, "uint8")}
    weights = {"w": np.zeros((70, 261), right), "w_zero": extremes(rng, right, (3, 261))[2]}
    call = f"R.matmul({centred('x')}, {centred('w')}, out_dtype='int32')"
    text = script(inputs, weights, call, "x")
    assert "vpmaddubsw" in command(text, "emit", "--format", "asm", cpu="x86-64-v3")
    module = relaxjit.compile(command(text, "emit", "--format", "tir", cpu="x86-64-v3"), threads=1)
    for span in (0, 128, 129, 155):
        w = least + rng.integers(0, span, weights["w"].shape, endpoint=True)
        w[:, 0], w[:, 1] = least, least + span
        module.bind([w.astype(right), weights["w_zero"]])
        for rows in (1, 5, 23):
            x = inputs["x"][:rows]
            exact = (x.astype(int) - 200) @ (w - weights["w_zero"])
            np.testing.assert_array_equal(module(x, inputs["x_zero"]), exact)


@pytest.mark.parametrize("is_bound", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_bare_integers_wrap_as_written(dtype, is_bound):
    rng = np.random.default_rng(0)
    inputs, weights = {"x": extremes(rng, dtype, (9, 70))}, {"w": extremes(rng, dtype, (70, 20))}
    text = script(inputs, weights, "R.matmul(x, w, out_dtype='int32')", "x")
    module = relaxjit.compile(text.replace('input": 1', f'input": {2 - is_bound}'), threads=1)
    if is_bound:
        module.bind(weights)
    for x in (inputs["x"], inputs["x"][:1], inputs["x"][:0]):
        got = module(x) if is_bound else module(x, weights["w"])
        np.testing.assert_array_equal(got, x.astype(np.int32) @ weights["w"].astype(np.int32))


def convolved(x, w, groups):
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1))), (3, 3), (2, 3)
    )[:, :, ::2]
    parts = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("ncyxij,fcij->nfyx", *part) for part in parts], 1)


@pytest.mark.parametrize(
    ("cpu", "groups", "is_dequantised"),
    [("x86-64-v3", 2, False), ("alderlake", 1, True), ("neoverse-v1", 1, False)],
)
def test_convolutions_pad_with_the_zero_point(command, cpu, groups, is_dequantised):
    rng = np.random.default_rng(0)
    inputs = {"x": extremes(rng, "uint8", (2, 9 * groups, 3, 4)), "x_zero": np.array(200, "uint8")}
    weights = {"w": extremes(rng, "int8", (32, 9, 3, 3))}
    weights["w_zero"] = rng.integers(-128, 128, (32, 1, 1, 1), "int8")
    x, w, dtype, scale = centred("x"), centred("w"), "int32", 1
    if is_dequantised:
        x, w = (f"R.multiply(R.astype({t}, 'float32'), R.const(0.5, 'float32'))" for t in (x, w))
        dtype, scale = "float32", 0.25
    window = f"strides=[2, 1], padding=1, groups={groups}, out_dtype='{dtype}'"
    text = script(inputs, weights, f"R.nn.conv2d({x}, {w}, {window})")
    assert f"instruction: {CPUS[cpu][1]}" in command(text, "explain", cpu=cpu)
    exact = convolved(
        inputs["x"].astype(int) - 200, weights["w"].astype(int) - weights["w_zero"], groups
    )
    planned = command(text, "emit", "--format", "tir", cpu=cpu)
    for form in (text, planned):
        np.testing.assert_array_equal(run(form, inputs, weights), exact * scale)


def blocks(bits):
    rng = np.random.default_rng(0)
    x = rng.integers(-127, 128, (11, 64)).astype(np.float32)
    x[:, ::32], x[0], x[1] = 127, 127, -127
    codes = extremes(rng, "uint8", (40, 8 * bits)).reshape(40, 2, -1)
    weight = relaxjit.QuantizedWeight(codes, np.full((40, 2), 0.5, np.float16), bits, (40, 64))
    return {"x": x}, {"w": codes, "s": weight.scales}, x @ weight.dequantize().T


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("bits", [4, 8])
def test_blocks(command, cpu, bits):
    inputs, weights, exact = blocks(bits)
    text = script(
        inputs, weights, f"R.nn.quantized_linear(x, w, s, bits={bits}, quantize_data=True)"
    )
    assembly = command(text, "emit", "--format", "asm", cpu=cpu)
    assert CPUS[cpu][2 if bits == 4 else 1] in assembly
    assert bits == 4 or "vpmaddubsw" not in assembly
    planned = command(text, "emit", "--format", "tir", cpu=cpu)
    np.testing.assert_array_equal(run(planned, inputs, weights), exact)


def test_inputs_are_rounded_only_with_leave():
    inputs, weights, exact = blocks(4)
    inputs["x"][2:, 1:32] -= np.sign(inputs["x"][2:, 1:32]) / 4
    text = script(inputs, weights, "R.nn.quantized_linear(x, w, s)")
    matrix = relaxjit.QuantizedWeight(*weights.values(), 4, (40, 64)).dequantize()
    np.testing.assert_array_equal(run(text, inputs, weights), inputs["x"] @ matrix.T)
    rounded = run(text, inputs, weights, config={"relaxjit.quantize_data": True})
    np.testing.assert_array_equal(rounded, exact)


def test_what_is_not_finite_spoils_just_its_row():
    inputs, weights, exact = blocks(4)
    inputs["x"][3, 5], inputs["x"][4, 40], inputs["x"][5] = np.nan, -np.inf, 1e-44
    text = script(inputs, weights, "R.nn.quantized_linear(x, w, s, quantize_data=True)")
    got = run(text, inputs, weights)
    assert not np.isfinite(got[3:5]).any()
    assert np.abs(got[5]).max() < 1e-35
    np.testing.assert_array_equal(got[6:], exact[6:])


def test_products_share_their_rounded_input(command):
    inputs, weights, _ = blocks(4)
    weights["v"] = weights["w"]
    calls = (f"R.nn.quantized_linear(x, {w}, s, quantize_data=True)" for w in "wv")
    plans = command(script(inputs, weights, f"R.add({', '.join(calls)})"), "explain")
    assert plans.count("\npack_words") == plans.count("\npack_words: 1 call") == 1


@pytest.mark.parametrize(
    ("cpu", "instruction"), [("znver4", "vdpbf16ps"), ("neoverse-v1", "bfdot")]
)
def test_bfloat16(command, cpu, instruction):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-99, 99, shape).astype(np.float32) for shape in ((7, 33), (33, 40)))
    text = script(
        {"x": x.astype(np.uint16)},
        {"w": w.astype(np.uint16)},
        "R.matmul(x, w, out_dtype='float32')",
    )
    assert instruction in command(text, "emit", "--format", "asm", cpu=cpu)
    planned = command(text, "emit", "--format", "tir", cpu=cpu)
    got = run(planned, {"x": torch.tensor(x).bfloat16()}, {"w": torch.tensor(w).bfloat16()})
    np.testing.assert_array_equal(got, x @ w)
