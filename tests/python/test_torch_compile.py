"""The backend of torch.compile."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:relaxjit")


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def ran_in_pytorch(function, *args):
    with torch.profiler.profile() as profile:
        function(*args)
    return {event.name for event in profile.events()}


def test_one_graph_serves_every_shape():
    model = nn.Sequential(nn.Linear(4, 6), nn.GELU(), nn.LayerNorm(6)).eval()
    compiled = torch.compile(model, backend="relaxjit", dynamic=True)
    compiled(torch.randn(2, 3, 4))
    with torch.compiler.set_stance("fail_on_recompile"):
        x = torch.randn(5, 7, 4)
        assert_close(compiled(x), model(x))
        assert not {"aten::addmm", "aten::gelu"} & ran_in_pytorch(compiled, x)
        model[0].weight.data.mul_(2)
        assert_close(compiled(x), model(x))


@pytest.mark.parametrize("is_norm_first", [False, True])
def test_the_fast_paths_of_transformers(is_norm_first):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=is_norm_first).eval()

    def function(x, padding):
        attended = layer.self_attn(x, x, x, padding, need_weights=is_norm_first)
        return layer(x), layer(x, src_key_padding_mask=padding), attended

    x, padding = torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [3]])
    assert_close(torch.compile(function, backend="relaxjit")(x, padding), function(x, padding))


def test_frozen_weights_are_bound_again_when_they_change():
    model, x = nn.Linear(4, 6), torch.randn(3, 4)
    compiled = torch.compile(model, backend="relaxjit", options={"freeze": True, "threads": 1})
    for _ in range(2):
        assert_close(compiled(x), model(x))
        model.load_state_dict(nn.Linear(4, 6).state_dict())


def test_numbers_vary_too():
    def function(x, count, factor):
        return x.repeat(count, 1)[: count + 1] * factor, x.shape[0] + count

    compiled = torch.compile(function, backend="relaxjit", dynamic=True)
    for args in (torch.randn(3, 4), 2, 0.5), (torch.randn(5, 2), 6, 1.5):
        assert_close(compiled(*args), function(*args))


def test_views_strides_and_updates_are_as_in_pytorch():
    def function(x, y):
        y.add_(1)
        made = x.T + 1
        return x[1:, ::2], made, made[0], made.T.view(-1), y * 2

    x, y, expected_y = torch.randn(3, 4), torch.zeros(2), torch.zeros(2)
    results = torch.compile(function, backend="relaxjit")(x, y)
    assert_close((results, y), (function(x, expected_y), expected_y), check_stride=True)
    assert results[0].data_ptr() == x[1].data_ptr()
    assert results[1].data_ptr() == results[2].data_ptr()


@torch.library.custom_op("relaxjit_test::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return (x / 2).contiguous()


halve.register_fake(lambda x: x.new_empty(x.shape))


def test_what_is_lacking_runs_in_pytorch_with_one_warning():
    def function(x):
        y = x.sin()
        return torch.linalg.svd(halve(y.T)).U.cos() + y[0, 0] + torch.rand(1)

    compiled = torch.compile(function, backend="relaxjit")
    with pytest.warns(UserWarning, match=r"(?s)halve.*svd.*rand") as caught:
        for x in torch.randn(3, 4), torch.randn(5, 6):
            torch.manual_seed(1)
            result = compiled(x)
            torch.manual_seed(1)
            assert_close(result, function(x), rtol=1e-4, atol=1e-4)
    assert len([each for each in caught if "relaxjit" in str(each.message)]) == 1
    assert not {"aten::sin", "aten::cos"} & ran_in_pytorch(compiled, x)


def test_gradients_are_not_dropped():
    model, x = nn.Linear(4, 2), torch.randn(3, 4)
    with torch.enable_grad(), pytest.warns(UserWarning, match=r"torch\.no_grad"):
        torch.compile(model, backend="relaxjit")(x).sum().backward()
    assert_close(model.weight.grad, x.sum(0).expand(2, 4))
