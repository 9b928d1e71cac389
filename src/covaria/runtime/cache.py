"""Finished work, kept by content in one SQLite database."""

import errno
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import diskcache
import platformdirs

from covaria.errors import CovariaError, require, require_range
from covaria.files.writing import PathLike
from covaria.runtime.entries import decode, encode
from covaria.runtime.stopping import count_cached

_STORE = "results-2"  # The number is the format's version.
_EARLIER_STORES = ["results-1"]
_DEFAULT_GIGABYTES = 10
_LARGEST_ENTRY = 500_000_000  # SQLite takes a gigabyte at most.
# The cache leaves this much of its disk to the results: a gigabyte, or half of a tiny disk.
_RESERVED_BYTES = 10**9
_RESERVED_SHARE = 0.5
# SQLite's codes for a sound database that cannot be used just now.
_HINDRANCES = ("FULL", "IOERR", "BUSY", "LOCKED", "READONLY", "CANTOPEN", "PERM", "PROTOCOL")
_SETTINGS = {
    # Values stay in the database, so that a killed run leaves no file that nothing counts.
    "disk_min_file_size": _LARGEST_ENTRY,
    # A mapped file that shrinks, or meets a full disk, would kill the process.
    "sqlite_mmap_size": 0,
    "sqlite_cache_size": 1024,
    # Reading then writes nothing: it waits for no other run, and works on a full disk.
    "eviction_policy": "least-recently-stored",
    "cull_limit": 0,
}


class Usage(NamedTuple):
    """What a cache holds: its entries, their size in bytes, and the most that it may take."""

    entries: int
    size: int
    limit: int


class _BytesOnly(diskcache.Disk):
    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> object:
        return value  # Whatever the row says, nothing is unpickled and no file is opened.

    def remove(self, file_path: str) -> None:
        pass


class Cache:
    """Features, matches and counts of pairs, kept between runs. Several runs may share one.

    A cache that fails, as on a full disk, logs one warning, and the work goes on without it.

    Args:
        folder: By default `COVARIA_CACHE_DIR`, or else the user's cache folder.

    Example:
        >>> Cache("my-cache").usage().entries
        0
    """

    def __init__(self, folder: PathLike | None = None) -> None:
        chosen = folder or os.environ.get("COVARIA_CACHE_DIR")
        self.folder, self._place = Path(chosen or "~"), None
        with suppress(RuntimeError):  # A container's user may have no home.
            unexpanded = chosen or platformdirs.user_cache_dir("covaria", appauthor=False)
            self.folder = Path(unexpanded).expanduser()
            self._place = self.folder.absolute() / _STORE
        self._store: Any = None
        self._writable, self._renewed = True, False

    def usage(self) -> Usage:
        """Return the number of entries, their size and the limit."""
        with self._managed() as store:
            return Usage(len(store), store.volume(), store.reset("size_limit"))

    def set_limit(self, gigabytes: float) -> None:
        """Bound this cache from now on. The oldest entries give way first."""
        require_range("the limit in gigabytes", gigabytes, 0.001, 1e6)
        with self._managed() as store:
            store.reset("size_limit", int(gigabytes * 1e9))
            store.cull()

    def clear(self) -> None:
        """Remove every entry."""
        with self._managed() as store:
            store.clear()

    def _get(self, key: bytes | None) -> Any:
        if key is None or (self._store is None and not self._writable):
            return None
        try:
            return decode(key, self._opened().get(key))
        except Exception as error:  # A damaged database raises errors of every kind.
            self._recover(error)
            return None

    def _put(self, values: Mapping[bytes, object]) -> None:
        if not (values and self._writable):
            return
        entries = {key: encode(key, value) for key, value in values.items()}
        try:
            store = self._opened()
            _require_room(store.directory)
            largest = min(store.size_limit, _LARGEST_ENTRY)
            with store.transact():
                fitting = [(key, entry) for key, entry in entries.items() if len(entry) < largest]
                for key, entry in fitting:
                    store.set(key, entry)
            count_cached(len(fitting))
            if store.volume() > store.size_limit:
                store.cull()
        except Exception as error:
            self._recover(error)

    def _opened(self) -> Any:
        if self._place is None:
            raise OSError(errno.ENOENT, "there is no home folder; set COVARIA_CACHE_DIR")
        if self._store is None:
            self._place.mkdir(0o700, parents=True, exist_ok=True)
            self._place.chmod(0o700)  # This also fails on a folder that another user made.
            is_new = not (self._place / diskcache.core.DBNAME).exists()
            limit = {"size_limit": _first_limit(self._place)} if is_new else {}
            self._store = diskcache.Cache(self._place, disk=_BytesOnly, **_SETTINGS, **limit)
        return self._store

    def _recover(self, error: Exception) -> None:
        if self._renew(error):
            message = f"The cache in {self.folder} was damaged, and starts afresh."
        elif self._writable:
            self._writable = False
            message = f"The cache in {self.folder} takes no new results: {_cause(error)}."
        else:
            return
        logging.getLogger("covaria").warning(message)

    def _renew(self, error: Exception) -> bool:
        """Remove the database if the error shows it to be damaged. Says whether it did."""
        if self._place is None or self._renewed or not _shows_damage(error):
            return False
        if self._store is not None:
            self._store.close()
        self._store, self._renewed = None, True
        _remove_database(self._place)
        return True

    @contextmanager
    def _managed(self) -> Iterator[Any]:
        try:
            yield self._opened()
        except Exception as error:
            cause = "it was damaged, and is now empty" if self._renew(error) else _cause(error)
            raise CovariaError(f"cannot use the cache in {self.folder}: {cause}") from error

    def __repr__(self) -> str:
        return f"Cache({str(self.folder)!r})"


type CacheLike = bool | PathLike | Cache | None
"""True for the user's cache, a folder, a `Cache`, or False or None for no cache."""


def as_cache(cache: CacheLike) -> Cache | None:
    """Return the `Cache` that an argument stands for."""
    if cache is None or isinstance(cache, Cache):
        return cache
    if isinstance(cache, bool):
        return Cache() if cache else None
    require(isinstance(cache, str | os.PathLike), f"cache must be a bool or a folder: {cache!r}")
    return Cache(cache)


def recall(cache: Cache | None, key: bytes | None) -> Any:
    """Return the value under a key, or None if there is none or it is damaged."""
    return cache._get(key) if cache else None


def remember(cache: Cache | None, values: Mapping[bytes, object]) -> None:
    """Store all the values, or none."""
    if cache:
        cache._put(values)


def _first_limit(place: Path) -> int:
    """The limit of a new database. It takes over from one of an earlier format, which goes."""
    limit = _DEFAULT_GIGABYTES * 10**9
    for name in _EARLIER_STORES:
        earlier = place.with_name(name)
        if (earlier / diskcache.core.DBNAME).exists():
            with suppress(Exception), diskcache.Cache(earlier, disk=_BytesOnly) as store:
                limit = int(store.size_limit)
            _remove_database(earlier)
    return limit


def _remove_database(place: Path) -> None:
    for path in place.glob(diskcache.core.DBNAME + "*"):
        with suppress(OSError):
            path.unlink()


def _require_room(folder: str) -> None:
    disk = shutil.disk_usage(folder)
    if disk.free < min(_RESERVED_BYTES, _RESERVED_SHARE * disk.total):
        raise OSError(errno.ENOSPC, "its disk is nearly full")


def _shows_damage(error: Exception) -> bool:
    if isinstance(error, OSError | MemoryError | diskcache.Timeout):
        return False
    code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
    return not code.startswith(_HINDRANCES)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or "another run keeps it locked"
