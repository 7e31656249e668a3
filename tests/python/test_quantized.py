"""Block-quantised weights: the conversion, and the operators that read them."""

import numpy as np
import pytest

import relaxjit


def tensor(array, rows=None):
    return f'R.Tensor({(rows, *array.shape[1:]) if rows else array.shape}, dtype="{array.dtype}")'


def compile_call(call, x, weights, **options):
    """`x` is the input, with any number of rows."""
    parameters = "".join(f", {name}: {tensor(array)}" for name, array in weights.items())
    module = relaxjit.compile(
        f"""
@I.ir_module
class Module:
    @R.function
    def main(x: {tensor(x, "n")}{parameters}):
        R.func_attr({{"num_input": 1}})
        y = {call}
        return y
""",
        threads=1,
        **options,
    )
    module.bind(weights)
    return module


def rounded_to_nearest(matrix, bits):
    """With the scale that puts each block's peak on the last code."""
    blocks = matrix.reshape(-1, 32)
    peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(1)[:, None], 1)
    scales = peaks / (-8 if bits == 4 else 127)
    codes = np.clip(np.rint(blocks / scales), -(1 << (bits - 1)), (1 << (bits - 1)) - 1)
    return (codes * scales.astype(np.float16)).reshape(matrix.shape)


@pytest.mark.parametrize("bits", [4, 8])
def test_the_search_beats_rounding_to_nearest(bits):
    matrix = np.random.default_rng(0).standard_t(5, (300, 256)).astype(np.float32)
    weight = relaxjit.quantize(matrix, f"int{bits}")
    assert (weight.codes.nbytes + weight.scales.nbytes) * 8 == matrix.size * (bits + 0.5)
    ours, plain = (
        np.square(each - matrix).sum()
        for each in (weight.dequantize(), rounded_to_nearest(matrix, bits))
    )
    assert ours < 0.93 * plain


@pytest.mark.parametrize("size", [0.0, 1e-30, 1e-6, 1.0, 1e6, 1e37])
def test_any_magnitude_keeps_its_precision(size):
    matrix = (np.random.default_rng(0).uniform(-1, 1, (5, 40)) * size).astype(np.float32)
    assert np.abs(relaxjit.quantize(matrix, "int8").dequantize() - matrix).max() <= size / 200


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.array([[1.0, np.nan]]), {}, "infinity or a NaN"),
        (np.array([[1.0, -np.inf]]), {}, "infinity or a NaN"),
        (np.ones(4), {}, "a matrix of floats"),
        (np.ones((4, 4), int), {}, "a matrix of floats"),
        (np.ones((4, 4)), {"weights": "int3"}, "'int4' or 'int8'"),
        (np.ones((4, 4)), {"block": 24}, "multiple of 16"),
    ],
)
def test_what_cannot_be_quantised_is_refused(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        relaxjit.quantize(matrix, **options)


@pytest.mark.parametrize(("bits", "block", "length"), [(4, 32, 96), (8, 32, 70), (4, 128, 200)])
def test_rows_are_looked_up(bits, block, length):
    rng = np.random.default_rng(0)
    weight = relaxjit.quantize(rng.normal(size=(50, length)), f"int{bits}", block=block)
    indices = rng.integers(0, 50, (2, 3))
    call = f"R.nn.quantized_embedding(x, w, s, bits={bits}, length={length})"
    lookup = compile_call(call, indices, {"w": weight.codes, "s": weight.scales})
    np.testing.assert_array_equal(lookup(indices), weight.dequantize()[indices])
    with pytest.raises(Exception, match="out of range"):
        lookup(indices + 50)


@pytest.mark.parametrize("quantize_data", [False, True])
@pytest.mark.parametrize(
    ("bits", "block", "length", "zero_points"),
    [
        (4, 32, 96, None),
        (8, 32, 70, None),
        (4, 128, 256, "uint8"),
        (8, 16, 48, "uint8"),
        (4, 16, 40, "float32"),
        (2, 64, 64, None),
    ],
)
def test_products_are_exact_where_floats_are(bits, block, length, zero_points, quantize_data):
    """Each 16 activations are integers that reach 127, so that quantising them loses nothing."""
    rng = np.random.default_rng(0)
    columns, blocks = 43, -(-length // block)
    codes = rng.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8)
    codes[0], codes[1] = 0, 255
    weights = {"w": codes, "s": rng.choice([-0.5, 1.0], (columns, blocks)).astype(np.float16)}
    weights["b"] = rng.integers(-9, 9, columns).astype(np.float32)
    matrix = relaxjit.QuantizedWeight(codes, weights["s"], bits, (columns, length)).dequantize()
    if zero_points:
        weights["z"] = rng.integers(0, 1 << bits, (columns, blocks)).astype(zero_points)
        shift = ((1 << (bits - 1)) - weights["z"].astype(np.float32)) * weights["s"]
        matrix += shift.repeat(block, 1)[:, :length]
    x = rng.integers(-127, 128, (70, length)).astype(np.float32)
    x[:, ::16], x[0], x[1], x[2] = 127, 127, -127, 0
    call = (
        f"R.nn.quantized_linear(x, w, s, {'z' if zero_points else None}, b, bits={bits}, "
        f"quantize_data={quantize_data})"
    )
    linear = compile_call(call, x, weights)
    for rows in (0, 1, 2, 3, 5, 16, 17, 70):
        np.testing.assert_array_equal(linear(x[:rows]), x[:rows] @ matrix.T + weights["b"])


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("R.linear(x, w, b)", (24, 40)),
        ("R.add(R.matmul(x, w), b)", (40, 24)),
        ("R.add(R.matmul(x, R.permute_dims(R.astype(w, 'float32'))), b)", (24, 40)),
        ("R.add(R.matmul(x, R.permute_dims(w, (1, 0))), b)", (24, 40)),
        ("R.add(R.matmul(x, R.permute_dims(w, [-1, -2]), 'float32'), b)", (24, 40)),
        ("R.add(R.matmul(x, R.permute_dims(w, [0, 1])), b)", (40, 24)),
        ("R.add(R.einsum((x, w), 'ti,oi->to'), b)", (24, 40)),
        ("R.add(R.einsum((x, w), '...i,io->...o'), b)", (40, 24)),
    ],
)
def test_a_module_is_converted(call, shape):
    rng = np.random.default_rng(0)
    x, w, b = (rng.normal(size=size).astype(np.float32) for size in ((5, 40), shape, 24))
    module = compile_call(call, x, {"b": b, "w": w})
    small = relaxjit.quantize(module, "int4")
    assert small["main"].weights == ("b", "w", "w_scales")
    matrix = relaxjit.quantize(w if shape[0] == 24 else w.T, "int4").dequantize()
    rounding = np.abs(x).max() / 254 * np.abs(matrix).sum(1)
    assert (np.abs(small(x) - (x @ matrix.T + b)) < rounding).all()
    assert module["main"].weights == ("b", "w")


@pytest.mark.parametrize(
    ("mode", "indices", "rows"),
    [
        ("fast", [0, 49], [0, 49]),
        ("signed", [-50, -1, 3], [0, 49, 3]),
        ("clip", [-7, 50, 3], [0, 49, 3]),
        ("wrap", [-7, 50, 3], [43, 0, 3]),
    ],
)
def test_an_embedding_is_converted(mode, indices, rows):
    w, x = np.random.default_rng(0).normal(size=(50, 40)).astype(np.float16), np.int32(indices)
    small = relaxjit.quantize(compile_call(f"R.take(w, x, 0, '{mode}')", x, {"w": w}), "int4")
    expected = relaxjit.quantize(w, "int8").dequantize()[rows].astype(np.float16)
    np.testing.assert_array_equal(small(x), expected, strict=True)
    if mode in ("fast", "signed"):
        with pytest.raises(Exception, match="out of range"):
            small(x - 51)


def test_tied_weights_are_converted_once():
    w, x = np.random.default_rng(0).normal(size=(50, 64)).astype(np.float32), np.arange(5)
    call = "R.matmul(R.take(w, x, axis=0), R.permute_dims(w))"
    small = relaxjit.quantize(compile_call(call, x, {"w": w}))
    assert small["main"].weights == ("w", "w_scales")
    table = relaxjit.quantize(w, "int8").dequantize()
    rounding = np.abs(table).max() / 254 * np.abs(table).sum(1)
    assert (np.abs(small(x) - table[x] @ table.T) < rounding).all()


@pytest.mark.parametrize(
    "call",
    [
        "R.add(R.linear(x, w), R.sum(w))",
        "R.add(R.linear(x, w), R.matmul(x, w))",
        "R.matmul(w, R.permute_dims(x))",
        "R.einsum((x, w), 'ti,oi->ot')",
        "R.einsum((x, w), 'ti,oi->toi')",
        "R.einsum((x, w), 'ti,ii->t')",
        "R.take(w, R.astype(x, 'int64'), 1)",
        "R.take(w, R.astype(x, 'int64'), 0, 'nan')",
        "R.take(R.permute_dims(w), R.astype(x, 'int64'), 1)",
    ],
)
def test_a_weight_with_other_readers_is_not_converted(call):
    x = np.ones((1, 32), np.float32)
    with pytest.raises(ValueError, match="no weight of main"):
        relaxjit.quantize(compile_call(call, x, {"w": x.repeat(32, 0)}))


def test_a_pytorch_model_is_still_called_as_one():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(64, 48), torch.nn.Linear(48, 16, bias=False))
    x = torch.randn(2, 3, 64)
    small = relaxjit.quantize(relaxjit.from_torch(model.eval(), x, threads=1), "int8")
    assert sum(name.endswith("_scales") for name in small["main"].weights) == 2
    torch.testing.assert_close(small(x), model(x).detach(), rtol=0, atol=0.02)
