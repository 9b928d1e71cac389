"""Samples of matches, and their equations.

An affine match says where a point goes, and where its surroundings go. So it enters as three
pairs of points: its centre, and two satellites that its map carries along. One match then
determines an affine map, two an essential matrix, and three a fundamental matrix. Maps are
rough, so each also brings some companions: other matches whose places and maps it predicts.
"""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.matching.estimation.models import PLANAR
from covaria.matching.estimation.problem import XA, XB, YA, YB, Problem
from covaria.matching.estimation.residuals import write_epipolar, write_planar

_SATELLITE_PIXELS = 10.0  # A map errs by a tenth, so at this distance it errs as a point does.
_COMPANIONS = 4
_MAP_TOLERANCE = 0.25  # of the distance over which a map predicts


def chances_of_ranks(count: int) -> Array:
    """Return how often `draw` takes each member of a pool."""
    return np.diff(np.sqrt(np.arange(count + 1) / count))


@kernel
def draw(pool: Array, chances: Array, samples: Array) -> None:
    """Fill each sample with different members of a ranked pool, from numbers in 0..1."""
    for row in range(len(samples)):
        for index in range(samples.shape[1]):
            # Squaring draws half of them from the best quarter.
            place = int(chances[row, index] ** 2 * len(pool))
            for _ in range(index):
                for earlier in range(index):
                    place = (place + (samples[row, earlier] == pool[place])) % len(pool)
            samples[row, index] = pool[place]


@subroutine
def write_sample(
    problem: Problem,
    sample: Array,
    with_frames: bool,
    reach: int,
    equations: Array,
) -> int:
    """Write a sample's equations, and return their number. Companions come from `reach` others."""
    written = 0
    for seed in sample:
        written = _write_pair(problem, seed, 0.0, 0.0, equations, written)
        if not with_frames:
            continue
        offset = _SATELLITE_PIXELS / problem.pixels_a
        written = _write_pair(problem, seed, offset, 0.0, equations, written)
        written = _write_pair(problem, seed, 0.0, offset, equations, written)
        other, missing = seed, _COMPANIONS
        for _ in range(reach - 1):
            if missing == 0:
                break
            other = other + 1 if other + 1 < len(problem.maps) else 0
            if _predicts(problem, seed, other):
                written = _write_pair(problem, other, 0.0, 0.0, equations, written)
                missing -= 1
    return written


@inline
def offsets(points: Array, start: int, end: int) -> tuple[float, float, float, float]:
    """Return the way from one match to another: x and y in `a`, and then in `b`."""
    return (
        points[XA, end] - points[XA, start],
        points[YA, end] - points[YA, start],
        points[XB, end] - points[XB, start],
        points[YB, end] - points[YB, start],
    )


@inline
def _predicts(problem: Problem, seed: int, other: int) -> bool:
    """Whether each of two matches' maps leads to the other match."""
    xa, ya, xb, yb = offsets(problem.points, seed, other)
    limit = _MAP_TOLERANCE**2 * (xb * xb + yb * yb)
    x, y = _mapped(problem.maps, seed, xa, ya)
    if (x - xb) ** 2 + (y - yb) ** 2 >= limit:
        return False
    x, y = _mapped(problem.maps, other, xa, ya)
    return (x - xb) ** 2 + (y - yb) ** 2 < limit


@subroutine
def _write_pair(
    problem: Problem, at: int, right: float, down: float, equations: Array, written: int
) -> int:
    """Write the equations of a match's centre, or of the satellite at this offset in `a`."""
    points = problem.points
    x, y = _mapped(problem.maps, at, right, down) if right or down else (0.0, 0.0)
    xa, ya = points[XA, at] + right, points[YA, at] + down
    xb, yb = points[XB, at] + x, points[YB, at] + y
    if problem.family == PLANAR:
        write_planar(equations, written, xa, ya, xb, yb, 1.0)
        return written + 2
    write_epipolar(equations, written, xa, ya, xb, yb, 1.0)
    return written + 1


@inline
def _mapped(maps: Array, at: int, x: float, y: float) -> tuple[float, float]:
    return maps[at, 0, 0] * x + maps[at, 0, 1] * y, maps[at, 1, 0] * x + maps[at, 1, 1] * y
