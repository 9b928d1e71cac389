"""Kernels for the overlap error of two ellipses, and for finding the pairs that overlap.

A shape is a row of six numbers: its centre, the three entries of S = A Aᵀ, and its equivalent
radius r = (det S)^¼. The ellipse is the points d from the centre with dᵀ S⁻¹ d ≤ 1.
"""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import (
    LANES,
    Vector,
    floor,
    lane_numbers,
    load,
    maximum,
    minimum,
    splat,
    square_root,
    total,
)

X, Y, SXX, SXY, SYY, RADIUS = range(6)
"""The columns of a shape."""

# Chebyshev nodes on −1..1, whose crowding at the ends follows an ellipse's steep tips.
_CHORDS = 48
_ANGLES = (np.arange(_CHORDS) + 0.5) * np.pi / _CHORDS
_NODES = np.cos(_ANGLES).astype(np.float32)
_WEIGHTS = (np.sin(_ANGLES) * np.pi / _CHORDS).astype(np.float32)

_RASTER_STEPS = 50
# A count on the raster can fall this far below the true error.
_RASTER_SLACK = 0.03
_OXFORD_REACH = 4  # The script compares only centres that are closer than so many radii.


class Grid(NamedTuple):
    """A square grid of cells over the centres of the first image's shapes."""

    left: float
    top: float
    cells_a_pixel: float
    cells_a_side: int


class _RasterEllipse(NamedTuple):
    """An ellipse in steps of the raster, whose lines are x = 0, 1, 2, …

    The line at u = (line − x) / half_width meets it in a chord with its middle at
    y + slope · (line − x) and the half length half_height · √(1 − u²).
    """

    x: float
    y: float
    per_half_width: float
    slope: float
    half_height: float


@subroutine
def _integrated_error(first: Array, second: Array, dx: float, dy: float) -> float:
    """The overlap error of two shapes whose centres are (dx, dy) apart.

    An affine map keeps ratios of areas. So `first` becomes the unit disc, the axes turn to those
    of `second`, and the length of the common chords along its major axis is integrated across it.
    """
    # The map is L⁻¹, for the Cholesky factor S₁ = L Lᵀ: a shear, and then a scale of each axis.
    area, sxx = first[RADIUS] * first[RADIUS], first[SXX]
    shear, scale_x, scale_y = first[SXY] / sxx, 1 / math.sqrt(sxx), math.sqrt(sxx) / area
    x, y = dx * scale_x, (dy - shear * dx) * scale_y
    # The second shape there: L⁻¹ S₂ L⁻ᵀ.
    xx = second[SXX] * scale_x * scale_x
    xy = (second[SXY] - shear * second[SXX]) * scale_x * scale_y
    yy = (second[SYY] - 2 * shear * second[SXY] + shear * shear * second[SXX]) * scale_y * scale_y

    # Its eigenvalues (xx + yy) / 2 ± spread are the squared half axes.
    area_ratio = second[RADIUS] * second[RADIUS] / area
    spread = math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    major = math.sqrt((xx + yy) / 2 + spread)
    minor = area_ratio / major
    # The major axis, from whichever row of S − λ is the better conditioned. A circle gets x or y.
    lead = abs(xx - yy) / 2 + spread + 1e-30
    axis_x, axis_y = (lead, xy) if xx >= yy else (xy, lead)
    norm = 1 / math.sqrt(lead * lead + xy * xy)
    along, across = (x * axis_x + y * axis_y) * norm, (y * axis_x - x * axis_y) * norm

    # Only where both shapes have a chord can they share one.
    low, high = max(-1.0, across - minor), min(1.0, across + minor)
    if low >= high:
        return 1.0
    middle, half = (high + low) / 2, (high - low) / 2
    common = splat(0)
    for start in range(0, _CHORDS, LANES):
        nodes = load(_NODES, start)
        on_disc = nodes * splat(half) + splat(middle)
        on_other = nodes * splat(half / minor) + splat((middle - across) / minor)
        disc, other = _half_chord(on_disc), _half_chord(on_other) * splat(major)
        # The chords are ±disc and along ± other: the lower top, less the higher bottom.
        length = minimum(disc, splat(along) + other) + minimum(disc, other - splat(along))
        common = common + maximum(length, splat(0)) * load(_WEIGHTS, start)
    shared = min(total(common) * half / math.pi, 1.0, area_ratio)  # in areas of the disc
    return 1 - shared / (1 + area_ratio - shared)


@inline
def _half_chord(position: Vector) -> Vector:
    return square_root(maximum(splat(1) - position * position, splat(0)))


@subroutine
def _raster_error(first: Array, second: Array, dx: float, dy: float, scale: float) -> float:
    """Count the 2005 script's grid points, a whole line at a time from the chord's two ends."""
    left, width = _joint_extent(first[SXX], second[SXX], dx, scale)
    top, height = _joint_extent(first[SYY], second[SYY], dy, scale)
    # Step along the shorter side, so that there are always as many lines.
    stepped, step = SXX, width / _RASTER_STEPS
    if height < width:
        stepped, step = SYY, height / _RASTER_STEPS
        left, top, dx, dy = top, left, dy, dx
    zoom = scale / step
    one = _in_steps(first, stepped, -left / step, -top / step, zoom)
    two = _in_steps(second, stepped, (dx - left) / step, (dy - top) / step, zoom)
    shared, both = splat(0), splat(0)
    for start in range(0, _RASTER_STEPS, LANES):
        lines = lane_numbers() + splat(start)
        low_one, high_one = _chord_ends(one, lines)
        low_two, high_two = _chord_ends(two, lines)
        common = minimum(high_one, high_two) - maximum(low_one, low_two)
        shared = shared + maximum(common, splat(0))
        both = both + (high_one - low_one) + (high_two - low_two)
    count = float(total(shared))
    union = max(float(total(both)) - count, 1.0)
    return (union - count) / union


@inline
def _joint_extent(first: float, second: float, offset: float, scale: float) -> tuple[float, float]:
    """The start and the length, in whole pixels, of both shapes' extent along one axis."""
    reach_one, reach_two = scale * math.sqrt(first), scale * math.sqrt(second)
    low = np.floor(min(-reach_one, offset - reach_two))
    return low, np.ceil(max(reach_one, offset + reach_two)) - low


@inline
def _in_steps(shape: Array, stepped: int, x: float, y: float, zoom: float) -> _RasterEllipse:
    """`stepped` is the column, SXX or SYY, of the axis that the raster's lines are spaced along.

    As for a Gaussian given x, a chord's middle moves by sxy / sxx, and the longest chord's half
    is √(det S / sxx) = r² / √sxx.
    """
    half_width = math.sqrt(shape[stepped])
    slope = shape[SXY] / shape[stepped]
    half_height = zoom * shape[RADIUS] ** 2 / half_width
    return _RasterEllipse(x, y, 1 / (zoom * half_width), slope, half_height)


@inline
def _chord_ends(ellipse: _RasterEllipse, lines: Vector) -> tuple[Vector, Vector]:
    """The two ends, rounded down, so that their difference counts the grid points between."""
    offset = lines - splat(ellipse.x)
    middle = splat(ellipse.y) + offset * splat(ellipse.slope)
    half = _half_chord(offset * splat(ellipse.per_half_width)) * splat(ellipse.half_height)
    return floor(middle - half), floor(middle + half)


@kernel
def row_errors(first: Array, second: Array, errors: Array) -> None:
    """Write the overlap error of each row of `first` with the same row of `second`."""
    for i in range(len(first)):
        dx, dy = second[i, X] - first[i, X], second[i, Y] - first[i, Y]
        errors[i] = _integrated_error(first[i], second[i], dx, dy)


@kernel
def collect_pairs(
    first: Array,
    scales: Array,
    second: Array,
    grid: Grid,
    starts: Array,
    limit: float,
    oxford: bool,
    pairs: Array,
    errors: Array,
) -> int:
    """Count the pairs with an error below the limit, and write as many as fit.

    `second` is sorted by its cell in the `grid`, row by row, and `starts` gives each cell's first
    shape. Both ellipses of a pair grow by `scales[i]`.
    """
    left, top, density, side = grid
    bound = limit + _RASTER_SLACK if oxford else limit
    # A symmetric convex set whose centre is t radii away has an error of at least t / (1 + t).
    most_radii = bound / (1 - bound)
    # The intersection is at most the smaller area, and the union at least the larger one.
    least_radius_ratio = math.sqrt(1 - bound)
    count = 0
    for i in range(len(first)):
        shape, scale = first[i], scales[i]
        x, y, radius = shape[X], shape[Y], shape[RADIUS]
        sxx, sxy, syy = shape[SXX], shape[SXY], shape[SYY]
        smallest, largest = radius * least_radius_ratio, radius / least_radius_ratio
        near = _OXFORD_REACH * radius if oxford else np.inf
        # dᵀ S⁻¹ d ≤ (most_radii · scale)², with both sides multiplied by det S = r⁴.
        within = (most_radii * scale * radius * radius) ** 2

        reach_x = min(near, most_radii * scale * math.sqrt(sxx))
        reach_y = min(near, most_radii * scale * math.sqrt(syy))
        first_column = _cell((x - reach_x - left) * density, side)
        last_column = _cell((x + reach_x - left) * density, side)
        first_row = _cell((y - reach_y - top) * density, side)
        last_row = _cell((y + reach_y - top) * density, side)
        for row in range(first_row, last_row + 1):
            for j in range(starts[row * side + first_column], starts[row * side + last_column + 1]):
                other = second[j]
                dx, dy = other[X] - x, other[Y] - y
                # One branch, rarely taken, is cheaper than four that cannot be predicted.
                if not (
                    (smallest <= other[RADIUS])
                    & (other[RADIUS] <= largest)
                    & (syy * dx * dx - 2 * sxy * dx * dy + sxx * dy * dy <= within)
                    & (dx * dx + dy * dy < near * near)
                ):
                    continue
                if oxford:
                    error = _raster_error(shape, other, dx, dy, scale)
                else:
                    error = _integrated_error(shape, other, dx / scale, dy / scale)
                if error < limit:
                    if count < len(errors):
                        pairs[count, 0], pairs[count, 1], errors[count] = i, j, error
                    count += 1
    return count


@inline
def _cell(position: float, side: int) -> int:
    return int(min(max(position, 0.0), side - 1.0))
