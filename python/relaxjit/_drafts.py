"""Replacing files, so that a failure replaces none of them."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """A draft to write for each path. A link is followed, and who may use a file is kept."""
    targets = [Path(os.path.realpath(path)) for path in paths]
    with ExitStack() as folders:
        drafts = [
            Path(folders.enter_context(tempfile.TemporaryDirectory(dir=target.parent)), path.name)
            for path, target in zip(paths, targets, strict=True)
        ]
        yield drafts
        for draft, target in zip(drafts, targets, strict=True):
            if target.exists():
                _copy_permissions(target, draft)
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)


def _copy_permissions(earlier: Path, draft: Path) -> None:
    about = earlier.stat()
    if not stat.S_ISREG(about.st_mode):
        raise OSError(f"{earlier}: it is not a regular file")
    shutil.copystat(earlier, draft)  # with its access list
    os.utime(draft)
    try:
        os.chown(draft, -1, about.st_gid)
    except OSError:  # so the group's rights would be another group's
        draft.chmod(about.st_mode & ~stat.S_IRWXG)
    with suppress(OSError):  # only root may give a file away
        os.chown(draft, about.st_uid, -1)
