"""Seek a window of one image in the other by the orientation of its edges alone.

A gradient g = gx + i·gy becomes z = g² / (|g|² + ε). Squaring doubles the angle, so an edge looks
the same whichever side is brighter, and the division levels strong and faint edges. That survives
a change of light, season or sensor, which the grey values do not. The score at a shift is the
normalised correlation of the two fields of z.
"""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import LANES, NARROW, load, splat, store, total
from covaria.imaging.gradients import gaussian_window, gradient
from covaria.imaging.patches import Sampler, sample_patch, scaled_frame
from covaria.imaging.scale_space import ScaleSpace

SIZE = 24
"""The side of a window, in samples."""

SHIFTS = 16
"""So many shifts are tried along each axis, from −SHIFTS / 2 on."""

_SEARCHED = SIZE + SHIFTS
_WINDOW_SIGMA = 8.0
_SOFTNESS = 0.5  # ε, as a share of the patch's mean |g|²
_PEAK_RADIUS = 2  # in samples: nearer shifts belong to the peak, and are no rivals

PEAK = np.dtype(
    [
        ("shift", np.float64, 2),  # in samples of the window
        ("score", np.float64),  # about −1 to 1; 0 if the best shift lies at the edge of the search
        ("rival", np.float64),  # the best score away from the peak
    ]
)


class _Workspace(NamedTuple):
    """The samplers and the scratch space of one thread."""

    in_a: Sampler
    in_b: Sampler
    weights: Array  # (SIZE, SIZE), with a sum of 1
    window: Array  # (SIZE, SIZE) grey values of a
    searched: Array  # (_SEARCHED, _SEARCHED) grey values of b
    template: Array  # (2, SIZE, SIZE): the real and imaginary parts of z
    field: Array  # (2, _SEARCHED, _SEARCHED)
    scores: Array  # (SHIFTS, SHIFTS)


def find_peaks(space_a: ScaleSpace, space_b: ScaleSpace, frames_a: Array, frames_b: Array) -> Array:
    """Seek each window of `a` around its predicted place in `b`.

    Args:
        space_a, space_b: The two images.
        frames_a, frames_b: (n, 2, 3) each, whose columns are the steps from sample to sample.

    Returns:
        (n,) `PEAK` records.
    """
    weights = gaussian_window(SIZE, _WINDOW_SIGMA)
    work = _Workspace(
        Sampler.of(space_a, SIZE),
        Sampler.of(space_b, _SEARCHED),
        weights / weights.sum(),
        np.empty((SIZE, SIZE), np.float32),
        np.empty((_SEARCHED, _SEARCHED), np.float32),
        np.zeros((2, SIZE, SIZE), np.float32),
        np.zeros((2, _SEARCHED, _SEARCHED), np.float32),
        np.empty((SHIFTS, SHIFTS), np.float32),
    )
    peaks = np.zeros(len(frames_a), PEAK)
    _find_all(work, np.array([frames_a, frames_b], np.float64), peaks)
    return peaks


@kernel
def _find_all(work: _Workspace, frames: Array, peaks: Array) -> None:
    for index in range(len(peaks)):
        sample_patch(work.in_a, scaled_frame(frames[0, index], 1.0), work.window)
        sample_patch(work.in_b, scaled_frame(frames[1, index], 1.0), work.searched)
        _orientation_field(work.window, work.template)
        _orientation_field(work.searched, work.field)
        template_variance = _centre_and_weigh(work.template, work.weights)
        _correlate(work.template, work.field, work.scores)

        row, column = _highest(work.scores)
        if not (0 < row < SHIFTS - 1 and 0 < column < SHIFTS - 1):
            continue
        spread = math.sqrt(template_variance * _variance_at(work, row, column))
        if not spread > 0:
            continue
        scores, peak = work.scores, peaks[index]
        top = scores[row, column]
        across = _vertex(scores[row, column - 1], top, scores[row, column + 1])
        down = _vertex(scores[row - 1, column], top, scores[row + 1, column])
        peak["shift"][0] = column + across - SHIFTS // 2
        peak["shift"][1] = row + down - SHIFTS // 2
        peak["score"] = top / spread
        peak["rival"] = _highest_elsewhere(scores, row, column) / spread


@subroutine
def _orientation_field(patch: Array, field: Array) -> None:
    """z of every sample. Those of the outermost ones are meaningless, and get no weight."""
    size = len(patch)
    first, end, area = size, size * (size - 1), size * size
    energy = splat(0.0)
    for at in range(first, end, LANES):
        x, y = gradient(patch, at, size)
        energy += x * x + y * y
    softness = _SOFTNESS * total(energy) / (end - first) + 1e-12
    for at in range(first, end, LANES):
        x, y = gradient(patch, at, size)
        scale = 1.0 / (x * x + y * y + softness)
        store(field, at, (x * x - y * y) * scale)
        store(field, area + at, 2.0 * x * y * scale)


@inline
def _centre_and_weigh(template: Array, weights: Array) -> float:
    """Turn z into weight · (z − its mean), so that a uniform field scores 0. Gives its variance."""
    variance = splat(0.0)
    for part in range(2):
        values, sums = template[part], splat(0.0)
        for at in range(0, SIZE * SIZE, LANES):
            sums += load(weights, at) * load(values, at)
        mean = total(sums)
        for at in range(0, SIZE * SIZE, LANES):
            centred = load(values, at) - mean
            variance += load(weights, at) * centred * centred
            store(values, at, load(weights, at) * centred)
    return total(variance)


@subroutine
def _correlate(template: Array, field: Array, scores: Array) -> None:
    """Σ template · field at every shift. Eight rows of shifts share each load of the template."""
    for top in range(0, SHIFTS, 8):
        for left in range(0, SHIFTS, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            for part in range(2):
                for y in range(1, SIZE - 1):
                    line = template[part, y]
                    start = (part * _SEARCHED + top + y) * _SEARCHED + left
                    for x in range(1, SIZE - 1):
                        value, at = line[x], start + x
                        s0 += value * load(field, at)
                        s1 += value * load(field, at + _SEARCHED)
                        s2 += value * load(field, at + 2 * _SEARCHED)
                        s3 += value * load(field, at + 3 * _SEARCHED)
                        s4 += value * load(field, at + 4 * _SEARCHED)
                        s5 += value * load(field, at + 5 * _SEARCHED)
                        s6 += value * load(field, at + 6 * _SEARCHED)
                        s7 += value * load(field, at + 7 * _SEARCHED)
            for row, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(scores, (top + row) * SHIFTS + left, sums)


@inline
def _variance_at(work: _Workspace, row: int, column: int) -> float:
    """The weighted variance of the searched field under the window at one shift."""
    variance = 0.0
    for part in range(2):
        sums = squares = splat(0.0, NARROW)
        for y in range(1, SIZE - 1):
            start = (part * _SEARCHED + row + y) * _SEARCHED + column
            for x in range(0, SIZE, NARROW):
                value = load(work.field, start + x, NARROW)
                weight = load(work.weights, y * SIZE + x, NARROW)
                sums += weight * value
                squares += weight * value * value
        variance += total(squares) - total(sums) ** 2
    return variance


@inline
def _highest(scores: Array) -> tuple[int, int]:
    best_row = best_column = 0
    top = scores[0, 0]
    for row in range(SHIFTS):
        for column in range(SHIFTS):
            if scores[row, column] > top:
                best_row, best_column, top = row, column, scores[row, column]
    return best_row, best_column


@inline
def _highest_elsewhere(scores: Array, peak_row: int, peak_column: int) -> float:
    top = 0.0
    for row in range(SHIFTS):
        for column in range(SHIFTS):
            if max(abs(row - peak_row), abs(column - peak_column)) > _PEAK_RADIUS:
                top = max(top, scores[row, column])
    return top


@inline
def _vertex(before: float, top: float, after: float) -> float:
    """Where the parabola through three scores peaks, from the middle one."""
    curvature = 2 * top - before - after
    return (after - before) / (2 * curvature) if curvature > 0 else 0.0
