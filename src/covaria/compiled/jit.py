"""The one JIT policy: serial kernels that release the GIL, allocate nothing, and are cached."""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (covaria[\w.]*) import", re.MULTILINE)
_OPTIONS: dict[str, Any] = {
    # Sums may be reordered and fused. NaN and infinity keep their meaning.
    "fastmath": {"contract", "reassoc", "nsz"},
    # Python's check for division by zero would stop loops from vectorising.
    "error_model": "numpy",
    # Python allocates, so kernels need no reference counts, which cost an atomic each.
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on its first call."""
    # Numba notices edits to the kernel's own file only, but names its cache after the kernel.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    options = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(**options)(function)


def inline(function: Function) -> Function:
    """Mark a small function that only kernels call. Its code is copied into each caller."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Mark a larger function that only kernels call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


@cache
def _source_digest(module: str) -> str:
    """Hash a module's source with that of every Covaria module it imports at the top."""
    path = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imported = "".join(_source_digest(name.decode()) for name in _IMPORT.findall(source))
    checked = str(numba.config.BOUNDSCHECK)
    return hashlib.sha256(source + (imported + checked).encode()).hexdigest()[:10]


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("covaria."):
            self.given = True
            logging.getLogger("covaria").warning(
                "Compiling kernels for this processor. Later runs load them from the cache."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
