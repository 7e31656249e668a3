"""This process as one of the ranks that mpirun or srun started."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import _native

_MOST_SHARED = 2048  # RXJ_MOST_SHARED_BYTES


class World:
    """All the ranks, which `relaxjit.world()` gives. Every rank calls each method."""

    def __init__(self, groups: int) -> None:
        handle, self.rank, self.size = _native.world_join(groups)
        self.groups = groups
        self._held: _native.World | None = handle
        atexit.register(self._leave)

    def share(self, data: bytes) -> list[bytes]:
        """What each rank gave, in the order of the ranks."""
        sizes = [int.from_bytes(x, "little") for x in self._share(len(data).to_bytes(8, "little"))]
        padded = data.ljust(max(sizes), b"\0")
        starts = range(0, len(padded), _MOST_SHARED)
        rounds = [self._share(padded[start : start + _MOST_SHARED]) for start in starts]
        return [b"".join(each[rank] for each in rounds)[:size] for rank, size in enumerate(sizes)]

    @contextmanager
    def together(self) -> Iterator[None]:
        """Around work without collectives: if it raises on one rank, it raises on all."""
        try:
            yield
        except Exception as error:
            self._fail(error)
            raise
        _native.world_settle(self._handle, None)

    def _share(self, data: bytes) -> list[bytes]:
        """A few bytes, as many from each."""
        whole = _native.world_share(self._handle, data)
        return [whole[rank * len(data) : (rank + 1) * len(data)] for rank in range(self.size)]

    def _fail(self, error: Exception) -> None:
        """Ends the call that the others have begun. This rank raises its own exception."""
        why = ascii(f"{type(error).__name__}: {error}")[1:-1]
        with suppress(RuntimeError):
            _native.world_settle(self._handle, why)

    @property
    def _handle(self) -> _native.World:
        if self._held is None:
            raise ValueError("this rank has left its world")
        return self._held

    def _leave(self) -> None:
        handle, self._held = self._handle, None
        _native.world_release(handle)

    def __repr__(self) -> str:
        return f"<relaxjit.World: rank {self.rank} of {self.size}>"


_joining = threading.Lock()
_world: World | None = None


def world(groups: int | None = None) -> World:
    """The ranks that the launcher started; without one, this process alone.

    The first call waits for every rank to make it, as does compiling a module with collectives.

    Args:
        groups: How many pipeline stages of equal size they form. Only the first call sets it.
    """
    global _world
    with _joining:
        _world = _world or World(1 if groups is None else groups)
    if groups not in (None, _world.groups):
        raise ValueError(f"the ranks have formed {_world.groups} groups already; give groups first")
    return _world
