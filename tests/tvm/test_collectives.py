"""TVM's collectives become the packed calls that TVM makes of them. It cannot run them on a CPU."""

import os
import re
import subprocess

import numpy as np
import tvm
from tvm import relax

STEPS = [
    *(lambda x, op=op: relax.op.ccl.allreduce(x, op) for op in ("sum", "prod", "min", "max")),
    lambda x: relax.op.ccl.allreduce(x, "avg", in_group=False),
    lambda x: relax.op.ccl.allgather(x, 1),
    lambda x: relax.op.ccl.allgather(x, 1, in_group=False),
    relax.op.ccl.broadcast_from_worker0,
    lambda x: relax.op.ccl.scatter_from_worker0(x, 1, axis=1),
    lambda x: relax.op.distributed.redistribute_replica_to_shard(x, 2, axis=1),
]


def chain():
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4, 6), "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            for step in STEPS:
                x = builder.emit(step(x))
            x = builder.emit_output(x)
        builder.emit_func_output(x)
    return builder.get()


def packed_calls(text):
    """Each one's name, and its arguments after the tensor."""
    text = re.sub(r"T\.int64\((\d)\)", r"\1", text)
    return re.findall(r'"(runtime\.disco\.\w+)"\)?, \(\w+, (.*?)\), out_ty', text)


def test_both_forms_agree_with_tvm_and_run_as_one_rank(tmp_path):
    def relaxjit(*words):
        return subprocess.check_output([os.environ["RELAXJIT"], *words], text=True)

    legal = tvm.relax.transform.LegalizeOps()(chain()).script()
    (tmp_path / "high.py").write_text(chain().script())
    (tmp_path / "legal.py").write_text(legal)
    ours = relaxjit("lower", tmp_path / "high.py", "--passes", "LegalizeOps")
    assert len(packed_calls(legal)) == len(STEPS) - 1
    assert packed_calls(ours) == packed_calls(legal)

    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    np.savez(tmp_path / "x.npz", x=x)
    for name in "high.py", "legal.py":
        output = tmp_path / "y.npz"
        relaxjit("run", tmp_path / name, "--inputs", tmp_path / "x.npz", "--output", output)
        np.testing.assert_array_equal(np.load(output)["out0"], x[:, :3])
