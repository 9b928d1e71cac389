"""Every name that Covaria takes from Numba's undocumented parts. No other module may.

A Numba release may change any of them. tests/compiled/test_private.py then says which.
"""

from collections.abc import Callable
from typing import Any

from llvmlite.binding import Linkage
from numba.core import caching
from numba.core.cgutils import (
    alloca_once,
    do_boundscheck,
    for_range_slice,
    get_or_insert_function,
    int32_t,
    intp_t,
    true_bit,
)
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

__all__ = [
    "alloca_once",
    "do_boundscheck",
    "for_range_slice",
    "get_or_insert_function",
    "int32_t",
    "intp_t",
    "true_bit",
]

NO_REFERENCE_COUNTS = {"_nrt": False}
NO_C_WRAPPER = {"no_cfunc_wrapper": True}


def target() -> tuple[str, str, str]:
    """Return the triple, model and features that Numba compiles for, as LLVM names them."""
    triple, model, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, model, features


class SelfContainedCompiler(Compiler):
    """Makes a kernel call its own copy of each subroutine.

    Numba optimises a subroutine alone and again inside each kernel, and the copies may order their
    sums differently. They share one name, so the first to be loaded would serve every kernel, and
    a result's last bits would depend on whether the process had compiled or loaded it.
    """

    def __init__(self, typingctx: Any, targetctx: Any, library: Any, *others: Any) -> None:
        library = _SelfContainedLibrary(targetctx.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typingctx, targetctx, library, *others)


class _SelfContainedLibrary(JITCodeLibrary):
    def _finalize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_final_module()


class CacheHooks(caching.NullCache):
    """What a compiled function asks before it compiles a signature, and tells afterwards."""

    def attach(self, dispatcher: Any) -> None:
        """Become the cache of a function that `numba.njit` returned."""
        dispatcher._cache = self

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the machine code for a signature, or None to have it compiled."""

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Keep the machine code that was just compiled."""


def disk_cache(function: Callable[..., Any], name: str, seal: Callable[[bytes], object]) -> Any:
    """Open Numba's own cache of a function, in the folder that Numba chooses.

    Args:
        function: The plain Python function.
        name: Begins the files' names. It alone tells whether they are up to date.
        seal: Wraps each file's pickle in an object that unpickles to the same value.

    Returns:
        An object with `load_overload`, `save_overload` and `flush`.
    """

    class Files(caching.IndexDataCacheFile):
        def _dump(self, content: object) -> bytes:
            return dumps(seal(dumps(content)))

        # Two processes that compile at once can give one file's number to two signatures.
        def save(self, key: object, code: object) -> None:
            super().save(key, (key, code))

        def load(self, key: object) -> object:
            stored_key, code = super().load(key) or (None, None)
            return code if stored_key == key else None

    cache = caching.FunctionCache(function)
    cache._cache_file = Files(cache.cache_path, name, source_stamp=None)
    return cache
