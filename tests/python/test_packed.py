"""Packed weights in a file: `save_packed` and `bind_packed`."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import relaxjit

LAYERS = Path(__file__).parents[1] / "runtime/data/layers.py"
ROW = np.arange(4, dtype="float32")[None]
MATRIX = np.arange(16, dtype="float32").reshape(4, 4)
EXPECTED = np.cumsum(ROW @ MATRIX.T, axis=1) @ MATRIX


@pytest.fixture
def packed(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAXJIT_CACHE", str(tmp_path / "cache"))
    function = relaxjit.compile(LAYERS)["bounded"]
    function.bind([MATRIX])
    function.save_packed(tmp_path / "weights")
    return tmp_path / "weights"


def test_code_from_the_cache_binds_and_is_copied_and_pickled(packed):
    assert len(list((packed.parent / "cache").iterdir())) == 1
    module = relaxjit.compile(LAYERS)
    module["bounded"].bind_packed(packed)
    for each in module, copy.copy(module), pickle.loads(pickle.dumps(module)):
        np.testing.assert_array_equal(each["bounded"](ROW), EXPECTED)


def test_a_pickle_refuses_a_file_that_has_changed(packed):
    module = relaxjit.compile(LAYERS)
    module["bounded"].bind_packed(packed)
    pickled = pickle.dumps(module)
    other = copy.copy(module)["bounded"]
    other.bind([np.eye(4, dtype="float32")])
    other.save_packed(packed)
    np.testing.assert_array_equal(module["bounded"](ROW), EXPECTED)
    for use in lambda: pickle.dumps(module), lambda: pickle.loads(pickled):
        with pytest.raises(ValueError, match="has changed since it was bound"):
            use()


def test_a_refused_file_leaves_the_earlier_weights(packed):
    module = relaxjit.compile(LAYERS)
    module["unbounded"].bind([MATRIX])
    with pytest.raises(OSError, match="packed for other code than this unbounded"):
        module["unbounded"].bind_packed(packed)
    twin = pickle.loads(pickle.dumps(module))
    np.testing.assert_array_equal(twin["unbounded"](ROW), np.cumsum(ROW @ MATRIX, axis=1))
