import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional
from torch.testing import assert_close

import relaxjit


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def network():
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    model = nn.Sequential(*layers, nn.Dropout(), nn.Linear(16, 3))
    model(torch.randn(8, 2, 6, 6))  # so that the running statistics matter
    return model.eval()


def test_a_network_is_compiled_rebound_and_exported(run, tmp_path):
    first, second, x = network(), network(), torch.randn(2, 2, 6, 6)
    compiled = relaxjit.from_torch(first, x, threads=1)
    assert_close(compiled(x.transpose(2, 3)), first(x.transpose(2, 3)))
    assert isinstance(compiled(x.numpy()), np.ndarray)

    compiled.bind(second.state_dict())
    assert_close(copy.copy(compiled)(input=x), second(x))

    relaxjit.export(compiled, tmp_path)
    np.savez(tmp_path / "in.npz", input=x.numpy())
    files = "--weights", "weights.safetensors", "--inputs", "in.npz", "--output", "out.npz"
    run("relaxjit", "run", "model.py", *files)
    assert_close(torch.from_numpy(np.load(tmp_path / "out.npz")["out0"]), second(x))


def test_one_compile_serves_every_length():
    model = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    shapes = ({0: Dim("batch"), 1: Dim("tokens", max=9)},)
    compiled = relaxjit.from_torch(model, torch.randn(2, 3, 8), dynamic_shapes=shapes, threads=1)
    for x in torch.randn(1, 1, 8), torch.randn(3, 9, 8):
        assert_close(compiled(x), model(x))
    with pytest.raises(ValueError, match="tokens"):
        compiled(torch.randn(1, 10, 8))


def test_a_derived_dimension_is_checked():
    model, shapes = Lambda(lambda x: x.view(-1, 4).sum(1)), ({0: 4 * Dim("rows", max=8)},)
    compiled = relaxjit.from_torch(model, torch.ones(8), dynamic_shapes=shapes, threads=1)
    assert compiled(torch.ones(12)).tolist() == [4, 4, 4]
    with pytest.raises(ValueError, match="13"):
        compiled(torch.ones(13))


def by_ratio(x):
    return x * 2 if round(x.shape[1] / x.shape[0]) > 1.5 else x * 3


def few_positive(x):
    found = x.masked_select(x > 0)
    torch._check(found.shape[0] <= 18)
    return found * 2


def large_sum(x):
    torch._assert_async(x.sum() > 8, "the sum is {} small")
    return x + 1


ASSUMPTIONS = {
    "min": (lambda x: x[:, -4:].sum(1), Dim("n", min=5, max=20)),
    "min of 2": (lambda x: x * 2, Dim("n", min=2)),
    "0 and 1": (lambda x: x.T.reshape(-1).softmax(0), Dim("n")),
    "slice": (lambda x: x[:, :4].sum(1), Dim.AUTO),
    "branch": (lambda x: x * 2 if 4 < x.shape[1] < 18 else x * 3, Dim.AUTO),
    "remainder": (lambda x: x * 2 if x.shape[1] % 3 == 1 else x * 3, Dim.AUTO),
    "ratio": (by_ratio, Dim.AUTO),
    "derived": (lambda x: x * 2, 3 * Dim("n", min=2, max=6) + 1),
    "cond": (lambda x: torch.cond(x.shape[1] >= 9, torch.sin, torch.cos, (x,)), Dim("n")),
    "check": (few_positive, Dim("n")),
    "assertion": (large_sum, Dim("n")),
}


@pytest.mark.parametrize("name", ASSUMPTIONS)
def test_the_sizes_are_those_that_the_exported_module_accepts(name):
    function, dim = ASSUMPTIONS[name]
    model, example, shapes = Lambda(function), torch.ones(2, 16), ({1: dim},)
    reference = torch.export.export(model, (example,), dynamic_shapes=shapes).module()
    compiled = relaxjit.from_torch(model, example, dynamic_shapes=shapes, threads=1)
    for size in range(23):
        x = torch.rand(2, size) + 1
        try:
            reference(x)
            is_accepted = name != "derived" or size % 3 == 1  # which PyTorch leaves unchecked
        except (AssertionError, RuntimeError):
            is_accepted = False
        if is_accepted:
            assert_close(compiled(x), function(x))
        else:
            with pytest.raises(ValueError, match=r"assertion failed|above its upper bound"):
                compiled(x)


def test_assumptions_go_wherever_the_module_does(tmp_path):
    shapes = ({0: Dim("rows", min=5)},)
    compiled = relaxjit.from_torch(nn.Linear(2, 2), torch.ones(6, 2), dynamic_shapes=shapes)
    message = "torch.export assumed rows >= 5, but rows is 4"
    again, x = pickle.loads(pickle.dumps(compiled)), torch.randn(5, 2)
    assert_close(again(input=x), compiled(x))
    with pytest.raises(ValueError, match=message):
        again(x[:4])

    relaxjit.export(compiled, tmp_path)
    command = sys.executable, "-m", "relaxjit"
    subprocess.run([*command, "build", "model.py", "--output", "m.so"], cwd=tmp_path, check=True)
    flags = "--random-inputs", "--dim", "rows=4"
    done = subprocess.run([*command, "run", "m.so", *flags], cwd=tmp_path, capture_output=True)
    assert message in done.stderr.decode()


def test_sizes_that_depend_on_each_other():
    class Joined(nn.Module):
        def forward(self, whole, first, second):
            return whole + torch.cat([first, second])

    examples, shapes = (torch.ones(7), torch.ones(3), torch.ones(4)), [{0: Dim.AUTO}] * 3
    compiled = relaxjit.from_torch(Joined(), examples, dynamic_shapes=shapes, threads=1)
    assert compiled(torch.ones(5), torch.ones(2), torch.ones(3)).tolist() == [2] * 5
    with pytest.raises(ValueError, match="assumed"):
        compiled(torch.ones(6), torch.ones(2), torch.ones(3))


def test_arguments_and_results_nest_as_in_the_model():
    class Nested(nn.Module):
        def forward(self, pair, *, scale, skip=None):
            return {"sum": (pair[0] + pair[1]) * scale, "rest": [skip, pair[1], 7]}

    model, x, y = Nested(), torch.randn(3), torch.randn(3)
    compiled = relaxjit.from_torch(model, {"scale": 2, "pair": (x, x)}, threads=1)
    assert_close(compiled((x, y), scale=2), model((x, y), scale=2))
    with pytest.raises(ValueError, match="scale was fixed at 2"):
        compiled((x, y), scale=3)
    with pytest.raises(TypeError, match="laid out as"):
        compiled((x, y, y), scale=2)


def promotion(x):
    n = (x * 9).int()
    quotients = [n.div(4, rounding_mode=mode) for mode in (None, "floor", "trunc")]
    return *quotients, n * 0.5, n > 0.5, x.sub(n, alpha=3), torch.where(x > 0, n, x), (x > 0) + 1


def powers(x):
    return x**3.0, (x * 3).int() ** 5, x.abs() ** 0.7, 2**x


def activations(x):
    tiny, n = x * 1e-6, (x * 3).long()
    clamped = x.clamp(x[1], x[0]), n.clamp(min=0), n.clamp(-0.5, 0.5), x.log().clamp(max=0).isnan()
    return *clamped, tiny.expm1() * 1e6, tiny.log1p() * 1e6, functional.selu(x)


def reductions(x):
    flags, norm = x > 0, functional.group_norm(x.expand(2, -1, -1).mT, 2, x[0], x[1])
    return *x.min(0), flags.any(), x.all(1), flags.cumsum(0), x.prod(1), x.var(0), x.std(), norm


def assignments(x):
    y = x.clone()
    y[:, 1::2] = 0
    y[-2:] = x[0]
    y[-1] = 7
    return y, x.scatter(1, x.argmax(1, keepdim=True), y[:, :1])


def sizes(x):
    n = x.shape[0]
    ranges = torch.arange(n, 2 * n), torch.arange(0, 1, 0.25)
    return *ranges, x / n, x.new_full((n, 2), n), torch.full_like(x, 2, dtype=torch.int8), n + 1


def moving(x):
    empty = torch.tensor([])
    return x[-1], x[:, -3:-1], x[1:, ::3], *x.split(3, 1), torch.cat([empty, x, x.int()], -1)


def indexing(x):
    cube, i = x.view(-1, 2, 2), torch.tensor([-1, 0, 1])
    return x[:, i], cube[i, :, i], cube[:, i[:, None], i], functional.embedding(i + 1, x)


def products(x):
    wide, half = x.double(), x.bfloat16()
    return torch.addmm(wide[0], wide.T, wide, beta=2, alpha=3), half @ half.T, x.amax(0), x.amin()


def branches(x):
    return torch.cond(x.sum() > 0, lambda y: y * 2, lambda y: y - 1, (x,))


@pytest.mark.parametrize(
    "function",
    [
        promotion,
        powers,
        activations,
        reductions,
        assignments,
        sizes,
        moving,
        indexing,
        products,
        branches,
    ],
)
def test_operators(function):
    shapes = ({0: Dim("rows", min=3)},)
    compiled = relaxjit.from_torch(
        Lambda(function), torch.ones(5, 4), dynamic_shapes=shapes, threads=1
    )
    for x in torch.randn(3, 4), -torch.rand(7, 4):
        assert_close(compiled(x), function(x))


@pytest.mark.parametrize("model", [nn.Dropout(), nn.Dropout1d(), nn.AlphaDropout()])
def test_dropout_is_refused(model):
    with pytest.raises(ValueError, match="is random; call eval"):
        relaxjit.from_torch(model, torch.ones(2, 4))
