"""Non-maximum suppression: drop each region that nearly coincides with an earlier, stronger one."""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, absolute, bits, load, trailing_zeros

_CELL = 16  # px


class SuppressionLimits(NamedTuple):
    """Either difference alone makes two regions distinct; smaller ones add up.

    Attributes:
        offset: Between the centres, in radii.
        scale: The ratio of the radii, or a difference in shape that is as large.
    """

    offset: float
    scale: float


NEAR_COPIES = SuppressionLimits(offset=0.3, scale=1.3)


class _Grid(NamedTuple):
    """The kept regions, cell by cell. A place that is still empty has an infinite centre."""

    starts: Array  # (rows, columns): each cell's first place
    ends: Array  # (rows, columns): each cell's next empty place
    xs: Array  # the centre at each place
    ys: Array
    owners: Array  # the row of the frame at each place


def distinct_regions(
    frames: Array,
    image_size: tuple[int, int],
    limits: SuppressionLimits = NEAR_COPIES,
    known: int = 0,
) -> Array:
    """Which frames differ from every earlier one that is kept. The first `known` are all kept."""
    width, height = image_size
    starts, ends = np.zeros((2, height // _CELL + 1, width // _CELL + 1), np.int32)
    xs, ys = np.full((2, len(frames) + LANES), np.inf, np.float32)
    grid = _Grid(starts, ends, xs, ys, owners=np.empty(len(frames), np.int32))
    distinct = np.empty(len(frames), np.bool_)
    _mark_distinct(np.require(frames, np.float64, ["C", "W"]), limits, known, grid, distinct)
    return distinct


@kernel
def _mark_distinct(
    frames: Array, limits: SuppressionLimits, known: int, grid: _Grid, distinct: Array
) -> None:
    _reserve_places(frames, grid)
    for index in range(len(frames)):
        distinct[index] = index < known or not _is_repeated(frames, index, limits, grid)
        if distinct[index]:
            x, y = frames[index, 0, 2], frames[index, 1, 2]
            cell = _cell(grid, x, y)
            place = grid.ends[cell]
            grid.xs[place], grid.ys[place], grid.owners[place] = x, y, index
            grid.ends[cell] += 1


@inline
def _reserve_places(frames: Array, grid: _Grid) -> None:
    """Give each cell room for all the centres in it, as a counting sort does."""
    for frame in frames:
        grid.ends[_cell(grid, frame[0, 2], frame[1, 2])] += 1
    rows, columns = grid.ends.shape
    place = 0
    for row in range(rows):
        for column in range(columns):
            count = grid.ends[row, column]
            grid.starts[row, column] = grid.ends[row, column] = place
            place += count


@inline
def _is_repeated(frames: Array, index: int, limits: SuppressionLimits, grid: _Grid) -> bool:
    frame = frames[index]
    x, y = frame[0, 2], frame[1, 2]
    # Only a centre in the box around the region, shrunk to the largest offset, can be a rival.
    reach_x = limits.offset * math.sqrt(frame[0, 0] ** 2 + frame[0, 1] ** 2)
    reach_y = limits.offset * math.sqrt(frame[1, 0] ** 2 + frame[1, 1] ** 2)
    top, left = _cell(grid, x - reach_x, y - reach_y)
    bottom, right = _cell(grid, x + reach_x, y + reach_y)
    for row in range(top, bottom + 1):
        # The places of a row's cells follow one another.
        for at in range(grid.starts[row, left], grid.ends[row, right], LANES):
            xs, ys = load(grid.xs, at), load(grid.ys, at)
            near = bits((absolute(xs - x) < reach_x) & (absolute(ys - y) < reach_y))
            while near:
                rival = frames[grid.owners[at + trailing_zeros(near)]]
                if _coincide(frame, rival, limits):
                    return True
                near &= near - 1  # Clear the lowest bit.
    return False


@inline
def _cell(grid: _Grid, x: float, y: float) -> tuple[int, int]:
    """The row and column of the cell nearest to a point."""
    rows, columns = grid.ends.shape
    row = min(max(y / _CELL, 0.0), rows - 1.0)
    column = min(max(x / _CELL, 0.0), columns - 1.0)
    return int(row), int(column)


@inline
def _coincide(first: Array, second: Array, limits: SuppressionLimits) -> bool:
    # [B | t] is the second region, seen in the frame where the first is the unit disc.
    offset = _squared_length_in(first, second[0, 2] - first[0, 2], second[1, 2] - first[1, 2])
    norm = _squared_length_in(first, second[0, 0], second[1, 0])  # ‖B‖², column by column
    norm += _squared_length_in(first, second[0, 1], second[1, 1])
    area = _determinant(second) / _determinant(first)  # det B
    # (‖B‖² + ‖B⁻¹‖²)/2 − 2 is 0 for one shape, and (s − 1/s)² for radii in the ratio s.
    # In two dimensions ‖B⁻¹‖ = ‖B‖ / det B.
    shape = norm * (1 + 1 / area**2) / 2 - 2
    largest_shape = (limits.scale - 1 / limits.scale) ** 2
    return offset / limits.offset**2 + shape / largest_shape < 1


@inline
def _squared_length_in(frame: Array, x: float, y: float) -> float:
    """‖A⁻¹ (x, y)‖²."""
    a, b, c, d = frame[0, 0], frame[0, 1], frame[1, 0], frame[1, 1]
    return ((d * x - b * y) ** 2 + (a * y - c * x) ** 2) * (1 / _determinant(frame)) ** 2


@inline
def _determinant(frame: Array) -> float:
    return frame[0, 0] * frame[1, 1] - frame[0, 1] * frame[1, 0]
