"""Let a long run that has no cache resume all the same."""

import os
import shutil
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from covaria.runtime.cache import Cache

_PATIENCE = 30.0  # seconds: a shorter run leaves nothing behind, and has little to lose
_GIGABYTES = 1e6  # It must hold the whole run, or that would not resume.


class _LateCache(Cache):
    """Keeps nothing until the run has lasted a while, unless an earlier run has left it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._is_used = folder.is_dir()
        self._from = time.monotonic() + _PATIENCE

    def _get(self, key: bytes | None) -> Any:
        return super()._get(key) if self._is_used else None

    def _put(self, values: Mapping[bytes, object]) -> None:
        if not self._is_used and time.monotonic() >= self._from:
            self._is_used = True
            self.set_limit(_GIGABYTES)
        if self._is_used:
            super()._put(values)

    def remove(self) -> None:
        if self._store is not None:
            self._store.close()
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def resumable(cache: Cache | None, out: Path) -> Iterator[Cache]:
    """Yield the cache, or else a hidden one beside `out` that outlives only a stop or a kill."""
    if cache is not None:
        yield cache
        return
    out = out.absolute()
    late = _LateCache(out.with_name(f".covaria-resume-{zlib.crc32(os.fsencode(out.name)):x}"))
    try:
        yield late
    except Exception:
        late.remove()
        raise
    late.remove()
