"""Lowe's orientations (IJCV 2004, section 5): the peaks of a histogram of gradient directions.

The gradients are those of the normalised patch at the region's own scale σ. Each votes into 36
bins with its length, under a Gaussian window of 1.5σ.
"""

from functools import partial

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, maximum, splat, store
from covaria.descriptors.orientation import peak_angle, turn_frame
from covaria.features import RADIUS_PER_SIGMA
from covaria.imaging.gradients import gaussian_window, gradient, polar
from covaria.imaging.levels import Levels
from covaria.imaging.patches import Regions, Sampler, map_regions, sample_in_turn

BINS = 36
STRONG_PEAK = 0.8
"""A peak with this share of the highest one's height gives a region of its own."""

_MOST_PEAKS = 4  # as in VLFeat. Only a patch with no direction at all has more.
_SIZE = 14
_SAMPLES_PER_SIGMA = 1.5
_SPACING = 1 / (_SAMPLES_PER_SIGMA * RADIUS_PER_SIGMA)  # in radii
_WINDOW = gaussian_window(_SIZE, sigma=1.5 * _SAMPLES_PER_SIGMA).ravel()
_PADDED_BINS = BINS + -BINS % LANES


def _smoothing() -> Array:
    """What each bin adds to all of them in six passes of a circular mean of three."""
    mean_of_three = sum(np.roll(np.eye(BINS), shift, axis=1) for shift in (-1, 0, 1)) / 3
    matrix = np.linalg.matrix_power(mean_of_three, 6)
    return np.pad(matrix, [(0, 0), (0, _PADDED_BINS - BINS)]).astype(np.float32)


_SMOOTHING = _smoothing()


def frames_at_highest_peak(space: Levels, frames: Array) -> Array:
    """The frames, turned so that the highest peak of each one's histogram points along +x."""
    return frames_at_strong_peaks(space, frames, most_peaks=1)[0]


def frames_at_strong_peaks(
    space: Levels, frames: Array, most_peaks: int = _MOST_PEAKS
) -> tuple[Array, Array]:
    """Turn a copy of each frame to each strong peak of its histogram.

    Returns:
        The turned frames, and the row of `frames` that each comes from. A frame's copies follow
        one another, highest peak first.
    """
    blur = _SAMPLES_PER_SIGMA * _SPACING
    (angles,) = map_regions(space, partial(_peak_angles, space, most_peaks), frames, blur)
    rows, ranks = np.nonzero(~np.isnan(angles))
    turned = np.require(frames, np.float64).take(rows, axis=0)
    _turn_all(turned, angles[rows, ranks])
    return turned, rows


def _peak_angles(space: Levels, most_peaks: int, frames: Array) -> list[Array]:
    angles = np.full((len(frames), most_peaks), np.nan)
    sampler = Sampler.of(space, _SIZE, blur=_SAMPLES_PER_SIGMA)
    patch, lengths, directions = np.empty((3, _SIZE, _SIZE), np.float32)
    votes, heights, peaks = np.empty((3, _PADDED_BINS), np.float32)
    buffers = patch, lengths.ravel(), directions.ravel(), votes, heights, peaks
    _find_peaks(sampler, Regions.of(frames, _SPACING), buffers, angles)
    return [angles]


@kernel
def _find_peaks(
    sampler: Sampler, regions: Regions, buffers: tuple[Array, ...], angles: Array
) -> None:
    patch, lengths, directions, votes, heights, peaks = buffers
    for index in range(len(angles)):
        sample_in_turn(sampler, regions, index, patch)
        _vote(patch, lengths, directions, votes)
        _smooth(votes, heights)
        _list_strong_peaks(heights[:BINS], peaks[:BINS], angles[index])


@inline
def _vote(patch: Array, lengths: Array, directions: Array, votes: Array) -> None:
    """Share each weighted gradient between the two nearest bins."""
    first, end = _SIZE, _SIZE * (_SIZE - 1)
    for block in range(first, end, LANES):
        at = min(block, end - LANES)
        x, y = gradient(patch, at, _SIZE)
        length, turns = polar(x, y)
        store(lengths, at, length * load(_WINDOW, at))
        store(directions, at, maximum(turns * BINS, 0.0))  # NaN becomes 0, not a wild index.
    for at in range(0, _PADDED_BINS, LANES):
        store(votes, at, splat(0.0))
    for at in range(first, end):
        lower = np.int32(directions[at])
        upper_share = lengths[at] * (directions[at] - np.float32(lower))
        votes[np.uintp(lower)] += lengths[at] - upper_share
        votes[np.uintp(lower + 1)] += upper_share
    votes[0] += votes[BINS]  # The bin after the last is the first.


@inline
def _smooth(votes: Array, heights: Array) -> None:
    for at in range(0, _PADDED_BINS, LANES):
        height = splat(0.0)
        for source in range(BINS):
            height += votes[source] * load(_SMOOTHING, source * _PADDED_BINS + at)
        store(heights, at, height)


@inline
def _list_strong_peaks(heights: Array, peaks: Array, angles: Array) -> None:
    """Write their angles, highest first. A flat patch gets the angle 0."""
    highest = _highest_bin(heights)
    angles[0] = peak_angle(heights, highest)
    least = STRONG_PEAK * heights[highest]
    for at in range(BINS):
        before, here, after = heights[at - 1], heights[at], heights[at + 1 - BINS]
        peaks[at] = here if (here > before) & (here > after) & (here >= least) else 0
    peaks[highest] = 0
    for rank in range(1, len(angles)):
        peak = _highest_bin(peaks)
        if peaks[peak] == 0:
            break
        angles[rank] = peak_angle(heights, peak)
        peaks[peak] = 0


@kernel
def _turn_all(frames: Array, angles: Array) -> None:
    for index in range(len(frames)):
        turn_frame(frames[index], angles[index])


@inline
def _highest_bin(heights: Array) -> int:
    """The index of the first of the largest values."""
    best, top = 0, heights[0]
    for index in range(1, len(heights)):
        if heights[index] > top:
            best, top = index, heights[index]
    return best
