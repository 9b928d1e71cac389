"""Containers that are files. A few stay open between reads, so that reading on costs no seek."""

import atexit
import lzma
import tarfile
import threading
import zipfile
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from covaria.errors import CovariaError
from covaria.imaging.decoding import UnreadableImageError
from covaria.sources.examples import Container, Content

LARGEST_ITEM = 2**30
"""In bytes. A larger item is refused, since a small archive can claim any size."""

# A source may have more shards than a process may have open files.
_MOST_OPEN = 8
# What the standard library's decompressors and Arrow raise for damaged bytes.
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)

_lock = threading.RLock()
_open: dict["FileContainer", tuple[Callable[[int], Content], ExitStack]] = {}


class FileContainer(Container):
    """A container in one file. It holds no open file itself, so it can be pickled.

    Attributes:
        path: The file, as the user named it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._absolute = path.absolute()
        with reading(path):
            self._stamp = self._present_stamp()

    @abstractmethod
    def _opened(self, path: Path, stack: ExitStack) -> Callable[[int], Content]:
        """Open the file, leave its closing to the stack, and return what fetches an item."""

    def fetch(self, position: int) -> Content:
        with _lock:
            try:
                return self._fetcher()(position)
            except CovariaError:
                raise
            except _DAMAGE as error:
                _close(self)  # A decompressor does not recover from an error.
                raise UnreadableImageError(str(self.path), _reason(error)) from error

    def _fetcher(self) -> Callable[[int], Content]:
        if self not in _open:
            if self._present_stamp() != self._stamp:
                raise CovariaError(f"{self.path} has changed since it was listed")
            if len(_open) >= _MOST_OPEN:
                _close(next(iter(_open)))
            with ExitStack() as stack:
                _open[self] = self._opened(self._absolute, stack), stack.pop_all()
        return _open[self][0]

    def _present_stamp(self) -> tuple[int, int]:
        status = self._absolute.stat()
        return status.st_size, status.st_mtime_ns


@atexit.register
def close_containers() -> None:
    """Close every container's file. The next read opens it again."""
    with _lock:
        for container in list(_open):
            _close(container)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the errors of a missing or damaged file into one that names it."""
    try:
        yield
    except CovariaError:
        raise
    except _DAMAGE as error:
        raise CovariaError(f"cannot read {path}: {_reason(error)}") from error


def _close(container: FileContainer) -> None:
    if container in _open:
        _open.pop(container)[1].close()


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if "encrypted" in str(error):
        return "it needs a password"
    detail = str(error).partition("\n")[0].rstrip(":")[:100]
    return f"it is damaged, cut short or of another format ({detail})"
