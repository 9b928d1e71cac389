"""The index file: a header, then records that are only ever appended.

| Part | Holds |
|---|---|
| Header | A mark, the format version, a checksum of the records, and where the last one ends |
| First record | The options, the descriptors' identity and the vocabulary |
| Each further record | One segment |

A record is the length of a JSON text, that text, and arrays of raw little-endian numbers. New
records count only once the header is rewritten, so a run that is killed leaves the index as it was.
"""

import json
import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.drafts import WriteError, sole_writer
from covaria.files.replacing import FileKind, exists, require_replaceable
from covaria.files.unfinished import publishing
from covaria.files.writing import whole_file
from covaria.identity import DescriptorIdentity
from covaria.search.contents import Contents
from covaria.search.inverted import InvertedFile
from covaria.search.regions import REGION
from covaria.search.segments import Entry, Segment
from covaria.search.vocabulary import Vocabulary

VERSION = 2

_MARK = b"\x89Covaria index\r\n"
_HEADER = struct.Struct("<16sIIQ")  # mark, version, checksum, end
_LENGTH = struct.Struct("<Q")
_ALIGNMENT = 8
_TYPES: dict[str, Any] = {
    "mean": "<f4",
    "basis": "<f4",
    "centres": "u1",
    "words": "<u2",
    "starts": "<u4",
    "images": "<u4",
    "signatures": "<u8",
    "sizes": "<u4",
    "regions": REGION,
    "region_starts": "<i8",
}


def _header_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER.size)


INDEX = FileKind("an image index", lambda path: _header_of(path).startswith(_MARK))


class Stored(NamedTuple):
    """A file as it was last read or written."""

    path: Path  # with its links followed
    header: bytes
    options: dict[str, Any]
    contents: Contents


def read_index(path: Path) -> Stored:
    """Return a file's contents, with the large arrays mapped from disk."""
    try:
        require(not path.is_dir(), "it is a folder, not an image index")
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
            require(header.startswith(_MARK), "it is not an image index; covaria index makes one")
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        (first, words), *others = _records(mapped, header)
        vocabulary = Vocabulary(**words, spread=first["spread"]) if words else None
        identity = DescriptorIdentity.from_json(first["identity"])
        contents = Contents(identity, vocabulary, tuple(_segment(*record) for record in others))
        return Stored(Path(os.path.realpath(path)), header, dict(first["options"]), contents)
    except CovariaError as error:
        raise CovariaError(f"cannot read {path}: {error}") from error
    except OSError as error:
        raise CovariaError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, TypeError, LookupError, OverflowError, struct.error) as error:
        raise CovariaError(f"cannot read {path}: it is damaged") from error


def write_index(
    path: Path, options: dict[str, Any], contents: Contents, origin: Stored | None
) -> Stored:
    """Write an index, and return it as mapped from there. Its `origin` gains only what is new."""
    require_replaceable(path, INDEX)
    with sole_writer(path):
        if origin and origin.path == Path(os.path.realpath(path)) and exists(path):
            require(
                _header_of(path) == origin.header,
                f"another run has changed {path} since it was read; load it again, and add to that",
            )
            held = origin.contents.segments
            if held and contents.segments[: len(held)] == held:
                _append(path, origin.header, contents.segments[len(held) :])
                return read_index(path)
        with whole_file(path, INDEX) as draft, draft.open("wb") as file:
            file.seek(_HEADER.size)
            _commit(file, _write_first(file, options, contents), contents.segments)
        return read_index(path)


def _append(path: Path, header: bytes, segments: tuple[Segment, ...]) -> None:
    *_, checksum, end = _HEADER.unpack(header)
    try:
        with publishing(path), path.open("r+b") as file:
            file.seek(end)  # over whatever a killed run left there
            _commit(file, checksum, segments)
    except OSError as error:
        if _header_of(path) == header:
            os.truncate(path, end)
        raise WriteError(path, str(error.strerror)) from error


def _commit(file: BinaryIO, checksum: int, segments: tuple[Segment, ...]) -> None:
    """Write the segments, and the header only when they are on the disk."""
    for segment in segments:
        bulk = {"regions": segment.regions, "region_starts": segment.region_starts}
        arrays = segment.inverted._asdict() | bulk
        checksum = _write_record(file, {"entries": segment.entries}, arrays, checksum)
    end = file.tell()
    file.flush()
    os.fsync(file.fileno())
    file.seek(0)
    file.write(_HEADER.pack(_MARK, VERSION, checksum, end))
    file.flush()
    os.fsync(file.fileno())


def _write_first(file: BinaryIO, options: dict[str, Any], contents: Contents) -> int:
    notes = {"options": options, "identity": contents.identity.to_json()}
    if (words := contents.vocabulary) is None:
        return _write_record(file, notes, {}, 0)
    arrays = {"mean": words.mean, "basis": words.basis, "centres": words.centres}
    return _write_record(file, notes | {"spread": words.spread}, arrays, 0)


def _write_record(
    file: BinaryIO, notes: Mapping[str, Any], arrays: Mapping[str, Array], checksum: int
) -> int:
    shapes = {name: array.shape for name, array in arrays.items()}
    text = json.dumps({**notes, "shapes": shapes}).encode()
    raw = [np.ascontiguousarray(array, _TYPES[name]).view("u1") for name, array in arrays.items()]
    parts: list[Any] = [_LENGTH.pack(len(text)), text, *raw]
    for part in parts:
        file.write(part)
        file.write(bytes(-file.tell() % _ALIGNMENT))
    return _checksum(text, arrays, checksum)


def _checksum(text: bytes, arrays: Mapping[str, Array], checksum: int) -> int:
    """It leaves out the postings and the regions, since loading must not read them all."""
    for name in sorted(arrays.keys() - {"images", "signatures", "regions"}):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name], _TYPES[name]).tobytes(), checksum)
    return zlib.crc32(text, checksum)


def _records(mapped: mmap.mmap, header: bytes) -> Iterator[tuple[Any, dict[str, Array]]]:
    _, version, expected, end = _HEADER.unpack(header)
    require(version == VERSION, f"it has format version {version}; this Covaria reads {VERSION}")
    require(end <= len(mapped), "it ends too soon")
    place, checksum = _HEADER.size, 0
    while place < end:
        (length,) = _LENGTH.unpack_from(mapped, place)
        place += _LENGTH.size
        require(place + length <= end, "it is damaged")
        text = mapped[place : place + length]
        place += length + -length % _ALIGNMENT
        notes, arrays = json.loads(text), {}
        for name, shape in dict(notes["shapes"]).items():
            array = np.frombuffer(mapped, _TYPES[name], math.prod(shape), place)
            arrays[name] = array.reshape(shape)
            place += array.nbytes + -array.nbytes % _ALIGNMENT
        checksum = _checksum(text, arrays, checksum)
        yield notes, arrays
    require(checksum == expected, "it is damaged")


def _segment(notes: Any, arrays: dict[str, Array]) -> Segment:
    entries = list(map(Entry._make, notes["entries"]))
    inverted = InvertedFile(*(arrays[name] for name in InvertedFile._fields))
    fits = (
        0 < len(entries) == len(inverted.sizes) == len(arrays["region_starts"]) - 1
        and len(inverted.starts) == len(inverted.words) + 1
        and len(inverted.images) == len(inverted.signatures)
    )
    require(fits, "it is damaged")
    return Segment(entries, inverted, arrays["regions"], arrays["region_starts"])
