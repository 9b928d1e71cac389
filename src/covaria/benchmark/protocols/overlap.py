"""The overlap error, 1 − intersection / union, and the pairs of regions that overlap."""

import math
from numbers import Real

import numpy as np

from covaria.arrays import Array
from covaria.benchmark.protocols.assignment import one_to_one
from covaria.benchmark.protocols.overlap_kernels import collect_pairs, row_errors
from covaria.errors import require
from covaria.features import Features, determinants

_LARGEST_LIMIT = 0.9
_STAGE = 0.15


def overlap_error(a: Features, b: Features) -> Array:
    """(n,): 1 − intersection / union of row i of `a` and row i of `b`, in one image."""
    require(len(a) == len(b), f"{len(a)} regions cannot be paired row by row with {len(b)}")
    errors = np.empty(len(a))
    row_errors(shapes_of(a.frames), shapes_of(b.frames), errors)
    return errors


def require_overlap_error(value: float) -> None:
    """Check a threshold on the overlap error."""
    require(
        isinstance(value, Real) and 0 < float(value) <= _LARGEST_LIMIT,
        f"the overlap error is a fraction above 0 and at most {_LARGEST_LIMIT}, not {value!r}",
    )


def shapes_of(frames: Array) -> Array:
    """(n, 6): each frame's centre, the three entries of A Aᵀ, and its equivalent radius."""
    (a11, a12, x), (a21, a22, y) = frames.transpose(1, 2, 0)
    with np.errstate(invalid="ignore", over="ignore"):  # Frames mapped onto the horizon.
        spread = a11 * a11 + a12 * a12, a11 * a21 + a12 * a22, a21 * a21 + a22 * a22
        return np.column_stack([x, y, *spread, np.sqrt(np.abs(determinants(frames)))])


def overlapping_pairs(
    first: Array, second: Array, scales: Array, limit: float, oxford: bool
) -> tuple[Array, Array]:
    """All (k, 2) pairs of shapes with an error below the limit, and their (k,) errors.

    Both shapes of pair (i, j) grow by `scales[i]` about their own centres. With `oxford`, a
    pair needs centres within four radii, and its error is counted on the 2005 script's raster.
    """
    finite = np.flatnonzero(np.isfinite(second.sum(axis=1)))
    if not len(first) or not len(finite):
        return np.empty((0, 2), np.intp), np.empty(0)
    x, y = first[:, 0], first[:, 1]
    left, top, side = float(x.min()), float(y.min()), math.isqrt(len(finite)) // 2 + 1
    density = side / float(max(x.max() - left, y.max() - top, 1))
    column = np.clip((second[finite, 0] - left) * density, 0, side - 1).astype(np.intp)
    row = np.clip((second[finite, 1] - top) * density, 0, side - 1).astype(np.intp)
    cells = row * side + column
    order = finite[np.argsort(cells)]
    starts = np.bincount(cells + 1, minlength=side * side + 1).cumsum()
    grid = left, top, density, side
    room = 16 * len(first)
    while True:
        pairs, errors = np.empty((room, 2), np.intp), np.empty(room)
        count = collect_pairs(
            first, scales, second[order], grid, starts, float(limit), oxford, pairs, errors
        )
        if count <= room:
            pairs[:count, 1] = order[pairs[:count, 1]]
            return pairs[:count], errors[:count]
        room = count


def corresponding_pairs(
    first: Array, second: Array, scales: Array, limit: float, oxford: bool
) -> tuple[Array, Array]:
    """As `overlapping_pairs`, assigned one-to-one greedily, in order of rising error."""
    # Close pairs are few and are taken first, which leaves few regions for the wider searches.
    free_first, free_second = np.arange(len(first)), np.arange(len(second))
    found, found_errors = [], []
    for stage in np.linspace(0, limit, math.ceil(limit / _STAGE) + 1)[1:]:
        pairs, errors = overlapping_pairs(
            first[free_first], second[free_second], scales[free_first], stage, oxford
        )
        taken = one_to_one(pairs, errors)
        i, j = pairs[taken].T
        found.append(np.column_stack([free_first[i], free_second[j]]))
        found_errors.append(errors[taken])
        free_first, free_second = np.delete(free_first, i), np.delete(free_second, j)
    return np.concatenate(found), np.concatenate(found_errors)
