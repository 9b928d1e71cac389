"""A cache entry: a checksum, a JSON outline, and the bytes of its arrays. Never a pickle."""

import json
import math
import struct
import sys
import zlib
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from covaria.errors import CovariaError

_HEAD = struct.Struct("<II")  # the checksum, and the outline's length
_CONTAINERS = {"dict": dict, "tuple": tuple, "list": list}


class _OtherRecordError(Exception):
    """The entry holds a record that has since been moved, or has other fields now."""


def encode(key: bytes, value: object) -> bytes:
    """Return the entry for plain data, arrays, and Covaria's own dataclasses and named tuples."""
    buffers: list[bytes] = []

    def outline(item: Any) -> object:
        if isinstance(item, np.ndarray):
            buffers.append(item.tobytes())
            return ["array", item.dtype.str, item.shape]
        if isinstance(item, np.generic):
            return ["scalar", outline(np.asarray(item))]
        if isinstance(item, bytes):
            return ["bytes", outline(np.frombuffer(item, np.uint8))]
        if names := _field_names(type(item)):
            values = {name: getattr(item, name) for name in names}
            return ["record", type(item).__module__, type(item).__name__, outline(values)]
        if isinstance(item, dict):
            return ["dict", *map(outline, item.items())]
        if isinstance(item, tuple | list):
            return ["tuple" if isinstance(item, tuple) else "list", *map(outline, item)]
        return item

    text = json.dumps(outline(value)).encode()
    body = b"".join([text, *buffers])
    return _HEAD.pack(_checksum(key, len(text), body), len(text)) + body


def decode(key: bytes, entry: object) -> Any:
    """Return what `encode` was given, or None for an entry that is damaged or of another key."""
    if not isinstance(entry, bytes) or len(entry) < _HEAD.size:
        return None
    checksum, position = _HEAD.unpack_from(entry)
    body = memoryview(entry)[_HEAD.size :]
    if checksum != _checksum(key, position, body):
        return None

    def build(node: Any) -> Any:
        nonlocal position
        if not isinstance(node, list):
            return node
        kind, *parts = node
        if kind == "array":
            dtype, shape = parts
            array = np.frombuffer(body, dtype, math.prod(shape), position)
            position += array.nbytes
            return array.reshape(shape).copy()
        items = list(map(build, parts))
        if kind == "scalar":
            return items[0][()]
        if kind == "bytes":
            return items[0].tobytes()
        if kind == "record":
            return _record(*items)
        return _CONTAINERS[kind](items)

    try:
        return build(json.loads(bytes(body[:position])))
    except (_OtherRecordError, CovariaError):  # A record may also refuse its former values.
        return None


def _field_names(kind: Any) -> list[str]:
    """The fields of one of Covaria's records. No other type is ever built from an entry."""
    if not (isinstance(kind, type) and kind.__module__.startswith("covaria.")):
        return []
    if is_dataclass(kind):
        return [field.name for field in fields(kind) if field.init]
    return list(getattr(kind, "_fields", []))


def _record(module: str, name: str, values: dict[str, object]) -> object:
    # Whoever asks for a record has imported its module, so an entry never causes an import.
    kind: Any = getattr(sys.modules.get(module), name, None)
    if not values or _field_names(kind) != list(values):
        raise _OtherRecordError
    return kind(**values)


def _checksum(key: bytes, length: int, body: bytes | memoryview) -> int:
    return zlib.crc32(body, zlib.crc32(key, length))
