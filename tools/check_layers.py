"""Holds the includes to the layers of docs/internals/architecture.md, and allows no circle.

usage: check_layers.py [ROOT]
"""

from __future__ import annotations

import graphlib
import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Each layer, and those right under it. It may include itself, those, and all that they may. A file
# is in the longest layer that its path starts with.
LAYERS: dict[str, tuple[str, ...]] = {
    "include/": (),
    "include/relaxjit/llvm.h": ("include/", "llvm-c/"),
    "llvm-c/": (),
    "runtime/": ("include/",),
    "ir/": ("runtime/",),
    "ops/": ("ir/",),
    "import/": ("ops/",),
    "planner/": ("ops/",),
    "planner/tvm/": ("planner/",),
    "schedule/machine.": ("planner/",),
    "schedule/bounds/": ("schedule/machine.",),
    "schedule/stage/": ("schedule/bounds/",),
    "schedule/lower/": ("schedule/stage/",),
    "schedule/cpu/": ("schedule/lower/",),
    "schedule/gpu/": ("schedule/lower/",),
    "schedule/": ("schedule/cpu/", "schedule/gpu/"),
    "codegen/": ("schedule/", "llvm-c/"),
    "jit/": ("codegen/", "import/", "planner/tvm/", "include/relaxjit/llvm.h"),
    "mpi/": ("include/",),
    "cli/": ("include/",),
    "python/": ("include/",),
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


@dataclass(frozen=True)
class Include:
    """Both paths are from the project's root, but for a library's header."""

    source: str
    line: int
    header: str


def layer_of(path: str) -> str | None:
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


def may_include(layer: str, other: str) -> bool:
    return layer == other or any(may_include(under, other) for under in LAYERS[layer])


def resolve(root: Path, source: str, name: str) -> str:
    """Where the compiler finds `name`: beside the source, from the root, or among the public."""
    folders = (posixpath.dirname(source), "", "include")
    paths = (posixpath.normpath(posixpath.join(folder, name)) for folder in folders)
    return next((path for path in paths if (root / path).is_file()), name)


def read_includes(root: Path) -> Iterator[Include]:
    for folder in sorted({layer.partition("/")[0] for layer in LAYERS}):
        for path in sorted((root / folder).rglob("*.[ch]")):
            source = path.relative_to(root).as_posix()
            for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
                if found := INCLUDE.match(line):
                    yield Include(source, number, resolve(root, source, found[1]))


def breaches(root: Path, includes: list[Include]) -> Iterator[str]:
    for include in includes:
        layer, other = layer_of(include.source), layer_of(include.header)
        is_allowed = (
            may_include(layer, other) if layer and other else not (root / include.header).is_file()
        )
        if not is_allowed:
            where = f"{include.source}:{include.line}"
            yield f"{where}: error: {layer} may not include {include.header}"


def circles(includes: list[Include]) -> Iterator[str]:
    """A module is a header with the source of the same name. Each circle is cut once it is told."""
    needs: dict[str, dict[str, Include]] = {}
    for include in includes:
        module, other = (posixpath.splitext(path)[0] for path in (include.source, include.header))
        if module != other:
            needs.setdefault(module, {}).setdefault(other, include)
    while True:
        try:
            graphlib.TopologicalSorter(needs).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        first = needs[circle[0]].pop(circle[1])
        yield f"{first.source}:{first.line}: error: a circle: {' -> '.join(circle)}"


def check(root: Path) -> list[str]:
    includes = list(read_includes(root))
    return [*breaches(root, includes), *circles(includes)]


if __name__ == "__main__":
    sys.exit("\n".join(check(Path(*sys.argv[1:2]))) or None)
