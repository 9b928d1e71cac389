"""A digest of all that can change a kernel's machine code, and of little else.

Numba notices edits to a kernel's own file only, although it compiles in the functions and the
constants of other files. This follows the global names of the kernel's bytecode instead.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

from covaria.compiled.private import target
from covaria.compiled.processor import LANES

POLICIES: dict[Callable[..., Any], str] = {}
"""Each function whose own bytecode is compiled, and the name of its decorator."""

# This package holds the options and the vector primitives. It is read now, so that an edit
# under a running program does not give the old code a new name.
_PACKAGE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def kernel_digest(function: Callable[..., Any], signature: Any) -> str:
    """Return 16 hexadecimal digits for a kernel that is called with these Numba types."""
    compiler = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    parts = [
        *compiler,
        *target(),
        *map(str, signature),
        numba.config.BOUNDSCHECK,
        LANES,
        *_field_names(signature),
        *_parts(function, set()),
    ]
    return hashlib.sha256(_PACKAGE + ascii(parts).encode()).hexdigest()[:16]


def _field_names(types: Any) -> Iterator[object]:
    """Numba takes a named tuple for the same type after its fields have changed places."""
    for kind in types:
        if isinstance(kind, numba.types.BaseTuple):
            yield getattr(kind, "fields", None)
            yield from _field_names(kind.types)


def _parts(value: Any, seen: set[object]) -> Iterator[object]:
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType | ModuleType | type):
        yield value.__name__
        if value not in seen:
            seen.add(value)
            yield from _definition(value, seen)
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_names, value.co_varnames, value.co_argcount)
        yield from _parts(value.co_consts, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple):
        yield len(value)
        for item in (type(value), *value):
            yield from _parts(item, seen)
    else:
        yield sorted(map(ascii, value)) if isinstance(value, frozenset) else value


def _definition(value: Any, seen: set[object]) -> Iterator[object]:
    if value in POLICIES:
        code = value.__code__
        undocumented = tuple(None if one is value.__doc__ else one for one in code.co_consts)
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        reached = tuple(_reached(value.__globals__, _names(code)))
        yield POLICIES[value]
        yield from _parts(code.replace(co_consts=undocumented), seen)
        yield from _parts((value.__defaults__, cells, reached), seen)
    elif isinstance(value, EnumMeta):
        yield list(value)
    elif hasattr(value, "_fields"):
        yield value._fields, value._field_defaults
    elif isinstance(value, FunctionType) and value.__module__.startswith("covaria."):
        # A primitive, whose compiled form stands beside it.
        yield _file_digest(inspect.getfile(value))


@cache
def _file_digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that some code names, in nested functions too."""
    nested = (one for one in code.co_consts if isinstance(one, CodeType))
    return [*code.co_names, *(name for one in nested for name in _names(one))]


def _reached(namespace: dict[str, Any], names: list[str]) -> Iterator[object]:
    """The values of the names, also where they are attributes of Covaria's modules."""
    for name in filter(namespace.__contains__, names):
        value = namespace[name]
        yield value
        if isinstance(value, ModuleType) and value.__name__.startswith("covaria"):
            yield from _reached(vars(value), [other for other in names if other != name])
