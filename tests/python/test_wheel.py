"""What the installed wheel holds besides Python, and that it needs nothing else."""

import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import relaxjit

PACKAGE = Path(relaxjit.__file__).parent
LIBRARY = PACKAGE / "lib" / "librelaxjit.so"
EXAMPLE = Path(__file__).parents[2] / "examples" / "c"

MODULE = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((3,), "float32")):
        return R.add(x, x)
"""
STEPS = {
    "relaxjit": """
import relaxjit
assert list(relaxjit.compile(text)(x)) == [0, 2, 4]
""",
    "tvm": """
import tvm
from tvm.script import ir, relax
built = tvm.compile(tvm.script.from_source(text, {"I": ir, "R": relax}), "llvm")
main = tvm.relax.VirtualMachine(built, tvm.cpu())["main"]
assert list(main(tvm.runtime.tensor(x)).numpy()) == [0, 2, 4]
""",
}


def output_of(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_llvm_is_inside_and_hidden():
    assert "LLVM" not in output_of("ldd", LIBRARY)
    exported = output_of("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).split()
    assert "rxj_compile" in exported
    assert [name for name in exported if not name.startswith("rxj_")] == []


@pytest.mark.parametrize("first, second", [("tvm", "relaxjit"), ("relaxjit", "tvm")])
def test_it_shares_a_process_with_the_llvm_of_tvm(first, second):
    start = f"import numpy\nx = numpy.arange(3, dtype='float32')\ntext = {MODULE!r}\n"
    output_of(sys.executable, "-c", start + STEPS[first] + STEPS[second] + STEPS[first])


def test_each_bundled_library_has_its_licence():
    files = metadata.files("relaxjit")
    licences = " ".join(file.name for file in files if file.parent.name == "bundled")
    libraries = [file.name for file in files if file.parent.name == "relaxjit.libs"]
    assert libraries
    for library in [*libraries, "llvm"]:
        assert library.rsplit("-", 1)[0].replace("libcrypto", "libssl") in licences


def test_a_c_program_builds_against_it(tmp_path):
    output_of("cmake", "-S", EXAMPLE, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={PACKAGE}")
    output_of("cmake", "--build", tmp_path, "--target", "first")
    assert output_of(tmp_path / "first", EXAMPLE / "model.py") == "13 24\n"


def test_it_finds_the_wheels_of_nvidia_beside_it(tmp_path):
    stand_ins = list(Path(__file__).parents[2].glob("build/tests/libcudart.so.*"))
    if not stand_ins:
        pytest.skip("the stand-in is not built")
    for folder in "relaxjit/bin", "relaxjit/lib", "relaxjit.libs":
        shutil.copytree(PACKAGE.parent / folder, tmp_path / folder)
    (tmp_path / "nvidia/cu13/lib").mkdir(parents=True)
    shutil.copy(stand_ins[0], tmp_path / "nvidia/cu13/lib")
    (tmp_path / "model.py").write_text(MODULE)
    command = tmp_path / "relaxjit/bin/relaxjit", "run", tmp_path / "model.py", "--random-inputs"
    assert "out0" in output_of(*command, "--target", "cuda")
