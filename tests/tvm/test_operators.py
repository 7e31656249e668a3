"""Our definitions of Relax's operators give what TVM's kernels give, with random attributes.

RELAXJIT_ROUNDS is how many calls each maker makes. TEST_TARGET may choose another target."""

import os
import random

import numpy as np
import pytest
import tvm
from cases import case, legalize
from random_operators import MAKERS
from test_running import assert_close, load_results, run_in_tvm
from tvm.relax.frontend import nn

ROUNDS = int(os.environ.get("RELAXJIT_ROUNDS", "3"))
TARGET = os.environ.get("TEST_TARGET", "cpu")


@pytest.fixture
def compare(relaxjit, save, tmp_path):
    def run(module, arrays):
        inputs, outputs = tmp_path / "in.npz", tmp_path / "out.npz"
        np.savez(inputs, **arrays)
        expected = run_in_tvm(legalize(module), arrays)
        relaxjit("run", save(module), "--inputs", inputs, "--output", outputs, "--target", TARGET)
        for i, pair in enumerate(zip(load_results(outputs), expected, strict=True)):
            assert_close(*pair, f"out{i} of\n{module.script()}")

    return run


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker.__name__)
def test_random_call(maker, seed, compare):
    name = f"{maker.__name__}_{seed}"
    function, inputs, keywords = maker(random.Random(name))
    made = case(name, function, *inputs, **keywords)
    compare(made.module(), made.arrays())


class Block(nn.Module):
    """The layers of TVM's own front end."""

    def __init__(self):
        self.embedding = nn.Embedding(11, 8)
        self.convolution = nn.Conv1D(8, 8, 3, padding=1)
        self.norms = nn.ModuleList([nn.LayerNorm(8), nn.RMSNorm(8, -1), nn.GroupNorm(2, 8)])
        self.linear = nn.Linear(8, 24)

    def forward(self, tokens):
        x = self.norms[1](self.norms[0](self.embedding(tokens)))
        x = nn.gelu(self.norms[2](self.convolution(nn.permute_dims(x, [0, 2, 1]))))
        x = nn.reshape(self.linear(nn.permute_dims(x, [0, 2, 1])), [1, -1, 6, 4])
        return nn.softmax(nn.scaled_dot_product_attention(*nn.split(x, 3, axis=2)))


def test_the_nn_front_end(compare, relaxjit, save):
    module, _ = Block().export_tvm({"forward": {"tokens": nn.spec.Tensor([1, "n"], "int32")}})
    main = module["forward"].with_attr("global_symbol", "main").without_attr("num_input")
    generator = np.random.default_rng(0)
    arrays = {"tokens": np.array([[3, 1, 4, 10, 0]], "int32")}
    for weight in main.params[1:]:
        shape = [int(size) for size in weight.ty.shape]
        arrays[weight.name] = generator.standard_normal(shape, "float32")
    compare(tvm.IRModule({"main": main}), arrays)
    assert "arena" in relaxjit("plan", save(module))
    assert "tile" in relaxjit("explain", save(module))
