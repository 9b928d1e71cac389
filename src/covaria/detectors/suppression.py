"""Non-maximum suppression: drop each region that nearly coincides with an earlier, stronger one."""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import NARROW, Vector, bits, load, splat, store

_CELL = 32  # px
_NO_BUCKET = 0

# What is kept of a region: its centre, its ellipse S = A Aᵀ, and 1 / det S.
_X, _Y, _XX, _XY, _YY, _INVERSE_DETERMINANT = _FIELDS = range(6)
_FIELD_COUNT = len(_FIELDS)


class SuppressionLimits(NamedTuple):
    """Either difference alone makes two regions distinct; smaller ones add up.

    Attributes:
        offset: Between the centres, in radii.
        scale: The ratio of the radii, or a difference in shape that is as large.
    """

    offset: float
    scale: float


NEAR_COPIES = SuppressionLimits(offset=0.3, scale=1.3)


class _Region(NamedTuple):
    x: float
    y: float
    xx: float
    xy: float
    yy: float
    determinant: float


class DistinctRegions:
    """A growing set of regions, of which none is within the limits of an earlier one.

    Each cell of a grid over the image has a chain of buckets. A bucket has a vector for each field
    of its regions, so that all of them are compared at once.
    """

    def __init__(
        self, image_size: tuple[int, int], limits: SuppressionLimits | None, capacity: int
    ) -> None:
        """At most `capacity` regions are ever added. Without limits, any two are distinct."""
        width, height = image_size
        self._limits = limits
        self._newest = np.zeros((height // _CELL + 1, width // _CELL + 1), np.int32)
        # Only the newest bucket of a cell is not full, and the number 0 stands for none.
        count = min(self._newest.size, capacity) + capacity // NARROW + 1
        self._buckets = np.empty((count, _FIELD_COUNT, NARROW), np.float32)
        self._older, self._filled = np.empty(count, np.int32), np.empty(count, np.int32)
        self._used = 1

    def add(self, frames: Array, rows: Array, most: int) -> tuple[Array, Array]:
        """Go through some rows of `frames` in order, until `most` distinct ones have been added.

        Returns:
            The rows that were added, and those that were not reached.
        """
        if self._limits is None:
            return rows[:most], rows[most:]
        added = np.empty(min(most, len(rows)), np.intp)
        grid = self._newest, self._older, self._filled, self._buckets
        limits = float(self._limits.offset), float(self._limits.scale)
        examined, count, self._used = _add_distinct(frames, rows, limits, grid, self._used, added)
        return added[:count], rows[examined:]


@kernel
def _add_distinct(
    frames: Array,
    rows: Array,
    limits: tuple[float, float],
    grid: tuple[Array, Array, Array, Array],
    used: int,
    added: Array,
) -> tuple[int, int, int]:
    """Return how many rows were examined and added, and how many buckets are now in use."""
    newest, older, filled, buckets = grid
    examined = count = 0
    while examined < len(rows) and count < len(added):
        row = rows[examined]
        examined += 1
        region = _region_of(frames[row])
        if _is_repeated(region, limits, newest, older, buckets):
            continue
        added[count] = row
        count += 1
        cell = _cell(newest, region.x, region.y)
        bucket = newest[cell]
        if bucket == _NO_BUCKET or filled[bucket] == NARROW:
            older[used], filled[used], newest[cell] = bucket, 0, used
            bucket = used
            used += 1
            for field in range(_FIELD_COUNT):  # An empty place is NaN, which is near nothing.
                store(buckets[bucket], field * NARROW, splat(math.nan, NARROW))
        _write(region, buckets[bucket], filled[bucket])
        filled[bucket] += 1
    return examined, count, used


@inline
def _region_of(frame: Array) -> _Region:
    a, b, c, d = frame[0, 0], frame[0, 1], frame[1, 0], frame[1, 1]
    xx, xy, yy = a * a + b * b, a * c + b * d, c * c + d * d
    return _Region(frame[0, 2], frame[1, 2], xx, xy, yy, (a * d - b * c) ** 2)


@inline
def _write(region: _Region, bucket: Array, place: int) -> None:
    bucket[_X, place], bucket[_Y, place] = region.x, region.y
    bucket[_XX, place], bucket[_XY, place], bucket[_YY, place] = region.xx, region.xy, region.yy
    bucket[_INVERSE_DETERMINANT, place] = 1 / region.determinant


@inline
def _is_repeated(
    region: _Region, limits: tuple[float, float], newest: Array, older: Array, buckets: Array
) -> bool:
    # Only a centre in the box around the region, shrunk to the largest offset, can be a rival.
    largest_offset, _ = limits
    reach_x, reach_y = largest_offset * math.sqrt(region.xx), largest_offset * math.sqrt(region.yy)
    top, left = _cell(newest, region.x - reach_x, region.y - reach_y)
    bottom, right = _cell(newest, region.x + reach_x, region.y + reach_y)
    rivals = 0
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            bucket = newest[row, column]
            while bucket != _NO_BUCKET:
                rivals |= bits(_coincide(region, buckets[bucket], limits))
                bucket = older[bucket]
    return rivals != 0


@inline
def _cell(cells: Array, x: float, y: float) -> tuple[int, int]:
    """The row and column of the cell nearest to a point."""
    rows, columns = cells.shape
    row = min(y / _CELL, rows - 1.0) if y > 0 else 0.0  # also for NaN
    column = min(x / _CELL, columns - 1.0) if x > 0 else 0.0
    return int(row), int(column)


@inline
def _coincide(region: _Region, bucket: Array, limits: tuple[float, float]) -> Vector:
    """Which of a bucket's regions are within the limits of this one."""
    largest_offset, largest_scale = limits
    # [B | t] is another region, seen in the frame where this one is the unit disc.
    # With S′ the other's ellipse, ‖t‖² = dᵀ S⁻¹ d, ‖B‖² = tr S⁻¹ S′, and det² B = det S′ / det S.
    dx, dy = _field(bucket, _X) - region.x, _field(bucket, _Y) - region.y
    offset = _trace_in(region, dx * dx, dx * dy, dy * dy)
    norm = _trace_in(region, _field(bucket, _XX), _field(bucket, _XY), _field(bucket, _YY))
    inverse_squared_area = region.determinant * _field(bucket, _INVERSE_DETERMINANT)
    # (‖B‖² + ‖B⁻¹‖²)/2 − 2 is 0 for one shape, and (s − 1/s)² for radii in the ratio s.
    # In two dimensions ‖B⁻¹‖ = ‖B‖ / det B.
    shape = norm * (1.0 + inverse_squared_area) * 0.5 - 2.0
    largest_shape = (largest_scale - 1 / largest_scale) ** 2
    return offset * (1 / largest_offset**2) + shape * (1 / largest_shape) < 1.0


@inline
def _trace_in(region: _Region, xx: Vector, xy: Vector, yy: Vector) -> Vector:
    """tr(S⁻¹ · [[xx, xy], [xy, yy]])."""
    scale = 1 / region.determinant
    return (region.yy * scale) * xx - (2 * region.xy * scale) * xy + (region.xx * scale) * yy


@inline
def _field(bucket: Array, field: int) -> Vector:
    return load(bucket, field * NARROW, NARROW)
