"""Tensors that the library cannot take as they are."""

from pathlib import Path

import numpy as np
import pytest
import torch

import relaxjit

STAND_IN = Path(__file__).parents[2] / "build/tests/libcudart.so"


class Lender:
    """Neither numpy's nor PyTorch's."""

    def __init__(self, tensor, **options):
        self.tensor, self.options = tensor, options

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options, **self.options)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


def floats(*numbers):
    return np.array(numbers, np.float32)


def misaligned():
    return np.frombuffer(bytearray(b"." + floats(1, 2).tobytes()), np.float32, offset=1)


ONE_AND_TWO = {
    "compact": lambda: floats(1, 2),
    "strided": lambda: floats(1, 0, 2, 0)[::2],
    "reversed": lambda: floats(2, 1)[::-1],
    "misaligned": misaligned,
    "column": lambda: torch.tensor([[1.0, 0], [2, 0]])[:, 0],
    "misaligned_torch": lambda: torch.from_numpy(misaligned()),
    "big_endian": lambda: floats(1, 2).astype(">f4"),
    "field": lambda: np.array([(0, 1), (0, 2)], [("tag", "u1"), ("x", "f4")])["x"],
}
ONLY_NUMPY_READS = ("big_endian", "field")


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def module(request, data):
    if request.param == "cuda" and not STAND_IN.exists():
        pytest.skip("./dev test builds the stand-in for the CUDA runtime")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RELAXJIT_CUDART", str(STAND_IN))
        return relaxjit.compile(data / "updates.py", target=request.param, threads=1)


def lenders(kind, tensor):
    return [tensor] if kind in ONLY_NUMPY_READS else [tensor, Lender(tensor)]


@pytest.mark.parametrize("kind", ONE_AND_TWO)
def test_any_layout_is_read_and_updated(module, kind):
    tensor = ONE_AND_TWO[kind]()
    for count, lender in enumerate(lenders(kind, tensor), start=1):
        total = floats(0, 0)
        module["accumulate"](lender, total)
        assert total.tolist() == [count, count + 1]
        module["accumulate"](floats(1, 1), lender)
        assert tensor.tolist() == [count + 1, count + 2]


@pytest.mark.parametrize("kind", ["compact", "strided", "misaligned", "big_endian"])
def test_a_read_only_tensor_is_not_written(module, kind):
    tensor = ONE_AND_TWO[kind]()
    tensor.flags.writeable = False
    for lender in lenders(kind, tensor):
        assert module["accumulate"](floats(1, 1), lender).tolist() == [2, 3]
        assert [each.tolist() for each in module["bump_both"]((lender, lender))] == [[2, 3]] * 2
    assert tensor.tolist() == [1, 2]


def test_a_read_only_mapping_is_not_written(module, tmp_path):
    np.save(tmp_path / "x.npy", floats(1, 2))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert module["accumulate"](floats(1, 1), Lender(mapped)).tolist() == [2, 3]


@pytest.mark.parametrize("kind", ["compact", "strided", "column"])
def test_a_tensor_that_is_passed_twice_gets_both_updates(module, kind):
    tensor = ONE_AND_TWO[kind]()
    module["bump_both"]((tensor, tensor))
    assert tensor.tolist() == [3, 4]


def test_updates_that_would_be_lost_are_refused(module):
    whole = floats(1, 2, 3, 4)
    with pytest.raises(ValueError, match="overlap, and both are updated"):
        module["bump_both"]((whole[:2], whole[::2]))
    with pytest.raises(ValueError, match="total is updated in place, but its elements overlap"):
        module["accumulate"](floats(1, 1), torch.ones(1).expand(2))
    for lender in Lender(whole[:2], copy=True), torch.tensor([1j, 2j]).conj().imag:
        with pytest.raises(BufferError, match="only a copy of it can be lent"):
            module["accumulate"](floats(1, 1), lender)
    module["bump_both"]((whole[::2], whole[1::2]))
    assert whole.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.int64])
def test_strides_of_any_dtype(values, dtype):
    cube = (torch.arange(24) % 5).to(dtype).view(2, 3, 4)
    for tensor in cube.permute(2, 0, 1), cube[:, :1].expand(2, 5, 4), cube[:, :0].mT:
        torch.testing.assert_close(values["echo"](tensor), tensor, rtol=0, atol=0)
