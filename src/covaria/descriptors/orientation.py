"""The dominant gradient direction of each region, measured in its normalised patch.

It is the peak of Σ Re(Zₘ e^(−imα)) over α, where Zₘ is a harmonic of order m of the gradients.
That is a histogram of directions, smoothed down to its first few harmonics: the fewer rival peaks
there are, the more often two views agree.
"""

import math
from functools import cache

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, splat, store
from covaria.imaging.harmonics import (
    fitted_mixtures,
    harmonic,
    single_power,
    sum_gradients,
    weight_table,
)
from covaria.imaging.patches import Sampler, map_regions, sample_patch, scaled_frame
from covaria.imaging.scale_space import ScaleSpace

SIZE = 14
MAGNIFICATION = 4.5

_BINS = 4 * LANES
# Order 4 decides only where the fitted ones vanish, as they do on a square.
_TIE_BREAK = single_power(2, [0, 0.04, 0.02, 0, 0])
# cos mα and sin mα at each bin, for the orders in the sequence in which they are summed.
_WAVES = np.array(
    [
        wave(order * np.arange(_BINS) * 2 * np.pi / _BINS)
        for order in (2, 4, 1, 3)
        for wave in (np.cos, np.sin)
    ],
    np.float32,
)


def oriented_frames(space: ScaleSpace, frames: Array) -> Array:
    """Turn each frame so that its patch's dominant gradient points along +x: A ← A · R(θ)."""
    return map_regions(space, lambda some: [_oriented(space, some)], frames)[0]


@cache
def _table() -> Array:
    mixtures = *fitted_mixtures()["direction"], _TIE_BREAK
    first, second, third, fourth = map(harmonic, [SIZE] * 4, [1, 2, 3, 4], mixtures)
    # An odd order has only odd terms, so it can share a measure with an even one.
    low, high = first + second, third + fourth
    return weight_table([low.real, low.imag, high.real, high.imag])


def _oriented(space: ScaleSpace, frames: Array) -> Array:
    turned = np.array(frames, np.float64, order="C")
    patch, heights = np.empty((SIZE, SIZE), np.float32), np.empty(_BINS, np.float32)
    _orient_all(Sampler.of(space, SIZE), _table(), patch, heights, turned)
    return turned


@kernel
def _orient_all(
    sampler: Sampler, table: Array, patch: Array, heights: Array, frames: Array
) -> None:
    for index in range(len(frames)):
        frame = frames[index]
        sample_patch(sampler, scaled_frame(frame, 2 * MAGNIFICATION / SIZE), patch)
        even, odd = sum_gradients(patch, table)
        for first in range(0, _BINS, LANES):
            height = splat(0.0)
            for part in range(4):
                height += even[part] * load(_WAVES, part * _BINS + first)
                height += odd[part] * load(_WAVES, (part + 4) * _BINS + first)
            store(heights, first, height)
        angle = _peak(heights) * (2 * math.pi / _BINS)
        cos, sin = math.cos(angle), math.sin(angle)
        for row in range(2):
            along, across = frame[row, 0], frame[row, 1]
            frame[row, 0], frame[row, 1] = along * cos + across * sin, across * cos - along * sin


@inline
def _peak(heights: Array) -> float:
    """The top of the parabola through the highest bin and its neighbours."""
    best, top = 0, heights[0]
    for candidate in range(1, _BINS):
        best, top = (candidate, heights[candidate]) if heights[candidate] > top else (best, top)
    before, after = heights[(best - 1) % _BINS], heights[(best + 1) % _BINS]
    curvature = 2 * top - before - after
    return best + (after - before) / (2 * curvature) if curvature > 0 else float(best)
