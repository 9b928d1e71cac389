"""The blur from one level of the scale space to the next, with at most nine taps, whatever its σ.

A level is smooth already, so a filter has to equal the Gaussian only at low frequencies. A few
pairs of taps, spread over the Gaussian's width, do that about as well as a tap at every pixel.

Beyond its border a level repeats its outermost pixels. That leaves a kink, which is not smooth, so
near the border there is a tap at every pixel.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, subroutine
from covaria.compiled.vector import NARROW, Vector, load, splat, store
from covaria.imaging.filters import gaussian_taps

CACHE_LINE = 16
"""So many pixels fill a cache line. Rows are read and written in whole lines."""

WHOLE = -1
"""The `wrap` of rows that are all held."""

# For the largest σ that they serve, the offsets of the pairs: those that leave the least error.
_OFFSETS = {
    1.0: (1, 2, 3),
    1.3: (1, 2, 3, 4),
    1.7: (1, 2, 4),
    2.2: (2, 4, 6),
    2.7: (1, 4, 7),
    3.3: (3, 5, 8),
}
_PAIRS = 4
_LONGEST_REACH = NARROW  # so that one vector holds the pixels at the border
_KINK = 0.01  # its amplitude, beside that of the level itself
_FREQUENCIES = np.linspace(0, np.pi, 65)[1:]  # in radians a pixel


STENCIL = np.dtype(
    [
        ("reach", "i8"),  # the largest offset
        ("offsets", "i8", _PAIRS),  # of the pairs
        ("weights", "f4", 1 + _PAIRS),  # of the centre, and of each pair
        ("border", "i8"),  # Within so many pixels of the border, the next weights apply.
        ("border_weights", "f4", 1 + _LONGEST_REACH),  # for each offset from 0 to the reach
    ]
)
"""Taps at the centre and in pairs at ±offset. Those that are not used have a weight of 0."""


class _Weights(NamedTuple):
    """A stencil's weights as plain numbers, which stay in registers."""

    centre: float
    first: float
    second: float
    third: float
    fourth: float


class Rows(NamedTuple):
    """Where an image lies in a flat array: row y starts at start + (y & wrap) · stride."""

    start: int
    stride: int
    wrap: int  # `WHOLE`, or 2ⁿ − 1 for a ring that holds only the latest 2ⁿ rows
    width: int
    height: int


def padded(width: int) -> int:
    """A stride with room for whole cache lines.

    Their number is odd, since rows that lie a power of two apart push each other out of the cache.
    """
    return (math.ceil(width / CACHE_LINE) | 1) * CACHE_LINE


@cache
def stencil_between(finer: float, coarser: float) -> Array:
    """The `STENCIL` that takes a level from one σ to a larger one, both in its own pixels."""
    variance = coarser**2 - finer**2  # The variances of successive blurs add up.
    offsets = next(offsets for sigma, offsets in _OFFSETS.items() if variance <= sigma**2)
    reach, taps = offsets[-1], _taps_with(variance)
    # Errors count by what the level holds of each frequency ω. A photograph's share falls as 1/ω.
    smooth = np.exp(-0.5 * (finer * _FREQUENCIES) ** 2) / _FREQUENCIES
    stencil = np.zeros((), STENCIL)
    stencil["reach"] = reach
    stencil["offsets"][: len(offsets)] = offsets
    stencil["weights"][: 1 + len(offsets)] = _fitted(taps, offsets, smooth)
    if reach > len(offsets):  # There are gaps between the taps.
        stencil["border"] = reach
        with_kink = smooth + _KINK / _FREQUENCIES**2
        stencil["border_weights"][: 1 + reach] = _fitted(taps, range(1, 1 + reach), with_kink)
    return stencil


def _taps_with(variance: float) -> Array:
    """The centre and one side of a Gaussian with exactly this variance."""
    taps = gaussian_taps(math.sqrt(variance)).astype(np.float64)
    # Sampling a narrow Gaussian, or cutting off a wide one, loses a little of its variance.
    # Moving that much weight from the centre to its two neighbours puts it back.
    lost = variance - 2 * taps @ np.arange(len(taps)) ** 2
    taps[:2] += [-lost, lost / 2]
    return taps


def _fitted(taps: Array, offsets: Sequence[int], amplitudes: Array) -> list[float]:
    """The weights of the centre and of pairs that come closest to the taps, by least squares."""

    def effects(offsets: Sequence[int]) -> Array:
        # Taps whose sum is 1 multiply the frequency ω by 1 + Σ weight · 2 (cos(ω offset) − 1).
        return amplitudes[:, None] * 2 * (np.cos(np.outer(_FREQUENCIES, offsets)) - 1)

    wanted = effects(range(len(taps))) @ taps
    weights = np.linalg.lstsq(effects(offsets), wanted)[0]
    return [1 - 2 * weights.sum(), *weights]


@inline
def row_start(rows: Rows, y: int) -> int:
    """The flat index at which row y starts."""
    return rows.start + (y & rows.wrap) * rows.stride


@subroutine
def blur_row(pixels: Array, source: Rows, y: int, stencil: Any, line: Array, target: int) -> None:
    """Write row y of the blurred source at the index `target`: down the columns, then along.

    `line` is scratch space: finite numbers, for the width and three cache lines.
    """
    offsets, each = stencil["offsets"], stencil["weights"]
    weights = _Weights(each[0], each[1], each[2], each[3], each[4])
    first, second, third, fourth = offsets[0], offsets[1], offsets[2], offsets[3]
    width, border, margin = source.width, stencil["border"], CACHE_LINE

    if border <= y < source.height - border:
        centre = row_start(source, y)
        down = (
            _rows_at(source, y, first),
            _rows_at(source, y, second),
            _rows_at(source, y, third),
            _rows_at(source, y, fourth),
        )
        for x in range(0, width, CACHE_LINE):
            store(line, margin + x, _weighted_sum(pixels, x, centre, down, weights))
    else:
        for x in range(0, width, NARROW):
            store(line, margin + x, _border_sum(pixels, x, source, y, stencil))
    store(line, 0, splat(line[margin], CACHE_LINE))
    store(line, margin + width, splat(line[margin + width - 1], CACHE_LINE))

    along = (-first, first), (-second, second), (-third, third), (-fourth, fourth)
    for x in range(0, width, CACHE_LINE):
        store(pixels, target + x, _weighted_sum(line, margin + x, 0, along, weights))
    if border:
        # The first and the last pixels again. To `_border_sum`, each pixel of the line is a row.
        columns = Rows(0, 1, WHOLE, 1, len(line))
        for x in (0, max(width - NARROW, 0)):
            store(pixels, target + x, _border_sum(line, 0, columns, margin + x, stencil))


@inline
def _border_sum(pixels: Array, x: int, rows: Rows, y: int, stencil: Any) -> Vector:
    weights = stencil["border_weights"]
    total = weights[0] * load(pixels, row_start(rows, y) + x, NARROW)
    for offset in range(1, stencil["reach"] + 1):
        above, below = _rows_at(rows, y, offset)
        pair = load(pixels, above + x, NARROW) + load(pixels, below + x, NARROW)
        total += weights[offset] * pair
    return total


@inline
def _rows_at(rows: Rows, y: int, offset: int) -> tuple[int, int]:
    return row_start(rows, max(y - offset, 0)), row_start(rows, min(y + offset, rows.height - 1))


@inline
def _weighted_sum(pixels: Array, x: int, centre: int, pairs: Any, weights: _Weights) -> Vector:
    total = weights.centre * load(pixels, centre + x, CACHE_LINE)
    total += weights.first * _pair_sum(pixels, x, pairs[0])
    total += weights.second * _pair_sum(pixels, x, pairs[1])
    total += weights.third * _pair_sum(pixels, x, pairs[2])
    if weights.fourth:
        total += weights.fourth * _pair_sum(pixels, x, pairs[3])
    return total


@inline
def _pair_sum(pixels: Array, x: int, pair: tuple[int, int]) -> Vector:
    return load(pixels, pair[0] + x, CACHE_LINE) + load(pixels, pair[1] + x, CACHE_LINE)
