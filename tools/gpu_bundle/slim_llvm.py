"""Links a stand-in for the system's libLLVM that has only what some programs call.

It has the same soname and symbol version, so they run on it unchanged. Without LLVM's other targets
and the libraries that those need, it is a third of the size.
"""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path


def output_of(*words: object) -> str:
    done = subprocess.run([*map(str, words)], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{words[0]} failed")
    return done.stdout


def link(build: Path, programs: list[Path], library: Path) -> None:
    """`library` has the system's soname. LLVM's archives come from where `build` found LLVM."""
    cache = (build / "CMakeCache.txt").read_text()
    config = re.findall(r"^LLVM_CONFIG:\w+=(.*)$", cache, re.MULTILINE)[0]
    archives = sorted(Path(output_of(config, "--libdir").strip()).glob("libLLVM*.a"))
    wanted = output_of("nm", "--dynamic", "--undefined-only", *programs)
    versions = dict(re.findall(r"(\w+)@(LLVM_\S+)", wanted))
    with tempfile.NamedTemporaryFile("w") as script:
        (version,) = set(versions.values())
        print(f"{version} {{ global: {'; '.join(versions)}; local: *; }};", file=script, flush=True)
        options = [
            *(f"--undefined={name}" for name in versions),
            f"--version-script={script.name}",
            f"-soname={library.name}",
            "--gc-sections",
            "--no-undefined",
            "--strip-all",
        ]
        needs = [*archives, "-l:libstdc++.a", "-lz", "-lzstd", "-lm"]
        output_of(
            "cc", "-shared", "-fuse-ld=mold", f"-Wl,{','.join(options)}", *needs, "-o", library
        )
