"""What a program has besides operators: files, state, control, devices, and errors."""

import copy
import inspect
import json
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.export import Dim
from torch.nn import functional
from torch.testing import assert_close

import relaxjit

aten = torch.ops.aten


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def compiled_from(function, *examples, rows=None):
    shapes = rows and (tuple({0: rows} for _ in examples),)
    return relaxjit.from_torch(Lambda(function), examples, dynamic_shapes=shapes, threads=1)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


# ---- Exported programs ----


class Guarded(nn.Linear):
    def forward(self, x, *, shift):
        return super().forward(x) * (2 if x.shape[0] % 3 == 1 else 3) + shift


@pytest.mark.parametrize("is_saved", [False, True])
def test_an_exported_program_keeps_its_guards(is_saved, tmp_path):
    model, shift = Guarded(2, 2), torch.randn(2)
    shapes = {"x": {0: Dim.AUTO}, "shift": None}
    program = torch.export.export(
        model, (torch.ones(4, 2),), {"shift": shift}, dynamic_shapes=shapes
    )
    torch.export.save(program, tmp_path / "model.pt2")
    compiled = relaxjit.from_torch(tmp_path / "model.pt2" if is_saved else program, threads=1)
    x = torch.randn(7, 2)
    assert_close(compiled(x, shift=shift), model(x, shift=shift))
    with pytest.raises(ValueError, match="assumed"):
        compiled(x[:6], shift=shift)


def test_what_is_no_program_is_refused(tmp_path):
    (tmp_path / "model.pt2").write_text("not an archive")
    for path in tmp_path / "model.pt2", tmp_path / "missing.pt2":
        with pytest.raises(OSError, match=path.name):
            relaxjit.from_torch(path)
    with pytest.raises(TypeError, match="example_inputs"):
        relaxjit.from_torch(nn.ReLU())


# ---- Weights and state ----


def test_tied_weights_are_one():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    model[1].weight = model[0].weight
    ids = torch.tensor([4, 0])
    compiled = relaxjit.from_torch(model, ids, threads=1)
    assert compiled["main"].weights == ("p_0_weight",)
    assert_close(compiled(ids), model(ids))


def test_a_model_without_data_is_bound_later():
    with torch.device("meta"):
        compiled = relaxjit.from_torch(nn.Linear(3, 2), torch.ones(4, 3), threads=1)
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    compiled.bind(model.state_dict())
    assert_close(compiled(x), model(x))


class Delay(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(2, 3))
        self.register_buffer("older", torch.zeros(2, 3))
        self.register_buffer("calls", torch.tensor(0), persistent=False)
        self.norm = nn.BatchNorm1d(3)

    def forward(self, x):
        oldest, last = self.older.clone(), self.last.clone()
        self.last.copy_(self.norm(x) + self.older)
        self.older.copy_(last)
        self.calls += 1
        return oldest.view(-1), self.calls * self.norm.running_var


def test_buffers_live_in_the_instance():
    model, xs = Delay(), torch.randn(6, 2, 3)
    compiled = relaxjit.from_torch(model, xs[0], threads=1)
    results = [compiled(x) for x in xs[:4]]
    assert not model.calls
    assert_close(results, [model(x) for x in xs[:4]])
    twins = copy.copy(compiled), pickle.loads(pickle.dumps(compiled)), compiled
    for x in xs[4:]:
        assert_close([twin(x) for twin in twins], [model(x)] * len(twins))
    model.calls.zero_()
    compiled.bind(Delay().state_dict())
    assert_close(compiled(xs[0]), results[0])


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(2, 4096, 8))
        self.register_buffer("values", torch.zeros(2, 4096, 8))

    def forward(self, x, positions):
        self.keys.index_copy_(1, positions, x)
        self.values[:, 1 : 1 + x.shape[1]] += x
        return self.keys.sum(1), self.values[:, :4] * 2


def test_a_cache_is_updated_in_place():
    model, x = Cached(), torch.randn(2, 2, 8)
    compiled = relaxjit.from_torch(model, (x, torch.arange(2)), threads=1)
    for positions in torch.tensor([[0, 1], [4095, 1]]):
        assert_close(compiled(x, positions), model(x, positions))
    assert json.loads(compiled.plan("json"))["arena_bytes"] < model.keys.nbytes


def test_what_was_read_before_an_update_stays():
    def step(cache, x):
        before = cache * 2, cache.T.clone(), cache[None].clone()
        cache[1:] = cache[:-1].clone()
        cache[torch.tensor([0])] = x
        return before, before[0] + cache

    ours, x = torch.randn(3, 4), torch.randn(1, 4)
    theirs = ours.clone()
    assert_close((compiled_from(step, ours, x)(ours, x), ours), (step(theirs, x), theirs))


def test_inputs_are_written_back():
    def step(x, y):
        before = x.clone()
        x[1:].mul_(2)
        y.copy_(before)
        return before, x + 1

    compiled = compiled_from(step, torch.ones(3, 2), torch.ones(3, 2), rows=Dim.DYNAMIC)
    ours, theirs = torch.randn(2, 2, 5).mT, torch.empty(2, 5, 2)
    theirs.copy_(ours)
    assert_close(compiled(*ours), step(*theirs))
    assert_close(ours, theirs)


def test_results_share_no_memory():
    def twice(x):
        y = x + 1
        return x.clone(), y, y.clone(), y.flatten().clone()

    x = torch.ones(2, 2)
    tensors = x, *compiled_from(twice, x)(x)
    assert len({each.data_ptr() for each in tensors}) == len(tensors)


# ---- Control, and sizes that depend on data ----


def nested_branches(x):
    def small(y):
        return torch.cond(y.shape[0] > 3, lambda z: z.cos(), lambda z: z * x, (y,))

    return torch.cond(x.sum() > 0, lambda y: y.exp(), small, (x,))


def doubling(x):
    def turn(count, y):
        return count + 1, y * 2 + x

    return while_loop(lambda _, y: y.abs().sum() < 100, turn, (torch.tensor(0), x.clone()))


def counting(x):
    return while_loop(lambda i, _: i < x.shape[0], lambda i, y: (i + 1, y.sin() + i), (0, x + 1))


def running(x):
    def step(state, row):
        state = (state + row).tanh()
        return state, (state * 2, row.sum())

    return scan(step, torch.zeros(4), x)


def prefixes(x):
    return associative_scan(lambda a, b: a + b, x, 0, reverse=True) + x


def masks(x):
    y = x.clone()
    y[y < 0] = 0
    y[x[:, 0] > 0] = torch.arange(4.0)
    return y, x[x > 0], x[x[:, 0] > 0].sum(1), x.nonzero(), torch.where(x > 0.5), x.round().unique()


def items(x):
    count = (x > 0).sum().item()
    torch._check(count >= 0)
    top = x.max().item()
    return torch.arange(count), x * top, top + 1, count, count > 2, x.new_full((count, 2), top)


@pytest.mark.parametrize(
    "function", [nested_branches, doubling, counting, running, prefixes, masks, items]
)
def test_control(function):
    shapes = (({0: Dim.DYNAMIC},),)
    program = torch.export.export(Lambda(function), (torch.randn(5, 4),), dynamic_shapes=shapes)
    compiled, reference = relaxjit.from_torch(program, threads=1), program.module()
    for x in torch.rand(2, 4), -torch.rand(3, 4), -torch.rand(6, 4), torch.randn(9, 4):
        assert_close(compiled(x), reference(x))


def test_slices_at_sizes_that_tracing_sets_aside():
    compiled = compiled_from(lambda x: (x[-1:] * 2, x[:2].T), torch.ones(5, 4), rows=Dim.DYNAMIC)
    for x in map(torch.randn, [(0, 4), (1, 4), (3, 4)]):
        assert_close(compiled(x), (x[-1:] * 2, x[:2].T))


def test_a_rank_that_would_differ_is_refused():
    compiled = compiled_from(torch.squeeze, torch.ones(5, 1), rows=Dim("rows"))
    assert compiled(torch.ones(3, 1)).shape == (3,)
    with pytest.raises(ValueError, match="squeeze"):
        compiled(torch.ones(1, 1))


@pytest.mark.parametrize("rows", [5, 9])  # one by one, and a group at a time
def test_rows_go_to_their_experts(rows):
    x, weights = torch.randn(rows, 8).bfloat16(), torch.randn(3, 8, 16).bfloat16()
    ends = torch.tensor([[2, 4, rows], [0, rows - 1, rows]], dtype=torch.int32)
    compiled = compiled_from(torch._grouped_mm, x, weights, ends[0])
    assert_close(compiled(x, weights, ends[1]), torch._grouped_mm(x, weights, ends[1]))


def test_an_integer_may_vary():
    model, x = Lambda(lambda x, n: x.repeat(n) + n), torch.randn(3)
    compiled = relaxjit.from_torch(model, (x, 4), dynamic_shapes=((None, Dim.DYNAMIC),), threads=1)
    assert_close(compiled(x, 7), model(x, 7))


def test_complex_tensors_go_in_and_out():
    model, z = nn.Linear(3, 2, dtype=torch.complex64), torch.randn(4, 3, dtype=torch.complex64)
    compiled = relaxjit.from_torch(model, z, threads=1)
    assert_close(compiled(z.conj()), model(z.conj()))
    np.testing.assert_allclose(compiled(z.numpy()), model(z).detach(), rtol=1e-5)


def test_random_numbers_are_new_at_each_call():
    def draw(x):
        shifted = torch.randn_like(x) * 2 + 1, torch.rand(x.shape), x.bernoulli()
        return *shifted, torch.randint(3, 5, x.shape), torch.multinomial(x[:7], 7)

    x = torch.full((10_000,), 0.25)
    compiled = compiled_from(draw, x)
    *drawn, order = compiled(x)
    moments = torch.tensor([torch.std_mean(each.float()) for each in drawn])
    expected = torch.tensor([[2, 1], [12**-0.5, 0.5], [0.1875**0.5, 0.25], [0.5, 3.5]])
    assert_close(moments, expected, rtol=0.08, atol=0)
    assert sorted(order.tolist()) == list(range(7))
    assert not torch.equal(compiled(x)[0], drawn[0])


# ---- A model on a GPU ----


def test_each_fused_attention_is_attention():
    def fused(q, k, v, bias):
        tokens = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        by_tokens = [
            aten._efficient_attention_forward(*tokens, bias, None, None, None, None, 0.0, 0),
            aten._flash_attention_forward(*tokens, None, None, 8, 8, 0.0, True, False),
        ]
        results = [
            aten._scaled_dot_product_efficient_attention(q, k, v, bias, False),
            aten._scaled_dot_product_flash_attention(q, k, v, 0.0, True),
            aten._scaled_dot_product_cudnn_attention(q, k, v, bias, False),
            aten._scaled_dot_product_fused_attention_overrideable(q, k, v, None, 0.0, True),
        ]
        plain = functional.scaled_dot_product_attention(q, k, v, bias)
        return [x[0].transpose(1, 2) for x in by_tokens] + [x[0] for x in results] + [plain]

    q, k, v, bias = torch.randn(4, 1, 2, 8, 8).half()
    with FakeTensorMode():
        examples = tuple(torch.empty(1, 2, 8, 8, dtype=torch.half, device="cuda") for _ in range(4))
    compiled = relaxjit.from_torch(torch.export.export(Lambda(fused), examples), threads=1)
    biased = functional.scaled_dot_product_attention(q, k, v, bias)
    causal = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    assert_close(compiled(q, k, v, bias), [biased, causal] * 3 + [biased], rtol=0, atol=4e-3)


# ---- Errors ----


class Unsupported(nn.Module):
    def forward(self, x):
        first = torch.linalg.eigvals(x).abs()
        second = torch.cond(x.sum() > 0, lambda y: torch.poisson(y), lambda y: y + 1, (x,))
        return first + second + torch.linalg.svd(x).U


def test_every_unsupported_node_is_listed_with_its_line():
    with pytest.raises(NotImplementedError) as raised:
        relaxjit.from_torch(Unsupported(), torch.ones(3, 3))
    first = inspect.getsourcelines(Unsupported.forward)[1]
    lines = str(raised.value).splitlines()
    for offset, (line, name) in enumerate(zip(lines, ["eig", "poisson", "svd"], strict=True), 1):
        assert line.startswith(f"{__file__}:{first + offset}: ")
        assert name in line


def test_a_call_that_fails_names_the_line():
    class Picking(nn.Module):
        def forward(self, x, rows):
            return x[rows]

    compiled = relaxjit.from_torch(Picking(), (torch.ones(3), torch.tensor([0])), threads=1)
    line = inspect.getsourcelines(Picking.forward)[1] + 1
    with pytest.raises(ValueError, match=f"test_torch_programs.py:{line}"):
        compiled(torch.ones(3), torch.tensor([3]))
