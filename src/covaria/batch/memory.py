"""Very large images wait for each other, so that the threads of one process fit in memory."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from covaria.errors import CovariaError
from covaria.imaging.decoding import open_image

_BYTES_A_PIXEL = 32
_NEGLIGIBLE = 64_000_000
_USABLE_SHARE = 0.8


class _Room:
    def __init__(self) -> None:
        self._changed, self._taken, self._size = threading.Condition(), 0, 0.0

    @contextmanager
    def taken(self, size: int) -> Iterator[None]:
        with self._changed:
            # An image that exceeds the whole room still gets its turn, alone.
            self._changed.wait_for(lambda: not self._taken or self._taken + size <= self._size)
            if not self._taken:
                self._size = _usable_bytes()
            self._taken += size
        try:
            yield
        finally:
            with self._changed:
                self._taken -= size
                self._changed.notify_all()


_ROOM = _Room()


@contextmanager
def room_for(images: Iterable[object]) -> Iterator[None]:
    """Wait until there is memory to work on these image files, as their headers give them."""
    files = (Path(image) for image in images if isinstance(image, str | os.PathLike))
    size = _BYTES_A_PIXEL * max(map(_pixels, files), default=0)
    if size < _NEGLIGIBLE:
        yield
    else:
        with _ROOM.taken(size):
            yield


def _pixels(path: Path) -> int:
    try:
        with open_image(path) as image:
            return image.width * image.height
    except CovariaError:
        return 0  # Reading it will name the cause.


def _usable_bytes() -> float:
    given = os.environ.get("COVARIA_MEMORY_GB")
    try:
        return float(given) * 1e9 if given else _USABLE_SHARE * psutil.virtual_memory().available
    except ValueError:
        raise CovariaError(f"COVARIA_MEMORY_GB must be a number, not {given!r}") from None
