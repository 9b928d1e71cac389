"""The one JIT policy: serial kernels that release the GIL, allocate nothing, and are cached."""

from collections.abc import Callable
from typing import Any, cast

import numba

from covaria.compiled.digest import POLICIES
from covaria.compiled.kernel_cache import KernelCache
from covaria.compiled.private import (
    NO_C_WRAPPER,
    NO_REFERENCE_COUNTS,
    KernelCompiler,
    QuickCompiler,
    register_subroutine,
)

_OPTIONS: dict[str, Any] = {
    # Sums may be reordered and fused. NaN and infinity keep their meaning.
    "fastmath": {"contract", "reassoc", "nsz"},
    # Python's check for division by zero would stop loops from vectorising.
    "error_model": "numpy",
    # Python allocates, so kernels need no reference counts, which cost an atomic each.
    **NO_REFERENCE_COUNTS,
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Return a function that Python calls, to be compiled or loaded on its first call."""
    POLICIES[function] = "kernel"
    return _cached(function, KernelCompiler)


def branching_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """As `kernel`, for many small loops with branches: as fast, and compiled in half the time."""
    POLICIES[function] = "branching_kernel"
    return _cached(function, QuickCompiler)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Return a small function that only kernels call. Its code is copied into each caller."""
    POLICIES[function] = "inline"
    register_subroutine(function, {"forceinline": True, **_OPTIONS})
    return function


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Return a larger function that only kernels call."""
    POLICIES[function] = "subroutine"
    register_subroutine(function, {"forceinline": False, **_OPTIONS})
    return function


def _cached[Function: Callable[..., Any]](function: Function, compiler: type) -> Function:
    jit = numba.njit(nogil=True, pipeline_class=compiler, **NO_C_WRAPPER, **_OPTIONS)
    compiled = jit(function)
    if not numba.config.DISABLE_JIT:
        KernelCache(compiled)
    return cast(Function, compiled)
