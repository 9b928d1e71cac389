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
from covaria.compiled.vector import LANES, Vector, lane_numbers, load, minimum, select, splat, total

_MATCHES_A_CELL = 4
_X_A, _Y_A, _X_B, _Y_B, _M11, _M12, _M21, _M22, _VOTE = range(9)  # the rows of the table


class Agreement(NamedTuple):
    """When a neighbour agrees with a match.

    Attributes:
        neighbours: At least so many of the nearest matches in `a` are asked.
        position: A neighbour may miss its predicted place by this share of its distance.
        map: The largest Frobenius norm of M⁻¹ · M' − I. 0.8 is a turn of 33° or a scale of 1.6.
        least_distance: In pixels. A nearer match is the same spot again, and no second witness.
    """

    neighbours: int = 64
    position: float = 0.25
    map: float = 0.8
    least_distance: float = 4.0


class _Grid(NamedTuple):
    """Matches sorted by the cell of their point in `a`, row by row."""

    cells: Array  # (n,) row · columns + column
    starts: Array  # (cells + 1,) each cell's first match
    columns: int
    rows: int


def count_support(
    points_a: Array,
    points_b: Array,
    maps: Array,
    agreement: Agreement = Agreement(),  # noqa: B008 (immutable)
    votes: Array | None = None,
) -> Array:
    """For each of n matches, the number of nearby matches that agree with it.

    Args:
        points_a, points_b: (n, 2) each.
        maps: (n, 2, 2) local affine maps from `a` to `b`. They may mirror.
        agreement: The tolerances.
        votes: (n,): how much each match counts as a neighbour. By default 1.

    Returns:
        (n,) float32 sums of votes.
    """
    count = len(points_a)
    support = np.zeros(count, np.float32)
    if count < 2:
        return support
    order, grid = _sort_into_cells(points_a)
    rows = _rows(points_a, points_b, maps, np.ones(count) if votes is None else votes)
    support[order] = _support(rows.take(order, axis=1), grid, agreement)
    return support


def support_in_groups(
    points_a: Array, points_b: Array, maps: Array, agreement: Agreement, votes: Array, groups: Array
) -> Array:
    """As `count_support`, where a match asks all others of its group. (n,) `groups` ascend."""
    cells = 2 * groups  # in one row, with an empty cell between any two
    counts = np.bincount(cells)
    grid = _Grid(cells, np.concatenate([[0], counts.cumsum()]), len(counts), 1)
    return _support(_rows(points_a, points_b, maps, votes), grid, agreement._replace(neighbours=0))


def _rows(points_a: Array, points_b: Array, maps: Array, votes: Array) -> Array:
    return np.concatenate([points_a.T, points_b.T, maps.reshape(-1, 4).T, [votes]], dtype="f4")


def _support(rows: Array, grid: _Grid, agreement: Agreement) -> Array:
    count = rows.shape[1]
    table = np.zeros((len(rows), count + LANES), np.float32)  # Loads may pass the last match.
    table[:, :count] = rows
    support = np.empty(count, np.float32)
    _count(table, grid, agreement, support)
    return support


def _sort_into_cells(points: Array) -> tuple[Array, _Grid]:
    offsets = np.array(points.T, order="C")  # NumPy is quick only along rows.
    offsets -= offsets.min(axis=1, keepdims=True)
    width, height = np.maximum(offsets.max(axis=1), 1).tolist()
    cell_count = len(points) / _MATCHES_A_CELL
    side = max(math.sqrt(width * height / cell_count), max(width, height) / cell_count)
    column, row = (offsets / side).astype(np.intp)
    columns, rows = int(column.max()) + 1, int(row.max()) + 1
    cells = row * columns + column
    # NumPy sorts 16 bits in linear time.
    order = np.argsort(cells.astype(np.min_scalar_type(rows * columns)), kind="stable")
    starts = np.concatenate([[0], np.bincount(cells, minlength=rows * columns).cumsum()])
    return order, _Grid(cells[order], starts, columns, rows)


@kernel
def _count(table: Array, grid: _Grid, agreement: Agreement, support: Array) -> None:
    wanted = min(agreement.neighbours + 1, len(support))
    left = right = top = bottom = 0
    for match in range(len(support)):
        cell = grid.cells[match]
        if match == 0 or cell != grid.cells[match - 1]:
            left, right, top, bottom = _window(grid, cell, wanted)
        votes = splat(0.0)
        for line in range(top * grid.columns, bottom * grid.columns, grid.columns):
            end = grid.starts[line + right]
            for first in range(grid.starts[line + left], end, LANES):
                in_window = lane_numbers() < float(end - first)
                votes += select(in_window, _votes(table, agreement, match, first), 0.0)
        support[match] = total(votes)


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
def _votes(table: Array, agreement: Agreement, match: int, first: int) -> Vector:
    """The votes of the `LANES` matches from `first` on, or 0 where they disagree with `match`."""
    m11, m12 = table[_M11, match], table[_M12, match]
    m21, m22 = table[_M21, match], table[_M22, match]
    dx_a = load(table[_X_A], first) - table[_X_A, match]
    dy_a = load(table[_Y_A], first) - table[_Y_A, match]
    dx_b = load(table[_X_B], first) - table[_X_B, match]
    dy_b = load(table[_Y_B], first) - table[_Y_B, match]
    apart_a, apart_b = dx_a * dx_a + dy_a * dy_a, dx_b * dx_b + dy_b * dy_b
    is_elsewhere = minimum(apart_a, apart_b) >= agreement.least_distance**2

    miss_x, miss_y = dx_b - (m11 * dx_a + m12 * dy_a), dy_b - (m21 * dx_a + m22 * dy_a)
    is_in_place = miss_x * miss_x + miss_y * miss_y <= agreement.position**2 * apart_b

    # det M · (M⁻¹ · M' − I) = adj M · M' − det M · I
    determinant = m11 * m22 - m12 * m21
    n11, n12 = load(table[_M11], first), load(table[_M12], first)
    n21, n22 = load(table[_M21], first), load(table[_M22], first)
    c11, c12 = m22 * n11 - m12 * n21 - determinant, m22 * n12 - m12 * n22
    c21, c22 = m11 * n21 - m21 * n11, m11 * n22 - m21 * n12 - determinant
    is_alike = c11 * c11 + c12 * c12 + c21 * c21 + c22 * c22 <= (agreement.map * determinant) ** 2
    return select(is_elsewhere & is_in_place & is_alike, load(table[_VOTE], first), 0.0)
