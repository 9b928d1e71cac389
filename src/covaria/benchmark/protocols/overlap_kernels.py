"""Kernels for the overlap error of two ellipses, and for finding the pairs that overlap.

A shape is a row x, y, sxx, sxy, syy, r: its centre, S = A Aᵀ, and its equivalent radius.
"""

import math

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

# Chebyshev nodes on −1..1, whose crowding at the ends follows an ellipse's steep tips.
_CHORDS = 48
_ANGLES = (np.arange(_CHORDS) + 0.5) * np.pi / _CHORDS
_NODES = np.cos(_ANGLES).astype(np.float32)
_WEIGHTS = (np.sin(_ANGLES) * np.pi / _CHORDS).astype(np.float32)

_RASTER_STEPS = 50
# A count on the raster can fall this far below the true error.
_RASTER_SLACK = 0.03


@subroutine
def _integrated_error(first: Array, second: Array, dx: float, dy: float) -> float:
    """Integrate the common chord length, where `first` is the unit disc and `second` upright."""
    area, sxx = first[5] * first[5], first[2]
    shear, scale_x, scale_y = first[3] / sxx, 1 / math.sqrt(sxx), math.sqrt(sxx) / area
    x, y = dx * scale_x, (dy - shear * dx) * scale_y
    xx = second[2] * scale_x * scale_x
    xy = (second[3] - shear * second[2]) * scale_x * scale_y
    yy = (second[4] - 2 * shear * second[3] + shear * shear * second[2]) * scale_y * scale_y
    ratio = second[5] * second[5] / area
    spread = math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    major = math.sqrt((xx + yy) / 2 + spread)
    minor = ratio / major
    # The major axis, from whichever row of S − λ is the better conditioned.
    lead = abs(xx - yy) / 2 + spread + 1e-30
    axis_x, axis_y = (lead, xy) if xx >= yy else (xy, lead)
    norm = 1 / math.sqrt(lead * lead + xy * xy)
    along, across = (x * axis_x + y * axis_y) * norm, (y * axis_x - x * axis_y) * norm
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
        length = minimum(disc, splat(along) + other) + minimum(disc, other - splat(along))
        common = common + maximum(length, splat(0)) * load(_WEIGHTS, start)
    shared = min(total(common) * half / math.pi, 1.0, ratio)
    return 1 - shared / (1 + ratio - shared)


@inline
def _half_chord(position: Vector) -> Vector:
    return square_root(maximum(splat(1) - position * position, splat(0)))


@subroutine
def _raster_error(first: Array, second: Array, dx: float, dy: float, scale: float) -> float:
    """Count the 2005 script's grid points, a whole line at a time from the chord's two ends."""
    left, width = _joint_extent(first[2], second[2], dx, scale)
    top, height = _joint_extent(first[4], second[4], dy, scale)
    # Step along the shorter side, so that there are always as many lines.
    variance, step = 2, width / _RASTER_STEPS
    if height < width:
        variance, step, left, top, dx, dy = 4, height / _RASTER_STEPS, top, left, dy, dx
    zoom = scale / step
    one = _in_steps(first, variance, -left / step, -top / step, zoom)
    two = _in_steps(second, variance, (dx - left) / step, (dy - top) / step, zoom)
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
    reach_one, reach_two = scale * math.sqrt(first), scale * math.sqrt(second)
    low = np.floor(min(-reach_one, offset - reach_two))
    return low, np.ceil(max(reach_one, offset + reach_two)) - low


@inline
def _in_steps(shape: Array, variance: int, x: float, y: float, zoom: float) -> tuple[float, ...]:
    """The centre, 1 over the half width, the slope of the chords' middles, and the half height."""
    reach = math.sqrt(shape[variance])
    return x, y, 1 / (zoom * reach), shape[3] / shape[variance], zoom * shape[5] ** 2 / reach


@inline
def _chord_ends(ellipse: tuple[float, ...], lines: Vector) -> tuple[Vector, Vector]:
    x, y, per_width, slope, height = ellipse
    offset = lines - splat(x)
    middle = splat(y) + offset * splat(slope)
    half = _half_chord(offset * splat(per_width)) * splat(height)
    return floor(middle - half), floor(middle + half)


@kernel
def row_errors(first: Array, second: Array, errors: Array) -> None:
    """The overlap error of each row of `first` with the same row of `second`."""
    for i in range(len(first)):
        dx, dy = second[i, 0] - first[i, 0], second[i, 1] - first[i, 1]
        errors[i] = _integrated_error(first[i], second[i], dx, dy)


@kernel
def collect_pairs(
    first: Array,
    scales: Array,
    second: Array,
    grid: tuple[float, float, float, int],
    starts: Array,
    limit: float,
    oxford: bool,
    pairs: Array,
    errors: Array,
) -> int:
    """Count the pairs with an error below the limit, and write as many as fit.

    `second` is sorted by its cell in a square `grid` (left, top, cells a pixel, cells a side),
    and `starts` gives each cell's first row. Both ellipses of a pair grow by `scales[i]`.
    """
    left, top, density, side = grid
    bound = limit + _RASTER_SLACK if oxford else limit
    # A symmetric convex set whose centre is t radii away has an error of at least t / (1 + t).
    radii = bound / (1 - bound)
    count = 0
    for i in range(len(first)):
        shape, scale = first[i], scales[i]
        x, y, sxx, sxy, syy, radius = shape[0], shape[1], shape[2], shape[3], shape[4], shape[5]
        near = 4 * radius if oxford else np.inf
        reach_x = min(near, radii * scale * math.sqrt(sxx))
        reach_y = min(near, radii * scale * math.sqrt(syy))
        within = (radii * scale * radius * radius) ** 2
        smallest, largest = radius * math.sqrt(1 - bound), radius / math.sqrt(1 - bound)
        begin = _cell((x - reach_x - left) * density, side)
        end = _cell((x + reach_x - left) * density, side) + 1
        last_row = _cell((y + reach_y - top) * density, side)
        for row in range(_cell((y - reach_y - top) * density, side), last_row + 1):
            for j in range(starts[row * side + begin], starts[row * side + end]):
                other = second[j]
                dx, dy = other[0] - x, other[1] - y
                # One branch, rarely taken, is cheaper than four that cannot be predicted.
                if not (
                    (smallest <= other[5])
                    & (other[5] <= largest)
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
