"""The text files of the Oxford and INRIA binaries.

Both formats start with the descriptor length and the number of regions, and then hold one row
a region: its geometry, followed by its descriptor. The first pixel's centre is (0, 0).

Format 1: x y a b c
Format 2: x y cornerness scale angle [object] type laplacian extremum m11 m12 m21 m22

In format 2 the frame is radius · m · R(angle), where m has determinant 1. compute_descriptors.ln
writes 12 columns, with σ as the scale. extract_features.ln adds `object`, and writes the radius.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import require
from covaria.features import (
    RADIUS_PER_SIGMA,
    Features,
    determinants,
    frames_from_ellipses,
    is_ellipse,
)
from covaria.files.numbers import Numbers, read_numbers
from covaria.files.replacing import FileKind

_ELLIPSE_COLUMNS = 5
# For format 2's number of geometry columns, the region's radius in units of its scale.
_RADIUS_PER_SCALE = {12: RADIUS_PER_SIGMA, 13: 1.0}
_CENTRE, _CORNERNESS, _SCALE, _ANGLE, _SHAPE = slice(0, 2), 2, 3, 4, slice(-4, None)
_NO_ANGLE = 1000
_LARGEST_NUMBER = float(np.finfo(np.float32).max)
_BYTE_WORDS = np.array([b" %d" % value for value in range(256)])  # NumPy pads them with zeros.


class _Header(NamedTuple):
    """What the first numbers of a file say.

    Attributes:
        end: How many numbers they are.
        rows: How many rows follow.
        geometry_columns: For each width that the rows may have, the columns before the descriptor.
    """

    end: int
    rows: int
    geometry_columns: dict[int, int]


def read_oxford(path: Path) -> Features:
    """Return the features in a file of either format, with any of their headers."""
    numbers = read_numbers(path)
    header = _read_header(numbers)
    width = _row_width(numbers, header)
    rows = numbers.values[header.end :].reshape(header.rows, width)
    geometry, descriptors = np.hsplit(rows, [header.geometry_columns[width]])

    def require_rows(valid: Array | np.bool_, message: str) -> None:
        if not valid.all():
            numbers.require(False, header.end + int(valid.argmin()) * width, message)

    require_rows((np.abs(rows) <= _LARGEST_NUMBER).all(axis=1), "a number is not finite")
    if geometry.shape[1] == _ELLIPSE_COLUMNS:
        require_rows(is_ellipse(geometry), "not an ellipse: it needs a > 0 and ac > b²")
        frames, response = frames_from_ellipses(geometry), np.zeros(header.rows)
    else:
        frames, response = _oriented_frames(geometry), geometry[:, _CORNERNESS]
        valid = (geometry[:, _SCALE] > 0) & (determinants(frames) > 0)
        require_rows(valid, "not an ellipse: it needs a positive scale and determinant")

    are_bytes = (descriptors == descriptors.clip(0, 255).round()).all()
    if are_bytes:
        descriptors = descriptors.astype(np.uint8)
    return Features(frames, response, None, descriptors if descriptors.shape[1] else None)


def _holds_regions(path: Path) -> bool:
    with path.open("rb") as file:
        if b"\0" in file.read(1024):  # A binary file may be large, and need not be read.
            return False
    read_oxford(path)
    return True


OXFORD_FEATURES = FileKind("oxford features", _holds_regions)


def _read_header(numbers: Numbers) -> _Header:
    values = numbers.values
    numbers.require(len(values) >= 2, 0, "expected a descriptor length and a number of regions")
    # Later builds write a comment, the count, the columns of geometry and the length.
    starts_with_comment = not numbers.per_line[0]
    third_ends_a_line = 3 in numbers.per_line.cumsum()
    is_later = starts_with_comment and third_ends_a_line and values[1] in _RADIUS_PER_SCALE
    end = 3 if is_later else 2
    for position, value in enumerate(values[:end]):
        is_count = value >= 0 and value.is_integer()
        numbers.require(is_count, position, f"the header holds {value:g} in place of a count")

    if is_later:
        rows, geometry, length = map(int, values[:end])
        return _Header(end, rows, {geometry + length: geometry})
    stated_length, rows = map(int, values[:end])
    # Files without descriptors state a length of 0 or 1.
    length = stated_length if stated_length > 1 else 0
    columns = {geometry + length: geometry for geometry in (_ELLIPSE_COLUMNS, *_RADIUS_PER_SCALE)}
    if stated_length == 1:
        columns[_ELLIPSE_COLUMNS + 1] = _ELLIPSE_COLUMNS
    return _Header(end, rows, columns)


def _row_width(numbers: Numbers, header: _Header) -> int:
    """The width that the rows have, once it is certain that all of them are there."""
    widths = list(header.geometry_columns)
    found = len(numbers.values) - header.end
    line_ends = numbers.per_line.cumsum()
    lines = np.flatnonzero((line_ends > header.end) & (numbers.per_line > 0))
    # The first row may share its line with the header.
    lengths = np.minimum(numbers.per_line[lines], line_ends[lines] - header.end)
    usual_length = int(np.bincount(lengths).argmax()) if len(lines) else 0

    # The C++ readers allow rows that are broken over lines.
    rows_are_broken = len(lines) > header.rows and found / max(header.rows, 1) in widths
    if usual_length in widths and not rows_are_broken:
        width = usual_length
        odd = (lengths != width).argmax()
        message = f"this row has {lengths[odd]} numbers, not {width}"
        numbers.require(lengths[odd] == width, line_ends[lines[odd]] - 1, message)
    else:
        width = next((width for width in widths if width * header.rows == found), widths[0])

    promised = header.rows * width
    numbers.require(
        found == promised,
        header.end + min(found - 1, promised),
        f"the header promises {header.rows} rows of {width} numbers, "
        f"but the file holds {found / width:g}",
    )
    return width


def _oriented_frames(geometry: Array) -> Array:
    angles = np.where(geometry[:, _ANGLE] == _NO_ANGLE, 0, geometry[:, _ANGLE])
    radii = geometry[:, _SCALE] * _RADIUS_PER_SCALE[geometry.shape[1]]
    shapes = radii[:, None, None] * geometry[:, _SHAPE].reshape(-1, 2, 2)
    return np.dstack([shapes @ _rotations(angles), geometry[:, _CENTRE]])


def _rotations(angles: Array) -> Array:
    cos, sin = np.cos(angles), np.sin(angles)
    return np.column_stack([cos, -sin, sin, cos]).reshape(-1, 2, 2)


def write_format_1(path: Path, features: Features) -> None:
    """Write ellipses and descriptors. The format has no orientation and no response."""
    _write(path, features.ellipses, features.descriptors)


def write_format_2(path: Path, features: Features, columns: int = 12) -> None:
    """Write 12 or 13 columns of geometry: a symmetric shape, and the angle that completes it."""
    descriptors, axes = features.descriptors, features.frames[:, :, :2]
    require(
        descriptors is None or descriptors.shape[1] > 1,
        "Oxford format 2 cannot hold descriptors of length 1; use format 1",
    )
    # The polar decomposition: A · R(−θ) is symmetric where tan θ = (a21 − a12) / (a11 + a22).
    angles = np.arctan2(axes[:, 1, 0] - axes[:, 0, 1], axes[:, 0, 0] + axes[:, 1, 1])
    shapes = axes @ _rotations(-angles) / features.radii[:, None, None]

    geometry = np.zeros((len(features), columns))
    geometry[:, _CENTRE] = features.centres
    geometry[:, _CORNERNESS] = features.response
    geometry[:, _SCALE] = features.radii / _RADIUS_PER_SCALE[columns]
    geometry[:, _ANGLE] = angles
    geometry[:, _SHAPE] = shapes.reshape(-1, 4)
    _write(path, geometry, descriptors)


def _write(path: Path, geometry: Array, descriptors: Array | None) -> None:
    length = "1.0" if descriptors is None else descriptors.shape[1]
    if descriptors is None:
        lines = _float_lines(geometry)
    elif descriptors.dtype == np.uint8:
        # Looking the words up is many times faster than formatting them.
        rows = zip(_float_lines(geometry), _BYTE_WORDS[descriptors], strict=True)
        lines = (start + words.tobytes() for start, words in rows)
    else:
        lines = _float_lines(np.column_stack([geometry, descriptors]))
    padded = b"\n".join([f"{length}\n{len(geometry)}".encode(), *lines, b""])
    path.write_bytes(padded.replace(b"\0", b""))


def _float_lines(rows: Array) -> Iterator[bytes]:
    # Nine digits bring a float32 back exactly.
    pattern = b" ".join([b"%.9g"] * rows.shape[1])
    return (pattern % tuple(row.tolist()) for row in rows)
