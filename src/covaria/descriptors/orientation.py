"""The dominant gradient direction of each region, measured in its normalised patch."""

import math

import numpy as np

from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, floor, load, splat, store, truncate
from covaria.features import Array
from covaria.imaging.gradients import gaussian_window, gradient, polar
from covaria.imaging.patches import Sampler, map_regions, sample_patch, scaled_frame
from covaria.imaging.scale_space import ScaleSpace

_SIZE = 14
_MAGNIFICATION = 5.5
_WINDOW = gaussian_window(_SIZE, sigma=2.5, radius=(_SIZE - 1) / 2)
_BINS = 5 * LANES
_SMOOTHING_BINS = 4.0  # Less gives a more exact peak, but more often the wrong one.


def _smoothing() -> Array:
    """How much each bin of votes adds to each smoothed bin. Votes reach two bins past 360°."""
    apart = (np.arange(_BINS + 2)[:, None] - np.arange(_BINS) + _BINS / 2) % _BINS - _BINS / 2
    return np.exp(-0.5 * (apart / _SMOOTHING_BINS) ** 2).astype(np.float32)


_SMOOTHING = _smoothing()


def oriented_frames(space: ScaleSpace, frames: Array) -> Array:
    """Turn each frame so that its patch's dominant gradient points along +x: A ← A · R(θ)."""
    return map_regions(space, lambda some: [_oriented(space, some)], frames)[0]


def _oriented(space: ScaleSpace, frames: Array) -> Array:
    turned = np.array(frames, np.float64, order="C")
    scratch = np.empty((5, _SIZE * _SIZE), np.float32)
    _orient_all(Sampler.of(space, _SIZE), scratch, np.empty(_SIZE * _SIZE, np.int32), turned)
    return turned


@kernel
def _orient_all(sampler: Sampler, scratch: Array, bins: Array, frames: Array) -> None:
    patch, lower, upper, votes, smoothed = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    for index in range(len(frames)):
        frame = frames[index]
        sample_patch(sampler, scaled_frame(frame, 2 * _MAGNIFICATION / _SIZE), patch)
        _vote(patch, bins, lower, upper, votes)
        for first in range(0, _BINS, LANES):
            heights = splat(0.0)
            for source in range(_BINS + 2):
                heights += votes[source] * load(_SMOOTHING, source * _BINS + first)
            store(smoothed, first, heights)
        angle = _peak(smoothed) * (2 * math.pi / _BINS)
        cos, sin = math.cos(angle), math.sin(angle)
        for row in range(2):
            along, across = frame[row, 0], frame[row, 1]
            frame[row, 0], frame[row, 1] = along * cos + across * sin, across * cos - along * sin


@inline
def _vote(patch: Array, bins: Array, lower: Array, upper: Array, votes: Array) -> None:
    """Share each gradient's weighted length between the two bins around its direction."""
    for at in range(_SIZE, _SIZE * (_SIZE - 1), LANES):
        x, y = gradient(patch, at, _SIZE)
        length, turns = polar(x, y)
        length *= load(_WINDOW, at)
        position = turns * _BINS
        share = length * (position - floor(position))
        store(bins, at, truncate(position))
        store(lower, at, length - share)
        store(upper, at, share)
    for first in range(0, _BINS + 2, LANES):
        store(votes, first, splat(0.0))
    for at in range(_SIZE, _SIZE * (_SIZE - 1)):
        votes[np.uintp(bins[at])] += lower[at]
        votes[np.uintp(bins[at] + 1)] += upper[at]


@inline
def _peak(heights: Array) -> float:
    """The top of the parabola through the highest bin and its neighbours."""
    best = 0
    for candidate in range(1, _BINS):
        if heights[candidate] > heights[best]:
            best = candidate
    before, after = heights[(best - 1) % _BINS], heights[(best + 1) % _BINS]
    curvature = 2 * heights[best] - before - after
    return best + (after - before) / (2 * curvature) if curvature > 0 else float(best)
