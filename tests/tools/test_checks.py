"""The linter's own checks pass a sound tree, and name each breach."""

import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools"

SOUND = {
    "include/relaxjit/runtime.h": "#include <stdint.h>",
    "runtime/pool.h": "#include <relaxjit/runtime.h>",
    "ir/expr.h": '#include "runtime/pool.h"',
    "ir/walk.h": '#include "ir/expr.h"',
    "ir/walk.c": '#include "ir/walk.h"',
    "planner/tvm/tokens.h": '#include "ir/walk.h"',
    "schedule/machine.h": '#include "ir/expr.h"',
    "schedule/schedule.h": '#include "schedule/cpu/tile.h"',
    "schedule/stage/stage.h": '#include "schedule/machine.h"',
    "schedule/cpu/tile.h": '#include "schedule/stage/stage.h"',
    "codegen/emitter.h": '#include "schedule/schedule.h"\n#include <llvm-c/Core.h>',
    "cli/main.c": '#include "common.h"',
    "cli/common.h": "#include <relaxjit/runtime.h> /* see docs/a.md */",
    "tests/test.h": '#include "codegen/emitter.h"',
    "README.md": "[A](docs/a.md#run-and-bench), [again](docs/a.md#a-1), [out](https://a.org/b.md)",
    "docs/a.md": "# A\n## `run` and `bench`\n## A\n[up](#a) `f[0](x)`\n```\n# code\ng[0](x)\n```",
}


def errors(tool, folder, more):
    for name, text in (SOUND | more).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    command = [sys.executable, TOOLS / tool, folder]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == bool(done.stderr)
    return done.stderr.splitlines()


@pytest.mark.parametrize("tool", ["check_layers.py", "check_links.py"])
def test_a_sound_tree_passes(tool, tmp_path):
    assert errors(tool, tmp_path, {}) == []


@pytest.mark.parametrize(
    ("layer", "name", "header"),
    [
        ("runtime/", '"ir/expr.h"', "ir/expr.h"),
        ("runtime/", '"../ir/expr.h"', "ir/expr.h"),
        ("ir/", '"tests/test.h"', "tests/test.h"),
        ("planner/", '"planner/tvm/tokens.h"', "planner/tvm/tokens.h"),
        ("schedule/", "<llvm-c/Core.h>", "llvm-c/Core.h"),
        ("schedule/stage/", '"schedule/schedule.h"', "schedule/schedule.h"),
        ("schedule/gpu/", '"schedule/cpu/tile.h"', "schedule/cpu/tile.h"),
        ("cli/", '"runtime/pool.h"', "runtime/pool.h"),
    ],
)
def test_an_include_against_the_layers_fails(layer, name, header, tmp_path):
    found = errors("check_layers.py", tmp_path, {f"{layer}new.c": f"\n#include {name}"})
    assert found == [f"{layer}new.c:2: error: {layer} may not include {header}"]


@pytest.mark.parametrize("source", ["ir/expr.h", "ir/expr.c"])
def test_a_circle_of_headers_or_of_modules_fails(source, tmp_path):
    (found,) = errors("check_layers.py", tmp_path, {source: '#include "ir/walk.h"'})
    assert "error: a circle: " in found
    assert "ir/expr -> ir/walk" in found
    assert "ir/walk -> ir/expr" in found


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("docs/b.md", "[x](c.md)", "there is no c.md"),
        ("docs/b.md", "[x](a.md#run)", "no heading is a.md#run"),
        ("docs/b.md", "[x](a.md#code)", "no heading is a.md#code"),
        ("docs/b.md", "[`x`](#a)", "no heading is #a"),
        ("ir/new.c", "/* See docs/c.md. */", "there is no docs/c.md"),
    ],
)
def test_a_broken_link_fails(name, text, error, tmp_path):
    assert errors("check_links.py", tmp_path, {name: text}) == [f"{name}:1: error: {error}"]
