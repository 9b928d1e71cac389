"""Lowe's normalisation of gradient histograms, and its square-root form."""

import math

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import (
    NARROW,
    as_bytes,
    load,
    maximum,
    minimum,
    splat,
    square_root,
    store,
    total,
    truncate,
)

BYTE_SCALE = 512
"""A unit vector is stored as the bytes min(255, round(512 · value))."""


def normalised_bytes(histograms: Array, clip: float, root: bool) -> Array:
    """Normalise (n, d) float32 rows in place, and return them as bytes. d is a multiple of 8.

    Rows are scaled to unit length, clipped, and scaled again. With `root`, the second scaling
    is to unit sum and square roots follow (RootSIFT). A row of zeros stays zero.
    """
    quantised = np.empty(histograms.shape, np.uint8)
    _normalise(histograms, float(clip), root, quantised)
    return quantised


def normalised_floats(histograms: Array, clip: float) -> Array:
    """The unit vectors of `normalised_bytes`, before they are rounded."""
    normalised_bytes(histograms, clip, root=False)
    return histograms


def unit_rows(rows: Array) -> Array:
    """(n, d) float32 rows at unit length. A row of zeros stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, np.float32(1))[:, None]


@kernel
def _normalise(histograms: Array, clip: float, root: bool, quantised: Array) -> None:
    for index in range(len(histograms)):
        row, target = histograms[index], quantised[index]
        limit = clip * _length(row)
        squares = splat(0.0, NARROW)
        for at in range(0, len(row), NARROW):
            clipped = minimum(maximum(load(row, at, NARROW), 0.0), limit)
            store(row, at, square_root(clipped) if root else clipped)
            squares += clipped if root else clipped * clipped
        length = math.sqrt(total(squares))
        scale = 1 / length if length > 0 else 0.0
        for at in range(0, len(row), NARROW):
            unit = scale * load(row, at, NARROW)
            store(row, at, unit)
            store(target, at, as_bytes(truncate(minimum(unit * BYTE_SCALE + 0.5, 255.0))))


@inline
def _length(row: Array) -> float:
    squares = splat(0.0, NARROW)
    for at in range(0, len(row), NARROW):
        squares += load(row, at, NARROW) * load(row, at, NARROW)
    return math.sqrt(total(squares))
