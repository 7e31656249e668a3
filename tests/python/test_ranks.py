"""Jobs of several ranks, under Open MPI's mpirun. The scripts in ranks/ are what each rank runs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import relaxjit

HERE = Path(__file__).parent
STAND_IN = HERE.parents[1] / "build/tests/libcudart.so"
COMMAND = [sys.executable, "-m", "relaxjit"]

MLP = """
@R.function
def main(x: R.Tensor((2, 8), "float32"), up: R.Tensor((8, "h"), "float32"),
         down: R.Tensor(("h", 8), "float32")):
    R.func_attr({"num_input": 1})
    return R.ccl.allreduce(R.matmul(R.nn.relu(R.matmul(x, up)), down))
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Built by the command that the error gives, but in another folder."""
    built = tmp_path_factory.mktemp("mpi") / "librelaxjit_mpi.so"
    told = subprocess.run(
        [sys.executable, "-c", "import relaxjit; relaxjit.world()"],
        env=os.environ | {"OMPI_COMM_WORLD_SIZE": "2", "RELAXJIT_MPI": str(built)},
        capture_output=True,
        text=True,
        check=False,
    )
    (command,) = re.findall(r"cd .* -o ", told.stderr)
    subprocess.run(f"{command} {built}", shell=True, check=True)
    return built


@pytest.fixture
def mpirun(library, tmp_path):
    def run(*words, fails=False, **variables):
        """Returns the job's output, or its errors if it `fails`."""
        done = subprocess.run(
            [HERE.parent / "mpi/run.sh", *map(str, words)],
            env=os.environ | {"RELAXJIT_MPI": str(library), "OMP_NUM_THREADS": "1", **variables},
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert bool(done.returncode) == fails, done.stderr
        assert "time limit" not in done.stderr
        return done.stderr if fails else done.stdout

    return run


def script(name):
    return sys.executable, HERE / "ranks" / name


# ---- Python ----


def test_without_a_launcher_there_is_one_rank():
    world = relaxjit.world()
    assert (world.rank, world.size, world.share(b"own")) == (0, 1, [b"own"])
    with pytest.raises(ValueError, match="1 groups already"):
        relaxjit.world(groups=2)


def test_each_collective_in_each_dtype(mpirun):
    assert mpirun("-n", 3, *script("collectives.py")).count("done") == 3


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_split_networks_give_one_ranks_results(mpirun, ranks, target):
    if target == "cuda" and not (STAND_IN.parent / "libnccl.so.2").exists():
        pytest.skip("the stand-in is not built")
    machine = {"RELAXJIT_CUDART": str(STAND_IN), "STANDIN_DEVICES": "3"}
    assert mpirun("-n", ranks, *script("networks.py"), target, **machine) == "mlp\ndecoder\n"


@pytest.mark.parametrize(
    ("ending", "message"),
    [("raise KeyError", "rank 1 has left the job"), ("os.kill(os.getpid(), 9)", "rank 1 with PID")],
)
def test_the_end_of_one_rank_ends_the_job(mpirun, ending, message):
    code = f"import os, relaxjit\nw = relaxjit.world()\nif w.rank == 1: {ending}\nw.share(b'')"
    assert message in mpirun("-n", 2, sys.executable, "-c", code, fails=True)


def test_a_model_is_split_by_its_own_plan(mpirun, tmp_path):
    import torch
    from tiny_models import save_decoder, tokens

    from relaxjit.transformers import ModelForCausalLM

    ids, layer = tokens(2, 5), {"num_hidden_layers": 1}
    uneven = {"vocab_size": 97, "tie_word_embeddings": True, "attention_bias": True, **layer}
    save_decoder("llama", tmp_path / "llama", intermediate_size=128, head_dim=32, **uneven)
    quantised = ModelForCausalLM.from_pretrained(tmp_path / "llama", weights="int4", threads=1)
    expected = {
        "ids": ids,
        ("phi3", None): save_decoder("phi3", tmp_path / "phi3", intermediate_size=95, **layer)(ids)[
            0
        ],
        ("llama", "int4"): quantised(ids).logits,
    }
    save_decoder(
        "llama", tmp_path / "odd", hidden_size=48, num_attention_heads=6, num_key_value_heads=3
    )
    save_decoder("gpt2", tmp_path / "gpt2")
    torch.save(expected, tmp_path / "expected.pt")
    assert mpirun("-n", 2, *script("models.py"), tmp_path).count("done") == 2


# ---- The command ----


@pytest.fixture
def shards(tmp_path):
    """Writes the MLP and its files for two ranks, and returns its result."""
    random = np.random.default_rng(0)
    x, up, down = (random.normal(size=s).astype(np.float32) for s in [(2, 8), (8, 6), (6, 8)])
    (tmp_path / "mlp.py").write_text(MLP)
    np.savez(tmp_path / "x.npz", x=x)
    for rank, part in enumerate([slice(0, 2), slice(2, 6)]):
        np.savez(tmp_path / f"shard{rank}.npz", up=up[:, part].copy(), down=down[part])
    return np.maximum(x @ up, 0) @ down


FILES = "--inputs", "x.npz", "--weights", "shard{rank}.npz"


def test_rank_0_prints_and_writes(mpirun, shards, tmp_path):
    assert mpirun("-n", 2, *COMMAND, "run", "mlp.py", *FILES).count("out0") == 1
    report = mpirun("-n", 2, *COMMAND, "bench", "mlp.py", *FILES, "--json", "--output", "y.npz")
    assert json.loads(report)["median_us"] > 0
    mpirun("-n", 2, *COMMAND, "run", "mlp.py", *FILES, "--output", "y{rank}.npz")
    for name in "y.npz", "y0.npz", "y1.npz":
        np.testing.assert_allclose(np.load(tmp_path / name)["out0"], shards, atol=1e-5)


STAGES = """
@R.function(pure=False)
def main(x: R.Tensor((3000,), "float32")):
    y = R.ccl.allreduce(R.add(x, R.astype(R.ccl.worker_id(), "float32")))
    if R.less(R.ccl.worker_id(), R.const(2, "int64")):
        R.ccl.send_to_next_group(y)
        z = y
    else:
        z = R.multiply(R.ccl.recv_from_prev_group([3000]), y)
    return R.ccl.allreduce(z, in_group=False)
"""


def test_groups_are_pipeline_stages(mpirun, tmp_path):
    (tmp_path / "stages.py").write_text(STAGES)
    np.savez(tmp_path / "x.npz", x=np.ones(3000, np.float32))
    printed = mpirun("-n", 4, *COMMAND, "run", "stages.py", "--inputs", "x.npz", "--groups", 2)
    first, second = 1 + 2, 3 + 4
    assert f"= [{2 * first + 2 * first * second}, " in printed


def test_the_command_names_the_rank_that_failed(mpirun, shards, tmp_path):
    errors = mpirun("-n", 3, *COMMAND, "run", "mlp.py", *FILES, fails=True)
    assert re.search(r"error: rank 2: .*shard2.npz", errors)
    (tmp_path / "other.py").write_text(MLP.replace("nn.relu", "abs"))
    jobs = [("-n", 1, *COMMAND, "run", name, *FILES) for name in ("mlp.py", "other.py")]
    errors = mpirun(*jobs[0], ":", *jobs[1], fails=True)
    assert errors.count("rank 1 runs another module than rank 0") == 1
