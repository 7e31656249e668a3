import copy
import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import relaxjit


def floats(*numbers):
    return np.array(numbers, np.float32)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_numpy_in_gives_numpy_out(values, dtype, shape):
    array = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
    array.flags.writeable = False
    result = values["echo"](array)
    assert_array_equal(result, array, strict=True)
    assert result.flags.writeable
    assert not result.flags.owndata


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, torch.bfloat16, torch.float32])
def test_torch_in_gives_torch_out(values, dtype):
    tensor = torch.arange(8).to(dtype).requires_grad_(dtype.is_floating_point)[2:]
    torch.testing.assert_close(values["echo"](tensor), tensor, rtol=0, atol=0)


def test_a_pending_negation_is_applied(values):
    assert values["echo"](torch.tensor([1 + 2j]).conj().imag).item() == -2


@pytest.mark.parametrize("state", [floats(1, 2), torch.tensor([1.0, 2.0])])
def test_arguments_are_not_copied(values, state):
    values["bumped"](state)
    assert state.tolist() == [2, 3]


@pytest.mark.parametrize("value", [None, -(2**63), 0.25, "größe", (), (1, (2.5, None))])
def test_plain_values_come_back(values, value):
    assert repr(values["echo"](value)) == repr(value)


@pytest.mark.parametrize("by", [2, 2.0, np.float32(2), np.int8(2)])
def test_any_number_is_a_real(values, by):
    assert values["scaled"](floats(1, 2), by).tolist() == [2, 4]


def test_shapes(values):
    tensor, shape = values["reshaped"](np.zeros(6, np.float32), (2, 3))
    assert tensor.shape == shape == (2, 3)
    assert isinstance(values["echo"](shape), relaxjit.Shape)


def test_keywords(values):
    assert values["scaled"].inputs == ("x", "by")
    assert values["scaled"](by=3, x=floats(1, 2)).tolist() == [3, 6]
    with pytest.raises(TypeError, match="cannot take x after 1"):
        values["scaled"](floats(1, 2), x=3)


def test_errors_say_what_the_library_says(values):
    with pytest.raises(ValueError, match=r"y.*float32"):
        values(floats(1), np.ones(1))
    with pytest.raises(ValueError, match="main takes 2 inputs"):
        values(floats(1))
    with pytest.raises(TypeError, match="y: expected a tensor"):
        values(floats(1), {})
    with pytest.raises(OverflowError):
        values["echo"]((1, 2**63))
    with pytest.raises(KeyError, match=r"there are: .*echo"):
        values["plus"]


def test_closures_pass_between_calls(values):
    adder = values["make_adder"](floats(1, 2))[1]
    values["make_adder"](floats(7, 7))
    assert isinstance(adder, relaxjit.Opaque)
    assert values["apply"](adder, floats(10, 10)).tolist() == [12, 14]


def test_results_outlive_their_module(values, data):
    module = relaxjit.compile(data / "values.py", threads=1)
    twice, adder = module["make_adder"](floats(1, 2))
    del module
    gc.collect()
    with pytest.raises(ValueError, match="from another module"):
        values["apply"](adder, floats(1, 1))
    del adder
    assert twice.tolist() == [2, 4]


def test_calls_keep_nothing(values):
    x = floats(1, 2)
    references = sys.getrefcount(x)
    addresses = {values(x, x).ctypes.data for _ in range(100)}
    with pytest.raises(ValueError, match="main takes"):
        values(x, x, x)
    assert len(addresses) < 10
    assert sys.getrefcount(x) == references


def test_python_runs_during_a_call(values):
    call = threading.Thread(target=values["slow"], args=(floats(1), 50_000_000))
    call.start()
    ticks = 0
    while call.is_alive():
        time.sleep(0.001)
        ticks += 1
    assert ticks > 10


def test_threads_take_turns_or_have_copies(values):
    modules = [values, values, values, copy.copy(values)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda module: module["slow"](floats(0), 1_000_000), modules)
        assert [result.item() for result in results] == pytest.approx([1000] * 4, rel=0.05)


def test_random_numbers_follow_the_seed():
    source = "@R.function\ndef main():\n    return R.random.uniform([100000])\n"
    one, other = relaxjit.compile(source, threads=1), relaxjit.compile(source, threads=2)
    first = one()
    assert_array_equal(other(), first)
    assert (one() != first).mean() > 0.99
    for compiled in (one, other):
        compiled.seed(2**64 - 1)
    second = one()
    assert_array_equal(other(), second)
    assert (second != first).mean() > 0.99
