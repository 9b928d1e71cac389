"""Hidden folders for unfinished files, locks, and errors that name the file that was meant."""

import errno
import os
import platform
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from covaria.errors import CovariaError, require
from covaria.files.replacing import exists
from covaria.files.unfinished import if_abandoned

# Then comes the process's number, which means something on this machine only.
_DRAFT_PREFIX = f".covaria-{zlib.crc32(platform.node().encode()):x}-"
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_NO_LOCKS = errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS


class WriteError(CovariaError):
    """The system could not write `path`, for example because the disk is full."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"cannot write {self.path}: {self.reason}"


@contextmanager
def draft_folder(folder: Path, target: Path | None = None) -> Iterator[Path]:
    """Yield a hidden folder inside `folder`, so that moving a draft into place is one rename.

    Afterwards it is removed, as are those that killed runs left there. A failure to write in it
    becomes a `WriteError` that names `target`, or else the draft's place in `folder`.
    """
    with made_folder(folder), ExitStack() as stack:
        try:
            _remove_abandoned_drafts(folder.absolute())
            prefix = f"{_DRAFT_PREFIX}{os.getpid()}-"
            temporary = TemporaryDirectory(prefix=prefix, dir=folder, ignore_cleanup_errors=True)
            stack.enter_context(if_abandoned(temporary.cleanup))
            drafts = Path(stack.enter_context(temporary)).absolute()
        except OSError as error:
            raise CovariaError(f"cannot write into {folder}: {error.strerror}") from error
        try:
            yield drafts
        except WriteError as error:  # From a writer that was given a draft's path.
            if not error.path.is_relative_to(drafts):
                raise
            meant = target or folder / error.path.relative_to(drafts)
            raise WriteError(meant, error.reason) from error
        except OSError as error:
            failed = Path(str(error.filename))
            if failed.is_relative_to(drafts):
                meant = target or folder / failed.relative_to(drafts)
            elif error.errno in _NO_ROOM:  # A failed write() does not name its file.
                meant = target or folder
            else:
                raise
            raise WriteError(meant, os.strerror(error.errno or errno.EIO)) from error


@contextmanager
def made_folder(folder: Path) -> Iterator[None]:
    """Make a folder and its parents. Those that are new and stay empty are removed afterwards."""
    require(not exists(folder) or folder.is_dir(), f"cannot write into {folder}: it is a file")
    missing = [path for path in (folder, *folder.parents) if not exists(path)]

    def remove_if_empty() -> None:
        for path in missing:
            with suppress(OSError):
                path.rmdir()

    try:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CovariaError(f"cannot write into {folder}: {error.strerror}") from error
        with if_abandoned(remove_if_empty):
            yield
    finally:
        remove_if_empty()


@contextmanager
def exclusive(path: Path, *, wait: bool) -> Iterator[None]:
    """Keep other runs of Covaria from writing `path`. They wait their turn, or are refused.

    The system releases the lock when its process ends, however that happens.
    """
    import filelock

    lock_file = path.with_name(f".covaria-{zlib.crc32(os.fsencode(path.name)):x}.lock")
    lock = filelock.FileLock(lock_file, timeout=-1 if wait else 0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise CovariaError(f"another run is writing {path}; try again when it has ended") from None
    except (OSError, NotImplementedError) as error:
        # Some clusters' file systems have no locks. There the checks before each move must do.
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise WriteError(path, str(error.strerror)) from error
    try:
        with if_abandoned(lock_file.unlink):
            yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file; there filelock does it.
            lock_file.unlink()
        lock.release()


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Be the only run that adds to a file, under whichever name the others know it."""
    target = Path(os.path.realpath(path))
    with made_folder(target.parent), exclusive(target, wait=False):
        yield


def require_room(path: Path, size: int) -> None:
    """Check that the disk and this process's limits let a file grow to `size` bytes."""
    if size - path.stat().st_size > shutil.disk_usage(path).free:
        raise WriteError(path, os.strerror(errno.ENOSPC))
    if sys.platform != "win32":
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if limit != resource.RLIM_INFINITY and size > limit:
            raise WriteError(path, os.strerror(errno.EFBIG))


@lru_cache  # Listing a folder again for each file that is written there would take quadratic time.
def _remove_abandoned_drafts(folder: Path) -> None:
    for path in folder.glob(f"{_DRAFT_PREFIX}*-*"):
        process = path.name.removeprefix(_DRAFT_PREFIX).partition("-")[0]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            shutil.rmtree(path, ignore_errors=True)
