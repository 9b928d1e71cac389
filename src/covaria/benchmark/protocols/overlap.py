"""The overlap error, 1 − intersection / union, and the pairs of regions that overlap."""

import math
from numbers import Real

import numpy as np

from covaria.arrays import Array
from covaria.benchmark.protocols.assignment import one_to_one
from covaria.benchmark.protocols.overlap_kernels import Grid, X, Y, collect_pairs, row_errors
from covaria.errors import require
from covaria.features import Features, determinants

_LARGEST_LIMIT = 0.9
_STAGE = 0.15  # The step in overlap error between two rounds of assignment.
_FIRST_ROOM = 16  # pairs for each region; more cost a second pass


def overlap_error(a: Features, b: Features) -> Array:
    """Compare row i of `a` with row i of `b`, in one image.

    Returns:
        (n,) values of 1 − intersection / union.

    Example:
        >>> small, large = (Features.from_ellipses([[9, 9, r**-2, 0, r**-2]]) for r in (1, 2))
        >>> overlap_error(small, large).round(2)
        array([0.75])
    """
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
    """Return (n, 6): each frame's centre, the three entries of A Aᵀ, and its equivalent radius."""
    (a11, a12, x), (a21, a22, y) = frames.transpose(1, 2, 0)
    with np.errstate(invalid="ignore", over="ignore"):  # Frames mapped onto the horizon.
        spread = a11 * a11 + a12 * a12, a11 * a21 + a12 * a22, a21 * a21 + a22 * a22
        return np.column_stack([x, y, *spread, np.sqrt(np.abs(determinants(frames)))])


def overlapping_pairs(
    first: Array, second: Array, scales: Array, limit: float, oxford: bool
) -> tuple[Array, Array]:
    """Return all (k, 2) pairs of shapes with an error below the limit, and their (k,) errors.

    Both shapes of pair (i, j) grow by `scales[i]` about their own centres. With `oxford`, a
    pair needs centres within four radii, and its error is counted on the 2005 script's raster.
    """
    finite = np.flatnonzero(np.isfinite(second.sum(axis=1)))
    if not len(first) or not len(finite):
        return np.empty((0, 2), np.intp), np.empty(0)
    grid = _grid_over(first, len(finite))
    cells = _cells_of(second[finite, X], second[finite, Y], grid)
    by_cell = finite[np.argsort(cells)]
    starts = np.bincount(cells + 1, minlength=grid.cells_a_side**2 + 1).cumsum()

    room = _FIRST_ROOM * len(first)
    while True:
        pairs, errors = np.empty((room, 2), np.intp), np.empty(room)
        count = collect_pairs(
            first, scales, second[by_cell], grid, starts, float(limit), oxford, pairs, errors
        )
        if count <= room:
            pairs[:count, 1] = by_cell[pairs[:count, 1]]
            return pairs[:count], errors[:count]
        room = count


def _grid_over(shapes: Array, count: int) -> Grid:
    """A cell holds about four of `count` evenly spread shapes."""
    x, y = shapes[:, X], shapes[:, Y]
    cells_a_side = math.isqrt(count) // 2 + 1
    left, top = float(x.min()), float(y.min())
    extent = float(max(x.max() - left, y.max() - top, 1))
    return Grid(left, top, cells_a_side / extent, cells_a_side)


def _cells_of(x: Array, y: Array, grid: Grid) -> Array:
    """Cells count row by row. A point outside the grid belongs to the nearest."""
    last = grid.cells_a_side - 1
    column = np.clip((x - grid.left) * grid.cells_a_pixel, 0, last).astype(np.intp)
    row = np.clip((y - grid.top) * grid.cells_a_pixel, 0, last).astype(np.intp)
    return row * grid.cells_a_side + column


def corresponding_pairs(
    first: Array, second: Array, scales: Array, limit: float, oxford: bool
) -> tuple[Array, Array]:
    """Return those `overlapping_pairs` that a greedy one-to-one assignment by error takes."""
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
