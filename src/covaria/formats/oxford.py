"""The text files of the Oxford and INRIA binaries.

Both formats start with the descriptor length and the number of regions, and then hold one row
a region: its geometry, followed by its descriptor. The first pixel's centre is (0, 0).

Format 1: x y a b c
Format 2: x y cornerness scale angle [object] type laplacian extremum m11 m12 m21 m22
"""

from collections.abc import Iterator
from pathlib import Path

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
# Format 2's columns of geometry, and the region's radius in units of its scale column.
_RADIUS_PER_SCALE = {12: RADIUS_PER_SIGMA, 13: 1.0}
_NO_ANGLE = 1000
_LARGEST_NUMBER = float(np.finfo(np.float32).max)
_BYTE_WORDS = np.array([b" %d" % value for value in range(256)])  # NumPy pads them with zeros.


def read_oxford(path: Path) -> Features:
    """Read either format, with any of their headers."""
    numbers = read_numbers(path)
    start, count, layouts = _header(numbers)
    width = _row_width(numbers, start, count, list(layouts))
    rows, geometry = numbers.values[start:].reshape(count, width), layouts[width]

    def require_rows(valid: Array | np.bool_, message: str) -> None:
        if not valid.all():
            numbers.require(False, start + int(valid.argmin()) * width, message)

    require_rows((np.abs(rows) <= _LARGEST_NUMBER).all(axis=1), "a number is not finite")
    if geometry == _ELLIPSE_COLUMNS:
        require_rows(is_ellipse(rows[:, :geometry]), "not an ellipse: it needs a > 0 and ac > b²")
        frames, response = frames_from_ellipses(rows[:, :geometry]), np.zeros(count)
    else:
        frames, response = _oriented_frames(rows[:, :geometry]), rows[:, 2]
        valid = (rows[:, 3] > 0) & (determinants(frames) > 0)
        require_rows(valid, "not an ellipse: it needs a positive scale and determinant")
    values = rows[:, geometry:]
    if ((values >= 0) & (values <= 255) & (values == values.round())).all():
        values = values.astype(np.uint8)
    return Features(frames, response, None, values if width > geometry else None)


def _holds_regions(path: Path) -> bool:
    with path.open("rb") as file:
        if b"\0" in file.read(1024):  # A binary file may be large, and need not be read.
            return False
    read_oxford(path)
    return True


OXFORD_FEATURES = FileKind("oxford features", _holds_regions)


def _header(numbers: Numbers) -> tuple[int, int, dict[int, int]]:
    """Where the rows start, their count, and the columns of geometry for each possible width."""
    values = numbers.values
    numbers.require(len(values) >= 2, 0, "expected a descriptor length and a number of regions")
    # Later builds write a comment, the count, the columns of geometry and the length.
    later = not numbers.per_line[0] and 3 in numbers.per_line.cumsum() and values[1] in (12, 13)
    start = 3 if later else 2
    for position, value in enumerate(values[:start]):
        whole = value >= 0 and value.is_integer()
        numbers.require(whole, position, f"the header holds {value:g} in place of a count")
    if later:
        return start, int(values[0]), {int(values[1] + values[2]): int(values[1])}
    # Files without descriptors state a length of 0 or 1.
    length = int(values[0]) if values[0] > 1 else 0
    layouts = {geometry + length: geometry for geometry in (_ELLIPSE_COLUMNS, *_RADIUS_PER_SCALE)}
    if values[0] == 1:
        layouts[_ELLIPSE_COLUMNS + 1] = _ELLIPSE_COLUMNS
    return start, int(values[1]), layouts


def _row_width(numbers: Numbers, start: int, count: int, widths: list[int]) -> int:
    """The width that the rows have, once it is certain that all of them are there."""
    found = len(numbers.values) - start
    ends = numbers.per_line.cumsum()
    lines = np.flatnonzero((ends > start) & (numbers.per_line > 0))
    lengths = np.minimum(numbers.per_line[lines], ends[lines] - start)
    usual = int(np.bincount(lengths).argmax()) if len(lines) else 0
    if usual in widths and not (len(lines) > count and found / max(count, 1) in widths):
        width, odd = usual, (lengths != usual).argmax()
        message = f"this row has {lengths[odd]} numbers, not {width}"
        numbers.require(lengths[odd] == width, ends[lines[odd]] - 1, message)
    else:  # Rows that are broken over lines, as the C++ readers allow.
        width = next((width for width in widths if width * count == found), widths[0])
    position = start + min(found - 1, count * width)
    message = f"the header promises {count} rows of {width} numbers, but the file holds "
    numbers.require(found == count * width, position, f"{message}{found / width:g}")
    return width


def _oriented_frames(rows: Array) -> Array:
    angle = np.where(rows[:, 4] == _NO_ANGLE, 0, rows[:, 4])
    radii = rows[:, 3] * _RADIUS_PER_SCALE[rows.shape[1]]
    shapes = radii[:, None, None] * rows[:, -4:].reshape(-1, 2, 2)
    return np.dstack([shapes @ _rotations(angle), rows[:, :2]])


def _rotations(angles: Array) -> Array:
    cos, sin = np.cos(angles), np.sin(angles)
    return np.column_stack([cos, -sin, sin, cos]).reshape(-1, 2, 2)


def write_format_1(path: Path, features: Features) -> None:
    """Write ellipses and descriptors. The format has no orientation and no response."""
    _write(path, features.ellipses, features.descriptors)


def write_format_2(path: Path, features: Features) -> None:
    """Write the twelve-column form, with a symmetric shape and the angle that completes it."""
    descriptors, axes = features.descriptors, features.frames[:, :, :2]
    require(
        descriptors is None or descriptors.shape[1] > 1,
        "Oxford format 2 cannot hold descriptors of length 1; use format 1",
    )
    angles = np.arctan2(axes[:, 1, 0] - axes[:, 0, 1], axes[:, 0, 0] + axes[:, 1, 1])
    shapes = axes @ _rotations(-angles) / features.radii[:, None, None]
    scales, unused = features.radii / RADIUS_PER_SIGMA, np.zeros((len(features), 3))
    columns = [features.centres, features.response, scales, angles, unused, shapes.reshape(-1, 4)]
    _write(path, np.column_stack(columns), descriptors)


def _write(path: Path, geometry: Array, descriptors: Array | None) -> None:
    length = "1.0" if descriptors is None else descriptors.shape[1]
    if descriptors is None:
        lines = _float_lines(geometry)
    elif descriptors.dtype == np.uint8:
        tails = map(np.ndarray.tobytes, _BYTE_WORDS[descriptors])
        lines = map(bytes.__add__, _float_lines(geometry), tails)
    else:
        lines = _float_lines(np.column_stack([geometry, descriptors]))
    text = b"\n".join([f"{length}\n{len(geometry)}".encode(), *lines, b""])
    path.write_bytes(text.replace(b"\0", b""))


def _float_lines(rows: Array) -> Iterator[bytes]:
    # Nine digits bring a float32 back exactly.
    pattern = b" ".join([b"%.9g"] * rows.shape[1])
    return (pattern % tuple(row.tolist()) for row in rows)
