"""For each rank: every collective against numpy, in each dtype, small and large; and failures."""

import functools

import numpy as np
import pytest

import relaxjit

world = relaxjit.world()
rank, size = world.rank, world.size
module = relaxjit.compile(
    "@R.function\ndef main(x: R.Tensor(('n',), 'float32')): return R.ccl.allreduce(x)\n", threads=1
)


def run(name, x, *middle, count=1):
    out = np.ones(int(x.size * count), x.dtype)
    module.builtin(f"runtime.disco.{name}")(x, *middle, out)
    return out


def reductions(parts):
    """16-bit floats are combined in float32, and integers wrap around."""
    dtype = parts[0].dtype
    wide = [x.astype(np.float32) if dtype == np.float16 else x for x in parts]
    total, *others = (
        functools.reduce(f, wide) for f in (np.add, np.multiply, np.minimum, np.maximum)
    )
    if dtype.kind == "f":
        others.append(total / size)
    elif dtype.kind != "b":
        others.append(np.sign(total) * (abs(total.astype(object)) // size))
    return [x.astype(dtype) for x in (total, *others)]


def part_of(number, dtype, length):
    random = np.random.default_rng([number, length])
    if dtype == "bool":
        return random.random(length) < 0.5
    if dtype == "float16":  # in eighths, so that a sum in float32 is exact in any order
        values = random.integers(-16000, 16000, length) / 8
    elif "float" in dtype:
        values = random.integers(-99, 99, length).astype(dtype)
    else:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, length, dtype)
    values[number] = np.nan
    return values.astype(dtype)


np.seterr(all="ignore")
for dtype in "float16", "float32", "float64", "int8", "uint16", "int32", "uint64", "bool":
    for length in 6, 6000:
        parts = [part_of(number, dtype, length) for number in range(size)]
        own, whole = parts[rank], np.concatenate(parts)
        for kind, expected in enumerate(reductions(parts)):
            np.testing.assert_array_equal(
                run("allreduce", own, relaxjit.Shape([kind]), 0), expected
            )
        np.testing.assert_array_equal(run("allgather", own, 0, count=size), whole)
        np.testing.assert_array_equal(run("broadcast_from_worker0", own, 0), parts[0])
        found = run("gather_to_worker0", own, 0, count=size)
        np.testing.assert_array_equal(found, np.zeros_like(whole) if rank else whole)
        found = run("scatter_from_worker0", own, 0, count=1 / size)
        np.testing.assert_array_equal(found, np.split(parts[0], size)[rank])

# Every float16, alone and with one that rounds it.
halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
for other in halves * 0, halves[::-1], np.roll(halves, 3000):
    parts = [halves, other.copy(), np.zeros_like(halves)]
    for kind in 0, 4:
        found = run("allreduce", parts[rank], relaxjit.Shape([kind]), 0)
        np.testing.assert_array_equal(found, reductions(parts)[kind])

passed = np.arange(6000.0) * (rank == 0)
if rank == 0:
    module.builtin("runtime.disco.send_to_worker")(passed, 1)
elif rank == 1:
    module.builtin("runtime.disco.recv_from_worker")(passed, 0)
else:
    with world.together():
        pass
assert passed[-1] == 5999 * (rank < 2)

ones = np.ones(4, np.float32)
with pytest.raises(RuntimeError, match=r"a sum of 4 float32.*a sum of 3 float32|of 3.*of 4"):
    module(ones[rank == 1 :])
with pytest.raises(TypeError if rank == 1 else RuntimeError, match="y after 0 arguments"):
    module(y=ones) if rank == 1 else module(ones)
with (
    pytest.raises(KeyError if rank == 2 else RuntimeError, match="lost"),
    world.together(),
):
    {}["lost"] if rank == 2 else None
assert world.share(bytes([rank]) * (rank * 3000)) == [bytes([r]) * (r * 3000) for r in range(size)]
assert module(ones).tolist() == [size] * 4
print("done")
