"""A cache entry: a checksum, a JSON outline, and the bytes of its arrays. Never a pickle."""

import json
import math
import struct
import zlib
from typing import Any

import numpy as np

from covaria.features import Features
from covaria.formats.exif import Exif

_HEAD = struct.Struct("<II")  # the checksum, and the outline's length
_RECORDS = {"Features": Features, "Exif": Exif}


def encode(key: bytes, value: object) -> bytes:
    """Plain data, tuples, bytes, arrays, `Features` and `Exif`, nested in any way."""
    buffers: list[bytes] = []

    def outline(item: Any) -> object:
        if isinstance(item, np.ndarray):
            buffers.append(item.tobytes())
            return ["array", item.dtype.str, item.shape]
        if isinstance(item, bytes):
            return ["bytes", outline(np.frombuffer(item, np.uint8))]
        if isinstance(item, dict):
            return ["dict", *map(outline, item.items())]
        if isinstance(item, tuple | list):
            return ["tuple" if isinstance(item, tuple) else "list", *map(outline, item)]
        if type(item) in _RECORDS.values():
            return [type(item).__name__, *map(outline, vars(item).values())]
        return item

    text = json.dumps(outline(value)).encode()
    body = b"".join([text, *buffers])
    return _HEAD.pack(_checksum(key, len(text), body), len(text)) + body


def decode(key: bytes, entry: object) -> Any:
    """What `encode` was given, or None if the entry is damaged or belongs to another key."""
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
            array = np.frombuffer(body, parts[0], math.prod(parts[1]), position)
            position += array.nbytes
            return array.reshape(parts[1]).copy()
        items = list(map(build, parts))
        if kind == "bytes":
            return items[0].tobytes()
        if kind in _RECORDS:
            return _RECORDS[kind](*items)
        return {"dict": dict, "tuple": tuple, "list": list}[kind](items)

    return build(json.loads(bytes(body[:position])))


def _checksum(key: bytes, length: int, body: bytes | memoryview) -> int:
    return zlib.crc32(body, zlib.crc32(key, length))
