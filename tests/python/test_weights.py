"""Where bound weights come from, and how they reach copies, pickles and exports."""

import copy
import json
import multiprocessing
import pickle
import stat
import struct
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import relaxjit

X, WEIGHT, BIAS = np.array([[1, 2], [3, 4], [5, 6]], np.float32)
EXPECTED = [8, 14]


@pytest.fixture
def weighted(data):
    return relaxjit.compile(data / "weighted.py", threads=1)


def pickled(module):
    return pickle.loads(pickle.dumps(module))


def exported(module, folder):
    relaxjit.export(module, folder)
    again = relaxjit.compile(folder / "model.py", threads=1)
    again.bind(folder / "weights.safetensors")
    return again


def save_safetensors(path, tensors):
    header, data = {}, b""
    for name, (dtype, array) in tensors.items():
        place = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": place}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


@pytest.mark.parametrize("source", ["array", "tensor", "file", "deleted file"])
def test_weights_whose_source_has_changed(weighted, source, tmp_path):
    weight, path = torch.tensor(WEIGHT), tmp_path / "w.npz"
    np.savez(path, **{"layer.weight": WEIGHT, "packed.0": BIAS})
    tensors = [weight.numpy() if source == "array" else weight, [BIAS]]
    weighted.bind(path if "file" in source else tensors)
    assert pickled(weighted)(X).tolist() == EXPECTED

    weight *= 5
    np.savez(path, **{"layer.weight": X, "packed.0": BIAS})
    if source == "deleted file":
        path.unlink()
    assert copy.copy(weighted)(X).tolist() == copy.deepcopy(weighted)(X).tolist() == EXPECTED
    for write_out in pickled, lambda module: exported(module, tmp_path):
        with pytest.raises(ValueError, match=r"p_layer_weight has changed|weights are gone"):
            write_out(copy.copy(weighted))
    assert not (tmp_path / "model.py").exists()


def test_a_source_that_has_only_moved_will_do(weighted, tmp_path, monkeypatch):
    weight = torch.nn.Parameter(torch.tensor(WEIGHT))
    weighted.bind([weight, [BIAS]])
    weight.share_memory_().data = torch.zeros(2)
    monkeypatch.chdir(tmp_path)
    again = exported(weighted, Path("first"))
    monkeypatch.chdir("first")
    assert exported(again, Path("second"))(X).tolist() == EXPECTED


def test_copies_share_the_weights():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    text = """
@R.function
def main(w: R.Tensor((1 << 25,), "uint8")):
    R.func_attr({"num_input": 0})
    return w
"""
    module = relaxjit.compile(text, threads=1)
    module.bind([np.ones(1 << 25, np.uint8)])
    before = resident()
    copies = [clone(module) for clone in (copy.copy, copy.deepcopy) * 4]
    assert resident() - before < 1 << 25
    assert copies[-1]().all()


def test_state_goes_with_a_copy_and_then_its_own_way(data, tmp_path):
    module = relaxjit.compile(data / "updates.py", threads=1)
    state = np.zeros(4, np.float32)[::2]
    module.bind([X, [state]])
    assert module().tolist() == [2, 4]
    assert module["count"]().tolist() == [1, 11]
    for twin in copy.copy(module), copy.deepcopy(module), pickled(module):
        assert (twin().tolist(), twin["count"]().tolist()) == ([4, 8], [2, 12])
    assert exported(module, tmp_path)().tolist() == module().tolist() == [4, 8]
    assert not state.any()


def test_names_that_match_nothing_do_not_leave_the_attached_weights(data):
    count = relaxjit.compile(data / "updates.py", threads=1)["count"]
    with pytest.raises(ValueError, match=r"such as 'module\.calls', is that of a weight"):
        count.bind({"module.calls": X})
    count.bind({})
    assert count().tolist() == [1, 11]


def test_a_spawned_worker_takes_a_module_or_a_function(weighted):
    weighted.bind([WEIGHT, [BIAS]])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for function in weighted, weighted["main"]:
            assert pool.submit(function, X).result().tolist() == EXPECTED


def test_a_pickle_keeps_the_options_and_needs_no_weights(data):
    module = pickled(relaxjit.compile(data / "values.py", threads=1, bounds={"n": 1}))
    with pytest.raises(ValueError, match="above its upper bound of 1"):
        module(X, X)


def test_export_keeps_permissions_and_follows_links(weighted, tmp_path):
    weighted.bind([X, [X]])
    relaxjit.export(weighted, tmp_path)
    weights, blob = tmp_path / "weights.safetensors", tmp_path / "blob"
    weights.rename(blob).chmod(0o600)
    weights.symlink_to("blob")
    (tmp_path / "model.py").chmod(0o640)
    weighted.bind([WEIGHT, [BIAS]])
    assert exported(weighted, tmp_path)(X).tolist() == EXPECTED
    assert weights.is_symlink()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"blob": 0o600, "weights.safetensors": 0o600, "model.py": 0o640}


def test_shards_and_dtypes_that_no_module_has(weighted, run, data, tmp_path):
    eights = "F8_E4M3", np.zeros(2, np.uint8)
    save_safetensors(tmp_path / "1.safetensors", {"layer.weight": ("F32", WEIGHT), "other": eights})
    save_safetensors(tmp_path / "2.safetensors", {"packed.0": ("F32", BIAS), "x": ("F32", X)})
    places = {"layer.weight": 1, "other": 1, "packed.0": 2, "x": 2}
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {k: f"{n}.safetensors" for k, n in places.items()}}))
    weighted.bind(index)
    assert weighted(X).tolist() == exported(weighted, tmp_path / "a")(X).tolist() == EXPECTED
    assert "[8, 14]" in run("relaxjit", "run", data / "weighted.py", "--weights", index)

    save_safetensors(tmp_path / "1.safetensors", {"layer.weight": eights, "other": eights})
    with pytest.raises(OSError, match=r"layer\.weight: its dtype F8_E4M3 is not supported"):
        weighted.bind(index)
