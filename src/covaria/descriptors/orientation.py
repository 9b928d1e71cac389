"""The dominant gradient direction of each region, measured in its normalised patch.

It is the peak over α of Σ Re(Zₘ e^(−imα)) = Σ Re Zₘ cos mα + Im Zₘ sin mα, where Zₘ is a harmonic
of order m of the gradients. That is a histogram of directions, smoothed down to its first four
harmonics: the fewer rival peaks there are, the more often two views agree.
`orientation_histogram.py` has Lowe's method.
"""

import math
from functools import cache

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import bits, largest, load, splat, store, trailing_zeros
from covaria.imaging.harmonics import (
    IMAGINARY,
    MEASURES,
    REAL,
    WeightTable,
    fitted_mixtures,
    harmonic,
    single_power,
    sum_gradients,
    weight_table,
    weighted_radius,
)
from covaria.imaging.levels import Levels
from covaria.imaging.patches import PATCH_BLUR, Regions, Sampler, map_regions, sample_in_turn

SIZE = 14
MAGNIFICATION = 4.5

_SPACING = 2 * MAGNIFICATION / SIZE
_PARTS = REAL, IMAGINARY, REAL, IMAGINARY
_BINS = 32
_ANGLES = np.arange(_BINS) * 2 * np.pi / _BINS
# Order 4 decides only where the fitted ones vanish, as they do on a square.
_TIE_BREAK = single_power(2, [0, 0.04, 0.02, 0, 0])


def _waves(*orders: int) -> Array:
    """Rows of cos mα and sin mα at each bin, for each order m."""
    return np.array([wave(m * _ANGLES) for m in orders for wave in (np.cos, np.sin)], np.float32)


_EVEN_WAVES, _ODD_WAVES = _waves(2, 4), _waves(1, 3)


def oriented_frames(space: Levels, frames: Array) -> Array:
    """The frames, turned so that each patch's dominant gradient points along +x."""
    blur = PATCH_BLUR * _SPACING
    (turned,) = map_regions(space, lambda some: [_oriented(space, some)], frames, blur)
    return turned


@inline
def turn_frame(frame: Array, angle: float) -> None:
    """A ← A · R(θ), in place: the patch's direction θ becomes its x axis."""
    cos, sin = math.cos(angle), math.sin(angle)
    for row in range(2):
        along, across = frame[row, 0], frame[row, 1]
        frame[row, 0] = along * cos + across * sin
        frame[row, 1] = across * cos - along * sin


@inline
def peak_angle(heights: Array, peak: int) -> float:
    """The direction, in radians, of the top of the parabola through a bin and its neighbours."""
    bins = len(heights)
    before, after = heights[peak - 1], heights[peak + 1 - bins]  # around the circle
    curvature = 2 * heights[peak] - before - after
    offset = (after - before) / (2 * curvature) if curvature > 0 else 0.0
    return (peak + offset) * (2 * math.pi / bins)


@cache
def _table() -> WeightTable:
    mixtures = *fitted_mixtures()["direction"], _TIE_BREAK
    z1, z2, z3, z4 = (harmonic(SIZE, m, mixture) for m, mixture in enumerate(mixtures, 1))
    # An odd order has only odd terms, and `sum_gradients` keeps odd and even terms apart.
    # So two orders can share one measure.
    low, high = z1 + z2, z3 + z4
    return weight_table([low.real, low.imag, high.real, high.imag])


def _oriented(space: Levels, frames: Array) -> Array:
    regions = Regions.of(frames, _SPACING)
    patch, heights = np.empty((SIZE, SIZE), np.float32), np.empty(_BINS, np.float32)
    sampler = Sampler.of(space, SIZE, radius=weighted_radius(SIZE))
    _orient_all(sampler, _table(), patch, heights, regions)
    return regions.frames


@kernel
def _orient_all(
    sampler: Sampler, table: WeightTable, patch: Array, heights: Array, regions: Regions
) -> None:
    for turn in range(len(regions.rows)):
        sample_in_turn(sampler, regions, turn, patch)
        frame = regions.frames[regions.rows[turn]]
        # The real and imaginary parts of Z₂ and Z₄, and those of Z₁ and Z₃.
        even, odd = sum_gradients(patch, table, _PARTS, False)
        height = splat(0.0, _BINS)
        for part in range(MEASURES):
            height += even[part] * load(_EVEN_WAVES, part * _BINS, _BINS)
            height += odd[part] * load(_ODD_WAVES, part * _BINS, _BINS)
        store(heights, 0, height)
        highest = bits(height >= largest(height))  # none if they are NaN
        turn_frame(frame, peak_angle(heights, trailing_zeros(highest) if highest else 0))
