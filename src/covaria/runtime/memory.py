"""Very large images wait for each other, so that the threads of one process fit in memory."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psutil

from covaria.errors import CovariaError
from covaria.imaging.decoding import ON_OPENING

_BYTES_A_PIXEL = 32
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
                free = _USABLE_SHARE * psutil.virtual_memory().available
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
def sharing_memory() -> Iterator[None]:
    """In this block, opening a large image waits for room, which is held until the block ends."""
    given, held = _given_bytes(), _NEGLIGIBLE

    def wait_for_room(pixels: int) -> None:
        nonlocal held
        if _BYTES_A_PIXEL * pixels > held:
            held = _BYTES_A_PIXEL * pixels
            room.close()  # Two threads that each held some room could wait for each other.
            room.enter_context(_ROOM.taken(held, given))

    with ExitStack() as room:
        token = ON_OPENING.set(wait_for_room)
        try:
            yield
        finally:
            ON_OPENING.reset(token)


def _given_bytes() -> float | None:
    given = os.environ.get("COVARIA_MEMORY_GB")
    try:
        return float(given) * 1e9 if given else None
    except ValueError:
        raise CovariaError(f"COVARIA_MEMORY_GB must be a number, not {given!r}") from None
