"""Loaded models in the object cache's folder, each with its weights packed."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
import transformers

from .. import _native
from .._compiled import make_config

_LIMIT = 32 << 30  # bytes, for all but the latest


def stamps(files: Iterable[Path]) -> str:
    """It changes if any of them does."""
    about = [(str(path), path.stat()) for path in files]
    return repr([(name, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for name, each in about])


def entry_for(config: Mapping[str, object] | None, *key: object) -> Path | None:
    """None if the cache is off."""
    folder = _native.cache_folder(make_config(config or {}))
    if not folder:
        return None
    sources = sorted(Path(__file__).parents[1].glob("**/*.py"))
    text = repr((key, stamps(sources), torch.__version__, transformers.__version__))
    return Path(folder, "models", hashlib.sha256(text.encode()).hexdigest()[:32])


def take(entry: Path) -> bool:
    """Whether it is there. It is code that will run, so no other user may have had a hand in it."""
    try:
        about = entry.lstat()
    except OSError:
        return False
    with suppress(OSError):
        os.utime(entry)  # it is now the last to be removed
    return about.st_uid in (0, os.geteuid()) and not about.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@contextmanager
def writing(entry: Path) -> Iterator[Path]:
    """A draft, which becomes the entry once it is whole."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir(0o700)
        yield draft
        shutil.rmtree(entry, ignore_errors=True)
        draft.rename(entry)
    _keep_to_limit(entry)


def _keep_to_limit(latest: Path) -> None:
    others = [path for path in latest.parent.iterdir() if path != latest]
    total = 0
    for entry in sorted(others, key=lambda path: -path.stat().st_mtime_ns):
        total += sum(path.stat().st_size for path in entry.rglob("*"))
        if total > _LIMIT:
            shutil.rmtree(entry, ignore_errors=True)
