"""Compiled kernels on disk. A cache that is damaged, full or read-only only costs time.

Each kernel has one file for each set of argument types and each processor. A process holds a lock
while it compiles one, so that others wait for the file and do not repeat the work.
"""

import logging
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from covaria.compiled import private
from covaria.compiled.digest import kernel_digest

type Signature = tuple[Any, ...]

CACHES: dict[str, "KernelCache"] = {}
"""Each kernel that has been imported, as "module:function"."""

REQUESTS: list[tuple[str, Signature]] = []
"""The kernels that this process has asked for, in order."""

WATCHERS: list[Callable[[str, Path], None]] = []
"""Are told a kernel's name and folder before this process compiles it."""

_LONGEST_WAIT = 30.0  # seconds, for a process that may have been suspended
_CHECKSUM_BYTES = 4


class KernelCache(private.CacheHooks):
    """One kernel's cache. It touches the disk only when the kernel is first called."""

    def __init__(self, dispatcher: Any) -> None:
        self._function = dispatcher.py_func
        self._name = f"{self._function.__module__}:{self._function.__qualname__}"
        self._files: dict[Signature, Path | None] = {}
        self._load_or_compile = dispatcher.compile
        dispatcher.compile = self._take_turns
        self.attach(dispatcher)
        CACHES[self._name] = self

    def fill(self, signature: Signature) -> None:
        """Compile the kernel for the cache, unless it is there or another process is at it."""
        if (file := self._file(signature)) and not file.exists():
            with claim(file, wait=0) as is_claimed:
                if is_claimed:
                    self._load_or_compile(signature)

    def load_overload(self, sig: Signature, target_context: Any) -> Any:
        if file := self._file(sig):
            with suppress(Exception):  # A pickle can raise anything.
                content = file.read_bytes()
                code = content[_CHECKSUM_BYTES:]
                # Machine code with one wrong byte would crash the process.
                if content == _checksum(code) + code:
                    return private.unpickled(code)
        _announce()
        return None

    def save_overload(self, sig: Signature, cres: Any) -> None:
        if file := self._file(sig):
            draft = file.with_suffix(f".{os.getpid()}.tmp")
            try:
                code = private.pickled(cres)
                draft.write_bytes(_checksum(code) + code)
                draft.replace(file)
            except Exception:
                with suppress(OSError):
                    draft.unlink()

    def _take_turns(self, signature: Signature) -> Any:
        file = self._file(signature)
        if file is None or file.exists():
            return self._load_or_compile(signature)
        _announce()
        for watcher in WATCHERS:
            watcher(self._name, file.parent)
        with claim(file, wait=_LONGEST_WAIT):
            return self._load_or_compile(signature)

    def _file(self, signature: Signature) -> Path | None:
        """None where no folder is writable."""
        if signature not in self._files:
            REQUESTS.append((self._name, signature))
            module = self._function.__module__.rpartition(".")[2]
            name = f"{module}.{self._function.__name__}-{kernel_digest(self._function, signature)}"
            try:
                self._files[signature] = private.cache_folder(self._function) / f"{name}.nbc"
            except (RuntimeError, OSError):
                self._files[signature] = None
        return self._files[signature]


@contextmanager
def claim(file: Path, wait: float) -> Iterator[bool]:
    """Hold a file's lock, if it is to be had within `wait` seconds, and yield whether it was."""
    import filelock

    lock = file.with_suffix(".lock")
    with ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(lock, timeout=wait))
        except (OSError, NotImplementedError):  # a timeout, or a file system without locks
            is_claimed = False
        else:
            is_claimed = True
        yield is_claimed


def _checksum(code: bytes) -> bytes:
    return zlib.crc32(code).to_bytes(_CHECKSUM_BYTES)


@cache
def _announce() -> None:
    message = "Compiling kernels for this processor. Later runs load them from the cache."
    logging.getLogger("covaria").warning(message)
