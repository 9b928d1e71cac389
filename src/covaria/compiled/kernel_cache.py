"""Compiled kernels on disk. A cache that is damaged, full or read-only only costs time."""

import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from covaria.compiled.digest import kernel_digest
from covaria.compiled.private import CacheHooks, disk_cache


class KernelCache(CacheHooks):
    """One kernel's cache. It touches the disk only when the kernel is first called."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    # Numba raises RuntimeError where no folder is writable, and a damaged pickle raises anything.
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._name(sig)
        with suppress(Exception):
            if code := self._files(name).load_overload(sig, target_context):
                return code
        _say_once("Compiling kernels for this processor. Later runs load them from the cache.")
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        name = self._name(sig)
        with suppress(Exception):
            files = self._files(name)
            try:
                files.save_overload(sig, cres)
            except Exception:  # The index may be damaged, so start a new one.
                files.flush()
                files.save_overload(sig, cres)

    def _name(self, signature: Any) -> str:
        module = self._function.__module__.rpartition(".")[2]
        return f"{module}.{self._function.__name__}-{kernel_digest(self._function, signature)}"

    def _files(self, name: str) -> Any:
        return disk_cache(self._function, name, _Sealed)


class _Sealed:
    """A pickle with a checksum. Machine code with one wrong byte would crash the process."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __reduce__(self) -> tuple[Any, ...]:
        return _unseal, (self._pickled, zlib.crc32(self._pickled))


def _unseal(pickled: bytes, checksum: int) -> object:
    if zlib.crc32(pickled) != checksum:
        raise pickle.UnpicklingError("a cached kernel is damaged")
    return pickle.loads(pickled)


@cache
def _say_once(message: str) -> None:
    logging.getLogger("covaria").warning(message)
