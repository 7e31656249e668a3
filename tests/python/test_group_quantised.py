"""Weights as MLC-LLM has them: 4-bit codes in words, a packed tuple and a symbolic vocabulary."""

import functools
import json

import numpy as np
import pytest
from tvm import relax, te, tirx
from tvm.contrib import tvmjs
from tvm.relax.frontend import nn

import relaxjit

WIDTH, GROUP, ZERO = 64, 32, 7


class Table(nn.Module):
    def __init__(self, dtype):
        self.q_weight = nn.Parameter(("vocab_size", WIDTH // 8), "uint32")
        self.q_scale = nn.Parameter(("vocab_size", WIDTH // GROUP), dtype)

    def values(self):
        def dequantize(words, scales):
            def element(i, j):
                code = (words[i, j // 8] >> (j % 8 * 4).astype("uint32")) & tirx.const(15, "uint32")
                steps = code.astype(scales.dtype) - tirx.const(ZERO, scales.dtype)
                return steps * scales[i, j // GROUP]

            return te.compute((words.shape[0], WIDTH), element)

        return nn.tensor_expr_op(dequantize, "dequantize", [self.q_weight, self.q_scale])

    def embed(self, ids):
        return nn.take(self.values(), ids, axis=0)

    def decode(self, x):
        return nn.matmul(x, nn.permute_dims(self.values()), out_dtype="float32")

    prefill = decode


@functools.cache
def model_for(dtype):
    packed = {"$": {"param_mode": "packed", "effect_mode": "none"}}
    spec = {
        "embed": {"ids": nn.spec.Tensor(["n"], "int32")} | packed,
        "prefill": {"x": nn.spec.Tensor(["n", WIDTH], dtype)} | packed,
        "decode": {"x": nn.spec.Tensor([1, WIDTH], dtype)} | packed,
    }
    module, _ = Table(dtype).export_tvm(spec)
    return relaxjit.compile(relax.transform.LegalizeOps()(module), threads=1)


def random_table(rows, dtype):
    """The words, the scales, and the values that they stand for."""
    random = np.random.default_rng(rows)
    words = random.integers(2**32, size=(rows, WIDTH // 8), dtype="uint32")
    scales = random.normal(size=(rows, WIDTH // GROUP)).astype(dtype)
    codes = (words[..., None] >> np.arange(0, 32, 4) & 15).reshape(rows, WIDTH)
    return words, scales, (codes - float(ZERO)) * scales.repeat(GROUP, 1)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("rows", [1, 77, 1000])
def test_a_vocabulary_of_any_size_binds_from_a_tensor_cache(tmp_path, dtype, rows):
    model = model_for(dtype)
    words, scales, values = random_table(rows, dtype)
    named = {"q_weight": words, "q_scale": scales}
    tvmjs.dump_tensor_cache(named, str(tmp_path), encode_format="raw", show_progress=False)
    for name in model.functions:
        model[name].bind(tmp_path)
    ids = np.array([rows - 1, 0, rows // 2], "int32")
    np.testing.assert_array_equal(model["embed"](ids), values[ids].astype(dtype))
    with pytest.raises(ValueError, match="out of range"):
        model["embed"](ids + 1)
    for name, count in (("decode", 1), ("prefill", 1), ("prefill", 5), ("prefill", 70)):
        x = np.random.default_rng(count).normal(size=(count, WIDTH)).astype(dtype)
        np.testing.assert_allclose(model[name](x), x @ values.T, rtol=0, atol=2e-4)


def test_what_is_not_finite_comes_out_as_written():
    model = model_for("float32")
    words, scales, values = random_table(40, "float32")
    model["decode"].bind([(words, scales)])
    for odd in (np.inf, np.nan, 1e37, 1e-37):
        x = np.zeros((1, WIDTH), "float32")
        x[0, 13] = odd
        with np.errstate(all="ignore"):
            expected = x[:, 13:14] * values[:, 13].astype("float32")
        np.testing.assert_allclose(model["decode"](x), expected, rtol=1e-5)


def test_no_call_packs_or_decodes_the_whole_table():
    kernels = json.loads(model_for("float16").explain("json"))["kernels"]
    called = [kernel["name"] for kernel in kernels if kernel["calls"]]
    assert any(kernel["bind_calls"] for kernel in kernels)
    assert not [name for name in called if name.startswith(("pack", "dequantize", "transpose"))]


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_one_row_masks_the_codes_where_they_are(dtype):
    assert "codes: masked in their words" in model_for(dtype).explain()


def test_weights_that_disagree_on_the_vocabulary_are_refused():
    words, scales, _ = random_table(9, "float16")
    with pytest.raises(ValueError, match=r"should be .*9.*, but is 8"):
        model_for("float16")["decode"].bind([(words, scales[:8])])
