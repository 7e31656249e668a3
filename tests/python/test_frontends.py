"""IRModules. PyTorch and ONNX have files of their own."""

import numpy as np
import pytest
import tvm
from numpy.testing import assert_allclose
from tvm import relax

import relaxjit

X, W = np.random.default_rng(0).standard_normal((2, 3, 4), np.float32)


def build(body, rows=3):
    """`main(x, w)`, with W attached."""
    x = relax.Var("x", relax.TensorType((rows, 4), "float32"))
    w = relax.Var("w", relax.TensorType((3, 4), "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [x, w], {"num_input": 1, "params": [tvm.runtime.tensor(W)]}):
        with builder.dataflow():
            result = builder.emit_output(body(x, w))
        builder.emit_func_output(result)
    return builder.get()


def test_operators_need_no_legalising():
    module = build(lambda x, w: relax.op.cumsum(relax.op.sort(x + w), axis=0))
    assert_allclose(relaxjit.compile(module, threads=1)(X), np.sort(X + W).cumsum(0), rtol=1e-6)


def test_a_module_is_taken_at_any_stage():
    module = build(lambda x, w: relax.op.reshape(x * w, (12,)) + relax.const(1.0))
    stages = "LegalizeOps RewriteDataflowReshape ToNonDataflow RemovePurityChecking CallTIRRewrite"
    for stage in stages.split():
        module = getattr(relax.transform, stage)()(module)
        assert_allclose(relaxjit.compile(module, threads=1)(X), (X * W).ravel() + 1, rtol=1e-6)


def test_bounds_are_checked():
    module = build(lambda x, _: relax.op.nn.softmax(x), rows=tvm.tirx.Var("rows", "int64"))
    compiled = relaxjit.compile(module, bounds={"rows": 2}, threads=1)
    assert_allclose(compiled(X[:2]).sum(1), 1, rtol=1e-6)
    with pytest.raises(ValueError, match="rows"):
        compiled(X)
