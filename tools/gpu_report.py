"""Reports what each CUDA kernel of a module needs and does, without a GPU.

Registers, spills and shared memory come from ptxas. The rest is counted in one call on the
stand-in runtime, with random inputs.
"""

from __future__ import annotations

import argparse
import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

COMPILE_FLAGS = ("--bound", "--config", "--memory-limit")
RUN_FLAGS = ("--function", "--dim", "--inputs", "--weights")
SECTOR_BYTES = 32
TOTAL = "(total)"

RESOURCES_LEGEND = """\
These are counts, not times: they do not say how fast a GPU runs the kernels.
  spills, stack   bytes of spill stores and loads in the code, and of a thread's local memory
  shared          bytes of static shared memory for each block"""
COUNTERS_LEGEND = """\
  instructions    of PTX, once for each warp
  used            the share of the requested 32-byte sectors that the requests asked for
  moved           bytes of those sectors, as if nothing were cached
  minimum         distinct bytes read, and written, in each launch
  conflicts       extra passes over the banks of shared memory"""

# By the names of standin_counters' fields, such as "global_loads.sectors".
Counters = Mapping[str, int]


@dataclass(frozen=True)
class Resources:
    registers: int
    spills: int
    stack: int
    shared: int


# ---- Measuring ----


def call(command: Sequence[str | Path], **variables: str) -> str:
    """Returns all that the command printed. If it fails, so does this program."""
    try:
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    except OSError as error:
        raise SystemExit(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        raise SystemExit(f"{done.stderr}{command[0]} failed with status {done.returncode}")
    return done.stdout + done.stderr


def find_ptxas() -> str:
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    folders = [*(f"{home}/bin" for home in homes if home), *os.get_exec_path()]
    return shutil.which("ptxas", path=os.pathsep.join(folders)) or "ptxas"


def parse_resources(log: str) -> dict[str, Resources]:
    """A kernel's part of the log includes the functions that it calls."""

    def total(what: str, text: str) -> int:
        return sum(int(number) for number in re.findall(rf"(\d+) {what}", text))

    parts = re.split(r"Compiling entry function '(.+?)'", log)
    return {
        name: Resources(
            registers=total("registers", text),
            spills=total("bytes spill", text),
            stack=total("bytes stack frame", text),
            shared=total("bytes smem", text),
        )
        for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def relaxjit(options: argparse.Namespace, command: str, flags: Sequence[str]) -> list[str]:
    """The command line, with those of `flags` that the user gave."""
    given = (word for flag in flags for value in vars(options)[flag] for word in (flag, value))
    target = ("--target", "cuda", "--arch", options.arch, "--config", "relaxjit.cublas=false")
    return [str(options.build / "relaxjit"), command, options.module, *target, *given]


def assemble(options: argparse.Namespace, scratch: Path) -> dict[str, Resources]:
    ptx, cubin = scratch / "module.ptx", scratch / "module.cubin"
    call([*relaxjit(options, "emit", COMPILE_FLAGS), "--format", "ptx", "--output", ptx])
    found = parse_resources(call([options.ptxas, "-v", "-arch", options.arch, ptx, "-o", cubin]))
    return {name: found[name] for name in re.findall(r"\.entry ([\w$]+)", ptx.read_text())}


def count(options: argparse.Namespace, scratch: Path) -> dict[str, Counters]:
    library = options.build.resolve() / "tests/libcudart.so"
    if not library.exists():
        raise SystemExit(f"{library} is missing: build the target 'standin', or give --no-run")
    table = scratch / "counters.csv"
    call(
        [*relaxjit(options, "run", COMPILE_FLAGS + RUN_FLAGS), "--random-inputs"],
        RELAXJIT_CUDART=str(library),
        STANDIN_CAPABILITY=re.sub(r"\D", "", options.arch),
        STANDIN_COUNTERS=str(table),
    )
    header, *rows = csv.reader(table.read_text().splitlines())
    return {name: dict(zip(header[1:], map(int, row), strict=True)) for name, *row in rows}


# ---- Printing ----


def ratio(part: int, whole: int, style: str) -> str:
    return format(part / whole, style) if whole else "-"


def used(counters: Counters, traffic: str) -> str:
    requested = SECTOR_BYTES * counters[f"{traffic}.sectors"]
    return ratio(counters[f"{traffic}.used_bytes"], requested, ".1%")


def moved(counters: Counters) -> int:
    return SECTOR_BYTES * (counters["global_loads.sectors"] + counters["global_stores.sectors"])


def minimum(counters: Counters) -> int:
    return counters["global_loads.distinct_bytes"] + counters["global_stores.distinct_bytes"]


RESOURCE_COLUMNS = ("registers", "spills", "stack", "shared")
COUNTER_COLUMNS: dict[str, Callable[[Counters], int | str]] = {
    "launches": lambda counters: counters["launches"],
    "instructions": lambda counters: counters["instructions"],
    "loads used": lambda counters: used(counters, "global_loads"),
    "stores used": lambda counters: used(counters, "global_stores"),
    "moved": moved,
    "minimum": minimum,
    "moved/min": lambda counters: ratio(moved(counters), minimum(counters), ".2f"),
    "load conflicts": lambda counters: counters["shared_loads.conflicts"],
    "store conflicts": lambda counters: counters["shared_stores.conflicts"],
}


def cells(resources: Resources | None, counters: Counters | None) -> list[str]:
    values = [getattr(resources, column, "-") for column in RESOURCE_COLUMNS]
    values += [column(counters) if counters else "-" for column in COUNTER_COLUMNS.values()]
    return [f"{value:,}" if isinstance(value, int) else value for value in values]


def print_table(resources: Mapping[str, Resources], counters: Mapping[str, Counters]) -> None:
    """The kernels that ran come first, in the order in which they first did."""
    header = ["kernel", *RESOURCE_COLUMNS, *(COUNTER_COLUMNS if counters else ())]
    names = sorted({**counters, **resources}, key=lambda name: name == TOTAL)
    rows = [header, *([name, *cells(resources.get(name), counters.get(name))] for name in names)]
    widths = [max(len(row[i]) for row in rows) for i in range(len(header))]
    for name, *row in rows:
        print(name.ljust(widths[0]), *map(str.rjust, row, widths[1:]), sep="  ")
    print(f"\n{RESOURCES_LEGEND}")
    if counters:
        print(COUNTERS_LEGEND)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("module")
    parser.add_argument("--arch", default="sm_90", help="the GPU (default: %(default)s)")
    parser.add_argument("--no-run", action="store_true", help="ask only ptxas, for large models")
    parser.add_argument("--fail-on-spill", action="store_true", help="exit 1 if a kernel spills")
    parser.add_argument("--ptxas", default=find_ptxas(), help="default: %(default)s")
    passed_on = parser.add_argument_group("passed on to relaxjit; see 'relaxjit run --help'")
    for flag in COMPILE_FLAGS + RUN_FLAGS:
        passed_on.add_argument(flag, dest=flag, action="append", default=[], metavar="VALUE")
    return parser.parse_args()


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that a reader such as head may stop early
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        resources = assemble(options, Path(scratch))
        counters = {} if options.no_run else count(options, Path(scratch))
    print(f"{options.module}, for {options.arch}\n")
    print_table(resources, counters)
    spilling = [name for name, needs in resources.items() if needs.spills]
    if spilling:
        print(f"\nThese kernels spill: {', '.join(spilling)}")
    sys.exit(1 if spilling and options.fail_on_spill else 0)


if __name__ == "__main__":
    main()
