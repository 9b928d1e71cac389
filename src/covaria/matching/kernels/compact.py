"""Compact descriptors: a few dozen principal components, as bytes in a small ball about 128.

Their distances fit sums of 16 bits, so a processor without a dot product of bytes searches them
twice as fast as other bytes. The search is exact all the same.
"""

import math

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.compiled.processor import HAS_AVX2, HAS_VNNI
from covaria.matching.kernels.encodings import (
    MOST_SHORT_ROWS,
    SHORT_NORM,
    SHORT_VALUE,
    Encoding,
    exact_encoding,
    short_encoding,
)

ZERO = 128
"""The byte that stands for 0."""

_GAINS = HAS_AVX2 and not HAS_VNNI


def compact_rows(components: Array) -> Array:
    """Return (n, d) numbers as compact bytes. A row that is too long is pulled into the ball."""
    rows = np.empty(components.shape, np.uint8)
    # Rounding moves each element by ½ at most, and so lengthens a row by √d / 2 at most.
    radius = SHORT_NORM - math.sqrt(components.shape[1]) / 2
    _round_into_ball(np.require(components, np.float32, ["C", "W"]), radius, rows)
    return rows


def compact_encoding(rows: Array) -> Encoding:
    """Return the quickest encoding for at most 32,768 rows from `compact_rows`."""
    return short_encoding((rows ^ ZERO).view(np.int8)) if _GAINS else exact_encoding(rows)


def quickest_encoding(values: Array) -> Encoding:
    """Return `exact_encoding`, or its quicker equal if the rows happen to be compact."""
    is_compact = (
        _GAINS
        and values.dtype == np.uint8
        and 0 < len(values) <= MOST_SHORT_ROWS
        and values.min() >= ZERO - SHORT_VALUE
        and values.max() <= ZERO + SHORT_VALUE
        and _squared_lengths(values).max() <= SHORT_NORM**2
    )
    return compact_encoding(values) if is_compact else exact_encoding(values)


def _squared_lengths(rows: Array) -> Array:
    components = np.subtract(rows, ZERO, dtype=np.float32)
    return np.einsum("ij,ij->i", components, components)


@kernel
def _round_into_ball(components: Array, radius: float, rows: Array) -> None:
    most, rounding_zero = np.float32(SHORT_VALUE), np.float32(ZERO + 0.5)
    for index in range(len(rows)):
        given, row, square = components[index], rows[index], np.float32(0)
        for at in range(len(row)):
            square += given[at] * given[at]
        scale = np.float32(radius / max(math.sqrt(square), radius))
        for at in range(len(row)):
            row[at] = np.int32(min(max(scale * given[at], -most), most) + rounding_zero)
