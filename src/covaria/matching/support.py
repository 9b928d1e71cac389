"""How many of a match's neighbours agree with its local affine map.

A match at (x_a, x_b) with the map M predicts that a point at x_a + d is seen at x_b + M · d, and
that the map there is about M too. Right matches on one surface bear each other out in this way.
A wrong match lands anywhere, so it rarely agrees with even one neighbour.
"""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel

NEIGHBOURS = 64
"""A match is compared with at least so many of the nearest."""

POSITION_TOLERANCE = 0.25
"""A neighbour may miss its predicted place by this share of its distance."""

MAP_TOLERANCE = 0.8
"""The largest Frobenius norm of M⁻¹ · M' − I. It allows a turn of 33°, or a scale of 1.6."""

LEAST_DISTANCE = 4.0
"""In pixels. A nearer match is the same spot found again, and no second witness."""

_MATCHES_A_CELL = 4


class _Grid(NamedTuple):
    """Matches sorted by the cell of their point in `a`, row by row."""

    cells: Array  # (n,) row · columns + column
    starts: Array  # (cells + 1,) each cell's first match
    columns: int
    rows: int


def count_support(
    points_a: Array, points_b: Array, maps: Array, neighbours: int = NEIGHBOURS
) -> Array:
    """For each of n matches, the number of nearby matches that agree with it.

    Args:
        points_a, points_b: (n, 2) each.
        maps: (n, 2, 2) local affine maps from `a` to `b`. They may mirror.
        neighbours: How many of the nearest matches in `a` are asked, at least.

    Returns:
        (n,) int32 counts.
    """
    support = np.zeros(len(points_a), np.int32)
    if len(points_a) < 2:
        return support
    order, grid = _sort_into_cells(points_a)
    table = np.column_stack([points_a, points_b, maps.reshape(-1, 4)]).astype(np.float32)
    counts = np.empty_like(support)
    _count(np.ascontiguousarray(table[order].T), grid, int(neighbours), counts)
    support[order] = counts
    return support


def _sort_into_cells(points: Array) -> tuple[Array, _Grid]:
    offsets = points - points.min(axis=0)
    width, height = np.maximum(offsets.max(axis=0), 1)
    cell_count = len(points) / _MATCHES_A_CELL
    side = max(math.sqrt(width * height / cell_count), max(width, height) / cell_count)
    column, row = (offsets / side).astype(np.intp).T
    columns, rows = int(column.max()) + 1, int(row.max()) + 1
    cells = row * columns + column
    order = np.argsort(cells, kind="stable")
    starts = np.concatenate([[0], np.bincount(cells, minlength=rows * columns).cumsum()])
    return order, _Grid(cells[order], starts, columns, rows)


@kernel
def _count(table: Array, grid: _Grid, neighbours: int, support: Array) -> None:
    """`table` has the rows x_a, y_a, x_b, y_b, m11, m12, m21, m22."""
    left = right = top = bottom = 0
    for match in range(len(support)):
        cell = grid.cells[match]
        if match == 0 or cell != grid.cells[match - 1]:
            left, right, top, bottom = _window(grid, cell, min(neighbours + 1, len(support)))
        count = 0
        for row in range(top, bottom):
            first = grid.starts[row * grid.columns + left]
            count += _agreeing(table, match, first, grid.starts[row * grid.columns + right])
        support[match] = count


@inline
def _window(grid: _Grid, cell: int, wanted: int) -> tuple[int, int, int, int]:
    """The smallest square of cells about one cell that holds `wanted` matches."""
    row, column = divmod(cell, grid.columns)
    reach = 1
    while True:
        left, right = max(column - reach, 0), min(column + reach + 1, grid.columns)
        top, bottom = max(row - reach, 0), min(row + reach + 1, grid.rows)
        held = 0
        for line in range(top * grid.columns, bottom * grid.columns, grid.columns):
            held += grid.starts[line + right] - grid.starts[line + left]
        if held >= wanted:
            return left, right, top, bottom
        reach += 1


@inline
def _agreeing(table: Array, match: int, first: int, end: int) -> int:
    """How many of the matches from `first` up to `end` agree with one match."""
    x_a, y_a, x_b, y_b = table[0, match], table[1, match], table[2, match], table[3, match]
    m11, m12, m21, m22 = table[4, match], table[5, match], table[6, match], table[7, match]
    determinant = m11 * m22 - m12 * m21
    i11, i12, i21, i22 = (
        m22 / determinant,
        -m12 / determinant,
        -m21 / determinant,
        m11 / determinant,
    )
    count = 0
    for other in range(first, end):
        dx_a, dy_a = table[0, other] - x_a, table[1, other] - y_a
        dx_b, dy_b = table[2, other] - x_b, table[3, other] - y_b
        miss_x, miss_y = dx_b - (m11 * dx_a + m12 * dy_a), dy_b - (m21 * dx_a + m22 * dy_a)
        apart_a, apart_b = dx_a * dx_a + dy_a * dy_a, dx_b * dx_b + dy_b * dy_b
        if miss_x * miss_x + miss_y * miss_y > POSITION_TOLERANCE**2 * apart_b:
            continue
        n11, n12, n21, n22 = table[4, other], table[5, other], table[6, other], table[7, other]
        change = (i11 * n11 + i12 * n21 - 1) ** 2 + (i11 * n12 + i12 * n22) ** 2
        change += (i21 * n11 + i22 * n21) ** 2 + (i21 * n12 + i22 * n22 - 1) ** 2
        count += change <= MAP_TOLERANCE**2 and min(apart_a, apart_b) >= LEAST_DISTANCE**2
    return count
