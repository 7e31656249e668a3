"""Makes a wheel stand alone: adds the shared libraries that it needs, and their licences.

usage: repair_wheel.py WHEEL FOLDER PACKAGE...

The packages are Debian's for what was compiled in. The result goes in FOLDER.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MOST_BYTES = 60_000_000
COMMON_LICENCES = Path("/usr/share/common-licenses")


def run_module(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *words], check=True)


def package_of(grafted: Path) -> str:
    """auditwheel puts a hash in the name of each library that it copies."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", grafted.name)
    return subprocess.check_output(["dpkg-query", "--search", f"*/{name}"], text=True).split(":")[0]


def add_licences(metadata: Path, packages: list[str]) -> None:
    folder = metadata / "licenses" / "bundled"
    folder.mkdir(parents=True)
    for package in packages:
        notice = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / package).write_bytes(notice)
        for name in re.findall(rb"common-licenses/([\w.-]*\w)", notice):
            shutil.copy(COMMON_LICENCES / name.decode(), folder)


def main(wheel: str, destination: str, *compiled_in: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        run_module("auditwheel", "repair", "--zip-compression-level=0", "-w", work, wheel)
        run_module("wheel", "unpack", "-d", work / "files", *work.glob("*.whl"))
        (metadata,) = work.glob("files/*/*.dist-info")
        grafted = list(work.glob("files/*/*.libs/*"))
        for library in grafted:  # or a host's linker would not find what they need in turn
            subprocess.run(["patchelf", "--set-rpath", "$ORIGIN", library], check=True)
        add_licences(metadata, [*compiled_in, *map(package_of, grafted)])
        (work / "packed").mkdir()
        run_module("wheel", "pack", "-d", work / "packed", metadata.parent)
        (packed,) = work.glob("packed/*.whl")
        if packed.stat().st_size > MOST_BYTES:
            sys.exit(f"{packed.name} has {packed.stat().st_size} bytes, over {MOST_BYTES}")
        Path(destination).mkdir(exist_ok=True)
        shutil.copy(packed, destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
