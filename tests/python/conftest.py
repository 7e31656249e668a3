"""Tests of the installed package, never of the checkout's copy."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

import relaxjit

collect_ignore = ["data", "ranks"]
os.environ["RELAXJIT_CACHE"] = "off"


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def values(data):
    return relaxjit.compile(data / "values.py", threads=1)


@pytest.fixture
def run(tmp_path):
    """Runs a program of this environment in an empty folder, and returns its output."""

    def run(program, *arguments):
        command = [Path(sysconfig.get_path("scripts"), program), *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
