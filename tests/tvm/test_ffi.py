"""A built library is a module of tvm-ffi's. Nothing here imports relaxjit."""

import gc
import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tvm
import tvm_ffi
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R

TESTS = Path(__file__).parents[1]
STAND_IN = Path(os.environ["RELAXJIT"]).absolute().parent / "tests/libcudart.so"

COUNTER = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def bump(count: T.Buffer((1,), "int64")):
        count[0] = count[0] + 1

    @R.function(pure=False)
    def main(count: R.Tensor((1,), "int64")):
        R.func_attr({"num_input": 0, "params": [R.const([0], "int64")]})
        Module.bump(count)
        return R.add(count, R.const(0, "int64"))

    @R.function
    def _library_ctx(x: R.Any):
        return x
"""


def build(module, library, *flags):
    command = [os.environ["RELAXJIT"], "build", module, "--output", library, *flags]
    subprocess.run(command, check=True)
    return library


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(TESTS / "python/data/values.py", tmp_path_factory.mktemp("ffi") / "libvalues.so")


@pytest.fixture(scope="module")
def values(library):
    return tvm_ffi.load_module(library)


@pytest.fixture
def counter(tmp_path):
    (tmp_path / "counter.py").write_text(COUNTER)
    return build(tmp_path / "counter.py", tmp_path / "libcounter.so")


def floats(*elements):
    return np.array(elements, np.float32)


def listed(tensor):
    return np.from_dlpack(tensor).tolist()


def python(script, *arguments, **environment):
    start = "import sys; sys.modules['torch'] = None; import tvm_ffi"  # which would import torch
    command = [sys.executable, "-c", f"{start}\n{script}", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_tensors_numbers_and_shapes(values):
    assert listed(values.main(floats(1, 2), tvm.runtime.tensor(floats(10, 20)))) == [11, 22]
    assert listed(values.scaled(floats(1, 2), 1.5)) == [1.5, 3]
    assert listed(values.scaled(floats(1, 2), 2)) == [2, 4]
    assert listed(values.main(floats(), floats())) == []
    for shape in [3, 2], tvm_ffi.Shape((3, 2)):
        matrix, dims = values.reshaped(floats(*range(6)), shape)
        assert listed(matrix) == [[0, 1], [2, 3], [4, 5]]
        assert isinstance(dims, tvm_ffi.Shape)
        assert dims == (3, 2)


def test_any_value_comes_back(values):
    plain = [None, -(2**63), 0.25, "", "seven!!", "eight!!!", "ü" * 100]
    assert [values.echo(each) for each in plain] == plain
    assert values.echo(tvm_ffi.dtype("float16")) == "float16"
    first, (second, empty) = values.echo([floats(1), tvm_ffi.List([7, []])])
    assert (listed(first), second, len(empty)) == ([1], 7, 0)


def test_an_argument_is_updated_in_place(values):
    x = floats(1, 2)
    assert listed(values.bumped(x)) == x.tolist() == [2, 3]


def test_an_opaque_result_goes_back_to_its_own_library(values, library, tmp_path):
    _, add_twice = values.make_adder(floats(1, 2))
    assert listed(values.apply(add_twice, floats(10, 20))) == [12, 24]
    other = tvm_ffi.load_module(shutil.copy(library, tmp_path))
    with pytest.raises(ValueError, match="apply: f: the object is of another library"):
        other.apply(add_twice, floats(10, 20))


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("main", [floats(1)], "takes 2 inputs"),
        ("main", [floats(1)] * 3, "takes 2 inputs"),
        ("main", [floats(1), floats(1, 2)], "y.*1.*2|y.*2.*1"),
        ("main", [floats(1), np.ones(1)], "float64"),
        ("main", [floats(1, 2), floats(1, 2, 3, 4)[::2]], "y: the tensor is strided"),
        ("main", [floats(1), "x"], "a string"),
        ("echo", [{"a": 1}], "echo: value: expected a tensor"),
        ("reshaped", [floats(*range(6)), [2, 3.0]], "only integers"),
    ],
)
def test_errors_are_its_errors(values, name, arguments, words):
    with pytest.raises(ValueError, match=words):
        values[name](*arguments)
    assert listed(values.main(floats(1), floats(2))) == [3]


def test_a_list_that_holds_itself_is_refused(values):
    endless = tvm_ffi.List([])
    endless.append(endless)
    with pytest.raises(ValueError, match="nested more deeply"):
        values.echo(endless)
    endless.clear()


def test_results_are_freed(values):
    x = np.ones(1 << 20, np.float32)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(100):
        values.echo([x, [x]])
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 100_000  # of 800,000 KiB


def test_threads_take_turns_at_one_state(counter):
    count = tvm_ffi.load_module(counter).main
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: listed(count())[0], range(2000))) == [*range(1, 2001)]


def test_results_outlive_a_library_that_is_unloaded(counter):
    for _ in range(2):
        module = tvm_ffi.load_module(counter, keep_module_alive=False)
        results = [module.main(), module.main()]
        del module
        gc.collect()
        assert str(counter) not in Path("/proc/self/maps").read_text()
        assert [*map(listed, results)] == [[1], [2]]


def test_tvm_calls_it_from_its_own_vm(values):
    @I.ir_module
    class Caller:
        @R.function
        def main(x: R.Tensor((2,), "float32")):
            return R.call_pure_packed("test.add", x, x, ty_args=R.Tensor((2,), "float32"))

    tvm_ffi.register_global_func("test.add", values.main, override=True)
    machine = relax.VirtualMachine(tvm.compile(Caller, "llvm"), tvm.cpu())
    assert listed(machine["main"](tvm.runtime.tensor(floats(1, 2)))) == [2, 4]


def test_where_it_finds_the_runtime(tmp_path):
    """A copy of the command builds it, and is then removed."""
    home, built = tmp_path / "home", Path(os.environ["RELAXJIT"]).absolute()
    home.mkdir()
    shutil.copy(built.with_name("librelaxjit.so.0"), home)
    library = tmp_path / "libvalues.so"
    command = [built, "build", TESTS / "python/data/values.py", "--output", library]
    subprocess.run(command, env=os.environ | {"LD_LIBRARY_PATH": str(home)}, check=True)
    shutil.rmtree(home)

    script = "print(tvm_ffi.load_module(sys.argv[1]).echo(7))"
    assert "RuntimeError: this library needs librelaxjit_runtime" in python(script, library).stderr
    assert python(script, library, LD_LIBRARY_PATH=str(built.parent)).stdout == "7\n"
    shutil.copy(built.with_name("librelaxjit_runtime.so.0"), tmp_path)
    assert python(script, library).stdout == "7\n"


@pytest.mark.skipif(not STAND_IN.exists(), reason="./dev test builds the stand-in")
def test_tensors_stay_on_a_gpu(tmp_path):
    (tmp_path / "gpu.py").write_text("""
@R.function
def count(size: R.Shape(["n"])):
    n = T.int64()
    return R.arange(0, n, 1, "int64")

@R.function
def squares(x: R.Tensor((3,), "int64")):
    return R.tensor_to_shape(R.multiply(x, x))
""")
    library = build(tmp_path / "gpu.py", tmp_path / "libgpu.so", "--target", "cuda")
    script = (
        "m = tvm_ffi.load_module(sys.argv[1]); x = m.count([3]); print(x.device, *m.squares(x))"
    )
    done = python(script, library, RELAXJIT_CUDART=str(STAND_IN))
    assert (done.stdout, done.stderr) == ("cuda:0 0 1 4\n", "")
