"""Finds regions that nearly coincide with an earlier one."""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, absolute, bits, load, trailing_zeros

_CELL = 16


class Separation(NamedTuple):
    """Either difference alone makes two regions distinct; smaller ones add up."""

    offset: float  # between the centres, in radii
    scale: float  # the ratio of the radii, or a difference in shape that is as large


NEAR_COPIES = Separation(offset=0.3, scale=1.3)


class _Grid(NamedTuple):
    """The kept regions, cell by cell. A place that is still empty has an infinite centre."""

    runs: Array  # (rows, columns, 2): each cell's first place, and its next empty one
    centres: Array  # (2, places)
    owners: Array  # the row of the frame at each place


def distinct_regions(
    frames: Array, image_size: tuple[int, int], separation: Separation = NEAR_COPIES, known: int = 0
) -> Array:
    """Which frames differ from every earlier one that is kept. The first `known` are all kept."""
    width, height = image_size
    grid = _Grid(
        np.zeros((height // _CELL + 1, width // _CELL + 1, 2), np.int32),
        np.full((2, len(frames) + LANES), np.inf, np.float32),
        np.empty(len(frames), np.int32),
    )
    distinct = np.empty(len(frames), np.bool_)
    _mark_distinct(np.require(frames, np.float64, ["C", "W"]), separation, known, grid, distinct)
    return distinct


@kernel
def _mark_distinct(
    frames: Array, separation: Separation, known: int, grid: _Grid, distinct: Array
) -> None:
    rows, columns, _ = grid.runs.shape
    for frame in frames:
        grid.runs[_cell(frame[1, 2], rows), _cell(frame[0, 2], columns), 1] += 1
    start = 0
    for line in grid.runs:
        for run in line:
            run[0], run[1], start = start, start, start + run[1]
    for index in range(len(frames)):
        distinct[index] = index < known or not _is_repeated(frames, index, separation, grid)
        if distinct[index]:
            x, y = frames[index, 0, 2], frames[index, 1, 2]
            run = grid.runs[_cell(y, rows), _cell(x, columns)]
            grid.centres[0, run[1]], grid.centres[1, run[1]], grid.owners[run[1]] = x, y, index
            run[1] += 1


@inline
def _is_repeated(frames: Array, index: int, separation: Separation, grid: _Grid) -> bool:
    (rows, columns, _), frame = grid.runs.shape, frames[index]
    x, y = frame[0, 2], frame[1, 2]
    reach_x = separation.offset * math.sqrt(frame[0, 0] ** 2 + frame[0, 1] ** 2)
    reach_y = separation.offset * math.sqrt(frame[1, 0] ** 2 + frame[1, 1] ** 2)
    left, right = _cell(x - reach_x, columns), _cell(x + reach_x, columns)
    for row in range(_cell(y - reach_y, rows), _cell(y + reach_y, rows) + 1):
        for at in range(grid.runs[row, left, 0], grid.runs[row, right, 1], LANES):
            xs, ys = load(grid.centres[0], at), load(grid.centres[1], at)
            near = bits((absolute(xs - x) < reach_x) & (absolute(ys - y) < reach_y))
            while near:
                if _coincide(frame, frames[grid.owners[at + trailing_zeros(near)]], separation):
                    return True
                near &= near - 1
    return False


@inline
def _cell(position: float, cells: int) -> int:
    return int(min(max(position / _CELL, 0.0), cells - 1.0))


@inline
def _coincide(first: Array, second: Array, separation: Separation) -> bool:
    # [B | t] is the second region, seen in the frame where the first is the unit disc.
    a, b, c, d = first[0, 0], first[0, 1], first[1, 0], first[1, 1]
    scale = 1 / (a * d - b * c)
    dx, dy = second[0, 2] - first[0, 2], second[1, 2] - first[1, 2]
    offset = ((d * dx - b * dy) ** 2 + (a * dy - c * dx) ** 2) * scale**2
    norm = 0.0
    for axis in range(2):
        x, y = second[0, axis], second[1, axis]
        norm += ((d * x - b * y) ** 2 + (a * y - c * x) ** 2) * scale**2
    area = (second[0, 0] * second[1, 1] - second[0, 1] * second[1, 0]) * scale
    # (‖B‖² + ‖B⁻¹‖²)/2 − 2 is 0 for one shape, and (s − 1/s)² for radii in the ratio s.
    shape = norm * (1 + 1 / area**2) / 2 - 2
    return (
        offset / separation.offset**2 + shape / (separation.scale - 1 / separation.scale) ** 2 < 1
    )
