"""Cache keys: digests of content, of settings, and of the code that turns them into results."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import FunctionType, MethodType

import numpy as np

_LIBRARIES = (
    *("numpy", "scipy", "numba", "pillow", "torch", "transformers"),
    *(f"opencv{kind}-python{gui}" for kind in ("", "-contrib") for gui in ("", "-headless")),
)


class _UnknownError(Exception):
    """Nothing says what a value holds or does."""


def source_digest(package: Path) -> str:
    """A digest of a package's code and data. Any edit is a new version of every algorithm."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if path.suffix in (".py", ".npz", ".json"):
            digest.update(path.relative_to(package).as_posix().encode() + b"\0")
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


# Taken now, so that an edit under a running program does not rename what the old code computes.
SOURCE = source_digest(Path(__file__).parents[1])


def settings_key(*settings: object) -> bytes | None:
    """`key_of` the settings, Covaria's source, and the versions of the libraries below it."""
    return key_of(SOURCE, _library_versions(), settings)


def key_of(*values: object) -> bytes | None:
    """A digest of plain data, arrays, and Covaria's own options and functions.

    It is None if the values hold anything else, such as a user's function, whose result may
    depend on anything. An object that depends on more than its fields has `cache_identity()`.
    """
    digest = hashlib.sha256()
    try:
        for part in _parts(values):
            digest.update(b"%d:" % len(part))
            digest.update(part)
    except _UnknownError:
        return None
    return digest.digest()


def content_key(settings: bytes | None, *contents: object) -> bytes | None:
    """The key of some files or arrays under a `settings_key`. None if a file cannot be read."""
    if settings is None:
        return None
    try:
        return key_of(settings, *map(_content, contents))
    except OSError:
        return None


def _content(source: object) -> object:
    if not isinstance(source, str | os.PathLike):
        return source
    with Path(source).open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").digest()


def _parts(value: object) -> Iterator[bytes]:
    yield type(value).__qualname__.encode()
    if isinstance(value, bytes):
        yield value
    elif value is None or type(value) in (bool, int, float, str) or isinstance(value, np.generic):
        yield ascii(value).encode()
    elif type(value) is np.ndarray and not value.dtype.hasobject:
        yield from (f"{value.dtype.str}{value.shape}".encode(), value.tobytes())
    elif isinstance(value, tuple | list):
        yield b"%d" % len(value)
        for item in value:
            yield from _parts(item)
    else:
        yield from _parts(_makeup(value))


def _makeup(value: object) -> object:
    if type(value) is dict:
        return list(value.items())
    if type(value) is partial:
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if isinstance(value, FunctionType) and _is_ours(value) and "<" not in value.__qualname__:
        return value.__module__, value.__qualname__
    if is_dataclass(value) and _is_ours(type(value)):
        identity = value.cache_identity() if hasattr(value, "cache_identity") else ()
        if identity is not None:
            options = [getattr(value, field.name) for field in fields(value)]
            return type(value).__module__, options, identity
    raise _UnknownError


def _is_ours(definition: FunctionType | type) -> bool:
    # functools.wraps gives a user's wrapper the name and module of the function within.
    wrapped = hasattr(definition, "__wrapped__")
    return str(definition.__module__).startswith("covaria.") and not wrapped


@cache
def _library_versions() -> list[tuple[str, str]]:
    return [(name, one.version) for name in _LIBRARIES for one in metadata.distributions(name=name)]
