"""Cache keys: digests of content, of settings, and of the versions of the methods.

A method is known by its class's name, its options and its `version`, and a function by its name
and its module's `VERSION`. So an upgrade keeps every result whose method did not change.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType

import numpy as np

from covaria.errors import CovariaError


class _UnknownError(Exception):
    """Nothing says what a value holds or does."""


def settings_key(*values: object) -> bytes | None:
    """Digest plain data, arrays, and Covaria's own methods, options and functions.

    An object whose results depend on more than its fields says so in `cache_identity()`.

    Returns:
        32 bytes, or None if the values hold anything else, such as a user's function, whose
        result may depend on anything.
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
    """Digest a `settings_key` with files, arrays, or objects that have `cache_content()`.

    Returns:
        32 bytes, or None if `settings` is None or a file cannot be read.
    """
    if settings is None:
        return None
    try:
        paths = (Path(one) if isinstance(one, str) else one for one in contents)
        return settings_key(settings, *map(_content, paths))
    except (OSError, CovariaError):
        return None


def _content(source: object) -> object:
    if hasattr(source, "cache_content"):
        return _content(source.cache_content())
    if isinstance(source, tuple | list):
        return [_content(part) for part in source]
    if isinstance(source, os.PathLike):
        with Path(source).open("rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").digest()
    return source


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
    """The simpler values that decide what a value does."""
    if type(value) is dict:
        return list(value.items())
    if type(value) is partial:
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__self__, value.__name__
    if isinstance(value, FunctionType) and _is_ours(value) and "<" not in value.__qualname__:
        return value.__qualname__, getattr(sys.modules[value.__module__], "VERSION", None)
    if is_dataclass(value) and _is_ours(type(value)):
        identity = value.cache_identity() if hasattr(value, "cache_identity") else ()
        if identity is not None:
            options = {field.name: getattr(value, field.name) for field in fields(value)}
            # A method changes with the one that it extends, as RootSIFT does with SIFT.
            lineage = (vars(kind) for kind in type(value).__mro__)
            versions = [own["version"] for own in lineage if "version" in own]
            return options, versions, identity
    raise _UnknownError


def _is_ours(definition: FunctionType | type) -> bool:
    # functools.wraps gives a user's wrapper the name and module of the function within.
    wrapped = hasattr(definition, "__wrapped__")
    return str(definition.__module__).startswith("covaria.") and not wrapped
