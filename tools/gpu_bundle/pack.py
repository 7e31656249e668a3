"""Gathers all that checks the CUDA target on a machine with a driver, the toolkit and numpy."""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import slim_llvm

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
MOST_BYTES = 60_000_000
PROPERTY_TESTS = "test_torch_operators.py", "test_onnx_operators.py", "onnx_graphs.py"

# These must be the other machine's own: the C library, because the driver is built against it.
LEFT_OUT = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|cuda|cudart|nccl)\.so")


def copy_stripped(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["strip", "--strip-unneeded", source, "-o", folder / source.name], check=True)


def libraries_of(programs: list[Path], folder: Path) -> set[Path]:
    """Those that `folder` has take the places of the system's, and are not listed."""
    listing = slim_llvm.output_of("env", f"LD_LIBRARY_PATH={folder}", "ldd", *programs)
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    return {Path(path) for name, path in found if not LEFT_OUT.match(name)} - set(folder.glob("*"))


def add_programs(build: Path, bundle: Path) -> None:
    programs = [build / "relaxjit", *sorted((build / "tests").glob("cuda.*"))]
    folder = (bundle / "lib").resolve()
    folder.mkdir(parents=True)
    (llvm,) = (each for each in libraries_of(programs, folder) if each.match("libLLVM*"))
    slim_llvm.link(build, [*programs, build / "librelaxjit.so"], folder / llvm.name)
    for library in libraries_of(programs, folder):
        copy_stripped(library, folder)
    for program in programs:
        copy_stripped(program, bundle / "bin")


def add_python_package(build: Path, bundle: Path) -> None:
    """The extension keeps to the stable ABI, and finds the library in the bundle's lib/."""
    package = bundle / "relaxjit"
    shutil.copytree(ROOT / "python/relaxjit", package, ignore=shutil.ignore_patterns("__pycache__"))
    includes = [f"-I{ROOT / 'include'}", f"-I{sysconfig.get_path('include')}"]
    flags = ["-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", "-DPy_LIMITED_API=0x030a0000", *includes]
    sources = sorted(ROOT.glob("python/native/*.c"))
    output = package / "_native.abi3.so"
    subprocess.run(["cc", *flags, *sources, f"-L{build}", "-lrelaxjit", "-o", output], check=True)
    (bundle / "relaxjit-0.dist-info").mkdir()
    (bundle / "relaxjit-0.dist-info/METADATA").write_text("Name: relaxjit\nVersion: 0\n")


def gather(build: Path, corpus: Path | None, bundle: Path) -> None:
    add_programs(build, bundle)
    examples = (model.parent for model in ROOT.glob("examples/*/model.py"))
    for folder in (*ROOT.glob("tests/*/data"), ROOT / "bench/data", *examples):
        shutil.copytree(folder, bundle / folder.relative_to(ROOT))
    if corpus:
        cases = sorted(corpus.glob("*/*/case.json"))
        if not cases:
            raise SystemExit(f"{corpus} has no */*/case.json")
        for case in cases:
            folder = bundle / "corpus" / case.parent.relative_to(corpus)
            shutil.copytree(case.parent, folder, copy_function=shutil.copyfile)
    for folder in (path for path in bundle.rglob("*") if path.is_dir()):
        folder.chmod(0o755)  # a corpus may be read-only
    helpers = HERE / "decoder.py", HERE / "layers.py", ROOT / "bench/models.py"
    for script in (*HERE.glob("*_gpu.py"), *helpers):
        shutil.copy(script, bundle)
    for name in PROPERTY_TESTS:
        shutil.copy(ROOT / "tests/python" / name, bundle / "tests/python")
    add_python_package(build, bundle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("corpus", type=Path, nargs="?", help="a folder of */*/case.json")
    options = parser.parse_args()
    bundle = options.build / "gpu-bundle"
    archive = bundle.with_suffix(".tar.xz")
    shutil.rmtree(bundle, ignore_errors=True)
    gather(options.build, options.corpus, bundle)
    # The tests are much alike, so they go side by side, each within the dictionary's reach.
    xz = "xz -T0 --block-size=128MiB --lzma2=preset=1,dict=8MiB"
    subprocess.run(
        ["tar", "--sort=name", "-I", xz, "-cf", archive, "-C", bundle.parent, bundle.name],
        check=True,
    )
    size = archive.stat().st_size
    print(f"{archive}: {size / 1e6:.1f} MB. Unpack it, and run gpu-bundle/check_gpu.py.")
    if size >= MOST_BYTES:
        raise SystemExit(f"that is not under {MOST_BYTES // 10**6} MB")


if __name__ == "__main__":
    main()
