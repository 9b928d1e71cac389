"""Very large images wait for each other, so that the threads of one process fit in memory."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from covaria.errors import CovariaError
from covaria.runtime.limits import free_memory

_NEGLIGIBLE = 64_000_000
_USABLE_SHARE = 0.8


class _Room:
    def __init__(self) -> None:
        self._changed, self._taken, self._size = threading.Condition(), 0, 0.0

    @contextmanager
    def taken(self, size: int, given: float | None) -> Iterator[None]:
        with self._changed:
            # An image that exceeds the whole room still gets its turn, alone.
            self._changed.wait_for(lambda: not self._taken or self._taken + size <= self._size)
            if not self._taken:
                free = _USABLE_SHARE * free_memory()
                self._size = free if given is None else given
            self._taken += size
        try:
            yield
        finally:
            with self._changed:
                self._taken -= size
                self._changed.notify_all()


_ROOM = _Room()


@contextmanager
def room_for(size: int) -> Iterator[None]:
    """Wait until this many bytes are free of other threads' claims, and claim them in the block."""
    given = _given_bytes()
    with _ROOM.taken(size, given) if size > _NEGLIGIBLE else nullcontext():
        yield


def _given_bytes() -> float | None:
    given = os.environ.get("COVARIA_MEMORY_GB")
    try:
        return float(given) * 1e9 if given else None
    except ValueError:
        raise CovariaError(f"COVARIA_MEMORY_GB must be a number, not {given!r}") from None
