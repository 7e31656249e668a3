#!/usr/bin/env python3
"""Checks relaxjit's CUDA target on this machine's GPU, and writes a report.

The most important comes first: each feature, other results, compute-sanitizer on small cases, times
beside PyTorch's, and then the long sweeps. Every check is a process of its own, and is reported as
it ends. Each part has a share of the time, and what it does not reach is reported as not run. The
exit status is 1 if anything failed, or if the features or the results ran out of time.
"""

from __future__ import annotations

import argparse
import fnmatch
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

BUNDLE = Path(__file__).resolve().parent
RELAXJIT = BUNDLE / "bin/relaxjit"
EXAMPLE = BUNDLE / "examples/shapes/model.py"
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
MODEL_TOLERANCE = 2e-4
SANITIZER_STATUS = 99
SKIPPED_STATUS = 77
INHERITED_FOLDERS = list(filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
MOST_SECONDS_EACH = 120  # so that one check that hangs leaves time for the others
GRACE_SECONDS = 2
FEATURES = (
    "device enqueue queue cublaslt paged decoder attention matvec ordering sampling graphs gemm"
)
SANITIZED = "enqueue cublaslt paged sampling"
TORCH_CHECKS = ("streams", "capture", "faults", "backend", "last_gpu")
HEATS = ("decoder", "matvec", "attention", "matmul", "sampling")

Json = dict[str, Any]


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


class CutOff(Exception):
    """Its time ran out. The message is what it had said by then."""


@dataclass
class Place:
    """Where, and until when, one check may run."""

    scratch: Path
    deadline: float

    def execute(self, *words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        """Output goes to files, so that none is lost if the time runs out."""
        out, err = self.scratch / "stdout.txt", self.scratch / "stderr.txt"
        command = [str(word) for word in words]
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                command, cwd=BUNDLE, stdout=stdout, stderr=stderr, start_new_session=True
            )
            is_done = finishes(process, self.deadline - time.monotonic())
        said, complaints = (path.read_text(errors="replace") for path in (out, err))
        tail = (said + complaints).rstrip()[-1500:]
        if not is_done:
            raise CutOff(tail)
        if process.returncode == SKIPPED_STATUS:
            raise Skipped(tail)
        if process.returncode != status:
            raise Failed(f"exit {process.returncode}: {tail}")
        return subprocess.CompletedProcess(command, status, said, complaints)


def finishes(process: subprocess.Popen[bytes], seconds: float) -> bool:
    """If not, it is ended: gently at first, so that a test ends the case that it forked."""
    for step, ending in enumerate((signal.SIGTERM, signal.SIGKILL)):
        try:
            process.wait(GRACE_SECONDS if step else seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, ending)
        else:
            return not step
    return False


# A check returns what there is to say about its success.
Check = tuple[str, Callable[[Place], str]]


def require_close(found: Path, expected: Path, tolerance: float) -> None:
    """Floats may differ by `tolerance` of the largest expected magnitude; nothing else may."""
    with np.load(found) as got, np.load(expected) as want:
        if set(got) != set(want):
            raise Failed(f"the results are {list(got)}, not {list(want)}")
        for key in want:
            a, b = got[key], want[key]
            if (a.shape, a.dtype) != (b.shape, b.dtype):
                raise Failed(f"{key} is {a.dtype}{a.shape}, not {b.dtype}{b.shape}")
            inexact = np.isfinite(b) & (b.dtype.kind == "f")
            if not np.array_equal(a[~inexact], b[~inexact], equal_nan=b.dtype.kind == "f"):
                raise Failed(f"{key} differs in an integer, a NaN or an infinity")
            a, b = a[inexact].astype("float64"), b[inexact].astype("float64")
            error = np.abs(a - b).max(initial=0) / max(np.abs(b).max(initial=0), 1e-30)
            if not error <= tolerance:
                raise Failed(f"{key} is off by {error:.1e}")


def make_input(spec: Json) -> Any:
    if "values" in spec:
        return np.array(spec["values"]).astype(spec["dtype"])
    random = np.random.RandomState(zlib.crc32(spec["name"].encode()))
    draw = random.uniform if np.dtype(spec["dtype"]).kind == "f" else random.randint
    return np.asarray(draw(spec["low"], spec["high"], spec["shape"])).astype(spec["dtype"])


def inputs_of(folder: Path, run: Json, scratch: Path) -> Path:
    if "stored" in run:
        return folder / str(run["stored"])
    np.savez(scratch / "in.npz", **{spec["name"]: make_input(spec) for spec in run["inputs"]})
    return scratch / "in.npz"


def run_case(case: Json, module: str, prefix: list[str], place: Place) -> str:
    folder, made = case["folder"], place.scratch / "out.npz"
    for run in case["runs"]:
        given = inputs_of(folder, run, place.scratch)
        flags = ["--function", run["function"], "--inputs", given, "--output", made]
        command = [*prefix, RELAXJIT, "run", folder / module, "--target", "cuda", *flags]
        said = place.execute(*command, status=int("refused" in run)).stderr
        if missing := [word for word in run.get("refused", []) if word not in said]:
            raise Failed(f"the message lacks {missing}: {said}")
        if "refused" not in run:
            require_close(made, folder / run["expected"], case["tolerance"])
    return ""


def run_beside_cpu(module: Path, prefix: list[str], place: Place) -> str:
    call = [RELAXJIT, "run", module, "--random-inputs", "--output"]
    place.execute(*call, place.scratch / "cpu.npz", "--threads", "1")
    place.execute(*prefix, *call, place.scratch / "cuda.npz", "--target", "cuda")
    require_close(place.scratch / "cuda.npz", place.scratch / "cpu.npz", MODEL_TOLERANCE)
    return ""


def run_test(program: Path, place: Place) -> str:
    """A context takes longer to make than most cases to run, so at first they share one. But then
    one case's fault fails those after it, so after any failure each gets a process."""
    try:
        return run_cases(program, "no", place)
    except Failed as first:
        return f"{run_cases(program, 'yes', place)}; but in one process, {str(first)[:400]}"


def run_cases(program: Path, forks: str, place: Place) -> str:
    """The log has each case as it ends, which the output has only after the last."""
    log = place.scratch / "log.tap"
    try:
        done = place.execute("env", f"CK_FORK={forks}", f"CK_TAP_LOG_FILE_NAME={log}", program)
    except CutOff:
        lines = log.read_text(errors="replace").splitlines()
        passed = f"{sum(line.startswith('ok') for line in lines)} cases had passed"
        if failures := [line[:300] for line in lines if line.startswith("not ok")]:
            raise Failed("\n".join([f"{passed} when it was cut off", *failures[:5]])) from None
        raise CutOff(passed) from None
    return done.stdout.strip().splitlines()[-1]


def run_words(words: list[Any], place: Place) -> str:
    place.execute(*words)
    return ""


def run_python(words: list[object], place: Place) -> str:
    """PyTorch brings CUDA libraries of its own, which the toolkit's must not replace."""
    folders = f"LD_LIBRARY_PATH={':'.join([str(BUNDLE / 'lib'), *INHERITED_FOLDERS])}"
    return place.execute("env", folders, sys.executable, "-u", *words).stdout.rstrip()


def has(*packages: str) -> bool:
    return all(importlib.util.find_spec(name) for name in packages)


def properties() -> Iterator[Check]:
    """The operators beside PyTorch's and ONNX's own. Each test is a process, since one fault of a
    kernel fails all that follow it."""
    suites = {"torch": ["torch", "torchvision"], "onnx": ["onnx", "onnxruntime"]}
    for suite, needs in suites.items():
        path = f"tests/python/test_{suite}_operators.py"
        text = (BUNDLE / path).read_text() if has("pytest", *needs) else ""
        families = re.findall(r"^@family.*\ndef (\w+)", text, re.MULTILINE)
        others = re.findall(r"^def (test_(?!family)\w+)", text, re.MULTILINE)
        for test in [f"test_family[{name}]" for name in families] + others:
            yield f"{suite}/{test.removeprefix('test_')}", partial(run_property, f"{path}::{test}")


def run_property(test: str, place: Place) -> str:
    run_python(["-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider", test], place)
    return ""


def features(has_torch: bool) -> Iterator[Check]:
    for name in FEATURES.split():
        yield f"tests/cuda.{name}", partial(run_test, BUNDLE / f"bin/cuda.{name}")
    for name in TORCH_CHECKS if has_torch else ():
        yield f"torch/{name}", partial(run_python, ["torch_gpu.py", name])


def sweeps() -> Iterator[Check]:
    """The other test programs, some of which have hundreds of cases."""
    for program in sorted(BUNDLE.glob("bin/cuda.*")):
        if program.suffix[1:] not in FEATURES.split():
            yield f"tests/{program.name}", partial(run_test, program)


def timings(options: argparse.Namespace, has_torch: bool) -> Iterator[Check]:
    flags = ["--small"] * options.small + ["--on-cpu"] * bool(options.cudart)
    nets = ["lstm"] if options.small else sorted(p.stem for p in BUNDLE.glob("bench/data/*.py"))
    for heat in (*HEATS, *nets, "schedules") if has_torch else ():
        yield f"race/{heat}", partial(run_python, ["race_gpu.py", heat, *flags])
    for name, module in models(not options.small):
        yield f"graphs/{name}", partial(time_model, module)


def time_model(module: Path, place: Place) -> str:
    bench = [RELAXJIT, "bench", module, "--target", "cuda", "--random-inputs", "--json", "--config"]
    times = {
        graphs: json.loads(place.execute(*bench, f"relaxjit.graphs={graphs}").stdout)["median_us"]
        for graphs in ("true", "branches", "false")
    }
    return ", ".join(f"{each:.1f} us with graphs={graphs}" for graphs, each in times.items())


def models(full_size: bool) -> Iterator[tuple[str, Path]]:
    yield "example/shapes", EXAMPLE
    if full_size:
        for module in sorted(BUNDLE.glob("bench/data/*.py")):
            yield f"bench/{module.stem}", module


def results(full_size: bool, prefix: list[str]) -> Iterator[Check]:
    for name, module in models(full_size):
        yield name, partial(run_beside_cpu, module, prefix)
    for path in sorted(BUNDLE.glob("corpus/*/*/case.json")):
        case = {**json.loads(path.read_text()), "folder": path.parent}
        name = path.parent.relative_to(BUNDLE / "corpus").as_posix()
        if "cuda" in case.get("targets", ["cuda"]) and (
            full_size or not name.startswith("models/")
        ):
            for module in case["modules"]:
                yield f"{name}/{module}", partial(run_case, case, module, prefix)


def sanitized(program: str) -> Iterator[Check]:
    """Scheduled kernels come first, as they have the barriers."""
    checks = [
        (f"{name} {tool}", check)
        for tool in SANITIZERS
        for name, check in results(
            False, [program, "--tool", tool, "--error-exitcode", str(SANITIZER_STATUS)]
        )
        if "/stages/" not in name and not name.startswith("refusals/")
    ]
    memcheck = [program, "--target-processes", "all", "--error-exitcode", str(SANITIZER_STATUS)]
    for name in SANITIZED.split():
        words = [*memcheck, "--report-api-errors", "no", BUNDLE / f"bin/cuda.{name}"]
        yield f"tests/cuda.{name} memcheck", partial(run_words, words)
    yield from sorted(checks, key=lambda check: "/gpu.py" not in check[0])


def attempt(check: Check, deadline: float) -> tuple[str, str]:
    if time.monotonic() >= deadline:
        return "not run", ""
    with tempfile.TemporaryDirectory() as scratch:
        deadline = min(deadline, time.monotonic() + MOST_SECONDS_EACH)
        try:
            return "passed", check[1](Place(Path(scratch), deadline))
        except CutOff as said:
            return "cut off", str(said)
        except Skipped as why:
            return "skipped", str(why)
        except Failed as why:
            return "FAILED", str(why)
        except Exception as why:  # a mistake in one check must not end the others
            return "FAILED", repr(why)


def run_part(
    checks: list[Check], deadline: float, jobs: int, tell: Callable[[str], None]
) -> Counter[str]:
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(jobs) as pool:
        names = {pool.submit(attempt, check, deadline): check[0] for check in checks}
        for done in as_completed(names):
            verdict, detail = done.result()
            counts[verdict] += 1
            if verdict != "not run":
                tell(f"  {verdict:8} {names[done]}{': ' * bool(detail)}{detail}")
    return counts


def set_environment(cudart: Path | None, links: Path) -> None:
    """The test programs link to the CUDA runtime by its soname, which `links` can stand in for."""
    nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve()
    toolkit = Path(os.environ.setdefault("CUDA_HOME", str(nvcc.parent.parent)))
    os.environ["PATH"] += f":{toolkit / 'bin'}"
    os.environ |= {"RELAXJIT_CACHE": "off", "TEST_TARGET": "cuda"}
    if cudart:
        os.environ["RELAXJIT_CUDART"] = str(cudart.resolve())
        for major in (12, 13):
            (links / f"libcudart.so.{major}").symlink_to(cudart.resolve())
    folders = [links, BUNDLE / "lib", toolkit / "lib64", toolkit / "lib"]
    os.environ["LD_LIBRARY_PATH"] = ":".join([*map(str, folders), *INHERITED_FOLDERS])


def describe_machine(cudart: Path | None) -> str:
    if cudart:
        return f"The CUDA runtime is {cudart}. If that is the stand-in, no time here is a GPU's."
    if not shutil.which("nvidia-smi"):
        return "There is no nvidia-smi to name the GPU."
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return f"GPU and driver: {subprocess.run(query, capture_output=True, text=True).stdout.strip()}"


def say(report: TextIO, text: str) -> None:
    for stream in (sys.stdout, report):
        print(text, file=stream, flush=True)


def check_all(options: argparse.Namespace, tell: Callable[[str], None]) -> bool:
    start, full_size = time.monotonic(), not options.small
    jobs = min(len(os.sched_getaffinity(0)), 12)
    sanitizer = shutil.which("compute-sanitizer")
    has_torch = has("torch")
    # The title, the checks, how many run at once, and the share of the time by which they end.
    parts: list[tuple[str, list[Check], int, float]] = [
        ("features", list(features(has_torch and not options.cudart)), jobs, 0.18),
        ("results", list(results(full_size, [])), jobs, 0.27),
        ("compute-sanitizer", list(sanitized(sanitizer)) if sanitizer else [], jobs, 0.38),
        ("timings", list(timings(options, has_torch)), 1, 0.85),
        ("sweeps", [*properties(), *sweeps()], jobs, 1),
    ]
    tell(subprocess.run([RELAXJIT, "--version"], capture_output=True, text=True).stdout.strip())
    tell(describe_machine(options.cudart))
    if not has_torch:
        tell("There is no PyTorch, so nothing is checked or timed beside it.")
    passed, is_sound = 0, True
    for title, checks, at_once, share in parts:
        chosen = [c for c in checks if any(fnmatch.fnmatch(c[0], p) for p in options.only)]
        tell(f"\n{title}")
        counts = run_part(chosen, start + share * options.seconds, at_once, tell)
        passed += counts["passed"]
        may_be_cut_short = title not in ("features", "results")
        is_whole = counts["passed"] + counts["skipped"] == len(chosen)
        is_sound &= not counts["FAILED"] and (may_be_cut_short or is_whole)
        summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        nothing = "none is selected" if checks else "not run, since it is not installed"
        tell(f"{title}: {summary or nothing}")
    tell(f"\n{time.monotonic() - start:.0f} s in all")
    return is_sound and passed > 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.txt"))
    parser.add_argument("--seconds", type=float, default=560, help="the time for everything")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB", help="checks by name")
    parser.add_argument("--small", action="store_true", help="leave out the full-size models")
    parser.add_argument("--cudart", type=Path, help="another CUDA runtime, such as the stand-in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as links, options.report.open("w") as report:
        set_environment(options.cudart, Path(links))
        return 0 if check_all(options, partial(say, report)) else 1


if __name__ == "__main__":
    sys.exit(main())
